// Kubernetes: a Job pinned to each node, and `kubectl attach` to its pod once that runs.

#include <map>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "cluster/kube/probe_jobs.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"

namespace muster::cluster {
namespace kube {
namespace {

void validate_name(std::string_view option, const std::string& name) {
  const auto plain = [](char c) { return is_digit(c) || (c >= 'a' && c <= 'z'); };
  const auto allowed = [&](char c) { return plain(c) || c == '-' || c == '.'; };
  if (name.empty()) return;
  if (name.size() > 63 || !plain(name.front()) || !plain(name.back()) ||
      !std::ranges::all_of(name, allowed)) {
    throw InputError(
        fmt("{} takes a Kubernetes name, of lower-case letters, digits and inner dashes; not '{}'", option,
            printable(name, 80)));
  }
}

std::vector<KubeNode> choose_nodes(const KubeOptions& options) {
  std::vector<KubeNode> nodes = list_nodes(options.selector);
  std::unordered_set<std::string> unknown(options.nodes.begin(), options.nodes.end());
  if (!unknown.empty())
    std::erase_if(nodes, [&](const KubeNode& node) { return unknown.erase(node.name) == 0; });
  // With a selector too, the names that it leaves out are no mistake.
  if (!unknown.empty() && options.selector.empty())
    throw InputError("Kubernetes has no node " +
                     printable(fold_names({unknown.begin(), unknown.end()}), 200));
  if (nodes.empty()) {
    throw InputError(options.selector.empty()
                         ? "Kubernetes has no nodes"
                         : fmt("no node matches the selector '{}'", printable(options.selector, 200)));
  }
  return nodes;
}

/// "Reason: message", of a status or an event.
std::string explanation(const Json& status) {
  const std::string reason = text_at(status, "/reason");
  const std::string message(trim(text_at(status, "/message")));
  return printable(reason + (reason.empty() || message.empty() ? "" : ": ") + message, 400);
}

/// Fails once it is certain that this pod will never run the probe.
Expected<> can_still_run(const Json& pod) {
  const Json& state = at(pod, "/status/containerStatuses/0/state");
  if (const Json& ended = at(state, "/terminated"); !ended.is_null()) {
    return as_error(
        fmt("its pod ended with exit code {} ({})", json_text(at(ended, "/exitCode")), explanation(ended)));
  }
  if (text_at(pod, "/status/phase") == "Failed")
    return as_error("its pod failed: " + explanation(at(pod, "/status")));
  // Such as ErrImagePull, ImagePullBackOff, InvalidImageName and CreateContainerError.
  const std::string waiting = text_at(state, "/waiting/reason");
  if (contains(waiting, "Image") || waiting.ends_with("Error"))
    return as_error("its pod cannot start: " + explanation(at(state, "/waiting")));
  return {};
}

class KubeTransport final : public Transport {
 public:
  KubeTransport(const KubeOptions& options, const ResourceRequest& resources)
      : kubectl_(options.name_space),
        queue_(options.queue),
        start_timeout_(resources.start_timeout),
        holds_nodes_(resources.exclusive),
        gives_shell_(!resources.images.empty()),
        jobs_(options, resources),
        pods_(kubectl_.command({"get", "pods", jobs_.selector(), "--output=json"}), 0s),
        // Most runs have started before anything needs explaining.
        warnings_(kubectl_.command({"get", "events", "--field-selector=type=Warning", "--output=json"}),
                  std::min<Seconds>(5s, start_timeout_ / 3)) {
    std::vector<KubeNode> nodes = choose_nodes(options);
    for (KubeNode& node : nodes) {
      if (resources.exclusive && node.error.empty()) node.error = node.withheld;
      if (gives_shell_ && image_for(resources, node).empty())
        throw InputError(
            fmt("there is no image for {}, which is {}", node.name, printable(node.architecture)));
      if (node.error.empty()) {
        awaited_[names_.size()] = {};
      } else {
        routes_.push_back({.nodes = {names_.size()}, .error = "not checked: " + node.error});
      }
      names_.push_back(node.name);
      set_scheduler_gpus(node.name, node.configured_gpus);
    }
    jobs_.create(nodes);
    deadline_ = steady_now() + start_timeout_;
  }

  Backend backend() const override { return Backend::kube; }
  std::string root() const override { return gives_shell_ ? "/" : "/host"; }
  /// An active pod sees only the GPUs that it holds.
  bool holds_nodes() const override { return holds_nodes_; }
  /// Each kubectl takes a moment of a whole CPU to start.
  size_t fanout() const override { return 32; }

  std::vector<Route> new_routes() override {
    if (!awaited_.empty()) {
      for (const Json& pod : pods_.take()) follow(pod);
      for (const Json& event : warnings_.take()) note(event);
    }
    while (!awaited_.empty() && steady_now() >= deadline_) time_out(awaited_.begin()->first);
    return std::exchange(routes_, {});
  }

  /// A container can end between being listed as running and being attached to. Its status will say why.
  bool takes_back(const Route& route, std::string_view errors) override {
    const bool ended =
        contains(errors, "in a completed pod") || contains(errors, "container probe not found");
    if (!ended || steady_now() >= deadline_) return false;
    awaited_[route.nodes[0]] = {.has_pod = true, .taken_up = true, .warning = printable(trim(errors), 400)};
    return true;
  }

 private:
  /// What is known of a node whose pod does not run yet.
  struct AwaitedPod {
    bool has_pod = false;
    bool taken_up = false;
    std::string unschedulable;
    std::string warning;
  };

  std::optional<size_t> awaited_node(const std::string& object_name) const {
    const auto node = jobs_.node_of(object_name);
    return node && awaited_.contains(*node) ? node : std::nullopt;
  }

  void give_up(size_t node, GapReason reason, const std::string& why) {
    routes_.push_back({.nodes = {node}, .error = "not checked: " + why, .reason = reason});
    awaited_.erase(node);
  }

  void follow(const Json& pod) {
    const std::string name = text_at(pod, "/metadata/name");
    const auto node = awaited_node(name);
    if (!node) return;
    if (const Expected<> viable = can_still_run(pod); !viable)
      return give_up(*node, GapReason::failed, viable.error());
    if (text_at(pod, "/status/phase") == "Running") {
      routes_.push_back(
          {{*node},
           kubectl_.command({"attach", "--stdin", "--quiet", "--container=probe", "pod/" + name}),
           gives_shell_});
      awaited_.erase(*node);
      return;
    }
    AwaitedPod& awaited = awaited_[*node];
    const Json& scheduled = condition_of(pod, "PodScheduled");
    awaited.has_pod = true;
    awaited.taken_up = !at(pod, "/status/startTime").is_null();
    awaited.unschedulable = text_at(scheduled, "/status") == "False" ? explanation(scheduled) : "";
  }

  void note(const Json& event) {
    const auto node = awaited_node(text_at(event, "/involvedObject/name"));
    if (!node) return;
    const std::string warning = awaited_[*node].warning = explanation(event);
    // A quota may soon have room again, but a policy will not change its mind.
    if (contains(warning, "violates PodSecurity"))
      give_up(*node, GapReason::failed, "its pod was refused: " + warning);
  }

  void time_out(size_t node) {
    const AwaitedPod& awaited = awaited_[node];
    const auto late = [&](GapReason reason, const std::string& what, const std::string& detail) {
      give_up(
          node, reason,
          fmt("{} within {}{}{}", what, duration_text(start_timeout_), detail.empty() ? "" : ": ", detail));
    };
    if (!pods_.failure().empty()) {
      late(GapReason::timeout, "its pod could not be followed", pods_.failure());
    } else if (!awaited.has_pod && !queue_.empty() && !awaited.warning.starts_with("FailedCreate:")) {
      late(GapReason::busy, fmt("the queue '{}' did not admit its Job", queue_), awaited.warning);
    } else if (!awaited.has_pod) {
      late(GapReason::timeout, "its Job made no pod", awaited.warning);
    } else if (!awaited.unschedulable.empty()) {
      const std::string why(before(awaited.unschedulable, " preemption:"));
      late(contains(why, "Insufficient") ? GapReason::busy : GapReason::failed, "its pod was not scheduled",
           why);
    } else {
      late(GapReason::timeout,
           awaited.taken_up ? "its pod did not start" : "its kubelet did not take up the pod",
           awaited.warning);
    }
  }

  Kubectl kubectl_;
  std::string queue_;
  Seconds start_timeout_;
  Instant deadline_;
  bool holds_nodes_;
  /// The pods are of the user's own image, which holds no probe.
  bool gives_shell_;
  ProbePodJobs jobs_;
  Poller pods_;
  Poller warnings_;
  std::map<size_t, AwaitedPod> awaited_;
  std::vector<Route> routes_;
};

}  // namespace
}  // namespace kube

Strings kube_node_names(const KubeOptions& options) {
  Strings names;
  for (const kube::KubeNode& node : kube::choose_nodes(options)) names.push_back(node.name);
  return names;
}

std::unique_ptr<Transport> kube_transport(const KubeOptions& options, const ResourceRequest& resources) {
  if (options.image.empty() && resources.images.empty()) {
    throw InputError(
        "--kube needs --image, an image that holds muster-probe. Build one with `make probes && podman build "
        "-f "
        "deploy/container/Containerfile -t IMAGE build/bin`, and push it where the nodes can pull it; see "
        "docs/how-to/kubernetes.md");
  }
  kube::validate_name("--namespace", options.name_space);
  kube::validate_name("--queue", options.queue);
  if (resources.volume.kind == Volume::Kind::claim) kube::validate_name("--claim", resources.volume.name);
  if (resources.volume.kind == Volume::Kind::storage_class)
    kube::validate_name("--storage-class", resources.volume.name);
  return std::make_unique<kube::KubeTransport>(options, resources);
}

}  // namespace muster::cluster
