// nvbandwidth, as text or with --json (NVIDIA/nvbandwidth, output.cpp and json_output.cpp).

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "health/parsers/report_kind.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/json.hpp"
#include "util/pci_address.hpp"

namespace muster::health {
namespace {
namespace nvbandwidth {

/// Judging the paths takes time in proportion to the fourth power of this. A rack has 72.
constexpr size_t most_devices = 144;

/// The tests that copy between one GPU and one partner at a time. Of those that fit a reading and were run,
/// one is used. The others share links by design, or measure latency.
constexpr auto measurements = std::to_array<std::pair<std::string_view, const Metric*>>({
    {"host_to_device_memcpy_ce", &metric::host_to_device},
    {"host_to_device_memcpy_sm", &metric::host_to_device},
    {"host_to_device_bidirectional_memcpy_ce", &metric::host_to_device},
    {"device_to_host_memcpy_ce", &metric::device_to_host},
    {"device_to_host_memcpy_sm", &metric::device_to_host},
    {"device_to_host_bidirectional_memcpy_ce", &metric::device_to_host},
    {"device_local_copy", &metric::memory_bandwidth},
    {"device_to_device_memcpy_read_ce", &metric::peer_bandwidth},
    {"device_to_device_memcpy_write_ce", &metric::peer_bandwidth},
    {"device_to_device_memcpy_read_sm", &metric::peer_bandwidth},
    {"device_to_device_memcpy_write_sm", &metric::peer_bandwidth},
    {"device_to_device_bidirectional_memcpy_read_ce", &metric::peer_bandwidth},
    {"device_to_device_bidirectional_memcpy_write_ce", &metric::peer_bandwidth},
    {"device_to_device_bidirectional_memcpy_read_sm", &metric::peer_bandwidth},
    {"device_to_device_bidirectional_memcpy_write_sm", &metric::peer_bandwidth},
});

constexpr std::string_view no_result = " gave no result";

using Row = std::vector<std::optional<double>>;

struct Results {
  /// "NVIDIA H100 (00000000:19:00)" by number; early versions give no address.
  std::map<size_t, std::string> devices;
  /// By number, in a run on several nodes.
  std::map<size_t, std::string> hosts;
  /// The first matrix of each test.
  std::map<std::string, std::vector<Row>, std::less<>> tests;
  std::string unfinished_test;
  std::string error;
};

/// The test's name in "Running device_local_copy."; else "".
std::string_view test_started_by(std::string_view line) {
  const std::string_view name = starts_with_any(line, {"Running "}) ? before(line.substr(8), ".") : "";
  const std::string test = lower(name);
  const bool is_known = test.ends_with("_ce") || test.ends_with("_sm") || test == "device_local_copy";
  return is_known && is_made_of(name, "_") ? name : "";
}

bool is_error(std::string_view line) {
  return starts_with_any(line, {"[CUDA_ERROR", "[cudaError", "NVML_ERROR:", "ASSERT in expression",
                                "Invalid value when checking the pattern"});
}

bool starts(std::string_view line) {
  return starts_with_any(line, {"nvbandwidth Version"}) || !test_started_by(line).empty();
}

bool continues(std::string_view line) {
  return is_error(line) || is_digit(line[0]) ||
         starts_with_any(
             line, {"Device ", "Process ", "memcpy ", "memory latency", "SUM ", "MIN ", "MAX ", "AVG ",
                    "&&&& ", "COEFFICIENT_OF_VARIATION", "Waiv", "Built from Git", "CUDA Runtime Version",
                    "CUDA Driver Version", "Driver Version", "MPI version", "NOTE: ", "Performance can vary",
                    "Additional system-specific"});
}

bool claims(std::string_view document) { return contains(document.substr(0, 200), "\"nvbandwidth\""); }

/// "Device 0: NAME (ADDRESS)", "0: NAME (ADDRESS): (HOST)" or "Process 0 (HOST): device 0: NAME (ADDRESS)".
void add_device(std::string_view line, Results& results) {
  const bool is_process = starts_with_any(line, {"Process "});
  const auto parts = words(before(line, is_process ? "(" : ":"));
  const auto number = parts.empty() || parts.size() > 2 ? std::nullopt : gpu_number(parts.back());
  if (!number) return;
  if (*number >= most_devices) throw InputError(fmt("nvbandwidth lists more than {} GPUs", most_devices));
  if (is_process) {
    line = after(line, "(");
    results.hosts[*number] = fmt("{}:gpu{}", printable(before(line, ")"), 255),
                                 leading_number(after(lower(line), "): device ")).value_or(0));
    line = after(line, "):");
  }
  const std::string_view device = after(line, ":");
  const size_t host = device.find("): (");
  results.devices[*number] =
      printable(host == std::string_view::npos ? device : device.substr(0, host + 1), 120);
}

/// The matrix under a caption has a line of numbers for its columns, and then rows that start with a label.
class TextReader {
 public:
  explicit TextReader(Results& results) : results_(results) {}

  void take(std::string_view line) {
    if (const std::string_view test = test_started_by(line); !test.empty()) {
      if (!results_.unfinished_test.empty() && results_.error.empty())
        results_.error = fmt("{}{}", printable(results_.unfinished_test, 100), no_result);
      results_.unfinished_test = lower(test);
      rows_.clear();
      columns_ = 0;
    } else if (is_error(line)) {
      if (results_.error.empty() || results_.error.ends_with(no_result))
        results_.error = printable(before(line, " in expression"), 200);
    } else if (starts_with_any(line, {"SUM ", "&&&& PERF"})) {
      if (!rows_.empty()) end_test();
    } else if (starts_with_any(line, {"Waiv"})) {
      results_.unfinished_test.clear();
    } else if (starts_with_any(line, {"Device ", "Process "})) {
      add_device(line, results_);
    } else if (is_digit(line[0]) && !results_.unfinished_test.empty()) {
      take_row(words(line));
    }
  }

 private:
  void take_row(const std::vector<std::string_view>& cells) {
    if (columns_ == 0) {
      columns_ = cells.size();
    } else if (cells.size() > columns_) {
      Row& row = rows_.emplace_back();
      for (size_t at = cells.size() - columns_; at < cells.size(); ++at)
        row.push_back(parse_number(cells[at]));
    } else {
      throw InputError(fmt("it is truncated or damaged: a row of {} is short", results_.unfinished_test));
    }
  }

  void end_test() {
    const std::string test = std::exchange(results_.unfinished_test, "");
    std::vector<Row> rows = std::exchange(rows_, {});
    if (!results_.tests.emplace(test, std::move(rows)).second)
      throw InputError(fmt("it holds nvbandwidth's {} twice; give each run a file of its own", test));
  }

  Results& results_;
  std::vector<Row> rows_;
  size_t columns_ = 0;
};

void read_json(const Json& root, Results& results) {
  for (const std::string& device : texts_in(root, "GPU Device list")) add_device(device, results);
  results.error = text_in(root, "error");
  for (const Json& test : elements(root, "testcases")) {
    if (results.error.empty()) results.error = text_in(test, "error");
    if (text_in(test, "status") == "Running") results.unfinished_test = text_in(test, "name");
    for (const Json& cells : elements(test, "bandwidth_matrix")) {
      Row& row = results.tests[text_in(test, "name")].emplace_back();
      for (const Json& cell : cells) row.push_back(parse_number(text_of(cell)));
    }
  }
}

Part& gpu_at(const Results& results, size_t number, Observations& observed) {
  if (number >= most_devices) throw InputError(fmt("nvbandwidth lists more than {} GPUs", most_devices));
  const auto device = results.devices.find(number);
  const std::string_view text = device == results.devices.end() ? "" : std::string_view(device->second);
  const auto host = results.hosts.find(number);
  const std::string label = host == results.hosts.end() ? fmt("gpu{}", number) : host->second;
  const std::string address = find_pci_address(text);
  Part& gpu = observed.part(PartKind::gpu, address.empty() || !results.hosts.empty() ? label : address);
  if (!gpu.label.empty()) return gpu;
  gpu.label = label;
  gpu.add(metric::gpu_shown, 1);
  gpu.add_text(metric::gpu_model, trim(address.empty() ? text : text.substr(0, text.rfind('('))));
  return gpu;
}

void add_matrix(const Results& results, const std::string& test, const Metric& metric,
                Observations& observed) {
  const Symbol method(std::string(nvbandwidth_method) + test);
  const std::vector<Row>& rows = results.tests.at(test);
  const bool is_of_pairs = &metric == &metric::peer_bandwidth;
  // muster counts a copy within one memory twice: once read, and once written.
  const double factor = &metric == &metric::memory_bandwidth ? 2 : 1;
  for (size_t row = 0; row < (is_of_pairs ? rows.size() : 1); ++row) {
    for (size_t column = 0; column < rows[row].size(); ++column) {
      const std::optional<double> rate = rows[row][column];
      // A GPU that has no figure is still one of the node's.
      gpu_at(results, column, observed);
      if (!rate || (is_of_pairs && row == column)) continue;
      // A reading belongs to the GPU that received the copy. In a test of reading, that is the row's.
      const auto [to, from] =
          is_of_pairs && contains(test, "_read_") ? std::pair(row, column) : std::pair(column, row);
      const Symbol peer = is_of_pairs ? Symbol(gpu_at(results, from, observed).label) : Symbol();
      gpu_at(results, to, observed).add(metric, *rate * factor, method, peer);
    }
  }
}

/// The slowest copy of a test, as a share of its fastest.
double evenness_of(const std::vector<Row>& rows) {
  std::vector<double> rates;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t column = 0; column < rows[row].size(); ++column) {
      const std::optional<double> rate = rows[row][column];
      if (rate && (rows.size() == 1 || row != column)) rates.push_back(*rate);
    }
  }
  const double fastest = rates.empty() ? 0 : std::ranges::max(rates);
  return fastest > 0 ? std::ranges::min(rates) / fastest : 1;
}

/// The first test that gives the reading, unless a later one of copies in one direction shows a slow path
/// that the first does not. "" if none was run.
std::string test_for(const Metric& wanted, const Results& results) {
  std::string chosen;
  for (const auto& [name, metric] : measurements) {
    for (const std::string& test : {std::string(name), fmt("multinode_{}", name)}) {
      if (metric != &wanted || !results.tests.contains(test)) continue;
      if (chosen.empty() || (!contains(test, "bidirectional") &&
                             2 * evenness_of(results.tests.at(test)) < evenness_of(results.tests.at(chosen))))
        chosen = test;
    }
  }
  return chosen;
}

void add_error(const Results& results, Observations& observed) {
  if (mentions_any(results.error, {"checking the pattern", "uncorrectable", "launch_fail", "launchfail",
                                   "illegal", "hardware", "gpu is lost", "contained"})) {
    observed.host().add_text(metric::tool_fault, results.error, "nvbandwidth");
  } else if (!results.error.empty()) {
    observed.add_gap(check_id::gpu_tools, GapReason::failed,
                     "nvbandwidth could not finish: " + results.error);
  } else if (!results.unfinished_test.empty()) {
    observed.add_gap(check_id::gpu_tools, GapReason::failed,
                     "nvbandwidth's output stops within " + printable(results.unfinished_test, 100));
  }
}

Observations read(std::string_view text) {
  Results results;
  if (trim(text).starts_with('{')) {
    read_json(member(parse_json_object(text), "nvbandwidth"), results);
  } else {
    TextReader reader(results);
    for_each_line(text, [&](std::string_view line) { reader.take(line); });
  }
  Observations observed;
  for (const Metric* metric : {&metric::host_to_device, &metric::device_to_host, &metric::memory_bandwidth,
                               &metric::peer_bandwidth}) {
    if (const std::string test = test_for(*metric, results); !test.empty())
      add_matrix(results, test, *metric, observed);
  }
  add_error(results, observed);
  if (observed.empty()) {
    observed.add_gap(check_id::gpu_tools, GapReason::failed,
                     "nvbandwidth measured no copy between one GPU and one partner; run it without -t");
  }
  return observed;
}

}  // namespace nvbandwidth
}  // namespace

ReportKind nvbandwidth_kind() {
  return {.name = "nvbandwidth's output",
          .starts = nvbandwidth::starts,
          .continues = nvbandwidth::continues,
          .claims = nvbandwidth::claims,
          .read = one_machine<nvbandwidth::read>,
          .outlasts_other_lines = true};
}

}  // namespace muster::health
