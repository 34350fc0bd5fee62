// Dividing a model and its batch among GPUs.
#pragma once

#include "workflows/train/job.hpp"

namespace muster::train {

/// Fills in what the job leaves open with the fastest choice that fits. For a model that cannot be estimated,
/// the job must give the layout. Throws InputError, saying what would work, if there is none.
ParallelLayout choose_layout(const TrainingJob& job);
void record_layout(const ParallelLayout& layout, Settings& settings);

}  // namespace muster::train
