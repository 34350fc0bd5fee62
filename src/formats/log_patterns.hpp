// What a kernel log is searched for.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/event_names.hpp"

namespace muster {

/// What a matching message says.
struct Sighting {
  std::string subject;
  int code = 0;
  std::string_view detail;
};

struct LogPattern {
  /// At least `shortest_keyword` bytes.
  std::string_view keyword;
  /// Empty for the lines that only guide the scanner.
  event::Name name;
  /// False if the message is not such an event after all.
  bool (*read)(std::string_view message, Sighting& sighting);
  /// In a system log, the start of the name of the one program besides the kernel that may say it.
  std::string_view program;
};

inline constexpr size_t shortest_keyword = 7;
inline constexpr std::string_view boot_keyword = "Linux version ";
inline constexpr std::string_view journal_boot_keyword = "-- Boot ";
inline constexpr std::string_view old_journal_boot_keyword = "-- Reboot --";
/// The first of three lines that end with "fallen off the bus".
inline constexpr std::string_view gpu_intro_keyword = "The NVIDIA GPU ";

std::span<const LogPattern> log_patterns();

}  // namespace muster
