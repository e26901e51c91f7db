#!/bin/sh
# Finishes what an interrupted dpkg began. It keeps edited configuration files, and removes no package.
set -u
export DEBIAN_FRONTEND=noninteractive LC_ALL=C

# An upgrade that is still running looks the same as an interrupted one, so this waits ten minutes for its lock.
for _ in $(seq 300); do
  output=$(dpkg --force-confdef --force-confold --configure --pending 2>&1) && break
  echo "$output" | grep -q '^dpkg: error: .*lock' || break
  sleep 2
done

# A package that was being unpacked must be fetched again, which dpkg cannot do.
unpacking=$(dpkg-query -Wf '${db:Status-Abbrev} ${binary:Package}\n' | sed -n 's/^[ih]\(H.\|.R\) //p')
[ -z "$unpacking" ] || apt-get -q update > /dev/null
# shellcheck disable=SC2086 # One package a word.
output=$(apt-get -qy --no-remove --fix-broken --reinstall -o DPkg::Lock::Timeout=600 \
  -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold install $unpacking 2>&1) && exit 0
echo 'An interrupted installation of packages could not be finished. Run "apt-get --fix-broken install" on the machine.' >&2
echo "$output" | tail -n 20 >&2
exit 1
