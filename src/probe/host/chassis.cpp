// Fans, power supplies and the inlet temperature, from hwmon. The kernel's sysfs-interface.rst describes the
// files.

#include <array>

#include "model/metrics.hpp"
#include "probe/host/pci.hpp"
#include "probe/host/sysfs.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// One sensor of a chip, such as "fan2".
struct HwmonSensor {
  Path chip;
  std::string id;

  Path file(std::string_view suffix) const { return chip / fmt("{}_{}", id, suffix); }
  bool is_raised(std::string_view suffix) const { return file(suffix).number() > 0; }
  std::string label() const { return file("label").text(); }
};

std::vector<HwmonSensor> hwmon_sensors(const Path& chip, std::string_view type) {
  std::vector<HwmonSensor> sensors;
  for (const Path& file : chip.children(type)) {
    const std::string name = file.name();
    if (name.ends_with("_input")) sensors.push_back({chip, std::string(before(name, "_"))});
  }
  return sensors;
}

/// With its place on its bus, since a machine has several like supplies, and hwmon's numbers change.
std::string hwmon_chip_name(const Path& chip) {
  const std::string name = (chip / "name").text();
  std::string place = (chip / "device").exists() ? (chip / "device").resolved().name() : "";
  if (place.starts_with(name) && !place.empty()) return place;
  return fmt("{}-{}", name, place.empty() ? chip.name() : place);
}

std::string hwmon_sensor_name(const HwmonSensor& sensor) {
  const std::string label = sensor.label();
  return printable(fmt("{}/{}", hwmon_chip_name(sensor.chip), label.empty() ? sensor.id : label), 80);
}

void read_hwmon_fan(const HwmonSensor& fan, Part& host) {
  // Nothing can be said of a speed alone, and some firmware stops every CPU to read it.
  const auto exists = [&](const char* suffix) { return fan.file(suffix).exists(); };
  if (std::ranges::none_of(std::array{"fault", "alarm", "min"}, exists) || fan.file("enable").number() == 0)
    return;
  const auto speed = fan.file("input").number();
  const bool failed = fan.is_raised("fault");
  if (!speed && !failed) return;
  const std::string name = hwmon_sensor_name(fan);
  host.add(metric::fan_speed, speed, {}, name);
  // Chips with a divisor wake up with any minimum at all.
  if (!exists("div")) host.add(metric::fan_minimum, fan.file("min").number(), {}, name);
  const char* state = fan.is_raised("alarm") || fan.is_raised("min_alarm") ? "alarm" : "ok";
  host.add_text(metric::fan_state, failed ? "failure detected" : state, name);
}

/// A voltage regulator speaks PMBus too, but has no fan.
void read_hwmon_supply(const Path& chip, Part& host) {
  const HwmonSensor input{chip, "in1"};
  if (input.label() != "vin" || !(chip / "fan1_input").exists()) return;
  const auto alarms = std::array{"alarm", "min_alarm", "lcrit_alarm", "crit_alarm"};
  if (std::ranges::none_of(alarms, [&](const char* alarm) { return input.file(alarm).number().has_value(); }))
    return;
  std::string state = "presence detected";
  const auto is_critical = [](const Path& file) {
    return file.name().ends_with("crit_alarm") && file.number() > 0;
  };
  if (std::ranges::any_of(alarms, [&](const char* alarm) { return input.is_raised(alarm); })) {
    state += ", ac lost or out-of-range";
  } else if (std::ranges::any_of(chip.children(), is_critical)) {
    state += ", failure detected";
  }
  host.add_text(metric::supply_state, state, printable(hwmon_chip_name(chip), 80));
}

void read_hwmon_inlet(const HwmonSensor& sensor, Part& host) {
  if (!names_an_inlet(sensor.label()) || sensor.is_raised("fault")) return;
  const auto now = sensor.file("input").number();
  // A limit that nobody has set reads as zero.
  const auto critical = sensor.file("crit").number();
  const auto high = sensor.file("max").number();
  if (!now) return;
  const std::string name = hwmon_sensor_name(sensor);
  host.add(metric::inlet_temperature, scaled(now, 1e-3), {}, name);
  if (critical > 0 && now >= critical) {
    host.add_text(metric::inlet_state, "upper critical", name);
  } else if (high > 0 && now >= high) {
    host.add_text(metric::inlet_state, "upper non-critical", name);
  } else if (critical > 0 || high > 0) {
    host.add_text(metric::inlet_state, "ok", name);
  }
}

}  // namespace

bool names_an_inlet(std::string_view sensor) {
  const std::string name = lower(sensor);
  return contains(name, "inlet") || contains(name, "intake") || contains(name, "ambient");
}

void probe_chassis(const Machine& machine, Reporter& out) {
  const Selection& selection = machine.request.selection;
  if (!bmc_device(machine).empty() && !is_virtual_machine(machine.root))
    out.seen.host().add(metric::bmc_present, 1);
  // A graphics card stops its own fans at rest, and reading them would wake it.
  const Strings graphics_drivers{"amdgpu", "radeon", "nouveau", "i915", "xe"};
  for (const Path& chip : machine.at("/sys/class/hwmon").children()) {
    if (contains(graphics_drivers, (chip / "name").text())) continue;
    Part& host = out.seen.host();
    if (selection.wants(check_id::host_fans)) {
      for (const HwmonSensor& fan : hwmon_sensors(chip, "fan")) read_hwmon_fan(fan, host);
    }
    if (selection.wants(check_id::host_power)) read_hwmon_supply(chip, host);
    if (selection.wants(check_id::host_inlet)) {
      for (const HwmonSensor& sensor : hwmon_sensors(chip, "temp")) read_hwmon_inlet(sensor, host);
    }
  }
}

}  // namespace muster::probe
