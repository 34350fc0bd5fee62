#include "health/rules/gpu/floors.hpp"

#include <algorithm>

#include "health/rules/gpu/board.hpp"

namespace muster::health {
namespace {

/// Copies reach 60% to 90% of the peak that the memory bus or the link declares, the least on a busy host.
constexpr Tolerance against_peak{0.55, 0.75};
/// A tuned GEMM reaches 76% of an H100's rated speed, and an all-reduce on eight of them 100% of their links'
/// (the floor in Azure's health checks). The floor leaves room for cards that their power limit holds back.
constexpr double floor_share = 0.25;
/// Azure's floors for copies between GPUs are 79% (A100), 74% (H100) and 69% (MI300X) of the links' rate.
constexpr double link_floor_share = 1.0 / 3;

/// A lane carries a bit per transfer.
double gigabytes_per_second(std::optional<double> lanes, std::optional<double> transfers) {
  return lanes.value_or(0) * transfers.value_or(0) / 8;
}

std::optional<Comparison> share_of_declared_peak(const Speed& speed, std::optional<double> peak) {
  if (peak <= 0) return std::nullopt;
  Comparison found = compare(speed.value, *peak, against_peak, "");
  found.text =
      fmt("{:.0f}% of the peak that the hardware declares ({})", 100 * speed.value / *peak, figure(*peak));
  return found;
}

std::optional<Comparison> against_floor(const Subject& node, const Speed& speed, double floor) {
  if (floor <= 0) return std::nullopt;
  return Comparison{
      speed.value < floor ? Status::fail : Status::pass,
      fmt("{} the floor for such a GPU ({})", speed.value < floor ? "below" : "above", figure(floor)),
      node.profile.rated.source};
}

std::optional<Comparison> judge_host_copies(const Part& gpu, const Speed& speed) {
  if (gpu.flag(metric::gpu_chip_to_chip)) return std::nullopt;
  // A link that is itself slow or narrow is gpu.pcie's finding.
  const auto lanes = std::max(gpu.number(metric::pcie_width), gpu.number(metric::pcie_width_loaded));
  const double link = gigabytes_per_second(lanes, gpu.number(metric::pcie_speed_loaded));
  if (gpu.number(metric::pcie_width_possible))
    return share_of_declared_peak(speed, std::min(link, gpu.number(metric::pcie_capacity).value_or(link)));

  // A VM cannot see the links above its GPU. On AWS's p5 one of them is Gen4 x8 (Hugging Face's Smol Training
  // Playbook), so that is all that may be assumed, and falling short of it proves no fault.
  constexpr double narrow_uplink = 16;
  if (link <= 0) return std::nullopt;
  Comparison found = compare(speed.value, std::min(link, narrow_uplink), against_peak,
                             "what even a narrow uplink would carry");
  found.status = std::min(found.status, Status::unknown);
  return found;
}

/// The least TFLOP/s in dense bf16 that a GPU with these SMs and this clock is rated for; zero if not known.
/// GeForce cards from Ampere on have the slowest tensor cores, with 512 operations for each SM and cycle.
double least_rated_tflops(const Part& gpu) {
  return 512 * gpu.number(metric::gemm_sms).value_or(0) * gpu.number(metric::clock_sm_max).value_or(0) / 1e6;
}

double gemm_floor(const Subject& node, const Part& gpu, const Metric& metric, std::string_view kernel) {
  const RatedSpeeds& rated = node.profile.rated;
  const auto peak = &metric == &metric::library_fp8 ? rated.fp8_tflops : rated.bf16_tflops;
  // Volta and Turing have no bf16 in their tensor cores.
  const Reading* own = gpu.find(metric::gemm_checked);
  const bool on_plain_cores =
      kernel == "fma" || (!peak && own != nullptr && contains(own->method.view(), "/fma/"));
  double floor = floor_share * peak.value_or(least_rated_tflops(gpu));
  // See docs/design/performance.md for what the fallback kernels reach on an H100. Neither gains from larger
  // tensor cores than that GPU's.
  constexpr double plain_cores_share = 0.015;
  constexpr double highest_mma_floor = 150;
  if (on_plain_cores) floor *= plain_cores_share;
  if (kernel == "mma") floor = std::min(floor, highest_mma_floor);
  const auto limit = gpu.number(metric::power_limit);
  const auto usual_limit = gpu.number(metric::power_limit_default);
  return limit && limit < usual_limit ? floor * *limit / *usual_limit : floor;
}

std::optional<Comparison> judge_gemm(const Subject& node, const Part& gpu, const Metric& metric,
                                     const Speed& speed) {
  const std::string_view kernel = before(speed.method.view(), "/");
  const bool is_fallback = is_fallback_kernel(kernel);
  // A fallback kernel has not been tuned for this GPU, so the library's figure is the better evidence.
  if (is_fallback && gpu.find(metric::library_bf16) != nullptr) return std::nullopt;
  auto found = against_floor(node, speed, gemm_floor(node, gpu, metric, kernel));
  if (is_fallback && found && found->status == Status::fail) {
    found->status = Status::unknown;
    found->text +=
        fmt("; but muster has no tuned kernel for it, so install {} and run `muster check` to tell",
            gemm_library_for(gpu));
  }
  return found;
}

/// What the narrowest of the GPUs' links carries. Where that is not known, a Gen5 x16 link is assumed.
double gigabits_to_a_gpu(const Subject& node) {
  double gigabytes = 64;
  for (const Part* gpu : node.gpus) {
    if (!gpu->flag(metric::gpu_chip_to_chip))
      gigabytes = std::min(gigabytes, gpu->number(metric::pcie_capacity).value_or(gigabytes));
  }
  return 8 * gigabytes;
}

/// The rated GB/s between one GPU and so many others. Without switches, its links are divided among the
/// other GPUs of its board.
double rated_link_rate(const Subject& node, double partners) {
  const double all_links = node.profile.rated.links_gbs.value_or(0);
  if (node.gpus.empty()) return 0;
  const Part& gpu = *node.gpus[0];
  if (gpu.text(metric::gpu_vendor) == "amd") return all_links * partners / (gpus_on_a_baseboard - 1);
  constexpr double gpus_without_switches = 4;
  const bool switched = has_nvswitches(node) || gpu.text(metric::fabric_state) == "completed" ||
                        static_cast<double>(node.gpus.size()) > gpus_without_switches;
  return switched ? all_links : all_links * partners / (gpus_without_switches - 1);
}

}  // namespace

bool is_fallback_kernel(std::string_view kernel) { return kernel == "mma" || kernel == "fma"; }

std::string_view gemm_library_for(const Part& gpu) {
  return gpu.text(metric::gpu_vendor) == "amd" ? "rocBLAS" : "cuBLASLt";
}

std::optional<Comparison> compare_with_peak(const Subject& node, const Part& part, const Metric& metric,
                                            const Speed& speed) {
  if (metric.unit == "TFLOP/s") return judge_gemm(node, part, metric, speed);
  if (&metric == &metric::host_to_device || &metric == &metric::device_to_host)
    return judge_host_copies(part, speed);
  if (&metric == &metric::memory_bandwidth) {
    if (const auto peak = part.number(metric::memory_peak)) return share_of_declared_peak(speed, peak);
    return against_floor(node, speed, floor_share * node.profile.rated.memory_gbs.value_or(0));
  }
  if (&metric == &metric::peer_bandwidth && has_direct_links(part))
    return against_floor(node, speed, link_floor_share * rated_link_rate(node, 1));
  // A small all-reduce, as on GPUs with little free memory, is bound by latency.
  if (&metric == &metric::bus_bandwidth && contains(speed.method.view(), "GiB"))
    return against_floor(node, speed,
                         floor_share * rated_link_rate(node, static_cast<double>(node.gpus.size()) - 1));
  if (&metric == &metric::loopback_rate || &metric == &metric::gpudirect_rate) {
    // The slot may be slower than the port.
    double port = part.number(metric::port_rate).value_or(0);
    if (&metric == &metric::gpudirect_rate) port = std::min(port, gigabits_to_a_gpu(node));
    const double slot = 8 * gigabytes_per_second(part.number(metric::pcie_width_possible),
                                                 part.number(metric::pcie_speed_possible));
    return share_of_declared_peak(speed, slot > 0 ? std::min(slot, port) : port);
  }
  return std::nullopt;
}

}  // namespace muster::health
