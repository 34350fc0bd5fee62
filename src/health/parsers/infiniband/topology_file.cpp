#include "health/parsers/infiniband/topology_file.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/input/text_input.hpp"

namespace muster::health {
namespace {

constexpr size_t size_limit = size_t{128} << 20;

bool is_ibqueryerrors(std::string_view text) {
  return contains(text, "Errors for ") || contains(text, "ports have errors beyond threshold");
}

/// `GUID 0x2c5eab0300b87b40 port 35: [SymbolErrorCounter == 99] [PortRcvErrors == 7 (7.000)]`
Topology read_ibqueryerrors(std::string_view text) {
  Topology found;
  for_each_line(text, [&](std::string_view line) {
    const auto fields = words(before(line, ":"));
    if (fields.size() != 4 || fields[0] != "GUID" || fields[3] == "ALL") return;
    const auto port = parse_integer(fields[3]);
    if (port < 0 || port > 255 || !line.ends_with(']')) throw InputError("it is cut short or damaged");
    for (const std::string_view entry : split(after(line, "["), '[')) {
      found.counters.push_back({canonical_guid(fields[1]), static_cast<int>(*port),
                                printable(trim(before(entry, "==")), 80),
                                leading_number(trim(after(entry, "=="))).value_or(0)});
    }
  });
  return found;
}

bool is_port_guid(std::string_view word) {
  return lower(word).starts_with("0x") && !canonical_guid(word).empty();
}

bool is_cluster_uuid(std::string_view word) {
  const std::string_view uuid = before(word, ".");
  return uuid.size() == 36 && std::ranges::all_of(uuid, [](char c) { return is_hex(c) || c == '-'; }) &&
         std::ranges::all_of(after(word, "."), is_digit);
}

/// A line that pdsh or clush might print: a node, a colon, and port GUIDs or an NVLink domain.
bool is_host_fact(std::string_view line) {
  const auto values = words(before(after(line, ":"), ","));
  return is_host_name(trim(before(line, ":"))) && !values.empty() &&
         (is_port_guid(values.back()) || is_cluster_uuid(values.back()));
}

bool is_host_facts(std::string_view text) { return std::ranges::any_of(split(text, '\n'), is_host_fact); }

void add_fact(std::string_view value, Topology::Host& host) {
  if (is_port_guid(value)) return host.ports.push_back({.guid = canonical_guid(value)});
  if (!is_cluster_uuid(value))
    throw InputError(fmt("'{}' is neither a port GUID nor a cluster UUID", printable(value, 80)));
  if (before(value, ".").find_first_not_of("0-") == std::string_view::npos) return;
  if (!host.nvlink_domain.empty() && host.nvlink_domain != lower(value))
    throw InputError(fmt("{} is in a second NVLink domain", host.name));
  host.nvlink_domain = lower(value);
}

Topology read_host_facts(std::string_view text) {
  std::map<std::string_view, Topology::Host> hosts;
  for_each_line(text, [&](std::string_view line) {
    const std::string_view name = trim(before(line, ":"));
    if (!is_host_fact(line)) {
      if (hosts.empty() || !is_host_name(name) || !contains(line, ":")) return;
      throw InputError(fmt("it gives no port GUID or cluster UUID for {}; fix or remove it", name));
    }
    Topology::Host& host = hosts[name];
    host.name = name;
    for (const std::string_view item : split(after(line, ":"), ',')) {
      const auto values = words(item);
      // What stands before the values is a caption, such as ibstat's "Port GUID:".
      const auto first = std::ranges::find_if(values, is_port_guid);
      for (auto value = first; value != values.end(); ++value) add_fact(*value, host);
      if (first == values.end() && !values.empty()) add_fact(values.back(), host);
    }
  });
  Topology found;
  for (auto& [name, host] : hosts) found.hosts.push_back(std::move(host));
  return found;
}

struct TopologyFormat {
  bool (*detect)(std::string_view text);
  Topology (*read)(std::string_view text);
};

constexpr std::array topology_formats{
    TopologyFormat{is_topology_json, read_topology_json},
    TopologyFormat{is_ibnetdiscover, read_ibnetdiscover},
    TopologyFormat{is_iblinkinfo, read_iblinkinfo},
    TopologyFormat{is_switch_list, read_switch_list},
    TopologyFormat{is_ibqueryerrors, read_ibqueryerrors},
    TopologyFormat{is_host_facts, read_host_facts},
};

/// Adds nothing for a file of no known kind.
void add_topologies(TextInput& input, bool in_archive, std::vector<Topology>& found) {
  if (input.is_archive()) {
    return input.each_file([&](const std::string& name, const TextInput::Opener& open) {
      if (!contains(name, "/sosreport-") || contains(name, "/sos_commands/infiniband/iblinkinfo"))
        add_topologies(*open(), true, found);
    });
  }
  const std::string head(input.head());
  if (trim(head).empty() && !in_archive) throw InputError(input.name() + ": it is empty");
  const auto* const kind =
      std::ranges::find_if(topology_formats, [&](const TopologyFormat& k) { return k.detect(head); });
  // Many other files have a line such as "node_guid: 0x...".
  if (kind == topology_formats.end() || (in_archive && kind->detect == is_host_facts)) return;
  const std::string text = input.read_all(size_limit);
  try {
    found.push_back(kind->read(text));
    for (std::string& gap : found.back().unseen) gap = fmt("{}: {}", input.name(), gap);
  } catch (const InputError& error) {
    throw InputError(fmt("{}: {}", input.name(), error.what()));
  }
}

}  // namespace

std::vector<Topology> read_topologies(const std::string& path) {
  TextInput input(path, TextInput::Archives::allowed);
  std::vector<Topology> found;
  add_topologies(input, false, found);
  if (!found.empty()) return found;
  throw InputError(
      fmt("{}: {}; muster reads the output of ibnetdiscover, iblinkinfo, ibqueryerrors and "
          "sharp_cmd topology, Slurm's topology.conf, lines of 'NODE: GUID' and its own topology JSON",
          input.name(), input.is_archive() ? "it holds no topology" : "its kind is not recognised"));
}

}  // namespace muster::health
