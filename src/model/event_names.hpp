// The kinds of line that muster looks for in a kernel log. The names are public: they appear in JSON.
#pragma once

#include <string_view>

namespace muster::event {

using Name = std::string_view;

inline constexpr Name xid = "kernel.xid";
inline constexpr Name sxid = "kernel.sxid";
inline constexpr Name nvidia_loaded = "kernel.nvidia.loaded";
inline constexpr Name off_the_bus = "kernel.nvidia.off-the-bus";
inline constexpr Name init_failed = "kernel.nvidia.init-failed";
inline constexpr Name link_training = "kernel.nvidia.link-training";
inline constexpr Name peermem = "kernel.nvidia.peermem";
inline constexpr Name amd_page_fault = "kernel.amdgpu.page-fault";
inline constexpr Name amd_hang = "kernel.amdgpu.hang";
inline constexpr Name amd_reset = "kernel.amdgpu.reset";
inline constexpr Name amd_reset_done = "kernel.amdgpu.reset-done";
inline constexpr Name amd_reset_failed = "kernel.amdgpu.reset-failed";
inline constexpr Name amd_lost = "kernel.amdgpu.lost";
inline constexpr Name amd_uncorrectable = "kernel.amdgpu.uncorrectable";
inline constexpr Name amd_overheated = "kernel.amdgpu.overheated";
inline constexpr Name cable_error = "kernel.mlx5.cable";
inline constexpr Name adapter_fault = "kernel.mlx5.firmware";
inline constexpr Name adapter_recovered = "kernel.mlx5.recovered";
inline constexpr Name adapter_overheated = "kernel.mlx5.overheated";
inline constexpr Name mce_corrected = "kernel.mce.corrected";
inline constexpr Name mce_uncorrected = "kernel.mce.uncorrected";
inline constexpr Name aer_fatal = "kernel.aer.fatal";
inline constexpr Name aer_nonfatal = "kernel.aer.nonfatal";
inline constexpr Name lockup = "kernel.host.lockup";
inline constexpr Name out_of_memory = "kernel.oom.host";
inline constexpr Name job_out_of_memory = "kernel.oom.job";
inline constexpr Name disk_failed = "kernel.storage.failed";
inline constexpr Name nfs_silent = "kernel.storage.nfs-silent";
inline constexpr Name nfs_back = "kernel.storage.nfs-back";
inline constexpr Name lustre_evicted = "kernel.storage.lustre-evicted";
inline constexpr Name carrier_lost = "kernel.flaps.carrier-lost";
inline constexpr Name link_down = "kernel.flaps.link-down";

}  // namespace muster::event
