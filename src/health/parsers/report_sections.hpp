// Cuts the reports of nvidia-smi, ibstat, DCGM and the like out of a file that may hold several, or other
// text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "health/parsers/report_kind.hpp"
#include "util/text.hpp"

namespace muster::health {

/// Whether a report that is not JSON may start with this line.
bool starts_text_report(std::string_view line);
bool starts_json(std::string_view line);

/// What was made of one machine's reports.
struct ReportsRead {
  /// Only fio and iblinkinfo name hosts; the rest is in one node without a name.
  std::vector<Node> nodes;
  std::optional<Topology> fabric;
  /// Why a report could not be read.
  Strings errors;
};

class ReportSections {
 public:
  ReportSections();

  /// Takes each line in turn, with its number in the file, and says whether it may belong to a report.
  bool take(std::string_view line, size_t number);
  /// A line of another kind has come.
  void end_section();
  /// The text stopped in the middle of a JSON document of no known kind.
  bool ends_within_json() const { return json_depth_ > 0; }
  ReportsRead read();

  /// Lines with their numbers, which the readers' messages cite.
  struct Text {
    std::string lines;
    size_t count = 0;

    void append(std::string_view line, size_t number);
  };

 private:
  uint32_t kinds_continued_by(std::string_view line, std::string_view trimmed) const;
  void take_json(std::string_view line, size_t number);
  void end_json();

  /// One for each kind of report.
  std::vector<Text> texts_;
  /// A bit for each kind that took the previous line, and for each that the latest first line started. A line
  /// may start several: gpu-burn lists its GPUs as `nvidia-smi nvlink` does.
  uint32_t open_kinds_ = 0;
  uint32_t latest_kinds_ = 0;
  std::string json_;
  size_t json_start_ = 0;
  int json_depth_ = 0;
};

}  // namespace muster::health
