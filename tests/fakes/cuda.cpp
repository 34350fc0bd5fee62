// A fake for libcuda. Memory is the host's and the memory kernels are real; a GEMM and the
// tests of the units only keep their books, and time is simulated. It numbers the GPUs in the reverse of
// NVML's order.

#include <cuda.h>
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "probe/gpu/kernels/unit_abi.h"
#include "scenario.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

using namespace muster::kernels;
using scenario::number;

struct CUctx_st {
  int gpu = 0;
  double clock = 0;
  /// "first_slow" slows only the first measurement of a GPU.
  double speed = 1;
  std::map<CUdeviceptr, u32> seeds;
  int writes = 0;
  int bad_runs = 0;
  GemmArgs integers{};
  std::array<CUdeviceptr, 2> last_copy{};
};
struct CUevent_st {
  double clock;
};
struct CUmod_st {
  std::string_view image;
};
struct CUstream_st {};
struct CUfunc_st {
  std::string name;
};

namespace {

struct Allocation {
  size_t bytes;
  /// -1 is the host.
  int gpu;
};

thread_local CUctx_st* current = nullptr;
std::mutex mutex;
std::map<CUdeviceptr, Allocation> allocations;

CUresult status_of(const char* call) {
  return static_cast<CUresult>(scenario::misbehave(current != nullptr ? current->gpu : -1, call));
}

/// NVML's indices, by CUDA's.
std::vector<int> visible() {
  const bool limited = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  const std::string list = "," + scenario::variable("CUDA_VISIBLE_DEVICES") + ",";
  std::vector<int> gpus;
  for (int gpu = scenario::count() - 1, ordinal = 0; gpu >= 0; --gpu, ++ordinal) {
    const auto named = [&](const std::string& name) {
      return list.find("," + name + ",") != std::string::npos;
    };
    if (!limited || named(scenario::uuid(gpu)) || named(std::to_string(ordinal))) gpus.push_back(gpu);
  }
  return gpus;
}

CUdeviceptr allocate(size_t bytes, int gpu) {
  const auto address = reinterpret_cast<CUdeviceptr>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  const std::scoped_lock lock(mutex);
  allocations[address] = {bytes, gpu};
  return address;
}

int owner(CUdeviceptr address) { return std::prev(allocations.upper_bound(address))->second.gpu; }

void spend(double seconds) {
  current->clock += seconds;
  if (number(current->gpu, "real_time") != 0) usleep(static_cast<useconds_t>(seconds * 1e6));
}

void run_memory_kernel(bool write, unsigned blocks, const MemoryArgs& args) {
  auto* words = reinterpret_cast<u64*>(args.base);
  auto* ledger = reinterpret_cast<MemoryLedger*>(args.ledger);
  const u64 count = u64{blocks} * memory_block_bytes / 8;
  for (u64 i = 0; i < count; ++i) {
    const u64 expected = pattern_word(args.pattern, args.first_index + i);
    if (write) words[i] = expected;
    if (words[i] != expected && ledger->wrong++ == 0)
      *ledger = {1, ledger->blocks, args.first_index + i, words[i], expected};
  }
  // A cell whose lowest bit is stuck at 1.
  if (const auto stuck = static_cast<u64>(number(current->gpu, "stuck_word"));
      write && stuck != 0 && stuck < count)
    words[stuck] |= 1;
  if (!write) ledger->blocks += (blocks + memory_sample - 1) / memory_sample;
  spend(static_cast<double>(count) * 8 / 3.1e12);
}

void run_rank_kernel(bool write, unsigned blocks, const RankArgs& args) {
  auto* values = reinterpret_cast<float*>(args.base);
  auto* ledger = reinterpret_cast<MemoryLedger*>(args.ledger);
  for (u64 i = 0; i < args.count; ++i) {
    const auto expected = static_cast<float>(rank_value(args, i));
    if (write) values[i] = expected;
    if (values[i] != expected) ++ledger->wrong;
  }
  ++(current->writes);
  if (!write) ledger->blocks += blocks;
}

void run_gemm(unsigned blocks, const GemmArgs& args) {
  auto* ledger = reinterpret_cast<GemmLedger*>(args.ledger);
  const u64 strips = args.rounds * (gemm_elements / strip_elements);
  for (u32 sm = 0; sm < blocks; ++sm)
    ledger->strips[sm] += (strips / blocks) + (sm < strips % blocks ? 1 : 0);
  const bool inject = args.inject_sm >= 0 && std::cmp_less(args.inject_sm, blocks) && ledger->injected == 0;
  if (const int sm = inject ? args.inject_sm : static_cast<int>(number(current->gpu, "bad_sm", -1));
      sm >= 0) {
    ++ledger->wrong[sm];
    ledger->claimed = ledger->found = 1;
    ledger->injected |= inject ? 1 : 0;
  }
  const double fading = std::max(0.5, 1 - (number(current->gpu, "fading") * current->clock));
  spend(args.rounds * 2.0 * gemm_elements * gemm_size /
        (number(current->gpu, "tflops", 750) * current->speed * fading * 1e12));
}

/// "bad_kernel" names a test in which "bad_unit_sm" errs, or with "every" all SMs do. It stops after
/// "bad_runs" runs. "idle_partition" gets no work.
void run_unit_test(const std::string& name, unsigned blocks, unsigned threads, const UnitArgs& args) {
  spend(0.003);
  if (args.recording != 0) return;
  auto& sms = reinterpret_cast<UnitLedger*>(args.ledger)->sms;
  const bool faulty = scenario::text(current->gpu, "bad_kernel") == name &&
                      current->bad_runs++ < number(current->gpu, "bad_runs", INFINITY);
  const std::string bad_sm = faulty ? scenario::text(current->gpu, "bad_unit_sm") : "";
  for (u32 sm = 0; sm < blocks / unit_blocks_per_sm; ++sm) {
    SmRecord& record = sms[sm];
    std::ranges::fill(record.warps, unit_blocks_per_sm * threads / unit_lanes / sm_partitions);
    record.results = u64{unit_blocks_per_sm} * threads * args.rows * args.rounds * 10;
    record.injected = std::cmp_equal(args.inject_sm, sm) ? 1 : 0;
    if (record.injected == 0 && bad_sm != "every" && bad_sm != std::to_string(sm)) continue;
    record.wrong[2] = 1;
    record.place = 100;
    record.found = 0x40;
  }
  if (number(current->gpu, "idle_partition") != 0) sms[0].warps[0] += std::exchange(sms[0].warps[1], 0);
}

/// One product in every "library_errs_every" is wrong.
void compare_product(const CompareArgs& args) {
  const auto period = static_cast<u32>(number(current->gpu, "library_errs_every"));
  if (period != 0 && args.number % period == 0)
    ++reinterpret_cast<LibraryLedger*>(args.ledger)->wrong_products;
}

/// Only the elements that the host looks at are ever computed.
float integer_element(u32 index) {
  int sum = 0;
  for (u32 k = 0; k < gemm_size; ++k) {
    sum += whole_number(current->seeds[current->integers.a], (result_row(index) * gemm_size) + k) *
           whole_number(current->seeds[current->integers.b], (result_column(index) * gemm_size) + k);
  }
  return static_cast<float>(sum + number(current->gpu, "integer_error"));
}

}  // namespace

// For the fake for NCCL.
extern "C" int fake_gpu() { return current->gpu; }
extern "C" int fake_writes() { return current->writes; }
extern "C" void fake_spend(double seconds) { spend(seconds); }

CUresult cuInit(unsigned /*flags*/) {
  for (const int gpu : visible()) {
    if (const int status = scenario::misbehave(gpu, __func__)) return static_cast<CUresult>(status);
  }
  return visible().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*status*/, const char** text) {
  *text = "the fake's error";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 12020;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice* device, const char* address) {
  const std::vector<int> gpus = visible();
  const auto found = std::ranges::find_if(
      gpus, [&](int gpu) { return strcasecmp(address, scenario::address(gpu, 4).c_str()) == 0; });
  *device = static_cast<CUdevice>(found - gpus.begin());
  return found == gpus.end() ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  const double major = number(visible().at(device), "major", 9);
  *value = 0;
  if (which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = 132;
  if (which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) *value = 232448;
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = static_cast<int>(major);
  return CUDA_SUCCESS;
}

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, size_t /*bytes*/,
                                       CUmemRangeHandleType type, unsigned long long flags) {
  if (type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags != 0 || owner(address) != current->gpu)
    return CUDA_ERROR_INVALID_VALUE;
  const CUresult status = status_of(__func__);
  if (status == CUDA_SUCCESS) *static_cast<int*>(handle) = memfd_create("dma-buf", 0);
  return status;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const int gpu = visible().at(device);
  *context = new CUctx_st{
      .gpu = gpu, .speed = scenario::times_noted(gpu, "context") == 0 ? number(gpu, "first_slow", 1) : 1};
  scenario::note(gpu, "context");
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const auto* text = static_cast<const char*>(image);
  const bool is_cubin = std::memcmp(image, ELFMAG, SELFMAG) == 0;
  if (!is_cubin && std::strstr(text, ".target") == nullptr) return CUDA_ERROR_INVALID_IMAGE;
  *module =
      new CUmod_st{{text, is_cubin ? static_cast<const Elf64_Ehdr*>(image)->e_shoff : std::strlen(text)}};
  return status_of(__func__);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (module != nullptr && module->image.find(name) == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{name};
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  *stream = new CUstream_st;
  return flags == CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamSynchronize(CUstream /*stream*/) { return CUDA_SUCCESS; }

CUresult cuFuncSetAttribute(CUfunction /*function*/, CUfunction_attribute which, int /*value*/) {
  return which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* /*map*/, CUtensorMapDataType type, cuuint32_t /*rank*/,
                                void* /*address*/, const cuuint64_t* /*size*/, const cuuint64_t* /*strides*/,
                                const cuuint32_t* /*box*/, const cuuint32_t* /*steps*/,
                                CUtensorMapInterleave /*interleave*/, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill /*fill*/) {
  return type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 && swizzle == CU_TENSOR_MAP_SWIZZLE_128B
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *free = *total = static_cast<size_t>(number(current->gpu, "free_mib", 20)) << 20;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = allocate(bytes, current->gpu);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  *address = reinterpret_cast<void*>(allocate(bytes, -1));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  munmap(reinterpret_cast<void*>(address), allocations.at(address).bytes);
  allocations.erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char /*zero*/, size_t bytes, CUstream /*stream*/) {
  madvise(reinterpret_cast<void*>(address), bytes, MADV_DONTNEED);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  const int source = owner(from);
  const int target = owner(to);
  double rate =
      source == target ? number(source, "memory_gbs", 3000) / 2 : number(current->gpu, "host_gbs", 55);
  if (source != target && source >= 0 && target >= 0) {
    if (const double error = number(target, "peer_error"); error != 0) return static_cast<CUresult>(error);
    rate = std::min({number(source, "peer_gbs", 370), number(target, "peer_gbs", 370),
                     number(target, "from" + std::to_string(source), INFINITY)});
  }
  if (std::exchange(current->last_copy, {to, from}) != std::array{to, from}) {
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
    if (target < 0 && number(source, "garbles_host") != 0) *reinterpret_cast<char*>(to) ^= 1;
    const bool between_gpus = source != target && source >= 0 && target >= 0;
    if (between_gpus && number(source, "garbles_peers") != 0) *reinterpret_cast<char*>(to) ^= 1;
  }
  spend(static_cast<double>(bytes) / rate / 1e9);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  ++current->writes;
  std::memcpy(reinterpret_cast<void*>(to), from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  std::memcpy(to, reinterpret_cast<void*>(from), bytes);
  current->last_copy = {};
  const u64 offset = from - current->integers.result;
  if (bytes == sizeof(float) && offset < gemm_elements * 4)
    *static_cast<float*>(to) = integer_element(static_cast<u32>(offset / 4));
  return status_of("cuMemcpyDtoH");
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*ty*/, unsigned /*tz*/, unsigned /*shared*/,
                        CUstream /*stream*/, void** parameters, void** /*extra*/) {
  const std::string& name = function->name;
  if (const CUresult status = status_of(name.c_str()); status != CUDA_SUCCESS) return status;
  if (scenario::text(current->gpu, "idle_kernel") == name) {
    spend(0.02);
  } else if (name.ends_with("_pattern")) {
    run_memory_kernel(name == "write_pattern", blocks, *static_cast<MemoryArgs*>(parameters[0]));
  } else if (name.ends_with("_ranks")) {
    run_rank_kernel(name == "write_ranks", blocks, *static_cast<RankArgs*>(parameters[0]));
  } else if (name.starts_with("unit_")) {
    run_unit_test(name, blocks, threads, *static_cast<UnitArgs*>(parameters[0]));
  } else if (name.starts_with("compare_")) {
    compare_product(*static_cast<CompareArgs*>(parameters[0]));
  } else if (name == "fill_matrix") {
    const auto* fill = static_cast<FillArgs*>(parameters[0]);
    current->seeds[fill->matrix] = fill->seed;
  } else if (name == "integer_product") {
    current->integers = *static_cast<GemmArgs*>(parameters[0]);
  } else if (name.starts_with("gemm_")) {
    run_gemm(blocks, name == "gemm_wgmma" ? static_cast<HopperGemmArgs*>(parameters[0])->gemm
                                          : *static_cast<GemmArgs*>(parameters[0]));
  }
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st{};
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream /*stream*/) {
  event->clock = current->clock;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent /*event*/) { return CUDA_SUCCESS; }

// The header renames this one to a version that drivers before 570 lack.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds = static_cast<float>((end->clock - start->clock) * 1000);
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* possible, CUdevice /*device*/, CUdevice /*peer*/) {
  *possible = static_cast<int>(number(-1, "peer_access", 1));
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext /*peer*/, unsigned /*flags*/) { return status_of(__func__); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
