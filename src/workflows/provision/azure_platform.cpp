// The steps that every cluster on Azure starts with.

#include "workflows/provision/azure_platform.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "util/clock.hpp"
#include "util/format.hpp"
#include "util/machine.hpp"
#include "util/random.hpp"
#include "workflows/provision/bundle.hpp"
#include "workflows/provision/firewall.hpp"
#include "workflows/provision/folder.hpp"

namespace muster::provision {
namespace {

constexpr const char* suffix_tag = "muster-suffix";
constexpr const char* platform_tag = "muster-platform";
constexpr std::string_view groups_subject = "resource groups";

Json file_system(const std::optional<FileSystem>& system) {
  return system ? Json{{"tier", system->tier}, {"tib", system->tib}} : Json::object();
}

bool offers(const Json& provider, std::string_view type, const std::string& region) {
  for (const Json& own : elements(provider, "resourceTypes")) {
    if (!equal_ignoring_case(text_in(own, "resourceType"), type)) continue;
    return std::ranges::any_of(elements(own, "locations"), [&](const Json& location) {
      std::string name = lower(text_of(location));
      std::erase(name, ' ');
      return name == region;
    });
  }
  // Azure says nothing against it.
  return true;
}

}  // namespace

std::string AzurePlatform::fact(const std::string& fact_name) const {
  const auto found = facts.find(fact_name);
  return found == facts.end() ? fmt("<{}>", fact_name) : found->second;
}

Json AzurePlatform::group_tags(const std::string& group) const {
  if (group != spec.group) return {{cluster_tag, name}, {suffix_tag, fact("storageSuffix")}};
  return {{cluster_tag, name}, {suffix_tag, fact("suffix")}, {platform_tag, kind_}};
}

void AzurePlatform::require_bundle() const {
  if (own_architecture() != "x86_64")
    throw InputError(fmt("{} runs a copy of this muster on x86-64; run `up` from such a machine", kind_));
  for (const Pool& pool : spec.pools) probe_for(pool.architecture());
}

void AzurePlatform::sign_in() {
  const Account account = current_account(spec.subscription);
  facts["subscription"] = account.subscription;
  facts["subscriptionName"] = account.subscription_name;
}

void AzurePlatform::learn_operator() {
  const Operator you = current_operator(fact("subscription"));
  facts["yourObjectId"] = you.object_id;
  if (!spec.allow_from.empty()) return;
  const auto address = AddressRange::parse(you.address);
  if (!address || address->is_private()) {
    throw InputError(
        fmt("{}: Azure does not say which public IPv4 address you signed in from; give this "
            "machine's as 'allow_from' under 'network'",
            cluster.file));
  }
  facts["yourAddress"] = address->str();
}

Json AzurePlatform::own_group(const std::string& group) const {
  Json found = azure_get(group_path(group) + "?api-version=2021-04-01");
  if (!found.is_null() && text_of(member(member(found, "tags"), cluster_tag)) != name) {
    throw std::runtime_error(
        fmt("muster did not make the resource group {} for the cluster {}, and leaves it "
            "alone; choose another 'resource_group'",
            group, name));
  }
  return found;
}

void AzurePlatform::learn_group(const std::string& group) {
  const Json found = own_group(group);
  const Json& tags = member(found, "tags");
  const std::string region = text_in(found, "location");
  if (text_of(at(found, "/properties/provisioningState")) == "Deleting")
    throw TransientError(group + " is being deleted");
  if (!region.empty() && region != spec.region) {
    throw std::runtime_error(
        fmt("{} is in {}, and cannot move; change 'region' back, or choose another "
            "'resource_group'",
            group, region));
  }
  if (const std::string other = text_in(tags, platform_tag); !other.empty() && other != kind_)
    throw std::runtime_error(
        fmt("{} holds a cluster on {}; take that down first, with its own file", group, other));
  if (!found.is_null() && text_in(tags, suffix_tag).size() != 8)
    throw std::runtime_error(
        fmt("{} has lost its tag {}, which ends its resources' names; put it back", group, suffix_tag));
  facts[group == spec.group ? "suffix" : "storageSuffix"] =
      found.is_null() ? random_hex(8) : text_in(tags, suffix_tag);
}

void AzurePlatform::check_region() {
  Strings regions;
  for (const Json& region : azure_list(subscription_path() + "/locations?api-version=2022-12-01"))
    regions.push_back(text_in(region, "name"));
  if (!contains(regions, spec.region)) {
    throw InputError(fmt("{}: this subscription has no region '{}'{}", cluster.file, spec.region,
                         suggestion(spec.region, regions)));
  }
  for (const Json& provider : azure_list(subscription_path() + "/providers?api-version=2021-04-01")) {
    const std::string owner = lower(text_in(provider, "namespace"));
    if (text_in(provider, "registrationState") == "Registered") registered_.push_back(owner);
    const auto require = [&](const char* type, const char* key) {
      if (offers(provider, type, spec.region)) return;
      throw std::runtime_error(fmt("{} does not offer {}/{}; remove '{}', or choose another 'region'",
                                   spec.region, text_in(provider, "namespace"), type, key));
    };
    if (spec.lustre && owner == "microsoft.storagecache") require("amlFilesystems", "lustre");
    if (spec.netapp && owner == "microsoft.netapp") require("netAppAccounts", "netapp");
  }
}

void AzurePlatform::check_capacity(const std::vector<MachineGroup>& machines) {
  Demand demand{subscription_path(), spec.region, spec.zone, machines};
  complete(demand);
  Strings unchecked;
  const Strings errors = capacity_errors(demand, unchecked);
  memory_gib = demand.memory_gib;
  for (const std::string& line : unchecked) write_all(STDERR_FILENO, fmt("    {}\n", line));
  if (!errors.empty()) throw std::runtime_error(join(errors, "\n"));
}

Blueprint AzurePlatform::begin(const Prerequisites& needs) {
  Blueprint blueprint;
  for (const Pool& pool : spec.pools) blueprint.nodes_to_check += pool.least;
  for (const Pool& pool : spec.all_pools())
    blueprint.machines.push_back({"pool " + pool.name, pool.size, pool.count, pool.cores(), pool.spot});
  if (spec.system.count > 0) blueprint.machines.push_back(spec.system);
  if (spec.lustre && spec.lustre->tib > 128)
    blueprint.notes.emplace_back(
        "Lustre above 128 TiB needs Azure support to allow large clusters for the subscription.");

  blueprint.steps.push_back(
      {"check", "login", "that the programs are there, and whose the resource groups are", {}, [this, needs] {
         require_programs(Strings{"az"} + needs.programs);
         sign_in();
         learn_operator();
         learn_group(spec.group);
         learn_group(spec.storage_group());
         facts["run"] = fmt("muster-{:.0f}-{}", wall_seconds(), random_hex(4));
         needs.check();
       }});
  blueprint.steps.push_back(
      {"check", "region", fmt("that {} is there, and offers the storage", spec.region), {}, [this] {
         check_region();
       }});

  Strings providers =
      Strings{"Microsoft.Compute", "Microsoft.Network", "Microsoft.Storage", "Microsoft.ManagedIdentity"} +
      needs.providers;
  if (spec.lustre) providers.emplace_back("Microsoft.StorageCache");
  if (spec.netapp) providers.emplace_back("Microsoft.NetApp");
  Step registering{"register", "providers",
                   "those that are not registered yet; this is free, and Azure shows no quota until then"};
  for (const std::string& own : providers) {
    registering.calls.push_back({az({"provider", "register", "--namespace", own, "--wait"}), 30min,
                                 [this, own] { return !contains(registered_, lower(own)); }});
  }
  blueprint.steps.push_back(std::move(registering));
  blueprint.steps.push_back({"check",
                             "quota",
                             "that the machines are offered, and that the quota allows their cores",
                             {},
                             [this, machines = blueprint.machines] { check_capacity(machines); }});
  blueprint.steps.push_back(
      {"check", "network", "what is there already, and whom its firewalls admit", {}, [this, needs] {
         survey_network(needs);
       }});

  Step grouping{"create", std::string(groups_subject),
                fmt("{} for the cluster, and {} for what outlives it", spec.group, spec.storage_group())};
  for (const std::string& group : {spec.storage_group(), spec.group}) {
    Strings command{"group", "create", "--name", group, "--location", spec.region, "--tags"};
    const Json tags = group_tags(group);
    for (const auto& tag : tags.items()) command.push_back(fmt("{}={}", tag.key(), text_of(tag.value())));
    grouping.calls.push_back({az(command), 5min, [this, group] { return own_group(group).is_null(); }});
  }
  blueprint.steps.push_back(std::move(grouping));
  if (spec.guest_health_reports) {
    // From Microsoft's "Register your Subscription for Impact Reporting Feature".
    Step step =
        register_features("Microsoft.Impact", {"AllowImpactReporting", "AllowHPCImpactReporting"}, false);
    step.subject = "Guest Health Reports";
    step.detail = "for the whole subscription, so that `muster nodes report` can send them";
    blueprint.steps.push_back(std::move(step));
  }
  return blueprint;
}

void AzurePlatform::add_early(Blueprint& blueprint, Step step) {
  blueprint.steps.insert(std::ranges::find(blueprint.steps, groups_subject, &Step::subject), std::move(step));
}

void AzurePlatform::add_foundation(Blueprint& blueprint, const Json& more_parameters) {
  if (!spec.subnet) {
    Json parameters = common_parameters(spec.storage_group());
    parameters.erase("suffix");
    parameters["addresses"] = spec.subnets();
    Call call = deployment(blueprint, "network", spec.storage_group(), parameters);
    // A second deployment would reset the rules, routes and subnets that users have added.
    call.needed = [this] { return network_resource(subnet_id("nodes")).is_null(); };
    blueprint.steps.push_back(
        {"deploy", "network", spec.range.str() + "; one that is there is left as it is", {std::move(call)}});
  }
  const Json firewall =
      firewall_admitting(parse_json_or_null(blob_firewall_), allowed(),
                         Strings{subnet_id("nodes"), subnet_id("services")} + spec.allow_subnets);
  Json parameters = common_parameters(spec.storage_group());
  parameters.update({{"networkId", network_id()},
                     {"subnetIds",
                      {{"lustre", subnet_id("lustre")},
                       {"netapp", subnet_id("netapp")},
                       {"database", subnet_id("database")}}},
                     {"nodesRange", fact("nodesRange")},
                     {"blobFirewall", firewall},
                     {"operatorId", fact("yourObjectId")},
                     {"zones", spec.zone.empty() ? Strings() : Strings{spec.zone}},
                     {"lustre", file_system(spec.lustre)},
                     {"netapp", file_system(spec.netapp)}});
  parameters.update(more_parameters);
  Strings parts{"a storage account"};
  if (spec.lustre) parts.push_back(fmt("{} TiB of Lustre", spec.lustre->tib));
  if (spec.netapp) parts.push_back(fmt("{} TiB of NetApp Files", spec.netapp->tib));
  if (parameters.contains("databaseUser")) parts.emplace_back("a MySQL server");
  Call call = deployment(blueprint, "foundation", spec.storage_group(), parameters);
  blueprint.steps.push_back({"deploy", "foundation", join(parts, ", "), {std::move(call)}});
}

Json AzurePlatform::common_parameters(const std::string& group) const {
  return {{"name", name},
          {"location", spec.region},
          {"tags", {{cluster_tag, name}}},
          {"suffix", group_tags(group)[suffix_tag]}};
}

Json AzurePlatform::secret(const std::string& secret_name) const {
  return {{"reference", {{"keyVault", {{"id", fact("vaultId")}}}, {"secretName", secret_name}}}};
}

std::string AzurePlatform::add_parameters(Blueprint& blueprint, const std::string& file_name,
                                          const Json& parameters) const {
  Json document{
      {"$schema", "https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#"},
      {"contentVersion", "1.0.0.0"}};
  for (const auto& parameter : parameters.items()) {
    const Json& value = parameter.value();
    document["parameters"][parameter.key()] = value.contains("reference") ? value : Json{{"value", value}};
  }
  const std::string path = fmt("parameters/{}.json", file_name);
  blueprint.files[path] = json_text(document, 2) + "\n";
  return "@" + file(path);
}

void AzurePlatform::learn_outputs(const Json& deployment) {
  for (const auto& output : at(deployment, "/properties/outputs").items())
    facts[output.key()] = text_in(output.value(), "value");
}

Call AzurePlatform::deployment(Blueprint& blueprint, const std::string& template_name,
                               const std::string& group, const Json& parameters) {
  const std::string path = fmt("bicep/{}.bicep", template_name);
  blueprint.copy(path, path);
  blueprint.copy("bicep/modules", "bicep/modules");
  return {.command = az({"deployment", "group", "create", "--name", "muster-" + template_name,
                         "--resource-group", group, "--template-file", file(path), "--parameters",
                         add_parameters(blueprint, template_name, parameters)}),
          .timeout = 3h,
          .review = [this](const CommandResult& done) { learn_outputs(answer_of(done)); }};
}

Call AzurePlatform::once(Call call, const std::string& scope, const std::string& deployment_name) {
  call.needed = [=, this] {
    const Json earlier = azure_get(fmt(
        "{}/providers/Microsoft.Resources/deployments/{}?api-version=2021-04-01", scope, deployment_name));
    const std::string state = text_of(at(earlier, "/properties/provisioningState"));
    if (state == "Running" || state == "Accepted")
      throw TransientError(fmt("the deployment {} is still running", deployment_name));
    if (state == "Succeeded") learn_outputs(earlier);
    return state != "Succeeded";
  };
  return call;
}

}  // namespace muster::provision
