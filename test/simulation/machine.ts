import { createHash } from 'node:crypto'
import { MINUTE, SECOND } from '../../shared/time.ts'
import { ok } from './cloud.ts'
import { signature } from './host.ts'
import { isOfShips, startShipJob } from './ships.ts'

const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64url')
const NOISE = createHash('shake256', { outputLength: 3000 }).digest('base64')
const OUTDATED = { packages: [{ name: 'wordpress', version: '6.1', source: 'wordpress', sourceVersion: '6.1' }] }
const JWT_HEADER = base64({ alg: 'ES256' })

/** A server with a minion on it, which does what `docs/minion-protocol.md` says and tells its tenant's books. */
export class Machine {
  /** Jobs whose returns are not yet stored, and whether each was told to die. It outlives a restart. */
  holding = new Map()
  started = new Set()
  engines = 1
  tickets = []
  offlineUntil = 0
  clockOffset = 0
  enrolment
  /** The answer that acknowledged this key's revocation, if one has. */
  revoked

  constructor(tenant, id: string, key) {
    Object.assign(this, { tenant, id, key, cloud: tenant.cloud, world: tenant.world, books: tenant.books })
    this.name = `${tenant.name}/${id}/${key.fingerprint.slice(0, 4)}`
    this.outdated = this.world.chance(0.3)
    this.failing = this.world.chance(0.4)
    this.features = this.world.chance(0.7) ? ['tickets'] : []
    this.polls = this.world.chance(0.15)
    this.clockError = this.world.fault('minion clock wrong', 0.2) ? this.world.between(-60, 60) * MINUTE : 0
  }

  clock = () => Math.floor((this.world.now + this.clockError) / SECOND)

  async send(route: string, body?, served?) {
    if (this.world.now < this.offlineUntil) return { status: 0, body: {} }
    const [method, name] = route.split(' ')
    const req = `${method} /minion/v1/${name}`
    const iat = this.clock() + this.clockOffset
    const { tenant: iss, audience: aud } = this.enrolment ?? {}
    const signed = `${JWT_HEADER}.${base64({ iss, sub: this.id, aud, req, iat, exp: iat + 60 })}`
    const key = `${signed}.${signature(this.key.publicKey, signed).toString('base64url')}`
    const watch = (began) => {
      const ended = served?.(began)
      return (answer) => {
        this.books.sawAnswer(answer, name === 'enrol' ? undefined : this)
        ended?.(answer)
      }
    }
    const answer = await this.cloud.request({
      who: this.name,
      tenant: this.tenant.id,
      key,
      route: req,
      body,
      served: watch,
    })
    if (answer.body.code !== 'clock_skew') return answer
    this.clockOffset = answer.body.now - this.clock()
    return this.send(route, body, served)
  }

  insist = (route: string, body?, served?) => this.cloud.insist(() => this.send(route, body, served))

  async enrol(token) {
    const body = { token: token.token, id: this.id, csr: this.key.pem, grains: this.grains() }
    const served = () => {
      this.enrolling = (this.enrolling ?? 0) + 1
      return (answer) => {
        this.enrolling--
        this.enrolledAt = answer.ended
        if (ok(answer)) this.books.admitted(token, this)
      }
    }
    const answer = await this.cloud.insist(
      () => this.send('POST enrol', body, served),
      this.world.pick([1, 40, 40, 40]),
    )
    if (!ok(answer)) return
    this.enrolment = answer.body
    this.world.spawn(() => this.live())
  }

  grains = () => ({ machine: this.name, engine: this.engines })

  async live() {
    while (!this.retired) {
      this.rung = false
      const pause = await this.sync()
      if (this.rung) continue
      await new Promise((resolve) => {
        this.wake = resolve
        this.world.later(pause, resolve)
      })
    }
    if (!this.cloud.closed) this.hangUp()
  }

  ring(ticket?: string) {
    if (ticket && this.tickets.length < 20) this.tickets.push(ticket)
    this.rung = true
    // About as long as a prompt cancel takes to arrive, so that the two often race.
    this.world.later(this.world.between(20, 90), () => this.wake?.(), null)
  }

  /** Gives how long to wait for the next. */
  async sync(): Promise<number> {
    const instance = `${this.name} ${this.engines}`
    const holding = [...this.holding.keys()].map((jid) => ({ jid }))
    const transport = this.thing ? { transport: 'mqtt' } : { transport: 'poll', interval: 30 }
    const served = () => (answer) => ok(answer) && this.books.handed(this, instance, answer)
    const [tickets, { features }] = [[...this.tickets], this]
    if (tickets.length) this.world.count('sync: with a ticket')
    const answer = await this.send('POST sync', { instance, holding, features, tickets, ...transport }, served)
    if (answer.body.code === 'key_unknown' || answer.body.code === 'key_rejected') this.retired = true
    if (!ok(answer)) return answer.status === 403 ? 30 * SECOND : this.world.between(1, 10) * SECOND
    // The engine that asked has gone, and with it the answer.
    if (instance !== `${this.name} ${this.engines}`) return 0

    this.tickets.splice(0, tickets.length)
    const { jobs, kill, more, checkIn, brokerId } = answer.body
    for (const job of jobs) if (!this.started.has(job.jid)) this.start(job)
    for (const { jid } of kill) this.holding.get(jid)?.end?.(137)
    if (this.reported !== this.engines) await this.reportGrains()
    if (this.outdated && !this.packagesStored) this.packagesStored = ok(await this.send('PUT packages', OUTDATED))
    if (brokerId && !this.thing && !this.polls && (await this.connect())) return 0
    return more ? 0 : Math.min(this.holding.size ? 15 : checkIn, this.thing ? checkIn : 30) * SECOND
  }

  async reportGrains() {
    const grains = this.grains()
    if (ok(await this.send('PUT grains', { grains }))) this.reported = grains.engine
  }

  async connect() {
    const { broker } = (await this.send('GET self')).body
    if (!broker || this.cloud.ports.certificates.get(broker.certificate) !== broker.clientId) return false
    this.thing = broker.clientId
    this.connection = (this.connection ?? 0) + 1
    this.cloud.connections.set(this.thing, this)
    this.tellPresence('connected')
    return true
  }

  hangUp() {
    if (!this.thing) return
    this.tellPresence('disconnected')
    this.cloud.connections.delete(this.thing)
    this.thing = undefined
    this.ring()
  }

  tellPresence(eventType: string) {
    const { thing: clientId, connection: versionNumber } = this
    this.cloud.enqueue({ type: 'presence', clientId, eventType, versionNumber, timestamp: this.world.now })
  }

  restart() {
    this.engines++
    this.tickets = []
    for (const run of this.holding.values()) run.end?.(1)
    this.hangUp()
  }

  cutOff(ms: number) {
    this.offlineUntil = this.world.now + ms
    this.hangUp()
  }

  start(job) {
    const { world } = this
    const run = {}
    this.started.add(job.jid)
    this.holding.set(job.jid, run)
    this.books.started(this, job)
    const shipResult = isOfShips(job) && startShipJob(this, job)
    world.spawn(async () => {
      const release = job.fun === 'state.apply' ? await this.readRelease(job) : undefined
      const retcode = await new Promise((resolve) => {
        run.end = resolve
        const lasts = world.pick([10, 10, 2 * SECOND, shipResult ? 10 : 40 * SECOND])
        world.later(lasts, () => resolve(world.chance(shipResult ? 0.03 : 0.15) ? 2 : 0))
      })
      // Some are too long for an item, even compressed.
      const padding = world.chance(0.1) ? NOISE : ''
      const plain = { retcode, success: retcode === 0, return: `${this.name} ${job.jid}${padding}` }
      const result = shipResult ? shipResult(release, retcode) : plain
      const states = { highstate: true, test: false, succeeded: 1, changed: 0, failed: Number(this.failing) }
      if (job.fun === 'state.apply' && !shipResult) result.states = states
      const served = () => (answer) => ok(answer) && this.books.returned(this, job.jid, result, answer)
      const answer = await this.cloud.insist(() => this.send(`PUT returns/${job.jid}`, result, served), 200)
      world.check(answer.body.code !== 'run_unknown', 'a claimed run takes its return', `${this.name} ${job.jid}`)
      this.holding.delete(job.jid)
    })
  }

  async readRelease({ jid, pin }) {
    const files = await this.insist('POST files', { pin })
    const base = files.body.environments?.base
    this.world.check(files.status !== 404, 'a pinned release is whole', files.text)
    if (!base) return
    const entries = Object.entries(base.manifest.files)
    const answer = await this.insist('POST blobs', { pin, hashes: entries.map(([, { sha256 }]) => sha256) })
    this.world.check(answer.status !== 404, 'a pinned release is whole', answer.text)
    if (!ok(answer)) return
    const read = entries.map(([path, { sha256 }]) => [path, atob(answer.body.blobs[sha256].data)])
    this.books.read(jid, base.release, Object.fromEntries(read))
    return base.release
  }
}
