import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { smtpMail } from '../../infra/local/smtp.ts'
import { affected, debianRecord, record } from '../support/advisories.ts'
import { alertsOf, receiver } from '../support/alerts.ts'
import { scratchFolders } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'
import { installMinion } from '../support/salt.ts'
import { runInScratchRoot } from '../support/scratch-root/index.ts'
import { startSmtp } from '../support/smtp.ts'

const folder = scratchFolders()
const PATIENT = { timeout: 120_000, interval: 250 }
let mother
let smtp

beforeAll(async () => {
  const advisories = folder({
    'one.json': JSON.stringify(debianRecord(1, 'quill', '1.0-2')),
    'two.json': JSON.stringify(record('GHSA-2099-rails', affected('RubyGems', 'rails', '5.2.4.3'))),
  })
  smtp = await startSmtp()
  const mail = smtpMail(smtp.server, 'mother@example.com')
  mother = await startMother({ mail, settings: { advisories, allowPrivateWebhooks: true } })
})
afterAll(() => mother.stop().then(smtp.stop))

it('tells once that a stopped minion is stale and once that it has recovered, and nothing while it idles', async () => {
  const tenant = await mother.tenant()
  await tenant.cli(['category', 'set', 'production', '--stale-after', '5s'])
  const hook = await receiver(tenant, { events: ['minion.stale', 'minion.recovered'] })
  const token = await tenant.token({ category: 'production', contact: 'ann@example.com' })
  const minion = await installMinion({ url: mother.url, token, id: 'web1', dir: folder() })
  onTestFinished(() => minion.stop())
  await minion.start()
  await sleep(8000)
  expect(hook.events()).toEqual([])

  const types = () => hook.events().map(({ type }) => type)
  await minion.stop()
  await expect.poll(types, PATIENT).toEqual(['minion.stale'])
  expect((await tenant.cli(['alert', 'list'])).stdout).toMatch(/minion\.stale +web1 +high +open .* ann@example\.com/)
  await minion.start()
  await expect.poll(types, PATIENT).toEqual(['minion.stale', 'minion.recovered'])
  for (const { data } of hook.events()) expect(data).toMatchObject({ minion: 'web1', contact: 'ann@example.com' })
  expect(await alertsOf(tenant, { status: 'all', kind: 'minion.stale' })).toMatchObject([{ status: 'resolved' }])
})

it('finds an old Rails site, mails its path to the contact who has confirmed, and resolves once a state run has ended with it updated', async () => {
  const tenant = await mother.tenant()
  const token = await tenant.token({ contact: 'Ada <ada@example.com>, bob@example.com' })
  const minion = await installMinion({ url: mother.url, token, id: 'shop', dir: folder() })
  onTestFinished(() => minion.stop())
  const mailTo = (name) => smtp.to(`${name}@example.com`).map(({ parsed }) => parsed)
  await expect.poll(() => mailTo('ada')).toHaveLength(1)
  await fetch(/^http\S+/m.exec(mailTo('ada')[0].text)[0], { method: 'POST' })
  const site = join(minion.root, 'var/www/shop')
  const lock = join(site, 'releases/1/Gemfile.lock')
  const lockOf = (version) => `GEM\n  specs:\n    rails (${version})\n\nDEPENDENCIES\n  rails\n`
  mkdirSync(join(site, 'releases/1'), { recursive: true })
  symlinkSync('releases/1', join(site, 'current'))
  writeFileSync(lock, lockOf('4.2.11'))
  await minion.start()

  const vulnerable = () => alertsOf(tenant, { kind: 'minion.vulnerable' })
  await expect.poll(vulnerable, PATIENT).toHaveLength(1)
  expect((await vulnerable())[0]).toMatchObject({
    summary: `1 advisory affects rails in ${site}/current (unknown, fixed in 5.2.4.3)`,
    detail: { fixable: 0, applications: [{ path: `${site}/current`, ecosystem: 'RubyGems' }] },
  })
  await expect.poll(() => mother.advance(5000).then(() => mailTo('ada'))).toHaveLength(2)
  const { subject, text } = mailTo('ada')[1]
  expect(subject).toBe(`[${tenant.name}] A server runs software with known vulnerabilities`)
  expect(text).toContain(`- rails 4.2.11 in ${site}/current (not rated, fixed in 5.2.4.3)`)
  expect(text).toMatch(/What to do: For \S+current: .*bundle update/)
  expect(mailTo('bob').map((each) => each.subject)).toEqual([`[${tenant.name}] Do you want alerts about your servers?`])

  const reported = () => tenant.api.call('GET /v1/minions/{id}/packages', { params: { id: 'shop' } })
  await expect.poll(async () => (await reported()).applications.problems, PATIENT).toEqual([])
  writeFileSync(lock, lockOf('5.2.4.3'))
  expect((await tenant.cli(['run', 'shop', 'state.single', 'test.nop', 'name=deploy'])).code).toBe(0)
  await expect.poll(vulnerable, PATIENT).toEqual([])
})

/** Both packages have an upgrade on offer, and only one has an advisory. */
const SYSTEM = `
  mkdir -p /srv /opt/salt-bin /etc/apt/sources.list.d /tmp/deb/DEBIAN; cd /srv
  for version in 1.0-1 1.0-2; do for names in libquill1:quill paper:paper; do
    file=\${names%:*}_$version.deb
    printf 'Package: %s\\nSource: %s\\nVersion: %s\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n' \\
      "\${names%:*}" "\${names#*:}" $version >/tmp/deb/DEBIAN/control
    dpkg-deb --build /tmp/deb $file >/dev/null
    printf '%s\\nFilename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' "$(cat /tmp/deb/DEBIAN/control)" $file "$(wc -c <$file)" \\
      "$(sha256sum <$file | cut -c-64)" >>Packages
  done; done
  dpkg --install ./*_1.0-1.deb
  echo 'deb [trusted=yes] file:/srv ./' >/etc/apt/sources.list
  for program in python3 salt-call salt-minion; do
    [ $program = python3 ] && script= || script=$SALT_BIN/$program
    printf '#!/bin/sh\\nexec "%s/python3" %s "$@"\\n' "$SALT_BIN" "$script" >/opt/salt-bin/$program
  done
  chmod +x /opt/salt-bin/*
  curl -fsS "$URL/install.sh" | sh -s -- --id deb1 --root /opt/minion --salt-bin /opt/salt-bin
  salt-minion -c /opt/minion/etc/salt --disable-keepalive &
  until [ -e /tmp/done ]; do sleep 0.5; done`

it('upgrades just the vulnerable package with real apt, after a test run and a confirmation', async () => {
  const tenant = await mother.tenant()
  const root = folder({
    'etc/os-release': 'NAME="Debian GNU/Linux"\nID=debian\nVERSION_ID="13"\nVERSION_CODENAME=trixie\n',
  })
  const running = runInScratchRoot(root, SYSTEM, { URL: mother.url, MOTHER_TOKEN: await tenant.token() })
  onTestFinished(async () => {
    writeFileSync(join(root, 'tmp/done'), '')
    await running
  })
  const vulnerable = () => alertsOf(tenant, { kind: 'minion.vulnerable' })
  await Promise.race([
    expect.poll(vulnerable, PATIENT).toHaveLength(1),
    running.then(({ code, stdout, stderr }) => expect(code, stdout + stderr).toBe(0)),
  ])
  const [{ id }] = await vulnerable()
  const versions = () => readFileSync(join(root, 'var/lib/dpkg/status'), 'utf8').match(/(?<=^(Package|Version): ).*/gm)

  const unconfirmed = await tenant.cli(['alert', 'fix', id])
  expect(unconfirmed.stderr, unconfirmed.stdout).toContain('Upgrade these packages on 1 minion? Pass --yes')
  expect(unconfirmed.stdout).toContain('libquill1')
  expect([unconfirmed.code, versions()]).toEqual([64, ['libquill1', '1.0-1', 'paper', '1.0-1']])

  const fixed = await tenant.cli(['alert', 'fix', '--all', '--yes', '--json'])
  expect(fixed.json()).toMatchObject({ plan: { deb1: ['libquill1'] }, rollout: { verdict: 'succeeded' } })
  expect([fixed.code, versions()]).toEqual([0, ['libquill1', '1.0-2', 'paper', '1.0-1']])
  await expect.poll(vulnerable, PATIENT).toEqual([])
})
