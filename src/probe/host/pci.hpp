// PCI devices and their links, from sysfs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/observations.hpp"
#include "util/files.hpp"

namespace muster::probe {

inline constexpr int64_t nvidia_vendor = 0x10de;
inline constexpr int64_t amd_vendor = 0x1002;
inline constexpr int64_t mellanox_vendor = 0x15b3;
inline constexpr int64_t vga_class = 0x0300;

struct PciDevice {
  /// Its folder in sysfs.
  Path path;
  std::string address;
  int64_t vendor = 0;
  int64_t device = 0;
  /// Base class and subclass, such as 0x0302.
  int64_t kind = 0;
  std::string driver;
};

PciDevice read_pci_device(const Path& path);
/// The physical functions on the bus, in address order.
std::vector<PciDevice> list_pci_devices(const Path& root);
/// The physical, discrete GPUs of both vendors, in address order. A card that only drives a display beside
/// them is left out.
std::vector<PciDevice> list_gpus(const Path& root);

/// On HGX B200 and B300 a ConnectX-7 manages the NVSwitches, which are not on the bus themselves. It looks
/// like an adapter, but is no part of the fabric, and reading its counters floods the kernel log.
bool manages_nvswitches(const Path& adapter, const PciDevice& device);
/// How many functions of such adapters the machine has.
size_t count_nvswitch_bridges(const Path& root);

/// A guest's PCI bridges are inventions of its hypervisor.
bool is_virtual_machine(const Path& root);

/// The hop that falls furthest short, of those between a device and the root.
struct PcieLink {
  std::optional<double> width;
  std::optional<double> width_max;
  std::optional<double> width_possible;
  std::optional<double> speed;
  std::optional<double> speed_possible;
  /// The GB/s that the narrowest hop can carry, which need not be the one that falls short.
  std::optional<double> capacity;
};
PcieLink read_link(const Path& device, bool virtual_machine);

/// Adds the address, NUMA node, link and AER counts.
void add_pci_readings(const PciDevice& device, bool virtual_machine, Part& part);

/// Moves the calling thread to a device's NUMA node, from which its memory then comes. False if it may not
/// run there.
bool move_next_to(const Path& device);

}  // namespace muster::probe
