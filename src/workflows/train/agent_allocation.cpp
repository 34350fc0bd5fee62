// This machine, Kubernetes and Azure ML: an agent on each node, and the supervisor on the first.

#include <algorithm>

#include "cluster/kube/kubectl.hpp"
#include "util/clock.hpp"
#include "util/interrupt.hpp"
#include "util/machine.hpp"
#include "util/random.hpp"
#include "workflows/train/agent_group.hpp"
#include "workflows/train/embedded.hpp"

namespace muster::train {
namespace {

class AgentAllocation final : public Allocation {
 public:
  AgentAllocation(const TrainingJob& job, Path plan, Path folder)
      : job_(job), self_(job.nodes), plan_(std::move(plan)), folder_(std::move(folder)) {}

  std::string submission() const override {
    return job_.platform == Platform::kube ? self_.submission : fmt("{}", started_);
  }
  std::string place() const override { return self_.node + " " + self_.boot; }

  std::vector<Health> check(const Strings& excluded) override {
    if (!agents_) agents_.emplace(job_, self_, plan_, folder_);
    for (GroupMember& member : agents_->members) {
      member.health.reset();
      member.asked = false;
    }
    gather();
    std::vector<Health> all;
    for (size_t rank = 0; rank < agents_->members.size(); ++rank) {
      const GroupMember& member = agents_->members[rank];
      if (member.health && !contains(excluded, member.node)) all.push_back(*member.health);
      if (rank >= trained_.size() || contains(excluded, trained_[rank].first)) continue;
      if (std::pair(member.node, member.boot) == trained_[rank]) continue;
      // A pod that comes back to the same running node was killed by its own processes, as for memory.
      std::erase_if(all, [&](const Health& health) { return health.node == trained_[rank].first; });
      all.push_back({trained_[rank].first, Fitness::broken,
                     member.node == trained_[rank].first ? "it rebooted" : "its pod was lost"});
    }
    trained_.clear();
    return all;
  }

  AttemptEnding train(const Attempt& attempt) override {
    AttemptEnding ending;
    const int64_t port = job_.nodes == 1 ? free_port() : self_.port;
    for (GroupMember& member : agents_->members) {
      for (const std::string& setting : attempt.environment) member.link.send("set " + setting);
      member.link.send(fmt("set MASTER_PORT={}\ntrain", port));
      member.training = static_cast<bool>(member.link);
      member.failed = !member.training;
      member.evicted = false;
      ending.nodes.push_back(member.node);
      trained_.emplace_back(member.node, member.boot);
    }
    ending.clean = follow(attempt);
    for (size_t rank = 0; rank < ending.nodes.size(); ++rank) {
      GroupMember& member = agents_->members[rank];
      if (!member.evicted || job_.platform != Platform::kube) continue;
      ending.evicted = ending.nodes[rank];
      member.link.close();
      trained_.clear();
    }
    return ending;
  }

  Strings diagnose_command() const override {
    Strings command{own_program(), "train", "observe", "--job=" + job_.name};
    for (const auto& [node, boot] : trained_) command.push_back("--node=" + node);
    return command;
  }

  bool pass_to_agent(std::string_view line) override {
    if (!line.starts_with("ask ")) return false;
    const std::string_view rest = after(line, " ");
    const auto index = static_cast<size_t>(parse_integer(before(rest, " ")).value_or(-1));
    if (index < agents_->members.size()) agents_->members[index].link.send(after(rest, " "));
    return true;
  }

  std::string take_answers_of_agents() override {
    std::string lines;
    for (size_t index = 0; index < agents_->members.size(); ++index) {
      for (const std::string& line : std::exchange(agents_->members[index].survey_lines, {}))
        lines += fmt("{} {}\n", index, line);
    }
    return lines;
  }

  Replacement replace(const Strings& excluded) override {
    for (const std::string& node : excluded) {
      if (!contains(barred_, node)) bar(node);
    }
    // Kueue pins each pod to a node, and places a job anew only once its containers have changed.
    if (!job_.kube.topology.empty())
      patch({fill("place_again.json", {{"mark", random_hex(8)}})}, "have Kueue place the job again");
    for (GroupMember& member : agents_->members) {
      if (!contains(excluded, member.node)) continue;
      member.link.send(fmt("leave {}", replace_pod_exit_code));
      member.link.close();
    }
    return contains(excluded, self_.node) ? Replacement::restarting : Replacement::coming;
  }

  /// When only this pod is replaced, the others stay, and wait for it.
  void leave(int exit_code) override {
    if (agents_ && exit_code != replace_pod_exit_code) agents_->dismiss(exit_code);
  }

 private:
  /// Returns when no node trains any more. Gives whether they all ended without a failure or a stop.
  bool follow(const Attempt& attempt) {
    std::vector<GroupMember>& members = agents_->members;
    const auto listen_until = [&](const auto& is_over) {
      while (std::ranges::any_of(members, &GroupMember::training) && !is_over())
        agents_->listen(attempt.print);
    };
    const auto listen_for = [&](Seconds duration) {
      listen_until([end = steady_now() + duration] { return steady_now() >= end; });
    };
    const auto any_failed = [&] { return std::ranges::any_of(members, &GroupMember::failed); };
    bool told_to_stop = false;
    listen_until([&] {
      told_to_stop = attempt.should_stop();
      return told_to_stop || any_failed();
    });
    if (!told_to_stop && !any_failed()) return true;
    // The other ranks get a moment to print what they saw.
    if (any_failed()) listen_for(1s);
    for (const GroupMember& member : members) member.link.send("stop");
    // An agent gives up on its processes well before this.
    listen_for(90s);
    for (GroupMember& member : members) {
      if (member.training) member.link.close();
      member.training = false;
    }
    return false;
  }

  /// Until every node is there, and has checked itself.
  void gather() {
    const Instant deadline = steady_now() + job_.recovery.startup;
    const auto ready = [](const GroupMember& member) { return member.link && member.health; };
    while (!std::ranges::all_of(agents_->members, ready) && !interrupted()) {
      Strings missing;
      for (size_t rank = 0; rank < agents_->members.size(); ++rank) {
        GroupMember& member = agents_->members[rank];
        if (member.link && !std::exchange(member.asked, true)) member.link.send("check");
        if (!member.link) missing.push_back(member.node.empty() ? fmt("number {}", rank) : member.node);
        // Nothing replaces this node's own agent, nor any on Azure ML.
        if (!member.link && !member.node.empty() && (rank == 0 || job_.platform != Platform::kube))
          throw std::runtime_error(fmt("the node {} was lost", member.node));
      }
      // A check keeps its own deadlines.
      if (job_.recovery.startup > 0s && steady_now() > deadline && !missing.empty() &&
          agents_->members[0].link) {
        throw std::runtime_error(fmt("these nodes did not join within {} (recovery.startup): {}",
                                     duration_text(job_.recovery.startup), join_some(missing, 10)));
      }
      agents_->listen();
    }
  }

  /// The operator makes each new pod from the job's templates, so their affinity keeps it off the node.
  void bar(const std::string& node) {
    Strings changes;
    for (const char* replica : {"Master", "Worker"}) {
      changes.push_back(fill("exclude_node.json", {{"replica", replica}, {"node", yaml_quoted(node)}}));
      if (job_.nodes == 1) break;
    }
    patch(changes, "keep the job off " + node);
    barred_.push_back(node);
  }

  static void patch(const Strings& changes, const std::string& purpose) {
    cluster::kube::Kubectl kubectl;
    if (const Path bundled = Path(own_program()).parent() / cluster::kube::Kubectl::program; bundled.exists())
      kubectl.use_program(bundled.str());
    const auto done =
        run_program(kubectl.command({"patch", "pytorchjobs.kubeflow.org/" + environment("MUSTER_JOB"),
                                     "--type=json", fmt("--patch=[{}]", join(changes, ","))}),
                    60s);
    if (!done || !done->ok()) throw std::runtime_error(fmt("cannot {}: {}", purpose, failure_of(done)));
  }

  const TrainingJob& job_;
  Membership self_;
  Path plan_;
  Path folder_;
  double started_ = wall_seconds();
  /// Made only after the stages, which no agent need wait for with its link open.
  std::optional<AgentGroup> agents_;
  /// The node and boot of each rank in the attempt that has just ended.
  std::vector<std::pair<std::string, std::string>> trained_;
  Strings barred_;
};

}  // namespace

std::unique_ptr<Allocation> agent_allocation(const TrainingJob& job, const Path& plan, const Path& folder) {
  return std::make_unique<AgentAllocation>(job, plan, folder);
}

}  // namespace muster::train
