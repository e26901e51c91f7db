import { join } from 'node:path'
import { afterAll, describe, expect, it, vi } from 'vitest'
import { createApp } from '../../../../functions/api/app.ts'
import { discover } from '../../../../shared/access/members/openid.ts'
import { sha256 } from '../../../../shared/hash.ts'
import { allShards, systemPartition } from '../../../../shared/platform/layout.ts'
import { callOut } from '../../../../shared/platform/outbound.ts'
import { DAY, HOUR, MINUTE } from '../../../../shared/time.ts'
import { soon } from '../../../support/alerts.ts'
import { fakeMail } from '../../../support/mail.ts'
import { codeIn, joined, redeem, works } from '../../../support/members.ts'
import { refusal, startMother } from '../../../support/mother.ts'
import { CLIENT, startProvider } from '../../../support/provider.ts'

const mail = fakeMail()
const mother = await startMother({ mail, settings: { allowPrivateWebhooks: true } })
const provider = await startProvider(mother, ['sso-a', 'sso-b', 'sso-c', 'sso-d'])
const anyone = mother.client()
afterAll(async () => {
  provider.stop()
  await mother.stop()
})

const invite = ({ api }, address, more = {}) =>
  api.call('POST /v1/members', { body: { address, role: 'run', ...more } })
const relink = (api, { id }, body = { mail: false }) => api.call('POST /v1/members/{id}/link', { params: { id }, body })
const set = (api, { id }, body) => api.call('PATCH /v1/members/{id}', { params: { id }, body })
const ask = (address) => anyone.call('POST /v1/sign-in/mail', { body: { address } })
const tenantsIn = (logins) => logins.map(({ tenant }) => tenant)
const requests = () => mother.deps.table.all(systemPartition('linkRequests'), { prefix: 'request#' })

async function mailedLink(address) {
  const before = mail.to(address).length
  await ask(address)
  await expect.poll(() => mail.to(address).length).toBe(before + 1)
  return mail.to(address).at(-1).text
}

describe('an invitation', () => {
  it('is mailed and not shown, outlasts a look, works once, and is stored and logged nowhere', async () => {
    const tenant = await mother.tenant()
    const invited = await invite(tenant, ' Ada@Example.com ')
    expect(invited).toMatchObject({ address: 'ada@example.com', status: 'invited', link: { url: null } })
    const [{ text }] = mail.to('ada@example.com')
    const code = codeIn(text)
    expect(text).toContain(`${mother.url}/console/#${code}`)
    expect(await anyone.call('POST /v1/sign-in/preview', { body: { code } })).toEqual({
      address: 'ada@example.com',
      tenant: tenant.name,
    })
    await refusal(mother.client(code).call('GET /v1/me'), 401)
    const stored = await mother.deps.table.all(
      ['members', 'logins', 'audit'].flatMap((name) => allShards(tenant.id, name)),
    )
    expect(JSON.stringify([stored, mother.logs])).not.toContain(code.slice(-40))

    const tries = await Promise.allSettled([1, 2, 3].map(() => redeem(mother, code)))
    const [won, ...others] = tries.filter(({ status }) => status === 'fulfilled')
    expect(others).toEqual([])
    expect(await mother.client(won.value[0].key).call('GET /v1/me')).toMatchObject({
      key: { id: invited.id, name: 'ada' },
      member: { address: 'ada@example.com' },
      role: 'run',
    })
    await refusal(invite(tenant, 'ADA@example.com'), 409, 'member_exists')
  })

  it('is given to pass on when its mail fails, and the unsent link is dead', async () => {
    let unsent
    vi.spyOn(mail, 'outcome').mockImplementationOnce((message) => {
      unsent = message.text
      return { status: 'failed', error: 'the server is down' }
    })
    const { link } = await invite(await mother.tenant(), 'down@example.com')
    expect(link.mailProblem).toContain('the server is down')
    await refusal(redeem(mother, unsent), 401, 'link_invalid')
    expect(await redeem(mother, link.url)).toHaveLength(1)
  })

  it('opens no other tenant of that address, mailed or not; only a link that the person asks for does', async () => {
    const [a, b, c, unanswered] = await Promise.all([1, 2, 3, 4].map(() => mother.tenant()))
    const address = 'agency@example.com'
    await joined(mother, a.api, address)
    expect(tenantsIn(await redeem(mother, (await invite(b, address, { mail: false })).link.url))).toEqual([b.name])
    await invite(c, address)
    expect(tenantsIn(await redeem(mother, mail.to(address)[0].text))).toEqual([c.name])
    await invite(unanswered, address)

    const link = await mailedLink(address)
    expect(tenantsIn(await redeem(mother, link))).toEqual([a.name, b.name, c.name])
    await refusal(redeem(mother, link), 401, 'link_invalid')
  })

  it('gives an admin who kept it no more than they have, and says in the log who was handed it', async () => {
    const tenant = await mother.tenant()
    const staging = { role: 'admin', categories: ['staging'] }
    const limited = await joined(mother, tenant.api, 'limited@example.com', staging)
    const puppet = await joined(mother, limited, 'puppet@example.com', staging)
    const { link } = await relink(limited, puppet)
    expect(await tenant.api.all('GET /v1/audit', { query: { actor: puppet.address } })).toMatchObject([
      { action: 'member.login', login: 'link from member limited@example.com' },
    ])
    expect((await tenant.cli(['audit'])).stdout).toContain('puppet@example.com (link from member limited@')
    await set(tenant.api, puppet, { categories: null })
    expect(await works(puppet)).toBe(false)
    await refusal(redeem(mother, link.url), 401)
    await refusal(relink(limited, puppet), 404)
  })

  it('ends with the next one, and a reset ends the logins too', async () => {
    const tenant = await mother.tenant()
    const member = await joined(mother, tenant.api, 'again@example.com')
    const [first, second] = [await relink(tenant.api, member), await relink(tenant.api, member)]
    await refusal(redeem(mother, first.link.url), 401)
    const [{ key }] = await redeem(mother, second.link.url)
    expect([await works(member), await works(mother.client(key))]).toEqual([true, true])
    await set(tenant.api, member, { reset: true })
    expect([await works(member), await works(mother.client(key))]).toEqual([false, false])
  })
})

describe('asking for a link', () => {
  it('is answered and limited alike for a member and a stranger, and mails only the member', async () => {
    await mother.advance(HOUR - (mother.now() % HOUR))
    await joined(mother, (await mother.tenant()).api, 'known@example.com')
    const answers = async (address) => {
      const all = []
      for (const _ of [1, 2, 3, 4]) all.push(await ask(address).catch(({ code }) => code))
      return all
    }
    for (const address of ['known@example.com', 'stranger@example.com']) {
      expect(await answers(address)).toEqual([{}, {}, {}, 'sign_in_rate'])
    }
    await expect.poll(async () => [await requests(), mail.to('known@example.com').length]).toEqual([[], 3])
    expect(mail.to('stranger@example.com')).toEqual([])
  })

  it('is not used up by another tenant, through other spellings of the mailbox', async () => {
    await mother.advance(HOUR - (mother.now() % HOUR))
    const [hers, other] = [await mother.tenant(), await mother.tenant()]
    const member = await joined(mother, hers.api, 'busy@example.com')
    await joined(mother, other.api, member.address)
    for (let tag = 0; tag < 10; tag++) {
      const tagged = await joined(mother, other.api, `busy+${tag}@example.com`)
      await mailedLink(tagged.address)
      await relink(other.api, tagged, { mail: true })
    }
    expect((await invite(other, 'busy+more@example.com')).link.mailProblem).toContain('10 invitations')
    expect((await relink(hers.api, member, { mail: true })).link).toMatchObject({ url: null })
    expect(tenantsIn(await redeem(mother, await mailedLink(member.address)))).toContain(hers.name)
  })

  it("takes the link's host from the service, and not from the request", async () => {
    await joined(mother, (await mother.tenant()).api, 'host@example.com')
    const init = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: '{"address":"host@example.com"}',
    }
    await createApp(mother.deps).fetch(new Request('https://elsewhere.example/v1/sign-in/mail', init), {})
    await expect.poll(() => mail.to('host@example.com')[0]?.text).toContain(`${mother.url}/console/#`)
  })
})

describe('a provider', () => {
  const account = (email, more = {}) => ({ sub: `id of ${email}`, email, email_verified: true, ...more })
  const begin = ({ name }) => anyone.call('POST /v1/sign-in/provider', { body: { tenant: name } })
  const finish = (attempt, url) => anyone.call('POST /v1/sign-in/provider/finish', { body: { attempt, url } })
  async function signIn(tenant, who) {
    const { attempt, url } = await begin(tenant)
    return mother.client((await finish(attempt, await provider.visit(url, who))).key)
  }
  async function withProvider(name) {
    const tenant = await mother.tenant(name)
    await tenant.api.call('PUT /v1/provider', { body: { issuer: provider.issuer, ...CLIENT } })
    return tenant
  }

  it('signs in a member whose address it has verified, and then only that account', async () => {
    const tenant = await withProvider('sso-a')
    const member = await invite(tenant, 'sso@example.com')
    const refused = async (who) => (await refusal(signIn(tenant, who), 401, 'provider_refused')).message
    expect(await refused(account('other@example.com'))).toContain('is not a member')
    expect(await refused(account('sso@example.com', { email_verified: false }))).toContain('no verified address')

    const client = await signIn(tenant, account('SSO@example.com', { sub: 'first' }))
    expect(await client.call('GET /v1/me')).toMatchObject({ tenant: 'sso-a', member: { address: 'sso@example.com' } })
    expect(await refused(account('sso@example.com', { sub: 'second' }))).toContain('another account')
    await set(tenant.api, member, { reset: true })
    const second = await signIn(tenant, account('sso@example.com', { sub: 'second' }))

    const shown = [await tenant.api.call('GET /v1/provider'), await tenant.api.all('GET /v1/audit'), mother.logs]
    expect(JSON.stringify(shown)).toContain(`${provider.issuer} second`)
    expect(JSON.stringify(shown)).not.toContain(CLIENT.clientSecret)
    await tenant.api.call('DELETE /v1/provider')
    expect(await works(second)).toBe(false)
    await refusal(begin(tenant), 404, 'no_provider')
  })

  it("takes an answer once, from the browser that asked, and never one that came to another tenant's URL", async () => {
    const [b, c] = [await withProvider('sso-b'), await withProvider('sso-c')]
    for (const tenant of [b, c]) await invite(tenant, 'both@example.com')
    const [mine, theirs, other] = [await begin(b), await begin(b), await begin(c)]
    expect([...new URL(mine.url).searchParams.keys()]).toEqual(
      expect.arrayContaining(['state', 'nonce', 'code_challenge']),
    )
    const answer = await provider.visit(mine.url, account('both@example.com'))
    await refusal(finish(theirs.attempt, answer), 401)
    expect((await refusal(finish(other.attempt, answer), 401)).message).toContain('begun elsewhere')
    expect(await finish(mine.attempt, answer)).toMatchObject({ tenant: 'sso-b' })
    await refusal(finish(mine.attempt, answer), 401)
  })

  it('cannot be deleted while the last admin needs it, and its wrong secret is named', async () => {
    const tenant = await withProvider('sso-d')
    await invite(tenant, 'only@example.com', { role: 'admin' })
    const admin = await signIn(tenant, account('only@example.com'))
    await admin.call('DELETE /v1/apikeys/{id}', { params: { id: tenant.caller.key.id } })
    await refusal(admin.call('DELETE /v1/provider'), 409, 'last_admin')
    await admin.call('PUT /v1/provider', { body: { ...CLIENT, issuer: provider.issuer, clientSecret: 'wrong' } })
    expect((await refusal(signIn(tenant, account('only@example.com')), 401)).message).toMatch(/invalid_client|401/)
  })

  it('is not asked at a private address', async () => {
    const settings = { allowPrivateWebhooks: false }
    const resolve = async () => [{ address: '10.0.0.1', family: 4 }]
    const deps = { settings, http: { callOut: (url, request) => callOut(settings, url, request, resolve) } }
    await refusal(discover(deps, { ...CLIENT, issuer: provider.issuer }), 400, 'url_refused')
    const { message } = await refusal(discover(deps, { ...CLIENT, issuer: 'https://inside.example' }), 422)
    expect(message).toContain('inside.example is not a public address')
  })
})

describe('a tenant', () => {
  const change = ({ name }, body) => mother.operator.call('PATCH /v1/tenants/{name}', { params: { name }, body })

  it('lets no member in while it is suspended, moves with its members, and takes them along when deleted', async () => {
    const tenant = await mother.tenant('moving')
    const member = await joined(mother, tenant.api, 'moved@example.com')
    const { link } = await relink(tenant.api, member)
    await change(tenant, { suspended: true })
    for (const call of [() => member.call('GET /v1/me'), () => redeem(mother, link.url)]) {
      await refusal(call(), 403, 'tenant_suspended')
    }
    await refusal(redeem(mother, await mailedLink(member.address)), 403, 'tenant_suspended')

    await mother.advance(MINUTE)
    const file = join(mother.dir, 'moving.tar.gz')
    const operate = async (...args) =>
      expect((await tenant.cli(['tenant', ...args], { env: { MOTHER_KEY: mother.operatorKey } })).code).toBe(0)
    await operate('export', 'moving', file)
    await operate('delete', 'moving', '--yes')
    const entries = () => mother.deps.table.all(systemPartition('memberships'), { prefix: sha256(member.address) })
    await soon(mother, () =>
      refusal(mother.operator.call('GET /v1/tenants/{name}', { params: { name: 'moving' } }), 404),
    )
    expect(await entries()).toEqual([])

    await operate('import', file)
    expect(await works(member)).toBe(false)
    const [{ key }] = await redeem(mother, await mailedLink(member.address))
    expect(await mother.client(key).call('GET /v1/me')).toMatchObject({ tenant: 'moving', key: { id: member.id } })
  })
})

describe('as time passes', () => {
  it('links expire, and no login outlasts the sign-in that it came from', async () => {
    const tenant = await mother.tenant()
    const member = await joined(mother, tenant.api, 'time@example.com')
    const { link } = await relink(tenant.api, member)
    const mailed = await mailedLink(member.address)
    await mother.advance(21 * MINUTE)
    await refusal(redeem(mother, mailed), 401)
    await mother.advance(30 * DAY - HOUR)
    await refusal(redeem(mother, link.url), 401)

    const { code } = await member.call('POST /v1/login-codes', { body: { challenge: sha256('mine') } })
    const exchange = (verifier) => anyone.call('POST /v1/login-links/redeem', { body: { code, verifier } })
    for (const wrong of [undefined, 'theirs']) await refusal(exchange(wrong), 401)
    const terminal = mother.client((await exchange('mine')).key)
    const body = new URLSearchParams({ username: tenant.name, password: member.key })
    const salt = mother.client(
      (await (await fetch(`${mother.url}/login`, { method: 'POST', body })).json()).return[0].token,
    )
    expect(await Promise.all([member, terminal, salt].map(works))).toEqual([true, true, true])
    await mother.advance(HOUR)
    expect(await Promise.all([member, terminal, salt].map(works))).toEqual([false, false, false])
  })
})
