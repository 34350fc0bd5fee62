#include "probe/amd/hip.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>

#include "probe/amd/kfd.hpp"
#include "util/format.hpp"
#include "util/shared_library.hpp"

namespace muster::probe {
namespace {

// From hip_runtime_api.h.
namespace status {
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int no_device = 100;
constexpr int invalid_device = 101;
constexpr int ecc_uncorrectable = 214;
constexpr int not_found = 500;
constexpr int peer_already_enabled = 704;
}  // namespace status
constexpr int multiprocessor_count = 63;
constexpr int most_shared_bytes = 74;
constexpr int host_to_device = 1;
constexpr int device_to_host = 2;
constexpr int inferred_direction = 4;
constexpr unsigned sleep_while_waiting = 1;

using Handle = void*;
constexpr unsigned independent_stream = 1;
constexpr const char* limited_by_muster = "MUSTER_LIMITED_ROCR";

const SharedLibrary& runtime() {
  static const SharedLibrary library(
      rocm_candidates({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}));
  if (!library)
    throw GpuError("not stressed: ROCm's HIP runtime (libamdhip64) was not found", GapReason::unavailable);
  return library;
}

template <typename... Args>
int attempt(const char* name, Args... arguments) {
  return runtime().call(name, status::not_found, arguments...);
}

std::string describe(int code) {
  const auto text = reinterpret_cast<const char* (*)(int)>(runtime().find("hipGetErrorString"));
  return fmt("{} (HIP error {})", text != nullptr ? text(code) : "unknown", code);
}

void check(int code, const char* name) {
  if (code == 0) return;
  throw GpuError(fmt("{}: {}", name, describe(code)),
                 code == status::out_of_memory ? GapReason::busy : GapReason::failed,
                 code == status::ecc_uncorrectable);
}

template <typename... Args>
void call(const char* name, Args... arguments) {
  check(attempt(name, arguments...), name);
}

/// The variable by which the user limits what HIP sees, or null.
const char* users_limit() {
  if (!environment(limited_by_muster).empty()) return nullptr;
  for (const char* name :
       {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}) {
    if (std::getenv(name) != nullptr) return name;
  }
  return nullptr;
}

/// Owners of cards that ROCm does not support make them pass for a relative, with a version like "11.0.0".
std::string architecture_of(const KfdNode& node) {
  const std::string pretended = environment("HSA_OVERRIDE_GFX_VERSION");
  const auto parts = split(pretended, '.');
  if (parts.size() != 3) return node.architecture;
  return fmt("gfx{}{:x}{:x}", parts[0], parse_integer(parts[1]).value_or(0),
             parse_integer(parts[2]).value_or(0));
}

class HipDevice final : public Device {
 public:
  HipDevice(int ordinal, const std::string& architecture) {
    info_ = {.ordinal = ordinal, .gemm_kernel = "fma", .reserve_bytes = uint64_t{256} << 20};
    HipDevice::select();
    info_.sms = ask(multiprocessor_count);
    info_.shared_bytes = ask(most_shared_bytes);
    call("hipRuntimeGetVersion", &version_);
    load_kernels(architecture);
  }

  const DeviceInfo& info() const override { return info_; }
  void select() override { call("hipSetDevice", info_.ordinal); }

  uint64_t free_bytes() override {
    size_t free = 0;
    size_t total = 0;
    call("hipMemGetInfo", &free, &total);
    return free;
  }

  Address try_allocate(uint64_t bytes) override {
    // A launch has under 2^32 threads, and the memory test covers an allocation with one.
    if (bytes > uint64_t{128} << 30) return 0;
    Address address = 0;
    const int code = attempt("hipMalloc", &address, bytes);
    if (code == status::out_of_memory) return 0;
    check(code, "hipMalloc");
    return address;
  }

  void release(Address address) noexcept override { library_.call("hipFree", 0, address); }

  Address pin(uint64_t bytes) override {
    Address address = 0;
    call("hipHostMalloc", &address, bytes, 0U);
    return address;
  }

  bool connect(Device& other) override {
    int possible = 0;
    call("hipDeviceCanAccessPeer", &possible, info_.ordinal, other.info().ordinal);
    if (possible == 0) return false;
    const int code = attempt("hipDeviceEnablePeerAccess", other.info().ordinal, 0U);
    if (code != status::peer_already_enabled) check(code, "hipDeviceEnablePeerAccess");
    return true;
  }

  void use_queue(Queue queue) override {
    if (queue == Queue::side && side_stream_ == nullptr)
      call("hipStreamCreateWithFlags", &side_stream_, independent_stream);
    stream_ = queue == Queue::side ? side_stream_ : nullptr;
  }

  bool has_kernel(const char* name) override {
    Handle found = nullptr;
    const int code = attempt("hipModuleGetFunction", &found, module_, name);
    if (code != status::not_found) check(code, "hipModuleGetFunction");
    return code == 0;
  }

  void clear(Address address, uint64_t bytes) override { call("hipMemsetAsync", address, 0, bytes, stream_); }

  void copy(Address to, Address from, uint64_t bytes) override {
    call("hipMemcpyAsync", to, from, bytes, inferred_direction, stream_);
  }

  void launch(const Launch& launch, const void* arguments) override {
    Handle& function = functions_[launch.kernel];
    if (function == nullptr) call("hipModuleGetFunction", &function, module_, launch.kernel);
    call("hipModuleLaunchKernel", function, static_cast<unsigned>(launch.blocks), 1U, 1U, launch.threads, 1U,
         1U, launch.shared_bytes, stream_, &arguments, static_cast<void**>(nullptr));
  }

  kernels::TensorMap tensor_map(Address /*matrix*/) override {
    throw GpuError("only Hopper has tensor maps", GapReason::failed);
  }

  std::unique_ptr<LibraryGemm> library_gemm(LibraryType type) override {
    if (type != LibraryType::bf16) return nullptr;
    const int rocm_major = version_ / 10'000'000;
    auto rocblas = open_rocblas(rocm_major);
    return rocblas ? std::move(rocblas) : open_hipblaslt(*this, rocm_major);
  }

  Mark mark() override {
    Handle& event = events_[marks_ % events_.size()];
    if (event == nullptr) call("hipEventCreateWithFlags", &event, sleep_while_waiting);
    call("hipEventRecord", event, stream_);
    return marks_++;
  }

  double seconds_between(Mark earlier, Mark later) override {
    Handle end = events_[later % events_.size()];
    call("hipEventSynchronize", end);
    float milliseconds = 0;
    call("hipEventElapsedTime", &milliseconds, events_[earlier % events_.size()], end);
    return milliseconds / 1000.0;
  }

  void download(void* to, Address from, uint64_t bytes) override {
    if (stream_ != nullptr) call("hipStreamSynchronize", stream_);
    call("hipMemcpy", to, from, bytes, device_to_host);
  }
  void upload(Address to, const void* from, uint64_t bytes) override {
    call("hipMemcpy", to, from, bytes, host_to_device);
  }

 private:
  unsigned ask(int attribute) const {
    int value = 0;
    call("hipDeviceGetAttribute", &value, attribute, info_.ordinal);
    return static_cast<unsigned>(value);
  }

  void load_kernels(const std::string& architecture) {
    if (hip_kernels().empty())
      throw GpuError("not stressed: this muster was built without kernels for AMD GPUs",
                     GapReason::unavailable);
    // Where the kernel does not name the architecture, HIP refuses all but the right one.
    int code = 0;
    for (const EmbeddedFile& image : hip_kernels()) {
      if (!architecture.empty() && image.name != architecture) continue;
      image_ = image.content;
      code = attempt("hipModuleLoadData", &module_, static_cast<const void*>(image_.data()));
      if (code == 0) return;
    }
    if (code == 0)
      throw GpuError("not stressed: muster has no kernels for " + architecture, GapReason::unavailable);
    throw GpuError(fmt("muster's kernels do not load on {} with HIP {}.{}: {}",
                       architecture.empty() ? "this GPU" : architecture, version_ / 10'000'000,
                       version_ / 100'000 % 100, describe(code)),
                   GapReason::failed);
  }

  const SharedLibrary& library_ = runtime();
  int version_ = 0;
  /// A copy. Given the program's own memory, ROCm 6.0 to 6.2 open the program's file, by a path that they cut
  /// at its first space.
  std::string image_;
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

Strings rocm_candidates(const Strings& names) {
  Strings folders{"", "/opt/rocm/lib/"};
  if (const std::string own = environment("ROCM_PATH"); !own.empty())
    folders.insert(folders.begin(), own + "/lib/");
  Strings candidates;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) candidates.push_back(folder + name);
  }
  return candidates;
}

void show_hip_only(const Path& root, const std::vector<GpuChoice>& choices) {
  if (users_limit() != nullptr) return;
  const KfdTopology topology = read_kfd_topology(root);
  Strings uuids;
  for (const GpuChoice& choice : choices) {
    const KfdNode* node = topology.find(choice.key);
    if (node == nullptr || node->uuid.empty()) return;
    uuids.push_back(node->uuid);
  }
  setenv("ROCR_VISIBLE_DEVICES", join(uuids, ",").c_str(), 1);
  setenv(limited_by_muster, "1", 1);
}

std::unique_ptr<Device> open_hip_device(const Path& root, const std::string& address) {
  runtime();
  const KfdTopology topology = read_kfd_topology(root);
  const KfdNode* node = topology.find(address);
  if (node == nullptr)
    throw GpuError("not stressed: KFD does not offer it to this process", GapReason::unavailable);
  for (const std::string& file : {std::string("dev/kfd"), fmt("dev/dri/renderD{}", node->render_minor)}) {
    if (access((root / file).str().c_str(), R_OK | W_OK) != 0)
      throw GpuError("not stressed: " + SystemError{errno, "/" + file}.message(), GapReason::unavailable);
  }
  int code = attempt("hipInit", 0U);
  const char* step = code == 0 ? "hipDeviceGetByPCIBusId" : "hipInit";
  int ordinal = 0;
  if (code == 0) code = attempt(step, &ordinal, address.c_str());
  const bool unseen =
      code == status::no_device || code == status::invalid_device || code == status::invalid_value;
  if (const char* limit = users_limit(); unseen && limit != nullptr)
    throw GpuError(fmt("not stressed: {} hides it", limit), GapReason::denied);
  check(code, step);
  return std::make_unique<HipDevice>(ordinal, architecture_of(*node));
}

}  // namespace muster::probe
