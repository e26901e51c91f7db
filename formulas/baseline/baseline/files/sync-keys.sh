#!/bin/sh
# Keeps a block of the calling user's authorized_keys equal to FILE, and leaves the other keys alone.
# Usage: sync-keys validate|check|write FILE
set -eu
action=$1 keys=$2
begin='# BEGIN keys managed by Salt' end='# END keys managed by Salt'
target=$(getent passwd "$(id -un)" | cut -d: -f6)/.ssh/authorized_keys

wanted() {
  [ ! -e "$target" ] || awk -v begin="$begin" -v end="$end" '
    $0 == begin { inside = 1; next }
    $0 == end { inside = 0; held = ""; next }
    inside { held = held $0 "\n"; next }
    { print }
    END { printf "%s", held }' "$target"
  [ -s "$keys" ] || return 0
  echo "$begin"
  cat "$keys"
  echo "$end"
}

case $action in
  validate)
    # ssh-keygen passes a file that has any one good line.
    while read -r line; do
      echo "$line" | ssh-keygen -lf - > /dev/null || { echo "Not a whole public key: $line" >&2; exit 1; }
    done < "$keys"
    ;;
  check) wanted | cmp -s - "$target" ;;
  write)
    [ -s "$keys" ] || [ -e "$target" ] || exit 0
    umask 077
    mkdir -p "$(dirname "$target")"
    wanted > "$target.new"
    mv "$target.new" "$target"
    ! command -v restorecon > /dev/null || restorecon -R "$(dirname "$target")"
    ;;
esac
