/** Decides when a waiting caller next looks at a job, which reads every open run. */
import { randomInt } from 'node:crypto'
import { setTimeout as realSleep } from 'node:timers/promises'
import type { Deps } from '../deps.ts'
import type { Waker } from '../platform/ports.ts'
import { openCount, openTargets, readPause } from './checkpoint.ts'
import { isEnd, type Job, type Target } from './job.ts'
import { sentCount } from './pace.ts'
import { type EndedRun, isFinal, type Runs, readRuns, topicOf } from './runs.ts'

export interface Watcher {
  /** Rests before a request's first look, for at most `ms`, if that look would be costly and probably find little. */
  begin(job: Job, ms: number, isRepeat: boolean): Promise<void>
  /** Gives the most milliseconds to leave until the next look. */
  pauseFor(job: Job, lookMs: number): number
  /** Rests for that long, or until a look is worth it: as all runs have ended or, with `forAny`, some. */
  rest(job: Job, ms: number, forAny: boolean): Promise<void>
  stop(): void
}

/** It adds the ends that it learns of to `runs`, but only while it rests, and so never during a look. */
export function watchJob(deps: Deps, job: Job, runs: Runs): Watcher {
  return deps.waker ? listening(deps, deps.waker, job, runs) : polling(deps, runs)
}

/** On AWS, hardly any minion is rung, claims, runs and returns a job sooner. */
const QUICKEST_JOB_MS = 100
/** With more open runs than this, a sample of them tells when to look. */
const SAMPLED_FROM = 50
const SAMPLE = 12
const SAMPLE_EVERY_MS = 250
const LONGEST_SAMPLING_MS = 2000
/** A caller that will be woken still looks this often, or as a wide job's reads allow, for what only the clock ends. */
const WOKEN_LOOK_MS = 1000

function polling(deps: Deps, runs: Runs): Watcher {
  const sleep = deps.sleep ?? realSleep
  const isSampled = (job: Job): boolean => openCount(job) > SAMPLED_FROM && !job.rollout
  const pauseFor = (job: Job, lookMs: number): number =>
    isSampled(job)
      ? Math.max(LONGEST_SAMPLING_MS, readPause(job))
      : readPause(job) || pollPause(job, deps.now(), lookMs)

  /** A look that ends a quarter of the runs pays for itself, so all looks together read each run only a few times. */
  async function quarterHasEnded(job: Job): Promise<boolean> {
    const unended = await unendedTargets(deps, job, runs)
    const size = Math.min(SAMPLE, unended.length)
    const sample = Array.from({ length: size }, () => unended[randomInt(unended.length)] as Target)
    await readRuns(deps, job, sample, runs)
    return 4 * sample.filter(([id]) => isEnd(runs.get(id)?.status)).length >= size
  }

  async function rest(job: Job, ms: number): Promise<void> {
    if (!isSampled(job)) return void (await sleep(ms))
    const end = deps.now() + ms
    for (let left = ms; left > 0; left = Math.min(left - SAMPLE_EVERY_MS, end - deps.now())) {
      await sleep(Math.min(left, SAMPLE_EVERY_MS))
      if (await quarterHasEnded(job)) return
    }
  }

  async function begin(job: Job, ms: number, isRepeat: boolean): Promise<void> {
    const isYoung = deps.now() - job.createdAt < LONGEST_SAMPLING_MS
    if (isSampled(job) ? isRepeat || isYoung : isRepeat && readPause(job))
      await rest(job, Math.min(ms, pauseFor(job, 0)))
  }

  return { begin, pauseFor, rest, stop() {} }
}

function listening(deps: Deps, waker: Waker<EndedRun>, { tenant, jid }: Job, runs: Runs): Watcher {
  const heard: EndedRun[] = []
  let wake = (): void => {}
  const stop = waker.listen(topicOf(tenant, jid), (ended) => {
    heard.push(ended)
    wake()
  })
  /** A wide job's ends are gathered for this long, or each would cost a look. */
  const gatherMs = (job: Job): number => Math.floor(openCount(job) / 5)

  async function rest(job: Job, ms: number, forAny: boolean): Promise<void> {
    const unended = new Set((await unendedTargets(deps, job, runs)).map(([id]) => id))
    const gathered = performance.now() + gatherMs(job)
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
          timers.push(setTimeout(end, Math.max(0, gathered - performance.now())))
      }
      if (heard.length > 0) wake()
    })
  }

  return {
    async begin(job, ms, isRepeat) {
      if (isRepeat && readPause(job)) await rest(job, Math.min(ms, gatherMs(job)), true)
    },
    pauseFor: (job, lookMs) =>
      job.rollout
        ? Math.max(gatherMs(job), pollPause(job, deps.now(), lookMs))
        : Math.max(WOKEN_LOOK_MS, readPause(job)),
    rest,
    stop,
  }
}

async function unendedTargets(deps: Deps, job: Job, runs: Runs): Promise<Target[]> {
  const open = await openTargets(deps, job, sentCount(deps, job))
  return [...open.values()].filter(([id]) => !isEnd(runs.get(id)?.status))
}

/** An end is seen at most a fifth of the job's age late. A table that was slow to answer is left in peace for longer. */
function pollPause({ releasedAt }: Job, now: number, lookMs: number): number {
  const age = now - releasedAt
  return Math.min(1000, Math.max(QUICKEST_JOB_MS, age / 5, Math.min(4 * lookMs, age / 2)))
}
