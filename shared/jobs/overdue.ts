/** Ends the runs of a job that no minion is going to end. */
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { upSince } from '../platform/uptime.ts'
import { MINUTE, SECOND } from '../time.ts'
import { endUnclaimed, NOT_CLAIMED } from './dispatch.ts'
import { replaceSilentRun } from './highstate.ts'
import { inboxKey, type Job, type Run, type Target } from './job.ts'
import { type Runs, wakeWaiters } from './runs.ts'

const LOST_AFTER = 90 * SECOND
/**
 * A request changes at most this many runs in one step. The next reader, or the job's task, does the rest. Each step
 * reads every open run, so the widest job takes no more than twenty.
 */
export const maxAtOnce = ({ total }: Job): number => Math.max(1000, Math.ceil(total / 20))
/** A request also leaves the rest to them after this long, in case the table is slow. */
export const WORK_FOR = 3 * SECOND

/** Records the ended runs in `runs`. Gives true if there were more than one call may end. */
export async function endOverdue(deps: Deps, job: Job, targets: Target[], runs: Runs): Promise<boolean> {
  const now = deps.now()
  const pending = targets.map(([id]) => id).filter((id) => !runs.has(id))
  const unclaimed = job.stopped ? pending : await pastClaimTime(deps, job, pending, now)
  const { as, reason } = job.stopped ?? ({ as: 'unreachable', reason: NOT_CLAIMED } as const)
  await endEach(deps, job, unclaimed, runs, (id) => endUnclaimed(deps, job, id, as, reason))

  const silent = await fallenSilent(deps, runs, now)
  await endEach(deps, job, silent, runs, (id) => markLost(deps, job, id, runs.get(id) as Run, now))
  return Math.max(unclaimed.length, silent.length) > maxAtOnce(job)
}

async function pastClaimTime(deps: Deps, job: Job, pending: string[], now: number): Promise<string[]> {
  // No target's time can have run out yet, so a young job's inboxes are not read.
  if (now - job.createdAt <= Math.min(MINUTE, (job.queueFor ?? Infinity) * SECOND)) return []
  const entries = await deps.table.getMany(pending.map((id) => inboxKey(job.tenant, id, job.jid)))
  return pending.filter((_, at) => (entries[at]?.claimBy ?? Infinity) < now)
}

/** Silence counts only if the service was up to hear a heartbeat. */
async function fallenSilent(deps: Deps, runs: Runs, now: number): Promise<string[]> {
  const silent = [...runs].filter(([, run]) => run.status === 'running' && now - (run.heartbeatAt ?? 0) > LOST_AFTER)
  return silent.length && now - (await upSince(deps)) > LOST_AFTER ? silent.map(([id]) => id) : []
}

/** A heartbeat or a return that has arrived since the run was read makes the write fail, and so wins. */
async function markLost(deps: Deps, { tenant }: Job, id: string, run: Run, now: number): Promise<Run | undefined> {
  const reason = 'the minion took the job and then fell silent; it may have run'
  const lost = await replaceSilentRun(deps, tenant, id, { ...run, status: 'lost', reason, endedAt: now })
  wakeWaiters(deps, tenant, id, lost)
  return lost
}

async function endEach(
  deps: Deps,
  job: Job,
  ids: string[],
  runs: Runs,
  end: (id: string) => Promise<Run | undefined>,
): Promise<void> {
  const began = deps.now()
  // A stopped job's targets can be claimed until they are ended, so that goes on however slow the table is.
  const inTime = (): boolean => job.stopped !== undefined || deps.now() - began <= WORK_FOR
  await inParallel(ids.slice(0, maxAtOnce(job)), async (id) => {
    const run = inTime() && (await end(id))
    if (run) runs.set(id, run)
  })
}
