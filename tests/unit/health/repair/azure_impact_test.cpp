// Reading Azure's answers to a Guest Health Report.

#include "health/repair/azure_impact.hpp"

#include <gtest/gtest.h>

#include "util/format.hpp"

namespace muster::health::azure_impact_test {
namespace {

using AnswerState = ReportAnswer::State;

std::string insight_of(const char* code, bool is_final, const char* time) {
  return R"({"properties": {"eventTime": "2026-06-03T)" + std::string(time) +
         R"(Z", "additionalDetails": {"statusCode": ")" + code + R"(", "terminalInsight": )" +
         (is_final ? "true" : "false") + "}}}";
}

ReportAnswer answer_from(const Strings& insights) {
  return read_insights(R"({"value": [)" + join(insights, ", ") + "]}");
}

TEST(Insights, TheFinalOneCountsAndElseTheLatest) {
  const std::string acknowledged = insight_of("AcknowledgedUnhealthy", false, "21:05:59.65");
  const std::string updating = insight_of("UpdatingNodeHealthState", false, "21:06:00.693");
  const std::string removed = insight_of("NodeRemovedFromService", true, "21:00:00");
  EXPECT_EQ(answer_from({updating, acknowledged}).code, "UpdatingNodeHealthState");
  EXPECT_EQ(answer_from({updating, acknowledged}).state, AnswerState::pending);
  EXPECT_EQ(answer_from({acknowledged, removed, updating}).state, AnswerState::accepted);
}

TEST(Insights, OnlyAKnownFinalCodeIsAnAcceptance) {
  EXPECT_EQ(answer_from({}).state, AnswerState::pending);
  EXPECT_EQ(answer_from({"7", R"({"properties": []})"}).state, AnswerState::pending);
  EXPECT_EQ(answer_from({insight_of("NodeRemovedFromService", false, "21:00:00")}).state,
            AnswerState::pending);
  EXPECT_EQ(answer_from({insight_of("SomethingNew", true, "21:00:00")}).state, AnswerState::closed);
  for (const char* text : {"", "<html>", "[]", R"({"value": 1})"})
    EXPECT_EQ(read_insights(text).state, AnswerState::unknown) << text;
}

TEST(ReportAddress, IsFoundInAStepsDetailOnlyIfBothIdsAreGuids) {
  const std::string guid = "12345678-aaaa-bbbb-cccc-1234567890ab";
  const ReportAddress address{guid, "0badc0de-0000-4000-8000-000000000001"};
  const std::string detail = sending_step("gpu1", "a fault", address, "body.json").detail;
  EXPECT_EQ(ReportAddress::find_in(detail).value_or(ReportAddress()).path(), address.path());
  EXPECT_FALSE(ReportAddress::find_in("a fault on host GGBB909"));
  EXPECT_FALSE(ReportAddress::find_in(ReportAddress{guid, "../" + guid}.path()));
  EXPECT_FALSE(ReportAddress::find_in(ReportAddress{"mine", guid}.path()));
}

}  // namespace
}  // namespace muster::health::azure_impact_test
