// Judging a measured speed against the profile, the part's peers and what the hardware declares.
#pragma once

#include "health/rules/limits.hpp"
#include "health/rules/rule.hpp"

namespace muster::health {

struct Comparison {
  Status status = Status::pass;
  /// Such as "18% below the median of 511 comparable GPUs (697)".
  std::string text;
  Symbol source;
};

Action action_for_slowness(Status status);

Comparison compare(double value, double reference, Tolerance tolerance, const std::string& with);
/// `slack` widens what is allowed around a typical figure.
Comparison compare_with(double value, const Expectation& expected, const Profile& profile, double slack = 1);

/// The profile's expectation for exactly this metric and method, or null.
const Expectation* expectation_for(const Profile& profile, const Metric& metric, Symbol method);

/// Adds one finding, if the part has such a reading. `what` names the measurement. The speed is compared with
/// comparable parts, with its own past, with the profile, and with the hardware's peak (floors.hpp). Gives
/// the finding's status, or `skip`.
Status judge_speed(const Subject& node, const Part& part, const Metric& metric, std::string_view what,
                   Verdicts& out);

}  // namespace muster::health
