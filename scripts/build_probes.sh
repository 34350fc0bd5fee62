#!/usr/bin/env bash
# Builds muster-probe for each architecture against glibc 2.28, and puts it beside muster.
# Usage: build_probes.sh BUILD_FOLDER [CMAKE_FLAG...]
set -euo pipefail

build=$(realpath "$1")
shift
for architecture in x86_64 aarch64; do
  compiler=$build/tools/cross-$architecture/bin/$architecture-conda-linux-gnu-g++
  if [[ ! -x $compiler ]]; then
    echo "No portable probe for $architecture: its compiler is installed with micromamba, which is missing." >&2
    continue
  fi
  folder=$build/probe-$architecture
  # The compiler's own specs would add its library folder to the program's search path.
  mkdir -p "$folder"
  "$compiler" -dumpspecs | sed -E 's/-rpath [^ }]+//g' >"$folder/specs"
  cmake -S "$(dirname "$0")/.." -B "$folder" -G Ninja --log-level=WARNING -DMUSTER_PROBE_ONLY=ON \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$architecture" -DCMAKE_CXX_COMPILER="$compiler" \
    -DCMAKE_EXE_LINKER_FLAGS="-specs=$folder/specs" -DMUSTER_WHEELS="$build/wheels" "$@"
  cmake --build "$folder"
  install "$folder/bin/muster-probe" "$build/bin/muster-probe-$architecture"
done
