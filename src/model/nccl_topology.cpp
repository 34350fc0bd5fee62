#include "model/nccl_topology.hpp"

#include <array>

#include "util/format.hpp"
#include "util/text.hpp"

namespace muster::inline model {
namespace {

/// A GPU and the InfiniBand adapter on its PCIe switch, each by its PCI domain.
struct SwitchedPair {
  int numa_node;
  int gpu;
  int adapter;
};

/// ND H100 v5 and ND H200 v5, as Azure/azhpc-images (c76bbeb) describes them. Each link is PCIe 5.0 x16.
constexpr std::array<SwitchedPair, 8> nd_v5_pairs{{{0, 0x1, 0x101},
                                                   {0, 0x2, 0x102},
                                                   {0, 0x3, 0x103},
                                                   {0, 0x8, 0x104},
                                                   {1, 0x9, 0x105},
                                                   {1, 0xa, 0x106},
                                                   {1, 0xb, 0x107},
                                                   {1, 0xc, 0x108}}};

std::string pci_attributes(const std::string& address, std::string_view device_class) {
  return fmt(R"(busid="{}" class="{}" link_speed="32.0 GT/s PCIe" link_width="16")", address, device_class);
}

/// The switch is not on the bus, so it gets an address that no device has, and all that NCCL would look up.
std::string switch_element(const SwitchedPair& pair) {
  return fmt(
      "    <pci {} vendor=\"0x0\" device=\"0x0\" subsystem_vendor=\"0x0\" subsystem_device=\"0x0\">\n"
      "      <pci {}/>\n      <pci {}/>\n    </pci>\n",
      pci_attributes(fmt("fffe:{:02x}:00.0", pair.gpu), "0x060400"),
      pci_attributes(fmt("{:04x}:00:00.0", pair.gpu), "0x030200"),
      pci_attributes(fmt("{:04x}:00:00.0", pair.adapter), "0x020700"));
}

}  // namespace

std::string nccl_topology_for(std::string_view path) {
  if (base_name(path) != "ndv5-topo.xml") return "";
  // NCCL reads each processor's model and cores from the machine when the file leaves them out.
  std::string text = "<system version=\"1\">\n";
  for (int node = 0; node <= nd_v5_pairs.back().numa_node; ++node) {
    text += fmt("  <cpu numaid=\"{}\">\n", node);
    for (const SwitchedPair& pair : nd_v5_pairs) {
      if (pair.numa_node == node) text += switch_element(pair);
    }
    text += "  </cpu>\n";
  }
  return text + "</system>\n";
}

}  // namespace muster::inline model
