// The GEMM of cuBLASLt and of hipBLASLt, which has the same functions under another prefix.
#pragma once

#include "probe/gpu/device.hpp"
#include "util/shared_library.hpp"

namespace muster::probe {

/// A loaded library, and the constants in which the two differ.
struct LtLibrary {
  SharedLibrary code{{}};
  void* handle = nullptr;
  /// Of its functions' names.
  std::string prefix;
  /// With its version.
  std::string name;
  int compute_in_fp32 = 0;
  /// The attribute that says what is done to the first matrix, and the value that transposes it.
  int first_operation = 0;
  int32_t transpose = 0;
  /// The preference that limits how partial sums may be added, if it has one.
  std::optional<int> reduction_schemes;
};

/// Null if the library has no such product for the current GPU.
std::unique_ptr<LibraryGemm> plan_lt_gemm(const LtLibrary& library, Device& device, LibraryType type);

}  // namespace muster::probe
