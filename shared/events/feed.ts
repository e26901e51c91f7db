import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import { allowsFunction, type Caller, sawCategory } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { derivedId } from '../hash.ts'
import type { Recorded } from '../occurrences/catalogue.ts'
import type { Item } from '../platform/items.ts'
import { itemKey, shardsOf } from '../platform/layout.ts'
import { Time } from '../schemas.ts'
import { HOUR, iso, SECOND, sortable } from '../time.ts'
import { shownTo } from './withhold.ts'

export interface NewEvent {
  /** Salt's tag, where Salt has one. */
  tag: string
  data: Record<string, unknown>
  /** A key limited to categories sees the event only if it has all of these; `null` stands for no category. */
  categories: (string | null)[]
  fun?: string | string[]
}

export interface StoredEvent extends Item, NewEvent {
  at: number
  /** It only holds the key of an event that was filed under a later time, so that a repeat adds nothing. */
  moved?: true
}

export const FeedEvent = z
  .object({
    id: z.string(),
    time: Time,
    tag: z.string(),
    data: z.record(z.string(), z.unknown()),
    withheld: z.boolean().optional().describe('The key may not read all of `data`'),
  })
  .meta({ id: 'Event' })
export type FeedEvent = z.infer<typeof FeedEvent>

/** Stores the deferred events from this time on. Gives false if it has left some for the next call. */
type CatchUp = (since: number) => Promise<boolean>

/** How long after its timestamp an event's write may land and still be found. */
const OVERLAP = 5 * SECOND
export const KEPT = HOUR
const PAGE = 250
const POLL_MS = 400
const MARK = 5
const MAX_MARKS = 400
const MAX_DATA_BYTES = 350_000

/** The id is the time, the occurrence's place among those recorded with it, and a mark that is the same on a repeat. */
export function feedItem(
  { tenant, type, id, at, place }: Pick<Recorded, 'tenant' | 'type' | 'id' | 'at' | 'place'>,
  event: NewEvent,
): StoredEvent {
  const key = itemKey(tenant.id, 'events', `${sortable(at)}${`${place}`.padStart(3, '0')}${derivedId(type, id, 8)}`)
  // An item that the table refused would fail the change that caused it, on every try.
  const data = Buffer.byteLength(JSON.stringify(event.data)) > MAX_DATA_BYTES ? { cut: true } : event.data
  return { ...key, ...event, data, at, expiresAt: at + KEPT }
}

export function standInFor({ pk, sk, at }: StoredEvent, { expiresAt }: StoredEvent): StoredEvent {
  return { pk, sk, at, expiresAt, moved: true, tag: '', data: {}, categories: [] }
}

/** A cursor that starts at a time. */
export const cursorAt = (time: number): string => `${sortable(time)}.`

/** Adds one event to a cursor, for a reader that stops part of the way through an answer. */
export const cursorPast = (cursor: string, { id }: FeedEvent): string => cursor + id.slice(-MARK)

/**
 * Waits up to `waitMs` for events. The cursor is a floor, which trails the present by `OVERLAP`, and marks of the
 * events above it that were already given. Readers call `readEvents`, which supplies `catchUp`.
 */
export async function readFeed(
  deps: Deps,
  caller: Caller,
  cursor: string | undefined,
  waitMs: number,
  catchUp: CatchUp,
): Promise<{ events: FeedEvent[]; cursor: string; more: boolean }> {
  const deadline = performance.now() + waitMs
  let next = cursor ?? cursorAt(deps.now())
  for (;;) {
    const read = await readOnce(deps, caller.tenant.id, next, catchUp)
    next = read.cursor
    const events = read.fresh.filter((event) => maySee(caller, event))
    if (events.length || performance.now() + POLL_MS > deadline) {
      return {
        events: events.map((event) => ({ id: event.sk, time: iso(event.at), ...shownTo(caller.scope, event) })),
        cursor: next,
        more: read.more,
      }
    }
    if (!read.fresh.length) await sleep(POLL_MS)
  }
}

async function readOnce(
  deps: Deps,
  tenant: string,
  cursor: string,
  catchUp: CatchUp,
): Promise<{ fresh: StoredEvent[]; cursor: string; more: boolean }> {
  const [, floor, marks] = /^(\d{14}[a-z\d]{0,11})\.([a-z\d]*)$/.exec(cursor) ?? []
  if (floor === undefined || marks === undefined) {
    throw new MotherError(400, 'bad_cursor', 'this is not a cursor of the event feed; start again without it')
  }
  const given = new Set(marks.match(new RegExp(`.{${MARK}}`, 'g')))
  const markOf = ({ sk }: Item): string => sk.slice(-MARK)
  const settled = sortable(deps.now() - OVERLAP)
  if (!(await catchUp(timeOfCursor(floor)))) return { fresh: [], cursor, more: true }
  const pages = await Promise.all(
    shardsOf(tenant, 'events').map((pk) => deps.table.page(pk, { after: floor, limit: PAGE })),
  )

  // Events past the end of any shard's unfinished page are left out, or the floor would skip the rest of that shard.
  const [horizon] = pages.flatMap(({ next }) => next ?? []).sort()
  const events = pages.flatMap(({ items }) => items).filter(({ sk, moved }) => !moved && (!horizon || sk <= horizon))
  events.sort((a, b) => (a.sk < b.sk ? -1 : 1))
  const newFloor = [floor, horizon ?? settled, events.at(-MAX_MARKS - 1)?.sk ?? ''].sort().at(-1) ?? floor
  const above = events.filter(({ sk }) => sk > newFloor).map(markOf)
  return {
    fresh: events.filter((event) => !given.has(markOf(event))),
    cursor: `${newFloor}.${above.join('')}`,
    more: horizon !== undefined,
  }
}

export function maySee(caller: Caller, { categories, fun, at }: NewEvent & { at: number }): boolean {
  const { scope } = caller
  if (scope.functions && !(fun && allowsFunction(scope, fun))) return false
  return categories.every((category) => sawCategory(caller, category, at))
}

/** Every event from before this time has been read. */
export const timeOfCursor = (cursor: string): number => Number(cursor.slice(0, 14))
