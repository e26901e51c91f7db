/** Reads a job's runs, and counts them by status. */
import type { Deps } from '../deps.ts'
import { isEnd, type Job, type Run, runKey, type Target } from './job.ts'
import type { Counts, RunStatus } from './schemas.ts'

/** Runs by minion id. A caller passes the same map to each read, so that ended runs are not read again. */
export type Runs = Map<string, Run>

/** A run whose end is stored, with its minion's id. */
export type EndedRun = [id: string, run: Run]

export const topicOf = (tenant: string, jid: string): string => `${tenant} ${jid}`

/** Tells the callers in this process who are waiting for the job. */
export function wakeWaiters(deps: Deps, tenant: string, id: string, run: Run | undefined): void {
  if (run && isEnd(run.status)) deps.waker?.tell(topicOf(tenant, run.jid), [id, run])
}

/** A lost run can still get its return, so it is not final. */
export const isFinal = (run: Run | undefined): boolean => isEnd(run?.status) && run.status !== 'lost'

/** Brings `runs` up to date for these targets. */
export async function readRuns(deps: Deps, { tenant, jid }: Job, targets: Target[], runs: Runs): Promise<void> {
  const ids = targets.map(([id]) => id).filter((id) => !isFinal(runs.get(id)))
  const found = await deps.table.getMany(ids.map((id) => runKey(tenant, id, jid)))
  for (const [at, id] of ids.entries()) if (found[at]) runs.set(id, found[at])
}

/** Adds these runs to `start`. A target that has no run is pending. */
export function countRuns(start: Counts, runs: (Run | undefined)[]): Counts {
  const counts = { ...start }
  for (const status of runs.map((run): RunStatus => run?.status ?? 'pending'))
    counts[status] = (counts[status] ?? 0) + 1
  return counts
}
