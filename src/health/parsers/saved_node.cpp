#include "health/parsers/saved_node.hpp"

#include <simdjson.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "util/clock.hpp"
#include "util/json.hpp"

namespace muster::health {
namespace {
namespace saved_node {

using Element = simdjson::dom::element;

double number_from(const Element& value) {
  double number = 0;
  return value.get(number) == simdjson::SUCCESS ? number : 0;
}

std::string text_from(const Element& value) {
  if (std::string_view text; value.get(text) == simdjson::SUCCESS) return printable(text);
  std::string digits;
  if (value.is_number()) append_number(digits, number_from(value));
  return digits;
}

/// An object's fields. One that is absent, or of another type, reads as empty or zero.
class Object {
 public:
  explicit Object(const Element& source) : source_(source) {}

  std::optional<Element> find(std::string_view name) const {
    Element value;
    return source_.at_key(name).get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
  }
  std::string text(std::string_view name) const {
    const auto value = find(name);
    return value ? text_from(*value) : "";
  }
  /// Not made printable, so only for comparing.
  std::string_view raw(std::string_view name) const {
    std::string_view text;
    return source_.at_key(name).get(text) == simdjson::SUCCESS ? text : "";
  }
  double number(std::string_view name) const {
    const auto value = find(name);
    return value ? number_from(*value) : 0;
  }
  int integer(std::string_view name) const { return static_cast<int>(std::clamp(number(name), 0.0, 1e9)); }

  template <typename Enum>
  Enum choice(std::string_view name, std::optional<Enum> fallback = std::nullopt) const {
    return saved_name<Enum>(raw(name), name, fallback);
  }

  template <typename Visit>
  void each(std::string_view name, const Visit& visit) const {
    simdjson::dom::array list;
    if (source_.at_key(name).get(list) != simdjson::SUCCESS) return;
    for (const Element item : list) visit(Object(item));
  }

  template <typename Visit>
  void each_field(const Visit& visit) const {
    simdjson::dom::object fields;
    if (source_.get(fields) != simdjson::SUCCESS) return;
    for (const auto field : fields) visit(field.key, field.value);
  }

 private:
  Element source_;
};

Finding finding_from(const Object& f) {
  return {f.text("check"),     f.choice<Status>("status"),
          f.text("cause"),     f.choice<Action>("action", Action::none),
          f.text("component"), f.text("component_id"),
          f.text("message"),   f.text("source")};
}

Event event_from(const Object& e) {
  return {e.text("name"),      e.integer("code"), e.text("detail"),
          e.text("component"), e.number("value"), e.number("most_in_a_day"),
          e.number("first"),   e.number("last"),  e.integer("boots_ago"),
          e.text("line"),      e.text("repair")};
}

Value value_from(const std::optional<Element>& value) {
  if (!value) return "";
  if (value->is_number()) return number_from(*value);
  simdjson::dom::array list;
  if (value->get(list) != simdjson::SUCCESS) return text_from(*value);
  Series series;
  series.reserve(list.size());
  for (const Element item : list) series.push_back(number_from(item));
  return series;
}

/// Readings are most of a run, so their fields are found in one pass.
struct ReadingFields {
  explicit ReadingFields(const Object& reading) {
    reading.each_field([this](std::string_view key, const Element& field) {
      if (key == "value") {
        value = field;
      } else if (std::string_view* const place = place_of(key); place != nullptr) {
        if (field.get(*place) != simdjson::SUCCESS) *place = "";
      }
    });
  }

  std::string_view* place_of(std::string_view key) {
    if (key == "name") return &name;
    if (key == "unit") return &unit;
    if (key == "kind") return &kind;
    if (key == "component") return &component;
    if (key == "component_id") return &component_id;
    if (key == "time") return &time;
    if (key == "method") return &method;
    return key == "peer" ? &peer : nullptr;
  }

  std::string_view name;
  std::string_view unit;
  std::string_view kind;
  std::string_view component;
  std::string_view component_id;
  std::string_view time;
  std::string_view method;
  std::string_view peer;
  std::optional<Element> value;
};

/// The metrics met so far, by name.
using MetricCache = std::unordered_map<std::string_view, const Metric*>;

const Metric& metric_of(const ReadingFields& r, MetricCache& cache) {
  const auto known = cache.find(r.name);
  if (known != cache.end() && known->second->unit == r.unit && name_of(known->second->kind) == r.kind)
    return *known->second;
  const Metric& metric = intern(
      {printable(r.name), printable(r.unit), saved_name<ReadingKind>(r.kind, "kind", ReadingKind::gauge)});
  cache[metric.name] = &metric;
  return metric;
}

Symbol symbol_from(std::string_view text) { return text.empty() ? Symbol() : Symbol(printable(text)); }

class NodeBuilder {
 public:
  explicit NodeBuilder(MetricCache& metrics) : metrics_(metrics) {}

  Node build(const Object& source) {
    node_ = {.name = source.text("name"), .profile = source.text("profile")};
    if (node_.name.empty()) throw InputError("it has no name");
    source.each("findings", [&](const Object& f) { node_.findings.push_back(finding_from(f)); });
    source.each("components", [&](const Object& c) { add_component(c); });
    source.each("readings", [&](const Object& r) { add_reading(r); });
    source.each("gaps", [&](const Object& g) {
      node_.observed.gaps.push_back(
          {g.text("check"), g.text("component"), g.choice<GapReason>("reason"), g.text("detail")});
    });
    node_.findings.shrink_to_fit();
    for (Part& part : node_.observed.parts) part.readings.shrink_to_fit();
    return std::move(node_);
  }

 private:
  using PartName = std::pair<std::string_view, std::string_view>;

  Part& add_part(Part part) {
    if (node_.observed.parts.size() == 4096) throw InputError("it has more than 4096 components");
    return node_.observed.parts.emplace_back(std::move(part));
  }

  void add_component(const Object& c) {
    Part& part = add_part({c.choice<PartKind>("kind"), c.text("key"), c.text("name"), c.text("id"), {}});
    parts_[{c.raw("name"), c.raw("id")}] = &part;
    if (part.kind == PartKind::host) part.label = part.identity = "";
  }

  Part& part_named(const PartName& name) {
    // A part's readings follow each other.
    if (latest_part_ != nullptr && name == latest_name_) return *latest_part_;
    Part*& part = parts_[name];
    if (part == nullptr) {
      part = name.first.starts_with("gpu") ? &add_part({PartKind::gpu, printable(name.first)})
                                           : &node_.observed.host();
    }
    latest_name_ = name;
    latest_part_ = part;
    return *part;
  }

  void add_reading(const Object& source) {
    const ReadingFields r(source);
    if (r.kind == "event") return node_.observed.events.push_back(event_from(source));
    if (r.time != latest_time_) {
      latest_time_ = r.time;
      seconds_ = parse_iso_time(r.time).value_or(0);
    }
    part_named({r.component, r.component_id})
        .readings.push_back({&metric_of(r, metrics_), value_from(r.value), symbol_from(r.method),
                             symbol_from(r.peer), seconds_});
  }

  MetricCache& metrics_;
  Node node_;
  std::map<PartName, Part*> parts_;
  PartName latest_name_;
  Part* latest_part_ = nullptr;
  std::string_view latest_time_;
  double seconds_ = 0;
};

}  // namespace saved_node
}  // namespace

struct SavedNodeReader::Parser {
  simdjson::dom::parser json;
  saved_node::MetricCache metrics;
};

SavedNodeReader::SavedNodeReader() : parser_(std::make_unique<Parser>()) {}
SavedNodeReader::~SavedNodeReader() = default;

Node SavedNodeReader::read(const std::string& json, size_t position) {
  try {
    saved_node::Element root;
    // The slower parser allows comments and larger numbers, and says where the damage is.
    if (parser_->json.parse(json).get(root) != simdjson::SUCCESS) {
      const std::string plain = json_text(parse_json_object(json));
      if (parser_->json.parse(plain).get(root) != simdjson::SUCCESS) throw InputError("its JSON is damaged");
    }
    return saved_node::NodeBuilder(parser_->metrics).build(saved_node::Object(root));
  } catch (const InputError& error) {
    throw InputError(fmt("node {} of this run: {}", position, error.what()));
  }
}

}  // namespace muster::health
