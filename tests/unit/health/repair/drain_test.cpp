// The reason for a drain, the figures in it, and runs that are too old to act on.

#include "health/repair/drain.hpp"

#include <gtest/gtest.h>

#include <random>

#include "health/repair/stated_speed.hpp"
#include "health/rules/speed.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"

namespace muster::drain_test {
namespace {

Finding failure_of(const char* check, Action action, std::string component, std::string message) {
  return {.check = check,
          .status = Status::fail,
          .action = action,
          .component = std::move(component),
          .message = std::move(message)};
}

TEST(DrainReason, SurvivesAnyLengthOfMessageAndSlurmsAdditions) {
  for (size_t length = 0; length < 400; length += 7) {
    const Node node{
        .findings = {failure_of("gpu.ecc", Action::reset, "gpu0", "errors"),
                     failure_of("gpu.gemm", Action::replace, "gpu1", "wrong: " + std::string(length, 'x')),
                     failure_of("kernel.xid", Action::reboot, "gpu1", "Xid 79")}};
    const health::DrainReason reason =
        health::read_reason(health::write_reason({.level = Level::deep}, node) + " : reboot timed out");
    EXPECT_EQ(reason.check, "gpu.gemm");
    EXPECT_EQ(reason.component, "gpu1");
    EXPECT_EQ(reason.level, Level::deep);
    EXPECT_TRUE(reason.replace) << length;
    EXPECT_EQ(reason.other_checks, (Strings{"gpu.ecc", "kernel.xid"}));
  }
}

TEST(DrainReason, KeepsTheProgressOfARepairThroughAnyNumberOfRewrites) {
  std::mt19937 random(20);
  const auto one_of = [&](const auto& choices) { return choices.at(random() % choices.size()); };
  for (int round = 0; round < 300; ++round) {
    const std::string message = one_of(Strings{"", "a {b}: ", "[x] ; "}) + std::string(random() % 300, 'x');
    const Action action =
        one_of(std::array{Action::configure, Action::drain, Action::reset, Action::replace});
    health::DrainReason reason =
        health::reason_for(failure_of("gpu.ecc", action, "gpu1", message), Level::quick);
    reason.progress = {.tried = one_of(std::array{Action::none, Action::reset, Action::reboot}),
                       .rebooting_from = one_of(Strings{"", "1798000000", "5f3c-2a1b"}),
                       .reported = random() % 2 == 0,
                       .held_since = one_of(std::array{0.0, 1798000000.0})};
    const std::string text = health::write_reason(reason);
    const health::DrainReason read = health::read_reason(text);
    EXPECT_EQ(health::write_reason(read), text);
    EXPECT_EQ(read.action, action) << text;
    EXPECT_EQ(read.progress.held_since, reason.progress.held_since) << text;
    const auto behind_a_hold =
        health::fault_in_reason(health::write_manual_reason("ada", "new {fans}", text));
    EXPECT_EQ(health::write_reason(behind_a_hold.value_or(health::DrainReason())), text);
  }
}

TEST(DrainReason, AFaultOfTheWholeNodeHasNoComponent) {
  const health::DrainReason reason =
      health::read_reason("muster: fabric.node [standard] over NVLink: 30.0 GB/s, 40% below the usual 50.0");
  EXPECT_EQ(reason.component, "");
  EXPECT_FALSE(reason.replace);
  EXPECT_NEAR(health::read_stated_speed(reason.message).value_or(health::StatedSpeed()).reference, 50, 0.01);
}

TEST(StatedSpeed, ReadsWhatTheRulesWrite) {
  std::mt19937 random(16);
  for (int round = 0; round < 200; ++round) {
    const double reference = std::uniform_real_distribution(5.0, 4000.0)(random);
    const double value = reference * std::uniform_real_distribution(0.05, 0.92)(random);
    const health::Comparison comparison =
        health::compare(value, reference, {0.04, 0.08}, "the median of 16 comparable GPUs");
    const std::string message =
        fmt("bf16 GEMM at {} TFLOP/s, {}; measured twice", figure(value), comparison.text);
    const health::StatedSpeed speed = health::read_stated_speed(message).value_or(health::StatedSpeed());
    EXPECT_NEAR(speed.value, value, value / 100) << message;
    EXPECT_NEAR(speed.reference, reference, reference / 100) << message;
    EXPECT_EQ(speed.unit, "TFLOP/s");
  }
}

TEST(StatedSpeed, APassHasNoReferenceToMeet) {
  const health::StatedSpeed speed =
      health::read_stated_speed("as fast as is usual here (50.0 GB/s)").value_or(health::StatedSpeed());
  EXPECT_EQ(speed.value, 50);
  EXPECT_EQ(speed.reference, 0);
  EXPECT_FALSE(health::read_stated_speed("2 uncorrected memory errors"));
}

struct Attempt {
  bool drained = false;
  bool refused = false;
  std::string said;
};

Attempt drain_by_run_of_age(double hours) {
  Run run = start_run("check");
  run.via = Backend::ssh;
  run.started = wall_seconds() - (hours * 3600);
  run.nodes.push_back({.name = "n1", .findings = {failure_of("gpu.ecc", Action::reset, "gpu0", "errors")}});
  Attempt attempt;
  const auto drain = [&](const Run& current) {
    attempt.drained = !current.nodes.empty();
    return health::Decision();
  };
  const health::ActionOptions acting{.say = [&](std::string_view text) { attempt.said += text; }};
  attempt.refused = health::drain_by_stored_run(run, drain, acting).refused;
  return attempt;
}

TEST(DrainByStoredRun, ShowsTheAge) {
  const Attempt attempt = drain_by_run_of_age(5);
  EXPECT_TRUE(attempt.drained);
  EXPECT_TRUE(contains(attempt.said, duration_text(5h) + " ago")) << attempt.said;
}

TEST(DrainByStoredRun, RefusesAStaleRun) {
  const Attempt attempt = drain_by_run_of_age(30);
  EXPECT_FALSE(attempt.drained);
  EXPECT_TRUE(attempt.refused);
  EXPECT_TRUE(contains(attempt.said, "stale")) << attempt.said;
}

}  // namespace
}  // namespace muster::drain_test
