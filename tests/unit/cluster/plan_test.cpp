// The plan executor, retries, and the batching of frames.

#include "cluster/plan.hpp"

#include <gtest/gtest.h>

#include "cluster/outbox.hpp"
#include "cluster/slurm/commands.hpp"
#include "cluster/ssh/command.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::cluster::plan_test {
namespace {

using State = StepResult::State;

Step noting_step(const std::string& name, Strings& events, bool fails = false) {
  const auto work = [=, &events] {
    events.push_back("do " + name);
    if (fails) throw std::runtime_error(name + " broke");
  };
  return {.action = "set", .subject = name, .work = work, .undo = [=, &events] {
            events.push_back("undo " + name);
          }};
}

TEST(Plan, WithoutYesItIsShownAndNothingRuns) {
  Strings events;
  std::string said;
  const auto results =
      confirm_and_apply({noting_step("a", events)}, {.say = [&](std::string_view text) { said += text; }});
  EXPECT_EQ(said, fmt("set a: \n{}", nothing_changed));
  EXPECT_EQ(results.at(0).state, State::not_run);
  EXPECT_EQ(events, Strings());
}

TEST(Plan, AFailureUndoesItsOwnStepAndThoseBeforeInReverse) {
  Strings events;
  EXPECT_THROW(
      apply_plan({noting_step("a", events), noting_step("b", events, true), noting_step("c", events)}, {}),
      std::runtime_error);
  EXPECT_EQ(events, (Strings{"do a", "do b", "undo b", "undo a"}));
}

TEST(Plan, IndependentStepsGoOnUntilTooManyFailInARow) {
  Strings events;
  Plan plan;
  for (const bool fails : {true, false, true, true, false}) plan.push_back(noting_step("a", events, fails));
  std::vector<State> states;
  for (const StepResult& result : apply_plan(plan, {.most_failures_in_a_row = 2}))
    states.push_back(result.state);
  EXPECT_EQ(states, (std::vector{State::failed, State::done, State::failed, State::failed, State::not_run}));
}

TEST(Step, OnlyTransientErrorsAreRetriedAndOnlyAsOftenAsTheRuleSays) {
  int attempts = 0;
  Step step{.retry = {.attempts = 3, .backoff = {1ms, 1ms}}};
  step.work = [&] { throw TransientError(std::to_string(++attempts)); };
  EXPECT_THROW(apply_step(step), TransientError);
  EXPECT_EQ(attempts, 3);
  step.work = [&] { throw std::runtime_error(std::to_string(++attempts)); };
  EXPECT_THROW(apply_step(step), std::runtime_error);
  EXPECT_EQ(attempts, 4);
}

TEST(Step, ACallMayUseTheResultOfTheOneBefore) {
  const auto repeat = [](const CommandResult& previous) {
    return Strings{"echo", "after", last_line(previous.output)};
  };
  EXPECT_EQ(
      apply_step({.calls = {{{"echo", "17"}}, {.command = {"false"}, .actual_command = repeat}}}).output,
      "after 17\n");
}

TEST(Step, ACallIsEndedAtItsDeadline) {
  const auto results = apply_plan({{.action = "wait", .subject = "n1", .calls = {{{"sleep", "60"}, 50ms}}}},
                                  {.most_failures_in_a_row = 1});
  EXPECT_EQ(results.at(0).error, "cannot wait n1: no answer within 0.05 s from: sleep 60");
}

TEST(Outbox, AFrameForAllButAFewOf16384NodesIsSentOnce) {
  const Strings names = expand_names("gpu[00001-16384]");
  const std::string request(400, 'r');
  Outbox outbox(names);
  for (const std::string& name : names)
    outbox.add(name, FrameType::ask, name == "gpu00007" ? "other" : request, 1s);
  std::map<std::string, std::string> payloads;
  const std::string bytes = outbox.take();
  FrameReader().feed(bytes, [&](const Frame& frame) { payloads[frame.node] = frame.payload; });
  EXPECT_EQ(payloads, (std::map<std::string, std::string>{
                          {"*", "except gpu00007"}, {"=", request}, {"gpu00007", "other"}}));
  EXPECT_LT(bytes.size(), 2 * request.size());
  EXPECT_TRUE(outbox.empty());
}

TEST(SlurmCommands, AJobCarriesItsAccountQosAndReservation) {
  EXPECT_EQ(
      resource_options({.partition = "gpu", .access = {"lab", "high", "repairs"}, .gpus_per_node = 8}),
      (Strings{"--gres=gpu:8", "--partition=gpu", "--account=lab", "--qos=high", "--reservation=repairs"}));
}

TEST(Ssh, OnlyADroppedLoginIsTriedAgain) {
  EXPECT_TRUE(is_dropped_login("kex_exchange_identification: read: Connection reset by peer"));
  EXPECT_FALSE(is_dropped_login("ada@gpu1: Permission denied (publickey).\nConnection closed by 10.0.0.1"));
  EXPECT_FALSE(is_dropped_login(""));
}

}  // namespace
}  // namespace muster::cluster::plan_test
