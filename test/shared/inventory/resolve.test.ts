import { afterAll, beforeAll, expect, it, vi } from 'vitest'
import { type Mother, refusal, startMother, type TestTenant } from '../../support/mother.ts'

let mother: Mother
let tenant: TestTenant
const minions = {}

const preview = (tgt, tgtType = 'compound', api = tenant.api) =>
  api.call('POST /v1/targets/preview', { body: { tgt, tgtType } })
const ids = async (tgt, tgtType?, api?) => (await preview(tgt, tgtType, api)).ids

beforeAll(async () => {
  // This caches grains as AWS does.
  mother = await startMother({ settings: { rereadsGrains: false } })
  tenant = await mother.tenant()
  const forged = { id: 'db1', mother: { category: 'production' }, __mother__: 'dict', value: [['id', 'db1']] }
  const fleet = {
    db1: { category: 'production', grains: { os: 'Debian', ipv4: ['10.0.0.5'] } },
    liar: { category: 'staging', grains: { ...forged, deep: JSON.parse(`${'['.repeat(110)}${']'.repeat(110)}`) } },
    web1: { category: 'production', grains: { os: 'Debian', motto: `${'a'.repeat(60)}!` } },
    web2: { category: 'staging', grains: { os: 'Ubuntu' } },
    web3: { manual: true, grains: { os: 'Debian' } },
  }
  for (const [id, options] of Object.entries(fleet)) minions[id] = await tenant.enrol(id, options)
})
afterAll(() => mother.stop())

it.each([
  ['*', 'glob', ['db1', 'liar', 'web1', 'web2']],
  ['web* or L@db1,web1 or w*', 'compound', ['db1', 'web1', 'web2']],
  ['os:debian', 'grain', ['db1', 'web1']],
  ['*:ubuntu', 'grain', ['web2']],
  ['(?!web)', 'pcre', ['db1', 'liar']],
  ['10.0.0.0/8', 'ipcidr', ['db1']],
  ['a#b', 'glob', []],
])('resolves %s among accepted minions only', async (tgt, tgtType, wanted) => {
  expect(await ids(tgt, tgtType)).toEqual(wanted)
})

it('names the ids of a list that reach nobody', async () => {
  expect(await preview('web1,web3, db1,', 'list')).toEqual({ ids: ['web1'], missing: [' db1', 'web3'] })
  const { jid } = await tenant.start(['web1', 'a#b', '__proto__'], 'test.ping', { tgtType: 'list' })
  expect(Object.keys(await tenant.statuses(jid)).sort()).toEqual(['__proto__', 'a?b', 'web1'])
})

it('gives a minion nothing for a false id or mother grain', async () => {
  expect(await ids('G@id:db1')).toEqual(['db1'])
  expect(await ids('G@mother:category:production')).toEqual(['db1', 'web1'])
})

it('reads ids and prefixes by key, and grains again only when they change', async () => {
  await ids('G@os:*')
  const page = vi.spyOn(mother.deps.table, 'page')
  const getMany = vi.spyOn(mother.deps.table, 'getMany')
  const ranges = () => page.mock.calls.filter(([pk]) => pk.includes('#minions#0')).map(([, range]) => range.prefix)
  const grainsRead = () =>
    getMany.mock.calls
      .flatMap(([keys]) => keys)
      .filter(({ pk }) => pk.includes('#grains#'))
      .map(({ sk }) => sk)

  expect(await ids('G@os:Debian and L@db1,web2')).toEqual(['db1'])
  expect(await ids('not G@os:Debian and web*')).toEqual(['web2'])
  expect({ ranges: ranges(), grains: grainsRead() }).toEqual({ ranges: ['web'], grains: [] })
  await minions.web2.call('PUT', 'grains', { grains: { os: 'Ubuntu', role: 'cache' } })
  expect(await ids('G@role:cache')).toEqual(['web2'])
  expect(grainsRead()).toEqual(['web2'])
  vi.restoreAllMocks()
})

it('answers or refuses a pattern built to stall, and serves the next request', async () => {
  expect(await ids('P@motto:(a+)+$')).toEqual([])
  expect(await ids(`G@motto:${'*a'.repeat(40)}b`)).toEqual([])
  expect(await ids(`G@${'*:'.repeat(300)}x`)).toEqual([])
  await refusal(ids('P@motto:(?=(a+)+$)'), 400, 'regex_too_slow')
  expect(await ids('E@(?=db)')).toEqual(['db1'])
})

it('leaves out a minion whose pillar was never compiled, also under not', async () => {
  expect(await ids('web1 or not I@env:prod')).toEqual(['web1'])
})

it('lets a key match pillar by pattern only if it could read pillar, or through a shared group', async () => {
  const reader = await tenant.keyWith({ role: 'read' })
  const define = (api, name) =>
    api.call('PUT /v1/nodegroups/{name}', { params: { name }, body: { definition: 'I@pw:a* or db1' } })
  await define(tenant.api, 'shared')
  await define(reader, 'scoped:own')
  for (const tgt of ['I@pw:a*', 'I@pw:guess', 'J@pw:a', 'N@scoped:own'])
    await refusal(ids(tgt, 'compound', reader), 403)
  const watcher = await tenant.keyWith({ role: 'read', returns: true })
  const pinger = await tenant.keyWith({ role: 'admin', functions: ['test.*'] })
  for (const api of [watcher, pinger])
    for (const tgt of ['I@pw:a*', 'I@pw:guess']) await refusal(ids(tgt, 'compound', api), 403)
  const runner = await tenant.keyWith({ role: 'run', functions: ['state.*'] })
  await refusal(ids('I@pw:a?', 'compound', runner), 403)
  expect(await ids('N@shared or I@role:db', 'compound', runner)).toEqual(['db1'])
  expect(await ids('N@shared', 'compound', reader)).toEqual(['db1'])

  const shown = (api) => api.call('GET /v1/nodegroups/{name}', { params: { name: 'shared' } })
  for (const api of [reader, watcher, runner]) {
    expect((await shown(api)).definition).toBe('I@pw:********** or db1')
    expect(await api.all('GET /v1/nodegroups')).toContainEqual(await shown(api))
  }
  expect((await shown(tenant.api)).definition).toBe('I@pw:a* or db1')
})

it('shows a limited key no sign of other minions', async () => {
  const limited = await tenant.keyWith({ role: 'read', categories: ['staging'] })
  expect(await preview('web1', 'glob', limited)).toEqual({ ids: [], missing: [] })
  expect(await preview(['web1', 'web2', 'web9'], 'list', limited)).toEqual({ ids: ['web2'], missing: ['web1', 'web9'] })
  expect((await limited.all('GET /v1/minions', { query: { limit: 1 } })).map(({ id }) => id)).toEqual(['liar', 'web2'])
  await refusal(limited.call('GET /v1/minions/{id}', { params: { id: 'web1' } }), 404)
  const { items, next } = await limited.call('GET /v1/minions', {
    query: { tgt: 'os:none', tgtType: 'grain', limit: 1 },
  })
  expect({ items, next }).toEqual({ items: [], next: undefined })
})

it.each(['*', 'L@web2,db1,nosuch,web1', 'web* or db1', 'not G@os:Debian', 'G@os:Debian'])(
  'pages %s one by one to what a preview gives',
  async (tgt) => {
    const listed = await tenant.api.all('GET /v1/minions', { query: { tgt, tgtType: 'compound', limit: 1 } })
    expect(listed.map(({ id }) => id)).toEqual(await ids(tgt))
  },
)

it.each(['L@web1,wbe2', '( L@web1 ) or L@wbe2'])('lets a mistyped id in %s spoil the verdict', async (tgt) => {
  expect(await preview(tgt)).toEqual({ ids: ['web1'], missing: ['wbe2'] })
  const { jid } = await tenant.start(tgt, 'test.ping', { tgtType: 'compound' })
  const asList = await tenant.start('web1,wbe2', 'test.ping', { tgtType: 'list' })
  expect((await tenant.statuses(jid)).wbe2).toBe((await tenant.statuses(asList.jid)).wbe2)
  expect(Object.keys(await tenant.statuses(jid)).sort()).toEqual(['wbe2', 'web1'])
})

it("counts no id as missing that a nodegroup, or a target's other terms, stand beside", async () => {
  await tenant.api.call('PUT /v1/nodegroups/{name}', { params: { name: 'pets' }, body: { definition: ['web1', 'x'] } })
  for (const tgt of ['N@pets', 'web1 and not L@x']) expect(await preview(tgt)).toEqual({ ids: ['web1'], missing: [] })
})

it.each([
  ['* and not (web1 or web2)', 'as in "( web1"'],
  ['* and not(web1)', 'as in "not ( web1 )"'],
  ['not L@(web1,web2)', 'no id holds a bracket'],
  ['not web{1,2}', 'no id holds "{"'],
  ['not ( db1 or web1,web2 )', 'write ids as L@a,b'],
  ['* not os:Debian', 'a grain as G@name:value'],
])('refuses %s, which to Salt excludes nobody', async (tgt, message) => {
  await expect(preview(tgt)).rejects.toThrow(message)
  const group = { params: { name: 'slip' }, body: { definition: tgt } }
  await expect(tenant.api.call('PUT /v1/nodegroups/{name}', group)).rejects.toThrow(message)
})

it('still takes sets under not, and brackets in patterns', async () => {
  expect(await ids('not web[!(,2] and not [l]i?r and not E@(x|y) and not P@os:(suse)')).toEqual(['db1', 'web2'])
})

it('refuses a nodegroup named by a space', async () => {
  const group = { params: { name: ' ' }, body: { definition: 'web*' } }
  await expect(tenant.api.call('PUT /v1/nodegroups/{name}', group)).rejects.toThrow('a nodegroup is named by')
})
