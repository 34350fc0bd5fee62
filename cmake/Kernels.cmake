# Compiles the GPU kernels for embedding. Sets MUSTER_HIP_KERNELS, MUSTER_CUDA_KERNELS and MUSTER_CUDA_VERSION.
set(kernel_folder "${PROJECT_SOURCE_DIR}/src/probe/gpu/kernels")
file(GLOB kernel_sources CONFIGURE_DEPENDS "${kernel_folder}/*")

# They are the same for every host, so a cross or sanitized build takes them from the main one.
set(MUSTER_KERNELS_FROM "" CACHE PATH "A build folder whose kernels to embed; empty compiles them")
if(MUSTER_KERNELS_FROM)
  include("${MUSTER_KERNELS_FROM}/kernels/list.cmake")
  return()
endif()

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/kernels")
macro(muster_list_kernels)
  file(CONFIGURE OUTPUT kernels/list.cmake CONTENT [[
set(MUSTER_HIP_KERNELS "${MUSTER_HIP_KERNELS}")
set(MUSTER_CUDA_KERNELS "${MUSTER_CUDA_KERNELS}")
set(MUSTER_CUDA_VERSION "${MUSTER_CUDA_VERSION}")
]])
endmacro()

# AMD's are bare code objects, for which clang and lld are enough. clang knows gfx12 from version 19, and gfx950 from 20.
set(MUSTER_HIP_CLANG "" CACHE STRING "The clang++ for AMD's kernels; 'none' builds without them; empty searches")
set(MUSTER_HIP_KERNELS "")
set(clang "${MUSTER_HIP_CLANG}")
if(NOT clang)
  unset(clang)
  find_program(clang NAMES clang++-22 clang++-21 clang++-20 clang++-19 amdclang++ NO_CACHE NO_CMAKE_FIND_ROOT_PATH
               PATHS /opt/rocm/bin)
endif()
if(clang AND NOT clang STREQUAL "none")
  message(STATUS "GPU kernels: HIP (${clang})")
  set(architectures gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1200 gfx1201)
  execute_process(COMMAND "${clang}" -dumpversion OUTPUT_VARIABLE clang_version OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(clang_version VERSION_GREATER_EQUAL 20)
    list(APPEND architectures gfx950)
  else()
    message(WARNING "clang ${clang_version} does not know gfx950, so this build cannot stress an MI350. It needs clang 20.")
  endif()
  foreach(architecture IN LISTS architectures)
    set(image "${PROJECT_BINARY_DIR}/kernels/${architecture}")
    add_custom_command(OUTPUT "${image}" DEPENDS ${kernel_sources} VERBATIM
                       COMMAND "${clang}" -x hip -std=c++17 -O3 -Wall -Werror --offload-arch=${architecture}
                               --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -mcode-object-version=5
                               "${kernel_folder}/kernels.cu" -o "${image}")
    list(APPEND MUSTER_HIP_KERNELS "${image}")
  endforeach()
else()
  message(STATUS "No clang for AMD GPUs: this build cannot stress them, and its reports will say so. `make` gets one.")
endif()

# CUDA 12 comes first: drivers before 580 cannot load what CUDA 13 builds. `make` puts NVIDIA's CUDA 12 wheel
# in MUSTER_WHEELS; an installed toolkit serves where that could not be had.
set(MUSTER_WHEELS "${PROJECT_BINARY_DIR}/wheels" CACHE PATH "Where NVIDIA's wheels are unpacked")
set(MUSTER_NVRTC "" CACHE STRING "The path of libnvrtc.so; 'none' builds without kernels; empty searches")

set(MUSTER_CUDA_KERNELS "")
set(MUSTER_CUDA_VERSION "none")
set(nvrtc "${MUSTER_NVRTC}")
if(NOT nvrtc)
  unset(nvrtc)
  find_library(nvrtc NAMES libnvrtc.so.12 libnvrtc.so.13 NO_CACHE NO_CMAKE_FIND_ROOT_PATH
               HINTS "${MUSTER_WHEELS}/nvidia/cuda_nvrtc/lib" "$ENV{CUDA_HOME}/lib64" /usr/local/cuda/lib64)
endif()
if(NOT nvrtc)
  message(FATAL_ERROR "No CUDA compiler (NVRTC) was found, so this build could not test NVIDIA GPUs. `make` gets one "
                      "from PyPI. To build without, use `make CUDA=0` or -DMUSTER_NVRTC=none.")
elseif(nvrtc STREQUAL "none")
  message(STATUS "No CUDA kernels: this build cannot stress NVIDIA GPUs, and its reports will say so.")
  muster_list_kernels()
  return()
endif()

set(compile "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/scripts/compile_kernels.py" --nvrtc "${nvrtc}")
execute_process(COMMAND ${compile} OUTPUT_VARIABLE MUSTER_CUDA_VERSION OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
message(STATUS "GPU kernels: CUDA ${MUSTER_CUDA_VERSION} (${nvrtc})")

set(architectures sm_80 sm_89 sm_90a compute_80)
if(MUSTER_CUDA_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures sm_100 sm_120)
endif()
if(MUSTER_CUDA_VERSION VERSION_LESS 13)
  # As PTX, the FMA kernel that AMD GPUs run can be tested on any NVIDIA GPU.
  list(APPEND architectures sm_70 compute_70)
else()
  message(WARNING "Kernels built with CUDA ${MUSTER_CUDA_VERSION} need driver 580 and an Ampere GPU, or later. "
                  "Release builds use CUDA 12: `make` gets it.")
endif()

foreach(architecture IN LISTS architectures)
  set(image "${PROJECT_BINARY_DIR}/kernels/${architecture}")
  add_custom_command(OUTPUT "${image}" DEPENDS ${kernel_sources} "${nvrtc}" VERBATIM
                     COMMAND ${compile} --source "${kernel_folder}/kernels.cu" --architecture ${architecture} --output "${image}")
  list(APPEND MUSTER_CUDA_KERNELS "${image}")
endforeach()
muster_list_kernels()
