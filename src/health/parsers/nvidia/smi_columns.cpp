// The columns that `nvidia-smi --help-query-gpu` lists.

#include "health/parsers/nvidia/smi_report.hpp"
#include "util/format.hpp"
#include "util/text.hpp"

namespace muster::health {
namespace {

/// Where each column's fact stands in `nvidia-smi -q`, as smi_report.cpp looks for it.
const std::map<std::string_view, std::string_view>& smi_columns() {
  static const std::map<std::string_view, std::string_view> table{
      {"index", "index"},
      {"count", "count"},
      {"driver_version", "driver"},
      {"pci.bus_id", "address"},
      {"gpu_bus_id", "address"},
      {"name", "productname"},
      {"gpu_name", "productname"},
      {"uuid", "gpuuuid"},
      {"gpu_uuid", "gpuuuid"},
      {"serial", "serialnumber"},
      {"gpu_serial", "serialnumber"},
      {"vbios_version", "vbiosversion"},
      {"persistence_mode", "persistencemode"},
      {"gpu_recovery_action", "gpurecoveryaction"},
      {"reset_status.reset_required", "gpuresetstatus/resetrequired"},
      {"reset_status.drain_and_reset_recommended", "gpuresetstatus/drainandresetrecommended"},
      {"pcie.link.gen.current", "pci/gpulinkinfo/pciegeneration/current"},
      {"pcie.link.gen.gpucurrent", "pci/gpulinkinfo/pciegeneration/current"},
      {"pcie.link.width.current", "pci/gpulinkinfo/linkwidth/current"},
      {"pcie.link.width.max", "pci/gpulinkinfo/linkwidth/max"},
      {"c2c.mode", "c2cmode"},
      {"clocks_event_reasons.active", "clockseventreasons/active"},
      {"clocks_event_reasons.gpu_idle", "clockseventreasons/idle"},
      {"clocks_event_reasons.sw_power_cap", "clockseventreasons/swpowercap"},
      {"clocks_event_reasons.hw_slowdown", "clockseventreasons/hwslowdown"},
      {"clocks_event_reasons.hw_thermal_slowdown", "clockseventreasons/hwthermalslowdown"},
      {"clocks_event_reasons.hw_power_brake_slowdown", "clockseventreasons/hwpowerbrakeslowdown"},
      {"clocks_event_reasons.sw_thermal_slowdown", "clockseventreasons/swthermalslowdown"},
      {"clocks_event_reasons_counters.sw_thermal_slowdown", "clockseventreasonscounters/swthermalslowdown"},
      {"clocks_event_reasons_counters.hw_thermal_slowdown", "clockseventreasonscounters/hwthermalslowdown"},
      {"clocks_event_reasons_counters.hw_power_brake_slowdown", "clockseventreasonscounters/hwpowerbraking"},
      {"clocks.current.sm", "clocks/sm"},
      {"clocks.sm", "clocks/sm"},
      {"clocks.max.sm", "maxclocks/sm"},
      {"memory.total", "fbmemoryusage/total"},
      {"memory.used", "fbmemoryusage/used"},
      {"utilization.gpu", "utilization/gpu"},
      {"ecc.mode.current", "eccmode/current"},
      {"ecc.errors.uncorrected.aggregate.sram.thresholdexceeded",
       "eccerrors/aggregate/sramthresholdexceeded"},
      {"retired_pages.single_bit_ecc.count", "retiredpages/singlebitecc"},
      {"retired_pages.sbe", "retiredpages/singlebitecc"},
      {"retired_pages.double_bit.count", "retiredpages/doublebitecc"},
      {"retired_pages.dbe", "retiredpages/doublebitecc"},
      {"retired_pages.pending", "retiredpages/pending"},
      {"remapped_rows.correctable", "remappedrows/correctableerror"},
      {"remapped_rows.uncorrectable", "remappedrows/uncorrectableerror"},
      {"remapped_rows.pending", "remappedrows/pending"},
      {"remapped_rows.failure", "remappedrows/remappingfailureoccurred"},
      {"temperature.gpu", "temperature/gpucurrenttemp"},
      {"temperature.gpu.tlimit", "temperature/gputlimittemp"},
      {"temperature.memory", "temperature/memorycurrenttemp"},
      {"power.draw", "gpupowerreadings/powerdraw"},
      {"power.draw.average", "gpupowerreadings/averagepowerdraw"},
      {"power.limit", "powerreadings/powerlimit"},
      {"enforced.power.limit", "powerreadings/enforcedpowerlimit"},
      {"power.default_limit", "powerreadings/defaultpowerlimit"},
      {"mig.mode.current", "migmode/current"},
      {"mig.mode.pending", "migmode/pending"},
      {"fabric.state", "fabric/state"},
      {"fabric.status", "fabric/status"},
      {"fabric.cliqueid", "fabric/cliqueid"},
      {"fabric.clusteruuid", "fabric/clusteruuid"},
      {"fabric.health.summary", "fabric/health/summary"},
      {"fabric.health.bandwidth", "fabric/health/bandwidth"},
      {"fabric.health.route_recovery_in_progress", "fabric/health/routerecoveryinprogress"},
      {"fabric.health.route_unhealthy", "fabric/health/routeunhealthy"},
      {"fabric.health.access_timeout_recovery", "fabric/health/accesstimeoutrecovery"},
      {"fabric.health.incorrect_configuration", "fabric/health/incorrectconfiguration"},
      {"platform.chassis_serial_number", "platforminfo/chassisserialnumber"},
  };
  return table;
}

}  // namespace

std::string smi_path_of_column(std::string name) {
  constexpr std::string_view older = "clocks_throttle_";
  if (name.starts_with(older)) name.replace(0, older.size(), "clocks_event_");
  if (const auto found = smi_columns().find(name); found != smi_columns().end())
    return std::string(found->second);
  const auto parts = split(name, '.');
  if (parts.size() < 5 || !name.starts_with("ecc.errors.")) return "";
  return fmt("eccerrors/{}/{}/total", parts[3], parts[2] == "corrected" ? "singlebit" : "doublebit");
}

}  // namespace muster::health
