// The text of amd-smi's list, static, metric and bad-pages. It has the keys of their JSON, in capitals, and
// nests them by indentation.

#include <algorithm>

#include "health/parsers/amd/amd_report.hpp"
#include "health/parsers/report_kind.hpp"
#include "model/metrics.hpp"

namespace muster::health {
namespace {
namespace amd_smi_text {

std::optional<size_t> heading(std::string_view line) {
  return starts_with_any(line, {"GPU: "}) ? gpu_number(line.substr(5)) : std::nullopt;
}

bool starts(std::string_view line) { return heading(line).has_value(); }

bool detect(std::string_view text) {
  return std::ranges::any_of(filled_lines(text), [](std::string_view line) {
    return starts_with_any(line, {"ASIC:", "USAGE:", "ECC:", "ECC_BLOCKS:", "TEMPERATURE:", "MEM_USAGE:",
                                  "PCIE:", "BDF:", "RETIRED:", "LIMIT:", "POWER:"});
  });
}

/// Whether a GPU's keys stop where those of the GPU before it go on, other than with more entries of a list.
bool stops_early(const Strings& keys, const Strings& earlier) {
  return keys.size() < earlier.size() && std::equal(keys.begin(), keys.end(), earlier.begin()) &&
         !contains(keys, earlier[keys.size()]);
}

Observations read(std::string_view text) {
  AmdGpus gpus;
  AmdValues* gpu = nullptr;
  // The indentation and path of each open section.
  std::vector<std::pair<size_t, std::string>> sections;
  size_t pages = 0;
  Strings keys;
  Strings earlier_keys;
  for (const std::string_view line : split(text, '\n')) {
    if (const auto number = heading(trim(line))) {
      gpu = &amd_gpu_at(gpus, static_cast<int64_t>(*number));
      sections.clear();
      earlier_keys = std::exchange(keys, {});
      continue;
    }
    if (gpu == nullptr || !contains(line, ":")) continue;
    const size_t indent = line.find_first_not_of(" \t");
    while (!sections.empty() && sections.back().first >= indent) sections.pop_back();
    const std::string key = lower(trim(before(line, ":")).substr(0, 60));
    const std::string path = sections.empty() ? key : sections.back().second + "/" + key;
    const std::string_view value = trim(after(line, ":"));
    keys.push_back(value.empty() ? path + "/" : path);
    if (value.empty()) {
      if (sections.size() < 8) sections.emplace_back(indent, path);
      pages = 0;
    } else if (key == "page_address" && !sections.empty()) {
      // A list has no marks, so its entries are counted.
      gpu->set(sections.back().second, std::to_string(++pages));
    } else {
      gpu->set(path, value);
    }
  }
  Observations observed =
      amd_text_observations(gpus, "", "this part of amd-smi's report", "amd-smi static; amd-smi metric");
  if (stops_early(keys, earlier_keys))
    observed.add_gap(check_id::gpu_driver, GapReason::failed, "amd-smi's report stops within its last GPU");
  return observed;
}

}  // namespace amd_smi_text
}  // namespace

ReportKind amd_smi_text_kind() {
  return {.name = "amd-smi's text",
          .starts = amd_smi_text::starts,
          .detect = amd_smi_text::detect,
          .read = one_machine<amd_smi_text::read>};
}

}  // namespace muster::health
