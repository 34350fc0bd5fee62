#include "probe/host/pci.hpp"

#include <sched.h>

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "model/metrics.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::probe {
namespace {

int64_t hex(std::string_view text) { return parse_integer(text, 16).value_or(0); }

/// Zero, 255 and "Unknown" all mean that the link's state cannot be read.
std::optional<double> link_value(const Path& file) {
  const auto value = file.number();
  return value && *value > 0 && *value < 255 ? value : std::nullopt;
}

/// Only an APU has a northbridge voltage.
bool is_integrated(const PciDevice& gpu) {
  return std::ranges::any_of((gpu.path / "hwmon").children(),
                             [](const Path& sensors) { return (sensors / "in1_label").text() == "vddnb"; });
}

bool is_gpu(const PciDevice& device) {
  const bool display = device.kind >> 8 == 0x03;
  if (device.vendor == nvidia_vendor) return display;
  // AMD's older ids are the display chips of server boards, which amdgpu does not drive.
  const bool computes = device.driver == "amdgpu" || (device.driver != "radeon" && device.device >= 0x6600);
  return device.vendor == amd_vendor && (display || device.kind == 0x1200) && computes &&
         !is_integrated(device);
}

/// A server's monitor may hang on a small card that NVIDIA's driver does not take: nouveau has it, or, beside
/// data-centre GPUs, which are of another class, no driver does.
bool only_drives_a_display(const PciDevice& card, const std::vector<PciDevice>& gpus) {
  if (card.vendor != nvidia_vendor || card.kind != vga_class) return false;
  return std::ranges::any_of(gpus, [&](const PciDevice& gpu) {
    if (gpu.driver != "nvidia" && gpu.driver != "amdgpu") return false;
    return card.driver == "nouveau" ||
           (card.driver.empty() && gpu.kind != vga_class && gpu.device != card.device);
  });
}

std::vector<PciDevice> gpus_among(const std::vector<PciDevice>& devices) {
  std::vector<PciDevice> candidates;
  std::ranges::copy_if(devices, std::back_inserter(candidates), is_gpu);
  std::vector<PciDevice> gpus;
  std::ranges::copy_if(candidates, std::back_inserter(gpus),
                       [&](const PciDevice& card) { return !only_drives_a_display(card, candidates); });
  return gpus;
}

/// NVIDIA's old chipsets are bridges of the same class, with lower ids.
bool is_nvswitch(const PciDevice& device) {
  return device.vendor == nvidia_vendor && device.kind == 0x0680 && device.device >= 0x1000;
}

/// A device that has left the bus reads as all ones. Reading would wake one that is asleep.
bool is_silent(const PciDevice& device) {
  if ((device.path / "power/runtime_status").text() == "suspended") return false;
  const Fd config(open((device.path / "config").str().c_str(), O_RDONLY | O_CLOEXEC));
  // The revision and class, since a virtual function's vendor id is all ones by design.
  uint32_t word = 0;
  return pread(config.get(), &word, sizeof word, 8) == sizeof word && word == UINT32_MAX;
}

/// Gives what both ends of this hop support, or zero if that cannot be read.
double keep_worst(const Path& lower, const Path& upper, const std::string& what,
                  std::optional<double>& current, std::optional<double>& possible) {
  const auto now = link_value(lower / ("current_link_" + what));
  const auto own = link_value(lower / ("max_link_" + what));
  const auto other = link_value(upper / ("max_link_" + what));
  if (!now || !own || !other) return 0;
  const double both = std::min(*own, *other);
  if (!possible || !current || *now / both < *current / *possible) {
    current = now;
    possible = both;
  }
  return both;
}

std::optional<double> iommu_translates(const Machine& machine, const Path& device) {
  if (const std::string type = (device / "iommu_group/type").text(); !type.empty())
    return type.starts_with("DMA");
  if (machine.at("/sys/class/iommu").children().empty()) return std::nullopt;
  const std::string line = machine.at("/proc/cmdline").text();
  return line.empty()
             ? std::nullopt
             : std::optional<double>(!contains(line, "iommu=pt") && !contains(line, "iommu.passthrough=1"));
}

}  // namespace

PciDevice read_pci_device(const Path& path) {
  const std::string uevent = (path / "uevent").text();
  const std::string_view id = value_of(uevent, "PCI_ID=");
  PciDevice device{.path = path, .address = pci_address(value_of(uevent, "PCI_SLOT_NAME="))};
  if (device.address.empty()) device.address = pci_address(path.resolved().name());
  if (!id.empty()) {
    device.vendor = hex(before(id, ":"));
    device.device = hex(after(id, ":"));
    device.kind = hex(value_of(uevent, "PCI_CLASS=")) >> 8;
    device.driver = value_of(uevent, "DRIVER=");
  } else {
    device.vendor = hex((path / "vendor").text());
    device.device = hex((path / "device").text());
    device.kind = hex((path / "class").text()) >> 8;
    if ((path / "driver").exists()) device.driver = (path / "driver").resolved().name();
  }
  return device;
}

std::vector<PciDevice> list_pci_devices(const Path& root) {
  std::vector<Path> places = (root / "sys/bus/pci/devices").children();
  // Captured trees often hold only this class.
  for (const Path& card : (root / "sys/class/drm").children("card")) {
    if (!contains(card.name(), "-")) places.push_back(card / "device");
  }
  std::map<std::string, PciDevice> by_address;
  for (const Path& place : places) {
    PciDevice device = read_pci_device(place);
    if (!device.address.empty() && !(place / "physfn").exists()) by_address.emplace(device.address, device);
  }
  std::vector<PciDevice> devices;
  for (auto& [address, device] : by_address) devices.push_back(std::move(device));
  return devices;
}

std::vector<PciDevice> list_gpus(const Path& root) { return gpus_among(list_pci_devices(root)); }

bool manages_nvswitches(const Path& adapter, const PciDevice& device) {
  if ((adapter / "hca_type").text() != "MT4129" || device.address.empty()) return false;
  // Its product data says so, though only to root.
  const Fd vpd(open((device.path / "vpd").str().c_str(), O_RDONLY | O_CLOEXEC));
  std::string data(512, '\0');
  if (vpd && read(vpd.get(), data.data(), data.size()) > 0) return contains(data, "SMDL=SW_MNG");
  // No other ConnectX-7 that we know has four functions.
  const Path fourth = device.path.resolved().parent() / fmt("{}.3", before(device.address, "."));
  return fourth.exists() && !(fourth / "physfn").exists();
}

size_t count_nvswitch_bridges(const Path& root) {
  return std::ranges::count_if((root / "sys/class/infiniband").children(), [](const Path& adapter) {
    // Reading an adapter's product data is slow, and a bridge has several functions.
    const PciDevice device = read_pci_device(adapter / "device");
    const Path second = device.path.resolved().parent() / fmt("{}.1", before(device.address, "."));
    return second.exists() && manages_nvswitches(adapter, device);
  });
}

bool is_virtual_machine(const Path& root) {
  const std::string product = (root / "sys/class/dmi/id/product_name").text();
  if (contains(product, "Virtual") || contains(product, "KVM") ||
      !(root / "sys/bus/vmbus/devices").children().empty()) {
    return true;
  }
  // The flags of the first CPU are enough, and the whole file is slow to produce on a large machine.
  const Fd cpuinfo(open((root / "proc/cpuinfo").str().c_str(), O_RDONLY | O_CLOEXEC));
  std::string first(4096, '\0');
  return read(cpuinfo.get(), first.data(), first.size()) > 0 && contains(first, " hypervisor");
}

PcieLink read_link(const Path& device, bool virtual_machine) {
  PcieLink link;
  // Devices alternate along the path: root port, a switch's upstream and downstream ports, ..., the endpoint.
  // Links join every other pair. That also steps over the switch inside a Navi card, whose inner link
  // always looks perfect.
  const auto is_device = [](const Path& path) { return !pci_address(path.name()).empty(); };
  for (Path lower = device.resolved(); !virtual_machine && is_device(lower) && is_device(lower.parent());
       lower = lower.parent().parent()) {
    const double lanes = keep_worst(lower, lower.parent(), "width", link.width, link.width_possible);
    const double transfers = keep_worst(lower, lower.parent(), "speed", link.speed, link.speed_possible);
    // A lane carries a bit per transfer.
    const double capacity = lanes * transfers / 8;
    if (capacity > 0) link.capacity = std::min(capacity, link.capacity.value_or(capacity));
  }
  if (!link.width) link.width = link_value(device / "current_link_width");
  if (!link.speed) link.speed = link_value(device / "current_link_speed");
  link.width_max = link_value(device / "max_link_width");
  return link;
}

void add_pci_readings(const PciDevice& device, bool virtual_machine, Part& part) {
  if (device.address.empty()) return;
  part.add_text(metric::pci_address, device.address);
  part.add_text(metric::pci_driver, device.driver);
  const auto numa_node = (device.path / "numa_node").number();
  if (numa_node >= 0) part.add(metric::numa_node, numa_node);
  part.add(metric::aer_fatal, number_after((device.path / "aer_dev_fatal").text(), "TOTAL_ERR_FATAL"));
  part.add(metric::aer_nonfatal,
           number_after((device.path / "aer_dev_nonfatal").text(), "TOTAL_ERR_NONFATAL"));
  part.add(metric::pcie_corrected,
           number_after((device.path / "aer_dev_correctable").text(), "TOTAL_ERR_COR"));
  if (is_silent(device)) return part.add(metric::pci_silent, 1);
  if ((device.path / "power/runtime_status").text() == "suspended") return;

  const PcieLink link = read_link(device.path, virtual_machine);
  part.add(metric::pcie_width, link.width);
  part.add(metric::pcie_width_max, link.width_max);
  part.add(metric::pcie_width_possible, link.width_possible);
  part.add(metric::pcie_speed, link.speed);
  part.add(metric::pcie_speed_possible, link.speed_possible);
  part.add(metric::pcie_capacity, link.capacity);
}

void probe_gpus_on_bus(const Machine& machine, Reporter& out) {
  const bool virtual_machine = is_virtual_machine(machine.root);
  const std::vector<PciDevice> devices = list_pci_devices(machine.root);
  for (const PciDevice& device : gpus_among(devices)) {
    Part& gpu = out.seen.part(PartKind::gpu, device.address);
    gpu.add_text(metric::gpu_vendor, device.vendor == nvidia_vendor ? "nvidia" : "amd");
    add_pci_readings(device, virtual_machine, gpu);
    if (device.kind == vga_class) gpu.add(metric::pci_display, 1);
    gpu.add(metric::iommu_translates, iommu_translates(machine, device.path));
  }
  Part& host = out.seen.host();
  host.add(metric::pci_devices, machine.at("/sys/bus/pci/devices").children().size());
  const size_t switches =
      std::max<size_t>(std::ranges::count_if(devices, is_nvswitch),
                       machine.at("/proc/driver/nvidia-nvswitch/devices").children().size());
  if (switches > 0) host.add(metric::nvswitches, switches);
  if (const size_t bridges = count_nvswitch_bridges(machine.root); bridges > 0)
    host.add(metric::nvswitch_bridges, bridges);
}

bool move_next_to(const Path& device) {
  if ((device / "numa_node").number().value_or(-1) < 0) return true;
  cpu_set_t cpus{};
  for (const int cpu : parse_cpu_list((device / "local_cpulist").text())) {
    if (cpu < CPU_SETSIZE) CPU_SET(cpu, &cpus);
  }
  return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

}  // namespace muster::probe
