// Where each fact stands in the reports of rocm-smi and amd-smi. Both have renamed keys between releases, so
// each value has several.

#include "health/parsers/amd/amd_report.hpp"

#include <nlohmann/json.hpp>

#include "health/parsers/report_kind.hpp"
#include "health/parsers/report_merge.hpp"
#include "model/amd_facts.hpp"
#include "model/metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {

using Keys = AmdValues::Keys;

constexpr size_t longest_amd_path = 200;

void read_identity(const AmdValues& in, Part& gpu) {
  gpu.identity = after(lower(in.text({"unique id", "asic/asic_serial"})), "0x");
  gpu.add(metric::gpu_shown, 1);
  gpu.add_text(metric::gpu_vendor, "amd");
  gpu.add_text(metric::pci_address, pci_address(gpu.key));
  const auto id = parse_integer(after(in.text({"device id", "gpu id", "asic/device_id"}), "0x"), 16);
  std::string product = in.text({"card series", "device name", "asic/market_name"});
  // Without a database of names, the tools print an id.
  if (product.starts_with("0x")) product.clear();
  gpu.add_text(metric::gpu_model,
               id ? amd_model(*id, lower(in.text({"device rev", "asic/rev_id"})), product) : product);
  gpu.add_text(metric::gpu_serial, in.text({"serial number", "board/product_serial"}));
  gpu.add_text(metric::gpu_vbios, in.text({"vbios version", "vbios/part_number", "ifwi/part_number"}));
  gpu.add_text(metric::gpu_architecture, in.text({"gfx version", "asic/target_graphics_version"}));
}

void read_load(const AmdValues& in, Part& gpu) {
  gpu.add(metric::gpu_memory_total, in.mebibytes({"vram total memory (b)", "mem_usage/total_vram"}));
  gpu.add(metric::gpu_memory_used, in.mebibytes({"vram total used memory (b)", "mem_usage/used_vram"}));
  gpu.add(metric::gpu_memory_visible,
          in.mebibytes({"vis_vram total memory (b)", "mem_usage/total_visible_vram"}));
  gpu.add(metric::gpu_utilisation, in.number({"gpu use (%)", "usage/gfx_activity"}));
  gpu.add(metric::power,
          in.number({"average graphics package power (w)", "current socket graphics package power (w)",
                     "power/socket_power", "power/average_socket_power"}));
  gpu.add(metric::power_limit, in.number({"max graphics package power (w)", "limit/socket_power",
                                          "limit/ppt0/socket_power_limit"}));
  const auto sensor = [&](Symbol name, Keys now, const char* limit) {
    gpu.add(metric::temperature, in.number(now), {}, name);
    gpu.add(metric::temperature_limit, in.number({limit}), {}, name);
  };
  sensor("gpu", {"temperature (sensor edge) (c)", "temperature/edge"}, "limit/slowdown_edge_temperature");
  sensor("junction", {"temperature (sensor junction) (c)", "temperature/hotspot"},
         "limit/slowdown_hotspot_temperature");
  sensor("memory", {"temperature (sensor memory) (c)", "temperature/mem"}, "limit/slowdown_vram_temperature");
}

void read_errors(const AmdValues& in, Part& gpu) {
  // A report may have the totals, the blocks or both.
  const auto count_of_kind = [&](const std::string& kind) {
    return std::max(in.number({("ecc/total_" + kind + "_count").c_str(), ("ecc/total_" + kind).c_str(),
                               ("ecc/" + kind).c_str()}),
                    in.sum("ecc_blocks/", "/" + kind + "_count"));
  };
  gpu.add(metric::ecc_corrected, count_of_kind("correctable"));
  gpu.add(metric::ecc_deferred, count_of_kind("deferred"));
  // A card without ECC has totals of zero too, but no blocks.
  const auto uncorrected = count_of_kind("uncorrectable");
  const bool has_ecc =
      in.number({"ecc_blocks/umc/uncorrectable_count", "ecc/cache_uncorrectable_count"}).has_value();
  if (has_ecc || uncorrected > 0) gpu.add(metric::ecc_uncorrected, uncorrected);

  // amd-smi bad-pages gives a list, a single page, or words that say there is none.
  const auto pages = [&](const std::string& kind) -> std::optional<double> {
    if (!in.text({(kind + "/page_address").c_str()}).empty()) return 1;
    return lower(in.text({kind.c_str()})).starts_with("no bad pages") ? 0 : in.number({kind.c_str()});
  };
  gpu.add(metric::retired_pages, pages("retired"));
  if (const auto count = pages("pending")) gpu.add(metric::remap_pending, *count > 0);
  if (const auto count = pages("un_res")) gpu.add(metric::remap_failed, *count > 0);

  const auto replays = in.number({"pcie replay count", "pcie/replay_count"});
  if (replays != amd_replays_unknown) gpu.add(metric::pcie_replays, replays);
  // At rest, some cards narrow their link as well as slowing it.
  if (in.number({"pcie/speed"}) > 2.5) gpu.add(metric::pcie_width, in.number({"pcie/width"}));
  gpu.add(metric::pcie_width_max, in.number({"bus/max_pcie_width"}));
}

bool has_temperature(const AmdValues& in) {
  return in
      .number({"temperature/edge", "temperature/hotspot", "temperature/mem", "temperature (sensor edge) (c)",
               "temperature (sensor junction) (c)", "temperature (sensor memory) (c)"})
      .has_value();
}

/// A partitioned MI300 shows as several devices, of which only the first has sensors
/// (https://github.com/ROCm/amdsmi/issues/134). `amd-smi metric` does not name the mode, so it shows only in
/// the pattern: every second, third, fourth, sixth or eighth device answers. Gives that period, or 1.
size_t partitions_per_gpu(const AmdGpus& gpus) {
  std::vector<bool> answers;
  for (const auto& [index, in] : gpus) {
    // An MI300 has no edge sensor, and the GPUs that have one cannot be partitioned.
    if (in.number({"temperature/edge", "temperature (sensor edge) (c)"})) return 1;
    answers.push_back(has_temperature(in));
  }
  for (const size_t period : {2, 3, 4, 6, 8}) {
    // If only the first device answers, the others may as well be dead GPUs.
    bool fits = answers.size() > period && answers.size() % period == 0;
    for (size_t i = 0; fits && i < answers.size(); ++i) fits = answers[i] == (i % period == 0);
    if (fits) return period;
  }
  return 1;
}

bool says_it_is_a_later_partition(const AmdValues& in) {
  return in.number({"partition_id", "partition/partition_id"}) > 0;
}

void note_gaps(const Part& gpu, std::string_view whole_report, Observations& observed) {
  const auto absent = [&](const Metric& metric, std::string_view check, const char* what) {
    if (gpu.find(metric) == nullptr)
      observed.add_gap(check, GapReason::unsupported, fmt("the report has no {}", what), gpu.label);
  };
  absent(metric::ecc_uncorrected, check_id::gpu_ecc, "ECC counts");
  absent(metric::remap_pending, check_id::gpu_remap, "list of bad pages");
  absent(metric::clock_reasons, check_id::gpu_throttle, "reasons for a slowdown");
  absent(metric::temperature_limit, check_id::gpu_temperature, "temperature limits");
  if (gpu.find(metric::temperature) == nullptr && gpu.find(metric::gpu_error) == nullptr) {
    observed.add_gap(check_id::gpu_driver, GapReason::failed,
                     fmt("the report holds too little to judge by; save all of `{}`", whole_report),
                     gpu.label);
  }
}

}  // namespace

void AmdValues::take(const Json& object, const std::string& prefix) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    const std::string path = prefix + lower(key);
    if (path.size() > longest_amd_path) continue;
    if (value.contains("value")) {
      values_[path] = fmt("{} {}", text_in(value, "value"), text_in(value, "unit"));
    } else {
      values_[path] = value.is_array() ? std::to_string(value.size()) : text_of(value);
      take(value, path + "/");
    }
  }
}

void AmdValues::set(const std::string& path, std::string_view value) {
  if (path.size() > longest_amd_path) return;
  std::string& kept = values_[path];
  const bool more_is_worse = mentions_any(path, {"correctable", "deferred", "temperature"});
  if (!more_is_worse || leading_number(value) >= leading_number(kept)) kept = printable(value, 200);
}

std::string AmdValues::text(Keys keys) const {
  for (const char* key : keys) {
    const auto found = values_.find(key);
    const std::string_view value = found == values_.end() ? "" : trim(found->second);
    if (!value.empty() && !lower(value).starts_with("n/a")) return std::string(value);
  }
  return "";
}

std::optional<double> AmdValues::mebibytes(Keys keys) const {
  constexpr double mebibyte = 1 << 20;
  const auto amount = number(keys);
  const std::string unit = lower(text(keys));
  if (!amount) return std::nullopt;
  if (unit.ends_with("gb")) return *amount * 1024;
  return unit.ends_with("mb") ? *amount : *amount / mebibyte;
}

std::optional<double> AmdValues::sum(const std::string& start, std::string_view end) const {
  std::optional<double> total;
  for (auto at = values_.lower_bound(start); at != values_.end() && at->first.starts_with(start); ++at) {
    if (const auto value = leading_number(at->second); value && at->first.ends_with(end))
      total = total.value_or(0) + *value;
  }
  return total;
}

AmdValues& amd_gpu_at(AmdGpus& gpus, int64_t index) {
  if (!gpus.contains(index) && gpus.size() == most_gpus_in_a_report)
    throw InputError("it describes more than 256 GPUs");
  return gpus[index];
}

Observations amd_observations(const AmdGpus& gpus, std::string driver, std::string_view whole_report) {
  if (gpus.empty()) throw InputError("this report describes no GPU");
  Observations observed;
  const size_t period = partitions_per_gpu(gpus);
  size_t position = 0;
  for (const auto& [index, in] : gpus) {
    const bool later_partition = position++ % period != 0 || says_it_is_a_later_partition(in);
    const std::string label = fmt("gpu{}", index);
    const std::string address = pci_address(in.text({"pci bus", "bus/bdf", "bdf"}));
    // The partitions of one GPU may share its address.
    const bool unique = !address.empty() && observed.find(PartKind::gpu, address) == nullptr;
    Part& gpu = observed.part(PartKind::gpu, unique ? address : label);
    gpu.label = label;
    for (const auto read : {read_identity, read_load, read_errors}) read(in, gpu);
    if (!later_partition && !in.text({AmdValues::silent}).empty())
      gpu.add_text(metric::gpu_error,
                   "it does not answer: the tool could read no temperature, power or clock");
    if (!later_partition) note_gaps(gpu, whole_report, observed);
    if (driver.empty()) driver = in.text({"driver/version"});
  }
  observed.host().add(metric::driver_gpus, gpus.size());
  observed.host().add_text(metric::driver_version, driver, "amd");
  return observed;
}

Observations amd_text_observations(const AmdGpus& gpus, std::string driver, std::string_view report,
                                   std::string_view whole_report) {
  Observations observed = amd_observations(gpus, std::move(driver), whole_report);
  const auto is_detailed = [](const Part& gpu) {
    return gpu.number(metric::ecc_uncorrected) || gpu.number(metric::pcie_replays) ||
           gpu.find(metric::gpu_vbios) != nullptr;
  };
  if (std::ranges::none_of(observed.parts, is_detailed)) note_brief_report(observed, report, whole_report);
  return observed;
}

}  // namespace muster::health
