// `muster nodes repair`: shows the next step for each node that muster holds, and has it carried out.
// docs/how-to/draining.md describes the steps.
#pragma once

#include "health/repair/repair_run.hpp"

namespace muster::health {

/// Shows the next step for each of the targets that muster holds, and with `yes` carries out that and
/// whatever it leads to. The result is `refused` if one then stays held. `targets` must name a scheduler, and
/// `actions` a history. Throws InputError for a node that the scheduler lacks.
Decision repair_nodes(const cluster::Targets& targets, const RepairOptions& options,
                      const ActionOptions& actions);

/// The same for the nodes that failed a run, after `drained` has been carried out or, without `yes`, planned.
Decision repair_after_drain(const cluster::Targets& targets, const Run& run, const Decision& drained,
                            const RepairOptions& options, const ActionOptions& actions);

}  // namespace muster::health
