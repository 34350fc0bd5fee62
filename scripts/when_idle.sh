#!/usr/bin/env bash
# Runs a command on the CPU time that nothing else wants. Usage: setsid when_idle.sh COMMAND...
set -euo pipefail

# Linux may share the CPUs among sessions before it looks at a process's priority, and many servers have a session
# of their own (see "autogroup" in sched(7)). So this session's share is lowered too, where the kernel has one.
if [[ -w /proc/self/autogroup ]]; then
  echo 19 >/proc/self/autogroup || true
fi
exec chrt --idle 0 "$@"
