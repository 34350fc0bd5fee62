#include "workflows/train/submit.hpp"

#include <memory>

#include "cluster/batch_queue.hpp"
#include "cluster/slurm/jobs.hpp"
#include "util/console.hpp"
#include "util/destination.hpp"
#include "util/retry.hpp"
#include "workflows/train/hardware.hpp"
#include "workflows/train/job_files.hpp"
#include "workflows/train/journal.hpp"
#include "workflows/train/requirements.hpp"
#include "workflows/train/run_state.hpp"
#include "workflows/train/stages.hpp"
#include "workflows/train/status.hpp"

namespace muster::train {
namespace {

/// Each kind of submission makes its step, which fills in `started_as` when it is applied.
class Submission {
 public:
  Submission(const JobPlan& plan, bool prepare_only)
      : plan_(plan), job_(plan.job), prepare_only_(prepare_only) {}

  cluster::Step step() {
    switch (job_.platform) {
      case Platform::slurm:
        return slurm_step();
      case Platform::kube:
        return kube_step();
      case Platform::azureml:
        return azureml_step();
      case Platform::local:
        break;
    }
    return local_step();
  }

  /// What the job is now called, such as "Slurm job 12".
  const std::string& started_as() const { return started_as_; }

 private:
  cluster::Step local_step() {
    const int64_t wanted = job_.hardware.gpus_per_node;
    const bool nvidia = !Path("/dev/kfd").exists();
    if (const int64_t here = local_gpus().hardware.gpus_per_node; !prepare_only_ && nvidia && here < wanted) {
      throw InputError(fmt("{} is planned for {}, and this machine has {}; add --on slurm, kube or azureml",
                           job_.name, count_of(wanted, "GPU"), here));
    }
    const cluster::BatchJob job{.name = job_.name,
                                .folder = plan_.folder,
                                .command = supervisor_command(job_, plan_.folder, prepare_only_),
                                .log_name = "local.out"};
    const std::shared_ptr<cluster::BatchQueue> queue = cluster::shell_queue(cluster::NodeShell());
    cluster::Step step = queue->submit(job);
    step.detail += ", on this machine";
    step.work = [this] {
      write_plan(plan_);
      record_submission("on this machine");
    };
    step.calls.back().review = [this, queue, job](const CommandResult& done) {
      started_as_ = fmt("process {}", after(last_line(done.output), "@"));
      // Until it holds the folder's lock, it would look as if it had ended.
      const auto has_started = [&] {
        return !liveness_of(plan_.folder).holder.empty() ||
               queue->state(job).phase == cluster::JobState::Phase::ended;
      };
      wait_until(has_started, 1min, {10ms, 200ms});
    };
    return step;
  }

  /// Data is prepared by a job of one node, so that the GPUs are not held meanwhile.
  cluster::Step slurm_step() {
    const bool prepares = !unfinished_stages(job_, plan_.folder).empty();
    if (prepare_only_ && !prepares)
      throw InputError("every stage has finished; leave out --prepare-only to train");
    const std::string preparation = (plan_.folder / "prepare.sbatch").str();
    const std::string training = (plan_.folder / "train.sbatch").str();
    cluster::Step step{
        .action = "submit", .subject = job_.name, .detail = "to Slurm", .explain = refusal_by("Slurm")};
    step.work = [this, script = prepare_only_ ? preparation : training] {
      write_plan(plan_);
      // If Slurm would refuse the training job, nothing is to be left queued.
      const auto trial = run_program(cluster::sbatch_trial_command(script), 5min);
      if (!ran_ok(trial)) throw std::runtime_error("Slurm did not take the job: " + failure_of(trial));
      record_submission("to Slurm");
    };
    if (prepares) step.calls.push_back(sbatch_call({preparation}));
    if (prepare_only_) return step;
    if (!prepares) {
      step.calls.push_back(sbatch_call({training}));
      return step;
    }
    const auto after_job = [training](const std::string& id) {
      return Strings{"--kill-on-invalid-dep=yes", "--dependency=afterok:" + id, training};
    };
    step.calls.push_back(sbatch_call(after_job("ID")));
    step.calls.back().actual_command = [after_job](const CommandResult& previous) {
      return cluster::sbatch_command(after_job(cluster::job_id_in(previous.output)));
    };
    return step;
  }

  cluster::Call sbatch_call(const Strings& arguments) {
    const auto remember = [this](const CommandResult& done) {
      const std::string id = cluster::job_id_in(done.output);
      write_file(plan_.folder / "slurm-job", id);
      started_as_ =
          fmt("Slurm job {}{}", id,
              last_slurm_job_.empty() ? "" : fmt(", after job {} has prepared it", last_slurm_job_));
      last_slurm_job_ = id;
    };
    return {.command = cluster::sbatch_command(arguments), .review = remember};
  }

  /// Helm reads the names of its values files as CSV.
  static std::string values_option(const std::string& path) {
    if (path.find_first_of(",\"") == std::string::npos) return "--values=" + path;
    std::string field;
    for (const char c : path) field += c == '"' ? "\"\"" : std::string(1, c);
    return fmt("--values=\"{}\"", field);
  }

  cluster::Step kube_step() {
    const std::string release = job_.name + (prepare_only_ ? "-prepare" : "");
    Strings command{"helm", "install", release, (plan_.folder / "chart").str(),
                    values_option((plan_.folder / "values.yaml").str())};
    for (const std::string& file : job_.kube.values) command.push_back(values_option(file));
    if (!job_.kube.name_space.empty()) command.push_back("--namespace=" + job_.kube.name_space);
    if (!job_.kube.kubeconfig.empty()) command.push_back("--kubeconfig=" + job_.kube.kubeconfig);
    if (prepare_only_) command.emplace_back("--set=prepareOnly=true");
    started_as_ = "Helm release " + release;
    const auto explain = [release](const CommandResult& done) {
      cluster::ExplainedFailure failure = refusal_by("helm")(done);
      if (contains(failure.message, "name that is still in use"))
        failure.message +=
            fmt("; `helm uninstall {}` removes the earlier job, and leaves its checkpoints", release);
      return failure;
    };
    return {.action = "install",
            .subject = job_.name,
            .detail = "as a PyTorchJob",
            .calls = {{command}},
            .work = [this] { write_plan(plan_); },
            .explain = explain};
  }

  cluster::Step azureml_step() {
    if (prepare_only_)
      throw InputError("on Azure ML the job's first node prepares the data; leave out --prepare-only");
    Strings command{"az",      "ml",   "job",      "create", "--file", (plan_.folder / "azureml.yaml").str(),
                    "--query", "name", "--output", "tsv"};
    if (!job_.azureml.resource_group.empty())
      command.push_back("--resource-group=" + job_.azureml.resource_group);
    if (!job_.azureml.workspace.empty()) command.push_back("--workspace-name=" + job_.azureml.workspace);
    if (!job_.azureml.subscription.empty()) command.push_back("--subscription=" + job_.azureml.subscription);
    // az uploads the job's files first.
    const cluster::Call call{
        .command = command, .timeout = 30min, .review = [this](const CommandResult& done) {
          started_as_ = "Azure ML job " + last_line(done.output);
        }};
    return {.action = "submit",
            .subject = job_.name,
            .detail = "to Azure ML",
            .calls = {call},
            .work = [this] { write_plan(plan_); },
            .explain = refusal_by("az")};
  }

  static std::function<cluster::ExplainedFailure(const CommandResult&)> refusal_by(const char* program) {
    return [program](const CommandResult& done) {
      return cluster::ExplainedFailure{fmt("{} did not take the job: {}", program, done.failure())};
    };
  }

  void record_submission(std::string_view where) const {
    Journal(plan_.folder, Journal::Echo::nothing).event("submitted", where);
  }

  const JobPlan& plan_;
  const TrainingJob& job_;
  bool prepare_only_;
  std::string started_as_;
  std::string last_slurm_job_;
};

/// A job that finds its data or its image gone has already started nodes that are billed.
std::optional<cluster::Step> lookup_step(const JobPlan& plan, const SubmitOptions& options) {
  const TrainingJob& job = plan.job;
  if (job.platform == Platform::local) return std::nullopt;
  // Only a built-in recipe's image is public, and can have gone without the user's knowledge.
  const bool is_staged = job.uses_pyxis() && within(plan.folder, image_path(job)).exists();
  const bool pulls = !job.image.name.empty() && !is_staged &&
                     job.settings.all().at("image.name").origin.starts_with("recipe ");
  const bool fetches = !fetches_of(job, plan.folder).empty();
  if (!pulls && !fetches) return std::nullopt;
  const auto look_up = [&plan, &options, pulls] {
    require_downloads(plan.job, plan.folder);
    if (pulls && options.is_gone(plan.job.image.name)) {
      throw InputError(fmt("the image {} is no longer published; name another with --set image.name=IMAGE",
                           printable(plan.job.image.name)));
    }
  };
  return cluster::Step{.action = "check",
                       .subject = "downloads",
                       .detail = "that what the job fetches is still published",
                       .work = look_up};
}

int follow_to_end(const Path& folder, int64_t log_offset, bool prepare_only) {
  wait_for_job(folder, log_offset, tell);
  const JobStatus status = read_status(folder.str(), "");
  tell(rendered([&](Output& out) { report_status(status, StatusFormat::text, out << "\n"); }));
  return status.reached_its_end(prepare_only) && status.verdict() != Status::fail ? 0 : 1;
}

}  // namespace

int submit(const JobPlan& plan, const SubmitOptions& options) {
  if (options.wait && !plan.job.shares_our_files()) throw InputError("--wait is for Slurm and this machine");
  Submission submission(plan, options.prepare_only);
  cluster::Plan steps{submission.step()};
  if (auto lookup = lookup_step(plan, options)) steps.insert(steps.begin(), std::move(*lookup));
  const auto show = [&] {
    print_result([&](Output& out) { report_plan(plan, options.json, out); });
    tell("\n" + cluster::describe(steps));
  };
  const int64_t log_offset = log_size(plan.folder);
  cluster::confirm_and_apply(steps, {.yes = options.yes, .say = tell, .show = show});
  if (!options.yes) return 0;
  tell(fmt("Started as {}.\nNext: {}\n", submission.started_as(),
           printable(shell_words({"muster", "train", "status", plan.folder.str()}))));
  return options.wait ? follow_to_end(plan.folder, log_offset, options.prepare_only) : 0;
}

}  // namespace muster::train
