import { afterAll, beforeAll, expect, it } from 'vitest'
import { record } from '../../../shared/occurrences/record.ts'
import { networkHttp } from '../../../shared/platform/http.ts'
import { DAY, HOUR } from '../../../shared/time.ts'
import { addWebhook } from '../../../shared/webhooks/edit.ts'
import { slackMessage } from '../../../shared/webhooks/slack.ts'
import { receiver, serve, soon, verified } from '../../support/alerts.ts'
import { FakeMinion } from '../../support/fake-minion.ts'
import { refusal, startMother } from '../../support/mother.ts'

let mother
beforeAll(async () => {
  mother = await startMother({ settings: { allowPrivateWebhooks: true } })
})
afterAll(() => mother.stop())

const tell = (tenant, id = 'one') =>
  record(mother.deps, {
    type: 'key.enrol',
    by: tenant.caller,
    subject: id,
    detail: { status: 'pending' },
    minion: { id, thing: id, status: 'pending' },
  })
const deliveries = (tenant, { id }) => tenant.api.all('GET /v1/webhooks/{id}/deliveries', { params: { id } })
const attempted = (tenant, hook, count) =>
  soon(mother, async () => {
    const [delivery] = await deliveries(tenant, hook)
    expect(delivery.attempts).toHaveLength(count)
    return delivery
  })

it('carries the events that a webhook asks for, each naming its minion and contact', async () => {
  const tenant = await mother.tenant()
  const [all, keys] = [await receiver(tenant), await receiver(tenant, { events: ['key.*'] })]
  const elsewhere = await receiver(await mother.tenant())
  await tenant.enrol('new1', { manual: true, contact: 'ann' })
  const minion = await tenant.enrol('web1')
  const twin = await FakeMinion.create({ url: mother.url, id: 'web1', now: mother.now })
  await refusal(twin.enrol(await tenant.token({ contact: 'bob' })), 403, 'key_denied')
  const { jid } = await tenant.start('web1', 'cmd.run', { arg: ['job-secret'] })
  await minion.work(() => ({ return: 'job-secret' }))

  await soon(mother, () => expect([all.events().length, keys.events().length]).toEqual([4, 2]))
  expect(all.events('minion.enrolled')).toMatchObject([{ data: { minion: 'web1' } }])
  expect(keys.events('key.pending')).toEqual([
    {
      type: 'key.pending',
      timestamp: expect.any(String),
      data: expect.objectContaining({ tenant: tenant.name, minion: 'new1', contact: 'ann' }),
    },
  ])
  expect(keys.events('key.denied')[0].data).toMatchObject({ minion: 'web1', contact: 'bob' })
  expect(all.events('job.finished')[0].data).toMatchObject({ jid, verdict: 'succeeded' })
  expect(elsewhere.requests).toEqual([])
  const shown = [
    all.requests,
    mother.logs,
    await tenant.api.all('GET /v1/webhooks'),
    await tenant.api.all('GET /v1/audit'),
  ]
  for (const secret of ['path-secret', all.secret]) expect(JSON.stringify(shown)).not.toContain(secret)
  expect(JSON.stringify(all.requests)).not.toContain('job-secret')
})

it('retries under one id for more than a day, through a restart, and replays on request', async () => {
  const tenant = await mother.tenant()
  const hook = Object.assign(await receiver(tenant), { answer: 500 })
  await tell(tenant)
  let delivery = await attempted(tenant, hook, 1)
  await mother.pause()
  await mother.resume()
  while (delivery.status === 'pending') {
    await mother.advance(Math.max(0, Date.parse(delivery.nextAttemptAt) - mother.now()))
    delivery = await attempted(tenant, hook, delivery.attempts.length + 1)
  }
  expect(delivery.status).toBe('failed')
  expect(Date.parse(delivery.attempts.at(-1).at) - Date.parse(delivery.timestamp)).toBeGreaterThan(3 * DAY)

  hook.answer = 204
  expect((await tenant.cli(['webhook', 'replay', hook.id, delivery.id])).code).toBe(0)
  expect(await attempted(tenant, hook, 12)).toMatchObject({ status: 'delivered' })
  expect(new Set(hook.requests.map(({ headers, body }) => headers['webhook-id'] + body)).size).toBe(1)
  for (const request of hook.requests) expect(verified(hook.secret, request).type).toBe('key.pending')
})

it('is disabled by a 410, follows no redirect, and heeds Retry-After', async () => {
  const tenant = await mother.tenant()
  const followed = []
  const location = await serve(({ url }, response) => response.end(`${followed.push(url)}`))
  const gone = Object.assign(await receiver(tenant), { answer: 410 })
  const moved = await receiver(tenant)
  moved.answer = (response) => response.writeHead(307, { location, 'retry-after': '7200' }).end()
  await tell(tenant)

  expect(await attempted(tenant, gone, 1)).toMatchObject({ status: 'failed' })
  const { attempts, nextAttemptAt } = await attempted(tenant, moved, 1)
  expect([attempts[0].error, followed]).toEqual([expect.stringContaining('redirects are not followed'), []])
  expect(Date.parse(nextAttemptAt) - mother.now()).toBeGreaterThan(1.9 * HOUR)
  await tell(tenant, 'two')
  await soon(mother, () => expect(moved.events()).toHaveLength(2))
  expect(gone.requests).toHaveLength(1)
  expect((await tenant.cli(['webhook', 'list'])).stdout).toContain('off: the receiver answered 410 Gone')
  expect((await tenant.cli(['webhook', 'test', gone.id])).code).toBe(1)
})

it('lets no number of slow receivers hold up another', async () => {
  const [slow, other] = [await mother.tenant(), await mother.tenant()]
  const waiting = new Set()
  const url = await serve((_, response) => waiting.add(response.on('close', () => waiting.delete(response))))
  for (let n = 0; n < 20; n++) await slow.api.call('POST /v1/webhooks', { body: { url } })
  await refusal(slow.api.call('POST /v1/webhooks', { body: { url } }), 409, 'too_many_webhooks')
  const hook = await receiver(other)
  await tell(slow)
  await expect.poll(() => waiting.size, { timeout: 14_000 }).toBe(20)
  await tell(other)
  await expect.poll(() => hook.requests.length, { timeout: 14_000 }).toBe(1)
  expect(waiting.size).toBe(20)
  for (const response of waiting) response.end()
})

it('signs with both secrets for as long as a rotation overlaps', async () => {
  const tenant = await mother.tenant()
  const hook = await receiver(tenant)
  const { secret } = (await tenant.cli(['webhook', 'rotate', hook.id, '--overlap', '1h', '--json'])).json()
  const test = () => tenant.api.call('POST /v1/webhooks/{id}/test', { params: { id: hook.id } })
  await test()
  await mother.advance(HOUR)
  await test()
  const [during, later] = hook.requests
  for (const args of [
    [hook.secret, during],
    [secret, during],
    [secret, later],
  ])
    expect(verified(...args).type).toBe('webhook.test')
  expect(() => verified(hook.secret, later)).toThrow('No matching signature')
})

it('refuses private and plain URLs unless they are allowed, and events that do not exist', async () => {
  const tenant = await mother.tenant()
  const settings = { ...mother.deps.settings, allowPrivateWebhooks: false }
  const guarded = { ...mother.deps, settings, http: networkHttp(settings) }
  for (const url of [
    'http://hooks.example.com/',
    'https://127.0.0.1/',
    'https://[::ffff:7f00:1]/',
    'https://localhost/',
  ]) {
    await refusal(addWebhook(guarded, tenant.caller, { url, events: ['*'], format: 'standard' }), 400, 'url_refused')
  }
  const { code, stderr } = await tenant.cli(['webhook', 'add', mother.url, '--events', 'minion.stal'])
  expect([code, stderr]).toEqual([64, expect.stringContaining('there is no event minion.stal; use minion.stale')])
})

it.each([
  ['minion.stale', '/minions/web1'],
  ['minion.recovered', '/minions/web1'],
  ['key.denied', '/keys'],
  ['ship.finished', '/ships/7'],
])("keeps a minion's text from being Slack markup in %s, and links to %s", (type, path) => {
  const text = '<!channel> <https://evil.example|click> @here & *bold*\nsecond line'
  const data = {
    id: '7',
    tenant: 'acme',
    kind: 'minion.stale',
    minion: 'web1',
    contact: text,
    summary: text,
    detail: {},
  }
  const { blocks, ...message } = slackMessage(type, data, 'https://mother.example')
  expect(blocks.pop().text.text).toBe(`<https://mother.example/console${path}?tenant=acme|Open in Mother>`)
  expect(message.text).toContain('&lt;!channel&gt;')
  expect(JSON.stringify([message, blocks])).not.toMatch(/[<>]|@here|\\nsecond|\/\/evil/)
  expect(message.text).toMatch(/^\[acme] /)
  expect(message.mrkdwn).toBe(false)
  expect(new Set(blocks.map((block) => block.text.type))).toEqual(new Set(['plain_text']))
})

it('names in Slack the step that failed, says what to do, and links to the job', async () => {
  const tenant = await mother.tenant()
  const hook = await receiver(tenant, { format: 'slack', events: ['minion.failing'] })
  const minion = await tenant.enrol('web1')
  const { jid } = await tenant.start('web1', 'state.apply', { queueFor: 60 })
  await minion.work(() => ({
    retcode: 2,
    success: false,
    states: { highstate: true, test: false, succeeded: 1, changed: 1, failed: 1 },
    return: {
      'pkg_|-nginx_|-nginx_|-installed': { result: true, changes: { nginx: 'new' }, __run_num__: 0 },
      'service_|-web_|-nginx_|-running': { result: false, changes: {}, comment: 'a-secret', __run_num__: 1 },
    },
  }))

  const [{ text }] = await soon(mother, () => {
    expect(hook.events()).toHaveLength(1)
    return hook.events()
  })
  expect(text.split('\n')).toEqual([
    `[${tenant.name}] web1 could not be configured (high)`,
    'Its last highstate failed: service.running web.',
    expect.stringMatching(/^What to do: Read the first error/),
    `${mother.url}/console/jobs/${jid}?tenant=${tenant.name}`,
  ])
})
