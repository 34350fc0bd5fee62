// Every kernel, compiled once per architecture and embedded in the probe.

#ifdef __HIP__
#include "hip.cuh"
#endif

#include "answers.cuh"
#include "gemm_portable.cuh"
#include "memory.cuh"
#include "ranks.cuh"
#include "units_lanes.cuh"
#include "units_memory.cuh"
#include "units_tensor.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "gemm_hopper.cuh"
#endif
