#!/bin/bash
# Runs one part in the container, with the helpers that all parts share. Usage: inside.sh PART SALT CATEGORY
# shellcheck disable=SC2034,SC2317,SC2329 # The parts use these.
set -uo pipefail
part=$1 salt=$2 category=$3 failures=0
[ -e /run/systemd/container ] || { echo 'This changes the whole machine; use run.sh.' >&2; exit 1; }
cd /root || exit

# check TITLE COMMAND...
check() {
  local title=$1 output
  shift
  if output=$("$@" 2>&1); then echo "ok    $title${output:+: ${output##*$'\n'}}"; else
    echo "FAIL  $title: $output"
    failures=$((failures + 1))
  fi
}

has() {
  local wanted=$1 output
  shift
  output=$("$@" 2>&1)
  [[ $output == *"$wanted"* ]] || { echo "no '$wanted' in: ${output:0:1500}"; return 1; }
}
not() { ! "$@" > /dev/null 2>&1; }
nowhere() { grep "$@"; [ $? = 1 ]; }
eventually() {
  for _ in $(seq 120); do "$@" > /dev/null 2>&1 && return; sleep 0.5; done
  "$@"
}

# apply passes|unchanged|fails [ARGUMENT OF state.apply...]
apply() {
  local expected=$1
  shift
  "/opt/salt-$salt/bin/salt-call" --local --out json --log-level quiet state.apply "$@" 2>> all-errors | tee -a all-output > last-output
  python3 /srv/check/summarize.py "$expected" last-output
}
said() { has "$1" cat last-output; }
refused() { apply fails "${@:2}" && said "$1"; }

install_packages() { DEBIAN_FRONTEND=noninteractive apt-get -qy install "$@" > /dev/null 2>&1; }

# Has masterless Salt read the formulas in a folder, with states in /srv/salt and pillar in /srv/pillar/all.sls.
use_formulas() {
  mkdir -p /etc/salt /srv/salt /srv/pillar
  echo "base: {'*': [all]}" > /srv/pillar/top.sls
  rm -rf /var/cache/salt
  cat > /etc/salt/minion << CONFIG
id: formulas
log_level_logfile: info
fileserver_list_cache_time: 0
grains: {mother: {category: $category}}
file_roots: {base: [/srv/salt, $(dirname "$1"/*/FORMULA | paste -sd,)]}
CONFIG
}

# serve_host NAME LINES: a server in nginx, with a certificate that this machine trusts.
serve_host() {
  install_packages nginx
  openssl req -x509 -nodes -newkey rsa:2048 -subj "/CN=$1" -addext "subjectAltName=DNS:$1" \
    -keyout "/etc/ssl/private/$1.key" -out "/usr/local/share/ca-certificates/$1.crt" 2> /dev/null
  update-ca-certificates > /dev/null 2>&1
  echo "127.0.0.1 $1" >> /etc/hosts
  echo "server { listen 443 ssl; server_name $1; ssl_certificate /usr/local/share/ca-certificates/$1.crt;
    ssl_certificate_key /etc/ssl/private/$1.key; $2 }" > "/etc/nginx/conf.d/$1.conf"
  systemctl reload nginx
  eventually curl -sS "https://$1/"
}

# publish_node VERSION: makes it the newest of the series 24 on the stand-in for nodejs.org.
publish_node() {
  local file=node-$1-linux-x64.tar.gz
  [ "$(dpkg --print-architecture)" = amd64 ] || file=node-$1-linux-arm64.tar.gz
  mkdir -p "/srv/mirror/dist/$1"
  cp /srv/node.tar.gz "/srv/mirror/dist/$1/$file"
  (cd "/srv/mirror/dist/$1" && sha256sum "$file" > SHASUMS256.txt)
  ln -sfn "$1" /srv/mirror/dist/latest-v24.x
}
serve_node_mirror() { publish_node v24.1.0 && serve_host nodejs.org 'root /srv/mirror;'; }

# A client that asks for each URL over and over, from start_polling until stop_polling, which fails if a request did.
start_polling() { systemd-run --quiet --unit poll python3 /srv/check/poll.py /root/polled "$@"; }
stop_polling() { systemctl stop poll && cat polled && grep -qxE '[1-9][0-9]* requests, 0 failed' polled; }

# Runs the part again after a reboot, with `rebooted` set.
reboot_and_resume() {
  echo "failures=$failures rebooted=yes" > resume
  systemctl reboot
  sleep 600
  echo 'FAIL  the machine did not reboot'
  exit 1
}

# Everything that SQL, a shell, systemd, PHP or YAML could trip over.
read -r secret << 'SECRET'
hush-hush '"; $(id) `id` ${HOME} \ %h #é
SECRET
printf %s "$secret" > secret
rebooted=''
if [ -e resume ]; then
  # shellcheck source=/dev/null
  . ./resume
else
  echo 127.0.0.1 localhost formulas "$(uname -n)" {static,node,php,blog,provided,old}.test > /etc/hosts
fi

# shellcheck source=/dev/null
. "/srv/check/parts/$part.sh"
echo "$failures failed"
[ "$failures" = 0 ]
