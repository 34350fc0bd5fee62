// The files that run a job on its platform.
#pragma once

#include <map>

#include "workflows/train/job.hpp"

namespace muster::train {

using JobFiles = std::map<std::string, std::string>;

/// By their paths within `folder`. `extra` are files of the job that its pods need too.
JobFiles job_files(const TrainingJob& job, const JobFiles& extra, const Path& folder);

/// What a scheduler runs.
Strings supervisor_command(const TrainingJob& job, const Path& folder, bool prepare_only);

/// The options of srun that start the job's container; none if it has none. Throws InputError for a path that
/// pyxis cannot mount.
Strings container_options(const TrainingJob& job, const Path& folder);

}  // namespace muster::train
