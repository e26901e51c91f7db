/** The service, the browser and a receiver of webhooks, for every part of the console's test. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { afterAll, afterEach, expect } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { letRead } from '../shared/releases/support.ts'
import { planned, Server } from '../shared/ships/support.ts'
import { launchBrowser } from '../support/browser.ts'
import { scratchFolders } from '../support/folders.ts'
import { fakeMail } from '../support/mail.ts'
import { startMother } from '../support/mother.ts'
import { showcase } from '../support/showcase.ts'
import { openTab } from '../support/tab.ts'

export const received = []
const server = createServer(async (request, response) => {
  received.push({ headers: request.headers, body: await buffer(request) })
  response.writeHead(request.url.endsWith('/broken') ? 500 : 200).end()
}).listen(0, '127.0.0.1')
await once(server, 'listening')
export const receiver = `http://127.0.0.1:${server.address().port}/`

export const mother = await startMother({ mail: fakeMail(), settings: { allowPrivateWebhooks: true } })
// It moves the clock, so it comes before any tab.
export const shown = await showcase(mother, receiver)
const browser = await launchBrowser()
const folder = scratchFolders()
const tabs = []

afterEach(async () => {
  for (const { page } of tabs) await page.unrouteAll({ behavior: 'ignoreErrors' })
  expect(mother.logs.splice(0).filter(({ level }) => level === 'error')).toEqual([])
  expect(tabs.flatMap(({ complaints }) => complaints.splice(0))).toEqual([])
})
afterAll(async () => {
  await browser.close()
  await mother.stop()
  server.close()
})

/** An open tab goes on refreshing, which would slow the parts that follow. */
export const closeTabs = () => Promise.all(tabs.splice(0).map(({ page }) => page.context().close()))

export async function blankTab() {
  const tab = await openTab(browser, mother)
  tabs.push(tab)
  return tab
}

/** A browser of its own, logged in with this key. */
export async function tabFor(key: string, path = '/') {
  const tab = await blankTab()
  await tab.page.goto(`${mother.url}/console${path}`)
  await tab.logIn(key)
  return tab
}

let names = 0
export const fresh = (stem: string) => `${stem}-${`${++names}`.padStart(3, '0')}`

/** Short ways to set a tenant up through the API. */
export function helpersOf(tenant) {
  const { api } = tenant
  const put = (kind: string, name: string, body = {}) => api.call(`PUT /v1/${kind}/{name}`, { params: { name }, body })
  const alertOf = async (minion: string) =>
    (await api.all('GET /v1/alerts', { query: { minion, kind: 'minion.vulnerable' } }))[0]
  return {
    put,
    alertOf,
    orchestrate: (sls: string, text: string) =>
      api.call('POST /v1/orchestrations', { body: { sls: [sls], files: { [`${sls}.sls`]: text } } }),
    list: (kind: string, query = {}) => api.all(`GET /v1/${kind}`, { query }),
    find: async (kind: string, name: string) =>
      (await api.all(`GET /v1/${kind}`)).find((each) => each.name === name || each.id === name),
    async push(environment: string, message = fresh('push')) {
      const files = { 'salt/top.sls': "base:\n  '*': [site]\n", 'salt/site.sls': `# ${message}\n` }
      return (await pushProject(api, folder(files), { env: environment, message })).release
    },
    /** A plan that has ended, in a new environment of one minion. */
    async plan(version = 'v1') {
      const environment = fresh('env')
      await letRead(tenant, environment, environment)
      const server = await Server.enrol(tenant, environment, { category: environment })
      return { server, ...(await planned(tenant, [server], version, { environment })) }
    },
    currentIn: async (environment: string) =>
      (await api.all('GET /v1/releases', { query: { environment } })).find(({ current }) => current)?.id,
    addWebhook: (name = fresh('hook'), path = '') =>
      api.call('POST /v1/webhooks', { body: { url: receiver + path, name, events: ['key.denied'] } }),
    /** A minion that has checked in, so that a job waits for it. */
    async minion(id = fresh('host'), options = {}) {
      const minion = await tenant.enrol(id, options)
      await minion.sync()
      return minion
    },
    async vulnerable() {
      await put('alert-rules', 'old-bash', { package: 'bash', below: '5.2' })
      const grains = { os: 'Debian', os_family: 'Debian', osrelease: '12', osmajorrelease: 12 }
      const minion = await tenant.enrol(fresh('weak'), { grains })
      await minion.sync()
      await minion.call('PUT', 'packages', {
        packages: [{ name: 'bash', version: '5.1', source: 'bash', sourceVersion: '5.1' }],
      })
      await expect.poll(() => alertOf(minion.id)).toBeDefined()
      return { minion, alert: await alertOf(minion.id) }
    },
  }
}

/** What a minion returns for the test run of a fix. */
export const fixTested = (upgrades: boolean) => ({
  return: {
    'pkg_|-mother-alert-fix_|-mother-alert-fix_|-latest': {
      result: upgrades ? null : true,
      comment: upgrades ? 'The following packages would be upgraded: bash' : 'Package bash is already up-to-date',
      changes: upgrades ? { bash: { old: '5.1', new: '5.2' } } : {},
    },
  },
})

/** Loses the next answer and sets the page's clock back, so that it has the patience to ask again on the slowest machine. */
export async function loseOnce(page, url: string) {
  async function lose(route) {
    await route.fetch()
    await page.evaluate('ahead -= 60_000')
    await Promise.all([page.waitForRequest(url), route.abort()])
    await page.evaluate('ahead = 0')
  }
  await page.route(url, lose, { times: 1 })
}

export const refuse = (route) =>
  route.fulfill({
    status: 409,
    contentType: 'application/problem+json',
    body: JSON.stringify({ code: 'refused', detail: 'that is \x1b[31mrefused\x1b[0m; see `mother key list`' }),
  })
export const REFUSED = 'That is refused; see the Keys and tokens page'
