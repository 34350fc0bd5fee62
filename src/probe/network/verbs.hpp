// RDMA writes through libibverbs, which is loaded at run time. The two ends learn of each other from their
// callers, so nothing listens.
#pragma once

#include <memory>
#include <string>

#include "probe/gpu/device.hpp"
#include "util/clock.hpp"
#include "util/files.hpp"

namespace muster::probe {

/// The adapter cannot be given a GPU's memory.
class GpuMemoryRefused : public GpuError {
 public:
  explicit GpuMemoryRefused(const std::string& message) : GpuError(message, GapReason::unavailable) {}
};

/// One end of a reliable connection on one port. Everything throws GpuError.
class RdmaEnd {
 public:
  static constexpr size_t message_bytes = size_t{1} << 20;

  /// `port` is "mlx5_0" or "mlx5_0:2". Its memory is the GPU's if one is given, and else comes from the
  /// calling thread's NUMA node.
  RdmaEnd(const Path& root, const std::string& port, Device* gpu = nullptr);
  ~RdmaEnd();

  /// One word, which the other end connects to.
  std::string address() const;
  void connect(const std::string& other);
  /// Keeps the link full for this long, and gives the bytes a second that the other end acknowledged.
  double write_for(Seconds duration);
  /// The words of the other end's writes that are not as it sent them.
  double wrong_words() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Throws GpuError unless libibverbs is installed and lists an adapter.
void require_verbs();

}  // namespace muster::probe
