#include "health/repair/drain.hpp"

#include <algorithm>

#include "cluster/plan.hpp"
#include "health/history/acting_user.hpp"
#include "health/repair/refusals.hpp"
#include "util/clock.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

/// Within the minute that Slurm gives a health check.
constexpr Seconds lock_timeout = 30s;
/// As many as surely fit in the time for which a lock holds.
constexpr size_t steps_per_lock = 40;
/// After a day, a node has likely run other jobs, or been rebooted or repaired.
constexpr Seconds longest_run_age = 24h;

/// Shows the plan, and gives whether to go ahead.
bool confirm_plan(const cluster::Plan& plan, const ActionOptions& actions) {
  if (cluster::confirm(plan, {.yes = actions.yes, .say = actions.say})) return true;
  for (const cluster::Step& step : plan) note_result("", step, {}, actions);
  return false;
}

void tell_notes(const Decision& outcome, const ActionOptions& actions) {
  for (const std::string& note : outcome.notes) actions.say(note + "\n");
  if (outcome.plan.empty() && outcome.notes.empty()) actions.say("There is nothing to do.\n");
}

struct Unlocker {
  void operator()(cluster::Scheduler* scheduler) const { scheduler->unlock(); }
};

/// Counting and draining are one step under the scheduler's lock, or nodes that all drain themselves at once
/// would each count none.
Decision drain_under_lock(const Run& run, cluster::Scheduler& scheduler, std::optional<double> percent,
                          Decision next, const ActionOptions& actions) {
  Decision done{{}, next.notes, next.refused, next.over_cap};
  Backoff backoff(800ms, 800ms);
  Instant deadline = steady_now() + lock_timeout;
  while (!next.plan.empty()) {
    const std::unique_ptr<cluster::Scheduler, Unlocker> lock(
        scheduler.try_lock(next.plan[0].subject) ? &scheduler : nullptr);
    if (!lock) {
      if (steady_now() > deadline || interrupted())
        throw std::runtime_error("another muster has the drain lock; try again");
      sleep_for(backoff.next_with_jitter());
    }
    next = decide_drain(run, cluster::NodeStates(scheduler.nodes()), scheduler, percent);
    // Others may have filled the cap since the plan was shown.
    if (next.over_cap.size() > done.over_cap.size()) {
      for (const std::string& note : next.notes) {
        if (!contains(done.notes, note)) actions.say(note + "\n");
      }
      done.notes = next.notes;
      record_refusals(run, next.over_cap, actions);
    }
    done.refused = next.refused;
    done.over_cap = next.over_cap;
    // A scheduler may take a moment to show what was done.
    std::erase_if(next.plan, [&](const cluster::Step& step) {
      return std::ranges::count(done.plan, step.subject, &cluster::Step::subject) != 0;
    });
    for (size_t i = 0; lock && i < steps_per_lock && !next.plan.empty(); ++i) {
      if (const Expected<> drained = try_step(run.id, next.plan.front(), actions); !drained)
        throw std::runtime_error(drained.error());
      done.plan.push_back(std::move(next.plan.front()));
      next.plan.erase(next.plan.begin());
      deadline = steady_now() + lock_timeout;
    }
  }
  return done;
}

/// Says how old the run is. One that is too old to act on gives a refusal.
std::optional<Decision> refuse_if_stale(const Run& run, const ActionOptions& actions) {
  const Seconds age(std::max(0.0, wall_seconds() - run.started - run.seconds));
  actions.say(fmt("Going by run {} ({}, {}), which ended {} ago.\n", run.short_id(), run.command,
                  name_of(run.level), duration_text(age)));
  if (age <= longest_run_age) return std::nullopt;
  Decision refusal{.notes = {fmt("Refusing to act on a stale run, more than {} old: check the nodes again.",
                                 duration_text(longest_run_age))},
                   .refused = true};
  tell_notes(refusal, actions);
  return refusal;
}

/// A diagnosis is about a job, so what else its passive checks found is left to `muster check`.
void keep_blamed_nodes(Run& run, const ActionOptions& actions) {
  std::erase_if(run.nodes, [](const Node& node) { return !is_blamed_for_a_job(node); });
  run.level = level_after_diagnosis;
  if (run.nodes.empty()) actions.say("This diagnosis blames no machine for a hung or failed job.\n");
}

}  // namespace

void refuse_unless_real(const Run& run) {
  if (run.injected)
    throw InputError(
        fmt("run {} had errors injected on purpose, so muster does not act on it", run.short_id()));
  if (run.via == Backend::none)
    throw InputError(fmt("run {} judged files; name a run of `muster check` with --run", run.short_id()));
}

PastOf past_in(History* history) {
  return [history](const Strings& names, double since) {
    return history == nullptr ? NodePast() : history->node_past(names, since);
  };
}

void note_result(const std::string& run, const cluster::Step& step, const cluster::StepResult& result,
                 const ActionOptions& actions) {
  if (actions.log != nullptr) {
    actions.log->plan.push_back(step);
    actions.log->results.push_back(result);
  }
  if (actions.history == nullptr || result.state != cluster::StepResult::State::done) return;
  try {
    actions.history->record(step.action, step.subject, run, step.detail);
  } catch (const std::runtime_error& error) {
    actions.say(fmt("This was done, but not recorded: {}\n", error.what()));
  }
}

Expected<> try_step(const std::string& run, const cluster::Step& step, const ActionOptions& actions) {
  try {
    cluster::apply_step(step, actions.say);
  } catch (const std::runtime_error& error) {
    note_result(run, step, {.state = cluster::StepResult::State::failed, .error = error.what()}, actions);
    return as_error(error.what());
  }
  note_result(run, step, {.state = cluster::StepResult::State::done}, actions);
  return {};
}

Decision carry_out(const std::string& run, Decision outcome, const ActionOptions& actions) {
  tell_notes(outcome, actions);
  if (!confirm_plan(outcome.plan, actions)) return outcome;
  size_t failed = 0;
  for (const cluster::Step& step : outcome.plan) {
    if (const Expected<> done = try_step(run, step, actions); !done) {
      notice(done.error());
      ++failed;
    }
  }
  actions.say(failed == 0 ? "Done.\n"
                          : fmt("{} of {} failed.\n", failed, count_of(outcome.plan.size(), "step")));
  outcome.refused = outcome.refused || failed > 0;
  return outcome;
}

Decision drain_manually(const Strings& names, const std::string& reason, cluster::Scheduler& scheduler,
                        const ActionOptions& actions) {
  return carry_out(
      "",
      decide_manual_drain(names, acting_user(), reason, cluster::NodeStates(scheduler.nodes()), scheduler),
      actions);
}

Decision drain_nodes(const Run& run, cluster::Scheduler& scheduler, std::optional<double> percent,
                     const ActionOptions& actions) {
  refuse_unless_real(run);
  Decision outcome = decide_drain(run, cluster::NodeStates(scheduler.nodes()), scheduler, percent);
  tell_notes(outcome, actions);
  record_refusals(run, outcome.over_cap, actions);
  if (!confirm_plan(outcome.plan, actions)) return outcome;
  outcome = drain_under_lock(run, scheduler, percent, std::move(outcome), actions);
  if (!outcome.plan.empty()) actions.say(fmt("Drained {}.\n", count_of(outcome.plan.size(), "node")));
  return outcome;
}

Decision drain_by_stored_run(Run run, const std::function<Decision(const Run&)>& drain,
                             const ActionOptions& actions) {
  refuse_unless_real(run);
  if (auto refusal = refuse_if_stale(run, actions)) return std::move(*refusal);
  if (run.diagnosis) keep_blamed_nodes(run, actions);
  const Decision review = review_stored_run(run, past_in(actions.history));
  for (const std::string& note : review.notes) actions.say(note + "\n");
  Decision outcome = drain(run);
  outcome.refused = outcome.refused || review.refused;
  return outcome;
}

Decision resume_nodes(const Run& run, cluster::Scheduler& scheduler, const Strings& named,
                      const ActionOptions& actions) {
  refuse_unless_real(run);
  if (run.diagnosis) {
    throw InputError(
        fmt("run {} diagnosed a job, which proves no node fit; name a run of `muster check` with --run",
            run.short_id()));
  }
  if (auto refusal = refuse_if_stale(run, actions)) return std::move(*refusal);
  const cluster::NodeStates states(scheduler.nodes());
  return carry_out(run.id, decide_resume(run, states, scheduler, past_in(actions.history), named), actions);
}

}  // namespace muster::health
