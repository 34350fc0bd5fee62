#!/usr/bin/env bash
# Builds against glibc 2.28, in BUILD_FOLDER/cross-ARCHITECTURE, with the main build's GPU kernels.
# Usage: cross_build.sh BUILD_FOLDER ARCHITECTURE [CMAKE_FLAG...]
set -euo pipefail

build=$(realpath "$1")
architecture=$2
shift 2
compiler=$build/tools/cross-$architecture/bin/$architecture-conda-linux-gnu-g++
folder=$build/cross-$architecture
mkdir -p "$folder"
# The compiler's own specs would add its library folder to the program's search path.
"$compiler" -dumpspecs | sed -E 's/-rpath [^ }]+//g' >"$folder/specs"
cmake -S "$(dirname "$0")/.." -B "$folder" -G Ninja --log-level=WARNING -DMUSTER_TESTS=OFF \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$architecture" -DCMAKE_CXX_COMPILER="$compiler" \
  -DCMAKE_EXE_LINKER_FLAGS="-specs=$folder/specs" -DCMAKE_MODULE_LINKER_FLAGS="-specs=$folder/specs" \
  -DMUSTER_KERNELS_FROM="$build" "$@"
cmake --build "$folder"
