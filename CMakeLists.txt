cmake_minimum_required(VERSION 3.22)
project(muster VERSION 0.2.0 LANGUAGES CXX)

option(MUSTER_PROBE_ONLY "Build muster-probe alone, as for another architecture" OFF)
option(MUSTER_TESTS "Build the tests and benchmarks" ON)
option(MUSTER_UNITY "Compile each module as one file, which is three times as quick" ON)
option(MUSTER_WERROR "Treat warnings as errors" OFF)
set(MUSTER_LIBRARIES "" CACHE PATH "For a cross build of muster itself: the folder of its libraries")
set(MUSTER_SANITIZE "" CACHE STRING "For clang's -fsanitize; with fuzzer-no-link, the fuzzer is built too")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                    $<$<BOOL:${MUSTER_WERROR}>:-Werror>)
# GCC 12 misreads std::optional and std::string in these.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
# In a unity build it takes every source file for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Collecting its garbage less often saves GCC a twentieth of its time.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=655360>)
add_compile_definitions(FMT_HEADER_ONLY MUSTER_VERSION="${PROJECT_VERSION}")
add_link_options(-Wl,--gc-sections)
if(MUSTER_SANITIZE)
  # The check of dynamic types doubles the time to compile, and the vendors' functions are called by our own types.
  add_compile_options(-O1 -gline-tables-only -fsanitize=${MUSTER_SANITIZE} -fno-sanitize=vptr,function)
  add_link_options(-fsanitize=${MUSTER_SANITIZE} -fuse-ld=lld)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings ccache passes over every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE_PROGRAM}")
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()

find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(cmake/Embed.cmake)
include(cmake/Layers.cmake)
include(cmake/Kernels.cmake)

# The probe uses these as headers alone. Linking their folders keeps the rest of the system's headers away
# from a cross compiler.
foreach(header fmt/core.h nlohmann/json.hpp infiniband/verbs.h rdma/ib_user_verbs.h tl/expected.hpp utf8/core.h)
  get_filename_component(folder ${header} DIRECTORY)
  find_path(MUSTER_${folder}_HEADERS ${header} PATHS /usr/include /usr/local/include PATH_SUFFIXES utf8cpp
            NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/libraries")
  file(CREATE_LINK "${MUSTER_${folder}_HEADERS}/${folder}" "${PROJECT_BINARY_DIR}/include/libraries/${folder}" SYMBOLIC)
endforeach()
include_directories(SYSTEM "${PROJECT_BINARY_DIR}/include/libraries")

# `make dist` links libraries of its own: conda-forge's in this folder, and Debian's under its usr/.
if(MUSTER_LIBRARIES AND NOT MUSTER_PROBE_ONLY)
  set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  set(CMAKE_PREFIX_PATH "${MUSTER_LIBRARIES}" "${MUSTER_LIBRARIES}/usr")
  set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
endif()

muster_module(util Threads::Threads ${CMAKE_DL_LIBS})
muster_module(model util)
muster_module(health/parsers/kernel model)
muster_embed(health/parsers/kernel health::log_data_files src/health/parsers/kernel/data/*.json)
muster_module(health/parsers/nccl_debug util)
muster_module(health/parsers/recorder model)

muster_module(probe health/parsers/kernel health/parsers/nccl_debug health/parsers/recorder BY_FOLDER)
muster_embed(probe probe::cuda_kernels ${MUSTER_CUDA_KERNELS})
muster_embed(probe probe::hip_kernels ${MUSTER_HIP_KERNELS})
muster_embed(probe probe::site_check_files src/probe/host/site_check.bash)
target_compile_definitions(probe PRIVATE MUSTER_CUDA_VERSION="${MUSTER_CUDA_VERSION}")
add_executable(muster-probe src/probe/main.cpp)
target_link_libraries(muster-probe PRIVATE probe)
# It is copied to nodes, which may have nothing but the C library.
target_link_options(muster-probe PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed)
if(NOT MUSTER_SANITIZE)
  target_link_options(muster-probe PRIVATE $<$<CONFIG:Release>:-s>)
endif()
if(MUSTER_PROBE_ONLY)
  return()
endif()

# `make probes` puts portable probes beside this one; they must not outlive the source they were built from.
add_custom_command(TARGET muster-probe POST_BUILD WORKING_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                   COMMAND "${CMAKE_COMMAND}" -E rm -f muster-probe-x86_64 muster-probe-aarch64)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It takes a reference into a JSON document for one into the key that found it.
  add_compile_options(-Wno-dangling-reference)
endif()
include(cmake/Modules.cmake)
add_executable(muster src/cli/main.cpp)
target_link_libraries(muster PRIVATE cli)
add_dependencies(muster muster-probe)
include(cmake/Parquet.cmake)
include(cmake/Install.cmake)

if(MUSTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT MUSTER_SANITIZE)
    add_subdirectory(bench)
  endif()
endif()
