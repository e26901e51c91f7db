import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { createApp } from '../../../functions/api/app.ts'
import { allShards, PARTITIONS } from '../../../shared/platform/layout.ts'
import { joined } from '../../support/members.ts'
import { refusal, startMother } from '../../support/mother.ts'
import { guarded, seedWorld, table } from './route-table.ts'

const SECRET = 'victim-secret'

/** A route that needs no credential has to be named here as well. */
const PUBLIC = [
  /^POST \/v1\/(sign-up|oidc\/login)$/,
  /^POST \/minion\/v1\/enrol$/,
  /^GET \/(install\.sh|minion\/v1\/extension\.tar\.gz)$/,
  /^GET \/(library|cli)\//,
  /^GET \/(login)?$/,
  /^GET \/console/,
  /^(GET|POST) \/mail\/(confirm|unsubscribe)$/,
  /^GET \/v1\/(openapi\.json|docs)$/,
  /^POST \/v1\/login-links\/redeem$/,
  /^(GET \/v1\/sign-in|POST \/v1\/sign-in\/(mail|preview|redeem|provider|provider\/finish))$/,
]

/** The widest scope that each permission must still refuse. */
const TOO_SMALL = {
  run: [{ role: 'read' }],
  admin: [{ role: 'run' }],
  owner: [
    { role: 'admin', categories: ['production'] },
    { role: 'admin', functions: ['*.*'] },
  ],
  operator: [{ role: 'admin' }],
}

let mother
let victim
let minion
let outsiders
let scoped
let world
let send

beforeAll(async () => {
  mother = await startMother()
  victim = await mother.tenant('victim')
  minion = await victim.enrol('web1', { category: 'production', grains: { note: SECRET } })
  ;({ world, send } = await seedWorld({ mother, victim, minion, SECRET }, () => outsiders.stagingMinion.work()))
  // The other tenant uses the victim's own names.
  const other = await mother.tenant('other')
  outsiders = {
    token: await victim.token(),
    otherKey: other.key,
    stagingKey: (await victim.keyWith({ role: 'admin', categories: ['staging'] })).key,
    stagingMinion: await victim.enrol('stage1', { category: 'staging' }),
    otherMinion: await (await mother.tenant()).enrol(minion.id, { category: 'production' }),
  }
  // One person is an admin of the other tenant, and of the victim's staging alone.
  outsiders.otherMember = (await joined(mother, other.api, 'ada@example.com')).key
  outsiders.stagingMember = (
    await joined(mother, victim.api, 'ada@example.com', { role: 'admin', categories: ['staging'] })
  ).key
  const removed = await joined(mother, victim.api, 'removed@example.com')
  await victim.api.call('DELETE /v1/members/{id}', { params: { id: removed.id } })
  outsiders.removedMember = removed.key
  const invited = await victim.api.call('POST /v1/members', {
    body: { address: 'invited@example.com', role: 'admin', mail: false },
  })
  outsiders.invitation = invited.link.url.split('#')[1]
  await other.enrol(minion.id, { category: 'production' })
  scoped = new Map()
  for (const [at, scope] of Object.values(TOO_SMALL).flat().entries()) {
    scoped.set(scope, [await victim.keyWith(scope), await joined(mother, victim.api, `${at}@example.com`, scope)])
  }
})
afterAll(() => mother.stop())

/** The victim's items, less the bookkeeping that the service does by itself. */
async function holdings() {
  const partitions = Object.keys(PARTITIONS).filter(
    (name) => !['events', 'counters', 'seen', 'things', 'watches'].includes(name),
  )
  const items = await Promise.all(
    partitions.flatMap((name) => allShards(victim.id, name)).map((pk) => mother.deps.table.all(pk)),
  )
  return items
    .flat()
    .map(({ rev: _rev, due: _due, lastUsedAt: _used, audited: _audited, brokerId: _broker, ...item }) =>
      JSON.stringify(item),
    )
}

async function jobsToAnnounce() {
  const jobs = await Promise.all(allShards(victim.id, 'jobs').map((pk) => mother.deps.table.all(pk)))
  return jobs.flat().filter(({ verdict, due }) => verdict !== 'running' && due)
}

it('has no public route but the known ones', () => {
  const open = table.filter(({ spec }) => spec.permission === 'public').map(({ name }) => name)
  expect(open.filter((name) => !PUBLIC.some((pattern) => pattern.test(name)))).toEqual([])
})

it('does not start with a route that declares no permission', () => {
  expect(() =>
    createApp(mother.deps, { 'GET /v1/new': { spec: { summary: 'New' }, handle: async () => ({}) } }),
  ).toThrow('declares no permission')
})

describe.each(guarded)('$name', (route) => {
  const { permission } = route.spec

  it('refuses no credential, one of the wrong kind, and a scope that is too small', async () => {
    const wrongKind = permission === 'minion' ? victim.key : minion
    for (const as of [undefined, outsiders.token, outsiders.invitation, wrongKind])
      expect((await send(route, as)).status).toBe(401)
    if (permission !== 'operator') expect([401, 403]).toContain((await send(route, mother.operatorKey)).status)
    if (permission !== 'log-out') expect((await send(route, outsiders.removedMember)).status).toBe(401)
    for (const { key } of (TOO_SMALL[permission] ?? []).flatMap((scope) => scoped.get(scope))) {
      expect((await send(route, key)).status).toBe(403)
    }
  })
})

it("shows the secret to the victim's own credentials, so the checks below can fail", async () => {
  const reads = guarded.filter(({ name, spec }) => name.startsWith('GET /v1/') && spec.permission !== 'operator')
  const saltApi = ['POST /', 'POST /run', 'GET /wait', 'POST /wait', 'GET /jobs', 'GET /jobs/{jid}', 'GET /events']
  reads.push(...guarded.filter(({ name }) => saltApi.includes(name)))
  const shown = []
  for (const route of reads) if ((await send(route, victim.key)).text.includes(SECRET)) shown.push(route.name)
  expect(shown).toEqual(
    expect.arrayContaining([
      'GET /v1/jobs/{jid}',
      'GET /v1/small-jobs/{jid}/wait',
      'GET /v1/minions/{id}/pillar',
      'GET /v1/events',
      'GET /v1/tokens',
      'GET /v1/members',
      'GET /v1/provider',
      'GET /v1/releases',
      ...saltApi,
    ]),
  )
  expect(JSON.stringify(await minion.call('POST', 'pillar', world.bodies['POST /minion/v1/pillar']))).toContain(SECRET)
})

it.each([
  ['another tenant', () => [outsiders.otherKey, outsiders.otherMinion], () => true],
  ['another category', () => [outsiders.stagingKey, outsiders.stagingMinion], (item) => !item.includes('stage1')],
  ["another tenant's member", () => [outsiders.otherMember, outsiders.otherMinion], () => true],
  [
    "another category's member",
    () => [outsiders.stagingMember, outsiders.stagingMinion],
    (item) => !/stage1|"ada@/.test(item),
  ],
])(
  "gives %s nothing of production's on any route, and lets it change nothing there",
  async (who, credentials, isProtected) => {
    const [key, machine] = credentials()
    // An ended job's task writes a notice some seconds later, which is no outsider's doing.
    await expect.poll(jobsToAnnounce).toEqual([])
    const before = (await holdings()).filter(isProtected)
    // A member's login would end on these.
    for (const route of guarded.filter(({ name }) => !who.endsWith('member') || !/logins\/current|logout/.test(name))) {
      const { status, text } = await send(route, route.spec.permission === 'minion' ? machine : key)
      expect(status, `${route.name}: ${text}`).toBeLessThan(500)
      expect(text, route.name).not.toContain(SECRET)
    }
    expect((await fetch(`${mother.url}/v1/me`, { headers: { authorization: `Bearer ${key}` } })).status).toBe(200)
    const after = await holdings()
    expect(before.filter((item) => !after.includes(item))).toEqual([])
    if (who.startsWith('another tenant')) expect(after.filter((item) => !before.includes(item))).toEqual([])
  },
)

it("lets no minion claim or answer another's job", async () => {
  const { jid } = await victim.start(minion.id, 'cmd.run')
  const thieves = [outsiders.stagingMinion, outsiders.otherMinion]
  for (const thief of thieves) expect((await thief.sync()).jobs.map((job) => job.jid)).not.toContain(jid)
  await minion.sync()
  for (const thief of thieves) await refusal(thief.finish(jid), 404, 'run_unknown')
  expect(await victim.statuses(jid)).toEqual({ [minion.id]: 'running' })
})
