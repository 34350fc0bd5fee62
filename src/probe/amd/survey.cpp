// AMD GPUs, through amdgpu's and KFD's sysfs files.

#include <map>
#include <set>

#include "model/amd_facts.hpp"
#include "model/metrics.hpp"
#include "probe/amd/kfd.hpp"
#include "probe/amd/monitor.hpp"
#include "probe/amd/throttling.hpp"
#include "probe/host/pci.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/host/workloads.hpp"
#include "probe/probes.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

void read_sensors(const Path& sensors, Part& gpu) {
  for (const char* sensor : {"temp1", "temp2", "temp3"}) {
    const auto file = [&](const char* suffix) { return sensors / (std::string(sensor) + suffix); };
    const std::string label = file("_label").text();
    Symbol name = "gpu";
    if (label == "mem") name = "memory";
    if (label == "junction") name = "junction";
    gpu.add(metric::temperature, scaled(file("_input").number(), 1e-3), {}, name);
    gpu.add(metric::temperature_limit, scaled(file("_crit").number(), 1e-3), {}, name);
  }
  const auto average = (sensors / "power1_average").number();
  gpu.add(metric::power, scaled(average ? average : (sensors / "power1_input").number(), 1e-6));
  gpu.add(metric::power_limit, scaled((sensors / "power1_cap").number(), 1e-6));
  gpu.add(metric::power_limit_default, scaled((sensors / "power1_cap_default").number(), 1e-6));
  gpu.add(metric::clock_sm, scaled((sensors / "freq1_input").number(), 1e-6));
}

/// All GPUs share one wait for the second look, of the length that amd-smi's is.
void read_throttling(const std::vector<PciDevice>& devices, Observations& seen) {
  std::vector<std::pair<const PciDevice*, Throttling>> looks;
  for (const PciDevice& device : devices) {
    if (device.driver == "amdgpu" && (device.path / "power/runtime_status").text() != "suspended")
      looks.emplace_back(&device, Throttling::read(device.path));
  }
  if (std::ranges::any_of(looks, [](const auto& look) { return look.second.needs_second_look(); }))
    sleep_for(100ms);
  for (const auto& [device, first] : looks) {
    const Throttling now = first.needs_second_look() ? Throttling::read(device->path) : first;
    Part& gpu = seen.part(PartKind::gpu, device->address);
    gpu.add(metric::clock_reasons, now.reasons_since(first));
    now.add_slowdown_times(gpu);
  }
}

struct RasCounts {
  double uncorrected = 0;
  double corrected = 0;
  double deferred = 0;
};

/// By block, such as "umc". A block's file is BLOCK_err_count, or aca_BLOCK where the driver has turned on
/// ACA, as some releases do for the MI300 family.
std::map<std::string, RasCounts> read_ras_blocks(const Path& ras) {
  std::map<std::string, RasCounts> blocks;
  for (const Path& file : ras.children()) {
    const std::string name = file.name();
    if (!name.starts_with("aca_") && !name.ends_with("_err_count")) continue;
    const std::string text = file.text();
    const auto count = [&](std::string_view kind) { return leading_number(value_of(text, kind)); };
    if (!count("ue:")) continue;
    RasCounts& block =
        blocks[std::string(name.starts_with("aca_") ? after(name, "aca_") : before(name, "_err_count"))];
    block.uncorrected = std::max(block.uncorrected, count("ue:").value_or(0));
    block.corrected = std::max(block.corrected, count("ce:").value_or(0));
    block.deferred = std::max(block.deferred, count("de:").value_or(0));
  }
  return blocks;
}

/// Never reads xgmi_error: that fails on MI300, and may clear the count elsewhere.
void read_ras(const Path& ras, Part& gpu) {
  std::map<std::string, RasCounts> blocks = read_ras_blocks(ras);
  if (const auto links = blocks.extract("xgmi_wafl"))
    gpu.add(metric::xgmi_errors, links.mapped().uncorrected);
  RasCounts total;
  for (const auto& [name, block] : blocks) {
    total.uncorrected += block.uncorrected;
    total.corrected += block.corrected;
    total.deferred += block.deferred;
  }
  if (!blocks.empty()) {
    gpu.add(metric::ecc_uncorrected, total.uncorrected);
    gpu.add(metric::ecc_corrected, total.corrected);
    gpu.add(metric::ecc_deferred, total.deferred);
  }
  if (const auto pages = (ras / "gpu_vram_bad_pages").read()) {
    gpu.add(metric::retired_pages, std::ranges::count(*pages, 'R'));
    gpu.add(metric::remap_pending, contains(*pages, ": P"));
    gpu.add(metric::remap_failed, contains(*pages, ": F"));
  }
}

/// The firmware may change the link's width with the load, between levels such as "0: 2.5GT/s, x1 78Mhz".
void read_idle_width(const Path& device, Part& gpu) {
  const std::string levels = (device / "pp_dpm_pcie").text();
  std::set<double> widths;
  for (const std::string_view level : split(levels, '\n')) {
    if (const auto width = number_after(level, ", x")) widths.insert(*width);
  }
  if (widths.size() > 1) gpu.add(metric::pcie_width_idle, *widths.begin());
}

void read_gpu(const PciDevice& device, Observations& seen) {
  const Path& path = device.path;
  Part& gpu = seen.part(PartKind::gpu, device.address);
  gpu.add(metric::gpu_shown, 1);
  gpu.add_text(metric::gpu_model,
               amd_model(device.device, (path / "revision").text(), (path / "product_name").text()));
  gpu.identity = (path / "unique_id").text();
  gpu.add_text(metric::gpu_serial, (path / "serial_number").text());
  gpu.add_text(metric::gpu_vbios, (path / "vbios_version").text());
  gpu.add(metric::gpu_memory_total, scaled((path / "mem_info_vram_total").number(), 1.0 / (1 << 20)));
  gpu.add(metric::gpu_memory_used, scaled((path / "mem_info_vram_used").number(), 1.0 / (1 << 20)));
  if (const double idle = amd_display_mebibytes(path); idle > 0) gpu.add(metric::gpu_memory_idle, idle);
  if ((path / "power/runtime_status").text() == "suspended") {
    seen.add_gap(check_id::gpu_temperature, GapReason::unsupported,
                 "the card is asleep, and reading would wake it", gpu.label);
    return;
  }
  gpu.add(metric::gpu_utilisation, (path / "gpu_busy_percent").number());
  const auto replays = (path / "pcie_replay_count").number();
  if (replays != amd_replays_unknown) gpu.add(metric::pcie_replays, replays);
  read_amd_vitals(path, gpu);
  read_idle_width(path, gpu);
  read_ras(path / "ras", gpu);
  if (!gpu.number(metric::ecc_uncorrected)) {
    seen.add_gap(check_id::gpu_ecc, GapReason::unsupported, "the card reports no RAS counts", gpu.label);
  }
}

struct Compute {
  double partitions = 0;
  int64_t device = 0;
  std::string hive;
  /// KFD's number for each partition.
  Strings ids;
};

/// What KFD offers, by PCI address. The partitions of one GPU differ in the function number alone.
std::map<std::string, Compute> read_kfd(const Machine& machine) {
  std::map<std::string, Compute> gpus;
  for (const KfdNode& node : read_kfd_topology(machine.at("/")).nodes) {
    Compute& gpu = gpus[node.address];
    ++gpu.partitions;
    gpu.ids.push_back(node.id);
    gpu.device = node.device;
    gpu.hive = node.hive;
  }
  return gpus;
}

/// KFD lists each of its processes under every GPU, so only memory shows which of them it uses.
std::vector<unsigned> processes_on(const Machine& machine, const Compute& gpu) {
  std::vector<unsigned> found;
  for (const Path& process : machine.at("/sys/class/kfd/kfd/proc").children()) {
    const auto holds = [&](const std::string& id) { return (process / ("vram_" + id)).number() > 0; };
    const auto pid = parse_integer(process.name());
    if (pid && std::ranges::any_of(gpu.ids, holds)) found.push_back(static_cast<unsigned>(*pid));
  }
  return found;
}

}  // namespace

void probe_amd(const Machine& machine, Reporter& out) {
  const std::map<std::string, Compute> offered = read_kfd(machine);
  std::vector<PciDevice> devices = list_gpus(machine.root);
  std::erase_if(devices, [](const PciDevice& device) { return device.vendor != amd_vendor; });
  if (devices.empty() && !machine.at("/sys/bus/pci/devices").exists()) {
    for (const auto& [address, gpu] : offered) {
      devices.push_back(
          {machine.at("/sys/bus/pci/devices") / address, address, amd_vendor, gpu.device, 0, "amdgpu"});
    }
  }
  if (devices.empty()) return;

  if (std::ranges::none_of(devices, [](const PciDevice& device) { return device.driver == "amdgpu"; })) {
    out.seen.add_gap(check_id::gpu_driver, GapReason::unavailable,
                     "the amdgpu driver has taken none of the AMD GPUs");
    return;
  }
  // The driver that ships with the kernel has no version of its own.
  const std::string version = machine.at("/sys/module/amdgpu/version").text();
  out.seen.host().add_text(metric::driver_version, version.empty() ? "in-kernel" : version, "amd");
  for (const PciDevice& device : devices) {
    if (device.driver != "amdgpu") continue;
    out.doing(check_id::gpu_driver, "reading " + device.address);
    Part& gpu = out.seen.part(PartKind::gpu, device.address);
    gpu.label = amd_label(machine.root, static_cast<size_t>(&device - devices.data()));
    gpu.add_text(metric::gpu_vendor, "amd");
    std::vector<unsigned> processes;
    if (const auto compute = offered.find(device.address); compute != offered.end()) {
      processes = processes_on(machine, compute->second);
      gpu.add(metric::gpu_partitions, compute->second.partitions);
      if (compute->second.hive != "0") gpu.add_text(metric::xgmi_hive, compute->second.hive);
    }
    read_gpu(device, out.seen);
    add_workloads(machine.root, processes, gpu);
  }
  out.doing(check_id::gpu_driver, "reading gpu_metrics");
  read_throttling(devices, out.seen);
}

void read_amd_vitals(const Path& device, Part& gpu) {
  for (const Path& sensors : (device / "hwmon").children()) read_sensors(sensors, gpu);
}

}  // namespace muster::probe
