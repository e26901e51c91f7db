#!/bin/sh
# Names someone who can log in with a key and become root, or fails. When in doubt, an account does not count.
# Usage: find-admin [USER | reduced:USER | dropped:USER]...
# A plain USER is left out. A reduced one counts without the formula's sudo, and a dropped one without its keys too.
set -euf
excluded=" $* "
mkdir -p /run/sshd

is() { case $excluded in *" $1$user "*) ;; *) return 1 ;; esac; }

setting() { echo "$config" | sed -n "s/^$1 //p"; }

# Whether one of NAMES matches a pattern of the sshd setting LIST. Usage: listed LIST NAMES
listed() {
  for pattern in $(setting "$1"); do
    for name in $2; do
      # shellcheck disable=SC2254 # sshd's patterns are globs.
      case $name in ${pattern%@*}) return 0 ;; esac
    done
  done
  return 1
}

admitted() {
  [ "$(setting pubkeyauthentication)" = yes ] || return 1
  setting authenticationmethods | grep -Eq '(^| )(any|publickey)( |$)' || return 1
  ! listed denyusers "$user" && ! listed denygroups "$(id -Gn "$user")" || return 1
  [ -z "$(setting allowusers)" ] || listed allowusers "$user" || return 1
  [ -z "$(setting allowgroups)" ] || listed allowgroups "$(id -Gn "$user")" || return 1
  if [ "$user" = root ]; then
    setting permitrootlogin | grep -Eqx 'yes|without-password|prohibit-password'
  else
    # Without NOPASSWD, sudo is of use only to an account that has a password.
    rules=$(sudo -n -l -U "$user" | grep -E '\((ALL|root)[^)]*\).* ALL$') || return 1
    if is reduced: || is dropped:; then
      # A rule that came with a group cannot be told from the others.
      for group in $(id -Gn "$user"); do
        [ ! -e "/var/lib/baseline/$user/group-$group" ] || ! grep -rqsE "^%$group\s" /etc/sudoers /etc/sudoers.d || return 1
      done
      [ ! -e "/etc/sudoers.d/baseline-$user" ] || rules=$(echo "$rules" | awk '!/NOPASSWD/ || seen++')
      [ -n "$rules" ] || return 1
    fi
    echo "$rules" | grep -q NOPASSWD || getent shadow "$user" | grep -q '^[^:]*:[$]'
  fi
}

has_key() {
  for file in $(setting authorizedkeysfile | sed "s|%h|$home|g; s|%u|$user|g"); do
    case $file in /*) ;; *) file=$home/$file ;; esac
    [ -f "$file" ] || continue
    # sshd ignores keys that others could have written.
    [ -z "$(find "$home" "$(dirname "$file")" "$file" -maxdepth 0 ! -type l -perm /002)" ] || continue
    # A line with options may force a command, as cloud images do for root.
    if sed "$going" "$file" | grep -E '^(ssh|ecdsa|sk)-' | ssh-keygen -lf - > /dev/null 2>&1; then return 0; fi
  done
  return 1
}

for user in $(getent passwd | awk -F: '$7 ~ /sh$/ { print $1 }'); do
  ! is '' || continue
  expiry=$(getent shadow "$user" | cut -d: -f8)
  [ -z "$expiry" ] || [ "$expiry" -gt $(($(date +%s) / 86400)) ] || continue
  going=''
  if is dropped:; then
    ! "$(dirname "$0")/grants" made "$user" || continue
    going='/^# BEGIN keys managed by Salt$/,/^# END keys managed by Salt$/d'
  fi
  home=$(getent passwd "$user" | cut -d: -f6)
  config=$(sshd -T -C "user=$user,host=localhost,addr=192.0.2.1")
  if has_key && admitted; then
    echo "$user can log in with a key and become root."
    exit 0
  fi
done
echo 'Nobody would be left who can log in with a key and become root, so no access was taken away.' \
  'Add a user with ssh_keys and "sudo: true" to pillar baseline:users. If you log in by password, set baseline:ssh:keys_only to false.' >&2
exit 1
