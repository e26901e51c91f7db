import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { jobKey } from '../../../shared/jobs/job.ts'
import { Table } from '../../../shared/platform/table.ts'
import { type Mother, startMother } from '../../support/mother.ts'

const STORE_CALLS = ['get', 'query', 'write', 'writeMany', 'add', 'commit']

/** A service that notes each call to its store, by the partitions that it names, and each message that it queues. */
async function countingMother(change = {}) {
  const noted = { calls: [], queued: [], onRing: () => {} }
  const partitionsOf = (argument) =>
    [argument].flat().map((each) => (each.row?.pk ?? each.pk ?? each).split('#').at(-2))
  const wrap = (deps) => {
    const { store } = deps.table
    const counted = STORE_CALLS.map((method) => {
      const value = (first, ...rest) => {
        noted.calls.push(`${method} ${partitionsOf(first).join(' ')}`)
        return store[method](first, ...rest)
      }
      return [method, { value }]
    })
    return {
      ...deps,
      table: new Table(Object.create(store, Object.fromEntries(counted)), deps.now),
      queue: { send: (messages, delay) => noted.queued.push(...messages) && deps.queue.send(messages, delay) },
      broker: { ...deps.broker, ring: async (...args) => noted.onRing(...args) },
      ...change,
    }
  }
  const mother: Mother = await startMother({ wrap, settings: { sweepSeconds: 3600 } })
  const tenant = await mother.tenant()
  const minion = await tenant.enrol('web1')
  await minion.broker()
  await minion.sync()
  const ping = (wait: number) =>
    tenant.api.call('POST /v1/jobs', { body: { tgt: 'web1', fun: 'test.ping' }, query: { wait } })
  const reset = async () => {
    // The enrolment's tasks must have ended.
    await expect.poll(() => noted.calls.splice(0), { interval: 200, timeout: 10_000 }).toEqual([])
    noted.queued.length = 0
  }
  return { mother, tenant, minion, noted, ping, reset }
}

describe('a ping whose caller waits', () => {
  let world: Awaited<ReturnType<typeof countingMother>>
  beforeAll(async () => {
    world = await countingMother()
  })
  afterAll(() => world.mother.stop())

  it('takes 14 table calls, and leaves nothing for the worker', async () => {
    const { noted, minion, ping, reset, mother, tenant } = world
    await reset()
    const worked = new Promise((resolve) => Object.assign(noted, { onRing: () => resolve(minion.work()) }))
    const { jid, verdict, minions } = await ping(20)
    await worked

    expect({ verdict, returned: minions.web1.return }).toEqual({ verdict: 'succeeded', returned: true })
    expect(noted.calls.toSorted()).toEqual(
      [
        ...['get tenant apikeys', 'get minions seen', 'query environments', 'add counters'],
        'commit jobs inbox audit events',
        ...['get replicas minions seen', 'query inbox', 'write runs'],
        ...['get replicas minions runs', 'write runs', 'write inbox', 'write events'],
        ...['query webhooks', 'write jobs'],
      ].toSorted(),
    )
    expect(noted.queued).toEqual([])
    expect((await mother.deps.table.get(jobKey(tenant.id, jid))).due).toBeUndefined()
  })

  it('queues its task if it stops waiting first', async () => {
    const { noted, ping, reset, minion, tenant } = world
    await reset()
    noted.onRing = () => {}
    const { jid, verdict } = await ping(0.05)
    expect(verdict).toBe('running')
    expect(noted.queued).toEqual([{ type: 'task', key: jobKey(tenant.id, jid) }])
    await minion.work()
  })
})

it('is seen to end with nothing to wake the caller, as on AWS', async () => {
  const { mother, minion, noted, ping } = await countingMother({ waker: undefined })
  const worked = new Promise((resolve) => Object.assign(noted, { onRing: () => resolve(minion.work()) }))
  expect((await ping(20)).verdict).toBe('succeeded')
  await worked
  await mother.stop()
})
