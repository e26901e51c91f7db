import { createApp } from '../../functions/api/app.ts'
import { sweep } from '../../functions/sweeper/sweep.ts'
import { handleMessage } from '../../functions/worker/handle.ts'
import { tenantOf } from '../../shared/platform/layout.ts'
import { MINUTE, SECOND } from '../../shared/time.ts'
import { subscribers } from '../../shared/workflows/subscribers.ts'
import { lightRequest } from './host.ts'
import { renderJson } from './orchestrations.ts'
import { drawWeather, Ports } from './ports.ts'
import { renderReaction } from './reactions.ts'
import type { World } from './world.ts'

export const OPERATOR_KEY = 'the-operator'
const TIMEOUT = 29 * SECOND
const RECEIVES = 5

// Building the router costs more than a seed does, so every seed's ports go into the same object.
const deps = {}
const app = createApp(deps)

/** The real handlers, run as AWS runs them, behind a network that drops, repeats and reorders. */
export class Cloud {
  weather
  ports: Ports
  /** The machine that is connected as each thing. */
  connections = new Map()
  /** By a webhook's URL. */
  receivers = new Map()
  /** Counts up with every request that reaches a handler, to tell what came after what. */
  step = 0
  private invocations = 0

  constructor(
    readonly world: World,
    plant?,
  ) {
    this.weather = drawWeather(world)
    this.ports = new Ports(world, this.weather)
    const { ports } = this
    const now = () => world.now + (world.current?.skew ?? 0)
    const failed = (message, fields) =>
      world.check(world.current.harmed, 'only a fault fails a handler', `${message} ${fields.stack ?? fields.error}`)
    Object.assign(deps, {
      table: ports.table(now),
      blobs: ports.blobPort(),
      identities: ports.identityPort(),
      queue: {
        send: (messages, seconds = 0) =>
          ports.call('enqueue', [], () => void messages.map((message) => this.enqueue(message, seconds * SECOND))),
      },
      broker: {
        endpoint: async () => ({ ports: [{ port: 8883 }], ca: '' }),
        ring: (thing, ticket) =>
          ports.call('ring', [thing], () => this.carry('ring', 0, () => this.connections.get(thing)?.ring(ticket))),
        disconnect: (thing) => ports.call('disconnect', [thing], () => this.connections.get(thing)?.hangUp()),
      },
      http: {
        callOut: (url, request) =>
          ports.call('webhook', [url], () => {
            if (world.fault('receiver down', this.weather.drop)) return { status: 503, headers: {} }
            this.receivers.get(url)(request.headers['webhook-id'], request.body)
            return { status: 204, headers: {} }
          }),
      },
      subscribers,
      renderer: {
        renderSls: (tenant, request) => (request.event ? renderReaction(request.event) : renderJson(tenant, request)),
      },
      settings: { thingPrefix: 'mother', historyDays: 30, sweepSeconds: 60, targetsPerSecond: 1 },
      log: { info() {}, warn() {}, error: failed },
      operatorKey: async () => OPERATOR_KEY,
      now,
    })
    plant?.(deps, this)
  }

  /** Gives what the handler gave, or nothing if it failed, died or ran out of time. */
  invoke(name: string, tenant: string | undefined, handler: () => Promise<unknown>) {
    const { world, weather } = this
    return new Promise((resolve) => {
      const end = (outcome?) => {
        invocation.dead = true
        world.later(world.between(1, 30), () => resolve(outcome), null)
      }
      const skew = world.stormy ? world.between(-weather.skew, weather.skew) : 0
      const invocation = { name: `#${++this.invocations} ${name}`, tenant, skew, die: end }
      const failed = (error) => {
        world.check(invocation.harmed, 'only a fault fails a handler', error.stack)
        end()
      }
      world.later(0, () => handler().then((value) => end({ value }), failed), invocation)
      world.later(TIMEOUT, () => invocation.dead || end(), null)
    })
  }

  /** Delivers a message late, twice or never. */
  carry(kind: string, delay: number, deliver: () => void) {
    const { world, weather } = this
    if (world.fault(`${kind} dropped`, weather.drop)) return
    const late = () => delay + world.between(1, world.fault(`${kind} overtaken`, weather.delay) ? 20 * SECOND : 50)
    world.later(late(), deliver, null)
    if (world.fault(`${kind} repeated`, weather.repeat)) world.later(late(), deliver, null)
  }

  enqueue(message, delay = 0, receives = 1) {
    const tenant = message.tenant ?? (message.key ? tenantOf(message.key) : message.clientId.split('_')[1])
    this.carry('message', delay, async () => {
      const name = `${message.type} ${message.key?.sk ?? ''}`
      const handled = await this.invoke(name, tenant, () => handleMessage(deps, message))
      if (!handled && receives < RECEIVES) this.enqueue(message, 2 ** receives * SECOND, receives + 1)
    })
  }

  sweep = () => this.invoke('sweep', undefined, () => sweep(deps))

  async sweepOnTime() {
    for (; !this.closed; await this.world.sleep(MINUTE)) this.sweep()
  }

  /**
   * One try, which gives status 0 if no answer comes. `served` sees every copy of the request that a handler takes:
   * it is called at the start, and what it gives is called with the answer, even one that is then lost.
   */
  request({ who, tenant, key, route, body, headers = {}, served }) {
    const { world, weather } = this
    const [method, path] = route.split(' ')
    const sent = { ...headers, ...(key && { authorization: `Bearer ${key}` }) }
    const serve = async () => {
      const began = ++this.step
      const ended = served?.(began)
      const request = lightRequest(method, path, sent, JSON.stringify(body))
      const outcome = await this.invoke(`${who} ${route}`, tenant, async () => app.fetch(request))
      const { status = 0, text = '{}' } = outcome?.value ?? {}
      world.record(`${who} ${route} ${status} ${status < 500 ? text : ''}`)
      const answer = { status, text, body: JSON.parse(text), began, ended: ++this.step }
      ended?.(answer)
      return answer
    }
    return new Promise((resolve) => {
      const giveUp = () => world.later(world.between(1, 10) * SECOND, () => resolve({ status: 0, body: {} }), null)
      if (world.fault('request dropped', weather.drop / 4)) return giveUp()
      // The caller gives up and tries again, while this copy is still on its way.
      const overtaken = world.fault('request overtaken', weather.delay / 4)
      world.later(
        overtaken ? world.between(1, 25) * SECOND : world.between(1, 30),
        async () => {
          const answer = await serve()
          if (world.fault('answer dropped', weather.drop / 4)) giveUp()
          else resolve(answer)
        },
        null,
      )
      if (overtaken) giveUp()
    })
  }

  /** Tries until there is an answer that is no outage, as the CLI and the minion do, or `tries` are used. */
  async insist(request: () => Promise<{ status: number }>, tries = 40) {
    for (let tried = 1; ; tried++) {
      const answer = await request()
      if ((answer.status > 0 && answer.status < 500) || tried === tries) return answer
      await this.world.sleep(this.world.between(200, 1000 * Math.min(tried, 10)))
    }
  }
}

export const ok = ({ status }): boolean => status >= 200 && status < 300
