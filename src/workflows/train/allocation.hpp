// Where a job's processes run: what the supervisor needs of Slurm, of pods, or of this machine.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "workflows/train/health.hpp"

namespace muster::train {

/// One start of the training processes.
struct Attempt {
  Strings nodes;
  /// "NAME=VALUE", the same for every process.
  Strings environment;
  std::function<void(std::optional<int> rank, std::string_view line)> print;
  /// Asked several times a second.
  std::function<bool()> should_stop;
};

struct AttemptEnding {
  /// Every process exited with code 0.
  bool clean = false;
  /// The scheduler took this node's pod away, through no fault of the node or the program.
  std::string evicted;
  /// In the order of their ranks.
  Strings nodes;
};

class Allocation {
 public:
  enum class Replacement : uint8_t {
    /// Other nodes are on their way: check again.
    coming,
    /// The scheduler will start the supervisor again, so this one must end.
    restarting,
  };

  virtual ~Allocation() = default;
  /// The same for each of the scheduler's own restarts of one job.
  virtual std::string submission() const = 0;
  /// This machine and its boot. A supervisor that starts again in the same place was killed by its own job,
  /// as for lack of memory, and not by a fault of the node.
  virtual std::string place() const { return ""; }
  /// The user or the scheduler is ending the job.
  virtual bool cancelled() const;

  /// Of every node that the job holds, spares too, but those in `excluded`. Throws std::runtime_error.
  virtual std::vector<Health> check(const Strings& excluded) = 0;
  /// Returns when no process is left.
  virtual AttemptEnding train(const Attempt& attempt) = 0;
  /// The command that diagnoses the running attempt and writes JSON. It takes files, --passive and --watch.
  virtual Strings diagnose_command() const = 0;
  /// That command may reach the nodes through their agents: see observe.hpp. This takes a line of its
  /// standard error, and gives whether that was meant for an agent.
  virtual bool pass_to_agent(std::string_view /*line*/) { return false; }
  /// What has come for its standard input since the last call.
  virtual std::string take_answers_of_agents() { return ""; }
  /// On a cloud a name outlives its machine. This gives those of the nodes that need not be excluded, since
  /// the job will not meet the same machine again, each with the reason.
  virtual std::map<std::string, std::string> renew(const Strings& /*excluded*/) { return {}; }
  /// Has the scheduler give the job other nodes than these. Only Slurm and Kubernetes can. Throws
  /// std::runtime_error.
  virtual Replacement replace(const Strings& excluded) = 0;
  /// The supervisor's last call.
  virtual void leave(int /*exit_code*/) {}
};

/// Kubeflow's operator replaces a pod that exits with a code above 128.
inline constexpr int replace_pod_exit_code = 129;

/// Within an allocation, on its batch host.
std::unique_ptr<Allocation> slurm_allocation(const TrainingJob& job, const Path& plan);
/// This machine, and the agents that the other nodes of a Kubernetes or Azure ML job run.
std::unique_ptr<Allocation> agent_allocation(const TrainingJob& job, const Path& plan, const Path& folder);

}  // namespace muster::train
