#include "fleet/kube.hpp"

#include "base/error.hpp"

namespace muster {

std::unique_ptr<Transport> kube_transport(const KubeOptions& /*options*/, const Needs& /*needs*/) {
  throw InputError("Kubernetes is not supported");
}
std::unique_ptr<Scheduler> kube_scheduler(const KubeOptions& /*options*/) {
  throw InputError("Kubernetes is not supported");
}

}  // namespace muster
