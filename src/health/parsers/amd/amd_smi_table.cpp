// amd-smi's two tables: the one that it prints without options from ROCm 7 on, and that of `amd-smi monitor`.

#include <algorithm>
#include <map>

#include "health/parsers/amd/amd_report.hpp"
#include "health/parsers/report_kind.hpp"
#include "util/error.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {
namespace amd_smi_table {

using Words = std::vector<std::string_view>;

bool is_monitor_header(std::string_view line) {
  return starts_with_any(line, {"GPU  ", "GPU XCP", "GPU POWER"}) &&
         mentions_any(line, {" gpu_t", " double_ecc", " gfx_util", " gfx%"});
}

bool starts(std::string_view line) {
  return is_monitor_header(line) ||
         (line.starts_with('|') && starts_with_any(trim(line.substr(1)), {"AMD-SMI ", "BDF  "}));
}

bool continues(std::string_view line) { return is_boxed_line(line) || gpu_number(before(line, " ")); }

/// One word for each value: "0 %  43 °C  0  157/750 W" has four.
Words values_in(std::string_view text) {
  Words values = words(text);
  std::erase_if(values, [](std::string_view word) {
    return contains(Strings{"%", "°c", "c", "\260c", "w", "mhz", "mb", "gb", "mb/s"}, lower(word));
  });
  return values;
}

/// `0000:1b:00.0  AMD Instinct MI300X | 0 %  43 °C  0  157/750 W`, and below it
/// `0  0  1  SPX/NPS1 | 0 %  N/A  285/196592 MB`.
void read_box(const Words& first, const Words& second, AmdGpus& gpus) {
  const auto number = second.size() == 2 ? gpu_number(before(second[0], " ")) : std::nullopt;
  const Words values = values_in(first[1]);
  if (!number || values.size() < 4)
    throw InputError("it is truncated or damaged: amd-smi's table stops within a GPU");
  AmdValues& gpu = amd_gpu_at(gpus, static_cast<int64_t>(*number));
  gpu.set("bdf", before(first[0], " "));
  gpu.set("asic/market_name", after(first[0], " "));
  gpu.set("temperature/hotspot", values[1]);
  gpu.set("ecc/total_uncorrectable_count", values[2]);
  gpu.set("power/socket_power", before(values[3], "/"));
}

void read_monitor_row(const Words& columns, const Words& values, AmdGpus& gpus) {
  static const std::map<std::string_view, std::string> paths{{"xcp", "partition_id"},
                                                             {"power", "power/socket_power"},
                                                             {"gpu_temp", "temperature/hotspot"},
                                                             {"gpu_t", "temperature/hotspot"},
                                                             {"mem_temp", "temperature/mem"},
                                                             {"mem_t", "temperature/mem"},
                                                             {"single_ecc", "ecc/total_correctable_count"},
                                                             {"double_ecc", "ecc/total_uncorrectable_count"}};
  const auto number = values.empty() ? std::nullopt : gpu_number(values[0]);
  if (!number) return;
  if (values.size() < columns.size())
    throw InputError("it is truncated or damaged: a row of amd-smi's table is short");
  AmdValues& gpu = amd_gpu_at(gpus, static_cast<int64_t>(*number));
  for (size_t at = 1; at < columns.size(); ++at) {
    if (const auto path = paths.find(lower(columns[at])); path != paths.end())
      gpu.set(path->second, values[at]);
  }
}

Observations read(std::string_view text) {
  AmdGpus gpus;
  std::string driver;
  Words columns;
  const auto lines = filled_lines(text);
  for (size_t at = 0; at < lines.size(); ++at) {
    const Words cells = boxed_cells(lines[at]);
    if (is_monitor_header(lines[at])) {
      columns = words(lines[at]);
    } else if (cells.size() == 2 && !pci_address(cells[0]).empty()) {
      read_box(cells, at + 1 < lines.size() ? boxed_cells(lines[at + 1]) : Words(), gpus);
    } else if (cells.size() == 1) {
      const std::string title = lower(cells[0]);
      const std::string_view version = before(trim(after(title, "amdgpu version:")), " ");
      if (leading_number(version)) driver = printable(version, 40);
    } else if (!columns.empty()) {
      read_monitor_row(columns, values_in(lines[at]), gpus);
    }
  }
  return amd_text_observations(gpus, driver, "amd-smi's table", "amd-smi static; amd-smi metric");
}

}  // namespace amd_smi_table
}  // namespace

ReportKind amd_smi_table_kind() {
  return {.name = "amd-smi's table",
          .starts = amd_smi_table::starts,
          .continues = amd_smi_table::continues,
          .read = one_machine<amd_smi_table::read>};
}

}  // namespace muster::health
