import * as z from 'zod'
import type { Deps } from '../deps.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { commitWith, record } from '../occurrences/record.ts'
import { AGAIN, despiteContention } from '../platform/contention.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import type { Write } from '../platform/writes.ts'

const count = z.number().int().min(0)

export const StateSummary = z.object({
  highstate: z.boolean(),
  test: z.boolean(),
  succeeded: count,
  changed: count,
  failed: count,
})
export type StateSummary = z.infer<typeof StateSummary>

export const ConformityStatus = z.enum(['in-line', 'changed', 'drifted', 'failing'])

/** What a minion's last highstate showed. */
export interface Conformity extends Item {
  status: z.infer<typeof ConformityStatus>
  jid: string
  at: number
  /** When a highstate last left it, or found it, as it should be. */
  goodAt?: number | undefined
  /** The first of the states that failed or, in a test, would change or fail; and their number. */
  drift?: Drift | undefined
}

export interface Drift {
  states: string[]
  total: number
}

export const conformityKey = (tenant: string, id: string): Key<Conformity> => itemKey(tenant, 'conformity', id)

export interface Highstate {
  jid: string
  at: number
  succeeded: boolean
  states: StateSummary
  drift?: Drift | undefined
}

const isGood = (status: Conformity['status']): boolean => status === 'in-line' || status === 'changed'

/** A test changes nothing, so it cannot make a minion `failing`. Gives nothing if the run shows nothing new. */
function statusAfter(
  before: Conformity | undefined,
  { succeeded, states }: Highstate,
): Conformity['status'] | undefined {
  const failed = !succeeded || states.failed > 0
  if (!states.test) return failed ? 'failing' : states.changed > 0 ? 'changed' : 'in-line'
  if (!failed) return states.changed > 0 ? 'drifted' : 'in-line'
  // If no state passed, the run did not compile, as after a mistyped `saltenv`.
  return states.succeeded === 0 || before?.status === 'failing' ? undefined : 'drifted'
}

/** Gives nothing if the run leaves the conformity as it is. */
function conformityAfter(key: Key<Conformity>, before: Conformity | undefined, run: Highstate): Conformity | undefined {
  const { jid, at } = run
  const status = statusAfter(before, run)
  if (!status || (before && before.at > at)) return undefined
  // A lost run comes again, with another status, if its return arrives after all.
  if (before?.jid === jid && before.status === status) return undefined
  const drift = isGood(status) ? undefined : run.drift
  return { ...key, status, jid, at, drift, goodAt: isGood(status) ? at : before?.goodAt }
}

function occurrenceOf(tenant: string, id: string, { status }: Conformity): Occurrence {
  return { type: 'minion.highstate', tenant: { id: tenant }, minionId: id, good: isGood(status) }
}

/** For what a minion reports, and so repeats until this has returned. */
export async function recordHighstate(deps: Deps, tenant: string, id: string, run: Highstate): Promise<void> {
  const key = conformityKey(tenant, id)
  const after = await deps.table.mutate(key, (before) => conformityAfter(key, before, run))
  if (after) await record(deps, occurrenceOf(tenant, id, after))
}

/** Replaces `cause` and records the highstate in one commit. Gives nothing if `cause` has changed since it was read. */
export function replaceWithHighstate<T extends Item>(
  deps: Deps,
  tenant: string,
  id: string,
  run: Highstate,
  cause: T,
): Promise<T | undefined> {
  const key = conformityKey(tenant, id)
  return despiteContention<T | undefined>(async () => {
    const before = await deps.table.get(key)
    const after = conformityAfter(key, before, run)
    if (!after) return deps.table.replace(cause)
    const own = { replace: cause }
    const write: Write = before ? { replace: { ...after, rev: before.rev } } : { create: after }
    const outcome = await commitWith<Write[]>(deps, [own, write], occurrenceOf(tenant, id, after))
    if (outcome.ok) return outcome.stored[0] as T | undefined
    return outcome.refused.includes(own) ? undefined : AGAIN
  })
}
