#include "probe/amd/monitor.hpp"

#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "probe/amd/kfd.hpp"
#include "probe/amd/throttling.hpp"
#include "probe/host/pci.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"
#include "util/retry.hpp"

namespace muster::probe {
namespace {

constexpr double mebibyte = 1 << 20;

std::optional<double> sensor(const Part& gpu, const Metric& metric, std::string_view name) {
  for (const Reading* reading : gpu.find_all(metric)) {
    if (reading->peer.view() == name && reading->number() > 0) return reading->number();
  }
  return std::nullopt;
}

/// The hot spot is what the firmware slows down for; older cards measure only the edge.
std::string_view main_sensor(const Part& gpu) {
  return sensor(gpu, metric::temperature, "junction") ? "junction" : "gpu";
}

class AmdMonitor final : public GpuMonitor {
 public:
  AmdMonitor(const Path& root, const std::string& address)
      : root_(root),
        address_(address),
        device_(root / "sys/bus/pci/devices" / address),
        throttling_(Throttling::read(device_)) {}

  std::string holder() override {
    // The driver frees a process's memory some time after its end, and that may be our own last test.
    std::string holder;
    const auto is_settled = [&] {
      if (const auto found = processes(); !found.empty()) {
        holder = describe_processes(found);
        return true;
      }
      // Vulkan's processes are unknown to KFD.
      const double used = (device_ / "mem_info_vram_used").number().value_or(0) / mebibyte;
      holder = unseen_holder(used - amd_display_mebibytes(device_));
      return holder.empty();
    };
    wait_until(is_settled, 3s, {100ms, 100ms});
    return holder;
  }

  std::vector<GpuProcess> processes() override {
    // Starting HIP takes a little memory on GPUs that a process never uses.
    constexpr double incidental_mebibytes = 32;
    const KfdTopology topology = read_kfd_topology(root_);
    const KfdNode* node = topology.find(address_);
    if (node == nullptr) return {};
    std::vector<GpuProcess> found;
    for (const Path& process : (root_ / "sys/class/kfd/kfd/proc").children()) {
      const auto pid = parse_integer(process.name());
      const double held = (process / ("vram_" + node->id)).number().value_or(0) / mebibyte;
      if (pid && held > incidental_mebibytes && (root_ / "proc" / process.name()).exists())
        found.push_back({static_cast<unsigned>(*pid), held});
    }
    return found;
  }

  GpuLoad load() override {
    const Part now = read();
    return GpuLoad::of((device_ / "gpu_busy_percent").number(), now.number(metric::power),
                       now.number(metric::power_limit));
  }

  GpuVitals vitals() override {
    const Part now = read();
    const Throttling earlier = std::exchange(throttling_, Throttling::read(device_));
    return {sensor(now, metric::temperature, main_sensor(now)), sensor(now, metric::temperature, "memory"),
            now.number(metric::power), now.number(metric::clock_sm), throttling_.reasons_since(earlier)};
  }

  std::optional<double> temperature_limit() override {
    const Part now = read();
    return sensor(now, metric::temperature_limit, main_sensor(now));
  }

  std::optional<double> memory_temperature_limit() override {
    return sensor(read(), metric::temperature_limit, "memory");
  }

  /// Asked only where the slot's side is hidden, and a Navi card then knows just the link within itself.
  std::optional<double> link_speed() override { return std::nullopt; }

 private:
  Part read() const {
    Part now;
    read_amd_vitals(device_, now);
    return now;
  }

  Path root_;
  std::string address_;
  Path device_;
  Throttling throttling_;
};

}  // namespace

double amd_display_mebibytes(const Path& device) {
  const auto mebibytes = [&](const char* file) { return (device / file).number().value_or(0) / mebibyte; };
  for (const Path& card : (device / "drm").children("card")) {
    for (const Path& connector : card.children("card")) {
      if ((connector / "enabled").text() == "enabled")
        return std::min(mebibytes("mem_info_vram_used"),
                        display_memory_share * mebibytes("mem_info_vram_total"));
    }
  }
  return 0;
}

std::unique_ptr<GpuMonitor> open_amd_monitor(const Path& root, const GpuChoice& choice) {
  return std::make_unique<AmdMonitor>(root, choice.key);
}

std::vector<NamedMonitor> open_amd_monitors(const Path& root) {
  std::vector<NamedMonitor> monitors;
  if (!(root / "sys/class/kfd").exists()) return monitors;
  size_t index = 0;
  for (const PciDevice& device : list_gpus(root)) {
    if (device.vendor != amd_vendor) continue;
    const std::string label = amd_label(root, index++);
    if (device.driver == "amdgpu")
      monitors.push_back({device.address, label, std::make_unique<AmdMonitor>(root, device.address)});
  }
  return monitors;
}

std::string amd_label(const Path& root, size_t index) {
  return fmt("{}{}", (root / "proc/driver/nvidia").exists() ? "amd" : "gpu", index);
}

}  // namespace muster::probe
