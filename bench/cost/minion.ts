import { randomBytes } from 'node:crypto'
import type { StandIn } from '../../cli/doctor/stand-in.ts'
import type { Timeline } from './timeline.ts'

/** How long a simulated minion takes to hear its ring, and then over a command. */
export const RING_MS = 500
export const COMMAND_MS = 1000

/** About 20 KB of JSON that compresses as a real return of 60 states does. */
const highstateReturn = (): unknown =>
  Array.from({ length: 60 }, () => ({
    name: randomBytes(12).toString('hex'),
    comment: 'in the correct state '.repeat(14),
  }))

/** Makes the requests that a real minion makes, and runs nothing. */
export class CountedMinion {
  private readonly held = new Set<string>()
  private manifests: string[] = []
  private pillar: string | undefined

  constructor(
    readonly standIn: StandIn,
    private readonly timeline: Timeline,
  ) {}

  ring(ticket?: string): void {
    this.timeline.after(RING_MS, () => this.sync(ticket))
  }

  /** Gives the seconds until its next check-in. */
  async sync(ticket?: string): Promise<number> {
    const holding = [...this.held].map((jid) => ({ jid }))
    const { jobs, checkIn } = await this.standIn.call('POST /minion/v1/sync', {
      body: { instance: 'cost', transport: 'mqtt', holding, features: ['tickets'], tickets: ticket ? [ticket] : [] },
    })
    for (const { jid, fun, pin } of jobs) {
      this.held.add(jid)
      if (fun === 'state.apply') await this.fetchRelease(pin)
      this.timeline.after(COMMAND_MS, () => this.finish(jid, fun === 'state.apply'))
    }
    return checkIn
  }

  private async fetchRelease(pin: string): Promise<void> {
    const { environments } = await this.standIn.call('POST /minion/v1/files', { body: { pin, have: this.manifests } })
    this.manifests = Object.values(environments).map(({ hash }) => hash)
    this.pillar = (await this.standIn.call('POST /minion/v1/pillar', { body: { pin, have: this.pillar } })).hash
  }

  private async finish(jid: string, highstate: boolean): Promise<void> {
    const states = { highstate, test: false, succeeded: 60, changed: 0, failed: 0 }
    const result = highstate ? { return: highstateReturn(), states } : { return: 'up 12 days' }
    await this.standIn.call('PUT /minion/v1/returns/{jid}', {
      params: { jid },
      body: { retcode: 0, success: true, ...result },
    })
    this.held.delete(jid)
  }
}
