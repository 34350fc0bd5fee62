#include "health/repair/proof.hpp"

#include <algorithm>

#include "health/repair/inventory.hpp"
#include "health/repair/stated_speed.hpp"
#include "health/rules/checks.hpp"
#include "model/gpu_units.hpp"
#include "model/metrics.hpp"
#include "model/storage.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// How far below its reference a mended part may stay. It is just inside what fails a GPU beside its peers
/// (health/rules/speed.cpp). Copies that pass through host memory vary twice as much.
constexpr double allowed_shortfall = 0.075;
constexpr double allowed_shortfall_through_host = 0.15;

/// What one run says about a failure.
struct RetestEvidence {
  enum class Kind : uint8_t { gone, not_tested, still_there };
  Kind kind = Kind::gone;
  std::string why;
};

bool is_active_test(Symbol check) { return check_named(check.view()).level > Level::quick; }

/// One failure, and one later run of its node.
class Retest {
 public:
  Retest(const Failure& failure, const Run& run, const NodePast& past)
      : failure_(failure),
        failed_(failure.finding),
        traits_(check_named(failed_.check.view())),
        run_(run),
        node_(run.nodes[0]),
        repaired_(was_repaired(past, failed_.component, failure.time, run.started)),
        new_part_(has_new_part(past, failed_.component, failure.time, node_)),
        hardware_changed_(was_hardware_changed(past, failure.time, run.started)) {}

  RetestEvidence evidence() const {
    if (is_waived()) return {};
    if (const Expected<> clear = is_uncontradicted(); !clear)
      return {RetestEvidence::Kind::still_there, clear.error()};
    for (const Expected<>& condition : {has_needed_test(), has_needed_repair(), has_same_reference()}) {
      if (!condition) return {RetestEvidence::Kind::not_tested, condition.error()};
    }
    return {};
  }

  bool is_waived() const {
    return node_.verdict() <= Status::warn && any_finding(failed_.check, [](const Finding& finding) {
             return finding.cause.view() == waived_cause;
           });
  }

  /// Whether the part was new or repaired by then, and came through a burn. A node without GPUs has none.
  bool is_burn_after_repair() const {
    if (node_.verdict() > Status::warn || !(repaired_ || new_part_)) return false;
    if (node_.observed.all(PartKind::gpu).empty()) return true;
    return std::ranges::any_of(node_.findings, [&](const Finding& finding) {
      return finding.check.view() == check_id::gpu_burn && finding.status != Status::skip &&
             (!is_about_a_gpu() || is_about_the_part(finding));
    });
  }

 private:
  /// The part that failed, wherever it is now; else the one in its place.
  const Part* part_now() const {
    const Part* same = failed_.component_id.empty() ? nullptr : part_called(node_, failed_.component_id);
    return same != nullptr ? same : part_called(node_, failed_.component);
  }

  bool is_about_a_gpu() const { return part_now() != nullptr && part_now()->kind == PartKind::gpu; }

  bool is_about_the_part(const Finding& finding) const {
    if (failed_.component.empty() || finding.component.empty()) return true;
    return finding.component == (part_now() != nullptr ? part_now()->name() : failed_.component);
  }

  template <typename Test>
  bool any_finding(Symbol check, const Test& test) const {
    return std::ranges::any_of(node_.findings, [&](const Finding& finding) {
      return finding.check == check && is_about_the_part(finding) && test(finding);
    });
  }

  /// No check repeats a job, so a whole check of the node stands in for it.
  bool is_blame_for_a_job() const { return failed_.check.view() == check_id::job_culprit; }

  /// For such blame, any check that finds fault with the part that was named shows that it is not well.
  bool shows_the_fault(const Finding& finding) const {
    if (is_blame_for_a_job()) {
      return !repaired_ && !failed_.component.empty() && !finding.component.empty() &&
             is_about_the_part(finding) && !check_named(finding.check.view()).has(CheckTrait::cumulative);
    }
    // Logs and lifetime counts keep a record of lesser events, which no repair removes.
    const bool any_cause = !repaired_ && !traits_.has(CheckTrait::cumulative);
    return finding.check == failed_.check && is_about_the_part(finding) &&
           (any_cause || finding.cause == failed_.cause);
  }

  Expected<> is_uncontradicted() const {
    for (const Finding& finding : node_.findings) {
      const bool bad = finding.status == Status::warn || finding.status == Status::fail;
      if (bad && shows_the_fault(finding)) {
        return as_error(fmt("{}, which it failed, still {} in run {}: {}", failure_.describe(),
                            finding.status == Status::warn ? "warns" : "fails", run_.short_id(),
                            printable(finding.message)));
      }
    }
    return has_regained_speed();
  }

  /// The lowest figure of this run for what was too slow.
  std::optional<double> speed_now(const StatedSpeed& before) const {
    std::vector<StatedSpeed> speeds;
    for (const Finding& finding : node_.findings) {
      if (finding.check != failed_.check || !is_about_the_part(finding)) continue;
      const auto speed = read_stated_speed(finding.message);
      if (speed && speed->unit == before.unit) speeds.push_back(*speed);
    }
    // One slow path or port is summed up with the others once it is well, so it may have no figure of its
    // own.
    if (std::ranges::count(speeds, before.what, &StatedSpeed::what) > 0)
      std::erase_if(speeds, [&](const StatedSpeed& speed) { return speed.what != before.what; });
    if (speeds.empty()) return std::nullopt;
    return std::ranges::min(speeds, {}, &StatedSpeed::value).value;
  }

  std::optional<StatedSpeed> speed_that_failed() const {
    if (is_blame_for_a_job()) return std::nullopt;
    const auto speed = read_stated_speed(failed_.message);
    return speed && speed->reference > 0 ? speed : std::nullopt;
  }

  /// A drained node is retested alone, without the peers or the past that showed it to be slow.
  Expected<> has_regained_speed() const {
    const auto before = speed_that_failed();
    const auto now = before ? speed_now(*before) : std::nullopt;
    if (!now) return {};
    const bool through_host = contains(before->what, "host") || failed_.check.view() == check_id::ib_loopback;
    const double allowed = through_host ? allowed_shortfall_through_host : allowed_shortfall;
    // It must also have made up half of its loss, or measuring again could clear a part that is near the
    // limit.
    const double bar = before->reference_is_floor ? before->reference
                                                  : std::max(before->reference * (1 - allowed),
                                                             (before->value + before->reference) / 2);
    if (*now >= bar) return {};
    return as_error(fmt("{} is still slow in run {}: {} {}, and it needs {}, having failed at {} against {}",
                        failure_.describe(), run_.short_id(), figure(*now), before->unit, figure(bar),
                        figure(before->value), figure(before->reference)));
  }

  /// Whether any check of the node would show the fault, without the counters or the peers of the failing
  /// run.
  bool shows_by_itself() const {
    if (group_of(failed_.check.view()) == "kernel") return !node_.observed.host().flag(metric::log_lost);
    return speed_that_failed() || traits_.has(CheckTrait::self_evident);
  }

  Expected<> has_needed_repair() const {
    if (repaired_ || new_part_) return {};
    const std::string remedy = fmt("`muster nodes repaired {} --note TEXT`", printable(node_.name));
    if (failure_.needs_replacement()) {
      return as_error(fmt("{} {}; fit a new part or record the repair with {}, and then run `muster burn`",
                          failure_.describe(), failure_.grounds_for_replacement(), remedy));
    }
    if (failure_.run == nullptr && !shows_by_itself()) {
      return as_error(fmt(
          "this history does not hold the run in which it failed {}, so there is nothing to compare with; "
          "record the repair with {} and check it again",
          failure_.describe(), remedy));
    }
    return {};
  }

  /// A burn checks every result of the same GEMM and the same units, for longer.
  bool is_part_of_a_burn() const {
    const std::string_view check = failed_.check.view();
    return check == check_id::gpu_gemm || (check == check_id::gpu_units && burn_tests_units(run_.selection));
  }

  bool burn_stands_in() const {
    return run_.level == Level::burn && failure_.needs_replacement() &&
           (is_part_of_a_burn() || !is_active_test(failed_.check));
  }

  /// A burn is longer than `standard`, but leaves out its tests.
  bool is_deep_enough() const {
    return run_.level == failure_.level || run_.level == Level::deep || failure_.level == Level::quick ||
           burn_stands_in();
  }

  bool was_run(Symbol check) const {
    // An active test and a site's check report on each part, so the check's own pass says nothing of this
    // one.
    const bool by_part =
        !failed_.component.empty() && (is_active_test(check) || check.view() == check_id::host_site);
    const auto judged = [&](const Finding& finding) {
      return finding.status != Status::skip && !(by_part && finding.component.empty());
    };
    if (any_finding(check, [](const Finding& finding) { return finding.is_blind_spot(); })) return false;
    if (any_finding(check, judged)) return true;
    // A passive check that finds something on another part adds no pass for the rest.
    return !by_part && std::ranges::any_of(node_.findings, [&](const Finding& finding) {
      return finding.check == check && finding.status != Status::skip;
    });
  }

  /// gpu.stress speaks only of faults, so one of the tests that it covers must have run.
  bool failed_check_was_run() const {
    if (is_blame_for_a_job()) return run_.command != storage_command && !run_.is_of_traffic();
    if (failed_.check.view() == check_id::gpu_stress)
      return was_run(check_id::gpu_gemm) || was_run(check_id::gpu_burn);
    return was_run(failed_.check) || (burn_stands_in() && is_part_of_a_burn() && was_run(check_id::gpu_burn));
  }

  Expected<> has_needed_test() const {
    if (!is_deep_enough())
      return as_error(
          fmt("it failed at level {}, and this run was {}", name_of(failure_.level), name_of(run_.level)));
    if (!run_.selection.everything() && run_.command != storage_command)
      return as_error("this run left checks out");
    if (node_.verdict() > Status::warn)
      return as_error(fmt("its verdict in run {} is {}", run_.short_id(), name_of(node_.verdict())));
    const std::string not_run = fmt("{}, which it failed, was not run", printable(failed_.check.view()));
    // A GPU that gets no test at all is noted once, under gpu.stress.
    for (const Finding& finding : node_.findings) {
      const bool concerned = group_of(failed_.check.view()) == "nvlink" || is_about_the_part(finding);
      if (finding.check.view() == check_id::gpu_stress && finding.is_blind_spot() && concerned &&
          (traits_.has(CheckTrait::stresses_gpus) || is_blame_for_a_job()))
        return as_error(fmt("{} ({})", not_run, trim(finding.component + " " + finding.message)));
    }
    const auto before = speed_that_failed();
    const bool measured = !before || speed_now(*before);
    // After a repair the part may be gone on purpose, or the check may no longer be configured.
    const bool excused =
        repaired_ && !is_active_test(failed_.check) && group_of(failed_.check.view()) != "fabric" &&
        !run_.is_of_traffic() &&
        !any_finding(failed_.check, [](const Finding& finding) { return finding.is_blind_spot(); });
    if ((failed_check_was_run() && measured) || excused) return {};
    return as_error(not_run);
  }

  /// What failed the node may have come from a profile or from other nodes, which this run could lack.
  Expected<> has_same_reference() const {
    const Node* before = failure_.node();
    if (before == nullptr || repaired_) return {};
    if (!before->profile.empty() && before->profile != node_.profile && !new_part_ && !shows_by_itself())
      return as_error(fmt("it failed under profile {}, which this run did not use; check it with --profile",
                          printable(before->profile)));
    if (hardware_changed_) return {};
    return is_part_mended(failed_, *before, node_);
  }

  const Failure& failure_;
  const Finding& failed_;
  const Check& traits_;
  const Run& run_;
  const Node& node_;
  bool repaired_;
  bool new_part_;
  bool hardware_changed_;
};

}  // namespace

Proof seek_proof(const Failure& failure, const NodePast& past) {
  Proof proof;
  RetestEvidence best{RetestEvidence::Kind::not_tested,
                      fmt("no run has checked it since it failed {}", failure.describe())};
  bool burned = !failure.needs_replacement();
  for (const Run& run : past.runs) {
    if (&run == failure.run || run.started < failure.time || run.diagnosis) continue;
    const Retest retest(failure, run, past);
    const RetestEvidence evidence = retest.evidence();
    if (evidence.kind == RetestEvidence::Kind::still_there) proof.seen_again.push_back(run.started);
    // A run that did not test the part takes nothing from an earlier proof.
    if (evidence.kind != RetestEvidence::Kind::not_tested || best.kind != RetestEvidence::Kind::gone)
      best = evidence;
    burned = burned || retest.is_burn_after_repair() || retest.is_waived();
    if (best.kind == RetestEvidence::Kind::gone && burned && !proof.first_cleared)
      proof.first_cleared = run.started;
  }
  if (best.kind != RetestEvidence::Kind::gone) proof.holds = as_error(best.why);
  if (best.kind == RetestEvidence::Kind::gone && !burned)
    proof.holds = as_error(fmt("after the repair for {} it must pass `muster burn`", failure.describe()));
  return proof;
}

std::vector<Failure> open_failures(const NodePast& past) {
  std::vector<Failure> failures = failures_in(past);
  std::erase_if(failures,
                [&](const Failure& failure) { return seek_proof(failure, past).first_cleared.has_value(); });
  std::ranges::stable_sort(failures, std::greater(), &Failure::time);
  return failures;
}

}  // namespace muster::health
