// What a watch adds to the reports of a run. docs/how-to/watching.md lists the metrics: add to them, but
// change none.
#pragma once

#include "health/watch/errors.hpp"
#include "health/watch/fleet_view.hpp"
#include "util/json_writer.hpp"

namespace muster::health {

/// While the watch is `stalled`, every node is stale.
void write_freshness(const Snapshot& snapshot, bool stalled, Output& out);
/// These write nothing unless a scheduler is asked.
void write_scheduler_metrics(const Snapshot& snapshot, Output& out);
void write_scheduler_json(const Snapshot& snapshot, JsonWriter& json);
void write_own_metrics(double interval, bool stalled, const Errors& errors, Output& out);

/// "FINDINGS/READINGS": each part differs when those do.
std::string edition_of(const Snapshot& snapshot);
/// The HTML report, with a script that keeps it up to date.
void write_live_page(const Snapshot& snapshot, Output& out);

}  // namespace muster::health
