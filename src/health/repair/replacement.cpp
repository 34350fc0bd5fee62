#include "health/repair/replacement.hpp"

#include <ranges>

#include "health/repair/evidence_bundle.hpp"

namespace muster::health {
namespace {

/// The fault that needs the part goes first, where every muster looks for it.
DrainReason reason_for_replacement(const cluster::NodeState& state, const NextStep& step) {
  DrainReason reason = reason_to_restate(state);
  if (reason.check != step.finding.check.view() || reason.component != step.finding.component) {
    DrainReason graver = reason_for(step.finding, step.level);
    graver.progress = reason.progress;
    graver.other_checks = reason.other_checks;
    if (!contains(graver.other_checks, reason.check)) graver.other_checks.push_back(reason.check);
    std::erase(graver.other_checks, graver.check);
    reason = std::move(graver);
  }
  reason.replace = true;
  return reason;
}

/// With the latest run that shows the fault; else with the latest that reached the node; else with none.
Complaint complaint_about(const std::string& name, const Finding& fault, const NodePast& past) {
  const auto shows_it = [&](const Run& run) {
    return std::ranges::any_of(run.nodes[0].findings, [&](const Finding& finding) {
      return finding.status == Status::fail && finding.check == fault.check &&
             finding.component == fault.component;
    });
  };
  const auto reached_it = [](const Run& run) { return !run.nodes[0].observed.parts.empty(); };
  const auto latest_first = past.runs | std::views::reverse;
  auto found = std::ranges::find_if(latest_first, shows_it);
  if (found == latest_first.end()) found = std::ranges::find_if(latest_first, reached_it);
  if (found != latest_first.end()) return {*found, fault};
  Run none = start_run("nodes repair");
  none.nodes.push_back({.name = name, .findings = {fault}});
  return {std::move(none), fault};
}

Expected<> report(const std::string& name, const NextStep& step, const std::string& folder,
                  const ActionOptions& actions) try {
  const Complaint complaint = complaint_about(name, step.finding, actions.history->node_past({name}, 0));
  ReportRegistrations registrations;
  const Decision prepared = prepare_report(complaint, folder, actions.history, registrations);
  for (const std::string& note : prepared.notes) actions.say(note + "\n");
  if (prepared.refused) return as_error("it could not be reported");
  if (prepared.plan.empty()) return {};
  actions.say(cluster::describe(prepared.plan));
  return try_step(complaint.run.id, prepared.plan[0], actions);
} catch (const std::runtime_error& error) {
  return as_error(error.what());
}

}  // namespace

Expected<> ask_for_replacement(const cluster::NodeState& state, const NextStep& step,
                               const std::string& folder, const cluster::Scheduler& scheduler,
                               const ActionOptions& actions) {
  const DrainReason before = read_reason(state.reason);
  Expected<> reported;
  DrainReason reason = reason_for_replacement(state, step);
  if (!reason.progress.reported && !folder.empty()) {
    reported = report(state.name, step, folder, actions);
    reason.progress.reported = reported.has_value();
  }
  if (before.replace && before.progress.reported == reason.progress.reported) return reported;
  const Expected<> marked =
      try_step("",
               {"replace", state.name, step.why,
                cluster::quick_calls(scheduler.drain(state.name, write_reason(reason)))},
               actions);
  return marked ? reported : marked;
}

}  // namespace muster::health
