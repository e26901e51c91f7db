import { isDeepStrictEqual } from 'node:util'
import { runKey } from '../../shared/jobs/job.ts'
import { minionKey } from '../../shared/minions/minion.ts'
import { ok } from './cloud.ts'
import { isOfShips } from './ships.ts'

export const TENANTS = ['acme-corp', 'bolt-corp']

/** What really happened in one tenant, kept outside the service, and the promises that can be checked as it happens. */
export class Books {
  /** Each job that was asked for, by its one argument. */
  orders = new Map()
  /** By `jid id`: the engine that was handed it, the machine that started it, the return that was acknowledged. */
  engines = new Map()
  starts = new Map()
  returns = new Map()
  orchestrations = []
  ships = []
  /** What machines did for plans and ships, in order. */
  shipRuns = []
  /** By release, the id whose check it breaks. */
  breaks = new Map()
  events = []
  versions = []
  pushes = []
  rolledBack = new Set()
  /** Requests that took a minion's key away. */
  revocations = []
  admissions = new Map()
  /** The message that told the webhook, by `alert change`. */
  messages = new Map()
  private releases = new Map()

  constructor(tenant) {
    Object.assign(this, { tenant, world: tenant.world, ports: tenant.cloud.ports })
  }

  sawAnswer(answer, machine?) {
    const other = TENANTS.find((name) => name !== this.tenant.name && answer.text.includes(name))
    this.world.check(!other, 'nothing crosses tenants', answer.text)
    // A key that was deleted may enrol again, as a late copy of its request does.
    if (!machine?.revoked || machine.enrolling || machine.enrolledAt > machine.revoked.began) return
    this.world.check(!ok(answer) || answer.began < machine.revoked.ended, 'a revoked key is refused', machine.name)
  }

  told(message: string, text: string) {
    this.sawAnswer({ text })
    const { id, change } = JSON.parse(text).data
    if (change !== 'opened' && change !== 'resolved') return
    const first = this.messages.get(`${id} ${change}`) ?? message
    this.messages.set(`${id} ${change}`, first)
    this.world.check(first === message, 'an alert is told under one id', `${id} ${change}`)
  }

  admitted(token, machine) {
    const keys = this.admissions.get(token.id) ?? new Set()
    this.admissions.set(token.id, keys.add(machine))
    this.world.check(keys.size <= (token.uses ?? Infinity), 'a token admits no more than its uses', token.id)
  }

  revoking(machine, route: string) {
    const holds = () => {
      const minion = this.ports.peek(minionKey(this.tenant.id, machine.id))
      return minion?.fingerprint === machine.key.fingerprint && ['accepted', 'pending'].includes(minion.status)
    }
    const held = holds()
    machine.revocationAsked = true
    return (answer) => {
      if (ok(answer)) machine.revoked ??= answer
      if (held && !holds() && (ok(answer) || answer.status === 0 || answer.status >= 500))
        this.revocations.push({ machine, route })
    }
  }

  /** A minion's journal would hide a second start, so this goes by what the service hands out. */
  handed({ id }, instance: string, answer) {
    for (const { jid } of answer.body.jobs) {
      const run = `${jid} ${id}`
      const first = this.engines.get(run) ?? instance
      this.engines.set(run, first)
      this.world.check(first === instance, 'nothing starts twice', `${run} went to ${first} and to ${instance}`)
      this.world.check(!(this.returns.get(run)?.at < answer.began), 'nothing starts twice', `${run} after its return`)
    }
  }

  started(machine, { jid, arg }) {
    const order = this.orders.get(arg[0])
    this.world.check(order || isOfShips({ arg }), 'nothing crosses tenants', `${machine.name} got ${arg[0]}`)
    this.starts.set(`${jid} ${machine.id}`, machine)
    if (!order?.rollout) return
    const ids = new Set(this.tenant.machines.map(({ id }) => id))
    const running = [...ids].filter((id) => this.ports.peek(runKey(this.tenant.id, id, jid))?.status === 'running')
    this.world.check(running.length <= order.rollout.batch, 'a rollout keeps to its batch', `${jid} ${running}`)
  }

  returned(machine, jid: string, result, answer) {
    const run = `${jid} ${machine.id}`
    if (result.states?.failed) machine.failureStored = true
    if (!this.returns.has(run)) this.returns.set(run, { ...result, at: answer.ended })
  }

  heard(order, id: string, status: string) {
    const before = order.heard[id]
    const late = before === 'lost' && ['succeeded', 'failed'].includes(status)
    this.world.check(!before || late, 'a wait gives each end once', `${order.jid} ${id}: ${before}, then ${status}`)
    order.heard[id] = status
  }

  read(jid: string, release: string, files) {
    this.world.check(
      this.versions.some((version) => isDeepStrictEqual(version, files)),
      'a pinned release is whole',
      release,
    )
    // A job that meets a ship applies what was shipped.
    const metShip = this.shipRuns.some(({ kind }) => kind === 'apply')
    this.world.check(metShip || (this.releases.get(jid) ?? release) === release, 'a job has one release', jid)
    this.releases.set(jid, release)
  }
}
