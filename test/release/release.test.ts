/** Every released version's data, API, commands and minion protocol still work. A recording is never edited. */
import { createPrivateKey } from 'node:crypto'
import { cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { extract } from 'tar'
import { describe, expect, it, onTestFinished } from 'vitest'
import { EXIT } from '../../cli/errors.ts'
import { ordersOf } from '../../shared/pillar/gateway/orders.ts'
import { runCli } from '../support/cli.ts'
import { FakeMinion } from '../support/fake-minion.ts'
import { scratchFolders } from '../support/folders.ts'
import { fakeMail } from '../support/mail.ts'
import { startMother } from '../support/mother.ts'
import { answerBreaks, inOrder } from './answer-breaks.ts'
import { commandLine } from './command-line.ts'
import { exportedNames } from './exported-names.ts'
import { openapiBreaks } from './openapi-breaks.ts'
import { webhookBodies } from './webhook-bodies.ts'

const here = fileURLToPath(new URL('.', import.meta.url))
const releases = readdirSync(here).filter((name) => /^v\d+$/.test(name))
const folder = scratchFolders()

/** A recording that lacks one of these would guard less than it seems to. */
const ROUTES = [
  ...['enrol', 'sync', 'files', 'blobs', 'pillar', 'events', 'rotate'].map((route) => `POST ${route}`),
  ...['PUT returns', 'POST mine', 'GET adoption', 'DELETE adoption'],
  ...['GET gateway/minions', 'POST gateway/minions', 'POST gateway/sync', 'PUT gateway/returns'],
  ...['POST hosts/web3/files', 'POST hosts/web3/blobs', 'POST hosts/web3/pillar', 'PUT hosts/web3/grains'],
]
const ROUTES_FROM_V2 = [
  ...['PUT checks', 'PUT packages', 'POST scheduled', 'POST copies', 'POST pushed', 'PUT pushed', 'PUT comparison'],
  ...['POST gateway/moved-mines', 'POST gateway/compiles/sources', 'PUT gateway/compiles/result'],
]

/** These answers are made of what an export leaves behind: presence, deliveries, and the job that was waiting. */
const NOT_EXPORTED = /^\/v1\/(audit|gateways|jobs$|minions\/\w+$|webhooks\/)/

const expectAllOf = (...args) => expect.soft(answerBreaks(...args)).toEqual([])

it('has the recordings', () => expect(releases).toEqual(expect.arrayContaining(['v1', 'v2'])))

describe.each(releases)('%s', (release) => {
  const file = (name: string) => join(here, release, name)
  const read = (name: string) => JSON.parse(readFileSync(file(name), 'utf8'))
  const data = read('data.json')

  /** Today's service, on the day of the recording. */
  async function start({ empty = false, clockRuns = true } = {}) {
    const dataDir = join(folder(), 'data')
    mkdirSync(dataDir)
    if (!empty) await extract({ file: file('data.tar.gz'), cwd: dataDir })
    const shift = data.at - Date.now()
    const now = () => (clockRuns ? Date.now() + shift : data.at)
    const mother = await startMother({ dataDir, now, mail: fakeMail() })
    onTestFinished(() => mother.stop())
    const send = (method: string, path: string, credential?: string, body?: string) =>
      fetch(mother.url + path, {
        method,
        body,
        headers: { 'content-type': 'application/json', 'mother-protocol': '1', authorization: `Bearer ${credential}` },
      })
    const minion = (id: string, pem: string) =>
      Object.assign(new FakeMinion(), {
        url: mother.url,
        id,
        now,
        privateKey: createPrivateKey(pem),
        enrolment: data.enrolment,
      })
    const cli = async (key: string, ...args: string[]) => {
      const env = { MOTHER_URL: mother.url, MOTHER_KEY: key, XDG_CONFIG_HOME: mother.dir, XDG_CACHE_HOME: mother.dir }
      const ran = await runCli([...args, '--json'], { env })
      expect(ran.code, ran.stderr).toBe(0)
      return ran.json()
    }
    return { mother, send, minion, cli }
  }

  async function expectAnswers(send, answers) {
    const breaks = []
    for (const [path, answer] of answers) {
      const today = await (await send('GET', path, data.key)).json()
      breaks.push(...answerBreaks(inOrder(path, answer), inOrder(path, today), path))
    }
    // Any later change to the extension rightly makes the recorded one old.
    expect(breaks.filter((each) => !each.endsWith('.extension.status was "current" and is "old"'))).toEqual([])
  }

  it('opens the data folder whole, and gives its minion the job that was waiting', async () => {
    const { mother, send, minion } = await start()
    await expectAnswers(send, Object.entries(data.answers))

    const web = minion('web1', data.minionKey)
    const [{ jid, pin }] = await web.work()
    expect(jid).toBe(data.queued)
    expect((await web.call('POST', 'pillar', { pin })).pillar).toEqual({ name: 'WEB1', db: { password: 'hunter2' } })
    const { sha256 } = (await web.call('POST', 'files', { pin, have: [] })).environments.live.manifest.files['site.sls']
    const { blobs } = await web.call('POST', 'blobs', { pin, hashes: [sha256] })
    expect(Buffer.from(blobs[sha256].data, 'base64')).toEqual(readFileSync(file('project/salt/site.sls')))
    expect((await mother.client(data.key).call('GET /v1/jobs/{jid}/wait', { params: { jid } })).verdict).toBe(
      'succeeded',
    )
  })

  if (release !== 'v1') {
    it("keeps a member's login", async () => {
      const { mother } = await start()
      expect(await mother.client(data.login).call('GET /v1/me')).toMatchObject({
        member: { address: 'bob@example.com' },
      })
    })

    it('takes a ticket that was on its way', async () => {
      // With the clock stopped, the job's task writes no inbox entry in the ticket's place.
      const { minion } = await start({ clockRuns: false })
      const { enrolment, key, jid, ticket } = data.ticket
      const wide = Object.assign(minion('wide1', key), { enrolment })
      expect((await wide.sync({ features: ['tickets'] })).jobs).toEqual([])
      expect((await wide.sync({ features: ['tickets'], tickets: [ticket] })).jobs).toMatchObject([{ jid }])
    })
  }

  it('finds the project and its lock file unchanged', async () => {
    const { cli } = await start()
    const project = folder()
    cpSync(file('project'), project, { recursive: true })
    expect(await cli(data.key, 'push', project, '--env', 'live')).toMatchObject({ changed: false })
  })

  it('pushes the project to a deployment that has never served the formulas that it locks', async () => {
    const { mother, cli } = await start({ empty: true })
    const tenant = await mother.tenant()
    await cli(tenant.key, 'nodegroup', 'set', 'web', 'web*')
    const project = folder()
    cpSync(file('project'), project, { recursive: true })
    await cli(tenant.key, 'push', project, '--env', 'live')
    const { states } = data.answers['/v1/releases'].items.find((each) => each.current && each.environment === 'live')
    expect(await cli(tenant.key, 'release', 'list')).toMatchObject([{ states }])
  })

  it("imports the tenant's export", async () => {
    const { mother, send, cli } = await start({ empty: true })
    await cli(mother.operatorKey, 'tenant', 'import', file('export.tar.gz'))
    expect((await cli(data.key, 'key', 'list')).accepted).toEqual(['old1', 'web1'])
    const exported = Object.entries(data.answers).filter(
      ([path]) => !NOT_EXPORTED.test(path) && !path.endsWith(data.queued),
    )
    await expectAnswers(send, exported)
  })

  it('answers what a minion and the gateways of that version sent as it did then', async () => {
    const { mother, send, minion } = await start()
    const { keys, exchanges } = read('minion-protocol.json')
    const signers = new Map(Object.entries(keys).map(([id, [pem]]) => [id, minion(id, pem)]))
    const renamed = new Map()
    /** What stands for the ids of copies and compiles, which later answers must repeat. */
    const ids = new Map()
    const rename = (text?: string, names = [...renamed, ...ids]) =>
      [...names].reduce((all, [was, now]) => all?.replaceAll(was, now), text)

    async function replay(at: number, { method, status, answer, signer, upload, ...sent }) {
      const path = rename(sent.path)
      if (upload) return expect((await fetch(mother.url + path, { method: 'PUT', body: upload })).status).toBe(200)
      const credential = signer ? await signers.get(signer).jwt(`${method} ${path}`) : data.key
      const response = await send(method, path, credential, rename(JSON.stringify(sent.body)))
      const actual = await response.json()
      expect(response.status, `${at}: ${path}: ${actual.detail}`).toBe(status)
      if (answer.upload) ids.set(answer.id, actual.id).set(answer.upload.url, actual.upload.url)
      for (const [index, { id }] of answer.compiles?.entries() ?? []) ids.set(id, actual.compiles?.[index]?.id)
      if (path.startsWith('/minion/'))
        expectAllOf(JSON.parse(rename(JSON.stringify(answer), ids)), actual, `${at}: ${path}`, { renamed })
      else if (answer.jid) renamed.set(answer.jid, actual.jid)
      if (path.endsWith('/rotate')) signers.set(signer, minion(signer, keys[signer][1]))
      if (/\/(enrol|rotate)$/.test(path)) await signers.get(signer ?? sent.body.id).broker()
    }

    const waiting = []
    for (const [at, exchange] of exchanges.entries()) {
      const replayed = replay(at, exchange)
      if (!exchange.waits) await replayed
      else {
        // This request for pillar is answered once the gateway's requests, which follow, have compiled it.
        waiting.push(replayed)
        const { pk, ...range } = ordersOf(data.enrolment.tenant, 'vault')
        await expect.poll(() => mother.deps.table.all(pk, range)).toHaveLength(1)
      }
    }
    await Promise.all(waiting)
    const routes = exchanges.map(
      ({ method, path }) => `${method} ${path.replace(/^\/minion\/v1\/|\/[0-9a-f]{20,}/g, '')}`,
    )
    expect(routes).toEqual(expect.arrayContaining(release === 'v1' ? ROUTES : [...ROUTES, ...ROUTES_FROM_V2]))
  })

  it('still serves all that its OpenAPI document promised', async () => {
    const { send } = await start({ empty: true })
    const today = await (await send('GET', '/v1/openapi.json')).json()
    expect(openapiBreaks(read('openapi.json'), today)).toEqual([])
  })

  it('still sends webhooks the same bodies', async () => {
    const project = folder()
    cpSync(file('project'), project, { recursive: true })
    const madeAnew = /^(id|webhook|timestamp|fingerprint|release|previous|since|summary|resolution|\w+At)$/
    expectAllOf(read('webhooks.json'), await webhookBodies(project), 'webhooks', { madeAnew })
  })

  it('still exports every name, and exits with the same codes', () => {
    const { names, exitCodes } = read('exports.json')
    expectAllOf({ names, exitCodes }, { names: exportedNames(), exitCodes: EXIT }, 'package')
  })

  it('still has every command and flag', () => {
    const today = commandLine()
    for (const [path, { flags, needs }] of Object.entries(read('commands.json'))) {
      expect(today[path]?.flags, path).toEqual(expect.arrayContaining(flags))
      expect(today[path].needs, path).toBeLessThanOrEqual(needs)
    }
  })
})
