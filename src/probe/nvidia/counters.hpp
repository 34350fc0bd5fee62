// The error counters of a GPU's NVLink, C2C and PCIe links, and the time that it has spent slowed down.
#pragma once

#include "model/observations.hpp"
#include "probe/nvidia/nvml.hpp"

namespace muster::probe {

/// `nvlinks` are the numbers of the links that are up. The part must already say whether it has C2C links.
void read_counters(NvmlGpu& gpu, const std::vector<unsigned>& nvlinks, Part& part);

}  // namespace muster::probe
