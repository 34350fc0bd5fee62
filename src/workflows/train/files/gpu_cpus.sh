#!/bin/sh
# Prints the CPUs that are near a rank's GPU, or nothing if the rank is better left where it is.
# Usage: gpu_cpus.sh LOCAL_RANK [ROOT]
rank=$1
root=${2:-}

# entry INDEX LIST: what a list such as CUDA_VISIBLE_DEVICES makes of an index. An empty list leaves it alone.
entry() {
  if [ -z "$2" ]; then echo "$1"; else echo "$2," | cut -d, -f$(($1 + 1)); fi
}

# nvidia-smi counts GPUs in the order of the bus, as CUDA does when they are all of one model.
nvidia_device() {
  gpu=$(entry "$rank" "${CUDA_VISIBLE_DEVICES:-}")
  [ -n "$gpu" ] || return 1
  address=$(timeout 30 nvidia-smi --id="$gpu" --query-gpu=pci.bus_id --format=csv,noheader) || return 1
  echo "$root/sys/bus/pci/devices/$(echo "$address" | sed 's/^0000\(....:\)/\1/' | tr A-F a-f)"
}

# ROCm counts the GPUs that this process may open, in the order of the kernel's list.
amd_device() {
  left=$(entry "$(entry "$rank" "${HIP_VISIBLE_DEVICES:-${CUDA_VISIBLE_DEVICES:-}}")" "${ROCR_VISIBLE_DEVICES:-}")
  case $left in '' | *[!0-9]*) return 1 ;; esac
  node=0
  while [ -d "$root/sys/class/kfd/kfd/topology/nodes/$node" ]; do
    minor=$(sed -n 's/^drm_render_minor //p' "$root/sys/class/kfd/kfd/topology/nodes/$node/properties")
    node=$((node + 1))
    [ -r "$root/dev/dri/renderD$minor" ] || continue
    [ "$left" = 0 ] && echo "$root/sys/class/drm/renderD$minor/device" && return
    left=$((left - 1))
  done
  return 1
}

device=$(nvidia_device || amd_device) || exit 0
allowed=$(sed -n 's/^Cpus_allowed_list:[[:space:]]*//p' "$root/proc/self/status")

# Binding is pointless if every allowed CPU is near. If few of the near ones are allowed, ranks would crowd them.
awk -v allowed="$allowed" -v near="$(cat "$device/local_cpulist")" '
  function expand(list, cpus,    ranges, ends, count, last, i, cpu) {
    last = split(list, ranges, ",")
    for (i = 1; i <= last; i++) {
      if (split(ranges[i], ends, "-") == 1) ends[2] = ends[1]
      for (cpu = ends[1] + 0; cpu <= ends[2] + 0; cpu++) cpus[++count] = cpu
    }
    return count
  }
  BEGIN {
    allowed_count = expand(allowed, allowed_cpus)
    near_count = expand(near, near_cpus)
    for (i = 1; i <= allowed_count; i++) is_allowed[allowed_cpus[i]] = 1
    for (i = 1; i <= near_count; i++) {
      if (near_cpus[i] in is_allowed) both = both (count++ ? "," : "") near_cpus[i]
    }
    if (count > 0 && count < allowed_count && 2 * count >= near_count) print count == near_count ? near : both
  }'
