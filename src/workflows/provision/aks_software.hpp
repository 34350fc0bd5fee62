// What is installed in an AKS cluster once its nodes are there.
#pragma once

#include "cluster/kube/kubectl.hpp"
#include "workflows/provision/azure_spec.hpp"
#include "workflows/provision/sources.hpp"

namespace muster::provision {

/// What the installation fetches, so that it can be looked for beforehand.
struct AksDownloads {
  /// Commands that fail if a chart is not published.
  std::vector<Strings> chart_lookups;
  std::vector<Source> sources;
};

/// The LocalQueue over every pool.
inline constexpr const char* aks_queue = "gpu";

/// The node label by which the queue can keep a job of this pool together; empty if there is none.
std::string topology_label_of(const Pool& pool);

struct AksSoftware {
  const AzureSpec& spec;
  Path folder;
  /// What the deployments have told.
  std::function<std::string(const std::string&)> fact;
  /// Where jobs run, and so where the queue and the claims are.
  std::string name_space;
  bool local_nvme = false;
  bool dynamic_lustre = false;
  /// Empty for no node agent.
  std::string agent_image;
  /// Of each size, where Azure has told it.
  std::map<std::string, double> memory_gib;
  /// How long the other nodes of a pool wait for the next one to get ready.
  Seconds straggler_timeout{};

  AksDownloads add_to(Blueprint& blueprint) const;

  std::string kubeconfig() const { return (folder / "kubeconfig").str(); }
  Strings kubectl(const Strings& arguments) const {
    return cluster::kube::Kubectl().use_kubeconfig(kubeconfig()).command(arguments);
  }
  Strings list_nodes(const Pool& pool) const {
    return kubectl({"get", "nodes", "--selector", "agentpool=" + pool.name, "--output", "json"});
  }
};

}  // namespace muster::provision
