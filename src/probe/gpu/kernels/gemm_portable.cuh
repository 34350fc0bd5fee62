// The bf16 GEMM for every other GPU: mma.sync where the tensor cores take bf16 (Ampere on), else plain FMA.
// A persistent block of 8 warps computes a tile, 64 by 64 each, through two buffers of shared memory.
#pragma once

#include "checker.cuh"

namespace muster::kernels::portable {

constexpr u32 threads = 256;
/// A step covers 32 of the depth: four 16-byte pieces of each row of A and of B.
constexpr u32 steps = gemm_size / 32;
constexpr u32 pieces = (tile_rows + tile_columns) * 4;
constexpr u32 pieces_per_thread = pieces / threads;
constexpr u32 tiles = gemm_size / tile_rows * (gemm_size / tile_columns);

#if __CUDA_ARCH__ >= 800

__device__ __forceinline__ void mma(float* sums, u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

/// The order of the depth is free as long as A and B agree, so each lane takes one contiguous piece.
__device__ __forceinline__ void multiply(float (&sums)[4][32], const uint4* a, const uint4* b, u32 lane) {
  uint4 rows[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) rows[i] = a[i * 32 + lane];
#pragma unroll
  for (int n = 0; n < 8; ++n) {
    const uint4 column = b[n * 32 + lane];
#pragma unroll
    for (int m = 0; m < 4; ++m) {
      const uint4 upper = rows[2 * m];
      const uint4 lower = rows[2 * m + 1];
      mma(&sums[m][n * 4], upper.x, lower.x, upper.y, lower.y, column.x, column.y);
      mma(&sums[m][n * 4], upper.z, lower.z, upper.w, lower.w, column.z, column.w);
    }
  }
}

#else

/// Gives each lane the same elements as mma.sync would, so that one checker serves both.
__device__ __forceinline__ void multiply(float (&sums)[4][32], const uint4* a, const uint4* b, u32 lane) {
  const auto* left = reinterpret_cast<const unsigned short*>(a) + lane / 4 * 32;
  const auto* right = reinterpret_cast<const unsigned short*>(b) + lane % 4 * 64;
  const auto widen = [](u32 bf16) { return __uint_as_float(bf16 << 16); };
#pragma unroll 1
  for (u32 k = 0; k < 32; ++k) {
#pragma unroll
    for (int m = 0; m < 4; ++m) {
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        sums[m][i] +=
            widen(left[(m * 16 + i % 4 / 2 * 8) * 32 + k]) * widen(right[(i / 4 * 8 + i % 2) * 32 + k]);
      }
    }
  }
}

#endif

extern "C" __global__ void __launch_bounds__(threads, 1) gemm_portable(const GemmArgs args) {
  __shared__ uint4 shared[2][pieces];
  const u32 warp_row = threadIdx.x / 128 * 64;
  const u32 warp_column = threadIdx.x / 32 % 4 * 64;
  u32 strips = 0;
  for (u32 work = blockIdx.x; work < args.rounds * tiles; work += gridDim.x) {
    const Corner corner = tile_corner<tile_rows>(work, args.rotation);
    constexpr u32 row_pieces = gemm_size / 8;
    const u32 own = threadIdx.x / 4 * row_pieces + threadIdx.x % 4;
    const uint4* a = reinterpret_cast<const uint4*>(args.a) + corner.row * row_pieces + own;
    const uint4* b = reinterpret_cast<const uint4*>(args.b) + corner.column * row_pieces + own;
    uint4 next[pieces_per_thread];
    const auto load = [&](u32 step) {
#pragma unroll
      for (u32 i = 0; i < pieces_per_thread; ++i) {
        next[i] = (i < 2 ? a + i * 64 * row_pieces : b + (i - 2) * 64 * row_pieces)[step * 4];
      }
    };

    float sums[4][32] = {};
    load(0);
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step) {
      uint4* buffer = shared[step % 2];
#pragma unroll
      for (u32 i = 0; i < pieces_per_thread; ++i) buffer[i * threads + threadIdx.x] = next[i];
      __syncthreads();
      if (step + 1 < steps) load(step + 1);
      multiply(sums, buffer + warp_row * 4, buffer + (tile_rows + warp_column) * 4, threadIdx.x % 32);
    }
#pragma unroll
    for (u32 m = 0; m < 4; ++m) {
      const u32 row = corner.row + warp_row + m * 16;
      const u32 column = corner.column + warp_column;
      settle(sums[m], Checksums<32>(args, row, column), args, row, column);
    }
    strips += 4;
  }
  count_strips(args, strips);
}

}  // namespace muster::kernels::portable
