// The table that dcgmi diag prints. DCGM 2 and 3 write "Fail - GPUs: 1, 2" beside a test, and DCGM 4 writes a
// line for each GPU below it (dcgmi/Diag.cpp).

#include <algorithm>
#include <map>

#include "health/parsers/readers.hpp"
#include "health/parsers/report_kind.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {
namespace dcgm_table {

/// Messages are cut into pieces of this length, in the middle of a word if need be.
constexpr size_t piece_length = 45;

bool is_refusal(std::string_view line) {
  return starts_with_any(line, {"Error: Unable to complete diagnostic", "Error: Diagnostic c"});
}

bool starts(std::string_view line) {
  if (is_boxed_line(line) && starts_with_any(line.substr(1), {"-----  Deployment", "-----  Hardware"}))
    return true;
  const auto cells = boxed_cells(line);
  return (cells.size() == 2 && lower(cells[0]) == "diagnostic" && lower(cells[1]) == "result") ||
         is_refusal(line) || starts_with_any(line, {"Successfully ran diagnostic"});
}

/// "" if the text is no status.
std::string status_in(std::string_view text) {
  std::string status = lower(trim(before(text, " - ")));
  return contains(Strings{"pass", "fail", "warn", "skip", "not run"}, status) ? status : "";
}

/// "gpu3" for the first "GPU3" or "GPU 3" in the text; else "".
std::string gpu_named_in(std::string_view text) {
  const std::string lowered = lower(text);
  for (std::string_view rest = after(lowered, "gpu"); !rest.empty(); rest = after(rest, "gpu")) {
    const std::string_view start = trim(rest.substr(0, 8));
    if (const auto number = gpu_number(start.substr(0, start.find_first_not_of("0123456789"))))
      return fmt("gpu{}", *number);
  }
  return "";
}

struct Test {
  std::string name;
  /// By GPU; "" has the status of the whole test.
  std::map<std::string, std::string> statuses;
  /// Each with the GPU that its line names, if any.
  std::vector<std::pair<std::string, std::string>> warnings;
};

/// "Pass", "Pass - All", "Fail - GPUs: 1, 2" or "GPU1: Fail". False for other text.
bool add_statuses(std::string_view cell, Test& test) {
  if (const std::string status = status_in(cell); !status.empty()) {
    if (!contains(cell, ":")) test.statuses[""] = status;
    for (const std::string_view number : split(after(cell, ":"), ',')) {
      if (const auto gpu = gpu_number(number)) test.statuses[fmt("gpu{}", *gpu)] = status;
    }
    return true;
  }
  const std::string status = status_in(after(cell, ": "));
  const std::string_view entity = before(cell, ": ");
  if (status.empty() || contains(entity, " ")) return false;
  // The result of a CPU or a switch shows in the test's own.
  if (const std::string gpu = gpu_named_in(entity); !gpu.empty()) test.statuses[gpu] = status;
  return true;
}

std::map<std::string, Strings> warnings_by_gpu(const Test& test) {
  std::map<std::string, Strings> by_gpu;
  for (const auto& [named, text] : test.warnings) {
    const std::string message = printable(text);
    const std::string gpu = named.empty() ? gpu_named_in(message) : named;
    if (test.statuses.contains(gpu) || test.statuses.contains("")) {
      by_gpu[gpu].push_back(message);
      continue;
    }
    // DCGM 3 does not always say whose warning it is.
    bool placed = false;
    for (const auto& [other, status] : test.statuses) {
      if (status == "pass") continue;
      by_gpu[other].push_back(message);
      placed = true;
    }
    if (!placed) by_gpu[gpu].push_back(message);
  }
  return by_gpu;
}

void add_test(Test test, Observations& observed) {
  std::map<std::string, Strings> warnings = warnings_by_gpu(test);
  const std::string overall = test.statuses.contains("") ? test.statuses[""] : "pass";
  for (const auto& [gpu, texts] : warnings) test.statuses.emplace(gpu, overall);
  bool explained = false;
  for (auto& [gpu, status] : test.statuses) {
    // DCGM 4 shows a GPU's warning as Fail.
    if (overall == "warn" && status == "fail") status = overall;
    explained = explained || (!gpu.empty() && status == overall);
  }
  if (explained && !warnings.contains("")) test.statuses.erase("");
  for (const auto& [gpu, status] : test.statuses) {
    Part& part = gpu.empty() ? observed.host() : observed.part(PartKind::gpu, gpu);
    add_dcgm_readings(part, test.name, status, warnings[gpu]);
  }
}

class Reader {
 public:
  void take(std::string_view line) {
    if (is_refusal(line) && observed_.gaps.empty())
      observed_.add_gap(check_id::gpu_dcgm, GapReason::failed, "DCGM could not run: " + printable(line, 300));
    if (!is_boxed_line(line)) return;
    // The last rule has no title.
    is_closed_ = line.starts_with("+-") && line.ends_with('+') && std::ranges::none_of(line, is_letter);
    // A narrow window may have cut off the right border.
    if (line.ends_with('|')) line.remove_suffix(1);
    if (!line.starts_with('|') || std::ranges::count(line, '|') < 2) return;
    const std::string_view name = trim(before(line.substr(1), "|"));
    const std::string_view cell = after(line.substr(1), "|");
    if (name.empty()) return take_further_line(cell);
    message_ = Message::none;
    if (starts_with_any(name, {"Warning", "Error"}) && !test_.name.empty()) {
      constexpr size_t most_warnings = 4096;
      if (++warnings_ > most_warnings) throw InputError("DCGM's table holds more than 4096 warnings");
      test_.warnings.emplace_back(gpu_named_in(name), piece_of(cell));
      message_ = Message::warning;
    } else if (lower(before(name, ":")) == "info") {
      message_ = Message::remark;
    } else if (!status_in(cell).empty()) {
      end_test();
      test_.name = printable(name, 60);
      add_statuses(trim(cell), test_);
    }
  }

  Observations finish() {
    end_test();
    if (observed_.empty()) throw InputError("it is truncated: DCGM's table holds no results");
    if (!is_closed_ && !observed_.parts.empty())
      observed_.add_gap(check_id::gpu_dcgm, GapReason::failed, "DCGM's table is cut short");
    return std::move(observed_);
  }

 private:
  enum class Message : uint8_t { none, warning, remark };

  static std::string_view piece_of(std::string_view cell) {
    return cell.substr(cell.starts_with(' ') ? 1 : 0, piece_length);
  }

  void take_further_line(std::string_view cell) {
    const bool may_be_status = message_ == Message::none || contains(cell, ":");
    if (may_be_status && !test_.name.empty() && add_statuses(trim(cell), test_)) {
      message_ = Message::none;
    } else if (message_ == Message::warning) {
      test_.warnings.back().second += piece_of(cell);
    }
  }

  void end_test() {
    constexpr size_t most_tests = 1000;
    if (test_.name.empty()) return;
    if (++tests_ > most_tests) throw InputError("DCGM's table holds more than 1000 tests");
    add_test(std::exchange(test_, {}), observed_);
  }

  Observations observed_;
  Test test_;
  size_t tests_ = 0;
  size_t warnings_ = 0;
  Message message_ = Message::none;
  bool is_closed_ = false;
};

}  // namespace dcgm_table
}  // namespace

ReportKind dcgm_table_kind() {
  return {.name = "DCGM's table",
          .starts = dcgm_table::starts,
          .continues = is_boxed_line,
          .read = one_machine<read_line_by_line<dcgm_table::Reader>>};
}

}  // namespace muster::health
