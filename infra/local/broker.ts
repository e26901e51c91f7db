import { constants } from 'node:crypto'
import { createServer, type Server, type Socket } from 'node:net'
import { createServer as createTlsServer, type TLSSocket } from 'node:tls'
import { promisify } from 'node:util'
import { Aedes, type Client } from 'aedes'
import { writeToStream } from 'mqtt-packet'
import { messageOf } from '../../shared/errors.ts'
import { sha256 } from '../../shared/hash.ts'
import { doorbellTopic } from '../../shared/platform/layout.ts'
import type { Broker, Log } from '../../shared/platform/ports.ts'
import { LeanSocket } from './lean-socket.ts'
import { policyEvaluator } from './policy.ts'
import type { Presence } from './presence.ts'
import type { Registry } from './registry.ts'

const MAX_PACKET_BYTES = 128 * 1024
const KEEP_ALIVE_SECONDS = { min: 30, max: 1200 }
/**
 * Handshakes are most of what it costs when a fleet connects. Agreeing a key on P-384 would double that, and a minion
 * never resumes a session.
 */
const QUICK_HANDSHAKE = { ecdhCurve: 'X25519:P-256', secureOptions: constants.SSL_OP_NO_TICKET }
/**
 * Node accepts one connection in each turn of its event loop. Handshakes that start together also end together, so what
 * follows them shares turns and flushes.
 */
const GATHER = { ms: 50, connections: 32 }

// It would make a buffer for each of 65,536 numbers, which takes 10 MB.
writeToStream.cacheNumbers = false

interface LocalBroker extends Omit<Broker, 'endpoint'> {
  server: Server
  close(): Promise<void>
}

interface Session {
  certificateId: string
  thing?: string | undefined
  /** How much had been read at the last whole packet. */
  bytesRead: number
  ended?: () => void
}

/** AWS IoT's broker: mutual TLS, and the minions' policy on every connect, subscribe, publish and delivery. */
export async function createBroker(options: {
  tls: { ca: string; key: string; cert: string }
  registry: Registry
  presence: Presence
  log: Log
}): Promise<LocalBroker> {
  const { tls, registry, presence, log } = options
  const allows = policyEvaluator()
  const sessions = new Map<Client, Session>()
  const sockets = new Set<Socket>()
  const thingOf = (client: Client | null) => (client ? sessions.get(client)?.thing : undefined)
  let closed = false

  const aedes = await Aedes.createBroker({
    // With the default, a few thousand publishes at once overflow the stack.
    concurrency: 100_000,
    maxClientsIdLength: 128,
    maxTopicLevels: 8,
    preConnect(client, packet, done) {
      const { min, max } = KEEP_ALIVE_SECONDS
      packet.keepalive = Math.min(Math.max(packet.keepalive || max, min), max)
      const session = sessions.get(client)
      if (!session) return done(null, false)
      registry.thingOf(session.certificateId).then(
        (thing) => {
          // An MQTT will is published on the client's behalf, so it needs the same right.
          if (!packet.will || allows(thing, 'iot:Publish', packet.will.topic)) session.thing = thing
          done(null, true)
        },
        (error) => done(error, false),
      )
    },
    authenticate: (client, _username, _password, done) => done(null, allows(thingOf(client), 'iot:Connect', client.id)),
    authorizeSubscribe(client, subscription, done) {
      if (subscription.qos === 2) subscription.qos = 1
      done(null, allows(thingOf(client), 'iot:Subscribe', subscription.topic) ? subscription : null)
    },
    authorizePublish: (client, { topic }, done) =>
      done(allows(thingOf(client), 'iot:Publish', topic) ? null : new Error('the policy forbids this publish')),
    authorizeForward: (client, packet) => (allows(thingOf(client), 'iot:Receive', packet.topic) ? packet : null),
  })

  aedes.addListener('error', (error) => log.error('the broker failed', { error: messageOf(error) }))
  aedes.on('clientReady', (client) => {
    const session = sessions.get(client)
    if (session) session.ended = presence(client.id)
  })
  for (const event of ['ping', 'ack', 'subscribe', 'unsubscribe']) {
    aedes.addListener(event, (_packet, client: Client) => {
      const session = sessions.get(client)
      if (session) session.bytesRead = (client.conn as TLSSocket).bytesRead
    })
  }

  const secure = createTlsServer({
    ...tls,
    ...QUICK_HANDSHAKE,
    requestCert: true,
    rejectUnauthorized: true,
    handshakeTimeout: 30_000,
  })
  // A handshake that fails or takes too long is only reported.
  secure.on('tlsClientError', (_error, socket) => socket.destroy())
  const arrived: LeanSocket[] = []
  let gathering: NodeJS.Timeout | undefined
  function startHandshakes(): void {
    clearTimeout(gathering)
    for (const socket of arrived.splice(0)) if (!socket.destroyed) secure.emit('connection', socket)
  }
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)))
    const waiting = arrived.push(new LeanSocket(socket))
    if (waiting === 1) gathering = setTimeout(startHandshakes, GATHER.ms).unref()
    else if (waiting === GATHER.connections) startHandshakes()
  })
  secure.on('secureConnection', (socket) => {
    const raw = socket.getPeerX509Certificate()?.raw
    if (!raw || closed) return void socket.destroy()
    const session: Session = { certificateId: sha256(raw), bytesRead: 0 }
    const client = aedes.handle(socket)
    sessions.set(client, session)
    // aedes would buffer a packet of 256 MB before it asks whether the client may send it.
    socket.on('readable', () => {
      if (socket.bytesRead - session.bytesRead > MAX_PACKET_BYTES) socket.destroy()
    })
    socket.once('close', () => {
      sessions.delete(client)
      if (!closed) session.ended?.()
    })
  })

  function drop(matches: (session: Session) => boolean): void {
    for (const [client, session] of sessions) if (matches(session)) client.conn.destroy()
  }
  registry.on('revoked', (id: string) => drop(({ certificateId }) => certificateId === id))

  const publish = promisify(aedes.publish.bind(aedes))
  return {
    server,
    async ring(thing, ticket) {
      const topic = doorbellTopic(thing)
      await publish({ cmd: 'publish', topic, payload: JSON.stringify({ ticket }), qos: 0, dup: false, retain: false })
    },
    disconnect: async (thing) => drop((session) => session.thing === thing),
    async close() {
      closed = true
      server.close()
      for (const socket of sockets) socket.destroy()
      await promisify(aedes.close.bind(aedes))()
    },
  }
}
