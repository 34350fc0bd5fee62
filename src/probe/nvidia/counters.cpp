#include "probe/nvidia/counters.hpp"

#include <climits>
#include <cmath>

#include "model/metrics.hpp"
#include "probe/nvidia/nvml_structs.hpp"
#include "util/text.hpp"

namespace muster::probe {
namespace {

/// The scope that asks for all of a Blackwell GPU's links together.
constexpr unsigned all_links = UINT_MAX;

/// A bit error rate is packed as a mantissa and a negative exponent. "No errors" is 15e-255 for one link, and
/// 15e-238 for all of them (DcgmGPUHardwareLimits.h).
double unpack_bit_error_rate(double packed) {
  constexpr unsigned no_errors = 238;
  const auto bits = static_cast<unsigned>(std::fmod(packed, 4096));
  const unsigned exponent = bits & 0xFFU;
  return exponent >= no_errors ? 0 : (bits >> 8U) / std::pow(10.0, exponent);
}

/// Field values to get in one call, each of which goes towards a reading.
class FieldBatch {
 public:
  void ask(const Metric& metric, unsigned id, unsigned scope = 0, std::string_view peer = {}) {
    fields_.push_back({.id = id, .scope = scope});
    targets_.push_back({&metric, peer});
  }

  /// Counts that go towards one reading are summed, and of rates the highest is kept.
  void read(NvmlGpu& gpu, Part& part) {
    if (fields_.empty() ||
        !gpu.query("nvmlDeviceGetFieldValues", static_cast<int>(fields_.size()), fields_.data()))
      return;
    std::vector<std::pair<Target, double>> totals;
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (fields_[i].status != Nvml::success) continue;
      auto total = std::ranges::find(totals, targets_[i], &std::pair<Target, double>::first);
      if (total == totals.end()) total = totals.emplace(total, targets_[i], 0);
      total->second = combined(*targets_[i].metric, total->second, fields_[i].number());
    }
    for (const auto& [target, total] : totals) part.add(*target.metric, total, {}, target.peer);
  }

 private:
  struct Target {
    const Metric* metric;
    std::string_view peer;

    bool operator==(const Target&) const = default;
  };

  static double combined(const Metric& metric, double so_far, double value) {
    if (metric.kind != ReadingKind::counter) return std::max(so_far, unpack_bit_error_rate(value));
    // Times are in nanoseconds.
    return so_far + (metric.unit == "s" ? value / 1e9 : value);
  }

  std::vector<nvml::FieldValue> fields_;
  std::vector<Target> targets_;
};

void ask_for_blackwell_links(unsigned scope, FieldBatch& batch) {
  batch.ask(metric::nvlink_recoveries, nvml::field::nvlink_recovery_events, scope);
  batch.ask(metric::nvlink_symbol_errors, nvml::field::nvlink_symbol_errors, scope);
  batch.ask(metric::nvlink_receive_errors, nvml::field::nvlink_receive_errors, scope);
  batch.ask(metric::nvlink_effective_ber, nvml::field::nvlink_effective_ber, scope);
  batch.ask(metric::nvlink_symbol_ber, nvml::field::nvlink_symbol_ber, scope);
}

/// The totals that DCGM's health watch reads. A GPU has either the first four or the rest.
void ask_for_link_totals(FieldBatch& batch) {
  batch.ask(metric::nvlink_crc_errors, nvml::field::nvlink_flit_crc_total);
  batch.ask(metric::nvlink_crc_errors, nvml::field::nvlink_data_crc_total);
  batch.ask(metric::nvlink_replays, nvml::field::nvlink_replay_total);
  batch.ask(metric::nvlink_recoveries, nvml::field::nvlink_recovery_total);
  ask_for_blackwell_links(all_links, batch);
}

void read_link_by_link(NvmlGpu& gpu, const std::vector<unsigned>& nvlinks, Part& part) {
  FieldBatch batch;
  for (const unsigned link : nvlinks) {
    batch.ask(metric::nvlink_crc_errors, nvml::field::nvlink_crc, link);
    batch.ask(metric::nvlink_replays, nvml::field::nvlink_replay, link);
    batch.ask(metric::nvlink_recoveries, nvml::field::nvlink_recovery, link);
    ask_for_blackwell_links(link, batch);
  }
  batch.read(gpu, part);
}

void ask_for_slowdowns(double driver_branch, FieldBatch& batch) {
  if (driver_branch < 575) return;
  unsigned id =
      driver_branch < 580 ? nvml::field::first_slowdown_time_in_575 : nvml::field::first_slowdown_time;
  for (const char* slowdown : {"thermal", "hardware-thermal", "power-brake"})
    batch.ask(metric::slowdown_time, id++, 0, slowdown);
}

}  // namespace

void read_counters(NvmlGpu& gpu, const std::vector<unsigned>& nvlinks, Part& part) {
  FieldBatch batch;
  batch.ask(metric::pcie_corrected, nvml::field::pcie_corrected, 0, "driver");
  ask_for_slowdowns(parse_number(before(gpu.library().driver_version(), ".")).value_or(0), batch);
  if (!nvlinks.empty()) ask_for_link_totals(batch);
  const double c2c_links =
      part.flag(metric::gpu_chip_to_chip) ? gpu.field(nvml::field::c2c_count).value_or(0) : 0;
  for (unsigned link = 0; link < std::min(c2c_links, 64.0); ++link) {
    batch.ask(metric::c2c_crc_errors, nvml::field::c2c_crc_errors, link);
    batch.ask(metric::c2c_replays, nvml::field::c2c_replays, link);
  }
  batch.read(gpu, part);
  const auto has = [&](const Metric* metric) { return part.find(*metric) != nullptr; };
  if (std::ranges::none_of(std::array{&metric::nvlink_recoveries, &metric::nvlink_crc_errors,
                                      &metric::nvlink_replays, &metric::nvlink_symbol_errors},
                           has)) {
    read_link_by_link(gpu, nvlinks, part);
  }
}

}  // namespace muster::probe
