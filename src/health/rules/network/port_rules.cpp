// Whether the InfiniBand and RoCE ports that should be up are up, at the rate that they should have.

#include <algorithm>
#include <map>

#include "health/rules/gpu/board.hpp"
#include "health/rules/inventory.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "health/rules/rule.hpp"
#include "util/statistics.hpp"

namespace muster::health::rules {
namespace {

/// The profile, the inventory and the other ports can all speak against a port. Only the worst is reported.
class PortFindings {
 public:
  void add(Status status, const Component& about, Symbol cause, Action action, std::string message,
           Symbol source = {}) {
    Finding& known = worst_[about.name];
    if (known.cause.empty() || status > known.status)
      known = {{}, status, cause, action, about.name, about.id, std::move(message), source};
  }

  void down(const Part* port, Status status, std::string_view context) {
    const std::string_view physical = port->text(metric::port_physical_state);
    if (physical == "linkup") {
      add(status, port, "no-subnet-manager", Action::drain,
          fmt("the link is up but its state is {}: no subnet manager has configured it",
              port->text(metric::port_state)));
    } else {
      add(status, port, "down", Action::reseat, fmt("the port is down ({}); {}", physical, context));
    }
  }

  void slow(const Part* port, Status status, std::string_view context, Symbol source = {}) {
    add(status, port, "slow", Action::reseat, fmt("link at {} Gb/s{}", active_rate(port), context), source);
  }

  void report(Verdicts& out) const {
    for (const auto& [name, finding] : worst_) {
      Finding& added = out.add(finding.status, name, finding.cause, finding.action, finding.message);
      added.component_id = finding.component_id;
      added.source = finding.source;
    }
  }

 private:
  std::map<std::string, Finding, decltype(&natural_less)> worst_{natural_less};
};

double count_at(const Ports& ports, double rate) {
  return static_cast<double>(std::ranges::count_if(
      ports, [&](const Part* port) { return is_active(port) && active_rate(port) >= rate; }));
}

bool was_cabled(const Part* port) {
  return port->flag(metric::link_downed) || port->text(metric::port_physical_state) == "linkup";
}

void hold_to_rate(const Subject& node, const Part* port, double rate, std::string_view context,
                  PortFindings& found) {
  if (!is_active(port)) {
    found.down(port, Status::fail, context);
  } else if (rate > 0 && !port->number(metric::port_rate)) {
    found.add(Status::unknown, port, "unmatched", Action::retest,
              fmt("its rate is not known; expected {} Gb/s", rate));
  } else if (active_rate(port) < rate) {
    found.slow(port, Status::fail, fmt(", expected {}", rate), node.profile.source);
  }
}

void hold_to_named_ports(const Subject& node, PortFindings& found) {
  const std::string context = node.profile_name() + " names it";
  for (const auto& [name, rate] : node.profile.named_ports) {
    const Part* port = node.observed.find(PartKind::rdma_port, name);
    // An adapter's only port goes by the adapter's name.
    if (port == nullptr) port = node.observed.find(PartKind::rdma_port, before(name, ":"));
    if (port == nullptr) {
      found.add(Status::fail, name, "missing", Action::drain, "no such port; " + context);
    } else {
      hold_to_rate(node, port, rate, context, found);
    }
  }
}

void hold_to_profile(const Subject& node, const std::vector<Ports>& groups, PortFindings& found) {
  const double wanted = *node.profile.rdma_ports;
  const double rate = node.profile.rdma_rate.value_or(0);
  const auto likeliest = std::ranges::max_element(groups, {}, [&](const Ports& group) {
    return std::tuple(is_fabric(group), count_at(group, rate), group.size());
  });
  const Ports ports = likeliest == groups.end() || (!is_fabric(*likeliest) && count_at(*likeliest, rate) == 0)
                          ? Ports{}
                          : *likeliest;
  if (count_at(ports, rate) >= wanted) return;
  for (const Part* port : ports)
    hold_to_rate(node, port, rate, fmt("{} has {} active", node.profile_name(), wanted), found);
  if (static_cast<double>(ports.size()) < wanted) {
    found.add(Status::fail, {}, "missing", Action::drain,
              fmt("{} found; {} has {}", count_of(ports.size(), "fabric port"), node.profile_name(), wanted),
              node.profile.source);
  }
}

/// The Gb/s that NVIDIA states for an adapter's ports together; zero for a model that is not known.
double rated_rate(std::string_view model) {
  static const std::map<std::string_view, double> connectx{{"MT4123", 200}, {"MT4129", 400}, {"MT4131", 800}};
  const auto found = connectx.find(model);
  return found == connectx.end() ? 0 : found->second;
}

/// Judges the comparable adapters of a fabric by each other. An adapter's fastest port is compared with the
/// other adapters' fastest, and its second with their second, which may be left uncabled or serve storage.
class FabricGroup {
 public:
  FabricGroup(const Subject& node, const Ports& group, PortFindings& found)
      : node_(node),
        group_(group),
        found_(found),
        adapters_(by_adapter(group)),
        gpus_(node.observed.all(PartKind::gpu).size()) {}

  void judge() {
    for (size_t rank = 0; rank < adapters_[0].size(); ++rank) {
      Ports ports;
      for (const Ports& adapter : adapters_) {
        if (rank < adapter.size()) ports.push_back(adapter[rank]);
      }
      for (const Part* port : ports) {
        if (is_change_recorded(node_.inventory, *port)) continue;
        if (is_active(port)) {
          judge_rate(port, ports);
        } else {
          judge_down(port, ports, rank == 0);
        }
      }
    }
    for (const Ports& adapter : adapters_) judge_against_model(adapter);
    // Seven adapters fit no design for eight GPUs, whereas four, five or six do.
    if (static_cast<double>(gpus_) >= gpus_on_a_baseboard && adapters_.size() + 1 == gpus_ &&
        !is_change_recorded(node_.inventory, node_.host)) {
      found_.add(Status::warn, {}, "missing", Action::watch,
                 fmt("{} fabric adapters for {} GPUs: one may be missing", adapters_.size(), gpus_));
    }
  }

 private:
  /// How many adapters the GPUs use, if there are a few more of the same model, as for storage; else zero.
  size_t rails_beside_spares() const {
    const size_t rails = std::max(gpus_, static_cast<size_t>(gpus_on_a_baseboard));
    return adapters_.size() > rails && adapters_.size() % rails != 0 ? rails : 0;
  }

  void judge_rate(const Part* port, const Ports& ports) {
    double expected = active_rate(*std::ranges::max_element(ports, {}, active_rate));
    Status status = Status::fail;
    if (const auto rails = static_cast<double>(rails_beside_spares()); rails > 0) {
      std::map<double, size_t> tally;
      for (const Part* other : ports) ++tally[active_rate(other)];
      tally.erase(0);
      expected = commonest(tally).first;
      if (count_at(ports, expected) == rails && tally.size() == 2) return;
      if (count_at(ports, expected) >= rails) status = Status::warn;
    }
    if (active_rate(port) < expected) found_.slow(port, status, fmt("; others like it run at {}", expected));
  }

  void judge_down(const Part* port, const Ports& ports, bool is_first_port) {
    const double active = count_at(ports, 0);
    const std::string context = active > 0 ? fmt("{} like it {} active", active, active == 1 ? "is" : "are")
                                           : fmt("no port like it is active; {}", how_to_record_a_change);
    if (was_cabled(port)) {
      found_.down(port, Status::fail, "it was up earlier");
    } else if (is_first_port) {
      found_.down(port, status_of_dead_adapter(active), context);
    } else if (active > 0 && group_.size() == gpus_) {
      found_.down(port, Status::fail, context);
    } else if (2 * active > static_cast<double>(ports.size())) {
      found_.down(port, Status::warn, context);
    }
  }

  /// An adapter or two may have been bought and never cabled. That matters only where GPUs need a fabric.
  Status status_of_dead_adapter(double active) const {
    const auto rails = static_cast<double>(rails_beside_spares());
    if (rails > 0 && active >= rails) return Status::warn;
    const bool may_have_several_gpus = gpus_ > 1 || !gpus_were_counted(node_.observed);
    if (adapters_.size() > 2 || (adapters_.size() == 2 && may_have_several_gpus)) return Status::fail;
    return gpus_ > 1 ? Status::unknown : Status::warn;
  }

  /// Catches ports that are all equally slow. Half of an adapter's rate is a common design, as with split
  /// cables or older switches; a quarter is not.
  void judge_against_model(const Ports& adapter) {
    double rate = 0;
    for (const Part* port : adapter) rate += active_rate(port);
    const double rated = rated_rate(adapter[0]->text(metric::port_model));
    if (adapters_.size() < 4 || rate == 0 || rate > rated / 4 || node_.profile.rdma_rate ||
        rails_beside_spares() > 0 || is_change_recorded(node_.inventory, *adapter[0])) {
      return;
    }
    found_.slow(adapter[0], Status::fail, fmt(" on an adapter for {}; {}", rated, how_to_record_a_change));
  }

  const Subject& node_;
  const Ports& group_;
  PortFindings& found_;
  std::vector<Ports> adapters_;
  size_t gpus_;
};

void hold_to_each_other(const Subject& node, const std::vector<Ports>& groups, PortFindings& found) {
  const std::vector<Ports> fabrics = fabric_groups(node.observed);
  for (const Ports& group : fabrics) {
    for (const Part* port : group) {
      if (is_active(port)) hold_to_rate(node, port, node.profile.rdma_rate.value_or(0), "", found);
    }
    FabricGroup(node, group, found).judge();
  }
  // Storage ports are no reason to drain a node; whether its mounts answer is.
  for (const Ports& group : groups) {
    for (const Part* port : group) {
      if (is_infiniband(port) && !is_active(port) && was_cabled(port) &&
          !is_change_recorded(node.inventory, *port))
        found.down(port, Status::warn, "it was up earlier");
    }
  }
}

/// A container may be shown the bus but only its own RDMA devices.
bool is_hidden_adapter(const Subject& node, const Reading* unlisted) {
  return node.host.text(metric::confinement) == "container" && unlisted->text() != "none";
}

bool is_hidden_port(const Subject& node, const Part& record) {
  if (node.host.text(metric::confinement) == "container" && !gpus_were_counted(node.observed)) return true;
  for (const Metric* unlisted : {&metric::unlisted_infiniband, &metric::unlisted_ethernet}) {
    for (const Reading* adapter : node.host.find_all(*unlisted)) {
      if (adapter->peer.view() == record.text(metric::pci_address)) return is_hidden_adapter(node, adapter);
    }
  }
  return false;
}

void hold_to_inventory(const Subject& node, PortFindings& found) {
  Ports unmatched = node.inventory.all(PartKind::rdma_port);
  const size_t expected =
      std::ranges::count_if(unmatched, [](const Part* record) { return record->flag(metric::port_rate); });
  for (const Part* port : node.observed.all(PartKind::rdma_port)) {
    const Part* record = find_in_inventory(node.inventory, *port);
    if (record == nullptr) continue;
    std::erase(unmatched, record);
    const double rate = record->number(metric::port_rate).value_or(0);
    if (active_rate(port) >= rate) continue;
    if (is_active(port)) {
      found.slow(port, Status::fail, fmt(", where it ran at {} before; {}", rate, how_to_record_a_change));
    } else {
      found.down(port, Status::fail, fmt("it was active before; {}", how_to_record_a_change));
    }
  }
  std::erase_if(unmatched, [&](const Part* record) {
    return !record->flag(metric::port_rate) || is_hidden_port(node, *record);
  });

  // An adapter may have been replaced by one in another slot, as when a VM moves to another host.
  size_t newcomers = 0;
  for (const Ports& group : fabric_groups(node.observed)) {
    newcomers += std::ranges::count_if(group, [&](const Part* port) {
      return !unmatched.empty() && find_in_inventory(node.inventory, *port) == nullptr &&
             active_rate(port) >= unmatched[0]->number(metric::port_rate) &&
             port->text(metric::port_layer) == unmatched[0]->text(metric::port_layer);
    });
  }
  if (unmatched.size() <= newcomers) return;
  Strings gone;
  for (const Part* record : unmatched)
    gone.emplace_back(trim(fmt("{} {}", record->key, record->text(metric::pci_address))));
  found.add(Status::fail, {}, "missing", Action::reboot,
            fmt("this machine had {}, of which {} cannot be found (gone: {}); {}",
                count_of(expected, "active fabric port"), unmatched.size() - newcomers, join_some(gone, 2),
                how_to_record_a_change));
}

/// InfiniBand adapters that are on the bus but offer no port.
void report_unlisted(const Subject& node, Verdicts& out, PortFindings& found) {
  if (node.observed.all(PartKind::gpu).size() < 2 || is_change_recorded(node.inventory, node.host)) return;
  for (const Reading* adapter : node.host.find_all(metric::unlisted_infiniband)) {
    if (is_hidden_adapter(node, adapter)) {
      out.skip(adapter->peer.str(), GapReason::denied, "on the PCI bus, but hidden from this container");
    } else {
      found.add(
          Status::unknown, adapter->peer.str(), "not-shown", Action::configure,
          fmt("an InfiniBand adapter is on the PCI bus (driver: {}), but offers no port; load its drivers, "
              "or look for their errors in the kernel log",
              adapter->text()));
    }
  }
}

}  // namespace

void rdma_ports(const Subject& node, Verdicts& out) {
  if (!node.host.number(metric::rdma_ports)) return;
  PortFindings found;
  for (const Part* port : node.observed.all(PartKind::rdma_port)) {
    if (const std::string_view error = port->text(metric::port_error); !error.empty())
      found.add(Status::unknown, port, "failed", Action::retest, std::string(error));
    if (is_active(port)) out.covered();
  }
  const std::vector<Ports> groups = group_ports(node.observed);
  if (!node.profile.named_ports.empty()) {
    hold_to_named_ports(node, found);
  } else if (node.profile.rdma_ports) {
    hold_to_profile(node, groups, found);
  } else {
    hold_to_each_other(node, groups, found);
    report_unlisted(node, out, found);
  }
  hold_to_inventory(node, found);
  found.report(out);
}

}  // namespace muster::health::rules
