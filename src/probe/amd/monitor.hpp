// Watching an AMD GPU under test, through sysfs.
#pragma once

#include "probe/gpu/vendor.hpp"

namespace muster::probe {

/// How much of a card's used memory its displays explain. Takes the card's folder in sysfs.
double amd_display_mebibytes(const Path& device);

std::unique_ptr<GpuMonitor> open_amd_monitor(const Path& root, const GpuChoice& choice);
/// One for each GPU that amdgpu has taken.
std::vector<NamedMonitor> open_amd_monitors(const Path& root);

/// Such as "gpu3"; named apart from NVIDIA's where a machine has both.
std::string amd_label(const Path& root, size_t index);

/// Adds temperatures and their limits, power and clock, as the passive probe reads them.
void read_amd_vitals(const Path& device, Part& gpu);

}  // namespace muster::probe
