// ib_write_bw, ib_read_lat and the other programs of linux-rdma/perftest, from either end.

#include <algorithm>

#include "health/parsers/report_kind.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {
namespace perftest {

/// "RDMA_Write BW Test", "Send Bidirectional BW Test" or "Atomic FETCH_AND_ADD Latency Test".
bool is_title(std::string_view line) {
  return starts_with_any(line, {"RDMA_", "Send ", "Atomic "}) && lower(line).ends_with(" test") &&
         mentions_any(line, {" bw ", " latency "});
}

bool is_about_gpu_memory(std::string_view line) {
  return starts_with_any(line, {"initializing CUDA", "allocated GPU buffer", "cuMemAlloc",
                                "Using ROCm Device", "using DMA-BUF for GPU"}) ||
         (starts_with_any(line, {"Use ROCm memory"}) && lower(line).ends_with("on"));
}

bool is_failed_completion(std::string_view line) {
  return starts_with_any(line, {"Completion with error at ", "Failed status"});
}

bool starts(std::string_view line) {
  return is_title(line) || is_failed_completion(line) ||
         starts_with_any(line, {"#bytes ", "* Waiting for client to connect", "initializing CUDA",
                                "Using ROCm Device", "Couldn't allocate MR", "Unable to find the Infiniband",
                                "Port number ", "Unable to open file descriptor for socket"});
}

bool is_complaint(std::string_view line) {
  return starts_with_any(line,
                         {"Couldn't ", "Unable to ", "Failed to ", "Did not get Message", "Port number "});
}

bool continues(std::string_view line) {
  return is_digit(line[0]) || contains(line, " : ") || is_complaint(line) || is_about_gpu_memory(line) ||
         starts_with_any(line, {"--", "**", "scnt=", "rcnt=", "local address", "remote address",
                                "GID:", "PCIe relax", "Conflicting CPU freq", "CUDA device ",
                                "Listing all CUDA", "Picking ", "[pid = ", "creating CUDA",
                                "making it the current", "deallocating ", "destroying current"});
}

bool detect(std::string_view text) {
  return std::ranges::any_of(filled_lines(text), [](std::string_view line) {
    return is_title(line) || is_failed_completion(line) || mentions_any(line, {"#iterations"}) ||
           (is_complaint(line) &&
            mentions_any(line, {"allocate mr", "infiniband", "socket connection", "state is down"}));
  });
}

/// The names of libibverbs' enum ibv_wc_status, for those that are seen.
std::string_view name_of_status(int status) {
  switch (status) {
    case 4:
      return "local protection error";
    case 5:
      return "work request flushed";
    case 10:
      return "remote access error";
    case 11:
      return "remote operation error";
    case 12:
      return "transport retry count exceeded";
    case 13:
      return "receiver not ready";
    default:
      return "an error";
  }
}

/// One run of one program.
struct Trial {
  std::string title;
  std::string device;
  bool uses_gpu = false;
  /// The place in a row of the average, and what makes Gb/s of it; zero for a latency.
  size_t column = 0;
  double to_gigabits = 0;
  /// The lowest rate with the largest messages, or the lowest latency.
  std::optional<double> result;
  double bytes = 0;
  bool has_several_sizes = false;
  /// A rule follows the last row.
  bool is_closed = false;
  std::optional<int> failed_status;
  std::string complaint;
};

void read_heading(const std::string& line, Trial& trial) {
  // "BW peak[...]" and "BW average[...]" are each one column.
  std::vector<std::string_view> columns = words(line);
  std::erase(columns, "bw");
  const auto average = std::ranges::find_if(columns, [](std::string_view name) {
    return starts_with_any(name, {"average[", "t_typical[", "t_avg["});
  });
  if (average == columns.end()) return;
  trial.column = static_cast<size_t>(average - columns.begin());
  // Its "MB" has always been 2^20 bytes.
  constexpr double gigabits_per_mebibyte = 8.0 * (1 << 20) / 1e9;
  if (average->starts_with("average["))
    trial.to_gigabits = contains(*average, "gb/") ? 1 : gigabits_per_mebibyte;
  if (mentions_any(trial.title, {"bidirectional"})) trial.to_gigabits /= 2;
}

void read_row(const std::vector<std::string_view>& row, Trial& trial) {
  // The rate of messages follows the average, so a row without it was cut.
  if (trial.column == 0 || row.size() <= trial.column + (trial.to_gigabits > 0 ? 1 : 0)) return;
  const auto bytes = parse_integer(row[0]);
  const auto value = parse_number(row[trial.column]);
  if (!bytes || !value || !parse_integer(row[1])) return;
  const bool is_rate = trial.to_gigabits > 0;
  const double figure = is_rate ? *value * trial.to_gigabits : *value;
  const auto size = static_cast<double>(*bytes);
  trial.is_closed = false;
  trial.has_several_sizes = trial.has_several_sizes || (trial.result && size != trial.bytes);
  if (is_rate && size < trial.bytes) return;
  if (!trial.result || figure < *trial.result || (is_rate && size > trial.bytes)) trial.result = figure;
  trial.bytes = std::max(trial.bytes, size);
}

/// -a goes from 2 bytes to 8 MiB. A run of one size may well lack the rule, as with --run_infinitely.
bool is_cut_short(const Trial& trial) {
  constexpr double first_size = 2;
  constexpr double last_size = 1 << 23;
  if (trial.is_closed) return false;
  return trial.has_several_sizes ? trial.bytes < last_size
                                 : trial.to_gigabits > 0 && trial.bytes == first_size;
}

void read_line(const std::string& line, std::string_view original, Trial& trial) {
  if (line.starts_with("#bytes")) {
    read_heading(line, trial);
  } else if (is_digit(line[0])) {
    read_row(words(line), trial);
  } else if (line.starts_with("--")) {
    trial.is_closed = true;
  } else if (line.starts_with("dual-port") || line.starts_with("device ")) {
    trial.device = printable(original.substr(original.rfind(':') + 1), 64);
  } else if (is_about_gpu_memory(line)) {
    trial.uses_gpu = true;
  } else if (is_failed_completion(line)) {
    // "Failed status 4: wr_id 0", or "Failed status-local protection error (4): wr_id 0".
    const std::string_view status = before(line, ":");
    const auto code = leading_number(after(status, contains(status, "(") ? "(" : "status"));
    if (trial.failed_status.value_or(0) == 0)
      trial.failed_status = static_cast<int>(std::clamp(code.value_or(0), 0.0, 1e3));
  } else if (is_complaint(line) && trial.complaint.empty()) {
    // Two ends of different versions complain as they part, which takes nothing from the result.
    if (!trial.result || mentions_any(line, {"failed to complete", "did not get", "post "}))
      trial.complaint = printable(original, 160);
  }
}

void add_trial(const Trial& trial, Observations& observed) {
  Part& port = observed.part(PartKind::rdma_port, trial.device.empty() ? "adapter" : trial.device);
  const std::string test =
      fmt("{}{}", trial.title.empty() ? "perftest" : trial.title, trial.uses_gpu ? " on GPU memory" : "");
  if (const auto status = trial.failed_status) {
    const bool is_of_memory = *status == 4 || *status == 10 || *status == 11;
    port.add_text(metric::perftest_fault,
                  fmt("{}: a transfer failed with {}{}", test, name_of_status(*status),
                      *status == 0 ? "" : fmt(" (status {})", *status)),
                  is_of_memory ? "memory" : "transfer");
  } else if (trial.uses_gpu && mentions_any(trial.complaint, {"allocate mr"})) {
    port.add_text(metric::perftest_fault, test + ": the buffer could not be registered", "memory");
  } else if (mentions_any(trial.complaint, {"state is down"})) {
    port.add_text(metric::perftest_fault, fmt("{}: {}", test, trial.complaint), "transfer");
  } else if (trial.to_gigabits > 0 && trial.result == 0 && trial.bytes >= 4096) {
    port.add_text(metric::perftest_fault, test + ": no data got through", "transfer");
  } else if (!trial.complaint.empty() || !trial.result || is_cut_short(trial)) {
    observed.add_gap(check_id::ib_perftest, GapReason::failed,
                     trial.complaint.empty() ? test + " stops before its result"
                                             : fmt("{} did not finish: {}", test, trial.complaint),
                     port.key);
  } else if (trial.to_gigabits > 0) {
    port.add(metric::perftest_message, trial.bytes, test);
    port.add(metric::perftest_rate, trial.result, test);
  } else {
    port.add(metric::perftest_latency, trial.result, test);
  }
}

Observations read(std::string_view text) {
  std::vector<Trial> trials(1);
  for (const std::string_view original : filled_lines(text)) {
    const std::string line = lower(original);
    // CUDA is started before the title is printed.
    const bool is_prelude = starts_with_any(line, {"initializing cuda", "using rocm device"});
    const Trial& latest = trials.back();
    const bool has_outcome = latest.result || latest.failed_status || !latest.complaint.empty();
    if ((is_title(line) && (has_outcome || !latest.title.empty())) || (is_prelude && has_outcome))
      trials.emplace_back();
    if (trials.size() > most_ports_in_a_report) throw InputError("it holds more than 1024 runs of perftest");
    if (is_title(line)) trials.back().title = printable(original, 60);
    read_line(line, original, trials.back());
  }
  Observations observed;
  for (size_t at = 0; at < trials.size(); ++at) {
    const Trial& trial = trials[at];
    // A server and its client that share a terminal print both titles before either result.
    const bool is_repeated = at + 1 < trials.size() && trials[at + 1].title == trial.title &&
                             trial.column == 0 && !trial.failed_status && trial.complaint.empty();
    if (!is_repeated) add_trial(trial, observed);
  }
  return observed;
}

}  // namespace perftest
}  // namespace

ReportKind perftest_kind() {
  return {.name = "perftest's output",
          .starts = perftest::starts,
          .continues = perftest::continues,
          .detect = perftest::detect,
          .read = one_machine<perftest::read>,
          .outlasts_other_lines = true};
}

}  // namespace muster::health
