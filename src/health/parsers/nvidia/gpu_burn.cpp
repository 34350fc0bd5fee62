// gpu-burn (wilicc/gpu-burn, gpu_burn-drv.cpp). Its verdict calls a GPU "OK" that died without a wrong value,
// so the lines of progress count too.

#include <algorithm>
#include <map>
#include <set>

#include "health/parsers/report_kind.hpp"
#include "model/tool_metrics.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/statistics.hpp"

namespace muster::health {
namespace {
namespace gpu_burn {

bool is_progress(std::string_view line) {
  return !line.empty() && is_digit(line[0]) &&
         starts_with_any(trim(after(line.substr(0, 24), "%")), {"proc'd:"});
}

bool is_listing(std::string_view line) { return line.starts_with("GPU ") && contains(line, "(UUID: "); }

bool is_verdict_heading(std::string_view line) {
  return starts_with_any(line, {"Tested "}) && lower(line).ends_with(" gpus:");
}

bool is_complaint(std::string_view line) {
  return starts_with_any(line, {"Couldn't init a GPU test", "Couldn't init CUDA", "Failure during compute",
                                "No clients are alive"});
}

bool is_own(std::string_view line) {
  return is_progress(line) || is_verdict_heading(line) || is_complaint(line) ||
         (starts_with_any(line, {"Initialized device "}) && contains(line, " MB of memory"));
}

bool is_opening(std::string_view line) {
  return starts_with_any(line, {"Run length not specified", "Using compare file", "Burning for "});
}

bool starts(std::string_view line) { return is_own(line) || is_listing(line) || is_opening(line); }

bool continues(std::string_view line) {
  return starts_with_any(line, {"GPU ", "Results are ", "Summary at:", "Killing processes", "Freed memory",
                                "Uninitted cublas", "done", "read[", "cuInit returned 0 "});
}

bool detect(std::string_view text) { return std::ranges::any_of(filled_lines(text), is_own); }

/// When a GPU's count of finished work rose, in percent of the run.
struct Pace {
  double count = 0;
  double latest_rise = 0;
  double longest_wait = 0;

  void take(double new_count, double percent) {
    if (new_count <= count) return;
    count = new_count;
    longest_wait = std::max(longest_wait, percent - latest_rise);
    latest_rise = percent;
  }

  /// A slow GPU in a short run reports seldom, so the silence must be long by its own measure too.
  bool has_stopped(double percent) const {
    return count > 0 && percent - latest_rise > std::max(25.0, 3 * longest_wait);
  }
};

struct Client {
  double wrong = 0;
  bool died = false;
  bool worked = false;
  Pace pace;
  /// In percent of the run.
  std::optional<double> hung_at;
  Series gigaflops;
  std::optional<double> hottest;
  std::string verdict;
};

/// Where the GPU was never put to work, for a reason that is no fault of its own.
bool is_about_set_up(std::string_view complaint) {
  return starts_with_any(complaint, {"Couldn't init"}) &&
         mentions_any(complaint,
                      {"out of memory", "out_of_memory", "alloc_failed", "compare", "ptx", "load module",
                       "busy or unavailable", "no kernel image", "couldn't init cuda"});
}

class Reader {
 public:
  void take(std::string_view line) {
    if (is_progress(line)) {
      has_progress_ = true;
      is_finished_ = false;
      read_progress(lower(line));
    } else if (is_opening(line)) {
      is_finished_ = false;
    } else if (is_listing(line)) {
      models_.emplace(trim(before(after(line, ":"), "(UUID")));
    } else if (starts_with_any(line, {"Initialized device "})) {
      if (const auto number = gpu_number(before(line.substr(19), " "))) devices_.insert(*number);
      is_finished_ = false;
    } else if (is_verdict_heading(line)) {
      is_finished_ = true;
      end_run();
      announced_ = std::max(announced_, leading_number(line.substr(7)).value_or(0));
    } else if (is_complaint(line)) {
      if (complaint_.empty() ||
          (is_about_set_up(complaint_) && mentions_any(line, {"error"}) && !is_about_set_up(line)))
        complaint_ = printable(line, 200);
    } else if (const auto number = gpu_number(before(line, ":")); number && is_finished_) {
      const std::string verdict = lower(trim(after(line, ":")));
      if ((verdict == "ok" || verdict == "faulty") && clients_[*number].verdict != "faulty")
        clients_[*number].verdict = verdict;
    }
  }

  Observations finish() const {
    Observations observed;
    size_t verdicts = 0;
    for (const auto& [number, client] : clients_) {
      // With -i, the one device that was chosen is called GPU 0.
      const bool was_chosen = clients_.size() == 1 && devices_.size() == 1;
      add_client(client, observed.part(PartKind::gpu, fmt("gpu{}", was_chosen ? *devices_.begin() : number)),
                 observed);
      verdicts += client.verdict.empty() ? 0 : 1;
    }
    const auto is_explained = [](const auto& entry) { return entry.second.died || entry.second.hung_at; };
    if (clients_.empty() && !complaint_.empty()) {
      observed.add_gap(check_id::gpu_tools, GapReason::failed, "gpu-burn could not run: " + complaint_);
    } else if (!is_finished_ || verdicts < clients_.size() || static_cast<double>(verdicts) < announced_) {
      observed.add_gap(check_id::gpu_tools, GapReason::failed, "gpu-burn's output stops before its verdict");
    } else if (!complaint_.empty() && std::ranges::none_of(clients_, is_explained)) {
      observed.add_gap(check_id::gpu_tools, GapReason::failed,
                       "gpu-burn had an error on a GPU that it does not name: " + complaint_);
    }
    return observed;
  }

 private:
  /// `10.0%  proc'd: 90 (18900 Gflop/s) - -1 (0 Gflop/s)  errors: 0 - 12  (DIED!)  temps: 61 C - 34 C`. Early
  /// versions have "/" between the GPUs, and no rates.
  void read_progress(std::string_view line) {
    const double percent = leading_number(line).value_or(0);
    if (percent < percent_) end_run();
    percent_ = percent;
    each_client(before(after(line, "proc'd:"), "errors:"), [&](Client& client, std::string_view word) {
      const double number = leading_number(word.substr(word.starts_with('(') ? 1 : 0)).value_or(0);
      if (word.starts_with('(')) {
        if (number > 0) client.gigaflops.push_back(number);
      } else {
        client.pace.take(number, percent);
        client.worked = client.worked || number > 0;
        client.died = client.died || number == -1;
      }
    });
    each_client(before(after(line, "errors:"), "temps:"), [](Client& client, std::string_view word) {
      client.died = client.died || word == "(died!)";
      // The count is an int, which overflows.
      client.wrong = std::max(client.wrong, std::abs(leading_number(word).value_or(0)));
    });
    if (!contains(line, "temps:")) return;
    each_client(after(line, "temps:"), [](Client& client, std::string_view word) {
      client.hottest = std::max(client.hottest, parse_number(word));
    });
  }

  void end_run() {
    for (auto& [number, client] : clients_) {
      if (client.pace.has_stopped(percent_)) client.hung_at = client.pace.latest_rise;
      client.pace = {};
    }
  }

  template <typename Take>
  void each_client(std::string_view part, const Take& take) {
    size_t number = 0;
    for (std::string_view word : words(part)) {
      // No space need follow a remark.
      const bool is_last = word == "-" || word == "/" || word.ends_with(")-");
      if (word.ends_with(")-")) word.remove_suffix(1);
      take(clients_[number], word);
      if (is_last && ++number == most_gpus_in_a_report) throw InputError("it describes more than 256 GPUs");
    }
  }

  void add_client(const Client& client, Part& gpu, Observations& observed) const {
    // CUDA may number the GPUs otherwise than the listing does.
    if (models_.size() == 1) gpu.add_text(metric::gpu_model, printable(*models_.begin(), 100));
    // For the same reason, its temperatures are not compared with the limits in another report.
    gpu.add(metric::temperature, client.hottest, {}, "gpu-burn");
    if (client.died && !client.worked && is_about_set_up(complaint_)) {
      observed.add_gap(check_id::gpu_tools, GapReason::failed,
                       "gpu-burn could not start on it: " + complaint_, gpu.key);
    } else if (client.died) {
      gpu.add_text(metric::test_fault,
                   complaint_.empty() ? "its process died" : "its process died: " + complaint_, "gpu-burn");
    } else if (client.wrong > 0 || client.verdict == "faulty") {
      gpu.add_text(metric::gpu_burn_verdict, "faulty");
      gpu.add(metric::gpu_burn_wrong, client.wrong);
    } else if (client.hung_at) {
      gpu.add_text(metric::test_fault,
                   fmt("it finished no more work after {:.0f}% of the run", *client.hung_at), "gpu-burn");
    } else if ((has_progress_ || !devices_.empty()) && !client.worked) {
      observed.add_gap(check_id::gpu_tools, GapReason::failed, "it finished no work under gpu-burn", gpu.key);
    } else {
      gpu.add_text(metric::gpu_burn_verdict, client.verdict);
      if (!client.gigaflops.empty()) gpu.add(metric::gpu_burn_rate, median(client.gigaflops) / 1000);
    }
  }

  std::map<size_t, Client> clients_;
  std::set<std::string_view> models_;
  std::set<size_t> devices_;
  std::string complaint_;
  double announced_ = 0;
  double percent_ = 0;
  bool has_progress_ = false;
  bool is_finished_ = false;
};

}  // namespace gpu_burn
}  // namespace

ReportKind gpu_burn_kind() {
  return {.name = "gpu-burn's output",
          .starts = gpu_burn::starts,
          .continues = gpu_burn::continues,
          .detect = gpu_burn::detect,
          .read = one_machine<read_line_by_line<gpu_burn::Reader>>,
          .outlasts_other_lines = true};
}

}  // namespace muster::health
