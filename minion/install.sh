#!/bin/sh
# Makes this machine a minion of Mother. It is safe to run again.
# Everything is in functions, and `main` is called last, so a download that is cut short runs nothing.
set -eu

# The service fills these in.
url='@URL@'
sha256='@SHA256@'
ca='@CA@'

salt_repository=${MOTHER_SALT_REPOSITORY:-https://packages.broadcom.com/artifactory}
oldest_salt=3006

usage() {
  cat <<END
Usage: curl -fsS $url/install.sh | sh -s -- --token TOKEN [OPTION...]

  --token TOKEN      an enrolment token; or set MOTHER_TOKEN, which keeps it out of \`ps\`
  --id ID            the minion's id (default: the one it has, else the host name)
  --contact CONTACT  whom to tell when this machine is stale or unsafe
  --category NAME    claim an open category
  --apply            end with a highstate, print its summary, and exit with its status
  --force            take over a minion that has another master or tenant, keeping a backup
  --no-compare       with --force: even if pillar or states would differ from what its master gives
  --open             no token and no tenant: local states and pillar, with the formula library
  --gateway KIND     front the minions of this salt-master (master), or the hosts of its roster (ssh),
                     or compile pillar with this machine's /etc/salt/master (pillar)
  --uninstall        end running jobs, and remove Mother's extension, settings, key and pillar; Salt stays
  --salt-version N   the Salt series to install if there is none (default: 3008)
  --salt-bin DIR     use the Salt whose salt-call is in DIR
  --root DIR         write only under DIR and install no service
END
}

say() { printf '%s\n' "$*"; }
has() { command -v "$1" >/dev/null 2>&1; }
fail() {
  printf 'install.sh: %s\n' "$1" >&2
  exit "${2:-1}"
}

parse_arguments() {
  # Unset first: a variable that came from the environment would be passed on to every child.
  unset token
  token=${MOTHER_TOKEN:-}
  unset MOTHER_TOKEN
  id='' contact='' category='' root='' salt_bin='' salt_version='' apply='' force='' open='' uninstall=''
  log='' gateway='' adopt='' compare_step='' compare=yes
  while [ $# -gt 0 ]; do
    option=$1
    shift
    case $option in
      --*=*) value=${option#*=} option=${option%%=*} ;;
      --token | --id | --contact | --category | --root | --salt-bin | --salt-version | --gateway)
        [ $# -gt 0 ] || fail "$option needs a value; see --help" 64
        value=$1
        shift
        ;;
      *) value=yes ;;
    esac
    [ -n "$value" ] || fail "$option needs a value; see --help" 64
    case $option=$value in
      --token=*) token=$value ;;
      --id=*) id=$value ;;
      --contact=*) contact=$value ;;
      --category=*) category=$value ;;
      --root=*) root=$value ;;
      --salt-bin=*) salt_bin=$value ;;
      --salt-version=[0-9][0-9][0-9][0-9]) salt_version=$value ;;
      --salt-version=*) fail "--salt-version takes a series, such as 3006" 64 ;;
      --gateway=master | --gateway=ssh | --gateway=pillar) gateway=$value ;;
      --gateway=*) fail "--gateway takes master, ssh or pillar" 64 ;;
      --adopt=*) adopt=$value ;; # A step of `mother minion adopt`, which sends this script as a job.
      --compare=*) compare_step=$value ;; # Likewise, of `mother minion compare`.
      --no-compare=yes) compare='' ;;
      --apply=yes) apply=yes ;;
      --force=yes) force=yes ;;
      --open=yes) open=yes ;;
      --uninstall=yes) uninstall=yes ;;
      --help=yes | -h=yes) usage && exit 0 ;;
      -*) fail "unknown option $option; see --help" 64 ;;
      *) fail "an argument has no option before it; see --help" 64 ;; # It may be the token, so it is not shown.
    esac
  done
}

check_arguments() {
  [ "${salt_version:-$oldest_salt}" -ge "$oldest_salt" ] ||
    fail "Mother needs Salt $oldest_salt or later; change --salt-version" 64
  [ -z "$open" ] || [ -z "$token$contact$category" ] || fail "--open takes no token, contact or category" 64
  [ -z "$gateway" ] || [ -z "$open$apply$force$category" ] ||
    fail "--gateway takes no --open, --apply, --force or --category" 64
  [ -n "$token$open$uninstall$adopt$compare_step" ] || [ -f "$root/etc/salt/pki/mother${gateway:+-$gateway-gateway}/enrolment.json" ] ||
    fail "no token; pass --token or set MOTHER_TOKEN, with one from \`mother token create\`" 64
  if [ -n "$salt_bin" ]; then
    [ -x "$salt_bin/salt-call" ] || fail "there is no salt-call in $salt_bin; check --salt-bin" 64
    salt_bin=$(CDPATH='' cd -- "$salt_bin" && pwd)
  fi
  if [ -n "$root" ]; then
    mkdir -p -- "$root" || fail "cannot make $root; check --root"
    root=$(CDPATH='' cd -- "$root" && pwd)
    root=${root%/}
  fi
  [ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "this needs root: pipe it to \`sudo sh\`, or use --root DIR" 77
}

# download URL FILE [CA_FILE]
download() {
  if has curl; then
    curl -fsS --retry 5 --connect-timeout 20 ${3:+--cacert "$3"} -L -o "$2" "$1"
  elif has wget; then
    wget -nv --tries 6 --retry-on-http-error=408,429,500,502,503,504 --timeout 20 ${3:+--ca-certificate "$3"} -O "$2" "$1"
  else
    fail "neither curl nor wget is installed; install one"
  fi || fail "cannot download $1"
}

checksum() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# Sets `log` to a file that only root can read, since what states print may hold secrets.
start_log() {
  [ -z "$log" ] || return 0
  log=$root/var/lib/mother/install.log
  mkdir -p "$root/var/lib"
  (umask 077 && mkdir -p "$root/var/lib/mother" && : >"$log")
}

fail_with_log() {
  tail -n 20 "$log" >&2
  fail "$1; the cause is above, and the full output in $log"
}

# On a first boot, the system's own update or upgrade often holds one of apt's locks. This waits ten minutes for it.
apt_get() {
  turns=0
  until LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -q -y "$@" >>"$log" 2>"$work/apt.log"; do
    turns=$((turns + 1))
    # After a reboot in the middle of dpkg, apt refuses to go on until that is finished.
    if [ "$turns" -le 300 ] && grep -q 'dpkg was interrupted' "$work/apt.log" &&
      DEBIAN_FRONTEND=noninteractive dpkg --force-confdef --force-confold --configure -a >>"$log" 2>&1; then
      continue
    fi
    if [ "$turns" -gt 300 ] || ! grep -q 'Could not get lock' "$work/apt.log"; then
      cat "$work/apt.log" >>"$log"
      return 1
    fi
    [ "$turns" -gt 1 ] || say "Waiting for another apt to end..."
    sleep 2
  done
  cat "$work/apt.log" >>"$log"
}

install_salt_with_apt() {
  mkdir -p /etc/apt/keyrings /etc/apt/sources.list.d /etc/apt/preferences.d
  download "$salt_repository/api/security/keypair/SaltProjectKey/public" "$work/salt.asc"
  cp "$work/salt.asc" /etc/apt/keyrings/salt-archive-keyring.asc
  cat >/etc/apt/sources.list.d/salt.sources <<END
Types: deb
URIs: $salt_repository/saltproject-deb
Suites: stable
Components: main
Signed-By: /etc/apt/keyrings/salt-archive-keyring.asc
END
  # Without the second rule, apt takes the distribution's own Salt whenever it finds none of this series.
  cat >/etc/apt/preferences.d/salt-pin-1001 <<END
Package: salt-*
Pin: version $salt_version.*
Pin-Priority: 1001

Package: salt-minion salt-common
Pin: version *
Pin-Priority: -1
END
  for pause in 0 1 4; do
    sleep "$pause"
    # Another repository's trouble should not stop this, so only what is then on offer counts.
    apt_get update || true
    if LC_ALL=C apt-cache policy salt-minion | grep -q "Candidate: \([0-9]*:\)\{0,1\}$salt_version\."; then
      apt_get -o Dpkg::Options::=--force-confold install --no-install-recommends salt-minion ||
        fail_with_log "apt could not install salt-minion"
      return
    fi
  done
  tail -n 20 "$log" >&2
  fail "apt finds no salt-minion $salt_version at $salt_repository; check --salt-version, and that it is reachable"
}

install_salt_with_rpm() {
  mkdir -p /etc/yum.repos.d
  cat >/etc/yum.repos.d/salt.repo <<END
[salt]
name=Salt $salt_version
baseurl=$salt_repository/saltproject-rpm/
includepkgs=salt*-$salt_version.*
priority=10
enabled=1
gpgcheck=1
gpgkey=$salt_repository/api/security/keypair/SaltProjectKey/public
END
  # By its series, as the distribution may have a Salt of its own.
  if has dnf; then manager=dnf; else manager=yum; fi
  "$manager" -y install "salt-minion-$salt_version.*" >>"$log" 2>&1 || fail_with_log "$manager could not install salt-minion"
}

install_salt() {
  [ -z "$root" ] || fail "--root uses a Salt that is already installed; add --salt-bin DIR" 64
  # shellcheck disable=SC1091
  family=$([ -f /etc/os-release ] && . /etc/os-release && say " ${ID:-} ${ID_LIKE:-} ") || true
  case $family in
    *" debian "* | *" ubuntu "*) installer=apt ;;
    *" rhel "* | *" centos "* | *" fedora "*) installer=rpm ;;
    *) fail "Salt is not installed, and only Debian, Ubuntu and the RHEL family get it from here; install salt-minion" ;;
  esac
  salt_version=${salt_version:-3008}
  say "Installing salt-minion $salt_version from $salt_repository"
  start_log
  # The package starts its service at once, which would obey any host that answers to the name `salt`.
  mkdir -p /etc/salt/minion.d
  printf 'master_type: disable\nfile_client: local\n' >/etc/salt/minion.d/zz-mother-installing.conf
  "install_salt_with_$installer"
}

find_salt() {
  if [ -z "$salt_bin" ]; then
    if [ -n "$gateway" ]; then
      [ "$gateway" = pillar ] || has "salt-$gateway" || fail "salt-$gateway is not on the PATH; install it, or add --salt-bin DIR"
    elif [ -z "$adopt$compare_step" ]; then
      has salt-minion || install_salt
    fi
    has salt-call || fail "salt-call is not on the PATH; add --salt-bin DIR"
    salt_bin=$(dirname "$(command -v salt-call)")
  fi
  find_python || fail "cannot find a Python 3.8 or later that has the Salt in $salt_bin; install Salt $oldest_salt or later"
  [ "$series" -ge "$oldest_salt" ] ||
    fail "the Salt in $salt_bin is $series, and Mother needs $oldest_salt or later; upgrade it, or remove it and run this again"
  [ "$series" = "${salt_version:-$series}" ] || say "Salt $series is installed already, so $salt_version is not."
}

# Sets `python`, and the `series` of its Salt.
find_python() {
  probe='import sys, salt.version as v; assert sys.version_info >= (3, 8); print(v.__version_info__[0])'
  # The Salt Project's packages keep their own Python beside the real salt-call; others name theirs in its first line.
  home=$(dirname "$(readlink -f "$salt_bin/salt-call" 2>/dev/null || say "$salt_bin/salt-call")")
  for python in "$home/bin/python3" "$(sed -n '1s/^#! *\([^ ]*python[^ ]*\).*/\1/p' "$salt_bin/salt-call")" \
    "$home/python3" "$(command -v python3 || true)"; do
    if [ -x "$python" ] && series=$(cd / && "$python" -B -c "$probe" 2>/dev/null); then return; fi
  done
  return 1
}

fetch_extension() {
  ca_file=''
  if [ -n "$ca" ]; then
    ca_file=$work/ca.pem
    say "$ca" >"$ca_file"
  fi
  download "$url/minion/v1/extension.tar.gz" "$work/extension.tar.gz" "$ca_file"
  [ "$(checksum "$work/extension.tar.gz")" = "$sha256" ] ||
    fail "the extension's checksum is wrong, so nothing was installed; download install.sh again"
}

unpack_extension() {
  # With Python, as a minimal RHEL has no tar.
  (cd "$work" && "$python" -B -W ignore -m tarfile -e extension.tar.gz . >/dev/null)
}

# run_module MODULE [OPTION...]
run_module() {
  unpack_extension
  cd "$work/lib"
  status=0
  # A here-document keeps the token off every command line, even where printf is a program.
  "$python" -B -m "$@" --root="${root:-/}" --url="$url" --archive="$work/extension.tar.gz" \
    --sha256="$sha256" --ca="$ca_file" <<END || status=$?
$token
END
  cd /
}

configure() {
  run_module mother_minion.install --id="$id" --contact="$contact" --category="$category" \
    --force="$force" --open="$open" --wait="$apply" --compare="$compare"
  case $status in
    0) action=restart ;;
    3) action=start ;;
    *) exit 1 ;;
  esac
}

uses_systemd() { [ -d /run/systemd/system ]; }

daemon_pid() {
  pid=$(cat "$root/var/run/salt-minion.pid" 2>/dev/null) && ps -p "$pid" -o args= 2>/dev/null | grep -q salt && say "$pid"
}

stop_daemon() {
  pid=$(daemon_pid) || return 0
  kill "$pid"
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    daemon_pid >/dev/null || return 0
    sleep 1
  done
  fail "salt-minion (pid $pid) does not stop; stop it, then run this again"
}

start_service() {
  if [ -n "$root" ]; then
    [ "$action" = start ] || say "Start it, or restart it, with: $salt_bin/salt-minion -c $root/etc/salt"
  elif uses_systemd; then
    systemctl --quiet enable salt-minion
    systemctl "$action" salt-minion
  else
    [ "$action" = start ] || stop_daemon
    daemon_pid >/dev/null || "$salt_bin/salt-minion" -d
    say "There is no systemd here: salt-minion runs, but nothing will start it at boot."
  fi
}

# Sets `library` to the code that ends jobs and erases pillar. Where Salt is gone, there are no jobs to end.
find_uninstaller() {
  library=''
  [ -n "$salt_bin" ] || ! has salt-call || salt_bin=$(dirname "$(command -v salt-call)")
  if [ -z "$salt_bin" ] || ! find_python; then return; fi
  library=$root/opt/mother/current/lib
  if [ ! -f "$library/mother_minion/install/uninstall.py" ]; then
    fetch_extension
    unpack_extension
    library=$work/lib
  fi
}

stop_service() {
  if [ -z "$root" ] && uses_systemd; then
    systemctl --quiet disable --now salt-minion || say "Could not stop salt-minion; going on."
    rm -f /etc/systemd/system/salt-minion.service.d/mother.conf
    systemctl daemon-reload
  fi
  stop_daemon
}

remove() {
  cache=$root/var/cache/salt/minion stopped='' unsure=''
  # A backup of /etc/salt holds the key that the minion had then, and perhaps a proxy's password.
  set -- "$root/etc/salt/minion.d/zz-mother.conf" "$root/etc/salt/minion.d/zz-mother-installing.conf" \
    "$root/etc/salt/pki/mother" "$root/var/lib/mother" "$root/opt/mother" \
    "$root"/var/backups/mother/salt-*/pki "$root"/var/backups/mother/salt-*/minion.d/zz-mother.conf
  if [ -z "$(ls -d "$@" 2>/dev/null)" ]; then
    say "Nothing changed: Mother is not installed."
    return
  fi
  # What an earlier uninstall left in a backup is no reason to stop a minion that has another master now.
  if [ -e "$root/opt/mother" ] || [ -e "$1" ]; then
    find_uninstaller
    stop_service
    [ -z "$library" ] || (cd "$library" && "$python" -B -m mother_minion.install.uninstall "${root:-/}") ||
      unsure=yes
    rm -rf "$cache/files" "$cache/extrn_files" "$cache/extmods" "$cache/pillar_cache" "$cache/proc" "$cache"/*.p
    stopped=' salt-minion is stopped.'
  fi
  rm -rf "$@"
  [ -z "$unsure" ] || fail "Mother's files are removed, but its jobs may still run; see the error above, and \`ps\`"
  say "Mother is removed, with its jobs, key and pillar. Salt's earlier configuration, if any, is as it was.$stopped"
  say "To remove it from the tenant too: mother key delete ID"
}

main() {
  umask 022
  parse_arguments "$@"
  check_arguments
  work=$(mktemp -d "${root:-${TMPDIR:-/tmp}}/.mother-install.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  trap 'exit 130' HUP INT TERM
  if [ -n "$uninstall" ] && [ -z "$gateway" ]; then
    remove
    return
  fi
  fetch_extension
  find_salt
  if [ -n "$gateway" ]; then
    run_module mother_minion.gateway.install --kind="$gateway" --id="$id" --contact="$contact" --uninstall="$uninstall"
    return "$status"
  elif [ -n "$adopt" ]; then
    run_module mother_minion.gateway.adopt --step="$adopt" --salt-bin="$salt_bin"
    return "$status"
  elif [ -n "$compare_step" ]; then
    run_module mother_minion.compare --step="$compare_step"
    return "$status"
  fi
  configure
  start_service
  if [ -n "$apply" ]; then
    start_log
    (cd "$work/lib" && "$python" -B -m mother_minion.install.first_run "$salt_bin/salt-call" "$root/etc/salt" "$log")
  fi
}

# This script may itself be the shell's input, which no child may eat.
{ main "$@" </dev/null; }
