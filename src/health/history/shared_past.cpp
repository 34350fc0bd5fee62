#include "health/history/shared_past.hpp"

#include <algorithm>
#include <set>

#include "health/history/journal_index.hpp"
#include "health/history/run_records.hpp"
#include "health/rules/inventory.hpp"
#include "model/metrics.hpp"
#include "model/records.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

constexpr size_t most_past_events = 1000;

double past_updated(Database& database, const std::string& key) {
  return database.number("SELECT updated FROM past WHERE key = ?", key);
}

void put_past(Database& database, const std::string& key, double updated, const Observations& past) {
  database.execute("INSERT OR REPLACE INTO past VALUES (?, ?, ?)", key, std::min(updated, wall_seconds()),
                   pack(encode(past)));
}

/// The counters of the parts that have failed, and the events that have failed or were repaired.
Observations boot_to_share(Observations boot, const Journal& journal) {
  std::set<std::string> parts;
  std::set<std::string_view> checks;
  for (const JournalRun& entry : journal.runs) {
    const Node& node = entry.run.nodes[0];
    for (const Finding& finding : node.findings) {
      if (finding.status != Status::fail) continue;
      checks.insert(finding.check.view());
      const Part* part = part_called(node, finding.component);
      parts.insert(part != nullptr ? part->id() : "");
    }
  }
  std::erase_if(boot.parts, [&](const Part& part) { return !parts.contains(part.id()); });
  const auto has_failed = [&](const Event& event) {
    return std::ranges::any_of(checks,
                               [&](std::string_view check) { return is_name_of(check, event.name.view()); });
  };
  std::erase_if(boot.events, [&](const Event& event) { return event.repair.empty() && !has_failed(event); });
  for (Event& event : boot.events) {
    if (!has_failed(event)) event.line.clear();
  }
  return boot;
}

/// Keeps the oldest and the newest sample of each counter.
void merge_counter(const Reading& sample, Part& part) {
  const auto alike = [&](const Reading& other) {
    return other.is(*sample.metric) && other.peer == sample.peer;
  };
  std::vector<Reading> samples{sample};
  std::ranges::copy_if(part.readings, std::back_inserter(samples), alike);
  std::ranges::sort(samples, {}, &Reading::time);
  if (samples.back().time - sample.time > rise_window) return;
  std::erase_if(part.readings, alike);
  part.readings.push_back(samples.front());
  if (samples.back().time > samples.front().time) part.readings.push_back(samples.back());
}

/// A repaired event is kept beside an unrepaired one of the same kind. Only the next look at the log can tell
/// whether the repair covers all its lines, since root and other users number the lines differently.
void merge_event(const Event& event, std::vector<Event>& events) {
  const auto like = std::ranges::find_if(events, [&](const Event& own) { return own.is_like(event); });
  const bool known = std::ranges::any_of(events, [&](const Event& own) {
    return own.is_like(event) && own.count == event.count && own.last == event.last && !own.repair.empty();
  });
  if (like != events.end() && like->count < event.count) {
    *like = event;
  } else if ((like == events.end() || !event.repair.empty()) && !known && events.size() < most_past_events) {
    events.push_back(event);
  }
}

void merge_boot(History& history, const std::string& key, const SharedPast& theirs) {
  Observations ours = history.read_past(key);
  for (const Part& part : theirs.kept.parts) {
    auto own = std::ranges::find_if(
        ours.parts, [&](const Part& p) { return p.kind == part.kind && p.id() == part.id(); });
    if (own == ours.parts.end()) own = ours.parts.insert(own, {part.kind, part.key, "", part.identity, {}});
    for (const Reading& sample : part.readings) {
      if (sample.metric->kind == ReadingKind::counter) merge_counter(sample, *own);
    }
  }
  for (const Event& event : theirs.kept.events) merge_event(event, ours.events);
  put_past(history.database(), key, std::max(theirs.updated, past_updated(history.database(), key)), ours);
}

/// An inventory is taken where there is none, and in place of those from before a change that it is newer
/// than. Only root can read a machine's id, so one machine may have an inventory under its id and another
/// under its name alone.
void merge_hardware(History& history, const std::string& node, const SharedPast& theirs, double changed) {
  Database& database = history.database();
  if (theirs.updated < changed) return;
  database.execute("UPDATE past SET updated = ?, data = ? WHERE key >= ? AND key < ? AND updated < ?",
                   theirs.updated, pack(encode(theirs.kept)), fmt("{} {} ", hardware_past, node),
                   fmt("{} {}!", hardware_past, node), changed);
  for (const std::string& id : {theirs.id, std::string()}) {
    const std::string key = past_key(hardware_past, id, node);
    if (past_updated(database, key) == 0) put_past(database, key, theirs.updated, theirs.kept);
  }
}

/// Drops the readings from before a repair. It goes by their times, so doing it again or late loses nothing
/// newer.
void forget_before(History& history, const std::string& key, const Part& part, double repaired) {
  Observations past = history.read_past(key);
  size_t dropped = 0;
  for (Part& old : past.parts) {
    if (old.kind == part.kind && old.id() == part.id())
      dropped +=
          std::erase_if(old.readings, [&](const Reading& reading) { return reading.time <= repaired; });
  }
  if (dropped > 0) put_past(history.database(), key, past_updated(history.database(), key), past);
}

void apply_repairs(History& history, const Node& node, const std::vector<RecordedAction>& actions) {
  const std::string key = past_key(boot_past, node.observed.host().text(metric::boot_id), node.name);
  std::map<const Part*, double> repaired;
  for (const RecordedAction& action : actions) {
    if (action.action != "repair") continue;
    // The component, if one was named, is the first word.
    const std::string_view word = before(action.detail, " ");
    const Part* only = part_called(node, word);
    const bool names_one =
        only != nullptr || std::ranges::count(node.observed.events, word, &Event::subject) != 0;
    for (const Part& part : node.observed.parts) {
      if (!names_one || &part == only) repaired[&part] = action.time;
    }
  }
  for (const auto& [part, time] : repaired) {
    forget_before(history, key, *part, time);
    if (part->kind == PartKind::gpu) forget_before(history, "gpu " + part->identity, *part, time);
  }
}

}  // namespace

std::string past_key(std::string_view kind, std::string_view id, std::string_view node) {
  return kind == boot_past ? fmt("{} {} {}", kind, id, node) : fmt("{} {} {}", kind, node, id);
}

std::vector<SharedPast> pasts_to_share(History& history, const Journal& journal) {
  const auto node = history.latest_survey(journal.node);
  if (!node) return {};
  std::vector<SharedPast> pasts;
  for (const auto& [kind, id] : {std::pair(boot_past, node->observed.host().text(metric::boot_id)),
                                 std::pair(hardware_past, machine_id(node->observed))}) {
    const std::string key = past_key(kind, id, node->name);
    Observations kept = history.read_past(key);
    if (kind == boot_past) kept = boot_to_share(std::move(kept), journal);
    if (!kept.empty())
      pasts.push_back(
          {std::string(kind), std::string(id), past_updated(history.database(), key), std::move(kept)});
  }
  return pasts;
}

void merge_pasts(History& history, const Journal& journal) {
  const std::vector<RecordedAction> actions = actions_of(history.database(), journal.node);
  double changed = 0;
  for (const RecordedAction& action : actions) {
    if (action.action == "change") changed = action.time;
  }
  const auto node = history.latest_survey(journal.node);
  for (const std::string& name : std::set{journal.node, node ? node->name : journal.node}) {
    for (const SharedPast& past : journal.pasts) {
      if (past.kind == boot_past) merge_boot(history, past_key(boot_past, past.id, name), past);
      if (past.kind == hardware_past) merge_hardware(history, name, past, changed);
    }
  }
  if (node) apply_repairs(history, *node, actions);
}

}  // namespace muster::health
