# shellcheck shell=bash
# Access ends when pillar stops naming someone, also if the first release's formula granted it. Then dpkg is interrupted.

install_packages openssh-client sudo
for key in ann bob cat cloud ubuntu own; do ssh-keygen -q -t ed25519 -N '' -f "$key"; done
# log_in KEY USER COMMAND...
log_in() { ssh -n -i "$1" -o BatchMode=yes -o StrictHostKeyChecking=no -o LogLevel=error "$2@127.0.0.1" "${@:3}"; }
# people 'NAME[,SETTINGS]'...
people() {
  local person name
  echo 'baseline: {users: {' > /srv/pillar/all.sls
  for person in "$@"; do
    name=${person%%,*}
    echo "  $name: {ssh_keys: ['$(cat "$name.pub")']${person#"$name"}}," >> /srv/pillar/all.sls
  done
  echo '  }}' >> /srv/pillar/all.sls
}

# A cloud's first user, with a key and sudo of its own.
useradd --create-home --shell /bin/bash ubuntu
runuser -u ubuntu -- sh -c 'mkdir ~/.ssh && cat > ~/.ssh/authorized_keys' < cloud.pub
echo 'ubuntu ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/90-cloud-init-users

use_formulas /srv/released
people 'ann, sudo: true' 'bob, sudo: true, groups: [adm]' 'ubuntu, sudo: true'
check "the first release's formula" apply passes baseline
check '  lets bob in' has root log_in bob bob sudo whoami
log_in bob bob "echo mine > notes; echo '$(cat own.pub)' >> .ssh/authorized_keys"
log_in bob bob sleep 600 > /dev/null 2>&1 &
session=$!

use_formulas /srv/formulas
people 'ann, sudo: true' 'cat, sudo: true, groups: [adm]'
check 'a test run' apply passes baseline test=True
check '  tells what it would grant' said 'Grants access: cat gets an account, a new SSH key, root by sudo, the group adm'
check '  and nothing else' not said 'Grants access: ann'
check '  and what it would end' said 'Ends access: bob'
check '  and does not list its guard as a change' not said 'find-admin dropped:'
check '  and ends nothing' has root log_in bob bob sudo whoami
check 'two people are dropped' apply passes baseline
check "  bob's key is refused" not log_in bob bob true
check '  and so is one that he added' not log_in own bob true
check '  his session has ended' eventually not kill -0 "$session"
check '  he has no sudo' has 'not allowed' sudo -l -U bob
check '  and his files stay' has mine cat /home/bob/notes
check "  the cloud's user loses pillar's key" not log_in ubuntu ubuntu true
check '  and keeps its own, with sudo' has root log_in cloud ubuntu sudo whoami
check '  and nothing changes the second time' apply unchanged baseline

usermod --append --groups staff cat
people 'ann, sudo: true' bob cat
check 'one returns, and one has less' apply passes baseline
check '  which is told' said 'Grants access: bob gets an account, a new SSH key'
check '  bob is back, with his files' has mine log_in bob bob cat notes
check '  but not his old group' test "$(id -Gn bob)" = bob
check '  cat has no sudo' not log_in cat cat sudo -n true
check '  and only the group from elsewhere' test "$(id -Gn cat)" = 'cat staff'
check '  and nothing changes the second time' apply unchanged baseline

people 'ann, sudo: true' 'bob, absent: true' 'ubuntu, sudo: true'
check 'one is removed, and one dropped' apply passes baseline
check '  cat is shut out' not log_in cat cat true
check '  bob has no account' not id bob
check '  and nothing changes the second time' apply unchanged baseline

mv /etc/sudoers.d/90-cloud-init-users .
people
check 'dropping every administrator is refused' refused 'Nobody would be left' baseline
check '  in a test run too' refused 'Nobody would be left' baseline test=True
check '  and ann still has root' has root log_in ann ann sudo whoami
mv 90-cloud-init-users /etc/sudoers.d
check "a test run passes where the cloud's user keeps a way in" apply passes baseline test=True
check '  and so does the real one' apply passes baseline
check '  and that user has root' has root log_in cloud ubuntu sudo whoami
check '  and ann does not' not log_in ann ann true
check 'a test run that allows passwords again' apply passes baseline test=True pillar='{baseline: {ssh: {keys_only: false}}}'
check '  tells of it' said 'Grants access: SSH no longer refuses passwords'

# Each package kills dpkg the first time, as a reboot would: one while it is unpacked, one while it is configured.
mkdir /opt/cut
echo 'deb [trusted=yes] file:/opt/cut ./' > /etc/apt/sources.list.d/cut.list
for script in preinst postinst; do
  mkdir -p "cut-$script/DEBIAN"
  printf '%s\n' "Package: cut-$script" 'Version: 1' 'Architecture: all' 'Maintainer: none' 'Description: test' > "cut-$script/DEBIAN/control"
  printf '#!/bin/sh\n%s\n' "! mkdir /var/tmp/cut-$script || kill -KILL \$PPID" > "cut-$script/DEBIAN/$script"
  chmod +x "cut-$script/DEBIAN/$script"
  dpkg-deb --build "cut-$script" /opt/cut > /dev/null
done
(cd /opt/cut && apt-ftparchive packages . > Packages && apt-get -q update) > /dev/null 2>&1
for pair in preinst:nftables postinst:unattended-upgrades; do
  install_packages "cut-${pair%:*}"
  check "dpkg is interrupted in ${pair%:*}" has 'dpkg was interrupted' apt-get -qy install "${pair#*:}"
  check '  the next run installs a package' apply passes baseline pillar="{baseline: {packages: [${pair#*:}]}}"
  check '  and finishes the other' has 'install ok installed' dpkg -s "cut-${pair%:*}"
done
check '  and nothing changes after that' apply unchanged baseline
