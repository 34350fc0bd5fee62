#include "util/host_list.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "util/error.hpp"
#include "util/format.hpp"

namespace muster::inline util {
namespace {

/// The number after this one, as wide at least: "009" gives "010".
std::string successor(const std::string& digits) {
  return fmt("{:0{}}", parse_integer(digits).value_or(0) + 1, digits.size());
}

std::string fold_numbers(const Strings& numbers) {
  Strings ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == successor(numbers[last])) ++last;
    ranges.push_back(first == last ? numbers[first] : fmt("{}-{}", numbers[first], numbers[last]));
  }
  return numbers.size() == 1 ? numbers[0] : fmt("[{}]", join(ranges, ","));
}

[[noreturn]] void refuse(std::string_view term, std::string_view problem) {
  throw InputError(fmt("the host list '{}' {}", printable(term, 80), problem));
}

void limit(double count, std::string_view term) {
  if (count > most_hosts) refuse(term, fmt("names more than {} hosts", most_hosts));
}

/// "01-03,7,10-20/5"
Strings expand_ranges(std::string_view ranges, std::string_view term) {
  Strings numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const std::string_view span = trim(before(range, "/"));
    const std::string_view from = before(span, "-");
    const auto first = parse_integer(from);
    const auto last = contains(span, "-") ? parse_integer(after(span, "-")) : first;
    const auto step = contains(range, "/") ? parse_integer(after(range, "/")) : 1;
    if (!first || last < first || step < 1 || from.size() > 18)
      refuse(term, "has a bad range; write it like gpu[01-16,20]");
    const int64_t steps = (*last - *first) / *step;
    limit(static_cast<double>(numbers.size()) + static_cast<double>(steps) + 1, term);
    for (int64_t i = 0; i <= steps; ++i) numbers.push_back(fmt("{:0{}}", *first + (i * *step), from.size()));
  }
  return numbers;
}

Strings expand_term(std::string_view term) {
  if (before(term, "[").size() > 255 || std::ranges::count(term, '[') > 8)
    refuse(term, "is too long for a host name");
  Strings names{""};
  for (std::string_view rest = term; !rest.empty();) {
    const std::string_view text = before(rest, "[");
    const bool ranged = text.size() < rest.size();
    if (contains(text, "]") || (ranged && !contains(rest, "]")))
      refuse(term, "has a bracket without its partner");
    const Strings numbers = ranged ? expand_ranges(before(after(rest, "["), "]"), term) : Strings{""};
    limit(static_cast<double>(names.size()) * static_cast<double>(numbers.size()), term);
    if (names[0].size() + text.size() > 255) refuse(term, "is too long for a host name");
    Strings longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + std::string(text) + number);
    }
    names = std::move(longer);
    rest = ranged ? after(rest, "]") : "";
  }
  return names;
}

/// The length of the term that `list` starts with.
size_t term_length(std::string_view list) {
  bool inside = false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '[' || list[i] == ']') inside = list[i] == '[';
    if (!inside && contains(",!&^ \t\r\n", list.substr(i, 1))) return i;
  }
  return list.size();
}

}  // namespace

Strings expand_names(std::string_view list) {
  Strings names;
  std::unordered_set<std::string> present;
  // Each operator goes over the whole set, so the work is bounded as well as the result.
  double work = 0;
  char operation = ',';
  for (std::string_view rest = list; !rest.empty();) {
    const size_t length = term_length(rest);
    if (length == 0) {
      if (contains("!&^", rest.substr(0, 1))) operation = rest[0];
      rest.remove_prefix(1);
      continue;
    }
    const Strings term = expand_term(rest.substr(0, length));
    rest.remove_prefix(length);
    const std::unordered_set<std::string> before_this =
        operation == '^' ? present : std::unordered_set<std::string>();
    if (operation != ',') {
      const std::unordered_set<std::string> other(term.begin(), term.end());
      work += static_cast<double>(names.size());
      std::erase_if(names, [&](const std::string& name) {
        return other.contains(name) != (operation == '&') && present.erase(name) != 0;
      });
    }
    for (const std::string& name : term) {
      if (operation != '!' && operation != '&' && !before_this.contains(name) && present.insert(name).second)
        names.push_back(name);
    }
    work += static_cast<double>(term.size());
    limit(std::max(static_cast<double>(names.size()), work / 30), list);
    operation = ',';
  }
  if (operation == '&') refuse(list, "has nothing after its &");
  return names;
}

bool is_host_name(std::string_view name) {
  return !name.empty() && name.size() <= 255 && name[0] != '-' && is_made_of(name, "._-");
}

void validate_host_name(std::string_view name) {
  if (name.empty() || name.size() > 255 || name[0] == '-' || !is_made_of(name, "._-:")) {
    throw InputError(
        fmt("'{}' is not a valid host or user name: those hold only letters, digits and . _ - : and do not "
            "start with -",
            printable(name, 80)));
  }
}

HostAddress parse_host_address(std::string_view text) {
  HostAddress host;
  if (contains(text, "@")) {
    host.user = before(text, "@");
    validate_host_name(host.user);
    text = after(text, "@");
  }
  // More colons make an IPv6 address.
  if (std::ranges::count(text, ':') == 1) {
    const auto port = parse_integer(after(text, ":"));
    if (port < 1 || port > 65535)
      throw InputError(fmt("'{}' has no port number after its colon", printable(text, 80)));
    host.port = after(text, ":");
    text = before(text, ":");
  }
  validate_host_name(text);
  host.name = text;
  return host;
}

std::string fold_names(Strings names) {
  std::ranges::sort(names, natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  // By what stands before and after a name's last number.
  std::map<std::pair<std::string, std::string>, Strings> families;
  Strings folded;
  for (const std::string& name : names) {
    const size_t end = name.find_last_of("0123456789") + 1;
    const size_t start = end == 0 ? 0 : name.find_last_not_of("0123456789", end - 1) + 1;
    if (end == 0 || end - start > 9 || contains(name, ":")) {
      folded.push_back(name);
    } else {
      families[{name.substr(0, start), name.substr(end)}].push_back(name.substr(start, end - start));
    }
  }
  for (const auto& [around, numbers] : families)
    folded.push_back(around.first + fold_numbers(numbers) + around.second);
  std::ranges::sort(folded, natural_less);
  return join(folded, ",");
}

}  // namespace muster::inline util
