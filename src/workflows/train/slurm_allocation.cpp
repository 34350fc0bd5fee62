// Slurm: each attempt is one job step. A spare takes over within the allocation; without one, the job is
// requeued.

#include <algorithm>
#include <csignal>

#include "cluster/scheduler.hpp"
#include "cluster/slurm/commands.hpp"
#include "cluster/slurm/job_needs.hpp"
#include "cluster/slurm/jobs.hpp"
#include "cluster/slurm/nodes.hpp"
#include "util/clock.hpp"
#include "util/host_list.hpp"
#include "util/interrupt.hpp"
#include "util/lines.hpp"
#include "util/machine.hpp"
#include "util/process.hpp"
#include "workflows/train/allocation.hpp"
#include "workflows/train/job_files.hpp"
#include "workflows/train/journal.hpp"
#include "workflows/train/run_state.hpp"

namespace muster::train {
namespace {

/// With PrivateData=nodes a user may not list the nodes, and a busy controller may not answer. Neither must
/// end a job.
template <typename Ask>
auto unless_unavailable(const Ask& ask) -> std::optional<decltype(ask())> {
  try {
    return ask();
  } catch (const cluster::SchedulerUnavailable&) {
    return std::nullopt;
  }
}

/// The most GPUs that NVLink joins within one machine.
constexpr int64_t largest_board = 16;

/// Gives srun's label to `print` as the rank.
void print_labelled(const Attempt& attempt, std::string_view line) {
  const auto task = parse_integer(trim(before(line.substr(0, 10), ":")));
  if (!task || *task < 0 || !contains(line, ":")) return attempt.print(std::nullopt, line);
  const std::string_view text = after(line, ":");
  attempt.print(static_cast<int>(*task), text.substr(text.starts_with(' ') ? 1 : 0));
}

class SlurmAllocation final : public Allocation {
 public:
  SlurmAllocation(const TrainingJob& job, Path plan)
      : job_(job),
        plan_(std::move(plan)),
        id_(environment("SLURM_JOB_ID")),
        allocated_(cluster::allocated_nodes()) {
    if (id_.empty() || allocated_.empty())
      throw InputError("this job is for Slurm; start it with `muster train submit`, or sbatch train.sbatch");
  }

  std::string submission() const override { return id_; }

  /// Slurm signals the steps before the batch script, so a cancelled job may look like a failed one at first.
  bool cancelled() const override {
    const auto is_running = [&] {
      const auto job = cluster::find_slurm_job(id_);
      return job && job->is_running();
    };
    return interrupted() || !unless_unavailable(is_running).value_or(true);
  }

  std::vector<Health> check(const Strings& excluded) override {
    const auto list_nodes = [] { return cluster::slurm_scheduler()->nodes(); };
    const cluster::NodeStates states(
        unless_unavailable(list_nodes).value_or(std::vector<cluster::NodeState>()));
    const Strings held = unless_unavailable([&] { return cluster::nodes_of_job(id_); }).value_or(allocated_);
    std::vector<Health> all;
    Strings reachable;
    for (const std::string& node : allocated_) {
      if (contains(excluded, node)) continue;
      const cluster::NodeState* state = states.of({.name = node});
      // A step that names one dead node does not start on any.
      if (!contains(held, node) ||
          (state != nullptr && (state->state.starts_with("down") || contains(state->state, "*")))) {
        all.push_back(
            {node, Fitness::broken, fmt("Slurm has lost it ({})", state != nullptr ? state->state : "gone")});
      } else {
        reachable.push_back(node);
      }
    }
    if (!reachable.empty()) std::ranges::move(check_health(job_, plan_, reachable), std::back_inserter(all));
    return all;
  }

  AttemptEnding train(const Attempt& attempt) override {
    AttemptEnding ending{.nodes = in_rank_order(attempt.nodes)};
    auto addresses = unless_unavailable(cluster::slurm_node_addresses);
    const std::string& first = ending.nodes[0];
    // Below the ports that the kernel hands out, and another for each attempt.
    const int64_t port = 20000 + (((parse_integer(id_).value_or(0) * 10) + attempts_++) % 10000);
    const Strings settings{
        "env", "MUSTER_UNDER_SRUN=1",
        "MASTER_ADDR=" + (addresses && addresses->contains(first) ? addresses->at(first) : first),
        fmt("MASTER_PORT={}", port)};
    cluster::SlurmStep training = step(attempt.nodes, job_.processes_per_node());
    training.ends_together = true;
    training.options = training.options + container_options(job_, plan_);
    ending.clean = follow(
        settings + attempt.environment + cluster::srun_command(training, {"sh", (plan_ / "rank.sh").str()}),
        attempt);
    return ending;
  }

  Strings diagnose_command() const override {
    return Strings{own_program(), "diagnose", "--format=json", "--slurm", "--job=" + id_} +
           passive_check_options(job_, plan_);
  }

  std::map<std::string, std::string> renew(const Strings& excluded) override {
    std::map<std::string, std::string> renewed;
    Strings kept;
    for (const std::string& node : excluded) {
      const cluster::SlurmMachine machine = cluster::slurm_machine_if_possible(node);
      if (!machine.cloud) continue;
      // Slurm's blocks hold only while the machines of an NVLink domain stay up.
      const bool may_go = job_.hardware.nvlink_domain <= largest_board;
      if (machine.held) {
        renewed[node] = "Slurm keeps jobs off it until it has been replaced or resumed";
      } else if (may_go && cluster::power_down_when_idle(node, "unfit for Slurm job " + id_)) {
        renewed[node] = "it is powered down, and will come back as another machine";
      } else if (may_go) {
        kept.push_back(node);
      }
    }
    if (kept.empty() || has_enough_nodes_without(excluded)) return renewed;
    // Excluded, it would keep the job from ever starting again.
    const auto idle_time = cluster::slurm_suspend_time();
    if (!idle_time || *idle_time > 1h) return renewed;
    delay_ = *idle_time + 2min;
    for (const std::string& node : kept)
      renewed[node] = fmt("the job waits {} for power saving to replace it", duration_text(delay_));
    return renewed;
  }

  Replacement replace(const Strings& excluded) override {
    cluster::requeue_without(id_, excluded);
    if (delay_ > 0s) cluster::delay_job(id_, delay_);
    return Replacement::restarting;
  }

 private:
  bool has_enough_nodes_without(const Strings& excluded) const {
    for (const cluster::Partition& partition : cluster::slurm_partitions_if_possible()) {
      if (partition.name != environment("SLURM_JOB_PARTITION")) continue;
      const auto is_left = [&](const cluster::PartitionNode& node) { return !contains(excluded, node.name); };
      return std::ranges::count_if(partition.nodes, is_left) >= std::ssize(allocated_);
    }
    return true;
  }

  static cluster::SlurmStep step(const Strings& nodes, int64_t per_node) {
    return {.nodes = nodes,
            .tasks_per_node = per_node,
            .label = true,
            .overlap = true,
            .options = {"--export=ALL", "--mpi=none", "--distribution=block"}};
  }

  /// Slurm numbers a step's nodes in its own order, whatever the order they are named in.
  static Strings in_rank_order(const Strings& nodes) {
    const auto done =
        run_program(cluster::srun_command(step(nodes, 1), {"printenv", "SLURMD_NODENAME"}), 2min);
    Strings ordered = nodes;
    // If a node has just died, training will fail on it too, and the check will name it.
    if (!done || !done->ok()) return ordered;
    for (const std::string_view line : split(done->output, '\n')) {
      const auto task = parse_integer(trim(before(line, ":")));
      if (task && *task >= 0 && *task < std::ssize(ordered))
        ordered[static_cast<size_t>(*task)] = trim(after(line, ":"));
    }
    return ordered;
  }

  /// Gives whether every rank ended well.
  static bool follow(const Strings& command, const Attempt& attempt) {
    const TextSink print = [&](std::string_view line) { print_labelled(attempt, line); };
    // A task that is stuck in a driver can keep srun waiting for ever, hence the grace. On a cancel Slurm
    // signals the tasks itself, and they may use that time to save.
    const auto done = run_program_by_lines(command,
                                           {.timeout = Seconds::max(),
                                            .should_stop = attempt.should_stop,
                                            .grace = 70s,
                                            .stops_by_itself = interrupted},
                                           print);
    if (!done) throw std::runtime_error("cannot start " + done.error().message());
    return done->ok();
  }

  const TrainingJob& job_;
  Path plan_;
  std::string id_;
  Strings allocated_;
  int64_t attempts_ = 0;
  /// How long the job is held back once it is requeued.
  Seconds delay_ = 0s;
};

}  // namespace

std::unique_ptr<Allocation> slurm_allocation(const TrainingJob& job, const Path& plan) {
  return std::make_unique<SlurmAllocation>(job, plan);
}

}  // namespace muster::train
