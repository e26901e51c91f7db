#!/bin/sh
# Managed by Salt's node-app formula. Keeps /opt/node-app/MAJOR a link to the newest Node.js of that series.
# Usage: runtime check|install MAJOR MIRROR
set -eu
umask 022
action=$1 major=$2 mirror=$3 home=/opt/node-app

fail() { echo "$*" >&2; exit 1; }
fetch() { curl -fsSL --proto '=https' --retry 2 --connect-timeout 10 "$@"; }

case $(dpkg --print-architecture) in
  amd64) platform=linux-x64 ;;
  arm64) platform=linux-arm64 ;;
  *) fail 'node-app:version works on amd64 and arm64 only; leave it out to use the Node.js of the distribution.' ;;
esac

line=$(fetch --max-time 20 "$mirror/latest-v$major.x/SHASUMS256.txt" |
  grep -xE -m 1 "[0-9a-f]{64}  node-v$major\.[0-9]+\.[0-9]+-$platform\.tar\.gz") || line=''
file=${line##* }
version=${file#node-}
version=${version%%-*}

if [ "$action" = check ]; then
  # While the mirror is down, the installed release serves, so that apps can still be deployed.
  [ -x "$home/$major/bin/node" ] && { [ -z "$line" ] || [ "$(readlink "$home/$major")" = "$version" ]; }
  exit
fi

[ -n "$line" ] || fail "Found no Node.js $major at $mirror; check node-app:version, and that the machine reaches that address."
mkdir -p "$home"
rm -rf "$home/.stage"
mkdir "$home/.stage"
trap 'rm -rf "$home/.stage"' EXIT
cd "$home/.stage"
if [ ! -d "$home/$version" ]; then
  fetch --max-time 900 -o "$file" "$mirror/$version/$file"
  echo "$line" | sha256sum --check --status || fail "$file from $mirror does not match its checksum, so it was not installed."
  mkdir unpacked
  tar -xzf "$file" -C unpacked --strip-components=1 --no-same-owner
  unpacked/bin/node --version > /dev/null || fail "Node.js $version does not run on this system; choose an older node-app:version."
  sync --file-system unpacked
  mv -T unpacked "$home/$version"
fi
ln -s "$version" link
mv -T link "$home/$major"
echo "Node.js $version is installed."

# A release stays for as long as a kept version of an app runs on it.
for folder in "$home"/v*; do
  [ "$folder" = "$home/$version" ] || grep -rqsF "$folder/bin" /etc/site-deploy || rm -rf "$folder"
done
