// Where each fact stands in nvidia-smi's report. Paths list the text's spelling and the XML's, across
// drivers.

#include "health/parsers/nvidia/smi_report.hpp"

#include <array>

#include "health/parsers/report_kind.hpp"
#include "model/gpu_facts.hpp"
#include "model/metrics.hpp"
#include "model/nvlink_domain.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

using Paths = std::initializer_list<std::string_view>;

class Fields {
 public:
  explicit Fields(const SmiFields& fields) : fields_(fields) {}

  /// The first that has a real value.
  std::string_view text(Paths paths) const {
    for (const std::string_view path : paths) {
      const auto found = fields_.find(path);
      if (found == fields_.end()) continue;
      const std::string value = lower(found->second);
      const bool missing = value.empty() || contains(value, "n/a") || contains(value, "deprecated") ||
                           contains(value, "unknown error") || contains(value, "not supported") ||
                           contains(value, "insufficient permissions") || value.starts_with("gpu ") ||
                           value == "err!";
      if (!missing) return found->second;
    }
    return {};
  }

  std::optional<double> number(Paths paths) const { return leading_number(text(paths)); }

  std::optional<double> flag(Paths paths) const {
    const std::string value = lower(text(paths));
    if (value == "yes" || value == "enabled" || value == "active") return 1;
    if (value == "no" || value == "disabled" || value == "not active") return 0;
    return std::nullopt;
  }

  std::optional<double> sum(Paths paths) const {
    std::optional<double> total;
    for (const std::string_view path : paths) {
      if (const auto value = number({path})) total = total.value_or(0) + *value;
    }
    return total;
  }

  bool any_says(std::string_view words) const {
    return std::ranges::any_of(fields_,
                               [&](const auto& field) { return contains(lower(field.second), words); });
  }

 private:
  const SmiFields& fields_;
};

void read_ecc(const Fields& in, Part& gpu) {
  gpu.add(metric::ecc_enabled, in.flag({"eccmode/current", "eccmode/currentecc"}));
  const auto uncorrected = [&](const std::string& span) {
    const std::string at = "eccerrors/" + span;
    return in.sum({at + "/dramuncorrectable", at + "/sramuncorrectable", at + "/sramuncorrectableparity",
                   at + "/sramuncorrectablesecded", at + "/doublebit/total"});
  };
  gpu.add(metric::ecc_uncorrected, uncorrected("volatile"));
  gpu.add(metric::ecc_uncorrected_lifetime, uncorrected("aggregate"));
  gpu.add(metric::ecc_corrected,
          in.sum({"eccerrors/volatile/dramcorrectable", "eccerrors/volatile/sramcorrectable",
                  "eccerrors/volatile/singlebit/total"}));
  gpu.add(metric::sram_threshold, in.flag({"eccerrors/aggregate/sramthresholdexceeded"}));

  gpu.add(metric::remap_corrected,
          in.number({"remappedrows/correctableerror", "remappedrows/remappedrowcorr"}));
  gpu.add(metric::remap_uncorrected,
          in.number({"remappedrows/uncorrectableerror", "remappedrows/remappedrowunc"}));
  gpu.add(metric::remap_pending,
          std::max({in.flag({"remappedrows/pending", "remappedrows/remappedrowpending",
                             "retiredpages/pendingpageblacklist", "retiredpages/pending",
                             "retiredpages/pendingblacklist", "retiredpages/pendingretirement"}),
                    in.flag({"eccerrors/channelrepairpending"}), in.flag({"eccerrors/tpcrepairpending"})}));
  gpu.add(metric::remap_failed,
          std::max(in.flag({"remappedrows/remappingfailureoccurred", "remappedrows/remappedrowfailure"}),
                   in.flag({"eccerrors/unrepairablememory"})));
  gpu.add(metric::retired_pages, in.sum({"retiredpages/singlebitecc", "retiredpages/doublebitecc",
                                         "retiredpages/multiplesinglebitretirement/retiredcount",
                                         "retiredpages/doublebitretirement/retiredcount"}));
}

void read_clocks(const Fields& in, Part& gpu) {
  using namespace clock_reason;
  constexpr std::array<std::pair<std::string_view, uint64_t>, 7> reasons{
      {{"idle", idle},
       {"gpuidle", idle},
       {"swpowercap", power_cap},
       {"hwslowdown", hardware_slowdown},
       {"swthermalslowdown", software_thermal},
       {"hwthermalslowdown", hardware_thermal},
       {"hwpowerbrakeslowdown", power_brake}}};
  std::optional<uint64_t> mask;
  for (const auto& [name, bit] : reasons) {
    for (const std::string_view word : {"event", "throttle"}) {
      const auto active =
          in.flag({fmt("clocks{}reasons/{}", word, name), fmt("clocks{}reasons/hwslowdown/{}", word, name),
                   fmt("clocks{0}reasons/clocks{0}reason{1}", word, name)});
      if (active) mask = mask.value_or(0) | (*active != 0 ? bit : 0);
    }
  }
  gpu.add(metric::clock_reasons, mask);
  gpu.add(metric::clock_sm, in.number({"clocks/sm", "clocks/smclock"}));
  gpu.add(metric::clock_sm_max, in.number({"maxclocks/sm", "maxclocks/smclock"}));
  const auto slowed = [&](Symbol slowdown, std::string_view in_text, std::string_view in_xml) {
    const auto microseconds =
        in.number({fmt("clockseventreasonscounters/{}", in_text),
                   fmt("clockseventreasonscounters/clockseventreasonscounters{}", in_xml)});
    if (microseconds) gpu.add(metric::slowdown_time, *microseconds / 1e6, {}, slowdown);
  };
  slowed("thermal", "swthermalslowdown", "swthermslowdown");
  slowed("hardware-thermal", "hwthermalslowdown", "hwthermslowdown");
  slowed("power-brake", "hwpowerbraking", "hwpowerbrake");
}

void read_heat_and_power(const Fields& in, Part& gpu) {
  const auto now = in.number({"temperature/gpucurrenttemp", "temperature/gputemp"});
  auto limit = in.number({"temperature/gpuslowdowntemp", "temperature/gputempslowthreshold"});
  // From Ada on, limits are margins: T.Limit is how far the GPU is below its highest operating temperature.
  const auto margin = in.number({"temperature/gputlimittemp", "temperature/gputemptlimit"});
  const auto slowdown =
      in.number({"temperature/gpuslowdowntlimittemp", "temperature/gputempslowtlimitthreshold"});
  if (!limit && now && margin) limit = *now + *margin - slowdown.value_or(0);
  gpu.add(metric::temperature, now, {}, "gpu");
  gpu.add(metric::temperature_limit, limit, {}, "gpu");
  gpu.add(metric::temperature, in.number({"temperature/memorycurrenttemp", "temperature/memorytemp"}), {},
          "memory");
  gpu.add(metric::temperature_limit,
          in.number({"temperature/memorymaxoperatingtemp", "temperature/gputempmaxmemthreshold"}), {},
          "memory");

  gpu.add(metric::power, in.number({"gpupowerreadings/powerdraw", "gpupowerreadings/averagepowerdraw",
                                    "powerreadings/powerdraw"}));
  gpu.add(metric::power_limit, in.number({"gpupowerreadings/currentpowerlimit",
                                          "powerreadings/enforcedpowerlimit", "powerreadings/powerlimit"}));
  gpu.add(metric::power_limit_default,
          in.number({"gpupowerreadings/defaultpowerlimit", "powerreadings/defaultpowerlimit"}));
}

void read_links(const Fields& in, Part& gpu) {
  gpu.add(metric::pcie_width,
          in.number({"pci/gpulinkinfo/linkwidth/current", "pci/pcigpulinkinfo/linkwidths/currentlinkwidth"}));
  gpu.add(metric::pcie_width_max,
          in.number({"pci/gpulinkinfo/linkwidth/max", "pci/pcigpulinkinfo/linkwidths/maxlinkwidth"}));
  gpu.add(metric::pcie_speed, pcie_speed_of(in.number({"pci/gpulinkinfo/pciegeneration/current",
                                                       "pci/pcigpulinkinfo/pciegen/currentlinkgen"})));
  gpu.add(metric::pcie_replays, in.number({"pci/replayssincereset", "pci/replaycounter"}));
  if (in.flag({"gpuc2cmode", "c2cmode"}) == 1) gpu.add(metric::gpu_chip_to_chip, 1);
  if (smi_key(in.text({"gpuvirtualizationmode/virtualizationmode"})) == "passthrough")
    gpu.add(metric::gpu_passed_through, 1);
  gpu.add_text(metric::fabric_state, lower(in.text({"fabric/state"})));
  gpu.add_text(metric::fabric_status, lower(in.text({"fabric/status"})));
}

void read_nvlink_domain(const Fields& in, Part& gpu) {
  if (gpu.text(metric::fabric_state) != "completed") return;
  gpu.add_text(metric::fabric_cluster, lower(in.text({"fabric/clusteruuid"})));
  gpu.add_text(metric::fabric_clique, before(in.text({"fabric/cliqueid"}), " "));
  gpu.add_text(metric::fabric_chassis, in.text({"platforminfo/chassisserialnumber"}));
  const auto health = [&](const std::string& name) { return lower(in.text({"fabric/health/" + name})); };
  const auto is = [&](const std::string& name, std::string_view bad) {
    return health(name).empty() ? std::nullopt : std::optional(health(name) == bad || health(name) == "true");
  };
  add_fabric_health({{fabric_health::degraded, is("bandwidth", "degraded")},
                     {fabric_health::rerouting, is("routerecoveryinprogress", "true")},
                     {fabric_health::unhealthy_route, is("routeunhealthy", "true")},
                     {fabric_health::timeout_recovery, is("accesstimeoutrecovery", "true")},
                     {fabric_health::unhealthy, is("summary", "unhealthy")},
                     {fabric_health::limited, is("summary", "limited capacity")}},
                    gpu);
  if (const std::string wrong = health("incorrectconfiguration"); wrong != "none" && wrong != "false")
    gpu.add_text(metric::fabric_misconfiguration, wrong);
}

void read_state(const Fields& in, Part& gpu) {
  const std::string action = lower(in.text({"gpurecoveryaction"}));
  if (contains(action, "reboot")) {
    gpu.add_text(metric::gpu_recovery, "reboot");
  } else if (contains(action, "imex")) {
    gpu.add_text(metric::gpu_recovery, "imex");
  } else if ((!action.empty() && action != "none") || in.any_says("requires reset") ||
             in.flag({"gpuresetstatus/resetrequired"}) == 1 ||
             in.flag({"gpuresetstatus/drainandresetrecommended"}) == 1) {
    gpu.add_text(metric::gpu_recovery, "reset");
  } else {
    gpu.add_text(metric::gpu_recovery, action);
  }
  if (in.any_says("gpu is lost")) gpu.add(metric::gpu_lost, 1);
  if (in.any_says("corrupted inforom") || in.any_says("inforom is corrupted"))
    gpu.add(metric::inforom_corrupt, 1);
  // Healthy GPUs say "Unknown Error" of some fields, such as the addressing mode; not of their temperature.
  if (in.any_says("unknown error") && !in.number({"temperature/gpucurrenttemp", "temperature/gputemp"})) {
    gpu.add_text(metric::gpu_error, "nvidia-smi says Unknown Error and gives no temperature");
  }
  gpu.add(metric::persistence_mode, in.flag({"persistencemode"}));
  gpu.add(metric::mig_enabled, in.flag({"migmode/current", "migmode/currentmig"}));
  gpu.add(metric::mig_pending, in.flag({"migmode/pending", "migmode/pendingmig"}));
  gpu.add(metric::gpu_memory_total, in.number({"fbmemoryusage/total"}));
  gpu.add(metric::gpu_memory_used, in.number({"fbmemoryusage/used"}));
  gpu.add(metric::gpu_utilisation, in.number({"utilization/gpu", "utilization/gpuutil"}));
}

/// A check that finds nothing to go by must say so.
void note_gaps(const Part& gpu, Observations& observed) {
  const auto absent = [&](const Metric& metric, std::string_view check) {
    if (gpu.find(metric) != nullptr) return 0;
    observed.add_gap(check, GapReason::unsupported, "the report has no value for it", gpu.label);
    return 1;
  };
  absent(metric::ecc_enabled, check_id::gpu_ecc);
  absent(metric::remap_pending, check_id::gpu_remap);
  const int missing = absent(metric::clock_reasons, check_id::gpu_throttle) +
                      absent(metric::temperature, check_id::gpu_temperature);
  const bool faulty = gpu.flag(metric::gpu_lost) || gpu.find(metric::gpu_error) != nullptr;
  if ((missing == 2 || gpu.text(metric::gpu_model).empty()) && !faulty) {
    observed.add_gap(check_id::gpu_driver, GapReason::failed,
                     "the report holds too little to judge by; save all of `nvidia-smi -q`", gpu.label);
  }
}

}  // namespace

std::string smi_key(std::string_view name) {
  std::string key = lower(name.substr(0, 200));
  std::erase_if(key, [](char c) { return !is_letter(c) && !is_digit(c); });
  return key;
}

void describe_gpu(const SmiGpu& source, Part& gpu) {
  const Fields in(source.fields);
  gpu.identity = in.text({"gpuuuid", "uuid"});
  gpu.add(metric::gpu_shown, 1);
  gpu.add_text(metric::gpu_vendor, "nvidia");
  gpu.add_text(metric::pci_address, source.address);
  gpu.add_text(metric::gpu_model, in.text({"productname"}));
  gpu.add_text(metric::gpu_serial, in.text({"serialnumber", "serial"}));
  gpu.add_text(metric::gpu_vbios, in.text({"vbiosversion"}));
  for (const auto read :
       {read_state, read_ecc, read_clocks, read_heat_and_power, read_links, read_nvlink_domain})
    read(in, gpu);
}

Observations observations_of(const SmiReport& report) {
  if (report.gpus.empty()) throw InputError("it is truncated: this nvidia-smi report describes no GPU");
  if (report.gpus.size() > most_gpus_in_a_report) throw InputError("it describes more than 256 GPUs");
  Observations observed;
  const Fields head(report.fields);
  observed.host().add_text(metric::driver_version, head.text({"driverversion"}), "nvidia");
  observed.host().add_text(metric::driver_cuda, head.text({"cudaversion"}));
  const auto count = static_cast<double>(report.gpus.size());
  const double attached = head.number({"attachedgpus"}).value_or(count);
  observed.host().add(metric::driver_gpus, attached);
  if (attached > count) {
    observed.add_gap(
        check_id::gpu_count, GapReason::failed,
        fmt("the report describes {} of {} GPUs: it is truncated, or was made with -i", count, attached));
  }

  for (const SmiGpu& source : report.gpus) {
    if (observed.find(PartKind::gpu, source.address) != nullptr) {
      throw InputError(fmt("it describes GPU {} twice; give each report a file of its own", source.address));
    }
    Part& gpu = observed.part(PartKind::gpu, source.address);
    // nvidia-smi's own numbering is known only when it listed every GPU.
    gpu.label = attached > count ? source.address : fmt("gpu{}", &source - report.gpus.data());
    describe_gpu(source, gpu);
    note_gaps(gpu, observed);
  }
  return observed;
}

}  // namespace muster::health
