#include "health/rules/job/training.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "health/rules/rule.hpp"
#include "util/clock.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {

/// The default of recovery.stall, which is longer than PyTorch's 10 minutes for a collective.
constexpr double default_stall_seconds = 900;
/// Healthy jobs wander by a few percent; one throttled GPU costs the whole job more than this.
constexpr double slowdown_share = 0.9;

using Steps = std::span<const TrainingStep>;

/// The first report of an attempt includes its warm-up.
bool is_warm(Steps steps, size_t index) {
  return index > 0 && steps[index - 1].attempt == steps[index].attempt;
}

std::optional<double> recent(Steps steps, double TrainingStep::* field) {
  std::vector<double> values;
  for (size_t i = steps.size(); i-- > 0 && values.size() < 10;) {
    if (steps[i].*field > 0 && (is_warm(steps, i) || steps.size() == 1)) values.push_back(steps[i].*field);
  }
  return values.empty() ? std::nullopt : std::optional(median(values));
}

std::optional<double> time_lost(Steps steps, std::optional<double> seconds_per_step) {
  double lost = 0;
  for (size_t i = 1; i < steps.size(); ++i) {
    if (is_warm(steps, i)) continue;
    if (!seconds_per_step || steps[i].time == 0 || steps[i - 1].time == 0) return std::nullopt;
    const auto gained = static_cast<double>(steps[i].step - steps[i - 1].step);
    lost += std::max(0.0, steps[i].time - steps[i - 1].time - (gained * *seconds_per_step));
  }
  return lost;
}

void measure(const TrainingLog& log, TrainingSummary& summary) {
  if (log.total_steps > 0) summary.total_steps = static_cast<double>(log.total_steps);
  summary.restarts = log.attempt;
  summary.seconds_per_step = recent(log.steps, &TrainingStep::seconds);
  summary.seconds_lost = time_lost(log.steps, summary.seconds_per_step);
  if (log.steps.empty()) return;
  const TrainingStep& last = log.steps.back();
  summary.step = static_cast<double>(last.step);
  for (const TrainingStep& step : log.steps) summary.loss = step.loss ? step.loss : summary.loss;
  summary.tokens_per_second = recent(log.steps, &TrainingStep::tokens_per_second);
  summary.tflops_per_gpu = recent(log.steps, &TrainingStep::tflops_per_gpu);
  if (!summary.tflops_per_gpu && summary.tokens_per_second && last.gpus > 0 && log.flops_per_token > 0)
    summary.tflops_per_gpu = *summary.tokens_per_second * log.flops_per_token / last.gpus / 1e12;
  if (summary.tflops_per_gpu && log.peak_tflops > 0) summary.mfu = *summary.tflops_per_gpu / log.peak_tflops;
  if (summary.total_steps && summary.seconds_per_step)
    summary.seconds_left = std::max(0.0, *summary.total_steps - *summary.step) * *summary.seconds_per_step;
}

bool is_stepping(const TrainingLog& log) {
  return !log.steps.empty() && log.steps.back().attempt == log.attempt;
}

bool has_finished(const TrainingLog& log) {
  return log.done || (is_stepping(log) && log.total_steps > 0 && log.steps.back().step >= log.total_steps);
}

/// Seconds since the job last printed anything. A copy of a log is younger than its lines.
double silence_of(const TrainingLog& log) { return std::max(log.untouched, log.least_age); }

/// The median of the latest gaps between reports, which ignores a checkpoint among them.
std::optional<double> report_interval(Steps steps) {
  std::vector<double> gaps;
  for (size_t i = steps.size(); i-- > 0 && gaps.size() < 20;) {
    if (!is_warm(steps, i)) continue;
    const double by_clock = steps[i - 1].time > 0 ? steps[i].time - steps[i - 1].time : 0;
    const double stated = steps[i].seconds * static_cast<double>(steps[i].step - steps[i - 1].step);
    if (by_clock > 0 || stated > 0) gaps.push_back(std::max(by_clock, stated));
  }
  return gaps.empty() ? std::nullopt : std::optional(median(gaps));
}

TrainingState state_of(const TrainingLog& log) {
  using enum TrainingState;
  const bool stepping = is_stepping(log);
  if (log.events.empty()) {
    if (has_finished(log)) return finished;
    if (log.error) return failed;
    if (log.ended_by_scheduler) return log.ended_by_scheduler->cause == "cancelled" ? stopped : failed;
    return stepping ? running : starting;
  }
  // A diagnosis, or the deletion of a checkpoint, may come at any time and changes nothing.
  const auto last = std::find_if(log.events.rbegin(), log.events.rend() - 1, [](const TrainingEvent& event) {
    return event.kind != "diagnosis" && event.kind != "retention";
  });
  const std::string& kind = last->kind;
  if (kind == "submitted" || kind == "prepared") return queued;
  if (kind == "stage") return preparing;
  if (kind == "start") return stepping ? running : starting;
  if (kind == "ended" || kind == "restart" || kind == "requeue") return restarting;
  const auto named = parse_enum<TrainingState>(kind);
  return named >= stopped ? *named : starting;
}

/// The longest that a healthy job goes between two reports, checkpoints and evaluations included.
double stall_limit_of(const TrainingLog& log, const TrainingSummary& summary) {
  const size_t count = log.steps.size();
  const double stride =
      count > 1 ? static_cast<double>(std::abs(log.steps[count - 1].step - log.steps[count - 2].step)) : 1;
  return std::max(log.stall_seconds > 0 ? log.stall_seconds : default_stall_seconds,
                  3 * stride * summary.seconds_per_step.value_or(0));
}

void judge_progress(const TrainingLog& log, TrainingSummary& summary) {
  using enum TrainingState;
  Verdicts out(check_id::train_progress, summary.findings);
  const double stall_limit = stall_limit_of(log, summary);
  std::string where = summary.step ? fmt("step {:.0f}", *summary.step) : "no step yet";
  if (summary.step && summary.total_steps) where += fmt(" of {:.0f}", *summary.total_steps);

  const double idle = rhythm_of(log).waited;
  const double idle_in_log = idle - silence_of(log);
  const bool hung_until_cancelled =
      summary.state == stopped && log.events.empty() && idle_in_log > stall_limit;
  if (summary.state == running && silence_of(log) > stall_limit) {
    summary.state = stalled;
    out.fail({}, "stall", Action::none,
             fmt("no new step for {}{}, at {}: the job hangs, or was ended",
                 log.least_age > log.untouched ? "at least " : "", duration_text(Seconds(idle)), where));
  } else if (hung_until_cancelled) {
    out.fail({}, "stall", Action::none,
             fmt("the job was cancelled after no new step for {}, at {}", duration_text(Seconds(idle_in_log)),
                 where));
  } else if (summary.state == running && idle > stall_limit) {
    out.warn(
        {}, "overdue", Action::watch,
        fmt("no new step for {}, at {}, though the job still prints; `muster diagnose` says whether it hangs",
            duration_text(Seconds(idle)), where));
  } else if (summary.state == failed && !log.events.empty()) {
    out.fail({}, "failed", Action::none, summary.detail);
  } else if (summary.state == stopped) {
    out.warn({}, "stopped", Action::none, summary.detail);
  } else if (!summary.step && summary.state != finished) {
    if (summary.state != failed)
      out.add(Status::unknown, {}, "no-step", Action::none, "the log holds no training step yet");
  } else if (summary.state != failed) {
    out.pass({}, fmt("{}: {}", name_of(summary.state), where));
  }

  for (size_t i = log.steps.size(); i-- > 1;) {
    const double pause = log.steps[i].time - log.steps[i - 1].time;
    if (!is_warm(log.steps, i) || log.steps[i - 1].time == 0 || pause <= stall_limit) continue;
    out.warn({}, "pause", Action::watch,
             fmt("it stalled for {} after step {}, and went on", duration_text(Seconds(pause)),
                 log.steps[i - 1].step));
    break;
  }
}

void judge_error(const TrainingLog& log, TrainingSummary& summary) {
  // muster's own verdict already quotes the error, or blames a node for it.
  const TrainingError* error = ending_error(log);
  if (error == nullptr || !log.events.empty() || summary.state == TrainingState::stopped) return;
  Verdicts out(check_id::train_error, summary.findings);
  std::string words = fmt("line {}: {}", error->line, describe(*error));
  if (error->is_echo) words += "; `muster diagnose` looks for the cause";
  if (summary.state == TrainingState::finished) {
    out.warn({}, "after-the-end", Action::none, "after the last step, " + words);
  } else {
    out.fail({}, "error", Action::none, words);
  }
}

/// A loss scaler skips a step whose gradient has overflowed, so only several in a row mean a dead run. So
/// does one without a loss: Megatron prints none that is NaN, and the Hugging Face Trainer prints zero.
void judge_gradient(const TrainingLog& log, Verdicts& out) {
  constexpr size_t reports_of_a_dead_run = 3;
  std::vector<const TrainingStep*> latest;
  for (auto step = log.steps.rbegin(); step != log.steps.rend() && (step->bad_gradient || !step->loss);
       ++step) {
    if (step->bad_gradient) latest.push_back(&*step);
  }
  if (latest.empty()) {
    out.warn({}, "nan", Action::watch,
             fmt("the gradient's norm was NaN or infinite at step {}, and recovered",
                 std::ranges::find_if(log.steps, &TrainingStep::bad_gradient)->step));
    return;
  }
  const std::string words = fmt("the gradient's norm is NaN or infinite since step {}", latest.back()->step);
  if (latest.size() >= reports_of_a_dead_run || latest.front()->loss.value_or(0) == 0) {
    out.fail({}, "nan", Action::none, words);
  } else {
    out.warn({}, "nan", Action::watch, words);
  }
}

void judge_loss(const TrainingLog& log, TrainingSummary& summary) {
  Verdicts out(check_id::train_loss, summary.findings);
  const auto bad = [](const TrainingStep& step) {
    return step.saw_nan || (step.loss && !std::isfinite(*step.loss));
  };
  const auto first = std::ranges::find_if(log.steps, bad);
  if (log.error && log.error->cause == "nan") {
    out.fail({}, "nan", Action::none, "the framework stopped at a NaN");
  } else if (first != log.steps.end() &&
             (bad(log.steps.back()) || !std::isfinite(summary.loss.value_or(0)))) {
    out.fail({}, "nan", Action::none, fmt("the loss is NaN or infinite, first at step {}", first->step));
  } else if (std::ranges::any_of(log.steps, &TrainingStep::bad_gradient)) {
    judge_gradient(log, out);
  } else if (first != log.steps.end()) {
    out.warn({}, "nan", Action::watch,
             fmt("the loss was NaN or infinite at step {}, and recovered", first->step));
  } else if (summary.loss) {
    out.pass({}, fmt("the loss is {:.4g}", *summary.loss));
  }
}

/// Reports are taken in blocks, whose medians ignore a checkpoint or an evaluation. A slowdown has lasted if
/// the latest two blocks or more are all well below the median of those before them.
void judge_speed(const TrainingLog& log, TrainingSummary& summary) {
  constexpr size_t most_blocks = 400;
  Verdicts out(check_id::train_speed, summary.findings);
  const bool by_samples = recent(log.steps, &TrainingStep::samples_per_second).has_value();
  std::vector<double> rates;
  std::vector<int64_t> steps;
  for (size_t i = 0; i < log.steps.size(); ++i) {
    const TrainingStep& step = log.steps[i];
    const double steps_per_second = step.seconds > 0 ? 1 / step.seconds : 0;
    const double rate = by_samples ? step.samples_per_second : steps_per_second;
    if (rate == 0 || !is_warm(log.steps, i) || step.gpus != log.steps.back().gpus) continue;
    rates.push_back(rate);
    steps.push_back(step.step);
  }
  const size_t size = std::max<size_t>(5, rates.size() / most_blocks);
  std::vector<double> blocks;
  for (size_t at = rates.size() % size; at < rates.size(); at += size) {
    const auto from = rates.begin() + static_cast<ptrdiff_t>(at);
    blocks.push_back(median({from, from + static_cast<ptrdiff_t>(size)}));
  }
  if (blocks.size() < 4) {
    out.skip({}, GapReason::unsupported, "too few timed steps to tell a slowdown");
    return;
  }
  for (auto split = blocks.begin() + 2; split + 2 <= blocks.end(); ++split) {
    const double usual = median({blocks.begin(), split});
    if (*std::max_element(split, blocks.end()) >= slowdown_share * usual) continue;
    const size_t since = (rates.size() % size) + (static_cast<size_t>(split - blocks.begin()) * size);
    out.warn({}, "slowdown", Action::watch,
             fmt("{:.0f}% slower since about step {} than before it",
                 100 * (1 - (median({split, blocks.end()}) / usual)), steps[since]));
    return;
  }
  out.pass({}, summary.tokens_per_second
                   ? figure(*summary.tokens_per_second) + " tokens/s, with no lasting slowdown"
                   : "no lasting slowdown");
}

}  // namespace

StepRhythm rhythm_of(const TrainingLog& log, double waited) {
  StepRhythm rhythm{.interval = report_interval(log.steps), .waited = waited, .long_task = log.long_task};
  if (rhythm.interval && is_stepping(log) && !has_finished(log))
    rhythm.overdue = std::max(0.0, waited - *rhythm.interval);
  return rhythm;
}

StepRhythm rhythm_of(const TrainingLog& log) {
  const bool timed = is_stepping(log) && log.steps.back().time > 0;
  const double within_log = timed ? std::max(0.0, log.last_time - log.steps.back().time) : 0;
  return rhythm_of(log, within_log + silence_of(log));
}

const TrainingError* ending_error(const TrainingLog& log) {
  const std::optional<TrainingError>& scheduler = log.ended_by_scheduler;
  // Ranks miss a lost node before the scheduler does.
  if (scheduler && (!log.error || (log.error->is_echo && scheduler->blame == Blame::machine)))
    return &*scheduler;
  return log.error ? &*log.error : nullptr;
}

bool is_of_a_victim(const TrainingError& error) {
  return error.is_echo && error.cause != "process-ended" && error.cause != "terminated";
}

std::string describe(const TrainingError& error) {
  std::string who = error.rank ? fmt("rank {}", *error.rank) : "";
  if (!error.host.empty()) who += (who.empty() ? "" : " on ") + error.host;
  if (is_of_a_victim(error)) {
    who = error.cause == "collective-timeout" ? "a rank that waited for another until its timeout"
                                              : "a rank that lost touch with another";
  }
  const std::string others = error.others > 0 ? fmt(" (and {})", count_of(error.others, "other error")) : "";
  return (who.empty() ? "" : who + ": ") + error.message + others;
}

TrainingSummary judge_training(const TrainingLog& log) {
  TrainingSummary summary{.state = state_of(log),
                          .detail = log.events.empty() ? "" : log.events.back().message};
  if (log.events.empty() && log.ended_by_scheduler) summary.detail = log.ended_by_scheduler->message;
  measure(log, summary);
  if (summary.state == TrainingState::finished) summary.seconds_left = 0;
  judge_progress(log, summary);
  judge_error(log, summary);
  judge_loss(log, summary);
  judge_speed(log, summary);
  for (Finding& finding : summary.findings) finding.source = log.name;
  return summary;
}

}  // namespace muster::health
