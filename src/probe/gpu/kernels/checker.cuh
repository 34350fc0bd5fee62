// How both GEMM kernels share out tiles, and check or record what they computed.
#pragma once

#include "abi.h"

namespace muster::kernels {

__device__ inline u32 sm_id() {
#ifdef __HIP__
  const u32 id = compute_unit();
#else
  u32 id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
#endif
  return id % most_sms;
}

#if __CUDA_ARCH__ >= 900
__device__ inline void await_barrier(u32 barrier, u32 phase) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(barrier),
      "r"(phase)
      : "memory");
}
#endif

struct Corner {
  u32 row;
  u32 column;
};

/// Where the `work`th tile of a launch lies. Each round visits every tile once, starting one further on, so
/// a tile moves from SM to SM. Tiles in flight together form a squarish patch, which the L2 cache can serve.
template <u32 rows>
__device__ inline Corner tile_corner(u32 work, u32 rotation) {
  constexpr u32 across = gemm_size / tile_columns;
  constexpr u32 tiles = gemm_size / rows * across;
  constexpr u32 band_height = 2048 / rows;
  const u32 tile = (work + work / tiles + rotation) % tiles;
  const u32 band = tile / (band_height * across);
  const u32 step = tile / band_height % across;
  return {(band * band_height + tile % band_height) * rows,
          (band % 2 == 0 ? step : across - 1 - step) * tile_columns};
}

__device__ inline void note_wrong(GemmLedger* ledger, u32 sm, u32 count, u32 index, u32 found, u32 expected) {
  atomicAdd(&ledger->wrong[sm], u64{count});
  if (atomicExch(&ledger->claimed, 1) != 0) return;
  ledger->index = index;
  ledger->found = found;
  ledger->expected = expected;
}

constexpr int values_per_checksum = strip_elements / 32;

/// Of one lane's share of a strip. Each value has an odd weight of its own and the sum has 64 bits, so one
/// wrong value always changes it, and several cancel about once in four billion times.
template <typename Bits>
__device__ __forceinline__ u64 checksum(const Bits& bits) {
  u64 sum = 0;
#pragma unroll
  for (int i = 0; i < values_per_checksum; ++i) sum += u64{bits(i)} * (scramble(1, i) | 1U);
  return sum;
}

/// What a lane's `count` accumulators should add up to. Reading these takes a sixteenth of the traffic that
/// the expected result would, and at the power limit that traffic costs speed.
template <int count>
struct Checksums {
  u64 of_strip[count / values_per_checksum];

  __device__ __forceinline__ Checksums(const GemmArgs& args, u32 row, u32 column) {
    const u64* first =
        reinterpret_cast<const u64*>(args.checksums) + result_index(row, column) / strip_elements * 32;
#pragma unroll
    for (int i = 0; i < count / values_per_checksum; ++i) of_strip[i] = first[i * 32 + threadIdx.x % 32];
  }
};

/// Takes a warp's accumulators for 16 rows and `count / 2` columns. Checks every bit of them, or records them
/// if there is no expected result yet.
template <int count>
__device__ __forceinline__ void settle(const float (&sums)[count], const Checksums<count>& checksums,
                                       const GemmArgs& args, u32 row, u32 column) {
  auto* ledger = reinterpret_cast<GemmLedger*>(args.ledger);
  const u32 lane = threadIdx.x % 32;
  const u32 start = result_index(row, column);
  uint4* result = reinterpret_cast<uint4*>(args.result) + start / 4 + lane;
  // An injected error enters here, upstream of everything that checks or records.
  const u32 flip =
      static_cast<int>(sm_id()) == args.inject_sm && lane == 0 && atomicExch(&ledger->injected, 1) == 0;
  const auto bits = [&](int i) { return __float_as_uint(sums[i]) ^ (i == 0 ? flip : 0); };

  if (args.owners != 0) {
#pragma unroll
    for (int i = 0; i < count; i += 4)
      result[i * 8] = make_uint4(bits(i), bits(i + 1), bits(i + 2), bits(i + 3));
    if (lane < count / 32) reinterpret_cast<u32*>(args.owners)[start / strip_elements + lane] = sm_id();
    return;
  }

  u64 difference = 0;
#pragma unroll
  for (int strip = 0; strip < count / values_per_checksum; ++strip) {
    difference |=
        checksums.of_strip[strip] ^ checksum([&](int i) { return bits(strip * values_per_checksum + i); });
  }
  if (difference == 0) return;

  // If every value is right, the error was in the checksum, which still counts.
  u32 wrong = 0;
  u32 offset = 0;
  u32 found = bits(0);
  u32 wanted = bits(0);
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const u32 expected = reinterpret_cast<volatile u32*>(result)[i / 4 * 128 + i % 4];
    if (bits(i) == expected) continue;
    ++wrong;
    offset = i / 4 * 128 + i % 4;
    found = bits(i);
    wanted = expected;
  }
  note_wrong(ledger, sm_id(), max(wrong, 1U), start + lane * 4 + offset, found, wanted);
}

__device__ inline void count_strips(const GemmArgs& args, u32 strips) {
  if (threadIdx.x % 32 == 0)
    atomicAdd(&reinterpret_cast<GemmLedger*>(args.ledger)->strips[sm_id()], u64{strips});
}

}  // namespace muster::kernels
