#include "probe/gpu/unit_catalogue.hpp"

#include <array>

#include "probe/gpu/cpu_math.hpp"

namespace muster::probe {
namespace {

using namespace kernels;

/// Gives each lane the signature that `compute(lane, signature)` makes.
void each_lane(AnswerRow signatures, const auto& compute) {
  for (u32 lane = 0; lane < unit_lanes; ++lane) {
    Signature out;
    compute(lane, out);
    signatures[lane] = out.value;
  }
}

template <void (*test)(const Operands&, Signature&)>
void lane_answer(OperandRow row, uint32_t /*salt*/, AnswerRow signatures) {
  each_lane(signatures, [&](u32 lane, Signature& out) { test(row[lane], out); });
}

template <void (*test)(const Operands&, u32, Signature&)>
void salted_answer(OperandRow row, uint32_t salt, AnswerRow signatures) {
  each_lane(signatures, [&](u32 lane, Signature& out) { test(row[lane], salt, out); });
}

template <void (*test)(const Operands&, u32, Signature&)>
void two_passes(OperandRow row, uint32_t /*salt*/, AnswerRow signatures) {
  each_lane(signatures, [&](u32 lane, Signature& out) { test(row[lane], 2, out); });
}

void nothing_changed(OperandRow /*row*/, uint32_t /*salt*/, AnswerRow signatures) {
  std::ranges::fill(signatures, 0);
}

/// Of warp_operations() in kernels/units_lanes.cuh.
void warp_answer(OperandRow row, uint32_t /*salt*/, AnswerRow signatures) {
  u32 less = 0;
  u32 any = 0;
  u32 parity = 0;
  u32 sum = 0;
  u32 most = 0;
  std::array<u32, 4> alike{};
  for (u32 lane = 0; lane < unit_lanes; ++lane) {
    const auto& word = row[lane].word;
    less |= word[0] < word[1] ? 1U << lane : 0;
    any |= word[2] % unit_lanes == 0 ? 1 : 0;
    parity ^= word[3];
    sum += word[0];
    most = std::max(most, word[1]);
    alike.at(word[0] % 4) |= 1U << lane;
  }
  each_lane(signatures, [&](u32 lane, Signature& out) {
    const auto& word = row[lane].word;
    const u32 below = lane + 3 < unit_lanes ? lane + 3 : lane;
    for (const u32 result : {row[word[1] % unit_lanes].word[0], row[lane ^ 21U].word[1], row[below].word[2],
                             less, any, parity, sum, most, alike.at(word[0] % 4)})
      out.add(result);
  });
}

/// Of atomic_operations() in kernels/units_memory.cuh.
void atomics_answer(OperandRow row, uint32_t /*salt*/, AnswerRow signatures) {
  u64 wide_sum = 0;
  u32 sum = 0;
  u32 least = ~0U;
  u32 most = 0;
  u32 parity = 0;
  u32 any = 0;
  u32 small_sum = 0;
  for (const Operands& in : row) {
    wide_sum += in.pair(0);
    sum += in.word[0];
    least = std::min(least, in.word[1]);
    most = std::max(most, in.word[2]);
    parity ^= in.word[3];
    any |= 1U << (in.word[3] % 32);
    small_sum += in.word[0] % 65536;
  }
  each_lane(signatures, [&](u32 lane, Signature& out) {
    const auto& word = row[lane].word;
    const u32 swapped = word[2] % 2 == 0 ? word[3] : word[1];
    for (const u32 result : {row[lane ^ 1U].word[0], word[1], swapped}) out.add(result);
    out.add_wide(wide_sum);
    for (const u32 result :
         {sum, least, most, parity, any, CpuMath::bits(static_cast<float>(small_sum)), swapped + word[2]})
      out.add(result);
  });
}

/// Twice the product of A and B, laid out over the lanes as the PTX manual says for mma.m16n8k32.
void int8_answer(OperandRow row, uint32_t /*salt*/, AnswerRow signatures) {
  const auto element = [&](u32 line, u32 column) {
    u32 sum = 0;
    for (u32 quarter = 0; quarter < 8; ++quarter) {
      const u32 half = quarter / 4;
      const u32 a = row[(line % 8 * 4) + (quarter % 4)].word[(line / 8) + (2 * half)];
      const u32 b = row[(column / 8 * 16) + (half * 8) + (column % 8)].word[4 + (quarter % 4)];
      sum = CpuMath::dot_bytes(a, b, sum);
    }
    return 2 * sum;
  };
  each_lane(signatures, [&](u32 lane, Signature& out) {
    for (u32 i = 0; i < 8; ++i)
      out.add(element((lane / 4) + (i % 4 / 2 * 8), (i / 4 * 8) + (lane % 4 * 2) + (i % 2)));
  });
}

using Shape = TestShape;
using Kind = OperandKind;
constexpr std::nullptr_t by_vote = nullptr;

// Each unit gets at least ten million results from each SM, so that a fault that strikes one in a million
// shows.
constexpr auto all_unit_tests = std::to_array<UnitTest>({
    {"fp64", "unit_fp64_stream", Shape::stream, Kind::finite_fp64, salted_answer<fp64_stream<CpuMath>>},
    {"fp64", "unit_fp64", Shape::lane, Kind::fp64, lane_answer<fp64_operations<CpuMath>>},
    {"fp32", "unit_fp32_stream", Shape::stream, Kind::finite_fp32, salted_answer<fp32_stream<CpuMath>>},
    {"fp32", "unit_fp32", Shape::lane, Kind::fp32, lane_answer<fp32_operations<CpuMath>>},
    {"fp16", "unit_fp16", Shape::lane, Kind::fp16, lane_answer<packed_operations<CpuMath, Fp16>>},
    {"bf16", "unit_bf16", Shape::lane, Kind::bf16, lane_answer<packed_operations<CpuMath, Bf16>>},
    {"conversion", "unit_conversion", Shape::lane, Kind::fp32, lane_answer<conversions<CpuMath>>},
    {"conversion", "unit_native_conversion", Shape::lane, Kind::fp32, by_vote},
    {"special", "unit_special", Shape::lane, Kind::fp32, by_vote},
    {"integer", "unit_integer", Shape::lane, Kind::integer, salted_answer<integer_operations<CpuMath>>},
    {"tensor-fp64", "unit_mma_fp64", Shape::warp, Kind::fp64, by_vote},
    {"tensor-tf32", "unit_mma_tf32", Shape::warp, Kind::fp32, by_vote},
    {"tensor-tf32", "unit_wgmma_tf32", Shape::warp, Kind::fp32, by_vote},
    {"tensor-fp16", "unit_mma_fp16", Shape::warp, Kind::fp16, by_vote},
    {"tensor-fp16", "unit_wgmma_fp16", Shape::warp, Kind::fp16, by_vote},
    {"tensor-bf16", "unit_mma_bf16", Shape::warp, Kind::bf16, by_vote},
    {"tensor-bf16", "unit_wgmma_bf16", Shape::warp, Kind::bf16, by_vote},
    {"tensor-fp8", "unit_mma_fp8", Shape::warp, Kind::fp8, by_vote},
    {"tensor-fp8", "unit_wgmma_fp8", Shape::warp, Kind::fp8, by_vote},
    {"tensor-int8", "unit_mma_int8", Shape::warp, Kind::integer, int8_answer},
    {"tensor-int8", "unit_wgmma_int8", Shape::warp, Kind::integer, int8_answer},
    {"tensor-int8", "unit_mfma_int8", Shape::warp, Kind::integer, by_vote},
    {"warp", "unit_warp", Shape::warp, Kind::integer, warp_answer},
    {"shared-atomics", "unit_shared_atomics", Shape::warp, Kind::integer, atomics_answer, operand_rows, 1},
    {"global-atomics", "unit_global_atomics", Shape::warp, Kind::integer, atomics_answer, operand_rows, 1},
    {"registers", "unit_registers", Shape::registers, Kind::integer,
     two_passes<hold_registers<held_registers>>, 32, 8},
    {"registers", "unit_predicates", Shape::lane, Kind::integer, two_passes<hold_conditions>, 128},
    {"shared-memory", "unit_shared_memory", Shape::shared_memory, Kind::integer, nothing_changed, 128},
    {"l1", "unit_l1", Shape::cache, Kind::integer, nothing_changed, 64, 2},
    {"l1", "unit_stack", Shape::cache, Kind::integer, nothing_changed, 16, 2},
    {"l2", "unit_l2", Shape::cache, Kind::integer, nothing_changed, 64, 2},
    {"async-copy", "unit_async_copy", Shape::memory, Kind::integer, nothing_changed, 256},
    {"bulk-copy", "unit_bulk_copy", Shape::memory, Kind::integer, nothing_changed, 256},
    {"bulk-copy", "unit_tensor_copy", Shape::memory, Kind::integer, nothing_changed, 256},
});

}  // namespace

std::span<const UnitTest> unit_tests() { return all_unit_tests; }

UnitTables make_unit_tables(uint32_t seed) {
  UnitTables tables{.seed = seed,
                    .answers = std::vector<uint32_t>(all_unit_tests.size() * places_in_a_table)};
  tables.operands.reserve(operand_kinds * places_in_a_table);
  for (size_t kind = 0; kind < operand_kinds; ++kind) {
    const std::vector<Operands> table = make_operands(static_cast<OperandKind>(kind), seed);
    tables.operands.insert(tables.operands.end(), table.begin(), table.end());
  }
  for (size_t index = 0; index < all_unit_tests.size(); ++index) {
    const UnitTest& test = all_unit_tests.at(index);
    const Operands* operands = &tables.operands[static_cast<size_t>(test.operands) * places_in_a_table];
    uint32_t* answers = &tables.answers[index * places_in_a_table];
    for (uint32_t row = 0; row < test.rows && test.answer != by_vote; ++row) {
      const size_t first = size_t{row} * unit_lanes;
      test.answer(OperandRow(operands + first, unit_lanes), scramble(seed, row),
                  AnswerRow(answers + first, unit_lanes));
    }
  }
  return tables;
}

}  // namespace muster::probe
