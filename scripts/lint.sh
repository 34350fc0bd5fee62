#!/usr/bin/env bash
# Runs every linter, or with --format rewrites the layout. Usage: lint.sh BUILD_FOLDER [--format]
set -euo pipefail

build=$1
tools=$build/lint/bin
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
native=('*.c' '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh')

if [[ ${2:-} == --format ]]; then
  files "${native[@]}" | xargs -0 "$tools/clang-format" -i
  "$tools/ruff" check --quiet --select I --fix
  "$tools/ruff" format --quiet
  exit
fi

files "${native[@]}" | xargs -0 "$tools/clang-format" --dry-run --Werror
files '*.sh' '*.bash' .ci/run deploy/slurm/muster-hook | xargs -0 shellcheck --external-sources
"$tools/ruff" check
"$tools/ruff" format --check
"$tools/mypy" --strict --cache-dir "$build/mypy" scripts bench

# Only src/cluster may build a command for SSH, Slurm or Kubernetes. A name that is compared or looked up is no
# command. The other files left out here use these words for a backend, a suite's launcher and a program in a log.
programs='ssh|scp|srun|salloc|sbatch|sbcast|scancel|scontrol|sinfo|squeue|sacct|kubectl'
if git grep --untracked -nP "(?<!== |\\[)\"($programs)(\"| -)|^[^#\"/]*\\b($programs) -" -- 'src/*.[ch]pp' 'src/*.sh' \
  ':!src/cluster' ':!src/model/backend.hpp' ':!src/config/cluster_file.cpp' ':!src/workflows/suite/suite.hpp' \
  ':!src/health/parsers/line_sources.cpp'; then
  echo "Build these commands in src/cluster: see docs/design/architecture.md." >&2
  exit 1
fi

python3 scripts/tidy.py "$build"
