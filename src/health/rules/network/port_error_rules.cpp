// The error counters of InfiniBand, RoCE and EFA ports.

#include <algorithm>

#include "health/rules/limits.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "health/rules/rule.hpp"
#include "util/clock.hpp"
#include "util/statistics.hpp"

namespace muster::health::rules {
namespace {

/// A total says little, since nobody knows how long it took to build up. But ports of one kind have been up
/// equally long, so one that is far above the others has a reason.
bool is_far_above_the_others(const Part& port, const Ports& active, const ErrorCounter& counter) {
  Series others;
  for (const Part* other : active) {
    const auto total = other->number(counter.metric);
    if (other != &port && total && other->text(metric::port_model) == port.text(metric::port_model))
      others.push_back(*total);
  }
  // An order of magnitude. This is muster's own choice, since no vendor states a limit for lifetime counts.
  constexpr double far = 10;
  return others.size() >= 2 && port.number(counter.metric) >= far * std::max(median(others), counter.fail);
}

void judge_counter(const Subject& node, const Part& port, const Ports& active, const ErrorCounter& counter,
                   Verdicts& out) {
  const auto now = port.number(counter.metric);
  if (!now) return;
  out.covered();
  const Rise rise = node.rise(port, counter.metric).value_or(Rise{});
  // What builds up over months is held to the same limit per day.
  const double per_day = rise.amount / std::max(rise.seconds / 86400, 1.0);
  if (per_day >= counter.warn) {
    const bool bad = per_day >= counter.fail;
    out.add(
        bad ? Status::fail : Status::warn, port, after(counter.metric.name, "ib."),
        bad ? Action::reseat : Action::watch,
        fmt("{} count rose by {} in {}", counter.noun, rise.amount, duration_text(Seconds(rise.seconds))));
  } else if (*now == counter.ceiling) {
    out.warn(
        port, "saturated", Action::watch,
        fmt("{} count is stuck at its ceiling of {}, so a rise cannot be seen; reset it with perfquery -R",
            counter.noun, *now));
  } else if (is_far_above_the_others(port, active, counter)) {
    out.warn(
        port, "high-total", Action::watch,
        fmt("{} count is {}, far above that of the other ports; after a repair, reset it with perfquery -R",
            counter.noun, *now));
  }
}

/// The limit is that of AWS's EKS node monitoring agent: 100 at once, and one more for each second. The other
/// end may be to blame, so it only warns.
void judge_efa_counters(const Subject& node, const Part& port, Verdicts& out) {
  constexpr double burst = 100;
  for (const Metric* counter : {&metric::efa_drops, &metric::efa_read_errors, &metric::efa_write_errors,
                                &metric::efa_unresponsive, &metric::efa_impaired}) {
    if (port.number(*counter)) out.covered();
    const Rise rise = node.rise(port, *counter).value_or(Rise{});
    if (rise.amount <= burst + rise.seconds) continue;
    const std::string_view name = after(counter->name, "ib.efa.");
    out.warn(port, name, Action::watch,
             fmt("EFA's {} rose by {} in {}", name, rise.amount, duration_text(Seconds(rise.seconds))));
  }
}

}  // namespace

void rdma_errors(const Subject& node, Verdicts& out) {
  Ports active = node.observed.all(PartKind::rdma_port);
  std::erase_if(active, [](const Part* port) { return !is_active(port); });
  for (const Part* port : active) {
    for (const ErrorCounter& counter : error_counters) judge_counter(node, *port, active, counter, out);
    judge_efa_counters(node, *port, out);
  }
}

}  // namespace muster::health::rules
