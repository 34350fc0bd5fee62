// A fake for libamdhip64, over the simulated GPUs of the fake for libcuda, whose settings apply.
// It loads only a code object for its own architecture, and finds only the kernels that are in it.
//   mach   the architecture's number in an ELF header: 0x41, gfx1100, unless set

#define __HIP_PLATFORM_AMD__  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <hip/hip_runtime_api.h>

#include <mutex>
#include <string_view>

#include "scenario.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-redundant-declaration)
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);
extern "C" int fake_gpu();

struct ihipModule_t {  // NOLINT(readability-identifier-naming): HIP's.
  std::string_view image;
};

namespace {

/// The two number their errors alike.
hipError_t same(int status) { return static_cast<hipError_t>(status); }
CUdeviceptr place(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
CUevent own(hipEvent_t event) { return reinterpret_cast<CUevent>(event); }

bool is_visible(int gpu) {
  std::array<char, 32> uuid{};
  std::snprintf(uuid.data(), uuid.size(), "GPU-%016x", 0xa0 + gpu);
  const char* list = std::getenv("ROCR_VISIBLE_DEVICES");
  return list == nullptr || std::string_view(list).find(uuid.data()) != std::string_view::npos;
}

}  // namespace

hipError_t hipInit(unsigned /*flags*/) {
  bool any = false;
  for (int gpu = 0; gpu < scenario::count(); ++gpu) {
    if (!is_visible(gpu)) continue;
    if (const int status = scenario::misbehave(gpu, __func__)) return same(status);
    any = true;
  }
  return any ? hipSuccess : hipErrorNoDevice;
}

const char* hipGetErrorString(hipError_t /*status*/) { return "the fake's error"; }

hipError_t hipRuntimeGetVersion(int* version) {
  *version = 60241134;
  return hipSuccess;
}

hipError_t hipDeviceGetByPCIBusId(int* device, const char* address) {
  const bool found = cuDeviceGetByPCIBusId(device, address) == CUDA_SUCCESS;
  return found && is_visible(scenario::count() - 1 - *device) ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int /*device*/) {
  const bool is_count = which == hipDeviceAttributeMultiprocessorCount;
  *value = is_count ? 48 : 65536;
  return is_count || which == hipDeviceAttributeMaxSharedMemoryPerBlock ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return flags == hipStreamNonBlocking
             ? same(cuStreamCreate(reinterpret_cast<CUstream*>(stream), CU_STREAM_NON_BLOCKING))
             : hipErrorInvalidValue;
}
hipError_t hipStreamSynchronize(hipStream_t /*stream*/) { return hipSuccess; }

hipError_t hipSetDevice(int device) {
  static std::mutex mutex;
  static std::map<int, CUcontext> contexts;
  const std::scoped_lock lock(mutex);
  CUcontext& context = contexts[device];
  if (context == nullptr) cuDevicePrimaryCtxRetain(&context, device);
  return same(cuCtxSetCurrent(context));
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  // ROCm 6.0 to 6.2 open the file that the image is mapped from, by a path that they cut at its first space.
  // This takes every path to have one.
  Dl_info mapped{};
  if (dladdr(image, &mapped) != 0) return hipErrorFileNotFound;
  const auto* header = static_cast<const Elf64_Ehdr*>(image);
  const auto mach = static_cast<unsigned>(scenario::number(fake_gpu(), "mach", 0x41));
  if (header->e_machine != EM_AMDGPU || header->e_type != ET_DYN || (header->e_flags & 0xFFU) != mach)
    return hipErrorNoBinaryForGpu;
  *module = new ihipModule_t{{static_cast<const char*>(image), header->e_shoff}};
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  if (module->image.find(std::string(name) + ".kd") == std::string_view::npos) return hipErrorNotFound;
  return same(cuModuleGetFunction(reinterpret_cast<CUfunction*>(function), nullptr, name));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned y, unsigned z,
                                 unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                                 hipStream_t /*stream*/, void** parameters, void** extra) {
  // NOLINTNEXTLINE(readability-suspicious-call-argument)
  return same(cuLaunchKernel(reinterpret_cast<CUfunction>(function), blocks, y, z, threads, threads_y,
                             threads_z, shared, nullptr, parameters, extra));
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) { return same(cuMemGetInfo(free, total)); }
hipError_t hipMalloc(void** address, size_t bytes) {
  return same(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(address), bytes));
}
hipError_t hipHostMalloc(void** address, size_t bytes, unsigned flags) {
  return same(cuMemHostAlloc(address, bytes, flags));
}
hipError_t hipFree(void* address) { return same(cuMemFree(place(address))); }

hipError_t hipMemsetAsync(void* address, int /*zero*/, size_t bytes, hipStream_t /*stream*/) {
  return same(cuMemsetD8Async(place(address), 0, bytes, nullptr));
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t /*stream*/) {
  return kind == hipMemcpyDefault ? same(cuMemcpyAsync(place(to), place(from), bytes, nullptr))
                                  : hipErrorInvalidValue;
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  if (kind == hipMemcpyHostToDevice) return same(cuMemcpyHtoD(place(to), from, bytes));
  return kind == hipMemcpyDeviceToHost ? same(cuMemcpyDtoH(to, place(from), bytes)) : hipErrorInvalidValue;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return flags == hipEventBlockingSync ? same(cuEventCreate(reinterpret_cast<CUevent*>(event), 0))
                                       : hipErrorInvalidValue;
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t /*stream*/) {
  return same(cuEventRecord(own(event), nullptr));
}
hipError_t hipEventSynchronize(hipEvent_t /*event*/) { return hipSuccess; }
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return same(cuEventElapsedTime(milliseconds, own(start), own(end)));
}

hipError_t hipDeviceCanAccessPeer(int* possible, int device, int peer) {
  return same(cuDeviceCanAccessPeer(possible, device, peer));
}
hipError_t hipDeviceEnablePeerAccess(int /*peer*/, unsigned /*flags*/) {
  return hipErrorPeerAccessAlreadyEnabled;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
