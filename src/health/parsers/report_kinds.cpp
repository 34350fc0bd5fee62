// The table of reports, and what their readers share.

#include <algorithm>
#include <array>

#include "health/parsers/amd/amd_smi.hpp"
#include "health/parsers/readers.hpp"
#include "health/parsers/report_kind.hpp"
#include "health/parsers/storage/fio.hpp"
#include "util/format.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {

/// Each takes a trimmed line.
namespace section_lines {

bool smi_text_start(std::string_view line) {
  if (line.starts_with('=')) return contains(lower(line), "=nvsmi log=");
  if (starts_with_any(line, {"GPU "})) return !pci_address(line.substr(4)).empty() && words(line).size() == 2;
  return starts_with_any(line, {"Attached GPUs", "Driver Version  ", "Driver Version :"}) ||
         is_smi_complaint(line);
}
bool smi_text(std::string_view line) { return contains(line, " : ") || contains(line, "\t: "); }

bool smi_xml_start(std::string_view line) {
  return contains(line, "<nvidia_smi_log") || contains(line, "DOCTYPE nvidia_smi_log");
}
bool smi_xml(std::string_view line) { return contains(line, "<"); }

bool nvlink_start(std::string_view line) { return line.starts_with("GPU ") && contains(line, "(UUID: "); }
bool nvlink(std::string_view line) { return starts_with_any(line, {"Link ", "NVML: "}); }

bool ibstat_start(std::string_view line) { return starts_with_any(line, {"CA '", "ibpanic"}); }
bool ibstatus_start(std::string_view line) { return starts_with_any(line, {"Infiniband device '"}); }
bool ibstat(std::string_view line) { return line.size() < 80 && contains(line, ":"); }

bool fio_start(std::string_view line) {
  return line.starts_with("fio: pid=") || line.starts_with("verify: bad ") ||
         contains(line, ": (g=0): rw=") || contains(line, ": (groupid=") ||
         contains(line, ": verify failed at file ");
}

}  // namespace section_lines

bool is_dcgm_health(std::string_view text) { return contains(text, "\"Overall Health\""); }
/// `amd-smi bad-pages` is not recognised alone, but belongs with amd-smi's other documents.
bool may_be_amd_smi(std::string_view text) { return contains(text, "\"gpu\""); }
Report read_fio_report(std::string_view text) { return {.nodes = read_fio(text)}; }

}  // namespace

/// Those that give GPUs their addresses come before those that only number them, and the fuller before the
/// briefer.
std::span<const ReportKind> report_kinds() {
  using namespace section_lines;
  static const auto kinds = std::to_array<ReportKind>({
      {"nvidia-smi's XML", smi_xml_start, smi_xml, no_text, is_nvidia_smi_xml,
       one_machine<read_nvidia_smi_xml>},
      {"nvidia-smi's report", smi_text_start, smi_text, no_text, is_nvidia_smi_text,
       one_machine<read_nvidia_smi_text>},
      smi_table_kind(),
      smi_csv_kind(),
      nvbandwidth_kind(),
      {"the NVLinks' states", nvlink_start, nvlink, no_text, is_nvlink_status,
       one_machine<read_nvlink_status>},
      smi_topology_kind(),
      gpu_burn_kind(),
      {"DCGM's health report", no_text, no_text, is_dcgm_health, is_dcgm, one_machine<read_dcgm>},
      {"DCGM's diagnostic", no_text, no_text, is_dcgm, is_dcgm, one_machine<read_dcgm>},
      dcgm_table_kind(),
      {"fio's report", fio_start, no_text, is_fio, is_fio, read_fio_report},
      {"rocm-smi's report", no_text, no_text, is_rocm_smi, is_rocm_smi, one_machine<read_rocm_smi>},
      {"amd-smi's report", no_text, no_text, may_be_amd_smi, is_amd_smi, one_machine<read_amd_smi>},
      amd_smi_text_kind(),
      amd_smi_table_kind(),
      rocm_smi_text_kind(),
      ibv_devinfo_kind(),
      {"ibstatus's report", ibstatus_start, ibstat, no_text, is_ibstat, one_machine<read_ibstat>},
      {"ibstat's report", ibstat_start, ibstat, no_text, is_ibstat, one_machine<read_ibstat>},
      mlxlink_kind(),
      perftest_kind(),
      iblinkinfo_kind(),
  });
  static_assert(std::tuple_size_v<decltype(kinds)> <= 32, "ReportSections has a bit for each kind");
  return kinds;
}

bool starts_with_any(std::string_view line, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return line.size() >= start.size() && to_lower(line[0]) == to_lower(start[0]) &&
           equal_ignoring_case(line.substr(0, start.size()), start);
  });
}

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> lower_case_parts) {
  const std::string lowered = lower(text);
  return std::ranges::any_of(lower_case_parts,
                             [&](std::string_view part) { return contains(lowered, part); });
}

std::vector<std::string_view> filled_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (; !text.empty(); text = after(text, "\n")) {
    if (const std::string_view line = trim(before(text, "\n")); !line.empty()) lines.push_back(line);
  }
  return lines;
}

void for_each_line(std::string_view text, const std::function<void(std::string_view line)>& read) {
  size_t number = 1;
  try {
    for (; !text.empty(); text = after(text, "\n"), ++number) {
      if (const std::string_view line = trim(before(text, "\n")); !line.empty()) read(line);
    }
  } catch (const InputError& error) {
    throw InputError(fmt("line {}: {}", number, error.what()));
  }
}

bool is_boxed_line(std::string_view line) { return starts_with_any(line, {"|", "+-", "+="}); }

std::vector<std::string_view> boxed_cells(std::string_view line) {
  if (line.size() < 2 || !line.starts_with('|') || !line.ends_with('|')) return {};
  std::vector<std::string_view> cells = split(line.substr(1, line.size() - 2), '|');
  for (std::string_view& cell : cells) cell = trim(cell);
  return cells;
}

std::optional<size_t> gpu_number(std::string_view text) {
  const auto number = parse_integer(trim(starts_with_any(text, {"gpu"}) ? text.substr(3) : text));
  if (!number || *number < 0 || std::cmp_greater_equal(*number, most_gpus_in_a_report)) return std::nullopt;
  return static_cast<size_t>(*number);
}

}  // namespace muster::health
