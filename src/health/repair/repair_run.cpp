#include "health/repair/repair_run.hpp"

#include <set>

#include "health/repair/replacement.hpp"
#include "health/repair/restart.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

/// How long after a reset or a reboot a node may take to bring up its links, mounts and services.
constexpr Seconds settling_time = 5min;

/// What is to be done with a node in one turn. The quick ones come first, so that reboots go on during burns.
enum class Task : uint8_t { look, reset, reboot, replace, retest, settle, await_boot, none };

struct NodeInRepair {
  cluster::NodeState state;
  NextStep step;
  Task task = Task::look;
  /// What a quick check found since the last remedy.
  std::optional<Node> seen;
  /// The remedies of this command, each of which is tried once.
  std::set<Remedy> tried;
  bool reset_is_impossible = false;
  /// While it reboots: the scheduler's mark of the boot that is to end.
  std::string rebooting_from;
  /// The end of the wait for its reboot, or of its time to settle.
  Instant deadline;
  Instant next_look;
  /// Why the retest since its last remedy did not release it.
  std::string doubt;
  bool resumed = false;
};

using Batch = std::vector<NodeInRepair*>;

std::vector<cluster::NodeState> states_in(const Batch& batch) {
  std::vector<cluster::NodeState> states;
  for (const NodeInRepair* node : batch) states.push_back(node->state);
  return states;
}

std::string names_in(const Batch& batch) {
  Strings names;
  for (const NodeInRepair* node : batch) names.push_back(node->state.name);
  return fold_names(names);
}

/// Work that the scheduler does not know of, such as another operator's retest. A broken GPU may never let go
/// of its last.
const Part* gpu_in_use(const Node& node) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    if (is_in_use(*gpu) && !is_broken(*gpu)) return gpu;
  }
  return nullptr;
}

std::string gpu_vendor_of(const Node& node) {
  const std::vector<const Part*> gpus = node.observed.all(PartKind::gpu);
  return gpus.empty() ? "" : std::string(gpus[0]->text(metric::gpu_vendor));
}

/// A controller that restarts during an hour's wait must not end it.
std::vector<cluster::NodeState> nodes_if_possible(cluster::Scheduler& scheduler) try {
  return scheduler.nodes();
} catch (const cluster::SchedulerUnavailable&) {
  return {};
}

class RepairRun {
 public:
  RepairRun(const cluster::Targets& targets, cluster::Scheduler& scheduler, const Strings& names,
            const RepairOptions& options, const ActionOptions& actions)
      : targets_(targets),
        scheduler_(scheduler),
        options_(options),
        actions_(actions),
        retester_(targets, scheduler, options.retest, actions) {
    for (const std::string& name : names) nodes_[name].state.name = name;
  }

  bool carry_out() {
    Backoff backoff(300ms, 10s, 1.4);
    while (!interrupted() && batch_for(Task::none).size() < nodes_.size()) {
      if (!take_turn()) sleep_unless_interrupted(backoff.next());
    }
    if (interrupted()) actions_.say("Interrupted. `muster nodes repair --yes` resumes from here.\n");
    const auto resumed = static_cast<size_t>(
        std::ranges::count_if(nodes_, [](const auto& entry) { return entry.second.resumed; }));
    actions_.say(fmt("Resumed {} of {}.\n", resumed, count_of(nodes_.size(), "node")));
    return resumed == nodes_.size();
  }

 private:
  Batch batch_for(Task task) {
    Batch batch;
    for (auto& [name, node] : nodes_) {
      if (node.task == task) batch.push_back(&node);
    }
    return batch;
  }

  /// Every action follows a fresh look at the scheduler. False if there was nothing to do but wait.
  bool take_turn() {
    follow_reboots();
    for (NodeInRepair* node : batch_for(Task::settle)) {
      if (steady_now() >= node->next_look) node->task = Task::look;
    }
    if (std::ranges::none_of(nodes_, [](const auto& entry) { return entry.second.task < Task::settle; }))
      return false;
    const cluster::NodeStates states(scheduler_.nodes_with_work());
    for (auto& [name, node] : nodes_) {
      if (node.task < Task::settle) node.task = choose_task(node, states.of({.name = name}));
    }
    constexpr std::array work{&RepairRun::look, &RepairRun::reset, &RepairRun::reboot, &RepairRun::replace,
                              &RepairRun::retest};
    for (size_t task = 0; task < work.size(); ++task) {
      const Batch batch = batch_for(static_cast<Task>(task));
      if (batch.empty()) continue;
      (this->*work.at(task))(batch);
      break;
    }
    return true;
  }

  Task leave(NodeInRepair& node, const std::string& why) const {
    actions_.say(fmt("{} stays drained: {}\n", node.state.name, why));
    return node.task = Task::none;
  }

  NodePast past_of(const NodeInRepair& node) const {
    return actions_.history->node_past({node.state.name}, start_of_past(node.state));
  }

  Task choose_task(NodeInRepair& node, const cluster::NodeState* state) {
    if (state != nullptr) node.state = *state;
    if (state == nullptr || !state->held_by_us()) {
      // One that was put back during its reboot must be held again if it still fails.
      if (state != nullptr && !state->held && node.tried.contains(Remedy::reboot) && !node.seen)
        return Task::look;
      actions_.say(fmt("{} is left as it is: muster no longer holds it\n", node.state.name));
      return Task::none;
    }
    const bool reboot_first = options_.reboot && !node.tried.contains(Remedy::reboot);
    node.step = next_step(*state, past_of(node), reboot_first);
    Remedy& remedy = node.step.remedy;
    if (remedy == Remedy::reset && node.reset_is_impossible) remedy = Remedy::reboot;
    if (const Expected<> may = may_act_on(*state, node.step, reboot_first && scheduler_.can_reboot()); !may)
      return leave(node, may.error());
    const bool under_way = !read_reason(state->reason).progress.rebooting_from.empty();
    if (remedy == Remedy::reboot && (reboot_first || under_way) && !node.tried.contains(remedy))
      return Task::reboot;
    if (!node.seen && !state->away) return Task::look;
    return remedy == Remedy::replace ? Task::replace : choose_after_look(node);
  }

  Task choose_after_look(NodeInRepair& node) const {
    const Remedy remedy = node.step.remedy;
    const Node seen = node.seen.value_or(Node());
    if (const Part* gpu = gpu_in_use(seen))
      return leave(node, fmt("a process uses {}; end it, or add --reboot", printable(gpu->name())));
    if (node.tried.contains(remedy))
      return leave(node,
                   fmt("{}, which calls for another {}; run this again", node.step.why, name_of(remedy)));
    if (remedy == Remedy::reboot) return Task::reboot;
    if (const Expected<> reached = was_reached(seen); !reached) return leave(node, reached.error());
    if (remedy == Remedy::reset) return Task::reset;
    if (remedy == Remedy::mend && (seen.verdict() == Status::fail || !node.doubt.empty()))
      return leave(node, fmt("{}; {}", node.doubt.empty() ? node.step.why : node.doubt,
                             work_for_a_person(node.step, node.state.name)));
    return node.doubt.empty() ? Task::retest : leave(node, node.doubt);
  }

  /// Shows whether a person has mended it meanwhile, or whether a remedy has plainly failed, for far less
  /// than a burn costs.
  void look(const Batch& batch) {
    Run run = retester_.check(states_in(batch), Level::quick);
    if (interrupted()) return;
    for (NodeInRepair* node : batch) node->seen.emplace();
    std::erase_if(run.nodes, [&](const Node& found) {
      NodeInRepair& node = nodes_.at(found.name);
      if (steady_now() >= node.deadline || !may_be_starting(found)) {
        node.seen = found;
        return !was_reached(found);
      }
      node.seen.reset();
      node.task = Task::settle;
      node.next_look = steady_now() + 3s;
      return true;
    });
    retester_.store(run);
    std::erase_if(run.nodes, [&](const Node& found) { return nodes_.at(found.name).state.held; });
    if (run.verdict() == Status::fail)
      drain_nodes(run, scheduler_, targets_.cluster().drain_percent, actions_);
  }

  /// Notes in the history and in the reason that a remedy has been carried out.
  void note_remedy(NodeInRepair& node, Remedy remedy, const cluster::NodeState* now) {
    node.tried.insert(remedy);
    node.seen.reset();
    node.doubt.clear();
    node.deadline = steady_now() + std::min(settling_time, options_.wait);
    node.task = Task::look;
    const cluster::Step step{std::string(name_of(remedy)), node.state.name, node.step.why};
    note_result("", step, {.state = cluster::StepResult::State::done}, actions_);
    actions_.say(fmt("{} {}.\n", node.state.name,
                     remedy == Remedy::reset ? "has had its GPUs reset" : "has rebooted"));
    if (now == nullptr || !now->held_by_us()) return;
    DrainReason reason = reason_to_restate(*now);
    reason.progress.tried = remedy == Remedy::reset ? Action::reset : Action::reboot;
    const auto commands = scheduler_.drain(now->name, write_reason(reason));
    const Expected<> noted = try_step(
        "", {"update the reason of", now->name, "", cluster::quick_calls(commands)}, {.say = actions_.say});
    if (!noted) leave(node, noted.error());
  }

  void note_failure(const NodeInRepair& node, Remedy remedy, const std::string& why) const {
    note_result("", {std::string(name_of(remedy)), node.state.name, why},
                {.state = cluster::StepResult::State::failed}, actions_);
  }

  void reset(const Batch& batch) {
    std::map<std::string, std::string> vendors;
    for (const NodeInRepair* node : batch)
      vendors[node->state.name] = gpu_vendor_of(node->seen.value_or(Node()));
    const auto results = reset_gpus(targets_, vendors, start_timeout());
    const cluster::NodeStates states(nodes_if_possible(scheduler_));
    for (NodeInRepair* node : batch) {
      const ResetResult& result = results.at(node->state.name);
      if (result.outcome == ResetResult::Outcome::done) {
        note_remedy(*node, Remedy::reset, states.of({.name = node->state.name}));
        continue;
      }
      note_failure(*node, Remedy::reset, result.why);
      node->reset_is_impossible = result.outcome == ResetResult::Outcome::impossible;
      if (node->reset_is_impossible) {
        actions_.say(
            fmt("{} needs a reboot, since its GPUs cannot be reset: {}\n", node->state.name, result.why));
      } else {
        leave(*node, fmt("its GPUs were not reset: {}. Add --reboot to reboot it instead", result.why));
      }
    }
  }

  void reboot(const Batch& batch) {
    Batch to_ask;
    for (NodeInRepair* node : batch) {
      node->task = Task::await_boot;
      node->deadline = steady_now() + options_.wait;
      const std::string mark = read_reason(node->state.reason).progress.rebooting_from;
      node->rebooting_from = mark;
      if (mark.empty() || (!node->state.away && !has_booted(node->state, mark))) to_ask.push_back(node);
    }
    const auto marks = ask_for_reboots(targets_, scheduler_, states_in(to_ask), start_timeout());
    for (NodeInRepair* node : to_ask) {
      const Expected<std::string>& mark = marks.at(node->state.name);
      if (mark) {
        node->rebooting_from = *mark;
        continue;
      }
      note_failure(*node, Remedy::reboot, mark.error());
      leave(*node, fmt("{}. Or reboot it by hand, and run this again", mark.error()));
    }
    if (const Batch waiting = batch_for(Task::await_boot); !waiting.empty())
      actions_.say(
          fmt("Waiting up to {} for {} to reboot.\n", duration_text(options_.wait), names_in(waiting)));
  }

  bool has_booted(const cluster::NodeState& state, const std::string& mark) const try {
    return !state.away && scheduler_.has_booted_since(state.name, mark);
  } catch (const std::runtime_error&) {
    return false;
  }

  void follow_reboots() {
    const Batch batch = batch_for(Task::await_boot);
    if (batch.empty()) return;
    const cluster::NodeStates states(nodes_if_possible(scheduler_));
    for (NodeInRepair* node : batch) {
      const cluster::NodeState* state = states.of({.name = node->state.name});
      if (state != nullptr && has_booted(*state, node->rebooting_from)) {
        note_remedy(*node, Remedy::reboot, state);
      } else if (steady_now() >= node->deadline) {
        const std::string late =
            fmt("it did not come back from a reboot within {}", duration_text(options_.wait));
        note_failure(*node, Remedy::reboot, late);
        leave(*node, late);
      }
    }
  }

  void replace(const Batch& batch) {
    for (NodeInRepair* node : batch) {
      const Expected<> asked =
          ask_for_replacement(node->state, node->step, options_.evidence_folder, scheduler_, actions_);
      leave(*node, fmt("{}; {}{}", node->step.why, work_for_a_person(node->step, node->state.name),
                       asked ? "" : ". Run this again, since " + asked.error()));
    }
  }

  void retest(const Batch& batch) {
    const std::map<std::string, Expected<>> results = retester_.retest_and_resume(states_in(batch));
    for (NodeInRepair* node : batch) {
      const Expected<>& result = results.at(node->state.name);
      node->resumed = result.has_value();
      node->doubt = result ? "" : result.error();
      if (result) node->task = Task::none;
    }
  }

  Seconds start_timeout() const { return resources_for(options_.retest.inspect).start_timeout; }

  const cluster::Targets& targets_;
  cluster::Scheduler& scheduler_;
  const RepairOptions& options_;
  const ActionOptions& actions_;
  Retester retester_;
  std::map<std::string, NodeInRepair> nodes_;
};

}  // namespace

bool run_repairs(const cluster::Targets& targets, cluster::Scheduler& scheduler, const Strings& names,
                 const RepairOptions& options, const ActionOptions& actions) {
  return RepairRun(targets, scheduler, names, options, actions).carry_out();
}

}  // namespace muster::health
