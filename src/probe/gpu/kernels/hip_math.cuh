// The instructions of an AMD GPU that the tests of its units call by name, as unit_math.cuh has NVIDIA's.
// A wavefront of 64 lanes acts as two warps of 32.
#pragma once

#include "unit_arithmetic.h"

namespace muster::kernels {

#pragma clang force_cuda_host_device begin

struct GpuMath {
  using Halves = _Float16 __attribute__((ext_vector_type(2)));

  static float real(u32 bits) { return __builtin_bit_cast(float, bits); }
  static double real(u64 bits) { return __builtin_bit_cast(double, bits); }
  static u32 bits(float value) { return __builtin_bit_cast(u32, value); }
  static u64 bits(double value) { return __builtin_bit_cast(u64, value); }
  static u32 bits(Halves value) { return __builtin_bit_cast(u32, value); }
  static Halves halves(u32 bits) { return __builtin_bit_cast(Halves, bits); }
  template <typename Real>
  static bool is_nan(Real value) {
    return __builtin_isnan(value);
  }

  template <typename Real>
  static Real fma(Real a, Real b, Real c) {
    return __builtin_elementwise_fma(a, b, c);
  }
  static float sqrt(float value) { return __builtin_sqrtf(value); }
  static double sqrt(double value) { return __builtin_sqrt(value); }
  static float min(float a, float b) { return __builtin_fminf(a, b); }
  static double min(double a, double b) { return __builtin_fmin(a, b); }
  static float max(float a, float b) { return __builtin_fmaxf(a, b); }
  static double max(double a, double b) { return __builtin_fmax(a, b); }
  static float nearest(float value) { return __builtin_rintf(value); }
  static double nearest(double value) { return __builtin_rint(value); }
  static float floor(float value) { return __builtin_floorf(value); }

  static u32 count_ones(u32 word) { return __builtin_popcount(word); }
  static u32 leading_zeros(u32 word) { return __builtin_clz(word); }
  static u32 reverse(u32 word) { return __builtin_bitreverse32(word); }
  static u32 pick_bytes(u32 low, u32 high, u32 choice) {
    // AMD's instruction takes a byte for each choice, where NVIDIA's takes four bits.
    const u32 spread =
        (choice & 7U) | (choice & 0x70U) << 4 | (choice & 0x700U) << 8 | (choice & 0x7000U) << 12;
    return __builtin_amdgcn_perm(high, low, spread);
  }
  static u32 distance(u32 a, u32 b) { return a > b ? a - b : b - a; }
  static u32 dot_bytes(u32 a, u32 b, u32 sum) { return __dp4a(int(a), int(b), int(sum)); }

  static float widen(Bf16, u32 half) { return real(half << 16); }
  static float widen(Fp16, u32 half) { return halves(half).x; }
  static u32 narrow(Fp16, float low, float high) { return bits(Halves{_Float16(low), _Float16(high)}); }
  static u32 narrow(Bf16, float low, float high) {
    return round_to_bf16(bits(low)) | round_to_bf16(bits(high)) << 16;
  }
  static u32 fma(Fp16, u32 a, u32 b, u32 c) { return bits(fma(halves(a), halves(b), halves(c))); }
  static u32 add(Fp16, u32 a, u32 b) { return bits(halves(a) + halves(b)); }
  static u32 multiply(Fp16, u32 a, u32 b) { return bits(halves(a) * halves(b)); }
  static u32 max(Fp16, u32 a, u32 b) {
    return bits(Halves{_Float16(__builtin_fmaxf16(halves(a).x, halves(b).x)),
                       _Float16(__builtin_fmaxf16(halves(a).y, halves(b).y))});
  }
  static u32 less(Fp16, u32 a, u32 b) { return __builtin_bit_cast(u32, halves(a) < halves(b)); }
  static bool low_is_less(Fp16, u32 a, u32 b) { return halves(a).x < halves(b).x; }

  static void approximate(float a, float b, double wide, Signature& out) {
    const float results[] = {__builtin_amdgcn_rcpf(a),
                             __builtin_amdgcn_rsqf(__builtin_fabsf(b)),
                             __builtin_amdgcn_sqrtf(__builtin_fabsf(a)),
                             __builtin_amdgcn_logf(__builtin_fabsf(b)),
                             __builtin_amdgcn_exp2f(a),
                             __builtin_amdgcn_sinf(b),
                             __builtin_amdgcn_cosf(a)};
    for (const float result : results) out.add(bits(result));
    out.add_wide(bits(__builtin_amdgcn_rcp(wide)));
    out.add_wide(bits(__builtin_amdgcn_rsq(__builtin_fabs(wide))));
  }

  /// SIMD_ID, of HW_ID on CDNA and of HW_ID1 on RDNA.
  static u32 partition() {
#ifdef __GFX9__
    return register_bits<4, 4, 2>();
#else
    return register_bits<23, 8, 2>();
#endif
  }
  static u32 lane_in_wave() { return __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0)); }
  static u32 shuffle(u32 value, u32 lane) {
    return __builtin_amdgcn_ds_bpermute(((lane_in_wave() & unit_lanes) + lane % unit_lanes) * 4, value);
  }
  static u32 shuffle_xor(u32 value, u32 mask) { return shuffle(value, lane_in_wave() ^ mask); }
  static u32 shuffle_down(u32 value, u32 by) {
    const u32 lane = lane_in_wave() % unit_lanes;
    return shuffle(value, lane + by < unit_lanes ? lane + by : lane);
  }
  static u32 ballot(bool vote) {
#ifdef __GFX9__
    return static_cast<u32>(__builtin_amdgcn_ballot_w64(vote) >> (lane_in_wave() & unit_lanes));
#else
    return __builtin_amdgcn_ballot_w32(vote);
#endif
  }

  /// A volatile load passes the first cache by.
  template <bool cached>
  static uint4 load(const uint4* from) {
    asm volatile("" ::: "memory");
    return cached ? *from : *static_cast<const volatile uint4*>(from);
  }
};

#pragma clang force_cuda_host_device end

}  // namespace muster::kernels
