// Which RDMA adapter is near which GPU.
#pragma once

#include <map>
#include <string>

#include "health/rules/network/fabric_ports.hpp"
#include "model/profile.hpp"

namespace muster::health {

/// Gives each GPU a port of its own from these, by the GPU's key. A GPU gets none if NCCL would not use
/// GPUDirect RDMA between it and any adapter that is left.
std::map<std::string, std::string> own_ports(const Observations& observed, const Profile& profile,
                                             const Strings& ports);

}  // namespace muster::health
