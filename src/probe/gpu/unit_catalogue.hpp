// Every test of a GPU's units, and the answers that the CPU has for them.
#pragma once

#include <span>
#include <string_view>

#include "probe/gpu/unit_operands.hpp"

namespace muster::probe {

using OperandRow = std::span<const kernels::Operands, kernels::unit_lanes>;
using AnswerRow = std::span<uint32_t, kernels::unit_lanes>;

enum class TestShape : uint8_t {
  /// Each lane works on its own operands.
  lane,
  /// The same, at a rate that is worth reporting.
  stream,
  /// The same, in few threads with many registers.
  registers,
  /// A result depends on the whole row.
  warp,
  /// It makes its own data, and its signature is the bits that came back changed.
  memory,
  /// The same, in all the shared memory that a block may have.
  shared_memory,
  /// The same, with all of that left to the cache.
  cache,
};

struct UnitTest {
  /// One of `gpu_unit_names`.
  std::string_view unit;
  const char* kernel;
  TestShape shape;
  OperandKind operands;
  /// Null where no standard defines the answer, so that the SMs vote on it.
  void (*answer)(OperandRow row, uint32_t salt, AnswerRow signatures);
  uint32_t rows = operand_rows;
  /// Four take every lane through all the operands.
  uint32_t rounds = 4;
};

std::span<const UnitTest> unit_tests();

inline constexpr size_t places_in_a_table = size_t{operand_rows} * kernels::unit_lanes;

struct UnitTables {
  uint32_t seed = 0;
  /// A table for each OperandKind.
  std::vector<kernels::Operands> operands;
  /// A table for each test.
  std::vector<uint32_t> answers;
};

UnitTables make_unit_tables(uint32_t seed);

}  // namespace muster::probe
