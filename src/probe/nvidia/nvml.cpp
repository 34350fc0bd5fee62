#include "probe/nvidia/nvml.hpp"

#include <array>
#include <climits>

#include "model/gpu_facts.hpp"
#include "model/request.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/nvidia/nvml_structs.hpp"
#include "util/files.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::probe {
Nvml::Nvml()
    : library_({"libnvidia-ml.so.1", "/usr/local/nvidia/lib64/libnvidia-ml.so.1",
                "/run/nvidia/driver/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1",
                "/run/nvidia/driver/usr/lib/aarch64-linux-gnu/libnvidia-ml.so.1"}) {}

std::string Nvml::describe(int status) const {
  if (!library_) return library_.problem();
  if (status == function_not_found) return "this driver is too old to say";
  const auto text = reinterpret_cast<const char* (*)(int)>(library_.find("nvmlErrorString"));
  return text != nullptr ? text(status) : fmt("NVML error {}", status);
}

std::string Nvml::driver_version() const {
  std::array<char, 96> version{};
  call("nvmlSystemGetDriverVersion", version.data(), static_cast<unsigned>(version.size() - 1));
  return version.data();
}

bool Nvml::is_unsupported(int status) {
  return status == not_supported || status == function_not_found || status == invalid_argument ||
         status == not_found || status == deprecated || status == struct_version_mismatch ||
         status == ecc_not_supported_on_vgpu;
}

void NvmlGpu::note_status(const char* name) {
  if (status_ >= 0 && status_ < 64) statuses_ |= uint64_t{1} << status_;
  const bool expected = status_ == Nvml::success || status_ == Nvml::no_permission ||
                        status_ == Nvml::insufficient_size || Nvml::is_unsupported(status_);
  if (!expected && first_error_.empty()) first_error_ = fmt("{}: {}", name, describe_status());
}

std::string NvmlGpu::text(const char* name) {
  std::array<char, 128> buffer{};
  return query(name, buffer.data(), static_cast<unsigned>(buffer.size() - 1)) ? buffer.data() : "";
}

std::optional<double> NvmlGpu::field(unsigned id, unsigned scope) {
  nvml::FieldValue field{.id = id, .scope = scope};
  if (!query("nvmlDeviceGetFieldValues", 1, &field)) return std::nullopt;
  status_ = field.status;
  return status_ == Nvml::success ? std::optional(field.number()) : std::nullopt;
}

std::string NvmlGpu::address() {
  nvml::PciInfo pci{};
  return query("nvmlDeviceGetPciInfo_v3", &pci) ? pci_address(pci.bus_id.data()) : "";
}

std::optional<GpuMemory> NvmlGpu::memory() {
  // The first version of this call counts what the driver reserves as used.
  nvml::Memory memory{};
  if (!query("nvmlDeviceGetMemoryInfo_v2", &memory)) return std::nullopt;
  return GpuMemory{static_cast<double>(memory.total >> 20), static_cast<double>(memory.used >> 20)};
}

double NvmlGpu::idle_mebibytes(const GpuMemory& memory) {
  if (memory.used_mebibytes <= idle_gpu_mebibytes) return 0;
  // Where the GPU is a NUMA node, as on Grace, its pages are not released when a process ends, and the
  // operating system may use them. See nvmlDeviceGetMemoryInfo in nvml.h.
  if (number("nvmlDeviceGetNumaNodeId")) return memory.used_mebibytes;
  const bool drives_a_display = !processes_by("nvmlDeviceGetGraphicsRunningProcesses_v3").empty();
  return drives_a_display ? std::min(memory.used_mebibytes, display_memory_share * memory.total_mebibytes)
                          : 0;
}

std::vector<GpuProcess> NvmlGpu::processes_by(const char* call) {
  std::vector<nvml::Process> found(64);
  auto count = static_cast<unsigned>(found.size());
  const auto ask = [&] { return query(call, &count, found.data()); };
  if (!ask() && status_ == Nvml::insufficient_size) {
    found.resize(count += 64);
    ask();
  }
  std::vector<GpuProcess> processes;
  for (size_t i = 0; status_ == Nvml::success && i < std::min<size_t>(count, found.size()); ++i) {
    processes.push_back({found[i].pid, {}});
    if (found[i].bytes != ULLONG_MAX) processes.back().mebibytes = static_cast<double>(found[i].bytes >> 20);
  }
  return processes;
}

std::optional<double> NvmlGpu::clock_reasons() {
  const auto reasons = number<uint64_t>("nvmlDeviceGetCurrentClocksEventReasons");
  if (status_ != Nvml::function_not_found) return reasons;
  return number<uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons");
}

GpuVitals NvmlGpu::vitals() {
  return {number("nvmlDeviceGetTemperature", 0), field(nvml::field::memory_temperature),
          scaled(number("nvmlDeviceGetPowerUsage"), 1e-3), number("nvmlDeviceGetClockInfo", nvml::sm_clock),
          clock_reasons()};
}

std::optional<double> NvmlGpu::slowdown_temperature() {
  if (const auto limit = number("nvmlDeviceGetTemperatureThreshold", nvml::slowdown_threshold); limit > 0)
    return limit;
  // From Ada on, limits may be given only as margins from the highest operating temperature.
  nvml::Margin margin{};
  const auto now = number("nvmlDeviceGetTemperature", 0);
  if (!now || !query("nvmlDeviceGetMarginTemperature", &margin)) return std::nullopt;
  return *now + margin.degrees - field(nvml::field::slowdown_margin).value_or(0);
}

std::optional<double> NvmlGpu::memory_limit_temperature() {
  const auto limit = number("nvmlDeviceGetTemperatureThreshold", nvml::memory_threshold);
  return limit > 0 ? limit : std::nullopt;
}

}  // namespace muster::probe
