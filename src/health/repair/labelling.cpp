#include "health/repair/labelling.hpp"

#include <algorithm>
#include <set>

#include "cluster/kube/labels.hpp"
#include "cluster/plan.hpp"
#include "health/check/topology.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/interrupt.hpp"

namespace muster::health {
namespace {

using Texts = std::map<std::string, std::string>;

std::string value_in(const Texts& texts, const std::string& key) {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

/// A node with the ports that its annotation lists.
Node node_of(const std::string& name, const std::string& guids) {
  Node node{.name = name};
  for (const std::string_view text : split(guids, ',')) {
    const std::string guid = canonical_guid(text);
    if (!guid.empty()) node.observed.part(PartKind::rdma_port, guid).add_text(metric::port_guid, guid);
  }
  return node;
}

class LabelPlanner {
 public:
  LabelPlanner(Discovery discovery, const LabelScope& scope)
      : discovery_(std::move(discovery)), scope_(scope), present_(cluster::kube::read_labels(scope.node)) {}

  Labelling plan() {
    for (const std::string& gap : discovery_.unseen) miss(gap);
    if (discovery_.nodes.empty()) choose_by_scope();
    take_survey();
    if (scope_.node.empty()) place();
    for (const auto& [name, wanted] : wanted_) add_step(name, wanted);
    std::ranges::sort(result_.outcome.plan, natural_less, &cluster::Step::subject);
    result_.nodes = wanted_.size();
    return std::move(result_);
  }

 private:
  void miss(const std::string& what) {
    result_.outcome.notes.push_back(what);
    result_.incomplete = true;
  }

  void choose_by_scope() {
    const cluster::kube::LabelsByNode matching =
        scope_.selector.empty() ? present_ : cluster::kube::read_labels("", scope_.selector);
    const std::set named(scope_.names.begin(), scope_.names.end());
    for (const std::string& name : named) {
      if (!present_.contains(name)) throw InputError(fmt("Kubernetes has no node {}", name));
    }
    for (const auto& [name, labels] : matching) {
      if (present_.contains(name) && (named.empty() || named.contains(name))) wanted_[name];
    }
    if (wanted_.empty()) throw InputError("no Kubernetes node matches these options");
  }

  void take_survey() {
    std::vector<cluster::NodeState> states;
    for (const auto& [name, labels] : present_) states.push_back({name});
    const cluster::NodeStates known(std::move(states));
    Strings strangers;
    Strings driverless;
    Strings refused;
    for (const Node& node : discovery_.nodes) {
      const cluster::NodeState* state = scope_.node.empty() ? known.of(node) : known.all().data();
      if (state == nullptr) {
        strangers.push_back(node.name);
        continue;
      }
      if (wanted_.contains(state->name))
        throw InputError(
            fmt("two of the names lead to the same Kubernetes node, {}; give only one", state->name));
      wanted_[state->name] = labels_of(node.observed, refused);
      if (std::ranges::count(node.observed.gaps, check_id::gpu_driver, &Gap::check) != 0)
        driverless.push_back(state->name);
    }
    if (!strangers.empty()) miss(fmt("{}: not in Kubernetes", fold_names(strangers)));
    Strings& notes = result_.outcome.notes;
    if (!driverless.empty())
      notes.push_back(fmt("{}: NVIDIA's driver did not answer, so {} is left as it is",
                          fold_names(driverless), clique_label));
    if (const std::set keys(refused.begin(), refused.end()); !keys.empty())
      notes.push_back("Left out, since Kubernetes would refuse their text: " +
                      join_some({keys.begin(), keys.end()}, 8));
  }

  /// Every node of the cluster takes part, so that a selection renumbers nothing and reuses no number.
  void place() {
    std::vector<Node> nodes;
    Strings torsets;
    for (const auto& [name, labels] : present_) {
      const auto wanted = wanted_.find(name);
      const std::string fresh =
          wanted == wanted_.end() ? "" : value_in(wanted->second.annotations, guids_annotation);
      nodes.push_back(node_of(name, fresh.empty() ? value_in(labels.annotations, guids_annotation) : fresh));
      torsets.push_back(value_in(labels.labels, torset_label));
    }
    const Topology topology = join_topologies(nodes, std::move(discovery_.sources));
    for (const std::string& gap : topology.unseen) miss(gap + "; every torset is left as it is");
    if (!topology.unseen.empty()) return;
    std::vector<Torset> found = torsets_of(topology);
    for (Torset& torset : found)
      std::erase_if(torset.hosts, [&](size_t host) { return host >= nodes.size(); });
    std::erase_if(found, [](const Torset& torset) { return torset.hosts.empty(); });
    const Strings names = name_torsets(found, torsets);
    for (size_t torset = 0; torset < found.size(); ++torset) {
      for (const size_t host : found[torset].hosts) {
        if (wanted_.contains(nodes[host].name))
          wanted_[nodes[host].name].labels[torset_label] = names[torset];
      }
    }
    Strings astray;
    for (size_t host = 0; host < nodes.size(); ++host) {
      const bool expected = !topology.hosts[host].ports.empty() || !torsets[host].empty() ||
                            (found.empty() && discovery_.nodes.empty());
      if (expected && wanted_.contains(nodes[host].name) && leaves_of(topology.hosts[host]).empty())
        astray.push_back(nodes[host].name);
    }
    if (astray.empty()) return;
    for (const std::string& error : discovery_.errors) miss(error);
    miss(fmt("{}: on no known switch, so {} is left as it is; --from gives the switches", fold_names(astray),
             torset_label));
  }

  void add_step(const std::string& name, NodeLabels changes) {
    const NodeLabels& present = present_.at(name);
    Strings details;
    for (const auto member : {&NodeLabels::labels, &NodeLabels::annotations}) {
      std::erase_if(changes.*member,
                    [&](const auto& pair) { return value_in(present.*member, pair.first) == pair.second; });
      for (const auto& [key, value] : changes.*member) {
        const std::string old = value_in(present.*member, key);
        details.push_back(old.empty() ? key : fmt("{} (was {})", key, printable(old, 80)));
      }
    }
    if (!details.empty())
      result_.outcome.plan.push_back({"label", name, join(details, ", "),
                                      cluster::quick_calls({cluster::kube::label_command(name, changes)})});
  }

  Discovery discovery_;
  const LabelScope& scope_;
  const cluster::kube::LabelsByNode present_;
  cluster::kube::LabelsByNode wanted_;
  Labelling result_;
};

}  // namespace

Labelling plan_labels(Discovery discovery, const LabelScope& scope) {
  return LabelPlanner(std::move(discovery), scope).plan();
}

std::vector<cluster::StepResult> apply_labels(const Labelling& labelling, const ActionOptions& options) {
  const cluster::Plan& plan = labelling.outcome.plan;
  for (const std::string& note : labelling.outcome.notes) options.say(printable(note) + "\n");
  if (plan.empty())
    options.say(fmt("There is nothing to change on {}.\n", count_of(labelling.nodes, "node")));
  // Failures in a row mean that the cluster is gone, or that this account may not patch.
  auto results =
      cluster::confirm_and_apply(plan, {.yes = options.yes, .say = options.say, .most_failures_in_a_row = 5});
  if (plan.empty() || !options.yes) return results;
  for (const cluster::StepResult& result : results) {
    if (!result.error.empty()) options.say(result.error + "\n");
  }
  const auto done =
      std::ranges::count(results, cluster::StepResult::State::done, &cluster::StepResult::state);
  options.say(fmt("Labelled {} of {}.\n", done, count_of(plan.size(), "node")));
  return results;
}

}  // namespace muster::health
