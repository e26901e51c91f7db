import { afterAll, describe, expect, it } from 'vitest'
import { shipText } from '../../../cli/ships/text.ts'
import { handleMessage } from '../../../functions/worker/handle.ts'
import { jobKey } from '../../../shared/jobs/job.ts'
import { Table } from '../../../shared/platform/table.ts'
import { shipKey } from '../../../shared/ships/ship.ts'
import { fakeGateway } from '../../support/fake-gateway.ts'
import { refusal, startMother } from '../../support/mother.ts'
import { begin, push } from '../releases/support.ts'
import { planned, Server, until } from './support.ts'

const mother = await startMother({ settings: { allowPrivateWebhooks: true } })
afterAll(() => mother.stop())

async function fleet(ids: string[], { category, version = 'v1' } = {}) {
  const tenant = await mother.tenant()
  const { api } = tenant
  const servers = await Promise.all(ids.map((id) => Server.enrol(tenant, id, { category })))
  const former = version && (await push(api, { version }))
  for (const server of servers) server.version = version
  const start = async (version: string, { client = api, ...options } = {}) => {
    const plan = await planned({ api: client }, servers, version, options)
    return (await client.call('POST /v1/ships', { body: { plan: plan.id } })).id
  }
  const reach = (id: string, wanted?) => until(tenant, servers, 'ships', id, wanted)
  return {
    ...{ tenant, api, servers, former, start, reach },
    ship: async (version: string, options?) => reach(await start(version, options)),
    current: async (environment = 'base') =>
      (await api.all('GET /v1/releases', { query: { environment } })).find((row) => row.current)?.id,
    versions: () => servers.map(({ version }) => version),
    reads: () => Promise.all(servers.map(async (server) => (await server.read()).version)),
  }
}
const stepsOf = ({ steps }) => steps.map(({ kind, total }) => `${kind} ${total}`)
const atBatch =
  (batch: number) =>
  ({ steps }) =>
    steps.at(-1)?.batch === batch
/** Makes the check fail on this server alone, once it has the version. */
const failsOn = (server, version: string) => {
  server.instead = ({ fun }) =>
    fun === 'mother.checks' &&
    server.version === version && {
      retcode: 1,
      return: { ok: false, checks: { site: { ok: false, reason: 'answered 502' } } },
    }
}

it('goes to a canary, then a quarter at a time, and only then moves the environment', async () => {
  const { api, ship, current, versions } = await fleet(['a', 'b', 'c', 'd', 'e'])
  const { id: hook } = await api.call('POST /v1/webhooks', {
    body: { url: `${mother.url}/nowhere`, events: ['ship.*'] },
  })
  const ended = await ship('v2')
  expect(ended).toMatchObject({
    verdict: 'succeeded',
    summary: expect.stringContaining('5 minions, and the checks pass'),
  })
  expect(stepsOf(ended)).toEqual(['check-before 5', 'apply 1', 'check 1', 'apply 2', 'check 2', 'apply 2', 'check 2'])
  expect([await current(), ...new Set(versions())]).toEqual([ended.release, 'v2'])
  const actions = (await api.all('GET /v1/audit'))
    .map(({ action }) => action)
    .filter((action) => /^(ship|release)/.test(action))
  expect(actions).toEqual(['ship.finish', 'release.push', 'ship.start', 'release.plan', 'release.push'])
  await expect
    .poll(() => api.all('GET /v1/webhooks/{id}/deliveries', { params: { id: hook } }))
    .toMatchObject([{ type: 'ship.finished' }])
})

it.each([
  [
    'broken',
    'Stopped: the highstate failed on a.\n  ! file.managed site (/srv/site)\n      It will not start\n',
    ['apply broken'],
  ],
  ['502', 'Stopped: the check site failed on a.\n  check site failed: answered 502\n', ['apply 502', 'check']],
])('stops the release %s at the canary, and goes back there alone', async (version, cause, tried) => {
  const { ship, current, former, servers } = await fleet(['a', 'b'])
  const ended = await ship(version)
  expect(shipText(ended)).toContain(`${cause}\nWent back to release ${former} on a, and the checks pass.`)
  expect(servers.map(({ log }) => log)).toEqual([['check', ...tried, 'apply v1', 'check'], ['check']])
  expect([ended.verdict, ended.counts, await current()]).toEqual(['failed', { restored: 1, untouched: 1 }, former])
})

it('goes back on every batch, the latest first, and says where that did not help', async () => {
  const { start, reach, servers, versions } = await fleet(['a', 'b', 'c'])
  const id = await start('v2')
  await reach(id, atBatch(0))
  failsOn(servers[1], 'v2')
  failsOn(servers[0], 'v1')
  const ended = await reach(id)
  expect(stepsOf(ended).slice(5)).toEqual(['restore 1', 'check-restored 1', 'restore 1', 'check-restored 1'])
  expect(ended.summary).toMatch(/^Going back did NOT restore a\. Went back to release \w+ on b, and the checks pass/)
  expect([versions(), servers[2].log]).toEqual([['v1', 'v1', 'v1'], ['check']])
})

it('does not say that it went back where the highstate was disabled meanwhile', async () => {
  const { ship, servers } = await fleet(['a'])
  servers[0].instead = ({ fun }) =>
    fun === 'state.apply' && servers[0].version === '502' && { return: { result: 'False' } }
  const ended = await ship('502')
  expect(ended.minions).toEqual([{ id: 'a', status: 'not-restored', note: expect.stringContaining('read no states') }])
})

it('names the access that going back gave again', async () => {
  const { start, reach, servers } = await fleet(['a'])
  const id = await start('502')
  const granted = { 'test_|-ann_|-Grants access: ann gets sudo_|-nop': { result: true, changes: { new: 1 } } }
  servers[0].instead = ({ fun }) => fun === 'state.apply' && servers[0].version === '502' && { return: granted }
  expect(shipText(await reach(id))).toContain('Going back granted access again:\n  ann gets sudo, on a\n')
})

it('applies to an SSH host last, and does not call it checked', async () => {
  const { tenant, api, servers, former } = await fleet(['b'])
  const gateway = await fakeGateway(mother, tenant, 'bastion', 'ssh')
  await gateway.report(['a'])
  async function work() {
    for (const { jid, fun } of (await gateway.sync()).jobs) {
      await gateway.finish(jid, 'a', fun === 'mother.checks' ? { retcode: 1, return: 'unknown' } : { return: {} })
    }
  }
  const both = [...servers, { work }]
  const { id } = await planned(tenant, both, 'v2')
  await api.call('POST /v1/ships', { body: { plan: id } })
  const ended = await until(tenant, both, 'ships', id)
  expect(ended).toMatchObject({
    verdict: 'incomplete',
    previous: former,
    summary: expect.stringContaining('Not checked: a.'),
  })
  expect(await tenant.statuses(ended.steps[1].jid)).toEqual({ b: 'succeeded' })
})

it('lets nothing else spread the release, undo it or move the environment meanwhile', async () => {
  const { tenant, api, start, reach, servers, reads, former } = await fleet(['a', 'b'])
  const [second, pushing] = [await planned(tenant, servers, 'v3'), await begin(api, { version: 'v4' })]
  await pushing.upload()
  const id = await start('v2')
  await reach(id, ({ steps }) => steps.at(-1)?.kind === 'check')
  expect(await reads()).toEqual(['v2', 'v1'])

  await tenant.start('*', 'state.apply')
  const claimed = await Promise.all(servers.map(async (server) => (await server.minion.sync()).jobs))
  expect(
    await Promise.all(servers.map(async (server, at) => (await server.read(claimed[at].at(-1).pin)).version)),
  ).toEqual(['v2', 'v1'])
  const params = { name: 'base' }
  for (const refused of [
    () => api.call('POST /v1/ships', { body: { plan: second.id } }),
    () => pushing.commit(),
    () => push(api, { version: 'v5' }),
    () => api.call('POST /v1/environments/{name}/prune', { params, body: { keep: 0 } }),
    () =>
      api.call('POST /v1/plans', { body: { environment: 'base', release: former, apply: true, target: { tgt: 'a' } } }),
  ])
    await refusal(refused(), 409, 'ship_under_way')

  for (const [at, server] of servers.entries())
    for (const job of claimed[at]) await server.minion.finish(job.jid, await server.answer(job))
  expect((await reach(id)).verdict).toBe('succeeded')
  await refusal(api.call('POST /v1/ships', { body: { plan: second.id } }), 409, 'environment_moved')
})

it('is not undone by a rollout that began before it', async () => {
  const { tenant, ship, servers, versions } = await fleet(['a', 'b'])
  await tenant.start('*', 'state.apply', { rollout: { batch: 1, batchWait: 600 } })
  await ship('v2')
  await mother.advance(601_000)
  await expect.poll(async () => (await servers[1].work()).length).toBe(1)
  expect(versions()).toEqual(['v2', 'v2'])
})

it('ships to a minion that joins midway, and does not call a ship whole that missed one', async () => {
  const { tenant, start, reach, servers, versions } = await fleet(['a', 'b'])
  const id = await start('v2')
  await reach(id, atBatch(0))
  servers[0].away = true
  servers.push(await Server.enrol(tenant, 'c'))
  await mother.advance(61_000)
  await Promise.all(
    servers
      .slice(1)
      .map(({ minion }) => minion.call('POST', 'sync', { instance: minion.instance, transport: 'poll', interval: 60 })),
  )
  const ended = await reach(id)
  expect(ended).toMatchObject({ verdict: 'incomplete', summary: expect.stringContaining('Not reached: a.') })
  expect([versions(), ended.steps.filter(({ kind }) => kind === 'apply').map(({ batch }) => batch)]).toEqual([
    ['v1', 'v2', 'v2'],
    [0, 0, 1],
  ])
})

it('takes a healthy canary, and neither stops for nor hides a check that failed before', async () => {
  const { ship, servers } = await fleet(['a', 'b'])
  servers[0].instead = ({ fun }) =>
    fun === 'mother.checks' && { retcode: 1, return: { ok: false, checks: { disk: { ok: false } } } }
  expect((await ship('502')).cause).toBe('the check site failed on b')
  expect(await ship('v2')).toMatchObject({
    verdict: 'incomplete',
    summary: expect.stringContaining('Checks still fail on a.'),
  })
})

it.each([
  [
    'has no checks function',
    'mother.checks',
    { retcode: 254, return: "'mother.checks' is not available." },
    /too old for checks on b/,
  ],
  ['has its highstate disabled', 'state.apply', { return: { result: 'False' } }, /not applied on b/],
  [
    'only tests',
    'state.apply',
    { return: {}, states: { highstate: true, test: true, succeeded: 1, changed: 1, failed: 0 } },
    /not applied on b/,
  ],
])('fails for a minion that %s', async (_, fun, answer, cause) => {
  const { start, reach, servers, versions } = await fleet(['a', 'b'])
  const id = await start('v2')
  servers[1].instead = (job) => job.fun === fun && answer
  expect(await reach(id)).toMatchObject({ verdict: 'failed', cause: expect.stringMatching(cause) })
  expect(versions()).toEqual(['v1', 'v1'])
})

it.each(['cancel', 'revocation'])('goes back after a %s', async (how) => {
  const { tenant, api, start, reach, versions, current, former } = await fleet(['a', 'b', 'c'])
  const client = await tenant.keyWith({ role: 'run', functions: ['release.push'] })
  const id = await start('v2', { client })
  await reach(id, atBatch(1))
  if (how === 'cancel') await api.call('POST /v1/ships/{id}/cancel', { params: { id } })
  else await api.call('DELETE /v1/apikeys/{id}', { params: { id: client.id } })
  const ended = await reach(id)
  expect([ended.verdict, ended.cause]).toEqual(
    how === 'cancel' ? ['incomplete', 'cancelled by admin'] : ['failed', expect.stringContaining('may no longer push')],
  )
  expect([versions(), await current()]).toEqual([['v1', 'v1', 'v1'], former])
})

it('starts with the minions that change, and takes a quarter of those at a time', async () => {
  const { start, reach, servers } = await fleet(['a', 'b', 'c', 'x', 'y', 'z'])
  for (const server of servers.slice(0, 3)) server.version = 'v2'
  const id = await start('v2')
  await reach(id, ({ steps }) => steps.at(-1)?.kind === 'check')
  expect(servers.filter(({ log }) => log.includes('apply v2')).map((server) => server.id)).toEqual(['x'])
  const batches = (await reach(id)).steps.filter(({ kind }) => kind === 'apply')
  expect(batches.map(({ total }) => total)).toEqual([1, 1, 1, 2, 1])
})

it('stops for a check that had only a blip before the change', async () => {
  const { ship, servers } = await fleet(['a'])
  servers[0].instead = ({ fun, kwarg }) =>
    fun === 'mother.checks' && !kwarg.wait && { retcode: 1, return: { ok: false, checks: { site: { ok: false } } } }
  expect((await ship('502')).cause).toBe('the check site failed on a')
})

it('does not say that the checks pass again if the former release lacks the one that failed', async () => {
  const { ship, servers } = await fleet(['a'])
  servers[0].instead = ({ fun }) =>
    fun === 'mother.checks' && servers[0].version === 'v1' && { return: { ok: true, checks: { disk: { ok: true } } } }
  expect((await ship('502')).summary).toContain('That release has no check site, so what failed was NOT checked again')
})

describe('a release that was pushed first', () => {
  it('goes back as any other, and no nightly run spreads it', async () => {
    const { api, start, reach, reads, versions, current, former } = await fleet(['a', 'b'])
    await push(api, { version: '502' })
    const id = await start('502')
    await reach(id, ({ steps }) => steps.at(-1)?.kind === 'check')
    expect(await reads()).toEqual(['502', 'v1'])
    expect((await reach(id)).summary).toBe(
      `Went back to release ${former} on a, and the checks pass. The environment base is back at release ${former}.`,
    )
    expect([versions(), await current()]).toEqual([['v1', 'v1'], former])
  })

  it('is current again once it has passed, and a second ship of it does not go back', async () => {
    const { api, ship, servers, versions, current } = await fleet(['a', 'b'])
    const pushed = await push(api, { version: 'v2' })
    expect([(await ship('v2')).verdict, await current()]).toEqual(['succeeded', pushed])
    servers[0].instead = ({ fun, kwarg }) => fun === 'state.apply' && !kwarg.test && { retcode: 1, return: ['no'] }
    expect((await ship('v2')).summary).toContain('It was the current release already')
    expect([versions(), await current()]).toEqual([['v2', 'v2'], pushed])
  })

  it('stays current if a highstate has applied it', async () => {
    const { tenant, api, ship, servers, current } = await fleet(['a', 'b'])
    const pushed = await push(api, { version: '502' })
    await tenant.start('b', 'state.apply')
    await servers[1].work()
    expect([(await ship('502')).verdict, await current()]).toEqual(['failed', pushed])
  })
})

describe('the first ship', () => {
  it('to production goes back to base if it fails, and else moves the category', async () => {
    const { api, ship, start, reach, reads, versions, current } = await fleet(['a', 'b'], { category: 'production' })
    const environment = 'production'
    expect((await ship('502', { environment })).summary).toMatch(/^Went back to the release of base on a/)
    expect([versions(), await current(environment)]).toEqual([['v1', 'v1'], undefined])

    const id = await start('v2', { environment })
    await reach(id, ({ steps }) => steps.at(-1)?.kind === 'check')
    expect(await reads()).toEqual(['v2', 'v1'])
    expect((await reach(id)).verdict).toBe('succeeded')
    expect(await reads()).toEqual(['v2', 'v2'])
    expect((await api.call('GET /v1/categories/{name}', { params: { name: environment } })).environments).toEqual([
      environment,
    ])
  })

  it('says that there is nothing to go back to', async () => {
    const { ship, current } = await fleet(['a'], { version: '' })
    expect((await ship('502')).summary).toMatch(/^The release stays applied on a\. There is no former release/)
    expect(await current()).toBeUndefined()
  })
})

it.each([
  [
    'v2',
    'succeeded',
    [
      ['check', 'apply v2', 'check'],
      ['check', 'apply v2', 'check'],
    ],
  ],
  [
    'bad for b',
    'failed',
    [
      ['check', 'apply bad for b', 'check', 'apply v1', 'check'],
      ['check', 'apply bad for b', 'apply v1', 'check'],
    ],
  ],
])(
  'ships %s to its end although the service is killed at every write of every step',
  async (version, verdict, logs) => {
    const { tenant, api, servers, current, former, start } = await fleet(['a', 'b'], { category: 'production' })
    failsOn(servers[1], 'bad for b')
    const { table, queue } = mother.deps
    const planFirst = await planned(tenant, servers, version, { environment: 'production' })
    // From here on no message reaches the service's own worker, so each step is taken by one that dies.
    const send = queue.send
    queue.send = async () => {}
    let deaths = 0
    try {
      const { id } = await api.call('POST /v1/ships', { body: { plan: planFirst.id } })
      const key = shipKey(tenant.id, id)
      const stageOf = ({ steps, moved, verdict }) => `${steps.length} ${moved} ${verdict}`
      // The process dies before its first write, after it, before its second, and so on until the step is taken.
      for (let ship = await table.get(key), limit = 0; ship.verdict === 'running'; limit++) {
        let left = limit
        const dying = (method) => async (input) => {
          if (left-- > 0) {
            const answer = await table.store[method](input)
            if (left-- > 0) return answer
          }
          throw new Error('killed')
        }
        const writes = Object.fromEntries(
          ['write', 'writeMany', 'commit', 'add'].map((method) => [method, dying(method)]),
        )
        const store = {
          get: (keys) => table.store.get(keys),
          query: (...args) => table.store.query(...args),
          ...writes,
        }
        await handleMessage(
          { ...mother.deps, table: new Table(store, mother.now) },
          { type: 'task', key, now: true },
        ).catch((error) => {
          expect(error.message).toBe('killed')
          deaths++
        })
        const next = await table.get(key)
        if (stageOf(next) === stageOf(ship)) continue
        ;[ship, limit] = [next, -1]
        // The sweeper would find the job that was stored and never sent.
        const job = jobKey(tenant.id, ship.steps.at(-1).jid)
        await handleMessage({ ...mother.deps, now: () => mother.now() + 3000 }, { type: 'task', key: job, now: true })
        await Promise.all(servers.map((server) => server.work()))
      }
      expect(await api.call('GET /v1/ships/{id}', { params: { id } })).toMatchObject({ verdict })
    } finally {
      queue.send = send
    }
    expect(deaths).toBeGreaterThan(15)
    expect(servers.map(({ log }) => log)).toEqual(logs)
    expect([await current(), await current('production')]).toEqual([
      former,
      verdict === 'succeeded' ? planFirst.release : undefined,
    ])
    expect((await api.all('GET /v1/audit')).filter(({ action }) => action === 'ship.finish')).toHaveLength(1)
    await start('v3', { environment: 'production' })
  },
)
