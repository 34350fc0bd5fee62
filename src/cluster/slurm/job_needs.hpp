// What Slurm can tell the planner of a job, and how a job gets another machine on a cloud.
#pragma once

#include <optional>
#include <vector>

#include "util/clock.hpp"
#include "util/text.hpp"

namespace muster::cluster {

struct PartitionNode {
  std::string name;
  int gpus = 0;
  /// The type in its generic resource, such as "h100"; may be empty.
  std::string gpu_type;
};

struct Partition {
  std::string name;
  bool is_default = false;
  std::vector<PartitionNode> nodes;
};

/// Reads what sinfo_command() prints.
std::vector<Partition> parse_partitions(std::string_view text);
/// None if Slurm does not answer within a few seconds.
std::vector<Partition> slurm_partitions_if_possible();

struct SlurmMachine {
  /// As uname gives it. Empty for a node that has not registered.
  std::string architecture;
  /// Power saving deletes it, and makes another machine of the same name when a job wants one.
  bool cloud = false;
  /// It gets no new job.
  bool held = false;
};

/// Reads what `scontrol show node` prints.
SlurmMachine parse_slurm_machine(std::string_view text);
/// Nothing is known of it if Slurm does not answer within a few seconds.
SlurmMachine slurm_machine_if_possible(const std::string& node);

/// Has a cloud node deleted once its jobs have ended. False if Slurm refuses, as it does to ordinary users.
bool power_down_when_idle(const std::string& node, const std::string& reason);
/// How long a node stays idle before power saving takes it; none if it never does.
std::optional<Seconds> slurm_suspend_time();
/// Keeps a pending job from starting for this long. Throws SchedulerUnavailable.
void delay_job(const std::string& id, Seconds delay);

}  // namespace muster::cluster
