// A fake for rocBLAS, which takes the time of a product and computes nothing.
//   library_tflops   its speed

#include "scenario.hpp"

extern "C" {

int fake_gpu();
void fake_spend(double seconds);

int rocblas_create_handle(void** handle) {
  *handle = handle;
  return 0;
}

int rocblas_set_atomics_mode(void* /*handle*/, int mode) { return mode; }

int rocblas_get_version_string(char* text, size_t size) {
  std::snprintf(text, size, "4.2.4.8ebd6c11");
  return 0;
}

int rocblas_gemm_ex(void* /*handle*/, int /*turn_a*/, int /*turn_b*/, int m, int n, int k) {
  fake_spend(2.0 * m * n * k / (scenario::number(fake_gpu(), "library_tflops", 100) * 1e12));
  return scenario::misbehave(fake_gpu(), __func__);
}
}
