// The limits that hold without a profile, and that an acceptance report states. Each says where it comes
// from.
#pragma once

#include <array>

#include "model/metrics.hpp"

namespace muster::health {

/// The shortfalls, as shares, from which a speed warns and fails.
struct Tolerance {
  double warn;
  double fail;
};

/// Healthy GPUs of one model differ by about 1.5%, and a measurement by 1% more. Measured twice, a healthy
/// GPU is then 8.1% below the median less than once in a million, and one that is 12% slow nearly always.
inline constexpr Tolerance against_peers{0.044, 0.081};
/// A typical figure comes from a few GPUs in another room.
inline constexpr Tolerance against_typical{0.07, 0.15};
/// Against the fastest comparable part or path of the node, or one earlier figure of a path. The best of
/// several is above what is usual, so only a large shortfall counts.
inline constexpr Tolerance against_one_figure{0.2, 0.35};

/// A GPU loses a few percent as it warms, since hot silicon leaks more of its power budget.
/// These are muster's own choice; no vendor states a limit.
inline constexpr Tolerance burn_drift{0.06, 0.12};

/// Short by less than this, a port only warns; so do uplinks, whose loads scatter more, by less than that.
/// Both are muster's own, and bench/fabric_simulation.cpp measures how often they miss or misplace a fault.
inline constexpr double port_failure = 0.1;
inline constexpr double uplink_failure = 0.25;

/// Clients of one file system get uneven shares of it, so an outlier must be this far below their median.
/// The share is muster's own.
inline constexpr double storage_shortfall = 0.3;

struct ErrorCounter {
  const Metric& metric;
  const char* noun;
  /// A rise that warns, and one that fails.
  double warn;
  double fail;
  /// Where the hardware's count sticks.
  double ceiling;
};

/// Of RDMA ports. The thresholds of receive errors and discards are those of Azure's runbook.
inline constexpr std::array<ErrorCounter, 5> error_counters{{
    {metric::link_downed, "link drop", 1, 2, 255},
    {metric::link_recoveries, "link recovery", 1, 5, 255},
    {metric::symbol_errors, "symbol error", 1, 120, 65535},
    {metric::receive_errors, "receive error", 101, 10000, 65535},
    {metric::transmit_discards, "discarded packet", 1001, 1e18, 65535},
}};

}  // namespace muster::health
