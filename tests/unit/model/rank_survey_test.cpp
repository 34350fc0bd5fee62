#include "model/rank_survey.hpp"

#include <gtest/gtest.h>

#include "model/records.hpp"
#include "support/random_text.hpp"

namespace muster::rank_survey_test {
namespace {

RankSurvey random_survey(std::mt19937& random) {
  const auto text = [&] { return random_text(random, 12); };
  const auto count = [&] { return static_cast<int>(random() % 1000); };
  const auto amount = [&] { return static_cast<double>(random()) / 7; };
  const ProcessSample sample{.time = amount(),
                             .state = 'D',
                             .file = text(),
                             .mount = text(),
                             .bytes_written = amount(),
                             .stacks = {{{{text(), text(), count(), text()}}, count()}},
                             .gpu_power = amount(),
                             .stalled_connections = {{text(), text(), count()}}};
  return {.processes = {{.pid = count(),
                         .rank = count(),
                         .job = text(),
                         .addresses = {text(), text()},
                         .log = text(),
                         .samples = {sample}}},
          .unsearched = text(),
          .out_of_sight = text(),
          .dumps = {{.rank = count(),
                     .source = text(),
                     .groups = {{.name = "0", .members = {{count(), 8, count()}}, .last_issued = count()}},
                     .operations = {{.name = "send",
                                     .sequence = count(),
                                     .issued = amount(),
                                     .peer = count(),
                                     .state = OperationState::finished,
                                     .is_point_to_point = true}}}},
          .ras_reports = {text(), text()},
          .logs = {{text(), text(), amount(), text()}},
          .missing = {{text(), text(), text()}}};
}

TEST(RankSurvey, ArrivesAsItWasSent) {
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    const RankSurvey sent = random_survey(random);
    const std::string message = encode(sent);
    ASSERT_FALSE(contains(message, "\n"));
    const auto got = decode_rank_survey(message);
    ASSERT_TRUE(got);
    EXPECT_EQ(encode(*got), message);
    const ProcessSample& sample = got->processes[0].samples[0];
    EXPECT_EQ(sample.stacks[0].frames, sent.processes[0].samples[0].stacks[0].frames);
    EXPECT_FALSE(sample.gpu_busy);
    EXPECT_EQ(got->dumps[0].groups[0].members, sent.dumps[0].groups[0].members);
    EXPECT_EQ(got->dumps[0].operations[0].issued, sent.dumps[0].operations[0].issued);
    EXPECT_FALSE(decode_rank_survey(message.substr(0, message.size() - 1)));
  }
}

TEST(RankSurvey, IsRefusedIfItsPartsDoNotFit) {
  RankSurvey survey{.dumps = {{.groups = {{}}, .operations = {{.group = 1}}}}};
  EXPECT_FALSE(decode_rank_survey(encode(survey)));
  survey.dumps = {{.groups = {{.members = {{0, most_ranks, 2}}}}}};
  EXPECT_FALSE(decode_rank_survey(encode(survey)));
  EXPECT_FALSE(decode_rank_survey("frame\tf\x1e"));
}

TEST(RankRequest, CarriesAProgram) {
  std::mt19937 random(4);
  const RankRequest sent{
      .jobs = {"a", "b"}, .duration = 2s, .ask_ras = true, .py_spy = random_text(random, 5000)};
  const auto got = std::get<RankRequest>(decode_request(encode_request(sent)).value());
  EXPECT_EQ(got.jobs, sent.jobs);
  EXPECT_EQ(got.py_spy, sent.py_spy);
  EXPECT_TRUE(got.ask_ras);
  EXPECT_FALSE(got.ask_for_dumps);
}

}  // namespace
}  // namespace muster::rank_survey_test
