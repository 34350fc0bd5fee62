#include "workflows/train/scheduler_facts.hpp"

#include <algorithm>

#include "model/labels.hpp"
#include "util/folders.hpp"

namespace muster::train {
namespace {

using cluster::Partition;
using cluster::PartitionNode;
using cluster::kube::JobSurvey;
using cluster::kube::SurveyedClaim;
using cluster::kube::SurveyedNode;
using cluster::kube::SurveyedQueue;

bool is_automatic(const Settings& settings, const std::string& key) {
  return lower(settings.text(key)) == "auto";
}

bool has_gpu_nodes(const Partition& partition) {
  return std::ranges::any_of(partition.nodes, [](const PartitionNode& node) { return node.gpus > 0; });
}

/// Null if the job's GPUs cannot be told from Slurm's.
const Partition* partition_of_job(const std::vector<Partition>& partitions, Settings& settings,
                                  Remarks& remarks) {
  const std::string named = settings.text("slurm.partition");
  const auto is_the_jobs = [&](const Partition& own) {
    return named.empty() ? own.is_default : own.name == named;
  };
  const auto chosen = std::ranges::find_if(partitions, is_the_jobs);
  const Partition* found = chosen == partitions.end() ? nullptr : &*chosen;
  Strings with_gpus;
  for (const Partition& partition : partitions) {
    if (has_gpu_nodes(partition)) with_gpus.push_back(partition.name);
  }
  // A list of partitions, or one that only sbatch is told of, is left to Slurm.
  const Strings options = settings.list("slurm.options");
  const auto names_one = [](const std::string& option) { return option.starts_with("--partition"); };
  if (std::ranges::any_of(options, names_one) || !environment("SBATCH_PARTITION").empty()) return nullptr;
  if (!named.empty() && found == nullptr) return nullptr;
  if ((found != nullptr && has_gpu_nodes(*found)) || with_gpus.empty()) return found;
  if (!is_automatic(settings, "gpu.per_node")) return found;
  if (!named.empty() || with_gpus.size() > 1) {
    throw InputError(
        fmt("{} has no GPUs; add --set gpu.per_node=0, or --set slurm.partition= with one of: {}",
            named.empty() ? "Slurm's default partition" : "the partition " + printable(named),
            printable(join(with_gpus, ", "))));
  }
  settings.set("slurm.partition", with_gpus[0]);
  remarks.notes.push_back(fmt("the job goes to {}, the only partition with GPUs", printable(with_gpus[0])));
  return &*std::ranges::find(partitions, with_gpus[0], &Partition::name);
}

SchedulerFacts ask_slurm(Settings& settings, Remarks& remarks) {
  std::string sample;
  SchedulerFacts facts = take_from_slurm(cluster::slurm_partitions_if_possible(), settings, remarks, sample);
  if (!sample.empty()) facts.architecture = cluster::slurm_machine_if_possible(sample).architecture;
  return facts;
}

/// Without a profile, a pod asks for what the nodes offer, if they all offer the same.
void take_from_nodes(std::vector<SurveyedNode> nodes, Settings& settings, SchedulerFacts& facts) {
  std::erase_if(nodes,
                [](const SurveyedNode& node) { return node.gpus.size() != 1 || !node.withheld.empty(); });
  if (nodes.empty()) return;
  const SurveyedNode& first = nodes.front();
  const auto all_have_its = [&](const auto field) {
    return std::ranges::all_of(nodes, [&](const SurveyedNode& node) { return node.*field == first.*field; });
  };
  if (all_have_its(&SurveyedNode::architecture)) facts.architecture = first.architecture;
  if (!settings.text("profile").empty() || !all_have_its(&SurveyedNode::gpus)) return;
  facts.gpus_per_node = first.configured_gpus.count;
  suggest(settings, "kube.gpu_resource", first.gpus.begin()->first);
  if (first.rdma.size() != 1 || !all_have_its(&SurveyedNode::rdma) || !is_automatic(settings, "gpu.per_node"))
    return;
  suggest(settings, "kube.rdma_resource", first.rdma.begin()->first);
  suggest(settings, "kube.rdma_count", first.rdma.begin()->second);
}

SchedulerFacts ask_kubernetes(Settings& settings) {
  const KubeSettings kube{.name_space = settings.text("kube.namespace"),
                          .kubeconfig = absolute(settings.text("kube.kubeconfig"))};
  settings.set("kube.kubeconfig", kube.kubeconfig);
  if (kube.kubeconfig.empty() && !cluster::kube::has_kubeconfig()) return {};
  SchedulerFacts facts{.kube = survey_for_job(kubectl_for(kube), join(settings.list("kube.selector"), ","),
                                              !settings.text("kube.queue").empty())};
  if (facts.kube.nodes) take_from_nodes(*facts.kube.nodes, settings, facts);
  return facts;
}

template <typename Named>
std::string choices_among(const std::vector<Named>& all, std::string_view key) {
  Strings names;
  for (const Named& each : all) names.push_back(printable(each.name));
  return names.empty() ? "there is none" : fmt("add --set {}= with one of: {}", key, join_some(names, 10));
}

void require_claim(const JobSite& site, const JobSurvey& survey, const Settings& settings) {
  const std::string name = settings.text("kube.claim");
  // A file of values may name another.
  if (!settings.list("kube.values").empty() && settings.all().at("kube.claim").origin.starts_with("recipe "))
    return;
  if (!survey.claims) {
    if (site.storage.empty() || std::ranges::count(site.storage, name, &SiteStorage::name) != 0) return;
    throw InputError(fmt("{} makes no claim '{}', and the cluster cannot be asked whether it has one; {}",
                         printable(site.file), printable(name), choices_among(site.storage, "kube.claim")));
  }
  const auto claim = std::ranges::find(*survey.claims, name, &SurveyedClaim::name);
  if (claim == survey.claims->end()) {
    throw InputError(fmt("the job's namespace has no claim '{}' for its data and checkpoints; {}",
                         printable(name),
                         survey.claims->empty() ? "make one that is ReadWriteMany, as with the storage chart"
                                                : choices_among(*survey.claims, "kube.claim")));
  }
  if (!claim->shared && settings.count("nodes", 1, 100000) > 1)
    throw InputError(
        fmt("the claim '{}' is not ReadWriteMany, so several nodes cannot share it", printable(name)));
}

/// The labels by which the job's queue can place it. Throws InputError if there is no such queue.
Strings labels_of_queue(const JobSite& site, const JobSurvey& survey, const Settings& settings) {
  const std::string name = settings.text("kube.queue");
  if (!survey.queues) {
    const bool is_the_sites = !survey.claims && !site.pools.empty() && name == site.queue;
    return is_the_sites ? Strings{site.pools.front().topology_label} : Strings();
  }
  const auto queue = std::ranges::find(*survey.queues, name, &SurveyedQueue::name);
  if (queue != survey.queues->end()) return queue->topology_labels;
  throw InputError(fmt("the job's namespace has no queue '{}'; {}", printable(name),
                       choices_among(*survey.queues, "kube.queue")));
}

/// Kueue ignores a node that lacks the label, so a job that asks for one would wait for ever.
std::string choose_topology(const Strings& offered, const JobSurvey& survey, int64_t nodes,
                            Remarks& remarks) {
  std::string lacking;
  for (const char* label : {clique_label, torset_label}) {
    if (!contains(offered, label)) continue;
    if (!survey.nodes) {
      remarks.notes.push_back(fmt("Kueue places the job by {}, which its nodes are taken to have", label));
      return label;
    }
    const auto has_it = [&](const SurveyedNode& node) { return contains(node.label_keys, label); };
    if (std::ranges::count_if(*survey.nodes, has_it) >= nodes) return label;
    lacking = label;
  }
  if (!lacking.empty())
    remarks.notes.push_back(
        fmt("Kueue cannot keep the job together until `muster nodes label` has set {}", lacking));
  return "none";
}

}  // namespace

SchedulerFacts take_from_slurm(const std::vector<Partition>& partitions, Settings& settings, Remarks& remarks,
                               std::string& sample) {
  const Partition* partition = partition_of_job(partitions, settings, remarks);
  if (partition == nullptr) return {};
  std::vector<PartitionNode> nodes = partition->nodes;
  if (!has_gpu_nodes(*partition) && is_automatic(settings, "gpu.per_node")) {
    settings.set("gpu.per_node", 0.0);
    remarks.warnings.emplace_back(
        "Slurm lists no GPU as a generic resource of any node, so the job asks for none");
  }
  if (has_gpu_nodes(*partition))
    std::erase_if(nodes, [](const PartitionNode& node) { return node.gpus == 0; });
  std::ranges::stable_sort(nodes, std::greater(), &PartitionNode::gpus);
  // The most GPUs that enough of the nodes have.
  const int64_t wanted = settings.count("nodes", 1, 100000) + settings.count("spares", 0, 10000);
  const PartitionNode& node =
      nodes[static_cast<size_t>(std::clamp<int64_t>(wanted, 1, std::ssize(nodes)) - 1)];
  const bool is_uniform = std::ranges::all_of(nodes, [&](const PartitionNode& other) {
    return other.gpus < node.gpus || other.gpu_type == node.gpu_type;
  });
  if (is_uniform) sample = node.name;
  return {.gpus_per_node = node.gpus, .gpu_type = is_uniform ? node.gpu_type : ""};
}

SchedulerFacts ask_scheduler(Settings& settings, Remarks& remarks) {
  const auto platform = settings.choice<Platform>("platform");
  if (platform == Platform::slurm) return ask_slurm(settings, remarks);
  return platform == Platform::kube ? ask_kubernetes(settings) : SchedulerFacts();
}

cluster::kube::Kubectl kubectl_for(const KubeSettings& kube) {
  cluster::kube::Kubectl kubectl(kube.name_space);
  if (!kube.kubeconfig.empty()) kubectl.use_kubeconfig(kube.kubeconfig);
  return kubectl;
}

void fit_to_kubernetes(const JobSite& site, const JobSurvey& survey, Settings& settings, Remarks& remarks) {
  require_claim(site, survey, settings);
  const Strings offered = labels_of_queue(site, survey, settings);
  const int64_t nodes = settings.count("nodes", 1, 100000);
  if (is_automatic(settings, "kube.topology")) {
    settings.set("kube.topology", nodes > 1 ? choose_topology(offered, survey, nodes, remarks) : "none");
  } else if (settings.text("kube.topology") != "none" && settings.text("kube.queue").empty()) {
    throw settings.mistake("kube.topology", "is for Kueue, so it needs kube.queue too");
  }
}

}  // namespace muster::train
