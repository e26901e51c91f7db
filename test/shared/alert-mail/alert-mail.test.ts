import { setTimeout as sleep } from 'node:timers/promises'
import { simpleParser } from 'mailparser'
import { afterEach, beforeEach, expect, it } from 'vitest'
import { memberKey } from '../../../shared/access/members/member.ts'
import { TURN } from '../../../shared/alert-mail/task.ts'
import { inParallel } from '../../../shared/batches.ts'
import { suppress } from '../../../shared/mail/suppression.ts'
import { allShards } from '../../../shared/platform/layout.ts'
import { DAY, HOUR, MINUTE } from '../../../shared/time.ts'
import { alertsOf, setCategory } from '../../support/alerts.ts'
import { fakeMail } from '../../support/mail.ts'
import { refusal, startMother } from '../../support/mother.ts'

const ADA = 'ada@example.com'
const OLD_SYSTEM = { os: 'Debian', osrelease: '9', osmajorrelease: 9 }
let mail
let isOn
let mother
let tenant

beforeEach(async () => {
  mail = fakeMail()
  isOn = true
  const wrap = (deps) => Object.defineProperty({ ...deps }, 'mail', { get: () => (isOn ? mail : undefined) })
  mother = await startMother({ wrap })
  // Rates are by the day, so each test starts one.
  await mother.advance(DAY - (mother.now() % DAY))
  tenant = await quietTenant('acme')
})
afterEach(async () => {
  expect(mother.logs.filter(({ level }) => level === 'error')).toEqual([])
  await mother.stop()
})

/** Its minions raise no alert by the clock alone. */
async function quietTenant(name: string) {
  const made = await mother.tenant(name)
  const quiet = { staleAfter: null, unconfiguredAfter: null, remindEvery: null }
  for (const category of ['production', 'staging']) await setCategory(made, quiet, category)
  return made
}

/** Moves the clock on, and waits until nothing of the tenant's is under way or about to be due. */
async function pass(ms = 0, of = tenant) {
  await mother.advance(ms)
  const partitions = ['watches', 'recipients', 'mail'].flatMap((name) => allShards(of.id, name))
  // Partitions are read one by one, so work that moves between them can slip past a single look.
  for (let quiet = 0; quiet < 2; await sleep(10)) {
    const items = await mother.deps.table.all([...partitions, 'system#mail'])
    const wait = Math.min(...items.map(({ due }) => due?.at ?? Infinity)) - mother.now()
    const isSending = items.some(({ notBefore }) => Math.ceil((notBefore - mother.now()) / 10_000) === TURN / 10_000)
    quiet = wait > 3000 && !isSending ? quiet + 1 : 0
    if (wait <= 3000) await mother.advance(Math.max(wait, 0))
  }
}

/** Lets the alerts open, and then lets the pause after a mail go by. */
async function mailed() {
  await pass()
  await pass(11 * MINUTE)
}

async function oldServer(id: string, contact?: string, options = {}, of = tenant) {
  const minion = await of.enrol(id, { contact, category: 'production', grains: OLD_SYSTEM, ...options })
  await minion.sync()
  return minion
}

const linkIn = ({ text }, page: string) => new RegExp(`http\\S+/mail/${page}\\S+`).exec(text)[0]
const post = (url: string, body?) => fetch(url, { method: 'POST', body })
const subjects = (address = ADA) => mail.to(address).map(({ subject }) => subject)
const shown = (address = ADA) => tenant.api.call('GET /v1/mail/addresses/{address}', { params: { address } })
const QUESTION = '[acme] Do you want alerts about your servers?'
const END_OF_LIFE = '[acme] A server runs a system that gets no more security updates'

/** Has the address confirm while all is well, and forgets the question. */
async function confirmed(address = ADA) {
  await tenant.enrol(`well-${address}`, { contact: address, category: 'production' })
  await confirm(address)
}

async function confirm(address: string) {
  await pass()
  await post(linkIn(mail.to(address).at(-1), 'confirm'))
  await pass()
  mail.sent = mail.sent.filter(({ to, subject }) => to !== address || subject !== QUESTION)
}

it('asks once, tells nothing until the address confirms, and then tells what is open', async () => {
  await oldServer('buy-pills', `Cheap Pills <${ADA}>`)
  await oldServer('web2', ADA.toUpperCase())
  await mailed()
  await pass(8 * DAY)
  await mailed()
  expect(await alertsOf(tenant)).toHaveLength(2)
  expect(subjects()).toEqual([QUESTION])
  const [question] = mail.sent
  expect(JSON.stringify(question).replace(/code=[\w.-]+/g, '')).not.toMatch(/pills|web2|debian/i)

  const page = await fetch(linkIn(question, 'confirm'))
  expect(await page.text()).toContain('Send me alerts')
  await fetch(question.unsubscribeUrl)
  await fetch(linkIn(question, 'confirm'), { method: 'HEAD' })
  expect((await shown()).status).toBe('asked')

  for (const _ of ['once', 'again']) await post(linkIn(question, 'confirm'))
  await mailed()
  expect(subjects()).toEqual([QUESTION, '[acme] 2 alerts about your servers'])
  const entries = await tenant.api.all('GET /v1/audit')
  expect(entries.filter(({ action }) => action === 'mail.confirm')).toMatchObject([{ subject: ADA }])
})

it('refuses a link that was altered or cut short, and one of a tenant that is gone', async () => {
  await oldServer('web1', ADA)
  await pass()
  const link = linkIn(mail.sent[0], 'confirm')
  const [body, signature] = new URL(link).searchParams.get('code').split('.')
  const forged = Buffer.from(`${Buffer.from(body, 'base64url')}`.replace('ada', 'bob')).toString('base64url')
  for (const code of [`${forged}.${signature}`, body, '']) {
    expect((await post(`${mother.url}/mail/confirm?code=${code}`)).status).toBe(404)
  }
  expect((await shown()).status).toBe('asked')

  await mother.operator.call('DELETE /v1/tenants/{name}', { params: { name: 'acme' } })
  expect((await post(link)).status).toBe(404)
  const left = async () => mother.deps.table.all(['recipients', 'mail'].flatMap((name) => allShards(tenant.id, name)))
  await expect.poll(left).toEqual([])
})

it('tells a contact what is wrong, where and what to do, of its own servers only, and when it is over', async () => {
  await confirmed()
  await confirmed('bob@example.com')
  const web = await oldServer('web1', ADA)
  await oldServer('db1', 'bob@example.com')
  await mailed()

  expect(subjects()).toEqual([END_OF_LIFE])
  const [{ text }] = mail.to(ADA)
  expect(text).toMatch(/^web1 runs a system .*\(high\)\n\n {2}Debian 9 has had no .*\n\n {2}What to do: Upgrade/)
  expect(text).toContain(`${mother.url}/console/minions/web1?tenant=acme\n`)
  expect(text).not.toContain('db1')

  await web.call('PUT', 'grains', { grains: { ...OLD_SYSTEM, osrelease: '13', osmajorrelease: 13 } })
  await mailed()
  expect(subjects()).toEqual([END_OF_LIFE, '[acme] 1 alert resolved'])
})

it('sends a hundred alerts as one message, and the next only after a pause', async () => {
  await confirmed()
  const ids = Array.from({ length: 100 }, (_, at) => `web${at}`)
  await setCategory(tenant, { staleAfter: DAY / 1000 }, 'staging')
  await inParallel(ids, (id) => tenant.enrol(id, { contact: ADA, category: 'staging' }))
  await pass()
  await pass(DAY)
  await pass(MINUTE)
  expect(subjects()).toEqual(['[acme] 100 alerts about your servers'])
  expect(new Set(mail.sent[0].text.match(/web\d+(?= has stopped)/g))).toEqual(new Set(ids))

  await oldServer('late', ADA)
  await pass()
  await pass(5 * MINUTE)
  expect(subjects()).toHaveLength(1)
  await pass(5 * MINUTE)
  expect(subjects()).toHaveLength(2)
})

it('holds back what was muted, or went to another contact, while it waited', async () => {
  await confirmed()
  for (const id of ['muted', 'sold', 'kept']) await oldServer(id, ADA)
  await pass()
  const [{ id }] = await alertsOf(tenant, { minion: 'muted' })
  await tenant.api.call('PATCH /v1/alerts/{id}', { params: { id }, body: { action: 'mute' } })
  await tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'sold' }, body: { contact: 'bob@example.com' } })
  await mailed()

  expect(mail.to(ADA).map(({ text }) => text.match(/^\S+(?= runs)/gm))).toEqual([['kept']])
  expect(subjects('bob@example.com')).toEqual([QUESTION])
})

it('stops at one click, for that tenant alone, and is not asked again', async () => {
  await confirmed()
  await oldServer('web1', ADA)
  await mailed()
  await oldServer('web2', ADA)
  await pass()

  const answer = await post(mail.sent[0].unsubscribeUrl, new URLSearchParams({ 'List-Unsubscribe': 'One-Click' }))
  expect([answer.status, answer.redirected]).toEqual([200, false])
  await oldServer('web3', ADA)
  await mailed()
  await pass(8 * DAY)
  await mailed()
  expect(subjects()).toEqual([END_OF_LIFE])
  await refusal(tenant.api.call('POST /v1/mail/addresses/{address}/ask', { params: { address: ADA } }), 409)

  const other = await quietTenant('other')
  await oldServer('web1', ADA, {}, other)
  await pass(0, other)
  expect(subjects().at(-1)).toBe('[other] Do you want alerts about your servers?')
})

it('asks 50 addresses a day, and none that only a pending or a deleted minion names', async () => {
  await tenant.enrol('pending', { contact: ADA, manual: true })
  const named = (from) => Array.from({ length: 6 }, (_, at) => `victim${from + at}@example.com`).join(' ')
  for (let at = 0; at < 9; at++) await tenant.enrol(`spam${at}`, { contact: named(at * 6), category: 'production' })
  await pass()
  await tenant.enrol('last', { contact: 'last@example.com', category: 'production' })
  await pass(HOUR)
  expect(mail.sent).toHaveLength(50)
  expect(await shown('last@example.com')).toMatchObject({ status: 'new', problem: expect.stringContaining('50') })

  await tenant.api.call('DELETE /v1/keys/{id}', { params: { id: 'last' } })
  await pass(DAY)
  expect(mail.sent).toHaveLength(54)
  expect([mail.to(ADA), mail.to('last@example.com')]).toEqual([[], []])
})

it('asks the contacts that were stored before mail was turned on', async () => {
  isOn = false
  await oldServer('web1', ADA)
  await tenant.enrol('well', { contact: 'Bob <bob@example.com>', category: 'production' })
  await mailed()
  await pass(DAY)
  expect(await tenant.api.all('GET /v1/mail/addresses')).toEqual([])
  expect((await tenant.cli(['mail', 'list'])).stderr).toContain('sends no mail')

  isOn = true
  await pass()
  expect([subjects(), subjects('bob@example.com')]).toEqual([[QUESTION], [QUESTION]])
})

it('tells what opened while mail was off, however long that lasted', async () => {
  await confirmed()
  isOn = false
  await oldServer('web1', ADA)
  await mailed()
  await pass(8 * DAY)
  isOn = true
  await pass(HOUR)
  expect(subjects()[0]).toBe(END_OF_LIFE)
})

it('tells a confirmed address, once, what is open on a server that is handed to it', async () => {
  await confirmed()
  await oldServer('web1')
  await mailed()
  for (const contact of [ADA, `Ada <${ADA}>`]) {
    await tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'web1' }, body: { contact } })
    await mailed()
    expect(subjects()).toEqual([END_OF_LIFE])
  }
})

it('tells what is open to whoever is invited with --alerts, once they have confirmed', async () => {
  const BOB = 'bob@example.com'
  await confirmed()
  await oldServer('web1')
  await mailed()
  for (const address of [ADA, BOB]) {
    expect((await tenant.cli(['member', 'invite', address, '--role', 'read', '--alerts'])).code).toBe(0)
  }
  await mailed()
  const afterInvitation = (address) => subjects(address).filter((subject) => !/invit/i.test(subject))
  expect([afterInvitation(ADA), afterInvitation(BOB)]).toEqual([[END_OF_LIFE], [QUESTION]])
  const question = mail.to(BOB).find(({ subject }) => subject === QUESTION)
  await post(linkIn(question, 'confirm'))
  await mailed()
  expect(afterInvitation(BOB)).toEqual([QUESTION, END_OF_LIFE])
})

it('tries for three days, as for a webhook, and tells what is still open once mail works again', async () => {
  await confirmed()
  const attempts = []
  mail.outcome = () => attempts.push(mother.now()) && { status: 'failed', error: 'the server is down' }
  await oldServer('web1', ADA)
  await pass()
  while (attempts.length < 11) await pass(Date.parse((await shown()).nextAttemptAt) - mother.now())
  expect((attempts[10] - attempts[0]) / DAY).toSatisfy((days) => days > 3 && days < 3.6)
  const { stdout } = await tenant.cli(['mail', 'show', ADA])
  expect(stdout).toMatch(/confirmed .*the server is down\n.*failed +the server is down/s)

  mail.outcome = () => ({ status: 'sent' })
  await pass(DAY)
  await mailed()
  expect(subjects()).toEqual([END_OF_LIFE])
})

it('sends nothing after a bounce or a complaint, until the operator lifts it', async () => {
  await confirmed()
  let attempts = 0
  mail.outcome = () => ++attempts && { status: 'bounced', error: 'no such mailbox' }
  for (const id of ['web1', 'web2']) await oldServer(id, ADA).then(mailed)
  expect([attempts, (await shown()).status]).toEqual([1, 'bounced'])

  await suppress(mother.deps, ADA, 'complained')
  await pass(40 * DAY)
  await mailed()
  expect([attempts, (await shown()).status]).toEqual([1, 'complained'])

  mail.outcome = () => ({ status: 'sent' })
  expect((await tenant.cli(['mail', 'unblock', ADA], { env: { MOTHER_KEY: mother.operatorKey } })).code).toBe(0)
  await pass(DAY)
  await mailed()
  expect(subjects()).toEqual(['[acme] 2 alerts about your servers'])
})

it('asks again when an admin says so, but not within a day', async () => {
  await oldServer('web1', ADA)
  await pass()
  expect((await tenant.cli(['mail', 'ask', ADA])).stderr).toContain('less than a day ago')
  await pass(DAY)
  expect((await tenant.cli(['mail', 'ask', ADA])).code).toBe(0)
  await pass()
  expect(subjects()).toEqual([QUESTION, QUESTION])
})

it('sends a digest each week, of stale, vulnerable and outdated servers, and none when there are none', async () => {
  await confirmed()
  await confirmed('well@example.com')
  await setCategory(tenant, { staleAfter: 3600, unconfiguredAfter: 3600 }, 'staging')
  await oldServer('ancient', ADA)
  await oldServer('silent', ADA, { category: 'staging', grains: {} })
  for (let day = 0; day < 16; day++) await pass(DAY).then(mailed)

  const digests = mail.sent.filter(({ subject }) => subject.includes('digest'))
  const expected = { to: ADA, subject: '[acme] Weekly digest: 2 servers to look at' }
  expect(digests).toMatchObject([expected, expected])
  expect(digests[0].text).toMatch(/ancient runs a system.*silent has stopped checking in/s)
  expect(digests[0].text).not.toContain('kept configured')
})

it('keeps what a minion says out of the subject, and from being a link', async () => {
  await confirmed()
  const body = { package: 'bash', below: '5.2', severity: 'critical' }
  await tenant.api.call('PUT /v1/alert-rules/{name}', { params: { name: 'old-bash' }, body })
  const minion = await oldServer('www.evil.com', ADA, {
    grains: { ...OLD_SYSTEM, osrelease: '13', osmajorrelease: 13 },
  })
  const version = '5.1-evil.com'
  await minion.call('PUT', 'packages', {
    packages: [{ name: 'bash', version, source: 'bash', sourceVersion: version }],
  })
  await mailed()

  expect(subjects()).toEqual(['[acme] A server runs software with known vulnerabilities'])
  const { textAsHtml } = await simpleParser(`Content-Type: text/plain; charset=utf-8\n\n${mail.sent[0].text}`)
  expect(textAsHtml).toContain('mother alert fix')
  expect(new Set(textAsHtml.match(/(?<=href=")[^"]+/g).map((url) => new URL(url).origin))).toEqual(
    new Set([mother.url]),
  )
})

it('tells a member who asks of their own categories, for as long as they are one', async () => {
  const join = (name, scope, alerts) =>
    mother.deps.table.put({ ...memberKey(tenant.id, name), id: name, name, scope, alerts, generation: 0, createdAt: 0 })
  const ada = await join(ADA, { role: 'read', categories: ['staging'] }, true)
  await join('bob@example.com', { role: 'admin' }, false)
  await pass(DAY)
  await confirm(ADA)
  await oldServer('live')
  await oldServer('trial', undefined, { category: 'staging' })
  await mailed()
  expect(mail.sent.map(({ to, text }) => [to, text.match(/^\S+(?= runs)/gm)])).toEqual([[ADA, ['trial']]])

  await oldServer('later', undefined, { category: 'staging' })
  await pass()
  await mother.deps.table.delete(ada)
  await mailed()
  expect(mail.sent).toHaveLength(1)
})

it("moves each address's answer with the tenant, and sends nothing while it is suspended", async () => {
  await confirmed()
  await oldServer('web1', 'bob@example.com')
  await pass()
  await post(mail.sent[0].unsubscribeUrl)
  await oldServer('web2', ADA)
  await pass()
  await mother.operator.call('PATCH /v1/tenants/{name}', { params: { name: 'acme' }, body: { suspended: true } })
  await mailed()
  expect(subjects()).toEqual([])

  const file = `${mother.dir}/acme.tar.gz`
  expect((await tenant.cli(['tenant', 'export', 'acme', file], { env: { MOTHER_KEY: mother.operatorKey } })).code).toBe(
    0,
  )
  const former = mother
  mother = await startMother({ mail })
  await mother.advance(former.now() - mother.now())
  const env = { MOTHER_URL: mother.url, MOTHER_KEY: mother.operatorKey }
  expect((await tenant.cli(['tenant', 'import', file], { env })).code).toBe(0)
  await former.stop()
  await pass(2 * HOUR)

  const addresses = await mother.client(tenant.key).all('GET /v1/mail/addresses')
  expect(addresses.map(({ status }) => status)).toEqual(['confirmed', 'unsubscribed'])
  expect(subjects()).toEqual([END_OF_LIFE])
})
