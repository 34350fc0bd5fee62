#include "health/history/figures/figures.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/statistics.hpp"

namespace muster::health::figures {
namespace {

// The least worsenings are muster's own choices. Those of speeds are about 40% of what warns against a GPU's
// own past, and those of counts over a week lie below what warns within a day.
constexpr std::array<Kind, 24> kinds{{
    {"gemm", "bf16 GEMM", "TFLOP/s", Nature::speed, 0.025, &metric::gemm_bf16},
    {"library-bf16", "library bf16 GEMM", "TFLOP/s", Nature::speed, 0.025, &metric::library_bf16},
    {"library-fp8", "library fp8 GEMM", "TFLOP/s", Nature::speed, 0.025, &metric::library_fp8},
    {"burn", "sustained bf16 GEMM", "TFLOP/s", Nature::speed, 0.025, &metric::burn_bf16},
    {"memory", "memory bandwidth", "GB/s", Nature::speed, 0.025, &metric::memory_bandwidth},
    {"to-device", "copies from the host", "GB/s", Nature::speed, 0.075, &metric::host_to_device},
    {"to-host", "copies to the host", "GB/s", Nature::speed, 0.075, &metric::device_to_host},
    {"all-reduce", "all-reduce bus bandwidth", "GB/s", Nature::speed, 0.05, &metric::bus_bandwidth},
    {"loopback", "RDMA loopback", "Gb/s", Nature::speed, 0.05, &metric::loopback_rate},
    {"gpudirect", "GPUDirect RDMA", "Gb/s", Nature::speed, 0.05, &metric::gpudirect_rate},
    {"test-heat", "temperature under test", "°C", Nature::test_temperature, 8, &metric::loaded_temperature},
    {"burn-heat", "temperature in a burn", "°C", Nature::test_temperature, 8, &metric::burn_temperature},
    {"idle-heat", "idle temperature", "°C", Nature::idle_temperature, 8},
    {"pause-heat", "temperature between jobs", "°C", Nature::job_temperature, 12},
    {"job-heat", "temperature under jobs", "°C", Nature::job_temperature, 8},
    {"remapped", "remapped rows", "rows", Nature::wear, 3, &metric::remap_corrected},
    {"retired", "retired pages", "pages", Nature::wear, 3, &metric::retired_pages},
    {"pcie-replays", "PCIe replays", "replays", Nature::errors, 100, &metric::pcie_replays},
    {"nvlink-recoveries", "NVLink recoveries", "times", Nature::errors, 3, &metric::nvlink_recoveries},
    {"link-drops", "link drops", "times", Nature::errors, 3, &metric::link_downed},
    {"link-recoveries", "link recoveries", "times", Nature::errors, 3, &metric::link_recoveries},
    {"symbol-errors", "symbol errors", "errors", Nature::errors, 20, &metric::symbol_errors},
    {"receive-errors", "receive errors", "errors", Nature::errors, 20, &metric::receive_errors},
    {"crc-errors", "CRC errors", "errors", Nature::errors, 20, &metric::net_crc_errors},
}};

/// A counter beyond this is a driver's way of saying that it does not know.
constexpr double largest_value = 1e13;

struct Measured {
  const Part* part;
  const Kind* kind;
  std::string method;
  double value;
};

std::optional<Measured> measured_by(const Part& part, const Kind& kind) {
  const Reading* reading = kind.metric != nullptr ? part.find(*kind.metric) : nullptr;
  if (reading == nullptr) return std::nullopt;
  Measured found{&part, &kind, "", reading->number()};
  if (kind.metric == &metric::remap_corrected)
    found.value += part.number(metric::remap_uncorrected).value_or(0);
  if (kind.is_count()) return found;
  if (!reading->series().empty()) found.value = std::ranges::max(reading->series());
  // A GPU whose power limit was changed is neither as fast nor as hot as before, and no worse for it.
  const auto limit = part.number(metric::power_limit);
  found.method = trim(
      fmt("{} {}{}", reading->method.view(), reading->peer.view(), limit ? fmt("at {:.0f} W", *limit) : ""));
  return found;
}

/// None for a GPU that is partly loaded, or that muster's own tests have just warmed.
std::optional<Measured> passive_temperature(const Part& gpu, bool allocated) {
  const auto busy = gpu.number(metric::gpu_utilisation);
  if (!busy || (*busy > 0 && *busy < 90) || std::ranges::any_of(gpu.readings, &Reading::is_speed))
    return std::nullopt;
  const Reading* sensor = nullptr;
  for (const Reading* reading : gpu.find_all(metric::temperature)) {
    if (reading->peer.view() == "junction" || (sensor == nullptr && reading->peer.view() == "gpu"))
      sensor = reading;
  }
  if (sensor == nullptr) return std::nullopt;
  const char* key = allocated ? "pause-heat" : "idle-heat";
  return Measured{&gpu, kind_of_figure(*busy > 0 ? "job-heat" : key), "", sensor->number()};
}

/// Jobs load GPUs unequally, so those are alike only if they draw about the same power.
bool are_alike(const Measured& one, const Measured& other) {
  if (one.part == other.part || one.kind != other.kind || one.method != other.method) return false;
  if (one.kind->nature != Nature::job_temperature) return true;
  const double power = one.part->number(metric::power).value_or(0);
  return std::abs(other.part->number(metric::power).value_or(0) - power) <= 0.1 * power;
}

int64_t context_of(const Measured& one, const std::vector<Measured>& all, const Part& host) {
  if (one.kind->nature == Nature::wear) return 0;
  if (one.kind->nature == Nature::errors)
    return static_cast<int64_t>(Metric{host.text(metric::boot_id)}.key >> 36);
  Series others;
  for (const Measured& other : all) {
    if (are_alike(one, other)) others.push_back(other.value);
  }
  return std::llround(median(others) * 100);
}

/// Keeps each boot's first sample, and the first to show each of its highest counts.
void thin_counts(std::vector<Sample>& samples) {
  constexpr size_t highest_kept = 4;
  std::map<int64_t, std::map<int64_t, Sample, std::greater<>>> boots;
  std::vector<Sample> kept;
  for (const Sample& sample : samples) {
    if (!boots.contains(sample.context)) kept.push_back(sample);
    boots[sample.context].try_emplace(sample.hundredths, sample);
  }
  for (const auto& [boot, counts] : boots) {
    size_t taken = 0;
    for (const auto& [count, sample] : counts) {
      if (++taken <= highest_kept) kept.push_back(sample);
    }
  }
  samples = std::move(kept);
}

/// Keeps the first, the last, and a fair draw of those between, by a hash of their times.
void thin_gauges(std::vector<Sample>& samples) {
  constexpr ptrdiff_t drawn = 3;
  if (std::ssize(samples) <= drawn + 2) return;
  const auto lot = [](const Sample& sample) {
    const uint64_t mixed = static_cast<uint64_t>(sample.milliseconds) * 0x9E3779B97F4A7C15;
    return std::pair((mixed ^ (mixed >> 32)) * 0xD6E8FEB86659FD93, sample);
  };
  std::ranges::sort(samples.begin() + 1, samples.end() - 1, {}, lot);
  samples.erase(samples.begin() + 1 + drawn, samples.end() - 1);
}

void sort_uniquely(std::vector<Sample>& samples) {
  std::ranges::sort(samples);
  samples.erase(std::ranges::unique(samples).begin(), samples.end());
}

}  // namespace

const Kind* kind_of_figure(std::string_view key) {
  for (const Kind& kind : kinds) {
    if (kind.key == key) return &kind;
  }
  return nullptr;
}

std::vector<PartFigures> figures_in(const Observations& observed, int64_t milliseconds) {
  const Part& host = observed.host();
  std::vector<Measured> all;
  const auto take = [&](std::optional<Measured> found) {
    if (found && found->value >= 0 && found->value < largest_value) all.push_back(std::move(*found));
  };
  for (const Part& part : observed.parts) {
    for (const Kind& kind : kinds) take(measured_by(part, kind));
    if (part.kind == PartKind::gpu) take(passive_temperature(part, host.flag(metric::allocated)));
  }

  std::vector<PartFigures> parts;
  const Part* latest = nullptr;
  for (const Measured& one : all) {
    if (std::exchange(latest, one.part) != one.part) {
      // The members of a bond share one address.
      const bool by_name = one.part->kind == PartKind::interface;
      parts.push_back(
          {by_name ? fmt("{} {}", one.part->name(), one.part->identity) : one.part->id(), one.part->name()});
    }
    const Sample sample{milliseconds, std::llround(one.value * 100), context_of(one, all, host)};
    parts.back().figures.push_back({std::string(one.kind->key), one.method, {sample}});
  }
  return parts;
}

void thin(const Kind& kind, std::vector<Sample>& samples) {
  sort_uniquely(samples);
  if (kind.is_count()) {
    thin_counts(samples);
  } else {
    thin_gauges(samples);
  }
  sort_uniquely(samples);
}

}  // namespace muster::health::figures
