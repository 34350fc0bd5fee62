// What lies between each GPU and the other GPUs and RDMA adapters: PCIe switches, ACS and the IOMMU.

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "model/metrics.hpp"
#include "probe/host/pci.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::probe {
namespace {

/// Where a device hangs in the PCI tree.
struct TreePlace {
  explicit TreePlace(const Path& device) : numa_node((device / "numa_node").number()) {
    for (root = device.resolved(); !pci_address(root.name()).empty(); root = root.parent())
      chain.insert(chain.begin(), root);
  }

  std::string address() const { return chain.empty() ? "" : pci_address(chain.back().name()); }
  /// How many bridges are above both.
  size_t bridges_shared_with(const TreePlace& other) const {
    const auto parting = std::ranges::mismatch(chain, other.chain, {}, &Path::str, &Path::str).in1;
    return static_cast<size_t>(parting - chain.begin());
  }

  std::optional<double> numa_node;
  /// The host bridge.
  Path root;
  /// From the root port down to the device itself.
  std::vector<Path> chain;
};

const char* distance_between(const TreePlace& one, const TreePlace& other) {
  if (const size_t shared = one.bridges_shared_with(other); shared > 0) {
    // Under one switch, each has only a downstream port above it.
    return std::max(one.chain.size(), other.chain.size()) <= shared + 2 ? "PIX" : "PXB";
  }
  if (one.numa_node != other.numa_node) return "SYS";
  return one.root.str() == other.root.str() ? "PHB" : "NODE";
}

/// By the port's ACS capability (linux/pci_regs.h). None if that cannot be read: only root is shown more than
/// the first 64 bytes of configuration space.
std::optional<bool> redirects_peer_traffic(const Path& port) {
  constexpr uint32_t first_capability = 0x100;
  constexpr uint32_t acs = 0x0D;
  constexpr uint32_t request_or_completion_redirect = 0x0C;
  // With this, an adapter that uses ATS still goes straight to its peer.
  constexpr uint32_t direct_translated = 0x40;
  constexpr int most_capabilities = 960;
  const Fd config(open((port / "config").str().c_str(), O_RDONLY | O_CLOEXEC));
  const auto word_at = [&](uint32_t offset) {
    uint32_t word = 0;
    return pread(config.get(), &word, sizeof word, offset) == sizeof word ? std::optional(word)
                                                                          : std::nullopt;
  };
  uint32_t offset = first_capability;
  for (int i = 0; i < most_capabilities && offset >= first_capability; ++i) {
    const auto header = word_at(offset);
    if (!header) return std::nullopt;
    if ((*header & 0xFFFFU) == acs) {
      const uint32_t control = word_at(offset + 4).value_or(0) >> 16U;
      return (control & request_or_completion_redirect) != 0 && (control & direct_translated) == 0;
    }
    offset = (*header >> 20U) & 0xFFCU;
  }
  return false;
}

/// Only the two ports of the switch at which the paths part decide whether traffic turns there.
void read_acs(const TreePlace& gpu, const TreePlace& peer, Observations& seen) {
  const size_t shared = gpu.bridges_shared_with(peer);
  if (shared < 2 || shared + 1 >= std::min(gpu.chain.size(), peer.chain.size())) return;
  Strings redirecting;
  for (const Path& port : {gpu.chain[shared], peer.chain[shared]}) {
    const auto redirects = redirects_peer_traffic(port);
    if (!redirects) {
      return seen.add_gap(check_id::host_peer_paths, GapReason::denied,
                          "only root may read whether ACS is on at its PCIe switches");
    }
    if (*redirects) redirecting.push_back(port.name());
  }
  seen.part(PartKind::gpu, gpu.address())
      .add_text(metric::acs_redirects, redirecting.empty() ? "none" : join(redirecting, " "), peer.address());
}

using NamedPlaces = std::vector<std::pair<std::string, TreePlace>>;

NamedPlaces adapter_places(const Machine& machine) {
  NamedPlaces adapters;
  for (const Path& adapter : machine.at("/sys/class/infiniband").children()) {
    TreePlace place(adapter / "device");
    if (!place.chain.empty() && !(adapter / "device/physfn").exists())
      adapters.emplace_back(adapter.name(), std::move(place));
  }
  return adapters;
}

void add_distances(const TreePlace& place, const NamedPlaces& adapters, Part& gpu) {
  std::map<std::string_view, Strings> by_distance;
  for (const auto& [name, adapter] : adapters) by_distance[distance_between(place, adapter)].push_back(name);
  for (const auto& [distance, names] : by_distance)
    gpu.add_text(metric::adapters_at, join(names, " "), distance);
}

}  // namespace

void probe_peer_paths(const Machine& machine, Reporter& out) {
  const std::vector<PciDevice> gpus = list_gpus(machine.root);
  const NamedPlaces adapters = adapter_places(machine);
  std::vector<TreePlace> places;
  for (const PciDevice& gpu : gpus) places.emplace_back(gpu.path);
  // A VM needs ACS, and its bridges are inventions.
  const bool wants_acs =
      machine.request.selection.wants(check_id::host_peer_paths) && !is_virtual_machine(machine.root);
  for (size_t i = 0; i < gpus.size(); ++i) {
    if (places[i].chain.empty()) continue;
    add_distances(places[i], adapters, out.seen.part(PartKind::gpu, gpus[i].address));
    if (!wants_acs || gpus[i].kind == vga_class) continue;
    for (const TreePlace& other : places) read_acs(places[i], other, out.seen);
    for (const auto& adapter : adapters) read_acs(places[i], adapter.second, out.seen);
  }
}

}  // namespace muster::probe
