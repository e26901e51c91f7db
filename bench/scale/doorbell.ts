/** The little of MQTT 3.1.1 that a minion speaks. A full client would take the processor from the service. */
import { connect, type SecureContext, type TLSSocket } from 'node:tls'

const KEEP_ALIVE_SECONDS = 120
const [CONNECT, CONNACK, PUBLISH, SUBSCRIBE, SUBACK, PINGREQ] = [0x10, 0x20, 0x30, 0x82, 0x90, 0xc0]
const CLEAN_SESSION = 2

const text = (value: string): number[] => [0, value.length, ...Buffer.from(value)]

/** Each packet, in either direction, is short enough for a length of one byte. */
const packet = (type: number, ...body: number[]): Buffer => Buffer.of(type, body.length, ...body)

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
  on: { subscribed(): void; rung(): void },
): TLSSocket {
  const socket = connect({ host: '127.0.0.1', port, secureContext })
  socket.write(packet(CONNECT, ...text('MQTT'), 4, CLEAN_SESSION, 0, KEEP_ALIVE_SECONDS, ...text(clientId)))
  const ping = setInterval(() => socket.write(packet(PINGREQ)), KEEP_ALIVE_SECONDS * 1000)
  let unread = Buffer.alloc(0)
  socket.on('data', (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk])
    while (unread.length >= 2 && unread.length >= 2 + unread.readUInt8(1)) {
      const end = 2 + unread.readUInt8(1)
      const [type, code] = [unread.readUInt8(0), unread.readUInt8(end - 1)]
      unread = unread.subarray(end)
      if (type === PUBLISH) on.rung()
      else if (type === CONNACK && code === 0) socket.write(packet(SUBSCRIBE, 0, 1, ...text(topic), 1))
      else if (type === SUBACK && code === 1) on.subscribed()
      else if (type === CONNACK || type === SUBACK) socket.destroy()
    }
  })
  return socket.on('error', () => {}).once('close', () => clearInterval(ping))
}
