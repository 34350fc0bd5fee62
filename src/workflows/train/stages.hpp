// The work before training: fetching and tokenizing data, fetching code, and staging the image.
#pragma once

#include <vector>

#include "workflows/train/job.hpp"
#include "workflows/train/journal.hpp"

namespace muster::train {

/// Its paths are absolute, or relative to the job's folder.
struct PreparationStage {
  std::string name;
  /// Running them again goes on from where they stopped.
  std::vector<Strings> commands;
  /// What must exist afterwards.
  std::string result;
  /// It only feeds the next stage, so its result may be removed once that has finished.
  bool feeds_next = false;
};

std::vector<PreparationStage> stages_of(const TrainingJob& job);
/// Those that have not finished with these very commands.
std::vector<PreparationStage> unfinished_stages(const TrainingJob& job, const Path& folder);
/// The commands of `muster data fetch` that are yet to run. Only this machine's folders show any as finished.
std::vector<Strings> fetches_of(const TrainingJob& job, const Path& folder);
/// Throws std::runtime_error if its result is not there.
void record_finished(const PreparationStage& stage, const Path& folder);

/// The squashed image that pyxis starts.
std::string image_path(const TrainingJob& job);
/// Throws std::runtime_error if it fails.
void run_stage(const PreparationStage& stage, const Path& folder, Journal& journal);

}  // namespace muster::train
