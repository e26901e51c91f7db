import { randomUUID, sign } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { createSecureContext, type SecureContext, type TLSSocket } from 'node:tls'
import type { Dispatcher } from 'undici'
import type * as z from 'zod'
import { ApiError } from '../../functions/api/client.ts'
import type { SyncAnswer } from '../../shared/jobs/sync.ts'
import type { Enrolment } from '../../shared/workflows/minions/enrol.ts'
import { type Broker, listen } from './doorbell.ts'
import { newKey } from './key.ts'

export interface Http {
  request(options: Dispatcher.RequestOptions): Promise<Dispatcher.ResponseData>
}

export type Enrolled = Pick<z.infer<typeof Enrolment>, 'tenant' | 'audience'>
type Sync = z.infer<typeof SyncAnswer>
export type Job = Sync['jobs'][number]

/** What a minion does in place of Salt, and who hears that the service has stored it. */
export interface Work {
  run(id: string, job: Job): unknown
  stored?(id: string, job: Job, value: unknown): void
}

const base64 = (value: unknown): string => Buffer.from(JSON.stringify(value)).toString('base64url')
const JWT_HEADER = base64({ alg: 'ES256' })
/** OpenSSL's usual order, which a machine's own configuration may change. */
const CURVES = 'X25519:P-256:P-384'

/** In milliseconds, from seconds, as in the extension's `backoff.py`. */
const backOff = (first: number, cap: number, tries: number): number =>
  Math.min(cap, first * 2 ** tries) * (500 + Math.random() * 500)

/** Speaks `docs/minion-protocol.md` with its own key and its own MQTT connection, on the extension's timings. */
export class SimulatedMinion {
  /** The service has acknowledged that it listens for the doorbell. */
  listening = false
  readonly holding = new Set<string>()
  readonly key = newKey()
  private readonly instance = randomUUID()
  enrolment: Enrolled | undefined
  /** The root of the broker that it last dialled. */
  ca: string | undefined
  private loaded: { ca: string; tls: SecureContext } | undefined
  private doorbell: TLSSocket | undefined
  private readonly tickets: string[] = []
  private subscribed = false
  private brokerId: string | undefined
  private stopped = false
  private rung = false
  private wake: (() => void) | undefined
  private patience = new AbortController()

  constructor(
    private readonly http: Http,
    readonly id: string,
    private readonly work: Work,
  ) {}

  async enrol(token: string, grains: Record<string, unknown>): Promise<void> {
    this.start(await this.insist('POST', 'enrol', { token, id: this.id, csr: this.key.csr, grains }))
  }

  start(enrolment: Enrolled): void {
    this.enrolment = enrolment
    void this.syncForever()
  }

  stop(): void {
    this.stopped = true
    this.doorbell?.destroy()
    this.ring()
  }

  /** A real minion has a processor of its own for this, so the benchmark has it done before it starts the clock. */
  loadKey(ca: string): SecureContext {
    if (this.loaded?.ca !== ca) {
      const key = this.key.privateKey.export({ format: 'pem', type: 'pkcs8' })
      this.loaded = { ca, tls: createSecureContext({ ca, key, ecdhCurve: CURVES }) }
    }
    return this.loaded.tls
  }

  retryNow(): void {
    this.patience.abort()
    this.patience = new AbortController()
    this.ring()
  }

  private async rest(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.patience.signal }).catch(() => {})
  }

  private ring(): void {
    this.rung = true
    this.wake?.()
  }

  private async syncForever(): Promise<void> {
    for (let failures = 0; !this.stopped; ) {
      this.rung = false
      const pause = await this.sync().catch(() => undefined)
      failures = pause === undefined ? failures + 1 : 0
      if (this.rung) continue
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pause ?? backOff(1, 60, failures - 1))
        this.wake = () => resolve(void clearTimeout(timer))
      })
    }
  }

  /** Gives the milliseconds until the next. */
  private async sync(): Promise<number> {
    const { subscribed, instance } = this
    const held = new Set(this.holding)
    const holding = [...held].map((jid) => ({ jid }))
    const transport = subscribed ? { transport: 'mqtt' } : { transport: 'poll', interval: 30 }
    const tickets = [...this.tickets]
    const features = ['ret', 'tickets']
    const answer = await this.call<Sync>('POST', 'sync', { instance, holding, features, tickets, ...transport })
    this.tickets.splice(0, tickets.length)
    this.listening = subscribed && this.subscribed
    // There is no journal to hide a job that the service hands out twice.
    for (const job of answer.jobs) if (!held.has(job.jid)) void this.run(job)
    if (answer.brokerId && answer.brokerId !== this.brokerId) void this.dial(answer.brokerId)
    if (answer.more) return 0
    return 1000 * Math.min(answer.checkIn, answer.brokerId ? Infinity : 2, subscribed ? Infinity : 30)
  }

  private async run(job: Job): Promise<void> {
    this.holding.add(job.jid)
    const value = this.work.run(this.id, job)
    await this.insist('PUT', `returns/${job.jid}`, { retcode: 0, success: true, return: value })
    this.work.stored?.(this.id, job, value)
    this.holding.delete(job.jid)
  }

  /** The id changes when the broker has moved to another port. */
  private async dial(brokerId: string): Promise<void> {
    this.brokerId = brokerId
    for (let failures = 0; !this.stopped && this.brokerId === brokerId; failures++) {
      const { broker } = await this.insist<{ broker: Broker }>('GET', 'self')
      if (!this.stopped) await this.listen(broker)
      if (this.subscribed) {
        failures = 0
        this.subscribed = this.listening = false
        setTimeout(() => this.ring(), 500 + Math.random() * 4500).unref()
      }
      await this.rest(backOff(1, 300, failures))
    }
  }

  /** Until the connection ends. */
  private listen(broker: Broker): Promise<unknown> {
    this.ca = broker.ca
    const tls = this.loadKey(broker.ca)
    tls.context.setCert(broker.certificate)
    const doorbell = listen(broker, tls, {
      rung: (ticket) => {
        if (ticket) this.tickets.push(ticket)
        this.ring()
      },
      subscribed: () => {
        this.subscribed = true
        this.ring()
      },
    })
    this.doorbell = doorbell
    return new Promise((resolve) => doorbell.once('close', resolve))
  }

  /** Through any outage. A stopped minion never answers. */
  private async insist<T>(method: string, route: string, body?: unknown): Promise<T> {
    for (let tries = 0; ; tries++) {
      try {
        return await this.call<T>(method, route, body)
      } catch (error) {
        if (this.stopped) return new Promise(() => {})
        if (error instanceof ApiError && error.status < 500 && error.status !== 429) throw error
        await this.rest(backOff(0.5, 30, tries))
      }
    }
  }

  private async call<T>(method: string, route: string, body?: unknown): Promise<T> {
    const path = `/minion/v1/${route}`
    const iat = Math.floor(Date.now() / 1000)
    const claims = { iss: this.enrolment?.tenant, sub: this.id, aud: this.enrolment?.audience, iat, exp: iat + 300 }
    const signed = `${JWT_HEADER}.${base64({ ...claims, req: `${method} ${path}` })}`
    const signature = sign('sha256', Buffer.from(signed), { key: this.key.privateKey, dsaEncoding: 'ieee-p1363' })
    const authorization = `Bearer ${signed}.${signature.toString('base64url')}`
    const headers = { authorization, 'mother-protocol': '1', 'content-type': 'application/json' }
    const response = await this.http.request({ method, path, headers, body: JSON.stringify(body) })
    const answer = (await response.body.json()) as T & { code: string; detail: string }
    if (response.statusCode !== 200) throw new ApiError(response.statusCode, answer.code, answer.detail)
    return answer
  }
}
