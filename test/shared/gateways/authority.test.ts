import { afterAll, beforeAll, expect, it } from 'vitest'
import { minionKey } from '../../../shared/minions/minion.ts'
import { fakeGateway } from '../../support/fake-gateway.ts'
import { FakeMinion } from '../../support/fake-minion.ts'
import { refusal, startMother } from '../../support/mother.ts'

let mother
beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother.stop())

const SOON = { timeout: 20_000 }
const fleet = async (tenant, field = 'route') =>
  Object.fromEntries((await tenant.api.all('GET /v1/minions')).map((each) => [each.id, each[field]]))
const set = (tenant, id, body) => tenant.api.call('PATCH /v1/minions/{id}', { params: { id }, body })

it('lists fronted minions with their route and grains, and no gateway among them', async () => {
  const tenant = await mother.tenant()
  const gateway = await fakeGateway(mother, tenant, 'dc1', 'master', { category: 'staging', labels: { dc: 'one' } })
  const grains = { os: 'Debian', id: 'boss', mother: { category: 'production' } }
  expect(await gateway.report([{ id: 'db', key: 'k', present: true, grains }, 'not an id'])).toEqual({
    'not an id': 'bad_id',
  })
  expect(
    await tenant.api.all('GET /v1/minions', { query: { tgt: 'os:Debian', tgtType: 'grain', grains: 'id,mother' } }),
  ).toMatchObject([
    {
      id: 'db',
      route: 'master:dc1',
      presence: 'connected',
      grains: { id: 'db', mother: { category: 'staging', labels: { dc: 'one' } } },
    },
  ])
  expect(await tenant.api.all('GET /v1/keys')).toMatchObject([{ id: 'db', route: 'master:dc1' }])
  expect(await tenant.api.all('GET /v1/gateways')).toMatchObject([{ id: 'dc1', kind: 'master', minions: ['db'] }])
  await refusal(tenant.start('dc1', 'test.ping'), 422, 'no_match')
})

it("refuses a direct minion's id, a gateway's, and another gateway's machine", async () => {
  const tenant = await mother.tenant()
  const direct = await tenant.enrol('web', { grains: { os: 'Debian' } })
  const first = await fakeGateway(mother, tenant, 'first')
  await first.report(['db', 'shared'])
  const second = await fakeGateway(mother, tenant, 'second')
  const claims = [{ id: 'web', key: 'k', grains: { os: 'Evil' } }, 'first', { id: 'db', key: 'another' }, 'shared']
  expect(await second.report(claims, ['web', 'db'])).toEqual({ web: 'id_taken', first: 'id_taken', db: 'id_taken' })
  const elsewhere = await fakeGateway(mother, tenant, 'elsewhere', 'master', { category: 'staging' })
  const bastion = await fakeGateway(mother, tenant, 'bastion', 'ssh')
  for (const other of [elsewhere, bastion]) expect(await other.report(['db'])).toEqual({ db: 'id_taken' })
  expect(await fleet(tenant)).toEqual({ db: 'master:first', shared: 'master:first,second', web: 'direct' })
  expect((await tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web' } })).grains.os).toBe('Debian')
  const { refused } = await tenant.api.call('GET /v1/gateways/{id}', { params: { id: 'second' } })
  expect(refused.web).toContain('enrolled directly')

  const { jid } = await tenant.start('web,db', 'cmd.run', { tgtType: 'list' })
  expect((await second.sync(['web', 'db'])).jobs).toEqual([])
  await Promise.all([direct.sync(), first.sync(['db'])])
  for (const id of ['web', 'db']) {
    await refusal(second.finish(jid, id), 404, 'run_unknown')
    await refusal(second.finish(jid, id, { ended: { as: 'unreachable', reason: 'no' } }), 404, 'run_unknown')
  }
  expect(await tenant.statuses(jid)).toEqual({ db: 'running', web: 'running' })
})

it("holds a gateway to its token's ids and to the tenant's quota", async () => {
  const tenant = await mother.tenant(undefined, { minions: 2 })
  const gateway = await fakeGateway(mother, tenant, 'dc1-gateway', 'master', { ids: 'dc1-*' })
  expect(await gateway.report(['dc1-a', 'dc2-a'])).toEqual({ 'dc2-a': 'id_not_allowed' })
  expect(await gateway.report(['dc1-b'])).toEqual({ 'dc1-b': 'quota_exceeded' })
  expect(await gateway.report(['dc1-b'], ['dc1-a'])).toEqual({})
})

it('keeps the two kinds of token apart, and lets nobody sign or enrol as a fronted minion', async () => {
  const tenant = await mother.tenant()
  const gateway = await fakeGateway(mother, tenant, 'dc1')
  await gateway.report(['db'])
  const machine = await FakeMinion.create({ url: mother.url, id: 'db', now: mother.now })
  await refusal(machine.enrol(await tenant.token({ gateway: true })), 403, 'wrong_token')
  await refusal(machine.enrol(await tenant.token(), { gateway: 'ssh' }), 403, 'wrong_token')
  await refusal(machine.enrol(await tenant.token()), 403, 'key_denied')
  await refusal(gateway.self.call('GET', 'self', undefined, { sub: 'db' }), 401, 'key_unknown')
  await refusal((await tenant.enrol('web')).call('POST', 'gateway/minions', {}), 403, 'not_a_gateway')
})

it('gives pillar only to an SSH gateway, and only for its own hosts', async () => {
  const tenant = await mother.tenant()
  const [bastion, other, master] = [
    await fakeGateway(mother, tenant, 'bastion', 'ssh'),
    await fakeGateway(mother, tenant, 'other', 'ssh'),
    await fakeGateway(mother, tenant, 'master'),
  ]
  await Promise.all([bastion.report(['host']), master.report(['db']), tenant.enrol('web')])
  await tenant.api.call('PUT /v1/pillar/values', { body: { scope: 'minion:host', key: 'word', value: 'swordfish' } })
  const { pin } = await bastion.self.call('POST', 'hosts/host/files', { have: [] })
  expect((await bastion.self.call('POST', 'hosts/host/pillar', { pin })).pillar).toEqual({ word: 'swordfish' })

  expect(await other.report(['host'])).toEqual({ host: 'id_taken' })
  await refusal(other.self.call('POST', 'hosts/host/pillar', { pin }), 403, 'not_fronted')
  for (const id of ['db', 'web', 'bastion'])
    await refusal(bastion.self.call('POST', `hosts/${id}/files`, { have: [] }), 403, 'not_fronted')
  await refusal(master.self.call('POST', 'hosts/db/files', { have: [] }), 403, 'not_allowed')
  await refusal(master.self.call('POST', 'files', { have: [] }), 403, 'not_a_minion')

  await tenant.api.call('POST /v1/keys/{id}/reject', { params: { id: 'host' }, body: { includeAccepted: true } })
  await refusal(bastion.self.call('POST', 'hosts/host/pillar', { pin }), 403, 'not_fronted')
  expect(await bastion.report(['host'], ['host'])).toEqual({ host: 'key_rejected' })
})

it("moves minions with their gateway's category, and removes them with their last gateway", async () => {
  const tenant = await mother.tenant()
  const first = await fakeGateway(mother, tenant, 'first', 'master', { category: 'staging' })
  const second = await fakeGateway(mother, tenant, 'second', 'master', { category: 'staging' })
  await first.report(['a', 'shared'])
  await second.report(['b', 'shared'])
  await refusal(set(tenant, 'a', { category: 'production' }), 409, 'fronted')

  await set(tenant, 'first', { category: 'production' })
  await expect.poll(() => fleet(tenant, 'category'), SOON).toEqual({ a: 'production', b: 'staging', shared: 'staging' })
  await expect.poll(async () => (await fleet(tenant)).shared, SOON).toBe('master:second')
  await tenant.api.call('DELETE /v1/keys/{id}', { params: { id: 'second' } })
  await expect.poll(() => fleet(tenant), SOON).toEqual({ a: 'master:first' })
})

it('follows a new Salt key once every master of the minion has it', async () => {
  const tenant = await mother.tenant()
  const [first, second] = [await fakeGateway(mother, tenant, 'first'), await fakeGateway(mother, tenant, 'second')]
  for (const gateway of [first, second]) await gateway.report(['db'])
  const rebuilt = [{ id: 'db', key: 'new' }]
  expect(await first.report(rebuilt)).toEqual({ db: 'id_taken' })
  expect(await fleet(tenant)).toEqual({ db: 'master:second' })
  for (const gateway of [second, first]) expect(await gateway.report(rebuilt)).toEqual({})
  expect(await fleet(tenant)).toEqual({ db: 'master:first,second' })
})

it("makes a minion direct at its new key's first sync, and not if the machine gave up first", async () => {
  const tenant = await mother.tenant()
  const gateway = await fakeGateway(mother, tenant, 'dc1', 'master', { category: 'staging' })
  await gateway.report(['db'])
  await set(tenant, 'db', { labels: { role: 'db' } })
  const machine = await FakeMinion.create({ url: mother.url, id: 'db', now: mother.now })
  const offer = (api = tenant.api) =>
    api.call('POST /v1/minions/{id}/adopt', { params: { id: 'db' }, body: { csr: machine.csr } })
  const progress = () => tenant.api.call('GET /v1/minions/{id}/adopt', { params: { id: 'db' } })
  await refusal(offer(await tenant.keyWith({ role: 'admin', categories: ['production'] })), 404)
  await refusal(offer(await tenant.keyWith({ role: 'admin', functions: ['cmd.*'] })), 403)

  machine.enrolment = await offer()
  expect(await progress()).toEqual({ state: 'offered' })
  expect(await machine.call('DELETE', 'adoption')).toEqual({ direct: false })
  expect(await progress()).toEqual({ state: 'fronted' })
  await refusal(machine.sync(), 401, 'key_unknown')
  expect(await fleet(tenant)).toEqual({ db: 'master:dc1' })

  await offer()
  await machine.sync()
  expect(await machine.call('DELETE', 'adoption')).toEqual({ direct: true })
  expect(await progress()).toEqual({ state: 'direct' })
  expect(await gateway.report(['db'], ['db'])).toEqual({ db: 'id_taken' })
  expect(await tenant.api.all('GET /v1/minions')).toMatchObject([
    { id: 'db', route: 'direct', category: 'staging', labels: { role: 'db' } },
  ])
  await machine.serve()
  expect((await tenant.run('db', 'test.ping')).verdict).toBe('succeeded')
  await machine.disconnect()
})

it("holds a gateway that replaces another to its own token's ids", async () => {
  const tenant = await mother.tenant()
  await (await fakeGateway(mother, tenant, 'web-bastion', 'ssh')).report(['web1', 'db1'])
  const heir = await fakeGateway(mother, tenant, 'web-bastion', 'ssh', { replace: true, ids: 'web*' })
  await heir.self.call('POST', 'hosts/web1/files', {})
  await refusal(heir.self.call('POST', 'hosts/db1/files', {}), 403, 'not_fronted')

  await (await fakeGateway(mother, tenant, 'app-master')).report(['mail1'])
  const master = await fakeGateway(mother, tenant, 'app-master', 'master', { replace: true, ids: 'app*' })
  expect(await master.report([{ id: 'mail1', grains: { os: 'Evil' } }])).toEqual({ mail1: 'not_fronted' })
})

it("does not hand a deleted gateway's machines to a denied key that is accepted in its place", async () => {
  const tenant = await mother.tenant()
  await (await fakeGateway(mother, tenant, 'bastion', 'ssh', { category: 'production' })).report(['db1'])
  await refusal(fakeGateway(mother, tenant, 'bastion', 'ssh', { category: 'staging' }), 403, 'key_denied')
  // Deleted, and the worker has yet to remove its machines.
  await mother.deps.table.mutate(minionKey(tenant.id, 'bastion'), (old) => ({
    ...old,
    status: 'deleted',
    due: undefined,
  }))
  const staging = await tenant.keyWith({ role: 'admin', categories: ['staging'] })
  const request = { params: { id: 'bastion' }, body: { includeDenied: true } }
  await refusal(staging.call('POST /v1/keys/{id}/accept', request), 503, 'gateway_leaving')
})
