// The CPU's side of the tests of a GPU's units.

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "model/gpu_units.hpp"
#include "probe/gpu/cpu_math.hpp"
#include "probe/gpu/unit_catalogue.hpp"

namespace muster::probe::unit_answers_test {
namespace {

constexpr kernels::Format fp16 = kernels::Fp16::format();
constexpr kernels::Format bf16 = kernels::Bf16::format();

TEST(NarrowNumbers, HaveTheValuesThatTheStandardGives) {
  EXPECT_EQ(decode_narrow(fp16, 0x3C00), 1);
  EXPECT_EQ(decode_narrow(fp16, 0x7BFF), 65504);
  EXPECT_EQ(decode_narrow(fp16, 0x8001), -0x1p-24);
  EXPECT_EQ(encode_narrow(fp16, 65519.9), 0x7BFFU);
  EXPECT_EQ(encode_narrow(fp16, 65520), 0x7C00U);
  EXPECT_EQ(encode_narrow(fp16, -1e-30), 0x8000U);
}

TEST(NarrowNumbers, RoundToTheNearestAndTiesToEven) {
  for (const kernels::Format format : {fp16, bf16}) {
    for (uint32_t bits = 0; bits + 1 < format.infinity(); ++bits) {
      const double low = decode_narrow(format, bits);
      const double tie = (low + decode_narrow(format, bits + 1)) / 2;
      ASSERT_EQ(encode_narrow(format, low), bits);
      ASSERT_EQ(encode_narrow(format, std::nextafter(tie, 0)), bits);
      ASSERT_EQ(encode_narrow(format, tie), bits + (bits % 2));
      ASSERT_EQ(encode_narrow(format, std::nextafter(tie, INFINITY)), bits + 1);
    }
  }
}

TEST(NarrowNumbers, RoundAsTheKernelsOwnBf16Does) {
  std::mt19937 random(1);
  for (int i = 0; i < 100000; ++i) {
    const auto bits = static_cast<uint32_t>(random());
    ASSERT_EQ(encode_narrow(bf16, CpuMath::real(bits)), kernels::round_to_bf16(bits)) << bits;
  }
}

TEST(NarrowNumbers, AFusedMultiplyAddRoundsOnce) {
  // 17 times 17 lies halfway between 288 and 290, so an addend far beyond a double's precision decides.
  const uint32_t seventeen = encode_narrow(bf16, 17);
  const auto sum = [&](double addend) {
    return decode_narrow(bf16, fma_narrow(bf16, seventeen, seventeen, encode_narrow(bf16, addend)));
  };
  EXPECT_EQ(sum(0), 288);
  EXPECT_EQ(sum(0x1p-100), 290);
  EXPECT_EQ(sum(-0x1p-100), 288);
}

TEST(UnitOperands, CoverEveryClassOfNumberAndFiniteOnesStayFinite) {
  const auto classes = [](OperandKind kind) {
    std::set<int> found;
    for (const kernels::Operands& in : make_operands(kind, 7)) {
      const bool wide = kind <= OperandKind::finite_fp64;
      found.insert(wide ? std::fpclassify(CpuMath::real(in.pair(1)))
                        : std::fpclassify(CpuMath::real(in.word[4])));
    }
    return found;
  };
  for (const OperandKind kind : {OperandKind::fp64, OperandKind::fp32})
    EXPECT_EQ(classes(kind), (std::set{FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL}));
  for (const OperandKind kind : {OperandKind::finite_fp64, OperandKind::finite_fp32})
    EXPECT_EQ(classes(kind), (std::set{FP_ZERO, FP_SUBNORMAL, FP_NORMAL}));
}

TEST(UnitOperands, TheFactorsOfAStreamAreFinite) {
  for (uint32_t row = 0; row < 20000; ++row) {
    const uint32_t salt = kernels::scramble(3, row);
    const auto single =
        kernels::stream_factor(kernels::Fp32::format(), salt, row % kernels::fp32_stream_factors);
    ASSERT_TRUE(std::isfinite(CpuMath::real(static_cast<uint32_t>(single))));
    ASSERT_TRUE(std::isfinite(CpuMath::real(
        kernels::stream_factor(kernels::Fp64::format(), salt, row % kernels::fp64_stream_factors))));
  }
}

TEST(UnitTables, FollowFromTheSeed) {
  const UnitTables tables = make_unit_tables(5);
  EXPECT_EQ(tables.answers, make_unit_tables(5).answers);
  EXPECT_NE(tables.answers, make_unit_tables(6).answers);
}

TEST(UnitTables, EveryUnitHasATest) {
  std::set<std::string_view> tested;
  for (const UnitTest& test : unit_tests()) tested.insert(test.unit);
  EXPECT_EQ(tested, std::set(gpu_unit_names.begin(), gpu_unit_names.end()));
}

TEST(Signature, ChangesWithAnyOneWrongResult) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 20000; ++trial) {
    kernels::Signature right;
    kernels::Signature wrong;
    const auto victim = random() % 40;
    for (uint32_t i = 0; i < 40; ++i) {
      const auto result = static_cast<uint32_t>(random());
      right.add(result);
      wrong.add(i == victim ? result ^ std::max(1U, static_cast<uint32_t>(random()) << (trial % 32))
                            : result);
    }
    ASSERT_NE(right.value, wrong.value);
  }
}

}  // namespace
}  // namespace muster::probe::unit_answers_test
