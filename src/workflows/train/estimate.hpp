// What a GPT costs to train. docs/how-to/training.md gives the formulas' sources.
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
  /// Both zero where the GPU's speed is not known.
  double mfu = 0;
  double seconds_per_step = 0;

  double memory() const { return state + activations + overhead; }
};

double parameters_of(const TrainingJob& job);
double flops_per_token_of(const ModelShape& model);
/// For a layout with nothing left to choose.
Estimate estimate(const TrainingJob& job, const ParallelLayout& layout);

}  // namespace muster::train
