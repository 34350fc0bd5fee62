// An acceptance as JSON, and as the page that draws that JSON.

#include <algorithm>
#include <cmath>

#include "health/accept/criteria.hpp"
#include "health/accept/digest.hpp"
#include "health/accept/report.hpp"
#include "health/report/html.hpp"
#include "health/report/summary.hpp"
#include "health/rules/inventory.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/host_list.hpp"
#include "util/json_writer.hpp"

namespace muster::health::acceptance {
namespace {

/// A delivery is not in service yet, so there is nothing to drain.
std::string_view remedy_for(const Finding& finding) {
  if (finding.action == Action::drain || (finding.action == Action::none && finding.status == Status::fail))
    return "find the cause, and fix it";
  const std::string_view usual = advice(finding);
  return usual.starts_with("drain, ") ? after(usual, "drain, ") : usual;
}

void write_listed(std::string_view name, const std::vector<Listed>& list, JsonWriter& json) {
  json.objects(name, list, [&](const Listed& listed) {
    const Finding& finding = listed.finding;
    json.field("stages", listed.stages);
    json.field("check", finding.check);
    json.field("component", finding.component);
    json.optional_field("component_id", finding.component_id);
    json.field("status", name_of(finding.status));
    json.optional_field("cause", finding.cause);
    json.field("action", name_of(finding.action));
    json.optional_field("remedy", remedy_for(finding));
    json.field("message", finding.message);
    json.optional_field("source", finding.source);
  });
}

void write_label(const PartLabel& label, JsonWriter& json) {
  json.field("component", label.name);
  json.field("kind", label.kind);
  json.optional_field("model", label.model);
  json.optional_field("serial", label.serial);
  json.optional_field("id", label.id);
  json.optional_field("address", label.address);
  json.optional_field("firmware", label.firmware);
  json.optional_field("ends", label.ends);
}

void write_names(const Strings& nodes, JsonWriter& json) {
  json.field("nodes", fold_names(nodes));
  json.field("node_count", nodes.size());
}

void write_node_result(const NodeResult& node, JsonWriter& json) {
  json.field("name", node.name);
  json.field("verdict", name_of(node.verdict()));
  if (const Tested& inventory = node[Stage::inventory].latest) {
    const Part& host = inventory.node->observed.host();
    json.optional_field("profile", inventory.node->profile);
    json.optional_field("machine_id", machine_id(inventory.node->observed));
    json.optional_field("kernel", host.text(metric::kernel_release));
    json.optional_field("driver", host.text(metric::driver_version));
  }
  json.key("stages").object([&] {
    for (const Stage stage : all_stages) json.field(name_of(stage), name_of(node[stage].status));
  });
  write_listed("findings", findings_of(node), json);
  json.objects("changes", node.changes, [&](const Change& change) {
    json.field("time", iso_time(change.time));
    json.field("change", change.what);
  });
  json.objects("parts", parts_of(node), [&](const PartLabel& label) { write_label(label, json); });
}

void write_stage(const Outcome& outcome, Stage stage, JsonWriter& json) {
  json.field("name", name_of(stage));
  json.field("verdict", name_of(outcome.status_of(stage)));
  std::vector<const Attempt*> attempts;
  for (const Attempt& attempt : outcome.record.attempts) {
    if (attempt.stage == stage) attempts.push_back(&attempt);
  }
  json.objects("runs", attempts, [&](const Attempt* attempt) {
    Strings names;
    for (const Node& node : attempt->run.nodes) names.push_back(node.name);
    json.field("id", attempt->run.id);
    json.field("started", iso_time(attempt->run.started));
    json.field("seconds", std::round(attempt->run.seconds));
    json.field("interrupted", attempt->interrupted);
    write_names(names, json);
    json.optional_field("partners", fold_names(attempt->partners));
  });
  json.objects("criteria", criteria_applied(outcome, stage), [&](const Criterion& criterion) {
    json.field("what", criterion.what);
    json.field("limit", criterion.limit);
    json.field("source", criterion.source);
  });
  Strings figures;
  for (const auto& [finding, attempt] : outcome.shared) {
    if (attempt->stage != stage || finding.status != Status::pass) continue;
    const std::string_view figure = before(finding.message, "; not compared");
    figures.push_back(finding.component.empty() ? std::string(figure)
                                                : fmt("{}: {}", finding.component, figure));
  }
  json.field("figures", figures);
}

void write_lists(const Outcome& outcome, JsonWriter& json) {
  json.objects("bad_parts", bad_parts_of(outcome), [&](const BadPart& part) {
    json.field("node", part.node);
    write_label(part, json);
    write_listed("findings", part.faults, json);
  });
  json.objects("not_tested", untested_in(outcome), [&](const Untested& one) {
    json.field("stages", one.stages);
    write_names(one.nodes, json);
    json.field("what", one.what);
    json.field("why", one.why);
    json.field("blocks", one.blocks);
  });
  json.objects("retests", retests_in(outcome), [&](const Retested& one) {
    json.field("stage", name_of(one.stage));
    write_names(one.nodes, json);
    json.field("time", iso_time(one.time));
    json.field("earlier", name_of(one.earlier));
    json.field("findings", one.findings);
    json.field("now", name_of(one.now));
  });
  json.objects("measured", measurements_in(outcome), [&](const Measured& one) {
    json.field("stage", name_of(one.stage));
    json.field("what", one.what);
    json.field("unit", one.unit);
    json.field("count", one.count);
    json.field("lowest", one.lowest);
    json.field("lowest_at", one.lowest_at);
    json.field("median", one.median);
    json.field("highest", one.highest);
  });
}

/// Nodes of which exactly the same is to be said, so that a thousand healthy ones take one line.
void write_groups(const Outcome& outcome, JsonWriter& json) {
  std::map<std::string, size_t> places;
  std::vector<Strings> groups;
  for (const NodeResult& node : outcome.nodes) {
    std::string key;
    for (const StageResult& result : node.stages) key += name_of(result.status);
    for (const Listed& listed : findings_of(node))
      key += fmt("\n{} {} {}", listed.finding.check.view(), listed.finding.component, listed.finding.message);
    const size_t place = places.try_emplace(key, groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(node.name);
  }
  json.objects("groups", groups, [&](const Strings& names) {
    write_names(names, json);
    json.field("example", names[0]);
  });
}

}  // namespace

void write_json_report(const Outcome& outcome, Output& out) {
  const std::deque<Attempt>& attempts = outcome.record.attempts;
  JsonWriter json(out);
  json.object([&] {
    json.field("format", Record::format);
    json.field("command", "accept");
    json.field("id", outcome.record.id);
    json.field("verdict", name_of(outcome.verdict()));
    json.field("decision", name_of(outcome.decision()));
    json.field("headline", headline_of(outcome));
    if (!attempts.empty()) {
      json.field("started", iso_time(attempts.front().run.started));
      json.field("ended", iso_time(attempts.back().run.started + attempts.back().run.seconds));
    }
    json.field("strict", outcome.policy.strict);
    json.field("version", MUSTER_VERSION);
    json.objects("stages", all_stages, [&](Stage stage) { write_stage(outcome, stage, json); });
    write_listed("findings", shared_findings_of(outcome), json);
    write_lists(outcome, json);
    write_groups(outcome, json);
    json.objects("nodes", outcome.nodes, [&](const NodeResult& node) { write_node_result(node, json); });
  });
  out << "\n";
}

void write_html_report(const Outcome& outcome, Output& out) {
  write_page({.headline = headline_of(outcome),
              .verdict = outcome.verdict(),
              .own_files = acceptance_files(),
              .body = "acceptance.html",
              .styles = {"acceptance.css"},
              .scripts = {"acceptance_nodes.js", "acceptance.js"},
              .data = [&](Output& data) { write_json_report(outcome, data); }},
             out);
}

}  // namespace muster::health::acceptance
