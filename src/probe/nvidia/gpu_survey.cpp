#include "probe/nvidia/gpu_survey.hpp"

#include <unistd.h>

#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/host/workloads.hpp"
#include "probe/nvidia/counters.hpp"
#include "probe/nvidia/nvml_fabric.hpp"
#include "probe/nvidia/nvml_structs.hpp"
#include "util/clock.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// Of an nvmlDeviceGpuRecoveryAction_t.
std::string_view recovery_action_name(double action) {
  if (action == 0) return "none";
  if (action == 2 || action == 7) return "reboot";
  return action == 5 ? "imex" : "reset";
}

class GpuReader {
 public:
  GpuReader(NvmlGpu& gpu, Observations& seen, Part& part) : gpu_(gpu), seen_(seen), part_(part) {}

  void read(const Path& root) {
    for (const auto step :
         {&GpuReader::identity, &GpuReader::use, &GpuReader::ecc, &GpuReader::remapping, &GpuReader::vitals,
          &GpuReader::pcie, &GpuReader::nvlink, &GpuReader::counters, &GpuReader::fabric}) {
      if (!gpu_.saw(Nvml::gpu_is_lost)) (this->*step)();
    }
    add_workloads(root, processes_, part_);
    if (gpu_.saw(Nvml::gpu_is_lost)) {
      part_.add(metric::gpu_lost, 1);
    } else if (gpu_.saw(Nvml::reset_required)) {
      part_.add_text(metric::gpu_recovery, "reset");
    } else if (gpu_.saw(Nvml::corrupted_inforom)) {
      part_.add(metric::inforom_corrupt, 1);
    } else {
      part_.add_text(metric::gpu_error, gpu_.first_error());
    }
  }

 private:
  /// Other errors are reported once for the whole GPU.
  void explain(std::string_view check) {
    const bool denied = gpu_.status() == Nvml::no_permission;
    if (!denied && !Nvml::is_unsupported(gpu_.status())) return;
    seen_.add_gap(check, denied ? GapReason::denied : GapReason::unsupported,
                  "NVML: " + gpu_.describe_status(), part_.label);
  }

  /// For what only newer GPUs and drivers have: its absence is no gap, but a refusal to show it is.
  template <typename Answer>
  bool query_if_present(std::string_view check, const char* name, Answer* answer) {
    if (gpu_.query(name, answer)) return true;
    if (gpu_.status() == Nvml::no_permission) explain(check);
    return false;
  }

  void identity() {
    part_.identity = gpu_.text("nvmlDeviceGetUUID");
    part_.add_text(metric::gpu_model, gpu_.text("nvmlDeviceGetName"));
    part_.add_text(metric::gpu_serial, gpu_.text("nvmlDeviceGetSerial"));
    part_.add_text(metric::gpu_vbios, gpu_.text("nvmlDeviceGetVbiosVersion"));
    if (const auto action = gpu_.field(nvml::field::recovery_action))
      part_.add_text(metric::gpu_recovery, recovery_action_name(*action));
    // Other calls do not report a corrupted infoROM. read() picks up the status.
    gpu_.query("nvmlDeviceValidateInforom");
    const auto bits = gpu_.number("nvmlDeviceGetMemoryBusWidth");
    const auto megahertz = gpu_.number("nvmlDeviceGetMaxClockInfo", nvml::memory_clock);
    // Two transfers a clock.
    if (bits && megahertz) part_.add(metric::memory_peak, std::round(*bits / 8 * *megahertz * 2e-3));
  }

  void use() {
    unsigned current = 0;
    unsigned pending = 0;
    if (gpu_.query("nvmlDeviceGetMigMode", &current, &pending)) {
      part_.add(metric::mig_enabled, current);
      part_.add(metric::mig_pending, pending);
    }
    part_.add(metric::persistence_mode, gpu_.number("nvmlDeviceGetPersistenceMode"));
    if (const auto memory = gpu_.memory()) {
      part_.add(metric::gpu_memory_total, memory->total_mebibytes);
      part_.add(metric::gpu_memory_used, memory->used_mebibytes);
      if (const double idle = gpu_.idle_mebibytes(*memory); idle > 0)
        part_.add(metric::gpu_memory_idle, idle);
    }
    std::array<unsigned, 2> percent{};
    if (gpu_.query("nvmlDeviceGetUtilizationRates", &percent)) part_.add(metric::gpu_utilisation, percent[0]);
    const std::vector<GpuProcess> holders = gpu_.processes();
    part_.add_text(metric::gpu_holders, describe_processes(holders));
    for (const GpuProcess& holder : holders) processes_.push_back(holder.pid);
  }

  void ecc() {
    unsigned enabled = 0;
    unsigned pending = 0;
    if (!gpu_.query("nvmlDeviceGetEccMode", &enabled, &pending)) return explain(check_id::gpu_ecc);
    part_.add(metric::ecc_enabled, enabled);
    if (enabled == 0) return;
    const auto total = [&](int kind, int since) {
      return gpu_.number<uint64_t>("nvmlDeviceGetTotalEccErrors", kind, since);
    };
    auto uncorrected = total(nvml::uncorrected, nvml::since_reset);
    if (!uncorrected) explain(check_id::gpu_ecc);
    part_.add(metric::ecc_corrected, total(nvml::corrected, nvml::since_reset));
    part_.add(metric::ecc_uncorrected_lifetime, total(nvml::uncorrected, nvml::lifetime));
    if (nvml::SramErrors sram{};
        query_if_present(check_id::gpu_ecc, "nvmlDeviceGetSramEccErrorStatus", &sram)) {
      uncorrected = std::max(uncorrected.value_or(0), static_cast<double>(sram.parity + sram.double_bit));
      part_.add(metric::sram_threshold, sram.threshold_exceeded);
    }
    part_.add(metric::ecc_uncorrected, uncorrected);
  }

  void remapping() {
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    unsigned failed = 0;
    if (gpu_.query("nvmlDeviceGetRemappedRows", &corrected, &uncorrected, &pending, &failed)) {
      if (nvml::Repairs repairs{};
          query_if_present(check_id::gpu_remap, "nvmlDeviceGetRepairStatus", &repairs))
        pending |= repairs.channel_pending | repairs.tpc_pending;
      if (nvml::Unrepairable memory{};
          query_if_present(check_id::gpu_remap, "nvmlDeviceGetUnrepairableMemoryFlag_v1", &memory))
        failed |= memory.tag_or_flag == 1 || memory.flag == 1 ? 1U : 0U;
      part_.add(metric::remap_corrected, corrected);
      part_.add(metric::remap_uncorrected, uncorrected);
      part_.add(metric::remap_pending, pending);
      part_.add(metric::remap_failed, failed);
    } else if (gpu_.query("nvmlDeviceGetRetiredPagesPendingStatus", &pending)) {
      part_.add(metric::remap_pending, pending);
      double pages = 0;
      for (const int cause : {0, 1}) {
        unsigned count = 0;
        gpu_.query("nvmlDeviceGetRetiredPages", cause, &count, static_cast<uint64_t*>(nullptr));
        pages += count;
      }
      part_.add(metric::retired_pages, pages);
    } else {
      explain(check_id::gpu_remap);
    }
  }

  void vitals() {
    GpuVitals now = gpu_.vitals();
    if (!now.reasons) explain(check_id::gpu_throttle);
    // A slowdown counts only if it lasts, so keep the reasons that a quarter of a second of samples share.
    for (int sample = 0; sample < 5 && (to_mask(now.reasons.value_or(0)) & clock_reason::any_slowdown) != 0;
         ++sample) {
      sleep_for(50ms);
      now.reasons = to_mask(now.reasons.value_or(0)) & to_mask(gpu_.clock_reasons().value_or(0));
    }
    part_.add(metric::clock_reasons, now.reasons);
    part_.add(metric::clock_sm, now.clock);
    part_.add(metric::clock_sm_max, gpu_.number("nvmlDeviceGetMaxClockInfo", nvml::sm_clock));
    part_.add(metric::temperature, now.temperature, {}, "gpu");
    part_.add(metric::temperature_limit, gpu_.slowdown_temperature(), {}, "gpu");
    if (now.memory_temperature > 0) {
      part_.add(metric::temperature, now.memory_temperature, {}, "memory");
      part_.add(metric::temperature_limit, gpu_.memory_limit_temperature(), {}, "memory");
    }
    part_.add(metric::power, now.power);
    part_.add(metric::power_limit, scaled(gpu_.number("nvmlDeviceGetEnforcedPowerLimit"), 1e-3));
    if (gpu_.status() != Nvml::success) explain(check_id::gpu_power);
    part_.add(metric::power_limit_default,
              scaled(gpu_.number("nvmlDeviceGetPowerManagementDefaultLimit"), 1e-3));
  }

  void pcie() {
    if (gpu_.number("nvmlDeviceGetC2cModeInfoV") == 1) part_.add(metric::gpu_chip_to_chip, 1);
    part_.add(metric::pcie_replays, gpu_.number("nvmlDeviceGetPcieReplayCounter"));
    if (gpu_.number("nvmlDeviceGetVirtualizationMode") != 1) return;
    // A guest's sysfs may show an invented link; the driver asks the GPU itself.
    part_.add(metric::gpu_passed_through, 1);
    part_.add(metric::pcie_width, gpu_.number("nvmlDeviceGetCurrPcieLinkWidth"), "driver");
    part_.add(metric::pcie_width_max, gpu_.number("nvmlDeviceGetMaxPcieLinkWidth"), "driver");
  }

  void nvlink() {
    constexpr double most_links = 18;
    const double links = std::max(gpu_.field(nvml::field::nvlink_count).value_or(0), most_links);
    Strings down;
    for (unsigned link = 0; link < std::min(links, 64.0); ++link) {
      const auto state = gpu_.number("nvmlDeviceGetNvLinkState", link);
      if (state == 1) links_up_.push_back(link);
      if (state == 0) down.push_back(std::to_string(link));
    }
    if (links_up_.empty() && down.empty()) return explain(check_id::nvlink_links);
    part_.add(metric::nvlinks_up, links_up_.size());
    part_.add_text(metric::nvlinks_down, join(down, ", "));
  }

  void counters() { read_counters(gpu_, links_up_, part_); }
  void fabric() { read_fabric(gpu_, part_); }

  NvmlGpu& gpu_;
  Observations& seen_;
  Part& part_;
  std::vector<unsigned> processes_;
  std::vector<unsigned> links_up_;
};

}  // namespace

void read_nvidia_gpu(NvmlGpu& gpu, const Path& root, Observations& seen, Part& part) {
  GpuReader(gpu, seen, part).read(root);
}

}  // namespace muster::probe
