// Fans, power supplies and the inlet temperature. Every limit is the sensor's own, and the grades of
// severity are those of the IPMI specification. Servers have a fan and a supply to spare, so the loss of one
// only warns.

#include <algorithm>
#include <array>

#include "health/rules/inventory.hpp"
#include "health/rules/rule.hpp"

namespace muster::health::rules {
namespace {

/// A fan module has two rotors with a sensor each, so more than this many is more than the one spare.
constexpr size_t rotors_in_a_module = 2;
/// The chips' own defaults are lower, and raise an alarm on an empty header. This is muster's own choice.
constexpr double least_chosen_minimum = 400;

constexpr std::string_view too_few = "non-redundant: insufficient";

/// The starts of the states that speak of a fault in a fan or a supply. A power unit's plain "ac lost" is not
/// among them: on a machine that is running, it tells of the last outage.
constexpr std::array<std::string_view, 17> fault_states{"failure detected",
                                                        "predictive failure",
                                                        "power supply ac lost",
                                                        "ac lost or",
                                                        "ac out-of-range",
                                                        "config error",
                                                        "install error",
                                                        "redundancy lost",
                                                        "redundancy degraded",
                                                        "non-redundant",
                                                        "transition to non-critical",
                                                        "transition to critical",
                                                        "transition to non-recoverable",
                                                        "transition to degraded",
                                                        "lower critical",
                                                        "lower non-recoverable",
                                                        "performance lags"};

bool asserts_a_fault(std::string_view states) {
  return std::ranges::any_of(split(states, ','), [](std::string_view state) {
    const auto starts = [&](std::string_view fault) { return trim(state).starts_with(fault); };
    return !state.ends_with("deasserted") && std::ranges::any_of(fault_states, starts);
  });
}

/// An empty bay or header reads so too.
bool shows_nothing(std::string_view state) {
  return state == "no reading" || state == "nothing asserted" || state == "device absent";
}

const Reading* of_sensor(const Part& host, const Metric& metric, Symbol sensor) {
  const std::vector<const Reading*> all = host.find_all(metric);
  const auto found = std::ranges::find(all, sensor, &Reading::peer);
  return found == all.end() ? nullptr : *found;
}

std::optional<double> sensor_value(const Part& host, const Metric& metric, Symbol sensor) {
  const Reading* reading = of_sensor(host, metric, sensor);
  return reading == nullptr ? std::nullopt : std::optional(reading->number());
}

bool worked_before(const Subject& node, const Reading& state) {
  return of_sensor(node.inventory.host(), *state.metric, state.peer) != nullptr;
}

void report_if_gone(const Subject& node, const Reading& state, Verdicts& out) {
  if (!worked_before(node, state)) return;
  out.warn(state.peer.str(), "gone", Action::watch,
           fmt("it worked before, and its sensor now gives '{}'; {}", state.text(), how_to_record_a_change));
}

enum class FanHealth : uint8_t { absent, sound, doubtful, dead };

FanHealth health_of_fan(const Subject& node, const Reading& reading) {
  const std::string_view state = reading.text();
  const auto speed = sensor_value(node.host, metric::fan_speed, reading.peer);
  const auto minimum = sensor_value(node.host, metric::fan_minimum, reading.peer);
  if (shows_nothing(state)) return FanHealth::absent;
  if (asserts_a_fault(state) || state == "lower non-critical")
    return speed == 0 ? FanHealth::dead : FanHealth::doubtful;
  if (speed > 0) return state == "alarm" || speed < minimum ? FanHealth::doubtful : FanHealth::sound;
  if (!speed) return FanHealth::sound;
  // A fan that stands still may be missing by design, or be resting.
  const bool should_turn =
      minimum >= least_chosen_minimum || (state == "alarm" && worked_before(node, reading));
  return should_turn ? FanHealth::dead : FanHealth::sound;
}

std::string describe_fan(const Subject& node, const Reading& reading) {
  const auto speed = sensor_value(node.host, metric::fan_speed, reading.peer);
  const auto minimum = sensor_value(node.host, metric::fan_minimum, reading.peer);
  if (!speed) return fmt("its sensor reports: {}", reading.text());
  const std::string now = *speed == 0 ? "the fan has stopped" : fmt("the fan turns at {} RPM", *speed);
  return speed < minimum ? fmt("{}; its minimum is {} RPM", now, *minimum)
                         : fmt("{}; its sensor reports: {}", now, reading.text());
}

}  // namespace

void fans(const Subject& node, Verdicts& out) {
  const std::vector<const Reading*> sensors = node.host.find_all(metric::fan_state);
  // On a board with empty headers, some chips call each of them faulty.
  const auto is_surely_dead = [&](const Reading* sensor) {
    return health_of_fan(node, *sensor) == FanHealth::dead &&
           (sensor->text().starts_with("lower") || worked_before(node, *sensor));
  };
  const bool past_the_spare =
      std::cmp_greater(std::ranges::count_if(sensors, is_surely_dead), rotors_in_a_module);
  for (const Reading* sensor : sensors) {
    const FanHealth health = health_of_fan(node, *sensor);
    const Symbol cause = health == FanHealth::dead ? "stopped" : "degraded";
    if (health == FanHealth::absent) {
      report_if_gone(node, *sensor, out);
    } else if (health == FanHealth::sound) {
      if (sensor_value(node.host, metric::fan_speed, sensor->peer) != 0) out.covered();
    } else if (contains(sensor->text(), too_few) || (past_the_spare && is_surely_dead(sensor))) {
      out.fail(sensor->peer.str(), cause, Action::drain, describe_fan(node, *sensor));
    } else {
      out.warn(sensor->peer.str(), cause, Action::watch, describe_fan(node, *sensor));
    }
  }
}

void power_supplies(const Subject& node, Verdicts& out) {
  for (const Reading* sensor : node.host.find_all(metric::supply_state)) {
    const std::string_view state = sensor->text();
    const bool overloaded = state == "upper critical" || state == "upper non-recoverable";
    if (contains(state, too_few)) {
      out.fail(sensor->peer.str(), "insufficient", Action::drain,
               fmt("too few supplies are working for full load; its sensor reports: {}", state));
    } else if (asserts_a_fault(state) || overloaded) {
      out.warn(sensor->peer.str(), "degraded", Action::watch,
               fmt("its sensor reports: {}; check the supplies and their cords", state));
    } else if (shows_nothing(state)) {
      report_if_gone(node, *sensor, out);
    } else {
      out.covered();
    }
  }
}

void inlet(const Subject& node, Verdicts& out) {
  for (const Reading* sensor : node.host.find_all(metric::inlet_state)) {
    const std::string_view state = sensor->text();
    const auto degrees = sensor_value(node.host, metric::inlet_temperature, sensor->peer);
    if (!degrees) continue;
    out.covered();
    const std::string message = fmt("the inlet is at {:.0f} °C, past its {} limit", *degrees, state);
    if (state == "upper critical" || state == "upper non-recoverable") {
      out.fail(sensor->peer.str(), "hot", Action::drain, message);
    } else if (state.starts_with("upper") || state.starts_with("lower")) {
      out.warn(sensor->peer.str(), state.starts_with("upper") ? "warm" : "cold", Action::watch, message);
    }
  }
}

}  // namespace muster::health::rules
