// What probes, file readers and rules share about AMD's GPUs and ROCm.
#pragma once

#include <cstdint>
#include <string>

#include "model/observations.hpp"

namespace muster::inline model {

/// Radeon cards have no product name, and an Instinct's is absent in a guest; so known ids go first.
std::string amd_model(int64_t device_id, std::string_view revision, std::string_view product);

/// A guest reads twice 65535 PCIe replays for "not available".
inline constexpr double amd_replays_unknown = 131070;

namespace metric {

/// The release of the ROCm in use, such as "6.2.4"; "packaged" for a distribution's own.
inline constexpr Metric rocm_version{"gpu.rocm.version"};
/// The release that the library named by the peer was built in.
inline constexpr Metric rocm_library{"gpu.rocm.library"};
/// The versions of amdgpu that DKMS holds, joined by spaces.
inline constexpr Metric amdgpu_installed{"gpu.rocm.driver_installed"};
/// On the host: KFD has a topology. On a GPU: it is part of it.
inline constexpr Metric kfd_present{"gpu.rocm.kfd"};
inline constexpr Metric gpu_architecture{"gpu.architecture"};
/// The peer names the device file. "open", "missing", "root", "blocked", or "group " and the one to join.
inline constexpr Metric rocm_access{"gpu.rocm.access"};
/// How much of its memory the CPU and other GPUs can reach.
inline constexpr Metric gpu_memory_visible{"gpu.memory.visible", "MiB"};

}  // namespace metric
}  // namespace muster::inline model
