# shellcheck shell=bash disable=SC2154 # inside.sh sets category and secret.
# Every formula on a bare machine, what a user would try next, and then mistakes that must do no harm.

install_packages openssh-client pebble
ssh-keygen -q -t ed25519 -N '' -f key
for name in provided localhost; do
  openssl req -x509 -nodes -newkey rsa:2048 -subj "/CN=$name" -addext "subjectAltName=DNS:$name,DNS:$name.test" \
    -keyout "$name.key" -out "$name.crt" 2> /dev/null
done

# Pebble is Let's Encrypt's test authority. It fetches each challenge from nginx, as the real one does.
cp localhost.crt /usr/local/share/ca-certificates/ && update-ca-certificates > /dev/null 2>&1
echo '{"pebble": {"listenAddress": "127.0.0.1:14000", "managementListenAddress": "127.0.0.1:15000",
  "certificate": "localhost.crt", "privateKey": "localhost.key", "httpPort": 80, "tlsPort": 443}}' > pebble.json
PEBBLE_VA_NOSLEEP=1 PEBBLE_WFE_NONCEREJECT=0 pebble -config pebble.json > pebble.log 2>&1 &

use_formulas /srv/formulas
cp -r /srv/check/salt/. /srv/salt
# With no registry in reach, the app's one dependency is a tarball beside it.
mkdir package
echo '{"name": "greeting", "version": "1.0.0"}' > package/package.json
echo 'module.exports = "greeting"' > package/index.js
tar -czf /srv/salt/app/greeting.tgz package
needs='"dependencies": {"greeting": "file:greeting.tgz"}'
echo "{$needs}" > /srv/salt/app/package.json
echo "{\"lockfileVersion\": 3, \"packages\": {\"\": {$needs},
  \"node_modules/greeting\": {\"version\": \"1.0.0\", \"resolved\": \"file:greeting.tgz\"}}}" > /srv/salt/app/package-lock.json
cp /srv/check/pillar.sls /srv/pillar/all.sls

check 'test run on a bare machine' apply passes test=True
check '  lists no guard as a change' test "$(grep -c 'Command .*\(still takes passwords\|find-admin\).* would' last-output)" = 0
check 'first run' apply passes
[ "$failures" = 0 ] || exit 1
check 'second run changes nothing' apply unchanged

scheme=https
[ "$category" != vagrant ] || scheme=http
curl -fsS https://localhost:15000/roots/0 > authority.crt
get() { curl -sS --max-time 60 --cacert authority.crt "$@"; }
answers() { has "$1" get -o /dev/null -w '%{http_code}' "${@:2}"; }
log_in() { ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=no -o LogLevel=error deploy@127.0.0.1 "$@"; }

check 'static site' has 'static page' get "$scheme://static.test/"
check 'dot files are hidden' answers 404 "$scheme://static.test/.hidden"
check 'unknown host gets nothing' not get http://127.0.0.1/
check 'provided certificate' has 'static page' curl -sS --cacert provided.crt https://provided.test/
check 'redirect' has 'https://static.test/a?b' get -ki https://old.test/a?b
check 'node app has its package, variable and argument' has "greeting|$secret|50% \$HOME" get "$scheme://node.test/"
check 'php site has its variable and its database' has "$secret|php-shop@localhost|written" get "$scheme://php.test/"
echo '<?php echo "ran";' > /srv/php/shop/public/files/uploads/a.php
check 'an uploaded script is not run' answers 404 "$scheme://php.test/files/uploads/a.php"
check 'wordpress front page' has 'Hello world!' get "$scheme://blog.test/"
check 'wordpress pretty link' has 'Welcome to WordPress' get "$scheme://blog.test/hello-world/"
check 'wordpress theme file' answers 200 "$scheme://blog.test/wp-content/themes/$(ls /srv/wordpress/blog/wp-content/themes)/style.css"
check 'wordpress login' has wordpress_logged_in get -i -d log=admin --data-urlencode pwd@secret "$scheme://blog.test/wp-login.php"
check 'wordpress cron' systemctl start wordpress-site-blog.service
check 'mariadb password' has reports@localhost env MYSQL_PWD="$secret" mariadb -u reports -h 127.0.0.1 shop_db -e 'SELECT CURRENT_USER()'
check 'mariadb reader cannot write' has denied env MYSQL_PWD="$secret" mariadb -u reports shop_db -e 'CREATE TABLE t (a INT)'
check 'postgres password' has UTF8 env PGPASSWORD="$secret" psql -h 127.0.0.1 -U reports reports -c 'SHOW server_encoding'
check 'postgres socket login' has 'I am node-api' runuser -u node-api -- psql api -c "SELECT 'I am ' || user"
check 'docker answers' has true docker info --format '{{.LiveRestoreEnabled}}'
check 'ssh and sudo' has root log_in sudo whoami
check 'a swap file is made, though not used' sh /srv/formulas/baseline/baseline/files/make-swap.sh /var/check.swap 1
check 'time zone' has +0900 date +%z

ip netns add outside
ip link add inner type veth peer name outer netns outside
ip address add 192.0.2.1/24 dev inner && ip link set inner up
ip -n outside address add 192.0.2.2/24 dev outer && ip -n outside link set outer up
reaches() { ip netns exec outside timeout 3 bash -c ": < /dev/tcp/192.0.2.1/$1"; }
check 'firewall passes ssh' reaches 22
check 'firewall passes web' reaches 443
check 'mariadb listens on every address' bash -c ': < /dev/tcp/192.0.2.1/3306'
check 'firewall stops mariadb' not reaches 3306
echo 'Port 2222' > /etc/ssh/sshd_config.d/port.conf
check 'firewall follows a moved ssh port' apply passes firewall
check '  and keeps the one in use' has '{ 22, 2222 }' nft list table inet firewall
rm /etc/ssh/sshd_config.d/port.conf

if [ "$category" != vagrant ]; then
  check 'http redirects' answers 301 http://static.test/
  check 'passwords are off' has 'passwordauthentication no' sshd -T
  check 'upgrades are on' has 'Unattended-Upgrade "1"' apt-config dump
  before=$(cat /etc/nginx/tls/static-site-www.acme.pem)
  check 'certificate renews' certbot -q renew --force-renewal --no-random-sleep-on-renew --cert-name static-site-www
  check '  and is deployed' test "$before" != "$(cat /etc/nginx/tls/static-site-www.acme.pem)"
fi

check 'the last administrator is not removed' refused 'Nobody would be left' baseline pillar='{baseline: {users: {deploy: {absent: true}}}}'
check 'a cut key is refused' refused 'Not a whole' baseline pillar='{baseline: {users: {deploy: {ssh_keys: [ssh-ed25519 AAAA]}}}}'
check '  and ssh still works' has root log_in sudo whoami
check 'a bad nginx line is refused' refused 'unknown directive' static-site pillar='{static-site: {sites: {www: {extra: "nonsense;"}}}}'
check '  and never written' nginx -tq
check 'a bad docker option is refused' refused nonsense docker pillar='{docker: {daemon: {nonsense: 1}}}'
mariadb -e "GRANT ALL ON *.* TO reports@localhost"
check 'a stray grant is undone' apply passes mariadb
check '  in the server' not has 'ALL PRIVILEGES' mariadb -e 'SHOW GRANTS FOR reports@localhost'
check 'someone whom pillar drops leaves the group docker' apply passes docker pillar='{docker: {users: []}}'
check '  in the system' not has docker id deploy
mariadb wp_blog -e "UPDATE wp_users SET user_pass = MD5('use mother pillar set')"
check 'a site that has the placeholder for its password is noticed' not runuser -u wp-blog -- php /usr/local/lib/wordpress/site.php blog installed
check '  and applied' apply passes wordpress
check '  and has the real one' has wordpress_logged_in get -i -d log=admin --data-urlencode pwd@secret "$scheme://blog.test/wp-login.php"
touch /srv/php/shop/stray
check 'a deploy cleans' apply passes php
check '  stray files, but not uploads' test ! -e /srv/php/shop/stray -a -e /srv/php/shop/public/files/uploads/a.php
check 'an app can be removed' apply passes node-app pillar='{node-app: {apps: {api: {absent: true}}}}'
check '  and is gone' not systemctl is-active node-app-api

"/opt/salt-$salt/bin/salt-call" --local state.show_highstate >> all-output 2>&1
journalctl > journal
check 'no secret in output, state data or logs' nowhere -l -r -e hush-hush -e aHVzaC1odXNo -e 'PRIVATE KEY' -e "$(
  mariadb -Ne "SELECT authentication_string FROM mysql.user WHERE user = 'reports'" | tr -d '*'
)" all-output all-errors journal /var/log/salt /var/log/postgresql /var/log/nginx

# Each project of `mother init`, as its Vagrantfile applies it with no tenant, behind a forwarded port.
[ "$category" = vagrant ] || return 0
serve_node_mirror > /dev/null
# As in a box. Without it, dropping the administrator of the runs above is refused.
useradd --create-home --shell /bin/bash vagrant
runuser -u vagrant -- sh -c 'mkdir ~/.ssh && cat > ~/.ssh/authorized_keys' < key.pub
echo 'vagrant ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/vagrant
mv /srv/salt /srv/pillar /root
ln -s /vagrant/salt /vagrant/pillar /srv
for kind in static node php wordpress; do
  rm -rf /vagrant /etc/nginx/conf.d/*-web.conf
  mkdir /vagrant && cp -r /srv/formulas/templates/{common,"$kind"}/. /vagrant
  check "$kind project" apply passes
  check '  changes nothing the second time' apply unchanged
  wanted='It works'
  [ "$kind" != wordpress ] || wanted='href="http://localhost:8080/hello-world/"'
  check '  is served' has "$wanted" get -H 'Host: localhost:8080' http://127.0.0.1/
done
