#include "workflows/provision/aks_software.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "model/labels.hpp"
#include "util/console.hpp"
#include "util/format.hpp"
#include "util/http/url.hpp"
#include "workflows/provision/aks_readiness.hpp"
#include "workflows/provision/azure_client.hpp"

namespace muster::provision {
namespace {

constexpr const char* release_label = "installer=muster";

/// AKS taints Spot nodes. A chart's list of tolerations is replaced whole, so this has the usual one too.
Json spot_tolerations() {
  return {
      {{"key", "nvidia.com/gpu"}, {"operator", "Exists"}, {"effect", "NoSchedule"}},
      {{"key", "kubernetes.azure.com/scalesetpriority"}, {"operator", "Exists"}, {"effect", "NoSchedule"}}};
}

class Installer {
 public:
  Installer(const AksSoftware& software, Blueprint& blueprint)
      : aks_(software), spec_(software.spec), made_(blueprint) {}

  void drivers() {
    const bool infiniband = spec_.any([](const Pool& pool) { return pool.ports() > 0; });
    const bool nvidia = spec_.any([](const Pool& pool) { return !pool.amd(); });
    const bool amd = spec_.any([](const Pool& pool) { return pool.amd(); });
    Json hardware{{"workloadNamespace", aks_.name_space}, {"localNvme", aks_.local_nvme}};
    hardware["dynamicStorage"] = {{"cluster", spec_.name}, {"resourceGroup", spec_.storage_group()}};
    const bool spot = spec_.any([](const Pool& pool) { return pool.spot; });
    Json discovery;
    if (spot) discovery["node-feature-discovery"]["worker"]["tolerations"] = spot_tolerations();
    const auto pin = [&](const std::string& name) {
      return Json{{"source", spec_.versions[name].source}, {"version", spec_.versions[name].version}};
    };
    if (spec_.monitoring) pinned("kube-prometheus-stack", "monitoring", "Prometheus and Grafana");
    // Each of the three operators brings node feature discovery, and a cluster must have it once.
    if (infiniband) {
      pinned("network-operator", "network-operator", "InfiniBand's driver and device plugin", discovery);
      hardware["infiniband"] = {{"driver", pin("doca-driver")},
                                {"plugin", pin("sriov-network-device-plugin")}};
      if (spot) hardware["infiniband"]["tolerations"] = spot_tolerations();
      note_infiniband_images();
    }
    if (nvidia) {
      Json values = discovery;
      values["nfd"]["enabled"] = !infiniband;
      if (spot) values["daemonsets"]["tolerations"] = spot_tolerations();
      // With it, the driver waits for InfiniBand's, which a node without InfiniBand never gets.
      values["driver"]["rdma"]["enabled"] = !spec_.any([](const Pool& pool) { return pool.ports() == 0; });
      values["dcgmExporter"]["serviceMonitor"]["enabled"] = spec_.monitoring;
      pinned("gpu-operator", "gpu-operator", "NVIDIA's driver and device plugin", values);
    }
    if (amd) {
      pinned("cert-manager", "cert-manager", "for AMD's operator");
      Json values{{"node-feature-discovery", {{"enabled", !infiniband && !nvidia}}}};
      values["deviceConfig"]["spec"]["metricsExporter"]["prometheus"]["serviceMonitor"]["enable"] =
          spec_.monitoring;
      pinned("gpu-operator-charts", "kube-amd-gpu", "AMD's device plugin", values);
      hardware["amdgpu"] = pin("amdgpu");
    }
    for (const Pool& pool : spec_.pools) {
      if (pool.grace()) hardware["computeDomains"].push_back(pool.name);
    }
    if (hardware.contains("computeDomains"))
      pinned("nvidia-dra-driver-gpu", "nvidia-dra-driver-gpu", "NVLink between nodes");
    own("hardware", "provision/aks/hardware", "muster", "what the operators are to do with these machines",
        hardware);
  }

  /// Kueue comes last, since it looks for the kinds of job when it starts.
  void schedulers() {
    apply_files("mpi-operator", "for MPIJobs", {spec_.versions["mpi-operator"].address()});
    made_.copy("provision/aks/training-operator", "training-operator");
    made_.files["training-operator/upstream/kustomization.yaml"] =
        Json{{"resources", Strings{spec_.versions["training-operator"].address()}}}.dump() + "\n";
    apply("training-operator", "for PyTorchJobs, without its own kind of MPIJob",
          {"--kustomize", file("training-operator")});
    pinned("kueue", "kueue-system", "to queue jobs");
    // muster's own jobs run in its namespace.
    Json queue{{"kueue", {{"queueName", aks_queue}}},
               {"namespaces", std::set<std::string>{aks_.name_space, "muster"}}};
    // Kueue takes the first that has room, so Spot machines come after the others of their kind.
    std::vector<Pool> pools = spec_.all_pools();
    std::ranges::stable_sort(pools, {},
                             [](const Pool& pool) { return std::pair(pool.cpu_only(), pool.spot); });
    for (const Pool& pool : pools) queue["pools"].push_back(queue_pool(pool));
    own("gpu-queue", "helm/kueue-queue", aks_.name_space, "the queue 'gpu', over every pool", queue);
  }

  void storage() {
    claim("blob", 100,
          {{"account", aks_.fact("storageAccount")},
           {"container", "data"},
           {"resourceGroup", spec_.storage_group()},
           {"identityClientId", aks_.fact("kubeletClientId")}});
    if (spec_.netapp)
      claim("netapp", spec_.netapp->tib,
            {{"server", aks_.fact("netappAddress")}, {"path", aks_.fact("netappPath")}});
    if (!spec_.lustre && !aks_.dynamic_lustre) return;
    Strings manifests;
    for (const char* part :
         {"rbac-csi-azurelustre-controller", "rbac-csi-azurelustre-node", "csi-azurelustre-driver",
          "csi-azurelustre-controller", "csi-azurelustre-node-jammy", "csi-azurelustre-node-noble"}) {
      manifests.push_back(fmt("{}/{}.yaml", spec_.versions["azurelustre-csi-driver"].address(), part));
    }
    apply_files("azurelustre-csi-driver", "Lustre's client", manifests);
    if (spec_.lustre) claim("lustre", spec_.lustre->tib, {{"mgsAddress", aks_.fact("lustreAddress")}});
  }

  void nodes() {
    for (const Pool& pool : spec_.pools) {
      const auto readiness = std::make_shared<PoolReadiness>(pool, aks_.straggler_timeout);
      const auto review = [readiness](const CommandResult& done) {
        const std::string missing = readiness->require(answer_of(done), steady_now());
        if (!missing.empty()) tell(fmt("    going on, though {}\n", missing));
      };
      made_.steps.push_back({"await",
                             "pool " + pool.name,
                             "each node's drivers",
                             {{.command = aks_.list_nodes(pool), .review = review}}});
    }
    if (aks_.agent_image.empty()) return;
    // One for each vendor, since only NVIDIA's runtime shows a pod the GPUs that it has not asked for.
    for (const std::string& vendor : Strings{"nvidia", "amd"}) {
      if (std::ranges::count(spec_.pools, vendor, &Pool::vendor) == 0) continue;
      own("node-agent-" + vendor, "helm/node-agent", "muster", "labels and periodic health checks",
          {{"image", aks_.agent_image},
           {"nodeSelector", {{"muster/gpu", vendor}}},
           {"runtimeClassName", vendor == "nvidia" ? "nvidia" : ""},
           {"monitor", {{"enabled", spec_.monitoring}}}});
    }
  }

  AksDownloads downloads;

 private:
  Json queue_pool(const Pool& pool) const {
    const auto told = aks_.memory_gib.find(pool.size);
    // Neither a profile nor a plan need know how much memory there is.
    double gib = pool.cpu_only() ? 4 * pool.cores() : 200 * pool.gpus();
    if (told != aks_.memory_gib.end() && told->second > 0) gib = told->second;
    // What is left when AKS and the operators have had their share.
    return {{"name", pool.name},
            {"count", pool.count},
            {"labels", {{"agentpool", pool.name}}},
            {"spot", pool.spot},
            {"topology", topology_label_of(pool)},
            {"gpuResource", gpu_resource(pool.cpu_only() ? spec_.pools[0] : pool)},
            {"gpus", pool.gpus()},
            {"rdma", pool.ports()},
            {"cpu", std::max(pool.cores() - 2, 1)},
            {"memory",
             fmt("{}Gi", std::max(static_cast<int>(pool.profile->memory_gib.value_or(gib) * 0.95), 1))}};
  }

  void note_infiniband_images() {
    const Pin& plugin = spec_.versions["sriov-network-device-plugin"];
    downloads.sources.push_back({"sriov-network-device-plugin",
                                 fmt("{}/sriov-network-device-plugin:{}", plugin.source, plugin.version)});
    // The operator adds the node's system to the driver's tag.
    const Pin& driver = spec_.versions["doca-driver"];
    const bool is_old = natural_less(aks_.fact("kubernetesVersion"), "1.35");
    for (const Pool& pool : spec_.pools) {
      const bool is_jammy = is_old && !pool.grace() && !pool.amd();
      const std::string image = fmt("{}/doca-driver:{}-ubuntu{}-{}", driver.source, driver.version,
                                    is_jammy ? "22.04" : "24.04", pool.grace() ? "arm64" : "amd64");
      if (pool.ports() > 0 && std::ranges::count(downloads.sources, image, &Source::address) == 0)
        downloads.sources.push_back({"doca-driver", image});
    }
  }

  std::string file(std::string_view path) const { return (aks_.folder / path).str(); }

  Strings values(const std::string& release, const Json& content) {
    const std::string path = fmt("values/{}.json", release);
    made_.files[path] = json_text(content, 2) + "\n";
    return {"--values", file(path)};
  }

  void install(const std::string& release, const std::string& name_space, const std::string& detail,
               const Strings& arguments) {
    Strings options{"--namespace", name_space,     "--create-namespace", "--labels",
                    release_label, "--kubeconfig", aks_.kubeconfig()};
    // AKS edits every webhook, and Helm 4 then refuses to touch it unless forced. It can force only on the
    // server's side, which it would not choose for a release that Helm 3 made.
    if (!aks_.fact("helmVersion").starts_with("v3."))
      options = options + Strings{"--server-side=true", "--force-conflicts"};
    made_.steps.push_back(
        {"install",
         release,
         detail,
         {{Strings{"helm", "upgrade", "--install", release} + arguments + options, 25min}}});
  }

  /// Someone else's chart.
  void pinned(const std::string& chart, const std::string& name_space, const std::string& purpose,
              const Json& more = {}) {
    const Pin& pin = spec_.versions[chart];
    const std::string path = fmt("values/{}.yaml", chart);
    made_.copy("provision/aks/" + path, path);
    const Strings from = pin.source.starts_with("oci://") ? Strings{pin.source + "/" + chart}
                                                          : Strings{chart, "--repo", pin.source};
    downloads.chart_lookups.push_back(Strings{"helm", "show", "chart"} + from +
                                      Strings{"--version", pin.version});
    install(chart, name_space, fmt("{}, {}", pin.version, purpose),
            from + Strings{"--version", pin.version, "--wait", "--timeout", "20m", "--values", file(path)} +
                (more.is_null() ? Strings() : values(chart, more)));
  }

  void own(const std::string& release, const std::string& chart, const std::string& name_space,
           const std::string& purpose, const Json& content) {
    const std::string path = fmt("helm/{}", base_name(chart));
    made_.copy(chart, path);
    install(release, name_space, purpose, Strings{file(path)} + values(release, content));
  }

  void claim(const std::string& type, int tib, const Json& settings) {
    own(type, "helm/storage", aks_.name_space, fmt("the claim '{}'", type),
        {{"type", type},
         {"provisioning", "static"},
         {"claim", {{"size", fmt("{}Ti", tib)}}},
         {type, settings}});
  }

  void apply(const std::string& name, const std::string& purpose, const Strings& what) {
    made_.steps.push_back({"install",
                           name,
                           fmt("{}, {}", spec_.versions[name].version, purpose),
                           {{aks_.kubectl(Strings{"apply", "--server-side", "--force-conflicts"} + what)}}});
  }

  void apply_files(const std::string& name, const std::string& purpose, const Strings& addresses) {
    Strings files;
    for (const std::string& address : addresses) files = files + Strings{"--filename", address};
    if (is_url(addresses.front())) downloads.sources.push_back({name, addresses.front()});
    apply(name, purpose, files);
  }

  const AksSoftware& aks_;
  const AzureSpec& spec_;
  Blueprint& made_;
};

}  // namespace

std::string topology_label_of(const Pool& pool) {
  if (pool.grace()) return clique_label;
  return pool.ports() > 0 ? torset_label : "";
}

AksDownloads AksSoftware::add_to(Blueprint& blueprint) const {
  const std::string pending = fmt("owner=helm,{},status in (pending-install,pending-upgrade)", release_label);
  blueprint.steps.push_back(
      {"clear",
       "unfinished releases",
       "a helm that was killed leaves a record that blocks the next one",
       {{kubectl({"delete", "secret", "--all-namespaces", "--selector", pending, "--interactive=false"})}}});
  Installer installer(*this, blueprint);
  installer.drivers();
  installer.schedulers();
  installer.storage();
  installer.nodes();
  return installer.downloads;
}

}  // namespace muster::provision
