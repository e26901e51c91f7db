/** Decides when a waiting caller next reads a job's runs. */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Deps } from '../deps.ts'
import { openTargets, readPause } from './checkpoint.ts'
import { isEnd, type Job } from './job.ts'
import { type EndedRun, isFinal, type Runs, topicOf } from './runs.ts'

/** No minion claims, runs and returns a job sooner. */
const QUICKEST_JOB_MS = 20
/** A caller that will be woken still looks this often, for what only the clock ends. */
const WOKEN_LOOK_MS = 1000

export interface Watcher {
  /** Gives the milliseconds until the next look, if nothing wakes the caller. */
  pauseFor(job: Job, lookMs: number): number
  /** Rests for that long, or until it has heard of every open run's end or, with `forAny`, of one. */
  rest(job: Job, ms: number, forAny: boolean): Promise<void>
  stop(): void
}

/** Puts the ends that it hears of in `runs`, so that they need not be read. It does so only in `rest`, between looks. */
export function watchJob(deps: Deps, { tenant, jid }: Job, runs: Runs): Watcher {
  const heard: EndedRun[] = []
  let wake = (): void => {}
  const stop = deps.waker?.listen(topicOf(tenant, jid), (ended) => {
    heard.push(ended)
    wake()
  })

  async function rest(job: Job, ms: number, forAny: boolean): Promise<void> {
    if (!stop) return sleep(ms)
    const open = [...(await openTargets(deps, job, job.released)).values()]
    const unended = new Set(open.map(([id]) => id).filter((id) => !isEnd(runs.get(id)?.status)))
    const began = performance.now()
    // Each look reads every open run, so a wide job's ends are gathered for a while.
    const gatherMs = Math.min(ms, readPause(job) || Math.floor(open.length / 4))
    await new Promise<void>((resolve) => {
      const timers = [setTimeout(end, ms)]
      function end(): void {
        wake = () => {}
        timers.forEach(clearTimeout)
        resolve()
      }
      wake = () => {
        for (const [id, run] of heard.splice(0)) {
          if (!isFinal(runs.get(id))) runs.set(id, run)
          unended.delete(id)
        }
        if (unended.size === 0) end()
        else if ((forAny || job.rollout) && timers.length === 1)
          timers.push(setTimeout(end, Math.max(0, began + gatherMs - performance.now())))
      }
      if (heard.length > 0) wake()
    })
  }

  return {
    pauseFor: (job, lookMs) =>
      readPause(job) || (stop && !job.rollout ? WOKEN_LOOK_MS : pollPause(job, deps.now(), lookMs)),
    rest,
    stop: () => stop?.(),
  }
}

/**
 * A quick or narrow job's end is seen promptly, a slow or wide one costs few reads, and a table that was slow to answer
 * is left in peace for longer.
 */
function pollPause({ releasedAt, total }: Job, now: number, lookMs: number): number {
  const age = now - releasedAt
  const byAge = Math.min(age / 5, 10 + (age * Math.min(total, 5)) / 30)
  return Math.min(1000, Math.max(5, QUICKEST_JOB_MS - age, total / 4, byAge, Math.min(4 * lookMs, age / 2)))
}
