#!/usr/bin/env bash
# Room for ibsim and OpenSM, beside the sshd test cluster. Start it through servers.py. Usage: ibsim.sh FOLDER
# FOLDER/simulate starts them on the fabric in FOLDER/net; FOLDER/console takes ibsim's commands; and
# FOLDER/bin holds the real diagnostic programs, pointed at the simulator.
set -euo pipefail
# shellcheck source=tests/integration/sshd.sh
source "$(dirname "$0")/sshd.sh"
test_dir=$1

mkdir bin
mkfifo console
for program in iblinkinfo ibnetdiscover ibqueryerrors opensm sminfo; do
  cat >"bin/$program" <<END
#!/bin/sh
cd $test_dir && OSM_TMP_DIR=$test_dir OSM_CACHE_DIR=$test_dir SIM_HOST='n1 mlx5_0' exec ibsim-run /usr/sbin/$program "\$@"
END
done
cat >simulate <<'END'
#!/bin/sh
setsid -f ibsim -s net <>console >ibsim.log 2>&1
until grep -q '@sim:ctl' /proc/net/unix; do sleep 0.05; done
setsid -f bin/opensm -f "$PWD/opensm.log" </dev/null >opensm.out 2>&1
until bin/sminfo | grep -q MASTER; do sleep 0.2; done
END
chmod +x bin/* simulate
touch ready
while true; do sleep 1; done
