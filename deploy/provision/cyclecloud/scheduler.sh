#!/bin/sh
# Azure's Run Command starts this as root on the scheduler, after lines that set these variables:
#   task      install, or check
#   cluster   the cluster's name
#   blobs     the storage account's address
#   identity  the client id of the nodes' managed identity
#   hook      for an install: yes to make muster Slurm's health check, prolog and epilog; or no
#   lustre    for an install: where Lustre is mounted, if there is one
#   partition, nodes, gpus, profile, report   for a check
# Run Command reports success whatever happens, so the last line of output says how it went.
set -eu
: "${task:?}" "${cluster:?}" "${blobs:?}" "${identity:?}"
sched=${MUSTER_SCHED:-/sched}
home=$sched/muster
work=$(mktemp -d)
trap 'echo "muster-exit=$?"; rm -rf "$work"' EXIT

# blob PATH CURL_OPTION...: the token goes through a pipe, since anyone can read arguments.
blob() {
  path=$1
  shift
  curl --silent --show-error --fail --noproxy '*' --header Metadata:true --get \
    --data "api-version=2018-02-01&resource=https://storage.azure.com/&client_id=$identity" \
    "http://${MUSTER_IMDS_ENDPOINT:-169.254.169.254}/metadata/identity/oauth2/token" |
    sed -n 's/.*"access_token": *"\([^"]*\)".*/Authorization: Bearer \1/p' |
    curl --silent --show-error --fail --header @- --header 'x-ms-version: 2023-11-03' "$@" "$blobs$path"
}

install() {
  settings=$sched/$cluster/site_specific.conf
  if [ ! -e "$settings" ] || ! scontrol ping | grep -q UP; then
    echo "Slurm is not ready yet"
    exit 1
  fi
  running=$(scontrol show config)
  blob tools/muster.tar --output "$work/muster.tar"

  # A check may be running from the old one, so each has its own folder and the link moves at once.
  release=$home/$(sha256sum <"$work/muster.tar" | cut -c1-16)
  umask 022
  if [ ! -d "$release" ]; then
    mkdir -p "$release.part"
    tar --extract --no-same-owner --file "$work/muster.tar" --directory "$release.part"
    chmod -R a+rX,go-w "$release.part"
    mv "$release.part" "$release"
  fi
  "$release/muster" --help >/dev/null
  ln -sfn "$release" "$home/next"
  mv -T "$home/next" "$home/current"

  # Anyone may make a folder for training jobs here, as in /tmp.
  if [ -n "${lustre:-}" ] && mountpoint -q "$lustre" && [ ! -d "$lustre/jobs" ]; then mkdir -m 1777 "$lustre/jobs"; fi

  keep_drained_nodes
  [ "${hook:?}" = no ] || install_hook
  scontrol reconfigure
}

# slurm.conf includes site_specific.conf last, so its lines win over CycleCloud's own.
set_line() {
  grep -qxF "$1" "$settings" || printf '\n%s\n' "$1" >>"$settings"
}

# add_to_list KEY ITEM: a later line replaces the whole list, so it must repeat what the list has now.
add_to_list() {
  list=$(printf '%s\n' "$running" | sed -n "s/^$1 *= *//p" | sed 's/^(null)$//')
  printf '%s\n' "$list" | tr , '\n' | grep -qixF "$2" || list=${list:+$list,}$2
  grep -i "^$1=" "$settings" | tail -n 1 | grep -qiF "$2" || printf '\n%s\n' "$1=$list" >>"$settings"
}

# CycleCloud deletes a VM that has been idle for five minutes, and idle_on_node_suspend then clears its drain.
keep_drained_nodes() {
  if ! printf '%s\n' "$running" | grep -q '^SuspendExcStates'; then
    echo "Slurm is older than 23.02, so power saving will delete a drained node and clear its drain"
    return 0
  fi
  add_to_list SuspendExcStates DRAIN
  # With CycleCloud's ReconfigFlags=KeepPowerSaveSettings, a reconfiguration ignores the file's value.
  scontrol update "SuspendExcStates=$list"
}

install_hook() {
  printf '%s\n' '#!/bin/sh' "MUSTER_HOOK_ENV=$home/hook.env exec $home/current/muster-hook" >"$home/health-check"
  chmod 755 "$home/health-check"
  [ -e "$home/hook.env" ] || echo "MUSTER=$home/current/muster" >"$home/hook.env"
  set_line "HealthCheckProgram=$home/health-check"
  grep -q ^HealthCheckInterval= "$settings" || set_line HealthCheckInterval=300
  add_to_list SchedulerParameters nohold_on_prolog_fail
  add_to_list PrologFlags DeferBatch
  # Slurm runs every script of these folders, from the last name to the first: IMEX is set up at 90.
  for folder in "$sched/$cluster/prolog.d" "$sched/$cluster/epilog.d"; do
    [ ! -d "$folder" ] || ln -sfn "$home/health-check" "$folder/20-muster.sh"
  done
}

# The allocation starts the nodes, which are powered down until a job wants them.
check() {
  salloc --job-name=muster --partition="${partition:?}" --nodes="${nodes:?}" --gpus-per-node="${gpus:?}" --exclusive \
    --wait-all-nodes=1 --no-kill --immediate=3600 --time=60 \
    env MUSTER_HOME="${MUSTER_HOME:-/var/lib/muster}" "$home/current/muster" check --slurm --profile "${profile:?}" --format json \
    --output "$work/run.json" </dev/null >"$work/log" 2>&1 || true
  if [ ! -s "$work/run.json" ]; then
    tail -n 8 "$work/log"
    exit 1
  fi
  blob "reports/${report:?}" --upload-file "$work/run.json" --header 'x-ms-blob-type: BlockBlob'
}

case $task in
  install) install 2>&1 ;;
  *) check 2>&1 ;;
esac
