// What IEEE 754 and integer arithmetic say that a GPU's instructions give, for kernels/unit_arithmetic.h.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "probe/gpu/kernels/unit_arithmetic.h"

namespace muster::probe {

/// The value of a number narrower than FP32.
double decode_narrow(kernels::Format format, uint32_t bits);
/// Rounds to the nearest, and a tie to the even one.
uint32_t encode_narrow(kernels::Format format, double value);
/// a * b + c, rounded once.
uint32_t fma_narrow(kernels::Format format, uint32_t a, uint32_t b, uint32_t c);

struct CpuMath {
  using u32 = kernels::u32;
  using u64 = kernels::u64;

  static float real(u32 bits) { return std::bit_cast<float>(bits); }
  static double real(u64 bits) { return std::bit_cast<double>(bits); }
  static u32 bits(float value) { return std::bit_cast<u32>(value); }
  static u64 bits(double value) { return std::bit_cast<u64>(value); }

  static bool is_nan(auto value) { return std::isnan(value); }
  static auto fma(auto a, auto b, auto c) { return std::fma(a, b, c); }
  static auto sqrt(auto value) { return std::sqrt(value); }
  static auto min(auto a, auto b) { return std::fmin(a, b); }
  static auto max(auto a, auto b) { return std::fmax(a, b); }
  static auto nearest(auto value) { return std::rint(value); }
  static auto floor(auto value) { return std::floor(value); }

  static u32 count_ones(u32 word) { return static_cast<u32>(std::popcount(word)); }
  static u32 leading_zeros(u32 word) { return static_cast<u32>(std::countl_zero(word)); }
  static u32 reverse(u32 word);
  /// Each four bits of `choice` number one of the eight bytes.
  static u32 pick_bytes(u32 low, u32 high, u32 choice);
  static u32 distance(u32 a, u32 b) { return a > b ? a - b : b - a; }
  /// Adds the products of their signed bytes.
  static u32 dot_bytes(u32 a, u32 b, u32 sum);

  // The rest take two 16-bit numbers in each word.
  static float widen(auto half, u32 bits) { return static_cast<float>(decode_narrow(half.format(), bits)); }
  static u32 narrow(auto half, float low, float high) {
    return encode_narrow(half.format(), low) | encode_narrow(half.format(), high) << 16;
  }
  static u32 fma(auto half, u32 a, u32 b, u32 c) {
    return fma_narrow(half.format(), a, b, c) | fma_narrow(half.format(), a >> 16, b >> 16, c >> 16) << 16;
  }
  static u32 add(auto half, u32 a, u32 b) { return fma(half, a, narrow(half, 1, 1), b); }
  static u32 multiply(auto half, u32 a, u32 b) { return fma(half, a, b, narrow(half, -0.0F, -0.0F)); }
  static u32 max(auto half, u32 a, u32 b) {
    return narrow(half, max(widen(half, a), widen(half, b)), max(widen(half, a >> 16), widen(half, b >> 16)));
  }
  static bool low_is_less(auto half, u32 a, u32 b) { return widen(half, a) < widen(half, b); }
  static u32 less(auto half, u32 a, u32 b) {
    return (low_is_less(half, a, b) ? 0xFFFFU : 0) | (low_is_less(half, a >> 16, b >> 16) ? 0xFFFF0000U : 0);
  }
};

}  // namespace muster::probe
