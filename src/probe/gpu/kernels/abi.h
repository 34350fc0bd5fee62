// What the host and the GPU kernels agree on. Each kernel takes one of these structures by value.
// Compiled by both the host compiler and NVRTC, so it includes nothing.
#pragma once

namespace muster::kernels {

using u32 = unsigned int;
using u64 = unsigned long long;

/// The 64-bit word at index i is (i * multiplier) ^ constant, the constant rotated by i if it walks.
struct Pattern {
  u64 multiplier;
  u64 constant;
  u32 walks;
};

constexpr u64 pattern_word(const Pattern& pattern, u64 index) {
  const u32 shift = pattern.walks != 0 ? static_cast<u32>(index) & 63U : 0;
  return (index * pattern.multiplier) ^
         (pattern.constant << shift | pattern.constant >> ((64 - shift) & 63U));
}

struct MemoryLedger {
  u64 wrong;
  /// Blocks that ran, sampled one in `memory_sample`: a kernel that did nothing must not pass.
  u64 blocks;
  /// The first wrong word that any thread reported.
  u64 index;
  u64 found;
  u64 expected;
};

constexpr u32 memory_threads = 256;
/// Regions are whole multiples of what a block covers.
constexpr u32 memory_block_bytes = 16384;
constexpr u32 memory_sample = 64;

struct MemoryArgs {
  u64 base;
  u64 first_index;
  u64 ledger;
  Pattern pattern;
};

/// The product is C = A * transpose(B), all three square, with A and B stored by rows.
constexpr u32 gemm_size = 8192;
constexpr u64 gemm_elements = u64{gemm_size} * gemm_size;
constexpr u32 tile_rows = 128;
constexpr u32 tile_columns = 256;
/// Work is counted, and its SM recorded, in strips of 16 rows by 64 columns.
constexpr u32 strip_elements = 1024;
constexpr u32 most_sms = 1024;

/// Where an element of C is stored: in blocks of 16 by 8, in the order in which the tensor cores hand
/// them to the lanes of a warp, so that checking reads 16 contiguous bytes per lane.
constexpr u32 result_index(u32 row, u32 column) {
  const u32 block = (row / 16 * (gemm_size / 8)) + (column / 8);
  const u32 lane = (row % 8 * 4) + (column % 8 / 2);
  return (block * 128) + (lane * 4) + (row % 16 / 8 * 2) + (column % 2);
}
constexpr u32 result_row(u32 index) {
  return (index / 128 / (gemm_size / 8) * 16) + (index % 128 / 16) + (index % 4 / 2 * 8);
}
constexpr u32 result_column(u32 index) {
  return (index / 128 % (gemm_size / 8) * 8) + (index % 16 / 4 * 2) + (index % 2);
}

constexpr u32 scramble(u32 seed, u32 index) {
  u32 x = (index * 0x9E3779B1U) + seed;
  x = (x ^ (x >> 16)) * 0x7FEB352DU;
  x = (x ^ (x >> 15)) * 0x846CA68BU;
  return x ^ (x >> 16);
}

/// From -3 to 3. Sums of 8,192 such products are exact in fp32 in any order, so there is one right answer.
constexpr int whole_number(u32 seed, u32 index) {
  return static_cast<int>((scramble(seed, index) >> 16) * 7 >> 16) - 3;
}

/// The nearest bf16 to an FP32 number, by their bits.
constexpr u32 round_to_bf16(u32 bits) {
  return (bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FFFU : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16;
}

/// Floats that a rank sends or should receive: whole numbers, whose sums over 30,000 ranks are still exact.
struct RankArgs {
  u64 base;
  u64 count;
  /// Each `part` elements come from the next rank, starting with `sender`, and from its `first_index` on.
  u64 part;
  u64 first_index;
  u64 ledger;
  u32 sender;
  /// If not zero, they are instead sums over this many ranks, whose weights add up to `weights`.
  u32 summed;
  u32 weights;
};

constexpr u32 rank_weight(u32 rank) { return (rank % 61) + 1; }

constexpr u32 rank_value(const RankArgs& args, u64 element) {
  const u64 index = args.first_index + (element % args.part);
  const u32 bits = scramble(static_cast<u32>(index >> 32), static_cast<u32>(index));
  const u32 weight =
      args.summed != 0 ? args.weights : rank_weight(args.sender + static_cast<u32>(element / args.part));
  return ((args.summed != 0 ? args.summed : 1) * (bits & 255U)) + (weight * ((bits >> 29) + 1));
}

enum class Encoding : unsigned char { whole_bf16, random_bf16, whole_int8, whole_fp8 };

struct FillArgs {
  u64 matrix;
  u32 seed;
  Encoding encoding;
};

struct GemmLedger {
  u64 strips[most_sms];
  u64 wrong[most_sms];
  /// The first wrong value that any thread reported, as fp32 bits.
  u32 claimed;
  u32 index;
  u32 found;
  u32 expected;
  u32 injected;
};

struct GemmArgs {
  u64 a;
  u64 b;
  /// fp32, by result_index(). Compared with, or written if `owners` is set.
  u64 result;
  /// One u64 for each lane and strip of the result.
  u64 checksums;
  /// Where to record which SM computed each strip; zero when checking.
  u64 owners;
  u64 ledger;
  /// How many whole products to compute.
  u32 rounds;
  /// Shifts which SM gets which tile.
  u32 rotation;
  int inject_sm;
};

struct alignas(128) TensorMap {
  u64 opaque[16];
};

struct HopperGemmArgs {
  TensorMap a;
  TensorMap b;
  GemmArgs gemm;
};

constexpr u32 hopper_threads = 384;
constexpr u32 hopper_stages = 4;
constexpr u32 hopper_depth = 64;
constexpr u32 hopper_stage_bytes = (tile_rows + tile_columns) * hopper_depth * 2;
/// With room to align the stages to 1,024 bytes, and for their barriers.
constexpr u32 hopper_shared_bytes = (hopper_stages * hopper_stage_bytes) + 1024 + 128;

/// Three recordings of one product; the majority replaces the first.
struct VoteArgs {
  u64 results[3];
  u64 owners[3];
  u64 ledger;
};

struct LibraryLedger {
  u32 wrong_products;
  /// The number of the latest of them.
  u32 latest;
};

/// Compares a library's row-major bf16 product with the rounded result.
struct CompareArgs {
  u64 product;
  u64 result;
  u64 ledger;
  /// Counts from one.
  u32 number;
};

}  // namespace muster::kernels
