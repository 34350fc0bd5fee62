#include "health/history/journal_index.hpp"

#include <algorithm>
#include <map>

#include "health/history/history.hpp"
#include "health/history/run_records.hpp"
#include "model/metrics.hpp"
#include "util/format.hpp"
#include "util/hash.hpp"

namespace muster::health {
namespace {

/// Two runs of one kind test a node alike. Each diagnosis is of another job, so it is of a kind of its own.
std::string kind_of(const Run& run) {
  if (run.diagnosis) return run.id;
  return fmt("{} {} {} {}", run.command, name_of(run.level), join(run.selection.only, ","),
             join(run.selection.skip, ","));
}

/// Runs of one kind are alike if this is the same. A fault in another boot is another outcome.
std::string outcome_of(const Node& node) {
  if (node.verdict() != Status::fail) return std::string(name_of(node.verdict()));
  std::set<std::string> faults{std::string(node.observed.host().text(metric::boot_id))};
  for (const Finding& finding : node.findings) {
    if (finding.status == Status::fail)
      faults.insert(fmt("{} {} {} {}", finding.check.view(), finding.component_id, finding.cause.view(),
                        name_of(finding.action)));
  }
  return fmt("fail {:016x}", stable_hash(join({faults.begin(), faults.end()}, "\n")));
}

struct IndexedRun {
  double number = 0;
  std::string id;
  double started = 0;
  std::string kind;
  std::string outcome;
  bool collected = false;

  bool failed() const { return outcome.starts_with(name_of(Status::fail)); }
};

std::vector<IndexedRun> indexed_runs(Database& database, const std::string& node) {
  Rows rows = database.query(
      "SELECT number, id, started, kind, outcome, origin != 'own' FROM journal JOIN runs ON number = run "
      "WHERE node = ? ORDER BY started, number",
      node);
  std::vector<IndexedRun> runs;
  while (rows.next())
    runs.push_back(
        {rows.number(0), rows.text(1), rows.number(2), rows.text(3), rows.text(4), rows.number(5) != 0});
  return runs;
}

/// The runs that lie within a series of similar ones. A repair ends every series. A failure ends those of
/// runs that did not fail, and a run that did not fail ends those of the failures that its kind of run had
/// shown.
std::vector<const IndexedRun*> runs_within_series(const std::vector<IndexedRun>& runs,
                                                  const std::vector<RecordedAction>& actions) {
  std::map<std::pair<std::string, std::string>, std::vector<const IndexedRun*>> series;
  std::vector<const IndexedRun*> within;
  auto action = actions.begin();
  for (const IndexedRun& run : runs) {
    for (; action != actions.end() && action->time <= run.started; ++action) {
      if (action->action == "repair" || action->action == "change" || action->action == "resume")
        series.clear();
    }
    std::erase_if(series, [&](const auto& entry) {
      const IndexedRun& first = *entry.second.front();
      return first.failed() != run.failed() && (run.failed() || first.kind == run.kind);
    });
    std::vector<const IndexedRun*>& own = series[{run.kind, run.outcome}];
    if (own.size() == 2) {
      within.push_back(own.back());
      own.pop_back();
    }
    own.push_back(&run);
  }
  return within;
}

void delete_collected(Database& database, double number, const std::string& node) {
  database.execute("DELETE FROM nodes WHERE run = ? AND name = ?", number, node);
  recount_run(database, number);
}

void fold_series(Database& database, const std::string& node) {
  const std::vector<IndexedRun> runs = indexed_runs(database, node);
  if (runs.size() < 3) return;
  const std::vector<RecordedAction> actions = actions_of(database, node);
  std::set<std::string_view> needed;
  for (const RecordedAction& action : actions) {
    if (rests_on_its_run(action)) needed.insert(action.run);
  }
  for (const IndexedRun* run : runs_within_series(runs, actions)) {
    if (needed.contains(run->id)) continue;
    database.execute("DELETE FROM journal WHERE run = ? AND node = ?", run->number, node);
    if (run->collected) delete_collected(database, run->number, node);
  }
}

void mark_incidents_stale(Database& database, const std::string& node) {
  database.execute("INSERT OR IGNORE INTO stale_incidents VALUES (?)", node);
}

bool has_journal(Database& database, const std::string& node) {
  return database.number(
             "SELECT 1 FROM journal WHERE (node = ?1 OR (node > ?1 || '.' AND node < ?1 || '/')) OR node = "
             "?2",
             node, before(node, ".")) != 0;
}

void add_to_journal(Database& database, double number, const Run& run, const Node& node, RunOrigin origin) {
  const bool failed = node.verdict() == Status::fail;
  const bool follows_a_fault =
      !run.diagnosis && !node.observed.parts.empty() && has_journal(database, node.name);
  if (origin == RunOrigin::own && !failed && !follows_a_fault) return;
  database.execute("INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?, ?)", number, node.name, kind_of(run),
                   outcome_of(node), name_of(origin));
  fold_series(database, node.name);
  const bool may_end_one =
      database.number("SELECT 1 FROM incidents WHERE node IN (?, ?) AND (ended = 0 OR ended > ?)", node.name,
                      before(node.name, "."), run.started) != 0;
  if (failed || may_end_one) mark_incidents_stale(database, node.name);
}

/// A GPU that is lost no longer tells its UUID, so the run before its first failure must tell it.
void add_run_before(Database& database, const Run& failed, const Node& node) {
  const auto is_nameless = [&](const Finding& finding) {
    const Part* part = part_called(node, finding.component);
    return finding.status == Status::fail && part != nullptr && part->kind == PartKind::gpu &&
           part->identity.empty();
  };
  if (std::ranges::none_of(node.findings, is_nameless) || has_journal(database, node.name)) return;
  database.execute(
      "INSERT OR IGNORE INTO journal SELECT number, name, 'before', nodes.verdict, 'own' FROM nodes JOIN "
      "runs ON number = run WHERE name = ? AND started < ? AND nodes.verdict IN ('pass', 'warn') AND command "
      "IN ('check', 'burn', 'watch') ORDER BY started DESC LIMIT 1",
      node.name, failed.started);
}

}  // namespace

void recount_run(Database& database, double number) {
  database.execute(
      "UPDATE runs SET nodes = (SELECT count(*) FROM nodes WHERE run = ?1), failed = (SELECT count(*) FROM "
      "nodes WHERE run = ?1 AND nodes.verdict = 'fail'), verdict = coalesce((SELECT nodes.verdict FROM nodes "
      "WHERE run = ?1 ORDER BY instr('pass warn unknown fail', nodes.verdict) DESC), verdict) WHERE number = "
      "?1",
      number);
  database.execute("DELETE FROM runs WHERE number = ? AND nodes = 0", number);
}

void index_run(Database& database, double number, const Run& run, const Node& node, RunOrigin origin) {
  if (origin == RunOrigin::own) add_run_before(database, run, node);
  add_to_journal(database, number, run, node, origin);
}

void index_earlier_runs(Database& database) {
  Rows rows = database.query(
      "SELECT number, runs.data, nodes.data FROM (SELECT name AS node, min(run) AS first FROM nodes WHERE "
      "verdict = 'fail' GROUP BY name) "
      "JOIN nodes ON name = node AND run >= first JOIN runs ON number = run");
  while (rows.next()) {
    Run run;
    Node node;
    try {
      run = decode_run(rows.unpacked(1));
      node = decode_node(rows.unpacked(2));
    } catch (const std::runtime_error&) {
      // One damaged record must not keep the rest of the history from opening.
      continue;
    }
    if (run.via != Backend::none && !run.injected)
      add_to_journal(database, rows.number(0), run, node, RunOrigin::own);
  }
}

void store_action(Database& database, const RecordedAction& action) {
  database.execute("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?)", action.time, action.user, action.action,
                   action.node, action.run, action.detail);
  if (rests_on_its_run(action)) mark_incidents_stale(database, action.node);
}

RecordedAction action_in(const Rows& rows) {
  return {rows.number(0), rows.text(1), rows.text(2), rows.text(3), rows.text(4), rows.text(5)};
}

std::vector<RecordedAction> actions_of(Database& database, const std::string& node) {
  Rows rows = database.query(
      "SELECT time, user, action, node, run, detail FROM actions WHERE (node = ?1 OR (node > ?1 || '.' AND "
      "node < ?1 || '/')) ORDER BY time, rowid",
      node);
  std::vector<RecordedAction> actions;
  while (rows.next()) actions.push_back(action_in(rows));
  return actions;
}

bool rests_on_its_run(const RecordedAction& action) {
  return action.action != "raised" && action.action != "cleared" && action.action != "refusal";
}

bool is_name_of(std::string_view name, std::string_view full) {
  return full.starts_with(name) && (full.size() == name.size() || full[name.size()] == '.');
}

}  // namespace muster::health
