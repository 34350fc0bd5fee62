// Which remedy a held node is due, and what is said of it.

#include "health/repair/next_step.hpp"

#include <gtest/gtest.h>

#include "health/repair/decisions.hpp"
#include "health/repair/probation.hpp"
#include "health/repair/retest.hpp"
#include "health/repair/standing.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::next_step_test {
namespace {

using health::Remedy;

Finding fault_of(const char* check, Action action, const char* component, const char* cause = "fault") {
  return {.check = check,
          .status = Status::fail,
          .cause = cause,
          .action = action,
          .component = component,
          .message = "bad"};
}

const Finding memory_error = fault_of("gpu.ecc", Action::reset, "gpu1");
const Finding off_the_bus = fault_of("kernel.xid", Action::reboot, "gpu1", "xid-79");

/// One node's life, a minute at a time.
class NodeLife : public testing::Test {
 protected:
  // Hides testing::Test::Run().
  using Run = muster::Run;

  void check(std::vector<Finding> findings = {}, Level level = Level::quick) {
    Node node{.name = "n1", .findings = std::move(findings)};
    for (const char* passed : {"gpu.ecc", "kernel.xid", "gpu.burn"})
      node.findings.push_back({.check = passed});
    node.observed.host().add_text(metric::boot_id, std::to_string(boot));
    node.observed.parts.push_back(
        {.kind = PartKind::gpu, .key = "0000:2a:00.0", .label = "gpu1", .identity = uuid});
    past.runs.push_back({.id = fmt("run-{}", past.runs.size()),
                         .started = now += 60,
                         .command = "check",
                         .level = level,
                         .nodes = {node}});
  }

  void record(const char* action, const std::string& detail = "") {
    past.actions.push_back({.time = now += 60, .action = action, .detail = detail});
  }

  void fail_and_drain(const Finding& fault) {
    check({fault});
    state.held = true;
    state.reason = health::write_reason(past.runs.back(), past.runs.back().nodes[0]);
    record("drain", state.reason);
    state.since = now;
  }

  void carry_out(Action remedy) {
    boot += remedy == Action::reboot ? 1 : 0;
    record(remedy == Action::reboot ? "reboot" : "reset");
    health::DrainReason reason = health::reason_to_restate(state);
    reason.progress.tried = remedy;
    state.reason = health::write_reason(reason);
    state.since = now;
  }

  void pass_and_resume() {
    check({}, Level::deep);
    ASSERT_EQ(why_not_resumed(), "");
    record("resume");
    state = {.name = "n1"};
  }

  std::string why_not_resumed() {
    const auto past_of = [&](const Strings& /*names*/, double /*since*/) { return past; };
    const Expected<> may = health::may_resume(past.runs.back(), past.runs.back().nodes[0], state, past_of);
    return may ? "" : may.error();
  }

  Remedy next() const { return health::next_step(state, past).remedy; }
  Standing standing() const { return health::standing_of(state, past, now); }

  double now = 1798000000;
  int boot = 1;
  std::string uuid = "GPU-old";
  health::NodePast past;
  cluster::NodeState state{.name = "n1"};
};

TEST_F(NodeLife, EachActionStartsAtItsOwnStepEvenWithoutAHistory) {
  const std::vector<std::pair<Finding, Remedy>> cases{
      {memory_error, Remedy::reset},
      {off_the_bus, Remedy::reboot},
      {fault_of("gpu.remap", Action::replace, "gpu1"), Remedy::replace},
      {fault_of("fabric.node", Action::drain, ""), Remedy::retest},
      {fault_of("ib.errors", Action::reseat, "mlx5_0"), Remedy::mend},
      {fault_of("gpu.ecc", Action::configure, "gpu1"), Remedy::mend},
      {fault_of("storage.mounts", Action::drain, "/data"), Remedy::mend}};
  for (const auto& [fault, remedy] : cases) {
    fail_and_drain(fault);
    EXPECT_EQ(next(), remedy) << state.reason;
    past = {};
    EXPECT_EQ(next(), remedy) << state.reason;
  }
}

TEST_F(NodeLife, AFaultThatStaysGoesFromResetToRebootToReplacement) {
  fail_and_drain(memory_error);
  check({memory_error});
  EXPECT_EQ(next(), Remedy::reset);
  carry_out(Action::reset);
  EXPECT_EQ(next(), Remedy::retest);
  check({memory_error});
  EXPECT_EQ(next(), Remedy::reboot);
  EXPECT_EQ(health::next_step(state, past).why, "gpu.ecc on gpu1 stayed after a reset");
  carry_out(Action::reboot);
  EXPECT_EQ(next(), Remedy::retest);
  check({memory_error});
  EXPECT_EQ(next(), Remedy::replace);
}

TEST_F(NodeLife, AFreshHistoryGoesOnFromTheReason) {
  fail_and_drain(memory_error);
  carry_out(Action::reset);
  past = {};
  EXPECT_EQ(next(), Remedy::retest);
  check({memory_error});
  EXPECT_EQ(next(), Remedy::reboot);
}

TEST_F(NodeLife, AFaultSeenWhileTheRebootIsOnlyAskedForDoesNotCountAgainstIt) {
  fail_and_drain(off_the_bus);
  health::DrainReason reason = health::reason_to_restate(state);
  reason.progress.rebooting_from = "1000";
  state.reason = health::write_reason(reason);
  state.since = now += 60;
  check({off_the_bus});
  EXPECT_EQ(next(), Remedy::reboot);
  carry_out(Action::reboot);
  EXPECT_EQ(next(), Remedy::retest);
}

TEST_F(NodeLife, ARebootByHandCounts) {
  fail_and_drain(off_the_bus);
  ++boot;
  check();
  EXPECT_EQ(next(), Remedy::retest);
  check({off_the_bus});
  EXPECT_EQ(next(), Remedy::replace);
}

TEST_F(NodeLife, ARelapseOnProbationEscalatesAtOnceAndBindsAResumeByHand) {
  fail_and_drain(off_the_bus);
  carry_out(Action::reboot);
  pass_and_resume();
  EXPECT_EQ(standing().probation_until, health::probation_until({}, std::array{now}));
  fail_and_drain(off_the_bus);
  EXPECT_EQ(next(), Remedy::replace);
  EXPECT_EQ(health::next_step(state, past).why, "kernel.xid on gpu1 came back on probation, after a reboot");
  ++boot;
  check({}, Level::deep);
  EXPECT_EQ(next(), Remedy::replace);
  EXPECT_TRUE(contains(why_not_resumed(), "fit a new part")) << why_not_resumed();
}

TEST_F(NodeLife, AFaultAfterTheProbationStartsAfresh) {
  fail_and_drain(memory_error);
  carry_out(Action::reset);
  pass_and_resume();
  now = standing().probation_until;
  fail_and_drain(memory_error);
  EXPECT_EQ(next(), Remedy::reset);
}

TEST_F(NodeLife, AnotherPartsFaultIsNoRelapse) {
  fail_and_drain(fault_of("kernel.xid", Action::reboot, "gpu5"));
  carry_out(Action::reboot);
  pass_and_resume();
  fail_and_drain(off_the_bus);
  EXPECT_EQ(next(), Remedy::reboot);
}

TEST_F(NodeLife, TheLinksToALostGpuCondemnNoOther) {
  const Finding link_down = fault_of("nvlink.links", Action::reset, "gpu0");
  fail_and_drain(off_the_bus);
  check({off_the_bus, link_down});
  carry_out(Action::reboot);
  check({off_the_bus, link_down});
  for (const health::Failure& failure : health::failures_to_clear(state, past))
    EXPECT_EQ(failure.needs_replacement(), failure.finding.component == "gpu1") << failure.describe();
}

TEST_F(NodeLife, ANewPartInThePlaceOfALostOneIsRetestedAndStartsAfresh) {
  check();
  uuid = "";
  fail_and_drain(off_the_bus);
  carry_out(Action::reboot);
  check({off_the_bus});
  EXPECT_EQ(next(), Remedy::replace);
  uuid = "GPU-new";
  ++boot;
  check();
  EXPECT_EQ(next(), Remedy::retest);
  pass_and_resume();
  fail_and_drain(memory_error);
  EXPECT_EQ(next(), Remedy::reset);
}

TEST_F(NodeLife, ARecordedRepairLeadsToARetest) {
  fail_and_drain(fault_of("gpu.ecc", Action::replace, "gpu1"));
  past.repairs.push_back({now += 60, "gpu1 reseated"});
  EXPECT_EQ(next(), Remedy::retest);
}

TEST_F(NodeLife, AFaultOfSoftwareNeverCallsForAPart) {
  const Finding mismatch = fault_of("gpu.driver", Action::reboot, "", "mismatch");
  fail_and_drain(mismatch);
  carry_out(Action::reboot);
  check({mismatch});
  EXPECT_EQ(next(), Remedy::mend);
  EXPECT_TRUE(contains(standing().release_condition, "correct its set-up")) << standing().release_condition;
}

TEST_F(NodeLife, ASlowGpuThatOnlyWarnsWhenRetestedAloneStillEscalates) {
  Finding slow = fault_of("gpu.gemm", Action::drain, "gpu1", "slow");
  fail_and_drain(slow);
  EXPECT_EQ(next(), Remedy::retest);
  slow.status = Status::warn;
  check({slow}, Level::deep);
  EXPECT_EQ(next(), Remedy::reset);
}

TEST_F(NodeLife, ARebootComesBeforeWorkThatAPersonMustDo) {
  fail_and_drain(fault_of("storage.mounts", Action::drain, "/data"));
  check({off_the_bus});
  EXPECT_EQ(next(), Remedy::reboot);
}

TEST_F(NodeLife, NothingIsDoneToABusyNodeButAskingSlurmToRebootItLater) {
  fail_and_drain(off_the_bus);
  state.busy = true;
  for (const Remedy remedy : {Remedy::retest, Remedy::reset, Remedy::reboot, Remedy::mend, Remedy::replace}) {
    EXPECT_FALSE(health::may_act_on(state, {.remedy = remedy}, false));
    EXPECT_EQ(health::may_act_on(state, {.remedy = remedy}, true).has_value(), remedy == Remedy::reboot);
  }
}

TEST_F(NodeLife, AnOperatorsHoldBringsNoProbation) {
  state = {
      .name = "n1", .held = true, .reason = health::write_manual_reason("ada", "new fans", ""), .since = now};
  record("drain", state.reason);
  EXPECT_FALSE(state.held_by_us());
  EXPECT_TRUE(standing().next_command.ends_with("muster nodes resume --hosts n1"));
  pass_and_resume();
  EXPECT_EQ(standing().probation_until, 0);
}

TEST_F(NodeLife, ARefusalStandsWhileItsFaultIsOpen) {
  check({memory_error});
  record("refusal", "the cap is full");
  EXPECT_EQ(standing().refusal, "the cap is full");
  EXPECT_EQ(standing().next_command, "muster nodes drain --run 0 --hosts n1");
  check();
  EXPECT_EQ(standing().refusal, "");
  EXPECT_EQ(standing().next_command, "");
}

TEST(Partners, AreTheNearestIdleNodesWithAsManyGpus) {
  std::vector<cluster::NodeState> states;
  for (int number = 1; number <= 12; ++number)
    states.push_back({.name = fmt("n{}", number), .state = "idle", .configured_gpus = {.count = 8}});
  states[9].held = states[10].held = true;
  states[8].busy = true;
  states[7].configured_gpus.count = 4;
  states[6].state = "reserved";
  EXPECT_EQ(health::choose_partners(states, {"n10"}), (Strings{"n12", "n6", "n5"}));
}

}  // namespace
}  // namespace muster::next_step_test
