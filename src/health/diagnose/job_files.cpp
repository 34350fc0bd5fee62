// Tells a job's logs, dumps and RAS reports apart, and reads them.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "health/check/folder_search.hpp"
#include "health/diagnose/diagnose.hpp"
#include "health/parsers/job/training_log.hpp"
#include "health/parsers/nccl/ras.hpp"
#include "health/parsers/recorder/recorder_dump.hpp"
#include "util/format.hpp"
#include "util/parallel.hpp"

namespace muster::health {
namespace {

constexpr size_t most_text_report_bytes = size_t{64} << 20;
/// The finished operations that are kept of all dumps together, and of each one at the least and at the most.
constexpr size_t operations_kept = 2'000'000;
constexpr size_t least_kept_of_a_dump = 128;
constexpr size_t most_kept_of_a_dump = 4096;

struct JobFile {
  std::string path;
  /// The user named this very file, so it is an error if it cannot be read.
  bool is_named = false;
  double written = 0;
  std::optional<TrainingLog> log;
  std::optional<RecorderDump> dump;
  std::vector<RasReport> ras;
  std::optional<MissingSource> problem;
};

bool is_named_like_a_log(std::string_view path) {
  const std::string name = lower(base_name(path));
  return contains(name, ".log") || contains(name, ".out") || contains(name, ".err");
}

/// A dump that is empty or cut short is common, and tells something of its rank. So it is only noted.
void read_dump(JobFile& file, const Expected<std::string>& bytes, size_t kept) {
  const std::optional<int> rank = rank_in_dump_name(file.path);
  if (!rank && !file.is_named) return;
  if (!rank) {
    throw InputError(
        fmt("{}: a dump does not record its rank, so its name must end in its rank, as in trace_rank_3",
            printable(file.path)));
  }
  Expected<RecorderDump> dump =
      bytes.and_then([&](const std::string& all) { return read_recorder_dump(all, kept); });
  if (!dump) {
    file.problem = {"flight-recorder", fmt("{}: {}", printable(file.path), dump.error())};
    return;
  }
  dump->rank = *rank;
  dump->source = printable(file.path);
  dump->written = file.written;
  file.dump = std::move(*dump);
}

void read_text(JobFile& file, size_t kept) {
  TextInput input(file.path);
  if (looks_like_recorder_dump(input.head()))
    return read_dump(file, input.read_all(most_text_report_bytes), kept);
  const bool is_log = is_training_log(input.head());
  if (is_ras_report(input.head())) {
    const std::string text = input.read_all(most_text_report_bytes);
    try {
      file.ras = read_ras_reports(text);
    } catch (const InputError& error) {
      throw InputError(fmt("{}: {}", input.name(), error.what()));
    }
    for (RasReport& report : file.ras) report.source = input.name();
    if (!is_log) return;
    // A job's script may have printed the report into its log.
    TrainingLogReader reader;
    for (const std::string_view line : split(text, '\n')) reader.feed(line);
    file.log = finish_training_log(std::move(reader), file.path);
  } else if (file.is_named || is_log || is_named_like_a_log(file.path)) {
    file.log = read_training_log(input, file.path);
  }
}

void read_job_file(JobFile& file, size_t kept) try {
  struct stat status{};
  if (file.path == "-" || stat(file.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return read_text(file, kept);
  file.written =
      static_cast<double>(status.st_mtim.tv_sec) + (static_cast<double>(status.st_mtim.tv_nsec) / 1e9);
  std::array<char, 2> head{};
  const Fd fd(open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
  const bool is_pickle =
      read(fd.get(), head.data(), head.size()) == 2 && looks_like_recorder_dump({head.data(), head.size()});
  const bool is_empty_dump =
      status.st_size == 0 && !is_named_like_a_log(file.path) && rank_in_dump_name(file.path);
  if (!is_pickle && !is_empty_dump) return read_text(file, kept);
  if (!file.is_named && !rank_in_dump_name(file.path)) return;
  read_dump(file, read_file(file.path, most_dump_bytes).map_error(&SystemError::message), kept);
} catch (const InputError& error) {
  // A folder also holds checkpoints, code and plots.
  if (file.is_named || is_named_like_a_log(file.path)) file.problem = {"log", error.what()};
}

std::vector<JobFile> list_job_files(const Strings& paths, JobEvidence& evidence) {
  std::vector<JobFile> files;
  FolderSearch search;
  for (const std::string& path : paths) {
    if (!is_folder(path)) {
      files.push_back({path, true});
      continue;
    }
    std::vector<Result<Path>> found = search.files_under(Path(path));
    // PyTorch's default place, in a folder that is a home.
    if (const Path cache = Path(path) / ".cache/torch"; is_folder(cache.str()))
      std::ranges::move(search.files_under(cache), std::back_inserter(found));
    for (const Result<Path>& file : found) {
      if (file) {
        files.push_back({file->str()});
      } else {
        evidence.missing.push_back({"log", file.error().message(), ""});
      }
    }
  }
  return files;
}

/// Of several dumps of one rank, the latest counts.
void add_dumps(std::vector<JobFile>& files, JobEvidence& evidence) {
  const auto age = [](const RecorderDump& dump) {
    return std::pair(dump.operations.empty() ? dump.written : dump.operations.back().issued, dump.written);
  };
  std::map<int, RecorderDump> by_rank;
  for (RecorderDump& dump : evidence.dumps) by_rank[dump.rank] = std::move(dump);
  for (JobFile& file : files) {
    if (!file.dump) continue;
    const auto known = by_rank.find(file.dump->rank);
    if (known == by_rank.end() || age(known->second) < age(*file.dump))
      by_rank[file.dump->rank] = std::move(*file.dump);
  }
  evidence.dumps.clear();
  for (auto& [rank, dump] : by_rank) evidence.dumps.push_back(std::move(dump));
}

}  // namespace

void read_job_files(const Strings& paths, JobEvidence& evidence) {
  std::vector<JobFile> files = list_job_files(paths, evidence);
  const size_t kept = std::clamp(operations_kept / std::max<size_t>(1, files.size()), least_kept_of_a_dump,
                                 most_kept_of_a_dump);
  // Twice as many threads as cores keep them busy while files come from the disk.
  at_once(files.size(), std::min(16U, 2 * std::thread::hardware_concurrency()),
          [&](size_t i) { read_job_file(files[i], kept); });

  const bool has_anything = std::ranges::any_of(
      files, [](const JobFile& file) { return file.log || file.dump || !file.ras.empty(); });
  std::map<std::string, Strings> reasons;
  for (const JobFile& file : files) {
    if (!file.problem) continue;
    if (file.is_named && (file.problem->source == "log" || !has_anything))
      throw InputError(file.problem->reason);
    reasons[file.problem->source].push_back(file.problem->reason);
  }
  for (const auto& [source, all] : reasons) {
    const char* remedy = source == "log" ? "" : "A rank that is killed while it dumps leaves such a file.";
    evidence.missing.push_back({source, join_some(all, 3), remedy});
  }
  add_dumps(files, evidence);
  std::ranges::stable_sort(files, {}, &JobFile::written);
  for (JobFile& file : files) {
    if (file.log) evidence.logs.push_back(std::move(*file.log));
    std::ranges::move(file.ras, std::back_inserter(evidence.ras));
  }
}

}  // namespace muster::health
