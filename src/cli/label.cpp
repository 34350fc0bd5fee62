// muster nodes label

#include <algorithm>

#include "cli/options/checks.hpp"
#include "health/repair/labelling.hpp"

namespace muster::cli {
namespace {

struct LabelArguments {
  DiscoveryArguments discovery;
  std::string node;
  bool no_probe = false;
  bool yes = false;
  OutputArguments output;

  Options options() {
    return discovery.options() +
           Options{
               {"--node", "NAME", "Label only this machine, which Kubernetes knows by this name", &node},
               {"--no-probe", "", "Start no pods: place nodes by their ib/hca-guids annotation", &no_probe},
               {"--yes", "", "Carry out the plan; without it, the plan is only shown", &yes}} +
           output.options();
  }

  void validate_combination(const cluster::Targets& nodes, bool labels_itself) const {
    if (!node.empty()) validate_host_name(node);
    if (!labels_itself && (!node.empty() || (nodes.is_local() && !discovery.root.empty())))
      throw InputError(
          "a machine that labels itself sets no torset, so it takes no --from, --no-probe or list of nodes");
    if (no_probe && discovery.files.empty())
      throw InputError("--no-probe needs --from, since nothing else would be known");
  }

  int run() const try {
    const cluster::Targets nodes(discovery.targets);
    const bool labels_itself = nodes.is_local() && discovery.files.empty() && !no_probe;
    const health::DiscoveryOptions wanted = discovery.discovery_options(nodes, !labels_itself);
    validate_combination(nodes, labels_itself);
    output.try_file();
    health::Discovery found = discovery.discover(nodes, wanted, !no_probe);
    health::LabelScope scope{node, nodes.spec().selector, nodes.named()};
    if (labels_itself && node.empty()) scope.node = lower(found.nodes[0].name);
    const health::Labelling labelling = health::plan_labels(std::move(found), scope);
    const std::vector<cluster::StepResult> results =
        health::apply_labels(labelling, {yes, nullptr, output.plan_sink()});
    output.deliver_steps(labelling.outcome.plan, results, yes);
    if (yes && std::ranges::count(results, cluster::StepResult::State::done, &cluster::StepResult::state) <
                   std::ssize(results))
      return 1;
    return labelling.incomplete ? 3 : 0;
  } catch (const cluster::SchedulerUnavailable&) {
    output.deliver_steps({}, {}, yes);
    throw;
  }
};

}  // namespace

Command label_command() {
  return make_command<LabelArguments>(
      "label",
      "Label Kubernetes' nodes with their physical host, InfiniBand partition, leaf switches and NVLink "
      "domain",
      {"muster nodes label --kube --selector agentpool=gpu --from topology.txt",
       "muster nodes label --root /host --node \"$NODE_NAME\" --yes"});
}

}  // namespace muster::cli
