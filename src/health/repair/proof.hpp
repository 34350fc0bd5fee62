// Whether later runs prove that a failure is gone. No I/O. docs/how-to/draining.md lists the conditions.
#pragma once

#include <optional>

#include "health/repair/failures.hpp"
#include "util/error.hpp"

namespace muster::health {

struct Proof {
  /// When the first run began by which the failure was proved gone.
  std::optional<double> first_cleared;
  /// Whether it is proved gone when all runs are considered. A later run can undo an earlier proof.
  Expected<> holds;
  /// When the later runs began that showed it to be still there, even if they only warned.
  std::vector<double> seen_again;
};

Proof seek_proof(const Failure& failure, const NodePast& past);

/// The failures that nothing has ever proved gone, the latest first. They point into `past`.
std::vector<Failure> open_failures(const NodePast& past);

}  // namespace muster::health
