#include "util/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include <utf8/core.h>

#include "util/format.hpp"

namespace muster::inline util {
namespace {

constexpr bool is_blank(char c) { return c == ' ' || c == '\0' || (c >= '\t' && c <= '\r'); }

/// Swapping two neighbouring letters counts as one edit, since it is one slip of the fingers.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> earlier(to.size() + 1);
  std::vector<size_t> previous(to.size() + 1);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  const auto same = [&](size_t i, size_t j) { return to_lower(from[i - 1]) == to_lower(to[j - 1]); };
  for (size_t i = 1; i <= from.size(); ++i) {
    earlier.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j - 1] + (same(i, j) ? 0 : 1), previous[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], earlier[j - 2] + 1);
    }
  }
  return row.back();
}

std::string_view take_digits(std::string_view& text) {
  const size_t length = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string_view digits = text.substr(0, length);
  text.remove_prefix(length);
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return digits;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = to_lower(c);
  return result;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, to_lower, to_lower);
}

bool contains(const Strings& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool is_made_of(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](char c) { return is_plain(c, others); });
}

bool is_variable(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && is_made_of(name, "_");
}

std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string_view after(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + marker.size());
}

std::string_view before(std::string_view text, std::string_view marker) {
  return text.substr(0, text.find(marker));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string last_line(std::string_view text) {
  text = trim(text);
  return printable(text.substr(text.rfind('\n') + 1), 300);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> parts;
  for (text = trim(text); !text.empty(); text = trim(text)) {
    const auto length = static_cast<size_t>(std::ranges::find_if(text, is_blank) - text.begin());
    parts.push_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string join_some(const Strings& parts, size_t most) {
  if (parts.size() <= most) return join(parts, ", ");
  const Strings first(parts.begin(), parts.begin() + static_cast<ptrdiff_t>(most));
  return fmt("{} and {} more", join(first, ", "), parts.size() - most);
}

std::string shell_words(const Strings& command) {
  Strings quoted;
  for (const std::string& word : command) {
    std::string text;
    for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
    quoted.push_back(!word.empty() && is_made_of(word, "-_=./:,@%+") ? word : fmt("'{}'", text));
  }
  return join(quoted, " ");
}

std::optional<int64_t> parse_integer(std::string_view text, int base) {
  if (base == 16 && (text.starts_with("0x") || text.starts_with("0X"))) text.remove_prefix(2);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<double> leading_number(std::string_view text) {
  text = trim(text);
  size_t length = text.starts_with('-') ? 1 : 0;
  while (length < text.size() && (is_digit(text[length]) || text[length] == '.')) ++length;
  return parse_number(text.substr(0, length));
}

void append_number(std::string& out, double value) {
  std::array<char, 32> buffer{};
  constexpr double exact_integers = 9e15;
  const bool whole = std::abs(value) < exact_integers && value == std::trunc(value);
  char* end = whole ? std::to_chars(buffer.begin(), buffer.end(), static_cast<int64_t>(value)).ptr
                    : std::to_chars(buffer.begin(), buffer.end(), value).ptr;
  out.append(buffer.data(), end);
}

std::string figure(double value) {
  const double size = std::abs(value);
  if (size >= 100 || value == std::trunc(value)) return fmt("{:.0f}", value);
  return size >= 1 ? fmt("{:.1f}", value) : fmt("{:.2g}", value);
}

std::string count_of(double count, std::string_view noun) {
  return fmt("{:.0f} {}{}", count, noun, count == 1 ? "" : "s");
}

size_t utf8_length(std::string_view text) {
  // XML does not allow the two noncharacters U+FFFE and U+FFFF.
  if (text.starts_with("\xEF\xBF\xBE") || text.starts_with("\xEF\xBF\xBF")) return 0;
  for (size_t length = 1; length <= std::min<size_t>(text.size(), 4); ++length) {
    if (utf8::is_valid(text.begin(), text.begin() + length)) return length;
  }
  return 0;
}

std::string printable(std::string_view text, size_t most) {
  std::string result;
  for (text = trim(text); !text.empty() && result.size() < most;) {
    const std::string_view room = text.substr(0, most - result.size());
    const auto is_unusual = [](char c) { return c < ' ' || c > '~'; };
    if (const auto ascii = static_cast<size_t>(std::ranges::find_if(room, is_unusual) - room.begin());
        ascii > 0) {
      result += text.substr(0, ascii);
      text.remove_prefix(ascii);
      continue;
    }
    const auto lead = static_cast<unsigned char>(text[0]);
    const size_t length = lead < 0x80 ? 1 : utf8_length(text);
    const bool c1_control = length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
    if (is_blank(text[0])) {
      result += ' ';
    } else if (length == 0 || lead < 0x20 || lead == 0x7F || c1_control) {
      result += '?';
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? result : result + "...";
}

bool natural_less(std::string_view left, std::string_view right) {
  std::string_view a = left;
  std::string_view b = right;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view x = take_digits(a);
      const std::string_view y = take_digits(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else {
      if (a[0] != b[0]) return a[0] < b[0];
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? left < right : a.empty();
}

std::optional<std::string> closest_choice(std::string_view word, const Strings& choices) {
  word = word.substr(0, 100);
  const auto distance = [&](const std::string& choice) { return edit_distance(word, choice); };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  // With more edits a short word becomes another real one: fp8 is no slip for fp16.
  const size_t most_edits = 1 + (word.size() / 9);
  if (nearest != choices.end() && distance(*nearest) <= most_edits) return *nearest;
  const auto completes = [&](const std::string& choice) {
    return word.size() >= 3 && choice.starts_with(word);
  };
  if (std::ranges::count_if(choices, completes) != 1) return std::nullopt;
  return *std::ranges::find_if(choices, completes);
}

std::string suggestion(std::string_view word, const Strings& choices) {
  if (const auto closest = closest_choice(word, choices)) return fmt("; did you mean '{}'?", *closest);
  return choices.empty() ? "" : "; choose from " + join_some(choices, 40);
}

}  // namespace muster::inline util
