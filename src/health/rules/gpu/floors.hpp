// Loose floors from the hardware's peaks, which catch parts that are all equally slow.
#pragma once

#include <optional>

#include "health/rules/speed.hpp"

namespace muster::health {

/// Compares a speed with the peak that the hardware declares or that the profile gives as rated. None if no
/// peak is known.
std::optional<Comparison> compare_with_peak(const Subject& node, const Part& part, const Metric& metric,
                                            const Speed& speed);

/// Whether a GEMM kernel is one that runs on any GPU, and so is tuned for none.
bool is_fallback_kernel(std::string_view kernel);
/// The library that would load this GPU fully.
std::string_view gemm_library_for(const Part& gpu);

}  // namespace muster::health
