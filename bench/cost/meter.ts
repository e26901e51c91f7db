import { subscribe } from 'node:diagnostics_channel'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { Deps } from '../../shared/deps.ts'
import { DynamoStore } from '../../shared/platform/aws/table.ts'
import type { Mail, MailMessage } from '../../shared/platform/ports.ts'
import { Table } from '../../shared/platform/table.ts'
import { SMALL_WAIT_MEMORY_MB, WAIT_MEMORY_MB } from '../../shared/stack/concurrency.ts'
import { clientOf, MemoryDynamo } from '../../test/support/aws/memory-dynamo.ts'
import { Capacity, type Exchange } from './capacity.ts'
import type { Unit, Usage } from './prices.ts'

/*
 * What cannot be counted here. An invocation is taken to last a fixed time plus a time for each call that it makes,
 * as though none overlapped.
 */
const INVOCATION_SECONDS = 0.005
const CALL_SECONDS = 0.005
const FUNCTION_GB = 1
const CALL_OUT_SECONDS = 0.3
const RENDER_GB = 1.73
const ACCESS_LOG_BYTES = 200
const METRIC_LOG_BYTES = 300
/** Half a TLS handshake: a job's two requests share a connection. */
const HANDSHAKE_BYTES = 2750

const WAIT_PATH = /^\/v1\/(jobs|small-jobs)\/\d+\/wait/

/** Counts what AWS would bill for, from the calls that the real handlers make. */
export class Meter {
  readonly capacity = new Capacity()
  /** Mail is off, as it is by default, until this is set. */
  mailbox: MailMessage[] | undefined
  private usage: Usage = {}
  /** Of the function that serves the latest wait, as the stack sizes it. */
  private waitGb = FUNCTION_GB

  add(unit: Unit, amount = 1): void {
    this.usage[unit] = (this.usage[unit] ?? 0) + amount
  }

  /** Gives the counts since it was last asked. */
  take(): Usage {
    const { usage } = this
    this.usage = {}
    return usage
  }

  invocation(): void {
    this.add('invocations')
    this.add('gbSeconds', INVOCATION_SECONDS * FUNCTION_GB)
  }

  /** A long poll holds its function. Its calls are counted apart, and as the larger function's. */
  wait(seconds: number): void {
    this.add('gbSeconds', seconds * this.waitGb)
  }

  /** Counts the requests answered on this port, whichever client sent them. */
  listen(port: number): void {
    const written = new WeakMap<Socket, number>()
    subscribe('http.server.request.start', (message) => {
      const kind = WAIT_PATH.exec((message as { request: IncomingMessage }).request.url ?? '')?.[1]
      if (kind) this.waitGb = (kind === 'small-jobs' ? SMALL_WAIT_MEMORY_MB : WAIT_MEMORY_MB) / 1024
    })
    subscribe('http.server.response.finish', (message) => {
      const { socket } = message as { socket: Socket }
      if (socket.localPort !== port) return
      this.invocation()
      this.add('httpRequests')
      this.add('logGb', ACCESS_LOG_BYTES / 1e9)
      this.add('egressGb', (socket.bytesWritten - (written.get(socket) ?? 0) + HANDSHAKE_BYTES) / 1e9)
      written.set(socket, socket.bytesWritten)
    })
  }

  /** A message handled in a batch of its own: the dearest case. */
  delivery(): void {
    this.invocation()
    this.add('sqsRequests', 2)
    this.add('logGb', METRIC_LOG_BYTES / 1e9)
  }

  private call(unit: Unit, amount = 1): void {
    this.add(unit, amount)
    this.add('gbSeconds', CALL_SECONDS * FUNCTION_GB)
  }

  private callOut(unit: Unit, text: string): void {
    this.add(unit)
    this.add('gbSeconds', CALL_OUT_SECONDS * FUNCTION_GB)
    this.add('egressGb', (Buffer.byteLength(text) + HANDSHAKE_BYTES) / 1e9)
  }

  /** The table through DynamoDB's own adapter, so that what is counted is what AWS would be sent. */
  private table(now: () => number): Table {
    const dynamo = new MemoryDynamo()
    const client = clientOf((operation, input: Exchange['input']) => {
      let output: Exchange['output']
      try {
        output = dynamo.apply(operation, input)
        return output
      } finally {
        const used = this.capacity.of(operation, { input, output })
        if ('readUnits' in used) this.call('readUnits', used.readUnits)
        else this.call('writeUnits', used.writeUnits)
      }
    })
    return new Table(new DynamoStore(client, 'mother'), now)
  }

  wrap(deps: Deps): Deps {
    const { blobs, queue, broker, identities, renderer } = deps
    const counted =
      <A extends unknown[], R>(unit: Unit, amount: number, method: (...args: A) => R) =>
      (...args: A): R => {
        this.call(unit, amount)
        return method(...args)
      }
    const mail: Mail = {
      send: async (message) => {
        this.callOut('mails', message.text)
        this.mailbox?.push(message)
        return { status: 'sent' }
      },
      problems: async () => [],
    }
    const isMailOn = (): boolean => this.mailbox !== undefined
    return {
      ...deps,
      get mail() {
        return isMailOn() ? mail : undefined
      },
      table: this.table(deps.now),
      waker: undefined,
      http: {
        ...deps.http,
        callOut: async (_url, { body = '' }) => {
          this.callOut('callsOut', body)
          return { status: 204, headers: {}, body: '' }
        },
      },
      blobs: {
        ...blobs,
        get: counted('s3Gets', 1, blobs.get),
        stat: counted('s3Gets', 1, blobs.stat),
        signDownload: counted('s3Gets', 1, blobs.signDownload),
        put: counted('s3Puts', 1, blobs.put),
        list: counted('s3Puts', 1, blobs.list),
        signUpload: counted('s3Puts', 1, blobs.signUpload),
      },
      queue: {
        send: (messages, delay = 0) => {
          this.call('sqsRequests', Math.ceil(messages.length / 10))
          for (const _ of messages) this.delivery()
          return queue.send(messages, delay)
        },
      },
      // The publish and its delivery are billed apart.
      broker: { ...broker, ring: counted('iotMessages', 2, broker.ring) },
      identities: {
        issue: counted('iotRegistryCalls', 1, identities.issue),
        attach: counted('iotRegistryCalls', 4, identities.attach),
        revoke: counted('iotRegistryCalls', 5, identities.revoke),
      },
      renderer: {
        ...renderer,
        compilePillar: async (tenant, request) => {
          const outcome = await renderer.compilePillar(tenant, request)
          this.invocation()
          // The caller waits, so both functions are billed.
          this.add('gbSeconds', (outcome.ms / 1000) * (RENDER_GB + FUNCTION_GB))
          return outcome
        },
      },
    }
  }
}
