#!/bin/sh
# One process of a training job. `muster train run` starts it, with the variables that docs/how-to/training.md lists.
exec 2>&1
plan=$(dirname "$0")
export MUSTER_PLAN="$plan" MUSTER_CHECKPOINTS="$MUSTER_FOLDER/checkpoints" PYTHONUNBUFFERED=1
export MUSTER_RESUME="${MUSTER_RESUME_NAME:+$MUSTER_CHECKPOINTS/$MUSTER_RESUME_NAME}"

if [ -n "${MUSTER_UNDER_SRUN:-}" ]; then
  export RANK="$SLURM_PROCID" LOCAL_RANK="$SLURM_LOCALID" NODE_RANK="$SLURM_NODEID"
fi
# torchrun takes its options from these, for a command that starts its own ranks.
export PET_NODE_RANK="$NODE_RANK" PET_MASTER_ADDR="$MASTER_ADDR" PET_MASTER_PORT="$MASTER_PORT"

# has_device CLASS LIST: whether the node has a device that a list of NCCL's or UCX's, such as =mlx5_0:1,mlx5_1, names.
has_device() {
  case $2 in ^* | all) return 0 ;; esac
  for prefix in $(echo "${2#=}" | tr , ' '); do
    for device in /sys/class/"$1"/"${prefix%%:*}"*; do
      [ -e "$device" ] && return 0
    done
  done
  return 1
}

# offer NAME VALUE: exports a setting of the profile, unless it names a file or device that is not here.
offer() {
  # The plan brings a topology file for nodes that lack their vendor's, as a container does.
  if [ "$1" = NCCL_TOPO_FILE ] && [ ! -e "$2" ] && [ -e "$plan/${2##*/}" ]; then set -- "$1" "$plan/${2##*/}"; fi
  case $1=$2 in
    *_SOCKET_IFNAME=*) has_device net "$2" ;;
    NCCL_IB_HCA=* | UCX_NET_DEVICES=*) has_device infiniband "$2" || has_device net "$2" ;;
    UCX_TLS=rc) [ -n "$(ls /sys/class/infiniband 2>/dev/null)" ] ;;
    *_FILE=/* | *_PATH=/* | *_PLUGIN=/*) [ -e "$2" ] || { [ "${1%DEBUG_FILE}" != "$1" ] && [ -d "${2%/*}" ]; } ;;
  esac && export "$1=$2" && return
  [ "$LOCAL_RANK" = 0 ] && echo "muster-rank: $1 is left out, since this node has no $2"
}

# The rank, and the loaders that it starts, stay on the CPUs and so in the memory that is near its GPU.
bind_cpus() {
  cpus=$(sh "$plan/gpu_cpus.sh" "$LOCAL_RANK" "${MUSTER_SYSTEM_ROOT:-}" 2>/dev/null)
  [ -n "$cpus" ] && taskset -pc "$cpus" $$ >/dev/null 2>&1 && [ "$NODE_RANK" = 0 ] &&
    echo "muster-rank: runs on the CPUs $cpus, which are near its GPU"
}

expect_rdma() {
  [ "$RANK" != 0 ] || [ -n "$(ls /dev/infiniband /dev/cxi* 2>/dev/null)" ] ||
    echo "muster-rank: warning: this node offers the job no RDMA device, so NCCL will use TCP between the nodes"
}

# {{environment}}

# PyTorch's flight recorder, for a diagnosis. Most settings have an older name too, and the user's value of either wins.
export TORCH_FR_BUFFER_SIZE="${TORCH_FR_BUFFER_SIZE:-${TORCH_NCCL_TRACE_BUFFER_SIZE:-2000}}"
export TORCH_NCCL_TRACE_BUFFER_SIZE="${TORCH_NCCL_TRACE_BUFFER_SIZE:-$TORCH_FR_BUFFER_SIZE}"
export TORCH_FR_DUMP_ON_TIMEOUT="${TORCH_FR_DUMP_ON_TIMEOUT:-${TORCH_NCCL_DUMP_ON_TIMEOUT:-1}}"
export TORCH_NCCL_DUMP_ON_TIMEOUT="${TORCH_NCCL_DUMP_ON_TIMEOUT:-$TORCH_FR_DUMP_ON_TIMEOUT}"
dumps=${TORCH_NCCL_DEBUG_INFO_TEMP_FILE:-$MUSTER_FOLDER/dumps/$MUSTER_ATTEMPT/nccl_trace_rank_}
export TORCH_FR_DUMP_TEMP_FILE="${TORCH_FR_DUMP_TEMP_FILE:-$dumps}"
export TORCH_NCCL_DEBUG_INFO_TEMP_FILE="${TORCH_NCCL_DEBUG_INFO_TEMP_FILE:-$TORCH_FR_DUMP_TEMP_FILE}"

# A FIFO through which a rank can be asked for a dump. It must be on this node, which TMPDIR may not be. PyTorch ends
# the job if it cannot make one, so that is tried first.
if [ -z "${TORCH_NCCL_DEBUG_INFO_PIPE_FILE+set}" ]; then
  pipes=/tmp/muster-pipes-$(id -u)
  pipe=$pipes/$(printf %s "$MUSTER_FOLDER" | cksum | cut -d' ' -f1)-
  mkdir -m 700 "$pipes"
  # shellcheck disable=SC3067 # dash, bash and BusyBox all have -O.
  [ -O "$pipes" ] && [ ! -L "$pipes" ] && rm -f "$pipe$RANK.test" && mkfifo "$pipe$RANK.test" && rm "$pipe$RANK.test" &&
    export TORCH_NCCL_DEBUG_INFO_PIPE_FILE="$pipe"
fi 2>/dev/null

cd "${MUSTER_WORKDIR:-$MUSTER_FOLDER}" || {
  echo "muster-rank: error: this node lacks the folder ${MUSTER_WORKDIR:-$MUSTER_FOLDER}"
  exit 1
}
# {{command}}
