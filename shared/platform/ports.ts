import type { ItemKey } from './items.ts'

export interface BlobInfo {
  key: string
  size: number
  modifiedAt: number
}

/** A request that needs no credential. A relative `url` is resolved against the service's own URL. */
export interface SignedRequest {
  url: string
  headers: Record<string, string>
}

/** S3, or files. A blob appears whole or not at all. */
export interface Blobs {
  put(key: string, body: Uint8Array): Promise<void>
  /** `range` is in bytes, `end` excluded. */
  get(key: string, range?: { start: number; end: number }): Promise<Uint8Array | undefined>
  stat(key: string): Promise<BlobInfo | undefined>
  delete(keys: string[]): Promise<void>
  /** In key order, starting past `after`. */
  list(prefix: string, after?: string): AsyncIterable<BlobInfo>
  /** A PUT, good for an hour, that the store refuses unless the body has this size and hex SHA-256. */
  signUpload(key: string, content: { size: number; sha256: string }): Promise<SignedRequest>
  /** A GET, good for 15 minutes. */
  signDownload(key: string): Promise<SignedRequest>
}

export type QueueMessage =
  /** Runs the task that this item's `due` names. With `now`, it does not wait for the item's time. */
  | { type: 'task'; key: ItemKey; now?: boolean }
  /** Release a slice of a job's targets. */
  | { type: 'fan-out'; tenant: string; jid: string; from: number; to: number }
  /** One of IoT's lifecycle events. */
  | {
      type: 'presence'
      clientId: string
      eventType: 'connected' | 'disconnected'
      timestamp: number
      versionNumber: number
    }

/** SQS, or a queue on disk. Messages may repeat and arrive out of order. */
export interface Queue {
  /** `delaySeconds` is a whole number up to 900. */
  send(messages: QueueMessage[], delaySeconds?: number): Promise<void>
}

interface BrokerEndpoint {
  /** Absent when the broker is on the host that the minion already uses for HTTP. */
  host?: string
  /** In the order to try. */
  ports: { port: number; alpn?: string }[]
  /** PEM roots that the broker's certificate chains to. */
  ca: string
}

/** AWS IoT's data plane, or aedes. `thing` is both a minion's thing name and its MQTT client id. */
export interface Broker {
  endpoint(): Promise<BrokerEndpoint>
  /** Publishes to the thing's own topic. The message is `{ticket?}`. Delivery is not promised. */
  ring(thing: string, ticket?: string): Promise<void>
  /** Does nothing if the thing is not connected. */
  disconnect(thing: string): Promise<void>
}

export interface Certificate {
  id: string
  pem: string
}

/** AWS IoT's registry, or a local CA. All but `issue` are safe to repeat. */
export interface Identities {
  /** Makes a new certificate on each call. It cannot connect until attached. */
  issue(csr: string): Promise<Certificate>
  /** Creates the thing, and lets the certificate connect as it and as nothing else. */
  attach(thing: string, certificateId: string): Promise<void>
  /** Deactivates and deletes the certificate, and deletes the thing once it has no other. May throw while AWS settles. */
  revoke(thing: string, certificateId: string): Promise<void>
}

/** A message of plain text, for one address. */
export interface MailMessage {
  to: string
  subject: string
  text: string
  /** Takes the POST of a mail program's unsubscribe button, as in RFC 8058. */
  unsubscribeUrl?: string | undefined
}

/** `bounced` means that there is no such mailbox; what has `failed` may work later. Tenants are shown `error`. */
export type MailOutcome = { status: 'sent' } | { status: 'bounced' | 'failed'; error: string }

/** SES, or an SMTP server. */
export interface Mail {
  send(message: MailMessage): Promise<MailOutcome>
  /** Says what would keep mail from being sent, each with its remedy. It sends nothing. */
  problems(): Promise<string[]>
}

/** Carries news from one request to another that is waiting. It is only a hint: whoever waits also reads the table. */
export interface Waker<T> {
  /** Gives the function that stops listening. */
  listen(topic: string, hear: (news: T) => void): () => void
  tell(topic: string, news: T): void
}

export interface Log {
  info(message: string, fields?: Record<string, unknown>): void
  warn(message: string, fields?: Record<string, unknown>): void
  error(message: string, fields?: Record<string, unknown>): void
}

export interface OutboundRequest {
  method?: 'GET' | 'POST'
  headers?: Record<string, string>
  body?: string
  timeoutMs: number
  /** The rest of a longer answer is dropped. */
  maxBytes: number
}

export interface OutboundAnswer {
  status: number
  headers: Record<string, string | string[] | undefined>
  body: string
}

/** Every HTTP request that the domain makes. */
export interface Http {
  /** For a URL that a tenant supplied. It refuses a private address, and follows no redirect. */
  callOut(url: string, request: OutboundRequest): Promise<OutboundAnswer>
  /** Only for a URL that the deployment's owner chose, as it goes wherever it is told. */
  fetchTrusted(url: string, init: RequestInit): Promise<Response>
  /** Whether a minion's request to the service's own public URL would get through. */
  apiAnswers(url: string): Promise<boolean>
}
