#!/usr/bin/env bash
# `make run`: checks this machine, and points to the examples if it has no GPU. Usage: first_run.sh MUSTER
set -uo pipefail

muster=$1
"$muster" check
status=$?
if [[ $("$muster" runs show last 2>/dev/null) == *" has no GPU, "* ]]; then
  cat <<END

There is no GPU here, but muster also reads saved evidence. Try it on the examples:

  $muster judge examples/kernel.log       # a GPU that fell off the bus
  $muster judge examples/fleet.json.gz    # a check of 32 nodes
  $muster diagnose examples/hung-job      # a training job that hung

docs/getting-started/first-steps.md explains them in ten minutes.
END
fi
exit "$status"
