import type { EndedRun } from './jobs/runs.ts'
import type { Subscriber } from './occurrences/subscriber.ts'
import type { Blobs, Broker, Http, Identities, Log, Mail, Queue, Waker } from './platform/ports.ts'
import type { Table } from './platform/table.ts'
import type { Renderer } from './rendering/renderer.ts'

/** What the owner of a deployment chooses. Nothing that a tenant edits belongs here. */
export interface Settings {
  /** Starts every thing name: letters, digits and `-`. */
  thingPrefix: string
  /** The built `dist/assets` folder: the install script, the extension, the library and the console. */
  assetsDir: string
  /** Holds the CLI's archive and its checksum. */
  downloadDir: string
  /** The URL to print in install lines, where it differs from the one that the request came to. */
  publicUrl?: string | undefined
  /** Embedded: the URL at which it listens. */
  ownUrl?: string | undefined
  /** Set when the service's TLS certificate comes from a local CA, which install lines must then pin. */
  localTls?: { ca: string; publicKeyPin: string } | undefined
  openSignUp: boolean
  historyDays: number
  /** How often the sweeper runs. */
  sweepSeconds: number
  /** How fast a wide job goes out, where that is not what suits AWS; see `jobs/pace.ts`. */
  targetsPerSecond?: number | undefined
  /** The widest job that defers its events, where that is not what suits AWS; see `jobs/deferred-events.ts`. */
  mostDeferredEvents?: number | undefined
  /** Set where the table is so cheap to read again that no minion's whole grains are worth keeping in memory. */
  rereadsGrains?: boolean | undefined
  /** The URL or file of the OSV feed; absent when it is off. */
  advisories?: string | undefined
  allowPrivateWebhooks: boolean
}

/** All that the domain can reach. `functions/` builds it from AWS's adapters, `infra/local` from the embedded ones. */
export interface Deps {
  table: Table
  blobs: Blobs
  queue: Queue
  broker: Broker
  identities: Identities
  renderer: Renderer
  http: Http
  /** Absent unless the owner of the deployment has set mail up. */
  mail?: Mail | undefined
  subscribers: Subscriber[]
  settings: Settings
  log: Log
  operatorKey(): Promise<string>
  /** On AWS, in the API: the account's quota of Lambda instances, and the most that the worker takes. */
  lambda?: { quota(): Promise<number>; workers: number }
  /** Embedded only. On AWS each request has a process of its own, so a waiting caller polls. */
  waker?: Waker<EndedRun> | undefined
  /** Embedded only. Settles after the event loop's turn, so that the requests of one turn go on together. */
  gather?: (() => Promise<void>) | undefined
  /** Epoch milliseconds. */
  now(): number
  /** Only a simulated clock sets it. */
  sleep?(ms: number): Promise<void>
}
