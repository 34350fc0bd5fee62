#include "probe/gpu/unit_operands.hpp"

#include <algorithm>
#include <array>

#include "probe/gpu/kernels/unit_arithmetic.h"

namespace muster::probe {
namespace {

using namespace kernels;

/// SplitMix64, since a seed must give the same operands under every standard library.
class RandomBits {
 public:
  explicit RandomBits(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t x = state_ += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

 private:
  uint64_t state_;
};

enum class RowStyle : uint8_t { any, special, tiny, huge, near_one, close, spread, runs };
constexpr uint32_t row_styles = 8;

/// `choice` and `bits` are random.
uint64_t make_real(Format format, RowStyle style, uint32_t choice, uint64_t bits) {
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  const int top = 2 * format.bias();
  uint64_t fraction = bits & (one - 1);
  const auto around = [&](int middle, int reach) {
    const auto offset =
        static_cast<int>(uint64_t{choice >> 16} * static_cast<uint64_t>((2 * reach) + 1) >> 16);
    return std::clamp(middle - reach + offset, 0, top);
  };
  int exponent = around(format.bias(), 2);
  // In the extreme styles half of the numbers are near one, so that their products are extreme too.
  const bool extreme = choice % 2 == 0;
  switch (style) {
    case RowStyle::any:
      return bits & ((format.sign() << 1) - 1);
    case RowStyle::special:
      if (choice % 4 == 0) {
        const std::array<uint64_t, 8> specials{0,
                                               1,
                                               one - 1,
                                               one,
                                               static_cast<uint64_t>(format.bias()) * one,
                                               format.infinity() - 1,
                                               format.infinity(),
                                               format.infinity() | fraction | 1};
        return (bits & format.sign()) | specials.at(choice / 4 % specials.size());
      }
      break;
    case RowStyle::tiny:
      exponent = extreme ? around(0, 2) : exponent;
      break;
    case RowStyle::huge:
      exponent = extreme ? around(top - 2, 2) : exponent;
      break;
    case RowStyle::near_one:
      break;
    case RowStyle::close:
      exponent = around(format.bias(), static_cast<int>(format.fraction_bits) + 2);
      break;
    case RowStyle::spread:
      exponent = around(format.bias(), format.bias() / 2);
      break;
    case RowStyle::runs:
      fraction = (one - 1) >> (choice / 2 % 64 % format.fraction_bits);
      if (extreme) fraction ^= one - 1;
      break;
  }
  return (bits & format.sign()) | (static_cast<uint64_t>(exponent) * one) | fraction;
}

/// Vendors treat a signalling NaN in ways of their own, so every NaN is quiet.
uint64_t tamed(Format format, uint64_t bits, bool finite) {
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  const uint64_t magnitude = bits & ~format.sign();
  if (finite && magnitude >= format.infinity()) return bits - one;
  return magnitude > format.infinity() ? bits | (one / 2) : bits;
}

uint32_t make_integer(RowStyle style, uint32_t choice, uint32_t bits) {
  constexpr std::array<uint32_t, 8> specials{0, 1, 2, 0xFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF};
  switch (style) {
    case RowStyle::special:
      return choice % 2 == 0 ? specials.at(choice / 2 % specials.size()) : bits;
    case RowStyle::tiny:
    case RowStyle::spread:
      return bits >> (choice % 32);
    case RowStyle::huge:
      return ~(bits >> (choice % 32));
    case RowStyle::runs:
      return (~0U >> (choice % 32)) << (bits % 32);
    default:
      return bits;
  }
}

Format format_of(OperandKind kind) {
  switch (kind) {
    case OperandKind::fp64:
    case OperandKind::finite_fp64:
      return Fp64::format();
    case OperandKind::fp16:
      return Fp16::format();
    case OperandKind::bf16:
      return Bf16::format();
    case OperandKind::fp8:
      return {4, 3};
    default:
      return Fp32::format();
  }
}

}  // namespace

std::vector<Operands> make_operands(OperandKind kind, uint32_t seed) {
  RandomBits random((uint64_t{seed} << 32) + static_cast<uint64_t>(kind));
  const Format format = format_of(kind);
  const bool finite = kind == OperandKind::finite_fp32 || kind == OperandKind::finite_fp64;
  std::vector<Operands> table(size_t{operand_rows} * unit_lanes);
  for (size_t place = 0; place < table.size(); ++place) {
    const auto style = static_cast<RowStyle>(place / unit_lanes % row_styles);
    for (uint32_t bit = 0; bit < 8 * sizeof(Operands); bit += format.width()) {
      const uint64_t drawn = random.next();
      const auto choice = static_cast<uint32_t>(drawn >> 32);
      const uint64_t bits = format.width() == 64 ? random.next() : drawn;
      const uint64_t value = kind == OperandKind::integer
                                 ? make_integer(style, choice, static_cast<uint32_t>(bits))
                                 : tamed(format, make_real(format, style, choice, bits), finite);
      table[place].word[bit / 32] |= static_cast<uint32_t>(value << (bit % 32));
      if (format.width() == 64) table[place].word[(bit / 32) + 1] = static_cast<uint32_t>(value >> 32);
    }
  }
  return table;
}

}  // namespace muster::probe
