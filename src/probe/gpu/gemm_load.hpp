// Keeping a GPU busy with checked matrix products, and timing them.
#pragma once

#include <deque>
#include <vector>

#include "probe/gpu/device.hpp"

namespace muster::probe {

inline constexpr double flop_per_product = 2.0 * kernels::gemm_elements * kernels::gemm_size;

enum class GemmData : uint8_t {
  /// Small whole numbers, whose product is derived independently: catches a GPU that is always wrong.
  whole,
  /// Full mantissas, whose product the GPU must agree on with itself: exercises every bit of the arithmetic.
  random,
};

/// "wgmma/whole-8192".
std::string gemm_method(std::string_view kernel, GemmData data);

/// Work that the GPU finished.
struct Stint {
  double products = 0;
  /// What the products took.
  double seconds = 0;
  /// Since the end of the stint before, and so with whatever else the GPU did.
  double elapsed = 0;

  double teraflops() const { return products * flop_per_product / seconds / 1e12; }
  void operator+=(const Stint& more) {
    products += more.products;
    seconds += more.seconds;
    elapsed += more.elapsed;
  }
};

struct QueuedStint {
  unsigned products = 0;
  /// The start and end of each part that counts as the products' time.
  std::vector<std::pair<Device::Mark, Device::Mark>> spans;
};

class GemmLoad {
 public:
  virtual ~GemmLoad() = default;
  /// Queues 25 ms or so of work.
  virtual QueuedStint enqueue_stint() = 0;
  /// Adds how much was checked and what was wrong, with `test` leading the method.
  virtual void report(Part& part, std::string_view test) = 0;
  /// The kernel, the data and the size.
  virtual std::string method() const = 0;
};

/// Work stays queued behind the stint that the host waits for, so the GPU never idles while it is sampled.
class StintQueue {
 public:
  StintQueue(Device& device, GemmLoad& load) : device_(device), load_(load), last_end_(device.mark()) {}

  /// Queues work until so many stints wait.
  void fill(size_t stints);
  /// Waits for the next stint, with three queued behind it, or fewer if the caller will want fewer.
  Stint next(size_t behind = 3);

 private:
  Device& device_;
  GemmLoad& load_;
  Device::Mark last_end_;
  std::deque<QueuedStint> queued_;
};

}  // namespace muster::probe
