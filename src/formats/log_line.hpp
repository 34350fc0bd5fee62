// The heads that dmesg, journalctl, syslog and /dev/kmsg put before a kernel message.
#pragma once

#include <optional>
#include <string_view>

namespace muster {

struct LogLine {
  /// The head is one that a kernel log or a system log has.
  bool recognised = false;
  /// Set in system logs only.
  std::string_view host;
  std::string_view program;
  std::optional<double> sequence;
  std::string_view stamp;
  std::string_view message;

  bool from_kernel() const { return program.empty() || program == "kernel"; }
  /// Seconds from an origin that depends on the format, so good only for differences.
  std::optional<double> time() const;
};

LogLine parse_log_line(std::string_view line);

}  // namespace muster
