#include "workflows/train/retention.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "util/byte_size.hpp"
#include "util/folders.hpp"
#include "util/interrupt.hpp"
#include "workflows/train/checkpoints.hpp"

namespace muster::train {
namespace {

constexpr Seconds pruning_interval = 10s;

/// None if the folder has no list yet.
std::optional<Strings> read_protected(const Path& folder) {
  const auto text = (folder / protected_list_name).read();
  if (!text && text.error().absent()) return std::nullopt;
  if (!text) throw std::runtime_error("cannot read " + text.error().message());
  Strings names;
  for (const std::string_view line : split(without_bom(*text), '\n')) {
    std::string_view name = trim(before(line, "#"));
    while (name.ends_with('/')) name.remove_suffix(1);
    names.emplace_back(base_name(name));
  }
  return names;
}

/// Those that muster may delete in time, the latest first. A link leads to something that is not the job's.
std::vector<Checkpoint> deletable_among(std::vector<Checkpoint> checkpoints, const Path& folder) {
  const std::optional<Strings> kept = read_protected(folder);
  std::erase_if(checkpoints, [&](const Checkpoint& own) {
    return !kept || contains(*kept, own.path.name()) || std::filesystem::is_symlink(own.path.str());
  });
  return checkpoints;
}

void delete_checkpoint(const Path& checkpoint) {
  // What marks it as complete goes first, so that a half-deleted one is never resumed from.
  std::error_code ignored;
  for (const char* mark : {"complete", ".metadata"})
    std::filesystem::remove((checkpoint / mark).str(), ignored);
  std::filesystem::remove_all(checkpoint.str());
}

}  // namespace

Strings protect_earlier_checkpoints(const TrainingJob& job, const Path& folder) {
  if (job.keep_checkpoints == 0 || read_protected(folder)) return {};
  Strings names;
  for (const Checkpoint& own : list_checkpoints(folder / "checkpoints", job.checkpoints))
    names.push_back(own.path.name());
  std::string text = "# muster never deletes the checkpoints that are named here, one on each line.\n";
  for (const std::string& name : names) text += name + "\n";
  write_file(folder / protected_list_name, text);
  return names;
}

std::vector<Path> surplus_checkpoints(const TrainingJob& job, const Path& folder) {
  if (job.keep_checkpoints == 0) return {};
  std::vector<Checkpoint> older;
  int64_t complete = 0;
  int64_t last_kept = 0;
  for (const Checkpoint& own : list_checkpoints(folder / "checkpoints", job.checkpoints)) {
    if (complete == job.keep_checkpoints) {
      if (own.step < last_kept) older.push_back(own);
    } else if (own.complete && own.step != last_kept) {
      ++complete;
      last_kept = own.step;
    }
  }
  std::vector<Path> surplus;
  for (const Checkpoint& own : deletable_among(std::move(older), folder)) surplus.push_back(own.path);
  return surplus;
}

CheckpointPruner::CheckpointPruner(const TrainingJob& job, Path folder, Journal& journal)
    : job_(job), folder_(std::move(folder)), journal_(journal), due_(steady_now()) {
  if (const Strings earlier = protect_earlier_checkpoints(job_, folder_); !earlier.empty()) {
    journal_.event("retention", fmt("only the latest {} new checkpoints are kept; {} will stay, as {} says",
                                    job_.keep_checkpoints, join_some(earlier, 5), protected_list_name));
  }
}

void CheckpointPruner::start() {
  deleted_ = std::async(std::launch::async, [this] {
    Strings names;
    for (const Path& checkpoint : surplus_checkpoints(job_, folder_)) {
      if (interrupted()) break;
      delete_checkpoint(checkpoint);
      names.push_back(checkpoint.name());
    }
    return names;
  });
}

void CheckpointPruner::report() {
  try {
    if (const Strings names = deleted_.get(); !names.empty())
      journal_.event("retention",
                     fmt("deleted {}, since {} later and complete", join_some(names, 20),
                         job_.keep_checkpoints == 1 ? "one is" : fmt("{} are", job_.keep_checkpoints)));
  } catch (const std::runtime_error& error) {
    if (std::exchange(last_error_, error.what()) != error.what())
      journal_.event("retention", "older checkpoints stay: " + last_error_);
  }
  due_ = steady_now() + pruning_interval;
}

void CheckpointPruner::poll() {
  if (!deleted_.valid()) {
    if (job_.keep_checkpoints > 0 && steady_now() >= due_) start();
  } else if (deleted_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    report();
  }
}

void CheckpointPruner::finish() {
  if (deleted_.valid()) report();
  start();
  report();
}

int64_t most_checkpoints(const TrainingJob& job, int64_t from_step) {
  const int64_t saves = (std::max<int64_t>(job.steps - from_step, 0) + job.save_every - 1) / job.save_every;
  return job.keep_checkpoints == 0 ? saves : std::min(saves, job.keep_checkpoints + 1);
}

std::string describe_retention(const TrainingJob& job, double checkpoint_bytes) {
  const std::string most = byte_size_text(checkpoint_bytes * static_cast<double>(most_checkpoints(job)));
  if (job.keep_checkpoints == 0) return fmt("muster deletes none, so {} in all", most);
  return fmt("muster keeps the latest {}, so {} at most", job.keep_checkpoints, most);
}

std::optional<StorageRoom> room_in_folder(const Path& folder) {
  Path existing = folder / "checkpoints";
  while (!existing.exists() && existing.str().size() > 1) existing = existing.parent();
  struct statvfs disk{};
  if (statvfs(existing.str().c_str(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return StorageRoom{static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize),
                     fmt("the free space of {} is", printable(existing.str())),
                     "choose a larger disk with -o"};
}

void require_room(const TrainingJob& job, double checkpoint_bytes, const StorageRoom& room,
                  const Path& folder) {
  int64_t coming = most_checkpoints(job);
  if (!folder.str().empty()) {
    const Path own = folder / "checkpoints";
    coming = most_checkpoints(job, find_resume(own, job.checkpoints).step);
    // Each that is deleted makes room for a new one.
    std::vector<Checkpoint> replaced = deletable_among(list_checkpoints(own, job.checkpoints), folder);
    std::erase_if(replaced, [](const Checkpoint& each) { return !each.complete; });
    if (job.keep_checkpoints > 0)
      coming = std::min(coming, std::max<int64_t>(job.keep_checkpoints + 1 - std::ssize(replaced), 1));
  }
  const double needed = checkpoint_bytes * static_cast<double>(coming);
  if (needed <= room.bytes) return;
  const auto fitting = static_cast<int64_t>(room.bytes / checkpoint_bytes);
  throw InputError(
      fmt("the checkpoints do not fit: {} of {} need {}, and {} {}. To fix that, {}{}; if the job will have "
          "more room than that, add --set training.disk_space=SIZE",
          coming, byte_size_text(checkpoint_bytes), byte_size_text(needed), room.where,
          byte_size_text(room.bytes), room.remedy,
          fitting > 1 ? fmt(", or add --set training.keep_checkpoints={}", fitting - 1) : ""));
}

}  // namespace muster::train
