#include "workflows/data/scale_out.hpp"

#include "cluster/batch_queue.hpp"
#include "util/clock.hpp"
#include "util/console.hpp"
#include "util/enum_names.hpp"
#include "util/folders.hpp"
#include "util/format.hpp"
#include "util/interrupt.hpp"
#include "util/machine.hpp"
#include "workflows/data/hub/fetch.hpp"
#include "workflows/data/progress_bar.hpp"

namespace muster::data {
namespace {

constexpr size_t usual_threads = 8;

/// Values are joined to their options, so that none can be taken for an option.
Strings arguments_of(const Parts& parts, const cluster::BatchJob& job) {
  const TokenizeOptions& options = parts.job().options();
  Strings arguments{"data", "tokenize"};
  for (const std::string& input : options.inputs) arguments.push_back(absolute(input));
  const auto add = [&](std::string_view name, const auto& value) {
    if (const std::string text = fmt("{}", value); !text.empty())
      arguments.push_back(fmt("{}={}", name, text));
  };
  add("--tokenizer", (job.folder / "tokenizer").str());
  add("--to", name_of(options.output.layout));
  add("--output", absolute(options.output.path));
  add("--json-key", options.selection.key);
  for (const DropRule& rule : options.selection.drops) add("--drop", rule.field + "=" + rule.value);
  if (options.output.layout == DatasetFormat::mds) {
    add("--concat-tokens", options.mds.sample_tokens);
    add("--shard-bytes", options.mds.shard_bytes);
    add("--compression", options.mds.compression);
    add("--bos-text", options.bos_text);
    add("--eos-text", options.eos_text);
  }
  add("--eod-text", options.eod_text);
  if (options.append_eod) arguments.emplace_back("--append-eod");
  if (options.skip_bad) arguments.emplace_back("--skip-bad");
  if (options.overwrite) arguments.emplace_back("--overwrite");
  add("--checkpoint-every", options.checkpoint_interval.count());
  add("--threads", job.cpus);
  add("--parts", parts.requested());
  return arguments;
}

std::vector<cluster::PodMount> mounts_of(const Strings& volumes, const Strings& needed_paths) {
  std::vector<cluster::PodMount> mounts;
  for (const std::string& volume : volumes) {
    const bool claim = !volume.starts_with('/');
    const std::string path(claim ? after(volume, ":") : volume);
    if (!path.starts_with('/'))
      throw InputError(fmt("--volume takes CLAIM:/PATH or /PATH, not '{}'", printable(volume)));
    mounts.push_back({std::string(claim ? before(volume, ":") : ""), absolute(path)});
  }
  for (const std::string& needed : needed_paths) {
    const std::string path = absolute(needed);
    const auto holds_it = [&](const cluster::PodMount& mount) {
      return (path + "/").starts_with(mount.path + "/");
    };
    if (std::ranges::none_of(mounts, holds_it))
      throw InputError(
          fmt("the pods would not see {}; add --volume CLAIM:/PATH, mounted as it is here", path));
  }
  return mounts;
}

cluster::BatchJob batch_job_of(const Parts& parts, const ScaleOptions& scale) {
  const TokenizeOptions& options = parts.job().options();
  const std::string output = absolute(options.output.path);
  // The name follows from the output's path, so that a rerun finds a job that is still there.
  cluster::BatchJob job{
      .name = fmt("muster-data-{:08x}", digest_of(output) >> 32),
      .folder = Path(output + ".job"),
      .log_name = "part-%a.log",
      .array = cluster::TaskArray{parts.size(), parts.unfinished(), scale.at_once, "--part="},
      .cpus = options.threads != 0 ? options.threads : usual_threads,
      .slurm_options = scale.sbatch,
      .image = scale.image};
  // A thread holds a whole page of Parquet, and the file's writer chose its size.
  job.memory_mebibytes += (parts.reads_parquet() ? 300 : 150) * job.cpus;
  const bool in_pods = scale.target.via == Backend::kube;
  job.command = Strings{in_pods ? "muster" : own_program()} + arguments_of(parts, job);
  for (const std::string& option : scale.sbatch) {
    if (!option.starts_with('-'))
      throw InputError(fmt("--sbatch takes one option of sbatch's, as in --sbatch=--time=2:00:00; not '{}'",
                           printable(option)));
  }
  if (in_pods && scale.image.empty())
    throw InputError("--kube needs --image, an image with muster on its PATH");
  if (in_pods) job.mounts = mounts_of(scale.volumes, Strings{job.folder.str()} + options.inputs);
  return job;
}

struct PartsDone {
  uint64_t bytes = 0;
  size_t parts = 0;
};

PartsDone measure_parts(const Parts& parts) {
  PartsDone done;
  for (size_t part = 0; part < parts.size(); ++part) {
    const Dataset dataset = parts.dataset(part);
    if (dataset.record().exists()) {
      done.bytes += parts.bytes(part);
      ++done.parts;
    } else if (const auto checkpoint = read_record(dataset.checkpoint())) {
      done.bytes += checkpoint->position.consumed;
    }
  }
  return done;
}

/// A controller that restarts must not end a long wait.
cluster::JobState state_despite_errors(const cluster::BatchQueue& queue, const cluster::BatchJob& job) {
  cluster::JobState state;
  retry({.attempts = 10, .backoff = {1s, 15s}}, [&] {
    try {
      state = queue.state(job);
    } catch (const std::runtime_error& error) {
      if (interrupted()) throw;
      throw TransientError(error.what());
    }
  });
  return state;
}

void wait_for_parts(const Parts& parts, const cluster::BatchQueue& queue, const cluster::BatchJob& job) {
  uint64_t total = 0;
  for (size_t part = 0; part < parts.size(); ++part) total += parts.bytes(part);
  ProgressBar bar("Tokenizing", total, measure_parts(parts).bytes);
  std::string explained;
  const auto has_ended = [&] {
    const cluster::JobState state = state_despite_errors(queue, job);
    if (!state.reason.empty() && state.reason != explained) {
      explained = state.reason;
      notice("a part is waiting: " + explained);
    }
    const PartsDone done = measure_parts(parts);
    bar.show(done.bytes, fmt("{} of {} parts", done.parts, parts.size()));
    return state.phase == cluster::JobState::Phase::ended;
  };
  if (!wait_until(has_ended, Seconds::max(), {500ms, 15s, 1.2}))
    throw std::runtime_error("the job is still running; run the same command to wait for it again");
}

std::string describe_log(const cluster::JobOutputLog& log) {
  constexpr size_t shown_lines = 2;
  const auto lines = split(trim(log.tail), '\n');
  std::string text = "See " + log.location;
  for (size_t i = lines.size() - std::min(lines.size(), shown_lines); i < lines.size(); ++i)
    text += "\n  " + printable(lines[i].starts_with("muster: ") ? after(lines[i], ": ") : lines[i]);
  return text;
}

cluster::Step submission_of(const Parts& parts, const cluster::BatchQueue& queue,
                            const cluster::BatchJob& job) {
  cluster::Step step = queue.submit(job);
  step.detail = fmt("{} of {} parts, {}", job.array->tasks.size(), parts.size(), step.detail);
  step.work = [&parts, &job, write_job_files = step.work] {
    copy_tokenizer(parts.job().tokenizer().path, job.folder / "tokenizer");
    write_job_files();
    if (parts.job().options().overwrite) parts.forget();
  };
  return step;
}

}  // namespace

std::optional<std::vector<TokenizedPart>> scale_out(const Parts& parts, const ScaleOptions& options,
                                                    const TextSink& say) {
  const cluster::BatchJob job = batch_job_of(parts, options);
  const TargetSpec& target = options.target;
  const auto queue = target.via == Backend::kube ? cluster::kube_queue(target.name_space, target.queue)
                                                 : cluster::slurm_queue(target.partition, target.slurm);
  std::vector<size_t> unfinished = job.array->tasks;
  if (unfinished.empty()) return parts.conclude();
  if (options.yes && queue->state(job).phase != cluster::JobState::Phase::ended) {
    say(fmt("The job {} for this output has not ended, so nothing more is submitted.\n", job.name));
  } else {
    cluster::confirm_and_apply({submission_of(parts, *queue, job)}, {.yes = options.yes, .say = say});
  }
  if (!options.yes) return std::nullopt;
  if (!options.wait) {
    say(fmt("The last part to end writes {}.\n", parts.summary().str()));
    return std::nullopt;
  }
  wait_for_parts(parts, *queue, job);
  if (auto made = parts.conclude()) {
    for (const size_t part : unfinished) (*made)[part].already = false;
    return made;
  }
  std::erase_if(unfinished, [&](size_t part) { return parts.dataset(part).record().exists(); });
  throw std::runtime_error(
      fmt("the job has ended with {} of {} parts unfinished; run the same command again to finish them\n{}",
          unfinished.size(), parts.size(),
          describe_log(queue->logs(job, unfinished.empty() ? 0 : unfinished.front()))));
}

}  // namespace muster::data
