#include "workflows/provision/cyclecloud_settings.hpp"

#include <nlohmann/json.hpp>

#include "util/format.hpp"

namespace muster::provision {

std::string CycleCloudSettings::public_key(const std::string& cluster_file) const {
  const Path home(environment("HOME"));
  Path path = home / ((home / ".ssh/id_ed25519.pub").exists() ? ".ssh/id_ed25519.pub" : ".ssh/id_rsa.pub");
  if (!key_file.empty()) {
    path = key_file.starts_with("~/") ? home / key_file.substr(2)
                                      : within(Path(cluster_file).parent(), key_file);
  }
  const auto text = path.read();
  const auto fields = words(text ? without_bom(*text) : "");
  // Its comment is left out, since the workspace's scripts put the key in shell commands.
  if (fields.size() >= 2 && (fields[0] == "ssh-ed25519" || fields[0] == "ssh-rsa") &&
      is_made_of(fields[1], "+/="))
    return fmt("{} {}", fields[0], fields[1]);
  throw InputError(
      fmt("{}; set 'ssh_key' in {} to the .pub file of an Ed25519 or RSA key, which ssh-keygen makes",
          printable(text ? path.str() + " is not a public key" : text.error().message()), cluster_file));
}

Json CycleCloudSettings::parameters(const AzurePlatform& azure) const {
  const AzureSpec& spec = azure.spec;
  Json all = parse_builtin_json(embedded_content(deploy_files(), "provision/cyclecloud/parameters.json"));
  const Json machine{{"sku", spec.system.size}, {"osImage", spec.versions["node-image"].version}};
  all.merge_patch({{"location", spec.region},
                   {"resourceGroup", spec.group},
                   {"clusterName", spec.name},
                   {"adminPassword", azure.secret("admin")},
                   {"key", {{"value", azure.fact("sshKey")}}},
                   {"ccVMSize", spec.system.size},
                   {"cyclecloudBaseImage", spec.versions["cyclecloud"].address()},
                   {"network",
                    {{"name", base_name(azure.network_id())},
                     {"id", azure.network_id()},
                     {"cyclecloudSubnet", base_name(azure.subnet_id("services"))},
                     {"computeSubnet", base_name(azure.subnet_id("nodes"))}}},
                   {"sharedFilesystem",
                    {{"ipAddress", azure.fact("netappAddress")}, {"exportPath", azure.fact("netappPath")}}},
                   {"slurmSettings", {{"version", spec.versions["slurm"].version}}},
                   {"schedulerNode", machine},
                   {"loginNodes", machine}});
  // The template wants all three partitions.
  for (const char* partition : {"htc", "hpc", "gpu"}) (all[partition] = machine)["maxNodes"] = 0;
  for (const Pool& pool : spec.all_pools()) {
    all[pool.name].update({{"sku", pool.size}, {"maxNodes", pool.count}});
    if (pool.spot) all[pool.name]["useSpot"] = true;
    if (!spec.zone.empty()) all[pool.name]["availabilityZone"] = Strings{spec.zone};
  }
  if (spec.lustre) {
    all["additionalFilesystem"] = {{"type", "aml-existing"},
                                   {"ipAddress", azure.fact("lustreAddress")},
                                   {"mountPath", "/data"},
                                   {"mountOptions", "noatime,user_xattr,flock"}};
  }
  if (accounting) {
    all["databaseConfig"] = {
        {"type", "fqdn"}, {"databaseUser", database_user}, {"fqdn", azure.fact("databaseHost")}};
    all["databaseAdminPassword"] = azure.secret("database");
  }
  if (spec.monitoring) {
    all["monitoring"] = {{"type", "enabled"},
                         {"monitorWorkspaceId", azure.fact("monitorWorkspaceId")},
                         {"grafanaId", azure.fact("grafanaId")},
                         {"ingestionEndpoint", azure.fact("ingestionEndpoint")},
                         {"dcrId", azure.fact("collectionRuleId")}};
  }
  // It writes the group's tags anew.
  all["tags"]["Resource group"] = azure.group_tags(spec.group);
  for (const char* type :
       {"Node Array", "Microsoft.Compute/virtualMachines", "Microsoft.Network/networkInterfaces",
        "Microsoft.ManagedIdentity/userAssignedIdentities", "Microsoft.Storage/storageAccounts"}) {
    all["tags"][type][AzurePlatform::cluster_tag] = spec.name;
  }
  return all;
}

}  // namespace muster::provision
