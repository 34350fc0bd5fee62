#!/usr/bin/env bash
# The Slurm test cluster as a site has it: each node is a machine of its own, and there are two operators, ada and bob,
# and a user with no rights, eve. Use it through slurm_site.py. Usage: slurm_site.sh FOLDER BUILD
#   FOLDER/nodes/NODE  a node's sys/, proc/, dev/ and var/lib/, which that node alone sees at FOLDER/machine
#   FOLDER/homes/USER  a home, which every node sees
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tests/integration/slurm.sh
source "$here/slurm.sh"
chmod 755 "$test_dir"
chmod 1777 cache
mkdir build machine homes nodes
# The folders above the build may be closed to other users.
mount --bind "$2" build

# Puts the standard input in place of a file of /etc, for this cluster only.
replace_in_etc() {
  cat >"etc-$1"
  mount --bind "etc-$1" "/etc/$1"
}
{
  awk -F: -v OFS=: -v home="$test_dir/homes/root" '$3 == 0 {$6 = home} {print}' /etc/passwd
  uid=61000
  for user in ada bob eve; do echo "$user:*:$((++uid)):100::$test_dir/homes/$user:/bin/sh"; done
} | replace_in_etc passwd
{
  echo "127.0.0.1 localhost login $HOSTNAME"
  for number in {1..8}; do echo "127.0.9.$number n$number"; done
} | replace_in_etc hosts

echo "n? $(cat host.pub)" >>known_hosts
for user in root ada bob eve; do
  mkdir -p "homes/$user/.ssh"
  cp id "homes/$user/.ssh/id_ed25519"
  cp known_hosts "homes/$user/.ssh/"
  echo 'KexAlgorithms curve25519-sha256' >"homes/$user/.ssh/config"
  chown -R "$user" "homes/$user"
  chmod 700 "homes/$user"
done

# The RebootProgram, which runs on the node. Slurm counts boot times in whole seconds.
cat >reboot <<END
#!/bin/sh
exec setsid -f sh -c 'sleep 1; exec $test_dir/boot' </dev/null >/dev/null 2>&1
END
cat >boot <<END
#!/bin/sh
cd $test_dir
node=\$(hostname)
slurmd=\$(cat \$node.pid)
kill \$slurmd
while kill -0 \$slurmd 2>/dev/null; do sleep 0.1; done
cat /proc/sys/kernel/random/uuid >machine/proc/sys/kernel/random/boot_id
sed -i '2,\$d' machine/dev/kmsg
find /dev/shm -mindepth 1 -delete
[ ! -e machine/on-boot ] || . machine/on-boot
exec /usr/sbin/slurmd -f $test_dir/slurm.conf -b -N \$node
END
chmod +x boot

# A node that is merely down gets jobs again as soon as it answers, as on CycleCloud.
sed -i 's/^ReturnToService=.*/ReturnToService=2/' slurm.conf
# What the manual says to set beside the hook.
grep -E '^(PrologFlags|SchedulerParameters)=' "$here/../../docs/how-to/slurm.md" >>slurm.conf

# Only root, SlurmUser and the administrators in slurmdbd may change a node's state.
bash "$here/accounting.sh" ada,bob

for number in {1..8}; do
  node=n$number
  mkdir -p "nodes/$node/var/lib"
  # The fakes take NCCL_HOSTID for the node's name.
  printf '%s\n' "ListenAddress 127.0.9.$number" "HostKey $test_dir/host" "AuthorizedKeysFile $test_dir/id.pub" \
    "PidFile $test_dir/$node-sshd.pid" 'StrictModes no' 'UsePAM no' 'PasswordAuthentication no' \
    "SetEnv NCCL_HOSTID=$node" "ForceCommand $test_dir/login" >"$node-sshd.conf"
  unshare --uts --mount sh -ec "
    hostname $node
    mount --bind nodes/$node machine
    mount --bind nodes/$node/var/lib /var/lib
    mount -t tmpfs own /dev/shm
    /usr/sbin/sshd -f $test_dir/$node-sshd.conf -E $test_dir/$node-sshd.log
    slurmd -N $node"
done
stay_when_idle
