import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { cursorAt } from '../../../shared/events/feed.ts'
import { createJob } from '../../../shared/jobs/create.ts'
import { readCursor, writeCursor } from '../../../shared/jobs/cursor.ts'
import { readEvents } from '../../../shared/jobs/deferred-events.ts'
import { fanOut } from '../../../shared/jobs/dispatch.ts'
import { inboxKey } from '../../../shared/jobs/job.ts'
import { NewJob } from '../../../shared/jobs/schemas.ts'
import { jobTask } from '../../../shared/jobs/task.ts'
import { minionKey, seenKey } from '../../../shared/minions/minion.ts'
import { shardsOf } from '../../../shared/platform/layout.ts'
import { MINUTE, SECOND } from '../../../shared/time.ts'
import { type Mother, refusal, startMother, type TestTenant } from '../../support/mother.ts'
import { cancel } from './support.ts'

const features = ['tickets']
let mother: Mother
let tenant: TestTenant
let web
let other
let old
beforeAll(async () => {
  mother = await startMother({ settings: { sweepSeconds: 3600 } })
  tenant = await mother.tenant()
  ;[web, other, old] = await Promise.all(['a-web', 'b-other', 'c-old'].map((id) => tenant.enrol(id)))
  for (const minion of [web, other, old]) {
    await minion.broker()
    await minion.sync(minion === old ? {} : { features })
  }
  const { table } = mother.deps
  for (const key of [minionKey, seenKey]) {
    const item = { ...(await table.get(key(tenant.id, old.id))), due: undefined, brokerId: undefined }
    const ids = Array.from({ length: 100 }, (_, at) => `m${at}`)
    await table.putMany(ids.map((id) => ({ ...item, ...key(tenant.id, id), id })))
  }
})
afterAll(() => mother.stop())

/** Sends a job to all, with no worker but the test. Gives each minion's ring. */
async function wideJob(more = {}, settings = {}) {
  const rings = new Map()
  const queued = []
  const deps = {
    ...mother.deps,
    settings: { ...mother.deps.settings, ...settings },
    queue: { send: async (messages, delay) => queued.push(...messages.map((message) => ({ ...message, delay }))) },
    broker: { ring: async (thing, ticket) => rings.set(thing, ticket) },
  }
  const job = await createJob(
    deps,
    tenant.caller,
    NewJob.parse({ tgt: '*', fun: 'cmd.run', arg: ['hunter2'], ...more }),
  )
  const slices = queued.filter(({ type }) => type === 'fan-out')
  for (const slice of slices) await fanOut(deps, slice)
  const ticketOf = async (minion) => rings.get((await minion.broker()).clientId)
  const entryOf = ({ id }) => mother.deps.table.get(inboxKey(tenant.id, id, job.jid))
  const claims = async (minion, tickets) =>
    (
      await minion.call('POST', 'sync', { instance: minion.instance, transport: 'mqtt', features, tickets })
    ).jobs.filter(({ jid }) => jid === job.jid)
  return { deps, job, slices, ticketOf, entryOf, claims }
}

describe("a wide job's ticket", () => {
  it('takes the place of the inbox entry, is answered again until the return, and never after it', async () => {
    const { job, ticketOf, entryOf, claims } = await wideJob()
    const ticket = await ticketOf(web)
    expect(await entryOf(web)).toBeUndefined()
    expect(Buffer.from(ticket.split('.')[0], 'base64url').toString()).not.toContain('hunter2')

    expect(await claims(web, [ticket, ticket])).toMatchObject([{ fun: 'cmd.run', arg: ['hunter2'] }])
    expect(await claims(web, [ticket])).toHaveLength(1)
    await web.finish(job.jid)
    expect(await claims(web, [ticket])).toEqual([])
    expect((await tenant.statuses(job.jid))[web.id]).toBe('succeeded')
  })

  it('is not given to a minion that would not send it, nor for a job that may wait', async () => {
    const { ticketOf, entryOf } = await wideJob()
    expect([await ticketOf(old), !!(await entryOf(old))]).toEqual([undefined, true])
    const queued = await wideJob({ queueFor: 600 })
    expect([await queued.ticketOf(web), !!(await queued.entryOf(web))]).toEqual([undefined, true])
  })

  it('gives nothing to another minion, or once it is altered', async () => {
    const { ticketOf, claims } = await wideJob()
    const ticket = await ticketOf(web)
    const [body, signature] = ticket.split('.')
    const renamed = Buffer.from(Buffer.from(body, 'base64url').toString().replace(web.id, other.id))
    expect(await claims(other, [ticket, `${renamed.toString('base64url')}.${signature}`, ''])).toEqual([])
  })

  it('gives nothing after a cancel', async () => {
    const { job, ticketOf, claims } = await wideJob()
    await cancel(tenant.api, job.jid)
    expect(await claims(web, [await ticketOf(web)])).toEqual([])
  })

  it("is made up for by the job's task if it is lost", async () => {
    const { deps, job, claims } = await wideJob()
    expect(await claims(web, [])).toEqual([])
    await jobTask({ ...deps, now: () => mother.now() + 6 * SECOND }, job)
    expect(await claims(web, [])).toHaveLength(1)
  })

  it('gives nothing to a minion that holds all the jobs that it may', async () => {
    const { ticketOf, claims } = await wideJob()
    const tickets = [await ticketOf(web)]
    const holding = Array.from({ length: 500 }, (_, at) => ({ jid: `20260101000000${100_000 + at}` }))
    const full = await web.call('POST', 'sync', {
      instance: web.instance,
      transport: 'mqtt',
      features,
      tickets,
      holding,
    })
    expect(full.jobs).toEqual([])
    expect(await claims(web, tickets)).toHaveLength(1)
  })

  it('gives nothing after its minute', async () => {
    const { job, ticketOf, claims } = await wideJob()
    const ticket = await ticketOf(web)
    await mother.outage(MINUTE + SECOND)
    expect(await claims(web, [ticket])).toEqual([])
    expect((await tenant.statuses(job.jid))[web.id]).toBe('unreachable')
  })
})

describe("the event of a wide job's return", () => {
  const stored = async (jid) =>
    (await mother.deps.table.all(shardsOf(tenant.id, 'events'))).filter(({ tag }) => tag.includes(`${jid}/ret/`))
  const returnsIn = ({ events }, jid) => events.filter(({ tag }) => tag.includes(`${jid}/ret/`))
  /** On a slow machine, one read may run out of time before it has caught up. */
  async function feed(query) {
    const read = await tenant.api.call('GET /v1/events', { query: { timeout: 0, ...query } })
    return read.more && read.events.length === 0 ? feed({ cursor: read.cursor }) : read
  }
  async function claimedJob(settings = {}) {
    const { job, ticketOf, claims } = await wideJob({}, settings)
    for (const minion of [web, other]) await claims(minion, [await ticketOf(minion)])
    return job.jid
  }

  it('is stored only once somebody reads, and is then given once, as any other is', async () => {
    const jid = await claimedJob()
    await web.finish(jid)
    expect(await stored(jid)).toEqual([])

    const first = await feed({ since: 3600 })
    const { minions } = await tenant.api.call('GET /v1/jobs/{jid}', { params: { jid }, query: { minion: web.id } })
    const data = { jid, fun: 'cmd.run', retcode: 0, success: true }
    expect(returnsIn(first, jid)).toMatchObject([
      { tag: `salt/job/${jid}/ret/${web.id}`, time: minions[web.id].endedAt, data: { ...data, id: web.id } },
    ])

    await Promise.all([web.finish(jid), other.finish(jid)])
    expect(await stored(jid)).toHaveLength(2)
    expect(returnsIn(await feed({ cursor: first.cursor }), jid)).toMatchObject([{ data: { ...data, id: other.id } }])
  })

  it('is stored at once if the job is wider than the service defers', async () => {
    const jid = await claimedJob({ mostDeferredEvents: 102 })
    await web.finish(jid)
    expect(await stored(jid)).toMatchObject([{ data: { id: web.id } }])
  })

  it('is there for a reader that comes much later, and is stored at once after the first minute', async () => {
    const jid = await claimedJob()
    await web.finish(jid)
    await mother.outage(MINUTE + SECOND)
    await other.finish(jid)
    expect(await stored(jid)).toMatchObject([{ data: { id: other.id } }])
    await mother.outage(50 * MINUTE)
    expect(returnsIn(await feed({ since: 60 }), jid)).toEqual([])
    expect(returnsIn(await feed({ since: 3600 }), jid).map(({ data }) => data.id)).toEqual([web.id, other.id])
  })

  it('is not lost by a return that lands just after the reader has read the runs', async () => {
    const jid = await claimedJob()
    const { table } = mother.deps
    const getMany = async (keys) => {
      const found = await table.getMany(keys)
      if (keys[0].sk.endsWith(jid)) await web.finish(jid)
      return found
    }
    const racing = { ...mother.deps, table: Object.create(table, { getMany: { value: getMany } }) }
    const read = await readEvents(racing, tenant.caller, cursorAt(mother.now() - SECOND), 0)
    expect(returnsIn(read, jid)).toHaveLength(1)
  })

  it('keeps the cursor still until every job is caught up on, however slow that is', async () => {
    const start = cursorAt(mother.now())
    const jids = [await claimedJob(), await claimedJob()]
    for (const jid of jids) await web.finish(jid)
    const { table } = mother.deps
    let spent = 0
    const slowDelete = (key) => table.delete(key).then(() => (spent += 10 * SECOND))
    const slow = {
      ...mother.deps,
      now: () => mother.now() + spent,
      table: Object.create(table, { delete: { value: slowDelete } }),
    }
    expect(await readEvents(slow, tenant.caller, start, 0)).toEqual({ events: [], cursor: start, more: true })
    const read = await feed({ cursor: start })
    expect(jids.map((jid) => returnsIn(read, jid).length)).toEqual([1, 1])
  })
})

it('sends a wide job at its pace', async () => {
  const { job, slices } = await wideJob({}, { targetsPerSecond: 10 })
  expect(slices.map(({ from, delay }) => [from, delay])).toEqual([
    [0, 0],
    [100, 9],
  ])
  expect(job.sentBy - job.createdAt).toBeGreaterThanOrEqual(9 * SECOND)
})

it('keeps a cursor that is too long for a URL, for its own tenant alone', async () => {
  const job = { tenant: tenant.id, total: 100_000 }
  let state = 1
  const marks = new Uint8Array(job.total).map(() => {
    state = (state * 48_271) % 2_147_483_647
    return state % 3
  })
  const cursor = await writeCursor(mother.deps, job, marks)
  expect(cursor).toHaveLength(65)
  expect(Buffer.compare(await readCursor(mother.deps, job, cursor), marks)).toBe(0)
  await refusal(readCursor(mother.deps, { ...job, tenant: (await mother.tenant()).id }, cursor), 400, 'bad_cursor')
})

it('records a job that an earlier release stored and did not get to record', async () => {
  const { table } = mother.deps
  const quiet = { ...mother.deps, subscribers: [], queue: { send: async () => {} } }
  const made = await createJob(quiet, tenant.caller, NewJob.parse({ tgt: [old.id], tgtType: 'list', fun: 'test.ping' }))
  await table.delete(inboxKey(tenant.id, old.id, made.jid))
  const job = await table.replace({ ...made, audited: undefined })

  await jobTask({ ...mother.deps, now: () => mother.now() + 5 * SECOND }, job)
  await old.work()
  expect((await tenant.wait(job.jid)).verdict).toBe('succeeded')
  expect(await tenant.api.all('GET /v1/audit', { query: { search: job.jid } })).toMatchObject([{ action: 'job.run' }])
})
