import { afterAll, expect, it } from 'vitest'
import { planMarkdown } from '../../../cli/ships/markdown.ts'
import { planText } from '../../../cli/ships/text.ts'
import { releaseKey } from '../../../shared/releases/releases.ts'
import { DAY } from '../../../shared/time.ts'
import { refusal, startMother } from '../../support/mother.ts'
import { letRead, push } from '../releases/support.ts'
import { draft, planned, Server, until } from './support.ts'

const mother = await startMother()
afterAll(() => mother.stop())

async function fleet(...ids: string[]) {
  const tenant = await mother.tenant()
  const servers = await Promise.all(ids.map((id) => Server.enrol(tenant, id)))
  const current = await push(tenant.api, { version: 'v1' })
  for (const server of servers) server.version = 'v1'
  return { tenant, api: tenant.api, servers, current }
}
const pillarOf = (text: string) => ({ 'top.sls': "base: {'*': [a]}", 'a.sls': text })
const answering = (server, states) => async (job) => {
  const { pillar } = await server.read(job.pin)
  return { return: states(pillar) }
}

it('groups minions that agree, and moves no pointer, conformity or pillar target', async () => {
  const { tenant, api, servers, current } = await fleet('a', 'b', 'c')
  servers[2].version = 'v2'
  await servers[0].read()
  const plan = await planned(tenant, servers, 'v2', { pillar: pillarOf('role: drafted') })

  expect(plan).toMatchObject({ verdict: 'succeeded', previous: current, counts: { changed: 2, unchanged: 1 } })
  expect(plan.groups.map(({ minions, states }) => [minions, states[0]?.detail])).toEqual([
    [['a', 'b'], '@@ -1 +1 @@\n-v1\n+v2'],
    [['c'], undefined],
  ])
  expect((await api.all('GET /v1/releases')).map(({ id }) => id)).toEqual([current])
  await refusal(tenant.start('role:drafted', 'test.ping', { tgtType: 'pillar' }), 422, 'no_match')
  expect((await api.all('GET /v1/minions')).map(({ conformity }) => conformity)).toEqual([null, null, null])
  expect((await servers[0].read()).version).toBe('v1')
})

it('masks stored and named secrets, with their former values, for a key that may only push', async () => {
  const { tenant, api, servers } = await fleet('a', 'b')
  for (const [at, server] of servers.entries()) {
    await api.call('PUT /v1/pillar/values', {
      body: { scope: `minion:${server.id}`, key: 'dsn', value: `own'value-${at}` },
    })
    server.instead = answering(server, ({ dsn, db }) => ({
      [`cmd_|-login_|-mysql -p${dsn}_|-run`]: {
        result: null,
        comment: `would run ${btoa(dsn)} ${db.password}`,
        changes: {},
      },
      'file_|-conf_|-/etc/conf_|-managed': {
        result: null,
        changes: { diff: `@@ -1 +1 @@\n-x former-value\n+x ${dsn.replace("'", "\\'")}\n host ${db.host}\n` },
      },
    }))
  }
  const pusher = await tenant.keyWith({ role: 'run', functions: ['release.push'] })
  const pillar = pillarOf('db: {password: in-the-file, host: db.example}')
  const plan = await planned({ api: pusher }, servers, 'v2', { pillar })

  expect(plan.groups.map(({ minions }) => minions)).toEqual([['a', 'b']])
  for (const text of [JSON.stringify(plan), planText(plan), planMarkdown(plan)]) {
    expect(text).toContain('db.example')
    expect(text).not.toMatch(/value-|former-value|in-the-file|b3duJ3Zh/)
  }
  await refusal(pusher.call('GET /v1/jobs/{jid}', { params: { jid: plan.id } }), 404)
  const reader = await tenant.keyWith({ role: 'read' })
  expect(await reader.call('GET /v1/plans/{id}', { params: { id: plan.id } })).toMatchObject({
    withheld: true,
    groups: [],
  })
})

it('says first what grants access, and keeps a minion from breaking out of its Markdown', async () => {
  const { tenant, servers } = await fleet('a')
  servers[0].instead = answering(servers[0], () => ({
    'file_|-page_|-/page_|-managed': { result: null, changes: { diff: '+```\n+# @all\n' }, __run_num__: 0 },
    'test_|-ann_|-Grants access: ann gets sudo_|-nop': { result: null, changes: {}, __run_num__: 1 },
    'test_|-bob_|-Grants access: bob has sudo already_|-nop': { result: true, changes: {}, __run_num__: 2 },
  }))
  const plan = await planned(tenant, servers, 'v2')
  expect(planText(plan)).toMatch(/^This grants access:\n {2}ann gets sudo, on a\n\n/)
  expect(planMarkdown(plan)).toMatch(/\n````text\n.*\n +\+```\n +\+# @all\n.*\n````\n/)
})

it('holds a draft to the checks and the rights of a push', async () => {
  const { tenant, api, current } = await fleet('a')
  const start = (client, body) => client.call('POST /v1/plans', { body: { environment: 'base', ...body } })
  await refusal(start(api, { release: await draft(api, 'v2', { pillar: pillarOf('#!py\na: 1') }) }), 422, 'bad_pillar')
  const other = await tenant.keyWith({ role: 'run' })
  await refusal(start(other, { release: await draft(api, 'v3') }), 404, 'release_unknown')
  const narrow = await tenant.keyWith({ name: 'narrow', role: 'run', functions: ['state.apply'] })
  await refusal(start(narrow, { release: current }), 403)
  await refusal(start(api, { release: current, apply: true }), 400)
  await refusal(start(api, { release: current, target: { tgt: ['a', 'typo'], tgtType: 'list' } }), 422, 'no_match')
  await refusal(start(api, { release: current, environment: 'production' }), 409, 'no_readers')
  expect(await api.all('GET /v1/jobs')).toEqual([])
})

it('leaves out a minion whose highstate does not read the environment, and says so', async () => {
  const { tenant, servers } = await fleet('a')
  await letRead(tenant, 'mixed', 'live', 'base')
  await tenant.enrol('b', { category: 'mixed' })
  expect(await planned(tenant, servers, 'v2')).toMatchObject({
    total: 1,
    warnings: [expect.stringContaining('1 minion is left out')],
  })
})

it('applies a draft to its target alone, checks it, and sets no conformity', async () => {
  const { tenant, api, servers } = await fleet('a', 'b')
  const plan = await planned(tenant, servers, '502', { apply: true, target: { tgt: 'b' } })
  expect(servers.map(({ log }) => log)).toEqual([[], ['apply 502', 'check']])
  expect(plan).toMatchObject({ verdict: 'failed', groups: [{ errors: ['check site failed: answered 502'] }] })
  expect((await api.all('GET /v1/minions')).map(({ conformity }) => conformity)).toEqual([null, null])
  await refusal(api.call('POST /v1/ships', { body: { plan: plan.id, force: true } }), 409, 'plan_not_shippable')
})

it("shows no check's output if the minion's secrets are not known", async () => {
  const { tenant, servers, current } = await fleet('a')
  servers[0].instead = ({ fun }) =>
    fun === 'mother.checks'
      ? { retcode: 1, return: { ok: false, checks: { site: { ok: false, reason: 'exited with 1', output: 'hush' } } } }
      : { return: {}, releases: { base: current } }
  const plan = await planned(tenant, servers, 'v1', { apply: true, target: { tgt: 'a' } })
  expect(plan.groups[0].errors).toEqual(['check site failed: exited with 1'])
})

it("takes a draft's modules off the minions again", async () => {
  const { tenant, servers } = await fleet('a')
  await planned(tenant, servers, 'v2', { files: { '_modules/x.py': 'pass' } })
  await servers[0].work()
  expect(servers[0].log).toEqual(['saltutil.sync_all'])
})

it('is incomplete while a minion is away, and its draft is collected', async () => {
  const { tenant, api, servers } = await fleet('a', 'b')
  const release = await draft(api, 'v2')
  const { id } = await api.call('POST /v1/plans', { body: { environment: 'base', release } })
  await servers[0].work()
  await mother.advance(61_000)
  expect(await until(tenant, [], 'plans', id)).toMatchObject({
    verdict: 'incomplete',
    counts: { changed: 1, absent: 1 },
  })
  await mother.advance(3 * DAY)
  await expect.poll(() => mother.deps.table.get(releaseKey(tenant.id, release))).toBeUndefined()
})
