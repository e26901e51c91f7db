import pLimit from 'p-limit'
import { isRecipientKey } from '../../shared/alert-mail/recipient.ts'
import { messageOf } from '../../shared/errors.ts'
import { randomId } from '../../shared/hash.ts'
import type { Log, Queue, QueueMessage } from '../../shared/platform/ports.ts'
import { isSenderKey } from '../../shared/webhooks/delivery.ts'
import type { Database } from './database.ts'
import { Pacer } from './pacer.ts'
import { Records } from './records.ts'

const CONCURRENCY = 16
/** Senders of webhooks mostly wait, so they have a concurrency limit of their own and hold up no other task. */
const SENDERS = 256
export const MAX_ATTEMPTS = 5
const MAX_DELAY_SECONDS = 900
const MAX_MESSAGE_BYTES = 1024 * 1024
const DEAD_LETTER_DAYS = 14
/** SQS sometimes delivers twice. So does this queue, so that a handler that cannot bear it fails here first. */
export const REPEAT_EVERY = 50

interface Envelope {
  id: string
  message: QueueMessage
  at: number
  attempts: number
}

/** SQS on disk: a message is stored before `send` returns, and deleted only once it has been handled. */
export class LocalQueue implements Queue {
  private readonly limit = pLimit(CONCURRENCY)
  private readonly senders = pLimit(SENDERS)
  private readonly slices = new Pacer()
  private readonly running = new Set<Promise<void>>()
  private waiting: Envelope[] = []
  private wake: { at: number; timer: NodeJS.Timeout } | undefined
  private handle: ((message: QueueMessage) => Promise<unknown>) | undefined
  private handled = 0

  private constructor(
    private readonly pending: Records<Envelope>,
    private readonly dead: Records<Envelope>,
    private readonly now: () => number,
    private readonly log: Log,
  ) {
    this.waiting = [...pending.all().values()]
  }

  static async open(database: Database, now: () => number, log: Log): Promise<LocalQueue> {
    return new LocalQueue(await Records.open(database, 'queue'), await Records.open(database, 'dead-letters'), now, log)
  }

  async send(messages: QueueMessage[], delaySeconds = 0): Promise<void> {
    if (!Number.isInteger(delaySeconds) || delaySeconds < 0 || delaySeconds > MAX_DELAY_SECONDS) {
      throw new Error(`a delay is a whole number of seconds up to ${MAX_DELAY_SECONDS}, not ${delaySeconds}`)
    }
    const at = this.now() + delaySeconds * 1000
    const envelopes = messages.map((message): Envelope => {
      const body = JSON.stringify(message)
      if (Buffer.byteLength(body) > MAX_MESSAGE_BYTES) throw new Error('a queue message is at most 1 MiB')
      return { id: `${at}-${randomId()}`, message: JSON.parse(body), at, attempts: 0 }
    })
    await this.pending.putMany(envelopes.map((envelope) => [envelope.id, envelope]))
    for (const envelope of envelopes) this.schedule(envelope)
  }

  /** Starts delivery. `handle` throws to have a message retried. */
  consume(handle: (message: QueueMessage) => Promise<unknown>): void {
    this.handle = handle
    this.release()
  }

  /** Ends delivery, and waits for the handlers under way. What is left is delivered after the next start. */
  async stop(): Promise<void> {
    this.handle = undefined
    clearTimeout(this.wake?.timer)
    this.slices.stop()
    await Promise.all(this.running)
  }

  deadLetters(): Envelope[] {
    return [...this.dead.all().values()]
  }

  async deleteOldDeadLetters(): Promise<void> {
    for (const { id, at } of this.deadLetters()) {
      if (at < this.now() - DEAD_LETTER_DAYS * 86_400_000) await this.dead.delete(id)
    }
  }

  private schedule(envelope: Envelope): void {
    if (this.handle && envelope.at <= this.now()) {
      const run = this.inTurn(envelope.message, () => this.deliver(envelope))
        .catch((error) => this.log.error('the queue cannot write to disk', { error: messageOf(error) }))
        .finally(() => this.running.delete(run))
      this.running.add(run)
      return
    }
    this.waiting.push(envelope)
    if (!this.handle || (this.wake && this.wake.at <= envelope.at)) return
    clearTimeout(this.wake?.timer)
    // Timers stand still while a laptop sleeps, so look at the clock often.
    this.wake = { at: envelope.at, timer: setTimeout(() => this.release(), Math.min(envelope.at - this.now(), 500)) }
  }

  private inTurn(message: QueueMessage, work: () => Promise<void>): Promise<void> {
    if (message.type === 'fan-out') return this.slices.run(`${message.tenant} ${message.jid}`, work)
    const waitsOnOthers = message.type === 'task' && (isSenderKey(message.key) || isRecipientKey(message.key))
    return waitsOnOthers ? this.senders(work) : this.limit(work)
  }

  private release(): void {
    const envelopes = this.waiting
    this.waiting = []
    clearTimeout(this.wake?.timer)
    this.wake = undefined
    for (const envelope of envelopes) this.schedule(envelope)
  }

  private async deliver(envelope: Envelope): Promise<void> {
    const { handle } = this
    if (!handle) return
    try {
      await handle(envelope.message)
      if (++this.handled % REPEAT_EVERY === 0) await handle(envelope.message)
    } catch (error) {
      // A failure during a stop is not the message's fault.
      if (this.handle) await this.retry(envelope, error)
      return
    }
    await this.pending.delete(envelope.id)
  }

  private async retry(envelope: Envelope, error: unknown): Promise<void> {
    const next = { ...envelope, attempts: envelope.attempts + 1, at: this.now() + 1000 * 2 ** envelope.attempts }
    const fields = { type: next.message.type, attempts: next.attempts, error: messageOf(error) }
    if (next.attempts < MAX_ATTEMPTS) {
      this.log.warn('a queue message failed and will be retried', fields)
      await this.pending.put(next.id, next)
      this.schedule(next)
    } else {
      this.log.error('a queue message failed for the last time and is now a dead letter', fields)
      await this.dead.put(next.id, next)
      await this.pending.delete(next.id)
    }
  }
}
