// A kind of report that a file may hold among other text. report_kinds.cpp lists them all.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "model/run.hpp"
#include "model/topology.hpp"

namespace muster::health {

struct Report {
  /// A node without a name is the machine that the text came from.
  std::vector<Node> nodes;
  std::optional<Topology> fabric;
};

constexpr bool no_text(std::string_view /*text*/) { return false; }
constexpr bool any_text(std::string_view /*text*/) { return true; }

struct ReportKind {
  std::string_view name;
  /// Whether a trimmed line opens the report. Every line of a job's log is tried, so this must be quick.
  bool (*starts)(std::string_view line) = no_text;
  /// Whether a trimmed line that was not indented goes on with it.
  bool (*continues)(std::string_view line) = no_text;
  /// Whether a JSON document is of this kind.
  bool (*claims)(std::string_view document) = no_text;
  /// Whether all the text that was cut out is a report after all.
  bool (*detect)(std::string_view text) = any_text;
  /// Throws InputError, whose message is completed with the file's name.
  Report (*read)(std::string_view text) = nullptr;
  /// The tool prints remarks of all sorts, so the report goes on after lines that are not its own.
  bool outlasts_other_lines = false;
};

std::span<const ReportKind> report_kinds();

ReportKind smi_table_kind();
ReportKind smi_csv_kind();
ReportKind smi_topology_kind();
ReportKind dcgm_table_kind();
ReportKind gpu_burn_kind();
ReportKind nvbandwidth_kind();
ReportKind amd_smi_text_kind();
ReportKind amd_smi_table_kind();
ReportKind rocm_smi_text_kind();
ReportKind ibv_devinfo_kind();
ReportKind mlxlink_kind();
ReportKind perftest_kind();
ReportKind iblinkinfo_kind();

// For the readers.

inline constexpr size_t most_gpus_in_a_report = 256;
inline constexpr size_t most_ports_in_a_report = 1024;

template <Observations (*Read)(std::string_view)>
Report one_machine(std::string_view text) {
  Report report{.nodes = std::vector<Node>(1)};
  report.nodes[0].observed = Read(text);
  return report;
}

/// These two ignore case.
bool starts_with_any(std::string_view line, std::initializer_list<std::string_view> starts);
bool mentions_any(std::string_view text, std::initializer_list<std::string_view> lower_case_parts);
/// The trimmed lines that are not blank.
std::vector<std::string_view> filled_lines(std::string_view text);
/// Calls `read` with each line that is not blank, and puts the line's number before any InputError.
void for_each_line(std::string_view text, const std::function<void(std::string_view line)>& read);
/// Whether the line is a row or a rule of a table that is drawn with |, + and -.
bool is_boxed_line(std::string_view line);
/// The trimmed cells of such a row; none for another line.
std::vector<std::string_view> boxed_cells(std::string_view line);
/// The number in "GPU3", "gpu 3" or "3", if a report may have so many GPUs.
std::optional<size_t> gpu_number(std::string_view text);

/// Gives a `Reader` each filled line through its take(), and returns what its finish() makes of them.
template <typename Reader>
Observations read_line_by_line(std::string_view text) {
  Reader reader;
  for (const std::string_view line : filled_lines(text)) reader.take(line);
  return reader.finish();
}

}  // namespace muster::health
