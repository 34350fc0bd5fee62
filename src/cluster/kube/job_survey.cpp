#include "cluster/kube/job_survey.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "util/byte_size.hpp"
#include "util/files.hpp"
#include "util/format.hpp"

namespace muster::cluster::kube {
namespace {

/// Null if the cluster does not answer, or does not let this user see all of it.
Json list_if_possible(const Kubectl& kubectl, const Strings& what) {
  const auto done = run_program(
      kubectl.command(Strings{"get"} + what + Strings{"--output=json", "--request-timeout=10s"}), 15s);
  Json list = ran_ok(done) ? parse_json_or_null(done->output) : Json();
  return member(list, "items").is_array() ? list : Json();
}

const Json& object_named(const Json& list, std::string_view kind, const std::string& name) {
  static const Json none;
  for (const Json& item : elements(list, "items")) {
    if (string_in(item, "kind") == kind && text_at(item, "/metadata/name") == name) return item;
  }
  return none;
}

/// A claim's size is only a request, which object stores and NFS servers ignore. These drivers heed it.
bool has_a_real_size(const Json& claim) {
  const std::string driver =
      string_in(at(claim, "/metadata/annotations"), "volume.kubernetes.io/storage-provisioner");
  const Strings sized{"azurelustre.csi.azure.com", "csi.trident.netapp.io", "file.csi.azure.com",
                      "disk.csi.azure.com",        "fsx.csi.aws.com",       "filestore.csi.storage.gke.io"};
  return contains(sized, driver) || driver.ends_with("cephfs.csi.ceph.com");
}

std::vector<SurveyedClaim> parse_claims(const Json& list) {
  std::vector<SurveyedClaim> claims;
  for (const Json& item : elements(list, "items")) {
    const double bytes = parse_byte_size(text_at(item, "/status/capacity/storage")).value_or(0);
    claims.push_back({.name = text_at(item, "/metadata/name"),
                      .shared = contains(texts_in(member(item, "spec"), "accessModes"), "ReadWriteMany"),
                      .bytes = has_a_real_size(item) ? bytes : 0});
  }
  return claims;
}

std::vector<SurveyedNode> with_label_keys(const Json& list) {
  std::map<std::string, Strings> keys;
  for (const Json& item : elements(list, "items")) {
    for (const auto& label : at(item, "/metadata/labels").items())
      keys[text_at(item, "/metadata/name")].push_back(label.key());
  }
  std::vector<SurveyedNode> nodes;
  for (const KubeNode& node : parse_nodes(list)) nodes.push_back({node, keys[node.name]});
  return nodes;
}

Strings topology_labels_of(const Json& cluster_queue, const Json& list) {
  Strings labels;
  for (const Json& group : at(cluster_queue, "/spec/resourceGroups")) {
    for (const Json& entry : elements(group, "flavors")) {
      const Json& flavor = object_named(list, "ResourceFlavor", string_in(entry, "name"));
      for (const Json& level :
           at(object_named(list, "Topology", text_at(flavor, "/spec/topologyName")), "/spec/levels"))
        labels.push_back(string_in(level, "nodeLabel"));
    }
  }
  return labels;
}

}  // namespace

bool has_kubeconfig() {
  if (!environment("KUBERNETES_SERVICE_HOST").empty()) return true;
  const std::string named = environment("KUBECONFIG");
  const std::string files = named.empty() ? environment("HOME") + "/.kube/config" : named;
  return std::ranges::any_of(split(files, ':'),
                             [](std::string_view file) { return !Path(std::string(file)).text().empty(); });
}

std::vector<SurveyedQueue> parse_queues(const Json& list) {
  std::vector<SurveyedQueue> queues;
  for (const Json& item : elements(list, "items")) {
    if (string_in(item, "kind") != "LocalQueue") continue;
    const Json& cluster_queue = object_named(list, "ClusterQueue", text_at(item, "/spec/clusterQueue"));
    queues.push_back({text_at(item, "/metadata/name"), topology_labels_of(cluster_queue, list)});
  }
  return queues;
}

JobSurvey survey_for_job(const Kubectl& kubectl, const std::string& selector, bool with_queues) {
  JobSurvey survey;
  const Json claims = list_if_possible(kubectl, {"persistentvolumeclaims"});
  // Whoever may run a job may see its claims, so the rest would only take as long to fail.
  if (claims.is_null()) return survey;
  survey.claims = parse_claims(claims);
  if (const Json nodes = list_if_possible(kubectl, {"nodes", "--selector=" + selector}); !nodes.is_null())
    survey.nodes = with_label_keys(nodes);
  if (!with_queues) return survey;
  const Strings kinds{"localqueues.kueue.x-k8s.io", "clusterqueues.kueue.x-k8s.io",
                      "resourceflavors.kueue.x-k8s.io", "topologies.kueue.x-k8s.io"};
  Json queues = list_if_possible(kubectl, {join(kinds, ",")});
  if (queues.is_null()) queues = list_if_possible(kubectl, {kinds[0]});
  if (!queues.is_null()) survey.queues = parse_queues(queues);
  return survey;
}

}  // namespace muster::cluster::kube
