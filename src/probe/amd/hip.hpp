// The Device of an AMD GPU, through ROCm's HIP runtime and embedded kernels.
#pragma once

#include <memory>
#include <string>

#include "model/request.hpp"
#include "probe/gpu/device.hpp"
#include "util/embedded.hpp"
#include "util/files.hpp"

namespace muster::probe {

/// Limits ROCm to these GPUs, if each has a UUID. A limit that the user has set stays as it is.
void show_hip_only(const Path& root, const std::vector<GpuChoice>& choices);

std::unique_ptr<Device> open_hip_device(const Path& root, const std::string& address);

/// The bf16 product of the rocBLAS that goes with this release of ROCm; null where it is not installed.
std::unique_ptr<LibraryGemm> open_rocblas(int rocm_major);

/// The same of hipBLASLt.
std::unique_ptr<LibraryGemm> open_hipblaslt(Device& device, int rocm_major);
/// Where to look for a library of ROCm: in $ROCM_PATH, on the loader's path, then in /opt/rocm.
Strings rocm_candidates(const Strings& names);

/// The kernels, one file for each architecture; none in a build without clang.
EmbeddedFiles hip_kernels();

}  // namespace muster::probe
