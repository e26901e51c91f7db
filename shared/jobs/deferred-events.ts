/**
 * A return's event costs a write, and often nobody reads the feed. So a wide job starts with a *deferral*, and a return
 * that finds it stores no event. The first reader lifts it, and stores the missing events from the runs. Each side writes
 * before it reads, so at least one of them sees the other:
 *
 *   return   stores the run ── reads the deferral ── stores its event unless that stands
 *   reader   lifts the deferral ── reads the runs ── stores their events ── deletes the deferral
 */
import type { Caller } from '../access/scope.ts'
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { feedItem, KEPT, readFeed } from '../events/feed.ts'
import { returnEvent } from '../events/salt-event.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, partitionKey } from '../platform/layout.ts'
import { MINUTE, SECOND, sortable } from '../time.ts'
import { returnOf } from './announce.ts'
import { timeOfJid } from './jid.ts'
import { type Job, jobKey, type Run } from './job.ts'
import { type Runs, readRuns } from './runs.ts'
import { unstash } from './stash.ts'

export interface Deferral extends Item {
  jid: string
  lifted?: true
}

/** On AWS, one request can store this many events, and one key can take this many reads in a second. */
const MAX_TARGETS = 2000
/** A later return stores its own event, so a reader that starts at the present has few jobs to catch up on. */
const DEFER_FOR = MINUTE
/** A request leaves the remaining jobs to the next after this long. */
const CATCH_UP_FOR = 2 * SECOND
const JOBS_AT_ONCE = 50
/** A job's events are stored in at most this many rounds, as each may wait for a slow disk. */
const ROUNDS = 64

const endOf = (jid: string): number => timeOfJid(jid) + DEFER_FOR

const deferralKey = (tenant: string, jid: string): Key<Deferral> =>
  itemKey(tenant, 'deferrals', `${sortable(endOf(jid))}${jid}`)

export const defersEvents = (deps: Deps, { total, queueFor, rollout }: Job): boolean =>
  total <= (deps.settings.mostDeferredEvents ?? MAX_TARGETS) && !queueFor && !rollout

/** Call it once, before the job is sent. */
export async function deferEvents(deps: Deps, { tenant, jid }: Job): Promise<void> {
  await deps.table.put<Deferral>({ ...deferralKey(tenant, jid), jid, expiresAt: endOf(jid) + KEPT })
}

const mayBeDeferred = ({ defersEvent, value, endedAt = Infinity, jid }: Run): boolean =>
  Boolean(defersEvent && value) && endedAt < endOf(jid)

/** Call it only once the run's return is stored. */
export async function isDeferred(deps: Deps, tenant: string, run: Run): Promise<boolean> {
  const deferral = mayBeDeferred(run) && (await deps.table.get(deferralKey(tenant, run.jid)))
  return !!deferral && !deferral.lifted
}

/**
 * Reads the event feed, with every return in it.
 *
 * @example const { events, cursor } = await readEvents(deps, caller, lastCursor, 20_000)
 */
export function readEvents(
  deps: Deps,
  caller: Caller,
  cursor: string | undefined,
  waitMs: number,
): ReturnType<typeof readFeed> {
  return readFeed(deps, caller, cursor, waitMs, (since) => catchUp(deps, caller.tenant.id, since))
}

async function catchUp(deps: Deps, tenant: string, since: number): Promise<boolean> {
  const began = deps.now()
  const after = sortable(Math.max(since, began - KEPT))
  const { items, next } = await deps.table.page(partitionKey(tenant, 'deferrals'), { after, limit: JOBS_AT_ONCE })
  for (const deferral of items) {
    if (deps.now() - began > CATCH_UP_FOR) return false
    await storeDeferred(deps, tenant, deferral)
  }
  return next === undefined
}

/** It is safe to repeat, even at once, as an event's key follows from its run. */
async function storeDeferred(deps: Deps, tenant: string, deferral: Deferral): Promise<void> {
  await deps.table.put<Deferral>({ ...deferral, lifted: true })
  const job = await deps.table.get(jobKey(tenant, deferral.jid))
  const targets = job ? await unstash(deps, tenant, job.targets) : []
  const runs: Runs = new Map()
  if (job) await readRuns(deps, job, targets, runs)
  const events = targets.flatMap(([id, category]) => {
    const run = runs.get(id)
    if (!run || !mayBeDeferred(run)) return []
    const { type, once, run: brief } = returnOf(deps, id, run)
    const event = returnEvent({ id, category: category ?? undefined }, brief)
    return [feedItem({ type, ...once, tenant: { id: tenant }, place: 0 }, event)]
  })
  await inParallel(events, (event) => deps.table.create(event), Math.max(32, Math.ceil(events.length / ROUNDS)))
  await deps.table.delete(deferral)
}
