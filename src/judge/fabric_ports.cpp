#include "judge/fabric_ports.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "model/metrics.hpp"

namespace muster {

bool is_active(const Part* port) { return port->text(metric::port_state) == "active"; }
double active_rate(const Part* port) {
  return is_active(port) ? port->number(metric::port_rate).value_or(0) : 0;
}
bool is_infiniband(const Part* port) { return port->text(metric::port_layer) == "infiniband"; }

std::vector<Ports> group_ports(const Observations& observed) {
  Ports ports = observed.all(PartKind::rdma_port);
  std::erase_if(ports, [](const Part* port) {
    return port->flag(metric::port_virtual_function) || port->text(metric::port_state).empty();
  });
  std::map<std::string_view, int> per_adapter;
  for (const Part* port : ports) ++per_adapter[port->text(metric::port_adapter)];
  std::map<std::tuple<std::string_view, std::string_view, int>, Ports> by_kind;
  for (const Part* port : ports) {
    by_kind[{port->text(metric::port_model), port->text(metric::port_layer),
             per_adapter[port->text(metric::port_adapter)]}]
        .push_back(port);
  }
  std::vector<Ports> groups;
  for (auto& [kind, group] : by_kind) groups.push_back(std::move(group));
  return groups;
}

bool is_fabric(const Ports& group) {
  std::set<std::string_view> adapters;
  for (const Part* port : group) adapters.insert(port->text(metric::port_adapter));
  return is_infiniband(group[0]) || adapters.size() >= 3;
}

Ports fabric_ports(const Observations& observed) {
  Ports best;
  double best_rate = 0;
  for (Ports& group : group_ports(observed)) {
    double rate = 0;
    for (const Part* port : group) rate += active_rate(port);
    if (!is_fabric(group) || rate <= best_rate) continue;
    best = std::move(group);
    best_rate = rate;
  }
  if (2 * static_cast<size_t>(std::ranges::count_if(best, is_active)) <= best.size())
    std::erase_if(best, [](const Part* port) { return !is_active(port); });
  return best;
}

}  // namespace muster
