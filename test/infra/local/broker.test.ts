import 'reflect-metadata'
import { KeyObject, X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { connect as connectTcp } from 'node:net'
import { join } from 'node:path'
import * as x509 from '@peculiar/x509'
import mqtt from 'mqtt'
import { expect, it, onTestFinished } from 'vitest'
import { policyEvaluator } from '../../../infra/local/policy.ts'
import { doorbellId } from '../../../shared/minions/self.ts'
import { minionPolicy } from '../../../shared/platform/iot-policy.ts'
import { doorbellTopic } from '../../../shared/platform/layout.ts'
import { open } from './support.ts'

async function identity({ identities }, thing?, extensions?) {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
  const keys = await crypto.subtle.generateKey(algorithm, true, ['sign', 'verify'])
  const csr = await x509.Pkcs10CertificateRequestGenerator.create({
    name: 'CN=localhost',
    keys,
    signingAlgorithm: algorithm,
    extensions,
  })
  const { id, pem } = await identities.issue(csr.toString('pem'))
  if (thing) await identities.attach(thing, id)
  return {
    id,
    clientId: thing,
    cert: pem,
    key: KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }),
  }
}

async function connect({ broker }, options) {
  const { ports, ca } = await broker.endpoint()
  const client = await mqtt.connectAsync(
    `mqtts://127.0.0.1:${ports[0].port}`,
    { ca, reconnectPeriod: 0, ...options },
    false,
  )
  onTestFinished(() => void client.end(true))
  const heard = []
  client.on('error', () => {}).on('message', (topic) => heard.push(topic))
  return Object.assign(client, { heard })
}

async function listening(platform, thing) {
  const credentials = await identity(platform, thing)
  const client = await connect(platform, credentials)
  await client.subscribeAsync(doorbellTopic(thing), { qos: 1 })
  return { client, credentials }
}

it("rings a thing, which cannot subscribe to another's doorbell", async () => {
  const platform = await open()
  const { client } = await listening(platform, 'a')
  for (const filter of [doorbellTopic('b'), 'mother/+/ring', 'mother/a/#', '#', '$SYS/#']) {
    await expect(client.subscribeAsync(filter)).rejects.toThrow('Subscribe error')
  }
  await platform.broker.ring('b')
  await platform.broker.ring('a')
  await expect.poll(() => client.heard).toEqual([doorbellTopic('a')])
})

it.each(['a', 'b'])("drops a thing that publishes to %s's doorbell, and delivers nothing", async (target) => {
  const platform = await open()
  const [a, b] = [await listening(platform, 'a'), await listening(platform, 'b')]
  a.client.publish(doorbellTopic(target), 'x', { retain: true })
  await expect.poll(() => a.client.connected).toBe(false)
  await b.client.subscribeAsync(doorbellTopic('b'))
  expect([a.client.heard, b.client.heard]).toEqual([[], []])
})

it('closes a connection that does not speak TLS, and outlasts one that is reset', async () => {
  const platform = await open()
  const { client } = await listening(platform, 'a')
  const { ports } = await platform.broker.endpoint()
  const [plain, reset] = [1, 2].map(() => connectTcp(ports[0].port, '127.0.0.1').on('error', () => {}))

  reset.write(Buffer.of(0x16, 3, 1), () => reset.resetAndDestroy())
  plain.resume().write('GET / HTTP/1.1\r\n\r\n')
  await once(plain, 'close')

  await platform.broker.ring('a')
  await expect.poll(() => client.heard).toEqual([doorbellTopic('a')])
})

it('admits a crowd that connects at once, though others among it hang up', async () => {
  const platform = await open()
  const things = Array.from({ length: 40 }, (_, at) => `thing${at}`)
  const crowd = await Promise.all(things.map((thing) => identity(platform, thing)))
  const [{ port }] = (await platform.broker.endpoint()).ports

  const clients = await Promise.all(
    crowd.map((credentials) => {
      const quitter = connectTcp(port, '127.0.0.1', () => quitter.resetAndDestroy())
      return connect(platform, credentials)
    }),
  )

  expect(clients.filter(({ connected }) => connected)).toHaveLength(40)
})

it('closes a connection whose handshake has yet to start when it stops', async () => {
  const platform = await open()
  const socket = connectTcp((await platform.broker.endpoint()).ports[0].port, '127.0.0.1').on('error', () => {})
  await once(socket, 'connect')

  await platform.close()

  await expect.poll(() => socket.closed, { timeout: 10_000 }).toBe(true)
})

it('admits only an attached certificate of its own CA, under its own name, with no will', async () => {
  const platform = await open()
  const { client, credentials } = await listening(platform, 'a')
  const b = await identity(platform, 'b')
  const refused = (options) => expect(connect(platform, options)).rejects

  for (const clientId of ['a', '+', '']) await refused({ ...b, clientId }).toThrow('Not authorized')
  await refused({ ...(await identity(platform)), clientId: 'a' }).toThrow('Not authorized')
  await refused({ ...credentials, will: { topic: doorbellTopic('b'), payload: 'x' } }).toThrow('Not authorized')
  await refused({ clientId: 'a' }).toThrow()
  await refused(await identity(await open(), 'a')).toThrow()
  await platform.broker.ring('a')
  await expect.poll(() => client.heard).toHaveLength(1)
})

it('drops a revoked certificate for good, and no other', async () => {
  const platform = await open()
  const [a, b] = [await listening(platform, 'a'), await listening(platform, 'b')]
  await platform.identities.revoke('a', a.credentials.id)
  await expect.poll(() => a.client.connected).toBe(false)
  await platform.broker.ring('b')
  await expect.poll(() => b.client.heard).toHaveLength(1)
  await expect(platform.identities.attach('a', a.credentials.id)).rejects.toThrow('revoked')
  await platform.close()

  const restarted = await open({ dataDir: platform.dataDir })
  await expect(connect(restarted, a.credentials)).rejects.toThrow('Not authorized')
  expect((await connect(restarted, b.credentials)).connected).toBe(true)
})

it('has a minion connect anew, with the same certificate, once the broker has another root', async () => {
  const first = await open()
  const { dataDir } = first
  const credentials = await identity(first, 'a')
  const idOf = (platform) => doorbellId(platform, { brokerId: credentials.id })
  const [id, { ca }] = [await idOf(first), await first.broker.endpoint()]
  await first.close()
  const same = await open({ dataDir })
  expect(await idOf(same)).toBe(id)
  await same.close()

  rmSync(join(dataDir, 'secrets', 'broker-authority.json'))
  const other = await open({ dataDir })

  expect(await idOf(other)).not.toBe(id)
  await expect(connect(other, { ...credentials, ca })).rejects.toThrow('unable to verify')
  expect((await connect(other, credentials)).connected).toBe(true)
})

it("does not have a minion connect anew when Node's roots for AWS change", async () => {
  const idWith = (ca) =>
    doorbellId({ broker: { endpoint: async () => ({ host: 'iot', ports: [{ port: 8883 }], ca }) } }, { brokerId: 'a' })
  expect([await idWith('old'), await idWith('new')]).toEqual(['a:8883', 'a:8883'])
})

it('drops a thing part way through a packet over 128 KB', async () => {
  const { client } = await listening(await open(), 'a')
  const publishOf200Megabytes = Buffer.from([0x30, 0x80, 0x80, 0x80, 0x64])
  client.stream.write(Buffer.concat([publishOf200Megabytes, Buffer.alloc(200_000)]))
  await expect.poll(() => client.connected, { timeout: 25_000 }).toBe(false)
})

it('announces each connection and its end, also one that a stop cut', async () => {
  const events = []
  const note = async ({ eventType, clientId, versionNumber }) =>
    events.push(`${clientId} ${versionNumber} ${eventType}`)
  const platform = await open({ now: () => 0 })
  platform.queue.consume(note)
  const { credentials } = await listening(platform, 'a')
  await connect(platform, credentials)
  await expect.poll(() => events.toSorted()).toEqual(['a 0 connected', 'a 0 disconnected', 'a 1 connected'])
  await platform.close()

  const restarted = await open({ dataDir: platform.dataDir, now: () => 1000 })
  restarted.queue.consume(note)
  await connect(restarted, credentials)
  await expect.poll(() => events.slice(3).sort()).toEqual(['a 1 disconnected', 'a 1000 connected'])
  await restarted.broker.disconnect('a')
  await expect.poll(() => events.at(-1)).toBe('a 1000 disconnected')
})

it('rings thousands of things at once', async () => {
  const platform = await open()
  const { client } = await listening(platform, '4999')
  await Promise.all(Array.from({ length: 5000 }, (_, thing) => platform.broker.ring(`${thing}`)))
  await expect.poll(() => client.heard).toHaveLength(1)
})

it('gives a minion no certificate that could pose as the service', async () => {
  const { cert } = await identity(await open(), 'a', [
    new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: 'localhost' }]),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    new x509.BasicConstraintsExtension(true),
  ])
  const certificate = new X509Certificate(cert)
  expect([certificate.checkHost('localhost'), certificate.ca]).toEqual([undefined, false])
  expect(certificate.keyUsage).toEqual([x509.ExtendedKeyUsage.clientAuth])
})

it('follows the policy document, and refuses one that it cannot evaluate', () => {
  const policy = minionPolicy({ partition: 'aws', region: 'local', account: '000000000000' })
  const [connect, ...rest] = policy.Statement
  expect(policyEvaluator(policy)('a', 'iot:Connect', 'a')).toBe(true)
  expect(policyEvaluator({ ...policy, Statement: rest })('a', 'iot:Connect', 'a')).toBe(false)
  for (const change of [{ Effect: 'Deny' }, { Resource: '*' }, { Condition: { StringLike: {} } }]) {
    expect(() => policyEvaluator({ ...policy, Statement: [{ ...connect, ...change }] })).toThrow('cannot evaluate')
  }
})
