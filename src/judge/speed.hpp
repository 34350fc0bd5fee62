// Judging a measured speed against the profile, the GPU's peers and what the hardware declares.
#pragma once

#include "judge/rule.hpp"

namespace muster {

/// The cause of every finding about speed. Such a GPU is measured again before the verdict.
inline constexpr std::string_view slow_cause = "slow";

/// The profile's expectation for exactly this metric and method, or null.
const Expectation* expectation_for(const Profile& profile, const Metric& metric, Symbol method);

/// Adds one finding, if the GPU has such a reading. `what` names the measurement, and `peak` is the most
/// that the hardware could do by its own account.
void judge_speed(const Subject& node, const Part& gpu, const Metric& metric, std::string_view what,
                 Verdicts& out, std::optional<double> peak = std::nullopt);

}  // namespace muster
