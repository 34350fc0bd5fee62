// What a GPU reports of its memory and its heat.

#include <algorithm>

#include "health/rules/rule.hpp"
#include "model/gpu_facts.hpp"
#include "util/clock.hpp"

namespace muster::health::rules {
namespace {

/// SuperBench found 83% of the nodes with more correctable remaps than this to be slow.
constexpr double worn_rows = 10;
/// NVIDIA replaces a GPU that has retired this many pages.
constexpr double most_retired_pages = 60;
/// DCGM's limit (DcgmGPUHardwareLimits.h), at which its diagnostic fails a GPU.
constexpr double most_uncorrectable_rows = 512;
/// muster's own choice: far above the occasional corrected error, and it only warns.
constexpr double corrected_per_minute = 1000;

/// rocm-smi gives no limits. These are the highest that AMD's cards declare, so less proves nothing.
void judge_heat_without_limits(const Part& gpu, Verdicts& out) {
  for (const Reading* now : gpu.find_all(metric::temperature)) {
    const double limit = now->peer.view() == "gpu" ? 100 : 110;
    if (now->number() < limit) continue;
    out.fail(gpu, "hot", Action::drain,
             fmt("{} temperature is {:.0f} °C; AMD's cards slow down by {:.0f} °C", now->peer.view(),
                 now->number(), limit));
  }
}

/// NVIDIA's GPUs slow down at 88 to 98 °C, by model, and a CSV or gpu-burn's log does not say where.
void doubt_heat_without_limits(const Part& gpu, Verdicts& out) {
  constexpr double lowest_limit = 88;
  for (const Reading* now : gpu.find_all(metric::temperature)) {
    const auto is_its_limit = [&](const Reading* limit) { return limit->peer == now->peer; };
    if (now->peer.view() == "memory" || now->number() < lowest_limit ||
        std::ranges::any_of(gpu.find_all(metric::temperature_limit), is_its_limit))
      continue;
    out.add(Status::unknown, &gpu, "hot", Action::watch,
            fmt("it reached {:.0f} °C, at which many GPUs slow down; `nvidia-smi -q` shows this one's limit",
                now->number()));
    return;
  }
}

/// A slowdown that has ended still shows in the time that the driver counts. DCGM warns of any; these limits
/// are muster's own, and are those of a burn.
void judge_time_slowed(const Subject& node, const Part& gpu, Verdicts& out) {
  constexpr double least_seconds = 2;
  constexpr double thermal_share = 0.05;
  for (const auto& [slowdown, reason] : {std::pair("power-brake", clock_reason::power_brake),
                                         {"hardware-thermal", clock_reason::hardware_thermal},
                                         {"thermal", clock_reason::software_thermal}}) {
    const Rise slowed = node.rise(gpu, metric::slowdown_time, slowdown).value_or(Rise{});
    const double share = reason == clock_reason::software_thermal ? thermal_share : 0;
    if (slowed.amount < std::max(least_seconds, share * slowed.seconds)) continue;
    out.warn(gpu, "slowed-earlier", Action::watch,
             fmt("{} for {} of the last {}", slowdown_text(reason), duration_text(Seconds(slowed.amount)),
                 duration_text(Seconds(std::max(slowed.seconds, slowed.amount)))));
    return;
  }
}

}  // namespace

void ecc(const Subject& node, Verdicts& out) {
  const bool others_have_it =
      std::ranges::any_of(node.gpus, [](const Part* gpu) { return gpu->flag(metric::ecc_enabled); });
  for (const Part* gpu : node.gpus) {
    // The lifetime count is history; this one is cleared by a reset.
    const auto uncorrected = gpu->number(metric::ecc_uncorrected);
    const Rise corrected = node.rise(*gpu, metric::ecc_corrected).value_or(Rise{});
    if (uncorrected) out.covered();
    if (gpu->flag(metric::sram_threshold)) {
      out.fail(gpu, "sram-threshold", Action::replace,
               "uncorrectable SRAM errors have passed NVIDIA's threshold for replacement");
    } else if (uncorrected > 0) {
      out.fail(gpu, "uncorrected", Action::reset,
               count_of(*uncorrected, "uncorrected memory error") + " since the last reset");
    } else if (gpu->number(metric::ecc_enabled) == 0) {
      // Desktop and workstation cards come with it off.
      if (node.profile.ecc.value_or(others_have_it)) {
        out.fail(gpu, "disabled", Action::configure,
                 "ECC is off, so memory errors go unseen; run nvidia-smi -e 1 and reboot");
      } else {
        out.skip(gpu, GapReason::unsupported, "ECC is off");
      }
    } else if (const auto deferred = gpu->number(metric::ecc_deferred); deferred > 0) {
      out.warn(
          gpu, "deferred", Action::watch,
          count_of(*deferred, "deferred memory error") + ": uncorrectable, in memory that no job has read");
    } else if (!uncorrected && node.profile.ecc == true && gpu->text(metric::gpu_vendor) == "amd") {
      out.skip(gpu, GapReason::unavailable, "its memory has ECC, but its error counts were not reported");
    } else if (corrected.amount > corrected_per_minute * std::max(corrected.seconds / 60, 1.0)) {
      out.warn(gpu, "corrected", Action::watch,
               fmt("{} corrected memory errors in {}", corrected.amount,
                   duration_text(Seconds(corrected.seconds))));
    }
  }
}

void remap(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    if (gpu->number(metric::remap_pending)) out.covered();
    const auto retired = gpu->number(metric::retired_pages);
    const auto worn = gpu->number(metric::remap_corrected);
    if (gpu->flag(metric::remap_failed)) {
      out.fail(gpu, "failed", Action::replace, "faulty memory could not be remapped");
    } else if (const auto rows = gpu->number(metric::remap_uncorrected); rows >= most_uncorrectable_rows) {
      out.fail(gpu, "limit", Action::replace,
               fmt("{} rows were remapped for uncorrectable errors; the limit is {}", *rows,
                   most_uncorrectable_rows));
    } else if (gpu->flag(metric::remap_pending)) {
      out.fail(gpu, "pending", Action::reset, "a remap of faulty memory is pending until the GPU is reset");
    } else if (retired >= most_retired_pages) {
      // AMD's own limit depends on the memory's size, and its driver enforces it.
      const bool nvidia = gpu->text(metric::gpu_vendor) == "nvidia";
      out.add(nvidia ? Status::fail : Status::warn, gpu, "retired", nvidia ? Action::replace : Action::watch,
              fmt("{} pages of memory are retired", *retired));
    } else if (worn > worn_rows) {
      out.warn(gpu, "worn", Action::watch,
               fmt("{} rows were remapped for corrected errors; such memory often runs slow", *worn));
    }
  }
}

void throttle(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    const auto idle = gpu->number(metric::clock_reasons);
    const auto loaded = gpu->number(metric::loaded_reasons);
    if (idle || loaded) out.covered();
    const uint64_t mask = to_mask(idle.value_or(0)) | to_mask(loaded.value_or(0));
    if ((mask & clock_reason::any_slowdown) == 0) {
      judge_time_slowed(node, *gpu, out);
      continue;
    }
    const bool under_test = (to_mask(loaded.value_or(0)) & clock_reason::any_slowdown) != 0;
    const auto clock = gpu->number(under_test ? metric::loaded_clock : metric::clock_sm);
    const auto most = gpu->number(metric::clock_sm_max);
    const std::string message =
        slowdown_text(mask) + (clock && most ? fmt(": SM clock at {} of {} MHz", *clock, *most) : "");
    // A hardware slowdown at least halves the clock. One that has not is already over.
    const bool transient = clock && most && *clock > 0.75 * *most;
    if ((mask & clock_reason::any_hardware) != 0 && !transient) {
      out.fail(gpu, (mask & clock_reason::power_brake) != 0 ? "power-brake" : "hardware-slowdown",
               Action::drain, message);
    } else {
      out.warn(gpu, "slowdown", Action::watch, message);
    }
  }
}

void temperature(const Subject& node, Verdicts& out) {
  // `node.gpus` lacks those that only a benchmark's log speaks of.
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    if (gpu->text(metric::gpu_vendor) != "amd") doubt_heat_without_limits(*gpu, out);
  }
  for (const Part* gpu : node.gpus) {
    if (gpu->text(metric::gpu_vendor) == "amd" && gpu->find(metric::temperature_limit) == nullptr)
      judge_heat_without_limits(*gpu, out);
    for (const Reading* limit : gpu->find_all(metric::temperature_limit)) {
      for (const Reading* now : gpu->find_all(metric::temperature)) {
        if (now->peer != limit->peer || limit->number() <= 0) continue;
        out.covered();
        if (now->number() < limit->number()) continue;
        out.fail(gpu, "hot", Action::drain,
                 fmt("{} temperature is {:.0f} °C; it slows down at {:.0f} °C", now->peer.view(),
                     now->number(), limit->number()));
      }
    }
  }
}

}  // namespace muster::health::rules
