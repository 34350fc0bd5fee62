#include "base/host_list.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"

namespace muster {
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

}  // namespace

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

}  // namespace muster
