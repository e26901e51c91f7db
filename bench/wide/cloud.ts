import { handleMessage } from '../../functions/worker/handle.ts'
import type { Deps } from '../../shared/deps.ts'
import { DynamoStore } from '../../shared/platform/aws/table.ts'
import type { QueueMessage } from '../../shared/platform/ports.ts'
import { Table } from '../../shared/platform/table.ts'
import { subscribers } from '../../shared/workflows/subscribers.ts'
import { clientOf, MemoryDynamo } from '../../test/support/aws/memory-dynamo.ts'
import type { Exchange } from '../cost/capacity.ts'
import type { Clock } from './clock.ts'
import { Peaks, TableRates } from './rates.ts'

/** Every call to AWS is taken to last this long, whatever its size. That is quick, and so gives the highest rates. */
const CALL_MS = 5

/** AWS, as far as a job needs it: DynamoDB's real adapter over memory, and a queue, a bucket and a broker. */
export class Cloud {
  readonly deps: Deps
  readonly rates: TableRates
  readonly requests: Peaks
  readonly longestMs = { request: 0, task: 0 }
  largestAnswer = 0
  onRing = (_thing: string, _ticket?: string): void => {}
  private readonly underWay = new Set<Promise<unknown>>()

  constructor(
    private readonly clock: Clock,
    targetsPerSecond: number | undefined,
  ) {
    const { now, sleep } = clock
    this.rates = new TableRates(now)
    this.requests = new Peaks(now)
    const dynamo = new MemoryDynamo()
    const client = clientOf(async (operation, input: Exchange['input']) => {
      await sleep(CALL_MS)
      let output: Exchange['output']
      try {
        output = dynamo.apply(operation, input)
        return output
      } finally {
        this.rates.note(operation, { input, output })
      }
    })
    const blobs = new Map<string, Uint8Array>()
    const fail = (message: string, fields?: object): never => {
      throw new Error(`${message} ${JSON.stringify(fields)}`)
    }
    this.deps = {
      table: new Table(new DynamoStore(client, 'mother'), now),
      blobs: {
        put: (key: string, body: Uint8Array) => sleep(CALL_MS).then(() => void blobs.set(key, body)),
        get: (key: string) => sleep(CALL_MS).then(() => blobs.get(key)),
        async *list(prefix: string) {
          for (const key of blobs.keys()) if (key.startsWith(prefix)) yield { key }
        },
      },
      queue: {
        send: async (messages: QueueMessage[], delay = 0) => {
          await sleep(CALL_MS)
          for (const message of messages) this.spawn(() => this.deliver(message, delay))
        },
      },
      broker: {
        endpoint: async () => ({ ports: [{ port: 8883 }], ca: '' }),
        ring: (thing: string, ticket?: string) => sleep(CALL_MS).then(() => this.onRing(thing, ticket)),
      },
      subscribers,
      settings: { thingPrefix: 'mother', historyDays: 30, sweepSeconds: 60, targetsPerSecond },
      log: { info() {}, warn: fail, error: fail },
      now,
    } as unknown as Deps
  }

  /** Work that fails ends the process. */
  spawn(work: () => Promise<unknown>): void {
    const running: Promise<unknown> = work().then(() => this.underWay.delete(running))
    this.underWay.add(running)
  }

  async idle(): Promise<void> {
    while (this.underWay.size > 0) await this.clock.sleep(1000)
  }

  async request<T>(handler: () => Promise<T>): Promise<T> {
    this.requests.add('requests')
    const answer = await this.timed('request', handler)
    this.largestAnswer = Math.max(this.largestAnswer, JSON.stringify(answer ?? {}).length)
    return answer
  }

  private async deliver(message: QueueMessage, delay: number): Promise<void> {
    await this.clock.sleep(delay * 1000)
    await this.timed('task', () => handleMessage(this.deps, message))
  }

  private async timed<T>(kind: 'request' | 'task', handler: () => Promise<T>): Promise<T> {
    const began = this.clock.now()
    const result = await handler()
    this.longestMs[kind] = Math.max(this.longestMs[kind], this.clock.now() - began)
    return result
  }
}
