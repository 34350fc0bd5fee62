// The name of every check, as reports and --only spell it. health/rules/checks.cpp says what each is like.
#pragma once

#include <string_view>

namespace muster::inline model {

using CheckId = const char*;

/// "gpu" for "gpu.ecc".
constexpr std::string_view group_of(std::string_view check) { return check.substr(0, check.find('.')); }

namespace check_id {

inline constexpr CheckId host_reach = "host.reach";
inline constexpr CheckId host_profile = "host.profile";
inline constexpr CheckId host_cpu = "host.cpu";
inline constexpr CheckId host_memory = "host.memory";
inline constexpr CheckId host_numa = "host.numa";
inline constexpr CheckId host_edac = "host.edac";
inline constexpr CheckId host_retired = "host.retired";
inline constexpr CheckId host_pcie = "host.pcie";
inline constexpr CheckId host_clock = "host.clock";
inline constexpr CheckId host_memlock = "host.memlock";
inline constexpr CheckId host_modules = "host.modules";
inline constexpr CheckId host_services = "host.services";
inline constexpr CheckId host_drift = "host.drift";
inline constexpr CheckId host_site = "host.site";
inline constexpr CheckId host_nhc = "host.nhc";
inline constexpr CheckId host_peer_paths = "host.peer_paths";
inline constexpr CheckId host_fans = "host.fans";
inline constexpr CheckId host_power = "host.power";
inline constexpr CheckId host_inlet = "host.inlet";

inline constexpr CheckId kernel_log = "kernel.log";
inline constexpr CheckId kernel_xid = "kernel.xid";
inline constexpr CheckId kernel_sxid = "kernel.sxid";
inline constexpr CheckId kernel_nvidia = "kernel.nvidia";
inline constexpr CheckId kernel_amdgpu = "kernel.amdgpu";
inline constexpr CheckId kernel_mlx5 = "kernel.mlx5";
inline constexpr CheckId kernel_mce = "kernel.mce";
inline constexpr CheckId kernel_aer = "kernel.aer";
inline constexpr CheckId kernel_iommu = "kernel.iommu";
inline constexpr CheckId kernel_host = "kernel.host";
inline constexpr CheckId kernel_oom = "kernel.oom";
inline constexpr CheckId kernel_storage = "kernel.storage";
inline constexpr CheckId kernel_flaps = "kernel.flaps";

inline constexpr CheckId storage_mounts = "storage.mounts";
inline constexpr CheckId storage_nvme = "storage.nvme";
inline constexpr CheckId storage_bench = "storage.bench";

inline constexpr CheckId ib_ports = "ib.ports";
inline constexpr CheckId ib_errors = "ib.errors";
inline constexpr CheckId ib_loopback = "ib.loopback";
inline constexpr CheckId ib_gpudirect = "ib.gpudirect";
inline constexpr CheckId ib_affinity = "ib.affinity";

inline constexpr CheckId net_links = "net.links";

inline constexpr CheckId gpu_count = "gpu.count";
inline constexpr CheckId gpu_driver = "gpu.driver";
inline constexpr CheckId gpu_recovery = "gpu.recovery";
inline constexpr CheckId gpu_ecc = "gpu.ecc";
inline constexpr CheckId gpu_remap = "gpu.remap";
inline constexpr CheckId gpu_throttle = "gpu.throttle";
inline constexpr CheckId gpu_temperature = "gpu.temperature";
inline constexpr CheckId gpu_power = "gpu.power";
inline constexpr CheckId gpu_pcie = "gpu.pcie";
inline constexpr CheckId gpu_mig = "gpu.mig";
inline constexpr CheckId gpu_persistence = "gpu.persistence";
inline constexpr CheckId gpu_versions = "gpu.versions";
inline constexpr CheckId gpu_rocm = "gpu.rocm";
inline constexpr CheckId gpu_dcgm = "gpu.dcgm";
inline constexpr CheckId gpu_stress = "gpu.stress";
inline constexpr CheckId gpu_memory = "gpu.memory";
inline constexpr CheckId gpu_bandwidth = "gpu.bandwidth";
inline constexpr CheckId gpu_units = "gpu.units";
inline constexpr CheckId gpu_gemm = "gpu.gemm";
inline constexpr CheckId gpu_gemm_library = "gpu.gemm.library";
inline constexpr CheckId gpu_burn = "gpu.burn";

inline constexpr CheckId nvlink_links = "nvlink.links";
inline constexpr CheckId nvlink_errors = "nvlink.errors";
inline constexpr CheckId nvlink_switches = "nvlink.switches";
inline constexpr CheckId nvlink_fabric = "nvlink.fabric";
inline constexpr CheckId nvlink_health = "nvlink.health";
inline constexpr CheckId nvlink_domain = "nvlink.domain";
inline constexpr CheckId nvlink_imex = "nvlink.imex";
inline constexpr CheckId nvlink_xgmi = "nvlink.xgmi";
inline constexpr CheckId nvlink_bandwidth = "nvlink.bandwidth";
inline constexpr CheckId nvlink_allreduce = "nvlink.allreduce";

inline constexpr CheckId train_progress = "train.progress";
inline constexpr CheckId train_error = "train.error";
inline constexpr CheckId train_loss = "train.loss";
inline constexpr CheckId train_speed = "train.speed";

inline constexpr CheckId job_health = "job.health";
inline constexpr CheckId job_culprit = "job.culprit";

}  // namespace check_id

}  // namespace muster::inline model
