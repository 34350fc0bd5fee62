// Brings one muster's history into line with what the rest of the cluster knows. docs/reference/history.md
// describes the carriers.
#pragma once

#include "cluster/targets.hpp"
#include "health/history/history.hpp"

namespace muster::health {

/// Takes in what hooks, watches and other operators have recorded of the targets' nodes. Call it before
/// reading the history for a listing or a decision. What cannot be reached is no error; the result says what
/// was missed. `nodes` are in place of those that the targets name.
Strings collect_journals(History& history, const cluster::Targets& targets, const Strings& nodes = {});
/// The same for these nodes, or for all if none is named. `via` is the way in which they are reached.
Strings collect_journals(History& history, Backend via, const std::string& shared_folder,
                         const Strings& nodes);

/// Opens the history, collects, and prints what was missed. Throws std::runtime_error if it cannot be opened.
std::unique_ptr<History> open_cluster_history(const cluster::Targets& targets);

/// Makes what this history holds about these nodes known to the cluster. Call it after recording an action.
/// What cannot be reached is no error; the result says what was missed. Unless the user has `confirmed` an
/// action, it writes to the scheduler only for the nodes that muster holds.
Strings publish_journals(History& history, const cluster::Targets& targets, const Strings& nodes,
                         bool confirmed = true);

/// The same for the nodes of a run that has been stored.
Strings publish_run(History& history, const cluster::Targets& targets, const Run& run, bool confirmed);

/// The scheduler that keeps the journals: `via` if it is one, else Slurm if this machine has it, else
/// Kubernetes if this history has collected from there.
Backend scheduler_of_journals(History& history, Backend via);

/// Prints what was missed, in a few lines at most.
void tell_missed(const Strings& missed);

}  // namespace muster::health
