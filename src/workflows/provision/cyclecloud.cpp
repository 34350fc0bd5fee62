// CycleCloud Workspace for Slurm: Microsoft's own template, given muster's network and storage. Nothing in
// the cluster can be reached from outside, so muster gets to the scheduler by Azure's Run Command.

#include <nlohmann/json.hpp>

#include "util/format.hpp"
#include "workflows/provision/bundle.hpp"
#include "workflows/provision/cyclecloud_settings.hpp"
#include "workflows/provision/folder.hpp"

namespace muster::provision {
namespace {

/// Microsoft's template has three partitions. Only htc takes Spot machines, and only the others keep their
/// nodes on one InfiniBand fabric.
void check_partition(YamlMap& in, const Pool& pool) {
  if (pool.ports() > 0) {
    if (pool.name != "gpu" && pool.name != "hpc")
      in.complain("name", "CycleCloud Workspace has two partitions for such nodes; make 'name' gpu or hpc");
    if (pool.spot)
      in.complain("spot", "CycleCloud Workspace has no Spot partition with InfiniBand; remove 'spot'");
  } else if (pool.spot && pool.name != "htc") {
    in.complain("name", "CycleCloud Workspace has one partition for Spot machines; make 'name' htc");
  } else if (!contains(Strings{"gpu", "hpc", "htc"}, pool.name)) {
    in.complain("name", "CycleCloud Workspace has three partitions; make 'name' gpu, hpc or htc");
  }
}

class CycleCloud final : public AzurePlatform {
 public:
  CycleCloud() : AzurePlatform("cyclecloud") {}

  void read(YamlMap& in) override {
    spec.read(in, {.system_nodes = 3, .pool = check_partition, .network = [this](YamlMap& own) {
                     own.read("bastion", settings_.bastion);
                   }});
    spec.system.purpose = "CycleCloud, the scheduler and a login node";
    name = spec.name;
    in.read("accounting", settings_.accounting);
    in.read("ssh_key", settings_.key_file);
    if (spec.subnet && settings_.accounting && !spec.other_subnets.contains("database")) {
      in.complain("network",
                  "the accounting database needs a subnet that is delegated to it; name one as "
                  "'database_subnet', or set 'accounting: false'");
    }
    if (!spec.netapp) {
      in.complain("storage",
                  "home folders would be lost with the scheduler; add 'netapp: {tier: Premium, tib: 2}' "
                  "under 'storage'");
    }
  }

  Blueprint blueprint() override {
    Strings providers{"Microsoft.KeyVault", "Microsoft.MarketplaceOrdering"};
    if (settings_.accounting) providers.emplace_back("Microsoft.DBforMySQL");
    if (spec.monitoring)
      providers = providers + Strings{"Microsoft.Monitor", "Microsoft.Insights", "Microsoft.Dashboard"};
    Strings subnets;
    if (settings_.accounting) subnets.emplace_back("database");
    if (settings_.bastion) subnets.emplace_back("AzureBastionSubnet");
    Blueprint made = begin({.programs = {"git", "tar"},
                            .providers = providers,
                            .check =
                                [this] {
                                  require_bundle();
                                  facts["sshKey"] = settings_.public_key(cluster.file);
                                },
                            .subnets = subnets});
    add_services(made);
    add_workspace(made);
    add_muster(made);
    add_checks(made);
    made.notes.emplace_back(
        "CycleCloud reads its settings once. Later changes to 'pools' or 'storage' must be made in "
        "its own portal too.");
    if (spec.any([](const Pool& pool) { return pool.count > 100; }))
      made.notes.emplace_back(
          "One InfiniBand scale set holds 100 nodes, until Azure support and CycleCloud are told otherwise.");
    made.next = {fmt("Log in as hpcadmin with your SSH key, {}.",
                     settings_.bastion ? "through the Bastion host " + name : "from a peered network"),
                 fmt("CycleCloud's password: az keyvault secret show --vault-name {} --name admin",
                     base_name(fact("vaultId"))),
                 "On the cluster, muster is /sched/muster/current/muster, and its `train submit` needs no "
                 "cluster file."};
    return made;
  }

  JobSite job_site(const std::map<std::string, std::string>& /*learned*/) const override {
    JobSite site = site_on("slurm");
    site.storage = file_systems("/data/jobs", "/shared");
    return site;
  }

 private:
  /// Every user of the cluster can read it, so it says only what jobs need.
  std::string file_for_jobs() const {
    Json own{{"platform", "cyclecloud"}, {"name", name}, {"region", spec.region}};
    for (const Pool& pool : spec.all_pools())
      own["pools"].push_back(
          {{"name", pool.name}, {"size", pool.size}, {"count", pool.count}, {"spot", pool.spot}});
    own["storage"]["netapp"] = {{"tier", spec.netapp->tier}, {"tib", spec.netapp->tib}};
    if (spec.lustre) own["storage"]["lustre"] = {{"tier", spec.lustre->tier}, {"tib", spec.lustre->tib}};
    return json_text(Json{{"version", 1}, {"cluster", own}}, 2) + "\n";
  }

  void add_services(Blueprint& made) {
    Json parameters = common_parameters(spec.storage_group());
    parameters.update({{"allowFrom", allowed()}, {"operatorId", fact("yourObjectId")}});
    Call call = once(deployment(made, "passwords", spec.storage_group(), parameters),
                     group_path(spec.storage_group()), "muster-passwords");
    made.steps.push_back(
        {"deploy", "passwords", "made up by Azure and kept in a Key Vault, once", {std::move(call)}});
    add_foundation(made, settings_.accounting ? Json{{"databaseUser", CycleCloudSettings::database_user},
                                                     {"databasePassword", secret("database")}}
                                              : Json::object());

    parameters = common_parameters(spec.group);
    parameters.update({{"networkId", network_id()},
                       {"servicesSubnetId", subnet_id("services")},
                       {"bastionSubnetId", subnet_id("AzureBastionSubnet")},
                       {"operatorId", fact("yourObjectId")},
                       {"monitoring", spec.monitoring},
                       {"bastion", settings_.bastion}});
    call = deployment(made, "cyclecloud", spec.group, parameters);
    made.steps.push_back({"deploy",
                          "services",
                          fmt("{}; {}", spec.monitoring ? "Azure Monitor and Grafana" : "no monitoring",
                              settings_.bastion ? "a Bastion host, open to the internet" : "no Bastion host"),
                          {std::move(call)}});
  }

  void add_workspace(Blueprint& made) {
    const Pin& source = spec.versions["cyclecloud-slurm-workspace"];
    const Strings git{"git", "-C", file("workspace")};
    add_early(made,
              {"fetch",
               "workspace template",
               "Microsoft's, at a fixed commit; and see that CycleCloud's image is still published",
               {{{"git", "init", "--quiet", file("workspace")}},
                {git + Strings{"fetch", "--quiet", "--depth=1", source.address(), source.version}},
                {git + Strings{"checkout", "--quiet", "--force", "FETCH_HEAD"}},
                {az({"vm", "image", "show", "--location", spec.region, "--urn",
                     spec.versions["cyclecloud"].address()}),
                 10min, [this] { return azure_get(compute("virtualMachines/cyclecloud")).is_null(); }}}});
    add_early(made,
              {"accept",
               "Marketplace terms",
               "of CycleCloud's image, and of those that it starts",
               {{az({"vm", "image", "terms", "accept", "--urn", spec.versions["cyclecloud"].address()})}}});
    // Its name is the subscription's to keep, so must differ from that of a cluster that was deleted.
    const std::string own = fmt("muster-{}-{}", name, fact("suffix"));
    const Call call{az({"deployment", "sub", "create", "--name", own, "--location", spec.region,
                        "--template-file", file("workspace/bicep/mainTemplate.bicep"), "--parameters",
                        add_parameters(made, "workspace", settings_.parameters(*this))}),
                    2h};
    made.steps.push_back({"deploy",
                          "workspace",
                          "once; it makes CycleCloud a Contributor of the whole subscription",
                          {once(call, subscription_path(), own)}});
  }

  std::string compute(std::string_view what) const {
    return fmt("{}/providers/Microsoft.Compute/{}?api-version=2024-07-01", group_path(spec.group), what);
  }

  /// Null until CycleCloud has made it.
  Json scheduler() const {
    for (const Json& machine : azure_list(compute("virtualMachines"))) {
      if (text_in(machine, "name").starts_with("scheduler")) return machine;
    }
    return nullptr;
  }

  Call on_scheduler(const Strings& parameters, const char* script_file = "scheduler.sh") const {
    const auto review = [](const CommandResult& done) {
      std::string said;
      const Json answer = answer_of(done);
      for (const Json& part : elements(answer, "value")) said += part.value("message", "");
      if (contains(said, "muster-exit=0\n")) return;
      if (contains(said, "Slurm is not ready yet"))
        throw TransientError("Slurm has not started on the scheduler");
      const CommandResult script{.output = std::string(before(after(said, "[stdout]"), "muster-exit=")) +
                                           std::string(after(said, "[stderr]"))};
      const std::string message = "on the scheduler: " + explain_failure(script).message;
      if (contains(said, "error: 403"))
        throw TransientError(message + "\nA new role can take several minutes to take effect.");
      throw std::runtime_error(message);
    };
    // Azure joins these lines and the file into one script.
    Strings lines;
    for (const std::string& setting :
         Strings{"cluster=" + name, "blobs=" + fact("blobEndpoint"), "identity=" + fact("nodeClientId")} +
             parameters)
      lines.push_back(fmt("{}={}", before(setting, "="), shell_words({std::string(after(setting, "="))})));
    lines.push_back("@" + file(script_file));
    return {.command = az(Strings{"vm", "run-command", "invoke", "--resource-group", spec.group, "--name",
                                  fact("scheduler"), "--command-id", "RunShellScript", "--scripts"} +
                          lines),
            .timeout = 2h,
            .review = review};
  }

  Call blob(const char* verb, const char* container, const std::string& blob_name,
            const std::string& path) const {
    return {az({"storage", "blob", verb, "--auth-mode", "login", "--account-name", fact("storageAccount"),
                "--container-name", container, "--name", blob_name, "--file", file(path), "--overwrite"})};
  }

  void add_muster(Blueprint& made) {
    made.copy("provision/cyclecloud/scheduler.sh", "scheduler.sh");
    Call access =
        deployment(made, "cyclecloud-access", spec.group,
                   {{"storageGroup", spec.storage_group()}, {"storageAccount", fact("storageAccount")}});
    made.steps.push_back({"upload",
                          "muster",
                          "for the scheduler to fetch",
                          {std::move(access),
                           {{"tar", "--create", "--sort=name", "--mtime=@0", "--force-local", "--file",
                             file("muster.tar"), "--directory", file("bundle"), "."}},
                           blob("upload", "tools", "muster.tar", "muster.tar")},
                          [this] {
                            write_bundle(folder / "bundle");
                            write_files(folder / "bundle/program",
                                        {{installed_cluster_file, file_for_jobs()}});
                          }});
    made.steps.push_back({"await", "scheduler", "CycleCloud installs itself and starts it", {}, [this] {
                            const Json machine = scheduler();
                            if (text_of(at(machine, "/properties/provisioningState")) != "Succeeded")
                              throw TransientError(
                                  "there is no scheduler yet; /var/log/cloud-init-output.log on the machine "
                                  "'cyclecloud' tells how far it is");
                            facts["scheduler"] = text_in(machine, "name");
                          }});
    // One program serves as every node's health check, and it is built for the scheduler.
    const bool hook = !spec.any([](const Pool& pool) { return pool.grace(); });
    if (!hook)
      made.notes.emplace_back(
          "These nodes are Arm, so CycleCloud's own health check stays; `muster check --slurm` works.");
    made.steps.push_back({"install",
                          "muster",
                          hook ? "under /sched, as Slurm's health check" : "under /sched",
                          {on_scheduler({"task=install", hook ? "hook=yes" : "hook=no",
                                         spec.lustre ? "lustre=/data" : "lustre="})}});
  }

  void add_check(Blueprint& made, const Pool& pool) {
    const std::string report = fmt("{}-{}.json", fact("run"), pool.name);
    made.steps.push_back(
        {"check",
         "pool " + pool.name,
         fmt("Slurm starts {} for `muster check`", count_of(pool.least, "node")),
         {on_scheduler({"task=check", "partition=" + pool.name, fmt("nodes={}", pool.least),
                        fmt("gpus={}", pool.gpus()), "profile=" + pool.profile->name, "report=" + report}),
          blob("download", "reports", report, fmt("reports/{}.json", pool.name))}});
  }

  /// Azure/cyclecloud-slurm's README requires this of GB200 and GB300, in this order: the racks can be found
  /// only while the nodes are up, and hold only as long as those stay up.
  void add_checks(Blueprint& made) {
    Strings racked;
    for (const Pool& pool : spec.pools) {
      if (pool.grace()) racked.push_back(pool.name);
    }
    const std::string partitions = join(racked, ",");
    if (!racked.empty()) {
      made.copy("provision/cyclecloud/racks.sh", "racks.sh");
      made.steps.push_back({"keep",
                            "nodes up",
                            fmt("those of {}, once started, are billed even when idle", partitions),
                            {on_scheduler({"task=keep", "partitions=" + partitions}, "racks.sh")}});
    }
    for (const Pool& pool : spec.pools) add_check(made, pool);
    if (racked.size() == 1) {
      made.steps.push_back({"set",
                            "block topology",
                            "so that Slurm keeps a job within as few NVLink domains as it can",
                            {on_scheduler({"task=blocks", "partitions=" + partitions}, "racks.sh")}});
    } else if (!racked.empty()) {
      made.notes.emplace_back(
          "`azslurm topology` finds the racks of one partition at a time; join its two files, and set "
          "TopologyPlugin=topology/block yourself.");
    }
  }

  void complete(Demand& demand) override { count_machines_in(spec.group, demand); }

  std::vector<ClusterPart> pool_status() override {
    const Json machine = scheduler();
    const std::string state =
        machine.is_null() ? "absent" : text_of(at(machine, "/properties/provisioningState"));
    std::vector<ClusterPart> parts{{"scheduler", "Slurm", state, state == "Succeeded"}};
    Demand running{subscription_path()};
    complete(running);
    for (const Pool& pool : spec.all_pools()) {
      parts.push_back({pool.name, "pool", state, state == "Succeeded",
                       fmt("{} machines of its size are running; it may have {}",
                           running.held_of(pool.size, pool.spot), pool.count)});
    }
    return parts;
  }

  /// Its roles on the subscription would outlive it, and without them it can start no more nodes.
  std::vector<Step> before_deletion() override {
    return delete_roles(text_at(azure_get(compute("virtualMachines/cyclecloud")), "/identity/principalId"),
                        "CycleCloud's machine");
  }

  bool made_by_platform(const Json& resource) const override {
    return before(text_of(at(resource, "/tags/ClusterName")), "(") == name;
  }

  CycleCloudSettings settings_;
};

}  // namespace

std::unique_ptr<ClusterPlatform> cyclecloud_platform() { return std::make_unique<CycleCloud>(); }

}  // namespace muster::provision
