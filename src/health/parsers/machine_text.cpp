#include "health/parsers/machine_text.hpp"

#include <algorithm>

#include "health/parsers/job/training_log.hpp"
#include "health/parsers/report_merge.hpp"
#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

bool holds_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

/// Text that muster cannot place, but that must not stand beside a pass: trouble in a stray row of
/// nvidia-smi's or dcgmi's tables, and a tool that says why it has no report.
bool is_alarming(std::string_view line) {
  if (line.starts_with("| Overall Health")) return holds_any(line, {"Warning", "Fail"});
  if (line.starts_with('|')) return holds_any(line, {"ERR!", "| Fail"});
  return line == "No devices were found" ||
         starts_with_any(line, {"dmesg: read kernel buffer failed", "Error: Unable to connect to host engine",
                                "Error: unable to establish a connection to the specified host"});
}

/// What stands in a file when the command that was to fill it failed.
bool is_failure_of_a_command(std::string_view line) {
  return line.starts_with("ssh: ") || line.starts_with("sudo: ") ||
         holds_any(line, {"not found", "Permission denied", "Operation not permitted", "No such file",
                          "exited with", "-- No entries --", "No journal files"});
}

/// "Fri Apr 24 08:01:28 2026", as nvidia-smi prints it above its table.
bool is_date_alone(std::string_view line) {
  constexpr size_t longest = 24;
  const auto parts = words(line.size() <= longest ? line : "");
  return parts.size() == 5 && std::ranges::count(parts[3], ':') == 2 && parse_integer(parts[4]);
}

/// Rules, dates, shell prompts and the journal's own remarks.
bool says_nothing(std::string_view line) {
  const bool is_prompt = contains(before(line, " "), "@") && holds_any(line, {"$", "#"});
  return is_prompt || line.starts_with("$ ") || std::ranges::none_of(line, is_letter) ||
         is_date_alone(line) || (line.starts_with("-- ") && line != "-- No entries --");
}

/// The reports are about the host whose log stands beside them.
void add_reports(std::vector<Node> reports, std::vector<Node>& nodes) {
  const bool one_log = nodes.size() == 1;
  for (Node& report : reports) {
    if (report.name.empty() && one_log) {
      merge_report(nodes[0].observed, std::move(report.observed));
    } else {
      nodes.push_back(std::move(report));
    }
  }
}

}  // namespace

MachineText::LineKind MachineText::take(std::string_view& text, size_t number) {
  const LogLine line = parse_log_line(text);
  kernel_head_.clear();
  if (line.recognised) {
    reports_.end_section();
    log_.take(text, line);
    if (log_.is_settled_by(line) && !line.message.empty()) {
      kernel_head_ = text.substr(0, static_cast<size_t>(line.message.data() - text.data()));
      host_size_ = line.host.size();
      host_start_ = line.host.empty() ? 0 : static_cast<size_t>(line.host.data() - text.data());
    }
    after_log_line_ = true;
    return take_log_line(text, line);
  }
  if (reports_.take(text, number)) {
    after_log_line_ = false;
    return LineKind::other;
  }
  log_.take(text, line);
  // The later lines of a message are indented.
  after_log_line_ = after_log_line_ && text.starts_with(' ');
  if (!after_log_line_) note_unread(line.message, number);
  return LineKind::other;
}

bool MachineText::take_if_like_previous(std::string_view text) {
  const std::string_view head = kernel_head_;
  if (head.empty() || text.size() <= head.size()) return false;
  const auto is_alike = [](char now, char before) {
    return now == before || (is_digit(now) && is_digit(before));
  };
  if (!std::ranges::equal(text.substr(0, head.size()), head, is_alike)) return false;
  if (text.substr(host_start_, host_size_) != head.substr(host_start_, host_size_)) return false;
  log_.take_like_previous(text);
  return true;
}

MachineText::LineKind MachineText::take_log_line(std::string_view& text, const LogLine& line) {
  if (line.from_kernel()) {
    // A job may stamp its steps as dmesg does.
    const bool is_step =
        line.program.empty() && contains(line.message, "loss") && is_training_line(line.message);
    return is_step ? LineKind::other : LineKind::log;
  }
  if (!log_.is_system_log()) return LineKind::other;
  if (!job_programs_.contains(line.program)) {
    constexpr size_t most_programs = 100;
    const bool of_a_job = is_training_line(line.message) || contains(line.message, " minBytes ");
    if (!of_a_job || job_programs_.size() == most_programs) return LineKind::log;
    job_programs_.emplace(line.program);
  }
  // A traceback depends on its indentation, so only the one space after the head goes.
  const std::string_view head = text.substr(0, static_cast<size_t>(line.message.data() - text.data()));
  text.remove_prefix(std::min(head.find_last_not_of(' ') + 2, head.size()));
  return LineKind::job_message;
}

void MachineText::note_unread(std::string_view text, size_t number) {
  if (says_nothing(text)) return;
  const auto quoted = [&] { return fmt("line {}: '{}'", number, printable(text, 100)); };
  if (++unread_lines_ == 1) first_unread_ = quoted();
  if (alarm_.empty() && is_alarming(text)) alarm_ = quoted();
  constexpr size_t longest_complaint = 5;
  if (unread_lines_ > longest_complaint) {
    failure_.clear();
  } else if (failure_.empty() && is_failure_of_a_command(text)) {
    failure_ = quoted();
  }
}

MachineRead MachineText::finish(bool beside_job_output, std::string_view unfinished) {
  const bool cut_json = reports_.ends_within_json();
  ReportsRead reports = reports_.read();
  MachineRead read{.has_reports = !reports.nodes.empty(),
                   .fabric = std::move(reports.fabric),
                   .errors = std::move(reports.errors)};
  log_.scan();
  if (!beside_job_output) log_.refuse_if_cut(unfinished);
  read.nodes = log_.finish(beside_job_output);
  add_reports(std::move(reports.nodes), read.nodes);

  const bool has_nothing = read.nodes.empty() && !read.fabric && read.errors.empty() && !beside_job_output;
  if (!alarm_.empty()) {
    read.errors.push_back(fmt("it shows trouble in a form that muster cannot judge, at {}", alarm_));
  } else if (has_nothing && !failure_.empty()) {
    read.errors.push_back(fmt("it holds an error in place of a report, at {}", failure_));
  } else if (has_nothing && cut_json) {
    read.errors.emplace_back("it is truncated: its JSON ends before the last closing brace");
  }
  if (unread_lines_ > 0 && !log_.has_bare_lines() && !beside_job_output)
    read.unread = fmt("{} not understood, from {}", count_of(unread_lines_, "line"), first_unread_);
  return read;
}

}  // namespace muster::health
