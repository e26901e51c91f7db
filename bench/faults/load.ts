import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Pool } from 'undici'
import { pushProject } from '../../cli/project/push.ts'
import { ApiError, type Client, createClient } from '../../functions/api/client.ts'
import { Fleet, until } from '../scale/fleet.ts'
import { Ledger } from './ledger.ts'
import type { Up } from './up.ts'

const MINIONS = 10

/** Jobs, pushes, nodegroups, enrolments, revocations and a reader of events, with a ledger of what was acknowledged. */
export class Load {
  /** What callers were told in place of an acknowledgement. */
  readonly errors = new Map<string, number>()
  private callers: Promise<void>[] = []
  private going = false
  private pushes = 0
  private cursor: string | undefined

  private constructor(
    private readonly api: Client,
    private readonly fleet: Fleet,
    readonly ledger: Ledger,
    private readonly project: string,
  ) {}

  static async on({ url, key, dir }: Up): Promise<Load> {
    const api = createClient({ url, key, patienceMs: 0 })
    const ledger = new Ledger()
    const fleet = await Fleet.of(api, new Pool(url), {
      run(id, { jid }) {
        ledger.started(jid, id)
        // Some are too large for an item, and become blobs.
        return randomBytes(randomInt(20) ? 100 : 20_000).toString('base64')
      },
      stored: (id, { jid }, value) => ledger.returned(jid, id, value),
    })
    for (let count = 0; count < MINIONS; count++) ledger.keys.set((await fleet.join()).id, true)
    await until('all minions listen', () => fleet.minions.every(({ listening }) => listening))
    mkdirSync(join(dir, 'project', 'salt'), { recursive: true })
    return new Load(api, fleet, ledger, join(dir, 'project'))
  }

  /** Each caller rests for `pauseMs` between changes. */
  start(callers: number, pauseMs: number): void {
    this.going = true
    const repeat = async (pause: number, change: () => Promise<void>): Promise<void> => {
      while (this.going) {
        await change().catch((error) => this.failed(error))
        await sleep(pause)
      }
    }
    this.callers = [
      ...Array.from({ length: callers }, () => repeat(pauseMs, () => this.job())),
      ...[this.nodegroup, this.push, this.passingMinion].map((change) => repeat(12 * pauseMs, change.bind(this))),
      repeat(pauseMs, () => this.readEvents()),
    ]
  }

  /** Ends the load, lets the service finish by itself, and gives what is not as it was acknowledged. */
  async finish(): Promise<string[]> {
    this.going = false
    this.minionsRetry()
    await Promise.all(this.callers)
    await until(
      'all minions listen again',
      () => this.fleet.minions.slice(0, MINIONS).every((one) => one.listening),
      120,
    )
    const running = async () => this.api.all('GET /v1/jobs', { query: { verdict: 'running' } })
    await until('every job has ended', async () => (await running()).length === 0 || sleep(2000, false), 400)
    this.fleet.stop()
    return this.ledger.audit(this.api)
  }

  /** Cuts every minion's back-off short. */
  minionsRetry(): void {
    for (const minion of this.fleet.minions) minion.retryNow()
  }

  private async failed(error: Error): Promise<void> {
    if (error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 409) throw error
    const told = error instanceof ApiError ? `${error.status} ${error.code}` : error.message.slice(0, 40)
    this.errors.set(told, (this.errors.get(told) ?? 0) + 1)
    await sleep(200)
  }

  private async job(): Promise<void> {
    // Some orders are too large for an item, as some returns are.
    const arg = randomInt(20) ? [] : [randomBytes(5000).toString('hex')]
    const body = { tgt: randomInt(10) ? `web${randomInt(MINIONS)}` : 'web*', fun: 'test.random_hash', arg }
    const { jid } = await this.api.call('POST /v1/jobs', { body, headers: { 'idempotency-key': randomUUID() } })
    this.ledger.jobs.add(jid)
    await this.api.call('GET /v1/jobs/{jid}/wait', { params: { jid }, query: { timeout: 0.2 } })
  }

  private async readEvents(): Promise<void> {
    this.cursor = (await this.api.call('GET /v1/events', { query: { cursor: this.cursor, timeout: 1 } })).cursor
  }

  private async nodegroup(): Promise<void> {
    const name = `group-${randomUUID()}`
    await this.api.call('PUT /v1/nodegroups/{name}', { params: { name }, body: { definition: 'web*' } })
    this.ledger.nodegroups.add(name)
  }

  private async push(): Promise<void> {
    const text = `# ${randomUUID()}\n`
    writeFileSync(join(this.project, 'salt', 'note.txt'), text)
    // An environment remembers only its latest releases.
    const { release } = await pushProject(this.api, this.project, { env: `env${this.pushes++ % 40}` })
    this.ledger.releases.set(release ?? '', text)
  }

  /** Every other one is revoked. */
  private async passingMinion(): Promise<void> {
    const minion = await this.fleet.join('passing')
    minion.stop()
    this.fleet.minions.pop()
    const kept = randomInt(2) === 0
    if (!kept) await this.api.call('DELETE /v1/keys/{id}', { params: { id: minion.id } })
    this.ledger.keys.set(minion.id, kept)
  }
}
