// The tests whose answers IEEE 754 or integer arithmetic defines. The GPU and the CPU run this same code,
// each with a `Math` of its own: unit_math.cuh and unit_answers.cpp.
//
// No result feeds another operation, so no compiler can fuse two of them, and no rounding hides an error.
#pragma once

#include "unit_abi.h"

#if defined(__CUDA_ARCH__) || defined(__HIP__)
#define MUSTER_UNROLL _Pragma("unroll")
#define MUSTER_NO_UNROLL _Pragma("unroll 1")
#else
#define MUSTER_UNROLL _Pragma("GCC unroll 256")
#define MUSTER_NO_UNROLL
#endif

namespace muster::kernels {

/// A binary floating-point format.
struct Format {
  u32 exponent_bits;
  u32 fraction_bits;

  constexpr u32 width() const { return 1 + exponent_bits + fraction_bits; }
  constexpr u64 sign() const { return u64{1} << (width() - 1); }
  constexpr u64 infinity() const { return sign() - (u64{1} << fraction_bits); }
  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

struct Fp64 {
  static constexpr Format format() { return {11, 52}; }
};
struct Fp32 {
  static constexpr Format format() { return {8, 23}; }
};
struct Fp16 {
  static constexpr Format format() { return {5, 10}; }
};
struct Bf16 {
  static constexpr Format format() { return {8, 7}; }
};

/// IEEE 754 leaves the bits of a NaN open, so all count as one.
template <typename Math>
constexpr void add_real(Signature& out, float result) {
  out.add(Math::is_nan(result) ? ~0U : Math::bits(result));
}

template <typename Math>
constexpr void add_real(Signature& out, double result) {
  out.add_wide(Math::is_nan(result) ? ~u64{0} : Math::bits(result));
}

/// The same, of two 16-bit numbers in a word.
template <typename Half>
constexpr void add_packed(Signature& out, u32 results) {
  const auto one = [](u32 half) { return (half & 0x7FFFU) > Half::format().infinity() ? 0x7FFFU : half; };
  out.add(one(results & 0xFFFFU) | one(results >> 16) << 16);
}

constexpr u32 fp32_stream_factors = 4;
constexpr u32 fp64_stream_factors = 8;

/// The bits of a finite number that is the same in all lanes: the first of any size, the others nearer to
/// one.
constexpr u64 stream_factor(Format format, u32 salt, u32 index) {
  const u32 high = salt * (0x9E3779B1U + (index * 0x2545F492U));
  const u64 bits = (u64{high} << 32 | (high * 0x85EBCA6BU)) >> (64 - format.width());
  const u64 one = u64{1} << format.fraction_bits;
  if (index == 0) return bits & ~one;
  const u64 open = ((one << index) - 1) | format.sign();
  return (bits & open) | (static_cast<u64>(format.bias()) * one & ~open);
}

// The streams are fused multiply-adds at over half of the unit's rate. Reading registers limits them, since
// the checker reads every result too, so one number of each comes from the warp's scalar unit. All numbers
// are finite, so no result is a NaN.

template <typename Math>
constexpr void fp32_stream(const Operands& in, u32 salt, Signature& out) {
  constexpr u32 count = 5;
  MUSTER_UNROLL
  for (u32 i = 0; i < fp32_stream_factors * count * count; ++i) {
    const float a = Math::real(in.word[i / count % count]);
    const float b = Math::real(static_cast<u32>(stream_factor(Fp32::format(), salt, i / count / count)));
    const float c = Math::real(in.word[i % count]);
    out.add_quickly(Math::bits(Math::fma(a, b, c)), Math::bits(Math::fma(a, b, -c)), 2);
  }
}

/// A double takes two registers, so most of these use one operand twice.
template <typename Math>
constexpr void fp64_stream(const Operands& in, u32 salt, Signature& out) {
  constexpr u32 count = 4;
  const auto add = [&](double result) {
    out.add_quickly(static_cast<u32>(Math::bits(result)), static_cast<u32>(Math::bits(result) >> 32), 1);
  };
  MUSTER_UNROLL
  for (u32 i = 0; i < fp64_stream_factors * count; ++i) {
    const double a = Math::real(in.pair(i % count));
    const double b = Math::real(stream_factor(Fp64::format(), salt, i / count));
    const double c = Math::real(in.pair((i + 1) % count));
    add(Math::fma(a, b, c));
    add(Math::fma(a, b, -c));
    add(Math::fma(a, b, a));
    add(Math::fma(a, b, -a));
    add(Math::fma(a, a, b));
    add(Math::fma(a, a, -b));
  }
}

template <typename Math, typename Real>
constexpr void real_operations(Real a, Real b, Real c, Real d, Signature& out) {
  // Adding zero hides the sign of a zero, which IEEE 754 leaves open for a minimum or a maximum.
  const Real zero = 0;
  const Real results[] = {a + b,
                          c - d,
                          a * d,
                          Math::fma(a, b, c),
                          a / b,
                          Real{1} / c,
                          Math::sqrt(d),
                          Math::min(a, c) + zero,
                          Math::max(b, d) + zero,
                          a < d ? b : c,
                          b >= c ? Real{1} : zero};
  for (const Real result : results) add_real<Math>(out, result);
  out.add((a <= b ? 1U : 0U) | (a > c ? 2U : 0U) | (b == d ? 4U : 0U) | (c != d ? 8U : 0U));
}

template <typename Math>
constexpr void fp32_operations(const Operands& in, Signature& out) {
  real_operations<Math>(Math::real(in.word[0]), Math::real(in.word[1]), Math::real(in.word[2]),
                        Math::real(in.word[3]), out);
}

template <typename Math>
constexpr void fp64_operations(const Operands& in, Signature& out) {
  real_operations<Math>(Math::real(in.pair(0)), Math::real(in.pair(1)), Math::real(in.pair(2)),
                        Math::real(in.pair(3)), out);
}

template <typename Math, typename Half>
constexpr void packed_operations(const Operands& in, Signature& out) {
  constexpr u32 magnitudes = 0x7FFF7FFF;
  const u32 a = in.word[0];
  const u32 b = in.word[1];
  const u32 c = in.word[2];
  const u32 d = in.word[3];
  add_packed<Half>(out, Math::add(Half{}, a, b));
  add_packed<Half>(out, Math::multiply(Half{}, c, d));
  add_packed<Half>(out, Math::fma(Half{}, a, c, d));
  add_packed<Half>(out, Math::fma(Half{}, b, d, a));
  add_packed<Half>(out, Math::max(Half{}, a & magnitudes, d & magnitudes));
  out.add(Math::less(Half{}, b, c));
  out.add(Math::low_is_less(Half{}, a, c) ? b : d);
}

/// Rounds towards zero. What a number out of range gives is the vendor's choice, so it counts as zero.
template <typename Whole, typename Real>
constexpr Whole truncated(Real value, Real limit) {
  return static_cast<Whole>(value > -limit && value < limit ? value : Real{0});
}

/// The operands are FP32 numbers, whose bits also serve as doubles, halves and integers.
template <typename Math>
constexpr void conversions(const Operands& in, Signature& out) {
  const float a = Math::real(in.word[0]);
  const float b = Math::real(in.word[1]);
  const double wide = Math::real(in.pair(1));
  // As wide as an FP32 number's range, with all of a double's fraction.
  const double near =
      Math::real(Math::bits(static_cast<double>(Math::is_nan(a) ? 1.0F : a)) ^ (in.word[2] >> 3));
  const float singles[] = {static_cast<float>(wide),
                           static_cast<float>(near),
                           static_cast<float>(in.word[2]),
                           static_cast<float>(static_cast<int>(in.word[3])),
                           static_cast<float>(static_cast<long long>(in.pair(1))),
                           Math::widen(Fp16{}, in.word[2] & 0xFFFFU),
                           Math::widen(Bf16{}, in.word[3] >> 16),
                           Math::nearest(a),
                           Math::floor(b)};
  for (const float result : singles) add_real<Math>(out, result);
  const double doubles[] = {b, static_cast<double>(in.pair(0)),
                            static_cast<double>(static_cast<int>(in.word[1])), Math::nearest(near)};
  for (const double result : doubles) add_real<Math>(out, result);
  add_packed<Fp16>(out, Math::narrow(Fp16{}, a, b));
  add_packed<Bf16>(out, Math::narrow(Bf16{}, b, a));
  out.add(static_cast<u32>(truncated<int>(a, 2e9F)));
  out.add_wide(static_cast<u64>(truncated<long long>(b, 9e18F)));
  out.add_wide(static_cast<u64>(truncated<long long>(near, 9e18)));
}

template <typename Math>
constexpr void bit_operations(u32 a, u32 b, u32 c, Signature& out) {
  const u32 shift = c & 31U;
  const u32 results[] = {a << shift,
                         b >> shift,
                         static_cast<u32>(static_cast<int>(a) >> shift),
                         static_cast<u32>((u64{a} << 32 | b) >> shift),
                         (a & b) | (~a & c),
                         a ^ b ^ c,
                         (a << 3) + b,
                         b & ((1U << shift) - 1),
                         static_cast<u32>(static_cast<int>(b << 11) >> 11),
                         Math::count_ones(a),
                         Math::leading_zeros(b | 1U),
                         Math::reverse(c),
                         Math::pick_bytes(a, b, c & 0x7777U),
                         a < b ? c : ~c};
  for (const u32 result : results) out.add(result);
}

/// `same` is equal in all lanes, so that its operations can run on the warp's scalar unit.
template <typename Math>
constexpr void integer_operations(const Operands& in, u32 same, Signature& out) {
  const u32 a = in.word[0];
  const u32 b = in.word[1];
  const u32 c = in.word[2];
  const u32 d = in.word[3];
  const auto left = static_cast<int>(a);
  const auto right = static_cast<int>(b);
  // Neither zero nor -1, so that every quotient is defined.
  const u32 divisor = (d | 2U) & ~1U;
  const u32 results[] = {a + b + c,
                         c - d,
                         (a * b) + c,
                         static_cast<u32>(u64{c} * d >> 32),
                         a / divisor,
                         b % divisor,
                         static_cast<u32>(left / static_cast<int>(divisor)),
                         static_cast<u32>(right % static_cast<int>(divisor)),
                         static_cast<u32>(left < right ? left : right),
                         c > d ? c : d,
                         left < 0 ? 0U - a : a,
                         Math::distance(a, c),
                         Math::dot_bytes(a, b, c)};
  for (const u32 result : results) out.add(result);
  out.add_wide(in.pair(0) + in.pair(1));
  out.add_wide(in.pair(0) * in.pair(1));
  out.add_wide(in.pair(0) / (in.pair(1) | 1U));
  bit_operations<Math>(a, b, c, out);

  const u32 other = same * 0x9E3779B1U;
  out.add(Math::pick_bytes(same, other, 0x2615));
  out.add((same >> 9) ^ (other << (same & 7U)));
  out.add(same < other ? same + 77 : other);
}

/// Keeps more conditions alive than there are predicate registers, through a loop of unknown length.
constexpr void hold_conditions(const Operands& in, u32 passes, Signature& out) {
  constexpr u32 count = 12;
  bool held[count] = {};
  MUSTER_UNROLL
  for (u32 i = 0; i < count; ++i) held[i] = in.word[i % 4] < in.word[4 + (i / 4)];
  u32 value = in.word[7];
  MUSTER_NO_UNROLL
  for (u32 pass = 0; pass < passes; ++pass) {
    MUSTER_UNROLL
    for (u32 i = 0; i < count; ++i) {
      value = held[i] ? value * ((2 * i) + 3) : value >> 1;
      if ((in.word[0] >> i & 1U) != 0) value += pass + i;
    }
  }
  out.add(value);
}

/// Keeps `count` values alive at once, through a loop whose length the compiler does not know.
template <u32 count>
constexpr void hold_registers(const Operands& in, u32 passes, Signature& out) {
  u32 held[count] = {};
  MUSTER_UNROLL
  for (u32 i = 0; i < count; ++i) held[i] = (in.word[i % 4] * ((2 * i) + 1)) + i;
  MUSTER_NO_UNROLL
  for (u32 pass = 0; pass < passes; ++pass) {
    MUSTER_UNROLL
    for (u32 i = 0; i < count; ++i) held[i] = ~held[i] + held[(i + 1) % count];
  }
  MUSTER_UNROLL
  for (u32 i = 0; i < count; ++i) out.add(held[i]);
}

/// A thread has 255, and the rest run the loops.
constexpr u32 held_registers = 224;

}  // namespace muster::kernels
