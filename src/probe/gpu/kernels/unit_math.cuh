// The instructions of an NVIDIA GPU that the tests of its units call by name. hip_math.cuh is AMD's.
#pragma once

#include "unit_arithmetic.h"

namespace muster::kernels {

#define MUSTER_BINARY(name, Half, instruction)                       \
  static u32 name(Half, u32 a, u32 b) {                              \
    u32 result;                                                      \
    asm(instruction " %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b)); \
    return result;                                                   \
  }

struct GpuMath {
  static float real(u32 bits) { return __uint_as_float(bits); }
  static double real(u64 bits) { return __longlong_as_double(static_cast<long long>(bits)); }
  static u32 bits(float value) { return __float_as_uint(value); }
  static u64 bits(double value) { return static_cast<u64>(__double_as_longlong(value)); }
  template <typename Real>
  static bool is_nan(Real value) {
    return value != value;
  }

  static float fma(float a, float b, float c) { return __fmaf_rn(a, b, c); }
  static double fma(double a, double b, double c) { return __fma_rn(a, b, c); }
  static float sqrt(float value) { return __fsqrt_rn(value); }
  static double sqrt(double value) { return __dsqrt_rn(value); }
  static float min(float a, float b) { return fminf(a, b); }
  static double min(double a, double b) { return fmin(a, b); }
  static float max(float a, float b) { return fmaxf(a, b); }
  static double max(double a, double b) { return fmax(a, b); }
  static float nearest(float value) { return rintf(value); }
  static double nearest(double value) { return rint(value); }
  static float floor(float value) { return floorf(value); }

  static u32 count_ones(u32 word) { return __popc(word); }
  static u32 leading_zeros(u32 word) { return __clz(word); }
  static u32 reverse(u32 word) { return __brev(word); }
  static u32 pick_bytes(u32 low, u32 high, u32 choice) { return __byte_perm(low, high, choice); }
  static u32 distance(u32 a, u32 b) { return __usad(a, b, 0); }
  static u32 dot_bytes(u32 a, u32 b, u32 sum) { return __dp4a(int(a), int(b), int(sum)); }

  static float widen(Bf16, u32 half) { return real(half << 16); }
  static float widen(Fp16, u32 half) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(static_cast<unsigned short>(half)));
    return result;
  }

  static u32 fma(Fp16, u32 a, u32 b, u32 c) {
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
  }
  MUSTER_BINARY(add, Fp16, "add.rn.f16x2")
  MUSTER_BINARY(multiply, Fp16, "mul.rn.f16x2")
  MUSTER_BINARY(less, Fp16, "set.lt.u32.f16x2")
  static bool low_is_less(Fp16, u32 a, u32 b) {
    u32 result;
    asm("{ .reg .pred low, high; setp.lt.f16x2 low|high, %1, %2; selp.u32 %0, 1, 0, low; }"
        : "=r"(result)
        : "r"(a), "r"(b));
    return result != 0;
  }

#if __CUDA_ARCH__ >= 800
  static u32 narrow(Fp16, float low, float high) {
    u32 result;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
    return result;
  }
  static u32 narrow(Bf16, float low, float high) {
    u32 result;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
    return result;
  }
  static u32 fma(Bf16, u32 a, u32 b, u32 c) {
    asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
  }
  MUSTER_BINARY(max, Fp16, "max.f16x2")
  MUSTER_BINARY(max, Bf16, "max.bf16x2")
#else
  static u32 narrow(Fp16, float low, float high) {
    u32 result;
    asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
        : "=r"(result)
        : "f"(low), "f"(high));
    return result;
  }
  static u32 narrow(Bf16, float low, float high) {
    return round_to_bf16(bits(low)) | round_to_bf16(bits(high)) << 16;
  }
  static u32 max(Fp16 half, u32 a, u32 b) {
    return narrow(half, max(widen(half, a), widen(half, b)), max(widen(half, a >> 16), widen(half, b >> 16)));
  }
#endif

#if __CUDA_ARCH__ >= 900
  MUSTER_BINARY(add, Bf16, "add.rn.bf16x2")
  MUSTER_BINARY(multiply, Bf16, "mul.rn.bf16x2")
  MUSTER_BINARY(less, Bf16, "set.lt.u32.bf16x2")
#elif __CUDA_ARCH__ >= 800
  // Ampere has only the fused multiply-add: a times 1 plus b, and a times b plus -0.
  static u32 add(Bf16 half, u32 a, u32 b) { return fma(half, a, 0x3F803F80, b); }
  static u32 multiply(Bf16 half, u32 a, u32 b) { return fma(half, a, b, 0x80008000); }
  static u32 less(Bf16 half, u32 a, u32 b) {
    return (low_is_less(half, a, b) ? 0xFFFFU : 0) | (low_is_less(half, a >> 16, b >> 16) ? 0xFFFF0000U : 0);
  }
#endif
  static bool low_is_less(Bf16 half, u32 a, u32 b) { return widen(half, a) < widen(half, b); }

  /// The approximations of the special-function unit.
  static void approximate(float a, float b, double wide, Signature& out) {
#define MUSTER_APPROXIMATE(instruction, operand)               \
  {                                                            \
    float result;                                              \
    asm(instruction " %0, %1;" : "=f"(result) : "f"(operand)); \
    out.add(bits(result));                                     \
  }
    MUSTER_APPROXIMATE("rcp.approx.ftz.f32", a)
    MUSTER_APPROXIMATE("rsqrt.approx.ftz.f32", fabsf(b))
    MUSTER_APPROXIMATE("sqrt.approx.ftz.f32", fabsf(a))
    MUSTER_APPROXIMATE("lg2.approx.ftz.f32", fabsf(b))
    MUSTER_APPROXIMATE("ex2.approx.ftz.f32", a)
    MUSTER_APPROXIMATE("sin.approx.f32", b)
    MUSTER_APPROXIMATE("cos.approx.f32", a)
#if __CUDA_ARCH__ >= 800
    MUSTER_APPROXIMATE("tanh.approx.f32", b)
    u32 halves;
    asm("ex2.approx.f16x2 %0, %1;" : "=r"(halves) : "r"(bits(a)));
    out.add(halves);
#endif
    double result;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(result) : "d"(wide));
    out.add_wide(bits(result));
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(result) : "d"(fabs(wide)));
    out.add_wide(bits(result));
  }

  static u32 partition() {
    u32 slot;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(slot));
    return slot % sm_partitions;
  }
  static u32 shuffle(u32 value, u32 lane) { return __shfl_sync(~0U, value, lane); }
  static u32 shuffle_xor(u32 value, u32 mask) { return __shfl_xor_sync(~0U, value, mask); }
  static u32 shuffle_down(u32 value, u32 by) { return __shfl_down_sync(~0U, value, by); }
  static u32 ballot(bool vote) { return __ballot_sync(~0U, vote); }

  /// Through the L1 cache, or past it.
  template <bool cached>
  static uint4 load(const uint4* from) {
    uint4 got;
    if (cached) {
      asm volatile("ld.global.ca.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                   : "l"(from)
                   : "memory");
    } else {
      asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                   : "l"(from)
                   : "memory");
    }
    return got;
  }
};

}  // namespace muster::kernels
