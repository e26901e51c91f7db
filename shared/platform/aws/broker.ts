import { rootCertificates } from 'node:tls'
import {
  DeleteConnectionCommand,
  IoTDataPlaneClient,
  type IoTDataPlaneClientConfig,
  PublishCommand,
} from '@aws-sdk/client-iot-data-plane'
import { doorbellTopic } from '../layout.ts'
import type { Broker } from '../ports.ts'
import { CLIENT_OPTIONS, ignoring } from './sdk.ts'

/** Amazon Trust Services' roots, taken from Node's list so that the runtime's updates keep them current. */
function amazonRoots(): string {
  const roots = rootCertificates.filter((pem) => {
    const der = Buffer.from(pem.replace(/-----.*-----/g, ''), 'base64')
    return der.includes('Amazon Root CA') || der.includes('Starfield Services Root Certificate Authority - G2')
  })
  if (!roots.length) throw new Error("this Node.js has none of Amazon's root certificates; use an official build")
  return `${roots.join('\n')}\n`
}

/** `host` is the account's `iot:Data-ATS` endpoint, which serves both minions and the HTTPS API. */
export function iotBroker(host: string, config: IoTDataPlaneClientConfig = {}): Broker {
  const iot = new IoTDataPlaneClient({ ...CLIENT_OPTIONS, ...config, endpoint: config.endpoint ?? `https://${host}` })
  let ca: string | undefined

  return {
    async endpoint() {
      ca ??= amazonRoots()
      return { host, ports: [{ port: 8883 }, { port: 443, alpn: 'x-amzn-mqtt-ca' }], ca }
    },

    async ring(thing, ticket) {
      // IoT bills QoS 1's acknowledgement as a third message, and the job's task rings again for what is unclaimed.
      await iot.send(
        new PublishCommand({ topic: doorbellTopic(thing), qos: 0, payload: Buffer.from(JSON.stringify({ ticket })) }),
      )
    },

    async disconnect(clientId) {
      await iot
        .send(new DeleteConnectionCommand({ clientId, cleanSession: true }))
        .catch(ignoring('ResourceNotFoundException'))
    },
  }
}
