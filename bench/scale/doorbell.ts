/** The little of MQTT 3.1.1 that a minion speaks. A full client would take the processor from the service. */
import { connect, type SecureContext, type TLSSocket } from 'node:tls'

const KEEP_ALIVE_SECONDS = 120
const [CONNECT, CONNACK, PUBLISH, SUBSCRIBE, SUBACK, PINGREQ] = [0x10, 0x20, 0x30, 0x82, 0x90, 0xc0]
const CLEAN_SESSION = 2

const text = (value: string): number[] => [0, value.length, ...Buffer.from(value)]

/** What a minion sends is short enough for a length of one byte. */
const packet = (type: number, ...body: number[]): Buffer => Buffer.of(type, body.length, ...body)

/** Gives the first packet, if it is whole. What a minion is sent has a length of two bytes at most. */
function firstPacket(bytes: Buffer): { type: number | undefined; body: Buffer; rest: Buffer } | undefined {
  const [type, low = 0, high = 0] = bytes
  const [start, length] = low < 128 ? [2, low] : [3, low - 128 + 128 * high]
  const end = start + length
  return bytes.length < end ? undefined : { type, body: bytes.subarray(start, end), rest: bytes.subarray(end) }
}

export interface Broker {
  ports: [{ port: number }]
  ca: string
  certificate: string
  clientId: string
  topic: string
}

export function listen(
  { ports: [{ port }], clientId, topic }: Broker,
  secureContext: SecureContext,
  on: { subscribed(): void; rung(ticket: string | undefined): void },
): TLSSocket {
  const socket = connect({ host: '127.0.0.1', port, secureContext, checkServerIdentity: () => undefined })
  // OpenSSL still checks the chain. To check the name too, Node would parse the certificate twice more.
  Object.assign(socket, { getPeerCertificate: () => ({}) })
  socket.write(packet(CONNECT, ...text('MQTT'), 4, CLEAN_SESSION, 0, KEEP_ALIVE_SECONDS, ...text(clientId)))
  const ping = setInterval(() => socket.write(packet(PINGREQ)), KEEP_ALIVE_SECONDS * 1000)
  let unread: Buffer = Buffer.alloc(0)
  socket.on('data', (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk])
    for (let found = firstPacket(unread); found; found = firstPacket(unread)) {
      const { type, body, rest } = found
      const code = body.at(-1)
      unread = rest
      if (type === PUBLISH) on.rung(JSON.parse(body.toString('utf8', 2 + topic.length)).ticket)
      else if (type === CONNACK && code === 0) socket.write(packet(SUBSCRIBE, 0, 1, ...text(topic), 1))
      else if (type === SUBACK && code === 1) on.subscribed()
      else if (type === CONNACK || type === SUBACK) socket.destroy()
    }
  })
  return socket.on('error', () => {}).once('close', () => clearInterval(ping))
}
