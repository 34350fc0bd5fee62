// The active tests: wrong bits, then speed.

#include <algorithm>
#include <map>

#include "health/rules/gpu/corruption.hpp"
#include "health/rules/gpu/floors.hpp"
#include "health/rules/rule.hpp"
#include "health/rules/speed.hpp"
#include "model/gpu_facts.hpp"
#include "util/clock.hpp"
#include "util/statistics.hpp"

namespace muster::health::rules {
namespace {

/// Seconds of a burn in which a hardware slowdown may show before it counts as lasting.
constexpr double momentary_seconds = 2;
constexpr size_t settling_seconds = 5;
constexpr size_t drift_window = 5;

/// The most in any sample, so that a clean second measurement hides nothing.
double worst(const Part& gpu, const Metric& counter, std::string_view peer = "") {
  double most = 0;
  for (const Reading* reading : gpu.find_all(counter)) {
    if (reading->peer.view() == peer) most = std::max(most, reading->number());
  }
  return most;
}

/// True if the kernels of these methods computed anything wrong.
bool judge_results(const Part& gpu, bool in_burn, Verdicts& out) {
  const auto ours = [&](const Reading* reading) {
    return reading->method.view().starts_with("burn/") == in_burn;
  };
  std::map<std::string, double, decltype(&natural_less)> wrong(natural_less);
  for (const Reading* count : gpu.find_all(metric::gemm_wrong)) {
    if (ours(count)) wrong[count->peer.str()] += count->number();
  }
  if (wrong.empty()) return false;
  Strings sms;
  double total = 0;
  for (const auto& [sm, count] : wrong) {
    sms.push_back(sm);
    total += count;
  }
  // Tiles move between SMs: a bad SM is wrong on many tiles, and bad memory makes many SMs wrong on the same.
  constexpr size_t few = 4;
  const std::string culprit =
      sms.size() <= few ? join(sms, " and ") + " computed"
                        : fmt("{} SMs, so probably the memory or cache that they share, gave", sms.size());
  std::string_view example;
  for (const Reading* place : gpu.find_all(metric::gemm_wrong_at)) {
    if (place->peer.view().starts_with("burn/") == in_burn) example = place->text();
  }
  fail_as_corrupt(gpu, out,
                  fmt("silent corruption: {} {}; {}", culprit, count_of(total, "wrong value"), example));
  return true;
}

/// `test` is "gemm" or "burn" where the library did that test's work, and empty for its own figures. True if
/// it computed anything wrong.
bool judge_library_products(const Part& gpu, std::string_view test, Verdicts& out) {
  bool any = false;
  for (const Reading* checked : gpu.find_all(metric::library_checked)) {
    const std::string_view owner = before(checked->method.view(), "/");
    if ((owner == "gemm" || owner == "burn" ? owner : "") != test) continue;
    double wrong = 0;
    for (const Reading* count : gpu.find_all(metric::library_wrong)) {
      if (count->method == checked->method && count->peer == checked->peer)
        wrong = std::max(wrong, count->number());
    }
    if (wrong == 0) continue;
    any = true;
    const std::string products =
        fmt("{} of the library's {} {} products", wrong, checked->number(), checked->peer.view());
    // A library may round in its own way; a fault is not so regular.
    if (wrong < checked->number()) {
      fail_as_corrupt(gpu, out, fmt("silent corruption: {} were wrong", products));
    } else if (test.empty()) {
      out.warn(gpu, "inexact", Action::watch, products + " differ from the exact answer");
    } else {
      out.add(Status::unknown, gpu, "inexact", Action::configure,
              products +
                  " differ from the expected answer, so they prove nothing; try another version of it, or "
                  "--skip gpu.gemm.library");
    }
  }
  return any;
}

double seconds_with(const Series& reasons, uint64_t bits) {
  return static_cast<double>(
      std::ranges::count_if(reasons, [&](double mask) { return (to_mask(mask) & bits) != 0; }));
}

/// The share of its early speed that a GPU has lost by the end; none for a short burn.
std::optional<double> drift_of(const Series& rates) {
  if (rates.size() < settling_seconds + (2 * drift_window)) return std::nullopt;
  const auto window = static_cast<ptrdiff_t>(std::max(drift_window, rates.size() / 10));
  const auto start = rates.begin() + settling_seconds;
  const double early = median({start, start + drift_window});
  return early > 0 ? std::optional(1 - (median({rates.end() - window, rates.end()}) / early)) : std::nullopt;
}

/// For a burn that nothing held back. A GEMM that suits the GPU takes it to its power limit: an H100
/// to 99.7%.
void judge_load(const Part& gpu, const Reading& rates, const std::string& summary, Verdicts& out) {
  constexpr double least_share = 0.6;
  // The driver averages the power over a second, and the first second is a lighter load.
  constexpr ptrdiff_t rising_seconds = 2;
  const Reading* power = gpu.find(metric::burn_power);
  const double limit = gpu.number(metric::power_limit).value_or(0);
  std::optional<double> share;
  if (power != nullptr && limit > 0 && std::ssize(power->series()) > rising_seconds)
    share = median({power->series().begin() + rising_seconds, power->series().end()}) / limit;
  const std::string load =
      share ? fmt("{:.0f}% of its power limit", 100 * *share) : "an unknown share of its power limit";
  if (is_fallback_kernel(before(rates.method.view(), "/"))) {
    out.pass(
        gpu,
        fmt("{}. muster has no tuned kernel for this GPU, and loaded it to {}; install {} for a full burn",
            summary, load, gemm_library_for(gpu)));
  } else if (share && *share < least_share) {
    out.add(Status::unknown, gpu, "underloaded", Action::configure,
            fmt("the burn drew only {} of {:.0f} W, so it shows little; look for a locked clock or a power "
                "cap set "
                "outside the GPU",
                load, limit));
  } else {
    out.pass(gpu, summary);
  }
}

void judge_burn(const Subject& node, const Part& gpu, const Reading& measured, Verdicts& out) {
  const Series& rates = measured.series();
  const auto series = [&](const Metric& metric) {
    return gpu.find(metric) != nullptr ? gpu.find(metric)->series() : Series{0};
  };
  const Series reasons = series(metric::burn_reasons);
  const auto length = static_cast<double>(rates.size());
  const double hottest = std::ranges::max(series(metric::burn_temperature));
  const double hardware = seconds_with(reasons, clock_reason::any_hardware);
  const double thermal = seconds_with(reasons, clock_reason::software_thermal);
  const bool throttled = thermal > std::max(momentary_seconds, length / 20);
  const double drift = drift_of(rates).value_or(0);
  uint64_t all = 0;
  for (const double mask : reasons) all |= to_mask(mask);
  const auto slowdown = [&](double seconds) {
    return fmt("{} for {:.0f} of {:.0f} s, at up to {:.0f} °C", slowdown_text(all), seconds, length, hottest);
  };
  const std::string loss = fmt("lost {:.0f}% of its speed during the burn", drift * 100);

  if (const std::string_view why = gpu.text(metric::burn_stopped); !why.empty()) {
    out.fail(gpu, "overheated", Action::drain,
             fmt("the burn stopped itself after {}: {}", duration_text(Seconds(length)), why));
  } else if (hardware > momentary_seconds) {
    out.fail(gpu, "hardware-slowdown", Action::drain, slowdown(hardware));
  } else if (drift >= burn_drift.fail || (throttled && drift >= burn_drift.warn)) {
    out.fail(gpu, "drift", Action::drain, throttled ? fmt("{}; {}", loss, slowdown(thermal)) : loss);
  } else if (throttled || drift >= burn_drift.warn) {
    out.warn(gpu, throttled ? "slowdown" : "drift", Action::watch, throttled ? slowdown(thermal) : loss);
  } else {
    judge_load(gpu, measured,
               fmt("{} at {:.0f} W and up to {:.0f} °C with no lasting slowdown, every result right{}",
                   duration_text(Seconds(length)), median(series(metric::burn_power)), hottest,
                   drift_of(rates) ? "" : "; too short to judge drift"),
               out);
  }
  judge_speed(node, gpu, metric::burn_bf16, "sustained bf16 GEMM", out);
}

}  // namespace

void stress(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    for (const Reading* fault : gpu->find_all(metric::test_fault)) {
      out.fail(gpu, "fault", Action::drain, fmt("during {}: {}", fault->peer.view(), fault->text()));
    }
  }
}

void memory_test(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    const auto tested = gpu->number(metric::memory_tested);
    if (const double wrong = worst(*gpu, metric::memory_wrong); wrong > 0) {
      fail_as_corrupt(*gpu, out,
                      fmt("{} of memory read back wrong; at {}", count_of(wrong, "word"),
                          gpu->text(metric::memory_wrong_at)));
    } else if (tested) {
      out.pass(gpu, fmt("{} GiB, {}% of free memory, read back right", figure(*tested),
                        figure(gpu->number(metric::memory_coverage).value_or(0))));
    }
  }
}

void bandwidth(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    if (worst(*gpu, metric::copy_wrong, "memory") > 0)
      fail_as_corrupt(*gpu, out, "a copy within its memory arrived wrong");
    if (worst(*gpu, metric::copy_wrong, "host") > 0)
      fail_as_corrupt(*gpu, out, "a copy to the host and back arrived wrong");
    judge_speed(node, *gpu, metric::memory_bandwidth, "memory", out);
    judge_speed(node, *gpu, metric::host_to_device, "copies from the host", out);
    judge_speed(node, *gpu, metric::device_to_host, "copies to the host", out);
  }
}

void gemm(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    const bool library_erred = judge_library_products(*gpu, "gemm", out);
    if (!judge_results(*gpu, false, out) && !library_erred)
      judge_speed(node, *gpu, metric::gemm_bf16, "bf16 GEMM", out);
    const auto checked = gpu->number(metric::gemm_sms_checked);
    if (checked && checked < gpu->number(metric::gemm_sms)) {
      out.skip(
          gpu, GapReason::unavailable,
          fmt("only {} of its {} SMs were given work", *checked, gpu->number(metric::gemm_sms).value_or(0)));
    }
  }
}

void gemm_library(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    judge_library_products(*gpu, "", out);
    judge_speed(node, *gpu, metric::library_bf16, "the library's bf16 GEMM", out);
    judge_speed(node, *gpu, metric::library_fp8, "the library's fp8 GEMM", out);
  }
}

void burn(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.observed.all(PartKind::gpu)) {
    const Reading* rates = gpu->find(metric::burn_rate);
    const std::array erred{judge_results(*gpu, true, out), judge_library_products(*gpu, "burn", out),
                           judge_wrong_units(*gpu, "burn", out)};
    // A GPU that had to be stopped is too hot whatever it computed.
    const bool to_judge = erred == decltype(erred){} || !gpu->text(metric::burn_stopped).empty();
    if (rates != nullptr && to_judge) judge_burn(node, *gpu, *rates, out);
  }
}

}  // namespace muster::health::rules
