// Finding a job's checkpoints, and the one to resume from. Nothing here deletes a file.
#pragma once

#include "workflows/train/job.hpp"

namespace muster::train {

struct Checkpoint {
  int64_t step = 0;
  Path path;
  /// The job could resume from it.
  bool complete = false;
};

/// The latest first. Throws std::runtime_error if the file system does not answer.
std::vector<Checkpoint> list_checkpoints(const Path& checkpoints, CheckpointStyle style);

struct Resume {
  /// Zero to start from nothing.
  int64_t step = 0;
  /// Its name within the folder of checkpoints.
  std::string name;
  /// Those of later steps: half-written, or ones that the user has gone back from.
  Strings later;
};

/// Only reads.
Resume find_resume(const Path& checkpoints, CheckpointStyle style);

/// Moves the later checkpoints into set-aside/, where the framework neither loads nor overwrites them, and
/// points Megatron's tracker file at the right one. Returns where they went. Throws std::runtime_error.
std::string prepare_resume(const Path& checkpoints, CheckpointStyle style, const Resume& resume);

}  // namespace muster::train
