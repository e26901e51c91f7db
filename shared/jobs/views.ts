/** Jobs and runs as a key is shown them. */

import type { Scope } from '../access/schemas.ts'
import { readsReturns } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { simplified, WITHHELD } from '../salt/tags.ts'
import { iso } from '../time.ts'
import { shownTarget } from './announce.ts'
import { isEnd, type Job, type Run, type StoredReturn, type Target, verdictOf } from './job.ts'
import { cutTarget } from './mask.ts'
import { loadReturn, returnUrl } from './return-store.ts'
import type { Runs } from './runs.ts'
import type { Counts, JobView, RunView } from './schemas.ts'
import { stateResults } from './state-results.ts'

/** The reader's scope, and whether it wants every value tagged. */
interface Reader {
  scope: Scope
  tags?: 'all' | undefined
}

/** One answer holds at most this much. A larger return is given as a URL. */
const MAX_BYTES = 3 * 2 ** 20
const MAX_INLINE_RETURN = 2 ** 20
/** A withheld state run is read for its states' results only up to this size. */
const MAX_STATES_BYTES = 16 * 2 ** 20

/**
 * Includes the arguments, so it is only for a key that could have sent the job. `asSeenBy` cuts it down for any other.
 */
export function jobView(job: Job, counts: Counts = job.counts): JobView {
  const { jid, verdict, shown, total, rollout, queueFor } = job
  const times = { createdAt: iso(job.createdAt), finishedAt: verdict === 'running' ? null : iso(job.finishedAt) }
  const origin = job.order ? undefined : (shown.origin ?? 'schedule')
  return { jid, verdict, ...shown, tgt: shownTarget(job), origin, total, counts, rollout, queueFor, ...times }
}

const withoutArguments = (view: JobView): JobView => ({
  ...view,
  arg: [WITHHELD],
  kwarg: {},
  metadata: undefined,
  withheld: true,
})

export const asSeenBy = (scope: Scope, view: JobView): JobView =>
  readsReturns(scope, view.fun) ? view : withoutArguments(view)

/** The job as if it had gone to these targets alone, each with its place in the job. `runs` must hold theirs. */
export function partialView(job: Job, targets: [number, Target][], runs: Runs): JobView {
  const counts: Counts = {}
  let endedAt = 0
  for (const [at, [id]] of targets) {
    const run = runs.get(id)
    const { status } = run ?? unclaimedView(at < job.released)
    counts[status] = (counts[status] ?? 0) + 1
    endedAt = Math.max(endedAt, run?.endedAt ?? 0)
  }
  const over = targets.every(([, [id]]) => isEnd(runs.get(id)?.status))
  return {
    ...withoutArguments(jobView(job, counts)),
    partial: true,
    tgt: cutTarget(targets.map(([, [id]]) => id)),
    tgtType: 'list',
    releases: {},
    total: targets.length,
    verdict: over ? verdictOf(counts, targets.length) : 'running',
    finishedAt: over ? iso(endedAt) : null,
  }
}

/** Gives as many of these ids, from the first, as have returns that fit in one answer. */
export function fitting(job: Job, ids: string[], runs: Runs, { scope }: Reader, maxBytes = MAX_BYTES): string[] {
  const readUpTo = readsReturns(scope, job.shown.fun) ? MAX_INLINE_RETURN : MAX_STATES_BYTES
  let bytes = 0
  return ids.filter((id) => {
    const fits = bytes < maxBytes
    const size = runs.get(id)?.value?.size ?? 0
    bytes += size > readUpTo ? 2000 : size
    return fits
  })
}

export const unclaimedView = (released: boolean): RunView => ({
  status: released ? 'pending' : 'waiting',
  retcode: null,
  return: null,
  startedAt: null,
  endedAt: null,
})

/** Without a reader, it leaves the return out. */
export async function runView(deps: Deps, { tenant, shown }: Job, run: Run, reader?: Reader): Promise<RunView> {
  const { status, retcode = null, out, reason, releases, late, value } = run
  const view = {
    status,
    retcode,
    out,
    reason,
    releases,
    late,
    startedAt: iso(run.startedAt),
    endedAt: iso(run.endedAt),
  }
  if (!reader) return view
  if (!value) return { ...view, return: null }
  if (!readsReturns(reader.scope, shown.fun)) {
    return { ...view, return: WITHHELD, withheld: true, states: await statesIn(deps, tenant, shown.fun, value) }
  }
  if ('blob' in value && value.size > MAX_INLINE_RETURN)
    return { ...view, returnUrl: await returnUrl(deps, tenant, value.blob) }
  const returned = await loadReturn(deps, tenant, value)
  return { ...view, return: reader.tags ? returned : simplified(returned) }
}

/** What any key that sees a run may read of its return. */
export async function statesIn(
  deps: Deps,
  tenant: string,
  fun: string | string[],
  value: StoredReturn,
): Promise<RunView['states']> {
  if (typeof fun !== 'string' || !fun.startsWith('state.') || value.size > MAX_STATES_BYTES) return undefined
  return stateResults(fun, await loadReturn(deps, tenant, value))
}
