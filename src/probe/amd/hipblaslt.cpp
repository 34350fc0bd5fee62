// hipBLASLt, where it happens to be installed. The constants follow hipblaslt.h and hipblas-common.h.

#include "probe/amd/hip.hpp"
#include "probe/gpu/lt_gemm.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

std::optional<LtLibrary> load_hipblaslt(int rocm_major) {
  // Before ROCm 6 its types had other numbers. Another release's would bring a second HIP runtime.
  if (rocm_major < 6) return std::nullopt;
  LtLibrary library{.code = SharedLibrary(rocm_candidates({fmt("libhipblaslt.so.{}", rocm_major - 6)})),
                    .prefix = "hipblasLt",
                    .compute_in_fp32 = 2,
                    .first_operation = 0,
                    .transpose = 112};
  if (library.code.call("hipblasLtCreate", -1, &library.handle) != 0) return std::nullopt;
  int version = 0;
  library.code.call("hipblasLtGetVersion", -1, library.handle, &version);
  library.name = fmt("hipblaslt-{}.{}", version / 100000, version / 100 % 1000);
  return library;
}

}  // namespace

std::unique_ptr<LibraryGemm> open_hipblaslt(Device& device, int rocm_major) {
  static const auto library = load_hipblaslt(rocm_major);
  return library ? plan_lt_gemm(*library, device, LibraryType::bf16) : nullptr;
}

}  // namespace muster::probe
