// Which nodes may be taken out of service and which put back, and why the others may not. No I/O.
#pragma once

#include "fleet/scheduler.hpp"
#include "plan/plan.hpp"

namespace muster {

struct Outcome {
  /// What is to be done, or what was.
  Plan plan;
  /// Why nodes were left alone.
  Strings notes;
  /// Something that was asked for will not be done.
  bool refused = false;
  /// Because muster would hold too many nodes; the last note says so.
  bool over_cap = false;
};

/// The gravest of a node's failures, or null.
const Finding* worst_failure(const Node& node);

/// Drains the nodes that failed, unless that would leave muster holding more than `percent` of all the
/// scheduler's nodes (one is always allowed): a fault on many nodes is usually a wrong expectation, so then
/// none is.
Outcome decide_drain(const Run& run, const NodeStates& states, const Scheduler& scheduler, double percent);

/// Resumes the nodes that muster holds and that this run has since shown to be fit.
Outcome decide_resume(const Run& run, const NodeStates& states, const Scheduler& scheduler);

}  // namespace muster
