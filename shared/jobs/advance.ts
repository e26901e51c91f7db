import type { Deps } from '../deps.ts'
import { commitWith } from '../occurrences/record.ts'
import { queueTask } from '../platform/tasks.ts'
import { SECOND } from '../time.ts'
import { verdictOccurrence } from './announce.ts'
import { closableRuns, nextCheckpoint, openTargets } from './checkpoint.ts'
import { dispatch, SLICE } from './dispatch.ts'
import { isEnd, type Job, type Run, type Target, verdictOf } from './job.ts'
import { endOverdue, WORK_FOR } from './overdue.ts'
import { sentByAfter, sentCount } from './pace.ts'
import { nextStep, type Step } from './rollout.ts'
import { countRuns, type Runs, readRuns } from './runs.ts'
import type { Counts } from './schemas.ts'

interface Advanced {
  job: Job
  counts: Counts
  /** When a rollout can next move by the clock alone. */
  wakeAt?: number | undefined
}

/** What one pass over a job's runs has found. */
interface Progress {
  counts: Counts
  /** When the last run ended, once all have. */
  endedAt: number | undefined
  step: Step
  closable: Map<number, Run>
}

/**
 * Ends the runs that are overdue, moves a rollout on, and gives the verdict once every run has ended. Any reader may
 * call it at any time, and the job's task does so for a job that nobody reads.
 *
 * @example const { job, counts } = await advanceJob(deps, await findJob(deps, caller, jid))
 */
export async function advanceJob(deps: Deps, start: Job, runs: Runs = new Map()): Promise<Advanced> {
  const began = deps.now()
  let job: Job | undefined = start
  while (job?.verdict === 'running') {
    const open = await openTargets(deps, job, job.stopped ? job.total : sentCount(deps, job))
    const targets = [...open.values()]
    await readRuns(deps, job, targets, runs)
    const moreOverdue = await endOverdue(deps, job, targets, runs)

    const now = deps.now()
    const { counts, endedAt, step, closable } = progressOf(job, open, runs, now)
    const change = endedAt ? finished(job, counts, endedAt, now) : rolloutChange(deps, job, step, now)
    if (!change && closable.size < SLICE) return { job, counts, wakeAt: step.wakeAt }

    const settled = endedAt ? undefined : nextCheckpoint(job, closable)
    job = await store(deps, job, { ...job, ...change, counts, settled })
    if (job?.verdict !== 'running') break
    // While a wide job's runs keep ending, another pass would always find more for the checkpoint.
    if (!change && !moreOverdue) return { job, counts, wakeAt: step.wakeAt }
    // If another writer won, the stored counts may be older than those of this pass.
    if (deps.now() - began > WORK_FOR) return { job, counts, wakeAt: deps.now() }
  }
  return { job: job ?? start, counts: (job ?? start).counts }
}

function progressOf(job: Job, open: Map<number, Target>, runs: Runs, now: number): Progress {
  const openRuns = [...open.values()].map(([id]) => runs.get(id))
  const unread = job.total - (job.settled?.size ?? 0) - open.size
  const waiting = Math.min(unread, job.total - job.released)
  const unsent = { ...(waiting && { waiting }), ...(unread > waiting && { pending: unread - waiting }) }
  const counts = countRuns({ ...job.settled?.counts, ...unsent }, openRuns)
  const allEnded = unread === 0 && openRuns.every((run) => isEnd(run?.status))
  const lastEnd = openRuns.reduce((last, run) => Math.max(last, run?.endedAt ?? 0), job.settled?.at ?? 0)
  return {
    counts,
    // Functions' clocks differ, so a quick run may seem to end before its job was made.
    endedAt: allEnded ? Math.max(lastEnd, job.createdAt) : undefined,
    step: job.stopped ? { released: job.released } : nextStep(job, openRuns, counts, now),
    closable: closableRuns(job, open, runs, now),
  }
}

function finished(job: Job, counts: Counts, finishedAt: number, now: number): Partial<Job> {
  // A job that may be missing from the audit log is left to its task, which records it and then announces the verdict.
  const due = job.audited ? undefined : { task: 'job' as const, at: Math.min(job.due?.at ?? now, now + 5 * SECOND) }
  return { verdict: verdictOf(counts, job.total), finishedAt, due }
}

function rolloutChange(deps: Deps, job: Job, { stop, released }: Step, now: number): Partial<Job> | undefined {
  if (stop) return { stopped: { as: 'skipped', reason: stop } }
  if (released <= job.released) return undefined
  return { released, releasedAt: now, sentBy: sentByAfter(deps, released - job.released, job.sentBy) }
}

/**
 * Gives the job as it then stands. Of two readers that see the same step, only one dispatches it:
 *
 *   reader A   reads the job ── writes it ── dispatches the next batch
 *   reader B   reads the job ─────────── is refused ── reads A's job, and starts again
 */
async function store(deps: Deps, before: Job, next: Job): Promise<Job | undefined> {
  const told = next.verdict !== 'running' && !next.due ? [verdictOccurrence(next)] : []
  const outcome = await commitWith(deps, [{ replace: next }], ...told)
  if (!outcome.ok) return deps.table.get(before)
  const [stored] = outcome.stored
  if (stored.released > before.released) await dispatch(deps, stored, before.released, stored.released)
  if (stored.due?.at !== before.due?.at) await queueTask(deps, stored)
  return stored
}
