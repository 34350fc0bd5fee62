// nvidia-smi topo -m: a matrix of GPUs and adapters, whose cells say what joins each two.

#include <algorithm>
#include <map>

#include "health/parsers/report_kind.hpp"
#include "health/parsers/report_merge.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {
namespace smi_topology {

using Words = std::vector<std::string_view>;

/// As the live check names them; drivers before 390 call SYS "SOC". "" for another word.
std::string_view distance_of(std::string_view cell) {
  for (const std::string_view distance : {"PIX", "PXB", "PHB", "NODE", "SYS"}) {
    if (equal_ignoring_case(cell, distance)) return distance;
  }
  return equal_ignoring_case(cell, "SOC") ? "SYS" : "";
}

std::optional<double> links_in(std::string_view cell) {
  if (!distance_of(cell).empty() || equal_ignoring_case(cell, "C2C")) return 0;
  return starts_with_any(cell, {"NV"}) ? parse_number(cell.substr(2)) : std::nullopt;
}

bool is_gpu(std::string_view word) { return starts_with_any(word, {"GPU"}) && gpu_number(word); }
bool is_cell(std::string_view word) { return equal_ignoring_case(word, "X") || links_in(word); }

/// A terminal's underlining is left as "[4m" where its escape character was lost.
std::string_view without_underline(std::string_view line) {
  return line.starts_with("[4m") ? line.substr(3) : line;
}

bool starts(std::string_view line) {
  line = without_underline(line);
  if (!starts_with_any(line, {"GPU0 ", "GPU0\t"})) return false;
  const Words parts = words(line);
  return parts.size() > 1 && !is_cell(parts[1]) && (is_gpu(parts[1]) || mentions_any(line, {"affinity"}));
}

bool continues(std::string_view line) {
  const Words parts = words(line);
  return starts_with_any(line, {"Legend:", "NIC", "GPU", "NV#"}) ||
         (parts.size() > 1 && (is_cell(parts[1]) || parts[1] == "="));
}

struct Matrix {
  Words columns;
  std::vector<Words> gpu_rows;
  /// "mlx5_0" for "NIC0". Drivers before 525 head the column with that name.
  std::map<std::string_view, std::string_view> adapters;
};

Words columns_of(std::string_view header) {
  Words columns = words(without_underline(header));
  columns.erase(std::ranges::find_if(columns, [](std::string_view word) { return lower(word) == "cpu"; }),
                columns.end());
  if (columns.size() > most_gpus_in_a_report) throw InputError("its matrix has more than 256 columns");
  return columns;
}

/// `topo -p2p` draws a like matrix, whose cells say whether two GPUs can reach each other.
bool is_row_of_peer_access(std::string_view line) {
  const Words parts = words(line);
  return is_gpu(parts[0]) && std::ranges::any_of(parts, [](std::string_view cell) {
           return cell == "OK" || cell == "NS" || cell == "CNS" || cell == "GNS" || cell == "TNS";
         });
}

Words without_peer_access(std::string_view text) {
  Words kept;
  bool is_of_access = false;
  const Words lines = filled_lines(text);
  for (size_t at = 0; at < lines.size(); ++at) {
    if (starts(lines[at])) is_of_access = at + 1 < lines.size() && is_row_of_peer_access(lines[at + 1]);
    if (!is_of_access) kept.push_back(lines[at]);
  }
  return kept;
}

bool detect(std::string_view text) { return !without_peer_access(text).empty(); }

Matrix parse(std::string_view text) {
  Matrix matrix;
  Matrix earlier;
  for (const std::string_view line : without_peer_access(text)) {
    const Words parts = words(line);
    if (starts(line)) {
      if (earlier.columns.empty()) earlier = matrix;
      matrix = {.columns = columns_of(line)};
    } else if (is_gpu(parts[0]) && parts.size() > 1 && is_cell(parts[1])) {
      if (matrix.gpu_rows.size() < most_gpus_in_a_report) matrix.gpu_rows.push_back(parts);
    } else if (parts.size() == 2 && starts_with_any(line, {"NIC"}) && parts[0].ends_with(':')) {
      matrix.adapters[before(line, ":")] = parts[1];
    }
  }
  if (!earlier.columns.empty() && earlier.gpu_rows != matrix.gpu_rows)
    throw InputError(
        "it holds several matrices of `nvidia-smi topo -m` that differ; give each a file of its own");
  return matrix;
}

void read_row(const Matrix& matrix, const Words& row, Part& gpu) {
  std::map<std::string_view, Strings> adapters;
  for (size_t at = 0; at < matrix.columns.size(); ++at) {
    const std::string_view column = matrix.columns[at];
    if (at + 1 >= row.size() || !is_cell(row[at + 1])) {
      throw InputError(fmt("it is truncated or damaged: the row of {} has no cell for {}", gpu.key,
                           printable(column, 40)));
    }
    if (is_gpu(column)) {
      gpu.add(metric::nvlinks_to_peer, links_in(row[at + 1]), {},
              fmt("gpu{}", gpu_number(column).value_or(0)));
    } else if (const std::string_view distance = distance_of(row[at + 1]); !distance.empty()) {
      const auto named = matrix.adapters.find(column);
      adapters[distance].push_back(printable(named == matrix.adapters.end() ? column : named->second, 64));
    }
  }
  for (const auto& [distance, names] : adapters)
    gpu.add_text(metric::adapters_at, join(names, " "), distance);
}

Observations read(std::string_view text) {
  const Matrix matrix = parse(text);
  Observations observed;
  for (const Words& row : matrix.gpu_rows) {
    Part& gpu = observed.part(PartKind::gpu, fmt("gpu{}", gpu_number(row[0]).value_or(0)));
    if (!gpu.readings.empty()) throw InputError(fmt("its matrix has two rows for {}", gpu.key));
    gpu.add(metric::gpu_shown, 1);
    read_row(matrix, row, gpu);
  }
  const auto gpus = static_cast<size_t>(std::ranges::count_if(matrix.columns, is_gpu));
  if (observed.parts.size() != gpus) {
    throw InputError(
        fmt("it is truncated or damaged: the matrix of `nvidia-smi topo -m` has rows for {} of {}",
            observed.parts.size(), count_of(gpus, "GPU")));
  }
  const auto has_links = [](const Part& gpu) {
    return std::ranges::any_of(gpu.find_all(metric::nvlinks_to_peer),
                               [](const Reading* links) { return links->number() > 0; });
  };
  if (std::ranges::none_of(observed.parts, has_links))
    note_brief_report(observed, "a matrix without NVLinks", "nvidia-smi -q");
  return observed;
}

}  // namespace smi_topology
}  // namespace

ReportKind smi_topology_kind() {
  return {.name = "nvidia-smi's matrix",
          .starts = smi_topology::starts,
          .continues = smi_topology::continues,
          .detect = smi_topology::detect,
          .read = one_machine<smi_topology::read>};
}

}  // namespace muster::health
