// Azure Kubernetes Service: the cluster, and the order of what goes into it.

#include <nlohmann/json.hpp>

#include "cluster/kube/kubectl.hpp"
#include "util/console.hpp"
#include "util/format.hpp"
#include "util/machine.hpp"
#include "workflows/provision/aks_image.hpp"
#include "workflows/provision/aks_network.hpp"
#include "workflows/provision/aks_pools.hpp"
#include "workflows/provision/aks_version.hpp"
#include "workflows/provision/azure_platform.hpp"
#include "workflows/provision/firewall.hpp"

namespace muster::provision {
namespace {

constexpr const char* aks_provider = "Microsoft.ContainerService";
/// For the whole subscription, it keeps each pool on one fabric. GB200 and GB300 need it off.
constexpr const char* infiniband_feature = "AKSInfinibandSupport";

bool needs_feature(const Pool& pool) { return pool.ports() > 0 && !pool.grace(); }
bool is_grace(const Pool& pool) { return pool.grace(); }

class Aks final : public AzurePlatform {
 public:
  Aks() : AzurePlatform("aks") {}

  void read(YamlMap& in) override {
    const auto check_pool = [this](YamlMap& own, const Pool& pool) {
      if (!is_name(pool.name, 1, 12) || pool.name == "system")
        own.complain("name",
                     "a pool's 'name' must be up to 12 lowercase letters and digits, start with a letter, "
                     "and not be 'system'");
      if (pool.spot && (pool.amd() || pool.grace()))
        own.complain("spot",
                     fmt("muster cannot install the drivers of {} on Spot nodes; remove 'spot'", pool.size));
      if (!spec.pools.empty() && !pool.cpu_only() && !pool.size.empty() && !spec.pools[0].size.empty() &&
          pool.grace() != spec.pools[0].grace())
        own.complain("size",
                     "GB200 and GB300 need settings that other machines cannot have; give them a cluster of "
                     "their own");
    };
    spec.read(in, {.system_nodes = 2,
                   .spare_addresses = AksNetwork::spare_nodes,
                   .pool = check_pool,
                   .network = [this](YamlMap& own) { network_.read(own, spec); },
                   .storage =
                       [this](YamlMap& own) {
                         own.read("nvme", local_nvme_);
                         own.read("dynamic_lustre", dynamic_lustre_);
                       }});
    if (!in.has("network")) network_.check_room(in, "pools", spec);
    name = spec.name;
    in.read("namespace", name_space_);
    if (!is_name(name_space_, 1, 50, "-"))
      in.complain(
          "namespace",
          "'namespace' must be up to 50 lowercase letters, digits and hyphens, and start with a letter");
  }

  Blueprint blueprint() override {
    Strings providers{aks_provider, "Microsoft.ContainerRegistry"};
    if (local_nvme_) providers.emplace_back("Microsoft.KubernetesConfiguration");
    if (dynamic_lustre_ && !spec.lustre) providers.emplace_back("Microsoft.StorageCache");
    Blueprint made = begin({.programs = {"helm", cluster::kube::Kubectl::program, "kubelogin", "git"},
                            .providers = providers,
                            .check = [this] { check_before(); },
                            .survey = [this](const Strings& ranges) { survey(ranges); }});
    if (spec.any(needs_feature)) {
      made.steps.push_back(register_features(aks_provider, {infiniband_feature}, true));
      made.steps.back().detail = "for the whole subscription; it keeps each pool on one fabric";
    }
    add_foundation(made);
    made.steps.back().work = [this] { egress_ = egress_of(subnet_id("nodes")); };
    add_cluster(made);
    aks_image().add_to(made);
    const AksSoftware software{.spec = spec,
                               .folder = folder,
                               .fact = [this](const std::string& own) { return fact(own); },
                               .name_space = name_space_,
                               .local_nvme = local_nvme_,
                               .dynamic_lustre = dynamic_lustre_,
                               .agent_image = aks_image().has_muster() ? image() : "",
                               .memory_gib = memory_gib,
                               .straggler_timeout = std::min<Seconds>(15min, wait / 2)};
    made.copy("kubernetes/rbac.yaml", "rbac.yaml");
    made.steps.push_back(
        {"connect",
         cluster::kube::Kubectl::program,
         "with a kubeconfig of its own, which holds no secret",
         {{az({"aks", "get-credentials", "--resource-group", spec.group, "--name", name, "--file",
               software.kubeconfig(), "--overwrite-existing"})},
          {{"kubelogin", "convert-kubeconfig", "--login", "azurecli", "--kubeconfig", software.kubeconfig()}},
          {software.kubectl({"apply", "--filename", file("rbac.yaml")})}}});
    for (std::vector<Pool>* pools : {&spec.pools, &spec.cpu_pools}) {
      for (Pool& pool : *pools)
        made.steps.push_back(aks_pool_step(*this, pool, network_.pods_per_node, software));
    }
    add_lookups(made, software.add_to(made));
    made.nodes_to_check = 0;
    for (const Pool& pool : spec.pools) {
      add_check(made, pool, software.kubeconfig());
      made.nodes_to_check += pool.count;
    }
    made.notes.emplace_back(
        "Nodes get no security updates until you run `az aks nodepool upgrade --node-image-only`, which ends "
        "their jobs.");
    if (!aks_image().has_muster())
      made.notes.push_back(
          fmt("The node agent is left out: it needs a muster built for {}.", aks_image().architecture()));
    made.next = {"export KUBECONFIG=" + shell_words({software.kubeconfig()}),
                 "muster check --kube --namespace muster --selector muster/gpu --image " + image(),
                 fmt("muster train submit gpt3-125m --nodes {}", std::min(spec.pools[0].count, 2))};
    return made;
  }

  std::map<std::string, std::string> facts_for_jobs() const override {
    return {{"musterImage", aks_image().has_muster() ? image() : ""}};
  }

  JobSite job_site(const std::map<std::string, std::string>& learned) const override {
    JobSite site = site_on("kube");
    for (size_t i = 0; i < site.pools.size(); ++i) {
      site.pools[i].topology_label = topology_label_of(spec.pools[i]);
      if (spec.pools[i].grace()) site.pools[i].claim_template = spec.pools[i].name + "-channel";
    }
    site.storage = file_systems("lustre", "netapp");
    site.storage.push_back({.name = "blob"});
    site.name_space = name_space_;
    site.queue = aks_queue;
    if (const Path own = folder / "kubeconfig"; own.exists()) site.kubeconfig = own.str();
    site.is_up = learned.contains("musterImage");
    if (site.is_up) site.muster_image = learned.at("musterImage");
    return site;
  }

 private:
  AksImage aks_image() const { return {*this}; }
  std::string image() const { return fmt("{}/muster:{}", fact("registryHost"), fact("imageTag")); }

  Json cluster_properties() const {
    return member(azure_get(fmt("{}?api-version={}", aks_path(*this), aks_api_version)), "properties");
  }

  void check_before() {
    facts["imageTag"] = aks_image().tag();
    if (!spec.any(is_grace) || feature_state(aks_provider, infiniband_feature) != "Registered") return;
    throw std::runtime_error(
        fmt("GB200 and GB300 need the subscription's feature {0} off, and other InfiniBand pools need it on. "
            "If none is to be made, run `az feature unregister --namespace {1} --name {0}`; else use "
            "another subscription.",
            infiniband_feature, aks_provider));
  }

  /// A deployment sets everything, so what the cluster has must be read first.
  void survey(const Strings& network_ranges) {
    cluster_ = cluster_properties();
    if (cluster_.is_null()) network_.require_apart(network_ranges);
    registry_ranges_ = ranges_of_firewall(member(
        own_resource(spec.group, "Microsoft.ContainerRegistry/registries", "2023-07-01"), "networkRuleSet"));
    const Json offered = azure_get(fmt("{}/providers/{}/locations/{}/kubernetesVersions?api-version={}",
                                       subscription_path(), aks_provider, spec.region, aks_api_version));
    const Pin& pin = spec.versions["kubernetes"];
    std::string running = text_in(cluster_, "currentKubernetesVersion");
    if (running.empty()) running = text_in(cluster_, "kubernetesVersion");
    const std::string version = facts["kubernetesVersion"] = kubernetes_version(pin, offered, running);
    if (!running.empty() && version == running) {
      tell(fmt("    the cluster keeps Kubernetes {}\n", running));
    } else if (version != pin.version) {
      tell(fmt("    AKS does not offer Kubernetes {} here, so the cluster gets {}\n", pin.version, version));
    }
  }

  void add_lookups(Blueprint& made, AksDownloads downloads) {
    std::ranges::move(aks_image().sources(), std::back_inserter(downloads.sources));
    // A cluster that has all its pools is billed already.
    const auto is_growing = std::make_shared<bool>();
    const auto look_up = [this, is_growing, sources = downloads.sources] {
      *is_growing =
          std::ranges::any_of(spec.pools, [&](const Pool& pool) { return aks_pool(*this, pool).is_null(); });
      if (*is_growing) require_published(sources);
    };
    Step step{"check",
              "versions",
              "that the charts, images and manifests are still published, if a pool is to be made",
              {{.command = {"helm", "version", "--short"},
                .review = [this](const CommandResult& done) { facts["helmVersion"] = trim(done.output); }}},
              look_up};
    for (const Strings& command : downloads.chart_lookups)
      step.calls.push_back({.command = command, .needed = [is_growing] { return *is_growing; }});
    add_early(made, std::move(step));
  }

  /// Empty admits everyone, which stays so if the user has made it so.
  Strings api_ranges() const {
    const Strings present = texts_in(member(cluster_, "apiServerAccessProfile"), "authorizedIPRanges");
    if (!cluster_.is_null() && present.empty()) return {};
    return merged_ranges(allowed(present), egress_.addresses);
  }

  void add_cluster(Blueprint& made) {
    const std::string outbound = text_at(cluster_, "/networkProfile/outboundType");
    Json parameters = common_parameters(spec.group);
    parameters.update({{"storageGroup", spec.storage_group()},
                       {"storageAccount", fact("storageAccount")},
                       {"networkId", network_id()},
                       {"nodesSubnetId", subnet_id("nodes")},
                       {"servicesSubnetId", subnet_id("services")},
                       {"outboundType", outbound.empty() ? egress_.type : outbound},
                       {"apiRanges", api_ranges()},
                       {"registryRanges", allowed(registry_ranges_)},
                       {"operatorId", fact("yourObjectId")},
                       {"kubernetesVersion", fact("kubernetesVersion")},
                       {"systemSize", spec.system.size},
                       {"systemNodes", spec.system.count},
                       {"podRange", network_.pods.str()},
                       {"serviceRange", network_.services.str()},
                       {"containerStorage", local_nvme_}});
    Call call = deployment(made, "aks", spec.group, parameters);
    Call access = deployment(made, "aks-access", spec.group,
                             {{"name", name},
                              {"storageGroup", spec.storage_group()},
                              {"networkId", network_id()},
                              {"dynamicLustre", dynamic_lustre_}});
    const Pin& version = spec.versions["kubernetes"];
    made.steps.push_back(
        {"deploy",
         "cluster",
         fmt("Kubernetes {}{}, and a registry{}", version.version,
             version.chosen ? "" : " or the nearest that AKS offers",
             dynamic_lustre_ ? "; its nodes may read the subscription, and make Lustre file systems" : ""),
         {std::move(call), std::move(access)}});
  }

  void add_check(Blueprint& made, const Pool& pool, const std::string& kubeconfig) {
    const std::string report = file(fmt("reports/{}.json", pool.name));
    // Its report is judged and stored with the others', so its own history is not the user's.
    Strings command{"env",
                    "KUBECONFIG=" + kubeconfig,
                    "MUSTER_HOME=" + file("history"),
                    own_program(),
                    "check",
                    "--kube",
                    "--namespace",
                    "muster",
                    "--selector",
                    "agentpool=" + pool.name,
                    "--image",
                    image(),
                    "--timeout",
                    "2m",
                    "--config",
                    cluster.file,
                    "--format",
                    "json",
                    "--output",
                    report};
    if (cluster.profile.empty()) command = command + Strings{"--profile", pool.profile->name};
    made.steps.push_back(
        {"check",
         "pool " + pool.name,
         "`muster check` on its nodes",
         {{.command = command, .timeout = 1h, .succeeded = [report](const CommandResult& /*done*/) {
             return Path(report).exists();
           }}}});
  }

  void complete(Demand& demand) override { count_machines_in(spec.node_group(), demand); }

  std::vector<ClusterPart> pool_status() override {
    std::vector<ClusterPart> parts;
    for (const Pool& pool : spec.all_pools()) parts.push_back(aks_pool_status(*this, pool));
    return parts;
  }

  std::vector<Step> before_deletion() override {
    return delete_roles(text_at(cluster_properties(), "/identityProfile/kubeletidentity/objectId"),
                        "the identity of the nodes");
  }

  AksNetwork network_;
  /// The properties that the cluster had at the start; null if it was not there.
  Json cluster_;
  Strings registry_ranges_;
  Egress egress_{.type = "<outboundType>"};
  bool local_nvme_ = true;
  bool dynamic_lustre_ = false;
  std::string name_space_ = "default";
};

}  // namespace

std::unique_ptr<ClusterPlatform> aks_platform() { return std::make_unique<Aks>(); }

}  // namespace muster::provision
