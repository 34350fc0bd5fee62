// Copies within a GPU, to and from the host, and between GPUs. All use the driver's copy engines, are timed
// on the device, and are verified afterwards.

#include <algorithm>

#include "model/metrics.hpp"
#include "probe/gpu/pattern.hpp"
#include "probe/gpu/tests.hpp"
#include "probe/host/pci.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

constexpr uint64_t mebibyte = uint64_t{1} << 20;

/// GB/s: the best of nine samples, since other traffic only ever slows one. All are queued before the first
/// ends, so that no launch delay is timed.
double copy_rate(Device& device, Address to, Address from, uint64_t bytes,
                 const std::function<void()>& meanwhile = {}) {
  constexpr int copies = 4;
  device.copy(to, from, bytes);
  std::vector<Device::Mark> marks{device.mark()};
  for (int sample = 0; sample < 9; ++sample) {
    for (int i = 0; i < copies; ++i) device.copy(to, from, bytes);
    marks.push_back(device.mark());
  }
  std::vector<double> rates;
  for (size_t i = 1; i < marks.size(); ++i) {
    rates.push_back(copies * static_cast<double>(bytes) / device.seconds_between(marks[i - 1], marks[i]) /
                    1e9);
    if (i == 2 && meanwhile) meanwhile();
  }
  return std::ranges::max(rates);
}

std::string copy_method(uint64_t bytes) { return fmt("copy-engine/{}MiB", bytes / mebibyte); }

/// The largest power of two up to `wanted` of which two fit.
uint64_t fitting(Device& device, uint64_t wanted) {
  for (const uint64_t free = device.free_bytes(); wanted > mebibyte && 3 * wanted > free;) wanted /= 2;
  return wanted;
}

void copy_between(const PeerGpu& owner, const PeerGpu& reader, const Buffer& to, uint64_t bytes,
                  Reporter& out) {
  Device& device = *reader.device;
  const kernels::Pattern pattern = fresh_pattern();
  owner.device->select();
  const Buffer from(*owner.device, bytes);
  PatternChecker writer(*owner.device);
  writer.write(whole_of(from), pattern);
  writer.result();

  device.select();
  const double rate = copy_rate(device, to.address(), from.address(), bytes);
  PatternChecker checker(device);
  checker.verify(whole_of(to), pattern);
  Part& part = out.seen.part(PartKind::gpu, reader.key);
  part.add(metric::peer_bandwidth, rate, copy_method(bytes), owner.label);
  if (const auto wrong = checker.result().wrong; wrong != 0)
    part.add(metric::copy_wrong, wrong, {}, owner.label);
}

}  // namespace

void test_memory_bandwidth(const GpuUnderTest& gpu) {
  Device& device = gpu.device;
  const uint64_t bytes = fitting(device, 2048 * mebibyte);
  const Buffer from(device, bytes);
  const Buffer to(device, bytes);
  PatternChecker checker(device);
  const kernels::Pattern pattern = fresh_pattern();
  checker.write(whole_of(from), pattern);
  // Each byte is read and written.
  const double rate = 2 * copy_rate(device, to.address(), from.address(), bytes);
  checker.verify(whole_of(to), pattern);
  gpu.part().add(metric::copy_wrong, checker.result().wrong, {}, "memory");
  gpu.part().add(metric::memory_bandwidth, rate, copy_method(bytes));
}

void test_host_bandwidth(const GpuUnderTest& gpu) {
  Device& device = gpu.device;
  const uint64_t bytes = fitting(device, 64 * mebibyte);
  const std::string method = copy_method(bytes) + (move_next_to(gpu.sysfs()) ? "" : "/far-numa");
  const Address host = device.pin(bytes);
  const Buffer from(device, bytes);
  const Buffer to(device, bytes);
  PatternChecker checker(device);
  const kernels::Pattern pattern = fresh_pattern();
  checker.write(whole_of(from), pattern);

  const bool virtual_machine = is_virtual_machine(Path(gpu.request.root));
  std::optional<double> speed;
  std::optional<double> width;
  const auto sample_link = [&] {
    // Only under load does the link leave its power-saving speed and width.
    const PcieLink link = read_link(gpu.sysfs(), virtual_machine);
    speed = std::max(speed, link.speed_possible ? link.speed : gpu.link_speed());
    width = std::max(width, link.width);
  };
  gpu.commons.await_turn();
  Part& part = gpu.part();
  part.add(metric::device_to_host, copy_rate(device, host, from.address(), bytes, sample_link), method);
  part.add(metric::host_to_device, copy_rate(device, to.address(), host, bytes, sample_link), method);
  gpu.commons.end_turn();
  part.add(metric::pcie_speed_loaded, speed);
  part.add(metric::pcie_width_loaded, width);
  checker.verify(whole_of(to), pattern);
  part.add(metric::copy_wrong, checker.result().wrong, {}, "host");
}

void test_peer_bandwidth(const std::vector<PeerGpu>& gpus, Reporter& out) {
  uint64_t bytes = 256 * mebibyte;
  for (const PeerGpu& gpu : gpus) {
    gpu.device->select();
    bytes = fitting(*gpu.device, bytes);
  }
  for (const PeerGpu& reader : gpus) {
    Device& device = *reader.device;
    device.select();
    const Buffer to(device, bytes);
    for (const PeerGpu& owner : gpus) {
      if (&owner == &reader) continue;
      out.doing(check_id::nvlink_bandwidth, fmt("a copy from {} to {}", owner.label, reader.label));
      if (!device.connect(*owner.device)) continue;

      try {
        copy_between(owner, reader, to, bytes, out);
      } catch (const GpuError& error) {
        if (!error.hardware_fault) throw;
        // The error has spoilt the context, so the other pairs cannot be tried.
        out.seen.part(PartKind::gpu, reader.key)
            .add_text(metric::test_fault, fmt("a copy from {}: {}", owner.label, error.what()),
                      check_id::nvlink_bandwidth);
        out.flush();
        throw;
      }
    }
  }
}

}  // namespace muster::probe
