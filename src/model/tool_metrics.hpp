// The readings and checks that only other tools' output has. Like those of metrics.hpp, their names are
// public.
#pragma once

#include "model/metrics.hpp"

namespace muster::inline model {

/// What the method of each of nvbandwidth's figures starts with; the test's name follows.
inline constexpr std::string_view nvbandwidth_method = "nvbandwidth/";

namespace check_id {

inline constexpr CheckId gpu_tools = "gpu.tools";
inline constexpr CheckId nvlink_topology = "nvlink.topology";
inline constexpr CheckId ib_link = "ib.link";
inline constexpr CheckId ib_perftest = "ib.perftest";

}  // namespace check_id

namespace metric {

/// The fields for which nvidia-smi prints ERR!, joined by ", ".
inline constexpr Metric smi_errors{"gpu.smi.errors"};
/// What ended the tool that the peer names, where it does not say which GPU was at fault.
inline constexpr Metric tool_fault{"gpu.tool.fault"};
/// "ok" or "faulty".
inline constexpr Metric gpu_burn_verdict{"gpu.gpu_burn.verdict"};
inline constexpr Metric gpu_burn_wrong{"gpu.gpu_burn.wrong", "values"};
inline constexpr Metric gpu_burn_rate{"gpu.gpu_burn.rate", "TFLOP/s"};
/// The NVLinks that lead to the GPU which the peer names.
inline constexpr Metric nvlinks_to_peer{"nvlink.to_peer", "links"};

// A port as mlxlink describes it.
/// In lower case, such as "active" or "polling".
inline constexpr Metric link_state{"ib.link.state"};
/// The firmware's diagnosis, as a number and in words.
inline constexpr Metric link_opcode{"ib.link.opcode", "code"};
inline constexpr Metric link_advice{"ib.link.advice"};
/// The peer is "raw", "effective" or "symbol".
inline constexpr Metric link_ber{"ib.link.ber", "errors/bit"};
/// Of one InfiniBand lane. "Possible" is the most that both the port and its cable allow.
inline constexpr Metric lane_rate{"ib.link.lane_rate", "Gb/s"};
inline constexpr Metric lane_rate_possible{"ib.link.lane_rate.possible", "Gb/s"};
inline constexpr Metric link_width{"ib.link.width", "lanes"};
/// What both of its ends support.
inline constexpr Metric link_width_possible{"ib.link.width.possible", "lanes"};

// Of ib_write_bw and its siblings. The method names the test, and the memory that it used.
/// In one direction, at the best size of message.
inline constexpr Metric perftest_rate{"ib.perftest.rate", "Gb/s"};
inline constexpr Metric perftest_message{"ib.perftest.message", "bytes"};
inline constexpr Metric perftest_latency{"ib.perftest.latency", "us"};
/// What went wrong. The peer is "memory" if access to a buffer was refused, and otherwise "transfer".
inline constexpr Metric perftest_fault{"ib.perftest.fault"};

}  // namespace metric
}  // namespace muster::inline model
