#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "health/parsers/job/signatures.hpp"
#include "health/parsers/job/training_log.hpp"
#include "health/rules/job/training.hpp"
#include "util/format.hpp"

namespace muster::job_log_test {
namespace {

TrainingLog read_job_log(std::string_view text) {
  health::TrainingLogReader reader;
  for (const std::string_view line : split(text, '\n')) reader.feed(line);
  return std::move(reader).finish();
}

/// "RANK@HOST FATE CAUSE" for each process that has a fate, in order.
std::string logged_fates(std::string_view text) {
  constexpr std::array names{"none", "failed", "died", "left", "timed_out", "lost_peer", "terminated"};
  Strings fates;
  for (const LoggedRank& rank : read_job_log(text).ranks) {
    if (!rank.error) continue;
    fates.push_back(fmt("{}@{} {} {}", rank.rank ? std::to_string(*rank.rank) : "?", rank.host,
                        names.at(static_cast<size_t>(rank.fate)), rank.error->cause));
  }
  return join(fates, ", ");
}

std::string with_label(std::string_view label, const std::string& text) {
  std::string all;
  for (const std::string_view line : split(text, '\n')) all += line.empty() ? "" : fmt("{}{}\n", label, line);
  return all;
}

std::string raised(std::string_view exception) {
  return fmt("Traceback (most recent call last):\n  File \"train.py\", line 7, in main\n    step()\n{}\n",
             exception);
}

std::string raised_by(int rank, std::string_view exception) {
  return with_label(fmt("[rank{}]: ", rank), raised(exception));
}

std::string watchdog_of(int rank) {
  return fmt(
      "[rank{}]:[E105 10:00:00.100000000 ProcessGroupNCCL.cpp:689] [Rank 0] Watchdog caught collective "
      "operation timeout: WorkNCCL(SeqNum=41, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=9000) "
      "ran\n",
      rank);
}

std::string agent_says(std::string_view words) {
  return fmt("W0105 10:01:00.000000 90 torch/distributed/elastic/multiprocessing/api.py:900] {}\n", words);
}

std::string sigterm_for(int rank) {
  return agent_says(fmt("Sending process {} closing signal SIGTERM", 100 + rank));
}

/// Nodes have four ranks each.
std::string table_entry(int rank, int code, int pid = 0) {
  return fmt(
      "[0]:\n  time      : 2026-01-05_10:01:00\n  host      : gpu{}\n  rank      : {} (local_rank: {})\n"
      "  exitcode  : {} (pid: {})\n  error_file: <N/A>\n",
      rank / 4, rank, rank % 4, code, pid == 0 ? 100 + rank : pid);
}

std::string two_steps() { return "step 1/9 loss 2.5\nstep 2/9 loss 2.4\n"; }

constexpr std::string_view peer_closed =
    "RuntimeError: [gloo/transport/tcp/pair.cc:544] Connection closed by peer [192.0.2.7]:41000";

TEST(JobSignatures, EachMatchesItsExample) {
  for (const health::JobSignature& signature : health::job_signatures()) {
    EXPECT_FALSE(signature.meaning.empty()) << signature.cause;
    if (!signature.lines.empty()) {
      EXPECT_EQ(health::match_signature(signature.example).signature, &signature) << signature.example;
    }
    for (const std::string& state : signature.states)
      EXPECT_EQ(health::signature_of_state(state), &signature);
    EXPECT_FALSE(signature.is_echo() && signature.blame != Blame::unknown) << signature.cause;
  }
  EXPECT_EQ(health::match_signature("step 1 of 9").signature, nullptr);
  EXPECT_EQ(health::signature_of_state("COMPLETED"), nullptr);
}

TEST(JobLog, TheWatchdogsGroupAndProgressGoToTheGlobalRank) {
  const TrainingLog log = read_job_log(
      watchdog_of(6) +
      "[rank6]:[E105 10:00:00.2 ProcessGroupNCCL.cpp:2303] [PG ID 2 PG GUID 7(tensor) Rank 0]  failure "
      "detected "
      "by watchdog at work sequence id: 41 PG status: last enqueued work: 43, last completed work: 40\n"
      "[rank6]:[E105 10:00:01.2 ProcessGroupNCCL.cpp:1] Could not acquire GIL within 300 ms on exit\n" +
      table_entry(6, -6));
  ASSERT_EQ(log.ranks.size(), 1U);
  const LoggedRank& rank = log.ranks[0];
  EXPECT_EQ(fmt("{} {} {}", rank.rank.value_or(-1), rank.host, rank.pid.value_or(0)), "6 gpu1 106");
  EXPECT_EQ(rank.fate, LoggedRank::Fate::timed_out);
  EXPECT_TRUE(rank.holds_gil);
  const LoggedCollective waited = rank.timed_out_in.value_or(LoggedCollective());
  EXPECT_EQ(fmt("{} {} {} {}", waited.group, waited.description, waited.sequence, waited.name),
            "7 tensor 41 allreduce");
  ASSERT_EQ(rank.progress.size(), 1U);
  EXPECT_EQ(rank.progress[0].last_issued, 43);
  EXPECT_EQ(rank.progress[0].last_finished, 40);
}

TEST(JobLog, ARankWithinAGroupIsNoGlobalRank) {
  const std::string old =
      "[E ProcessGroupNCCL.cpp:458] [Rank 1] Watchdog caught collective operation timeout\n";
  EXPECT_EQ(logged_fates(two_steps() + old + table_entry(1, -6) + table_entry(2, -6)),
            "?@ timed_out collective-timeout");
}

TEST(JobLog, OnlyASigkillThatNoLauncherSentIsADeath) {
  const std::string forced = agent_says("Unable to shutdown process 101 via 15, forcefully exiting via 9");
  const std::string hung = watchdog_of(0) + sigterm_for(1) + forced + table_entry(1, -9) + table_entry(0, -6);
  EXPECT_EQ(logged_fates(hung), "0@gpu0 timed_out collective-timeout, 1@gpu0 terminated terminated");
  EXPECT_TRUE(read_job_log(hung).ranks.back().ignored_sigterm);
  EXPECT_EQ(logged_fates(raised_by(0, peer_closed) + sigterm_for(1) + table_entry(1, -9) + table_entry(0, 1)),
            "0@gpu0 lost_peer lost-peer, 1@gpu0 died killed");
  EXPECT_EQ(logged_fates("srun: error: gpu0: task 2: Segmentation fault (core dumped)\n"
                         "srun: Terminating StepId=7.0\nsrun: error: gpu0: task 3: Killed\n"),
            "2@gpu0 died crash, 3@gpu0 terminated terminated");
}

TEST(JobLog, ATaskThatIsTorchrunIsNoRank) {
  const std::string ends =
      "srun: error: gpu1: task 1: Exited with exit code 1\n"
      "srun: error: gpu0: task 0: Exited with exit code 1\n";
  const std::string text = with_label("0: ", two_steps() + raised_by(1, peer_closed) + table_entry(1, 1)) +
                           with_label("1: ", raised("ValueError: bad") + table_entry(6, 1)) + ends;
  EXPECT_EQ(logged_fates(text), "1@gpu0 lost_peer lost-peer, 6@gpu1 failed exception");
  EXPECT_EQ(logged_fates("using world size: 8\nsrun: error: gpu1: task 1: Killed\n"
                         "srun: error: gpu0: task 0: Terminated\n"),
            "?@gpu1 died killed");
  EXPECT_EQ(logged_fates(with_label("1: ", raised("ValueError: bad")) + ends), "1@gpu1 failed exception");
}

TEST(JobLog, ALocalRankIsNoGlobalRank) {
  for (const std::string_view tag : {"[default1]:", "[rank1]:"}) {
    const std::string error = with_label(tag, raised("ValueError: bad"));
    EXPECT_EQ(logged_fates(error), "?@ failed exception");
    EXPECT_EQ(logged_fates(error + table_entry(5, 1)), "5@gpu1 failed exception");
    EXPECT_EQ(logged_fates(with_label(tag, raised_by(9, "ValueError: bad"))), "9@ failed exception");
    EXPECT_EQ(logged_fates(error + table_entry(1, 1) + table_entry(5, 1)), "?@ failed exception");
  }
  EXPECT_EQ(logged_fates(agent_says("failed (exitcode: -9) local_rank: 1 (pid: 77) of binary: python")),
            "?@ died killed");
}

TEST(JobLog, AnErrorWithoutANameBelongsToAnExitOnlyIfThereIsOneOfEach) {
  const std::string wrong_size =
      "terminate called after throwing an instance of 'gloo::EnforceNotMet'\n"
      "  what():  [enforce fail at pair.cc:456] op.preamble.length <= op.nbytes. 16 vs 8\n";
  EXPECT_EQ(logged_fates(two_steps() + wrong_size + table_entry(2, -6)),
            "2@gpu0 lost_peer collective-mismatch");
  EXPECT_EQ(logged_fates(two_steps() + raised("KeyError: 3") + raised(peer_closed) + table_entry(0, 1)),
            "?@ failed exception, ?@ lost_peer lost-peer");
  EXPECT_EQ(logged_fates(two_steps() + table_entry(2, -6)), "2@gpu0 died crash");
  EXPECT_EQ(logged_fates(two_steps() + table_entry(2, 3)), "2@gpu0 died early-exit");
}

TEST(JobLog, AnAbortIsNoDeathIfTheRanksWordsMayBeMissing) {
  EXPECT_EQ(logged_fates(table_entry(2, -6)), "");
  EXPECT_EQ(logged_fates(with_label("[default0]:", two_steps()) + table_entry(2, 1)), "");
  EXPECT_EQ(logged_fates(watchdog_of(0) + "Fatal Python error: Aborted\n" + table_entry(2, -6)),
            "0@gpu0 timed_out collective-timeout");
}

TEST(JobLog, MixedTablesAndSharedPidsNameNobodyWrongly) {
  EXPECT_EQ(logged_fates(
                "  host      : gpu0\n  host      : gpu1\n  rank      : 1 (local_rank: 1)\n"
                "  rank      : 6 (local_rank: 2)\n  exitcode  : -9 (pid: 7)\n  exitcode  : -15 (pid: 8)\n"),
            "");
  const std::string fault =
      "gpu1:7:9 [2] init.cc:1 NCCL WARN Cuda failure 'uncorrectable ECC error encountered'\n";
  EXPECT_EQ(logged_fates(fault + table_entry(2, -15, 7) + table_entry(6, -6, 7)),
            "6@gpu1 failed gpu-fault, 2@gpu0 terminated terminated");
  EXPECT_EQ(logged_fates(fault + table_entry(2, -15, 7)),
            "?@gpu1 failed gpu-fault, 2@gpu0 terminated terminated");
}

TEST(JobLog, TheWarningAtExitMeansAnEarlyExitOnlyWithoutAnError) {
  const std::string warning =
      "[rank3]:[W105 10:00:00.1 ProcessGroupNCCL.cpp:1] Warning: destroy_process_group() was not called "
      "before\n";
  EXPECT_EQ(logged_fates(warning + watchdog_of(0)), "3@ left early-exit, 0@ timed_out collective-timeout");
  EXPECT_EQ(logged_fates(raised_by(3, "ValueError: bad") + warning), "3@ failed exception");
}

TEST(JobLog, ARankThatTorchrunNeitherListsNorEndsHasLeft) {
  const std::string start = raised_by(2, peer_closed) + sigterm_for(0);
  const std::string failure = agent_says("failed (exitcode: 1) local_rank: 2 (pid: 102)");
  const std::string table =
      table_entry(0, -15) + "Root Cause (first observed failure):\n" + table_entry(2, 1);
  const std::string others = "2@gpu0 lost_peer lost-peer, 0@gpu0 terminated terminated";
  EXPECT_EQ(logged_fates(start + failure + table), "1@gpu0 left early-exit, " + others);
  // Older releases do not list the ranks that they end.
  EXPECT_EQ(logged_fates(start + sigterm_for(1) + failure + table), others);
  EXPECT_EQ(logged_fates(start + table), others);
}

TEST(JobLog, SrunsNameOfAHostIsBetterThanLocalhost) {
  EXPECT_EQ(
      logged_fates("1:   host      : localhost\n1:   rank      : 5 (local_rank: 1)\n"
                   "1:   exitcode  : -9 (pid: 7)\nsrun: error: gpu1: task 1: Exited with exit code 1\n"),
      "5@gpu1 died killed");
}

TEST(JobLog, NcclsLastErrorExplainsTheErrorBeforeIt) {
  const std::string text =
      "[rank2]:[E105 10:00:00.1 ProcessGroupNCCL.cpp:612] NCCL error: remote process exited or there was\n"
      "ncclRemoteError: A call failed\nLast error:\nsocketProgress: Connection closed by remote peer "
      "gpu7<4000>\n";
  EXPECT_EQ(logged_fates(text), "2@ lost_peer network-error");
  EXPECT_EQ(read_job_log(text).ranks.at(0).lost_host, "gpu7");
  EXPECT_EQ(logged_fates(raised_by(2,
                                   "torch.distributed.DistBackendError: NCCL error, unhandled system error\n"
                                   "ncclSystemError: System call\nLast error:\nCall to ibv_reg_mr failed")),
            "2@ failed network-error");
}

TEST(JobLog, HarmlessAndCaughtTracebacksAreNoFailure) {
  EXPECT_EQ(
      logged_fates(two_steps() + "Exception ignored in: <function Loader.__del__ at 0x7f>\n" +
                   raised("AttributeError: gone") + "--- Logging error ---\n" + raised("TypeError: format") +
                   raised("OSError: [Errno 16] Device or resource busy: '.nfs0001'") +
                   "UserWarning: apex: No module named 'amp_C'\n"),
      "");
  EXPECT_EQ(logged_fates(with_label("0: ", two_steps() + raised("requests.HTTPError: 500")) +
                         "srun: error: gpu1: task 5: Killed\n"),
            "5@gpu1 died killed");
}

TEST(JobLog, ALostConnectionToAServiceIsNoEcho) {
  const std::string_view reset = "requests.exceptions.ConnectionError: Connection reset by peer";
  EXPECT_EQ(logged_fates(raised_by(2, reset)), "2@ failed storage-error");
  EXPECT_EQ(logged_fates(with_label("2: ", raised(reset) + watchdog_of(2))),
            "2@ timed_out collective-timeout");
}

TEST(JobLog, StepsThatABufferHeldBackDoNotHideAnError) {
  EXPECT_EQ(logged_fates(raised_by(0, peer_closed) + two_steps() + table_entry(0, 1)),
            "0@gpu0 lost_peer lost-peer");
  EXPECT_EQ(logged_fates(raised_by(0, "ValueError: bad") + table_entry(0, 1) + two_steps()), "");
}

TEST(JobLog, TorchrunQuotesARecordedException) {
  EXPECT_EQ(logged_fates(table_entry(5, 1) +
                         "  traceback : Traceback (most recent call last):\n    File \"a.py\"\n" +
                         "  torch.OutOfMemoryError: CUDA out of memory.\n"),
            "5@gpu1 failed gpu-out-of-memory");
}

TEST(JobLog, SlurmsOwnLines) {
  const std::string cancel = "0: slurmstepd: error: *** STEP 7.0 ON gpu0 CANCELLED AT 2026-01-05T10:00:00";
  EXPECT_FALSE(read_job_log("srun: error: gpu0: task 2: Killed\n" + cancel + " ***\n").ended_by_scheduler);
  const TrainingLog lost =
      read_job_log(watchdog_of(0) + cancel + " DUE TO NODE FAILURE ***\n" +
                   "srun: error: Node failure on gpu3\n" + raised_by(1, "ValueError: late"));
  const TrainingError ending = *health::ending_error(lost);
  EXPECT_EQ(ending.cause + " " + ending.host, "node-failure gpu3");
  EXPECT_EQ(ending.blame, Blame::machine);
  EXPECT_EQ(
      logged_fates(table_entry(5, -9) + "0: slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n" +
                   "srun: error: gpu1: task 1: Out Of Memory\n"),
      "5@gpu1 died host-out-of-memory");
}

TEST(JobLog, OtherLaunchers) {
  EXPECT_EQ(
      logged_fates("(TorchTrainer pid=5) - (ip=192.0.2.9, pid=71) world_rank=3, local_rank=1, node_rank=1\n"
                   "ray.exceptions.RayTaskError(KeyError): ray::Worker.run() (pid=71, ip=192.0.2.9, x)\n"
                   "  File \"a.py\", line 1, in run\nKeyError: 'text'\n"),
      "3@192.0.2.9 failed exception");
  EXPECT_EQ(
      logged_fates(with_label("(Worker_TP2 pid=7) ERROR 01-05 10:00:00 [multiproc_executor.py:9] ",
                              raised("RuntimeError: CUDA error: an illegal memory access was encountered")) +
                   with_label("(EngineCore_DP0 pid=6) ",
                              raised("RuntimeError: Worker failed with error 'an illegal memory access'"))),
      "2@ failed gpu-program-error");
  EXPECT_EQ(logged_fates(with_label("(Worker_PP1_TP0 pid=7) ", raised("ValueError: bad"))),
            "?@ failed exception");
  EXPECT_EQ(
      logged_fates("gpu1: [ERROR] [launch.py:321:sigkill_handler] ['a.py', '--local_rank=7'] exits with "
                   "return code = -9\n"),
      "?@gpu1 died killed");
  EXPECT_EQ(logged_fates("ERROR:composer.cli.launcher:Rank 3 crashed with exit code 1.\n"
                         "----------Begin global rank 3 STDERR----------\n" +
                         raised("ValueError: bad") + "----------End global rank 3 STDERR----------\n"),
            "3@ failed exception");
  EXPECT_EQ(logged_fates(with_label("[pod/job-worker-1/pytorch] ", raised_by(9, "ValueError: bad"))),
            "9@job-worker-1 failed exception");
  EXPECT_EQ(logged_fates(
                "mpirun noticed that process rank 3 with PID 0 on node gpu1 exited on signal 9 (Killed).\n"),
            "3@gpu1 died killed");
}

TEST(JobLog, OtherPrefixes) {
  for (const std::string_view prefix : {"2026-01-05T10:00:00.5+01:00 stderr F ", "pretrain/0 [default1]:"})
    EXPECT_EQ(logged_fates(with_label(prefix, raised_by(9, "ValueError: bad"))), "9@ failed exception");
}

TEST(JobLog, ALaunchersOwnExceptionIsNoRanks) {
  EXPECT_EQ(
      logged_fates(watchdog_of(0) + "Traceback (most recent call last):\n" +
                   "  File \"torch/distributed/launcher/api.py\", line 1\nKeyError: 7\n" + table_entry(1, 1)),
      "0@gpu0 timed_out collective-timeout");
}

TEST(JobLog, AnErrorMayFollowAProgressBarOnItsLine) {
  EXPECT_EQ(logged_fates(" 45%|##  | 9/20 [00:45<00:55,  5.00s/it]" + raised_by(3, "ValueError: bad")),
            "3@ failed exception");
  EXPECT_EQ(logged_fates(" 45%|##  | 9/20 [00:45<00:55,  5.00s/it]" + watchdog_of(3)),
            "3@ timed_out collective-timeout");
}

TEST(JobLog, CluesComeOnceForEachCauseAndCausesFirst) {
  const TrainingLog log =
      read_job_log(watchdog_of(0) + watchdog_of(1) + "write failed: No space left on device\n");
  Strings clues;
  for (const TrainingError& clue : log.clues) clues.push_back(fmt("{} {}", clue.cause, clue.line));
  EXPECT_EQ(join(clues, ", "), "disk-full 3, collective-timeout 1");
}

/// Takes the next line of any stream that has one, until none has.
std::string interleaved(const Strings& streams, std::mt19937& random) {
  std::vector<std::string_view> rests(streams.begin(), streams.end());
  std::string text;
  while (!rests.empty()) {
    std::string_view& rest = rests[random() % rests.size()];
    text += fmt("{}\n", before(rest, "\n"));
    rest = after(rest, "\n");
    std::erase(rests, "");
  }
  return text;
}

/// What four ranks and their launcher print when `culprit` fails or is killed.
std::string output_of_node(int node, int culprit, bool is_killed, std::mt19937& random) {
  Strings ranks;
  std::string table;
  for (int rank = node * 4; rank < (node + 1) * 4; ++rank) {
    const bool waits = random() % 2 == 0;
    if (rank != culprit) ranks.push_back(waits ? watchdog_of(rank) : raised_by(rank, peer_closed));
    if (rank == culprit && !is_killed) ranks.push_back(raised_by(rank, "ValueError: bad"));
    table += table_entry(rank, rank == culprit && is_killed ? -9 : 1);
  }
  return interleaved(ranks, random) + table;
}

TEST(JobLog, HoweverTheNodesLinesMixOnlyTheCulpritFails) {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    const int culprit = static_cast<int>(random() % 12);
    const bool has_labels = round % 2 == 0;
    const bool is_killed = round % 4 < 2;
    Strings nodes;
    for (int node = 0; node < 3; ++node) {
      nodes.push_back(
          with_label(has_labels ? fmt("{}: ", node) : "", output_of_node(node, culprit, is_killed, random)));
    }
    const std::string text = interleaved(nodes, random);
    size_t blamed = 0;
    for (const LoggedRank& rank : read_job_log(text).ranks) {
      ASSERT_TRUE(rank.host.empty() || rank.host == fmt("gpu{}", rank.rank.value_or(-4) / 4)) << text;
      if (rank.fate != LoggedRank::Fate::failed && rank.fate != LoggedRank::Fate::died) continue;
      ASSERT_EQ(rank.rank, culprit) << text;
      ++blamed;
    }
    // Mixed tables without labels are left unread.
    ASSERT_TRUE(blamed == 1 || (!has_labels && is_killed)) << text;
  }
}

TEST(JobLog, SixteenThousandRanks) {
  constexpr int count = 16384;
  std::string text;
  for (int rank = 0; rank < count; ++rank) text += rank == 9001 ? "" : watchdog_of(rank);
  for (int rank = 0; rank < count; ++rank) text += table_entry(rank, rank == 9001 ? -9 : -6);
  const TrainingLog log = read_job_log(text);
  EXPECT_EQ(log.ranks.size(), size_t{count});
  EXPECT_EQ(log.error.value_or(TrainingError()).rank, 9001);
}

TEST(StepRhythm, IsTheUsualGapAndKnowsWhatWasAnnounced) {
  std::string text;
  for (const int minute : {0, 1, 2, 12, 13})
    text += fmt("2026-01-05T10:{:02}:00Z step {}/900 loss 2.5\n", minute, 10 + minute);
  const health::StepRhythm late = health::rhythm_of(read_job_log(text), 100);
  EXPECT_EQ(late.interval, 60);
  EXPECT_EQ(late.overdue, 40);
  EXPECT_EQ(late.long_task, LongTask::none);
  EXPECT_EQ(health::rhythm_of(read_job_log(text + "step 900/900 loss 2\n"), 100).overdue, 0);
  EXPECT_FALSE(health::rhythm_of(read_job_log(two_steps()), 100).interval);
  text += "saving checkpoint at iteration 23 to /x\n";
  EXPECT_EQ(read_job_log(text).long_task, LongTask::checkpoint);
  EXPECT_EQ(read_job_log(text + "successfully saved checkpoint from iteration 23\n").long_task,
            LongTask::none);
  EXPECT_EQ(read_job_log(text + "Evaluating iter 1/10\n").long_task, LongTask::evaluation);
  EXPECT_EQ(read_job_log(text + "Compiling the model\n").long_task, LongTask::compilation);
  EXPECT_EQ(read_job_log(text + "step 24/900 loss 2\n").long_task, LongTask::none);
}

}  // namespace
}  // namespace muster::job_log_test
