#include "util/match_string.hpp"

#include <fnmatch.h>

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"

namespace muster::inline util {

MatchString::MatchString(std::string_view text)
    : negated_(text.starts_with('!')), pattern_(text.substr(negated_ ? 1 : 0)) {
  if (pattern_.size() < 2) return;
  const std::string inside = pattern_.substr(1, pattern_.size() - 2);
  if (pattern_.starts_with('{') && pattern_.ends_with('}')) hosts_ = expand_names(inside);
  if (!pattern_.starts_with('/') || !pattern_.ends_with('/')) return;
  auto compiled = std::make_unique<regex_t>();
  if (regcomp(compiled.get(), inside.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    throw InputError(fmt("{} is not a valid regular expression", printable(pattern_, 80)));
  expression_.reset(compiled.release(),
                    [](regex_t* expression) { regfree(std::unique_ptr<regex_t>(expression).get()); });
}

bool MatchString::matches(const std::string& subject) const {
  if (hosts_) return (contains(*hosts_, subject) || contains(*hosts_, before(subject, "."))) != negated_;
  if (expression_) return (regexec(expression_.get(), subject.c_str(), 0, nullptr, 0) == 0) != negated_;
  return (fnmatch(pattern_.c_str(), subject.c_str(), FNM_EXTMATCH) == 0) != negated_;
}

}  // namespace muster::inline util
