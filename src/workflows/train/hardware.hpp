// The GPUs that a job is planned for.
#pragma once

#include "workflows/train/scheduler_facts.hpp"

namespace muster::train {

struct GpuType {
  std::string name;
  Hardware hardware;
  /// Of the nodes, for a GPU that comes with only one kind of processor.
  std::string architecture;
};

/// From files/gpus.yaml, by part of a profile's or a GPU's name.
std::optional<GpuType> find_gpu_type(std::string_view name);

/// The NVIDIA GPUs of this machine that this process may use; a count of zero if there are none.
GpuType local_gpus();

/// Fills in the settings about the nodes that are "auto", and nccl.* from the profile. What the scheduler
/// says wins over the profile.
void resolve_hardware(const SchedulerFacts& facts, Settings& settings, Remarks& remarks);

}  // namespace muster::train
