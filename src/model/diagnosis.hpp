// The answer to "why is this job hung, dead or slow?".
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "util/text.hpp"

namespace muster::inline model {

/// A job that is `slow` still makes progress. A job that has finished well is `healthy`.
enum class JobHealth : uint8_t { unknown, healthy, slow, hung, failed };
constexpr auto names_of(JobHealth /*tag*/) {
  return std::array{"unknown", "healthy", "slow", "hung", "failed"};
}

/// Only `machine` ever takes a node out of service.
enum class Blame : uint8_t { unknown, job, machine };
constexpr auto names_of(Blame /*tag*/) { return std::array{"unknown", "job", "machine"}; }

/// A rank that the others wait for or that failed first, or else a node whose ranks are not known.
struct Culprit {
  /// The global rank.
  std::optional<int> rank;
  std::string node;
  std::optional<int> pid;
  /// A part of the node, such as "gpu1", "mlx5_0:1" or "/data".
  std::string component;
  Blame blame = Blame::unknown;
  /// A stable word, such as "stuck-io". docs/how-to/diagnosis.md lists them.
  std::string cause;
  /// What it did or did not do. It follows "rank 137 on gpu018" in a sentence.
  std::string message;
  Strings evidence;
};

/// `unseen` is a rank of which no source says anything.
enum class RankRole : uint8_t { unseen, running, waiting, ended, candidate, culprit };
constexpr auto names_of(RankRole /*tag*/) {
  return std::array{"unseen", "running", "waiting", "ended", "candidate", "culprit"};
}

struct RankSummary {
  int rank = 0;
  std::string node;
  RankRole role = RankRole::unseen;
};

/// Some ranks wait in one operation for others. `awaited` is empty if the evidence does not say for whom.
struct Wait {
  std::vector<int> waiting;
  std::vector<int> awaited;
  /// Such as "all_reduce 20214 of the data-parallel group".
  std::string operation;
};

/// Evidence that a diagnosis had to do without.
struct MissingSource {
  /// "scheduler", "log", "processes", "stacks", "gpu-activity", "node-checks", "flight-recorder" or "ras".
  std::string source;
  std::string reason;
  /// How to have it next time.
  std::string remedy;
};

struct Diagnosis {
  /// What the user called the job; empty for files and for the processes of some machines.
  std::string job;
  JobHealth health = JobHealth::unknown;
  /// The answer in one sentence.
  std::string summary;
  /// A rank is dead or the ranks are deadlocked, so waiting longer cannot help.
  bool cannot_recover = false;
  /// The failure is of a kind that may not recur if the job is started again on the same nodes.
  bool transient = false;
  std::vector<Culprit> culprits;
  /// Those that the evidence leaves in question, where it does not single anyone out.
  std::vector<Culprit> candidates;
  /// Every rank of the job, in order.
  std::vector<RankSummary> ranks;
  std::vector<Wait> waits;
  std::vector<MissingSource> missing;
};

}  // namespace muster::inline model
