import { once } from 'node:events'
import { cpSync, readFileSync, readlinkSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { connect, createServer, type Server } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { Agent, fetch as fetchWith } from 'undici'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { extensionFiles, packExtension } from '../../scripts/build/minion.ts'
import { sha256 } from '../../shared/hash.ts'
import { runKey } from '../../shared/jobs/job.ts'
import { scratchFolders } from '../support/folders.ts'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { installMinion, type SaltMinion } from '../support/salt.ts'

/** Loopback, but not 127.0.0.1, so the service speaks TLS with its local CA. */
const HOST = '127.0.0.2'
const ALPN = 'x-amzn-mqtt-ca'

const folder = scratchFolders()
let mother: Mother
let tenant: TestTenant
let minion: SaltMinion
let brokerPort: number
let mqttBlocked = false
const tunnelled: string[] = []

const run = async (fun: string, kwarg = {}) => (await tenant.run('web-1', fun, { kwarg })).minions['web-1']
const presence = async () => (await tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web-1' } })).presence
const portOf = (server: Server) => server.address().port

const firewalled = createServer((socket) => socket.destroy())

/** As port 443 of AWS IoT: it is the broker only for a client that asks for it by ALPN. */
const alpnOnly = createServer((socket) =>
  socket
    .on('error', () => {})
    .once('data', (hello) => {
      if (mqttBlocked || !hello.includes(ALPN)) return socket.destroy()
      const broker = connect(brokerPort, HOST)
      broker.write(hello)
      pipeline(socket, broker, socket, () => {})
    }),
)

const proxy = createHttpServer().on('connect', ({ url }, socket) => {
  tunnelled.push(url)
  socket.write('HTTP/1.1 200 OK\r\n\r\n')
  pipeline(socket, connect(Number(new URL(mother.url).port), HOST), socket, () => {})
})

beforeAll(async () => {
  for (const server of [firewalled, alpnOnly, proxy]) await once(server.listen(0, HOST), 'listening')
  const wrap = (deps) => {
    const endpoint = async () => {
      const real = await deps.broker.endpoint()
      brokerPort = real.ports[0].port
      return { ...real, ports: [{ port: portOf(firewalled) }, { port: portOf(alpnOnly), alpn: ALPN }] }
    }
    return { ...deps, broker: { ...deps.broker, endpoint } }
  }
  mother = await startMother({ listen: HOST, wrap })
  const dispatcher = new Agent({ connect: { ca: mother.deps.settings.localTls.ca } })
  vi.stubGlobal('fetch', (url, init) => fetchWith(url, { ...init, dispatcher }))
  tenant = await mother.tenant()
  minion = await installMinion({
    url: mother.url,
    token: await tenant.token({ manual: true }),
    id: 'web-1',
    dir: mother.dir,
    config: { mother_proxy: `http://${HOST}:${portOf(proxy)}`, mother_poll_interval: 1 },
    env: { TEST_CLOCK_OFFSET: '3600' },
  })
})

afterAll(async () => {
  await minion?.stop()
  await mother.stop()
  for (const server of [firewalled, alpnOnly, proxy]) server.close()
})

it('waits while pending, then works over TLS, through a proxy, with its clock an hour off', async () => {
  await minion.start({ wait: false })
  await expect.poll(() => minion.log()).toMatch(/WARNING.*key_pending/)
  tunnelled.length = 0
  await tenant.api.call('POST /v1/keys/{id}/accept', { params: { id: 'web-1' }, body: {} })
  await expect.poll(presence).not.toBe('away')
  expect(await run('test.ping')).toMatchObject({ status: 'succeeded', return: true })
  expect(new Set(tunnelled)).toEqual(new Set([new URL(mother.url).host]))
})

it("tries the broker's ports in order, with ALPN", async () => {
  await expect.poll(presence).toBe('connected')
  expect(await minion.log()).toMatch(
    new RegExp(`No MQTT on port ${portOf(firewalled)}[^]*doorbell on port ${portOf(alpnOnly)}`),
  )
})

it('takes each wide job by the ticket in its ring', async () => {
  const tgt = ['web-1', ...Array.from({ length: 100 }, (_, at) => `absent-${at}`)]
  for (const _ of ['one', 'another']) {
    const { jid } = await tenant.run(tgt, 'test.ping', { tgtType: 'list' })
    const stored = await mother.deps.table.get(runKey(tenant.id, 'web-1', jid))
    expect(stored).toMatchObject({ status: 'succeeded', byTicket: true })
  }
})

it('rotates its key in a job, returns under the new one, and hears the doorbell again', async () => {
  const fingerprint = async () => (await tenant.api.all('GET /v1/keys'))[0].fingerprint
  const connections = async () => (await minion.log()).split('Listening for').length
  const [old, before] = [await fingerprint(), await connections()]
  const rotated = await run('mother.rotate_key')
  expect(rotated.return).toEqual({ fingerprint: await fingerprint() })
  expect(rotated.return.fingerprint).not.toBe(old)
  await expect.poll(connections).toBeGreaterThan(before)
  expect((await run('test.ping')).status).toBe('succeeded')
})

it('is flagged when a clone of it runs too, and a job still runs once', async () => {
  const dir = folder()
  const pki = 'etc/salt/pki/mother'
  cpSync(join(minion.root, pki), join(dir, 'web-1', pki), { recursive: true })
  const clone = await installMinion({ url: mother.url, token: await tenant.token(), id: 'web-1', dir })
  onTestFinished(() => clone.stop())
  const cloned = async () => (await tenant.api.all('GET /v1/keys'))[0].cloned
  expect(await cloned()).toBe(false)

  await clone.start()
  await expect.poll(cloned).toBe(true)
  await run('cmd.run', { cmd: `echo ran >> ${join(dir, 'runs')}` })
  await run('test.ping')
  expect(readFileSync(join(dir, 'runs'), 'utf8')).toBe('ran\n')
})

it('says so when its key is deleted, and works again after install.sh with a new token', async () => {
  await tenant.api.call('DELETE /v1/keys/{id}', { params: { id: 'web-1' } })
  await expect.poll(() => minion.log()).toMatch(/WARNING.*key_unknown/)
  await installMinion({ url: mother.url, token: await tenant.token(), id: 'web-1', dir: mother.dir })
  expect((await run('test.ping')).status).toBe('succeeded')
})

it('upgrades by a job, and goes back when the new version does not start', async () => {
  const offer = async (change: string) => {
    const files = await extensionFiles()
    const path = 'lib/mother_minion/engine.py'
    const archive = packExtension(files.set(path, Buffer.concat([files.get(path), Buffer.from(change)])))
    mother.deps.settings.assetsDir = folder({ 'minion/extension.tar.gz': archive })
    return sha256(archive).slice(0, 12)
  }
  const running = async () => (await run('mother.whoami')).return.extension

  const good = await offer('# newer\n')
  expect((await run('mother.upgrade', { sha256: 'f'.repeat(64) })).return).toContain('does not have the checksum')
  expect(await run('mother.upgrade')).toMatchObject({ status: 'succeeded', return: { new: good, changed: true } })
  expect(await running()).toBe(good)

  const broken = await offer('raise RuntimeError("broken")\n')
  expect(await run('mother.upgrade')).toMatchObject({
    status: 'failed',
    return: expect.stringContaining(`${broken} did not start, so ${good} is back`),
  })
  expect(readlinkSync(join(minion.root, 'opt/mother/current'))).toBe(`versions/${good}`)
  expect(await running()).toBe(good)
})

it('polls while MQTT is blocked', async () => {
  mqttBlocked = true
  await mother.pause()
  await mother.resume()
  await expect.poll(presence).toBe('polling')
  expect((await run('test.ping')).status).toBe('succeeded')
})
