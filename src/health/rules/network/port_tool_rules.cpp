// What only other tools' output says of a port: mlxlink, iblinkinfo and perftest.

#include <algorithm>
#include <array>

#include "health/rules/rule.hpp"
#include "health/rules/speed.hpp"
#include "model/tool_metrics.hpp"

namespace muster::health::rules {
namespace {

/// The default threshold of ibdiagnet's BER test.
constexpr double worst_link_ber = 1e-12;
/// The status opcodes of mstflint's register PDDR for no issue, a diagnosis in progress, and no information.
constexpr std::array harmless_opcodes{0.0, 128.0, 1023.0};
/// Those for bad signal integrity, a degraded speed, and a bit error rate that misses its criteria.
constexpr std::array failing_opcodes{15.0, 17.0, 42.0, 48.0, 49.0, 52.0, 34.0, 35.0, 70.0};
/// Those for a port that was closed by a command, and one without a cable.
constexpr std::array unused_port_opcodes{1.0, 1024.0};

/// Smaller messages are bound by their rate, not by the link. This is perftest's default size.
constexpr double saturating_message = 65536;
/// Azure's floor is 95% of the port's rate, but a slot or a single queue pair may hold a sound link to less.
/// These are muster's own choice.
constexpr Tolerance against_link_rate{0.25, 0.55};
/// Less than the slowest InfiniBand link, 4x SDR, carries.
constexpr double slowest_rdma_rate = 7;

/// What is left after correction. ibdiagnet's manual names symbol errors from HDR on, and effective ones
/// before.
const Reading* residual_ber(const Part& port) {
  const Reading* found = nullptr;
  for (const Reading* ber : port.find_all(metric::link_ber)) {
    if (ber->peer.view() == "symbol" || (found == nullptr && ber->peer.view() == "effective")) found = ber;
  }
  return found;
}

void judge_signal(const Part& port, Verdicts& out) {
  const std::string_view advice = port.text(metric::link_advice);
  const auto opcode = port.number(metric::link_opcode);
  const Reading* ber = residual_ber(port);
  const std::string rate =
      ber == nullptr ? "" : fmt("its {} bit error rate is {:.0e}", ber->peer.view(), ber->number());
  const std::string said =
      fmt("the link is up, but its firmware reports: {}{}{}", advice, ber == nullptr ? "" : "; ", rate);
  if ((opcode && std::ranges::count(failing_opcodes, *opcode) > 0) || contains(lower(advice), "bad signal")) {
    out.fail(port, "signal", Action::reseat, said);
  } else if (ber != nullptr && ber->number() > worst_link_ber) {
    out.fail(port, "bit-errors", Action::reseat, fmt("{}, above the limit of {:.0e}", rate, worst_link_ber));
  } else if (opcode && std::ranges::count(harmless_opcodes, *opcode) == 0) {
    out.warn(port, "advice", Action::watch, said);
  }
}

void judge_lanes(const Part& port, Verdicts& out) {
  const auto width = port.number(metric::link_width);
  const auto possible_width = port.number(metric::link_width_possible);
  const auto lane = port.number(metric::lane_rate);
  const auto possible_lane = port.number(metric::lane_rate_possible);
  if (width && possible_width && *width < *possible_width) {
    out.fail(port, "narrow", Action::reseat,
             fmt("the link has {} of the {} lanes that both its ends have", *width, *possible_width));
  } else if (lane && possible_lane && *lane < *possible_lane) {
    // The switch may be of the previous generation, but hardly of one that is three older.
    const bool is_far_below = *lane * 4 < *possible_lane;
    out.add(is_far_below ? Status::fail : Status::warn, port, slow_cause, Action::reseat,
            fmt("its lanes run at {} Gb/s, though the port and its cable allow {}", *lane, *possible_lane));
  } else if (width == 1 && lane && *lane <= 100) {
    // Only XDR has links of one lane by design.
    out.warn(port, "narrow", Action::reseat, "the link has only one lane");
  }
}

/// With the port's own rate or the profile's if known, and else with the same test's best result.
std::optional<Comparison> compare_rate(const Subject& node, const Part& port, const Reading& rate) {
  const auto link = port.number(metric::port_rate) ? port.number(metric::port_rate) : node.profile.rdma_rate;
  if (link > 0) return compare(rate.number(), link.value_or(0), against_link_rate, "the link's rate");
  if (rate.number() < slowest_rdma_rate)
    return Comparison{Status::warn, "less than the slowest InfiniBand link carries", {}};
  std::optional<Comparison> found;
  double best = rate.number();
  for (const Part& other : node.observed.parts) {
    for (const Reading& theirs : other.readings) {
      if (&other == &port || !theirs.is(metric::perftest_rate) || theirs.method != rate.method ||
          theirs.number() <= best)
        continue;
      best = theirs.number();
      // An adapter for storage may have half the rate of the others.
      found = compare(rate.number(), best, against_link_rate, other.name());
    }
  }
  return found;
}

void judge_rate(const Subject& node, const Part& port, const Reading& rate, double bytes, Verdicts& out) {
  const std::string seen = fmt("{} at {} Gb/s", rate.method.view(), figure(rate.number()));
  if (bytes < saturating_message && rate.number() > 0) {
    out.pass(port, fmt("{}; not compared, since messages of {} bytes do not fill a link", seen, bytes));
  } else if (const auto found = compare_rate(node, port, rate); !found) {
    out.pass(port, seen + "; not compared with the link's rate, which `ibstat` in the same file would give");
  } else if (found->status == Status::pass) {
    out.pass(port, fmt("{}, {}", seen, found->text));
  } else {
    out.add(found->status, port, slow_cause, action_for_slowness(found->status),
            fmt("{}, {}", seen, found->text));
  }
}

}  // namespace

void port_link(const Subject& node, Verdicts& out) {
  const std::vector<const Part*> ports = node.observed.all(PartKind::rdma_port);
  const bool some_are_active =
      std::ranges::any_of(ports, [](const Part* port) { return port->text(metric::link_state) == "active"; });
  for (const Part* port : ports) {
    const std::string_view state = port->text(metric::link_state);
    const std::string_view advice = port->text(metric::link_advice);
    if (state == "initialize" || state == "armed") {
      out.fail(port, "no-subnet-manager", Action::drain,
               fmt("the link is up but its state is {}: no subnet manager has configured it", state));
    } else if (!state.empty() && state != "active") {
      // Whoever lists all the ports of a machine lists the unused ones too.
      const bool may_be_unused =
          some_are_active && std::ranges::count(unused_port_opcodes, port->number(metric::link_opcode)) > 0;
      out.add(may_be_unused ? Status::warn : Status::fail, port, "down", Action::reseat,
              fmt("the link is not active ({}){}{}", state,
                  advice.empty() ? "" : "; its firmware reports: ", advice));
    } else {
      if (!state.empty() && !advice.empty()) out.covered();
      judge_signal(*port, out);
      judge_lanes(*port, out);
    }
  }
}

void perftest(const Subject& node, Verdicts& out) {
  for (const Part* port : node.observed.all(PartKind::rdma_port)) {
    // Each rate follows the size of its messages.
    double bytes = 0;
    for (const Reading& reading : port->readings) {
      if (reading.is(metric::perftest_message)) {
        bytes = reading.number();
      } else if (reading.is(metric::perftest_rate)) {
        judge_rate(node, *port, reading, bytes, out);
      } else if (reading.is(metric::perftest_latency)) {
        out.pass(port, fmt("{} at {} µs; not compared", reading.method.view(), figure(reading.number())));
      } else if (reading.is(metric::perftest_fault) && reading.peer.view() == "memory") {
        out.fail(port, "memory-refused", Action::configure,
                 fmt("{}; for GPU memory, look at nvidia-peermem, ACS and the IOMMU at both ends",
                     reading.text()));
      } else if (reading.is(metric::perftest_fault)) {
        out.fail(port, "fault", Action::retest,
                 fmt("{}; either end, or the path between them, is at fault", reading.text()));
      }
    }
  }
}

}  // namespace muster::health::rules
