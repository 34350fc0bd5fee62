// InfiniBand and RoCE ports, and Ethernet interfaces.
// Each is held to its like.

#include <algorithm>

#include "base/clock.hpp"
#include "judge/fabric_ports.hpp"
#include "judge/rule.hpp"

namespace muster::rules {
namespace {

double count_at(const Ports& ports, double rate) {
  return static_cast<double>(std::ranges::count_if(
      ports, [&](const Part* port) { return is_active(port) && active_rate(port) >= rate; }));
}

void report_down(const Part* port, Status status, std::string_view context, Verdicts& out) {
  const std::string_view physical = port->text(metric::port_physical_state);
  if (physical == "linkup") {
    out.add(status, port, "no-subnet-manager", Action::drain,
            fmt("the link is up but its state is {}: no subnet manager has configured it",
                port->text(metric::port_state)));
  } else {
    out.add(status, port, "down", Action::reseat, fmt("the port is down ({}); {}", physical, context));
  }
}

void hold_to_rate(const Subject& node, const Part* port, double rate, std::string_view context,
                  Verdicts& out) {
  if (!is_active(port)) {
    report_down(port, Status::fail, context, out);
  } else if (active_rate(port) < rate) {
    out.fail(port, "slow", Action::reseat, fmt("link at {} Gb/s, expected {}", active_rate(port), rate))
        .source = node.profile.source;
  }
}

void hold_to_profile(const Subject& node, const std::vector<Ports>& groups, Verdicts& out) {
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
    hold_to_rate(node, port, rate, fmt("{} has {} active", node.profile_name(), wanted), out);
  if (static_cast<double>(ports.size()) < wanted) {
    out.fail({}, "missing", Action::drain,
             fmt("{} found; {} has {}", count_of(static_cast<double>(ports.size()), "fabric port"),
                 node.profile_name(), wanted))
        .source = node.profile.source;
  }
}

void hold_to_each_other(const Ports& group, Verdicts& out) {
  const auto size = static_cast<double>(group.size());
  const double active = count_at(group, 0);
  const double best = active_rate(*std::ranges::max_element(group, {}, active_rate));
  for (const Part* port : group) {
    if (is_active(port)) {
      if (active_rate(port) >= best) continue;
      out.add(count_at(group, best) > size / 2 ? Status::fail : Status::warn, port, "slow", Action::reseat,
              fmt("link at {} Gb/s; its like run at {}", active_rate(port), best));
      continue;
    }
    const bool was_cabled =
        port->flag(metric::link_downed) || port->text(metric::port_physical_state) == "linkup";
    const bool second_port = std::ranges::any_of(group, [&](const Part* other) {
      return is_active(other) && other->text(metric::port_adapter) == port->text(metric::port_adapter);
    });
    if (was_cabled) {
      report_down(port, Status::fail, "it was up earlier", out);
    } else if (active > size / 2) {
      report_down(port, second_port ? Status::warn : Status::fail, fmt("{} like it are active", active), out);
    } else if (!second_port && is_infiniband(port)) {
      report_down(port, Status::warn, "it may never have been cabled", out);
    }
  }
}

struct ErrorCounter {
  const Metric& metric;
  const char* noun;
  /// A rise that warns, and one that fails.
  double warn;
  double fail;
  /// Where the hardware's count sticks.
  double ceiling;
};

// The thresholds of receive errors and discards are those of Azure's runbook.
constexpr std::array<ErrorCounter, 5> error_counters{{
    {metric::link_downed, "link drop", 1, 2, 255},
    {metric::link_recoveries, "link recovery", 1, 5, 255},
    {metric::symbol_errors, "symbol error", 1, 120, 65535},
    {metric::receive_errors, "receive error", 101, 10000, 65535},
    {metric::transmit_discards, "discarded packet", 1001, 1e18, 65535},
}};

void judge_counter(const Subject& node, const Part& port, const ErrorCounter& counter, Verdicts& out) {
  const auto now = port.number(counter.metric);
  if (!now) return;
  out.covered();
  const Rise rise = node.rise(port, counter.metric).value_or(Rise{});
  // What builds up over months is held to the same limit per day.
  const double per_day = rise.amount / std::max(rise.seconds / 86400, 1.0);
  if (per_day >= counter.warn) {
    const bool bad = per_day >= counter.fail;
    out.add(bad ? Status::fail : Status::warn, port, after(counter.metric.name, "ib."),
            bad ? Action::reseat : Action::watch,
            fmt("{} count rose by {} in {}", counter.noun, rise.amount, duration_text(rise.seconds)));
  } else if (*now == counter.ceiling) {
    out.warn(
        port, "saturated", Action::watch,
        fmt("{} count is stuck at its ceiling of {}, so a rise cannot be seen; reset it with perfquery -R",
            counter.noun, *now));
  }
}

}  // namespace

void rdma_ports(const Subject& node, Verdicts& out) {
  if (!node.host.number(metric::rdma_ports)) return;
  for (const Part* port : node.observed.all(PartKind::rdma_port)) {
    if (const std::string_view error = port->text(metric::port_error); !error.empty()) {
      out.add(Status::unknown, port, "failed", Action::retest, std::string(error));
    }
  }
  for (const auto& [name, rate] : node.profile.named_ports) {
    const Part* port = node.observed.find(PartKind::rdma_port, name);
    // An adapter's only port goes by the adapter's name.
    if (port == nullptr) port = node.observed.find(PartKind::rdma_port, before(name, ":"));
    out.covered();
    if (port == nullptr) {
      out.fail(name, "missing", Action::drain, "no such port; " + node.profile_name() + " names it");
    } else {
      hold_to_rate(node, port, rate, node.profile_name() + " names it", out);
    }
  }
  if (!node.profile.named_ports.empty()) return;
  const std::vector<Ports> groups = group_ports(node.observed);
  if (node.profile.rdma_ports) {
    out.covered();
    return hold_to_profile(node, groups, out);
  }
  for (const Ports& group : groups) {
    if (is_fabric(group) || count_at(group, 0) > 0) out.covered();
    if (is_fabric(group)) hold_to_each_other(group, out);
  }
}

void rdma_errors(const Subject& node, Verdicts& out) {
  for (const Part& port : node.observed.parts) {
    if (port.kind != PartKind::rdma_port || !is_active(&port)) continue;
    for (const ErrorCounter& counter : error_counters) judge_counter(node, port, counter, out);
  }
}

void interfaces(const Subject& node, Verdicts& out) {
  const Ports all = node.observed.all(PartKind::interface);
  for (const std::string& name : all.empty() ? Strings{} : node.profile.interfaces) {
    if (node.observed.find(PartKind::interface, name) == nullptr) {
      out.fail(name, "missing", Action::drain, "no such interface; " + node.profile_name() + " names it");
    }
  }
  const auto present = words(node.host.text(metric::interface_names));
  for (const std::string& name : present.empty() ? Strings{} : node.profile.present_interfaces) {
    if (std::ranges::find(present, name) == present.end()) {
      out.fail(name, "missing", Action::drain, "no such interface; " + node.profile_name() + " names it");
    }
  }
  for (const Part* interface : all) {
    const std::string_view state = interface->text(metric::net_state);
    const bool up = state == "up" || state == "unknown";
    const Rise drops = node.rise(*interface, metric::net_carrier_lost).value_or(Rise{});
    const Rise errors = node.rise(*interface, metric::net_crc_errors).value_or(Rise{});
    if (up) out.covered();
    if (!up && contains(node.profile.interfaces, interface->key)) {
      out.fail(interface, "down", Action::reseat,
               fmt("the interface is {}; {} names it", state, node.profile_name()));
    } else if (!up && interface->flag(metric::net_enabled) && interface->flag(metric::net_carrier_gained)) {
      out.warn(interface, "down", Action::reseat, "the link is down; it was up earlier");
    } else if (up && drops.amount >= 2 * std::max(drops.seconds / 86400, 1.0)) {
      out.warn(interface, "flapping", Action::watch,
               fmt("the link dropped {} times in {}", drops.amount, duration_text(drops.seconds)));
    } else if (up && errors.amount > 100 * std::max(errors.seconds / 86400, 1.0)) {
      out.warn(interface, "errors", Action::reseat,
               fmt("{} CRC errors in {}", errors.amount, duration_text(errors.seconds)));
    }
  }
}

}  // namespace muster::rules
