// The bf16 GEMM for Hopper: the copy engine (TMA) feeds wgmma through a ring of shared-memory stages.
//
// Blocks are persistent and come in clusters of two, which compute two tiles of the same columns; each
// fetches half of B for both. In a block, one warpgroup fetches and two multiply 64 rows each.
#pragma once

#include "checker.cuh"

namespace muster::kernels::hopper {

constexpr u32 half_bytes = tile_rows * hopper_depth * 2;
constexpr u32 steps = gemm_size / hopper_depth;
constexpr u32 cluster_rows = 2 * tile_rows;
constexpr u32 cluster_tiles = gemm_size / cluster_rows * (gemm_size / tile_columns);

/// Shared-memory addresses of one stage: A, then the two halves of B, and its two barriers.
struct Ring {
  u32 base;
  u32 stage = 0;
  u32 phase = 0;

  __device__ u32 a() const { return base + stage * hopper_stage_bytes; }
  __device__ u32 b() const { return a() + half_bytes; }
  __device__ u32 full() const { return base + hopper_stages * hopper_stage_bytes + stage * 16; }
  __device__ u32 empty() const { return full() + 8; }
  __device__ void advance() {
    stage = (stage + 1) % hopper_stages;
    phase ^= stage == 0;
  }
};

/// Tells both blocks of the cluster that this warpgroup has finished with a stage.
__device__ inline void release(u32 barrier) {
  const u32 block = threadIdx.x % 128;
  if (block >= 2) return;
  asm volatile(
      "{ .reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
      "r"(block)
      : "memory");
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

/// A matrix in shared memory with rows of 128 swizzled bytes, so that groups of 8 rows lie 1,024 apart.
__device__ inline u64 descriptor(u32 address) {
  return (address & 0x3FFFF) >> 4 | u64{1} << 16 | u64{1024 >> 4} << 32 | u64{1} << 62;
}

#define MUSTER_SUMS4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define MUSTER_SUMS16(i) MUSTER_SUMS4(i), MUSTER_SUMS4((i) + 4), MUSTER_SUMS4((i) + 8), MUSTER_SUMS4((i) + 12)
#define MUSTER_SUMS64(i) \
  MUSTER_SUMS16(i), MUSTER_SUMS16((i) + 16), MUSTER_SUMS16((i) + 32), MUSTER_SUMS16((i) + 48)

__device__ __forceinline__ void multiply(float (&sums)[128], u64 a, u64 b, u32 accumulate) {
  asm volatile(
      "{ .reg .pred keep; setp.ne.b32 keep, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
      "}, %128, %129, keep, 1, 1, 0, 0; }"
      : MUSTER_SUMS64(0), MUSTER_SUMS64(64)
      : "l"(a), "l"(b), "r"(accumulate));
}

/// This block's tile. The two blocks swap halves each round, so that a tile visits both.
__device__ inline Corner corner_of(u32 work, const GemmArgs& args) {
  Corner corner = tile_corner<cluster_rows>(work, args.rotation);
  corner.row += (blockIdx.x + work / cluster_tiles) % 2 * tile_rows;
  return corner;
}

__device__ __forceinline__ void fetch(const HopperGemmArgs& args, Ring ring) {
  const u32 rank = blockIdx.x % 2;
  for (u32 work = blockIdx.x / 2; work < args.gemm.rounds * cluster_tiles; work += gridDim.x / 2) {
    const Corner corner = corner_of(work, args.gemm);
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      await_barrier(ring.empty(), ring.phase ^ 1);
      asm volatile(
          "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%2], [%3, {%4, %5}], "
          "[%0];\n"
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
          " [%6], [%7, {%4, %8}], [%0], %9;" ::"r"(ring.full()),
          "n"(hopper_stage_bytes), "r"(ring.a()), "l"(&args.a), "r"(step * hopper_depth), "r"(corner.row),
          "r"(ring.b() + rank * half_bytes), "l"(&args.b), "r"(corner.column + rank * tile_rows),
          "h"(static_cast<unsigned short>(3))
          : "memory");
    }
  }
}

__device__ __forceinline__ void compute(const GemmArgs& args, Ring ring) {
  const u32 warp = threadIdx.x / 32 - 4;
  float sums[128] = {};
  u32 strips = 0;
  for (u32 work = blockIdx.x / 2; work < args.rounds * cluster_tiles; work += gridDim.x / 2) {
    const Corner corner = corner_of(work, args);
    // Fetched now, so that the tensor cores need not wait for them afterwards.
    const Checksums<128> wanted(args, corner.row + warp * 16, corner.column);
    u32 previous = 0;
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      await_barrier(ring.full(), ring.phase);
      const u64 a = descriptor(ring.a() + warp / 4 * (half_bytes / 2));
      const u64 b = descriptor(ring.b());
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (u32 k = 0; k < hopper_depth / 16; ++k) multiply(sums, a + k * 2, b + k * 2, step + k);
      // One step stays in flight while the stage of the one before is handed back.
      asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (step != 0) release(previous);
      previous = ring.empty();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // Keeps the compiler from reading the sums any earlier.
#pragma unroll
    for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
    release(previous);

    settle(sums, wanted, args, corner.row + warp * 16, corner.column);
    strips += 16 * tile_columns / strip_elements;
  }
  count_strips(args, strips);
}

extern "C" __global__ void __launch_bounds__(hopper_threads, 1) __cluster_dims__(2, 1, 1)
    gemm_wgmma(const __grid_constant__ HopperGemmArgs args) {
  extern __shared__ unsigned char shared[];
  const Ring ring{(static_cast<u32>(__cvta_generic_to_shared(shared)) + 1023) & ~1023U};
  if (threadIdx.x < hopper_stages) {
    const Ring own{ring.base, threadIdx.x};
    // A stage is free once two warpgroups in each of two blocks have released it.
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1;\n"
        "mbarrier.init.shared::cta.b64 [%1], 4;\n"
        "fence.mbarrier_init.release.cluster;" ::"r"(own.full()),
        "r"(own.empty())
        : "memory");
  }
  sync_cluster();

  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 0) fetch(args, ring);
    __syncwarp();
    // Neither block may leave while the other can still signal its barriers.
    sync_cluster();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    compute(args.gemm, ring);
    sync_cluster();
  }
}

}  // namespace muster::kernels::hopper
