// The tests of the tensor cores in each of their precisions. The first four words of a lane's operands are
// its share of A, which has 16 rows of 32 bytes; the last four are 16 bytes of B, which has as many.
#pragma once

#include "units_memory.cuh"

namespace muster::kernels {

#ifdef __HIP__
#ifdef __GFX9__

/// A matrix instruction of CDNA spans 64 lanes, so each result is added to that of the lane 32 away, which
/// makes the two warps agree.
template <typename Vector>
__device__ __forceinline__ void add_from_both_warps(Signature& out, Vector sums) {
  struct Words {
    u32 word[sizeof(Vector) / 4];
  };
  for (const u32 word : __builtin_bit_cast(Words, sums).word)
    out.add(word + __builtin_amdgcn_ds_bpermute((GpuMath::lane_in_wave() ^ unit_lanes) * 4, word));
}

template <typename T, int count>
using Vector = T __attribute__((ext_vector_type(count)));

#define MUSTER_MFMA_TEST(name, builtin, Input, Sum)                                                 \
  MUSTER_UNIT_TEST(                                                                                 \
      name, unit_threads, true,                                                                     \
      const auto a = __builtin_bit_cast(Input, threadIdx.x & unit_lanes ? in.pair(1) : in.pair(0)); \
      const auto b = __builtin_bit_cast(Input, threadIdx.x & unit_lanes ? in.pair(3) : in.pair(2)); \
      add_from_both_warps(out, builtin(b, a, builtin(a, b, Vector<Sum, 4>{}, 0, 0, 0), 0, 0, 0)))

using FourHalves = Vector<_Float16, 4>;
using FourShorts = Vector<short, 4>;
using TwoFloats = Vector<float, 2>;
MUSTER_MFMA_TEST(unit_mma_fp64, __builtin_amdgcn_mfma_f64_16x16x4f64, double, double)
MUSTER_MFMA_TEST(unit_mma_fp16, __builtin_amdgcn_mfma_f32_16x16x16f16, FourHalves, float)
MUSTER_MFMA_TEST(unit_mma_bf16, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k, FourShorts, float)
#ifdef __gfx942__
MUSTER_MFMA_TEST(unit_mma_tf32, __builtin_amdgcn_mfma_f32_16x16x8_xf32, TwoFloats, float)
#endif
#ifndef __gfx90a__
MUSTER_MFMA_TEST(unit_mma_fp8, __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8, long, float)
MUSTER_MFMA_TEST(unit_mfma_int8, __builtin_amdgcn_mfma_i32_16x16x32_i8, long, int)
#endif

#endif
#elif __CUDA_ARCH__ >= 800

/// Passes B through shared memory, as a real product does. It comes back as two operands of mma.sync.
__device__ __forceinline__ uint4 load_matrix(const Operands& in) {
  const u32 own = shared_address(unit_shared) + threadIdx.x * 16;
  uint4 b = make_uint4(in.word[4], in.word[5], in.word[6], in.word[7]);
  const auto load = [&] {
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(b.x), "=r"(b.y), "=r"(b.z), "=r"(b.w)
                 : "r"(own)
                 : "memory");
    __syncwarp();
  };
  reinterpret_cast<uint4*>(unit_shared)[threadIdx.x] = b;
  load();
#if __CUDA_ARCH__ >= 900
  // Storing it back elsewhere, and loading it from there, changes nothing if both instructions work.
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(own + unit_threads * 16),
      "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w)
      : "memory");
  __syncwarp();
  reinterpret_cast<uint4*>(unit_shared)[threadIdx.x] =
      reinterpret_cast<uint4*>(unit_shared)[unit_threads + threadIdx.x];
  load();
#endif
  return b;
}

/// Each product is taken twice, the second time onto the sums of the first.
#define MUSTER_MMA(shape_and_types)                                                                          \
  {                                                                                                          \
    const uint4 b = load_matrix(in);                                                                         \
    u32 sums[8] = {};                                                                                        \
    _Pragma("unroll") for (int i = 0; i < 4; ++i) {                                                          \
      u32* d = sums + i % 2 * 4;                                                                             \
      asm("mma.sync.aligned." shape_and_types                                                                \
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                 \
          : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                                   \
          : "r"(in.word[0]), "r"(in.word[1]), "r"(in.word[2]), "r"(in.word[3]), "r"(i % 2 == 0 ? b.x : b.z), \
            "r"(i % 2 == 0 ? b.y : b.w));                                                                    \
    }                                                                                                        \
    for (const u32 sum : sums) out.add(sum);                                                                 \
  }

MUSTER_UNIT_TEST(unit_mma_tf32, unit_threads, true, MUSTER_MMA("m16n8k8.row.col.f32.tf32.tf32.f32"))
MUSTER_UNIT_TEST(unit_mma_fp16, unit_threads, true, MUSTER_MMA("m16n8k16.row.col.f32.f16.f16.f32"))
MUSTER_UNIT_TEST(unit_mma_bf16, unit_threads, true, MUSTER_MMA("m16n8k16.row.col.f32.bf16.bf16.f32"))
MUSTER_UNIT_TEST(unit_mma_int8, unit_threads, true, MUSTER_MMA("m16n8k32.row.col.s32.s8.s8.s32"))
// On Hopper this instruction converts to FP16, and only wgmma multiplies in FP8.
#if __CUDA_ARCH__ >= 890 && __CUDA_ARCH__ != 900
MUSTER_UNIT_TEST(unit_mma_fp8, unit_threads, true,
                 MUSTER_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32")
                     MUSTER_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32"))
#endif

__device__ __forceinline__ void multiply_doubles(const Operands& in, Signature& out) {
  const auto x = [&](u32 i) { return GpuMath::real(in.pair(i % 4)); };
  double sums[4] = {};
#pragma unroll
  for (u32 i = 0; i < 4; ++i) {
#if __CUDA_ARCH__ == 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(x(i)), "d"(x(i + 2)), "d"(x(i + 1)));
#else
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[i / 2 * 2]), "+d"(sums[i / 2 * 2 + 1])
        : "d"(x(i)), "d"(x(i + 1)));
#endif
    for (const double sum : sums) out.add_wide(GpuMath::bits(sum));
  }
}

MUSTER_UNIT_TEST(unit_mma_fp64, unit_threads, true, multiply_doubles(in, out))

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// Writes B where wgmma reads it, and describes it: blocks of 8 rows by 16 bytes, not swizzled, which lie 128
/// bytes apart along a row and 256 apart down the matrix.
__device__ __forceinline__ u64 describe_matrix(const Operands& in) {
  __syncthreads();
  if (threadIdx.x < unit_lanes)
    reinterpret_cast<uint4*>(unit_shared)[threadIdx.x] =
        make_uint4(in.word[4], in.word[5], in.word[6], in.word[7]);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  return (shared_address(unit_shared) & 0x3FFFF) >> 4 | u64{128 >> 4} << 16 | u64{256 >> 4} << 32;
}

#define MUSTER_WGMMA_ONCE(shape_and_types, keep, scales) \
  "wgmma.mma_async.sync.aligned." shape_and_types        \
  " {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12, " keep scales ";\n"

/// The same products as MUSTER_MMA, by each of the four warps of a group.
#define MUSTER_WGMMA(shape_and_types, scales)                                                              \
  {                                                                                                        \
    const u64 b = describe_matrix(in);                                                                     \
    u32 d[8] = {};                                                                                         \
    asm volatile(                                                                                          \
        "wgmma.fence.sync.aligned;\n" MUSTER_WGMMA_ONCE(shape_and_types, "0", scales)                      \
            MUSTER_WGMMA_ONCE(shape_and_types, "1",                                                        \
                              scales) "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" \
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7])   \
        : "r"(in.word[0]), "r"(in.word[1]), "r"(in.word[2]), "r"(in.word[3]), "l"(b)                       \
        : "memory");                                                                                       \
    for (const u32 sum : d) out.add(sum);                                                                  \
  }

MUSTER_UNIT_TEST(unit_wgmma_tf32, unit_threads, true, MUSTER_WGMMA("m64n16k8.f32.tf32.tf32", ", 1, 1"))
MUSTER_UNIT_TEST(unit_wgmma_fp16, unit_threads, true, MUSTER_WGMMA("m64n16k16.f32.f16.f16", ", 1, 1, 0"))
MUSTER_UNIT_TEST(unit_wgmma_bf16, unit_threads, true, MUSTER_WGMMA("m64n16k16.f32.bf16.bf16", ", 1, 1, 0"))
MUSTER_UNIT_TEST(unit_wgmma_int8, unit_threads, true, MUSTER_WGMMA("m64n16k32.s32.s8.s8", ""))
MUSTER_UNIT_TEST(unit_wgmma_fp8, unit_threads, true,
                 MUSTER_WGMMA("m64n16k32.f32.e4m3.e4m3", ", 1, 1")
                     MUSTER_WGMMA("m64n16k32.f32.e5m2.e5m2", ", 1, 1"))

#endif
#else

/// Volta and Turing multiply only FP16 by an instruction that both have.
__device__ __forceinline__ void multiply_halves(const Operands& in, Signature& out) {
  u32 d[8] = {};
#pragma unroll
  for (u32 i = 0; i < 4; i += 2) {
    asm("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, {%10, "
        "%11}, "
        "{%0, %1, %2, %3, %4, %5, %6, %7};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7])
        : "r"(in.word[i]), "r"(in.word[i + 1]), "r"(in.word[i + 4]), "r"(in.word[i + 5]));
  }
  for (const u32 sum : d) out.add(sum);
}

MUSTER_UNIT_TEST(unit_mma_fp16, unit_threads, true, multiply_halves(in, out))

#endif

}  // namespace muster::kernels
