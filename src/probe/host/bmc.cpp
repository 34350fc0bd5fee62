// Fans, power supplies and the inlet temperature, from this machine's own BMC through ipmitool.

#include <unistd.h>

#include <array>
#include <cstdio>
#include <map>

#include "model/metrics.hpp"
#include "probe/probes.hpp"
#include "util/format.hpp"
#include "util/process.hpp"

namespace muster::probe {
namespace {

/// IPMI's sensor types, by the names that `ipmitool sdr type` takes.
struct SensorType {
  const char* name;
  CheckId check;
  const Metric* state;
  /// Its reading, if it is in this unit.
  const Metric* reading = nullptr;
  std::string_view unit;
};

constexpr std::array sensor_types{
    SensorType{"Fan", check_id::host_fans, &metric::fan_state, &metric::fan_speed, "RPM"},
    SensorType{"Power Supply", check_id::host_power, &metric::supply_state},
    SensorType{"Power Unit", check_id::host_power, &metric::supply_state},
    SensorType{"Temperature", check_id::host_inlet, &metric::inlet_state, &metric::inlet_temperature,
               "degrees C"},
};

/// A line such as "Fan1A | 30h | ok | 7.1 | 5040 RPM".
struct SensorLine {
  std::string_view name;
  std::string_view number;
  std::string_view status;
  std::string_view entity;
  /// A reading with its unit, the states that are asserted, or both.
  std::string_view value;

  /// By the IPMI specification's table of entities, where 55 and 64 are both "air inlet".
  bool is_inlet() const {
    return entity.starts_with("55.") || entity.starts_with("64.") || names_an_inlet(name);
  }
  bool has_reading() const { return leading_number(value) && !value.starts_with("240VA"); }
};

std::vector<SensorLine> sensor_lines(std::string_view text) {
  constexpr size_t most_sensors = 1024;
  std::vector<SensorLine> lines;
  for (const std::string_view line : split(text, '\n')) {
    const auto cells = split(line, '|');
    if (cells.size() == 5 && trim(cells[1]).ends_with('h') && lines.size() < most_sensors)
      lines.push_back({trim(cells[0]), trim(cells[1]), trim(cells[2]), trim(cells[3]), trim(cells[4])});
  }
  return lines;
}

std::string state_in(const SensorLine& line) {
  static const std::map<std::string_view, const char*> thresholds{
      {"lnc", "lower non-critical"}, {"lcr", "lower critical"}, {"lnr", "lower non-recoverable"},
      {"unc", "upper non-critical"}, {"ucr", "upper critical"}, {"unr", "upper non-recoverable"}};
  if (const auto crossed = thresholds.find(line.status); crossed != thresholds.end()) return crossed->second;
  if (line.status != "ok") return "no reading";
  const std::string_view asserted = line.has_reading() ? after(line.value, ", ") : line.value;
  if (!asserted.empty()) return lower(printable(asserted, 300));
  return line.has_reading() ? "ok" : "nothing asserted";
}

class Ipmitool {
 public:
  explicit Ipmitool(const Machine& machine)
      : machine_(machine), deadline_(steady_now() + (0.9 * machine.request.bmc_timeout())) {}

  /// Finds out whether the BMC answers, and readies the list of its sensors.
  Expected<> connect() {
    const auto identity = ask({"mc", "info"}, machine_.request.timeout / 2);
    if (!identity) return as_error(identity.error());
    // Listing the sensors takes a BMC far longer than reading them. The list is kept until the next boot,
    // under a name that changes with the BMC's firmware.
    const Path folder = machine_.at("/run");
    const Path list = folder / fmt("muster-sdr-{:016x}", std::hash<std::string>()(*identity));
    if (!list.exists() && access(folder.str().c_str(), W_OK) == 0) {
      const std::string draft = fmt("{}.{}", list.str(), getpid());
      const auto dumped = ask({"sdr", "dump", draft});
      if (!dumped || std::rename(draft.c_str(), list.str().c_str()) != 0) std::remove(draft.c_str());
      if (!dumped) return as_error(dumped.error());
    }
    if (list.exists()) options_ = {"-S", list.str()};
    return {};
  }

  Expected<std::string> ask(const Strings& arguments, std::optional<Seconds> timeout = {}) const {
    const Seconds left = std::max<Seconds>(deadline_ - steady_now(), 1ms);
    const auto done = run_program(Strings{"ipmitool"} + options_ + arguments, timeout.value_or(left));
    if (!done && done.error().absent()) return as_error("ipmitool is not installed");
    if (!ran_ok(done)) return as_error(fmt("ipmitool {}: {}", join(arguments, " "), failure_of(done)));
    return done->output;
  }

 private:
  const Machine& machine_;
  Instant deadline_;
  Strings options_;
};

/// A BMC that is slow or silent says nothing against the machine, so it leaves a skip that is listed.
void read_bmc(const Machine& machine, Reporter& out) {
  const std::string device = bmc_device(machine);
  const bool allowed = access(machine.at(device).str().c_str(), R_OK | W_OK) == 0;
  Ipmitool ipmitool(machine);
  const Expected<> ready = allowed ? ipmitool.connect() : as_error(fmt("only root may open {}", device));
  for (const SensorType& type : sensor_types) {
    if (!machine.request.selection.wants(type.check)) continue;
    const auto listed = ready ? ipmitool.ask({"sdr", "type", type.name}) : as_error(ready.error());
    if (listed) {
      read_bmc_sensors(type.name, *listed, out.seen.host());
    } else {
      out.seen.add_gap(type.check, allowed ? GapReason::unavailable : GapReason::denied,
                       "its sensors were not read: " + listed.error(), "BMC");
    }
  }
}

}  // namespace

std::string bmc_device(const Machine& machine) {
  // The places where ipmitool looks.
  for (const char* device : {"/dev/ipmi0", "/dev/ipmi/0", "/dev/ipmidev/0"}) {
    if (machine.live && machine.at(device).exists()) return device;
  }
  return "";
}

void read_bmc_sensors(std::string_view type_name, std::string_view text, Part& host) {
  const auto* const type = std::ranges::find(sensor_types, type_name, &SensorType::name);
  if (type == sensor_types.end()) return;
  const std::vector<SensorLine> lines = sensor_lines(text);
  for (const SensorLine& line : lines) {
    if (type->state == &metric::inlet_state && !line.is_inlet()) continue;
    // Dell calls the sensor of every supply "Status".
    const bool ambiguous = std::ranges::count(lines, line.name, &SensorLine::name) > 1;
    const std::string name =
        printable(ambiguous ? fmt("{} ({})", line.name, line.number) : std::string(line.name), 80);
    host.add_text(*type->state, state_in(line), name);
    if (type->reading != nullptr && before(line.value, ", ").ends_with(type->unit))
      host.add(*type->reading, leading_number(line.value), {}, name);
  }
}

ProbeJobs bmc_jobs(const Machine& machine) {
  const auto is_wanted = [&](const SensorType& type) { return machine.request.selection.wants(type.check); };
  const auto* const first = std::ranges::find_if(sensor_types, is_wanted);
  if (first == sensor_types.end() || bmc_device(machine).empty()) return {};
  return {{"the BMC probe", first->check, "BMC", machine.request.bmc_timeout(),
           [machine](Reporter& out) { read_bmc(machine, out); }}};
}

}  // namespace muster::probe
