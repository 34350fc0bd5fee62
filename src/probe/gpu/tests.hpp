// The active tests of one GPU.
#pragma once

#include <functional>
#include <future>

#include "model/request.hpp"
#include "probe/gpu/commons.hpp"
#include "probe/gpu/device.hpp"
#include "probe/gpu/monitor.hpp"
#include "probe/job.hpp"
#include "util/files.hpp"

namespace muster::probe {

struct GpuUnderTest {
  const CheckRequest& request;
  std::string key;
  std::string label;
  Device& device;
  std::function<GpuVitals()> vitals;
  /// Where the GPU and its memory slow themselves down.
  std::optional<double> temperature_limit;
  std::optional<double> memory_temperature_limit;
  /// The speed of its PCIe link at this moment, by its driver.
  std::function<std::optional<double>()> link_speed;
  Reporter& out;
  const GpuCommons& commons;
  /// Of the request's seed.
  std::shared_future<UnitTables> unit_tables;

  /// Valid until the reporter next flushes.
  Part& part() const { return out.seen.part(PartKind::gpu, key); }
  /// The SM whose GEMM is to go wrong, or -1.
  int sm_to_inject_in_gemm() const { return request.injection.unit.empty() ? request.injection.sm : -1; }
  Path sysfs() const { return Path(request.root) / "sys/bus/pci/devices" / key; }
};

/// Something for the host to do while the GPU works through a queue of products.
struct SideTask {
  std::function<bool()> can_start = [] { return false; };
  std::function<void()> run;
};

void test_memory(const GpuUnderTest& gpu);
void test_memory_bandwidth(const GpuUnderTest& gpu);
void test_host_bandwidth(const GpuUnderTest& gpu);
void test_units(const GpuUnderTest& gpu);
void test_gemm(const GpuUnderTest& gpu, const SideTask& side_task);
void burn(const GpuUnderTest& gpu);

struct PeerGpu {
  std::string key;
  std::string label;
  std::unique_ptr<Device> device;
};
/// Copies between every two GPUs that have a direct path, one pair at a time.
void test_peer_bandwidth(const std::vector<PeerGpu>& gpus, Reporter& out);

}  // namespace muster::probe
