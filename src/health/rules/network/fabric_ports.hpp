// Which of a node's RDMA ports are its fabric's.
//
// Names vary between nodes, and a node has ports that are no part of the fabric: management and storage
// adapters, uncabled second ports, virtual functions. So ports are grouped by what they are.
#pragma once

#include <vector>

#include "model/observations.hpp"

namespace muster::health {

using Ports = std::vector<const Part*>;

bool is_active(const Part* port);
/// Zero for a port that is down, whose rate means nothing.
double active_rate(const Part* port);
bool is_infiniband(const Part* port);
/// The ports of comparable adapters: same model, link layer and number of ports.
std::vector<Ports> group_ports(const Observations& observed);
/// Ethernet may be management or RoCE; a fabric has an adapter for every GPU or two.
bool is_fabric(const Ports& group);

/// A group's ports by adapter, each adapter's fastest first.
std::vector<Ports> by_adapter(const Ports& group);
/// The groups that the GPUs train over, whether their ports are up or not. Management and storage adapters
/// are not among them.
std::vector<Ports> fabric_groups(const Observations& observed);

/// Those of the fabric with the most bandwidth, in the order of their names. One that is down is among them
/// if most are up, so that the nth port is the same rail on every node.
Ports fabric_ports(const Observations& observed);

}  // namespace muster::health
