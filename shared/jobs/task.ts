import type { Deps } from '../deps.ts'
import { ringIds } from '../minions/routes/ring.ts'
import { commitWith } from '../occurrences/record.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { MINUTE, SECOND } from '../time.ts'
import { advanceJob } from './advance.ts'
import { recordRun, verdictOccurrence } from './announce.ts'
import { openCount, openTargets, readPause } from './checkpoint.ts'
import { deliver, SLICE } from './dispatch.ts'
import { inboxKey, type Job } from './job.ts'
import { maxAtOnce } from './overdue.ts'
import { sentAt } from './pace.ts'
import type { Runs } from './runs.ts'
import { unstash } from './stash.ts'
import { stopClaimed } from './stop.ts'

/** This is longer than a pass over the widest job takes. */
const HOLD_FOR = MINUTE
/** With no claim or return for this long, the queue is taken to have delivered all the slices that it will. */
const QUIET = 5 * SECOND
/**
 * After this long, missing inbox entries are written even while other minions answer, as they would soon be called off.
 */
const SLICES_WITHIN = 3 * MINUTE

/** Advances a job that nobody is reading, and finishes whatever a failed request left undone. */
export const jobTask: Task<Job> = async (deps, found) => {
  const start = openCount(found) > SLICE ? await hold(deps, found) : found
  if (!start) return
  const runs: Runs = new Map()
  const { job: advanced, counts, wakeAt } = await advanceJob(deps, start, runs)
  // A job is sent out only after it is recorded, so a minion's claim shows that it was.
  const claimed = counts.running || counts.succeeded || counts.failed || counts.lost
  if (!advanced.audited && !claimed) await recordRun(deps, start, await unstash(deps, start.tenant, start.targets))
  const job: Job = { ...advanced, audited: true }
  if (job.verdict !== 'running') {
    if (job.due) await commitWith(deps, [{ replace: { ...job, due: undefined } }], verdictOccurrence(job))
    return
  }
  const moreToStop = await stopClaimed(deps, job, runs)
  const sending = job.stopped ? 'done' : await redeliver(deps, job, runs)

  // A young job is advanced often, and one that has long been waiting for a minion seldom.
  const now = deps.now()
  const pause =
    moreToStop || sending === 'more' || (job.stopped && counts.pending)
      ? 0
      : Math.min(Math.max(2 * SECOND, (now - sentAt(job)) / 4), job.rollout ? 30 * SECOND : 2 * MINUTE)
  // While a wide job's minions are answering there is nothing to send again, and reading its runs would only slow them.
  const rest = sending === 'under way' && !job.rollout ? Math.min(3 * readPause(job), MINUTE) : 0
  const at = Math.min(now + Math.max(pause, rest), wakeAt ?? Infinity)
  // `job` may have been read again since, and have a new reason to be due.
  const stored =
    job.due?.at === start.due?.at && (await deps.table.replace({ ...job, counts, due: { task: 'job', at } }))
  await queueTask(deps, stored || (await postpone(deps, start, at)))
}

/**
 * Postpones the task while this copy works, or the sweeper would start others. Gives nothing if another copy has begun.
 */
function hold(deps: Deps, job: Job): Promise<Job | undefined> {
  return postpone(deps, job, deps.now() + HOLD_FOR)
}

/** Moves the time at which the job is due, unless another writer has moved it or has given the verdict. */
async function postpone(deps: Deps, job: Job, at: number): Promise<Job | undefined> {
  let moved = false
  const stored = await deps.table.mutate(job, (fresh) => {
    moved = fresh?.verdict === 'running' && fresh.due?.at === job.due?.at
    return fresh && moved ? { ...fresh, due: { task: 'job', at } } : undefined
  })
  return moved ? stored : undefined
}

/**
 * Delivers what a crash or a lost ticket left out, and rings again for what is unclaimed. A job that is moving by itself is
 * left alone.
 */
async function redeliver(deps: Deps, job: Job, runs: Runs): Promise<'under way' | 'more' | 'done'> {
  const { tenant, jid } = job
  if (job.sentBy && deps.now() < job.sentBy) return 'under way'
  const targets = [...(await openTargets(deps, job, job.released)).values()]
  const pending = targets.filter(([id]) => !runs.has(id))
  const now = deps.now()
  const age = now - sentAt(job)
  const underWay = pending.length > SLICE ? age < SLICES_WITHIN && now - lastMove(job, runs) < QUIET : age < 2 * SECOND
  if (underWay) return 'under way'
  const inboxEntries = await deps.table.getMany(pending.map(([id]) => inboxKey(tenant, id, jid)))
  const undelivered = pending.filter((_, at) => !inboxEntries[at])
  await deliver(deps, job, undelivered.slice(0, maxAtOnce(job)))
  const unclaimed = pending.filter((_, at) => inboxEntries[at]).map(([id]) => id)
  if (age < 2 * MINUTE) await ringIds(deps, tenant, unclaimed.slice(0, maxAtOnce(job)))
  return undelivered.length > maxAtOnce(job) ? 'more' : 'done'
}

function lastMove(job: Job, runs: Runs): number {
  const times = [...runs.values()].map((run) => run.endedAt ?? run.startedAt ?? 0)
  return times.reduce((a, b) => Math.max(a, b), Math.max(sentAt(job), job.settled?.at ?? 0))
}
