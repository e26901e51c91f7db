# shellcheck shell=bash disable=SC2154,SC2016 # inside.sh sets secret and rebooted. PHP has its own variables.
# A server of the first release's formulas is upgraded, and is then given good and bad code while a client polls it.

# node_code HANDLER [PORT]. The path /slow takes a second, so that a request is always under way during a switch.
node_code() {
  echo "require('http').createServer((request, response) => setTimeout(() => { $1 }, request.url === '/slow' ? 1000 : 0))
    .listen(${2:-process.env.PORT}, process.env.HOST)" > /srv/salt/app/server.js
}
php_code() { echo "<?php $1" > /srv/salt/shop/public/index.php; }
good_code() {
  node_code "response.end('$1')"
  php_code "echo '$1';"
  echo "$1" > /srv/salt/site/index.html
}
serves() { for site in static node php; do has "$1" curl -sS "http://$site.test/" || return; done; }
# settings [MORE SETTINGS OF THE APP [MORE OF NODE-APP]]
settings() {
  cat > /srv/pillar/all.sls << PILLAR
{%- set secret = salt['file.read']('/root/secret') | json %}
static-site: {sites: {www: {domains: [static.test], tls: none, source: 'salt://site'}}}
php:
  extensions: []
  sites:
    shop: {domains: [php.test], tls: none, source: 'salt://shop', writable: [public/files/uploads], env: {SECRET: {{ secret }} }}
node-app:
  ${2:-}
  apps:
    api: {domains: [node.test], tls: none, source: 'salt://app', env: {SECRET: {{ secret }} }, ${1:-}}
PILLAR
}
app_pid() { systemctl show --value --property MainPID node-app-api; }
upload() { curl -sS http://php.test/files/uploads/photo; }
running_units() { systemctl list-units --plain --no-legend 'node-app-*' | cut -d ' ' -f 1 | paste -sd ' '; }
urls=(http://{static,node,php}.test/ http://node.test/slow http://php.test/files/uploads/photo)

if [ -n "$rebooted" ]; then
  check 'a reboot brings back the version that served' eventually serves six
  check '  and the bad code still fails' refused SyntaxError

  php_code 'for ($end = microtime(true) + 1; microtime(true) < $end; ) usleep(10000); echo "slow", getenv("MORE");'
  check 'a slow PHP page' apply passes php
  start_polling http://php.test/
  check '  is given a new variable' apply passes php pillar='{php: {sites: {shop: {env: {MORE: er}}}}}'
  check '  has it' has slower curl -sS http://php.test/
  check '  and loses no request' stop_polling

  php_code 'getenv("MODE") === false or throw new Exception("bad mode"); echo "sound";'
  check 'a PHP page that one variable breaks' apply passes php
  start_polling http://php.test/
  check '  is not given it' refused 'bad mode' php pillar='{php: {sites: {shop: {env: {MODE: broken}}}}}'
  check '  and no request fails' stop_polling
  check '  and no trial is left' not pgrep -f /run/site-deploy-
  php_code 'syntax error('
  check 'bad code with a narrower writable folder' refused 'Parse error' php \
    pillar='{php: {sites: {shop: {writable: [public/files/uploads/new]}}}}'
  php_code 'getenv("MODE") === false or throw new Exception("bad mode"); echo "sound";'
  check '  is taken back' apply passes php
  check '  and the site can write again' runuser -u php-shop -- touch /srv/php/shop/public/files/uploads/later

  good_code seven
  node_code "response.end('seven')" 3001
  check 'an app that ignores PORT is told what to do' refused side_by_side node-app
  settings 'port: 3001, side_by_side: false, start_seconds: 8' 'version: 24'
  check '  and can be restarted in place' apply passes
  check '  and serves' serves seven
  node_code 'throw new Error("in place")' 3001
  check '  and bad code is undone there too' refused 'in place' node-app
  check '  so it serves again' serves seven

  good_code eight
  settings
  use_formulas /srv/released
  check "the first release's formulas can be applied again" apply passes
  check '  and serve' eventually serves eight
  check '  and keep the uploads' has mine upload
  good_code nine
  use_formulas /srv/formulas
  check "and today's after them" apply passes
  check '  which serve' serves nine
  check '  and keep the uploads' has mine upload
  check 'no secret in any output' nowhere -l -e hush-hush -e 'HOME}' all-output all-errors /var/log/salt/minion
  return
fi

use_formulas /srv/released
mkdir -p /srv/salt/{app,site,shop/public}
echo "base: {'*': [static-site, node-app, php]}" > /srv/salt/top.sls
good_code one
settings
check "the first release's formulas" apply passes
runuser -u php-shop -- sh -c 'echo mine > /srv/php/shop/public/files/uploads/photo'
runuser -u node-api -- sh -c 'echo mine > ~/data'
check '  serve' eventually serves one
start_polling "${urls[@]}"

use_formulas /srv/formulas
settings 'start_seconds: 8'
good_code two
echo 'syntax error(' > /srv/salt/app/server.js
check 'an upgrade with bad code fails' refused SyntaxError node-app
check '  and the old layout serves' serves one
good_code two
check 'a test run of the upgrade' apply passes test=True
check '  deploys nothing' serves one
check 'the upgrade' apply passes
check '  serves the new code' serves two
check '  keeps the uploads' has mine upload
check '  which the site can still write' runuser -u php-shop -- touch /srv/php/shop/public/files/uploads/next
check "  keeps the app's data" has mine cat /var/lib/node-api/data
check '  and changes nothing the second time' apply unchanged

pid=$(app_pid)
echo 'syntax error(' > /srv/salt/app/server.js
php_code 'syntax error('
mv /srv/salt/site/{index,other}.html
for run in first second; do
  check "code that cannot start fails the $run run" apply fails
  check "  with Node's own error" said 'SyntaxError: Unexpected identifier'
  check "  with PHP's" said 'PHP Parse error'
  check '  and the missing page' said 'static-site-www was not deployed: the new version has no page at /'
done
check '  and the old code serves' serves two

good_code two
rm /srv/salt/site/other.html
node_code 'console.log(process.env); throw new Error("no way in with " + process.env.SECRET)'
php_code 'throw new Exception("cannot use " . getenv("SECRET"));'
check 'code that throws on every request fails' apply fails
check "  with Node's error, masked" said 'Error: no way in with ***'
check "  and PHP's" said 'Exception: cannot use ***'
node_code 'response.statusCode = 502; response.end()'
php_code 'http_response_code(503);'
check 'code that answers 5xx fails' refused 'node-app-api was not deployed: the new version answered 502'
check '  in PHP too' said 'php-site-shop was not deployed: the new version answered 503'
good_code two
check 'going back passes' apply passes
check '  and the app was never restarted' test "$pid" = "$(app_pid)"

serve_node_mirror
settings 'start_seconds: 8' 'version: 24'
echo damaged >> /srv/mirror/dist/v24.1.0/node-*
check 'a damaged download of Node.js is refused' refused 'does not match its checksum' node-app
publish_node v24.1.0

# With no registry in reach, the build's one tool is a tarball beside the app.
mkdir package
echo '{"name": "tool", "version": "1.0.0"}' > package/package.json
echo 'require("fs").writeFileSync("built.txt", "three"); require("fs").chmodSync("built.txt", 0o602)' > package/index.js
tar -czf /srv/salt/app/tool.tgz package
needs='"devDependencies": {"tool": "file:tool.tgz"}'
echo "{$needs, \"scripts\": {\"build\": \"node node_modules/tool\"}}" > /srv/salt/app/package.json
echo "{\"lockfileVersion\": 3, \"packages\": {\"\": {$needs},
  \"node_modules/tool\": {\"version\": \"1.0.0\", \"resolved\": \"file:tool.tgz\", \"dev\": true}}}" > /srv/salt/app/package-lock.json
echo 'echo "cannot migrate with $SECRET"; exit 3' > /srv/salt/app/migrate.sh
steps='start_seconds: 8, build: [npm, run, build], migrate: [sh, migrate.sh]'
settings "$steps" 'version: 24'
good_code three
node_code "response.end(require('fs').readFileSync('built.txt') + ' ' + process.execPath)"
check 'a failed migration stops the deploy' refused 'its migration step ended with status 3.\ncannot migrate with ***' node-app
echo 'id -un >> ~/migrations' > /srv/salt/app/migrate.sh
check 'a build and a migration' apply passes
check '  serve what was built, on the chosen Node.js' has 'three /opt/node-app/v24.1.0/bin/node' curl -sS http://node.test/
check '  leave nothing that the app can change' test -z "$(find /srv/node-app/api/ ! -type l \( ! -user root -o -perm /022 \) 2>&1)"
check '  leave no development package' test ! -e /srv/node-app/api/node_modules/tool
check '  and change nothing the second time' apply unchanged
cp /srv/salt/app/server.js three.js
good_code four
check 'another version' apply passes
cp three.js /srv/salt/app/server.js
check 'going back to a kept version' apply passes node-app
check '  serves it' has three curl -sS http://node.test/
check '  and migrates nothing' test "$(paste -sd ' ' /var/lib/node-api/migrations)" = 'node-api node-api'

rm /srv/salt/app/package*.json
settings 'start_seconds: 8, port: 3001' 'version: 24'
publish_node v24.2.0
good_code five
apply passes node-app > /dev/null 2>&1 &
eventually test -s /run/site-deploy/node-app-api/detour.nginx
kill -KILL "$(pgrep -f '^/usr/bin/python3 -BI /usr/local/sbin/site-deploy run')"
wait $!
check 'a deploy is killed halfway' test -e /run/systemd/system/node-app-api.trial.service
check '  and the next run finishes it, with a new port and Node.js' apply passes
check '  which serves' serves five
check '  on that port' has five curl -sS http://127.0.0.1:3001/
check '  on that Node.js' has v24.2.0 readlink "/proc/$(app_pid)/exe"
check '  in one unit' test "$(running_units)" = node-app-api.service
good_code six
check 'one more version' apply passes
for folder in /srv/*/.versions/*; do
  check "  leaves three in $folder" test "$(find "$folder" -mindepth 1 -maxdepth 1 -name '2*' | wc -l)" = 3
done
check 'the client saw no failed request' stop_polling

echo 'syntax error(' > /srv/salt/app/server.js
check 'bad code before a reboot' refused SyntaxError node-app
reboot_and_resume
