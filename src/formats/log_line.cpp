#include "formats/log_line.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
constexpr std::string_view weekdays = "MonTueWedThuFriSatSun";

/// One-based; zero if `text` does not start with one of the three-letter names.
int name_number(std::string_view names, std::string_view text) {
  const size_t at = text.size() < 3 ? std::string_view::npos : names.find(text.substr(0, 3));
  return at != std::string_view::npos && at % 3 == 0 ? static_cast<int>(at / 3) + 1 : 0;
}

std::string_view skip_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = before(text, " ");
  text = skip_spaces(text.substr(word.size()));
  return word;
}

std::string_view take_words(std::string_view& text, int count) {
  const char* start = text.data();
  std::string_view word;
  while (count-- > 0) word = take_word(text);
  return {start, word.data() + word.size()};
}

bool starts_with_date(std::string_view text) {
  return text.size() >= 19 && is_digit(text[0]) && text[4] == '-' && text[7] == '-' && text[13] == ':';
}

bool is_clock(std::string_view word) { return word.size() >= 5 && is_digit(word[0]) && word[2] == ':'; }

/// "6,3964,206764307,-;"
bool take_kmsg_head(std::string_view& text, LogLine& line) {
  const size_t end =
      !text.empty() && is_digit(text[0]) ? text.substr(0, 80).find(';') : std::string_view::npos;
  if (end == std::string_view::npos) return false;
  const std::string_view rest = after(text.substr(0, end), ",");
  const auto sequence = parse_integer(before(rest, ","));
  line.stamp = before(after(rest, ","), ",");
  if (!sequence || !parse_integer(line.stamp)) return false;
  line.sequence = static_cast<double>(*sequence);
  text.remove_prefix(end + 1);
  return true;
}

/// "<4>" of dmesg --raw, and "kern  :warn  : " of dmesg --decode.
bool take_priority(std::string_view& text) {
  if (text.size() > 3 && text[0] == '<' && is_digit(text[1]) && contains(text.substr(0, 5), ">")) {
    text = after(text, ">");
    return true;
  }
  if (text.size() < 15 || text[6] != ':' || text[13] != ':' || !is_letter(text[0]) || !is_letter(text[7]))
    return false;
  text = skip_spaces(text.substr(14));
  return true;
}

/// "[ 12.345678]", "[Sun Feb 23 16:24:18 2025]", "[Feb23 16:24]", "[  +0.000012]" or "[< 0.000012>]".
bool take_bracket(std::string_view& text, LogLine& line) {
  const size_t end = text.starts_with('[') ? text.substr(0, 60).find(']') : std::string_view::npos;
  if (end == std::string_view::npos) return false;
  const std::string_view inside = skip_spaces(text.substr(1, end - 1));
  const auto in_uptime = [](char c) {
    return is_digit(c) || c == '.' || c == ' ' || c == '+' || c == '<' || c == '>';
  };
  const bool uptime = std::ranges::all_of(inside, in_uptime) && contains(inside, ".");
  const bool date = !uptime && contains(inside, ":") &&
                    (name_number(weekdays, inside) != 0 || name_number(months, inside) != 0);
  if (!uptime && !date) return false;
  line.stamp = inside;
  text = skip_spaces(text.substr(end + 1));
  // dmesg may add the calling thread: "[ T1234]".
  if (text.starts_with("[ ") || text.starts_with("[T") || text.starts_with("[C"))
    text = skip_spaces(after(text, "]"));
  return true;
}

/// The stamps of system logs, and of dmesg --time-format=iso.
bool take_plain_stamp(std::string_view& text, LogLine& line) {
  std::string_view ahead = text;
  const std::string_view first = take_word(ahead);
  const std::string_view second = take_word(ahead);
  if (starts_with_date(text)) {
    line.stamp = take_words(text, text[10] == 'T' ? 1 : 2);
  } else if (first.size() == 3 && name_number(months, first) != 0 && is_clock(take_word(ahead))) {
    line.stamp = take_words(text, 3);
  } else if (first.size() == 3 && name_number(weekdays, first) != 0 && second.size() == 10 &&
             second[4] == '-') {
    take_word(text);
    line.stamp = take_words(text, 2);
    take_word(text);
  } else if (first.size() > 11 && first[10] == '.' && parse_number(first)) {
    line.stamp = take_word(text);
  }
  return !line.stamp.empty();
}

/// "node7 kernel: " or "node7 sshd[12]: ". After dmesg's own stamps, only what dmesg cannot have printed
/// counts.
bool take_origin(std::string_view& text, LogLine& line, bool system_log) {
  std::string_view ahead = text;
  const std::string_view host = take_word(ahead);
  if (host.ends_with(':')) return false;
  const std::string_view tag = take_word(ahead);
  const std::string_view program = tag.substr(0, std::min(tag.find('['), tag.size() - 1));
  if (host.empty() || host.starts_with('[') || !tag.ends_with(':')) return false;
  if (!system_log && program != "kernel" && !program.starts_with("systemd")) return false;
  for (const std::string_view level : {"INFO", "WARN", "WARNING", "ERROR", "DEBUG"}) {
    if (host == level) return false;
  }
  line.host = host;
  line.program = program;
  text = ahead;
  return true;
}

}  // namespace

LogLine parse_log_line(std::string_view line) {
  LogLine parsed;
  std::string_view text = trim(line);
  if (take_kmsg_head(text, parsed)) {
    parsed.recognised = true;
  } else {
    parsed.stamp = {};
    parsed.recognised = take_priority(text);
    if (take_bracket(text, parsed)) {
      // Web servers and Fabric Manager put a level in brackets next.
      parsed.recognised = !text.starts_with('[') || text.starts_with("[drm") || text.starts_with("[Hardware");
      take_origin(text, parsed, false);
    } else if (take_plain_stamp(text, parsed)) {
      // Only dmesg writes microseconds after a comma.
      const bool dmesg = parsed.stamp.size() > 26 && parsed.stamp[19] == ',';
      const bool origin = take_origin(text, parsed, !dmesg);
      parsed.recognised = parsed.recognised || dmesg || origin;
      // syslog keeps the kernel's own stamp too.
      if (LogLine inner; origin) take_bracket(text, inner);
    }
  }
  parsed.message = text;
  return parsed;
}

std::optional<double> LogLine::time() const {
  if (sequence) return parse_number(stamp).value_or(0) / 1e6;
  if (starts_with_date(stamp)) return parse_iso_time(stamp);
  if (stamp.empty() || is_digit(stamp[0])) return leading_number(stamp);

  std::string_view text = stamp;
  if (name_number(weekdays, text) != 0) take_word(text);
  const int month = name_number(months, text);
  if (month == 0) return std::nullopt;
  text = skip_spaces(text.substr(3));
  const auto day = parse_integer(take_word(text));
  const auto fields = split(take_word(text), ':');
  if (!day || *day < 1 || *day > 31 || fields.size() < 2) return std::nullopt;
  const auto field = [&](size_t i) { return i < fields.size() ? parse_number(fields[i]).value_or(0) : 0; };
  // syslog gives no year; any leap year will do.
  const auto year = std::clamp<int64_t>(parse_integer(take_word(text)).value_or(2000), 1970, 9999);
  return utc_seconds(static_cast<int>(year), month, static_cast<int>(*day),
                     (field(0) * 3600) + (field(1) * 60) + field(2));
}

}  // namespace muster
