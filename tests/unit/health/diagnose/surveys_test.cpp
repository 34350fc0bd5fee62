#include "health/diagnose/surveys.hpp"

#include <gtest/gtest.h>

namespace muster::health::surveys_test {
namespace {

const Strings two_nodes{"a", "b"};

RankProcess process_of(const std::string& job, int rank, int pid, int size = 2) {
  return {.pid = pid, .rank = rank, .world_size = size, .job = job, .samples = {{}}};
}

RankSurvey seeing(std::vector<RankProcess> processes) { return {.processes = std::move(processes)}; }

TEST(JobChoice, JoinsAJobWhoseFirstNodeCallsItselfLocalhost) {
  const Surveys surveys{seeing({process_of("localhost:1", 0, 5)}), seeing({process_of("a:1", 1, 6)})};
  EXPECT_EQ(choose_job(two_nodes, surveys, "", false), (Strings{"localhost:1", "a:1"}));
}

TEST(JobChoice, NeedsANameAmongSeveral) {
  const Surveys surveys{seeing({process_of("17/a:1", 0, 5)}), seeing({process_of("18/b:1/llama", 0, 6)})};
  EXPECT_THROW(choose_job(two_nodes, surveys, "", false), InputError);
  EXPECT_THROW(choose_job(two_nodes, surveys, "1", false), InputError);
  for (const char* name : {"18", "b:1", "llama", "18/b:1/llama"})
    EXPECT_EQ(choose_job(two_nodes, surveys, name, false), Strings{"18/b:1/llama"});
}

TEST(JobChoice, TakesTheStepOfASlurmJobThatTrains) {
  const Surveys surveys{seeing({process_of("17/step-0", 0, 5, 8)}), seeing({process_of("17/b:1", 0, 6)})};
  EXPECT_EQ(choose_job(two_nodes, surveys, "", true), Strings{"17/b:1"});
}

TEST(SurveyJoiner, SaysThatARankHasGoneOnlyWhereItWouldBeSeen) {
  JobEvidence evidence;
  SurveyJoiner joiner(two_nodes, evidence);
  joiner.add({seeing({process_of("j", 0, 5)}), seeing({process_of("j", 1, 6)})}, 1s);
  joiner.add({RankSurvey{.out_of_sight = "a container"}, RankSurvey{.unsearched = "stuck"}}, 2s);
  EXPECT_EQ(evidence.searched_nodes, Strings{"a"});
  EXPECT_EQ(evidence.processes[0].samples.back().state, 'X');
  EXPECT_EQ(evidence.processes[1].samples.size(), 1U);
}

TEST(SurveyJoiner, DoesNotCallANodeSearchedWhereTheJobMayBeHidden) {
  JobEvidence evidence;
  SurveyJoiner(two_nodes, evidence)
      .add({RankSurvey{.out_of_sight = "a container"}, as_error("not reached")}, 1s);
  EXPECT_TRUE(evidence.searched_nodes.empty());
  EXPECT_EQ(evidence.unsearched_nodes.at("a"), "a container");
  EXPECT_EQ(evidence.unsearched_nodes.at("b"), "not reached");
}

TEST(SurveyJoiner, ListsAProcessOnceAndTrustsNeitherOfTwoWithOneRank) {
  JobEvidence evidence;
  SurveyJoiner joiner(two_nodes, evidence);
  joiner.add({seeing({process_of("j", 0, 5), process_of("j", 1, 6)}),
              seeing({process_of("j", 0, 5), process_of("j", 1, 7)})},
             1s);
  ASSERT_EQ(evidence.processes.size(), 1U);
  EXPECT_EQ(evidence.processes[0].rank, 0);
  EXPECT_TRUE(evidence.searched_nodes.empty());
}

}  // namespace
}  // namespace muster::health::surveys_test
