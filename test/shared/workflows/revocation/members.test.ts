/** What a member may do, and what changing or removing one does. */
import { afterAll, describe, expect, it, vi } from 'vitest'
import { pushProject } from '../../../../cli/project/push.ts'
import { createApiKey } from '../../../../shared/access/api-keys.ts'
import { authenticate, currentCaller } from '../../../../shared/access/authenticate.ts'
import { listMembers } from '../../../../shared/access/members/member.ts'
import { itemKey } from '../../../../shared/platform/layout.ts'
import { MINUTE } from '../../../../shared/time.ts'
import { changeMember } from '../../../../shared/workflows/revocation/change-member.ts'
import { removeMember } from '../../../../shared/workflows/revocation/remove-member.ts'
import { revoke } from '../../../../shared/workflows/revocation/revoke.ts'
import { soon } from '../../../support/alerts.ts'
import { scratchFolders } from '../../../support/folders.ts'
import { fakeMail } from '../../../support/mail.ts'
import { joined, redeem, works } from '../../../support/members.ts'
import { refusal, startMother } from '../../../support/mother.ts'

const mail = fakeMail()
const mother = await startMother({ mail, settings: { allowPrivateWebhooks: true } })
const folder = scratchFolders()
afterAll(() => mother.stop())

const STAGING = { role: 'admin', categories: ['staging'] }
const invite = (api, address, scope) => api.call('POST /v1/members', { body: { address, mail: false, ...scope } })
const set = (api, { id }, body) => api.call('PATCH /v1/members/{id}', { params: { id }, body })
const remove = (api, { id }, query) => api.call('DELETE /v1/members/{id}', { params: { id }, query })
const named = (list) => list.map(({ kind, name }) => `${kind} ${name}`)
const callerOf = ({ key }) => authenticate(mother.deps, key)

async function keyFrom(api, name, scope = { role: 'admin' }) {
  const { key, id } = await api.call('POST /v1/apikeys', { body: { name, ...scope } })
  return { ...mother.client(key), key, id }
}
/** An admin who can sign in again by themself. */
async function byMail({ api }, address) {
  const { id } = await invite(api, address, { role: 'admin', mail: true })
  const [{ key }] = await redeem(mother, mail.to(address).at(-1).text)
  return { ...mother.client(key), id, key }
}
async function fleet() {
  const tenant = await mother.tenant()
  const minions = [
    await tenant.enrol('live', { category: 'production' }),
    await tenant.enrol('stage', { category: 'staging' }),
  ]
  const schedule = (api, name, job = { tgt: '*' }) =>
    api.call('PUT /v1/schedules/{name}', {
      params: { name },
      body: { cron: '0 0 29 2 *', job: { fun: 'test.ping', ...job } },
    })
  async function reaches(name) {
    const { jid } = await tenant.api.call('POST /v1/schedules/{name}/run', { params: { name } })
    for (const minion of minions) await minion.work()
    await tenant.wait(jid)
    return Object.keys(await tenant.statuses(jid)).sort()
  }
  return { tenant, minions, schedule, reaches }
}

describe('a member', () => {
  it('is named by the audit log, by jobs and by what they make', async () => {
    const { tenant } = await fleet()
    const ada = await joined(mother, tenant.api, 'ada@example.com')
    await ada.call('POST /v1/jobs', { body: { tgt: '*', fun: 'test.ping' } })
    expect(await ada.call('POST /v1/tokens')).toMatchObject({ createdBy: ada.address, createdById: ada.id })
    expect(await tenant.api.all('GET /v1/jobs', { query: { key: ada.address } })).toMatchObject([{ user: ada.address }])
    const entries = await tenant.api.all('GET /v1/audit', { query: { actor: ada.address } })
    expect(entries.map(({ action }) => action).sort()).toEqual(['job.run', 'member.login', 'token.create'])
  })

  it('mints, invites and promotes nothing broader than themself, and sets only their own mail', async () => {
    const { api } = await mother.tenant()
    const [owner, limited] = [
      await joined(mother, api, 'o@example.com'),
      await joined(mother, api, 'l@example.com', STAGING),
    ]
    await refusal(keyFrom(limited, 'wide'), 403)
    await refusal(invite(limited, 'w@example.com', { role: 'read' }), 403)
    await refusal(set(limited, limited, { categories: null }), 403)
    for (const call of [() => set(limited, owner, STAGING), () => remove(limited, owner)]) await refusal(call(), 404)
    expect(await limited.all('GET /v1/members')).toMatchObject([{ address: limited.address }])
    await refusal(api.call('DELETE /v1/categories/{name}', { params: { name: 'staging' } }), 409)

    await set(api, limited, { role: 'read' })
    await refusal(limited.call('POST /v1/tokens', { body: { category: 'staging' } }), 403)
    expect(await limited.call('PATCH /v1/me', { body: { alerts: true } })).toMatchObject({ alerts: true, role: 'read' })
  })

  it('does not outlast the key that invited them, which gains nothing lasting through another', async () => {
    const { api } = await mother.tenant()
    const brief = await keyFrom(api, 'brief', { role: 'admin', expiresIn: 60 })
    await refusal(invite(brief, 'p@example.com', { role: 'read' }), 409, 'member_would_expire')
    const [puppet, kept] = [
      await joined(mother, brief, 'p@example.com', { role: 'admin', allowExpiry: true }),
      await invite(brief, 'k@example.com', { role: 'read', allowExpiry: true }),
    ]
    const lasting = await invite(api, 'lasting@example.com', { role: 'read' })
    await refusal(brief.call('POST /v1/members/{id}/link', { params: lasting, body: { mail: false } }), 403)
    await refusal(set(brief, lasting, { role: 'admin' }), 403)
    expect((await set(puppet, puppet, { expiresAt: null })).expiresAt).not.toBeNull()
    expect((await set(api, kept, { expiresAt: null })).expiresAt).toBeNull()
    await refusal(redeem(mother, kept.link.url), 401)
    await mother.advance(2 * MINUTE)
    expect(await works(puppet)).toBe(false)
  })
})

describe('a change of scope', () => {
  it('narrows their schedules at once, and widens one only when they set it again', async () => {
    const { tenant, schedule, reaches } = await fleet()
    const ada = await joined(mother, tenant.api, 'ada@example.com', STAGING)
    await schedule(ada, 'ping')
    await set(tenant.api, ada, { categories: null })
    expect(await reaches('ping')).toEqual(['stage'])
    await schedule(ada, 'ping')
    expect(await reaches('ping')).toEqual(['live', 'stage'])
    await set(tenant.api, ada, { categories: ['production'] })
    expect(await reaches('ping')).toEqual(['live'])
    await set(tenant.api, ada, { role: 'read' })
    await refusal(reaches('ping'), 409, 'schedule_stopped')
    await remove(tenant.api, ada)
    await refusal(reaches('ping'), 409, 'schedule_stopped')
  })

  it.each([{ role: 'read' }, { categories: ['staging'] }])('to %j stops their queued job', async (change) => {
    const { tenant, minions } = await fleet()
    const ada = await joined(mother, tenant.api, 'ada@example.com')
    const { jid } = await ada.call('POST /v1/jobs', { body: { tgt: 'live', fun: 'cmd.run', queueFor: 3600 } })
    await set(tenant.api, ada, change)
    expect((await minions[0].sync()).jobs).toEqual([])
    expect(await tenant.statuses(jid)).toEqual({ live: 'skipped' })
  })

  it("leaves them no other member's login or link", async () => {
    const { api } = await mother.tenant()
    const ada = await joined(mother, api, 'ada@example.com')
    const asBob = await joined(mother, ada, 'bob@example.com')
    const { link } = await ada.call('POST /v1/members/{id}/link', { params: { id: asBob.id }, body: { mail: false } })
    expect((await refusal(set(api, ada, { role: 'read' }), 409, 'made_too_wide')).message).toContain('bob@example.com')
    await set(api, ada, { role: 'read', made: 'revoke' })
    expect(await Promise.all([ada, asBob].map(works))).toEqual([true, false])
    await refusal(redeem(mother, link.url), 401)
  })

  it('leaves them no wider key, even one that a request under way makes', async () => {
    const { api } = await mother.tenant()
    const ada = await joined(mother, api, 'ada@example.com')
    const [wide, small, before] = [
      await keyFrom(ada, 'wide'),
      await keyFrom(ada, 'small', { role: 'read' }),
      await callerOf(ada),
    ]
    expect((await refusal(set(api, ada, { role: 'run' }), 409, 'made_too_wide')).message).toContain(wide.id)
    await set(api, ada, { role: 'run', made: 'revoke' })
    const late = mother.client((await createApiKey(mother.deps, before, { name: 'late', role: 'admin' })).key)
    await mother.advance(2 * MINUTE)
    await soon(mother, async () =>
      expect(await Promise.all([wide, late, small].map(works))).toEqual([false, false, true]),
    )
  })
})

describe('a removal', () => {
  it('does what it listed: revokes what they made, keeps whom they invited, and ends logins they could hold', async () => {
    const tenant = await mother.tenant()
    const ada = await joined(mother, tenant.api, 'ada@example.com')
    const key = await keyFrom(ada, 'ci')
    const child = await keyFrom(key, 'child')
    await ada.call('POST /v1/tokens', { body: { category: 'staging' } })
    await ada.call('POST /v1/webhooks', { body: { name: 'hers', url: `${mother.url}/nowhere` } })
    const pending = await invite(ada, 'pending@example.com', { role: 'admin' })
    const [bob, eve] = [await joined(mother, ada, 'bob@example.com'), await joined(mother, ada, 'eve@example.com')]
    const bobs = await keyFrom(bob, 'bobs')
    const { link } = await ada.call('POST /v1/members/{id}/link', { params: { id: bob.id }, body: { mail: false } })
    const asBob = mother.client((await redeem(mother, link.url))[0].key)

    const listed = await bob.call('GET /v1/members/{id}/removal', { params: { id: ada.id } })
    expect(named(listed.revoked)).toEqual([
      'apikey ci',
      'apikey child',
      'token staging',
      'webhook hers',
      'member pending@example.com',
    ])
    expect(named(listed.kept)).toEqual(['member bob@example.com', 'member eve@example.com', 'apikey bobs'])
    expect(await remove(bob, ada)).toEqual(listed)
    expect(await Promise.all([ada, key, child, eve, asBob].map(works))).toEqual([false, false, false, false, false])
    expect(await Promise.all([bob, bobs].map(works))).toEqual([true, true])
    await refusal(redeem(mother, pending.link.url), 401)
    expect(await bob.all('GET /v1/tokens')).toMatchObject([{ status: 'revoked' }])
    expect(await bob.all('GET /v1/webhooks')).toEqual([])
  })

  it('hands over schedules, fixes and the reactor, and widens none of them', async () => {
    const { tenant, schedule, reaches } = await fleet()
    const { api } = tenant
    const ada = await joined(mother, api, 'ada@example.com')
    await ada.call('PUT /v1/categories/{name}', { params: { name: 'staging' }, body: { autoFix: 'high' } })
    const files = {
      'mother.yaml': "reactor:\n  - 'app/*': [salt://react.sls]\n",
      'salt/top.sls': 'base: {}\n',
      'salt/react.sls': "ping:\n  local.test.ping:\n    - tgt: '*'\n",
    }
    await pushProject(ada, folder(files), {})
    await schedule(await keyFrom(ada, 'ci', { role: 'run', categories: ['staging'] }), 'by-key')
    await ada.call('PUT /v1/nodegroups/{name}', { params: { name: 'ada:mine' }, body: { definition: 'live' } })
    await schedule(ada, 'own', { tgt: 'ada:mine', tgtType: 'nodegroup' })

    expect(named((await remove(api, ada)).handedOver)).toEqual([
      'schedule by-key',
      'schedule own',
      'auto-fix staging',
      'reactor base',
    ])
    await mother.advance(2 * MINUTE)
    await soon(mother, async () =>
      expect(await mother.deps.table.get(itemKey(tenant.id, 'departures', 'gone', ada.id))).toBeUndefined(),
    )
    expect([await reaches('by-key'), await reaches('own')]).toEqual([['stage'], ['live']])
    expect(await api.all('GET /v1/schedules')).toMatchObject([{ setBy: 'admin', status: 'active' }, { setBy: 'admin' }])
    expect(await api.all('GET /v1/reactors')).toMatchObject([{ key: 'admin', problem: null }])
    const staging = (await api.all('GET /v1/categories')).find(({ name }) => name === 'staging')
    expect([staging.autoFix, staging.autoFixStopped]).toEqual(['high', undefined])
  })

  it("ends a login that they made with another member's", async () => {
    const { api } = await mother.tenant()
    const ada = await joined(mother, api, 'ada@example.com')
    const asCarol = await joined(mother, await joined(mother, ada, 'bob@example.com'), 'carol@example.com')
    expect((await remove(api, ada)).loggedOut).toEqual(['bob@example.com', 'carol@example.com'])
    expect(await works(asCarol)).toBe(false)
  })

  it.each([
    ['a hand-over', remove],
    ['a promotion', (api, ada) => set(api, ada, { categories: null })],
  ])('or %s gives a schedule no later category of the same name', async (_, free) => {
    const { tenant, schedule } = await fleet()
    const { api } = tenant
    const params = { name: 'client' }
    await api.call('PUT /v1/categories/{name}', { params, body: {} })
    const ada = await joined(mother, api, 'ada@example.com', { role: 'run', categories: ['client', 'staging'] })
    await schedule(ada, 'ping')
    await free(api, ada)
    const reached = async () => {
      const { key } = await mother.deps.table.get(itemKey(tenant.id, 'schedules', 'ping'))
      return (await currentCaller(mother.deps, tenant.caller.tenant, key)).scope.categories
    }
    expect(await reached()).toEqual(['client', 'staging'])
    await api.call('DELETE /v1/categories/{name}', { params })
    await api.call('PUT /v1/categories/{name}', { params, body: {} })
    expect(await reached()).toEqual(['staging'])
    await remove(api, ada).catch(() => {})
    expect(await reached()).toEqual(['staging'])
  })

  it('is finished by the worker if the request dies', async () => {
    const tenant = await mother.tenant()
    const ada = await joined(mother, tenant.api, 'ada@example.com')
    await ada.call('POST /v1/tokens')
    const table = Object.create(mother.deps.table)
    vi.spyOn(table, 'commit').mockImplementation(async (writes) => {
      await mother.deps.table.commit(writes)
      throw new Error('crashed')
    })
    await expect(removeMember({ ...mother.deps, table }, tenant.caller, ada.id, true)).rejects.toThrow('crashed')
    expect([await works(ada), await tenant.api.all('GET /v1/tokens')]).toMatchObject([false, [{ status: 'active' }]])
    await mother.advance(2 * MINUTE)
    await soon(mother, async () =>
      expect(await tenant.api.all('GET /v1/tokens')).toMatchObject([{ status: 'revoked' }]),
    )
  })

  it('leaves nothing to a later member of that address', async () => {
    const { tenant, minions } = await fleet()
    const first = await joined(mother, tenant.api, 'ada@example.com')
    const { key } = await callerOf(first)
    await first.call('PUT /v1/nodegroups/{name}', { params: { name: 'ada:mine' }, body: { definition: 'live' } })
    await first.call('POST /v1/jobs', { body: { tgt: 'live', fun: 'cmd.run', queueFor: 3600 } })
    const { link } = await tenant.api.call('POST /v1/members/{id}/link', {
      params: { id: first.id },
      body: { mail: false },
    })
    await remove(tenant.api, first)
    const second = await joined(mother, tenant.api, 'ada@example.com')
    expect([await works(first), await currentCaller(mother.deps, tenant.caller.tenant, key)]).toEqual([
      false,
      undefined,
    ])
    await refusal(redeem(mother, link.url), 401)
    expect(await second.all('GET /v1/nodegroups')).toEqual([])
    expect((await minions[0].sync()).jobs).toEqual([])
  })

  it('goes with the revocation of a stolen key that invited them, on request', async () => {
    const { api } = await mother.tenant()
    const stolen = await keyFrom(api, 'stolen')
    const [thief, honest] = [await joined(mother, stolen, 't@example.com'), await joined(mother, api, 'h@example.com')]
    const { link } = await stolen.call('POST /v1/members/{id}/link', {
      params: { id: honest.id },
      body: { mail: false },
    })
    const posing = mother.client((await redeem(mother, link.url))[0].key)
    const key = await keyFrom(thief, 'spare')
    const query = { made: 'revoke', members: 'remove' }
    const { loggedOut } = await api.call('DELETE /v1/apikeys/{id}', { params: { id: stolen.id }, query })
    expect(loggedOut).toEqual([honest.address])
    expect(await Promise.all([thief, key, posing].map(works))).toEqual([false, false, false])
  })

  it('goes with a key only after a listing, and then hands over too', async () => {
    const { tenant, schedule, reaches } = await fleet()
    const first = await keyFrom(tenant.api, 'first')
    const [ada, spare] = [await byMail({ api: first }, 'team@example.com'), await keyFrom(first, 'spare')]
    const ci = await keyFrom(ada, 'ci', { role: 'run', categories: ['staging'] })
    await schedule(ci, 'hers')
    await schedule(first, 'its')
    const query = { made: 'revoke', members: 'remove' }
    await refusal(first.call('DELETE /v1/apikeys/{id}', { params: { id: first.id }, query }), 409, 'self_removal')
    const revokeWith = (...flags) => tenant.cli(['apikey', 'revoke', first.id, '--with-made', ...flags])
    const working = () => Promise.all([first, spare, ada, ci].map(works))

    expect((await revokeWith()).stderr).toMatch(/team@example.com.*schedule hers.*--members remove/s)
    expect(await working()).toEqual([true, true, true, true])
    await revokeWith('--members', 'keep')
    expect(await working()).toEqual([false, false, true, true])
    expect((await revokeWith('--members', 'remove')).stdout).toContain('the schedule hers')
    expect(await working()).toEqual([false, false, false, false])
    expect(await reaches('hers')).toEqual(['stage'])
    await refusal(reaches('its'), 409, 'schedule_stopped')
  })
})

describe('the last admin', () => {
  const revokeFirst = (api, tenant) => api.call('DELETE /v1/apikeys/{id}', { params: { id: tenant.caller.key.id } })

  it('may be a member, but not one who needs an admin to sign in again', async () => {
    const tenant = await mother.tenant()
    const helped = await joined(mother, tenant.api, 'helped@example.com')
    await refusal(revokeFirst(helped, tenant), 409, 'last_admin_key')
    const ada = await byMail(tenant, 'last@example.com')
    await revokeFirst(ada, tenant)
    await keyFrom(ada, 'goes-with-her')
    await refusal(remove(helped, ada), 409)
    await refusal(remove(ada, ada), 409, 'self_removal')
    await refusal(set(ada, ada, { role: 'read', made: 'revoke' }), 409)
    expect(await ada.call('GET /v1/me')).toMatchObject({ role: 'admin' })
  })

  it.each([
    ['remove', (by, { key }) => removeMember(mother.deps, by, key.id, true)],
    ['demote', (by, { key }) => changeMember(mother.deps, by, key.id, { role: 'run' })],
  ])('stays when two admins %s each other at once', async (verb, act) => {
    const tenant = await mother.tenant()
    const admins = [await byMail(tenant, `a-${verb}@example.com`), await byMail(tenant, `b-${verb}@example.com`)]
    await revokeFirst(admins[0], tenant)
    const [a, b] = await Promise.all(admins.map(callerOf))
    await Promise.allSettled([act(a, b), act(b, a)])
    expect((await listMembers(mother.deps, tenant.id)).filter(({ scope }) => scope.role === 'admin')).toHaveLength(1)
  })

  it('stays when a key and a member revoke each other at once', async () => {
    const tenant = await mother.tenant()
    const ada = await byMail(tenant, 'race@example.com')
    const caller = await callerOf(ada)
    await Promise.allSettled([
      removeMember(mother.deps, tenant.caller, ada.id, true),
      revoke(mother.deps, caller, { kind: 'apikey', id: tenant.caller.key.id }, { made: 'keep', force: false }),
    ])
    expect((await Promise.all([tenant.api, ada].map(works))).sort()).toEqual([false, true])
  })
})
