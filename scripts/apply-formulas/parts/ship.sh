# shellcheck shell=bash disable=SC2154 # inside.sh sets salt, secret and rebooted.
# One box: Mother under the manual's unit, a minion from install.sh, and a project that is shipped while a client polls.

export MOTHER_URL=https://mother.example.com NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
# exits STATUS ARGUMENT OF mother...
exits() {
  local status=0
  mother "${@:2}" > last-output 2>&1 || status=$?
  cat last-output >> all-output
  [ "$status" = "$1" ] || { echo "status $status: $(tail -n 60 last-output)"; return 1; }
}
ships() { exits "$1" ship project --env production --yes; }
code() {
  echo "import { createServer } from 'node:http'
createServer((request, response) => setTimeout(() => { $1 }, request.url === '/slow' ? 1000 : 0))
  .listen(process.env.PORT, process.env.HOST)" > project/salt/app/server.js
}
serves() { has "$1" curl -sS http://node.test/; }
minion_pid() { systemctl show --value --property MainPID salt-minion; }
pings() { exits 0 run web1 test.ping; }

if [ -n "$rebooted" ]; then
  MOTHER_KEY=$(cat api-key) && export MOTHER_KEY
  check 'after a reboot the site serves' eventually serves 'fine two'
  check '  and Mother and the minion are back' eventually pings
  check '  and every check passes' exits 0 run web1 mother.checks wait=30
  check 'no secret in any output' nowhere -l hush-hush all-output
  return
fi

tar -xzf /srv/node.tar.gz -C /usr/local --strip-components=1
ln -s /opt/mother-package/dist/cli/mother.js /usr/local/bin/mother
install_packages sudo openssh-client
serve_node_mirror > /dev/null
serve_host mother.example.com 'client_max_body_size 0; location / { proxy_pass http://127.0.0.1:4507; }' > /dev/null

useradd --system --home-dir /var/lib/mother mother
sed -n '\|^# /etc/systemd/system/mother.service|,/^```/p' /opt/mother-package/docs/running-mother.md | sed '$d' > /etc/systemd/system/mother.service
check "the manual's unit starts" systemctl enable --quiet --now mother
as_mother() { sudo -u mother env -C /var/lib/mother mother "$@"; }
check '  and its user is logged in' eventually as_mother minion list
field() { python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"; }
as_mother apikey create me --role admin --json | field key > api-key
MOTHER_KEY=$(cat api-key) && export MOTHER_KEY

# Salt is from PyPI here, so its commands and its unit are put where the Salt Project's package has them.
ln -s "/opt/salt-$salt/bin"/salt-{call,minion} /usr/bin
cat > /lib/systemd/system/salt-minion.service << UNIT
[Unit]
After=network.target
[Service]
Type=notify
NotifyAccess=all
KillMode=process
LimitNOFILE=8192
ExecStart=/usr/bin/salt-minion
[Install]
WantedBy=multi-user.target
UNIT
systemctl daemon-reload
check 'install.sh' sh -c "$(mother token create --category production --json | field install) --id web1"
check '  adds to the unit' has Restart=always systemctl show salt-minion
check '  and the minion answers' eventually pings
[ "$failures" = 0 ] || return
before=$(minion_pid)
check 'a job that restarts the minion returns' exits 0 run web1 cmd.run 'systemctl restart salt-minion; echo survived'
check '  its output' said survived
check '  and the new minion answers' eventually pings
check '  as another process' test "$before" != "$(minion_pid)"

ssh-keygen -q -t ed25519 -N '' -f key
check 'mother init' exits 0 init node project
cat > project/pillar/production.sls << PILLAR
baseline: {users: {deploy: {sudo: true, ssh_keys: ['$(cat key.pub)']}}}
node-app: {apps: {web: {domain: [node.test], tls: none, start_seconds: 15}}}
mother_checks:
  page-is-fine: {http: 'http://node.test/', contains: fine}
  # The disk is the host's, which may be full.
  baseline-disk: {disk: /, free: 100M}
PILLAR
mother pillar set node-app:apps:web:env:SECRET --category production < secret > /dev/null
code "response.end('fine one')"
check 'a mistyped setting fails in plan' exits 1 plan project --env production
check '  with a suggestion' said 'did you mean domains?'
check '  in a few lines' test "$(wc -l < last-output)" -le 15
sed -i s/domain:/domains:/ project/pillar/production.sls
check 'the first ship' ships 0
check '  tells of the access that it grants' has 'deploy gets an account' grep -A 1 'grants access' last-output
check '  and serves' serves 'fine one'
[ "$failures" = 0 ] || return

start_polling http://node.test/ http://node.test/slow
code "response.end('fine two')"
check 'a good change ships' ships 0
check '  and serves' serves 'fine two'
code "throw new Error('no way in with ' + process.env.SECRET)"
check 'a change that crashes does not' ships 1
check "  and the app's log says why" said 'Error: no way in with ***'
check '  and the good one serves' serves 'fine two'
code 'response.statusCode = 502; response.end()'
check 'a change that answers 502 does not' ships 1
check '  and says so' said 'answered 502'
check '  and the good one serves' serves 'fine two'
code "response.end('wrong page')"
check 'a change that answers, but fails a check, is taken back' ships 1
check '  and names the check' said page-is-fine
check '  and the good one serves' serves 'fine two'
check 'the client saw no failed request' stop_polling
reboot_and_resume
