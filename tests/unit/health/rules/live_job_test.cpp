// The analysis of a live job, on samples that are made up here.

#include <gtest/gtest.h>

#include <random>

#include "health/rules/job/diagnosis.hpp"

namespace muster::health::live_job_test {
namespace {

using Frames = std::vector<StackFrame>;

const StackFrame main_frame{"main", "/job/train.py", 9};
const Frames in_collective{{"all_reduce", "/venv/torch/distributed/distributed_c10d.py", 1}, main_frame};
const Frames in_item{{"train_step", "/job/train.py", 50, "loss = loss.item()"}, main_frame};
const Frames in_forward{{"forward", "/job/model.py", 20, "return self.layers(x)"}, main_frame};
const Frames in_loader{{"next_batch", "/job/train.py", 88, "return shard.read(size)"}, main_frame};

ProcessSample still_in(const Frames& frames) { return {.seconds = 2, .stacks = {{frames, 100}}}; }

ProcessSample reading() {
  ProcessSample sample = still_in(in_loader);
  sample.state = 'D';
  sample.system_call = "read";
  sample.file = "/data/shard-0412.bin";
  sample.mount = "/data";
  return sample;
}

ProcessSample stepping(int waiting) {
  return {.seconds = 2, .cpu_seconds = 1, .stacks = {{in_collective, waiting}, {in_forward, 100 - waiting}}};
}

Finding fault(CheckId check, std::string component) {
  return {check, Status::fail, "uncorrected", Action::reset, std::move(component), "", "it is broken"};
}

Finding dead_mount() {
  return {check_id::storage_mounts, Status::unknown, "timeout", Action::retest, "/data"};
}

/// Four ranks on two nodes, which have all waited in one collective for six seconds.
class LiveJob : public testing::Test {
 protected:
  LiveJob() {
    for (int rank = 0; rank < 4; ++rank) {
      job.processes.push_back({.node = rank < 2 ? "n1" : "n2",
                               .pid = 100 + rank,
                               .own_pid = 100 + rank,
                               .rank = rank,
                               .world_size = 4,
                               .gpu = rank % 2 == 0 ? "gpu0" : "gpu1",
                               .addresses = {"10.0.0." + std::to_string(rank)}});
      set(rank, still_in(in_collective));
    }
  }

  RankProcess& process(int rank) { return job.processes[static_cast<size_t>(rank)]; }
  void set(int rank, const ProcessSample& sample, size_t rounds = 3) {
    process(rank).samples.assign(rounds, sample);
  }
  NextLook look() const { return next_look(job, 6s, 45s); }

  /// Such as "hung: 3 on n2, stuck-io, machine".
  std::string answer() const {
    const Diagnosis diagnosis = diagnose(job);
    std::string text(name_of(diagnosis.health));
    for (const Culprit& culprit : diagnosis.culprits) {
      text += ": " + (culprit.rank ? std::to_string(*culprit.rank) : "none") + " on " + culprit.node + ", " +
              culprit.cause + ", " + std::string(name_of(culprit.blame));
    }
    return text;
  }

  void add_log(double seconds_per_step, double silent_for) {
    TrainingLog& log = job.logs.emplace_back(TrainingLog{.untouched = silent_for});
    for (int step = 1; step < 9; ++step)
      log.steps.push_back({.step = step, .time = step * seconds_per_step, .seconds = seconds_per_step});
  }

  JobEvidence job{.searched_nodes = {"n1", "n2"}, .nodes = {{"n1"}, {"n2"}}};
};

TEST_F(LiveJob, ARankInIoIsBlamedOnItsMachineOnlyIfItsOwnMountAloneIsDead) {
  set(3, reading());
  EXPECT_EQ(answer(), "hung: 3 on n2, stuck-io, unknown");
  EXPECT_EQ(diagnose(job).culprits[0].message,
            "is blocked reading /data/shard-0412.bin, in next_batch (train.py:88)");
  EXPECT_FALSE(diagnose(job).cannot_recover);
  job.nodes[1].findings = {fault(check_id::gpu_ecc, "gpu1")};
  EXPECT_EQ(answer(), "hung: 3 on n2, stuck-io, unknown");
  job.nodes[1].findings = {dead_mount()};
  EXPECT_EQ(answer(), "hung: 3 on n2, stuck-io, machine");
  job.nodes[0].findings = {dead_mount()};
  EXPECT_EQ(answer(), "hung: 3 on n2, stuck-io, unknown");
}

TEST_F(LiveJob, ABugOfTheJobDrainsNoNodeHoweverBrokenThatIs) {
  ProcessSample asleep = still_in(in_loader);
  asleep.system_call = "clock_nanosleep";
  set(2, asleep);
  job.nodes[1].findings = {fault(check_id::gpu_ecc, "gpu0")};
  job.earlier_causes["n2"] = {"stuck-cpu", "stuck-cpu", "stuck-cpu"};
  EXPECT_EQ(answer(), "hung: 2 on n2, stuck-cpu, job");
  muster::Run run;
  add_diagnosis(run, diagnose(job));
  EXPECT_EQ(run.nodes.at(0).findings.at(0).action, Action::none);
}

TEST_F(LiveJob, WithoutStacksTheKernelStillShowsWhoReads) {
  for (int rank = 0; rank < 4; ++rank) set(rank, {.seconds = 2, .state = 'R', .cpu_seconds = 2});
  EXPECT_EQ(answer(), "unknown");
  EXPECT_NE(look(), NextLook::ask);
  ProcessSample blocked = reading();
  blocked.stacks.clear();
  set(3, blocked);
  EXPECT_EQ(answer(), "hung: 3 on n2, stuck-io, unknown");
}

TEST_F(LiveJob, RanksThatAllWaitBlameNobody) {
  EXPECT_EQ(answer(), "hung");
  EXPECT_EQ(look(), NextLook::ask);
  set(2, still_in(in_item));
  EXPECT_EQ(answer(), "hung");
  EXPECT_EQ(diagnose(job).candidates.at(0).rank, 2);
  // Any call of CUDA may block behind a collective.
  ProcessSample spinning = still_in(in_forward);
  spinning.cpu_seconds = 2;
  spinning.state = 'R';
  set(1, spinning);
  EXPECT_EQ(answer(), "hung");
  EXPECT_EQ(diagnose(job).candidates.at(0).rank, 1);
}

TEST_F(LiveJob, AStoppedRankIsNamedButASuspendedJobIsNot) {
  ProcessSample stopped = still_in(in_collective);
  stopped.state = 'T';
  set(1, stopped);
  EXPECT_EQ(answer(), "hung: 1 on n1, stopped, unknown");
  for (int rank = 0; rank < 4; ++rank) set(rank, stopped);
  EXPECT_TRUE(diagnose(job).culprits.empty());
}

TEST_F(LiveJob, ARankIsGoneOnlyFromANodeThatWasSearched) {
  job.processes.pop_back();
  EXPECT_EQ(answer(), "failed: 3 on n2, exited, unknown");
  EXPECT_TRUE(diagnose(job).cannot_recover);
  job.searched_nodes = {"n1"};
  job.unsearched_nodes["n2"] = "some processes are hidden";
  EXPECT_EQ(answer(), "hung");
  job.processes.pop_back();
  job.unsearched_nodes.clear();
  EXPECT_EQ(answer(), "hung");
}

TEST_F(LiveJob, RanksThatLeaveWhileAnotherStillWorksAreNotDead) {
  job.processes.resize(3);
  ProcessSample writing = still_in({{"save_checkpoint", "/job/train.py", 70}});
  writing.bytes_written = 1e9;
  set(0, writing);
  EXPECT_TRUE(diagnose(job).culprits.empty());
  EXPECT_FALSE(diagnose(job).cannot_recover);
}

TEST_F(LiveJob, NothingIsAskedOfAJobThatMayBeWorking) {
  set(3, reading(), 1);
  for (int rank = 0; rank < 3; ++rank) set(rank, still_in(in_item), 1);
  EXPECT_EQ(look(), NextLook::sample);

  ProcessSample computing = still_in(in_item);
  computing.gpu_power = 0.9;
  for (int rank = 0; rank < 4; ++rank) set(rank, computing);
  EXPECT_EQ(look(), NextLook::sample);
  EXPECT_EQ(answer(), "unknown");

  for (int rank = 0; rank < 4; ++rank) set(rank, still_in(in_item));
  add_log(30, 10);
  EXPECT_NE(look(), NextLook::ask);
  EXPECT_EQ(answer(), "healthy");
}

TEST_F(LiveJob, ALogThatGainsStepsIsNeverStalled) {
  for (int rank = 0; rank < 4; ++rank) set(rank, still_in(in_item));
  job.now = job.step_seen = 100;
  EXPECT_EQ(answer(), "healthy");
  job.now = 102;
  EXPECT_EQ(look(), NextLook::sample);
  job.now = 106;
  EXPECT_EQ(look(), NextLook::ask);
}

TEST_F(LiveJob, TheStepsOfAnEarlierAttemptAreNoSignOfHealth) {
  add_log(30, 10);
  job.logs[0].attempt = 1;
  EXPECT_EQ(answer(), "hung");
}

TEST_F(LiveJob, TheDumpsOfAnEarlierStallBlameNobody) {
  job.now = 1000;
  for (int rank = 0; rank < 4; ++rank) {
    set(rank, {.seconds = 2});
    job.dumps.push_back(
        {.rank = rank, .written = 999, .groups = {{"0", "default_pg", {{0, 1, 4}}, rank == 1 ? 6 : 7, 6}}});
    if (rank != 1) job.dumps.back().operations = {{.name = "all_reduce", .sequence = 7, .issued = 890}};
  }
  add_log(1, 20);
  EXPECT_EQ(answer(), "hung: 1 on n1, stuck-cpu, unknown");
  for (RecorderDump& dump : job.dumps) dump.written = 900;
  EXPECT_EQ(answer(), "hung");
}

TEST_F(LiveJob, ACheckpointIsNoHangUntilItHasTakenAQuarterOfAnHour) {
  add_log(1, 300);
  ProcessSample saving = still_in({{"save_checkpoint", "/job/train.py", 70, "time.sleep(1)"}});
  set(0, saving);
  EXPECT_EQ(answer(), "unknown");
  EXPECT_EQ(look(), NextLook::none);
  saving.bytes_written = 1e9;
  set(0, saving);
  EXPECT_EQ(answer(), "healthy");
  job.logs[0].untouched = 1000;
  EXPECT_EQ(look(), NextLook::ask);
}

TEST_F(LiveJob, TheEndThatAllStalledConnectionsShareIsCutOff) {
  process(1).samples.back().stalled_connections = {{"10.0.0.1", "10.0.0.2", 5}};
  EXPECT_EQ(answer(), "hung");
  process(3).samples.back().stalled_connections = {{"10.0.0.3", "10.0.0.2", 5}};
  EXPECT_EQ(answer(), "hung: 2 on n2, bad-link, unknown");
  job.nodes[1].findings = {fault(check_id::net_links, "eth0")};
  EXPECT_EQ(answer(), "hung: 2 on n2, bad-link, machine");
}

TEST_F(LiveJob, AFaultOfOneGpuDecidesBetweenRanksWhoseDumpsAreAlike) {
  for (int rank = 0; rank < 4; ++rank) {
    job.dumps.push_back({.rank = rank,
                         .groups = {{"0", "default_pg", {{0, 1, 4}}, 7, 6}},
                         .operations = {{.name = "all_reduce", .sequence = 7, .issued = 1}}});
  }
  EXPECT_EQ(answer(), "hung");
  job.nodes[1].findings = {fault(check_id::kernel_xid, "gpu1")};
  EXPECT_EQ(answer(), "hung: 3 on n2, stuck-gpu-or-link, machine");
  job.nodes[0].findings = {fault(check_id::gpu_ecc, "gpu0")};
  EXPECT_EQ(answer(), "hung");
}

TEST_F(LiveJob, TheRankThatWaitsLeastIsSlowAndItsNodeSaysWhy) {
  for (int rank = 0; rank < 4; ++rank) set(rank, stepping(rank == 2 ? 21 : 30), 3);
  EXPECT_EQ(look(), NextLook::sample);
  for (int rank = 0; rank < 4; ++rank) set(rank, stepping(rank == 2 ? 21 : 30), 12);
  EXPECT_EQ(answer(), "slow: 2 on n2, slow, unknown");
  job.nodes[1].findings = {{check_id::gpu_throttle, Status::warn, "slowdown", Action::watch, "gpu0"}};
  EXPECT_EQ(answer(), "slow: 2 on n2, slow, machine");
}

TEST_F(LiveJob, ChanceMakesNoStraggler) {
  std::mt19937 random(5);
  std::binomial_distribution waiting(100, 0.4);
  for (int trial = 0; trial < 100; ++trial) {
    for (RankProcess& one : job.processes) {
      one.samples.resize(10);
      for (ProcessSample& sample : one.samples) sample = stepping(waiting(random));
    }
    ASSERT_EQ(answer(), "healthy");
  }
}

}  // namespace
}  // namespace muster::health::live_job_test
