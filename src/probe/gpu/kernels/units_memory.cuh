// The tests of the memories inside a GPU, of atomic operations, and of the copies that run beside the
// threads.
#pragma once

#include "unit_runner.cuh"

namespace muster::kernels {

/// Differs with each place, block and row, and is inverted in every second round.
__device__ inline uint4 piece_at(const Step& step, u32 index) {
  const u32 word = scramble(step.salt() + blockIdx.x, index);
  const u32 inverse = 0U - step.round % 2;
  return make_uint4(word ^ inverse, (word * 0x85EBCA6BU) ^ inverse, (word * 0xC2B2AE35U) ^ inverse,
                    ~word ^ inverse);
}

/// Counts four results. The signature of a test of memory is the bits that came back changed, so zero.
__device__ inline void add_difference(Signature& out, const uint4& found, const uint4& wanted) {
  out.value |=
      (found.x ^ out.flip ^ wanted.x) | (found.y ^ wanted.y) | (found.z ^ wanted.z) | (found.w ^ wanted.w);
  out.flip = 0;
  out.results += 4;
}

/// The block fills a memory, and each thread reads back what another warp wrote.
template <typename Load>
__device__ __forceinline__ void fill_and_read(uint4* memory, u32 bytes, u32 reads, const Step& step,
                                              Signature& out, const Load& load) {
  const u32 pieces = bytes / 16;
  __syncthreads();
  for (u32 i = threadIdx.x; i < pieces; i += unit_threads) memory[i] = piece_at(step, i);
  __syncthreads();
  for (u32 read = 0; read < reads; ++read) {
    for (u32 i = unit_threads - 1 - threadIdx.x; i < pieces; i += unit_threads)
      add_difference(out, load(memory + i), piece_at(step, i));
  }
}

MUSTER_UNIT_TEST(unit_shared_memory, unit_threads, true,
                 fill_and_read(reinterpret_cast<uint4*>(unit_shared), step.args.shared_bytes, 1, step, out,
                               [](const uint4* from) { return *from; }))

// The first read fills the cache, and the second is answered from it.
MUSTER_UNIT_TEST(unit_l1, unit_threads, true,
                 fill_and_read(reinterpret_cast<uint4*>(step.scratch()), unit_scratch_bytes / 2,
                               step.args.two, step, out,
                               [](const uint4* from) { return GpuMath::load<true>(from); }))

MUSTER_UNIT_TEST(unit_l2, unit_threads, true,
                 fill_and_read(reinterpret_cast<uint4*>(step.scratch()), unit_scratch_bytes, 1, step, out,
                               [](const uint4* from) { return GpuMath::load<false>(from); }))

/// A thread's stack, to which registers are spilled, lies in L1 too.
__device__ __forceinline__ void use_stack(const Operands& in, Signature& out) {
  constexpr u32 size = 32;
  volatile u32 stack[size];
  for (u32 i = 0; i < size; ++i) stack[(i + in.word[0]) % size] = in.word[1] * (2 * i + 1);
  for (u32 i = 0; i < size; i += 4) {
    const auto found = [&](u32 j) { return stack[(i + j + in.word[0]) % size]; };
    const auto wanted = [&](u32 j) { return in.word[1] * (2 * (i + j) + 1); };
    add_difference(out, make_uint4(found(0), found(1), found(2), found(3)),
                   make_uint4(wanted(0), wanted(1), wanted(2), wanted(3)));
  }
}

MUSTER_UNIT_TEST(unit_stack, unit_threads, true, use_stack(in, out))

/// All lanes of a warp contend for these.
struct AtomicCells {
  u64 wide_sum;
  u32 sum;
  u32 least;
  u32 most;
  u32 parity;
  u32 any;
  float real_sum;
  u32 own[unit_lanes];
};

/// atomics_answer() in unit_answers.cpp gives the same results in the same order.
__device__ __forceinline__ void atomic_operations(unsigned char* memory, const Operands& in, Signature& out) {
  const u32 lane = threadIdx.x % unit_lanes;
  AtomicCells& cells = reinterpret_cast<AtomicCells*>(memory)[threadIdx.x / unit_lanes];
  const volatile AtomicCells& settled = cells;
  __syncthreads();
  if (lane == 0) {
    cells.wide_sum = cells.sum = cells.most = cells.parity = cells.any = 0;
    cells.least = ~0U;
    cells.real_sum = 0;
  }
  cells.own[lane] = in.word[0];
  __syncthreads();
  // Each lane takes its neighbour's cell, so that the compiler cannot know what is there.
  u32* other = &cells.own[lane ^ 1];
  out.add(atomicExch(other, in.word[1]));
  out.add(atomicCAS(other, in.word[1] ^ (in.word[2] & 1), in.word[3]));
  out.add(atomicAdd(other, in.word[2]));
  atomicAdd(&cells.wide_sum, in.pair(0));
  atomicAdd(&cells.sum, in.word[0]);
  atomicMin(&cells.least, in.word[1]);
  atomicMax(&cells.most, in.word[2]);
  atomicXor(&cells.parity, in.word[3]);
  atomicOr(&cells.any, 1U << in.word[3] % 32);
  // Whole numbers this small have one sum in any order.
  atomicAdd(&cells.real_sum, static_cast<float>(in.word[0] % 65536));
  __threadfence();
  __syncthreads();
  out.add_wide(settled.wide_sum);
  const u32 results[] = {settled.sum,          settled.least, settled.most,
                         settled.parity,       settled.any,   __float_as_uint(settled.real_sum),
                         settled.own[lane ^ 1]};
  for (const u32 result : results) out.add(result);
}

MUSTER_UNIT_TEST(unit_shared_atomics, unit_threads, true, atomic_operations(unit_shared, in, out))
MUSTER_UNIT_TEST(unit_global_atomics, unit_threads, true, atomic_operations(step.scratch(), in, out))

#if __CUDA_ARCH__ >= 800

__device__ inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

/// From global to shared memory, which is the only way that cp.async goes.
__device__ __forceinline__ void copy_asynchronously(const Step& step, Signature& out) {
  auto* source = reinterpret_cast<uint4*>(step.scratch());
  auto* target = reinterpret_cast<uint4*>(unit_shared);
  const u32 own = threadIdx.x;
  __syncthreads();
  source[own] = piece_at(step, own);
  source[own + unit_threads] = piece_at(step, own + unit_threads);
  __syncthreads();
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16;\n"
      "cp.async.ca.shared.global [%2], [%3], 16;\n"
      "cp.async.wait_all;" ::"r"(shared_address(target + own)),
      "l"(source + own), "r"(shared_address(target + own + unit_threads)), "l"(source + own + unit_threads)
      : "memory");
  __syncthreads();
  for (u32 i = unit_threads - 1 - own; i < 2 * unit_threads; i += unit_threads)
    add_difference(out, target[i], piece_at(step, i));
}

MUSTER_UNIT_TEST(unit_async_copy, unit_threads, true, copy_asynchronously(step, out))

#endif

#if __CUDA_ARCH__ >= 900

/// A tile goes out to global memory, is added to itself there, and comes back: as a plain run of bytes, or as
/// a box of a matrix.
template <bool as_tensor>
__device__ __forceinline__ void copy_in_bulk(const Step& step, Signature& out) {
  constexpr u32 bytes = unit_threads * 16;
  static_assert(bytes == tile_rows * hopper_depth * 2);
  auto* tiles = reinterpret_cast<uint4*>(unit_shared);
  const u32 sent = shared_address(tiles);
  const u32 received = sent + bytes;
  const u32 barrier = received + bytes;
  // Pairs of normal bf16 numbers, which double when one is added to their exponents.
  const auto numbers = [&](u32 index, u32 plus) {
    const uint4 piece = piece_at(step, index);
    const auto normal = [&](u32 word) { return ((word & 0xBEFFBEFFU) | 0x02000200U) + plus; };
    return make_uint4(normal(piece.x), normal(piece.y), normal(piece.z), normal(piece.w));
  };
  const u32 turn = step.round * step.args.rows + step.row;
  if (turn == 0 && threadIdx.x == 0)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
  tiles[threadIdx.x] = numbers(threadIdx.x, 0);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
#define MUSTER_AWAIT_BULK "cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;\n"
    if (as_tensor) {
      constexpr u32 across = gemm_size / hopper_depth;
      asm volatile(
          "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n" MUSTER_AWAIT_BULK
          "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1, %2}], "
          "[%3];\n" MUSTER_AWAIT_BULK
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%4], [%0, {%1, %2}], "
          "[%5];" ::"l"(&step.args.scratch_map),
          "r"(blockIdx.x % across * hopper_depth), "r"(blockIdx.x / across * tile_rows), "r"(sent),
          "r"(received), "r"(barrier)
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;\n" MUSTER_AWAIT_BULK
          "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.bf16 [%0], [%1], "
          "%2;\n" MUSTER_AWAIT_BULK
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%3], [%0], %2, [%4];" ::"l"(
              step.scratch()),
          "r"(sent), "n"(bytes), "r"(received), "r"(barrier)
          : "memory");
    }
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "n"(bytes)
                 : "memory");
  }
  await_barrier(barrier, turn % 2);
  const u32 other = unit_threads - 1 - threadIdx.x;
  add_difference(out, tiles[unit_threads + other], numbers(other, 0x00800080));
}

MUSTER_UNIT_TEST(unit_bulk_copy, unit_threads, true, copy_in_bulk<false>(step, out))
MUSTER_UNIT_TEST(unit_tensor_copy, unit_threads, true, copy_in_bulk<true>(step, out))

#endif

}  // namespace muster::kernels
