// Keeping only a job's latest checkpoints, and whether those fit on its storage.
#pragma once

#include <future>

#include "model/job_site.hpp"
#include "workflows/train/job.hpp"
#include "workflows/train/journal.hpp"

namespace muster::train {

/// In the job's folder. It names the checkpoints that are never deleted, one on each line.
inline constexpr const char* protected_list_name = "keep-checkpoints.txt";
inline constexpr int64_t usual_checkpoints_kept = 3;

/// Writes the list if the folder has none, with every checkpoint that is there, since whoever made those was
/// not told that any would be deleted. Gives their names.
Strings protect_earlier_checkpoints(const TrainingJob& job, const Path& folder);

/// Those that are older than the latest complete ones, and not on the list. Throws std::runtime_error.
std::vector<Path> surplus_checkpoints(const TrainingJob& job, const Path& folder);

/// Deletes surplus checkpoints while a job trains. It works on another thread, since terabytes take minutes.
class CheckpointPruner {
 public:
  CheckpointPruner(const TrainingJob& job, Path folder, Journal& journal);

  /// To be called often. It never waits.
  void poll();
  /// Waits for a last round.
  void finish();

 private:
  void start();
  void report();

  const TrainingJob& job_;
  Path folder_;
  Journal& journal_;
  Instant due_;
  std::future<Strings> deleted_;
  std::string last_error_;
};

/// The most checkpoints that a job has at once, counting the one that is being written.
int64_t most_checkpoints(const TrainingJob& job, int64_t from_step = 0);
/// What a plan says of them, such as "muster keeps the latest 3, so 8 TiB at most".
std::string describe_retention(const TrainingJob& job, double checkpoint_bytes);

struct StorageRoom {
  double bytes = 0;
  /// Such as "the claim 'lustre' holds".
  std::string where;
  /// How to get more.
  std::string remedy;
};

/// The free space where this folder is or will be; none if that cannot be told.
std::optional<StorageRoom> room_in_folder(const Path& folder);
/// Throws InputError if the checkpoints that are yet to come need more. Those that `folder` has are taken
/// into account, if it is not empty.
void require_room(const TrainingJob& job, double checkpoint_bytes, const StorageRoom& room,
                  const Path& folder);

}  // namespace muster::train
