// Finds runs and actions in the history. A collected run may be stored long after it was made, so runs are
// ordered by when they started.

#include <algorithm>
#include <set>

#include "health/history/history.hpp"
#include "health/history/journal_index.hpp"
#include "health/history/run_records.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"

namespace muster::health {
namespace {

struct Presence {
  size_t nodes = 0;
  bool reached = false;
};

/// By the ids of the runs that hold any of these nodes.
std::map<std::string, Presence> presence_of(Database& database, const Strings& nodes) {
  std::map<std::string, Presence> runs;
  for (const std::string& name : nodes) {
    Rows rows = database.query(
        "SELECT id, max(nodes.verdict != 'unknown') FROM nodes JOIN runs ON number = run WHERE (name = ?1 OR "
        "(name > ?1 || '.' AND name < ?1 || '/')) GROUP BY id",
        name);
    while (rows.next()) {
      Presence& presence = runs[rows.text(0)];
      ++presence.nodes;
      presence.reached = presence.reached || rows.number(1) != 0;
    }
  }
  return runs;
}

}  // namespace

RunSummary History::summary_in(const Rows& rows) {
  return {rows.text(0), rows.number(1), rows.text(2),   rows.text(3),
          rows.text(4), rows.number(5), rows.number(6), rows.number(7) != 0};
}

std::vector<RunSummary> History::list(const HistoryFilter& filter) {
  const auto holding = presence_of(database_, filter.nodes);
  Rows rows = database_.query(
      "SELECT id, started, command, level, verdict, nodes, failed, EXISTS (SELECT 1 FROM journal WHERE run = "
      "number AND origin != 'own') FROM runs WHERE started >= ? ORDER BY started DESC, number DESC",
      filter.since);
  std::vector<RunSummary> found;
  while (rows.next()) {
    if (filter.nodes.empty() || holding.contains(rows.text(0))) found.push_back(summary_in(rows));
  }
  return found;
}

std::string History::last_run(const Strings& nodes, const RunTest& will_do) {
  const auto holding = presence_of(database_, nodes);
  Rows rows = database_.query(
      "SELECT id, started, command, level, verdict, nodes, failed, EXISTS (SELECT 1 FROM journal WHERE run = "
      "number AND origin != 'own') AS collected FROM runs ORDER BY ?1 AND NOT collected DESC, CASE WHEN ?1 "
      "AND NOT collected THEN number ELSE started END DESC, number DESC",
      nodes.empty() ? 1.0 : 0.0);
  while (rows.next()) {
    const RunSummary summary = summary_in(rows);
    const auto held = holding.find(summary.id);
    const bool holds_them =
        held != holding.end() && held->second.nodes == nodes.size() && held->second.reached;
    if (!nodes.empty() && !holds_them) continue;
    Rows header = database_.query("SELECT data FROM runs WHERE id = ?", summary.id);
    if (header.next() && will_do(decode_run(header.unpacked(0)), summary)) return summary.id;
  }
  return "";
}

Run History::load(const std::string& name) {
  const auto any_run = [](const Run& /*run*/, const RunSummary& /*summary*/) { return true; };
  Rows found = database_.query(
      "SELECT number, data FROM runs WHERE id = ?1 OR substr(id, 17) = ?1 ORDER BY number DESC LIMIT 2",
      name == "last" ? last_run({}, any_run) : name);
  if (!found.next())
    throw InputError(fmt("the history has no run '{}'; see `muster runs list`", printable(name, 60)));
  Run run = decode_run(found.unpacked(1));
  Rows nodes = database_.query("SELECT data FROM nodes WHERE run = ? ORDER BY position", found.number(0));
  while (nodes.next()) run.nodes.push_back(decode_node(nodes.unpacked(0)));
  if (found.next())
    throw InputError(fmt("several runs end in '{}'; give the full id, such as {}", name, run.id));
  return run;
}

std::optional<Node> History::latest_survey(const std::string& name) {
  // The records are fetched one by one, or sorting would read them all.
  Rows runs = database_.query(
      "SELECT run, position, runs.data FROM nodes JOIN runs ON number = run WHERE (name = ?1 OR (name > ?1 "
      "|| '.' AND name < ?1 || '/')) ORDER BY started DESC, run DESC",
      name);
  while (runs.next()) {
    if (decode_run(runs.unpacked(2)).via == Backend::none) continue;
    Rows record = database_.query("SELECT data FROM nodes WHERE run = ? AND position = ?", runs.number(0),
                                  runs.number(1));
    record.next();
    Node node = decode_node(record.unpacked(0));
    if (!std::as_const(node.observed).host().text(metric::boot_id).empty()) return node;
  }
  return std::nullopt;
}

std::pair<std::string, std::string> History::last_verdict(const std::string& node) {
  Rows rows = database_.query(
      "SELECT nodes.verdict, id, runs.data FROM nodes JOIN runs ON number = run WHERE name = ? AND command "
      "!= ? ORDER BY started DESC, run DESC",
      node, diagnose_command_name);
  while (rows.next()) {
    const Run run = decode_run(rows.unpacked(2));
    // Any test can show a fault, but only a whole check can show that there is none.
    const bool whole = run.of_live_nodes && run.selection.everything() && !run.is_of_traffic();
    if (run.via != Backend::none && !run.injected && (whole || rows.text(0) == name_of(Status::fail)))
      return {rows.text(0), rows.text(1)};
  }
  return {};
}

std::vector<RecordedAction> History::actions(const HistoryFilter& filter) {
  const NodeNames wanted(filter.nodes);
  Rows rows = database_.query(
      "SELECT time, user, action, node, run, detail FROM actions WHERE time >= ? ORDER BY time DESC, rowid "
      "DESC",
      filter.since);
  std::vector<RecordedAction> found;
  while (rows.next()) {
    if (wanted.includes(rows.text(3))) found.push_back(action_in(rows));
  }
  return found;
}

}  // namespace muster::health
