// The daily figures of each node's parts, which outlast the runs that measured them.
#pragma once

#include <map>

#include "health/history/history.hpp"
#include "model/history_filter.hpp"
#include "model/trend.hpp"

namespace muster::health {

/// Folds a live node's readings into the figures of their day. Call it within a transaction.
void store_figures(Database& database, const Node& node, double time);
/// The same for every run that a history holds, when it is migrated from before there were figures.
void store_figures_of_stored_runs(Database& database);

/// The figures of one node on one day, encoded, for passing from one history to another.
struct DailyFigures {
  std::string node;
  /// Days since 1970, in UTC.
  double day = 0;
  std::string data;
};
std::vector<DailyFigures> daily_figures(Database& database, const HistoryFilter& filter);
/// Merging the same figures twice, or in another order, gives the same result. Call it within a transaction.
/// Throws std::runtime_error for damaged figures, before it has changed anything.
void merge_figures(Database& database, const DailyFigures& figures);

/// Every figure of every part that a node has now. One that is getting worse has all the points that show it,
/// also those from before `since`.
std::vector<Trend> trends_of(History& history, const std::string& node, double since);
/// Only those that are getting worse, the worst first. Nodes that were checked since the filter's time are
/// judged on their last 90 days. Where most of a node's comparable parts got worse together, one trend stands
/// for them all, with a component such as "gpu[0-7]" and no identity.
std::vector<Trend> worsening_trends(History& history, const HistoryFilter& filter);

struct NodePresence {
  /// Seconds since 1970.
  double first_checked = 0;
  double last_checked = 0;
  double gpus = 0;
};
/// Each node that has ever been checked, by name.
std::map<std::string, NodePresence> checked_nodes(History& history);

/// For each node that has had one, the time of its last recorded repair, or of the last check before one of
/// its GPUs was replaced.
std::map<std::string, double> fresh_starts(History& history);

}  // namespace muster::health
