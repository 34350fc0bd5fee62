// What the host and the tests of the execution units agree on. Compiled by both the host compiler and NVRTC.
//
// A test is a function from one lane's operands to many results, which are folded into one signature. Every
// warp of every SM works through the same table of operands, a row at a time, and compares each signature
// with a table of answers.
#pragma once

#include "abi.h"

namespace muster::kernels {

constexpr u32 unit_lanes = 32;
/// The parts of an SM that each have their own scheduler, registers and arithmetic units.
constexpr u32 sm_partitions = 4;
constexpr u32 unit_threads = 1024;
/// So few threads may each have 255 registers, and then fill the register file.
constexpr u32 register_test_threads = 256;
/// No SM holds more blocks than this at once, so a launch of that many for each SM reaches all of them.
constexpr u32 unit_blocks_per_sm = 2;
/// Global memory that each block has to itself.
constexpr u32 unit_scratch_bytes = 256 * 1024;

/// Eight words, four doubles, or as many narrower numbers as fit.
struct alignas(16) Operands {
  u32 word[8];

  constexpr u64 pair(u32 i) const { return word[2 * i] | u64{word[(2 * i) + 1]} << 32; }
};

/// One wrong result always changes it.
struct Signature {
  /// An injected error, which enters the first result.
  u32 flip = 0;
  u32 value = 0;
  u32 results = 0;

  constexpr void add(u32 result) {
    value = (value << 5 | value >> 27) + (result ^ flip);
    flip = 0;
    ++results;
  }
  constexpr void add_wide(u64 result) {
    add(static_cast<u32>(result));
    add(static_cast<u32>(result >> 32));
    --results;
  }
  /// Takes one instruction, so that most of a test's time can go to the unit under test.
  constexpr void add_quickly(u32 first, u32 second, u32 count) {
    value += (first ^ flip) + second;
    flip = 0;
    results += count;
  }
};

/// What one SM did in one test.
struct SmRecord {
  u64 results;
  u32 warps[sm_partitions];
  u32 wrong[sm_partitions];
  u32 injected;
  /// The first wrong signature: its place in the tables, plus one.
  u32 place;
  u32 found;
  u32 expected;
};

struct UnitLedger {
  SmRecord sms[most_sms];
};

struct UnitArgs {
  /// Describes `scratch` as a matrix, on GPUs with a tensor copy engine.
  TensorMap scratch_map;
  /// Operands[rows][unit_lanes].
  u64 operands;
  /// u32[rows][unit_lanes]. If `recording`, each block writes a table of its own there instead.
  u64 answers;
  u64 scratch;
  u64 ledger;
  u32 rows;
  u32 rounds;
  u32 recording;
  u32 seed;
  u32 shared_bytes;
  /// Always 2, which the compiler does not know.
  u32 two;
  int inject_sm;
  /// One result in this many goes wrong on that SM. Zero means a single one.
  u32 inject_one_in;
};

/// The answer that most of `voters` recorded tables give at each place.
struct ElectionArgs {
  u64 tables;
  u64 answers;
  u32 places;
  u32 voters;
};

}  // namespace muster::kernels
