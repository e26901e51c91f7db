import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { ringIds } from '../minions/routes/ring.ts'
import type { Job, Run } from './job.ts'
import { maxAtOnce } from './overdue.ts'
import type { Runs } from './runs.ts'

/** A lost run may be waiting on a minion that is only cut off. */
const isHeld = (run: Run | undefined): run is Run => run?.status === 'running' || run?.status === 'lost'

/**
 * Tells the minions that have claimed a stopped job not to start it, or to kill it. Each answers with a return, or
 * with word that it never started. Safe to repeat; true if it left some for the next call.
 */
export async function stopClaimed(deps: Deps, job: Job, runs: Runs): Promise<boolean> {
  const { tenant, stopped } = job
  if (!stopped) return false
  const { kill, ...stop } = stopped
  const untold = [...runs].filter(([, run]) => isHeld(run) && (!run.stop || (kill && !run.kill)))
  const taken = untold.slice(0, maxAtOnce(job))
  await inParallel(taken, ([, run]) =>
    deps.table.mutate(run, (fresh) => (isHeld(fresh) ? { ...fresh, stop, kill: kill || fresh.kill } : undefined)),
  )
  await ringIds(
    deps,
    tenant,
    taken.map(([id]) => id),
  )
  return untold.length > taken.length
}
