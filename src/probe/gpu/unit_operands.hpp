// The inputs of the tests of a GPU's units.
#pragma once

#include <cstdint>
#include <vector>

#include "probe/gpu/kernels/unit_abi.h"

namespace muster::probe {

/// The finite kinds have no infinity and no NaN.
enum class OperandKind : uint8_t { fp64, finite_fp64, fp32, finite_fp32, fp16, bf16, fp8, integer };
inline constexpr size_t operand_kinds = 8;
inline constexpr uint32_t operand_rows = 512;

/// `operand_rows` rows of a warp's operands. Rows take turns to hold any bits, special values, denormals,
/// numbers near overflow, numbers near one another, and runs of ones that make carries and ties.
std::vector<kernels::Operands> make_operands(OperandKind kind, uint32_t seed);

}  // namespace muster::probe
