import type { Scope } from '../access/schemas.ts'
import { readsReturns } from '../access/scope.ts'
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { queueTask } from '../platform/tasks.ts'
import { advanceJob } from './advance.ts'
import { readCursor, writeCursor } from './cursor.ts'
import { SLICE } from './dispatch.ts'
import { isEnd, type Job, type Run, type Target } from './job.ts'
import { packMarks, unpackMarks } from './marks.ts'
import { type Runs, readRuns } from './runs.ts'
import { type JobProgress, SMALL_JOB, type WaitQuery } from './schemas.ts'
import { unstash } from './stash.ts'
import { asSeenBy, fitting, jobView, runView } from './views.ts'
import { type Watcher, watchJob } from './watcher.ts'

/** What one answer holds. */
const MAX_RUNS = 1000
/** A small job's answer takes no more returns once it holds this much. */
const SMALL_ANSWER_BYTES = 2 ** 19
/** This is well before a new job's task is due. */
const TASKLESS_SECONDS = 3

/** What a cursor says of each target. */
const NOT_GIVEN = 0
const GIVEN = 1
const GIVEN_AS_LOST = 2

type Wait = WaitQuery & { maxBytes?: number }

/** Waits for runs to end. Each run is given once, and a lost one again if its return comes after all. */
export async function waitForJob(deps: Deps, scope: Scope, job: Job, query: Wait): Promise<JobProgress> {
  const runs: Runs = new Map()
  const watcher = watchJob(deps, job, runs)
  return follow(deps, scope, job, query, runs, watcher).finally(watcher.stop)
}

/**
 * Does the same in little memory, or refuses. A key that may not read the returns is refused too, as it is shown their
 * states, which are parsed from much larger returns than an answer holds.
 */
export function waitForSmallJob(deps: Deps, scope: Scope, job: Job, query: WaitQuery): Promise<JobProgress> {
  if (job.total <= SMALL_JOB && readsReturns(scope, job.shown.fun))
    return waitForJob(deps, scope, job, { ...query, maxBytes: SMALL_ANSWER_BYTES })
  const rule = `this route is for a job of at most ${SMALL_JOB} targets, and a key that may read its returns`
  throw new MotherError(409, 'job_not_small', `${rule}; use GET /v1/jobs/${job.jid}/wait`)
}

/** Waits for the verdict of what `startJob` gave, and queues the job's task if the job is going to need it. */
export async function waitForNewJob(
  deps: Deps,
  scope: Scope,
  { job, runs }: { job: Job; runs?: Runs },
  seconds: number,
): Promise<JobProgress> {
  if (!runs) return waitForJob(deps, scope, job, { timeout: seconds, until: 'verdict' })
  const began = performance.now()
  const watcher = watchJob(deps, job, runs)
  const until = (limit: number): Promise<JobProgress> => {
    const timeout = Math.max(0, limit - (performance.now() - began) / 1000)
    return follow(deps, scope, job, { timeout, until: 'verdict' }, runs, watcher)
  }
  try {
    // No minion has had time to answer, so a look would find nothing.
    if (job.total > SLICE) await queueTask(deps, job)
    if (runs.size < job.released) await watcher.rest(job, Math.min(watcher.pauseFor(job, 0), seconds * 500), false)
    if (job.total > SLICE) return await until(seconds)
    const early = await until(Math.min(seconds, TASKLESS_SECONDS))
    if (early.verdict !== 'running') return early
    await queueTask(deps, job)
    return seconds <= TASKLESS_SECONDS ? early : await until(seconds)
  } finally {
    watcher.stop()
  }
}

async function follow(
  deps: Deps,
  scope: Scope,
  found: Job,
  { cursor, timeout, until, tags, maxBytes }: Wait,
  runs: Runs,
  watcher: Watcher,
): Promise<JobProgress> {
  const targets = await unstash(deps, found.tenant, found.targets)
  const marks = await readCursor(deps, found, cursor)
  const isNews = (at: number, run: Run | undefined): boolean =>
    isEnd(run?.status) && (marks[at] === NOT_GIVEN || run.status !== 'lost')

  const started = performance.now()
  // A caller that is a whole answer behind the checkpoint has no need of a new look.
  const behind = until === 'result' && (found.settled?.size ?? 0) - marks.filter(Boolean).length >= MAX_RUNS
  if (!behind) await watcher.begin(found, timeout * 500, Boolean(cursor))
  let current = found
  for (;;) {
    const looked = performance.now()
    const { job, counts } = behind ? { job: found, counts: found.counts } : await advanceJob(deps, current, runs)
    const finished = job.verdict !== 'running'
    // `advanceJob` has read every run but those in the checkpoint.
    const settled = finished ? undefined : unpackMarks(job.settled?.marks, job.total)
    const unread = (mark: number): Target[] => targets.filter((_, at) => marks[at] === mark && (settled?.[at] ?? true))
    const ungiven = unread(NOT_GIVEN)
    await readRuns(
      deps,
      job,
      ungiven.length > MAX_RUNS ? ungiven.slice(0, MAX_RUNS) : [...ungiven, ...unread(GIVEN_AS_LOST)],
      runs,
    )
    const news = new Map<string, number>()
    targets.forEach(([id], at) => {
      if (marks[at] !== GIVEN && isNews(at, runs.get(id))) news.set(id, at)
    })

    const now = performance.now()
    // The next pass may take as long as this one, and must end in time too.
    const left = timeout * 1000 - (now - started) - (now - looked)
    const pause = Math.min(watcher.pauseFor(job, now - looked), left)
    if (finished || behind || pause <= 0 || (until === 'result' && news.size > 0)) {
      const given = fitting(job, [...news.keys()].slice(0, MAX_RUNS), runs, { scope }, maxBytes)
      const views = await inParallel(given, async (id) => {
        const run = runs.get(id) as Run
        marks[news.get(id) ?? 0] = run.status === 'lost' ? GIVEN_AS_LOST : GIVEN
        return [id, await runView(deps, job, run, { scope, tags })] as const
      })
      const done = finished && given.length === news.size && (given.length === 0 || ungiven.length <= MAX_RUNS)
      return {
        ...asSeenBy(scope, jobView(job, counts)),
        minions: Object.fromEntries(views),
        cursor: await writeCursor(deps, job, marks),
        done,
      }
    }
    await watcher.rest(job, pause, until === 'result')
    // Only a rollout's record moves on by itself; any other change fails `advanceJob`'s write, which then reads it.
    current = job.rollout ? ((await deps.table.get(job)) ?? job) : job
  }
}

/** Waits up to `ms` for the verdict, loads no return, and gives the job as it then stands. */
export async function awaitVerdict(deps: Deps, job: Job, ms: number): Promise<Job> {
  const cursor = packMarks(new Uint8Array(job.total).fill(GIVEN))
  await waitForJob(deps, { role: 'read' }, job, { cursor, timeout: ms / 1000, until: 'verdict' })
  return (await deps.table.get(job)) ?? job
}
