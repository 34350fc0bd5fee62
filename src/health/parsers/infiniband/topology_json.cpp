// What `muster topology --emit json` writes.

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "health/parsers/infiniband/topology_file.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {

int small_number_in(const Json& object, std::string_view name) {
  const Json& value = member(object, name);
  if (value.is_null()) return 0;
  if (!value.is_number() || number_of(value) < 0 || number_of(value) > 255)
    throw InputError(fmt("a \"{}\" is not a number from 0 to 255", name));
  return static_cast<int>(number_of(value));
}

}  // namespace

bool is_topology_json(std::string_view text) {
  return (trim(text).starts_with('{') || contains(text, "\n{")) &&
         (contains(text, "\"switches\"") || contains(text, "\"hosts\""));
}

Topology read_topology_json(std::string_view text) {
  const Json document = parse_json_object(text);
  if (number_in(document, "format") > 1) throw InputError("a newer muster wrote it; update this one");
  if (!member(document, "hosts").is_array())
    throw InputError("it has no list of \"hosts\"; `muster topology --emit json` writes one");
  Topology found;
  found.unseen = texts_in(document, "unseen");
  std::unordered_map<std::string, size_t> positions;
  for (const Json& one : elements(document, "switches")) {
    const std::string name = text_in(one, "name");
    if (name.empty() || !positions.emplace(name, positions.size()).second)
      throw InputError(fmt("switch {} has no name of its own", found.switches.size() + 1));
    found.switches.push_back(
        {name, canonical_guid(text_in(one, "guid")), std::max(1, small_number_in(one, "level"))});
  }
  const auto switch_in = [&](const Json& object, std::string_view key) {
    const auto position = positions.find(text_in(object, key));
    if (position == positions.end())
      throw InputError(fmt("the {} '{}' is not among its switches", key, text_in(object, key)));
    return position->second;
  };
  for (const Json& one : elements(document, "uplinks")) {
    found.uplinks.push_back({switch_in(one, "lower"), switch_in(one, "upper"),
                             small_number_in(one, "lower_port"), small_number_in(one, "upper_port"),
                             text_in(one, "defect"), text_in(one, "link")});
  }
  for (const Json& one : elements(document, "hosts")) {
    Topology::Host host{text_in(one, "name"), {}, text_in(one, "nvlink_domain")};
    for (const Json& port : elements(one, "ports")) {
      host.ports.push_back(
          {text_in(port, "name"), canonical_guid(text_in(port, "guid")),
           member(port, "leaf").is_null() ? std::optional<size_t>() : switch_in(port, "leaf"),
           small_number_in(port, "leaf_port"), text_in(port, "link")});
    }
    if (!host.name.empty() && !is_host_name(host.name))
      throw InputError(fmt("'{}' is not a valid host name", printable(host.name, 80)));
    found.hosts.push_back(std::move(host));
  }
  for (const Json& one : elements(document, "counters")) {
    found.counters.push_back({canonical_guid(text_in(one, "guid")), small_number_in(one, "port"),
                              text_in(one, "name"), number_in(one, "value")});
  }
  return found;
}

}  // namespace muster::health
