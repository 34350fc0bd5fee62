// Kubernetes: `kubectl exec` into the pods of somebody's job.

#include <map>

#include "cluster/job_transport.hpp"
#include "cluster/kube/kubectl.hpp"

namespace muster::cluster {
namespace {

class PodTransport final : public Transport {
 public:
  explicit PodTransport(const JobRecord& job) {
    std::vector<JobContainer> running = job.containers;
    std::erase_if(running,
                  [](const JobContainer& container) { return !container.is_main || !container.running; });
    std::map<std::string, int> pods_on;
    for (const JobContainer& container : running) ++pods_on[container.node()];
    const kube::Kubectl kubectl(job.name_space);
    for (const JobContainer& container : running) {
      const Strings exec{"exec", "--stdin", "--container=" + container.name, "pod/" + container.pod,
                         "--",   "sh"};
      routes_.push_back({.nodes = {names_.size()}, .command = kubectl.command(exec), .gives_shell = true});
      names_.push_back(container.node() + (pods_on[container.node()] > 1 ? "/" + container.pod : ""));
    }
  }

  Backend backend() const override { return Backend::kube; }
  /// Each kubectl takes a moment of a whole CPU to start.
  size_t fanout() const override { return 32; }
  std::vector<Route> new_routes() override { return std::exchange(routes_, {}); }

  std::string advice(std::string_view errors) const override {
    if (contains(errors, "pods/exec"))
      return "; see \"Diagnosing a job\" in docs/how-to/kubernetes.md for the rights";
    return contains(errors, "executable file not found") ? "; the job's image needs sh, sed and base64" : "";
  }

 private:
  std::vector<Route> routes_;
};

}  // namespace

std::unique_ptr<Transport> pod_transport(const JobRecord& job) { return std::make_unique<PodTransport>(job); }

}  // namespace muster::cluster
