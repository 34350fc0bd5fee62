// Starting from the weights of another Megatron checkpoint.
#pragma once

#include "workflows/train/job.hpp"

namespace muster::train {

/// Checks training.from_checkpoint where this machine can see it. Megatron's older format loads only under
/// the layout that saved it, so that is fixed in `job.layout`. Returns notes for the user. Throws InputError.
Strings fit_to_starting_checkpoint(TrainingJob& job, const Path& job_folder);

}  // namespace muster::train
