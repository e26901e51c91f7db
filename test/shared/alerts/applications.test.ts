import { randomBytes } from 'node:crypto'
import { renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { outdatedCore } from '../../../shared/advisories/applications/wordpress.ts'
import { affected, DEBIAN, debianRecord, pkg, record, zipOf } from '../../support/advisories.ts'
import { alertsOf, setCategory, soon } from '../../support/alerts.ts'
import { scratchFolders } from '../../support/folders.ts'
import { refusal, startMother } from '../../support/mother.ts'

const feed = join(scratchFolders()({}), 'all.zip')
const HIGH = { aliases: ['CVE-2099-7'], database_specific: { severity: 'HIGH' } }
const KNOWN = [
  debianRecord(1, 'quill', '1.0-2'),
  record('GHSA-rails', affected('RubyGems', 'rails', '5.2.4.3'), HIGH),
  record('GHSA-blot', affected('Packagist', 'acme/blot', '2.0.0-p1'), HIGH),
  record('DRUPAL-blot', affected('Packagist', 'acme/blot', '2.0.0-p1'), { aliases: ['CVE-2099-7'] }),
  record('MAL-2099-1', affected('npm', '@evil/ink')),
]
let mother

function publish(records) {
  writeFileSync(`${feed}.new`, zipOf(records))
  renameSync(`${feed}.new`, feed)
}

beforeAll(async () => {
  publish(KNOWN)
  mother = await startMother({ settings: { advisories: feed } })
})
afterAll(() => mother.stop())

const site = (ecosystem, versions, path = '/var/www/shop') => ({
  path,
  ecosystem,
  packages: Object.entries(versions).map(([name, version]) => ({ name, version })),
})

async function enrol(tenant, id, applications, { grains = DEBIAN, packages = [pkg('paper', '1')] } = {}) {
  const minion = await tenant.enrol(id, { category: 'production', grains })
  await minion.sync()
  await minion.call('PUT', 'packages', { packages, applications })
  return minion
}

const check = (tenant, id) => tenant.api.call('GET /v1/minions/{id}/advisories', { params: { id } })
const alerted = (tenant, expected) =>
  soon(mother, async () => {
    const alerts = await alertsOf(tenant, { kind: 'minion.vulnerable' })
    expect(alerts).toMatchObject(expected)
    return alerts
  })

it('alerts with the path and the remedy, on a system that has no feed, and when a record comes later', async () => {
  const tenant = await mother.tenant()
  const found = [site('RubyGems', { rails: '5.2.4.rc1', rack: '2.0.1' })]
  await enrol(tenant, 'web1', { found }, { grains: { os: 'Arch' }, packages: [] })
  const summary = '1 advisory affects rails in /var/www/shop (high, fixed in 5.2.4.3)'
  const [{ id }] = await alerted(tenant, [{ summary, detail: { fixable: 0 } }])
  const { stdout } = await tenant.cli(['alert', 'show', id])
  expect(stdout).toMatch(/rails +\/var\/www\/shop +high +5.2.4.rc1 +5.2.4.3 +GHSA-rails/)
  expect(stdout).toContain('run `bundle update rails`')
  expect(stdout).not.toContain('mother alert fix')

  publish([...KNOWN, record('GHSA-rack', affected('RubyGems', 'rack', '2.0.10'))])
  await alerted(tenant, [{ id, detail: { advisories: 2, applications: [{ packages: 2 }] } }])
})

it("reads nothing of a minion without applications when a registry's feed changes", async () => {
  const [tenant, other] = [await mother.tenant(), await mother.tenant()]
  const old = { packages: [pkg('quill', '1.0-1')] }
  await enrol(tenant, 'plain', { found: [] }, old)
  await enrol(other, 'elsewhere', { found: [] }, old)
  await alerted(other, [{ minion: 'elsewhere' }])
  await alerted(tenant, [{ minion: 'plain' }])
  await enrol(tenant, 'node', { found: [site('npm', { nib: '1.0.0' })] })
  await soon(mother, async () => expect(await check(tenant, 'node')).toMatchObject({ status: 'clear' }))
  await mother.advance(10_000)

  const reads = vi.spyOn(mother.deps.table, 'getMany')
  onTestFinished(() => reads.mockRestore())
  publish([...KNOWN, record('GHSA-nib', affected('npm', 'nib', '2.0.0'))])
  await soon(mother, async () => expect(await alertsOf(tenant, { kind: 'minion.vulnerable' })).toHaveLength(2))
  const lists = reads.mock.calls.flatMap(([keys]) => keys).filter(({ pk }) => pk.includes('packages'))
  expect(lists.map(({ sk }) => sk).filter((id) => ['plain', 'elsewhere', 'node'].includes(id))).toSatisfy(
    (ids) => ids.length > 0 && ids.every((id) => id === 'node'),
  )
})

it('counts one flaw once, and malware even where unfixed advisories do not count', async () => {
  const tenant = await mother.tenant()
  await setCategory(tenant, { ignoreUnfixed: true })
  const found = [site('Packagist', { 'acme/blot': '2.0.0' }), site('npm', { '@evil/ink': '1.0.0', ink: '1.0.0' })]
  await enrol(tenant, 'web1', { found })
  const findings = [
    { source: '@evil/ink', severity: 'critical', advisories: [{ malicious: true }] },
    { source: 'acme/blot', advisories: [{ id: 'GHSA-blot' }] },
  ]
  const [{ detail }] = await alerted(tenant, [{ detail: { findings } }])
  expect(detail.applications[0].remedy).toContain('Remove the malware (@evil/ink)')
})

it('calls a minion clear only if every application was judged', async () => {
  const tenant = await mother.tenant()
  const noise = Object.fromEntries(Array.from({ length: 9000 }, () => [randomBytes(40).toString('hex'), '1.0.0']))
  const unknown = {
    'has not looked for applications': undefined,
    'the scan stopped': { found: [], problems: ['the scan stopped'] },
    'in /var/www/shop, package-lock.json is not valid JSON': {
      found: [{ ...site('npm', {}), problem: 'package-lock.json is not valid JSON' }],
    },
    'acme/blot has advisories and is not at a numbered release': { found: [site('Packagist', { 'acme/blot': null })] },
    'no advisories are published for WordPress': { found: [site('WordPress', { 'plugins/akismet': '1.0' })] },
    'more packages than are stored': { found: [site('npm', noise)] },
  }
  await enrol(tenant, 'good', { found: [site('Packagist', { 'acme/blot': '2.0.0-p1', 'acme/own': null })] })
  await soon(mother, async () => expect(await check(tenant, 'good')).toMatchObject({ status: 'clear' }))
  for (const [at, [reason, applications]] of Object.entries(unknown).entries()) {
    await enrol(tenant, `m${at}`, applications)
    const unknownBecause = expect.stringContaining(reason)
    expect(await check(tenant, `m${at}`)).toMatchObject({ status: 'unknown', unknownBecause })
  }
})

it('keeps the alert of an application that can no longer be read, and says so', async () => {
  const tenant = await mother.tenant()
  const shop = site('RubyGems', { rails: '4.2.0' })
  const minion = await enrol(tenant, 'web1', { found: [shop] })
  const [{ id }] = await alerted(tenant, [{ status: 'open' }])
  const found = [{ ...shop, problem: 'Gemfile.lock has a `merge` conflict' }]
  await minion.call('PUT', 'packages', { packages: [], applications: { found } })
  const remedy = expect.stringContaining("from an earlier scan, as Gemfile.lock has a 'merge' conflict")
  await alerted(tenant, [{ id, detail: { applications: [{ remedy }] } }])
})

it('puts in no command a name like a host, which only a rule has', async () => {
  const tenant = await mother.tenant()
  await enrol(tenant, 'web1', { found: [site('npm', { 'www.evil.com/login': '1.0.0' })] })
  const body = { package: 'www.evil.com/login', below: '2', ecosystem: 'npm' }
  await tenant.api.call('PUT /v1/alert-rules/{name}', { params: { name: 'lure' }, body })
  const remedy = 'In its project, update www.evil.com/login, and deploy it again.'
  expect((await check(tenant, 'web1')).applications).toMatchObject([{ remedy }])
})

it("upgrades only the system's packages, and says what to do about an application", async () => {
  const tenant = await mother.tenant()
  const found = [site('RubyGems', { rails: '4.2.0' })]
  await enrol(tenant, 'both', { found }, { packages: [pkg('quill', '1.0-1'), pkg('rails', '9')] })
  const [both] = await alerted(tenant, [{ detail: { packages: 2, fixable: 1 } }])
  expect(await tenant.api.call('POST /v1/fixes', { body: { alerts: [both.id] } })).toMatchObject({
    plan: { both: ['quill'] },
    leftOut: [{ minion: 'both', reason: expect.stringContaining('/var/www/shop is an application') }],
  })
  const { code, stderr } = await tenant.cli(['alert', 'fix', both.id, '--advisory', 'CVE-2099-7', '--yes'])
  expect(code).not.toBe(0)
  expect(stderr).toMatch(/nothing to upgrade .*bundle update rails/)
})

it('holds a rule to its own ecosystem, and one for `wordpress` to every core', async () => {
  const tenant = await mother.tenant()
  const found = [
    site('npm', { redis: '4.0.0', '@acme/ui': '1.9.0' }),
    site('WordPress', { wordpress: '9.0', 'plugins/paper': '1.2' }),
  ]
  await enrol(tenant, 'web1', { found })
  const set = (name, body) => tenant.api.call('PUT /v1/alert-rules/{name}', { params: { name }, body })
  await set('server', { package: 'redis', below: '7' })
  await set('core', { package: 'wordpress', below: '9.0.1' })
  await set('plugin', { package: 'Paper', below: '1.10', ecosystem: 'WordPress' })
  await tenant.cli(['alert', 'rule', 'set', 'ui', '--package', '@acme/ui', '--below', '1.10', '--ecosystem', 'NPM'])
  const matched = async () => (await check(tenant, 'web1')).findings.map(({ source }) => source)
  expect(await matched()).toEqual(['@acme/ui', 'plugins/paper', 'wordpress'])
  await tenant.cli(['alert', 'rule', 'set', 'ui', '--below', '1.11'])
  expect((await tenant.cli(['alert', 'rule', 'list'])).stdout).toMatch(/ui +@acme\/ui +npm +1\.11/)
  await tenant.cli(['alert', 'rule', 'set', 'server', '--ecosystem', 'npm'])
  expect(await matched()).toContain('redis')
  await refusal(set('bad', { package: '@acme/ui', below: '2' }), 400)
  await refusal(set('bad', { package: 'ui', below: '1:2~', ecosystem: 'npm' }), 400)
})

it.each([
  ['4.6.30', [{ severity: 'critical' }]],
  ['5.9.12', [{ severity: 'high', fixed: '6.9' }]],
  ['6.8', [{ severity: 'medium' }]],
  ['6.9.1', []],
  ['10.0-beta1', []],
])('judges WordPress %s by its age', (version, expected) => {
  expect(outdatedCore(version, Date.parse('2027-01-01'))).toMatchObject(expected)
})
