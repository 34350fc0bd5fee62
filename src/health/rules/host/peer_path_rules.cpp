// Settings that break or slow the PCIe traffic between a GPU and another GPU or an RDMA adapter. NCCL's guide
// to troubleshooting describes both. They only warn: nvlink.bandwidth and ib.gpudirect measure the harm.

#include <algorithm>

#include "health/rules/gpu/board.hpp"
#include "health/rules/network/fabric_ports.hpp"
#include "health/rules/rule.hpp"

namespace muster::health::rules {
namespace {

/// The devices with which a data-centre GPU exchanges data over PCIe, by address.
Strings pcie_partners(const Subject& node, const Part& gpu) {
  Strings partners;
  if (gpu.flag(metric::pci_display)) return partners;
  for (const Ports& group : fabric_groups(node.observed)) {
    for (const Part* port : group) {
      if (is_active(port)) partners.emplace_back(port->text(metric::pci_address));
    }
  }
  if (has_direct_links(gpu) || has_nvswitches(node)) return partners;
  for (const Part* other : node.observed.all(PartKind::gpu)) {
    if (other != &gpu && !other->flag(metric::pci_display)) partners.push_back(other->key);
  }
  return partners;
}

}  // namespace

void peer_paths(const Subject& node, Verdicts& out) {
  // A VM cannot work without either, and NVIDIA's guides for Grace ask for both.
  if (!is_bare_metal(node) || node.host.text(metric::architecture) == "aarch64") return;
  Strings ports;
  bool translated = false;
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    const Strings partners = pcie_partners(node, *gpu);
    if (partners.empty() || gpu->flag(metric::gpu_chip_to_chip)) continue;
    if (gpu->number(metric::iommu_translates)) out.covered();
    // gpu.rocm says this of AMD's.
    translated =
        translated || (gpu->flag(metric::iommu_translates) && gpu->text(metric::gpu_vendor) != "amd");
    for (const Reading* path : gpu->find_all(metric::acs_redirects)) {
      if (!contains(partners, path->peer.view())) continue;
      out.covered();
      for (const std::string_view port : words(path->text())) {
        if (port != "none" && !contains(ports, port)) ports.emplace_back(port);
      }
    }
  }
  if (!ports.empty()) {
    out.warn(
        {}, "acs", Action::configure,
        fmt("ACS sends its GPUs' peer traffic through the CPU, at {} ({}); turn ACS off in the firmware, "
            "or with setpci -s PORT ECAP_ACS+0x6.w=0000",
            count_of(ports.size(), "PCIe switch port"), join_some(ports, 4)));
  }
  if (translated) {
    out.warn(
        {}, "iommu", Action::configure,
        "the IOMMU translates the GPUs' addresses, which can slow or break their peer traffic; boot with "
        "iommu=pt");
  }
}

}  // namespace muster::health::rules
