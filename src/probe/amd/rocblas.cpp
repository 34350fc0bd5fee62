// rocBLAS's GEMM, where it happens to be installed. The constants follow rocblas-types.h.

#include <array>

#include "probe/amd/hip.hpp"
#include "util/format.hpp"
#include "util/shared_library.hpp"

namespace muster::probe {
namespace {

constexpr int as_it_is = 111;
constexpr int transposed = 112;
constexpr int type_fp32 = 151;
constexpr int type_bf16 = 168;
constexpr int standard_algorithm = 0;
constexpr int atomics_not_allowed = 0;

/// Its handle goes with the process.
class Rocblas final : public LibraryGemm {
 public:
  explicit Rocblas(const Strings& names) : library_(rocm_candidates(names)) {}

  /// Sums by atomic operations would differ from one product to the next.
  bool start() {
    return library_.call("rocblas_create_handle", -1, &handle_) == 0 &&
           library_.call("rocblas_set_atomics_mode", -1, handle_, atomics_not_allowed) == 0;
  }

  std::string name() const override {
    std::array<char, 128> text{};
    library_.call("rocblas_get_version_string", -1, text.data(), text.size() - 1);
    const auto parts = split(text.data(), '.');
    return parts.size() < 2 ? "rocblas" : fmt("rocblas-{}.{}", parts[0], parts[1]);
  }

  void enqueue(Address a, Address b, Address product) override {
    const float one = 1;
    const float zero = 0;
    constexpr int size = kernels::gemm_size;
    // rocBLAS stores by columns, so our A * transpose(B) by rows is its transpose(B) * A.
    const int status =
        library_.call("rocblas_gemm_ex", -1, handle_, transposed, as_it_is, size, size, size, &one, b,
                      type_bf16, size, a, type_bf16, size, &zero, product, type_bf16, size, product,
                      type_bf16, size, type_fp32, standard_algorithm, int32_t{0}, uint32_t{0});
    if (status != 0) throw GpuError(fmt("rocblas_gemm_ex: status {}", status), GapReason::failed);
  }

 private:
  SharedLibrary library_;
  void* handle_ = nullptr;
};

}  // namespace

std::unique_ptr<LibraryGemm> open_rocblas(int rocm_major) {
  // Another release's would bring a second HIP runtime, which knows nothing of our memory.
  Strings names{fmt("librocblas.so.{}", rocm_major - 2)};
  if (rocm_major == 5) names.emplace_back("librocblas.so.0");
  auto gemm = std::make_unique<Rocblas>(names);
  if (!gemm->start()) return nullptr;
  return gemm;
}

}  // namespace muster::probe
