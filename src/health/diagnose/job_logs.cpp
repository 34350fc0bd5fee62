#include "health/diagnose/job_logs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "health/parsers/job/training_log.hpp"
#include "util/console.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/parallel.hpp"

namespace muster::health {
namespace {

/// Of a running job's log, its start tells the settings and this much of its end the rest.
constexpr size_t live_log_bytes = size_t{32} << 20;
constexpr size_t most_pod_logs = 256;
constexpr size_t pod_logs_at_once = 16;
constexpr size_t most_refreshed_pods = 4;
/// A job that still takes steps this long after one of its pods has failed has got over it.
constexpr double recovery_seconds = 10;

struct LogStatus {
  size_t size = 0;
  double written = 0;
};

/// None for what is no regular file, which may never end.
std::optional<LogStatus> status_of_log(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // NFS may answer from its cache until the file is opened.
  if (const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)); file) fstat(file.get(), &status);
  return LogStatus{static_cast<size_t>(status.st_size), static_cast<double>(status.st_mtime)};
}

/// Jobs that give their logs one name overwrite each other's.
bool is_of_a_later_job(const std::string& path, const LogStatus& status, const cluster::JobRecord& job) {
  // Processes may write until they have been killed, and the file server's clock may differ.
  constexpr double lateness = 300;
  return job.account.ended > 0 && status.written > job.account.ended + lateness &&
         !contains(base_name(path), job.id);
}

/// Throws InputError.
TrainingLog read_live_log(const std::string& path) {
  TextInput input(path);
  TrainingLogReader reader;
  const auto feed = [&](std::string_view line) { reader.feed(line); };
  std::string_view start = input.next_lines();
  if (start.ends_with('\n')) start.remove_suffix(1);
  for (const std::string_view line : split(start, '\n')) feed(line);
  const bool shortened = input.skip_to_last(live_log_bytes);
  input.each_line(feed);
  TrainingLog log = finish_training_log(std::move(reader), path);
  if (shortened) log.name += " (without its middle)";
  return log;
}

/// A log that has just gained a step is fresh, whatever its own clock says.
void replace_log(TrainingLog& log, TrainingLog latest) {
  const auto last_step = [](const TrainingLog& of) { return of.steps.empty() ? -1 : of.steps.back().step; };
  if (last_step(latest) != last_step(log)) latest.least_age = 0;
  log = std::move(latest);
}

/// Forgets the pods that failed and were replaced, and with them their logs.
void drop_overcome_failures(const std::vector<cluster::JobContainer>& containers,
                            std::vector<Expected<TrainingLog>>& logs, SchedulerAccount& account) {
  double latest_step = 0;
  for (const Expected<TrainingLog>& log : logs) {
    if (log && !log->steps.empty()) latest_step = std::max(latest_step, log->steps.back().time);
  }
  const auto is_overcome = [&](double time) { return time > 0 && time + recovery_seconds < latest_step; };
  std::erase_if(account.failures, [&](const auto& failure) { return is_overcome(failure.time); });
  for (size_t i = 0; i < logs.size(); ++i) {
    const cluster::JobContainer& container = containers[i];
    const bool replaced = is_overcome(parse_iso_time(container.finished).value_or(0)) && !container.restarted;
    if (container.failed && (replaced || account.phase == SchedulerAccount::Phase::completed))
      logs[i] = as_error(std::string());
  }
}

}  // namespace

JobLogs::JobLogs(JobEvidence& evidence) : evidence_(evidence) {
  for (const TrainingLog& log : evidence.logs) {
    const auto status = status_of_log(log.name);
    sources_.push_back(status ? Source{.path = log.name, .size = status->size} : Source());
  }
}

void JobLogs::add_those_of(const cluster::JobRecord& job, Seconds timeout) {
  job_ = job;
  timeout_ = timeout;
  for (const std::string& path : job.log_files) add_file(path);
  add_pods();
}

void JobLogs::add_file(const std::string& path) try {
  const std::string real = Path(path).resolved().str();
  const auto is_named = [&](const Source& source) { return Path(source.path).resolved().str() == real; };
  if (path == "/dev/null" || std::ranges::any_of(sources_, is_named)) return;
  const auto status = status_of_log(path);
  if (!status) throw InputError(printable(path) + " is not a file on this machine");
  if (is_of_a_later_job(path, *status, job_))
    throw InputError(printable(path) + " was written after the job had ended, perhaps by another");
  if (job_.account.phase == SchedulerAccount::Phase::running) {
    evidence_.logs.push_back(read_live_log(path));
  } else {
    TextInput input(path);
    evidence_.logs.push_back(read_training_log(input, path));
  }
  sources_.push_back({.path = path, .size = status->size});
} catch (const InputError& error) {
  evidence_.missing.push_back({"log", error.what(), "Give the job's log as a PATH."});
}

void JobLogs::add_pods() {
  std::vector<cluster::JobContainer> wanted = job_.containers;
  std::erase_if(wanted, [](const cluster::JobContainer& container) {
    const bool has_run = container.running || !container.part.exit_code.empty();
    const bool ended_its_pod = container.failed && container.part.state != "Running";
    return !has_run || (!container.is_main && !ended_its_pod);
  });
  // Past the limit, those that failed are kept, and the last, which is where Megatron reports its steps.
  const size_t all = wanted.size();
  if (all > most_pod_logs) {
    std::ranges::stable_sort(wanted, [](const auto& left, const auto& right) {
      return left.failed != right.failed ? left.failed : !left.failed && natural_less(left.pod, right.pod);
    });
    wanted.erase(wanted.begin() + most_pod_logs - 1, wanted.end() - 1);
  }
  std::vector<Expected<TrainingLog>> logs(wanted.size());
  const Instant deadline = steady_now() + (3 * timeout_);
  at_once(wanted.size(), pod_logs_at_once, [&](size_t index) {
    logs[index] = read_pod_log(job_, wanted[index], std::min(timeout_, deadline - steady_now()));
  });
  if (evidence_.scheduler) drop_overcome_failures(wanted, logs, *evidence_.scheduler);

  Strings unread;
  for (size_t i = 0; i < logs.size(); ++i) {
    if (logs[i]) {
      evidence_.logs.push_back(std::move(*logs[i]));
      sources_.push_back({.container = wanted[i]});
    } else if (!logs[i].error().empty()) {
      unread.push_back(fmt("{}: {}", wanted[i].pod, logs[i].error()));
    }
  }
  if (all > wanted.size()) unread.push_back(fmt("only {} of {} pods' logs were read", wanted.size(), all));
  if (!unread.empty())
    evidence_.missing.push_back(
        {"log", join_some(unread, 2), "Save the pods' logs, and give them as PATHs."});
}

void JobLogs::refresh_file(Source& source, TrainingLog& log) try {
  const auto status = status_of_log(source.path);
  if (!status) return;
  log.untouched = std::max(0.0, wall_seconds() - status->written);
  if (status->size == source.size) return;
  replace_log(log, read_live_log(source.path));
  source.size = status->size;
} catch (const InputError& error) {
  debug_log(error.what());
}

void JobLogs::refresh() {
  std::vector<size_t> pods;
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (!sources_[i].path.empty()) refresh_file(sources_[i], evidence_.logs[i]);
    if (sources_[i].container && sources_[i].container->running) pods.push_back(i);
  }
  std::ranges::stable_partition(pods, [&](size_t i) { return !evidence_.logs[i].steps.empty(); });
  pods.resize(std::min(pods.size(), most_refreshed_pods));
  at_once(pods.size(), pods.size(), [&](size_t index) {
    auto log = read_pod_log(job_, *sources_[pods[index]].container, std::min<Seconds>(timeout_, 10s));
    if (log) replace_log(evidence_.logs[pods[index]], std::move(*log));
  });
}

}  // namespace muster::health
