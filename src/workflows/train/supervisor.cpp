#include "workflows/train/supervisor.hpp"

#include <algorithm>

#include "util/clock.hpp"
#include "util/folders.hpp"
#include "util/interrupt.hpp"
#include "util/retry.hpp"
#include "workflows/train/agent.hpp"
#include "workflows/train/attempt.hpp"
#include "workflows/train/run_state.hpp"

namespace muster::train {
namespace {

class Supervisor {
 public:
  Supervisor(const TrainingJob& job, Allocation& allocation, Path folder)
      : job_(job),
        allocation_(allocation),
        folder_(std::move(folder)),
        journal_(folder_, job.shares_our_files() ? Journal::Echo::events : Journal::Echo::everything) {}

  int run(bool prepare_only) {
    try {
      return prepare_only ? prepare_alone() : supervise();
    } catch (const std::exception& error) {
      return allocation_.cancelled() ? stop() : end("failed", error.what(), 1);
    }
  }

 private:
  int end(std::string_view kind, std::string_view message, int exit_code) {
    journal_.event(kind, message);
    allocation_.leave(exit_code);
    return exit_code;
  }

  /// Kubernetes starts a pod that it evicted again.
  int stop() {
    return end("stopped", "the job was cancelled, preempted or out of time; submit it again to resume",
               job_.platform == Platform::kube ? replace_pod_exit_code : 1);
  }

  void prepare() {
    const std::vector<PreparationStage> left = unfinished_stages(job_, folder_);
    for (const PreparationStage& stage : stages_of(job_)) {
      if (std::ranges::find(left, stage.name, &PreparationStage::name) != left.end()) {
        run_stage(stage, folder_, journal_);
      } else {
        journal_.event("stage", stage.name + ": finished earlier");
      }
    }
  }

  int prepare_alone() {
    prepare();
    return end("prepared", "the data, code and image are ready", 0);
  }

  void count_restart(std::string_view cause) {
    if (state_.restarts >= job_.recovery.max_restarts) {
      throw std::runtime_error(fmt("{}, and the job has used up its {} (recovery.max_restarts)", cause,
                                   count_of(job_.recovery.max_restarts, "restart")));
    }
    ++state_.restarts;
    state_.save(folder_);
    journal_.event("restart", fmt("{} of {}: {}", state_.restarts, job_.recovery.max_restarts, cause));
  }

  void recall() {
    state_ = RunState::load(folder_);
    if (state_.submission != allocation_.submission()) state_ = {.submission = allocation_.submission()};
    if (job_.platform == Platform::slurm) write_file(folder_ / "slurm-job", allocation_.submission());
    const std::string lost_at = std::exchange(state_.training_at, "");
    state_.save(folder_);
    if (lost_at.empty()) return;
    killed_here_ = lost_at == allocation_.place();
    if (!killed_here_) count_restart("the job's first node was lost");
  }

  /// Excludes every node that is not fit, and gives those that are.
  Strings sort_out(const std::vector<Health>& all, Seconds elapsed) {
    Strings fit;
    for (const Health& health : all) {
      if (health.fitness == Fitness::fit) {
        fit.push_back(health.node);
        continue;
      }
      state_.excluded.push_back(health.node);
      unfit_.push_back(fmt("{} ({})", health.node, health.reason));
      journal_.event("unfit", fmt("{}: {}", health.node, health.reason));
    }
    state_.save(folder_);
    journal_.event("check", fmt("{} of {} fit, in {}", fit.size(), count_of(all.size(), "node"),
                                duration_text(elapsed)));
    return fit;
  }

  /// A node that the diagnosis blames is broken, even if its fault does not show in a check.
  static void add_blamed_nodes(const AttemptResult& outcome, std::vector<Health>& all) {
    if (!outcome.diagnosis) return;
    const Diagnosis& found = outcome.diagnosis->found;
    if (found.health != JobHealth::hung && found.health != JobHealth::failed) return;
    for (const Culprit& culprit : found.culprits) {
      if (culprit.blame != Blame::machine || !contains(outcome.ending.nodes, culprit.node)) continue;
      const auto health = std::ranges::find(all, culprit.node, &Health::node);
      if (health != all.end() && health->fitness != Fitness::broken)
        *health = {culprit.node, Fitness::broken, describe_culprit(culprit)};
    }
  }

  /// After an attempt that failed: only a broken node among those that trained, an eviction or a transient
  /// failure earns another.
  void blame(const AttemptResult& outcome, const std::vector<Health>& all) {
    Strings broken;
    bool doubts = false;
    for (const Health& health : all) {
      if (!contains(outcome.ending.nodes, health.node)) continue;
      if (health.fitness == Fitness::broken) broken.push_back(fmt("{} ({})", health.node, health.reason));
      doubts = doubts || health.fitness == Fitness::doubtful;
    }
    if (!broken.empty() && !can_restart())
      throw std::runtime_error("hardware is at fault: " + join_some(broken, 5));
    if (!broken.empty()) return count_restart("hardware is at fault: " + join_some(broken, 5));
    if (!outcome.ending.evicted.empty())
      return count_restart(fmt("the pod on {} was evicted", outcome.ending.evicted));
    if (outcome.diagnosis && outcome.diagnosis->found.transient)
      return count_restart("the failure may not recur: " + outcome.failure());
    for (const std::string& line : outcome.first_error.value_or(TrainingError()).trace)
      journal_.event("trace", "| " + line);
    throw std::runtime_error(fmt("{}, so the job is not restarted: {}",
                                 doubts ? "no hardware fault was found" : "the nodes are fit",
                                 outcome.failure()));
  }

  bool can_restart() const { return job_.platform == Platform::slurm || job_.platform == Platform::kube; }

  AttemptResult attempt(const Strings& nodes) {
    state_.training_at = allocation_.place().empty() ? "a batch host" : allocation_.place();
    state_.save(folder_);
    AttemptResult outcome = run_attempt(job_, allocation_, nodes, folder_, journal_);
    state_.training_at.clear();
    state_.save(folder_);
    return outcome;
  }

  int supervise() {
    recall();
    prepare();
    if (const Resume resume = find_resume(folder_ / "checkpoints", job_.checkpoints);
        job_.steps > 0 && resume.step >= job_.steps) {
      // The other nodes have to be told.
      if (!job_.shares_our_files()) allocation_.check({});
      return end("finished",
                 fmt("checkpoint {} is from the last step; raise training.steps to continue", resume.name),
                 0);
    }
    std::optional<AttemptResult> failed;
    if (killed_here_)
      failed = AttemptResult{.ending = {.nodes = {std::string(before(allocation_.place(), " "))}},
                             .symptoms = {"its first pod was killed, perhaps for lack of memory"}};
    while (true) {
      const Instant start = steady_now();
      std::vector<Health> all = allocation_.check(state_.excluded);
      if (allocation_.cancelled()) return stop();
      if (failed) add_blamed_nodes(*failed, all);
      Strings fit = sort_out(all, steady_now() - start);
      if (failed) blame(*failed, all);
      const bool counted = std::exchange(failed, std::nullopt).has_value();
      if (std::ssize(fit) < job_.nodes) {
        if (replace(all, counted) == Allocation::Replacement::restarting) return replace_pod_exit_code;
        continue;
      }
      fit.resize(static_cast<size_t>(job_.nodes));
      AttemptResult outcome = attempt(fit);
      if (!outcome.failed) return end("finished", "training has finished", 0);
      if (allocation_.cancelled()) return stop();
      journal_.event("ended", outcome.failure());
      // Nothing is wrong with a job whose pod the scheduler took away.
      if (outcome.ending.evicted.empty()) complete_diagnosis(outcome, job_, folder_, journal_);
      failed = std::move(outcome);
    }
  }

  Allocation::Replacement replace(const std::vector<Health>& all, bool counted) {
    const std::string cause = "too few nodes are fit: " +
                              join_some(unfit_.empty() ? state_.excluded : std::exchange(unfit_, {}), 5);
    // What is wrong with every node's set-up will be wrong with the next ones too.
    const auto doubtful = [](const Health& health) { return health.fitness == Fitness::doubtful; };
    if (!can_restart() || (!all.empty() && std::ranges::all_of(all, doubtful)))
      throw std::runtime_error(cause);
    if (!counted) count_restart(cause);
    journal_.event("requeue", "asking the scheduler for nodes other than " + join_some(state_.excluded, 20));
    for (const auto& [node, reason] : allocation_.renew(state_.excluded)) {
      std::erase(state_.excluded, node);
      state_.save(folder_);
      journal_.event("requeue", fmt("{} is a cloud node, and is not excluded: {}", node, reason));
    }
    return allocation_.replace(state_.excluded);
  }

  const TrainingJob& job_;
  Allocation& allocation_;
  Path folder_;
  Journal journal_;
  RunState state_;
  Strings unfit_;
  /// The supervisor before this one was killed on this very machine, which has not rebooted since.
  bool killed_here_ = false;
};

}  // namespace

int run_job(const SupervisorOptions& options) {
  const Path plan(absolute(options.plan));
  const TrainingJob job = load_job(plan);
  const std::string named = options.folder.empty() ? job.folder : options.folder;
  const Path folder =
      named.empty() || (job.shares_our_files() && options.folder.empty()) ? plan : Path(absolute(named));
  catch_interrupts();
  if (!job.shares_our_files() && !options.prepare_only) {
    if (const Membership member(job.nodes); member.rank > 0) return run_agent(job, member, plan, folder);
  }
  make_folder(folder);
  // A pod that replaces another may come while the file server still holds the lock of the dead one.
  std::optional<Fd> lock;
  const auto try_lock = [&] {
    lock = lock_folder(folder);
    return lock.has_value();
  };
  wait_until(try_lock, job.platform == Platform::local ? 0s : 180s, {100ms, 100ms});
  if (!lock)
    throw std::runtime_error(
        fmt("{} is in use by {}", printable(folder.str()), printable((folder / "lock").text())));

  TrainingJob alone = job;
  alone.nodes = 1;
  const TrainingJob& chosen = options.prepare_only ? alone : job;
  const auto allocation = job.platform == Platform::slurm && !options.prepare_only
                              ? slurm_allocation(chosen, plan)
                              : agent_allocation(chosen, plan, folder);
  return Supervisor(chosen, *allocation, folder).run(options.prepare_only);
}

bool Allocation::cancelled() const { return interrupted(); }

}  // namespace muster::train
