// All that a file holds from one machine: reports, a log, and whatever else.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "health/parsers/log_file.hpp"
#include "health/parsers/report_sections.hpp"

namespace muster::health {

struct MachineRead {
  /// One node, without a name unless its log gives one; more for a central syslog or fio's clients.
  std::vector<Node> nodes;
  bool has_reports = false;
  std::optional<Topology> fabric;
  /// The parts that are damaged, or that hint at a fault and cannot be read.
  Strings errors;
  /// Which lines were not understood, or "".
  std::string unread;
};

class MachineText {
 public:
  enum class LineKind : uint8_t {
    /// A log's line, which says nothing of a job.
    log,
    /// A system log's line whose message is a job's output.
    job_message,
    other,
  };

  /// Takes each line in turn, with its number in the file. For a job's message, takes the head off `text`.
  LineKind take(std::string_view& text, size_t number);
  /// Takes the line if its head differs from that of the kernel's line before it only in its numbers. This
  /// spares most lines of a large log their parsing.
  bool take_if_like_previous(std::string_view text);
  /// To be called after each block of lines.
  void scan() { log_.scan(); }
  /// `unfinished` is the file's last line, if it lacks its newline and is this machine's.
  MachineRead finish(bool beside_job_output, std::string_view unfinished);

 private:
  LineKind take_log_line(std::string_view& text, const LogLine& line);
  void note_unread(std::string_view text, size_t number);

  SavedLog log_;
  ReportSections reports_;
  /// The head of the previous line, if that was the kernel's, and the place of the host's name in it.
  std::string kernel_head_;
  size_t host_start_ = 0;
  size_t host_size_ = 0;
  bool after_log_line_ = false;
  /// The programs of a system log that have printed a job's lines.
  std::set<std::string, std::less<>> job_programs_;
  size_t unread_lines_ = 0;
  std::string first_unread_;
  std::string alarm_;
  std::string failure_;
};

}  // namespace muster::health
