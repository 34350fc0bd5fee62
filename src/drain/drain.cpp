#include "drain/drain.hpp"

#include <algorithm>
#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/format.hpp"
#include "base/host_list.hpp"
#include "base/interrupt.hpp"
#include "plan/plan.hpp"

namespace muster {
namespace {

/// Within the minute that Slurm gives a health check.
constexpr double lock_patience = 30;
/// As many as surely fit in the time for which a lock holds.
constexpr size_t steps_per_lock = 40;

void perform(const Run& run, const Step& step, const Acting& acting) {
  apply(step);
  try {
    if (acting.history != nullptr) acting.history->record(step.action, step.subject, run.id, step.detail);
  } catch (const std::runtime_error& error) {
    acting.say(fmt("This was done, but not recorded: {}\n", error.what()));
  }
}

void show(const Outcome& outcome, const Acting& acting) {
  for (const std::string& note : outcome.notes) acting.say(note + "\n");
  acting.say(describe(outcome.plan));
  if (outcome.plan.empty() && outcome.notes.empty()) acting.say("There is nothing to do.\n");
  if (!outcome.plan.empty() && !acting.yes) acting.say(nothing_changed);
}

struct Unlocker {
  void operator()(Scheduler* scheduler) const { scheduler->unlock(); }
};

/// Counting and draining are one step under the scheduler's lock, or nodes that all drain themselves at once
/// would each count none.
Outcome drain_under_lock(const Run& run, Scheduler& scheduler, double percent, Outcome next,
                         const Acting& acting) {
  Outcome done{{}, next.notes, next.refused};
  std::random_device random;
  for (double deadline = steady_seconds() + lock_patience; !next.plan.empty();) {
    const std::unique_ptr<Scheduler, Unlocker> lock(scheduler.try_lock(next.plan[0].subject) ? &scheduler
                                                                                             : nullptr);
    if (!lock) {
      if (steady_seconds() > deadline || interrupted())
        throw std::runtime_error("another muster has the drain lock; try again");
      sleep_seconds(std::uniform_real_distribution(0.1, 0.8)(random));
    }
    next = decide_drain(run, NodeStates(scheduler.nodes()), scheduler, percent);
    if (next.over_cap) {
      acting.say(next.notes.back() + "\n");
      return {done.plan, next.notes, true};
    }
    // A scheduler may take a moment to show what was done.
    std::erase_if(next.plan, [&](const Step& step) {
      return std::ranges::count(done.plan, step.subject, &Step::subject) != 0;
    });
    for (size_t i = 0; lock && i < steps_per_lock && !next.plan.empty(); ++i) {
      perform(run, next.plan.front(), acting);
      done.plan.push_back(std::move(next.plan.front()));
      next.plan.erase(next.plan.begin());
      deadline = steady_seconds() + lock_patience;
    }
  }
  return done;
}

/// Gives those that came back.
Strings wait_for_reboots(Scheduler& scheduler, Strings waiting, double patience) {
  Strings back;
  const double deadline = steady_seconds() + patience;
  for (double pause = 1; !waiting.empty() && steady_seconds() < deadline && !interrupted();
       pause = std::min(pause * 1.2, 10.0)) {
    sleep_seconds(pause);
    for (const NodeState& state : scheduler.nodes()) {
      if (!state.away && !state.busy && std::erase(waiting, state.name) != 0) back.push_back(state.name);
    }
  }
  return back;
}

}  // namespace

void refuse_unless_real(const Run& run) {
  if (run.injected)
    throw InputError(
        fmt("run {} had errors injected on purpose; nothing is done on its word", run.short_id()));
  if (run.via.empty())
    throw InputError(fmt("run {} judged files; name a run of `muster check` with --run", run.short_id()));
}

void carry_out(const Run& run, const Outcome& outcome, const Acting& acting) {
  show(outcome, acting);
  if (!acting.yes) return;
  for (const Step& step : outcome.plan) perform(run, step, acting);
  if (!outcome.plan.empty()) acting.say("Done.\n");
}

Outcome drain_nodes(const Run& run, Scheduler& scheduler, double percent, const Acting& acting) {
  refuse_unless_real(run);
  Outcome outcome = decide_drain(run, NodeStates(scheduler.nodes()), scheduler, percent);
  show(outcome, acting);
  if (!acting.yes) return outcome;
  outcome = drain_under_lock(run, scheduler, percent, std::move(outcome), acting);
  if (!outcome.plan.empty())
    acting.say(fmt("Drained {}.\n", count_of(static_cast<double>(outcome.plan.size()), "node")));
  return outcome;
}

Outcome resume_nodes(const Run& run, Scheduler& scheduler, const Acting& acting) {
  refuse_unless_real(run);
  Outcome outcome = decide_resume(run, NodeStates(scheduler.nodes()), scheduler);
  carry_out(run, outcome, acting);
  return outcome;
}

Outcome reboot_nodes(const Run& run, Scheduler& scheduler, double percent, double patience,
                     const std::function<Run(const Strings& nodes)>& retest, const Acting& acting) {
  if (scheduler.reboot("node", "reason").empty()) throw InputError("--reboot works with Slurm only");
  Outcome outcome = drain_nodes(run, scheduler, percent, acting);
  const NodeStates states(scheduler.nodes());
  Outcome reboots;
  Strings names;
  for (const Node& node : run.nodes) {
    const Finding* failure = worst_failure(node);
    const NodeState* state = failure != nullptr ? states.of(node) : nullptr;
    if (state == nullptr) continue;
    const auto planned = std::ranges::find(outcome.plan, state->name, &Step::subject);
    if (planned == outcome.plan.end() && !state->held_by_us()) continue;
    if (failure->action == Action::replace) {
      reboots.notes.push_back(state->name + " is not rebooted: its fault needs a repair");
      continue;
    }
    names.push_back(state->name);
    reboots.plan.push_back(
        {"reboot", state->name,
         "once its jobs have ended; then check it over SSH, and resume it if it passes",
         scheduler.reboot(state->name, planned != outcome.plan.end() ? planned->detail : state->reason)});
  }
  if (!reboots.plan.empty() || !reboots.notes.empty()) carry_out(run, reboots, acting);
  std::ranges::move(reboots.plan, std::back_inserter(outcome.plan));
  if (!acting.yes || names.empty()) return outcome;

  const Strings back = wait_for_reboots(scheduler, names, patience);
  std::erase_if(names, [&](const std::string& name) { return contains(back, name); });
  if (!names.empty())
    acting.say(fmt("{} did not come back within {}, and stays drained.\n", fold_names(names),
                   duration_text(patience)));
  Outcome resumed = back.empty() ? Outcome{} : resume_nodes(retest(back), scheduler, acting);
  std::ranges::move(resumed.plan, std::back_inserter(outcome.plan));
  outcome.refused = outcome.refused || resumed.refused || !names.empty();
  return outcome;
}

}  // namespace muster
