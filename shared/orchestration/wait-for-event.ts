/** `salt.wait_for_event`, on the event feed. */

import { type Caller, notAllowed } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { cursorAt, type FeedEvent, timeOfCursor } from '../events/feed.ts'
import { readEvents } from '../jobs/deferred-events.ts'
import { globMatcher } from '../salt/glob.ts'
import { fieldsOf } from '../salt/tags.ts'
import { SECOND } from '../time.ts'
import { firstFew } from '../wording.ts'
import type { Arguments } from './actions.ts'
import type { Orchestration, StepDetail } from './orchestration.ts'
import type { PlannedStep } from './plan.ts'
import type { Outcome } from './requisites.ts'

type Wait = Arguments<'salt.wait_for_event'>

const MAX_PAGES = 20
/** A cursor trails the present a little, even when it has read everything. */
const CAUGHT_UP = 10 * SECOND

/**
 * Where a wait starts to listen. The return of a reboot can come after the minion's start event, so that is when the
 * last job before the wait was sent. An event that an earlier wait has used does not count again.
 */
export function listenFrom({ steps, createdAt }: Orchestration, plan: PlannedStep[], at: number, wait: Wait): string {
  const ids = new Set(wait.id_list)
  const times = plan.slice(0, at).map(({ action }, earlier) => {
    const { jid, child, startedAt = 0, endedAt = 0 } = steps[earlier] ?? {}
    if (jid || child) return startedAt
    if (action.fun !== 'salt.wait_for_event' || !action.args.id_list.some((id) => ids.has(id))) return 0
    return overlap(action.args.name, wait.name) ? endedAt : 0
  })
  return cursorAt(Math.max(createdAt, ...times))
}

const overlap = (a: string, b: string): boolean => a === b || globMatcher(a)(b) || globMatcher(b)(a)

export function authoriseWait(caller: Caller, { name }: Wait): void {
  if (!caller.scope.functions || name.startsWith('salt/job/')) return
  throw notAllowed(caller, "hear any events but its jobs', being limited to some functions")
}

/** Reads on from the step's cursor. It gives an outcome once every id is seen, or every event up to the timeout is read. */
export async function listen(
  deps: Deps,
  caller: Caller,
  wait: Wait,
  startedAt: number,
  detail: StepDetail,
): Promise<{ detail: StepDetail; outcome?: Outcome }> {
  const deadline = startedAt + wait.timeout * SECOND
  const matches = globMatcher(wait.name)
  const wanted = new Set<unknown>(wait.id_list)
  const seen = new Set(detail.seen)
  let cursor = detail.cursor ?? cursorAt(startedAt)
  for (let pages = 0; pages < MAX_PAGES && seen.size < wanted.size; pages++) {
    const read = await readEvents(deps, caller, cursor, 0)
    cursor = read.cursor
    const events = read.events.filter(({ tag, time }) => matches(tag) && Date.parse(time) <= deadline)
    for (const id of events.flatMap((event) => idsIn(event, wait.event_id))) if (wanted.has(id)) seen.add(id as string)
    if (deps.now() - timeOfCursor(cursor) < CAUGHT_UP) break
  }

  const left = wait.id_list.filter((id) => !seen.has(id))
  const named = firstFew(left.map(String), 20)
  if (left.length && timeOfCursor(cursor) < deadline) {
    return { detail: { cursor, seen: [...seen], comment: `Waiting for ${named}` } }
  }
  const comment = left.length
    ? `Timeout value reached. No event came for ${named}`
    : `All events seen in ${Math.round((deps.now() - startedAt) / SECOND)} seconds.`
  return {
    detail: { return: [...seen] },
    outcome: { result: !left.length, changed: seen.size > 0, ran: true, comment },
  }
}

/** As in Salt, the field is looked for in the event, and then in what a minion sent with it. */
function idsIn({ data }: FeedEvent, field: string): unknown[] {
  return [data[field] ?? fieldsOf(data.data)?.[field] ?? []].flat()
}
