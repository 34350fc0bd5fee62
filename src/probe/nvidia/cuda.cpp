#include "probe/nvidia/cuda.hpp"

#include <array>
#include <cstdlib>
#include <map>

#include "util/files.hpp"
#include "util/format.hpp"
#include "util/shared_library.hpp"

namespace muster::probe {
namespace {

// From cuda.h.
namespace status {
constexpr int out_of_memory = 2;
constexpr int device_unavailable = 46;
constexpr int no_device = 100;
constexpr int invalid_device = 101;
constexpr int ecc_uncorrectable = 214;
constexpr int nvlink_uncorrectable = 220;
constexpr int contained_error = 226;
constexpr int not_found = 500;
}  // namespace status
namespace attribute {
constexpr int sm_count = 16;
constexpr int integrated = 18;
constexpr int major = 75;
constexpr int minor = 76;
constexpr int most_shared_bytes = 97;
}  // namespace attribute
constexpr int dynamic_shared_limit = 8;
constexpr unsigned sleep_while_waiting = 1;

using Handle = void*;
constexpr unsigned independent_stream = 1;
constexpr const char* visible_devices = "CUDA_VISIBLE_DEVICES";
constexpr const char* limited_by_muster = "MUSTER_LIMITED_CUDA";

const SharedLibrary& driver() {
  static const SharedLibrary library({"libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1",
                                      "/run/nvidia/driver/usr/lib/x86_64-linux-gnu/libcuda.so.1",
                                      "/run/nvidia/driver/usr/lib/aarch64-linux-gnu/libcuda.so.1"});
  if (!library) throw GpuError("the CUDA driver library is missing: " + library.problem(), GapReason::failed);
  return library;
}

template <typename... Args>
int attempt(const char* name, Args... arguments) {
  return driver().call(name, status::not_found, arguments...);
}

std::string describe(int code) {
  const char* text = nullptr;
  attempt("cuGetErrorString", code, &text);
  return fmt("{} (CUDA error {})", text != nullptr ? text : "unknown", code);
}

void check(int code, const char* name) {
  if (code == 0) return;
  const bool hardware = code == status::ecc_uncorrectable || code == status::nvlink_uncorrectable ||
                        code == status::contained_error;
  const bool busy = code == status::device_unavailable || code == status::out_of_memory;
  throw GpuError(fmt("{}: {}", name, describe(code)), busy ? GapReason::busy : GapReason::failed, hardware);
}

template <typename... Args>
void call(const char* name, Args... arguments) {
  check(attempt(name, arguments...), name);
}

/// A cubin runs on its own major architecture only; the driver compiles PTX for any later one.
std::string image_name(int major, int minor) {
  if (major == 9) return "sm_90a";
  // Ada adds FP8.
  if (major == 8 && minor == 9) return "sm_89";
  const std::string own = fmt("sm_{}0", major);
  return embedded_content(cuda_kernels(), own).empty() && major > 8 ? "compute_80" : own;
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    call("cuDevicePrimaryCtxRetain", &context_, ordinal_);
    CudaDevice::select();
    const int major = ask(attribute::major);
    info_.ordinal = ordinal;
    info_.sms = static_cast<unsigned>(ask(attribute::sm_count));
    info_.integrated = ask(attribute::integrated) != 0;
    info_.shared_bytes = static_cast<unsigned>(ask(attribute::most_shared_bytes));
    const std::string portable = environment("MUSTER_PORTABLE_GEMM");
    const bool tuned = major == 9 && portable.empty();
    const char* untuned = major >= 8 && portable != "fma" ? "mma" : "fma";
    info_.gemm_kernel = tuned ? "wgmma" : untuned;
    load_kernels(major);
  }

  const DeviceInfo& info() const override { return info_; }
  void select() override { call("cuCtxSetCurrent", context_); }

  uint64_t free_bytes() override {
    size_t free = 0;
    size_t total = 0;
    call("cuMemGetInfo_v2", &free, &total);
    return free;
  }

  Address try_allocate(uint64_t bytes) override {
    Address address = 0;
    const int code = attempt("cuMemAlloc_v2", &address, bytes);
    if (code == status::out_of_memory) return 0;
    check(code, "cuMemAlloc");
    return address;
  }

  void release(Address address) noexcept override { library_.call("cuMemFree_v2", 0, address); }

  Address pin(uint64_t bytes) override {
    Address address = 0;
    call("cuMemHostAlloc", &address, bytes, 0U);
    return address;
  }

  bool connect(Device& other) override {
    const auto& peer = dynamic_cast<CudaDevice&>(other);
    int possible = 0;
    call("cuDeviceCanAccessPeer", &possible, ordinal_, peer.ordinal_);
    if (possible != 0) call("cuCtxEnablePeerAccess", peer.context_, 0U);
    return possible != 0;
  }

  int export_memory(Address address, uint64_t bytes) override {
    constexpr int dma_buf = 1;
    int fd = -1;
    return attempt("cuMemGetHandleForAddressRange", &fd, address, bytes, dma_buf, 0ULL) == 0 ? fd : -1;
  }

  void use_queue(Queue queue) override {
    if (queue == Queue::side && side_stream_ == nullptr)
      call("cuStreamCreate", &side_stream_, independent_stream);
    stream_ = queue == Queue::side ? side_stream_ : nullptr;
  }

  bool has_kernel(const char* name) override {
    Handle found = nullptr;
    const int code = attempt("cuModuleGetFunction", &found, module_, name);
    if (code != status::not_found) check(code, "cuModuleGetFunction");
    return code == 0;
  }

  void clear(Address address, uint64_t bytes) override {
    call("cuMemsetD8Async", address, static_cast<unsigned char>(0), bytes, stream_);
  }

  void copy(Address to, Address from, uint64_t bytes) override {
    call("cuMemcpyAsync", to, from, bytes, stream_);
  }

  void launch(const Launch& launch, const void* arguments) override {
    call("cuLaunchKernel", function(launch.kernel, launch.shared_bytes), static_cast<unsigned>(launch.blocks),
         1U, 1U, launch.threads, 1U, 1U, launch.shared_bytes, stream_, &arguments,
         static_cast<void**>(nullptr));
  }

  kernels::TensorMap tensor_map(Address matrix) override {
    using namespace kernels;
    constexpr int bf16 = 9;
    constexpr int swizzle_128_bytes = 3;
    constexpr int promote_128_bytes = 2;
    const std::array<uint64_t, 2> size{gemm_size, gemm_size};
    const uint64_t row_bytes = uint64_t{gemm_size} * 2;
    const std::array<uint32_t, 2> box{hopper_depth, tile_rows};
    const std::array<uint32_t, 2> strides{1, 1};
    TensorMap map{};
    call("cuTensorMapEncodeTiled", &map, bf16, 2U, matrix, size.data(), &row_bytes, box.data(),
         strides.data(), 0, swizzle_128_bytes, promote_128_bytes, 0);
    return map;
  }

  std::unique_ptr<LibraryGemm> library_gemm(LibraryType type) override { return open_cublaslt(*this, type); }

  Mark mark() override {
    Handle& event = events_[marks_ % events_.size()];
    if (event == nullptr) call("cuEventCreate", &event, sleep_while_waiting);
    call("cuEventRecord", event, stream_);
    return marks_++;
  }

  double seconds_between(Mark earlier, Mark later) override {
    Handle end = events_[later % events_.size()];
    call("cuEventSynchronize", end);
    float milliseconds = 0;
    call("cuEventElapsedTime", &milliseconds, events_[earlier % events_.size()], end);
    return milliseconds / 1000.0;
  }

  void download(void* to, Address from, uint64_t bytes) override {
    if (stream_ != nullptr) call("cuStreamSynchronize", stream_);
    call("cuMemcpyDtoH_v2", to, from, bytes);
  }
  void upload(Address to, const void* from, uint64_t bytes) override {
    call("cuMemcpyHtoD_v2", to, from, bytes);
  }

 private:
  int ask(int which) const {
    int value = 0;
    call("cuDeviceGetAttribute", &value, which, ordinal_);
    return value;
  }

  void load_kernels(int major) {
    if (cuda_kernels().empty()) {
      throw GpuError("this muster was built without a CUDA compiler, so it has no GPU tests",
                     GapReason::failed);
    }
    const std::string capability = fmt("compute capability {}.{}", major, ask(attribute::minor));
    const bool plain_cores = major >= 8 && info_.gemm_kernel == "fma";
    const std::string_view image = embedded_content(
        cuda_kernels(), plain_cores ? "compute_70" : image_name(major, ask(attribute::minor)));
    if (image.empty()) throw GpuError("muster has no kernels for " + capability, GapReason::failed);
    if (const int code = attempt("cuModuleLoadData", &module_, static_cast<const void*>(image.data()));
        code != 0) {
      int version = 0;
      attempt("cuDriverGetVersion", &version);
      throw GpuError(
          fmt("kernels built with CUDA {} do not load on {} with a driver for CUDA {}.{}: {}",
              MUSTER_CUDA_VERSION, capability, version / 1000, version % 1000 / 10, describe(code)),
          GapReason::failed);
    }
    // The driver loads a kernel at its first use, for which the memory test leaves no room.
    function("write_pattern", 0);
    function("verify_pattern", 0);
  }

  Handle function(const char* name, unsigned shared_bytes) {
    Handle& found = functions_[name];
    if (found != nullptr) return found;
    call("cuModuleGetFunction", &found, module_, name);
    if (shared_bytes != 0)
      call("cuFuncSetAttribute", found, dynamic_shared_limit, static_cast<int>(shared_bytes));
    return found;
  }

  const SharedLibrary& library_ = driver();
  int ordinal_;
  Handle context_ = nullptr;
  Handle module_ = nullptr;
  DeviceInfo info_;
  std::map<std::string_view, Handle> functions_;
  /// Null is the default stream, which is the main queue.
  Handle stream_ = nullptr;
  Handle side_stream_ = nullptr;
  std::array<Handle, valid_marks> events_{};
  Mark marks_ = 0;
};

}  // namespace

void show_cuda_only(const Strings& uuids) {
  if (std::getenv(visible_devices) != nullptr) return;
  setenv(visible_devices, join(uuids, ",").c_str(), 1);
  setenv(limited_by_muster, "1", 1);
}

std::unique_ptr<Device> open_cuda_device(const std::string& address) {
  int code = attempt("cuInit", 0U);
  const char* step = code == 0 ? "cuDeviceGetByPCIBusId" : "cuInit";
  int ordinal = 0;
  if (code == 0) code = attempt(step, &ordinal, address.c_str());
  const bool limited_by_user =
      std::getenv(visible_devices) != nullptr && environment(limited_by_muster).empty();
  if (limited_by_user && (code == status::no_device || code == status::invalid_device)) {
    throw GpuError("not stressed: CUDA_VISIBLE_DEVICES hides it", GapReason::denied);
  }
  check(code, step);
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace muster::probe
