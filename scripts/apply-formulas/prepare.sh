#!/bin/sh
# Builds the base root once: Debian or Ubuntu, both Salt releases, and an offline archive of every package that the
# formulas install. This is the only step that uses the network. Usage: prepare.sh SUITE ROOT
set -eu
suite=$1 root=$2
repo=$(cd "$(dirname "$0")/../.." && pwd)
case $suite in
  jammy | noble) mirror=${UBUNTU_MIRROR:-http://archive.ubuntu.com/ubuntu} components='main universe' suites="$suite $suite-updates" ;;
  *) mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian} components=main suites=$suite ;;
esac

inside() { chroot "$root" env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive "$@"; }

if [ ! -e "$root/.bootstrapped" ]; then
  debootstrap --force-check-gpg --variant=minbase "$suite" "$root" "$mirror"
  touch "$root/.bootstrapped"
fi
echo force-unsafe-io > "$root/etc/dpkg/dpkg.cfg.d/throw-away"
printf 'path-exclude=/usr/share/%s/*\n' man locale >> "$root/etc/dpkg/dpkg.cfg.d/throw-away"
echo 'APT::Install-Recommends "false";' > "$root/etc/apt/apt.conf.d/00throw-away"
for each in $suites; do echo "deb $mirror $each $components"; done > "$root/etc/apt/sources.list"
cp /etc/resolv.conf /etc/hosts "$root/etc/"
printf '#!/bin/sh\nexit 101\n' > "$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"

inside apt-get -q update
inside apt-get -qy install systemd systemd-sysv dbus python3-venv ca-certificates curl iproute2 procps apt-utils openssl
inside apt-get clean
# shellcheck disable=SC2046 # One package a word.
inside apt-get -qy --download-only install $(cat "$repo/scripts/apply-formulas/packages.txt")
mkdir -p "$root/opt/archive"
mv "$root"/var/cache/apt/archives/*.deb "$root/opt/archive/"
inside sh -c 'cd /opt/archive && apt-ftparchive packages . > Packages'
echo 'deb [trusted=yes] file:/opt/archive ./' > "$root/etc/apt/sources.list"
inside apt-get -q update

# The host's certificate authorities, in case PyPI is reached through a proxy.
cp /etc/ssl/certs/ca-certificates.crt "$root/tmp/host-ca.crt"
for salt in salt-3008 salt-3006; do
  # timelib needs a compiler, and Salt runs without it.
  grep -v '^timelib' "$repo/requirements/$salt.txt" > "$root/tmp/$salt.txt"
  inside python3 -m venv "/opt/$salt"
  inside env PIP_CERT=/tmp/host-ca.crt "/opt/$salt/bin/pip" install -q --no-deps -r "/tmp/$salt.txt"
done
rm "$root/usr/sbin/policy-rc.d"
