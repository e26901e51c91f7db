/** Plants a marker in each place where a secret can be, and looks for it on every route, as each kind of caller. */
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { waitUrl } from '../../../functions/api/salt-api/continuation.ts'
import { authenticate } from '../../../shared/access/authenticate.ts'
import { shardsOf } from '../../../shared/platform/layout.ts'
import { MASTER_FUNCTIONS } from '../../../shared/workflows/runners/functions.ts'
import { receiver, soon } from '../../support/alerts.ts'
import { startMother } from '../../support/mother.ts'
import { saltApi } from '../../support/salt-api.ts'
import { guarded, seedWorld, table } from './route-table.ts'

const marker = (kind: string) => `marker${kind}9f`
const MARKERS = /marker([a-z]+)9f/g
const foundIn = (text: string): string[] => [...new Set([...text.matchAll(MARKERS)].map(([, kind]) => kind))].sort()

const OF_JOBS = ['argument', 'comment', 'diff', 'metadata', 'name', 'return', 'scheduled']
const OF_EVENTS = ['beacon', 'event', 'hook']

const STATE = { result: false, comment: marker('comment'), changes: { diff: marker('diff') }, name: marker('name') }
const FAILED_HIGHSTATE = {
  retcode: 2,
  return: { [`cmd_|-grant_|-${marker('name')}_|-run`]: STATE },
  states: { highstate: true, test: false, succeeded: 0, changed: 1, failed: 1 },
}

let mother
let tenant
let web1
let stage1
let send
let jids

beforeAll(async () => {
  mother = await startMother({ quiet: true, settings: { allowPrivateWebhooks: true } })
  tenant = await mother.tenant('victim')
  web1 = await tenant.enrol('web1', { category: 'production' })
  stage1 = await tenant.enrol('stage1', { category: 'staging' })
  const work = () => Promise.all([web1.work(), stage1.work()])
  ;({ send } = await seedWorld({ mother, victim: tenant, minion: web1, SECRET: 'seeded' }, work))
  jids = await plant()
})
afterAll(() => mother.stop())

/** The pillar's marker is also the value of the targets. No argument has a form that the mask knows. */
async function plant() {
  const { api } = tenant
  const secret = marker('pillar')
  await api.call('PUT /v1/pillar/values', { body: { scope: 'category:production', key: 'db:word', value: secret } })
  await web1.call('POST', 'pillar', { pin: (await web1.call('POST', 'files', { have: [] })).pin })
  await api.call('PUT /v1/nodegroups/{name}', {
    params: { name: 'web' },
    body: { definition: `I@db:word:${marker('group')} or web*` },
  })

  const call = { arg: [`mysql -p${marker('argument')}`], metadata: { note: marker('metadata') } }
  const jobs = [
    await tenant.start(`db:word:${secret}`, 'cmd.run', { tgtType: 'pillar', ...call }),
    await tenant.start(`stage1 or J@db:word:${secret}`, 'state.apply', { tgtType: 'compound', kwarg: { x: call.arg } }),
    await tenant.start('web1', 'state.single', { arg: ['user.present', marker('argument')] }),
  ]
  await stage1.work()
  const results = {
    'state.apply': FAILED_HIGHSTATE,
    'state.single': { return: { [`user_|-${marker('argument')}_|-${marker('argument')}_|-present`]: STATE } },
  }
  await web1.work(({ fun }) => results[fun] ?? { retcode: 1, return: marker('return') })
  const own = { retcode: 0, success: true, jid: '20260131093000123456', origin: 'salt-call', fun: 'config.get' }
  await web1.call('POST', 'scheduled', { ...own, arg: [marker('scheduled')], return: marker('scheduled') })
  jobs.push((await api.all('GET /v1/jobs', { query: { key: 'mother:salt-call' } }))[0])
  for (const { jid } of jobs) await tenant.wait(jid)

  const events = [
    { tag: 'app/deployed', data: { word: marker('event') } },
    { tag: `salt/beacon/web1/log/${marker('beacon')}`, data: { line: marker('beacon') } },
    { tag: `salt/state_result/${jobs[1].jid}/web1/${marker('name')}`, data: { ret: STATE } },
    { tag: `salt/job/${jobs[1].jid}/prog/web1/0`, data: { ret: STATE } },
  ]
  await web1.call('POST', 'events', { events })
  await saltApi(mother.url, tenant.key).send('/hook/deploy', { word: marker('hook') })
  // These stay in `jobs.active`, and give a key that may only ping some events to hear.
  await tenant.start('web1', 'cmd.run', call)
  await tenant.start('stage1', 'test.ping')
  await Promise.all([web1.sync(), stage1.work()])
  return jobs.map(({ jid }) => jid)
}

/** The ways to call a route: for each planted job, and for each runner and wheel function. */
async function variantsOf({ name }, key) {
  if (/ \/(v1\/)?(jobs|small-jobs|fixes)\/\{jid\}/.test(name))
    return jids.map((jid) => ({ params: { jobs: jid, 'small-jobs': jid, fixes: jid } }))
  if (name === 'GET /v1/jobs') return [{}, { query: { minion: 'web1' } }, { query: { minion: 'stage1' } }]
  if (name.endsWith('/pillar') || name.endsWith('/pillar/values')) return [{}, { query: { reveal: false } }]
  if (name.endsWith(' /wait') && typeof key === 'string') {
    const caller = await authenticate(mother.deps, key)
    const call = { id: 'marked', format: 'application/json', session: true, hops: 1 }
    const urlOf = (jid) =>
      waitUrl(mother.deps, caller, '/', call, { items: [], rest: [], waiting: { jid, client: 'local' } })
    return Promise.all(jids.map(async (jid) => ({ query: { ticket: (await urlOf(jid)).split('=')[1] } })))
  }
  if (name !== 'POST /' && name !== 'POST /run') return [{}]
  return Object.entries(MASTER_FUNCTIONS).flatMap(([client, functions]) =>
    [...functions].flatMap(([fun, { parameters }]) =>
      (parameters?.shape.jid ? jids : [undefined]).map((jid) => ({
        body: { client, fun, jid, match: 'none', mods: '*' },
      })),
    ),
  )
}

/** By route, the kinds of marker that it showed. */
async function sweep(key, routes) {
  const shown = {}
  for (const route of routes) {
    const texts = []
    for (const own of await variantsOf(route, key)) {
      const { status, text } = await send(route, key, own)
      expect(status, `${route.name}: ${text}`).toBeLessThan(500)
      texts.push(text)
    }
    const found = foundIn(texts.join())
    if (found.length) shown[route.name] = found
  }
  return shown
}

const kindsIn = (shown): string[] => [...new Set(Object.values(shown).flat())].sort()
const keyOf = async (scope) => (await tenant.keyWith(scope)).key
const forKeys = guarded.filter(({ spec }) => !['minion', 'operator'].includes(spec.permission))
const reads = forKeys.filter(({ name }) => /^(GET|POST \/(run)?$)/.test(name) && !name.startsWith('GET /minions'))

it('finds each marker as an owner, and the value of a pillar target only where pillar is revealed', async () => {
  const shown = await sweep(tenant.key, reads)
  expect(kindsIn(shown)).toEqual([...OF_JOBS, ...OF_EVENTS, 'group', 'pillar'].sort())
  expect(
    Object.keys(shown)
      .filter((name) => shown[name].includes('pillar'))
      .sort(),
  ).toEqual(['GET /v1/minions/{id}/pillar', 'GET /v1/pillar/values', 'POST /', 'POST /run'])
})

it('finds those of jobs and events, and no pillar, as a read key made with --returns', async () => {
  const shown = await sweep(await keyOf({ role: 'read', returns: true }), reads)
  expect(kindsIn(shown)).toEqual([...OF_JOBS, ...OF_EVENTS].sort())
  for (const name of ['GET /v1/jobs/{jid}', 'GET /v1/jobs/{jid}/wait', 'GET /jobs/{jid}', 'POST /']) {
    expect(shown[name], name).toEqual(expect.arrayContaining(OF_JOBS))
  }
  expect(shown['GET /events']).toEqual(expect.arrayContaining([...OF_EVENTS, 'argument', 'diff', 'return']))
  expect(shown['GET /v1/events']).toEqual(expect.arrayContaining([...OF_EVENTS, 'argument']))
})

it('finds none in a webhook, or in the stored target of a job', async () => {
  const hook = await receiver(tenant)
  const { jid } = await tenant.start(`db:word:${marker('pillar')}`, 'state.apply', {
    tgtType: 'pillar',
    arg: [marker('argument')],
    metadata: { note: marker('metadata') },
  })
  await web1.work(() => ({ retcode: 1, return: marker('return') }))
  const web2 = await tenant.enrol('web2', { category: 'production' })
  await tenant.start('web2', 'state.apply')
  await web2.work(() => FAILED_HIGHSTATE)
  await soon(mother, () => {
    expect(JSON.stringify(hook.events('job.finished'))).toContain(jid)
    expect(JSON.stringify(hook.events('minion.failing'))).toContain('web2')
  })
  expect(foundIn(JSON.stringify(hook.requests))).toEqual([])
  await tenant.api.call('DELETE /v1/webhooks/{id}', { params: { id: hook.id } })

  const partitions = ['jobs', 'events', 'audit', 'notices'].flatMap((name) => shardsOf(tenant.id, name))
  const stored = foundIn(JSON.stringify(await mother.deps.table.all(partitions)))
  expect(stored).toContain('argument')
  expect(stored).not.toContain('pillar')
})

it.each([
  { role: 'read' },
  { role: 'read', categories: ['production'] },
  { role: 'read', returns: true, categories: ['staging'] },
  { role: 'read', returns: true, functions: ['test.*'] },
  { role: 'run', functions: ['test.*'] },
  { role: 'admin', categories: ['staging'] },
])('finds none on any route as %j', async (scope) => {
  const key = await keyOf(scope)
  expect(await sweep(key, forKeys)).toEqual({})
  // A key that the sweep had revoked or ended would have found nothing either.
  expect(await mother.client(key).call('GET /v1/me')).toMatchObject(scope)
})

it('finds none with no credential', async () => {
  // The library's and the console's files have paths of their own, and are the same for every tenant.
  const routes = table.filter(({ name }) => !/^GET \/(library|console)\//.test(name))
  expect(await sweep(undefined, routes)).toEqual({})
})

it('finds none as another minion, and the pillar as its own', async () => {
  const routes = guarded.filter(({ spec }) => spec.permission === 'minion')
  expect(await sweep(stage1, routes)).toEqual({})
  expect((await sweep(web1, routes))['POST /minion/v1/pillar']).toContain('pillar')
})

it('finds none in what the service logs when requests that carry them fail', async () => {
  const { jid } = await tenant.start('web1', 'test.ping')
  await web1.sync()
  const target = { tgt: `db:word:${marker('pillar')}`, fun: 'cmd.run', arg: [marker('argument')] }
  const salt = saltApi(mother.url, tenant.key)
  const requests = {
    job: () => tenant.start(target.tgt, target.fun, { tgtType: 'pillar', arg: target.arg }),
    saltJob: () => salt.call({ client: 'local_async', tgt_type: 'pillar', ...target }),
    pillar: () =>
      tenant.api.call('PUT /v1/pillar/values', { body: { scope: 'tenant', key: 'a', value: marker('pillar') } }),
    return: () => web1.call('PUT', `returns/${jid}`, { retcode: 0, success: true, return: marker('return') }),
    event: () => web1.call('POST', 'events', { events: [{ tag: 'a', data: marker('event') }] }),
    hook: () => salt.send('/hook/deploy', { word: marker('hook') }),
  }
  const spies = ['put', 'putMany', 'create', 'replace', 'commit'].map((write) =>
    vi.spyOn(mother.deps.table, write).mockRejectedValue(new Error('the table is down')),
  )
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore()
  })
  for (const [name, request] of Object.entries(requests)) {
    const before = mother.logs.length
    await request().catch(() => {})
    expect(JSON.stringify(mother.logs.slice(before)), name).toContain('the table is down')
  }
  expect(foundIn(JSON.stringify(mother.logs))).toEqual([])
})

// It comes last, as this key may delete what the others look at.
it('finds none as an admin that is limited to other functions, and none in the log after all that', async () => {
  const inOrder = [...reads, ...forKeys.filter((route) => !reads.includes(route))]
  expect(await sweep(await keyOf({ role: 'admin', functions: ['test.*'] }), inOrder)).toEqual({})
  expect(foundIn(JSON.stringify(mother.logs))).toEqual([])
})
