// What Azure's platforms share. A cluster is two resource groups, both tagged with its name: one for what
// computes, and one for the storage and its network. All state is in Azure.
#pragma once

#include "workflows/provision/azure_capacity.hpp"
#include "workflows/provision/azure_spec.hpp"

namespace muster::provision {

class AzurePlatform : public ClusterPlatform {
 public:
  std::vector<ClusterPart> status() override;
  Blueprint teardown(bool with_storage) override;
  ExplainedFailure diagnose(const CommandResult& failed) const override { return explain_failure(failed); }

  /// What a step has learned, or <its name>.
  std::string fact(const std::string& fact_name) const;
  /// A parameter that Azure takes from the vault.
  Json secret(const std::string& secret_name) const;
  Json group_tags(const std::string& group) const;
  Strings az(const Strings& arguments) const {
    return Strings{"az"} + arguments + Strings{"--subscription", fact("subscription")};
  }
  std::string subscription_path() const { return "/subscriptions/" + fact("subscription"); }
  std::string group_path(const std::string& group) const {
    return subscription_path() + "/resourceGroups/" + group;
  }

  /// The virtual network, whether it is muster's or the user's.
  std::string network_id() const;
  /// Of the subnet for "nodes", "services", "lustre", "netapp", "database" or "AzureBastionSubnet".
  std::string subnet_id(const std::string& use) const;

  static constexpr const char* cluster_tag = "muster-cluster";
  AzureSpec spec;

 protected:
  explicit AzurePlatform(std::string kind) : kind_(std::move(kind)) {}

  struct Prerequisites {
    Strings programs;
    /// Resource providers, beyond those that every cluster needs.
    Strings providers;
    /// Throws if this machine or subscription cannot make the cluster. It runs before anything is changed.
    std::function<void()> check;
    /// The uses of the subnets that it needs, beyond those of the nodes and the file systems.
    Strings subnets;
    /// The services that must know the nodes by their subnet, beyond Microsoft.Storage.
    Strings endpoints;
    /// Reads what is to be kept of the platform's own resources. It is given the ranges of the virtual
    /// network, if that is there already.
    std::function<void(const Strings& network_ranges)> survey;
  };

  /// A blueprint that signs in, checks region and quota, and makes the two groups.
  Blueprint begin(const Prerequisites& needs);
  /// Adds a step to those that come before anything is made.
  static void add_early(Blueprint& blueprint, Step step);
  /// A step that turns on features of a resource provider. One that Microsoft has yet to approve holds it up
  /// only if they are `required`.
  Step register_features(const std::string& provider, const Strings& features, bool required) const;
  std::string feature_state(const std::string& provider, const std::string& feature) const;
  /// A step that deletes an identity's roles on the whole subscription, which would outlive it; or none.
  std::vector<Step> delete_roles(const std::string& identity, const std::string& whose) const;
  /// Adds the network and storage.
  void add_foundation(Blueprint& blueprint, const Json& more_parameters = Json::object());
  /// Adds bicep/NAME.bicep with its parameters, and gives the call that deploys it and learns its outputs.
  Call deployment(Blueprint& blueprint, const std::string& template_name, const std::string& group,
                  const Json& parameters);
  /// Makes a call run only until its deployment, at this scope, has succeeded once.
  Call once(Call call, const std::string& scope, const std::string& deployment_name);
  /// Those that most templates take.
  Json common_parameters(const std::string& group) const;
  /// Adds an ARM parameter file, and gives the argument that names it.
  std::string add_parameters(Blueprint& blueprint, const std::string& file_name,
                             const Json& parameters) const;

  /// The ranges that a firewall is to admit: those that it does, and those of whoever runs `up`.
  Strings allowed(const Strings& present = {}) const;
  /// The properties of the resource of this type that a template made in the group; null if there is none.
  Json own_resource(const std::string& group, const std::string& type, const std::string& api_version) const;
  std::string file(std::string_view path) const { return (folder / path).str(); }
  /// Throws InputError unless this program can run on the cluster's x86-64 machines.
  void require_bundle() const;

  /// A site on this scheduler, with the GPU pools.
  JobSite site_on(std::string scheduler) const;
  /// The file systems that the cluster has, under the names by which jobs reach them; Lustre comes first.
  std::vector<SiteStorage> file_systems(const std::string& lustre, const std::string& netapp) const;

  std::map<std::string, std::string> facts;
  /// Of each size in the file, once the quota has been checked.
  std::map<std::string, double> memory_gib;

 private:
  /// Says which quota counts, and what the cluster holds of it.
  virtual void complete(Demand& demand) = 0;
  /// A part for each pool. The cluster's group is there.
  virtual std::vector<ClusterPart> pool_status() = 0;
  /// What must be deleted that lies outside the groups.
  virtual std::vector<Step> before_deletion() { return {}; }
  /// Whether the platform made this resource on the cluster's behalf, without its tag.
  virtual bool made_by_platform(const Json& /*resource*/) const { return false; }

  void sign_in();
  void learn_operator();
  void learn_group(const std::string& group);
  void learn_outputs(const Json& deployment);
  /// Null if there is none. Throws if it is not this cluster's.
  Json own_group(const std::string& group) const;
  JsonArray resources_of(const std::string& group) const;
  void refuse_strangers(const std::string& group) const;
  /// What holds data in the group that AKS deletes with the cluster.
  Strings storage_of_node_group() const;
  void refuse_storage_of_node_group() const;
  void check_region();
  void survey_network(const Prerequisites& needs);
  /// What keeps the cluster from using a network of the user's.
  Strings network_errors(const Json& network, const Prerequisites& needs) const;
  std::string feature_path(const std::string& provider, const std::string& feature) const;
  void check_capacity(const std::vector<MachineGroup>& machines);

  std::string kind_;
  /// The resource providers that the subscription had at the start, in lower case.
  Strings registered_;
  /// The "networkAcls" of the storage account, as JSON; empty if there is none yet.
  std::string blob_firewall_;
};

}  // namespace muster::provision
