#include "health/rules/network/affinity.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "health/rules/rule.hpp"

namespace muster::health {
namespace {

/// Nearest first: under one PCIe switch, under several, at one host bridge, on one NUMA node, and further.
constexpr std::array<std::string_view, 5> distances{"PIX", "PXB", "PHB", "NODE", "SYS"};
constexpr size_t through_switches = 1;
constexpr size_t on_one_numa_node = 3;

Strings adapters_at(const Part& gpu, size_t distance) {
  Strings names;
  for (const Reading* reading : gpu.find_all(metric::adapters_at)) {
    if (reading->peer.view() != distances[distance]) continue;
    for (const std::string_view name : words(reading->text())) names.emplace_back(name);
  }
  return names;
}

/// The port of "mlx5_0:2" is on the RDMA device "mlx5_0".
std::string_view device_of_port(std::string_view port) { return before(port, ":"); }

/// NCCL goes no further than PCIe switches, except from Grace's GPUs. A cloud hides the switches from its
/// VMs, so there the profile vouches for them, by expecting a speed.
size_t furthest_own_adapter(const Part& gpu, const Profile& profile) {
  const bool vouched =
      std::ranges::count(profile.expectations, metric::gpudirect_rate.name, &Expectation::reading) > 0;
  return vouched || gpu.flag(metric::gpu_chip_to_chip) ? on_one_numa_node : through_switches;
}

struct NearestAdapters {
  const Part* gpu;
  size_t distance;
  Strings names;
};

/// The RDMA devices that the GPUs train over, and how many cards they are on.
struct FabricDevices {
  std::set<std::string, std::less<>> names;
  size_t cards = 0;
};

FabricDevices fabric_devices(const Subject& node) {
  FabricDevices fabric;
  for (const Ports& group : fabric_groups(node.observed)) {
    fabric.cards += by_adapter(group).size();
    for (const Part* port : group) fabric.names.emplace(device_of_port(port->key));
  }
  if (!group_ports(node.observed).empty()) return fabric;
  // `nvidia-smi topo -m` does not say which adapters are the fabric's.
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    for (const Reading* reading : gpu->find_all(metric::adapters_at)) {
      for (const std::string_view name : words(reading->text())) fabric.names.emplace(name);
    }
  }
  fabric.cards = fabric.names.size();
  return fabric;
}

std::vector<NearestAdapters> nearest_adapters(const Subject& node, const FabricDevices& fabric) {
  std::vector<NearestAdapters> nearest;
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    for (size_t distance = 0; distance < distances.size(); ++distance) {
      Strings names = adapters_at(*gpu, distance);
      std::erase_if(names, [&](const std::string& name) { return !fabric.names.contains(name); });
      if (names.empty()) continue;
      nearest.push_back({gpu, distance, std::move(names)});
      break;
    }
  }
  return nearest;
}

}  // namespace

std::map<std::string, std::string> own_ports(const Observations& observed, const Profile& profile,
                                             const Strings& ports) {
  std::map<std::string, std::string> owned;
  // The ports of one card share its link, and so cannot be tested at once.
  std::set<std::string_view> taken;
  const auto card_of = [&](const std::string& port) {
    return observed.find(PartKind::rdma_port, port)->text(metric::port_adapter);
  };
  for (size_t distance = 0; distance <= on_one_numa_node; ++distance) {
    for (const Part* gpu : observed.all(PartKind::gpu)) {
      if (owned.contains(gpu->key) || distance > furthest_own_adapter(*gpu, profile)) continue;
      const Strings near = adapters_at(*gpu, distance);
      const auto port = std::ranges::find_if(ports, [&](const std::string& one) {
        return contains(near, device_of_port(one)) && !taken.contains(card_of(one));
      });
      if (port == ports.end()) continue;
      owned[gpu->key] = *port;
      taken.insert(card_of(*port));
    }
  }
  return owned;
}

namespace rules {

void adapter_affinity(const Subject& node, Verdicts& out) {
  const FabricDevices fabric = fabric_devices(node);
  const std::vector<NearestAdapters> nearest = nearest_adapters(node, fabric);
  if (nearest.empty()) return;
  // With fewer adapters than GPUs, or in a small machine, some GPUs are far from all of them by design.
  constexpr size_t fewest_gpus = 4;
  const bool one_for_each = nearest.size() >= fewest_gpus && fabric.cards >= nearest.size();
  const auto is_further_than_most = [&](const NearestAdapters& own, size_t limit) {
    const auto is_within = [&](const NearestAdapters& other) { return other.distance <= limit; };
    return !is_within(own) && std::cmp_greater(2 * std::ranges::count_if(nearest, is_within), nearest.size());
  };
  Strings pairs;
  for (const NearestAdapters& own : nearest) {
    const std::string adapters = fmt("{} ({})", join_some(own.names, 2), distances[own.distance]);
    if (one_for_each &&
        (is_further_than_most(own, through_switches) || is_further_than_most(own, on_one_numa_node))) {
      out.warn(own.gpu, "far", Action::watch,
               fmt("its nearest fabric adapter is {}, further than most GPUs' own; check which slots the "
                   "adapters are in",
                   adapters));
    } else {
      pairs.push_back(fmt("{}: {}", own.gpu->name(), adapters));
    }
  }
  if (pairs.size() == nearest.size()) out.pass({}, "nearest adapters: " + join(pairs, "; "));
}

}  // namespace rules
}  // namespace muster::health
