#include "health/parsers/storage/fio_job.hpp"

#include <algorithm>
#include <cmath>

#include "util/byte_size.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health::storage {
namespace {

constexpr size_t most_jobs = 256;
/// fio would take the end of a much longer line for another.
constexpr size_t longest_line = 1000;

bool is_among(std::string_view word, std::string_view list) {
  return contains(fmt(" {} ", list), fmt(" {} ", word));
}

Expected<> is_allowed_option(const std::string& option, std::string value) {
  if (is_among(option, "exec_prerun exec_postrun profile ioscheduler cgroup uid gid"))
    return as_error("acts outside the scratch folder; remove it");
  if (is_among(option, "opendir read_iolog replay_redirect merge_blktrace_file"))
    return as_error("uses files outside the scratch folder; remove it");
  if (is_among(option, "fill_device fill_fs file_append"))
    return as_error("sets no limit to what is written; use size");
  if (option.starts_with("include")) return as_error("is not followed; paste that file in");
  if (option.empty() || !is_made_of(option, "_-"))
    return as_error("must be written as option or option=value");
  if (option == "ioengine" &&
      !is_among(value,
                "sync psync vsync pvsync pvsync2 libaio aio io_uring posixaio mmap splice libcufile falloc "
                "ftruncate filecreate filestat filedelete dircreate dirstat dirdelete")) {
    return as_error("must be one for plain files, such as libaio, io_uring or psync");
  }
  if (option == "description") return {};
  if (option == "filename_format") {
    for (const std::string_view keyword : {"$jobname", "$jobnum", "$filenum"}) {
      while (contains(value, keyword)) value.replace(value.find(keyword), keyword.size(), "x");
    }
  }
  if (contains(value, "$"))
    return as_error("holds a variable, which could differ on the nodes; write its value");
  const bool has_shares = is_among(option, "bssplit random_distribution");
  if (!has_shares && (contains(value, "/") || contains(value, "\\") || contains(value, "..") || value == "-"))
    return as_error("names a place outside the scratch folder; give a plain name, or remove it");
  return {};
}

void set_option(FioJob& job, std::string option, std::string value) {
  static const std::map<std::string, std::string> aliases{
      {"readwrite", "rw"},     {"blocksize", "bs"},      {"timeout", "runtime"},
      {"nr_files", "nrfiles"}, {"fileoffset", "offset"}, {"wait_for_previous", "stonewall"}};
  if (aliases.contains(option)) option = aliases.at(option);
  if (option == "buffered") {
    option = "direct";
    value = value == "0" ? "1" : "0";
  }
  // PATH takes the place of the directory.
  if (option != "directory") job.options[option] = std::move(value);
}

/// The upper end of a size or a range. By kb_base, a "k" of any spelling may be 1024.
std::optional<double> bytes_in(const std::string& value) {
  std::string last = lower(value.substr(value.find_last_of("-:") + 1));
  if (last.starts_with("0x")) return parse_integer(last, 16);
  if (last.size() > 1 && last.ends_with('b')) last.pop_back();
  return parse_byte_size(last);
}

double count_in(const FioJob& job, const std::string& option) {
  return std::max(1.0, bytes_in(job.value(option)).value_or(1));
}

/// What the files of one of its clones take.
std::optional<double> bytes_of(const FioJob& job) {
  double bytes = 0;
  for (const char* option : {"offset", "offset_increment", "size", "filesize", "numjobs", "nrfiles"}) {
    if (job.options.contains(option) && !bytes_in(job.value(option))) return std::nullopt;
  }
  const auto given = [&](const char* option) { return bytes_in(job.value(option)).value_or(0); };
  const auto named = static_cast<double>(split(job.value("filename"), ':').size());
  const double files = std::max(named, count_in(job, "nrfiles"));
  bytes = std::max(given("size"), given("filesize") * files);
  if (bytes == 0) return std::nullopt;
  return bytes + (files * (given("offset") + (given("offset_increment") * (count_in(job, "numjobs") - 1))));
}

/// Jobs with the same key use the same files.
std::string files_key(const FioJob& job) {
  if (job.options.contains("filename")) return job.value("filename");
  const std::string format = job.value("filename_format");
  return format.empty() || contains(format, "$jobname") ? job.name + format : format;
}

class Parser {
 public:
  explicit Parser(const std::string& origin) : origin_(printable(origin)) {}

  void take(std::string_view line) {
    ++line_;
    line = trim(line.substr(0, line.find_first_of(";#")));
    if (line.empty()) return;
    if (line.size() > longest_line ||
        std::ranges::any_of(line, [](char c) { return c != '\t' && (c & 0xE0) == 0; }))
      return complain(line_, fmt("this is not a line of text of at most {} characters", longest_line));
    if (line.starts_with('[')) return start_section(line);
    if (current_ == nullptr) return complain(line_, "an option must follow a [section]");
    const std::string option = lower(trim(before(line, "=")));
    const std::string value(trim(after(line, "=")));
    if (const Expected<> allowed = is_allowed_option(option, value); !allowed && option != "directory")
      return complain(line_, fmt("'{}' {}", printable(line, 80), allowed.error()));
    if (option == "name" && current_ != &globals_) {
      current_->name = value;
      return review_name(value);
    }
    if (!is_among(option, "name description")) set_option(*current_, option, value);
  }

  std::vector<Stage> finish() {
    std::vector<Stage> stages;
    for (auto& [line, job] : jobs_) {
      if (!bytes_of(job)) {
        complain(line,
                 fmt("muster cannot tell how much [{}] writes; give it size or filesize, and write sizes, "
                     "offsets and counts as plain amounts such as 4g",
                     printable(job.name)));
      }
      if (stages.empty() || job.is_on("stonewall")) stages.emplace_back();
      stages.back().push_back(std::move(job));
    }
    if (stages.empty() && problems_.empty())
      problems_.push_back(origin_ + ": it holds no job, such as [read]");
    if (!problems_.empty()) throw InputError(join(problems_, "\n"));
    return stages;
  }

 private:
  void complain(size_t line, const std::string& problem) {
    if (problems_.size() < 50) problems_.push_back(fmt("{}: line {}: {}", origin_, line, problem));
  }

  /// A job's files are named after it.
  void review_name(const std::string& name) {
    if (name.empty() || name.size() > 200 || name.starts_with("global") || name == "-" ||
        contains(name, "..") || name.find_first_of("/\\$:[]") != std::string::npos) {
      complain(line_, "a job's name must be a plain file name");
    }
  }

  void start_section(std::string_view line) {
    if (!line.ends_with(']')) return complain(line_, "the ] is missing");
    const std::string name(trim(line.substr(1, line.size() - 2)));
    current_ = &globals_;
    if (lower(name).starts_with("global")) return;
    if (jobs_.size() == most_jobs)
      throw InputError(fmt("{}: it holds more than {} jobs", origin_, most_jobs));
    review_name(name);
    current_ = &jobs_.emplace_back(line_, FioJob{name, globals_.options}).second;
  }

  std::string origin_;
  size_t line_ = 0;
  FioJob globals_;
  FioJob* current_ = nullptr;
  std::vector<std::pair<size_t, FioJob>> jobs_;
  Strings problems_;
};

}  // namespace

bool FioJob::is_on(const std::string& option) const {
  return options.contains(option) && value(option) != "0";
}

std::string FioJob::value(const std::string& option) const {
  const auto found = options.find(option);
  return found == options.end() ? "" : found->second;
}

std::vector<Stage> parse_job_file(std::string_view text, const std::string& origin) {
  Parser parser(origin);
  for (const std::string_view line : split(text, '\n')) parser.take(line);
  return parser.finish();
}

Footprint footprint_of(const std::vector<Stage>& stages) {
  std::map<std::string, Footprint> by_files;
  for (const Stage& stage : stages) {
    for (const FioJob& job : stage) {
      const double sets = job.options.contains("filename") ? 1 : count_in(job, "numjobs");
      Footprint& own = by_files[files_key(job)];
      own.bytes = std::max(own.bytes, sets * bytes_of(job).value_or(0));
      own.files = std::max(own.files, sets * count_in(job, "nrfiles"));
    }
  }
  Footprint all;
  for (const auto& [key, own] : by_files) all = {all.bytes + own.bytes, all.files + own.files};
  return all;
}

double seconds_of(const Stage& stage) {
  double longest = 0;
  for (const FioJob& job : stage) {
    const auto seconds = [&](const char* option) {
      return parse_duration(job.value(option)).value_or(0s).count();
    };
    if (seconds("runtime") == 0 || job.options.contains("wait_for")) return 0;
    longest = std::max(longest, seconds("startdelay") + seconds("ramp_time") + seconds("runtime"));
  }
  return longest;
}

Stage layout_of(const Stage& stage) {
  Stage layout;
  for (FioJob job : stage) {
    const std::string rw(before(job.value("rw"), ":"));
    const bool reads = !is_among(rw, "write randwrite trim randtrim trimwrite randtrimwrite");
    if (job.is_on("create_on_open") || job.is_on("unlink") || !(reads || job.is_on("overwrite"))) continue;
    // fio lays files out one after another, a block at a time, unless it is told otherwise.
    job.options["create_serialize"] = job.options.contains("filename") ? "1" : "0";
    job.options["create_only"] = "1";
    for (const char* option : {"startdelay", "wait_for", "runtime", "time_based", "ramp_time"})
      job.options.erase(option);
    layout.push_back(std::move(job));
  }
  return layout;
}

std::string text_of(const Stage& stage) {
  std::string text;
  for (FioJob job : stage) {
    job.options.erase("stonewall");
    if (text.empty()) job.options["stonewall"] = "";
    // One result for each job; and threads, since fio's processes would outlive it if it were killed.
    for (const char* option : {"new_group", "group_reporting", "thread"}) job.options[option] = "";
    text += fmt("[{}]\n", job.name);
    for (const auto& [option, value] : job.options)
      text += option + (value.empty() ? "" : "=") + value + "\n";
    text += "\n";
  }
  return text;
}

}  // namespace muster::health::storage
