#include "health/rules/speed.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "health/rules/gpu/board.hpp"
#include "health/rules/gpu/floors.hpp"
#include "health/rules/inventory.hpp"
#include "model/gpu_facts.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {

// `against_peers` in standard deviations, for a fleet that is spread more widely.
constexpr Tolerance in_deviations{2.3, 4.2};

// A GPU repeats its own figures closely, but the room and its neighbours' load change.
constexpr Tolerance against_own_past{0.06, 0.12};
constexpr Tolerance against_one_earlier_run{0.08, 0.15};

constexpr size_t fewest_runs = 2;
constexpr size_t fewest_like_parts = 3;
constexpr size_t peers_for_a_spread = 30;

Tolerance tolerance_of(const PeerGroup& group) {
  if (group.count >= peers_for_a_spread) {
    return {std::max(against_peers.warn, in_deviations.warn * group.spread),
            std::max(against_peers.fail, in_deviations.fail * group.spread)};
  }
  // The median of a few is itself uncertain, and their spread says little.
  const double doubt = std::sqrt(1 + (std::numbers::pi / 2 / static_cast<double>(group.count)));
  return {against_peers.warn * doubt, against_peers.fail * doubt};
}

std::string_view like_parts(const Part& part) {
  if (part.kind == PartKind::gpu) return "GPUs";
  return part.kind == PartKind::host ? "nodes" : "ports";
}

Series past_speeds(const Subject& node, const Part& part, const Metric& metric, Symbol method) {
  Series past;
  if (const Part* same = node.earlier.find_same(part)) {
    for (const Reading* reading : same->find_all(metric)) {
      if (reading->method == method) past.push_back(reading->number());
    }
  }
  return past;
}

/// Copies to and from the host, and an adapter's, share its memory with whatever else runs there, and on a
/// healthy GPU were seen to vary by 8% from run to run.
double slack_of(const Metric& metric) {
  if (&metric == &metric::host_to_device || &metric == &metric::device_to_host) return 3;
  return &metric == &metric::loopback_rate || &metric == &metric::gpudirect_rate ? 2 : 1;
}

/// Widens a tolerance, but never so far that half of a speed would not fail.
Tolerance eased(Tolerance tolerance, const Metric& metric) {
  constexpr Tolerance widest{0.35, 0.45};
  return {std::min(tolerance.warn * slack_of(metric), std::max(widest.warn, tolerance.warn)),
          std::min(tolerance.fail * slack_of(metric), std::max(widest.fail, tolerance.fail))};
}

/// A median says nothing when there are only two parts, or when half of them are slow.
std::optional<Comparison> compare_with_fastest(const Subject& node, const Part& part, const Metric& metric,
                                               const Speed& speed) {
  const Part* fastest = nullptr;
  double best = 0;
  for (const Part& other : node.observed.parts) {
    const auto theirs = &other != &part && other.kind == part.kind ? speed_of(other, metric) : std::nullopt;
    if (!theirs || theirs->value <= best || theirs->method != speed.method) continue;
    if (!are_alike(part, other, metric, speed.method)) continue;
    fastest = &other;
    best = theirs->value;
  }
  if (fastest == nullptr) return std::nullopt;
  return compare(speed.value, best, eased(against_one_figure, metric), fastest->name());
}

std::optional<Comparison> compare_with_past(const Subject& node, const Part& part, const Metric& metric,
                                            const Speed& speed) {
  const Series past = past_speeds(node, part, metric, speed.method);
  if (past.size() >= fewest_runs) {
    return compare(speed.value, median(past), eased(against_own_past, metric),
                   fmt("its own median of {} earlier runs", past.size()));
  }
  const auto once = past.empty() ? speed_in_inventory(node.inventory, part, metric, speed.method) : past[0];
  if (!once) return std::nullopt;
  // Copies between GPUs over PCIe cross the host, and vary with its other work.
  const bool over_pcie = &metric == &metric::peer_bandwidth && !has_direct_links(part);
  return compare(speed.value, *once, over_pcie ? against_one_figure : eased(against_one_earlier_run, metric),
                 "its own earlier figure");
}

/// The most telling first.
std::vector<Comparison> comparisons(const Subject& node, const Part& part, const Metric& metric,
                                    const Speed& speed) {
  std::vector<Comparison> found;
  const auto add = [&](std::optional<Comparison> comparison) {
    if (comparison) found.push_back(std::move(*comparison));
  };
  if (const PeerGroup group = node.peers.of(part, metric, speed.method); group.count >= fewest_like_parts) {
    add(compare(speed.value, group.median, eased(tolerance_of(group), metric),
                fmt("the median of {} comparable {}", group.count, like_parts(part))));
  }
  // A typical figure, and a past one, hold at the default power limit only.
  const bool capped =
      metric.unit == "TFLOP/s" && part.number(metric::power_limit) < part.number(metric::power_limit_default);
  const Expectation* expected = expectation_for(node.profile, metric, speed.method);
  if (expected != nullptr && (expected->floor || !capped))
    add(compare_with(speed.value, *expected, node.profile, slack_of(metric)));
  if (!capped) add(compare_with_past(node, part, metric, speed));
  add(compare_with_fastest(node, part, metric, speed));
  add(compare_with_peak(node, part, metric, speed));
  return found;
}

}  // namespace

Action action_for_slowness(Status status) {
  if (status == Status::fail) return Action::drain;
  return status == Status::unknown ? Action::configure : Action::watch;
}

Comparison compare(double value, double reference, Tolerance tolerance, const std::string& with) {
  const double shortfall = 1 - (value / reference);
  Status status = Status::pass;
  if (shortfall >= tolerance.warn) status = Status::warn;
  if (shortfall >= tolerance.fail) status = Status::fail;
  return {status,
          fmt("{:.0f}% {} {} ({})", std::abs(shortfall) * 100, shortfall > 0 ? "below" : "above", with,
              figure(reference)),
          {}};
}

Comparison compare_with(double value, const Expectation& expected, const Profile& profile, double slack) {
  constexpr Tolerance any{1e-9, 1e-9};
  const std::string whose = "profile " + profile.name;
  Comparison found = expected.floor ? compare(value, *expected.floor, any, "the floor of " + whose)
                                    : compare(value, expected.typical.value_or(value),
                                              {against_typical.warn * slack, against_typical.fail * slack},
                                              "what is typical of " + whose);
  if (found.status == Status::pass && value < expected.warn_below)
    found = compare(value, *expected.warn_below, {0, 2}, "the warning level of " + whose);
  found.source = expected.source;
  return found;
}

const Expectation* expectation_for(const Profile& profile, const Metric& metric, Symbol method) {
  const auto found = std::ranges::find_if(profile.expectations, [&](const Expectation& e) {
    return e.reading == metric.name && e.method == method.view();
  });
  return found == profile.expectations.end() ? nullptr : &*found;
}

Status judge_speed(const Subject& node, const Part& part, const Metric& metric, std::string_view what,
                   Verdicts& out) {
  const auto speed = speed_of(part, metric);
  if (!speed) return Status::skip;
  const std::string seen = fmt("{} at {} {}", what, figure(speed->value), metric.unit);
  const std::vector<Comparison> all = comparisons(node, part, metric, *speed);
  if (all.empty()) {
    out.pass(part, fmt("{}; not compared: no comparable {}, and no expectation for method {}", seen,
                       like_parts(part), speed->method.view()));
    return Status::pass;
  }
  const Comparison& worst = *std::ranges::max_element(all, {}, &Comparison::status);
  std::string message = fmt("{}, {}", seen, worst.text);
  if (worst.status == Status::pass) {
    out.pass(part, std::move(message)).source = worst.source;
    return Status::pass;
  }
  const std::string slowdown = slowdown_text(to_mask(part.number(metric::loaded_reasons).value_or(0)));
  if (!slowdown.empty())
    message += fmt("; {} at {:.0f} °C", slowdown, part.number(metric::loaded_temperature).value_or(0));
  if (speed->measurements > 1) message += "; measured twice";
  out.add(worst.status, part, slow_cause, action_for_slowness(worst.status), std::move(message)).source =
      worst.source;
  return worst.status;
}

}  // namespace muster::health
