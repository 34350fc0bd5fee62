// A node's story for people and for programs. docs/how-to/review.md lists the JSON's fields: add to them, but
// change none.

#include <algorithm>

#include "health/report/summary.hpp"
#include "health/review/node_story.hpp"
#include "health/review/wording.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

/// A part that can be replaced, as the latest check saw it.
struct ShownPart {
  const Part* part = nullptr;
  std::string model;
  std::string firmware;
  /// The worst that the check said of it; `unknown` too if its driver gave no answer.
  Status status = Status::pass;
};

Status status_of_part(const NodeStory& story, const Part& part) {
  Status status = Status::pass;
  for (const Finding& finding : story.check->nodes[0].findings) {
    if (finding.component == part.name()) status = std::max(status, finding.status);
    if (part.kind == PartKind::gpu && leaves_gpus_unknown(finding))
      status = std::max(status, Status::unknown);
  }
  // A quick check does not clear what a deeper one found.
  const auto is_open = [&](const Incident& incident) {
    return incident.ended == 0 && incident.identity == part.id();
  };
  return std::ranges::any_of(story.incidents, is_open) ? Status::fail : status;
}

std::vector<ShownPart> shown_parts(const NodeStory& story) {
  std::vector<ShownPart> parts;
  if (!story.check) return parts;
  struct Kind {
    PartKind kind;
    const Metric* model;
    const Metric* firmware;
  };
  constexpr std::array kinds{Kind{PartKind::gpu, &metric::gpu_model, &metric::gpu_vbios},
                             Kind{PartKind::rdma_port, &metric::port_model, &metric::port_firmware},
                             Kind{PartKind::nvme, &metric::nvme_model, nullptr}};
  for (const auto& [kind, model, firmware] : kinds) {
    std::vector<const Part*> all = story.check->nodes[0].observed.all(kind);
    std::ranges::sort(all, natural_less, [](const Part* part) { return part->name(); });
    for (const Part* part : all) {
      parts.push_back({part, std::string(part->text(*model)),
                       std::string(firmware != nullptr ? part->text(*firmware) : ""),
                       status_of_part(story, *part)});
    }
  }
  return parts;
}

std::string with_age(double time, double now) {
  return fmt("{} ({} ago)", minute_text(time), duration_text(Seconds(std::max(0.0, now - time))));
}

/// A failure stands until it is proved gone.
Status story_verdict(const NodeStory& story) {
  if (story.open_incident() != nullptr) return Status::fail;
  return story.check ? story.check->nodes[0].verdict() : Status::unknown;
}

std::string story_headline(const NodeStory& story) {
  const std::string name = printable(story.name);
  if (story.state && story.state->held) {
    return fmt("{} is out of service: {}{}", name, story.state->state,
               story.held_since == 0 ? "" : " since " + with_age(story.held_since, story.period.ended));
  }
  if (story.state && story.state->off) return fmt("{} is powered off ({})", name, story.state->state);
  const std::string place = story.state ? fmt("is in service ({}), and ", story.state->state) : "";
  if (story.open_incident() != nullptr) return fmt("{} {}has a fault that is not proved gone", name, place);
  if (!story.check) return fmt("{} {}has no verdict on record", name, place);
  constexpr std::array outcomes{"", "passed its last check", "passed its last check with warnings",
                                "could not be judged in its last check", "failed its last check"};
  return fmt("{} {}{}", name, place, outcomes[static_cast<size_t>(story_verdict(story))]);
}

std::string holder_text(const NodeStory& story) {
  if (story.state->held_by_us())
    return story.held_by_user.empty() ? "muster" : "muster, run by " + story.held_by_user;
  return story.held_by_user.empty() ? "someone other than muster" : story.held_by_user;
}

void write_story_facts(const NodeStory& story, Output& out) {
  const Standing& standing = story.standing;
  const auto fact = [&](std::string_view name, const std::string& text) {
    if (!text.empty()) out << fmt("  {:<14}{}\n", name, printable(text));
  };
  out << "\n";
  if (story.state && story.state->held) {
    fact("Held by", holder_text(story));
    fact("Reason", story.state->reason);
    fact("Release", standing.release_condition.empty() ? "muster did not take it out, and will not resume it."
                                                       : standing.release_condition);
  }
  if (const Incident* open = story.open_incident()) fact("Open fault", fault_text(open->finding));
  fact("Not drained", standing.refusal);
  if (standing.probation_until > 0) fact("Probation", "until " + minute_text(standing.probation_until));
  if (story.lemon) fact("Lemon", story.lemon->evidence);
  if (const auto& run = story.check) {
    fact("Last check", fmt("{} at level {}, {}, run {}", name_of(run->nodes[0].verdict()),
                           name_of(run->level), with_age(run->started, story.period.ended), run->short_id()));
    for (const Finding& finding : run->nodes[0].findings) {
      if (finding.status == Status::warn || finding.status == Status::unknown)
        fact("", fmt("{} {}", name_of(finding.status), fault_text(finding)));
    }
  }
  // Of a hook's passing checks, only the figures reach other histories.
  if (story.last_checked > (story.check ? story.check->started + 1 : 0))
    fact("Last figures", with_age(story.last_checked, story.period.ended));
  const Availability& figures = story.availability;
  if (figures.basis == Basis::unknown) return fact("Availability", "unknown; no outage is on record");
  fact("Availability", fmt("{}{} since {}, with {}", figures.basis == Basis::at_most ? "at most " : "",
                           share_text(figures.ratio(), 2), minute_text(figures.period.began),
                           count_of(figures.outages.size(), "outage")));
}

void write_story_parts(const NodeStory& story, Output& out) {
  std::vector<Strings> rows;
  for (const auto& [part, model, firmware, status] : shown_parts(story)) {
    const std::string serial(part->text(metric::gpu_serial));
    rows.push_back({part->name(), std::string(name_of(status)), model, part->identity,
                    serial.empty() ? "" : "serial " + serial,
                    firmware.empty() ? "" : "firmware " + firmware});
  }
  if (!rows.empty()) write_section("Parts", rows, out, 100);
}

/// The newest first, so that a long story loses its oldest lines.
void write_story_past(const NodeStory& story, Output& out) {
  std::vector<Strings> rows;
  for (const Incident& incident : story.incidents) {
    const bool elsewhere = !story.is_own(incident);
    rows.push_back({minute_text(incident.first_seen),
                    incident.ended == 0
                        ? "open"
                        : "gone after " + duration_text(Seconds(incident.ended - incident.first_seen)),
                    (elsewhere ? fmt("in {}: ", incident.node) : "") + fault_text(incident.finding)});
  }
  std::ranges::reverse(rows);
  write_section(story.incidents.empty() ? "No incident is on record." : "Incidents", std::exchange(rows, {}),
                out);

  for (const RecordedAction& action : story.actions)
    rows.push_back({minute_text(action.time), action.action, action.user, printable(action.detail, 120)});
  std::ranges::reverse(rows);
  if (!rows.empty()) write_section("Repairs and other actions", std::exchange(rows, {}), out);

  for (const auto& [outage, lost] : story.availability.outages) {
    const double ended = outage.end == OutageEnd::open ? story.period.ended : outage.ended;
    constexpr std::array endings{" so far", "", " or more", ", then powered off"};
    rows.push_back({minute_text(outage.began),
                    duration_text(Seconds(ended - outage.began)) + endings[static_cast<size_t>(outage.end)],
                    printable(outage.reason, 120)});
  }
  std::ranges::reverse(rows);
  if (!rows.empty()) write_section("Outages", rows, out);
}

std::string range_of_values(const std::vector<double>& values) {
  const std::string least = figure(std::ranges::min(values));
  const std::string most = figure(std::ranges::max(values));
  return least == most ? least : fmt("{}-{}", least, most);
}

/// Each part that is getting worse has a line. The rest share one for each figure, with the range of their
/// values.
void write_story_trends(const NodeStory& story, Output& out) {
  std::vector<Strings> rows;
  std::map<std::string, std::vector<const Trend*>> steady;
  for (const Trend& trend : story.trends) {
    if (!trend.worsening.empty()) {
      rows.push_back({trend.component, trend.figure, "getting worse: " + trend.worsening});
    } else if (!trend.points.empty()) {
      steady[trend.figure].push_back(&trend);
    }
  }
  for (const auto& [name, trends] : steady) {
    Strings parts;
    std::vector<double> first;
    std::vector<double> latest;
    double since = story.period.ended;
    bool has_past = false;
    for (const Trend* trend : trends) {
      parts.push_back(trend->component.empty() ? "node" : trend->component);
      first.push_back(trend->points.front().value);
      latest.push_back(trend->points.back().value);
      since = std::min(since, trend->points.front().time);
      has_past = has_past || trend->points.size() > 1;
    }
    const std::string past = fmt(", from {} on {}", range_of_values(first), before(iso_time(since), "T"));
    rows.push_back({some_nodes(parts), name,
                    fmt("{} {}{}", range_of_values(latest), trends[0]->unit, has_past ? past : "")});
  }
  if (!rows.empty()) write_section("Trends", rows, out, 40);
}

void write_story_state(const NodeStory& story, JsonWriter& json) {
  json.field("state", story.state ? story.state->state : "unknown");
  if (story.state) json.field("service", name_of(service_of(*story.state)));
  if (!story.state || !story.state->held) return;
  json.field("held_by", cause_of_outage(story.state->reason).holder());
  json.optional_field("held_by_user", story.held_by_user);
  write_time("held_since", story.held_since, json);
  json.field("reason", story.state->reason);
}

}  // namespace

void write_story_text(const NodeStory& story, Output& out) {
  out << story_headline(story) << "\n";
  write_story_facts(story, out);
  write_story_parts(story, out);
  write_story_past(story, out);
  write_story_trends(story, out);
  const std::string& next = story.standing.next_command;
  write_gaps_and_next(story.gaps, next.empty() ? Strings() : Strings{next}, out);
}

void write_story_json(const NodeStory& story, Output& out) {
  JsonWriter json(out);
  const auto fields_of = [&](const auto& item) { write_fields(item, json); };
  json.object([&] {
    json.field("format", 1);
    json.field("node", story.name);
    json.field("summary", story_headline(story));
    write_time("since", story.period.began, json);
    write_story_state(story, json);
    json.field("verdict", name_of(story_verdict(story)));
    write_fields(story.standing, json);
    json.field("gaps", story.gaps);
    write_time("last_figures", story.last_checked, json);
    if (const auto& run = story.check) {
      json.key("last_check").object([&] {
        json.field("run", run->id);
        write_time("started", run->started, json);
        json.field("level", name_of(run->level));
        json.field("verdict", name_of(run->nodes[0].verdict()));
      });
    }
    json.key("availability").object([&] {
      const Availability& figures = story.availability;
      json.field("basis", name_of(figures.basis));
      if (figures.basis != Basis::unknown) json.field("ratio", figures.ratio());
      write_time("since", figures.period.began, json);
      write_hours("_lost", figures.lost, json);
    });
    if (story.lemon) json.key("lemon").object([&] { write_fields(*story.lemon, json); });
    json.objects("parts", shown_parts(story), [&](const ShownPart& shown) {
      json.field("component", shown.part->name());
      json.field("kind", name_of(shown.part->kind));
      json.field("identity", shown.part->id());
      json.field("status", name_of(shown.status));
      json.optional_field("model", shown.model);
      json.optional_field("serial", shown.part->text(metric::gpu_serial));
      json.optional_field("firmware", shown.firmware);
    });
    json.objects("incidents", story.incidents, fields_of);
    json.objects("actions", story.actions, [&](const RecordedAction& action) {
      write_time("time", action.time, json);
      json.field("action", action.action);
      json.field("user", action.user);
      json.field("run", action.run);
      json.field("detail", action.detail);
    });
    json.objects("outages", story.availability.outages, fields_of);
    json.objects("trends", story.trends, fields_of);
  });
  out << "\n";
}

}  // namespace muster::health
