// NVIDIA GPUs, through NVML. Each GPU is read by a thread of its own, so that one that hangs hides no other.

#include <unistd.h>

#include <condition_variable>
#include <memory>
#include <thread>

#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "probe/host/pci.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/nvidia/gpu_survey.hpp"
#include "probe/probes.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// What the threads share. It outlives the probe, since a thread that hangs is left behind.
struct NvmlSurvey {
  struct GpuSlot {
    std::atomic<const char*> call{"nvmlDeviceGetHandleByIndex_v2"};
    std::string address;
    int status = Nvml::success;
    /// The driver has started the GPU, or has said that it cannot.
    bool opened = false;
    bool finished = false;
  };

  Nvml nvml;
  Path root;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<GpuSlot> slots;
};

void read_gpu(NvmlSurvey& survey, unsigned index, Reporter& out) {
  NvmlSurvey::GpuSlot& slot = survey.slots[index];
  Nvml::Handle handle = nullptr;
  int status = survey.nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
  {
    const std::scoped_lock lock(survey.mutex);
    slot.opened = true;
    survey.changed.notify_all();
  }
  if (status == Nvml::success) {
    NvmlGpu gpu(survey.nvml, handle, &slot.call);
    const std::string address = gpu.address();
    status = gpu.status();
    if (!address.empty()) {
      {
        const std::scoped_lock lock(survey.mutex);
        slot.address = address;
      }
      Observations seen;
      Part& part = seen.part(PartKind::gpu, address);
      part.label = fmt("gpu{}", index);
      part.add(metric::gpu_shown, 1);
      part.add_text(metric::gpu_vendor, "nvidia");
      read_nvidia_gpu(gpu, survey.root, seen, part);
      out.send(std::move(seen));
    }
  }
  const std::scoped_lock lock(survey.mutex);
  slot.status = status;
  slot.finished = true;
  survey.changed.notify_all();
}

/// What keeps this process from a GPU that the kernel's driver holds, or "".
std::string hidden_by(const Machine& machine, const PciDevice& device) {
  if (device.driver != "nvidia" && !device.driver.empty()) return "";
  const std::string information =
      machine.at(fmt("/proc/driver/nvidia/gpus/{}/information", device.address)).text();
  const auto minor = number_after(information, "Device Minor:");
  if (minor) {
    // Asks the device cgroup too, without opening the GPU.
    if (access(machine.at(fmt("/dev/nvidia{:.0f}", *minor)).str().c_str(), R_OK | W_OK) == 0) return "";
    if (errno == EPERM || errno == EACCES) return "job or container";
  }
  const bool unbound = device.driver.empty() && (device.path / "uevent").exists();
  return unbound ? "" : confinement(machine);
}

/// Accounts for the GPUs that gave no readings: those that hung or failed, and those on the bus alone.
void report_the_rest(const Machine& machine, NvmlSurvey& survey, std::vector<PciDevice> on_bus,
                     Observations& seen) {
  // NVML numbers GPUs in address order, so a GPU that cannot say where it is can be placed by the others.
  const bool same_order = on_bus.size() == survey.slots.size();
  Strings claimed;
  for (size_t index = 0; index < survey.slots.size(); ++index) {
    const NvmlSurvey::GpuSlot& slot = survey.slots[index];
    const std::string label = fmt("gpu{}", index);
    std::string key = slot.address;
    if (key.empty()) key = same_order ? on_bus[index].address : label;
    claimed.push_back(key);
    if (slot.finished && !slot.address.empty()) continue;

    Part& part = seen.part(PartKind::gpu, key);
    part.label = label;
    part.add_text(metric::gpu_vendor, "nvidia");
    if (slot.status == Nvml::no_permission) {
      part.add_text(metric::gpu_hidden_by, "job or container");
      continue;
    }
    part.add(metric::gpu_shown, 1);
    if (!slot.finished) {
      seen.add_gap(check_id::gpu_driver, GapReason::timeout, fmt("the driver hung in {}", slot.call.load()),
                   label);
    } else if (slot.status == Nvml::gpu_is_lost) {
      part.add(metric::gpu_lost, 1);
    } else {
      part.add_text(metric::gpu_error, "the driver cannot open it: " + survey.nvml.describe(slot.status));
    }
  }
  for (const PciDevice& device : on_bus) {
    if (!contains(claimed, device.address)) {
      seen.part(PartKind::gpu, device.address).add_text(metric::gpu_hidden_by, hidden_by(machine, device));
    }
  }
}

/// NVSwitches need Fabric Manager. Its process is looked for, since it may run in a container and not as a
/// service.
void read_fabric_manager(const Machine& machine, Part& host) {
  if (confinement(machine) == "container") return;
  const bool bridged = count_nvswitch_bridges(machine.root) > 0;
  if (!bridged && machine.at("/proc/driver/nvidia-nvswitch/devices").children().empty()) return;
  if (const auto running = is_running(machine, "nv-fabricmanage"))
    host.add(metric::fabric_manager_running, *running);
  // Switches behind a bridge need a subnet manager of their own too.
  if (const auto running = bridged ? is_running(machine, "nvlsm") : std::nullopt)
    host.add(metric::nvlsm_running, *running);
}

/// Those that are the driver's to take.
std::vector<PciDevice> nvidia_gpus_on_bus(const Machine& machine) {
  std::vector<PciDevice> gpus = list_gpus(machine.root);
  std::erase_if(gpus,
                [](const PciDevice& gpu) { return gpu.vendor != nvidia_vendor || gpu.driver == "vfio-pci"; });
  return gpus;
}

void read_versions(const Nvml& nvml, Part& host) {
  host.add_text(metric::driver_version, nvml.driver_version(), "nvidia");
  if (int cuda = 0; nvml.call("nvmlSystemGetCudaDriverVersion", &cuda) == Nvml::success) {
    host.add_text(metric::driver_cuda, fmt("{}.{}", cuda / 1000, cuda % 1000 / 10));
  }
}

}  // namespace

Seconds nvidia_start_timeout(const Machine& machine) {
  return machine.request.driver_start_timeout(nvidia_gpus_on_bus(machine).size());
}

void probe_nvidia(const Machine& machine, Reporter& out) {
  const Instant start = steady_now();
  // This machine's driver knows nothing of a tree that was captured on another.
  if (!machine.live && Path("/dev/nvidiactl").exists()) {
    if (!nvidia_gpus_on_bus(machine).empty())
      out.seen.add_gap(check_id::gpu_driver, GapReason::unavailable, "a captured tree has no driver to ask");
    return;
  }

  out.doing(check_id::gpu_driver, "nvmlInit");
  const auto survey = std::make_shared<NvmlSurvey>();
  int status = survey->nvml.init();
  unsigned count = 0;
  if (status == Nvml::success) status = survey->nvml.call("nvmlDeviceGetCount_v2", &count);
  if (status == Nvml::version_mismatch) return out.seen.host().add(metric::driver_mismatch, 1);
  if (status != Nvml::success) {
    const bool absent = status == Nvml::library_not_found || status == Nvml::driver_not_loaded;
    if (absent && nvidia_gpus_on_bus(machine).empty() && !machine.at("/dev/nvidiactl").exists()) return;
    out.seen.add_gap(check_id::gpu_driver, absent ? GapReason::unavailable : GapReason::failed,
                     "the NVIDIA driver cannot be asked: " + survey->nvml.describe(status));
    return;
  }

  out.doing(check_id::gpu_driver, "NVML");
  survey->root = machine.root;
  survey->slots.resize(count);
  for (unsigned index = 0; index < count; ++index) {
    std::thread([survey, index, &out] { read_gpu(*survey, index, out); }).detach();
  }
  out.seen.host().add(metric::driver_gpus, count);
  read_versions(survey->nvml, out.seen.host());
  read_fabric_manager(machine, out.seen.host());
  const std::vector<PciDevice> devices = nvidia_gpus_on_bus(machine);
  std::unique_lock lock(survey->mutex);
  const auto wait_for_all = [&](bool NvmlSurvey::GpuSlot::* stage, Instant until) {
    survey->changed.wait_for(lock, until - steady_now(),
                             [&] { return std::ranges::all_of(survey->slots, stage); });
  };
  // Only starting the GPUs gets the extra time. The margin leaves time to say which GPU hung before the whole
  // probe is given up.
  const Seconds reading_time = 0.9 * machine.request.timeout;
  const Instant deadline = start + machine.request.driver_start_timeout(devices.size()) + reading_time;
  wait_for_all(&NvmlSurvey::GpuSlot::opened, deadline);
  wait_for_all(&NvmlSurvey::GpuSlot::finished, std::min(deadline, steady_now() + reading_time));
  report_the_rest(machine, *survey, devices, out.seen);
}

}  // namespace muster::probe
