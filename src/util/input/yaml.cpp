#include "util/input/yaml.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/input/text_input.hpp"
#include "util/input/yaml_documents.hpp"

namespace muster::inline util {
namespace {

bool is_blank(const YAML::Node& value) {
  return value.IsNull() || (value.IsScalar() && trim(value.Scalar()).empty());
}

}  // namespace

struct YamlMap::Document {
  std::string file;
  std::multimap<int, std::string> mistakes;
  /// Aliases let a small file stand for a vast one.
  size_t values_read = 0;

  void add(const YAML::Mark& place, const std::string& problem) {
    const int line = std::max(place.line, 0) + 1;
    if (mistakes.size() < 50) mistakes.emplace(line, fmt("{}:{}: {}", file, line, problem));
  }

  void count_value() {
    if (++values_read > 500000) throw InputError(file + " holds more than 500,000 values");
  }
};

void YamlMap::read_document(const std::string& file, const std::string& text, const Reader& read) {
  Document document{.file = file};
  try {
    const std::vector<YAML::Node> roots = load_yaml_documents(text);
    if (roots.empty() || roots[0].IsNull()) throw InputError(file + " is empty");
    if (roots.size() > 1 && !roots[1].IsNull())
      document.add(roots[1].Mark(), "a second YAML document starts here; remove it");
    visit(roots[0], document, "the file", read);
  } catch (const YAML::Exception& error) {
    document.add(error.mark, explain_yaml_error(error, text));
  }
  Strings lines;
  for (const auto& [line, mistake] : document.mistakes) lines.push_back(mistake);
  if (!lines.empty()) throw InputError(join(lines, "\n"));
}

void YamlMap::visit(const YAML::Node& node, Document& document, const std::string& what, const Reader& read) {
  if (!node.IsMap()) return document.add(node.Mark(), what + " must hold 'key: value' lines");
  YamlMap map(node, document);
  read(map);
  std::set<std::string> seen;
  for (const auto& entry : node) {
    document.count_value();
    const std::string key = printable(entry.first.Scalar(), 100);
    if (map.strict_ && !contains(map.known_, key)) {
      document.add(entry.first.Mark(), fmt("unknown key '{}'{}", key, suggestion(key, map.known_)));
    } else if (!seen.insert(key).second) {
      document.add(entry.first.Mark(), fmt("'{}' is given twice; remove one", key));
    }
  }
}

YAML::Node YamlMap::take(const std::string& key) {
  known_.push_back(key);
  const YAML::Node value = node_[key];
  return value.IsDefined() ? value : YAML::Node();
}

void YamlMap::complain_of_empty(const std::string& key) {
  complain(key, fmt("'{}' is empty; give it a value, or remove the key", printable(key, 100)));
  empty_.push_back(key);
}

YAML::Node YamlMap::take_value(const std::string& key) {
  const YAML::Node value = take(key);
  if (empty_allowed_ || !node_[key].IsDefined() || !is_blank(value)) return value;
  complain_of_empty(key);
  return {};
}

void YamlMap::complain(const std::string& key, const std::string& problem) {
  // An empty value reads as absent, and one complaint about that is enough.
  if (contains(empty_, key)) return;
  for (const auto& entry : node_) {
    if (entry.first.Scalar() == key) return document_.add(entry.first.Mark(), problem);
  }
  document_.add(node_.Mark(), problem);
}

std::optional<std::string> YamlMap::scalar(const std::string& key, const char* expected) {
  const YAML::Node value = take_value(key);
  if (value.IsScalar()) return value.Scalar();
  if (!value.IsNull()) complain(key, fmt("'{}' must be {}", key, expected));
  return std::nullopt;
}

void YamlMap::read(const std::string& key, std::string& into) {
  if (const auto text = scalar(key, "text")) into = *text;
}

void YamlMap::read(const std::string& key, std::optional<double>& into) {
  const auto text = scalar(key, "a number");
  if (!text) return;
  if (const auto number = parse_number(*text); number >= 0) {
    into = number;
  } else {
    complain(key, fmt("'{}' must be a number that is not negative, such as 8 or 1.5, not '{}'", key,
                      printable(*text, 60)));
  }
}

void YamlMap::read(const std::string& key, std::optional<bool>& into) {
  const auto text = scalar(key, "true or false");
  if (!text) return;
  if (bool value = false; YAML::convert<bool>::decode(YAML::Node(*text), value)) {
    into = value;
  } else {
    complain(key, fmt("'{}' must be true or false, not '{}'", key, printable(*text, 60)));
  }
}

void YamlMap::read(const std::string& key, bool& into) {
  std::optional<bool> flag;
  read(key, flag);
  into = flag.value_or(into);
}

void YamlMap::read(const std::string& key, Strings& into) {
  const YAML::Node value = take_value(key);
  if (value.IsNull()) return;
  into.clear();
  if (value.IsScalar()) return into.push_back(value.Scalar());
  if (value.IsMap()) return complain(key, fmt("'{}' must be a list, such as [a, b]", key));
  for (const YAML::Node& item : value) {
    document_.count_value();
    if (is_blank(item)) {
      complain(key, fmt("an item of '{}' is empty; give it a value, or remove it", key));
    } else if (item.IsScalar()) {
      into.push_back(item.Scalar());
    } else {
      document_.add(item.Mark(), fmt("each item of '{}' must be text", key));
    }
  }
}

void YamlMap::read_filter(const std::string& key, Strings& into) {
  read(key, into);
  if (has(key) && node_[key].IsSequence() && node_[key].size() == 0) complain_of_empty(key);
}

void YamlMap::read_remark(const std::string& key, std::string& into) {
  const bool allowed = std::exchange(empty_allowed_, true);
  read(key, into);
  empty_allowed_ = allowed;
}

void YamlMap::read_duration(const std::string& key, std::optional<Seconds>& into, DurationRule rule) {
  const auto text = scalar(key, "a duration");
  if (!text) return;
  const Expected<> accepted = rule != nullptr ? rule(fmt("'{}'", key), *text) : Expected<>();
  if (!accepted) {
    complain(key, accepted.error());
  } else if (const auto seconds = parse_duration(*text)) {
    into = seconds;
  } else {
    complain(key,
             fmt("'{}' must be a duration such as 30s, 15m or 90d, not '{}'", key, printable(*text, 60)));
  }
}

void YamlMap::read_whole(const std::string& key, int& into, int least, int most) {
  const auto text = scalar(key, "a whole number");
  if (!text) return;
  if (const auto number = parse_integer(*text); number >= least && number <= most) {
    into = static_cast<int>(*number);
  } else {
    complain(key, fmt("'{}' must be a whole number from {} to {}, not '{}'", key, least, most,
                      printable(*text, 60)));
  }
}

Strings YamlMap::keys() const {
  Strings found;
  for (const auto& entry : node_) found.push_back(entry.first.Scalar());
  return found;
}

bool YamlMap::is_section(const std::string& key) const { return has(key) && node_[key].IsMap(); }

bool YamlMap::has(const std::string& key) const {
  const YAML::Node value = node_[key];
  return value.IsDefined() && !value.IsNull();
}

void YamlMap::section(const std::string& key, const Reader& read) {
  if (const YAML::Node value = take(key); !value.IsNull()) visit(value, document_, fmt("'{}'", key), read);
}

void YamlMap::each(const std::string& key, const Reader& read) {
  const YAML::Node value = take(key);
  if (value.IsNull()) return;
  if (!value.IsSequence())
    return complain(key, fmt("'{}' must be a list, each item starting with '- '", key));
  for (const YAML::Node& item : value) visit(item, document_, fmt("each item of '{}'", key), read);
}

std::string read_yaml_file(const std::string& path) { return TextInput(path).read_all(size_t{4} << 20); }

}  // namespace muster::inline util
