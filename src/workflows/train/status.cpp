#include "workflows/train/status.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/kube/kubectl.hpp"
#include "health/parsers/job/training_log.hpp"
#include "util/clock.hpp"
#include "util/interrupt.hpp"
#include "util/lines.hpp"
#include "util/process.hpp"
#include "util/retry.hpp"
#include "workflows/train/hardware.hpp"
#include "workflows/train/journal.hpp"
#include "workflows/train/run_state.hpp"

namespace muster::train {
namespace {

int64_t size_of_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

/// A file that has just been written, with times long past, is a copy or comes of a wrong clock. Only
/// watching it tells which.
bool grows_despite_its_times(const std::string& path, const TrainingLog& log) {
  constexpr Seconds watch = 2s;
  if (log.untouched > watch.count() || health::judge_training(log).state != health::TrainingState::stalled)
    return false;
  const int64_t size = size_of_file(path);
  const Instant start = steady_now();
  while (size_of_file(path) == size && time_since(start) < watch) sleep_for(50ms);
  return size_of_file(path) > size;
}

TrainingLog read_log(const std::string& path) {
  TextInput input(path);
  if (trim(input.head()).empty()) throw InputError(input.name() + " is empty");
  TrainingLog log = health::read_training_log(input, path);
  if (log.framework.empty() && log.steps.empty() && log.events.empty() && log.ranks.empty() &&
      health::ending_error(log) == nullptr) {
    throw InputError(
        fmt("{} is not the log of a framework that muster knows, and has no line like 'step 10 loss 2.5'",
            input.name()));
  }
  if (path != "-" && grows_despite_its_times(path, log)) log.least_age = 0;
  return log;
}

/// The log is on the cluster's storage, and its first pod prints it too.
TrainingLog read_pod_log(const TrainingJob& job) {
  const auto done = run_program(
      kubectl_for(job.kube).command({"logs", job.name + "-master-0", "--container=pytorch"}), 2min);
  if (!done || !done->ok()) {
    const std::string why = failure_of(done);
    // Those two are a pod that is yet to be made, and one that is yet to start.
    if (!done || (!contains(done->errors, "(NotFound)") && !contains(done->errors, "(BadRequest)")))
      throw std::runtime_error("cannot read the job's log: " + why);
    return {.events = {{wall_seconds(), "submitted", "its first pod has no log: " + why}}};
  }
  health::TrainingLogReader reader;
  for (const std::string_view line : split(done->output, '\n')) reader.feed(line);
  TrainingLog log = std::move(reader).finish();
  if (log.last_time > 0) log.untouched = std::max(0.0, wall_seconds() - log.last_time);
  return log;
}

/// A supervisor that was killed has logged no ending, so the scheduler and the lock are asked.
void add_scheduler_state(const Path& folder, TrainingLog& log) {
  const std::string kind = log.events.empty() ? "" : log.events.back().kind;
  if (contains(Strings{"finished", "failed"}, kind)) return;
  const auto [job, certain, queued] = liveness_of(folder);
  // The training job waits while another prepares its data.
  if (queued && queued->state == "PENDING" && (kind != "stage" || !queued->reason.starts_with("Dependency")))
    log.events.push_back({wall_seconds(), "submitted", job});
  if (!job.empty() || kind == "stopped" || !certain) return;
  // It may have ended in order just now.
  log = read_log((folder / "train.log").str());
  const std::string last = log.events.empty() ? "" : log.events.back().kind;
  if (last == "prepared") {
    log.events.push_back({wall_seconds(), "stopped", "the job is prepared, and training has not started"});
  } else if (!contains(Strings{"finished", "failed", "stopped"}, last)) {
    log.events.push_back({wall_seconds(), "failed",
                          "the job ended without recording why: it was killed, or cancelled in the queue; "
                          "submit it again to resume"});
  }
}

TrainingLog read_folder(const Path& folder) {
  const Path file = folder / "train.log";
  if (file.exists()) {
    TrainingLog log = read_log(file.str());
    if ((folder / "job.yaml").exists()) add_scheduler_state(folder, log);
    return log;
  }
  const TrainingJob job = load_job(folder);
  if (job.platform == Platform::kube) return read_pod_log(job);
  if (job.platform == Platform::azureml) {
    throw InputError(
        "this job's train.log is on Azure ML's storage; read it with `az ml job stream --name NAME "
        ">train.log`, and give muster that file");
  }
  const std::string living = liveness_of(folder).holder;
  return {.events = {{wall_seconds(), "submitted", living.empty() ? "it has not started" : living}}};
}

}  // namespace

Status JobStatus::verdict() const { return Run{.findings = summary.findings}.verdict(); }

int JobStatus::exit_code() const { return exit_code_of(verdict()); }

bool JobStatus::reached_its_end(bool prepare_only) const {
  if (!prepare_only) return summary.state == health::TrainingState::finished;
  return log.events.size() > 1 && log.events[log.events.size() - 2].kind == "prepared";
}

JobStatus read_status(const std::string& path, const std::string& gpu) {
  const bool is_folder = path != "-" && (Path(path) / ".").exists();
  TrainingLog log = is_folder ? read_folder(Path(path)) : read_log(path);
  log.name = path == "-" ? "stdin" : printable(path);
  if (!gpu.empty()) {
    const auto type = find_gpu_type(gpu);
    if (!type && !(parse_number(gpu) > 0))
      throw InputError(
          fmt("--gpu takes a GPU such as h100, a profile, or its peak TFLOP/s; not '{}'", printable(gpu)));
    log.peak_tflops = parse_number(gpu) ? *parse_number(gpu) : type->hardware.peak_tflops;
  }
  health::TrainingSummary summary = health::judge_training(log);
  return {std::move(log), std::move(summary)};
}

int64_t log_size(const Path& folder) { return size_of_file((folder / "train.log").str()); }

void wait_for_job(const Path& folder, int64_t from, const TextSink& say) {
  catch_interrupts();
  const Fd file(open((folder / "train.log").str().c_str(), O_RDONLY | O_CLOEXEC));
  lseek(file.get(), from, SEEK_SET);
  // Slurm's controller is shared.
  const bool queued = (folder / "slurm-job").exists();
  const Seconds pause = queued ? 3s : 100ms;
  const TextSink pass_on_event = [&](std::string_view line) {
    if (const auto kind = Journal::event_kind(line); kind && kind != "facts") say(printable(line) + "\n");
  };
  LineSplitter lines;
  for (bool alive = true; alive && !interrupted();) {
    sleep_unless_interrupted(pause);
    const JobLiveness liveness = liveness_of(folder);
    alive = !liveness.holder.empty() || (queued && !liveness.certain);
    for (std::string bytes; read_some(file.get(), bytes); bytes.clear()) lines.feed(bytes, pass_on_event);
  }
}

}  // namespace muster::train
