/** Calls every route that can write, and ends the process at each of its writes in turn. */

import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest'
import { createApp } from '../../../functions/api/app.ts'
import { handleMessage } from '../../../functions/worker/handle.ts'
import { envelopeFor } from '../../../shared/alert-mail/consent.ts'
import { keyOf, keyText } from '../../../shared/platform/items.ts'
import { Table } from '../../../shared/platform/table.ts'
import { shipKey } from '../../../shared/ships/ship.ts'
import { tenantKey } from '../../../shared/tenants/tenant.ts'
import { letRead } from '../../shared/releases/support.ts'
import { planned, Server } from '../../shared/ships/support.ts'
import { fakeGateway } from '../../support/fake-gateway.ts'
import { FakeMinion, newKey } from '../../support/fake-minion.ts'
import { fakeMail } from '../../support/mail.ts'
import { codeIn, joined } from '../../support/members.ts'
import { startMother } from '../../support/mother.ts'
import { CLIENT, startProvider } from '../../support/provider.ts'
import { seedWorld, table } from './route-table.ts'

/** Routes that write no audit entry. A new route must write one, or be named here. */
const UNAUDITED = [
  // They only read, or keep something for the request's own use.
  /^POST \/(run|wait|keys)?$/,
  /^POST \/v1\/(targets\/preview|reactors\/test|webhooks\/\{id\}\/test)$/,
  /^PUT \/v1\/doctor\/probe$/,
  // These are steps towards a change that is audited.
  /^POST \/v1\/(pushes|pushes\/\{id\}\/uploads|login-links|imports|imports\/\{name\}\/(blobs|items))$/,
  /^POST \/v1\/(login-codes|sign-in\/(mail|preview|provider))$/,
  // Sessions of salt-api, logging out, and events.
  /^POST \/(login|token|logout|hook.*)$/,
  /^DELETE \/v1\/logins\/current$/,
  // The tenant's log goes with it.
  /^DELETE \/v1\/tenants\/\{name\}$/,
  // It belongs to no tenant, and so to no log.
  /^DELETE \/v1\/mail\/blocks\//,
  // What a machine says of itself.
  / \/minion\/v1\/(?!enrol|rotate|gateway\/minions)/,
]
/** Their entries are written by the code of another route, and they need an issuer or an open sign-up. */
const LIKE_ANOTHER = ['POST /v1/oidc/login', 'POST /v1/sign-in/provider/finish', 'POST /v1/sign-up']
/** Its entry is all that it writes. */
const ONLY_AN_ENTRY = ['POST /v1/tenants/{name}/export']

/** Partitions that hold no setting or record of the user's. */
const BOOKKEEPING = ['counters', 'requests', 'seen', 'inbox', 'runs', 'releases', 'uploads', 'gateways', 'things']
const ANNOUNCEMENTS = ['audit', 'events', 'notices']

let mother
let tenant
let minion
let world
let send
let cases
let provider

beforeAll(async () => {
  mother = await startMother({ settings: { allowPrivateWebhooks: true } })
  tenant = await mother.tenant('victim')
  minion = await tenant.enrol('web1', { category: 'production' })
  ;({ world, send } = await seedWorld({ mother, victim: tenant, minion, SECRET: 'seeded' }, async () => {}))
  cases = await prepare()
})
afterAll(() => {
  provider.stop()
  return mother.stop()
})

/** For routes that the seeds' own input would leave with nothing to change. */
async function prepare() {
  const { api } = tenant
  const post = (name, params, body = {}) => api.call(name, { params, body })
  const { alerts, pushes, releases } = world.params

  await tenant.enrol('waiting', { manual: true })
  const master = await fakeGateway(mother, tenant, 'master', 'master')
  await master.report(['fronted'])
  await api.call('PUT /v1/pillar/values', { body: { scope: 'minion:waiting', key: 'a', value: 1 } })
  await post('PUT /v1/nodegroups/{name}', { name: 'gone' }, { definition: 'web*' })
  await api.call('PUT /v1/pillar/values', { body: { scope: 'nodegroup:gone', key: 'b', value: 1 } })
  await api.call('DELETE /v1/nodegroups/{name}', { params: { name: 'gone' } })
  const [{ scope, id }] = await api.all('GET /v1/pillar/values', { query: { state: 'detached' } })
  await post('PUT /v1/nodegroups/{name}', { name: 'listed' }, { definition: 'L@web1' })

  await post('POST /v1/pushes/{id}/commit', { id: pushes }, { replaces: releases })
  const empty = { format: 1, files: {}, dirs: [], links: {} }
  const { push } = await post('POST /v1/pushes', {}, { environment: 'other', states: empty, pillar: empty })

  const { job: fix } = await post('POST /v1/fixes', {}, { alerts: [alerts] })
  await minion.work(() => ({ return: { pkg: { result: null } } }))
  await tenant.wait(fix.jid)
  await post('PATCH /v1/alerts/{id}', { id: alerts }, { action: 'mute' })
  const running = await tenant.start('web1', 'test.ping', { queueFor: 3600 })
  // It rests for a day between its attempts, so its task writes nothing meanwhile.
  const files = { 'a.sls': 'a: {test.fail_without_changes: [retry: {interval: 86400}]}' }
  const { jid: resting, cursor } = await post('POST /v1/orchestrations', {}, { sls: ['a'], files })
  await api.call('GET /v1/orchestrations/{jid}', { params: { jid: resting }, query: { cursor, wait: 20 } })

  // Nothing listens on the service's own path, so each delivery fails at once.
  const hook = await post('POST /v1/webhooks', {}, { url: `${mother.url}/nowhere` })
  const delivery = await post('POST /v1/webhooks/{id}/test', { id: hook.id })
  const header = { format: 1, id: 'aaaaaaaaaaaa', name: 'moving', quotas: {}, storedBytes: 0 }
  await mother.operator.call('POST /v1/imports', { body: header })
  const { id: paused } = await mother.tenant('paused')
  await mother.deps.table.mutate(tenantKey(paused), (found) => ({ ...found, status: 'suspended' }))
  const { url: link } = await post('POST /v1/login-links')

  const plans = {}
  for (const name of ['planned', 'shipping']) {
    await letRead(tenant, name, name)
    plans[name] = await planned(tenant, [await Server.enrol(tenant, name, { category: name })], 'v1', {
      environment: name,
    })
  }
  const { id: ship, cursor: unstarted } = await post('POST /v1/ships', {}, { plan: plans.shipping.id })
  await api.call('GET /v1/ships/{id}', { params: { id: ship }, query: { cursor: unstarted, wait: 20 } })
  await mother.deps.table.mutate(shipKey(tenant.id, ship), (found) => ({ ...found, due: undefined }))
  provider = await startProvider(mother, ['victim'])
  const member = await joined(mother, api, 'member@example.com')
  await member.call('POST /v1/tokens')
  await member.call('PUT /v1/schedules/{name}', {
    params: { name: 'hers' },
    body: world.bodies['PUT /v1/schedules/{name}'],
  })
  const invited = await post('POST /v1/members', {}, { address: 'invited@example.com', role: 'read', mail: false })

  const { confirmUrl } = await envelopeFor(mother.deps, tenant.caller.tenant, world.params.addresses)
  const consent = [{ query: { code: new URL(confirmUrl).searchParams.get('code') } }]

  const newcomer = await FakeMinion.create({ url: mother.url, id: 'new' })
  const enrolment = { token: await tenant.token({ manual: true, uses: 1 }), id: 'new', csr: newcomer.csr }
  return {
    'PATCH /v1/me': [{ as: member.key }],
    'DELETE /v1/members/{id}': [{ params: { members: member.id } }],
    'POST /v1/sign-in/redeem': [{ body: { code: codeIn(invited.link.url) } }],
    'PUT /v1/provider': [{ body: { issuer: provider.issuer, ...CLIENT } }],
    'POST /v1/minions/{id}/adopt': [{ params: { minions: 'fronted' } }],
    'POST /v1/minions/{id}/comparison': [{ params: { minions: 'fronted' } }],
    'POST /v1/jobs/{jid}/cancel': [{ params: { jobs: running.jid } }],
    'POST /v1/orchestrations/{jid}/cancel': [{ params: { orchestrations: resting } }],
    'POST /v1/ships': [{ body: { plan: plans.planned.id } }],
    'POST /v1/ships/{id}/cancel': [{ params: { ships: ship } }],
    'POST /v1/keys/{id}/accept': [{ params: { keys: 'waiting' } }],
    'POST /v1/login-links/redeem': [{ body: { code: link.match(/mother_\w+/)[0] } }],
    'POST /v1/nodegroups/{name}/members': [{ params: { nodegroups: 'listed' }, body: { add: ['waiting'] } }],
    'POST /v1/pillar/detached/hand-on': [{ body: { scope, id, to: 'tenant' } }],
    'DELETE /v1/pillar/detached': [{ query: { scope, id } }],
    'POST /v1/pushes/{id}/commit': [{ params: { pushes: push }, body: { replaces: null } }],
    'POST /v1/environments/{name}/promote': [{ params: { environments: 'next' } }],
    'POST /v1/environments/{name}/prune': [{ body: { keep: 1 } }, { body: { keep: 0 } }],
    'POST /v1/nodegroups': [{ body: { nodegroups: [{ name: 'imported', definition: 'web*' }] } }],
    'PUT /v1/alert-rules/{name}': [{ params: { 'alert-rules': 'new' } }],
    'POST /v1/tenants': [{ body: { name: 'another' } }],
    'POST /v1/tenants/{name}/export': [{ params: { tenants: 'paused' } }],
    'POST /v1/webhooks': [{ body: { url: `${mother.url}/elsewhere` } }],
    'POST /v1/webhooks/{id}/deliveries/{delivery}/replay': [{ params: { webhooks: hook.id, deliveries: delivery.id } }],
    'POST /v1/fixes/{jid}/apply': [{ params: { fixes: fix.jid } }],
    'POST /v1/imports/{name}/finish': [{ params: { imports: 'moving' } }],
    'POST /mail/confirm': consent,
    'POST /mail/unsubscribe': consent,
    'POST /minion/v1/enrol': [{ body: enrolment }, { body: { ...enrolment, id: 'web1' }, status: 403 }],
    'POST /minion/v1/rotate': [{ body: { csr: (await newKey()).csr } }],
    'POST /minion/v1/gateway/minions': [
      { as: master.self, body: { minions: [{ id: 'second', key: 'a'.repeat(64) }] } },
      { as: master.self, body: { gone: ['fronted'] } },
    ],
    'POST /': [{ body: { client: 'wheel', fun: 'key.accept', match: 'waiting' } }],
  }
}

/**
 * Calls a route on a service that makes `limit` writes and then dies, lets a worker take up the jobs that it left, and
 * undoes it all. Gives how many items were written in each partition.
 */
async function attempt(route, own, limit = Infinity, plant = (_table) => {}) {
  const real = mother.deps.table.store
  const [originals, written] = [new Map(), new Map()]
  let writes = 0
  const crashing = (method: string, succeeded) => async (input) => {
    if (writes++ >= limit) throw new Error('crashed')
    const changes = [input].flat().filter(({ type }) => type !== 'check')
    for (const { row } of changes) {
      const [original] = await real.get([keyOf(row)])
      if (!originals.has(keyText(row))) originals.set(keyText(row), original ?? keyOf(row))
    }
    const answer = await real[method](input)
    if (succeeded(answer)) for (const { row } of changes) written.set(keyText(row), keyOf(row))
    return answer
  }
  const store = {
    get: (keys) => real.get(keys),
    query: (pk, query) => real.query(pk, query),
    add: (change) => real.add(change),
    write: crashing('write', Boolean),
    writeMany: crashing('writeMany', () => true),
    commit: crashing('commit', (refused) => refused.length === 0),
  }
  const log = { info() {}, warn() {}, error() {} }
  const deps = { ...mother.deps, table: new Table(store, mother.now), queue: { send: async () => {} }, log }
  deps.mail = fakeMail()
  plant(deps.table)
  const app = createApp(deps)
  const realFetch = fetch
  const { permission } = route.spec
  const as = own.as ?? { minion, operator: mother.operatorKey }[permission] ?? tenant.key
  vi.stubGlobal('fetch', (url, init) => app.fetch(new Request(url, init), {}))
  const answer = await send(route, as, own).finally(() => vi.stubGlobal('fetch', realFetch))

  const [made, crashed] = [writes, writes > limit]
  limit = Infinity
  const jobs = [...written.values()].filter(({ pk }) => crashed && pk.includes('#jobs#'))
  for (const key of jobs) await handleMessage(deps, { type: 'task', key, now: true })

  const counts = {}
  for (const { pk } of written.values()) {
    const partition = pk.startsWith('t#') ? pk.split('#')[2] : pk
    counts[partition] = (counts[partition] ?? 0) + 1
  }
  await real.writeMany([...originals.values()].map((row) => ({ type: row.v ? 'put' : 'delete', row })))
  return { ...answer, writes: made, counts }
}

const hasChange = (counts): boolean =>
  Object.keys(counts).some((partition) => ![...BOOKKEEPING, ...ANNOUNCEMENTS].includes(partition))

/** Says what is wrong after each crash. */
async function crashEverywhere(route, own, plant?): Promise<string[]> {
  const whole = await attempt(route, own, Infinity, plant)
  if (own.status) expect(whole.status, whole.text).toBe(own.status)
  else expect(whole.status, whole.text).toBeLessThan(300)
  expect(whole.counts.audit, 'the route must be audited').toBeGreaterThan(0)

  const faults = []
  for (let limit = 0; limit <= whole.writes; limit++) {
    const { counts } = await attempt(route, own, limit, plant)
    const fault = (what: string) => faults.push(`after ${limit} writes, ${what}: ${JSON.stringify(counts)}`)
    if (hasChange(counts) && !counts.audit) fault('a change has no entry')
    if (counts.audit && !hasChange(counts) && !ONLY_AN_ENTRY.includes(route.name)) fault('an entry has no change')
    const untold = ['events', 'notices'].some((each) => (counts[each] ?? 0) < (whole.counts[each] ?? 0))
    if (counts.audit === whole.counts.audit && untold) fault('the feed or the webhooks were not told')
  }
  return faults
}

const writing = table.filter(({ name }) => !/^(GET|HEAD) /.test(name) && !LIKE_ANOTHER.includes(name))
const audited = writing.filter(({ name }) => name === 'POST /' || !UNAUDITED.some((pattern) => pattern.test(name)))

describe('a crash at any write', () => {
  it.each(audited.map((route) => [route.name, route]))(
    'of %s leaves the change and its entry, or neither',
    async (name, route) => {
      for (const own of cases[name] ?? [{}]) expect(await crashEverywhere(route, own)).toEqual([])
    },
  )

  it('is seen to part them, if a commit is made write by write', async () => {
    const plant = ({ store }) => {
      const { commit } = store
      store.commit = async (changes) => {
        for (const change of changes) await commit([change])
        return []
      }
    }
    const route = audited.find(({ name }) => name === 'DELETE /v1/tokens/{id}')
    expect(await crashEverywhere(route, {}, plant)).toEqual([expect.stringContaining('a change has no entry')])
  })
})
