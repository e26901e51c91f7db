import { setTimeout as sleep } from 'node:timers/promises'

const LOOK_MS = 10
/** A thread that works for more than this share of its time is too busy for the next slice. */
const ROOM = 0.8
/** The thread idles for a moment at each pause, so this many slices go between two. */
const BURST = 5
/** However busy the thread is with other work, 10,000 targets are released in time. */
const MAX_PAUSE_MS = 2000

/**
 * A minion has a minute from its ring to claim a job. Lambda would serve thousands at once, but one thread serves about a
 * thousand a second. So a job's slices go a few at a time, when the thread has room for them.
 */
export class Pacer {
  private readonly last = new Map<string, { ended: Promise<unknown>; count: number }>()
  private stopped = false

  run(job: string, slice: () => Promise<void>): Promise<void> {
    const { ended: before = Promise.resolve(), count = 0 } = this.last.get(job) ?? {}
    const run = before.then(() => (count > 0 && count % BURST === 0 ? this.room() : undefined)).then(slice)
    const ended: Promise<unknown> = run
      .catch(() => {})
      .then(() => this.last.get(job)?.ended === ended && this.last.delete(job))
    this.last.set(job, { ended, count: count + 1 })
    return run
  }

  /** From now on, the remaining slices go without a pause. */
  stop(): void {
    this.stopped = true
  }

  private async room(): Promise<void> {
    const deadline = performance.now() + MAX_PAUSE_MS
    while (!this.stopped && performance.now() < deadline) {
      const before = performance.eventLoopUtilization()
      await sleep(LOOK_MS)
      if (performance.eventLoopUtilization(before).utilization < ROOM) return
    }
  }
}
