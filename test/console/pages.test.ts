/** Every page of the console in Chromium, over a simulated fleet. */

import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { Webhook } from 'standardwebhooks'
import { afterAll, afterEach, beforeAll, expect, it, vi } from 'vitest'
import { EVENT_TYPES } from '../../shared/webhooks/schemas.ts'
import { launchBrowser } from '../support/browser.ts'
import { startMother } from '../support/mother.ts'
import { showcase } from '../support/showcase.ts'
import { openTab } from '../support/tab.ts'

const received = []
const receiver = createServer(async (request, response) => {
  received.push({ headers: request.headers, body: await buffer(request) })
  response.end()
}).listen(0, '127.0.0.1')
await once(receiver, 'listening')
const mother = await startMother({ settings: { allowPrivateWebhooks: true } })
const { tenant, minions, failed, webhook, release } = await showcase(
  mother,
  `http://127.0.0.1:${receiver.address().port}/`,
)
const browser = await launchBrowser()
const { page, complaints, click, sees, check, settled } = await openTab(browser, mother)
const dialog = page.getByRole('dialog')
const minion = (id) => minions.find((each) => each.id === id)

/** As the Back button would, which spares a load of the script. */
async function visit(path: string) {
  await page.evaluate((url) => {
    history.pushState(null, '', url)
    dispatchEvent(new PopStateEvent('popstate'))
  }, `/console${path}`)
  await settled()
}

async function logIn(key: string) {
  await page.getByLabel('API key').fill(key)
  await page.keyboard.press('Enter')
  await page.getByRole('navigation', { name: 'Main' }).waitFor()
}

const main = () => page.locator('main').innerText()

beforeAll(async () => {
  await vi.waitUntil(async () => (await tenant.api.call('GET /v1/overview')).vulnerable.count === 2, 60_000)
  await page.goto(`${mother.url}/console/minions`)
  await logIn(` ${tenant.key} `)
})
afterEach(() => expect(complaints.splice(0)).toEqual([]))
afterAll(async () => {
  await browser.close()
  await mother.stop()
  receiver.close()
})

it('stays on the page that was asked for, and stores a login in place of the key', async () => {
  expect(await page.locator('h1').innerText()).toBe('Minions')
  const stored = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))
  expect(stored).toContain('mother.login')
  expect(stored).not.toContain(tenant.key)
})

it.each([
  [
    'overview',
    '/',
    /Stale\s+1\s+old-campaign\s+Vulnerable\s+2\s+web-3, web-4\s+Failing\s+1\s+web-3\s+Pending keys\s+1/,
  ],
  ['minions', '/minions', /11 minions/],
  ['minion', '/minions/web-3', /Route\s+direct.*Vulnerable.*no "ssl_certificate" is defined/s],
  ['pillar', '/minions/web-3/pillar', /db:password/],
  ['packages', '/minions/web-3/packages', /3\.0\.9-1 → 3\.0\.15.*libssl3/s],
  ['run', '/run?tgt=N@web&fun=state.apply&test=true', /Matches 5 minions.*state\.apply\(test=True\)/s],
  ['jobs', '/jobs', /service\.restart/],
  ['job', `/jobs/${failed}`, /Jid\s+\d+\s+web-3\s+failed/],
  ['alerts', '/alerts', /Stale.*old-campaign/s],
  ['rules', '/alerts/rules', /openssl < 3\.0\.15/],
  ['keys', '/keys', /new-server\s+pending/],
  ['tokens', '/keys/tokens', /manual/],
  ['nodegroups', '/nodegroups', /db-\* or staging-db/],
  ['categories', '/categories', /vagrant/],
  ['releases', '/releases', /Serve the shop over TLS\s+current/],
  ['release', `/releases/${release}`, /\+ {4}listen 443 ssl;/],
  ['library', '/library', /nginx/],
  ['formula', '/library/nginx', /mother formula add nginx/],
  ['webhooks', '/webhooks', /key\.pending/],
  ['webhook', `/webhooks/${webhook.id}`, /minion\.stale\s+old-campaign\s+delivered/],
  ['api-keys', '/api-keys', /deploy.*state\.\*/s],
  ['audit', '/audit', /apikey\.login/],
])('shows %s to everyone: light, dark and on a phone', async (name, path, text) => {
  await visit(path)
  await check(name)
  expect(await main()).toMatch(text)
  expect(await page.getByRole('alert').allTextContents()).toEqual([])
})

it.each([
  ['/minions/web-3/history', /state\.apply/],
  ['/minions?q=G@os:Ubuntu and not staging-*', /2 minions.*db-1.*db-2/s],
  ['/minions?conformity=failing', /1 minion\b.*web-3/s],
  ['/minions?q=web* and', /Try again/],
  ['/minions/nobody', /no minion nobody/],
  ['/alerts/feeds', /Debian\s+off/],
  ['/keys/gateways', /No gateways/],
  ['/nowhere', /no such page/],
])('answers %s', async (path, text) => {
  await visit(path)
  expect(await main()).toMatch(text)
})

it('masks pillar until it is revealed', async () => {
  await visit('/minions/db-1/pillar')
  expect(await page.content()).not.toContain('correct horse')
  await click('Reveal')
  await sees('correct horse')
})

it('asks before a wide run, shows its progress, and cancels the rest', async () => {
  await minion('db-1').sync()
  await visit('/run?tgt=*&fun=cmd.run')
  await page.getByLabel('Arguments').fill('echo "a b"\ntimeout=5')
  await page.getByText('Rollout options').click()
  await page.getByLabel('Wait for absent minions').fill('1h')
  await click('Run', page.locator('form'))
  await sees('Run on 11 minions?')
  await check('confirm')
  expect((await minion('db-1').sync()).jobs).toEqual([])
  await click('Run on all')
  await sees('11 pending')

  expect(await minion('db-1').work(() => ({ return: 'a b' }))).toMatchObject([
    { arg: ['echo "a b"'], kwarg: { timeout: 5 } },
  ])
  await sees('1 succeeded')
  await click('Cancel job')
  await click('Cancel job', dialog)
  await sees('10 cancelled')
})

it('fetches a large return, and draws only its start', async () => {
  await minion('db-2').sync()
  const { jid } = await tenant.start('db-2', 'cmd.run', { arg: ['cat log'] })
  await minion('db-2').work(() => ({ return: `first ${'line\n'.repeat(300_000)}` }))
  await visit(`/jobs/${jid}`)
  expect(await main()).toMatch(/A large return.*first line.*1,480,006 characters left/s)
})

it('tests a fix, rolls it out, and snoozes an alert', async () => {
  await minion('web-4').sync()
  await visit('/alerts?kind=minion.vulnerable')
  const row = (id) => page.getByRole('row', { name: id })
  await click('Silence', row('web-3'))
  await dialog.getByLabel('Snooze').check()
  await check('silence')
  await click('Silence', dialog)
  await row('web-3').getByText('snoozed').waitFor()

  await click('Fix', row('web-4'))
  await click('Start the test run')
  await click('Watch the test run')
  const pkgs = ['libssl3', 'openssl']
  expect(await minion('web-4').work()).toMatchObject([{ kwarg: { pkgs, test: true } }])
  await click('Roll out the fix')
  await click('Roll out the fix', dialog)
  await sees('canary of 1')
  await expect.poll(() => minion('web-4').work()).toMatchObject([{ kwarg: { pkgs, test: false } }])
})

it('accepts a key, and saves a category with its other settings as they were', async () => {
  await visit('/keys?status=pending')
  await click('Accept')
  await click('Accept', dialog)
  await sees('No key matches')

  const staging = () => tenant.api.call('GET /v1/categories/{name}', { params: { name: 'staging' } })
  const before = await staging()
  await visit('/categories')
  await click('Edit', page.getByRole('row', { name: 'staging' }))
  await dialog.getByText('Alerts', { exact: true }).click()
  await dialog.getByLabel('Remind every').fill('soon')
  await click('Save')
  await dialog.getByRole('alert').waitFor()
  await check('edit-category')
  await dialog.getByLabel('Remind every').fill('2h')
  await click('Save')
  await sees('Saved staging')
  expect(await staging()).toEqual({ ...before, remindEvery: 7200 })
})

it('promotes a release, and sends a delivery again', async () => {
  await visit(`/releases/${release}`)
  await click('Promote')
  await dialog.getByLabel('To environment').fill('production')
  await click('Promote', dialog)
  await sees(`production is now on ${release}`)
  await sees('reads the environment production, and no longer base')
  await click('Done')

  await visit(`/webhooks/${webhook.id}`)
  await page.locator('summary', { hasText: 'key.pending' }).click()
  const id = await page.getByText(/^msg_/).innerText()
  await click('Send again')
  await expect.poll(() => received.filter(({ headers }) => headers['webhook-id'] === id).length).toBe(2)
})

it('adds a webhook with a choice of every event, tests it, and disables it', async () => {
  await visit('/webhooks')
  await click('New webhook')
  expect((await dialog.locator('.check').allInnerTexts()).sort()).toEqual([...EVENT_TYPES].sort())
  await dialog.getByLabel('URL').fill(`${webhook.url}/second`)
  await dialog.getByLabel('key.denied').check()
  await click('Add', dialog)
  await sees('whsec_')
  await click('Done')
  await page.getByRole('row', { name: 'key.denied' }).getByRole('link').click()
  await click('Send a test')
  await sees('The test was delivered')
  await click('Edit')
  await dialog.getByLabel('Enabled').uncheck()
  await click('Save')
  await sees('Saved the webhook')
  const added = (await tenant.api.all('GET /v1/webhooks')).find(({ id }) => id !== webhook.id)
  expect(added).toMatchObject({ enabled: false, events: ['key.denied'] })
})

it("rotates a webhook's secret, and then deletes the webhook", async () => {
  await visit(`/webhooks/${webhook.id}`)
  await click('Rotate secret')
  await dialog.getByLabel('The old one signs too').fill('0')
  await click('Rotate secret', dialog)
  const secret = await dialog.locator('code').innerText()
  await click('Done')
  received.length = 0
  await click('Send a test')
  const { headers, body } = await vi.waitUntil(() => received.find((each) => each.body.includes('test')), 30_000)
  // The library's `verify` would refuse the service's clock, which is hours ahead.
  const time = new Date(headers['webhook-timestamp'] * 1000)
  expect(headers['webhook-signature']).toBe(new Webhook(secret).sign(headers['webhook-id'], time, body))

  await click('Delete')
  await click('Delete', dialog)
  await page.getByRole('heading', { name: 'Webhooks' }).waitFor()
  expect(await tenant.api.all('GET /v1/webhooks')).not.toContainEqual(expect.objectContaining({ id: webhook.id }))
})

it('deletes or revokes a rule, a nodegroup, a category, a key, a token and an API key', async () => {
  await tenant.api.call('PUT /v1/categories/{name}', { params: { name: 'spare' }, body: {} })
  const token = await tenant.api.call('POST /v1/tokens', { body: {} })
  for (const [path, name, verb, list] of [
    ['/alerts/rules', 'old-openssl', 'Delete', 'alert-rules'],
    ['/nodegroups', 'databases', 'Delete', 'nodegroups'],
    ['/categories', 'spare', 'Delete', 'categories'],
    ['/keys', 'laptop', 'Delete', 'keys'],
    ['/keys/tokens', token.id, 'Revoke', 'tokens'],
    ['/api-keys', 'deploy', 'Revoke', 'apikeys'],
  ]) {
    const live = async () =>
      (await tenant.api.all(`GET /v1/${list}`))
        .filter(({ status }) => status !== 'revoked')
        .map((each) => each.name ?? each.id)
    const before = await live()
    await visit(path)
    await click(verb, page.getByRole('row', { name }))
    await click(verb, dialog)
    await dialog.waitFor({ state: 'detached' })
    expect(await live(), list).toEqual(before.toSpliced(before.indexOf(name), 1))
  }
})

it('offers a key that only reads nothing that it may not do, and logs it out when it is revoked', async () => {
  await visit('/api-keys')
  await click('New API key')
  await dialog.getByLabel('Name').fill('viewer')
  await click('Create')
  const key = await dialog.locator('code').innerText()
  await page.keyboard.press('Escape')
  await click('Log out')
  await logIn(key)

  expect(await page.getByRole('navigation', { name: 'Main' }).innerText()).not.toMatch(/Run|Webhooks|API keys|Audit/)
  const paths = ['/', '/keys', '/categories', '/releases', '/alerts', '/alerts/rules', '/minions/db-1/pillar']
  for (const path of [...paths, `/jobs/${failed}`]) {
    await visit(path)
    expect(await page.locator('main :is(.button, [role=alert])').allTextContents(), path).toEqual([])
  }

  const { id } = (await tenant.api.all('GET /v1/apikeys')).find(({ name }) => name === 'viewer')
  await tenant.api.call('DELETE /v1/apikeys/{id}', { params: { id } })
  await visit('/minions')
  await sees('Your login has ended')
})

it('gives the operator the tenants', async () => {
  await logIn(mother.operatorKey)
  await visit('/')
  await click('New tenant')
  await dialog.getByLabel('Name').fill('globex')
  await click('Create')
  const key = await dialog.locator('code').innerText()
  expect((await mother.client(key).call('GET /v1/me')).tenant).toBe('globex')
  await click('Done')
  await check('tenants')
  expect(await main()).toMatch(/acme\s+active.*globex\s+active/s)
})

it("sets a tenant's quotas, suspends and resumes it, and deletes it only by name", async () => {
  const globex = () => mother.client(mother.operatorKey).call('GET /v1/tenants/{name}', { params: { name: 'globex' } })
  const row = page.getByRole('row', { name: 'globex' })
  const { quotas } = await globex()
  await click('Quotas', row)
  await dialog.getByLabel('Minions').fill('5')
  await dialog.getByLabel('Stored').fill('0.5')
  await click('Save')
  await row.getByText('5 minions, 512 MB').waitFor()
  expect((await globex()).quotas).toEqual({ ...quotas, minions: 5, storedBytes: 2 ** 29 })

  for (const [verb, status] of [
    ['Suspend', 'suspended'],
    ['Resume', 'active'],
  ]) {
    await click(verb, row)
    await click(verb, dialog)
    await row.getByText(status).waitFor()
    expect((await globex()).status).toBe(status)
  }

  await click('Delete', row)
  await dialog.getByLabel('Type its name').fill('acme')
  await click('Delete', dialog)
  await sees('type globex to delete it')
  expect((await globex()).status).toBe('active')
  await dialog.getByLabel('Type its name').fill('globex')
  await click('Delete', dialog)
  await row.waitFor({ state: 'detached' })
  expect(await main()).toMatch(/acme\s+active/)
})
