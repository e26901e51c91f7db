import { afterAll, beforeAll, expect, it } from 'vitest'
import { sweep } from '../../../functions/sweeper/sweep.ts'
import { handleMessage } from '../../../functions/worker/handle.ts'
import { watchKey } from '../../../shared/alerts/watch.ts'
import { newJid } from '../../../shared/jobs/jid.ts'
import { recordHighstate } from '../../../shared/minions/conformity.ts'
import { DAY, HOUR, MINUTE } from '../../../shared/time.ts'
import { alertsOf, receiver, setCategory, soon } from '../../support/alerts.ts'
import { fakeGateway } from '../../support/fake-gateway.ts'
import { atEveryWrite } from '../../support/faults.ts'
import { refusal, startMother } from '../../support/mother.ts'

let mother
/** While set, the service's own worker takes no minion's watch, so that a test can play the workers. */
let byHand = false

beforeAll(async () => {
  const wrap = (deps) => {
    const get = (key) => (byHand && key.pk.includes('#watches#') ? undefined : deps.table.get(key))
    return { ...deps, table: Object.assign(Object.create(deps.table), { get }), realTable: deps.table }
  }
  mother = await startMother({ settings: { allowPrivateWebhooks: true }, wrap })
})
afterAll(() => mother.stop())

async function fleet(category = {}, grains = {}) {
  const tenant = await mother.tenant()
  await setCategory(tenant, { staleAfter: 3600, unconfiguredAfter: null, remindEvery: 86_400, ...category })
  const hook = await receiver(tenant, { events: ['minion.*', 'alert.*'] })
  const minion = await tenant.enrol('web1', { category: 'production', contact: 'ann@example.com', grains })
  await minion.sync()
  const watch = () => mother.deps.realTable.get(watchKey(tenant.id, 'web1'))
  /** Moves the clock on, and waits until the minion has been looked at. */
  const after = async (ms) => {
    await mother.advance(ms)
    await soon(mother, async () => {
      const { due, alerts } = await watch()
      expect(due.at > mother.now() + 4000 && !alerts.some(({ unlisted }) => unlisted)).toBe(true)
    })
  }
  await after(0)
  const heard = (...expected) =>
    soon(mother, () => expect(hook.events().map(({ type, data }) => `${type} ${data.change}`)).toEqual(expected))
  const act = (id, body, api = tenant.api) => api.call('PATCH /v1/alerts/{id}', { params: { id }, body })
  return { tenant, hook, minion, after, heard, act, watch }
}

it('opens a stale alert once, reminds at the interval, and resolves it once', async () => {
  const { tenant, hook, minion, after, heard } = await fleet()
  await after(50 * MINUTE)
  expect(await alertsOf(tenant)).toEqual([])
  await after(11 * MINUTE)
  await heard('minion.stale opened')
  await after(12 * HOUR)
  await after(12 * HOUR)
  await heard('minion.stale opened', 'minion.stale reminder')
  await minion.sync()
  await heard('minion.stale opened', 'minion.stale reminder', 'minion.recovered resolved')

  const all = await alertsOf(tenant, { status: 'all' })
  expect(all).toMatchObject([{ status: 'resolved', reminders: 1 }])
  for (const { data } of hook.events())
    expect(data).toMatchObject({ id: all[0].id, minion: 'web1', contact: 'ann@example.com' })
  expect(await alertsOf(tenant)).toEqual([])
})

it('holds neither an outage nor a threshold that it has yet to hear of against a minion', async () => {
  const { tenant, minion, after, watch } = await fleet()
  await mother.outage(2 * DAY)
  await after(5 * MINUTE)
  await minion.sync()
  await setCategory(tenant, { staleAfter: 30 })
  await after(10 * MINUTE)
  await soon(mother, async () => expect((await watch()).due.at).toBeLessThan(mother.now() + 11_000))
  expect((await minion.sync()).checkIn).toBe(10)
  expect(await alertsOf(tenant, { status: 'all' })).toEqual([])
  await after(MINUTE)
  expect(await alertsOf(tenant)).toMatchObject([{ kind: 'minion.stale' }])
})

it('stays quiet while acknowledged or snoozed, and a mute outlasts its alert', async () => {
  const { tenant, minion, after, heard, act } = await fleet()
  await after(2 * HOUR)
  const [{ id }] = await alertsOf(tenant)
  await refusal(act(id, { action: 'mute' }, await tenant.keyWith({ role: 'run' })), 403)
  expect(await act(id, { action: 'acknowledge' })).toMatchObject({ status: 'acknowledged' })
  await after(3 * DAY)
  await act(id, { action: 'snooze', seconds: 5 * 86_400 })
  await after(4 * DAY)
  expect(await alertsOf(tenant)).toMatchObject([{ status: 'snoozed', reminders: 0 }])
  await after(DAY)
  await heard('minion.stale opened', 'minion.stale reminder')

  await act(id, { action: 'mute' })
  await minion.sync()
  await after(2000)
  await refusal(act(id, { action: 'acknowledge' }), 409, 'alert_resolved')
  await after(2 * DAY)
  const [next] = await alertsOf(tenant)
  expect(next.status).toBe('muted')
  await act(next.id, { action: 'resume' })
  await tenant.api.call('DELETE /v1/keys/{id}', { params: { id: 'web1' } })
  await heard('minion.stale opened', 'minion.stale reminder', 'alert.resolved resolved')
})

it('names the checks that fail, tells of one that joins them, and ends when they are removed', async () => {
  const { tenant, minion, hook } = await fleet()
  const report = (statuses) =>
    minion.call('PUT', 'checks', {
      checks: Object.entries(statuses).map(([name, status]) => {
        return { name, kind: 'command', status, reason: status === 'failing' ? 'exited with 1' : null }
      }),
    })
  const heard = (...data) => soon(mother, () => expect(hook.events().map((event) => event.data)).toMatchObject(data))

  await report({ db: 'pending', site: 'failing' })
  const opened = { change: 'opened', kind: 'minion.unhealthy', summary: 'the check site exited with 1' }
  await heard(opened)
  const [{ id }] = await alertsOf(tenant)
  await tenant.cli(['alert', 'acknowledge', id])
  await report({ db: 'failing', site: 'failing' })
  await report({ db: 'failing', site: 'failing' })
  const joined = { id, change: 'updated', status: 'open', added: ['db'], detail: { checks: [{}, { name: 'site' }] } }
  await heard(opened, joined)
  await report({ db: 'passing' })
  await heard(opened, joined, { id, resolution: 'a failing check was removed' })
})

it('follows highstates, the end of life and a need to reboot', async () => {
  const grains = { os: 'Debian', osrelease: '10.13' }
  const { tenant, minion, after } = await fleet({ staleAfter: null, unconfiguredAfter: 3600 }, grains)
  const kinds = (...expected) =>
    soon(mother, async () => expect((await alertsOf(tenant)).map(({ kind }) => kind.slice(7)).sort()).toEqual(expected))
  const highstate = (states) =>
    recordHighstate(mother.deps, tenant.id, 'web1', {
      jid: newJid(mother.now()),
      at: mother.now(),
      succeeded: true,
      states,
    })
  await kinds('os_eol')
  await highstate({ failed: 1 })
  await after(2 * HOUR)
  await kinds('failing', 'os_eol', 'unconfigured')
  await highstate({ test: true, changed: 1 })
  await minion.call('PUT', 'packages', { packages: [], rebootRequired: true })
  await kinds('drifted', 'os_eol', 'reboot_required', 'unconfigured')
  await highstate({ changed: 1 })
  await minion.call('PUT', 'packages', { packages: [] })
  await minion.call('PUT', 'grains', { grains: { os: 'Debian', osrelease: '99' } })
  await kinds()
})

it('never calls a vagrant minion stale, until it is moved', async () => {
  const { tenant, after } = await fleet()
  const move = (category) => tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'web1' }, body: { category } })
  await move('vagrant')
  await after(30 * DAY)
  expect(await alertsOf(tenant, { status: 'all' })).toEqual([])
  await move('production')
  await soon(mother, async () => expect(await alertsOf(tenant)).toMatchObject([{ kind: 'minion.stale' }]))
})

it('calls a host stale when its gateway no longer reaches it', async () => {
  const tenant = await mother.tenant()
  await setCategory(tenant, { staleAfter: 3600 })
  const gateway = await fakeGateway(mother, tenant, 'bastion', 'ssh', { category: 'production' })
  const stale = (...minions) =>
    soon(mother, async () => expect((await alertsOf(tenant)).map(({ minion }) => minion)).toEqual(minions))
  await gateway.report(['up', 'down'])
  await soon(mother, async () =>
    expect(await mother.deps.table.get(watchKey(tenant.id, 'down'))).toHaveProperty('assessed'),
  )
  for (let round = 0; round < 4; round++) {
    await mother.advance(19 * MINUTE)
    await gateway.report(['up'])
  }
  await stale('down')
  await gateway.report(['up', 'down'])
  await stale()
})

it('loses no alert and opens none twice, with two sweepers at once or one killed at any write', async () => {
  const { tenant, hook, minion, after } = await fleet()
  const key = watchKey(tenant.id, 'web1')
  const real = { ...mother.deps, table: mother.deps.realTable }
  const work = async (deps) => {
    await sweep(deps)
    await handleMessage(deps, { type: 'task', key })
  }
  let silences = 0
  async function silence(sweepers) {
    byHand = true
    await mother.advance(2 * HOUR)
    await sweepers()
    byHand = false
    await after(MINUTE)
    await minion.sync()
    await after(2000)
    silences++
  }
  await silence(() => Promise.all([work(real), work(real), work(real)]))
  const deaths = await atEveryWrite(real, (dying) => silence(() => work(dying).catch(() => {})))

  expect(deaths).toBeGreaterThan(4)
  const ids = (await alertsOf(tenant, { status: 'all' })).map(({ id }) => id).sort()
  expect(ids).toHaveLength(silences)
  for (const type of ['minion.stale', 'minion.recovered']) {
    await soon(mother, () =>
      expect(
        hook
          .events(type)
          .map(({ data }) => data.id)
          .sort(),
      ).toEqual(ids),
    )
  }
})

it('lists a mute after its alert has resolved, lifts it, and does not pass it to the next machine', async () => {
  const { tenant, minion, after, act } = await fleet()
  const mutes = (api = tenant.api) => api.all('GET /v1/mutes')
  await after(2 * HOUR)
  const [{ id }] = await alertsOf(tenant)
  await act(id, { action: 'mute' })
  await minion.sync()
  await after(0)
  expect([await alertsOf(tenant), await mutes()]).toMatchObject([[], [{ minion: 'web1', kind: 'minion.stale' }]])
  expect(await mutes(await tenant.keyWith({ role: 'read', categories: ['staging'] }))).toEqual([])
  expect((await tenant.cli(['alert', 'mutes'])).stdout).toMatch(/web1 +minion.stale +admin/)
  expect((await tenant.cli(['alert', 'lift', 'web1', 'stale'])).code).toBe(0)
  expect(await mutes()).toEqual([])

  await act(id, { action: 'mute' })
  await (await tenant.enrol('web1', { category: 'production', replace: true })).sync()
  expect(await mutes()).toEqual([])
  await after(2 * HOUR)
  expect(await alertsOf(tenant)).toMatchObject([{ kind: 'minion.stale', status: 'open' }])
})

it('counts every kind of alert and a failing webhook in the overview', async () => {
  const { tenant, hook, after } = await fleet(
    { staleAfter: null, unconfiguredAfter: 60 },
    { os: 'Debian', osrelease: '9' },
  )
  hook.answer = 500
  await after(10 * MINUTE)
  const web1 = { count: 1, ids: ['web1'] }
  await soon(mother, async () => {
    const { alerts, failingWebhooks } = await tenant.api.call('GET /v1/overview')
    expect([alerts, failingWebhooks]).toEqual([{ 'minion.unconfigured': web1, 'minion.os_eol': web1 }, 1])
  })
  expect(await tenant.api.all('GET /v1/webhooks')).toMatchObject([
    { health: 'failing', lastError: 'the receiver answered 500' },
  ])
  hook.answer = 200
  await tenant.api.call('POST /v1/webhooks/{id}/test', { params: { id: hook.id } })
  expect(await tenant.api.all('GET /v1/webhooks')).toMatchObject([{ health: 'ok', lastError: null }])
})
