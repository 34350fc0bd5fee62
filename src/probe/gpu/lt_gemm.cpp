#include "probe/gpu/lt_gemm.hpp"

#include <array>

#include "util/format.hpp"

namespace muster::probe {
namespace {

using Handle = void*;

constexpr int type_fp32 = 0;
constexpr int type_bf16 = 14;
constexpr int type_e4m3 = 28;
constexpr int workspace_limit = 1;
constexpr uint32_t reduce_in_fp32 = 2;
constexpr uint64_t workspace_bytes = uint64_t{32} << 20;

/// Room for either library's result of a search, which starts with the algorithm.
using Heuristic = std::array<uint64_t, 32>;

/// Its descriptors are a few bytes, and go with the process.
class LtGemm final : public LibraryGemm {
 public:
  LtGemm(const LtLibrary& library, Device& device) : library_(library), workspace_(device, workspace_bytes) {}

  bool plan(LibraryType type) {
    Handle preference = nullptr;
    int found = 0;
    // The library stores by columns, so our A * transpose(B) by rows is its transpose(B) * A.
    return call("MatmulDescCreate", &operation_, library_.compute_in_fp32, type_fp32) &&
           call("MatmulDescSetAttribute", operation_, library_.first_operation, &library_.transpose,
                sizeof library_.transpose) &&
           layout(input_, type == LibraryType::fp8 ? type_e4m3 : type_bf16) && layout(output_, type_bf16) &&
           call("MatmulPreferenceCreate", &preference) &&
           prefer(preference, workspace_limit, workspace_bytes) &&
           (!library_.reduction_schemes || prefer(preference, *library_.reduction_schemes, reduce_in_fp32)) &&
           call("MatmulAlgoGetHeuristic", library_.handle, operation_, input_, input_, output_, output_,
                preference, 1, &choice_, &found) &&
           found > 0;
  }

  std::string name() const override { return library_.name; }

  void enqueue(Address a, Address b, Address product) override {
    const float one = 1;
    const float zero = 0;
    const int status =
        status_of("Matmul", library_.handle, operation_, &one, b, input_, a, input_, &zero, product, output_,
                  product, output_, &choice_, workspace_.address(), workspace_bytes, Handle{});
    if (status != 0) throw GpuError(fmt("{}Matmul: status {}", library_.prefix, status), GapReason::failed);
  }

 private:
  template <typename... Args>
  int status_of(const char* name, Args... arguments) const {
    return library_.code.call((library_.prefix + name).c_str(), -1, arguments...);
  }

  template <typename... Args>
  bool call(const char* name, Args... arguments) const {
    return status_of(name, arguments...) == 0;
  }

  bool layout(Handle& made, int type) const {
    constexpr uint64_t size = kernels::gemm_size;
    return call("MatrixLayoutCreate", &made, type, size, size, static_cast<int64_t>(size));
  }

  template <typename T>
  bool prefer(Handle preference, int which, T value) const {
    return call("MatmulPreferenceSetAttribute", preference, which, &value, sizeof value);
  }

  const LtLibrary& library_;
  Buffer workspace_;
  Handle operation_ = nullptr;
  Handle input_ = nullptr;
  Handle output_ = nullptr;
  Heuristic choice_{};
};

}  // namespace

std::unique_ptr<LibraryGemm> plan_lt_gemm(const LtLibrary& library, Device& device, LibraryType type) {
  auto gemm = std::make_unique<LtGemm>(library, device);
  if (!gemm->plan(type)) return nullptr;
  return gemm;
}

}  // namespace muster::probe
