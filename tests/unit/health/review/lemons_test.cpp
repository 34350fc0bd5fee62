// The search for lemons, from what sacct prints to the nodes that are named.

#include "health/review/lemons.hpp"

#include <gtest/gtest.h>

#include <random>

#include "health/history/job_outcomes.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::health::lemons_test {
namespace {

constexpr double hour = 3600;

struct Row {
  std::string nodes;
  std::string state = "COMPLETED";
  double seconds = hour;
  int user = 1000;
  std::string name = "train";
  std::string failed_node;
  std::string id;
  double started = 0;
};

class Lemons : public testing::Test {
 protected:
  /// Each job starts when the one before has ended.
  std::string run(Row row) {
    if (row.id.empty()) row.id = std::to_string(rows.size() + 1);
    row.started = clock;
    clock += row.seconds + 1;
    rows.push_back(row);
    return row.id;
  }

  /// Jobs of one, two or four of the nodes n0 to n15. A fifth fail by themselves, and `lemon` kills half.
  void work(int jobs, const std::string& lemon = "") {
    for (int job = 0; job < jobs; ++job) {
      Strings nodes;
      for (size_t node = random() % 16, left = size_t{1} << (random() % 3); left > 0; --left)
        nodes.push_back(fmt("n{}", node++ % 16));
      const bool fails = random() % 5 == 0 || (contains(nodes, lemon) && random() % 2 == 0);
      run({fold_names(nodes), fails ? "FAILED" : "COMPLETED", static_cast<double>(60 + (random() % 3600)),
           1000 + static_cast<int>(random() % 5)});
    }
  }

  void diagnose(const std::string& job, const std::string& node, Blame blame) {
    muster::Run run = start_run(std::string(diagnose_command_name));
    run.via = Backend::slurm;
    run.started = clock;
    run.diagnosis =
        Diagnosis{.job = job, .health = JobHealth::failed, .culprits = {{.node = node, .blame = blame}}};
    history.store(run, {});
  }

  /// As sacct of Slurm 23.02 and later answers.
  Expected<std::string> sacct(const Strings& command) {
    ++questions;
    const std::string line = join(command, " ");
    const auto time = [&](const char* option) { return *parse_iso_time(before(after(line, option), " ")); };
    const double from = time("--starttime=");
    const double until = time("--endtime=");
    std::string text;
    for (const Row& row : rows) {
      if (row.started + row.seconds < from || row.started > until) continue;
      text += join({row.id, row.id, row.state, iso_time(row.started), iso_time(row.started + row.seconds),
                    row.nodes, std::to_string(row.user), "gpu", row.failed_node, row.name + "\n"},
                   "\x1f");
    }
    return text;
  }

  LemonSearch search(const HistoryFilter& filter = {}) {
    return find_lemons(history, [&](const Strings& command) { return sacct(command); }, filter, clock);
  }

  Strings named() {
    Strings names;
    for (const Lemon& lemon : search().lemons) names.push_back(lemon.node);
    return names;
  }

  History history{":memory:"};
  std::vector<Row> rows;
  double clock = std::floor(wall_seconds()) - (80 * 24 * hour);
  int questions = 0;
  std::mt19937 random{20};
};

TEST_F(Lemons, NoneIsNamedWhereJobsFailByThemselves) {
  work(1000);
  const LemonSearch found = search();
  EXPECT_EQ(found.jobs, 1000);
  EXPECT_EQ(found.gap, "");
  EXPECT_TRUE(found.lemons.empty());
}

TEST_F(Lemons, ALemonIsNamedAndItsNeighboursAreNot) {
  work(1000, "n5");
  ASSERT_EQ(named(), Strings{"n5"});
  const Lemon lemon = search().lemons[0];
  EXPECT_GT(static_cast<double>(lemon.failed_jobs), 2 * lemon.expected_failures);
  EXPECT_TRUE(search({.nodes = {"n4"}}).lemons.empty());
}

TEST_F(Lemons, AJobWhoseRecordWasAmendedCountsOnceAndARequeuedOneTwice) {
  store_job_outcomes(history.database(), {{.job = "45", .number = "45", .started = 101, .ended = 101}}, {},
                     0);
  store_job_outcomes(history.database(),
                     {{.job = "41_3", .number = "45", .started = 100, .ended = 101},
                      {.job = "41_3", .number = "45", .started = 200, .ended = 300}},
                     {}, 0);
  Strings jobs;
  for_each_job_outcome(history.database(), 0, [&](const JobOutcome& job) { jobs.push_back(job.job); });
  EXPECT_EQ(jobs, (Strings{"41_3", "41_3"}));
}

TEST_F(Lemons, ASmallClusterOfOneUserShowsANodeThatKillsEveryJob) {
  for (int job = 0; job < 48; ++job) run({fmt("n{}", job % 8), job % 8 == 3 ? "FAILED" : "COMPLETED", 0});
  run({"n[6-7]", "NODE_FAIL", 0});
  EXPECT_EQ(named(), Strings{"n3"});
}

TEST_F(Lemons, ABrokenJobMakesNoLemonHoweverOftenItIsSubmitted) {
  work(300);
  for (int attempt = 0; attempt < 100; ++attempt) {
    const auto seconds = static_cast<double>(random() % 3600);
    run({"unused", "FAILED", seconds, 2000, fmt("try{}", attempt)});
    // The same name as this user's sound jobs, on a node that others use too.
    run({"n3", "FAILED", seconds});
    work(3);
  }
  EXPECT_EQ(named(), Strings());
}

TEST_F(Lemons, OneFaultThatKilledManyJobsMakesNoLemon) {
  work(300);
  for (int job = 0; job < 60; ++job) run({"n3", "FAILED", 5, 3000 + job});
  // Eight jobs shared the node when it went down.
  for (int job = 0; job < 8; ++job) {
    run({"n9", "NODE_FAIL"});
    clock -= hour;
  }
  clock += hour;
  work(300);
  EXPECT_EQ(named(), Strings());
}

TEST_F(Lemons, NodesThatAlwaysRunTogetherShareTheBlameUntilOneIsNamed) {
  Strings jobs;
  for (int round = 0; round < 12; ++round) {
    work(20);
    run({"pair[1-2]"});
    jobs.push_back(run({"pair[1-2]", "NODE_FAIL", 2 * hour}));
  }
  EXPECT_EQ(named(), Strings());
  for (const std::string& job : jobs) diagnose(job, "pair2.example.org", Blame::machine);
  EXPECT_EQ(named(), Strings{"pair2"});
}

TEST_F(Lemons, EachStartOfARequeuedJobCountsAgainstTheNodeThatSlurmNames) {
  for (int start = 0; start < 6; ++start) {
    work(40);
    run({.nodes = "n[0-15]", .state = "NODE_FAIL", .seconds = 5 * hour, .failed_node = "n7", .id = "9000"});
  }
  ASSERT_EQ(named(), Strings{"n7"});
  EXPECT_TRUE(contains(search().lemons[0].evidence, "it is known to have killed 6"));
}

TEST_F(Lemons, AFaultThatACheckFindsAsAJobDiesNamesItsNode) {
  for (int fault = 0; fault < 6; ++fault) {
    work(40);
    run({.nodes = "n[0-15]", .state = "FAILED", .seconds = 5 * hour, .user = 2000 + fault});
    muster::Run epilog = start_run("check");
    epilog.via = Backend::local;
    epilog.of_live_nodes = true;
    epilog.started = clock;
    epilog.nodes = {{.name = "n7.example.org", .findings = {{.check = "gpu.ecc", .status = Status::fail}}}};
    epilog.nodes[0].observed.host().add_text(metric::boot_id, fmt("boot-{}", fault));
    history.store(epilog, {});
  }
  EXPECT_EQ(named(), Strings{"n7"});
}

TEST_F(Lemons, ADiagnosisOfTheJobsOwnCodeClearsItsNodes) {
  work(600, "n5");
  ASSERT_EQ(named(), Strings{"n5"});
  for (const Row& row : rows) {
    if (row.state == "FAILED" && contains(expand_names(row.nodes), "n5")) diagnose(row.id, "n5", Blame::job);
  }
  EXPECT_EQ(named(), Strings());
}

TEST_F(Lemons, ARepairedNodeStartsAfreshAndItsPastBlamesNoOther) {
  work(1000, "n5");
  history.record("repair", "n5", "", "new board");
  clock = std::ceil(wall_seconds()) + 1;
  work(50);
  EXPECT_EQ(named(), Strings());
}

TEST_F(Lemons, SlurmIsAskedOnlyForWhatIsNew) {
  work(50);
  EXPECT_EQ(search().jobs, 50);
  work(50);
  questions = 0;
  EXPECT_EQ(search().jobs, 100);
  EXPECT_EQ(questions, 1);

  const LemonSearch stale =
      find_lemons(history, [](const Strings&) { return as_error("no slurmdbd"); }, {}, clock);
  EXPECT_EQ(stale.jobs, 100);
  EXPECT_EQ(stale.gap, "sacct failed: no slurmdbd");
}

TEST_F(Lemons, AHistoryThatCannotBeWrittenStillGivesAnAnswer) {
  work(600, "n5");
  history.database().script("PRAGMA query_only = ON");
  EXPECT_EQ(named(), Strings{"n5"});
}

TEST_F(Lemons, WithoutSlurmTheDiagnosesStillShowOne) {
  for (int job = 0; job < 5; ++job) {
    clock += 100 * hour;
    diagnose(fmt("llama-{}", job), "n2", Blame::machine);
    diagnose("one-job", "n3", Blame::machine);
  }
  const LemonSearch found = find_lemons(history, cluster::SchedulerQuery(), {}, clock);
  ASSERT_EQ(found.lemons.size(), 1);
  EXPECT_TRUE(found.lemons[0].evidence.starts_with("the diagnoses of 5 jobs blame this machine"));
  EXPECT_NE(found.gap, "");
}

TEST_F(Lemons, DamagedLinesCostOnlyTheirOwnJobs) {
  work(200);
  run({.nodes = "n1", .name = "two\nlines|\x1f\xff"});
  run({.nodes = "None assigned", .state = "CANCELLED by 0"});
  run({.nodes = "n[1-"});
  const auto damaging = [&](const Strings& command) -> Expected<std::string> {
    std::string text = *sacct(command);
    for (int damage = 0; damage < 20 && text.size() > 2000; ++damage)
      text[random() % 2000] = "\x1f\n[9-,\0"[random() % 7];
    return "Welcome to the cluster\r\n\n" + text;
  };
  const size_t jobs = find_lemons(history, damaging, {}, clock).jobs;
  EXPECT_GE(jobs, 181);
  EXPECT_LE(jobs, 201);
}

}  // namespace
}  // namespace muster::health::lemons_test
