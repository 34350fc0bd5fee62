// Programs rely on these fields: add to them, but change and remove none. docs/reference/reports.md lists
// them.

#include "health/report/diagnosis.hpp"
#include "health/report/summary.hpp"
#include "model/check_ids.hpp"
#include "util/clock.hpp"

namespace muster::health {
namespace {

void write_culprits(std::string_view name, const std::vector<Culprit>& culprits, JsonWriter& json) {
  json.objects(name, culprits, [&](const Culprit& culprit) {
    if (culprit.rank) json.field("rank", *culprit.rank);
    json.optional_field("node", culprit.node);
    if (culprit.pid) json.field("pid", *culprit.pid);
    json.optional_field("component", culprit.component);
    json.field("blame", name_of(culprit.blame));
    json.field("cause", culprit.cause);
    json.field("message", culprit.message);
    json.field("evidence", culprit.evidence);
  });
}

void write_folded_culprits(std::string_view name, const std::vector<Culprit>& culprits, JsonWriter& json) {
  json.objects(name, fold_culprits(culprits), [&](const AlikeCulprits& alike) {
    json.field("name", culprit_name(*alike.example));
    json.field("message", alike.example->message);
    json.field("evidence", alike.example->evidence);
    json.field("others", alike.others);
  });
}

}  // namespace

void write_diagnosis_json(const Diagnosis& diagnosis, JsonWriter& json) {
  write_culprits("culprits", diagnosis.culprits, json);
  json.key("diagnosis").object([&] {
    json.field("job", diagnosis.job);
    json.field("health", name_of(diagnosis.health));
    json.field("summary", diagnosis.summary);
    json.field("cannot_recover", diagnosis.cannot_recover);
    json.field("transient", diagnosis.transient);
    write_culprits("candidates", diagnosis.candidates, json);
    json.objects("ranks", diagnosis.ranks, [&](const RankSummary& rank) {
      json.field("rank", rank.rank);
      json.optional_field("node", rank.node);
      json.field("role", name_of(rank.role));
    });
    json.objects("waits", diagnosis.waits, [&](const Wait& wait) {
      json.field("waiting", wait.waiting);
      json.field("awaited", wait.awaited);
      json.field("operation", wait.operation);
    });
    json.objects("missing", diagnosis.missing, [&](const MissingSource& missing) {
      json.field("source", missing.source);
      json.field("reason", missing.reason);
      json.field("remedy", missing.remedy);
    });
  });
}

void write_diagnosis_page_data(const Run& run, Output& out) {
  if (!run.diagnosis) return;
  JsonWriter json(out);
  json.object([&] {
    json.field("version", MUSTER_VERSION);
    json.field("id", run.id);
    json.field("started", iso_time(run.started));
    json.field("blame", blame_line(run));
    write_folded_culprits("foldedCulprits", run.diagnosis->culprits, json);
    write_folded_culprits("foldedCandidates", run.diagnosis->candidates, json);
    write_diagnosis_json(*run.diagnosis, json);
    std::vector<Concern> of_nodes = concerns(run, false);
    std::erase_if(of_nodes,
                  [](const Concern& concern) { return group_of(concern.example->check.view()) == "job"; });
    json.objects("concerns", of_nodes, [&](const Concern& concern) {
      json.field("status", name_of(concern.example->status));
      json.field("nodes", concern.nodes);
      json.field("check", concern.example->check);
      json.field("component", concern.components);
      json.field("message", concern.message);
    });
  });
}

}  // namespace muster::health
