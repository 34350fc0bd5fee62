#include "health/rules/checks.hpp"

#include <algorithm>
#include <array>

#include "model/tool_metrics.hpp"

// Declares a rule and gives its address, so that its row is all that it needs besides its definition.
#define RULE(name)  \
  [] {              \
    Rule name;      \
    return &(name); \
  }()

namespace muster::health {
namespace rules {

using namespace check_id;
using enum CheckTrait;

constexpr Level quick = Level::quick;
constexpr Level standard = Level::standard;

constexpr std::array checks = std::to_array<Check>({
    {host_reach, quick, "", nullptr},
    {host_profile, quick, "", RULE(profile)},
    {host_cpu, quick, "all CPUs are online", RULE(cpu)},
    {host_memory, quick, "memory is present", RULE(memory)},
    {host_numa, quick, "every NUMA node has its memory", RULE(numa)},
    {host_edac, quick, "no uncorrected error in host memory", RULE(edac)},
    {host_retired, quick, "the kernel has retired no page of host memory", RULE(retired_memory)},
    {host_pcie, quick, "adapters and drives have their full links, with no new errors", RULE(pcie)},
    {host_peer_paths, quick, "neither ACS nor the IOMMU was seen to hinder peer traffic", RULE(peer_paths)},
    {host_fans, quick, "no fan reports a fault", RULE(fans), {self_evident}},
    {host_power, quick, "no power supply reports a fault", RULE(power_supplies), {self_evident}},
    {host_inlet, quick, "the inlet temperature is within its limits", RULE(inlet), {self_evident}},
    {host_clock, quick, "the clock is synchronised", RULE(clock)},
    {host_memlock, quick, "enough memory may be locked for RDMA", RULE(memlock)},
    {host_modules, quick, "the profile's kernel modules are loaded", RULE(modules), {self_evident}},
    {host_services, quick, "the profile's services are active", RULE(services), {self_evident}},
    {host_drift, quick, "versions and sizes are those of comparable nodes", RULE(drift)},
    {host_site, quick, "", RULE(site), {self_evident}},
    {host_nhc, quick, "", RULE(nhc), {self_evident}},

    {kernel_log, quick, "the log was read", RULE(kernel_log), {cumulative}},
    {kernel_xid, quick, "no Xid", RULE(xid), {logged, cumulative}},
    {kernel_sxid, quick, "no NVSwitch error", RULE(sxid), {logged, cumulative}},
    {kernel_nvidia, quick, "no other fault of the NVIDIA driver", RULE(nvidia_log), {logged, cumulative}},
    {kernel_amdgpu, quick, "no amdgpu fault", RULE(amdgpu_log), {logged, cumulative}},
    {kernel_mlx5, quick, "no adapter or cable fault", RULE(mlx5_log), {logged, cumulative}},
    {kernel_mce, quick, "no machine check", RULE(mce), {logged, cumulative}},
    {kernel_aer,
     quick,
     "no uncorrected PCIe error, and few corrected ones",
     RULE(aer_log),
     {logged, cumulative}},
    {kernel_iommu, quick, "the IOMMU has refused no transfer", RULE(iommu_log), {logged, cumulative}},
    {kernel_host, quick, "no lockup, hung task or crash", RULE(lockups), {logged, cumulative}},
    {kernel_oom, quick, "the host has not run out of memory", RULE(oom), {logged, cumulative}},
    {kernel_storage, quick, "no disk or file server fault", RULE(storage_log), {logged, cumulative}},
    {kernel_flaps, quick, "no link keeps dropping", RULE(flaps), {logged, cumulative}},

    {storage_mounts, quick, "the file systems answer, and have room", RULE(mounts)},
    {storage_nvme, quick, "the NVMe drives are live", RULE(nvme)},
    {storage_bench, quick, "", RULE(storage_bench)},
    {ib_ports, quick, "the fabric's ports are active at full rate", RULE(rdma_ports)},
    {ib_errors, quick, "no error counter was seen to rise", RULE(rdma_errors)},
    {ib_affinity, quick, "", RULE(adapter_affinity)},
    {net_links, quick, "the interfaces in use are up", RULE(interfaces)},

    {gpu_count, quick, "every GPU is there", RULE(gpu_count)},
    {gpu_driver, quick, "the driver answers", RULE(gpu_driver), {self_evident}},
    {gpu_recovery, quick, "the driver asks for no reset or reboot", RULE(gpu_recovery), {self_evident}},
    {gpu_ecc,
     quick,
     "no uncorrected memory error since the last reset",
     RULE(ecc),
     {cumulative, self_evident}},
    {gpu_remap, quick, "no memory repair is pending or has failed", RULE(remap), {cumulative, self_evident}},
    {gpu_throttle, quick, "no thermal or hardware slowdown", RULE(throttle), {self_evident}},
    {gpu_temperature,
     quick,
     "temperatures are within the devices' limits",
     RULE(temperature),
     {self_evident}},
    {gpu_power, quick, "power limits are at their defaults", RULE(power)},
    {gpu_pcie, quick, "links are as wide as they can be, with no new errors", RULE(gpu_pcie)},
    {gpu_mig, quick, "partitioning is as expected", RULE(mig)},
    {gpu_persistence, quick, "persistence mode is on", RULE(persistence)},
    {gpu_versions, quick, "the driver and firmware versions agree", RULE(versions)},
    {gpu_rocm, quick, "no fault in what could be read of ROCm's set-up", RULE(rocm)},
    {gpu_dcgm, quick, "DCGM found nothing", RULE(dcgm)},
    {nvlink_links, quick, "every NVLink is up", RULE(nvlinks)},
    {nvlink_errors, quick, "no error counter was seen to rise too fast", RULE(nvlink_counters), {cumulative}},
    {nvlink_fabric, quick, "the NVSwitch fabric is ready", RULE(nvlink_fabric), {self_evident}},
    {nvlink_health, quick, "the driver finds the NVLink fabric healthy", RULE(nvlink_health), {self_evident}},
    {nvlink_domain, quick, "no GPU or node of the rack is in another NVLink domain", RULE(nvlink_domain)},
    {nvlink_imex, quick, "IMEX is running, with a node list and a channel", RULE(imex), {self_evident}},
    {nvlink_xgmi, quick, "no uncorrected xGMI error", RULE(xgmi)},

    // Only in other tools' output.
    {gpu_tools, quick, "", RULE(tool_results)},
    {nvlink_topology, quick, "every GPU has as many NVLinks as the others", RULE(link_matrix)},
    {ib_link, quick, "the link is active, and its firmware sees no issue", RULE(port_link)},
    {ib_perftest, quick, "", RULE(perftest)},

    // Only in a training log: health/rules/job/training.cpp.
    {train_progress, quick, "", nullptr},
    {train_error, quick, "", nullptr},
    {train_loss, quick, "", nullptr},
    {train_speed, quick, "", nullptr},
    // Only in a diagnosis: health/rules/job/diagnosis.cpp.
    {job_health, quick, "", nullptr},
    {job_culprit, quick, "", nullptr},

    {gpu_stress, standard, "", RULE(stress), {stresses_gpus}},
    {gpu_memory, standard, "", RULE(memory_test), {stresses_gpus}},
    {gpu_units, standard, "", RULE(units), {stresses_gpus}},
    {gpu_bandwidth, standard, "", RULE(host_copies), {stresses_gpus}},
    {gpu_gemm, standard, "", RULE(gemm), {stresses_gpus}},
    {gpu_gemm_library, standard, "", RULE(gemm_library), {stresses_gpus}},
    {nvlink_bandwidth, standard, "", RULE(peer_copies), {stresses_gpus}},
    {nvlink_allreduce, standard, "", RULE(all_reduce), {stresses_gpus}},
    {ib_loopback, standard, "", RULE(rdma_loopback)},
    {ib_gpudirect, standard, "", RULE(gpudirect), {stresses_gpus}},
    {nvlink_switches, standard, "no NVSwitch has a link in error", RULE(nvswitch_links), {self_evident}},
    {gpu_burn, Level::burn, "", RULE(burn), {stresses_gpus}},
});

}  // namespace rules

std::span<const Check> all_checks() { return rules::checks; }

std::span<const CommandCheck> all_command_checks() {
  static constexpr auto checks = std::to_array<CommandCheck>({
      {"fabric.node", "fabric, judge", "a node or port that is slow or dead with good partners"},
      {"fabric.leaf", "fabric, judge", "a leaf switch whose nodes are all slow"},
      {"fabric.domain", "fabric, judge", "an NVLink domain whose nodes are all slow"},
      {"fabric.uplinks", "fabric, judge", "nodes that are fast together, but slow to the others"},
      {"fabric.cable", "fabric", "an uplink whose state or counters point to a fault"},
      {"fabric.rail", "fabric", "a rail that is slow on every node"},
      {"fabric.path", "fabric, judge", "two nodes that are slow only with each other"},
      {"fabric.speed", "fabric, judge", "the usual rate of a pair"},
      {"fabric.collective", "bench collective, judge", "a collective that failed, hung or was slow"},
      {"fabric.transport", "fabric, bench collective, judge", "the transport that NCCL chose"},
      {"fabric.data", "fabric, bench collective, judge", "wrong values in the data that arrived"},
      {"fabric.traffic", "fabric, bench collective", "a node that could not take part"},
      {"fabric.link", "topology, accept, judge", "a link that is degraded or has errors"},
      {"fabric.cabling", "topology, accept", "a cable that is missing or misplaced"},
      {"llm.requests", "bench llm", "requests that failed"},
      {"llm.speed", "bench llm", "a server that is slower than its peers"},
      {"llm.model", "bench llm", "a server with the wrong model"},
      {"llm.tokens", "bench llm", "a server that does not count its tokens"},
  });
  return checks;
}

const Check& check_named(std::string_view name) {
  static constexpr Check unlisted{"", Level::quick, "", nullptr};
  const auto* const found = std::ranges::find(rules::checks, name, &Check::name);
  return found == rules::checks.end() ? unlisted : *found;
}

}  // namespace muster::health
