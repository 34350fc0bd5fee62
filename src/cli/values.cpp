#include "cli/values.hpp"

#include "base/clock.hpp"

namespace muster {

double duration_option(std::string_view option, const std::string& text, double least, double most) {
  const auto seconds = parse_duration(text);
  if (seconds && *seconds >= least && *seconds <= most) return *seconds;
  throw InputError(fmt("{} takes a duration from {} to {}, written like 30s, 15m or 2h; not '{}'", option,
                       duration_text(least), duration_text(most), printable(text)));
}

double number_option(std::string_view option, const std::string& text, double least, double most) {
  const auto number = parse_number(text);
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt("{} takes a number from {} to {}; not '{}'", option, least, most, printable(text)));
}

Strings list_option(const Strings& values) {
  Strings items;
  for (const std::string& value : values) {
    for (const std::string_view item : split(value, ',')) {
      if (!trim(item).empty()) items.push_back(lower(trim(item)));
    }
  }
  return items;
}

}  // namespace muster
