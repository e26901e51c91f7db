import { parseCredential } from '../../shared/access/credential.ts'
import { sha256 } from '../../shared/hash.ts'
import { withSettings } from '../../shared/releases/manifest.ts'
import { MINUTE, SECOND } from '../../shared/time.ts'
import { manifestOf } from '../shared/releases/support.ts'
import { Books } from './books.ts'
import { OPERATOR_KEY, ok } from './cloud.ts'
import { Machine } from './machine.ts'
import { orchestrate } from './orchestrations.ts'
import { REACTOR, sendEvent } from './reactions.ts'
import { keepSchedule } from './schedules.ts'
import { ship } from './ships.ts'

/** Every tenant uses the same ids, so that a mix-up would show. */
const IDS = ['db1', 'web1', 'web2', 'web3']

/** A tenant's admin, doing at random what admins do. */
export class Tenant {
  machines: Machine[] = []
  tokens = []
  busy = 0
  serial = 0

  constructor(cloud, name: string, keys) {
    Object.assign(this, { cloud, world: cloud.world, name, keys: [...keys] })
    this.books = new Books(this)
  }

  /** In calm weather. */
  async found() {
    const created = await this.cloud.request({
      who: 'operator',
      key: OPERATOR_KEY,
      route: 'POST /v1/tenants',
      body: { name: this.name },
    })
    this.key = created.body.key
    this.id = parseCredential(this.key).tenant
    for (const body of [
      {},
      this.world.pick([
        { uses: 2, replace: true },
        { uses: 1, manual: true },
      ]),
    ]) {
      this.tokens.push((await this.call('POST /v1/tokens', body)).body)
    }
    const url = `https://hooks.test/${this.id}`
    this.cloud.receivers.set(url, (id, text) => this.books.told(id, text))
    await this.call('POST /v1/webhooks', { url, events: ['minion.*', 'schedule.*', 'alert.*'] })
    await this.call('PUT /v1/alert-rules/old', { package: 'wordpress', below: '6.5' })
  }

  call(route: string, body?, { tries, ...more } = {}) {
    const served = (began) => {
      const ended = more.served?.(began)
      return (answer) => {
        this.books.sawAnswer(answer)
        ended?.(answer)
      }
    }
    const request = { who: this.name, tenant: this.id, key: this.key, route, body, ...more, served }
    return this.cloud.insist(() => this.cloud.request(request), tries)
  }

  begin(action: () => Promise<unknown>) {
    this.busy++
    this.world.spawn(() => action().finally(() => this.busy--))
  }

  async act(actions: number) {
    const { world } = this
    for (const id of IDS.slice(0, actions > 1 ? 3 : 1)) this.begin(() => this.enrol(id, this.tokens[0]))
    if (actions > 1 && world.chance(0.5)) this.begin(() => keepSchedule(this))
    if (actions > 1 && world.chance(0.3)) this.begin(() => this.push().then(() => ship(this)))
    const some = (use) => async () => this.machines.length && use(world.pick(this.machines))
    const choices = [
      ...Array(4).fill(() => this.job()),
      () => orchestrate(this),
      () => this.push(),
      () => ship(this),
      () => this.enrol(world.pick(IDS), world.pick(this.tokens)),
      some((machine) => this.revoke(machine)),
      some((machine) => sendEvent(this, machine)),
      some((machine) => machine.restart()),
      some((machine) => machine.cutOff(world.pick([20 * SECOND, 3 * MINUTE]))),
    ]
    for (let left = actions; left > 0; left--) {
      await world.sleep(world.pick([20, 2 * SECOND, 10 * SECOND, 30 * SECOND]))
      this.begin(world.pick(choices))
    }
  }

  /** Half the time, an admin whose command fails does not try again. */
  patience = () => ({ tries: this.world.pick([1, 40]) })

  async enrol(id: string, token) {
    if (!this.keys.length) return
    const machine = new Machine(this, id, this.keys.pop())
    this.machines.push(machine)
    await machine.enrol(token)
    if (token.manual) await this.call(`POST /v1/keys/${id}/accept`, { fingerprint: machine.key.fingerprint })
  }

  async revoke(machine: Machine) {
    const { id, key } = machine
    const [route, body] = this.world.pick([
      [`DELETE /v1/keys/${id}?fingerprint=${key.fingerprint}`],
      [`POST /v1/keys/${id}/reject`, { fingerprint: key.fingerprint, includeAccepted: true }],
    ])
    await this.call(route, body, { ...this.patience(), served: () => this.books.revoking(machine, route) })
    if (this.world.chance(0.6)) await this.enrol(id, this.tokens[0])
  }

  async upload(patience, draft?: boolean) {
    const version = `${this.name} version ${++this.serial}`
    const files = { 'top.sls': `${this.name} top`, 'a.sls': `${version} a`, 'b.sls': `${version} b` }
    this.books.versions.push(files)
    const plan = await this.call(
      'POST /v1/pushes',
      { environment: 'base', states: manifestOf(files), pillar: withSettings(manifestOf(), REACTOR), draft },
      patience,
    )
    if (!ok(plan)) return
    const { push, missing, current } = plan.body
    const signed = await this.call(`POST /v1/pushes/${push}/uploads`, { hashes: missing }, patience)
    for (const { url, sha256: hash } of signed.body.uploads ?? []) {
      this.cloud.ports.blobs.set(url, Buffer.from(Object.values(files).find((text) => sha256(text) === hash)))
    }
    return { push, current }
  }

  async push() {
    const patience = this.patience()
    const { push, current } = (await this.upload(patience)) ?? {}
    if (!push) return
    const commit = await this.call(`POST /v1/pushes/${push}/commit`, { replaces: current }, patience)
    if (!ok(commit)) return
    this.books.pushes.push(commit.body.release)
    if (!current || !this.world.chance(0.4)) return
    const served = () => (answer) => ok(answer) && this.books.rolledBack.add(push)
    await this.call('POST /v1/environments/base/rollback', { release: current }, { tries: 1, served })
  }

  async job() {
    const { world } = this
    const marker = `${this.name} job ${++this.serial}`
    const body = {
      ...world.pick([
        { tgt: '*' },
        { tgt: '*' },
        { tgt: 'web*' },
        { tgt: world.pick(IDS) },
        { tgt: ['db1', 'web1', 'typo'], tgtType: 'list' },
      ]),
      ...world.pick([
        {},
        {},
        { queueFor: 240 },
        { rollout: { batch: world.between(1, 2), batchWait: world.pick([0, 5]), maxFailures: world.pick([0, 9]) } },
        { rollout: { canary: 1, batch: 2 } },
      ]),
      fun: world.pick(['cmd.run', 'cmd.run', 'state.apply']),
      arg: [marker],
    }
    const order = { ...body }
    this.books.orders.set(marker, order)
    const started = await this.call('POST /v1/jobs', body, {
      ...this.patience(),
      headers: { 'idempotency-key': marker },
    })
    if (!ok(started)) return
    order.jid = started.body.jid
    if (world.chance(0.3)) this.begin(() => this.cancel(order.jid))
    if (world.chance(0.5)) await this.follow(order)
  }

  async cancel(jid: string) {
    await this.world.sleep(this.world.pick([0, 0, 5 * SECOND]))
    const answer = await this.call(`POST /v1/jobs/${jid}/cancel`, { kill: this.world.chance(0.5) }, this.patience())
    const { pending, waiting } = answer.body.counts ?? {}
    this.world.check(!pending && !waiting, 'a cancel leaves nothing to start', answer.text)
  }

  /** Waits in short polls, far apart, so that waiting is not most of the simulation. */
  async follow(order) {
    order.heard = {}
    for (let pause = 50, done = false; !done && this.world.stormy; pause *= 3) {
      await this.world.sleep(Math.min(pause, 30 * SECOND))
      done = await this.wait(order, this.world.pick([0, 0, 0.05]))
    }
  }

  async wait(order, timeout: number): Promise<boolean> {
    const { body } = await this.call(`GET /v1/jobs/${order.jid}/wait?timeout=${timeout}&cursor=${order.cursor ?? ''}`)
    for (const [id, { status }] of Object.entries(body.minions ?? {})) this.books.heard(order, id, status)
    order.cursor = body.cursor ?? order.cursor
    return body.done
  }
}
