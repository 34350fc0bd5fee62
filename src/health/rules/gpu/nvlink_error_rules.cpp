// The error counters of NVLinks and C2C links, and the NVSwitches' own view of their links. The limits are
// those of DCGM's health watch (DcgmHealthWatch.cpp and DcgmGPUHardwareLimits.h).

#include <algorithm>
#include <array>
#include <limits>

#include "health/rules/rule.hpp"
#include "util/clock.hpp"

namespace muster::health::rules {
namespace {

struct LinkCounter {
  const Metric& metric;
  const char* cause;
  const char* noun;
  /// The rises within a minute that warn and fail.
  double warn;
  double fail;
};

/// 100 a second.
constexpr double most_crc_errors = 6000;
/// DCGM fails at the first. muster waits for a second, so that one stray error drains no node.
constexpr double most_link_errors = 2;
constexpr double never = std::numeric_limits<double>::infinity();

/// DCGM has no limit for C2C links, whose errors are corrected by a replay. They warn where an NVLink fails.
constexpr std::array<LinkCounter, 7> link_counters{{
    {metric::nvlink_crc_errors, "crc", "NVLink CRC errors", 1, most_crc_errors},
    {metric::nvlink_replays, "replays", "NVLink replays", 1, most_link_errors},
    {metric::nvlink_symbol_errors, "symbols", "NVLink symbol errors", 1, most_link_errors},
    {metric::nvlink_receive_errors, "receive", "NVLink receive errors", 1, most_link_errors},
    // nvlink.links warns of any recovery.
    {metric::nvlink_recoveries, "recoveries", "NVLink recoveries", never, most_link_errors},
    {metric::c2c_crc_errors, "c2c-crc", "C2C CRC errors", most_crc_errors, never},
    {metric::c2c_replays, "c2c-replays", "C2C replays", most_crc_errors, never},
}};

constexpr double most_effective_ber = 1e-12;

void judge_link_counter(const Subject& node, const Part& gpu, const LinkCounter& counter, Verdicts& out) {
  if (gpu.number(counter.metric)) out.covered();
  const Rise rise = node.rise(gpu, counter.metric).value_or(Rise{});
  const double per_minute = rise.amount / std::max(rise.seconds / 60, 1.0);
  if (per_minute < std::min(counter.warn, counter.fail)) return;
  const bool bad = per_minute >= counter.fail;
  out.add(bad ? Status::fail : Status::warn, gpu, counter.cause, bad ? Action::reset : Action::watch,
          fmt("{} rose by {} in {}", counter.noun, rise.amount, duration_text(Seconds(rise.seconds))));
}

void judge_bit_errors(const Part& gpu, Verdicts& out) {
  const auto effective = gpu.number(metric::nvlink_effective_ber);
  const auto symbol = gpu.number(metric::nvlink_symbol_ber);
  if (effective || symbol) out.covered();
  if (effective > most_effective_ber) {
    out.fail(gpu, "effective-ber", Action::reset,
             fmt("its NVLinks' effective bit error rate is {:.2g}; the limit is {:.0g}", *effective,
                 most_effective_ber));
  } else if (symbol > 0) {
    // One error keeps this above zero until the next reset, so only a rise of the count fails.
    out.warn(gpu, "symbol-ber", Action::watch,
             fmt("its NVLinks have had errors that could not be corrected: a symbol bit error rate of {:.2g}",
                 *symbol));
  }
}

}  // namespace

void nvlink_counters(const Subject& node, Verdicts& out) {
  for (const Part* gpu : node.gpus) {
    for (const LinkCounter& counter : link_counters) judge_link_counter(node, *gpu, counter, out);
    judge_bit_errors(*gpu, out);
  }
}

void nvswitch_links(const Subject& node, Verdicts& out) {
  // A port that is off may lead nowhere by design. If it leads to a GPU, nvlink.links reports it.
  if (node.host.flag(metric::nvswitch_links_up)) out.covered();
  for (const Reading* failed : node.host.find_all(metric::nvswitch_links_failed)) {
    out.fail({}, "link-error", Action::reboot,
             fmt("NVSwitch {} has links in an error state (ports {})", failed->peer.view(), failed->text()));
  }
}

}  // namespace muster::health::rules
