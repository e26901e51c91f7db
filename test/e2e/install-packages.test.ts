import { once } from 'node:events'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { scratchFolders } from '../support/folders.ts'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { runInScratchRoot } from '../support/scratch-root/index.ts'

const folder = scratchFolders()
let mother: Mother
let tenant: TestTenant

beforeAll(async () => {
  mother = await startMother()
  tenant = await mother.tenant()
})

afterAll(() => mother.stop())

/** Runs `script` on a system with no Salt, where `install` is the served install.sh. */
async function onFreshSystem(root: string, kind: 'deb' | 'rpm', script: string) {
  const repository = createServer(({ url }, response) =>
    readFile(join(root, 'srv/repository', url)).then(
      (content) => response.end(content),
      () => response.writeHead(404).end(),
    ),
  )
  await once(repository.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void repository.close())
  const env = {
    MOTHER_TOKEN: await tenant.token(),
    MOTHER_SALT_REPOSITORY: `http://127.0.0.1:${repository.address().port}`,
  }
  const prologue = `sh "$PUBLISH" ${kind} "$SALT_BIN"; install() { curl -fsS ${mother.url}/install.sh | sh -s -- "$@"; }`
  return runInScratchRoot(root, `${prologue}\n${script}`, env)
}

/** Deletes Mother's settings, and then restarts the daemon, which comes up looking for a master. */
const STRANDING = `
/etc/salt/minion.d/zz-mother.conf: file.absent
restart:
  cmd.run:
    - name: >-
        old=$(cat /run/salt-minion.pid); kill $old; while grep -qs salt /proc/$old/cmdline; do sleep 0.2; done;
        rm -f /run/salt-minion.pid; /opt/salt-bin/salt-minion -d >/dev/null 2>&1;
        until [ -s /run/salt-minion.pid ]; do sleep 0.2; done`

const HOLD_LISTS_LOCK = `
import fcntl, os, time
lock = open("/var/lib/apt/lists/lock", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
open("/tmp/locked", "w").close()
while not (os.path.exists("/tmp/first") and "Waiting for another apt" in open("/tmp/first").read()): time.sleep(0.1)`

it('installs the series asked for with apt, stays reachable, changes nothing the second time, and uninstalls', async () => {
  const root = folder({ 'etc/os-release': 'ID=ubuntu\nID_LIKE=debian\n', 'etc/salt/minion_id': 'deb-1' })
  const read = (name: string) => readFileSync(join(root, 'tmp', name), 'utf8')
  await pushProject(tenant.api, folder({ 'salt/strand.sls': STRANDING }))
  const script = `
    if install --salt-version 3007 2>/tmp/no-such-series; then exit 8; fi
    rm /var/lib/apt/lists/*Packages /var/lib/apt/lists/*Release
    "$SALT_BIN/python" -c '${HOLD_LISTS_LOCK}' &
    until [ -e /tmp/locked ]; do sleep 0.1; done
    # An entry in its journal is how apt knows that dpkg was interrupted.
    mkdir -p /var/lib/dpkg/updates; touch /var/lib/dpkg/updates/0001
    install >/tmp/first
    dpkg-query --show >/tmp/packages
    touch /tmp/installed; until [ -e /tmp/pinged ]; do sleep 0.2; done
    cp /run/salt-minion.pid /tmp/pid
    install >/tmp/again
    cmp /run/salt-minion.pid /tmp/pid
    install --uninstall
    if grep -qs salt /proc/$(cat /tmp/pid)/cmdline; then exit 9; fi`
  let ended = false
  const running = onFreshSystem(root, 'deb', script).finally(() => {
    ended = true
  })
  await expect.poll(() => ended || existsSync(join(root, 'tmp/installed')), { timeout: 150_000 }).toBe(true)
  const stranding = await tenant.run('deb-1', 'state.apply', { arg: ['strand'] }).catch((error) => error)
  const ping = await tenant.run('deb-1', 'test.ping').catch((error) => error)
  writeFileSync(join(root, 'tmp/pinged'), '')
  const { code, stdout, stderr } = await running

  expect(code, stdout + stderr).toBe(0)
  expect(read('no-such-series')).toContain('apt finds no salt-minion 3007')
  expect(read('first')).toContain('Waiting for another apt')
  expect(read('packages')).toBe('salt-minion\t3008.4\n')
  expect(stranding.minions['deb-1']).toMatchObject({ status: 'failed' })
  expect(JSON.stringify(stranding.minions['deb-1'].return)).toContain('zz-mother.conf had been removed')
  expect(ping.verdict).toBe('succeeded')
  expect(read('again')).toContain('Nothing changed')
  const ours = ['opt/mother', 'var/lib/mother', 'etc/salt/pki/mother', 'etc/salt/minion.d/zz-mother.conf']
  expect(ours.filter((path) => existsSync(join(root, path)))).toEqual([])
})

it('installs the minion alone with dnf, and has systemd restart it only when something changed', async () => {
  const root = folder({
    'etc/os-release': 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"\n',
    'etc/dnf/dnf.conf': '[main]\nmodule_platform_id=platform:el9\n',
    'run/systemd/system/': '',
    'etc/systemd/system/salt-minion.service': '[Service]\nType=notify\nExecStart=/opt/salt-bin/salt-minion\n',
    // No systemd can run here, so this takes down what it is asked.
    'opt/salt-bin/systemctl': '#!/bin/sh\ncase "$*" in *salt-minion) echo "$*" >>/tmp/systemctl ;; esac\n',
  })
  const script = `
    chmod +x /opt/salt-bin/systemctl
    install --id rpm-1
    install
    systemd-analyze verify salt-minion.service >/tmp/verified 2>&1
    rm -r /etc/salt
    sh -c "$(sed -n 's/^ExecStartPre=-//p' /etc/systemd/system/salt-minion.service.d/mother.conf)"
    salt-call --out=txt mother.whoami >/tmp/whoami
    PYTHONPATH=/opt/mother/current/lib "$SALT_BIN/python" -B -c '
import json, subprocess
from mother_minion.runner import packages
print(json.dumps(packages.parse_rpm(subprocess.check_output(packages.RPM_QUERY, text=True), 0)[0]))' >/tmp/packages`
  const { code, stdout, stderr } = await onFreshSystem(root, 'rpm', script)

  expect(code, stdout + stderr).toBe(0)
  expect(JSON.parse(readFileSync(join(root, 'tmp/packages'), 'utf8'))).toEqual([
    { name: 'salt-minion', version: '2:3008.4-0', source: 'salt-minion', sourceVersion: '2:3008.4-0' },
  ])
  const dropIn = readFileSync(join(root, 'etc/systemd/system/salt-minion.service.d/mother.conf'), 'utf8').split('\n')
  expect(dropIn).toEqual(expect.arrayContaining(['KillMode=process', 'Restart=always', 'StartLimitIntervalSec=0']))
  // A setting that systemd does not know is only a warning, which names its file.
  expect(readFileSync(join(root, 'tmp/verified'), 'utf8')).not.toMatch(/salt-minion|mother\.conf/)
  expect(readFileSync(join(root, 'tmp/whoami'), 'utf8')).toContain('rpm-1')
  const enable = '--quiet enable salt-minion'
  expect(readFileSync(join(root, 'tmp/systemctl'), 'utf8')).toBe(
    `${enable}\nrestart salt-minion\n${enable}\nstart salt-minion\n`,
  )
  expect(await tenant.api.all('GET /v1/keys')).toContainEqual(
    expect.objectContaining({ id: 'rpm-1', status: 'accepted' }),
  )
})
