#include "workflows/train/checkpoints.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "util/clock.hpp"
#include "util/folders.hpp"

namespace muster::train {
namespace {

constexpr const char* tracker_name = "latest_checkpointed_iteration.txt";

/// A file system that does not answer must not make a checkpoint look broken.
[[noreturn]] void cannot_read(const Path& path) {
  throw std::runtime_error("cannot tell whether a checkpoint is complete: " +
                           SystemError{errno, path.str()}.message());
}

off_t size_of(const Path& file) {
  struct stat status{};
  if (stat(file.str().c_str(), &status) == 0) return status.st_size;
  if (errno != ENOENT && errno != ENOTDIR) cannot_read(file);
  return -1;
}

/// torch.save writes a zip archive, whose last 22 bytes are written last.
bool is_whole_archive(const Path& file) {
  constexpr off_t end_record = 22;
  const off_t size = size_of(file);
  if (size < end_record) return false;
  const Fd fd(open(file.str().c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4> mark{};
  if (!fd || pread(fd.get(), mark.data(), mark.size(), size - end_record) < 0) cannot_read(file);
  return mark == std::array<char, 4>{'P', 'K', 5, 6};
}

/// PyTorch's distributed checkpoint gets its .metadata once every rank has written its shard.
bool has_all_shards(const Path& folder) { return size_of(folder / ".metadata") > 0; }

/// Megatron's older format does not say how many ranks it has, so only the tracker can vouch for it.
bool is_whole_megatron(const Path& folder, bool vouched) {
  const std::vector<Path> ranks = folder.children("mp_rank_");
  if (ranks.empty()) return has_all_shards(folder) && (vouched || size_of(folder / "metadata.json") > 0);
  return vouched && std::ranges::all_of(ranks, [](const Path& rank) {
           const std::vector<Path> files = rank.children();
           const auto sound = [](const Path& file) {
             return !file.name().ends_with(".pt") || is_whole_archive(file);
           };
           return !files.empty() && std::ranges::all_of(files, sound);
         });
}

/// "iter_0000100", "ep0-ba100", "ep0-ba100-rank0.pt" or "step-100".
std::optional<int64_t> step_of(std::string_view name, CheckpointStyle style) {
  if (style == CheckpointStyle::megatron)
    return name.starts_with("iter_") ? parse_integer(name.substr(5)) : std::nullopt;
  if (style == CheckpointStyle::steps)
    return name.starts_with("step-") ? parse_integer(name.substr(5)) : std::nullopt;
  return name.starts_with("ep") ? parse_integer(before(after(name, "-ba"), "-rank0.pt")) : std::nullopt;
}

std::string read_tracker(const Path& checkpoints) {
  const auto text = (checkpoints / tracker_name).read();
  if (!text && !text.error().absent()) throw std::runtime_error("cannot read " + text.error().message());
  return text.value_or("");
}

/// With `until_complete`, those before the latest complete one are not looked into.
std::vector<Checkpoint> find_checkpoints(const Path& checkpoints, CheckpointStyle style,
                                         bool until_complete) {
  if (access(checkpoints.str().c_str(), R_OK | X_OK) != 0 && errno != ENOENT) cannot_read(checkpoints);
  std::vector<Checkpoint> found;
  for (const Path& entry : checkpoints.children()) {
    if (const auto step = step_of(entry.name(), style); step > 0) found.push_back({*step, entry});
  }
  std::ranges::stable_sort(found, std::greater(), &Checkpoint::step);
  const std::string tracker = style == CheckpointStyle::megatron ? read_tracker(checkpoints) : "";
  const auto tracked = parse_integer(tracker);

  for (auto& [step, path, complete] : found) {
    if (style == CheckpointStyle::megatron) {
      // A kill while the tracker is rewritten leaves it empty. A later checkpoint then vouches for an earlier
      // one.
      const bool vouched = tracked ? step <= *tracked : step < found.front().step;
      complete = tracker != "release" && step <= tracked.value_or(step) && is_whole_megatron(path, vouched);
    } else if (style == CheckpointStyle::composer) {
      complete = path.name().ends_with(".pt") ? is_whole_archive(path) : has_all_shards(path);
    } else {
      complete = size_of(path / "complete") >= 0;
    }
    if (complete && until_complete) break;
  }
  return found;
}

}  // namespace

std::vector<Checkpoint> list_checkpoints(const Path& checkpoints, CheckpointStyle style) {
  return find_checkpoints(checkpoints, style, false);
}

Resume find_resume(const Path& checkpoints, CheckpointStyle style) {
  Resume resume;
  for (const Checkpoint& own : find_checkpoints(checkpoints, style, true)) {
    if (own.complete) return {own.step, own.path.name(), std::move(resume.later)};
    resume.later.push_back(own.path.name());
  }
  return resume;
}

std::string prepare_resume(const Path& checkpoints, CheckpointStyle style, const Resume& resume) {
  make_folder(checkpoints);
  Strings moving = resume.later;
  const Path tracker = checkpoints / tracker_name;
  const bool tracks = style == CheckpointStyle::megatron && read_tracker(checkpoints) != "release";
  if (tracks && resume.step > 0 && parse_integer(tracker.text()) != resume.step)
    write_file(tracker, std::to_string(resume.step));
  if (tracks && resume.step == 0 && tracker.exists()) moving.emplace_back(tracker_name);
  // A program of the user's may know more of its checkpoints than we do.
  if (moving.empty() || style == CheckpointStyle::steps) return "";

  std::string stamp = iso_time(wall_seconds());
  std::erase(stamp, ':');
  Path aside = checkpoints / "set-aside" / stamp;
  for (int i = 2; aside.exists(); ++i) aside = checkpoints / "set-aside" / fmt("{}-{}", stamp, i);
  make_folder(aside);
  for (const std::string& name : moving) {
    if (rename((checkpoints / name).str().c_str(), (aside / name).str().c_str()) != 0)
      throw std::runtime_error("cannot set aside " +
                               SystemError{errno, (checkpoints / name).str()}.message());
  }
  return aside.str();
}

}  // namespace muster::train
