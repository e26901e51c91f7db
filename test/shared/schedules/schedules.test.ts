import { afterAll, beforeAll, expect, it, vi } from 'vitest'
import { scheduleKey } from '../../../shared/schedules/schedule.ts'
import { scheduleTask } from '../../../shared/schedules/task.ts'
import { DAY, HOUR, MINUTE } from '../../../shared/time.ts'
import { alertsOf, receiver, soon } from '../../support/alerts.ts'
import { atEveryWrite } from '../../support/faults.ts'
import { refusal, startMother } from '../../support/mother.ts'
import { letRead, push } from '../releases/support.ts'

let mother
/** While set, the service's own worker finds no schedule, so that a test can play the workers. */
let byHand = false

beforeAll(async () => {
  const wrap = (deps) => {
    const get = (key) => (byHand && key.pk.includes('#schedules#') ? undefined : deps.table.get(key))
    return { ...deps, table: Object.assign(Object.create(deps.table), { get }), realTable: deps.table }
  }
  mother = await startMother({ settings: { allowPrivateWebhooks: true }, wrap })
})
afterAll(() => mother.stop())

/** A job is stored a moment before it is in the minion's inbox. */
const worked = (minion, answer?) => vi.waitUntil(async () => (await minion.work(answer))[0]?.jid, 10_000)

const params = { name: 'nightly' }
/** Daily, and first in about twelve hours. */
const daily = () => `0 ${(new Date(mother.now()).getUTCHours() + 12) % 24} * * *`

async function fleet() {
  const tenant = await mother.tenant()
  const { api } = tenant
  const minion = await tenant.enrol('web1', { category: 'production' })
  const stored = () => mother.deps.realTable.get(scheduleKey(tenant.id, 'nightly'))
  const settled = () => soon(mother, async () => expect((await stored()).due.at).toBeGreaterThan(mother.now()))
  return {
    tenant,
    minion,
    stored,
    set: (job = {}, as = api, more = {}) =>
      as.call('PUT /v1/schedules/{name}', {
        params,
        body: { cron: daily(), job: { tgt: 'web*', fun: 'test.ping', queueFor: 3600, ...job }, ...more },
      }),
    show: (as = api) => as.call('GET /v1/schedules/{name}', { params }),
    change: (body, as = api) => as.call('PATCH /v1/schedules/{name}', { params, body }),
    run: (as = api, key?) =>
      as.call('POST /v1/schedules/{name}/run', { params, headers: key && { 'idempotency-key': key } }),
    jobs: () => api.all('GET /v1/jobs'),
    /** Moves the clock on, and waits until the schedule has been looked at. */
    after: (ms) => mother.advance(ms).then(settled),
    alerts: (kind, ...expected) =>
      soon(mother, async () => expect(await alertsOf(tenant, { kind, status: 'all' })).toMatchObject(expected)),
  }
}

it('makes an ordinary job at each turn, on the minions that match by then', async () => {
  const { tenant, minion, set, show, jobs, after } = await fleet()
  const { nextAt, matches } = await set({ rollout: { batch: 5 } })
  expect(matches).toBe(1)
  await after(Date.parse(nextAt) - mother.now() - 2 * MINUTE)
  expect(await jobs()).toEqual([])

  await after(2 * MINUTE)
  const jid = await worked(minion)
  await tenant.wait(jid)
  expect((await show()).turns).toMatchObject([{ jid, dueAt: nextAt, outcome: 'succeeded' }])

  await tenant.enrol('web2')
  await after(DAY)
  const ordinary = { user: 'admin', metadata: { schedule: 'nightly' }, rollout: { batch: 5 }, queueFor: 3600 }
  expect(await jobs()).toMatchObject([{ total: 2, ...ordinary }, { total: 1 }])
})

it('makes up one turn for an outage, and none for a pause', async () => {
  const { tenant, minion, set, show, change, jobs, after } = await fleet()
  await set()
  await mother.outage(5 * DAY)
  await after(0)
  await tenant.wait(await worked(minion))
  await after(HOUR)
  expect(await jobs()).toHaveLength(1)

  await change({ paused: true })
  expect(await set({ arg: ['edited'] })).toMatchObject({ status: 'paused', nextAt: null })
  await after(3 * DAY)
  await change({ paused: false })
  await after(HOUR)
  expect(await jobs()).toHaveLength(1)
  expect(Date.parse((await show()).nextAt)).toBeGreaterThan(mother.now())
})

it('holds a turn back while the last runs, raises an alert after an hour, and then takes one', async () => {
  const { tenant, minion, set, change, run, jobs, after, alerts } = await fleet()
  // A minute that ended by itself before the jump would make one turn more.
  await mother.advance(MINUTE - (mother.now() % MINUTE))
  await set({ queueFor: 60 }, undefined, { cron: '* * * * *' })
  await after(MINUTE)
  const { jid } = await vi.waitUntil(async () => (await minion.sync()).jobs[0], 10_000)
  await refusal(run(), 409, 'schedule_running')
  for (let minutes = 0; minutes < 63; minutes++) {
    await minion.sync()
    await after(MINUTE)
  }
  expect(await jobs()).toHaveLength(1)
  await alerts('schedule.stopped', { minion: 'schedule:nightly', summary: expect.stringContaining(jid) })

  await minion.finish(jid)
  await tenant.wait(jid)
  await after(20_000)
  await alerts('schedule.stopped', { status: 'resolved' })
  await change({ paused: true })
  expect(await jobs()).toHaveLength(2)
})

it('makes one job of a turn, wherever the worker dies and however many take it', async () => {
  const { tenant, minion, set, stored, jobs, change } = await fleet()
  await set()
  byHand = true
  try {
    const deaths = await atEveryWrite(mother.deps, async (dying, writes) => {
      await mother.advance(DAY)
      const due = await stored()
      await scheduleTask(dying, due).catch(() => {})
      await Promise.all([due, due, await stored()].map((copy) => scheduleTask(mother.deps, copy)))
      const all = await jobs()
      expect(all).toHaveLength(writes + 1)
      await soon(mother, async () => expect(await minion.work()).toHaveLength(1))
      await tenant.wait(all[0].jid)
    })
    expect(deaths).toBeGreaterThan(1)

    await mother.advance(DAY)
    const due = await stored()
    await mother.deps.table.replace({ ...due, paused: true })
    await scheduleTask(mother.deps, due)
    expect(await jobs()).toHaveLength(deaths + 1)
  } finally {
    byHand = false
  }
  await change({ paused: true })
})

it("runs with its setter's scope, and stops with an alert once that key is revoked", async () => {
  const { tenant, set, show, run, jobs, after, alerts } = await fleet()
  const hook = await receiver(tenant, { events: ['schedule.*'] })
  await tenant.enrol('web2', { category: 'staging' })
  const narrow = await tenant.keyWith({ role: 'run', categories: ['production'], functions: ['test.*'] })
  await refusal(set({ fun: 'cmd.run' }, narrow), 403)
  await refusal(set({ tgt: 'web2' }, narrow), 403)
  await set({}, narrow)
  const { jid } = await run()
  expect(Object.keys(await tenant.statuses(jid))).toEqual(['web1'])
  await tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid }, body: {} })

  await tenant.api.call('DELETE /v1/apikeys/{id}', { params: { id: narrow.id } })
  expect(await show()).toMatchObject({ status: 'stopped', nextAt: null })
  await refusal(run(), 409, 'schedule_stopped')
  await after(DAY)
  expect(await jobs()).toHaveLength(1)
  await alerts('schedule.stopped', { status: 'open', summary: expect.stringContaining('is revoked or expired') })
  await soon(mother, () => expect(hook.events()).toMatchObject([{ type: 'schedule.stopped' }]))
  const { alerts: counted } = await tenant.api.call('GET /v1/overview')
  expect(counted['schedule.stopped']).toEqual({ count: 1, ids: ['schedule:nightly'] })

  const [{ id }] = await alertsOf(tenant, { kind: 'schedule.stopped' })
  const act = (action) => tenant.api.call('PATCH /v1/alerts/{id}', { params: { id }, body: { action } })
  await refusal(act('mute'), 422)
  expect((await act('acknowledge')).status).toBe('acknowledged')
  expect(await set()).toMatchObject({ status: 'active', setBy: 'admin' })
  await alerts('schedule.stopped', { status: 'resolved' })
})

it('lets no key use, change or read more through a schedule than it could by itself', async () => {
  const { tenant, set, show, change, run } = await fleet()
  await set({ fun: 'cmd.run', arg: ['backup --to vault'], kwarg: { password: 'hunter2' } })
  const operator = await tenant.keyWith({ role: 'run' })
  const remove = (as) => as.call('DELETE /v1/schedules/{name}', { params })
  for (const act of [run, remove, (as) => change({ paused: true }, as), (as) => set({}, as)])
    await refusal(act(operator), 403)
  expect((await show(operator)).job).toMatchObject({ arg: ['backup --to vault'], kwarg: { password: '**********' } })
  expect((await show(await tenant.keyWith({ role: 'read' }))).job).toMatchObject({ arg: [], withheld: true })
  for (const limit of [{ categories: ['production'] }, { functions: ['test.*'] }]) {
    const limited = await tenant.keyWith({ role: 'admin', ...limit })
    expect(await limited.all('GET /v1/schedules')).toEqual([])
    await refusal(run(limited), 404)
    await refusal(set({}, limited), 403)
  }
  expect(JSON.stringify(await tenant.api.all('GET /v1/audit'))).not.toContain('hunter2')
  await remove(tenant.api)
})

it('raises an alert for a turn that matches nothing or fails, and ends it with the next that does not', async () => {
  const { tenant, set, show, after, alerts } = await fleet()
  expect((await set({ tgt: 'db*' })).matches).toBe(0)
  await after(DAY)
  expect((await show()).turns).toMatchObject([{ outcome: 'refused', jid: null }])
  await alerts('schedule.stopped', { status: 'open', summary: expect.stringContaining('no minions matched') })

  const db = await tenant.enrol('db1')
  await after(DAY)
  const jid = await worked(db, () => ({ retcode: 1 }))
  await tenant.wait(jid)
  await after(MINUTE)
  await alerts('schedule.stopped', { status: 'resolved' })
  await alerts('schedule.failing', { status: 'open', detail: { jid } })

  await after(DAY)
  await tenant.wait(await worked(db))
  await after(MINUTE)
  await alerts('schedule.failing', { status: 'resolved' })
})

it('refuses what could never work, and keeps the schedule as it was', async () => {
  const { set, show, change } = await fleet()
  const before = await set()
  await refusal(set({ tgt: 'web* and', tgtType: 'compound' }), 400)
  await refusal(set({ queueFor: 2 * 86_400 }), 422, 'queue_too_long')
  await refusal(change({ cron: '*/5 * * * *' }), 422, 'queue_too_long')
  await refusal(change({ timezone: 'CST' }), 422, 'bad_timezone')
  await refusal(set({ arg: ['x'.repeat(20_000)] }), 413)
  await refusal(set({}, undefined, { job: undefined }), 400)
  await refusal(set({ arg: [1] }, undefined, { ifVersion: 7 }), 412)
  expect(before).toMatchObject(await show())
  await change({ paused: true })
})

it('names the states that drifted, but no command line', async () => {
  const { tenant, minion, set, run, change, alerts } = await fleet()
  await set({ fun: 'state.apply', kwarg: { test: true } })
  expect(await run(undefined, 'again')).toEqual(await run(undefined, 'again'))
  const state = (result, __run_num__) => ({ result, changes: {}, __run_num__ })
  await minion.work(() => ({
    return: {
      'pkg_|-nginx_|-nginx_|-installed': state(true, 0),
      'file_|-motd_|-/etc/motd_|-managed': state(null, 1),
      'cmd_|-login -p hunter2_|-login -p hunter2_|-run': state(null, 2),
    },
    states: { highstate: true, test: true, succeeded: 3, changed: 2, failed: 0 },
  }))
  const summary = expect.stringMatching(/^a test highstate found changes to make: file.managed motd, cmd.run$/)
  await alerts('minion.drifted', { summary, detail: { states: ['file.managed motd', 'cmd.run'] } })
  expect(JSON.stringify(await alertsOf(tenant))).not.toContain('hunter2')
  await change({ paused: true })
})

it('sets, runs, pauses and deletes schedules from the command line, one of them an orchestration', async () => {
  const { tenant, minion, show, after } = await fleet()
  const cli = async (line: string, code = 0) => {
    const ran = await tenant.cli(['schedule', ...line.split(' ').map((word) => word.replaceAll('~', ' '))])
    expect(ran.code, ran.stderr).toBe(code)
    return ran.stdout + ran.stderr
  }
  const set = await cli('set echo --cron 30~2~1~1~* --timezone Europe/Berlin -b 25% -L web1 test.echo hello n=1')
  expect(set).toMatch(/30 2 1 1 \* \(Europe\/Berlin\).*web1 \(list\).*test.echo 'hello' n=1.*batch=25%/s)
  const running = cli('run echo')
  await soon(mother, async () => expect(await minion.work(() => ({ return: 'hello' }))).toHaveLength(1))
  expect(await running).toMatch(/web1:\s+hello/)
  expect(await cli('pause echo')).toContain('Paused echo.\n')
  expect(await cli('list')).toMatch(/echo .* paused .*succeeded/)
  await cli('delete echo --yes')

  const sls = "greet:\n  salt.function:\n    - name: test.echo\n    - tgt: web1\n    - arg: [{{ pillar['word'] }}]\n"
  await push(tenant.api, { 'orch/greet.sls': sls })
  const cron = daily().replaceAll(' ', '~')
  expect(await cli(`set nightly --cron ${cron} --orchestrate orch.greet -b 1`, 64)).toContain('leave out those flags')
  await cli(`set nightly --cron ${cron} --orchestrate orch.greet pillar={word:~hi}`)
  await after(DAY)
  await soon(mother, async () => expect(await minion.work()).toMatchObject([{ fun: 'test.echo', arg: ['hi'] }]))
  await soon(mother, async () =>
    expect((await show()).turns).toMatchObject([{ kind: 'orchestration', outcome: 'succeeded' }]),
  )
})

it("lends its setter's rights to no narrower key that pushes its orchestration", async () => {
  const { tenant, set, run } = await fleet()
  await letRead(tenant, 'staging', 'staging')
  const stage = await tenant.enrol('stage1', { category: 'staging' })
  const orchestration = { sls: ['flow'], saltenv: 'staging' }
  const pipeline = await tenant.keyWith({ role: 'run', categories: ['staging'] })
  const files = {
    'flow.sls': 'inner: {salt.runner: [name: state.orch, mods: inner]}',
    'inner/init.sls': "test.ping: {salt.function: [tgt: '*']}\nkey.delete: {salt.wheel: [match: stage1]}",
  }
  await push(pipeline, files, { environment: 'staging' })
  await refusal(set({}, tenant.api, { job: undefined, orchestration: { ...orchestration, sls: ['flo'] } }), 422)
  await set({}, tenant.api, { job: undefined, orchestration })
  const { jid } = await run()
  await worked(stage)
  const ended = await tenant.api.call('GET /v1/orchestrations/{jid}', { params: { jid }, query: { wait: 20 } })
  expect(ended.verdict).toBe('failed')
  expect(await tenant.api.all('GET /v1/jobs')).toMatchObject([{ total: 1 }])
  const [inner] = await tenant.api.all('GET /v1/orchestrations')
  expect(inner.error.message).toMatch(/needs the admin role.*also to push/)
})
