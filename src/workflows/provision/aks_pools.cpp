#include "workflows/provision/aks_pools.hpp"

#include <nlohmann/json.hpp>

#include "util/console.hpp"
#include "util/format.hpp"

namespace muster::provision {
namespace {

Strings pool_options(const AzurePlatform& azure, const Pool& pool, int pods_per_node) {
  Strings options{"--node-vm-size",   pool.size,
                  "--os-sku",         pool.grace() || pool.amd() ? "Ubuntu2404" : "Ubuntu",
                  "--max-pods",       std::to_string(pods_per_node),
                  "--vnet-subnet-id", azure.subnet_id("nodes")};
  if (!pool.cpu_only())
    options = options + Strings{"--gpu-driver", "none", "--labels", "muster/gpu=" + pool.vendor()};
  if (pool.spot) options = options + Strings{"--priority", "Spot", "--eviction-policy", "Delete"};
  if (!azure.spec.zone.empty()) options = options + Strings{"--zones", azure.spec.zone};
  return options;
}

/// Throws unless the pool that is there can become the one that is wanted.
void require_changeable(const Json& there, const Pool& pool) {
  const std::string state = text_in(there, "provisioningState");
  if (state.ends_with("ing")) throw TransientError(fmt("the pool is {}", state));
  if (const std::string size = text_in(there, "vmSize"); !equal_ignoring_case(size, pool.size)) {
    throw std::runtime_error(
        fmt("the pool has machines of size {}, which cannot change; give the new size a pool of another name",
            size));
  }
  if ((text_in(there, "scaleSetPriority") == "Spot") != pool.spot)
    throw std::runtime_error("a pool's 'spot' cannot change; make a pool of another name");
  const double nodes = number_in(there, "count");
  if (nodes <= pool.count || state == "Failed") return;
  throw std::runtime_error(
      fmt("the pool has {:.0f} nodes, and `up` removes none; raise 'count', or drain some and use `az "
          "aks nodepool scale`",
          nodes));
}

/// Whether a command that failed for lack of machines has left enough nodes. If so, they become the count.
bool settle_for_fewer(Pool& pool, const CommandResult& failed, const Strings& list_nodes) {
  if (pool.least == pool.count || !lacked_capacity(failed)) return false;
  const auto listed = run_program(list_nodes, 5min);
  if (!listed || !listed->ok()) return false;
  const Json nodes = answer_of(*listed);
  const int joined = std::min(static_cast<int>(elements(nodes, "items").size()), pool.count);
  if (joined < pool.least) return false;
  tell(fmt("    Azure gave {} of the {} nodes; run `up` again later for the rest\n", joined, pool.count));
  pool.count = joined;
  return true;
}

}  // namespace

std::string aks_path(const AzurePlatform& azure) {
  return fmt("{}/providers/Microsoft.ContainerService/managedClusters/{}", azure.group_path(azure.spec.group),
             azure.name);
}

Json aks_pool(const AzurePlatform& azure, const Pool& pool) {
  return member(
      azure_get(fmt("{}/agentPools/{}?api-version={}", aks_path(azure), pool.name, aks_api_version)),
      "properties");
}

/// By az, since the types that Bicep is checked against here cannot say "no driver".
Step aks_pool_step(const AzurePlatform& azure, Pool& pool, int pods_per_node, const AksSoftware& software) {
  const auto filled = [&pool, list = software.list_nodes(pool)](const CommandResult& done) {
    return done.ok() || settle_for_fewer(pool, done, list);
  };
  const auto call = [&](const char* verb, const Strings& options,
                        const std::function<bool(const Json&)>& needed) {
    return Call{.command = azure.az(Strings{"aks", "nodepool", verb, "--resource-group", azure.spec.group,
                                            "--cluster-name", azure.name, "--name", pool.name} +
                                    options),
                .timeout = 2h,
                // Once Azure has given all that it has, it is not asked again.
                .needed = [&azure, &pool, wanted = pool.count,
                           needed] { return pool.count == wanted && needed(aks_pool(azure, pool)); },
                .succeeded = filled};
  };
  const auto is_absent = [&pool](const Json& there) {
    if (!there.is_null()) require_changeable(there, pool);
    return there.is_null();
  };
  const Strings count{"--node-count", std::to_string(pool.count)};
  return {
      "create",
      "pool " + pool.name,
      fmt("{}{} x {}{}; an existing pool is scaled or repaired if necessary",
          pool.least < pool.count ? fmt("{} to ", pool.least) : "", pool.count, pool.size,
          pool.spot ? " (Spot)" : ""),
      {call("add", count + pool_options(azure, pool, pods_per_node), is_absent),
       call("scale", count, [&pool](const Json& there) { return number_in(there, "count") != pool.count; }),
       call("update", {"--tags", fmt("{}={}", AzurePlatform::cluster_tag, azure.name)},
            [](const Json& there) { return text_in(there, "provisioningState") != "Succeeded"; })}};
}

ClusterPart aks_pool_status(const AzurePlatform& azure, const Pool& pool) {
  const Json there = aks_pool(azure, pool);
  const double nodes = number_in(there, "count");
  std::string state = there.is_null() ? "absent" : text_in(there, "provisioningState");
  if (text_at(there, "/powerState/code") == "Stopped") state = "Stopped";
  // The count of a pool that Azure failed to fill is the one that was asked for.
  const std::string detail = state == "Failed" ? fmt("{:.0f} nodes were asked for; `up` asks again", nodes)
                                               : fmt("{:.0f} of {} nodes", nodes, pool.count);
  return {pool.name, "pool", state, state == "Succeeded" && nodes >= pool.least, detail};
}

}  // namespace muster::provision
