// The tests of arithmetic, and of the exchanges between the lanes of a warp.
#pragma once

#include "unit_runner.cuh"

namespace muster::kernels {

MUSTER_UNIT_TEST(unit_fp64_stream, unit_threads, false, fp64_stream<GpuMath>(in, step.salt(), out))
MUSTER_UNIT_TEST(unit_fp64, unit_threads, false, fp64_operations<GpuMath>(in, out))
MUSTER_UNIT_TEST(unit_fp32_stream, unit_threads, false, fp32_stream<GpuMath>(in, step.salt(), out))
MUSTER_UNIT_TEST(unit_fp32, unit_threads, false, fp32_operations<GpuMath>(in, out))
MUSTER_UNIT_TEST(unit_fp16, unit_threads, false, packed_operations<GpuMath, Fp16>(in, out))
#if __CUDA_ARCH__ >= 800
MUSTER_UNIT_TEST(unit_bf16, unit_threads, false, packed_operations<GpuMath, Bf16>(in, out))
#endif
MUSTER_UNIT_TEST(unit_conversion, unit_threads, false, conversions<GpuMath>(in, out))
MUSTER_UNIT_TEST(unit_integer, unit_threads, false, integer_operations<GpuMath>(in, step.salt(), out))
MUSTER_UNIT_TEST(unit_special, unit_threads, false,
                 GpuMath::approximate(GpuMath::real(in.word[0]), GpuMath::real(in.word[1]),
                                      GpuMath::real(in.pair(1)), out))
MUSTER_UNIT_TEST(unit_registers, register_test_threads, false,
                 hold_registers<held_registers>(in, step.args.two, out))
MUSTER_UNIT_TEST(unit_predicates, unit_threads, false, hold_conditions(in, step.args.two, out))

#if __CUDA_ARCH__ >= 890

/// The conversions that are NVIDIA's own: to and from FP8, to TF32, and those that saturate.
__device__ __forceinline__ void native_conversions(float a, float b, Signature& out) {
  unsigned short pair;
  u32 word;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(a), "f"(b));
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"(pair));
  out.add(pair);
  out.add(word);
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(a), "f"(b));
  asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(word) : "h"(pair));
  out.add(pair);
  out.add(word);
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(a));
  out.add(word);
  asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(word) : "f"(b));
  out.add(word);
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, 0;" : "=r"(word) : "r"(__float2int_rn(a)), "r"(__float2int_ru(b)));
  out.add(word);
}

MUSTER_UNIT_TEST(unit_native_conversion, unit_threads, false,
                 native_conversions(GpuMath::real(in.word[0]), GpuMath::real(in.word[1]), out))

#endif

template <typename Combine>
__device__ __forceinline__ u32 reduce_by_shuffles(u32 value, const Combine& combine) {
#pragma unroll
  for (u32 mask = 1; mask < unit_lanes; mask *= 2) value = combine(value, GpuMath::shuffle_xor(value, mask));
  return value;
}

/// warp_answer() in unit_answers.cpp gives the same results in the same order.
__device__ __forceinline__ void warp_operations(const Operands& in, Signature& out) {
  const u32 a = in.word[0];
  const u32 b = in.word[1];
  out.add(GpuMath::shuffle(a, b % unit_lanes));
  out.add(GpuMath::shuffle_xor(b, 21));
  out.add(GpuMath::shuffle_down(in.word[2], 3));
  out.add(GpuMath::ballot(a < b));
  out.add(GpuMath::ballot(in.word[2] % unit_lanes == 0) != 0);
  out.add(reduce_by_shuffles(in.word[3], [](u32 x, u32 y) { return x ^ y; }));
#if __CUDA_ARCH__ >= 800
  out.add(__reduce_add_sync(~0U, a));
  out.add(__reduce_max_sync(~0U, b));
#else
  out.add(reduce_by_shuffles(a, [](u32 x, u32 y) { return x + y; }));
  out.add(reduce_by_shuffles(b, [](u32 x, u32 y) { return x > y ? x : y; }));
#endif
#ifdef __HIP__
  u32 alike = 0;
  for (u32 kind = 0; kind < 4; ++kind) {
    const u32 lanes = GpuMath::ballot(a % 4 == kind);
    alike = a % 4 == kind ? lanes : alike;
  }
  out.add(alike);
#else
  out.add(__match_any_sync(~0U, a % 4));
#endif
}

MUSTER_UNIT_TEST(unit_warp, unit_threads, true, warp_operations(in, out))

}  // namespace muster::kernels
