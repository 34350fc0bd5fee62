// A fake for hipBLASLt 0.8, which takes the time of a product and computes nothing. It refuses any constant
// but those that hipblaslt.h gives for a product of bf16 matrices, the first transposed, summed in FP32.
//   library_tflops   its speed

#include <cstdint>

#include "scenario.hpp"

namespace {

constexpr int not_supported = 7;
int accept_if(bool right) { return right ? 0 : not_supported; }

}  // namespace

extern "C" {

int fake_gpu();
void fake_spend(double seconds);

int hipblasLtCreate(void** handle) {
  *handle = handle;
  return 0;
}

int hipblasLtGetVersion(void* /*handle*/, int* version) {
  *version = 800;
  return 0;
}

int hipblasLtMatmulDescCreate(void** /*made*/, int compute, int scale) {
  return accept_if(compute == 2 && scale == 0);
}

int hipblasLtMatmulDescSetAttribute(void* /*operation*/, int attribute, const int32_t* value, size_t size) {
  return accept_if(attribute == 0 && size == sizeof *value && *value == 112);
}

int hipblasLtMatrixLayoutCreate(void** /*made*/, int type) { return accept_if(type == 14); }
int hipblasLtMatmulPreferenceCreate(void** /*made*/) { return 0; }

int hipblasLtMatmulPreferenceSetAttribute(void* /*preference*/, int attribute, const void* /*value*/,
                                          size_t size) {
  return accept_if(attribute == 1 && size == sizeof(uint64_t));
}

int hipblasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/, void* /*b*/,
                                    void* /*c*/, void* /*d*/, void* /*preference*/, int wanted,
                                    void* /*results*/, int* found) {
  *found = wanted;
  return 0;
}

int hipblasLtMatmul() {
  fake_spend(2.0 * 8192 * 8192 * 8192 / (scenario::number(fake_gpu(), "library_tflops", 100) * 1e12));
  return 0;
}
}
