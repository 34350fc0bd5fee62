// The seam between the GPU tests and a vendor's driver. The tests know nothing else of the GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "model/observations.hpp"
#include "probe/gpu/kernels/abi.h"

namespace muster::probe {

/// A driver call that failed. For a health check that error is the result.
class GpuError : public std::runtime_error {
 public:
  GpuError(const std::string& message, GapReason why, bool hardware = false)
      : std::runtime_error(message), reason(why), hardware_fault(hardware) {}

  GapReason reason;
  /// The driver blames the hardware, as for an uncorrectable error. Other failures may be ours.
  bool hardware_fault;
};

/// A place in a GPU's memory, or in host memory that it has pinned.
using Address = uint64_t;

struct DeviceInfo {
  /// Its number in this process, as the vendor's libraries log it.
  int ordinal = 0;
  unsigned sms = 0;
  /// Its memory is the host's.
  bool integrated = false;
  /// The GEMM kernel that it runs: "wgmma", "mma" or "fma".
  std::string gemm_kernel;
  /// Free memory that its runtime cannot work without.
  uint64_t reserve_bytes = 0;
  /// The most shared memory that a block may have.
  unsigned shared_bytes = 0;

  bool has_tuned_gemm() const { return gemm_kernel == "wgmma"; }
};

/// What is in the side queue runs beside what is in the main one.
enum class Queue : uint8_t { main, side };

struct Launch {
  const char* kernel;
  uint64_t blocks;
  unsigned threads;
  unsigned shared_bytes = 0;
};

enum class LibraryType : uint8_t { bf16, fp8 };

/// The vendor library's product of two gemm_size matrices, as row-major bf16.
class LibraryGemm {
 public:
  virtual ~LibraryGemm() = default;
  /// Its name and version.
  virtual std::string name() const = 0;
  virtual void enqueue(Address a, Address b, Address product) = 0;
};

/// Work is queued in order, and runs while the host goes on. Everything may throw GpuError.
class Device {
 public:
  using Mark = size_t;
  static constexpr size_t valid_marks = 4096;

  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  /// Directs this thread's later calls to this device, in a process that has opened several.
  virtual void select() = 0;

  virtual uint64_t free_bytes() = 0;
  /// Zero when there is not that much.
  virtual Address try_allocate(uint64_t bytes) = 0;
  virtual void release(Address address) noexcept = 0;
  /// Host memory, from the calling thread's NUMA node, kept until the process ends.
  virtual Address pin(uint64_t bytes) = 0;
  /// Lets this device reach the other's memory; false if there is no direct path.
  virtual bool connect(Device& other) = 0;
  /// A dma-buf descriptor through which an adapter can reach whole pages of its memory; negative if the
  /// driver makes none.
  virtual int export_memory(Address /*address*/, uint64_t /*bytes*/) { return -1; }

  /// Chooses the queue of later copies, launches and marks. A library always uses the main one.
  virtual void use_queue(Queue queue) = 0;
  /// Whether the kernel was compiled for this GPU.
  virtual bool has_kernel(const char* name) = 0;
  virtual void clear(Address address, uint64_t bytes) = 0;
  virtual void copy(Address to, Address from, uint64_t bytes) = 0;
  virtual void launch(const Launch& launch, const void* arguments) = 0;
  /// Describes a bf16 matrix to Hopper's copy engine.
  virtual kernels::TensorMap tensor_map(Address matrix) = 0;
  /// Null where the library is not installed, or has no such product for this GPU.
  virtual std::unique_ptr<LibraryGemm> library_gemm(LibraryType type) = 0;

  /// A point in the queue. Only the latest `valid_marks` stay valid.
  virtual Mark mark() = 0;
  /// Waits for the later mark, and gives the device's time between the two.
  virtual double seconds_between(Mark earlier, Mark later) = 0;
  /// Waits for the queue's work, then copies.
  virtual void download(void* to, Address from, uint64_t bytes) = 0;
  /// Waits for the main queue's work, then copies.
  virtual void upload(Address to, const void* from, uint64_t bytes) = 0;

  template <typename T>
  T read(Address from) {
    T value;
    download(&value, from, sizeof value);
    return value;
  }
};

/// Owns device memory.
class Buffer {
 public:
  Buffer(Device& device, uint64_t bytes) : Buffer(device, device.try_allocate(bytes), bytes) {
    if (address_ == 0) throw GpuError("too little free GPU memory", GapReason::busy);
  }
  /// Adopts an allocation.
  Buffer(Device& device, Address address, uint64_t bytes)
      : device_(device), address_(address), bytes_(bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (address_ != 0) device_.release(address_);
  }

  Address address() const { return address_; }
  uint64_t bytes() const { return bytes_; }
  void clear() { device_.clear(address_, bytes_); }

 private:
  Device& device_;
  Address address_;
  uint64_t bytes_;
};

}  // namespace muster::probe
