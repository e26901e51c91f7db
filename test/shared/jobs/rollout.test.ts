import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { handleMessage } from '../../../functions/worker/handle.ts'
import { createJob } from '../../../shared/jobs/create.ts'
import { jobKey } from '../../../shared/jobs/job.ts'
import { sizeOf } from '../../../shared/jobs/rollout.ts'
import { NewJob } from '../../../shared/jobs/schemas.ts'
import { MINUTE, SECOND } from '../../../shared/time.ts'
import { atEveryWrite } from '../../support/faults.ts'
import { type Mother, startMother } from '../../support/mother.ts'

let mother: Mother
beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother.stop())

async function rollOut(rollout, ids = 'abcd') {
  const tenant = await mother.tenant()
  const minions = await Promise.all([...ids].map((id) => tenant.enrol(id)))
  await Promise.all(minions.map((minion) => minion.sync()))
  const { jid } = await tenant.start('*', 'state.apply', { rollout })
  const state = async () => Object.values(await tenant.statuses(jid)).join(' ')
  const run = (at: number, retcode = 0) => expect.poll(() => minions[at].work(() => ({ retcode }))).toHaveLength(1)
  return { tenant, minions, jid, state, run }
}

describe('a rollout', () => {
  it.each([
    [2, 10, 2],
    ['25%', 10, 2],
    ['1%', 10, 1],
    ['100%', 10, 10],
    [50, 10, 10],
  ])('takes %s of %i as %i', (share, total, size) => {
    expect(sizeOf(share, total)).toBe(size)
  })

  it('goes on with nobody watching', async () => {
    const { run, tenant, jid } = await rollOut({ batch: 1 })
    for (const at of [0, 1, 2, 3]) await run(at)
    await expect.poll(async () => (await mother.deps.table.get(jobKey(tenant.id, jid))).verdict).toBe('succeeded')
  })

  it('is never advanced twice by a repeated message', async () => {
    const { run, state, tenant, jid, minions } = await rollOut({ batch: '50%' })
    await run(1)
    const message = { type: 'task', key: jobKey(tenant.id, jid), now: true }
    await Promise.all(Array.from({ length: 6 }, () => handleMessage(mother.deps, message)))
    expect(await state()).toBe('pending succeeded pending waiting')
    expect(await minions[3].work()).toEqual([])
  })

  it('waits between runs', async () => {
    const { run, state } = await rollOut({ batch: 1, batchWait: 600 }, 'ab')
    await run(0)
    await mother.advance(8 * MINUTE)
    expect(await state()).toBe('succeeded waiting')
    await mother.advance(2 * MINUTE)
    await run(1)
  })

  it('stops past its failures, counting a lost run, and lists the rest as skipped', async () => {
    const { run, state, minions, tenant, jid } = await rollOut({ batch: 1, maxFailures: 1 })
    await run(0, 2)
    await expect.poll(async () => (await minions[1].sync()).jobs).toHaveLength(1)
    await mother.advance(2 * MINUTE)
    expect((await tenant.wait(jid)).verdict).toBe('failed')
    expect(await state()).toBe('failed lost skipped skipped')
    expect(await minions[2].work()).toEqual([])
  })

  it('passes over an unreachable minion', async () => {
    const { run, state } = await rollOut({ batch: 1, maxFailures: 0 }, 'ab')
    await mother.advance(MINUTE + SECOND)
    await run(1)
    expect(await state()).toBe('unreachable succeeded')
  })

  it.each([
    [0, 'succeeded pending pending pending'],
    [1, 'failed skipped skipped skipped'],
  ])('goes on from a canary that exits %i to: %s', async (retcode, after) => {
    const { run, state } = await rollOut({ canary: 1 })
    expect(await state()).toBe('pending waiting waiting waiting')
    await run(0, retcode)
    expect(await state()).toBe(after)
  })

  it('can be cancelled midway', async () => {
    const { state, minions, tenant, jid } = await rollOut({ batch: 2 })
    await minions[0].sync()
    await tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid } })
    await minions[0].finish(jid)
    expect((await tenant.wait(jid)).verdict).toBe('incomplete')
    expect(await state()).toBe('succeeded cancelled cancelled cancelled')
  })
})

it('a job whose request dies between any two writes runs once, and is audited once, after a retry', async () => {
  const tenant = await mother.tenant()
  const web = await tenant.enrol('web1')
  const request = NewJob.parse({ tgt: '*', fun: 'cmd.run' })
  const crashes = await atEveryWrite(mother.deps, async (dying, writes) => {
    await createJob(dying, tenant.caller, request, `try ${writes}`).catch(() => {})
    const { jid } = await createJob(mother.deps, tenant.caller, request, `try ${writes}`)
    await mother.advance(6 * SECOND)
    await expect.poll(async () => (await web.work()).map((job) => job.jid)).toEqual([jid])
    await expect.poll(() => tenant.api.all('GET /v1/audit', { query: { action: 'job.run' } })).toHaveLength(writes + 1)
  })
  expect(crashes).toBeGreaterThanOrEqual(3)
  expect(web.started).toHaveLength(crashes + 1)
})
