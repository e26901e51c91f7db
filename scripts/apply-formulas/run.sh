#!/bin/sh
# Applies the formulas for real in throw-away machines, booted by systemd-nspawn with no network but their loopback.
# Needs root, debootstrap and systemd-container. Usage: run.sh [PART[:SALT[:CATEGORY]]...], with a PART from parts/.
# SUITE names the Debian or Ubuntu release; ROOTS is the folder that keeps its base root between runs.
# KEEP=1 leaves the machine running after its part, until Ctrl-C.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
repo=$(cd "$here/../.." && pwd)
suite=${SUITE:-bookworm}
base=${ROOTS:-/var/cache/mother-formulas}/$suite
first_release=bc8d2b6

if [ "${1:-}" = --boot ]; then
  # In namespaces of its own from here on, so every mount and process ends with this one.
  work=$2
  mount -t tmpfs tmpfs /run
  mount -t overlay overlay -o "lowerdir=$base,upperdir=$work/upper,workdir=$work/overlay" "$work/root"
  # This status means that the machine asked for a reboot.
  status=133
  while [ "$status" = 133 ]; do
    status=0
    systemd-nspawn --quiet --directory "$work/root" --machine formulas --boot --register=no --keep-unit \
      --private-network --resolv-conf=off --timezone=off --link-journal=no --console=passive \
      --bind-ro "$(readlink -f "$repo/node_modules"):/opt/mother-package/node_modules" \
      --bind "$work/out:/srv/out" >> "$work/out/console" 2>&1 || status=$?
  done
  exit
fi

[ "$(id -u)" = 0 ] || { echo 'This boots a container; run it as root.' >&2; exit 1; }
for tool in debootstrap systemd-nspawn unshare; do
  command -v "$tool" > /dev/null || { echo "$tool is missing; apt-get install debootstrap systemd-container" >&2; exit 1; }
done

[ $# -gt 0 ] || set -- library deploys access ship library:3006:vagrant
for run in "$@"; do
  [ -e "$here/parts/${run%%:*}.sh" ] || { echo "There is no part ${run%%:*}; see $here/parts." >&2; exit 1; }
done

recipe=$(cat "$here/prepare.sh" "$here/packages.txt" "$here"/../../requirements/salt-*.txt | sha256sum)
if [ "$recipe" != "$(cat "$base/.ready" 2> /dev/null)" ]; then
  mkdir -p "$base"
  nice unshare --mount --pid --fork --mount-proc sh "$here/prepare.sh" "$suite" "$base"
  echo "$recipe" > "$base/.ready"
fi

# This machine's Node.js, packed as nodejs.org packs one, runs Mother there and stands in for a download.
node=$(dirname "$base")/node-$(node --version).tar.gz
if [ ! -e "$node" ]; then
  stage=$(mktemp -d)
  mkdir -p "$stage/node/bin" "$stage/node/lib/node_modules"
  cp "$(node -p process.execPath)" "$stage/node/bin/node"
  cp -r "$(dirname "$(readlink -f "$(command -v npm)")")/.." "$stage/node/lib/node_modules/npm"
  for command in npm npx; do ln -s "../lib/node_modules/npm/bin/$command-cli.js" "$stage/node/bin/$command"; done
  tar -C "$stage" -c node | gzip -1 > "$node.new"
  mv "$node.new" "$node"
  rm -rf "$stage"
fi

# The container's systemd gets a control group of its own, under ours, in each hierarchy that systemd uses.
groups=$(
  for pair in /sys/fs/cgroup:0: /sys/fs/cgroup/unified:0: '/sys/fs/cgroup/systemd:[0-9]*:name=systemd'; do
    [ ! -e "${pair%%:*}/cgroup.procs" ] || echo "${pair%%:*}$(sed -n "s/^${pair#*:}://p" /proc/self/cgroup)/formulas-$$"
  done
)
work='' container=''
clean_up() {
  [ -z "$container" ] || { kill -KILL "$container" 2> /dev/null; wait "$container" 2> /dev/null; } || true
  for group in $groups; do
    for _ in 1 2 3 4 5; do
      [ -d "$group" ] || break
      find "$group" -depth -type d -exec rmdir {} + 2> /dev/null || sleep 1
    done
  done
  [ -z "$work" ] || rm -rf --one-file-system "$work"
  work='' container=''
}
trap clean_up EXIT
trap 'exit 130' INT TERM

status=0
for run in "$@"; do
  IFS=: read -r part salt category << RUN
$run
RUN
  echo "== $part, on $suite with Salt ${salt:=3008}, as ${category:=production}"
  work=$(mktemp -d "$base.run-XXXXXX")
  units=$work/upper/etc/systemd/system
  mkdir -p "$units/multi-user.target.wants" "$work/overlay" "$work/root" "$work/out" "$work/upper/srv/released"
  cp -r "$repo/formulas" "$work/upper/srv/formulas"
  git -C "$repo" archive "$first_release:formulas" | tar -x -C "$work/upper/srv/released"
  cp "$node" "$work/upper/srv/node.tar.gz"
  if [ "$part" = ship ]; then
    (cd "$repo" && npm run -s build -- --no-lambda)
    mkdir -p "$work/upper/opt/mother-package"
    cp -r "$repo/dist" "$repo/docs" "$repo/package.json" "$work/upper/opt/mother-package"
  fi
  cp -r "$here" "$work/upper/srv/check"
  cat > "$units/check.service" << UNIT
[Service]
Environment=HOME=/root
ExecStart=/bin/sh -c 'bash /srv/check/inside.sh $part $salt $category >> /srv/out/log 2>&1; echo \$\$? > /srv/out/status; ${KEEP:+: }systemctl poweroff'
UNIT
  ln -s ../check.service "$units/multi-user.target.wants/"
  touch "$work/out/log"
  (
    for group in $groups; do mkdir "$group" && echo 0 > "$group/cgroup.procs"; done
    exec nice unshare --mount --net --pid --fork --kill-child --mount-proc sh "$here/run.sh" --boot "$work"
  ) &
  container=$!
  tail -n +1 -f --pid "$container" "$work/out/log"
  [ -e "$work/out/status" ] || tail -n 30 "$work/out/console"
  [ "$(cat "$work/out/status")" = 0 ] || status=1
  clean_up
done
exit $status
