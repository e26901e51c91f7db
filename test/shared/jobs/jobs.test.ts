import { randomBytes } from 'node:crypto'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { sha256 } from '../../../shared/hash.ts'
import { advanceJob } from '../../../shared/jobs/advance.ts'
import { timeOfJid } from '../../../shared/jobs/jid.ts'
import { jobKey } from '../../../shared/jobs/job.ts'
import { DAY, HOUR, MINUTE } from '../../../shared/time.ts'
import { type Mother, refusal, startMother } from '../../support/mother.ts'

let mother: Mother
beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother.stop())

async function fleet(...ids: string[]) {
  const tenant = await mother.tenant()
  const minions = await Promise.all(ids.map((id) => tenant.enrol(id)))
  await Promise.all(minions.map((minion) => minion.sync()))
  return { tenant, minions }
}

describe('a job', () => {
  it('finishes when its last run ends, however much later that is noticed', async () => {
    const { tenant, minions } = await fleet('web1', 'web2')
    const { jid } = await tenant.start('*', 'test.ping')
    await minions[0].work()
    await mother.outage(10_000)
    await minions[1].work()
    await mother.outage(HOUR)

    const job = await tenant.wait(jid)

    expect(job).toMatchObject({ verdict: 'succeeded', finishedAt: job.minions.web2.endedAt })
  })

  it('is stored, rung, claimed and returned', async () => {
    const { tenant, minions } = await fleet('web1', 'web2', 'db1')
    await Promise.all(minions.map((minion) => minion.serve((job) => ({ return: [minion.id, ...job.arg] }))))

    const job = await tenant.run('web*', 'test.arg', { arg: ['007', { a: null }] })

    expect(Math.abs(timeOfJid(job.jid) - mother.now())).toBeLessThan(HOUR)
    expect(job).toMatchObject({ verdict: 'succeeded', counts: { succeeded: 2 } })
    expect(job.minions.web2).toMatchObject({ status: 'succeeded', retcode: 0, return: ['web2', '007', { a: null }] })
    expect(minions[2].started).toEqual([])
  })

  it('keeps the status apart from the returned value', async () => {
    const { tenant, minions } = await fleet('a', 'b')
    const { jid } = await tenant.start('*', 'test.false')
    await minions[0].work(() => ({ return: false }))
    await minions[1].work(() => ({ return: true, retcode: 3 }))
    expect(await tenant.wait(jid)).toMatchObject({
      verdict: 'failed',
      minions: { a: { status: 'succeeded', return: false }, b: { status: 'failed', retcode: 3 } },
    })
  })

  it('is refused when nothing matches, and is incomplete when a listed id has no key', async () => {
    const { tenant, minions } = await fleet('web1')
    await refusal(tenant.start('db*', 'test.ping'), 422, 'no_match')
    const { jid } = await tenant.start('web1,wbe2', 'test.ping', { tgtType: 'list' })
    await minions[0].work()
    expect(await tenant.wait(jid)).toMatchObject({
      verdict: 'incomplete',
      minions: { wbe2: { status: 'unreachable' } },
    })
  })

  it('is the same job for the same Idempotency-Key, even in a race', async () => {
    const { tenant, minions } = await fleet('web1')
    const send = (fun) =>
      tenant.api.call('POST /v1/jobs', { body: { tgt: '*', fun }, headers: { 'Idempotency-Key': 'deploy #7' } })
    const jobs = await Promise.all(Array.from({ length: 8 }, () => send('test.ping')))
    expect(new Set(jobs.map(({ jid }) => jid)).size).toBe(1)
    expect(await minions[0].work()).toHaveLength(1)
    await refusal(send('cmd.run'), 422, 'idempotency_key_reused')
  })

  it('gives each result once through the cursor', async () => {
    const { tenant, minions } = await fleet('a', 'b')
    const { jid } = await tenant.start('*', 'test.ping')
    const wait = (cursor?) =>
      tenant.api.call('GET /v1/jobs/{jid}/wait', { params: { jid }, query: { cursor, timeout: 0.1 } })
    await minions[1].work()
    const first = await wait()
    const idle = await wait(first.cursor)
    await minions[0].work()
    const last = await wait(idle.cursor)
    expect([first, idle, last].map((page) => [Object.keys(page.minions), page.done])).toEqual([
      [['b'], false],
      [[], false],
      [['a'], true],
    ])
  })

  it('runs on a subset of the minions that are in reach', async () => {
    const { tenant, minions } = await fleet('a', 'b', 'c', 'd')
    for (const minion of [minions[0], minions[2]]) await minion.sync({ leaving: true })
    expect((await tenant.start('*', 'test.ping', { subset: 2 })).targets).toEqual(['b', 'd'])
  })
})

describe('a minion that is away', () => {
  it('is unreachable after a minute, and then never runs the job', async () => {
    const { tenant, minions } = await fleet('web1')
    const { jid } = await tenant.start('*', 'cmd.run')
    await mother.advance(MINUTE + 1000)
    expect(await tenant.statuses(jid)).toEqual({ web1: 'unreachable' })
    expect(await minions[0].work()).toEqual([])
    await refusal(minions[0].finish(jid), 404, 'run_unknown')
  })

  it('is settled over several requests when the table is slow, so that none runs long', async () => {
    const { tenant } = await fleet(...Array.from({ length: 20 }, (_, at) => `m${at}`))
    const { jid } = await tenant.start('*', 'test.ping')
    const { table } = mother.deps
    let now = mother.now() + 2 * MINUTE
    const create = (item) => {
      now += 1000
      return table.create(item)
    }
    const slow = { ...mother.deps, now: () => now, table: Object.create(table, { create: { value: create } }) }

    const { counts } = await advanceJob(slow, await table.get(jobKey(tenant.id, jid)))
    expect(counts).toEqual({ unreachable: 4, pending: 16 })
    await mother.advance(2 * MINUTE)
    expect((await tenant.wait(jid)).counts).toEqual({ unreachable: 20 })
  })

  it('fails at once when it has been gone for a minute, unless the service was down too', async () => {
    const { tenant, minions } = await fleet('web1')
    await minions[0].sync({ leaving: true })
    await mother.advance(2 * MINUTE)
    expect(await tenant.statuses((await tenant.start('*', 'test.ping')).jid)).toEqual({ web1: 'unreachable' })
    await mother.outage(10 * MINUTE)
    expect(await tenant.statuses((await tenant.start('*', 'test.ping')).jid)).toEqual({ web1: 'pending' })
  })

  it('runs a queued job once on its return', async () => {
    const { tenant, minions } = await fleet('web1')
    await minions[0].sync({ leaving: true })
    await mother.advance(2 * MINUTE)
    const { jid } = await tenant.start('*', 'state.apply', { queueFor: 3600 })
    await mother.advance(50 * MINUTE)
    expect([(await minions[0].work()).length, (await minions[0].work()).length]).toEqual([1, 0])
    expect((await tenant.wait(jid)).verdict).toBe('succeeded')
  })

  it('skips a queued job whose key has been revoked since', async () => {
    const { tenant, minions } = await fleet('web1')
    const pipeline = await tenant.keyWith({ role: 'run' })
    const { jid } = await pipeline.call('POST /v1/jobs', { body: { tgt: '*', fun: 'cmd.run', queueFor: 3600 } })
    await tenant.api.call('DELETE /v1/apikeys/{id}', { params: { id: pipeline.id } })
    expect(await minions[0].work()).toEqual([])
    expect(await tenant.statuses(jid)).toEqual({ web1: 'skipped' })
  })

  it('gets two of its intervals if it polls', async () => {
    const { tenant, minions } = await fleet('web1')
    await minions[0].sync({ transport: 'poll', interval: 300 })
    await mother.advance(4 * MINUTE)
    const { jid } = await tenant.start('*', 'test.ping')
    await mother.advance(9 * MINUTE)
    expect(await tenant.statuses(jid)).toEqual({ web1: 'pending' })
    await mother.advance(2 * MINUTE)
    expect(await tenant.statuses(jid)).toEqual({ web1: 'unreachable' })
  })
})

describe('a claimed run', () => {
  it('has no deadline while heartbeats come, is lost without them, and keeps a late return', async () => {
    const { tenant, minions } = await fleet('web1')
    const { jid } = await tenant.start('*', 'state.apply')
    await minions[0].sync()
    for (let minute = 0; minute < 5; minute++) {
      await mother.advance(MINUTE)
      await minions[0].sync()
    }
    expect(await tenant.statuses(jid)).toEqual({ web1: 'running' })
    await mother.advance(2 * MINUTE)
    const { cursor, ...lost } = await tenant.wait(jid)
    expect(lost).toMatchObject({ verdict: 'incomplete', minions: { web1: { status: 'lost' } } })
    const waitOn = () => tenant.api.call('GET /v1/jobs/{jid}/wait', { params: { jid }, query: { cursor } })
    expect((await waitOn()).minions).toEqual({})

    await minions[0].finish(jid, { return: 'done' })
    expect(await waitOn()).toMatchObject({
      done: true,
      verdict: 'succeeded',
      minions: { web1: { return: 'done', late: true } },
    })
  })

  it("is not lost for the service's own outage", async () => {
    const { tenant, minions } = await fleet('web1')
    const { jid } = await tenant.start('*', 'state.apply')
    await minions[0].sync()
    await mother.outage(HOUR)
    expect(await tenant.statuses(jid)).toEqual({ web1: 'running' })
  })

  it('is handed again to the engine that missed the answer, and to no other', async () => {
    const { tenant, minions } = await fleet('web1')
    await tenant.start('*', 'test.ping')
    const handed = async (instance) =>
      (await minions[0].call('POST', 'sync', { instance, transport: 'mqtt' })).jobs.length
    expect([await handed('one'), await handed('one'), await handed('two')]).toEqual([1, 1, 0])
  })

  it('keeps its first return', async () => {
    const { tenant, minions } = await fleet('web1')
    const { jid } = await tenant.start('*', 'test.ping')
    await minions[0].work(() => ({ return: 'first' }))
    await minions[0].finish(jid, { return: 'second', retcode: 1 })
    expect((await tenant.wait(jid)).minions.web1).toMatchObject({ status: 'succeeded', return: 'first' })
  })

  it.each([100, 20_000, 600_000])('returns %i bytes intact', async (size) => {
    const { tenant, minions } = await fleet('web1')
    const value = {
      text: 'é'.repeat(size / 4),
      bytes: { __mother__: 'bytes', value: randomBytes(size / 20).toString('base64') },
    }
    const { jid } = await tenant.start('*', 'cmd.run')
    await minions[0].work(() => ({ return: value }))
    expect((await tenant.wait(jid)).minions.web1.return).toEqual(value)
  })

  it('returns 60 MB through the blob store, and no more than 100', async () => {
    const { tenant, minions } = await fleet('web1')
    const body = Buffer.from(JSON.stringify('x'.repeat(60 * 2 ** 20)))
    const upload = { sha256: sha256(body), size: body.length }
    const { jid } = await tenant.start('*', 'cmd.run')
    await minions[0].sync()
    await refusal(minions[0].finish(jid, { upload }), 409, 'upload_missing')
    await refusal(minions[0].call('POST', 'uploads', { ...upload, size: 101 * 2 ** 20 }), 400)
    const { url, headers } = await minions[0].call('POST', 'uploads', upload)
    expect((await tenant.api.fetchSigned(url, { method: 'PUT', headers, body })).ok).toBe(true)
    await minions[0].finish(jid, { upload })

    const stored = await tenant.api.fetchSigned((await tenant.wait(jid)).minions.web1.returnUrl)
    expect(sha256(new Uint8Array(await stored.arrayBuffer()))).toBe(upload.sha256)
  })
})

describe('cancelling', () => {
  it('races with the claim a hundred times, and what it reports as not started has not run', async () => {
    const { tenant, minions } = await fleet('web1')
    const ends = { cancelled: 0, succeeded: 0 }
    const delay = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
    // The head start swings towards the loser, so the two keep meeting at the run's write.
    let lead = 0
    for (let round = 0; round < 100; round++) {
      const { jid } = await tenant.start('*', 'cmd.run')
      await Promise.all([
        delay(Math.max(0, -lead)).then(() => tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid } })),
        delay(Math.max(0, lead)).then(() => minions[0].work()),
      ])
      await minions[0].work()
      const { web1 } = await tenant.statuses(jid)
      expect(minions[0].started.some((job) => job.jid === jid)).toBe(web1 === 'succeeded')
      ends[web1]++
      lead += web1 === 'succeeded' ? 4 : -4
    }
    expect(ends.cancelled + ends.succeeded).toBe(100)
    expect(Math.min(ends.cancelled, ends.succeeded)).toBeGreaterThan(0)
  })

  it('leaves a running job alone unless told to kill it', async () => {
    const { tenant, minions } = await fleet('web1')
    const { jid } = await tenant.start('*', 'test.sleep')
    await minions[0].sync()
    await tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid } })
    expect((await minions[0].sync()).kill).toEqual([])
    await tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid }, body: { kill: true } })
    await expect.poll(async () => (await minions[0].sync()).kill).toEqual([{ jid }])
  })
})

describe('history', () => {
  it('retries only the targets that did not succeed, with the same arguments', async () => {
    const { tenant, minions } = await fleet('a', 'b')
    const { jid } = await tenant.start('*', 'state.apply', { kwarg: { pillar: { password: 'hunter2' } } })
    await refusal(tenant.api.call('POST /v1/jobs/{jid}/retry', { params: { jid } }), 409)
    await minions[0].work()
    await minions[1].work(() => ({ retcode: 2 }))
    expect((await tenant.api.call('POST /v1/jobs/{jid}/retry', { params: { jid } })).targets).toEqual(['b'])
    expect((await minions[1].work())[0].kwarg).toEqual({ pillar: { password: 'hunter2' } })
  })

  it('is paged and filtered, and forgets a job after 30 days', async () => {
    const { tenant, minions } = await fleet('a', 'b')
    const other = await tenant.keyWith({ role: 'run', name: 'ci' })
    const jids = [
      (await tenant.start('a', 'test.ping')).jid,
      (await other.call('POST /v1/jobs', { body: { tgt: 'b', fun: 'state.apply' } })).jid,
      (await tenant.start('*', 'state.sls')).jid,
    ]
    await minions[0].work()
    await minions[1].work((job) => ({ retcode: job.fun === 'state.apply' ? 2 : 0 }))
    const found = async (query) =>
      (await tenant.api.all('GET /v1/jobs', { query: { limit: 1, ...query } })).map(({ jid }) => jids.indexOf(jid))

    expect(await found({})).toEqual([2, 1, 0])
    expect(await found({ minion: 'a' })).toEqual([2, 0])
    expect(await found({ fun: 'state.*' })).toEqual([2, 1])
    expect(await found({ key: 'ci' })).toEqual([1])
    expect(await found({ verdict: 'succeeded' })).toEqual([2, 0])
    await mother.advance(31 * DAY)
    expect(await found({})).toEqual([])
  })

  it('masks secret arguments in lists, events and the audit log', async () => {
    const { tenant, minions } = await fleet('a')
    const { cursor } = await tenant.api.call('GET /v1/events', { query: { timeout: 0 } })
    await tenant.start('a', 'state.apply', {
      arg: ['app', 'pillar={"x": "hunter2"}'],
      kwarg: { pillar: { x: 'hunter2' }, test: true },
    })
    await tenant.start('a', 'shadow.set_password', { arg: ['root', 'hunter2'] })
    await tenant.start('a', 'cmd.run', {
      arg: ['DB_PASSWORD=hunter2 migrate mysql://app:hunter2@db/app'],
      kwarg: { env: { A: 'hunter2' } },
    })
    await minions[0].work(() => ({ return: 'hunter2' }))

    for (const seen of [
      await tenant.api.all('GET /v1/jobs'),
      await tenant.api.all('GET /v1/audit'),
      await tenant.api.call('GET /v1/events', { query: { cursor } }),
    ]) {
      expect(JSON.stringify(seen)).toMatch(/migrate.*/)
      expect(JSON.stringify(seen)).not.toContain('hunter2')
    }
  })

  it("holds a minion's scheduled run once, however often it is sent", async () => {
    const { tenant, minions } = await fleet('a')
    const result = {
      jid: '20990101000000000001',
      fun: 'state.apply',
      schedule: 'nightly',
      retcode: 0,
      success: true,
      return: {},
    }
    for (let sent = 0; sent < 2; sent++) await minions[0].call('POST', 'scheduled', result)
    expect(await tenant.api.all('GET /v1/jobs', { query: { minion: 'a' } })).toMatchObject([
      { verdict: 'succeeded', metadata: { schedule: 'nightly' } },
    ])
  })
})
