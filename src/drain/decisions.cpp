#include "drain/decisions.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "base/format.hpp"
#include "base/host_list.hpp"
#include "judge/checks.hpp"

namespace muster {
namespace {

/// "muster: gpu.ecc [standard] gpu3: 2 uncorrected memory errors". The check and the level are in the reason,
/// so that any muster of the cluster knows what the node must pass to come back.
std::string reason_for(const Run& run, const Finding& finding) {
  const std::string part = finding.component.empty() ? "" : finding.component + ": ";
  return printable(fmt("{} {} [{}] {}{}", our_reason_prefix, finding.check.view(), name_of(run.level), part,
                       finding.message),
                   200);
}

/// A burn is longer than `standard`, but leaves out its tests.
bool as_deep(Level run, Level needed) {
  return run == needed || run == Level::deep || needed == Level::quick;
}

/// Why this run does not clear the node, or "".
std::string doubt(const Run& run, const Node& node, const NodeState& state) {
  const std::string_view check = before(trim(after(state.reason, our_reason_prefix)), " ");
  const Level needed = parse_enum<Level>(before(after(state.reason, "["), "]")).value_or(Level::standard);
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(node.findings,
                               [&](const Finding& f) { return f.check.view() == check && test(f); });
  };
  if (node.verdict() > Status::warn) return fmt("its verdict is {}", name_of(node.verdict()));
  // Schedulers keep whole seconds.
  if (std::floor(run.started) < state.since) return "this run is from before it was drained";
  if (!as_deep(run.level, needed))
    return fmt("it failed at level {}, and this run was {}", name_of(needed), name_of(run.level));
  if (!run.selection.everything()) return "this run left checks out";
  if (any(std::mem_fn(&Finding::is_blind_spot)) ||
      !any([](const Finding& f) { return f.status != Status::skip || f.cause.view() == waived_cause; })) {
    return fmt("{}, which it failed, was not run", printable(check));
  }
  // A GPU that gets no test at all is noted once, under gpu.stress.
  const auto entry = std::ranges::find(all_checks(), check, &Check::name);
  if (entry == all_checks().end() || entry->level == Level::quick || check.starts_with("ib.")) return "";
  for (const Finding& f : node.findings) {
    const bool concerned = f.component.empty() || check.starts_with("nvlink.") ||
                           contains(state.reason, fmt("] {}:", f.component));
    if (f.check.view() == "gpu.stress" && f.is_blind_spot() && concerned)
      return fmt("{}, which it failed, was not run ({})", printable(check),
                 trim(f.component + " " + f.message));
  }
  return "";
}

}  // namespace

const Finding* worst_failure(const Node& node) {
  const auto worst = std::ranges::max_element(node.findings, {},
                                              [](const Finding& f) { return std::pair(f.status, f.action); });
  return worst != node.findings.end() && worst->status == Status::fail ? &*worst : nullptr;
}

Outcome decide_drain(const Run& run, const NodeStates& states, const Scheduler& scheduler, double percent) {
  Outcome decision;
  std::set<std::string> names;
  for (const Node& node : run.nodes) {
    const Finding* failure = worst_failure(node);
    if (failure == nullptr) continue;
    const NodeState* state = states.of(node);
    if (state == nullptr) {
      decision.notes.push_back(
          fmt("{} is not drained: the scheduler has no such node", printable(node.name)));
      decision.refused = true;
    } else if (state->held) {
      decision.notes.push_back(fmt("{} is left as it is: {} holds it ({})", state->name,
                                   state->held_by_us() ? "muster already" : "someone else", state->reason));
    } else if (names.insert(state->name).second) {
      const std::string reason = reason_for(run, *failure);
      decision.plan.push_back({"drain", state->name, reason, scheduler.drain(state->name, reason)});
    }
  }

  const auto total = static_cast<double>(std::ranges::count(states.all(), false, &NodeState::off));
  const auto held = static_cast<double>(std::ranges::count_if(states.all(), &NodeState::held_by_us));
  const double allowed = percent == 0 ? 0 : std::max(1.0, std::floor((total * percent / 100) + 1e-9));
  if (!names.empty() && held + static_cast<double>(names.size()) > allowed) {
    decision.notes.push_back(
        fmt("Refusing to drain {}: muster holds {} of {} nodes and may hold {} ({}%). A fault on many nodes "
            "is usually a "
            "wrong expectation or a shared cause. Name fewer with --hosts, or raise --max-percent.",
            printable(fold_names({names.begin(), names.end()}), 200), held, total, allowed, percent));
    decision.plan.clear();
    decision.refused = decision.over_cap = true;
  }
  return decision;
}

Outcome decide_resume(const Run& run, const NodeStates& states, const Scheduler& scheduler) {
  Outcome decision;
  for (const Node& node : run.nodes) {
    const NodeState* state = states.of(node);
    if (state == nullptr || !state->held) continue;
    if (!state->held_by_us()) {
      decision.notes.push_back(
          fmt("{} is left as it is: someone else holds it ({})", state->name, state->reason));
    } else if (const std::string why = doubt(run, node, *state); !why.empty()) {
      decision.notes.push_back(fmt("{} stays drained: {}", state->name, why));
      decision.refused = true;
    } else {
      decision.plan.push_back({"resume", state->name,
                               fmt("it passed run {} ({})", run.short_id(), name_of(run.level)),
                               scheduler.resume(state->name)});
    }
  }
  return decision;
}

}  // namespace muster
