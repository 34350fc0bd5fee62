// What a Kubernetes cluster has of the things that a job refers to. What cannot be asked stays unknown.
#pragma once

#include "cluster/kube/nodes.hpp"

namespace muster::cluster::kube {

struct SurveyedClaim {
  std::string name;
  /// Several nodes can write to it at once.
  bool shared = false;
  /// Zero if its size limits nothing, as with Blob.
  double bytes = 0;
};

struct SurveyedNode : KubeNode {
  Strings label_keys;
};

struct SurveyedQueue {
  std::string name;
  /// The node labels by which Kueue's topology-aware scheduling can place its jobs.
  Strings topology_labels;
};

struct JobSurvey {
  std::optional<std::vector<SurveyedClaim>> claims;
  std::optional<std::vector<SurveyedNode>> nodes;
  std::optional<std::vector<SurveyedQueue>> queues;
};

/// Whether kubectl has been told of any cluster. Without one it would try a port of this machine.
bool has_kubeconfig();

/// The claims and, if wanted, Kueue's queues of the namespace, and the nodes that match the selector.
JobSurvey survey_for_job(const Kubectl& kubectl, const std::string& selector, bool with_queues);

/// Reads the LocalQueues of a list that holds Kueue's ClusterQueues, ResourceFlavors and Topologies too.
std::vector<SurveyedQueue> parse_queues(const Json& list);

}  // namespace muster::cluster::kube
