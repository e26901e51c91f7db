/** Pages stay true while they are open, and say so when they cannot. */

import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { fakeGateway } from '../support/fake-gateway.ts'
import { scratchFolders } from '../support/folders.ts'
import { pushFile } from '../support/pushed-files.ts'
import { closeTabs, fresh, helpersOf, mother, REFUSED, refuse, tabFor } from './world.ts'

const tenant = await mother.tenant('lists')
const { api } = tenant
const folder = scratchFolders()
const { put, push, addWebhook, minion, vulnerable, orchestrate } = helpersOf(tenant)
const host = await minion('host')
const release = await push('base')
const hook = await addWebhook()
const waiter = await minion('waiter')
const waiting = await tenant.start('waiter', 'cmd.run', { queueFor: 86_400 })
const stepper = await minion('stepper')
const stepping = await orchestrate('steps', 'cmd.run: {salt.function: [tgt: stepper, timeout: 86400]}')

const store = (key: string, scope = 'tenant') =>
  api.call('PUT /v1/pillar/values', { body: { scope, key, value: 'hush' } })
const assign = (id: string, body) => api.call('PATCH /v1/minions/{id}', { params: { id }, body })
async function run(name: string) {
  await tenant.start('host', 'cmd.run', { arg: [name] })
  await host.work()
}

/** For each page, a change that someone else makes. The page must come to show `name`, or the text that is returned. */
const PAGES = {
  '/': (name) => tenant.enrol(name, { manual: true }),
  '/minions': minion,
  '/minions?q=G@os:Arch': (name) => minion(name, { grains: { os: 'Arch' } }),
  async '/minions?extension=old'(name) {
    await (await minion(name)).call('PUT', 'grains', { grains: {}, extension: '0123456789ab' })
    return `${name} old extension`
  },
  '/minions/host': (name) => assign('host', { contact: name }),
  '/minions/host/grains': (name) => assign('host', { labels: { note: name } }),
  '/minions/host/pillar': store,
  '/minions/host/packages': (name) =>
    host.call('PUT', 'packages', { packages: [{ name, version: '1', source: name, sourceVersion: '1' }] }),
  '/minions/host/files': (name) => pushFile(host, `/${name}`, 'text').then(() => name),
  '/minions/host/history': run,
  '/jobs': run,
  [`/jobs/${waiting.jid}`]: (name) => waiter.work(() => ({ return: name })),
  '/orchestrations': (name) => orchestrate(name, 'a: test.nop'),
  async [`/orchestrations/${stepping.jid}`]() {
    await stepper.work()
    await api.call('GET /v1/orchestrations/{jid}', { params: { jid: stepping.jid }, query: { wait: 20 } })
    return 'Succeeded on 1 of 1'
  },
  '/schedules': (name) => put('schedules', name, { cron: '0 0 29 2 *', job: { tgt: 'host', fun: 'test.ping' } }),
  async '/reactor'(name) {
    const files = {
      'mother.yaml': "reactor: [{'mother/release/*': note.sls}]",
      'note.sls': `note:\n  local.test.${name.replace(/\W/g, '_')}:\n    - tgt: nobody`,
      'salt/top.sls': '',
    }
    await pushProject(api, folder(files), { env: 'reacting' })
    // The page looks only once, and the reaction comes after the push has been answered.
    await expect.poll(() => api.all('GET /v1/reactions'), { timeout: 30_000 }).toHaveLength(1)
    return `test.${name.replace(/\W/g, '_')}`
  },
  '/alerts': async () => (await vulnerable()).minion.id,
  async '/alerts/mutes'() {
    const { alert } = await vulnerable()
    await api.call('PATCH /v1/alerts/{id}', { params: { id: alert.id }, body: { action: 'mute' } })
    return alert.minion
  },
  '/alerts/mail': (name) => minion(fresh('owned'), { contact: `${name}@example.com` }),
  '/alerts/rules': (name) => put('alert-rules', name, { package: 'zsh', below: '5' }),
  '/keys': (name) => tenant.enrol(name, { manual: true }),
  '/keys/tokens': async () => (await api.call('POST /v1/tokens', { body: {} })).id,
  '/keys/gateways': (name) => fakeGateway(mother, tenant, name),
  '/nodegroups': (name) => put('nodegroups', name, { definition: 'web*' }),
  '/categories': (name) => put('categories', name),
  '/ships': async () => (await helpersOf(tenant).plan()).environment,
  '/releases': (name) => push('base', name),
  [`/releases/${release}`]: (name) =>
    api.call('POST /v1/environments/{name}/promote', { params: { name }, body: { release } }),
  '/pillar': store,
  '/webhooks': addWebhook,
  async [`/webhooks/${hook.id}`]() {
    return (await api.call('POST /v1/webhooks/{id}/test', { params: { id: hook.id } })).type
  },
  '/members': (name) =>
    tenant.api.call('POST /v1/members', { body: { address: `${name}@example.com`, role: 'read', mail: false } }),
  '/api-keys': (name) => tenant.keyWith({ name, role: 'read' }),
  '/audit': (name) => put('categories', name),
  '/tenants': mother.tenant,
}
/** Nothing that a tenant does changes these. */
const UNCHANGING = ['/run', '/library', '/alerts/feeds']

describe('open pages', () => {
  let tab
  let operator
  beforeAll(async () => {
    tab = await tabFor(tenant.key)
    operator = await tabFor(mother.operatorKey)
  })
  afterAll(closeTabs)

  it('has a row for each page in the menu, and for each of its tabs', async () => {
    const linksIn = (selector) =>
      tab.page
        .locator(selector)
        .evaluateAll((links) => links.map(({ pathname }) => pathname.replace(/^\/console\/?/, '/')))
    const paths = await linksIn('nav[aria-label=Main] a')
    for (const path of [...paths, '/minions/host']) {
      await tab.visit(path)
      paths.push(...(await linksIn('.tabs a')))
    }
    expect(paths.filter((path) => !(path in PAGES) && !UNCHANGING.includes(path))).toEqual([])
  })

  it.each(Object.entries(PAGES))(
    '%s follows a change, through a refused, a slow and a lost answer',
    async (path, change) => {
      const { page, visit, main, tick, settled, lose } = path === '/tenants' ? operator : tab
      const content = () => page.locator('main .card').count()
      await visit(path)
      const before = { text: await main(), cards: await content() }

      await page.route('**/v1/**', (route) =>
        route.request().url().endsWith('/me') ? route.continue() : refuse(route),
      )
      await tick()
      expect(await page.getByRole('alert').first().locator('p').innerText()).toBe(REFUSED)
      await settled()
      expect(await content()).toBe(before.cards)

      const held = []
      await page.route('**/v1/**', (route) => held.push(route))
      await tick()
      await expect.poll(() => held.length, { interval: 10 }).toBeGreaterThan(0)
      expect(await content()).toBe(before.cards)
      await page.route('**/v1/**', (route) => route.abort())
      await lose(held)
      expect(await content()).toBe(before.cards)
      await page.unrouteAll({ behavior: 'wait' })
      await settled()

      const name = fresh('later')
      const result = await change(name)
      const text = typeof result === 'string' && path !== '/releases' ? result : name
      expect(before.text).not.toContain(text)
      await tick()
      await page.locator('main').getByText(text).first().waitFor()
      await expect.poll(() => page.getByRole('alert').count(), { interval: 20 }).toBe(0)
    },
  )

  it('masks revealed pillar again when the minion moves, and after a while', async () => {
    await minion('mover', { category: 'staging' })
    await api.call('PUT /v1/pillar/values', { body: { scope: 'category:staging', key: 'db', value: 'of staging' } })
    await api.call('PUT /v1/pillar/values', {
      body: { scope: 'category:production', key: 'db', value: 'of production' },
    })
    await tab.visit('/minions/mover/pillar')
    await tab.click('Reveal')
    await tab.sees('of staging')
    await tab.tick()
    await tab.settled()
    expect(await tab.main()).toContain('of staging')

    await assign('mover', { category: 'production' })
    await tab.tick()
    await tab.sees('category:production')
    expect(await tab.main()).not.toMatch(/of staging|of production/)

    await tab.click('Reveal')
    await tab.sees('of production')
    await tab.expire()
    await tab.page.getByText('of production').waitFor({ state: 'detached' })
  })

  it('puts a pending key first, past a page of accepted ones', async () => {
    await tenant.enrol('zz-last', { manual: true })
    await tab.page.route('**/v1/keys?*', (route) =>
      route.continue({
        url: route
          .request()
          .url()
          .replace(/limit=\d+/, 'limit=1'),
      }),
    )
    await tab.visit('/keys')
    await tab.tick()
    await tab.settled()
    const rows = await tab.page.locator('tbody tr').allInnerTexts()
    const last = rows.findIndex((row) => row.includes('zz-last'))
    expect(last).toBeGreaterThanOrEqual(0)
    expect(rows.slice(0, last + 1).filter((row) => !row.includes('pending'))).toEqual([])
  })

  it('shows a webhook as failing, on the overview too', async () => {
    const { id } = await addWebhook('pager', 'broken')
    await tab.visit(`/webhooks/${id}`)
    await tab.click('Send a test')
    await tab.sees('The last delivery failed')
    await tab.visit('/webhooks')
    expect(await tab.page.getByRole('row', { name: 'pager' }).locator('.badge.bad').innerText()).toBe('failing')
    await tab.visit('/')
    expect(await tab.main()).toMatch(/Failing webhooks\s+1/)
  })

  it("says in the console's words why a gateway may not front an id, and counts those that are to move", async () => {
    await (await fakeGateway(mother, tenant, 'old-master')).report(['host', 'behind'])
    await tab.visit('/keys/gateways')
    await tab.page.getByText('1 id refused').click()
    await tab.check('gateways')
    expect(await tab.main()).toMatch(/host: [^`]*enrolled directly[^`]*, or delete the key of host/)
    await tab.visit('/')
    await tab.sees('Migration')
    expect(await tab.main()).toMatch(/Migration.*Fronted\s+\d.*behind.*Same\s+0.*Differing\s+0.*Moved\s+0/s)
    await tab.check('migration')
  })

  it('counts stopped unattended fixes and an end-of-life system as needing attention', async () => {
    const quiet = await mother.tenant()
    await quiet.enrol('recent')
    const { main, tick, sees } = await tabFor(quiet.key)
    await sees('Nothing needs your attention')
    const owner = await quiet.keyWith({ role: 'admin' })
    await owner.call('PUT /v1/categories/{name}', { params: { name: 'staging' }, body: { autoFix: 'high' } })
    await quiet.api.call('DELETE /v1/apikeys/{id}', { params: { id: owner.id } })
    await tick()
    await sees('Stopped fixes')
    expect(await main()).not.toContain('Nothing needs')

    const old = await quiet.enrol('ancient', { grains: { os: 'Debian', osrelease: '9', osmajorrelease: 9 } })
    await old.sync()
    await expect
      .poll(async () => (await quiet.api.all('GET /v1/alerts')).map(({ kind }) => kind))
      .toEqual(['minion.os_eol'])
    await tick()
    await sees('End of life')
  })
})
