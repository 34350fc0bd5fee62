// The vocabulary that probes, file readers and rules share. Names and units are public: they appear in JSON.
// A metric with no unit is text, or a flag that is 0 or 1.
#pragma once

#include "model/observations.hpp"

namespace muster::inline model::metric {

inline constexpr ReadingKind counter = ReadingKind::counter;
inline constexpr ReadingKind series = ReadingKind::series;

// Which machine this is.
inline constexpr Metric host_name{"host.name"};
inline constexpr Metric boot_id{"host.boot_id"};
/// The firmware's UUID for the machine, which only root may read.
inline constexpr Metric dmi_uuid{"host.dmi_uuid"};
/// The id of an AWS instance.
inline constexpr Metric instance_id{"host.instance_id"};
/// The start of /etc/machine-id, which names an installation of the operating system.
inline constexpr Metric installation{"host.installation"};
/// In an inventory: an operator has recorded that this part is meant to be as it is.
inline constexpr Metric change_recorded{"host.change_recorded"};
inline constexpr Metric architecture{"host.architecture"};
inline constexpr Metric kernel_release{"host.kernel"};
inline constexpr Metric virtual_machine{"host.virtual"};
inline constexpr Metric confinement{"host.confinement"};
/// "slurm" or "kube": whose agent runs here, and so may start work at any moment.
inline constexpr Metric scheduler{"host.scheduler"};
/// The physical GPUs that the scheduler believes the node to have.
inline constexpr Metric scheduler_gpus{"host.scheduler.gpus", "GPUs"};
/// The probe runs within a job, or in its prolog or epilog.
inline constexpr Metric allocated{"host.allocated"};
inline constexpr Metric physical_host{"host.azure.physical_host"};
/// The peer names the check; the text is "pass", or "warn" or "fail", then ": " and its last words.
inline constexpr Metric site_result{"host.site.result"};
/// "pass: " or "fail: ", and what was seen, for the line of an NHC file that the peer names.
inline constexpr Metric nhc_result{"host.nhc.result"};
inline constexpr Metric interface_names{"net.names"};
inline constexpr Metric vm_size{"host.azure.vm_size"};
inline constexpr Metric azure_resource{"host.azure.resource_id"};
inline constexpr Metric azure_vm_id{"host.azure.vm_id"};
inline constexpr Metric azure_location{"host.azure.location"};
/// What Hyper-V tells its guest. The peer names the key.
inline constexpr Metric hyperv_pair{"host.hyperv"};
inline constexpr Metric pci_devices{"host.pci.devices", "devices"};

// The host.
inline constexpr Metric cpus_online{"host.cpu.online", "CPUs"};
inline constexpr Metric cpus_present{"host.cpu.present", "CPUs"};
inline constexpr Metric cpu_smt{"host.cpu.smt"};
inline constexpr Metric memory_total{"host.memory.total", "GiB"};
inline constexpr Metric memory_available{"host.memory.available", "GiB"};
inline constexpr Metric memory_retired{"host.memory.retired", "bytes"};
inline constexpr Metric numa_cpus{"host.numa.cpus", "CPUs"};
inline constexpr Metric numa_memory{"host.numa.memory", "GiB"};
inline constexpr Metric edac_corrected{"host.edac.corrected", "errors", counter};
inline constexpr Metric edac_uncorrected{"host.edac.uncorrected", "errors", counter};
inline constexpr Metric clock_synchronised{"host.clock.synchronised"};
/// A time daemon is installed.
inline constexpr Metric clock_daemon{"host.clock.daemon"};
/// -1 is unlimited.
inline constexpr Metric memlock{"host.memlock", "bytes"};
inline constexpr Metric module_loaded{"host.module.loaded"};
inline constexpr Metric service_state{"host.service.state"};
inline constexpr Metric log_lines{"kernel.log.lines", "lines"};
inline constexpr Metric log_lost{"kernel.log.lost", "lines"};

// The chassis, from hwmon or the BMC. The peer names the sensor. A state is "ok", or what the sensor asserts
// in the lower-case words of the IPMI specification, such as "lower critical", joined by ", ".
/// The kernel offers a device for the BMC.
inline constexpr Metric bmc_present{"host.bmc"};
inline constexpr Metric fan_state{"host.fan.state"};
inline constexpr Metric fan_speed{"host.fan.speed", "RPM"};
inline constexpr Metric fan_minimum{"host.fan.minimum", "RPM"};
inline constexpr Metric supply_state{"host.power.state"};
inline constexpr Metric inlet_state{"host.inlet.state"};
inline constexpr Metric inlet_temperature{"host.inlet.temperature", "C"};

// The PCIe path of a GPU, adapter or drive, at its worst hop. "Possible" is what both ends of that hop
// support, and is absent where the slot's side cannot be seen.
inline constexpr Metric pci_address{"pci.address"};
inline constexpr Metric pci_driver{"pci.driver"};
inline constexpr Metric pci_silent{"pci.silent"};
inline constexpr Metric numa_node{"pci.numa_node", "index"};
inline constexpr Metric pcie_width{"pcie.width", "lanes"};
inline constexpr Metric pcie_width_loaded{"pcie.width.loaded", "lanes"};
/// Only where the firmware narrows the link to save power: the width that it may fall to.
inline constexpr Metric pcie_width_idle{"pcie.width.idle", "lanes"};
/// What the narrowest hop of the path can carry, which need not be the worst one.
inline constexpr Metric pcie_capacity{"pcie.capacity", "GB/s"};
inline constexpr Metric pcie_width_max{"pcie.width.max", "lanes"};
inline constexpr Metric pcie_width_possible{"pcie.width.possible", "lanes"};
inline constexpr Metric pcie_speed{"pcie.speed", "GT/s"};
inline constexpr Metric pcie_speed_loaded{"pcie.speed.loaded", "GT/s"};
inline constexpr Metric pcie_speed_possible{"pcie.speed.possible", "GT/s"};
inline constexpr Metric pcie_replays{"pcie.replays", "replays", counter};
inline constexpr Metric aer_fatal{"pcie.aer.fatal", "errors", counter};
inline constexpr Metric aer_nonfatal{"pcie.aer.nonfatal", "errors", counter};
/// As the kernel counts them; with the peer "driver", as the GPU does.
inline constexpr Metric pcie_corrected{"pcie.corrected", "errors", counter};

// The paths between a GPU and other devices. They are read only on bare metal, apart from the distances.
/// It is of the VGA class, as the cards of desktops and workstations are.
inline constexpr Metric pci_display{"pci.display"};
/// The IOMMU translates the GPU's addresses, instead of passing them through.
inline constexpr Metric iommu_translates{"pci.iommu.translates"};
/// The peer is the address of a GPU or adapter under the same PCIe switch. The text is "none", or the
/// switch's ports on which ACS sends the traffic between the two up to the CPU, joined by spaces.
inline constexpr Metric acs_redirects{"pci.acs.redirects"};
/// The peer is a distance as `nvidia-smi topo -m` names it: "PIX", "PXB", "PHB", "NODE" or "SYS". The text
/// names the RDMA adapters at that distance from the GPU, such as "mlx5_0", joined by spaces.
inline constexpr Metric adapters_at{"gpu.adapters"};

// Storage.
inline constexpr Metric mount_type{"storage.mount.type"};
inline constexpr Metric mount_read_only{"storage.mount.read_only"};
/// Mounted for writing, but the file system itself has turned read-only.
inline constexpr Metric mount_turned_read_only{"storage.mount.turned_read_only"};
inline constexpr Metric mount_error{"storage.mount.error"};
inline constexpr Metric mount_written{"storage.mount.written"};
inline constexpr Metric mount_size{"storage.mount.size", "GiB"};
inline constexpr Metric mount_free{"storage.mount.free", "GiB"};
inline constexpr Metric mount_inodes{"storage.mount.inodes", "inodes"};
inline constexpr Metric mount_inodes_free{"storage.mount.inodes_free", "inodes"};
inline constexpr Metric mounts_listed{"storage.mounts", "mounts"};
inline constexpr Metric nvme_drives{"storage.nvme.drives", "drives"};
inline constexpr Metric nvme_state{"storage.nvme.state"};
inline constexpr Metric nvme_model{"storage.nvme.model"};
inline constexpr Metric nvme_overheated{"storage.nvme.overheated"};

// Ports.
inline constexpr Metric rdma_ports{"ib.ports", "ports"};
/// An adapter on the PCI bus that has no RDMA device. The peer is its address, and the text its driver or
/// "none".
inline constexpr Metric unlisted_infiniband{"ib.unlisted.infiniband"};
inline constexpr Metric unlisted_ethernet{"ib.unlisted.ethernet"};
inline constexpr Metric port_state{"ib.state"};
inline constexpr Metric port_physical_state{"ib.physical_state"};
inline constexpr Metric port_rate{"ib.rate", "Gb/s"};
inline constexpr Metric port_layer{"ib.link_layer"};
inline constexpr Metric port_model{"ib.model"};
inline constexpr Metric port_firmware{"ib.firmware"};
/// Shared by the ports of one physical adapter.
inline constexpr Metric port_adapter{"ib.adapter"};
inline constexpr Metric port_guid{"ib.port_guid"};
/// The partitions, other than the default one, of which it is a full member.
inline constexpr Metric port_partitions{"ib.pkeys"};
/// All that ibnetdiscover printed. The peer names the port that it started from.
inline constexpr Metric discovery{"ib.discovery"};
inline constexpr Metric port_virtual_function{"ib.virtual_function"};
inline constexpr Metric port_error{"ib.error"};
inline constexpr Metric link_downed{"ib.link_downed", "times", counter};
inline constexpr Metric link_recoveries{"ib.link_error_recovery", "times", counter};
inline constexpr Metric symbol_errors{"ib.symbol_error", "errors", counter};
inline constexpr Metric receive_errors{"ib.port_rcv_errors", "errors", counter};
inline constexpr Metric transmit_discards{"ib.port_xmit_discards", "packets", counter};
inline constexpr Metric port_transmitted{"ib.transmitted", "bytes", counter};
inline constexpr Metric port_received{"ib.received", "bytes", counter};
inline constexpr Metric transmit_waits{"ib.port_xmit_wait", "ticks", counter};
// Those of AWS's EFA, named as its driver names them.
inline constexpr Metric efa_drops{"ib.efa.rx_drops", "packets", counter};
inline constexpr Metric efa_read_errors{"ib.efa.rdma_read_wr_err", "errors", counter};
inline constexpr Metric efa_write_errors{"ib.efa.rdma_write_wr_err", "errors", counter};
inline constexpr Metric efa_unresponsive{"ib.efa.unresponsive_remote_events", "times", counter};
inline constexpr Metric efa_impaired{"ib.efa.impaired_remote_conn_events", "times", counter};
inline constexpr Metric net_enabled{"net.enabled"};
inline constexpr Metric net_state{"net.state"};
inline constexpr Metric net_speed{"net.speed", "Gb/s"};
inline constexpr Metric net_carrier_gained{"net.carrier_gained", "times", counter};
inline constexpr Metric net_carrier_lost{"net.carrier_lost", "times", counter};
inline constexpr Metric net_crc_errors{"net.crc_errors", "errors", counter};

// A GPU, as its driver describes it.
inline constexpr Metric driver_version{"gpu.driver.version"};
inline constexpr Metric driver_cuda{"gpu.driver.cuda"};
inline constexpr Metric driver_mismatch{"gpu.driver.mismatch"};
/// The checks in a row, this one included, in which the driver hung. muster adds it, not the probe.
inline constexpr Metric driver_hangs{"gpu.driver.hangs", "checks"};
/// How many GPUs the NVIDIA driver says it has.
inline constexpr Metric driver_gpus{"gpu.driver.gpus", "GPUs"};
inline constexpr Metric gpu_vendor{"gpu.vendor"};
inline constexpr Metric gpu_model{"gpu.model"};
inline constexpr Metric gpu_serial{"gpu.serial"};
inline constexpr Metric gpu_vbios{"gpu.vbios"};
/// The driver lists this GPU.
inline constexpr Metric gpu_shown{"gpu.shown"};
inline constexpr Metric gpu_hidden_by{"gpu.hidden_by"};
inline constexpr Metric gpu_lost{"gpu.lost"};
inline constexpr Metric gpu_error{"gpu.error"};
inline constexpr Metric gpu_passed_through{"gpu.passed_through"};
inline constexpr Metric gpu_chip_to_chip{"gpu.chip_to_chip"};
inline constexpr Metric gpu_partitions{"gpu.partitions", "devices"};
inline constexpr Metric gpu_memory_total{"gpu.memory.total", "MiB"};
inline constexpr Metric gpu_memory_used{"gpu.memory.used", "MiB"};
/// The part of the used memory that is no job's: a display's, or the operating system's on Grace.
inline constexpr Metric gpu_memory_idle{"gpu.memory.idle", "MiB"};
inline constexpr Metric gpu_utilisation{"gpu.utilisation", "%"};
inline constexpr Metric gpu_holders{"gpu.holders"};
/// Whose work is on it; several are joined by commas.
inline constexpr Metric gpu_slurm_job{"gpu.slurm_job"};
inline constexpr Metric gpu_pod{"gpu.pod"};
inline constexpr Metric gpu_pod_namespace{"gpu.pod.namespace"};
/// "none", "reset", "reboot" or "imex".
inline constexpr Metric gpu_recovery{"gpu.recovery"};
inline constexpr Metric inforom_corrupt{"gpu.inforom.corrupt"};
inline constexpr Metric mig_enabled{"gpu.mig.enabled"};
inline constexpr Metric mig_pending{"gpu.mig.pending"};
inline constexpr Metric persistence_mode{"gpu.persistence"};
inline constexpr Metric ecc_enabled{"gpu.ecc.enabled"};
inline constexpr Metric ecc_corrected{"gpu.ecc.corrected", "errors", counter};
inline constexpr Metric ecc_uncorrected{"gpu.ecc.uncorrected", "errors", counter};
inline constexpr Metric ecc_uncorrected_lifetime{"gpu.ecc.uncorrected.lifetime", "errors", counter};
/// Uncorrectable errors in memory that nothing has read yet.
inline constexpr Metric ecc_deferred{"gpu.ecc.deferred", "errors", counter};
inline constexpr Metric sram_threshold{"gpu.ecc.sram_threshold_exceeded"};
inline constexpr Metric remap_corrected{"gpu.remap.corrected", "rows", counter};
inline constexpr Metric remap_uncorrected{"gpu.remap.uncorrected", "rows", counter};
inline constexpr Metric remap_pending{"gpu.remap.pending"};
inline constexpr Metric remap_failed{"gpu.remap.failed"};
inline constexpr Metric retired_pages{"gpu.remap.retired_pages", "pages", counter};
inline constexpr Metric clock_reasons{"gpu.clock.reasons", "mask"};
/// Since the driver started. The peer names the slowdown: "thermal", "hardware-thermal" or "power-brake".
inline constexpr Metric slowdown_time{"gpu.clock.slowed", "s", counter};
inline constexpr Metric clock_sm{"gpu.clock.sm", "MHz"};
inline constexpr Metric clock_sm_max{"gpu.clock.sm.max", "MHz"};
inline constexpr Metric memory_peak{"gpu.memory.peak", "GB/s"};
/// The peer names the sensor: "gpu", "memory" or "junction". The limit is where the device slows itself.
inline constexpr Metric temperature{"gpu.temperature", "C"};
inline constexpr Metric temperature_limit{"gpu.temperature.limit", "C"};
inline constexpr Metric power{"gpu.power", "W"};
inline constexpr Metric power_limit{"gpu.power.limit", "W"};
inline constexpr Metric power_limit_default{"gpu.power.limit.default", "W"};
/// The NVSwitches on the PCI bus.
inline constexpr Metric nvswitches{"nvlink.switches", "devices"};
/// The functions of the adapter through which an HGX B200 or B300 board's NVSwitches are managed.
inline constexpr Metric nvswitch_bridges{"nvlink.switch_bridges", "devices"};
inline constexpr Metric nvlinks_up{"nvlink.up", "links"};
inline constexpr Metric nvlinks_down{"nvlink.down"};
inline constexpr Metric nvlink_recoveries{"nvlink.recoveries", "times", counter};
// Over all of a GPU's links: the first two up to Hopper, and the next four from Blackwell on.
inline constexpr Metric nvlink_crc_errors{"nvlink.crc_errors", "errors", counter};
inline constexpr Metric nvlink_replays{"nvlink.replays", "replays", counter};
inline constexpr Metric nvlink_symbol_errors{"nvlink.symbol_errors", "errors", counter};
inline constexpr Metric nvlink_receive_errors{"nvlink.receive_errors", "packets", counter};
inline constexpr Metric nvlink_effective_ber{"nvlink.ber.effective", "errors/bit"};
inline constexpr Metric nvlink_symbol_ber{"nvlink.ber.symbol", "errors/bit"};
/// Of the links between a GPU and a Grace CPU.
inline constexpr Metric c2c_crc_errors{"nvlink.c2c.crc_errors", "errors", counter};
inline constexpr Metric c2c_replays{"nvlink.c2c.replays", "replays", counter};
/// The peer names the NVSwitch. The second has the numbers of its ports that are in error, joined by ", ".
inline constexpr Metric nvswitch_links_up{"nvlink.switch.up", "links"};
inline constexpr Metric nvswitch_links_failed{"nvlink.switch.failed"};
/// "not started", "in progress" or "completed".
inline constexpr Metric fabric_state{"nvlink.fabric.state"};
inline constexpr Metric fabric_status{"nvlink.fabric.status"};
inline constexpr Metric fabric_manager_running{"nvlink.fabric.manager_running"};
inline constexpr Metric nvlsm_running{"nvlink.fabric.nvlsm_running"};
/// All zeros without multi-node NVLink.
inline constexpr Metric fabric_cluster{"nvlink.fabric.cluster_uuid"};
inline constexpr Metric fabric_clique{"nvlink.fabric.clique"};
/// "healthy", or the words of `fabric_health` in nvlink_domain.hpp that apply, joined by commas.
inline constexpr Metric fabric_health{"nvlink.fabric.health"};
inline constexpr Metric fabric_misconfiguration{"nvlink.fabric.misconfiguration"};
/// The serial number of the rack.
inline constexpr Metric fabric_chassis{"nvlink.fabric.chassis"};
inline constexpr Metric imex_running{"nvlink.imex.running"};
/// systemd starts it at boot.
inline constexpr Metric imex_enabled{"nvlink.imex.enabled"};
/// Its node list, joined by spaces.
inline constexpr Metric imex_nodes{"nvlink.imex.nodes"};
inline constexpr Metric imex_channels{"nvlink.imex.channels", "devices"};
/// Channel devices whose major number is no longer the driver's.
inline constexpr Metric imex_stale_channels{"nvlink.imex.channels.stale", "devices"};
/// As nvidia-imex-ctl prints them: this node's state, and its connection to the node that the peer names.
inline constexpr Metric imex_state{"nvlink.imex.state"};
inline constexpr Metric imex_connection{"nvlink.imex.connection"};
inline constexpr Metric xgmi_errors{"nvlink.xgmi.uncorrected", "errors", counter};
inline constexpr Metric xgmi_hive{"nvlink.xgmi.hive"};
/// The peer names the test of DCGM's diagnostic; the text is its status, then ": " and its warnings.
inline constexpr Metric dcgm_result{"gpu.dcgm.result"};

// A GPU under test.
inline constexpr Metric test_fault{"gpu.test.fault"};
inline constexpr Metric test_injected{"gpu.test.injected"};
inline constexpr Metric test_seed{"gpu.test.seed"};
inline constexpr Metric loaded_reasons{"gpu.test.clock_reasons", "mask"};
inline constexpr Metric loaded_temperature{"gpu.test.temperature", "C"};
inline constexpr Metric loaded_power{"gpu.test.power", "W"};
inline constexpr Metric loaded_clock{"gpu.test.clock", "MHz"};
inline constexpr Metric memory_tested{"gpu.memory.tested", "GiB"};
inline constexpr Metric memory_coverage{"gpu.memory.coverage", "%"};
inline constexpr Metric memory_test_rate{"gpu.memory.test_rate", "GB/s"};
inline constexpr Metric memory_wrong{"gpu.memory.wrong", "words", counter};
inline constexpr Metric memory_wrong_at{"gpu.memory.wrong_at"};
inline constexpr Metric memory_bandwidth{"gpu.bandwidth.memory", "GB/s"};
inline constexpr Metric host_to_device{"gpu.bandwidth.host_to_device", "GB/s"};
inline constexpr Metric device_to_host{"gpu.bandwidth.device_to_host", "GB/s"};
inline constexpr Metric peer_bandwidth{"gpu.bandwidth.peer", "GB/s"};
/// The peer names the copy: "memory", "host" or the other GPU.
inline constexpr Metric copy_wrong{"gpu.bandwidth.wrong", "words", counter};
inline constexpr Metric gemm_bf16{"gpu.gemm.bf16", "TFLOP/s"};
inline constexpr Metric gemm_checked{"gpu.gemm.checked", "products"};
inline constexpr Metric gemm_sms_checked{"gpu.gemm.sms_checked", "SMs"};
inline constexpr Metric gemm_sms{"gpu.gemm.sms", "SMs"};
/// The peer names the SM.
inline constexpr Metric gemm_wrong{"gpu.gemm.wrong", "values", counter};
inline constexpr Metric gemm_wrong_at{"gpu.gemm.wrong_at"};
inline constexpr Metric library_bf16{"gpu.gemm.library.bf16", "TFLOP/s"};
inline constexpr Metric library_fp8{"gpu.gemm.library.fp8", "TFLOP/s"};
inline constexpr Metric library_checked{"gpu.gemm.library.checked", "products"};
inline constexpr Metric library_wrong{"gpu.gemm.library.wrong", "products", counter};
inline constexpr Metric burn_bf16{"gpu.burn.bf16", "TFLOP/s"};
inline constexpr Metric burn_stopped{"gpu.burn.stopped"};
inline constexpr Metric burn_rate{"gpu.burn.rate", "TFLOP/s", series};
inline constexpr Metric burn_temperature{"gpu.burn.temperature", "C", series};
inline constexpr Metric burn_memory_temperature{"gpu.burn.memory_temperature", "C", series};
inline constexpr Metric burn_power{"gpu.burn.power", "W", series};
inline constexpr Metric burn_clock{"gpu.burn.clock", "MHz", series};
inline constexpr Metric burn_reasons{"gpu.burn.clock_reasons", "mask", series};

// The links of a node under test.
/// By nccl-tests' definition. The peer names the GPUs that took part.
inline constexpr Metric bus_bandwidth{"fabric.bus_bandwidth", "GB/s"};
inline constexpr Metric all_reduce_wrong{"nvlink.allreduce.wrong", "values", counter};
inline constexpr Metric all_reduce_library{"nvlink.allreduce.library"};
inline constexpr Metric all_reduce_transports{"nvlink.allreduce.transports"};
inline constexpr Metric loopback_rate{"ib.loopback", "Gb/s"};
inline constexpr Metric loopback_wrong{"ib.loopback.wrong", "words", counter};
inline constexpr Metric loopback_fault{"ib.loopback.fault"};
/// Of a port. The peer names the GPU whose memory it read and wrote.
inline constexpr Metric gpudirect_rate{"ib.gpudirect", "Gb/s"};
inline constexpr Metric gpudirect_wrong{"ib.gpudirect.wrong", "words", counter};
inline constexpr Metric gpudirect_fault{"ib.gpudirect.fault"};
/// Why the adapter could not be given the GPU's memory.
inline constexpr Metric gpudirect_refused{"ib.gpudirect.refused"};

/// The measurements of a GPU for which a profile may hold an expectation.
inline constexpr std::array speeds{&memory_bandwidth, &host_to_device, &device_to_host, &peer_bandwidth,
                                   &gemm_bf16,        &library_bf16,   &library_fp8,    &burn_bf16};
/// The same, of a whole node or a port.
inline constexpr std::array link_speeds{&bus_bandwidth, &loopback_rate, &gpudirect_rate};

}  // namespace muster::inline model::metric
