// What a model costs to train. docs/reference/recipes.md gives the formulas' sources.
#pragma once

#include "workflows/train/job.hpp"

namespace muster::train {

inline constexpr double gib = 1 << 30;

/// Sizes are in bytes, on the fullest GPU.
struct Estimate {
  /// Weights, gradients and the optimizer's state.
  double state = 0;
  double activations = 0;
  /// The CUDA context, NCCL's buffers and what the allocator holds unused.
  double overhead = 0;
  double checkpoint = 0;
  /// These three are zero where the GPU's speed is not known. `mfu` is gpu.mfu, if that is given.
  double likely_mfu = 0;
  double mfu = 0;
  double seconds_per_step = 0;

  double memory() const { return state + activations + overhead; }
};

double parameters_of(const TrainingJob& job);
/// Those that one token meets: without the experts that it is not sent to.
double active_parameters_of(const TrainingJob& job);
/// Zero for a model that is not known.
double flops_per_token_of(const ModelShape& model);
/// For a known model, and a layout with nothing left to choose.
Estimate estimate(const TrainingJob& job, const ParallelLayout& layout);

}  // namespace muster::train
