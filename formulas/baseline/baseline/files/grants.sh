#!/bin/sh
# Records what the formula grants, so that it can take back exactly that. No file in a home is removed.
# Usage: grants record NAME [GROUP...] | reduce NAME keep-sudo|drop-sudo [GROUP...] | end NAME | made NAME
# A person's record is a folder of empty files: `made` if the formula made the account, `locked`, and `group-NAME`.
set -eu
action=$1 name=$2
shift 2
tools=$(dirname "$0") record=/var/lib/baseline/$name keys=/etc/ssh/baseline-keys/$name sudoers=/etc/sudoers.d/baseline-$name

exists() { getent passwd "$name" > /dev/null; }
is_member() { getent group "$1" | cut -d: -f4 | tr , '\n' | grep -qxF "$name"; }
born() { stat -c %.9W "$1" 2> /dev/null | tr -d .,; }

# The formula's first release kept no record. It installed its tools, made a home, and at once made .ssh in it.
made_unrecorded() {
  [ ! -d "$record" ] && [ -e "$keys" ] || return 1
  home=$(getent passwd "$name" | cut -d: -f6)
  first=$(born "$tools") second=$(born "$home") third=$(born "$home/.ssh")
  [ "${first:-0}" -gt 0 ] && [ "$first" -le "${second:-0}" ] && [ "$second" -le "${third:-0}" ] &&
    [ $((third - second)) -lt 60000000000 ]
}

made() { [ -e "$record/made" ] || made_unrecorded; }

leave() {
  for group in "$@"; do
    ! is_member "$group" || gpasswd --delete "$name" "$group"
    rm -f "$record/group-$group"
  done
}

end_ssh_sessions() {
  grep -lsE "^Uid:\s+$(id -u "$name")\s" /proc/[0-9]*/status | while IFS=/ read -r _ _ pid _; do
    if grep -qsxE 'sshd(-session)?' "/proc/$pid/comm"; then kill "$pid" || true; fi
  done
}

case $action in
  made) made ;;
  record)
    adopting='' ours=''
    [ -d "$record" ] || [ ! -e "$keys" ] || adopting=yes
    exists || rm -rf "$record"
    if ! exists || made; then ours=yes; fi
    mkdir -p "$record"
    [ -z "$ours" ] || touch "$record/made"
    for group in "$@"; do
      if [ -n "$adopting" ] || ! is_member "$group"; then touch "$record/group-$group"; fi
    done
    [ ! -e "$record/locked" ] || usermod --expiredate '' "$name"
    rm -f "$record/locked"
    ;;
  reduce)
    [ "$1" = keep-sudo ] || rm -f "$sudoers"
    shift
    leave "$@"
    ;;
  end)
    rm -f "$sudoers"
    for entry in "$record"/group-*; do
      [ ! -e "$entry" ] || leave "${entry##*/group-}"
    done
    if exists && made; then
      # The person may have added keys or a password of their own, so the whole account is shut.
      [ -d "$record" ] || usermod --groups '' "$name"
      mkdir -p "$record"
      touch "$record/made" "$record/locked"
      usermod --expiredate 1 "$name"
      end_ssh_sessions
      echo "The account $name is locked. Its files stay."
    elif exists; then
      echo "The formula did not make the account $name, so it stays, with any keys and rights from elsewhere."
    fi
    # As the user: root must not follow links in a home folder.
    ! exists || runuser -u "$name" -- "$tools/sync-keys" write /dev/null
    rm -f "$keys"
    ;;
esac
