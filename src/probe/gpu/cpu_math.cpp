#include "probe/gpu/cpu_math.hpp"

#include <limits>

namespace muster::probe {
namespace {

constexpr int double_bias = 1023;
constexpr int double_fraction_bits = 52;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + double_bias) << double_fraction_bits);
}

}  // namespace

double decode_narrow(kernels::Format format, uint32_t bits) {
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  const uint64_t magnitude = bits & (format.sign() - 1);
  if (magnitude > format.infinity()) return std::numeric_limits<double>::quiet_NaN();
  const auto exponent = static_cast<int>(magnitude >> format.fraction_bits);
  const uint64_t significand = exponent == 0 ? magnitude : one + (magnitude & (one - 1));
  const double value =
      magnitude == format.infinity()
          ? std::numeric_limits<double>::infinity()
          : static_cast<double>(significand) *
                power_of_two(std::max(exponent, 1) - format.bias() - static_cast<int>(format.fraction_bits));
  return (bits & format.sign()) != 0 ? -value : value;
}

uint32_t encode_narrow(kernels::Format format, double value) {
  if (std::isnan(value)) return static_cast<uint32_t>(format.sign() - 1);
  const auto own_exponent =
      static_cast<int>(std::bit_cast<uint64_t>(std::abs(value)) >> double_fraction_bits);
  const int exponent = std::max(own_exponent - double_bias, 1 - format.bias());
  uint64_t magnitude = format.infinity();
  if (exponent <= format.bias()) {
    // The significand's leading one, and a carry out of it, add to the exponent.
    const double significand =
        std::abs(value) * power_of_two(static_cast<int>(format.fraction_bits) - exponent);
    magnitude = (static_cast<uint64_t>(exponent + format.bias() - 1) << format.fraction_bits) +
                static_cast<uint64_t>(std::llrint(significand));
  }
  return static_cast<uint32_t>(std::signbit(value) ? format.sign() | magnitude : magnitude);
}

uint32_t fma_narrow(kernels::Format format, uint32_t a, uint32_t b, uint32_t c) {
  // The product is exact. The sum may not be, and rounding it twice could turn a near tie into a tie. So
  // Knuth's TwoSum finds what it lost, and an inexact sum is made odd (Boldo and Melquiond's rounding to
  // odd).
  const double product = decode_narrow(format, a) * decode_narrow(format, b);
  const double addend = decode_narrow(format, c);
  double sum = product + addend;
  const double share = sum - product;
  const double lost = (product - (sum - share)) + (addend - share);
  if (std::isfinite(sum) && lost != 0 && std::bit_cast<uint64_t>(sum) % 2 == 0)
    sum = std::nextafter(sum, std::copysign(std::numeric_limits<double>::infinity(), lost));
  return encode_narrow(format, sum);
}

CpuMath::u32 CpuMath::reverse(u32 word) {
  u32 reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (word >> bit & 1U);
  return reversed;
}

CpuMath::u32 CpuMath::pick_bytes(u32 low, u32 high, u32 choice) {
  const u64 bytes = u64{high} << 32 | low;
  u32 picked = 0;
  for (u32 i = 0; i < 4; ++i)
    picked |= static_cast<u32>(bytes >> (8 * (choice >> (4 * i) & 7U)) & 0xFFU) << (8 * i);
  return picked;
}

CpuMath::u32 CpuMath::dot_bytes(u32 a, u32 b, u32 sum) {
  for (u32 shift = 0; shift < 32; shift += 8)
    sum += static_cast<u32>(static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift));
  return sum;
}

}  // namespace muster::probe
