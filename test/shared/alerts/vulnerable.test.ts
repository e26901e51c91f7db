import { renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { isFixable } from '../../../shared/alerts/fixable.ts'
import { DEBIAN, debianRecord, pkg, zipOf } from '../../support/advisories.ts'
import { alertsOf, receiver, setCategory, soon } from '../../support/alerts.ts'
import { fakeGateway } from '../../support/fake-gateway.ts'
import { scratchFolders } from '../../support/folders.ts'
import { refusal, startMother } from '../../support/mother.ts'

const feed = join(scratchFolders()({}), 'all.zip')
const KNOWN = [
  debianRecord(1, 'quill', '1.0-2'),
  debianRecord(2, 'ink', '2.0-2', 'low'),
  debianRecord(3, 'blot', undefined, 'unimportant'),
]
const OLD = [pkg('libquill1', '1.0-1', 'quill'), pkg('quill', '1.0-1'), pkg('blot', '1'), pkg('paper', '1')]
const query = { kind: 'minion.vulnerable' }
let mother

function publish(records) {
  writeFileSync(`${feed}.new`, zipOf(records))
  renameSync(`${feed}.new`, feed)
}

beforeAll(async () => {
  publish(KNOWN)
  mother = await startMother({ settings: { advisories: feed, allowPrivateWebhooks: true } })
})
afterAll(() => mother.stop())

async function enrol(tenant, id, packages, grains = DEBIAN) {
  const minion = await tenant.enrol(id, { category: 'production', grains })
  await minion.sync()
  await minion.call('PUT', 'packages', { packages, applications: { found: [] } })
  return minion
}

const open = (tenant, count) =>
  soon(mother, async () => {
    const alerts = await alertsOf(tenant, query)
    expect(alerts).toHaveLength(count)
    return alerts
  })

it('sends one digest when an old advisory meets a new minion, and again when a new one meets an old package', async () => {
  const tenant = await mother.tenant()
  const hook = await receiver(tenant, { events: ['minion.vulnerable', 'alert.resolved'] })
  const minion = await enrol(tenant, 'web1', OLD)
  await enrol(tenant, 'patched', [pkg('quill', '1.0-2')])
  const heard = (count) =>
    soon(mother, () => expect(hook.events()).toHaveLength(count)).then(() => hook.events().at(-1))

  const { data } = await heard(1)
  expect(data).toMatchObject({ minion: 'web1', severity: 'high', change: 'opened' })
  expect(data.detail.findings).toMatchObject([{ source: 'quill', packages: ['libquill1', 'quill'], fixed: '1.0-2' }])
  expect((await tenant.cli(['alert', 'show', data.id])).stdout).toMatch(/quill +high +1.0-1 +1.0-2 +DEBIAN-CVE-2099-1/)

  await tenant.cli(['alert', 'ack', data.id.toUpperCase()])
  const fresh = debianRecord(4, 'paper', '2')
  publish([...KNOWN, fresh])
  expect((await heard(2)).data).toMatchObject({ id: data.id, status: 'open', change: 'updated', added: [fresh.id] })

  await minion.call('PUT', 'packages', { packages: [pkg('quill', '1.0-2'), pkg('paper', '1')] })
  publish([...KNOWN, { ...fresh, withdrawn: '2099-01-02T00:00:00Z' }])
  expect(await heard(3)).toMatchObject({ type: 'alert.resolved', data: { id: data.id } })
  expect(
    (await tenant.cli(['alert', 'list', '--kind', 'vulnerable', '--status', 'all', '--json'])).json(),
  ).toHaveLength(1)
})

it('calls a minion clear only if its own release has a feed and it has reported packages', async () => {
  const tenant = await mother.tenant()
  const systems = { clear: DEBIAN, release: { ...DEBIAN, osrelease: '14' }, other: { os: 'Amazon', osrelease: '2023' } }
  for (const [id, grains] of Object.entries(systems)) await enrol(tenant, id, [pkg('quill', '1.0-2')], grains)
  await tenant.enrol('silent', { grains: DEBIAN })
  const check = (id) => tenant.api.call('GET /v1/minions/{id}/advisories', { params: { id } })
  await soon(mother, async () => expect(await check('clear')).toMatchObject({ status: 'clear' }))
  for (const id of ['release', 'other', 'silent']) expect(await check(id)).toMatchObject({ status: 'unknown' })
  expect((await tenant.cli(['alert', 'check', 'other'])).stdout).toContain(
    'unknown: there is no advisory feed for Amazon',
  )
})

it("follows a tenant's rules and its category's settings", async () => {
  const tenant = await mother.tenant()
  await enrol(tenant, 'web1', [pkg('wordpress', '6.4.3+dfsg-1'), pkg('blot', '1')])
  await tenant.cli(['alert', 'rule', 'set', 'old', '--package', 'wordpress', '--below', '6.5'])
  expect((await open(tenant, 1))[0].summary).toBe('1 advisory affects wordpress (high, fixed in 6.5)')
  await tenant.api.call('DELETE /v1/alert-rules/{name}', { params: { name: 'old' } })
  await open(tenant, 0)
  await tenant.cli(['category', 'set', 'production', '--min-severity', 'negligible'])
  expect((await open(tenant, 1))[0].summary).toContain('blot (negligible, no fix yet)')
  await setCategory(tenant, { ignoreUnfixed: true })
  await open(tenant, 0)
})

it('upgrades on each minion its own affected packages, and only where the test run succeeded', async () => {
  const tenant = await mother.tenant()
  const [a, b, c] = [
    await enrol(tenant, 'a', [...OLD, pkg('--purge', '1.0-1', 'quill')]),
    await enrol(tenant, 'b', [pkg('ink', '2.0-1'), { ...pkg('quill', '1.0-1'), held: true }]),
    await enrol(tenant, 'c', OLD),
  ]
  const body = { alerts: (await open(tenant, 3)).map(({ id }) => id) }
  await refusal((await tenant.keyWith({ role: 'run', functions: ['test.*'] })).call('POST /v1/fixes', { body }), 403)
  const { job, plan, leftOut } = await tenant.api.call('POST /v1/fixes', { body })
  expect(plan).toEqual({ a: ['libquill1', 'quill'], b: ['ink'], c: ['libquill1', 'quill'] })
  expect(leftOut).toEqual([{ minion: 'b', reason: 'on hold: quill' }])
  const apply = (jid = job.jid) => tenant.api.call('POST /v1/fixes/{jid}/apply', { params: { jid }, body: {} })
  await refusal(apply(), 409, 'fix_not_tested')

  expect(await a.work()).toMatchObject([{ kwarg: { pkgs: plan.a, test: true } }])
  await b.work()
  await c.work(() => ({ retcode: 2 }))
  const rollout = await apply()
  expect([rollout.targets, (await apply()).jid]).toEqual([['a', 'b'], rollout.jid])
  expect(await b.work()).toEqual([])
  await a.work()
  await soon(mother, async () => expect(await b.work()).toMatchObject([{ kwarg: { pkgs: ['ink'], test: false } }]))
  await refusal(apply(rollout.jid), 409, 'fix_not_tested')
})

it('offers no fix for what is on hold, and rolls none out where the test run found nothing to upgrade', async () => {
  const tenant = await mother.tenant()
  const [a, b] = [await enrol(tenant, 'a', OLD), await enrol(tenant, 'b', OLD)]
  await enrol(tenant, 'held', [{ ...pkg('quill', '1.0-1'), held: true }])
  const alerts = (await open(tenant, 3)).filter(isFixable)
  expect(alerts.map(({ minion }) => minion).sort()).toEqual(['a', 'b'])

  async function tested(...results) {
    const { job } = await tenant.api.call('POST /v1/fixes', { body: { alerts: alerts.map(({ id }) => id) } })
    for (const [at, minion] of [a, b].entries()) await minion.work(() => ({ return: { pkg: { result: results[at] } } }))
    const params = { jid: job.jid }
    const { plan } = await tenant.api.call('GET /v1/fixes/{jid}', { params })
    return { plan, apply: () => tenant.api.call('POST /v1/fixes/{jid}/apply', { params, body: {} }) }
  }
  const nothing = await tested(true, true)
  expect(nothing.plan).toEqual({})
  await refusal(nothing.apply(), 409, 'nothing_to_fix')
  expect((await (await tested(true, null)).apply()).targets).toEqual(['b'])
})

it('does not clear a minion that has more versions of a source than are matched', async () => {
  const tenant = await mother.tenant()
  const builds = (count) =>
    Array.from({ length: count }, (_, at) => pkg(`quill${at}`, at < 64 ? `2.${at}` : '0.1', 'quill'))
  await enrol(tenant, 'few', builds(64))
  await enrol(tenant, 'many', builds(65))
  const check = (id) => tenant.api.call('GET /v1/minions/{id}/advisories', { params: { id } })
  await soon(mother, async () => expect((await check('few')).status).toBe('clear'))
  expect(await check('many')).toMatchObject({
    status: 'unknown',
    unknownBecause: expect.stringContaining('64 versions of quill'),
  })
})

it('shows unattended fixes as stopped once the key that opted in is gone, until another sets them', async () => {
  const tenant = await mother.tenant()
  const key = await tenant.keyWith({ role: 'admin', expiresIn: 3600 })
  const stopped = async () => (await tenant.api.call('GET /v1/overview')).stoppedAutoFixes
  await setCategory({ api: key }, { autoFix: 'high' })
  expect(await stopped()).toEqual([])
  await mother.advance(3601_000)
  expect([await stopped(), await setCategory(tenant, {})]).toMatchObject([['production'], { autoFixStopped: true }])
  await setCategory(tenant, { autoFix: 'high' })
  expect(await stopped()).toEqual([])
})

it('fixes unattended once a category opts in, and leaves out lesser advisories and snoozed alerts', async () => {
  const tenant = await mother.tenant()
  const [a, b] = [await enrol(tenant, 'a', [...OLD, pkg('ink', '2.0-1')]), await enrol(tenant, 'b', OLD)]
  const { id } = (await open(tenant, 2)).find(({ minion }) => minion === 'b')
  await tenant.api.call('PATCH /v1/alerts/{id}', { params: { id }, body: { action: 'snooze', seconds: 3600 } })
  await mother.advance(30_000)
  expect(await tenant.api.all('GET /v1/jobs')).toEqual([])

  await setCategory(tenant, { autoFix: 'high' })
  await soon(mother, async () => {
    await Promise.all([a.work(), b.work()])
    expect(a.started).toHaveLength(2)
  })
  const pkgs = ['libquill1', 'quill']
  expect(a.started.map(({ kwarg }) => kwarg)).toMatchObject([
    { pkgs, test: true },
    { pkgs, test: false },
  ])
  expect(b.started).toEqual([])
})

it("alerts on a master's minion, and fixes it unattended through its gateway", async () => {
  const tenant = await mother.tenant()
  const gateway = await fakeGateway(mother, tenant, 'dc1', 'master', { category: 'production' })
  await gateway.report([{ id: 'db', key: 'db', present: true, grains: DEBIAN }])
  await gateway.self.call('PUT', 'hosts/db/packages', { packages: OLD })
  expect(await open(tenant, 1)).toMatchObject([{ minion: 'db', severity: 'high' }])

  await setCategory(tenant, { autoFix: 'high' })
  const started = []
  await soon(mother, async () => {
    for (const { jid, kwarg } of (await gateway.sync(['db'])).jobs) {
      started.push(kwarg)
      await gateway.finish(jid, 'db')
    }
    expect(started).toMatchObject([{ test: true }, { test: false }])
  })
})
