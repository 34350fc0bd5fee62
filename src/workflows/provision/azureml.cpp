// Azure Machine Learning: a workspace with compute clusters, whose nodes can be checked only from a job.

#include <nlohmann/json.hpp>

#include "util/format.hpp"
#include "workflows/provision/azure_platform.hpp"
#include "workflows/provision/bundle.hpp"
#include "workflows/provision/firewall.hpp"
#include "workflows/provision/folder.hpp"
#include "workflows/provision/sources.hpp"

namespace muster::provision {
namespace {

constexpr const char* azureml_provider = "Microsoft.MachineLearningServices";
constexpr const char* azureml_version = "2024-04-01";
/// The one that Azure ML's own SDK sets a workspace's "networkAcls" with.
constexpr const char* firewall_version = "2024-10-01-preview";

class AzureMl final : public AzurePlatform {
 public:
  AzureMl() : AzurePlatform("azureml") {}

  void read(YamlMap& in) override {
    const auto check_pool = [](YamlMap& own, const Pool& pool) {
      if (!is_name(pool.name, 3, 24, "-"))
        own.complain(
            "name",
            "a pool's 'name' must be 3 to 24 lowercase letters, digits and hyphens, and start with a letter");
      if (pool.grace() || pool.amd())
        own.complain("size",
                     fmt("muster can check {} only on aks or cyclecloud; choose one of those", pool.size));
    };
    spec.read(in, {.file_systems = false, .pool = check_pool});
    if (!spec.zone.empty()) in.complain("zone", "Azure ML chooses the zone; remove 'zone'");
    name = spec.name;
  }

  Blueprint blueprint() override {
    Blueprint made = begin({.providers = {azureml_provider, "Microsoft.KeyVault", "Microsoft.Insights",
                                          "Microsoft.OperationalInsights"},
                            .check =
                                [this] {
                                  require_bundle();
                                  require_published({{"job-image", spec.versions["job-image"].address()}});
                                },
                            .endpoints = {"Microsoft.KeyVault"},
                            .survey = [this](const Strings& /*ranges*/) { survey(); }});
    add_foundation(made);
    Json parameters = common_parameters(spec.group);
    parameters.update({{"storageGroup", spec.storage_group()},
                       {"storageAccount", fact("storageAccount")},
                       {"networkId", network_id()},
                       {"nodesSubnetId", subnet_id("nodes")},
                       {"servicesSubnetId", subnet_id("services")},
                       {"publicAccess", is_public_},
                       {"allowFrom", allowed(workspace_ranges_)},
                       {"vaultFirewall", firewall_admitting(vault_firewall_, {}, {subnet_id("nodes")})},
                       {"monitoring", spec.monitoring}});
    for (const Pool& pool : spec.all_pools()) {
      parameters["pools"].push_back(
          {{"name", pool.name}, {"size", pool.size}, {"count", pool.count}, {"spot", pool.spot}});
    }
    Call call = deployment(made, "azureml", spec.group, parameters);
    made.steps.push_back(
        {"deploy", "workspace", "with its compute clusters and the datastore 'data'", {std::move(call)}});
    add_firewall(made);

    made.copy("provision/azureml/check.sh", "bundle/check.sh");
    made.steps.push_back({"prepare",
                          "check",
                          "a copy of muster for the job, and az's extension for Azure ML",
                          {{{"az", "extension", "add", "--name", "ml"}}},
                          [this] { write_bundle(folder / "bundle"); }});
    for (const Pool& pool : spec.pools) add_check(made, pool);
    made.next = {
        fmt("Submit jobs with: az ml job create --resource-group {} --workspace-name {} --file JOB.yaml",
            shell_words({spec.group}), fact("workspace")),
        fmt("muster train submit gpt3-125m --nodes {}", std::min(spec.pools[0].count, 2))};
    return made;
  }

  std::map<std::string, std::string> facts_for_jobs() const override {
    return {{"workspace", fact("workspace")}, {"subscription", fact("subscription")}};
  }

  JobSite job_site(const std::map<std::string, std::string>& learned) const override {
    JobSite site = site_on("azureml");
    site.storage = {{.name = "azureml://datastores/data/paths/muster"}};
    site.resource_group = spec.group;
    site.is_up = learned.contains("workspace") && learned.contains("subscription");
    site.subscription = site.is_up ? learned.at("subscription") : spec.subscription;
    if (site.is_up) site.workspace = learned.at("workspace");
    return site;
  }

 private:
  std::string workspaces() const {
    return fmt("{}/providers/{}/workspaces", group_path(spec.group), azureml_provider);
  }

  void survey() {
    const Json workspace = own_resource(spec.group, fmt("{}/workspaces", azureml_provider), firewall_version);
    is_public_ = text_in(workspace, "publicNetworkAccess") != "Disabled";
    workspace_ranges_ =
        texts_in(workspace, "ipAllowlist") + ranges_of_firewall(member(workspace, "networkAcls"));
    vault_firewall_ =
        member(own_resource(spec.group, "Microsoft.KeyVault/vaults", "2023-07-01"), "networkAcls");
  }

  /// A workspace takes its addresses only once it exists, and until then admits every network.
  void add_firewall(Blueprint& made) {
    const std::string url = fmt("{}/{}?api-version={}", workspaces(), fact("workspace"), firewall_version);
    const Strings ranges = allowed(workspace_ranges_);
    Json firewall{{"defaultAction", "Deny"}};
    for (const std::string& range : ranges) firewall["ipRules"].push_back({{"value", range}});
    const auto is_closed = [ranges](const CommandResult& done) {
      const Json found = at(answer_of(done), "/properties/networkAcls");
      const Strings present = merged_ranges(ranges_of_firewall(found), {});
      if (text_in(found, "defaultAction") != "Deny" || merged_ranges(present, ranges) != present)
        throw TransientError(
            "the workspace has not taken its list of addresses, and may admit every network");
    };
    const auto is_public = [this] { return is_public_; };
    const Json body{{"properties", {{"networkAcls", firewall}}}};
    made.steps.push_back(
        {"close",
         "workspace",
         "to all public addresses but those of 'allow_from'",
         {{.command = {"az", "rest", "--method", "patch", "--url", url, "--body", json_text(body)},
           .needed = is_public},
          {.command = {"az", "rest", "--method", "get", "--url", url},
           .needed = is_public,
           .review = is_closed}}});
  }

  void add_check(Blueprint& made, const Pool& pool) {
    const std::string job_name = fmt("{}-{}", fact("run"), pool.name);
    Json job = parse_builtin_json(embedded_content(deploy_files(), "provision/azureml/job.json"));
    job["compute"] = "azureml:" + pool.name;
    job["environment"]["image"] = spec.versions["job-image"].address();
    job["inputs"] = {{"nodes", pool.least}, {"profile", pool.profile->name}};
    job["outputs"]["reports"]["path"] = fmt("azureml://datastores/data/paths/muster/{}/", job_name);
    job["resources"]["instance_count"] = pool.least;
    const std::string path = fmt("check-{}.yaml", pool.name);
    made.files[path] = json_text(job, 2) + "\n";

    const auto has_ended = [job_name](const CommandResult& done) {
      const std::string state = text_of(at(answer_of(done), "/properties/status"));
      if (!contains(Strings{"Completed", "Failed", "Canceled"}, state))
        throw TransientError(
            fmt("the job {} is {}; one that stays Queued is waiting for machines", job_name, state));
    };
    const auto has_reports = [this, job_name](const CommandResult& /*done*/) {
      const Path own = folder / "reports/muster" / job_name;
      if (own.exists() && !files_ending_in(own, ".json").empty()) return;
      throw std::runtime_error(
          fmt("the job ended without a report; see why with `az ml job stream --name {} "
              "--resource-group {} --workspace-name {}`",
              job_name, shell_words({spec.group}), fact("workspace")));
    };
    made.steps.push_back(
        {"check",
         "pool " + pool.name,
         fmt("a job runs `muster check` on {}", count_of(pool.least, "node")),
         {{az({"ml", "job", "create", "--file", file(path), "--name", job_name, "--resource-group",
               spec.group, "--workspace-name", fact("workspace")}),
           30min},
          {.command = {"az", "rest", "--method", "get", "--url",
                       fmt("{}/{}/jobs/{}?api-version={}", workspaces(), fact("workspace"), job_name,
                           azureml_version)},
           .review = has_ended},
          {.command = az({"storage", "blob", "download-batch", "--auth-mode", "login", "--account-name",
                          fact("storageAccount"), "--source", "data", "--pattern",
                          fmt("muster/{}/*.json", job_name), "--destination", file("reports")}),
           .review = has_reports}}});
  }

  std::map<std::string, Json> computes() const {
    std::map<std::string, Json> found;
    for (const Json& workspace : azure_list(fmt("{}?api-version={}", workspaces(), azureml_version))) {
      for (const Json& compute :
           azure_list(fmt("{}/computes?api-version={}", text_in(workspace, "id"), azureml_version)))
        found[text_in(compute, "name")] = member(compute, "properties");
    }
    return found;
  }

  void complete(Demand& demand) override {
    demand.provider = azureml_provider;
    demand.usage_version = azureml_version;
    for (const auto& [own, compute] : computes()) {
      demand.held_of(text_at(compute, "/properties/vmSize"),
                     text_at(compute, "/properties/vmPriority") == "LowPriority") +=
          static_cast<int>(number_of(at(compute, "/properties/currentNodeCount")));
    }
  }

  std::vector<ClusterPart> pool_status() override {
    std::map<std::string, Json> there = computes();
    std::vector<ClusterPart> parts;
    for (const Pool& pool : spec.all_pools()) {
      const Json& compute = there[pool.name];
      const std::string state = compute.is_null() ? "absent" : text_in(compute, "provisioningState");
      std::string detail = fmt("{:.0f} of at most {} nodes are running",
                               number_of(at(compute, "/properties/currentNodeCount")), pool.count);
      const JsonArray& errors = elements(member(compute, "properties"), "errors");
      for (const Json& error : errors) detail += "; " + text_of(at(error, "/error/message"));
      parts.push_back({pool.name, "pool", state, state == "Succeeded" && errors.empty(), detail});
    }
    return parts;
  }

  /// Application Insights adds its own alerts, and a compute cluster its load balancer.
  bool made_by_platform(const Json& resource) const override {
    const std::string own = text_in(resource, "name");
    return own == "Application Insights Smart Detection" || own == "Failure Anomalies - " + name ||
           contains(own, "-azurebatch-");
  }

  /// What the workspace and its vault had at the start.
  bool is_public_ = true;
  Strings workspace_ranges_;
  Json vault_firewall_;
};

}  // namespace

std::unique_ptr<ClusterPlatform> azureml_platform() { return std::make_unique<AzureMl>(); }

}  // namespace muster::provision
