#include "health/parsers/infiniband/cable_list.hpp"

#include <algorithm>

#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::health {
namespace {

/// A managed switch calls itself "MF0;NAME:MODEL/U1", and a director's chips "MF0;NAME:MODEL/L01/U1".
std::string switch_name(std::string_view description) {
  if (!lower(description).starts_with("mf0;")) return printable(trim(description), 80);
  const std::string_view place = after(after(description, ":"), "/");
  const std::string_view name = before(after(description, ";"), ":");
  return printable(place.empty() || lower(place) == "u1" ? std::string(name) : fmt("{}/{}", name, place), 80);
}

std::string known_guid(const std::string& guid) { return guid.starts_with("0x") ? guid : ""; }

}  // namespace

std::pair<std::string, std::string> host_and_port(const CableEnd& adapter) {
  const auto fields = words(adapter.description);
  if (fields.empty() || fields.size() > 2 || !is_host_name(fields[0]) ||
      contains(Strings{"localhost", "ubuntu", "mellanox"}, lower(before(fields[0], "."))))
    return {};
  std::string device = fields.size() == 2 ? printable(fields[1], 80) : "";
  if (!device.empty() && adapter.port > 1) device += fmt(":{}", adapter.port);
  return {std::string(fields[0]), device};
}

void CableList::add(Cable cable) {
  const auto order = [](const CableEnd& end) { return std::tie(end.kind, end.guid, end.port); };
  if (order(cable.far) < order(cable.near)) std::swap(cable.near, cable.far);
  ++sightings_[{cable.near.guid, cable.near.port}];
  for (const CableEnd* end : {&cable.near, &cable.far}) {
    if (end->kind == CableEnd::Kind::crossbar) switches_.emplace(end->guid, end->description);
  }
  if (cable.far.kind == CableEnd::Kind::router) return;
  if (cable.near.kind == CableEnd::Kind::crossbar) {
    cables_.emplace(std::pair(cable.near.guid, cable.near.port), cable);
  } else if (!contains(lower(cable.near.description), "aggregation node")) {
    // An aggregation node is the part of a switch that does SHARP's arithmetic.
    if (cable.far.kind == CableEnd::Kind::adapter)
      adapters_.emplace(cable.far.guid, Cable{cable.far, {}, cable.link});
    adapters_.emplace(cable.near.guid, cable);
  }
}

Topology CableList::topology() const {
  Topology found;
  const auto halves = std::ranges::count_if(sightings_, [](const auto& cable) { return cable.second == 1; });
  if (halves > 0) {
    found.unseen.push_back(
        fmt("it seems cut short, since it lists {} from one end only", count_of(halves, "cable")));
  }
  if (sightings_.empty()) found.unseen.emplace_back("it lists no cable");
  std::map<std::string, size_t> uses;
  for (const auto& [guid, description] : switches_) ++uses[switch_name(description)];
  for (const auto& [guid, description] : switches_) {
    const std::string name = switch_name(description);
    found.switches.push_back({name.empty() || uses[name] > 1 ? "S-" + guid.substr(2) : name, guid});
  }
  std::ranges::sort(found.switches, natural_less, &Topology::Switch::name);
  std::map<std::string, size_t> positions;
  for (Topology::Switch& one : found.switches) {
    positions.emplace(one.guid, positions.size());
    one.guid = known_guid(one.guid);
  }
  for (const auto& [near, cable] : cables_) {
    found.uplinks.push_back({positions.at(near.first), positions.at(cable.far.guid), near.second,
                             cable.far.port, cable.defect, cable.link});
  }
  add_hosts(positions, found);
  assign_levels(found);
  return found;
}

void CableList::add_hosts(const std::map<std::string, size_t>& positions, Topology& found) const {
  std::map<std::string, std::vector<Topology::Port>> by_host;
  for (const auto& [guid, cable] : adapters_) {
    const auto [host, device] = host_and_port(cable.near);
    Topology::Port port{device, known_guid(guid), {}, 0, cable.link};
    if (cable.far.kind == CableEnd::Kind::crossbar) {
      port.leaf = positions.at(cable.far.guid);
      port.leaf_port = cable.far.port;
    }
    by_host[host].push_back(std::move(port));
  }
  for (auto& [name, ports] : by_host) {
    std::ranges::sort(ports, natural_less,
                      [](const Topology::Port& port) { return port.name + " " + port.guid; });
    // Machines cloned from one image all give its name.
    const auto repeat = [](const auto& one, const auto& next) {
      return !one.name.empty() && one.name == next.name;
    };
    if (!name.empty() && std::ranges::adjacent_find(ports, repeat) == ports.end()) {
      found.hosts.push_back({name, std::move(ports)});
    } else {
      for (const Topology::Port& port : ports) found.hosts.push_back({"", {port}});
    }
  }
}

}  // namespace muster::health
