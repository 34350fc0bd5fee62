#include "probe/probes.hpp"

#include <array>

#include "model/journal_file.hpp"
#include "model/topology.hpp"
#include "probe/amd/setup.hpp"

namespace muster::probe {
namespace {

struct Probe {
  const char* name;
  /// Left unknown if the probe hangs or crashes.
  const char* check;
  /// It runs if any check of these groups is wanted; always, if there are none.
  std::array<std::string_view, 5> groups;
  void (*run)(const Machine&, Reporter&);
};

// The slowest start first.
constexpr std::array probes{
    Probe{"the NVIDIA driver", check_id::gpu_driver, {"gpu", "nvlink", "kernel"}, probe_nvidia},
    Probe{"the kernel log probe", check_id::kernel_log, {"kernel"}, probe_kernel_log},
    Probe{"the AMD driver", check_id::gpu_driver, {"gpu", "nvlink", "kernel"}, probe_amd},
    Probe{"the ROCm probe", check_id::gpu_rocm, {"gpu"}, probe_rocm},
    Probe{"the IMEX probe", check_id::nvlink_imex, {check_id::nvlink_imex}, probe_imex},
    Probe{"the PCI probe", check_id::gpu_count, {"gpu", "nvlink", "host", "ib", "kernel"}, probe_gpus_on_bus},
    Probe{"the RDMA probe", check_id::ib_ports, {"ib", "host"}, probe_rdma},
    Probe{"the network probe", check_id::net_links, {"net"}, probe_interfaces},
    Probe{"the NVMe probe", check_id::storage_nvme, {"storage", "host"}, probe_nvme},
    Probe{"the host probe", check_id::host_cpu, {"host"}, probe_host},
    Probe{"the hwmon probe",
          check_id::host_fans,
          {check_id::host_fans, check_id::host_power, check_id::host_inlet},
          probe_chassis},
    Probe{"the PCIe path probe",
          check_id::host_peer_paths,
          {check_id::host_peer_paths, "ib"},
          probe_peer_paths},
    Probe{"the identity probe", check_id::host_profile, {}, probe_identity},
    Probe{"Azure's metadata service", check_id::host_profile, {}, probe_azure},
};

bool wanted(const Probe& probe, const Selection& selection) {
  const auto touched = [&](std::string_view group) { return !group.empty() && selection.touches(group); };
  return probe.groups[0].empty() || std::ranges::any_of(probe.groups, touched);
}

bool is_this_machine(const Path& root) {
  constexpr std::string_view boot_id = "proc/sys/kernel/random/boot_id";
  const std::string ours = (Path("/") / boot_id).text();
  return root.str() == "/" || (!ours.empty() && (root / boot_id).text() == ours);
}

}  // namespace

Machine::Machine(const CheckRequest& asked) : request(asked), root(asked.root), live(is_this_machine(root)) {}

ProbeJobs passive_jobs(const CheckRequest& request, bool ask_driver) {
  const Machine machine(request);
  ProbeJobs jobs;
  const auto add = [&](const Probe& probe) {
    const Seconds timeout =
        request.timeout + (probe.run == probe_nvidia ? nvidia_start_timeout(machine) : 0s);
    jobs.push_back({probe.name, probe.check, "", timeout, [=](Reporter& out) { probe.run(machine, out); }});
  };
  for (const Probe& probe : probes) {
    // The survey that follows the GPU tests looks for what they provoked; the machine is still the same one.
    const bool needless = probe.groups[0].empty() && request.stress != Level::quick;
    const bool risky = probe.run == probe_nvidia && !ask_driver;
    if (request.survey && wanted(probe, request.selection) && !needless && !risky) add(probe);
  }
  if (contains(request.selection.only, label_survey))
    add({"the label probe", label_survey, {}, probe_labels});
  if (contains(request.selection.only, switch_discovery))
    add({"ibnetdiscover", switch_discovery, {}, probe_switches});
  if (request.journal_step != JournalStep::none) add({"the journal probe", journal_check, {}, probe_journal});
  if (!request.modules.empty() || !request.services.empty()) {
    add({"the service probe", check_id::host_services, {}, probe_modules_and_services});
  }
  for (const SiteCheck& check : request.site_checks) jobs.push_back(site_job(check));
  for (const NhcCheck& check : request.nhc_lines) jobs.push_back(nhc_job(machine, check));
  std::ranges::move(mount_jobs(machine), std::back_inserter(jobs));
  return jobs;
}

ProbeJobs slow_jobs(const CheckRequest& request) {
  if (!request.slow_sources) return {};
  const Machine machine(request);
  ProbeJobs jobs = bmc_jobs(machine);
  std::ranges::move(nvswitch_jobs(machine), std::back_inserter(jobs));
  return jobs;
}

}  // namespace muster::probe
