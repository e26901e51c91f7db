import { join } from 'node:path'
import { randomId } from '../../shared/hash.ts'
import type { Blobs, Broker, Identities, Log } from '../../shared/platform/ports.ts'
import { Table } from '../../shared/platform/table.ts'
import { addressOf, listenOn } from './addresses.ts'
import { openAuthority } from './authority.ts'
import { BlobFiles } from './blob-files.ts'
import { localBlobs } from './blobs.ts'
import { createBroker } from './broker.ts'
import { openDataFolder } from './data-folder.ts'
import { keptJson } from './files.ts'
import { stderrLog } from './log.ts'
import { type CertificateFiles, ownCertificate } from './own-certificate.ts'
import { openPresence } from './presence.ts'
import { LocalQueue } from './queue.ts'
import { Records } from './records.ts'
import { Registry } from './registry.ts'
import { SignedUrls } from './signed-urls.ts'
import { SqliteStore } from './table.ts'
import { atMost } from './timers.ts'
import { createWebServer, type WebServer } from './web-server.ts'

/** Next to Salt's own 4505 and 4506. The broker takes the port after the service's. */
const USUAL_PORT = 4507
const STOP_GRACE_MS = 2000

export interface PlatformOptions {
  dataDir: string
  /**
   * 0, the default, is this folder's last port if that is free, else any. `usual` is the last port, at first
   * `USUAL_PORT`, and fails if that is taken, since enrolled minions know no other.
   */
  port?: number | 'usual' | undefined
  listen?: string | undefined
  publicUrl?: string | undefined
  /** Served for the host name of `publicUrl`. */
  certificate?: CertificateFiles | undefined
  now?: (() => number) | undefined
  log?: Log | undefined
}

interface Platform {
  url: string
  dataDir: string
  operatorKey: string
  localTls: { ca: string; publicKeyPin: string } | undefined
  store: SqliteStore
  table: Table
  blobs: Blobs
  queue: LocalQueue
  broker: Broker
  identities: Identities
  /** Settles if a write to disk fails, after which all do. */
  failed: Promise<Error>
  /** Mounts the API. Signed URLs are served without it. */
  serve: WebServer['serve']
  /** Takes no more work, and gives what is under way a moment to finish. */
  drain(): Promise<void>
  close(): Promise<void>
}

/** The embedded adapters on one data folder, listening, with none of Mother's handlers mounted. */
export async function openPlatform(options: PlatformOptions): Promise<Platform> {
  const { now = Date.now, log = stderrLog, port: asked = 0 } = options
  const address = addressOf(options.listen, options.publicUrl)
  const { certificate, publicUrl } = options
  if (certificate && !(address.tls && publicUrl)) {
    throw new Error('--tls-cert needs --public-url, and --listen with an address that others can reach')
  }
  const SNICallback =
    certificate && publicUrl ? ownCertificate(new URL(publicUrl).hostname, certificate, now, log) : undefined
  const folder = await openDataFolder(options.dataDir, log)
  const { path, database } = folder

  const closers: (() => unknown)[] = [folder.close]
  async function close(): Promise<void> {
    for (const closer of closers.splice(0).reverse()) await closer()
  }

  try {
    const store = await SqliteStore.open(database)
    const { operatorKey, urlSecret } = await keptJson(join(path, 'secrets', 'keys.json'), () => ({
      operatorKey: `mother_op_${randomId(52)}`,
      urlSecret: randomId(52),
    }))
    const authority = await openAuthority(join(path, 'secrets', 'authority.json'))
    const { ca, publicKeyPin } = authority
    const credentials = await authority.serverCredentials(address.names)
    const files = await BlobFiles.open(join(path, 'blobs'), now)
    const urls = new SignedUrls(files, urlSecret, now)
    const queue = await LocalQueue.open(database, now, log)
    const registry = new Registry(await Records.open(database, 'certificates'), authority)
    const connections = await Records.open<string>(database, 'connections')
    const service = await Records.open<{ port: number; brokerPort: number }>(database, 'service')

    const last = service.get('ports')
    // The CA goes with the certificate, so that `mother login` can pick it out by its hash.
    const tls = { key: credentials.key, cert: credentials.cert + ca, SNICallback }
    const web = createWebServer(urls, log, address.tls ? tls : undefined)
    let drained: Promise<void> | undefined
    const drain = () => (drained ??= atMost(STOP_GRACE_MS, Promise.all([web.drain(), queue.stop()])))
    closers.push(() => drain().then(web.close))
    const ports = asked === 'usual' ? [last?.port ?? USUAL_PORT] : asked === 0 && last ? [last.port, 0] : [asked]
    const port = await listenOn(web.server, address.bind, ports)

    const presence = await openPresence(connections, queue, now, log)
    // Under one root, each side would send that root in every handshake, and a connection would hold half as much again.
    const ofBroker = await openAuthority(join(path, 'secrets', 'broker-authority.json'))
    const brokerTls = { ca, ...(await ofBroker.serverCredentials(address.names)) }
    const broker = await createBroker({ tls: brokerTls, registry, presence, log })
    closers.push(broker.close)
    const brokerPort = await listenOn(broker.server, address.bind, [
      last?.brokerPort ?? (asked === 0 ? 0 : port + 1),
      0,
    ])
    if (last && last.brokerPort !== brokerPort) {
      log.warn(`the broker's port ${last.brokerPort} is in use, so it has moved to ${brokerPort}`)
    }
    await service.put('ports', { port, brokerPort })

    return {
      url: `${address.tls ? 'https' : 'http'}://${address.host}:${port}`,
      dataDir: path,
      operatorKey,
      localTls: address.tls ? { ca, publicKeyPin } : undefined,
      store,
      table: new Table(store, now),
      blobs: localBlobs(files, urls),
      queue,
      broker: {
        endpoint: async () => ({ ports: [{ port: brokerPort }], ca: ofBroker.ca }),
        ring: broker.ring,
        disconnect: broker.disconnect,
      },
      identities: {
        issue: (csr) => registry.issue(csr),
        attach: (thing, id) => registry.attach(thing, id),
        revoke: (thing, id) => registry.revoke(thing, id),
      },
      failed: database.failed,
      serve: web.serve,
      drain,
      close,
    }
  } catch (error) {
    await close()
    throw database.failure ?? error
  }
}
