// Reading Settings from YAML.

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "util/input/yaml_documents.hpp"
#include "workflows/train/settings.hpp"

namespace muster::train {
namespace {

class Flattener {
 public:
  explicit Flattener(std::string file) : file_(std::move(file)) {}

  Setting value(const YAML::Node& node, int depth) {
    count(depth);
    if (node.IsNull()) return Setting::of_word("null");
    // The parser tags what was quoted with "!".
    if (node.IsScalar())
      return node.Tag() == "!" ? Setting::of_text(node.Scalar()) : Setting::of_word(node.Scalar());
    Setting whole = node.IsSequence() ? Setting::of_list({}) : Setting();
    for (const auto& item : node) {
      if (whole.is_list) {
        const YamlValue& inner = whole.value.items.emplace_back(value(item, depth + 1).value);
        whole.values.push_back(item.IsScalar() ? item.Scalar() : yaml_inline(inner));
      } else {
        whole.value[item.first.Scalar()] = value(item.second, depth + 1).value;
      }
    }
    return whole;
  }

  void add(const YAML::Node& map, const std::string& prefix, int depth, Settings& into) {
    for (const auto& entry : map) {
      count(depth);
      const std::string key = prefix + entry.first.Scalar();
      const std::string origin = fmt("{}:{}", file_, entry.first.Mark().line + 1);
      if (entry.second.IsMap() && entry.second.size() > 0) {
        add(entry.second, key + ".", depth + 1, into);
        continue;
      }
      if (into.has(key))
        throw InputError(fmt("{}: '{}' is given twice; remove one", origin, printable(key, 100)));
      Setting setting = value(entry.second, depth);
      setting.origin = origin;
      into.put(key, std::move(setting));
    }
  }

 private:
  /// Aliases let a small file stand for a vast one, or for itself.
  void count(int depth) {
    if (++values_ > 100000 || depth > 32)
      throw InputError(file_ + " holds more than 100,000 values, or is nested more than 32 deep");
  }

  std::string file_;
  size_t values_ = 0;
};

}  // namespace

Setting Setting::of_flow(const std::string& text) try {
  const std::vector<YAML::Node> roots = load_yaml_documents(text);
  return Flattener("the value").value(roots.empty() ? YAML::Node() : roots[0], 0);
} catch (const YAML::Exception& error) {
  throw InputError(fmt("'{}' is not a YAML list ({})", printable(text, 80), printable(error.msg)));
}

Settings Settings::parse(const std::string& file, const std::string& text) try {
  const std::vector<YAML::Node> roots = load_yaml_documents(text);
  if (roots.empty() || roots[0].IsNull()) throw InputError(file + " is empty");
  if (!roots[0].IsMap()) throw InputError(file + " must hold 'key: value' lines");
  if (roots.size() > 1 && !roots[1].IsNull())
    throw InputError(
        fmt("{}:{}: a second YAML document starts here; remove it", file, roots[1].Mark().line + 1));
  Settings settings;
  Flattener(file).add(roots[0], "", 0, settings);
  return settings;
} catch (const YAML::Exception& error) {
  throw InputError(fmt("{}:{}: {}", file, std::max(error.mark.line, 0) + 1, explain_yaml_error(error, text)));
}

}  // namespace muster::train
