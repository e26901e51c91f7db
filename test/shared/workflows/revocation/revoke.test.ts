import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { apiKeys } from '../../../../shared/access/api-keys.ts'
import { authenticate } from '../../../../shared/access/authenticate.ts'
import { revokeGrants } from '../../../../shared/access/revoke-grants.ts'
import { partitionKey, shardsOf } from '../../../../shared/platform/layout.ts'
import { alertsOf, soon } from '../../../support/alerts.ts'
import { type Mother, refusal, startMother } from '../../../support/mother.ts'
import { saltApi } from '../../../support/salt-api.ts'

let mother: Mother
beforeAll(async () => {
  mother = await startMother({ settings: { allowPrivateWebhooks: true } })
})
afterAll(() => mother.stop())

async function keyFrom(maker, name, more = {}) {
  await mother.advance(5)
  const made = await maker.call('POST /v1/apikeys', { body: { name, role: 'admin', ...more } })
  return { ...mother.client(made.key), ...made }
}

const RULE = { role: 'admin', issuer: 'https://127.0.0.1:1', audience: 'mother', subject: 'repo:acme/site:*' }
const revoke = (client, { id }, query = {}) => client.call('DELETE /v1/apikeys/{id}', { params: { id }, query })
const madeBy = (client, { id }) => client.all('GET /v1/apikeys/{id}/made', { params: { id } })
const ids = (list) => list.map(({ id }) => id).sort()

/** A stolen key, what its thief made, and a key of the same name that made a token of its own. */
async function theft() {
  const tenant = await mother.tenant()
  const [stolen, namesake] = [await keyFrom(tenant.api, 'ci'), await keyFrom(tenant.api, 'ci')]
  const child = await keyFrom(stolen, 'child')
  const grandchild = await keyFrom(child, 'grandchild')
  const made = [
    child,
    grandchild,
    await grandchild.call('POST /v1/tokens'),
    await stolen.call('POST /v1/oidc/rules', { body: { name: 'back-door', ...RULE } }),
    await stolen.call('POST /v1/webhooks', { body: { url: 'http://127.0.0.1:1/hook', events: ['key.denied'] } }),
  ]
  return { tenant, stolen, child, grandchild, made, innocent: await namesake.call('POST /v1/tokens') }
}

describe('what a key made', () => {
  it('is listed through every generation, even one that was revoked to hide the next', async () => {
    const { tenant, stolen, child, grandchild, made } = await theft()
    expect(ids(await madeBy(tenant.api, stolen))).toEqual(ids(made))
    await revoke(grandchild, child)
    expect(ids(await madeBy(tenant.api, stolen))).toEqual(ids(made.slice(1)))
  })

  it('is revoked with it on request, and nothing else is', async () => {
    const { tenant, stolen, grandchild, made, innocent } = await theft()
    const { revoked, kept } = await revoke(tenant.api, stolen, { made: 'revoke' })
    expect([ids(revoked), kept]).toEqual([ids(made), []])
    await refusal(grandchild.call('GET /v1/me'), 401)
    expect((await tenant.api.all('GET /v1/apikeys')).map(({ name }) => name)).toEqual(['ci', 'admin'])
    expect(ids((await tenant.api.all('GET /v1/tokens')).filter(({ status }) => status === 'active'))).toEqual([
      innocent.id,
    ])
    expect([await tenant.api.all('GET /v1/oidc/rules'), await tenant.api.all('GET /v1/webhooks')]).toEqual([[], []])
  })

  it('is named by the CLI, which can still revoke it once the key is gone', async () => {
    const { tenant, stolen, grandchild, made } = await theft()
    for (const noun of ['apikey', 'oidc'])
      expect((await tenant.cli([noun, 'list'])).stdout).toContain(`ci (${stolen.id})`)
    expect((await tenant.cli(['token', 'list'])).stdout).toContain(`grandchild (${grandchild.id})`)

    const { stdout } = await tenant.cli(['apikey', 'revoke', stolen.id])
    for (const { id } of made) expect(stdout).toContain(id)
    await grandchild.call('GET /v1/me')
    const advice = /too: mother (.*)/.exec(stdout)[1].split(' ')
    expect(ids((await tenant.cli([...advice, '--json'])).json().revoked)).toEqual(ids(made))
    await refusal(grandchild.call('GET /v1/me'), 401)
  })

  it('spares the successor that revokes it, and all that the successor made', async () => {
    const tenant = await mother.tenant()
    const [old, successor] = [await keyFrom(tenant.api, 'old'), await keyFrom(tenant.api, 'new')]
    const later = await keyFrom(successor, 'later')
    expect(ids((await revoke(successor, tenant.caller.key, { made: 'revoke' })).revoked)).toEqual([old.id])
    await later.call('GET /v1/me')
  })

  it('is no way for a limited admin to learn of, or seem to revoke, a wider key', async () => {
    const { tenant, stolen } = await theft()
    await stolen.call('POST /v1/tokens', { body: { category: 'staging' } })
    const limited = await keyFrom(tenant.api, 'limited', { categories: ['staging'] })
    expect(await madeBy(limited, stolen)).toMatchObject([{ kind: 'token', name: 'staging' }])
    await refusal(revoke(limited, stolen, { made: 'revoke' }), 404)
  })

  it('is found in format 1, which stored no ids of makers: by the audit log, else by name', async () => {
    const { tenant, stolen, made, innocent } = await theft()
    const { table } = mother.deps
    for (const partition of ['apikeys', 'tokens', 'oidc', 'webhooks']) {
      const named = partition === 'apikeys' || partition === 'tokens'
      for (const item of await table.all(partitionKey(tenant.id, partition))) {
        await table.put({ ...item, makers: undefined, createdBy: named ? item.createdBy : undefined })
      }
    }
    expect(ids(await madeBy(tenant.api, stolen))).toEqual(ids(made))
    await table.deleteMany(await table.all(shardsOf(tenant.id, 'audit')))
    expect(ids(await madeBy(tenant.api, stolen))).toEqual(ids([...made.slice(0, 3), innocent]))
  })
})

describe('a tenant', () => {
  it('keeps its last lasting admin key unless it insists', async () => {
    const tenant = await mother.tenant()
    const expiring = await keyFrom(tenant.api, 'next', { expiresIn: 90 * 86_400 })
    const error = await refusal(revoke(expiring, tenant.caller.key), 409, 'lockout')
    expect(error.message).toContain(expiring.expiresAt.slice(0, 10))
    expect((await tenant.cli(['apikey', 'revoke', 'admin'])).stderr).toMatch(/no expiry, or pass --force/)
    expect((await tenant.cli(['apikey', 'revoke', 'admin', '--force'])).code).toBe(0)
    await refusal(revoke(expiring, expiring, { force: true }), 409, 'last_admin_key')
  })

  it('is not locked out by revoking a key together with its only successor', async () => {
    const tenant = await mother.tenant()
    const successor = await keyFrom(tenant.api, 'next')
    await refusal(revoke(tenant.api, tenant.caller.key, { made: 'revoke' }), 409, 'last_admin_key')
    expect(await successor.all('GET /v1/apikeys')).toHaveLength(2)
  })

  it('keeps one of two admin keys that revoke each other at once', async () => {
    const tenant = await mother.tenant()
    const other = await authenticate(mother.deps, (await keyFrom(tenant.api, 'other')).key)
    await Promise.allSettled([
      revokeGrants(mother.deps, tenant.caller, [other.key.id], { force: false }),
      revokeGrants(mother.deps, other, [tenant.caller.key.id], { force: false }),
    ])
    expect(await apiKeys(mother.deps, tenant.id)).toHaveLength(1)
  })

  it('is told when a key or a rule expires sooner than it asked', async () => {
    const tenant = await mother.tenant()
    const brief = await keyFrom(tenant.api, 'brief', { expiresIn: 3600 })
    const cli = (...args) => tenant.cli(args, { env: { MOTHER_KEY: brief.key } })
    const warning = `warning: it expires at ${brief.expiresAt.slice(0, 19)}`
    expect(brief.shortened).toBe(false)
    expect((await keyFrom(brief, 'shorter', { expiresIn: 60 })).shortened).toBe(false)
    expect((await cli('apikey', 'create', 'long', '--expires', '90d')).stderr).toContain(warning)
    expect((await cli('apikey', 'create', 'lasting')).stderr).toContain(warning)
    expect((await cli('oidc', 'add', 'ci', '--issuer', RULE.issuer, '--subject', 'a/b')).stderr).toContain(warning)
  })

  it('gets no token that outlasts the key that made it, and is told so', async () => {
    const tenant = await mother.tenant()
    const brief = await keyFrom(tenant.api, 'brief', { expiresIn: 2 * 86_400 })
    const made = await tenant.cli(['token', 'create', '--expires', '90d', '--json'], { env: { MOTHER_KEY: brief.key } })
    expect(made.json()).toMatchObject({ expiresAt: brief.expiresAt, shortened: true })
    expect(made.stderr).toContain('sooner than you asked')
    // This login ends in 12 hours, and the token's default day is within its key's life.
    const { json } = await saltApi(mother.url).send('/login', { username: tenant.name, password: brief.key })
    expect(await mother.client(json.return[0].token).call('POST /v1/tokens', { body: {} })).toMatchObject({
      shortened: false,
    })
  })

  it("is told when a revocation stops a category's unattended fixes", async () => {
    const tenant = await mother.tenant()
    const old = await keyFrom(tenant.api, 'old')
    await old.call('PUT /v1/categories/{name}', { params: { name: 'staging' }, body: { autoFix: 'high' } })
    expect((await tenant.cli(['apikey', 'revoke', 'old'])).stdout).toContain('ran as it in staging, and have stopped')
  })

  it('starts with staging closed to a plain token', async () => {
    const tenant = await mother.tenant()
    expect((await tenant.api.call('GET /v1/categories/{name}', { params: { name: 'staging' } })).open).toBe(false)
  })
})

describe.each([
  ['token', (api) => api.call('POST /v1/tokens', { body: { category: 'qa' } }), '/v1/tokens'],
  ['API key', (api) => keyFrom(api, 'qa', { categories: ['qa', 'staging'] }), '/v1/apikeys'],
  [
    'OIDC rule',
    (api) => api.call('POST /v1/oidc/rules', { body: { name: 'qa', ...RULE, categories: ['qa'] } }),
    '/v1/oidc/rules',
  ],
])('a %s that names a category', (noun, make, path) => {
  it('passes to no later category of that name', async () => {
    const { api, id: tenant } = await mother.tenant()
    const params = { name: 'qa' }
    const create = () => api.call('PUT /v1/categories/{name}', { params, body: {} })
    await create()
    const { id } = await make(api)
    const { message } = await refusal(api.call('DELETE /v1/categories/{name}', { params }), 409, 'category_in_use')
    expect(message).toMatch(new RegExp(`${noun}.*${id}`))

    // Format 1 allowed the deletion.
    await mother.deps.table.delete({ pk: partitionKey(tenant, 'categories'), sk: 'qa' })
    await refusal(create(), 409, 'category_in_use')
    await api.call(`DELETE ${path}/{id}`, { params: { id } })
    await create()
  })
})

it("shows a later category's keys none of the jobs, events and alerts of an earlier one of that name", async () => {
  const tenant = await mother.tenant()
  const params = { name: 'qa' }
  const create = () => tenant.api.call('PUT /v1/categories/{name}', { params, body: {} })
  const move = (category) => tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'web1' }, body: { category } })
  await tenant.enrol('web1')
  await create()
  await move('qa')
  const earlier = await tenant.start('web1', 'test.echo', { arg: ['secret'] })
  const gone = await tenant.enrol('gone1')
  await tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'gone1' }, body: { category: 'qa' } })
  await tenant.start('gone1', 'state.apply')
  await gone.work(() => ({ retcode: 2, return: 'broken' }))
  await soon(mother, async () => expect(await alertsOf(tenant)).toHaveLength(1))
  await tenant.api.call('DELETE /v1/keys/{id}', { params: { id: 'gone1' } })
  const resolved = { status: 'resolved' }
  await soon(mother, async () => expect(await alertsOf(tenant, resolved)).toMatchObject([{ category: 'qa' }]))
  const moved = await tenant.cli(['minion', 'set', 'web1', '--category', 'staging'])
  expect(moved.stderr).toContain('Only a rebuild removes')
  expect((await tenant.cli(['category', 'delete', 'qa', '--yes'])).code).toBe(0)
  await create()
  await move('qa')
  const later = await tenant.start('web1', 'test.ping')

  const key = await tenant.keyWith({ role: 'run', categories: ['qa'] })
  expect((await key.all('GET /v1/jobs')).map(({ jid }) => jid)).toEqual([later.jid])
  await refusal(key.call('GET /v1/jobs/{jid}', { params: { jid: earlier.jid } }), 404)
  const events = JSON.stringify(await key.call('GET /v1/events', { query: { cursor: `${'0'.repeat(14)}.` } }))
  expect(events).toContain(later.jid)
  expect(events).not.toContain(earlier.jid)
  expect(await alertsOf({ api: key }, resolved)).toEqual([])
})

it('ends a login while its tenant is suspended, by its name alone, which opens nothing', async () => {
  const tenant = await mother.tenant()
  const logins = [await tenant.api.call('POST /v1/logins'), await tenant.api.call('POST /v1/logins')].map(
    ({ key }) => key,
  )
  const name = logins[1].slice(0, -41)
  await refusal(mother.client(name).call('GET /v1/me'), 401)
  const suspend = (suspended) =>
    mother.operator.call('PATCH /v1/tenants/{name}', { params: { name: tenant.name }, body: { suspended } })
  await suspend(true)
  for (const text of [logins[0], name]) await mother.client(text).call('DELETE /v1/logins/current')
  await suspend(false)
  for (const login of logins) await refusal(mother.client(login).call('GET /v1/me'), 401)
})

it("finds a verb, a key and a minion's id in the audit log, in any case and with stray spaces", async () => {
  const tenant = await mother.tenant()
  await tenant.enrol('Web-7')
  await tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'Web-7' }, body: { contact: 'ops' } })
  const other = await keyFrom(tenant.api, 'other')
  await revoke(other, await keyFrom(tenant.api, 'old'))
  const found = async (query) => (await tenant.api.all('GET /v1/audit', { query })).map(({ action }) => action)
  for (const query of [{ action: ' Revoke ' }, { search: ' REVOKE  old' }, { actor: ' Other' }, { actor: other.id }]) {
    expect(await found(query)).toEqual(['apikey.revoke'])
  }
  expect(await found({ action: 'key.create' })).toEqual([])
  const { json, stderr } = await tenant.cli(['audit', '--search', ' web-7 ', '--limit', '1', '--json'])
  expect(json()).toMatchObject([{ action: 'minion.set', subject: 'Web-7' }])
  expect(stderr).toContain('There are more than these 1')
})
