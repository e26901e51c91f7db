import { beforeAll, describe, expect, it } from 'vitest'
import { follow } from '../../../cli/run/results.ts'
import { refusal } from '../../support/mother.ts'
import { saltApi } from '../../support/salt-api.ts'
import { cancel, sharedMother, show, tag } from './support.ts'

const world = sharedMother()
const STATES = {
  'cmd_|-grant_|-mysql -pX_|-run': { __run_num__: 1, result: false, comment: 'X', changes: {} },
  'file_|-conf_|-/etc/app_|-managed': { __run_num__: 0, result: true, comment: 'X', changes: { diff: '+X' } },
}
let tenant
let web1
let dev1
let jid

beforeAll(async () => {
  const made = await world.fleet({ web1: { category: 'production' }, dev1: { category: 'staging' } })
  ;({ tenant, web1, dev1 } = made)
  jid = (await tenant.start('*', 'state.apply', { kwarg: { x: 'X' }, metadata: { note: 'X' } })).jid
  await web1.work(() => ({ retcode: 2, return: STATES, out: 'highstate' }))
  await dev1.work(() => ({ return: { mine: 1 } }))
})

describe('a read key', () => {
  it("sees each state's id and result, and is told that the rest is withheld", async () => {
    const reader = await tenant.keyWith({ role: 'read' })
    const waited = await reader.call('GET /v1/jobs/{jid}/wait', { params: { jid } })
    for (const job of [await show(reader, jid), waited]) {
      expect(job).toMatchObject({
        fun: 'state.apply',
        tgt: '*',
        verdict: 'failed',
        withheld: true,
        arg: ['[withheld]'],
      })
      expect(job.minions.web1).toMatchObject({ status: 'failed', retcode: 2, withheld: true, return: '[withheld]' })
      expect(job.minions.web1.states).toEqual([
        { id: 'conf', function: 'file.managed', result: true, changed: true },
        { id: 'grant', function: 'cmd.run', result: false, changed: false },
      ])
    }
  })

  it.each([
    ['state.single', 'user_|-X_|-X_|-present', '[withheld]'],
    ['state.high', 'user_|-X_|-ann_|-present', '[withheld]'],
    ['state.apply', 'cmd_|-mysql -pX_|-mysql -pX_|-run', '[withheld]'],
    ['state.apply', 'cmd_|-grant all_|-mysql -pX_|-run', 'grant all'],
    ['state.apply', 'cmd_|-ldconfig_|-ldconfig_|-run', 'ldconfig'],
  ])('is shown no id that is an argument or a command line: %s, %s', async (fun, state, id) => {
    const job = await tenant.start('web1', fun)
    await web1.work(() => ({ return: { [state]: { result: true, changes: {} } } }))
    const { minions } = await show(await tenant.keyWith({ role: 'read' }), job.jid)
    expect(minions.web1.states).toMatchObject([{ id, result: true }])
  })

  it('is told so by the CLI', async () => {
    const env = { MOTHER_KEY: (await tenant.keyWith({ role: 'read' })).key }
    const { stdout, stderr } = await tenant.cli(['job', 'show', jid], { env })
    expect(stdout).toContain('Function: state.apply [withheld]\n')
    expect(stdout).toContain('dev1:\n    [withheld]\n')
    expect(stdout).toMatch(/ID: conf - Function: file.managed - Result: Changed\n.*ID: grant .* Failed\n.*\[withheld]/)
    expect(stderr).toContain('--returns')
  })

  it('is told so by salt-api, which refuses what would need the returns', async () => {
    const api = saltApi(world.mother.url, (await tenant.keyWith({ role: 'read' })).key)
    const { Arguments, Result } = await api.runner('jobs.list_job', { jid })
    expect([Arguments, Result.dev1.return]).toEqual([['[withheld]'], '[withheld]'])
    expect(Object.values(Result.web1.return)).toMatchObject([
      { __id__: 'conf', result: true, comment: '[withheld]' },
      { __id__: 'grant', result: false, changes: {} },
    ])
    for (const more of [
      { fun: 'jobs.exit_success', jid },
      { fun: 'jobs.list_jobs', search_metadata: { note: 'X' } },
    ]) {
      expect((await api.send('/', { client: 'runner', ...more })).status).toBe(401)
    }
  })
})

it('shows a key that is limited to a category its own part of a wider job, and lets it do no more', async () => {
  const staging = await tenant.keyWith({ role: 'run', categories: ['staging'] })
  const part = { jid, partial: true, withheld: true, tgt: ['dev1'], total: 1, verdict: 'succeeded' }
  const job = await show(staging, jid)
  expect(job).toMatchObject({ ...part, minions: { dev1: { return: { mine: 1 } } } })
  expect([job.counts, Object.keys(job.minions)]).toEqual([{ succeeded: 1 }, ['dev1']])
  expect(await staging.all('GET /v1/jobs', { query: { minion: 'dev1' } })).toMatchObject([part])
  expect(await staging.all('GET /v1/jobs', { query: { minion: 'web1' } })).toEqual([])

  await refusal(cancel(staging, jid), 403)
  for (const route of ['GET /v1/jobs/{jid}/wait', 'GET /v1/jobs/{jid}/request', 'POST /v1/jobs/{jid}/retry']) {
    await refusal(staging.call(route, { params: { jid } }), 403)
  }
  await tenant.api.call('PUT /v1/categories/{name}', { params: { name: 'spare' }, body: {} })
  await refusal(show(await tenant.keyWith({ role: 'run', categories: ['spare'] }), jid), 404)
})

it('keeps the cheaper wait for small jobs whose returns the key may read, and follows any job all the same', async () => {
  const { jid } = await tenant.start('web1', 'lab.small')
  await web1.work(() => ({ return: 'done' }))
  const reader = await tenant.keyWith({ role: 'read' })
  const followed = async (api) => {
    const routes = []
    const noting = { call: (route, request) => routes.push(route) && api.call(route, request) }
    let run
    for await (const { runs } of follow(noting, jid, { total: 1 })) run = runs.get('web1') ?? run
    return { routes, run }
  }
  const small = 'GET /v1/small-jobs/{jid}/wait'
  expect(await followed(tenant.api)).toMatchObject({ routes: [small], run: { return: 'done' } })
  expect(await followed(reader)).toMatchObject({ routes: [small, 'GET /v1/jobs/{jid}/wait'], run: { withheld: true } })

  const tgt = ['web1', ...Array.from({ length: 10 }, (_, at) => `absent${at}`)]
  const wide = await tenant.api.call('POST /v1/jobs', { body: { tgt, tgtType: 'list', fun: 'lab.wide' } })
  await web1.work()
  await refusal(tenant.api.call(small, { params: { jid: wide.jid } }), 409, 'job_not_small')
})

it("spreads a small job's large returns over several answers", async () => {
  const { jid } = await tenant.api.call('POST /v1/jobs', {
    body: { tgt: 'web1,dev1', tgtType: 'list', fun: 'lab.big' },
  })
  for (const minion of [web1, dev1]) await minion.work(() => ({ return: 'x'.repeat(600_000) }))
  const answers = []
  for await (const { runs } of follow(tenant.api, jid, { total: 2 }))
    answers.push([...runs.values()].map((run) => run.return.length))
  expect(answers).toEqual([[600_000], [600_000]])
})

it('gives programs plain JSON, and the outputters exact values', async () => {
  const pairs = [
    [443, tag('float', '2.0')],
    [80, tag('bytes', btoa('hi'))],
  ]
  const { jid } = await tenant.start('web1', 'lab.ports')
  await web1.work(() => ({ return: tag('dict', pairs) }))
  const plain = { 443: 2, 80: tag('bytes', btoa('hi')) }
  expect((await show(tenant.api, jid)).minions.web1.return).toEqual(plain)
  expect((await show(tenant.api, jid, { tags: 'all' })).minions.web1.return).toEqual(tag('dict', pairs))
  const wait = async (...flags) => (await tenant.cli(['job', 'wait', jid, ...flags])).stdout
  expect(JSON.parse(await wait('--json')).minions.web1.return).toEqual(plain)
  expect(await wait('--out=json', '--out-indent=-1')).toBe('{"web1": {"443": 2.0, "80": "hi"}}\n')
})
