// Which failures may pass the default cap, from readings to the decision.

#include "health/repair/drain_policy.hpp"

#include <gtest/gtest.h>

#include "health/rules/direct_evidence.hpp"
#include "health/rules/gpu/driver_hangs.hpp"
#include "health/rules/judge.hpp"
#include "model/event_names.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health::drain_policy_test {
namespace {

void log_xid(Node& node, int code) {
  const auto place = static_cast<double>(node.observed.events.size());
  node.observed.host().add(metric::log_lost, 0);
  node.observed.events.push_back(
      {.name = event::xid, .code = code, .subject = "gpu0", .count = 1, .first = place, .last = place});
}

/// A node with one GPU. The letter is its fault: an uncorrected Error, Xid 79, a Burst that ends in it,
/// Timeouts of the firmware, a Lost GPU, one Gone since an earlier boot, a Count below the scheduler's, or a
/// Hung driver.
Node node_with(char fault, size_t number = 0) {
  Node node{.name = fmt("n{}", number)};
  Part& gpu = node.observed.part(PartKind::gpu, "gpu0");
  gpu.add(fault == 'L' ? metric::gpu_lost : metric::gpu_shown, 1);
  gpu.add(metric::ecc_uncorrected, fault == 'E' ? 1 : 0);
  node.observed.host().add(metric::pci_devices, 9);
  node.observed.host().add(metric::scheduler_gpus, fault == 'C' || fault == 'G' ? 2 : 1);
  if (fault == 'B' || fault == 'T') log_xid(node, 119);
  if (fault == 'B' || fault == 'X') log_xid(node, 79);
  if (fault == 'H') node.observed.host().add(metric::driver_hangs, 3);
  node.inventory.part(PartKind::gpu, "gpu0");
  if (fault == 'G') node.inventory.part(PartKind::gpu, "gpu1");
  return node;
}

/// Of 21 nodes, so that the caps are 2 and 7. Gives the faults of those that are drained, then of the
/// refused.
std::string outcome_of(std::string_view faults, size_t held, std::optional<double> percent = {}) {
  Run run;
  std::vector<cluster::NodeState> states;
  for (size_t node = 0; node < 21; ++node) {
    if (node < faults.size()) run.nodes.push_back(node_with(faults[node], node));
    states.push_back({.name = fmt("n{}", node), .held = node >= 21 - held, .reason = "muster: earlier"});
  }
  judge_run(run, {.known = {}});
  const Decision decision =
      decide_drain(run, cluster::NodeStates(states), *cluster::slurm_scheduler(), percent);
  const auto fault_of = [&](const std::string& name) { return faults[std::stoul(name.substr(1))]; };
  std::string outcome;
  for (const cluster::Step& step : decision.plan) outcome += fault_of(step.subject);
  outcome += '|';
  for (const Refusal& refusal : decision.over_cap) outcome += fault_of(refusal.node);
  EXPECT_EQ(decision.refused, !decision.over_cap.empty());
  return outcome;
}

TEST(DrainPolicy, TheCapCountsWhatIsHeldAlreadyAndRefusesAllOrNone) {
  EXPECT_EQ(outcome_of("CH.", 0), "CH|");
  EXPECT_EQ(outcome_of("T", 1), "T|");
  EXPECT_EQ(outcome_of("CHT", 0), "|CHT");
  EXPECT_EQ(outcome_of("H", 2), "|H");
}

TEST(DrainPolicy, DirectEvidencePassesTheDefaultCapUpToAThird) {
  EXPECT_EQ(outcome_of("EXBLG", 2), "EXBLG|");
  EXPECT_EQ(outcome_of("EXBLG", 5), "EX|BLG");
  EXPECT_EQ(outcome_of("X", 9), "|X");
}

TEST(DrainPolicy, ABadRolloutDoesNotKeepADeadNodeInService) {
  EXPECT_EQ(outcome_of("HHHCCX", 0), "X|HHHCC");
  EXPECT_EQ(outcome_of("CX", 0), "XC|");
}

TEST(DrainPolicy, ACapThatTheUserSetIsAlwaysKept) {
  EXPECT_EQ(outcome_of("X", 2, 10), "|X");
  EXPECT_EQ(outcome_of("XEH", 0, 0), "|XEH");
  EXPECT_EQ(outcome_of("XH", 8, 50), "XH|");
}

TEST(DrainPolicy, AWaivedFaultIsNoEvidence) {
  model::Run run{.nodes = {node_with('X')}};
  judge_run(run, {.known = {}, .waivers = {{.check = check_id::kernel_xid, .until = 1e10}}});
  EXPECT_FALSE(has_direct_evidence(run.nodes[0]));
}

TEST(DriverHangs, AreCountedInARowWithinOneBoot) {
  Observations before;
  const auto next = [&](const char* boot, std::optional<GapReason> gap) {
    Observations now;
    now.host().add_text(metric::boot_id, boot);
    if (gap) now.add_gap(check_id::gpu_driver, *gap, "");
    count_driver_hangs(before, now);
    before = now;
    return now.host().number(metric::driver_hangs).value_or(0);
  };
  EXPECT_EQ(next("a", GapReason::timeout), 1);
  EXPECT_EQ(next("a", GapReason::timeout), 2);
  EXPECT_EQ(next("a", std::nullopt), 0);
  EXPECT_EQ(next("a", GapReason::timeout), 1);
  EXPECT_EQ(next("b", GapReason::timeout), 1);
  EXPECT_EQ(next("b", GapReason::unavailable), 0);
}

}  // namespace
}  // namespace muster::health::drain_policy_test
