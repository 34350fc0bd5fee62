// What the section "cluster" of muster.yaml, and `muster cluster up`, tell the jobs that run on that cluster.
#pragma once

#include <string>
#include <vector>

namespace muster::inline model {

/// Machines of one size, with GPUs.
struct SitePool {
  /// Of the AKS pool, the Slurm partition or Azure ML's compute cluster.
  std::string name;
  std::string profile;
  int count = 0;
  bool spot = false;
  /// On AKS: the claim template that joins NVLink between nodes, if the machines have that.
  std::string claim_template;
  /// On AKS: the node label by which the queue can keep a job together, if any.
  std::string topology_label;
};

struct SiteStorage {
  /// A claim on AKS, a folder on Slurm, and the address of a folder on Azure ML.
  std::string name;
  /// Its key in the cluster file, such as "lustre". Empty for Blob, which has no size.
  std::string key;
  double bytes = 0;
};

struct JobSite {
  /// "kube", "slurm" or "azureml". Empty if no file describes a cluster with a scheduler.
  std::string platform;
  std::string file;
  std::vector<SitePool> pools;
  /// The best for checkpoints comes first.
  std::vector<SiteStorage> storage;
  /// `up` has finished on this machine, so what only Azure can tell is known: the image and the workspace.
  bool is_up = false;

  // AKS.
  std::string kubeconfig;
  std::string name_space;
  std::string queue;
  /// Empty too if the image holds only the probe, because the nodes have another architecture.
  std::string muster_image;

  // Azure ML.
  std::string subscription;
  std::string resource_group;
  std::string workspace;
};

}  // namespace muster::inline model
