// The few words of CUDA that the portable kernels use, in clang's built-ins for AMD GPUs. With these they
// compile without ROCm. A wavefront of 64 acts as two warps.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

#include "abi.h"

namespace muster::kernels {

// Unlike structures, vectors stay in registers when they are copied.
using uint2 = u32 __attribute__((ext_vector_type(2)));
using ulonglong2 = u64 __attribute__((ext_vector_type(2)));
using int4 = int __attribute__((ext_vector_type(4)));
using uint4 = u32 __attribute__((ext_vector_type(4)));
constexpr uint4 make_uint4(u32 x, u32 y, u32 z, u32 w) { return uint4{x, y, z, w}; }
constexpr ulonglong2 make_ulonglong2(u64 x, u64 y) { return ulonglong2{x, y}; }

struct Along {
  u32 x;
};
#define threadIdx (Along{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (Along{__builtin_amdgcn_workgroup_id_x()})
#define blockDim (Along{__builtin_amdgcn_workgroup_size_x()})
#define gridDim (Along{__builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x()})

constexpr int abs(int value) { return value < 0 ? -value : value; }
constexpr u32 max(u32 a, u32 b) { return a < b ? b : a; }
constexpr u32 __float_as_uint(float value) { return __builtin_bit_cast(u32, value); }
constexpr float __uint_as_float(u32 bits) { return __builtin_bit_cast(float, bits); }

#define MUSTER_ATOMIC(name, builtin)                                          \
  template <typename T>                                                       \
  __device__ inline T name(T* place, T value) {                               \
    return builtin(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }
MUSTER_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
MUSTER_ATOMIC(atomicMin, __hip_atomic_fetch_min)
MUSTER_ATOMIC(atomicMax, __hip_atomic_fetch_max)
MUSTER_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
MUSTER_ATOMIC(atomicOr, __hip_atomic_fetch_or)

__device__ inline u32 atomicCAS(u32* place, u32 expected, u32 value) {
  __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

__device__ inline void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

__device__ inline u32 atomicExch(u32* place, u32 value) {
  return __hip_atomic_exchange(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

__device__ __forceinline__ void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline int __dp4a(int a, int b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
}

template <u32 id, u32 lowest, u32 count>
__device__ inline u32 register_bits() {
  return __builtin_amdgcn_s_getreg((count - 1) << 11 | lowest << 6 | id);
}

/// The compute unit (on RDNA, the pair of them that shares a work-group), numbered as by HIP's __smid(): its
/// place on the chip, so there are gaps.
__device__ inline u32 compute_unit() {
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
  // HW_ID1: shader engine, shader array, work-group processor.
  return register_bits<23, 18, 3>() << 5 | register_bits<23, 16, 1>() << 4 | register_bits<23, 10, 4>();
#elif defined(__gfx942__) || defined(__gfx950__)
  // XCC_ID: the die. HW_ID: shader engine, compute unit.
  return register_bits<20, 0, 4>() << 6 | register_bits<4, 13, 2>() << 4 | register_bits<4, 8, 4>();
#elif defined(__gfx90a__)
  return register_bits<4, 13, 3>() << 4 | register_bits<4, 8, 4>();
#else
#error "The layout of this architecture's HW_ID register is not known here."
#endif
}

}  // namespace muster::kernels
