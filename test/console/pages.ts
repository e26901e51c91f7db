/** Every page of the console in Chromium, over a simulated fleet. */

import { Webhook } from 'standardwebhooks'
import { afterAll, describe, expect, it, vi } from 'vitest'
import { EVENT_TYPES } from '../../shared/webhooks/event-types.ts'
import { planned, until } from '../shared/ships/support.ts'
import { closeTabs, helpersOf, mother, received, shown, tabFor } from './world.ts'

const { tenant, minions, failed, webhook, release } = shown
await vi.waitUntil(async () => (await tenant.api.call('GET /v1/overview')).vulnerable.count === 2, 60_000)
const { jid: orchestration } = await helpersOf(tenant).orchestrate(
  'deploy',
  `who is up: {salt.runner: [name: manage.up]}
check: {test.fail_without_changes: [comment: The schema is too old, failhard: False]}
migrate: {salt.state: [tgt: db-1, sls: db, require: [check], failhard: False]}
back: {salt.wait_for_event: [name: salt/minion/*/start, id_list: [spare], timeout: 86400]}
done: test.nop`,
)
const job = { tgt: 'web*', fun: 'state.apply', rollout: { batch: '25%' } }
await tenant.api.call('PUT /v1/schedules/{name}', {
  params: { name: 'nightly' },
  body: { cron: '0 0 29 2 *', timezone: 'Europe/Berlin', job },
})
const { page, dialog, click, sees, check, visit, logIn, main } = await tabFor(` ${tenant.key} `, '/minions')
const minion = (id) => minions.find((each) => each.id === id)

describe('pages', () => {
  afterAll(closeTabs)

  it("shows a plan's changes, and why its ship went back", async () => {
    const own = await mother.tenant()
    const { id, environment, server } = await helpersOf(own).plan()
    await own.api.call('POST /v1/ships', { body: { plan: id } })
    await until(own, [server], 'ships', id)
    const bad = await planned(own, [server], '502', { environment })
    await own.api.call('POST /v1/ships', { body: { plan: bad.id } })
    await until(own, [server], 'ships', bad.id)
    const tab = await tabFor(own.key)
    for (const [name, path, text] of [
      ['ships', '/ships', /failed\s+1 restored.*succeeded\s+1 shipped.*1 would change/s],
      ['plan', `/ships/plans/${bad.id}`, /1 state would change.*-v1\s+\+502/s],
      ['ship', `/ships/${bad.id}`, /Stopped: the check site failed.*Went back.*answered 502.*Going back on 1 minion/s],
    ]) {
      await tab.visit(path)
      await expect.poll(tab.main).toMatch(text)
      await tab.check(name)
    }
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
      /Stale\s+1\s+old-campaign\s+Unhealthy\s+1\s+web-3\s+Vulnerable\s+2\s+web-3, web-4\s+Failing\s+1\s+web-3\s+Drifted.*Pending keys\s+1/s,
    ],
    ['minions', '/minions', /11 minions/],
    [
      'minion',
      '/minions/web-3',
      /Route\s+direct.*Vulnerable.*shop-answers\s+http\s+failing.*no "ssl_certificate" is defined/s,
    ],
    ['grains', '/minions/web-3/grains', /oscodename\s+bookworm/],
    ['history', '/minions/web-3/history', /state\.apply/],
    ['pillar', '/minions/web-3/pillar', /db:password/],
    ['packages', '/minions/web-3/packages', /3\.0\.9-1 → 3\.0\.15.*libssl3/s],
    ['run', '/run?tgt=N@web&fun=state.apply&test=true', /Matches 5 minions.*state\.apply\(test=True\)/s],
    ['jobs', '/jobs', /service\.restart/],
    ['job', `/jobs/${failed}`, /Jid\s+\d+\s+web-3\s+failed/],
    ['orchestrations', '/orchestrations', /deploy\s+running/],
    [
      'orchestration',
      `/orchestrations/${orchestration}`,
      /check.*failed.*too old.*migrate.*skipped.*back.*running.*done.*waiting/s,
    ],
    ['schedules', '/schedules', /nightly.*state\.apply.*0 0 29 2 \*/s],
    ['schedule', '/schedules/nightly', /Europe\/Berlin.*batch 25%.*No turns yet/s],
    ['reactor', '/reactor', /base\s+shop\/deployed\s+salt:\/\/shop\/purge\.sls/],
    ['alerts', '/alerts', /Stale.*old-campaign/s],
    ['mutes', '/alerts/mutes', /Nothing is muted/],
    ['mail', '/alerts/mail', /@\S+\s+asked.*Sent/s],
    ['rules', '/alerts/rules', /openssl < 3\.0\.15/],
    ['feeds', '/alerts/feeds', /Debian\s+off/],
    ['keys', '/keys', /new-server\s+pending/],
    ['tokens', '/keys/tokens', /manual/],
    ['nodegroups', '/nodegroups', /db-\* or staging-db/],
    ['categories', '/categories', /vagrant/],
    ['releases', '/releases', /Serve the shop over TLS\s+current/],
    [
      'release',
      `/releases/${release}`,
      /the setting failhard, for states.*\+ {4}listen 443 ssl;.*failhard\s+states\s+true/s,
    ],
    ['pillar-values', '/pillar', /Detached.*minion:retired.*db:password/s],
    ['library', '/library', /nginx/],
    ['formula', '/library/nginx', /mother formula add nginx.*salt\/top\.sls.*pillar.*mother push.*state\.apply/s],
    ['webhooks', '/webhooks', /key\.pending/],
    ['webhook', `/webhooks/${webhook.id}`, /minion\.stale\s+old-campaign\s+delivered/],
    ['api-keys', '/api-keys', /deploy.*state\.\*/s],
    ['audit', '/audit', /apikey\.login/],
  ])('shows %s to everyone: light, dark and on a phone', async (name, path, text) => {
    await visit(path)
    await check(name)
    expect(await main()).toMatch(text)
    expect(await main()).not.toMatch(/`|undefined|\bNaN\b|\[object /)
    expect(await page.getByRole('alert').allTextContents()).toEqual([])
  })

  it("confirms a contact, and unsubscribes it, by the buttons behind a mail's links", async () => {
    const [{ text, unsubscribeUrl }] = mother.deps.mail.to('ops@example.com')
    const reader = await page.context().newPage()
    for (const [url, button, outcome] of [
      [/^http\S+/m.exec(text)[0], 'Send me alerts', 'You will get alerts'],
      [unsubscribeUrl, 'Unsubscribe', 'You have unsubscribed'],
    ]) {
      await reader.goto(url)
      // The page's policy admits its style by a hash.
      expect(await reader.evaluate('getComputedStyle(document.body).maxWidth')).toBe('512px')
      await reader.getByRole('button', { name: button }).click()
      await reader.getByRole('heading', { name: outcome }).waitFor()
    }
    await reader.close()
  })

  it.each([
    ['/minions?q=G@os:Ubuntu and not staging-*', /2 minions.*db-1.*db-2/s],
    ['/minions?conformity=failing', /1 minion\b.*web-3/s],
    ['/minions?q=web* and', /Try again/],
    ['/minions/nobody', /no minion nobody/],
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
    await page.getByText('Rollout and other options').click()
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

  it("rotates a webhook's secret", async () => {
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
    const paths = [
      '/',
      '/keys',
      '/categories',
      '/releases',
      '/alerts',
      '/alerts/rules',
      '/pillar',
      '/minions/db-1/pillar',
    ]
    for (const path of [...paths, `/jobs/${failed}`, `/orchestrations/${orchestration}`]) {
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
    await visit('/tenants')
    await check('tenants')
    expect(await main()).toMatch(/acme\s+active/)
  })
})
