// The execution units and memories of an SM that `gpu.units` tests, and its readings. Both sets of names are
// public.
#pragma once

#include <array>
#include <string_view>

#include "model/check_ids.hpp"
#include "model/metrics.hpp"
#include "model/request.hpp"

namespace muster::inline model {

inline constexpr auto gpu_unit_names = std::to_array<std::string_view>(
    {"fp64",        "fp32",        "fp16",           "bf16",           "conversion",  "special",
     "integer",     "tensor-fp64", "tensor-tf32",    "tensor-fp16",    "tensor-bf16", "tensor-fp8",
     "tensor-int8", "warp",        "shared-atomics", "global-atomics", "registers",   "shared-memory",
     "l1",          "l2",          "async-copy",     "bulk-copy"});

/// A burn takes the GPU through them too, whatever `--only` names.
inline bool burn_tests_units(const Selection& selection) {
  return !contains(selection.skip, check_id::gpu_units);
}

// The method of each is the test that made it, "units" or "burn". That of a text is its peer.
namespace metric {

/// The names of the units that were tested, and of those that were not, joined by spaces.
inline constexpr Metric units_tested{"gpu.units.tested"};
inline constexpr Metric units_untested{"gpu.units.untested"};
inline constexpr Metric units_checked{"gpu.units.checked", "results"};
/// The fewest that any one test reached, and how many the GPU has.
inline constexpr Metric units_partitions_checked{"gpu.units.partitions_checked", "partitions"};
inline constexpr Metric units_partitions{"gpu.units.partitions", "partitions"};
inline constexpr Metric units_sms_checked{"gpu.units.sms_checked", "SMs"};
/// Fused multiply-adds that were checked each second. It has no method; the peer names the unit.
inline constexpr Metric units_rate{"gpu.units.rate", "Gop/s"};
/// The method goes on with the unit, as in "burn/fp32". The peer names the SM.
inline constexpr Metric units_wrong{"gpu.units.wrong", "results", counter};
/// What is known of an SM's first wrong result. The peer is that method, a slash and that SM.
inline constexpr Metric units_wrong_at{"gpu.units.wrong_at"};

}  // namespace metric
}  // namespace muster::inline model
