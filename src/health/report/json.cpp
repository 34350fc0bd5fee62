// A run as JSON. Programs rely on these fields: add to them, but change and remove none.
// docs/reference/formats.md lists them.

#include <cmath>
#include <map>
#include <unordered_map>

#include "health/report/diagnosis.hpp"
#include "health/report/report.hpp"
#include "health/report/storage.hpp"
#include "health/report/trials.hpp"
#include "model/metrics.hpp"
#include "util/clock.hpp"
#include "util/json_writer.hpp"

namespace muster::health {
namespace {

std::string_view component_name(const Part& part) {
  return part.kind == PartKind::host ? "host" : std::string_view(part.name());
}

void write_findings(const std::vector<Finding>& findings, JsonWriter& json) {
  json.objects("findings", findings, [&](const Finding& finding) {
    json.field("check", finding.check);
    json.field("component", finding.component);
    json.optional_field("component_id", finding.component_id);
    json.field("status", name_of(finding.status));
    json.optional_field("cause", finding.cause);
    json.field("action", name_of(finding.action));
    json.field("message", finding.message);
    json.optional_field("source", finding.source);
  });
}

void write_event(const Event& event, JsonWriter& json) {
  json.field("name", event.name);
  json.field("component", event.subject);
  json.field("value", event.count);
  json.field("unit", "lines");
  json.field("kind", "event");
  json.field("code", event.code);
  json.optional_field("detail", event.detail);
  json.field("first", event.first);
  json.field("last", event.last);
  json.field("most_in_a_day", event.most_in_a_day);
  json.field("boots_ago", event.boots_ago);
  json.field("line", event.line);
  json.optional_field("repair", event.repair);
}

const std::string& metric_fields(const Metric& metric) {
  thread_local std::unordered_map<const Metric*, std::string> known;
  std::string& text = known[&metric];
  if (!text.empty()) return text;
  return text = JsonWriter::render([&](JsonWriter& json) {
           json.field("name", metric.name);
           json.field("unit", metric.unit);
           json.field("kind", name_of(metric.kind));
         });
}

void write_readings(const Observations& observed, JsonWriter& json) {
  const std::string_view boot_id = observed.host().text(metric::boot_id);
  // A node's readings come in a few batches, each with one time.
  std::map<double, std::string> batches;
  for (const Part& part : observed.parts) {
    const std::string component = JsonWriter::render([&](JsonWriter& own) {
      own.field("component", component_name(part));
      own.optional_field("component_id", part.id());
    });
    for (const Reading& reading : part.readings) {
      const auto [batch, fresh] = batches.try_emplace(std::floor(reading.time));
      if (fresh) {
        batch->second = JsonWriter::render([&](JsonWriter& own) {
          if (reading.time != 0) own.field("time", iso_time(reading.time));
          own.optional_field("boot_id", boot_id);
        });
      }
      json.line([&] {
        json.fields(metric_fields(*reading.metric));
        json.fields(component);
        std::visit([&](const auto& value) { json.field("value", value); }, reading.value);
        json.optional_field("method", reading.method);
        json.optional_field("peer", reading.peer);
        json.fields(batch->second);
      });
    }
  }
  for (const Event& event : observed.events) json.line([&] { write_event(event, json); });
}

void write_node(const Node& node, JsonWriter& json) {
  json.field("name", node.name);
  json.field("verdict", name_of(node.verdict()));
  json.field("profile", node.profile);
  write_findings(node.findings, json);
  json.objects("components", node.observed.parts, [&](const Part& part) {
    json.field("name", component_name(part));
    json.field("kind", name_of(part.kind));
    json.field("key", part.key);
    json.field("id", part.id());
  });
  json.objects("gaps", node.observed.gaps, [&](const Gap& gap) {
    json.field("check", gap.check);
    json.field("component", gap.component);
    json.field("reason", name_of(gap.reason));
    json.field("detail", gap.detail);
  });
  json.key("readings").array([&] { write_readings(node.observed, json); });
}

}  // namespace

void write_json(const Run& run, Output& out) {
  JsonWriter json(out);
  json.object([&] {
    json.field("format", Run::format);
    json.field("id", run.id);
    json.field("started", iso_time(run.started));
    json.field("verdict", name_of(run.verdict()));
    json.field("seconds", std::round(run.seconds * 1000) / 1000);
    json.field("command", run.command);
    json.optional_field("via", name_of(run.via));
    if (run.of_live_nodes) json.field("level", name_of(run.level));
    json.field("only", run.selection.only);
    json.field("skip", run.selection.skip);
    json.field("strict", run.strict);
    json.field("injected", run.injected);
    json.field("version", MUSTER_VERSION);
    if (run.diagnosis) write_diagnosis_json(*run.diagnosis, json);
    write_findings(run.findings, json);
    write_fabric_record(run.fabric, json);
    write_storage_json(run, json);
    json.objects("nodes", run.nodes, [&](const Node& node) { write_node(node, json); });
  });
  out << "\n";
}

}  // namespace muster::health
