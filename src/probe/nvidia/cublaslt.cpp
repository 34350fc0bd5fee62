// cuBLASLt, where it happens to be installed. The constants follow cublasLt.h.

#include "probe/gpu/lt_gemm.hpp"
#include "probe/nvidia/cuda.hpp"
#include "util/format.hpp"

namespace muster::probe {
namespace {

/// The newest that the driver can run: a library of CUDA 13 loads under an older driver, but makes no handle.
std::optional<LtLibrary> load_cublaslt() {
  LtLibrary library{.prefix = "cublasLt",
                    .compute_in_fp32 = 68,
                    .first_operation = 3,
                    .transpose = 1,
                    .reduction_schemes = 3};
  for (const char* major : {"13", "12"}) {
    const std::string name = fmt("libcublasLt.so.{}", major);
    library.code = SharedLibrary({name, "/usr/local/cuda/lib64/" + name});
    if (library.code.call("cublasLtCreate", -1, &library.handle) != 0) continue;
    const auto version = reinterpret_cast<size_t (*)()>(library.code.find("cublasLtGetVersion"))();
    library.name = fmt("cublaslt-{}.{}", version / 10000, version / 100 % 100);
    return library;
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<LibraryGemm> open_cublaslt(Device& device, LibraryType type) {
  static const auto library = load_cublaslt();
  return library ? plan_lt_gemm(*library, device, type) : nullptr;
}

}  // namespace muster::probe
