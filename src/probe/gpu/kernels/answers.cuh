// The GEMM's inputs, and the two ways of getting its right answer: integer arithmetic, and a vote.
#pragma once

#include "checker.cuh"

namespace muster::kernels {

/// One thread per element.
extern "C" __global__ void fill_matrix(const FillArgs args) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  const int whole = whole_number(args.seed, index);
  if (args.encoding == Encoding::whole_int8) {
    reinterpret_cast<signed char*>(args.matrix)[index] = static_cast<signed char>(whole);
  } else if (args.encoding == Encoding::whole_fp8) {
    constexpr u32 e4m3_of_0_to_3 = 0x44403800;
    reinterpret_cast<unsigned char*>(args.matrix)[index] =
        (e4m3_of_0_to_3 >> 8 * abs(whole) & 0xFF) | (whole < 0) << 7;
  } else {
    const float uniform = static_cast<int>(scramble(args.seed, index)) / 2147483648.0F;
    const float value = args.encoding == Encoding::random_bf16 ? uniform : whole;
    reinterpret_cast<unsigned short*>(args.matrix)[index] = __float_as_uint(value) >> 16;
  }
}

/// The product of int8 matrices on the integer units, sharing no arithmetic and no input with the tensor
/// cores' kernels. A block of 256 threads computes 128 by 128.
extern "C" __global__ void __launch_bounds__(256) integer_product(const GemmArgs args) {
  __shared__ int left[8][128];
  __shared__ int right[8][128];
  const u32 top = blockIdx.x / (gemm_size / 128) * 128;
  const u32 side = blockIdx.x % (gemm_size / 128) * 128;
  const u32 line = threadIdx.x / 2;
  const u32 half = threadIdx.x % 2;
  const u32 y = threadIdx.x / 16 * 8;
  const u32 x = threadIdx.x % 16;
  int sums[8][8] = {};
  for (u32 step = 0; step < gemm_size / 32; ++step) {
    const auto stage = [&](int (&into)[8][128], u64 matrix, u32 row) {
      const int4 piece = reinterpret_cast<const int4*>(matrix)[row * (gemm_size / 16) + step * 2 + half];
      into[half * 4][line] = piece.x;
      into[half * 4 + 1][line] = piece.y;
      into[half * 4 + 2][line] = piece.z;
      into[half * 4 + 3][line] = piece.w;
    };
    __syncthreads();
    stage(left, args.a, top + line);
    stage(right, args.b, side + line);
    __syncthreads();
#pragma unroll 2
    for (int k = 0; k < 8; ++k) {
#pragma unroll
      for (int i = 0; i < 64; ++i) {
        sums[i / 8][i % 8] = __dp4a(left[k][y + i / 8], right[k][x + i % 8 * 16], sums[i / 8][i % 8]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    reinterpret_cast<float*>(args.result)[result_index(top + y + i / 8, side + x + i % 8 * 16)] =
        sums[i / 8][i % 8];
  }
}

/// One thread per element. An outvoted value is charged to the SM that computed it.
extern "C" __global__ void vote(const VoteArgs args) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  u32 votes[3];
  for (int i = 0; i < 3; ++i) votes[i] = reinterpret_cast<const u32*>(args.results[i])[index];
  const u32 majority = (votes[0] & votes[1]) | (votes[0] & votes[2]) | (votes[1] & votes[2]);
  reinterpret_cast<u32*>(args.results[0])[index] = majority;
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    if (votes[i] == majority) continue;
    const u32 sm = reinterpret_cast<const u32*>(args.owners[i])[index / strip_elements] % most_sms;
    note_wrong(reinterpret_cast<GemmLedger*>(args.ledger), sm, 1, index, votes[i], majority);
  }
}

/// One thread per checksum of the expected result.
extern "C" __global__ void sum_result(const GemmArgs args) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  const u32* first = reinterpret_cast<const u32*>(args.result) + index / 32 * strip_elements + index % 32 * 4;
  reinterpret_cast<u64*>(args.checksums)[index] = checksum([&](int i) { return first[i / 4 * 128 + i % 4]; });
}

__device__ inline void note_wrong_product(const CompareArgs& args) {
  auto* ledger = reinterpret_cast<LibraryLedger*>(args.ledger);
  if (atomicExch(&ledger->latest, args.number) != args.number) atomicAdd(&ledger->wrong_products, 1U);
}

/// One thread per 8 elements. Here `result` is an earlier product of the library's.
extern "C" __global__ void compare_repeat(const CompareArgs args) {
  const u32 piece = blockIdx.x * blockDim.x + threadIdx.x;
  const uint4 now = reinterpret_cast<const uint4*>(args.product)[piece];
  const uint4 then = reinterpret_cast<const uint4*>(args.result)[piece];
  if (now.x != then.x || now.y != then.y || now.z != then.z || now.w != then.w) note_wrong_product(args);
}

/// One thread per 8 elements of a row.
extern "C" __global__ void compare_product(const CompareArgs args) {
  const u32 piece = blockIdx.x * blockDim.x + threadIdx.x;
  const uint4 found = reinterpret_cast<const uint4*>(args.product)[piece];
  const u32 pairs[4] = {found.x, found.y, found.z, found.w};
  u32 wrong = 0;
#pragma unroll
  for (u32 i = 0; i < 4; ++i) {
    const u32 index = result_index(piece / (gemm_size / 8), piece % (gemm_size / 8) * 8 + i * 2);
    const uint2 exact = reinterpret_cast<const uint2*>(args.result)[index / 2];
    wrong += pairs[i] != (round_to_bf16(exact.x) | round_to_bf16(exact.y) << 16);
  }
  if (wrong != 0) note_wrong_product(args);
}

}  // namespace muster::kernels
