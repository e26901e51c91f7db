import { syncBuiltinESMExports } from 'node:module'
import timers, { setImmediate as drained } from 'node:timers/promises'

const TICK_MS = 5

/** Takes over this process's clock and sleeps. Time moves on only when all work is waiting for it. */
export class Clock {
  private tick = Math.floor(Date.now() / 1000) * (1000 / TICK_MS)
  private readonly sleepers = new Map<number, (() => void)[]>()

  constructor() {
    performance.now = this.now
    timers.setTimeout = this.sleep as typeof timers.setTimeout
    syncBuiltinESMExports()
  }

  readonly now = (): number => this.tick * TICK_MS

  readonly sleep = (ms: number): Promise<void> =>
    new Promise((wake) => {
      const tick = this.tick + Math.max(1, Math.ceil(ms / TICK_MS))
      this.sleepers.get(tick)?.push(wake) ?? this.sleepers.set(tick, [wake])
    })

  /** Runs the clock until `work` has ended. */
  async run<T>(work: Promise<T>): Promise<T> {
    let ended = false
    const end = (): void => {
      ended = true
    }
    work.then(end, end)
    for (await drained(); !ended; ) {
      const due = this.sleepers.get(++this.tick)
      this.sleepers.delete(this.tick)
      for (const wake of due ?? []) wake()
      if (due || this.sleepers.size === 0) await drained()
    }
    return work
  }
}
