// A job's diagnosis in the history: what is kept, what it drains, and what clears it.

#include <gtest/gtest.h>

#include "health/history/history.hpp"
#include "health/repair/drain.hpp"
#include "health/repair/proof.hpp"
#include "health/report/report.hpp"
#include "util/clock.hpp"

namespace muster::stored_diagnosis_test {
namespace {

const Finding passed_check{.check = "host.mounts"};
const Finding failed_check{.check = "host.disk", .status = Status::fail, .action = Action::drain};
const Finding machine_is_blamed{
    .check = "job.culprit", .status = Status::fail, .action = Action::drain, .component = "/data"};
const Finding job_is_blamed{.check = "job.culprit", .status = Status::warn};

class StoredDiagnosis : public testing::Test {
 protected:
  // Hides testing::Test::Run().
  using Run = muster::Run;

  Run store(Run run) {
    run.via = Backend::slurm;
    run.of_live_nodes = true;
    if (run.started > clock) run.started = ++clock;
    history.store(run, {});
    return run;
  }

  static Run diagnosis_of(const std::string& job, std::vector<Node> nodes) {
    Run run = start_run("diagnose");
    run.nodes = std::move(nodes);
    run.diagnosis = Diagnosis{.job = job, .health = JobHealth::hung};
    return run;
  }

  void check(Level level, const Finding& finding = passed_check) {
    Run run = start_run("check");
    run.level = level;
    run.nodes = {{.name = "n1", .findings = {finding}}};
    store(run);
  }

  void blame(const std::string& job, const std::string& cause, double days_ago = 0) {
    Run run = diagnosis_of(job, {});
    run.started -= days_ago * 86400;
    run.diagnosis->culprits = {{.rank = 0, .node = "n1", .cause = cause},
                               {.rank = 1, .node = "n1", .cause = cause},
                               {.rank = 2, .node = "n2", .cause = cause}};
    run.diagnosis->candidates = {{.node = "n3", .cause = cause}};
    store(run);
  }

  size_t open_failures() { return health::open_failures(history.node_past({"n1"}, 0)).size(); }

  health::History history{":memory:"};
  double clock = wall_seconds() - 100;
};

std::string json_of(const Run& run) {
  return rendered([&](Output& out) { health::write_json(run, out); });
}

TEST_F(StoredDiagnosis, ComesBackWhole) {
  Run run = diagnosis_of("4711", {{.name = "n1", .findings = {machine_is_blamed}}});
  const Culprit first{
      0, "n1", 40211, "gpu1", Blame::machine, "stuck-io", "is\tblocked\n", {"one", "two\x1e"}};
  run.diagnosis = Diagnosis{.job = "4711",
                            .health = JobHealth::failed,
                            .summary = "It has failed",
                            .cannot_recover = true,
                            .culprits = {first, {.node = "n2"}},
                            .candidates = {{.rank = 3, .evidence = {"three"}}},
                            .ranks = {{0, "n1", RankRole::culprit}, {1, "", RankRole::waiting}},
                            .waits = {{{1, 2}, {0}, "all_reduce 7"}, {{4}, {}, ""}},
                            .missing = {{"ras", "no answer", "use NCCL 2.24"}}};
  run = store(run);
  EXPECT_EQ(json_of(history.load("last")), json_of(run));
  const std::string text = rendered([&](Output& out) { health::write_text(run, {}, out); });
  EXPECT_TRUE(text.ends_with("Next: muster nodes drain --run " + run.short_id() + "\n")) << text;
}

TEST_F(StoredDiagnosis, EarlierCausesCountEachOtherJobOnce) {
  blame("1", "too-old", 31);
  blame("2", "superseded");
  blame("2", "stuck-gpu");
  blame("3", "killed");
  blame("", "nameless");
  blame("4", "the-present-job");
  const std::map<std::string, Strings> expected{{"n1", {"killed", "stuck-gpu"}}};
  EXPECT_EQ(history.earlier_causes({"n1", "n3"}, "4"), expected);
}

TEST_F(StoredDiagnosis, DrainsOnlyTheMachinesThatItBlames) {
  const Run run = store(diagnosis_of("1", {{.name = "n1", .findings = {machine_is_blamed}},
                                           {.name = "n2", .findings = {job_is_blamed, failed_check}},
                                           {.name = "n3", .findings = {failed_check}}}));
  Strings reasons;
  const auto drain = [&](const Run& current) {
    for (const Node& node : current.nodes)
      reasons.push_back(node.name + " " + health::write_reason(current, node));
    return health::Decision();
  };
  const health::ActionOptions actions{.history = &history, .say = [](std::string_view) {}};
  EXPECT_FALSE(health::drain_by_stored_run(run, drain, actions).refused);
  EXPECT_EQ(reasons, Strings{"n1 muster: job.culprit [standard] /data:"});
}

TEST_F(StoredDiagnosis, BlameIsClearedByAStandardCheckThatFindsThePartWell) {
  store(diagnosis_of("1", {{.name = "n1", .findings = {machine_is_blamed}}}));
  check(Level::quick);
  EXPECT_EQ(open_failures(), 1);
  check(Level::standard, {.check = "host.mounts", .status = Status::warn, .component = "/data"});
  EXPECT_EQ(open_failures(), 1);
  check(Level::standard);
  EXPECT_EQ(open_failures(), 0);
}

TEST_F(StoredDiagnosis, IsNoCheckAndClearsNothing) {
  check(Level::quick, {.check = "host.mounts", .status = Status::fail, .action = Action::drain});
  const auto verdict = history.last_verdict("n1");
  store(diagnosis_of("1", {{.name = "n1", .findings = {passed_check}}}));
  store(diagnosis_of("2", {{.name = "n1", .findings = {passed_check, failed_check}}}));
  EXPECT_EQ(history.last_verdict("n1"), verdict);
  EXPECT_EQ(open_failures(), 1);
}

TEST_F(StoredDiagnosis, ManyPushNoCheckOutOfTheHistory) {
  history.prune({.runs = 2}, {});
  check(Level::quick);
  for (int count = 0; count < 5; ++count) {
    Run run = start_run("diagnose");
    run.diagnosis = Diagnosis{.health = JobHealth::healthy};
    store(run);
  }
  const auto runs = history.list();
  ASSERT_EQ(runs.size(), 3);
  EXPECT_EQ(runs.back().command, "check");
}

}  // namespace
}  // namespace muster::stored_diagnosis_test
