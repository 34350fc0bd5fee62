// The passive probes. None opens a GPU context or holds a threshold.
#pragma once

#include <map>

#include "model/request.hpp"
#include "probe/job.hpp"
#include "util/files.hpp"

namespace muster::probe {

/// The machine that a probe reads.
struct Machine {
  explicit Machine(const CheckRequest& asked);

  const CheckRequest& request;
  /// Holds sys/, proc/, dev/ and etc/.
  Path root;
  /// False for a captured tree, where system calls would describe some other machine.
  bool live;

  /// An absolute path of that machine.
  Path at(std::string_view absolute) const { return root / absolute.substr(1); }
};

void probe_identity(const Machine& machine, Reporter& out);
void probe_journal(const Machine& machine, Reporter& out);
void probe_azure(const Machine& machine, Reporter& out);
void probe_host(const Machine& machine, Reporter& out);
void probe_modules_and_services(const Machine& machine, Reporter& out);
void probe_kernel_log(const Machine& machine, Reporter& out);
void probe_gpus_on_bus(const Machine& machine, Reporter& out);
void probe_nvidia(const Machine& machine, Reporter& out);
void probe_imex(const Machine& machine, Reporter& out);
void probe_amd(const Machine& machine, Reporter& out);
void probe_rdma(const Machine& machine, Reporter& out);
void probe_labels(const Machine& machine, Reporter& out);
void probe_switches(const Machine& machine, Reporter& out);
void probe_interfaces(const Machine& machine, Reporter& out);
void probe_nvme(const Machine& machine, Reporter& out);
void probe_chassis(const Machine& machine, Reporter& out);
void probe_peer_paths(const Machine& machine, Reporter& out);
ProbeJob site_job(const SiteCheck& check);
ProbeJob nhc_job(const Machine& machine, const NhcCheck& check);
/// One job for each file system, so that a dead one hides no other.
ProbeJobs mount_jobs(const Machine& machine);
/// These give no job where there is nothing to ask.
ProbeJobs bmc_jobs(const Machine& machine);
ProbeJobs nvswitch_jobs(const Machine& machine);

/// The time that NVIDIA's driver gets, beyond the usual timeout, to start this machine's GPUs.
Seconds nvidia_start_timeout(const Machine& machine);

/// These take the folders of /sys/class/infiniband. A fabric port is InfiniBand, and leads out of the
/// machine.
std::string port_guid(const Path& port);
bool is_fabric_port(const Path& adapter, const Path& port);
/// What Hyper-V tells its guest, by key.
std::map<std::string, std::string> hyperv_pairs(const Machine& machine);

/// Reads `nvidia-imex-ctl -N`: lines such as `Node #1 * 10.0.0.2 * - READY`, where stars mark this node, and
/// then a matrix of who is connected to whom. False if this node's row is not in it.
bool read_imex_snapshot(std::string_view text, Part& host);

/// The device file that leads to this machine's BMC, or "".
std::string bmc_device(const Machine& machine);
/// Reads what `ipmitool sdr type TYPE` prints.
void read_bmc_sensors(std::string_view type_name, std::string_view text, Part& host);
/// Whether a temperature sensor's name says that it measures what enters the machine.
bool names_an_inlet(std::string_view sensor);

/// By the first 15 bytes of its name. None if it is not seen, and some processes may be hidden.
std::optional<bool> is_running(const Machine& machine, std::string_view program);
/// "container", "job" or "": what may be keeping devices from this process.
std::string confinement(const Machine& machine);

/// The jobs for a request's survey and for what it names. A driver that has just hung is not asked again.
ProbeJobs passive_jobs(const CheckRequest& request, bool ask_driver);
/// The passive jobs that are too slow for `quick`, if the request asks for them.
ProbeJobs slow_jobs(const CheckRequest& request);

}  // namespace muster::probe
