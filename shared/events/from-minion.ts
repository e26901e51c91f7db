import * as z from 'zod'
import type { Deps } from '../deps.ts'
import type { MinionCaller } from '../minions/minion.ts'
import { line } from '../schemas.ts'
import { limitRate } from '../tenants/rates.ts'
import { MINUTE } from '../time.ts'
import { emit } from './feed.ts'

const MAX_EVENT_BYTES = 32 * 1024
const RATE = { limit: 600, per: MINUTE, code: 'event_rate', rule: 'a minion may send 600 events a minute' }

const Data = z
  .unknown()
  .refine(
    (data) => JSON.stringify(data ?? null).length <= MAX_EVENT_BYTES,
    `an event's data may take ${MAX_EVENT_BYTES / 1024} KB`,
  )

export const MinionEvents = z.object({ events: z.array(z.object({ tag: line(500), data: Data })).max(50) })

/** A tagged value would read as its own content, with an `id` of the minion's choosing. */
const isPlainDict = (data: unknown): data is object =>
  typeof data === 'object' && data !== null && !Array.isArray(data) && !('__mother__' in data)

export async function relayEvents(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  { events }: z.infer<typeof MinionEvents>,
): Promise<void> {
  await limitRate(deps, tenant.id, `events:${minion.id}`, RATE, events.length)
  const { id, category = null } = minion
  const relayed = events.map(({ tag, data }) => {
    if (tag.startsWith(`salt/beacon/${id}/`)) return { tag, data: { ...(isPlainDict(data) ? data : { data }), id } }
    // The rest of Salt's own tags are the service's to use, so a minion cannot fake a return or another's beacon.
    return { tag: /^(salt|mother)\//.test(tag) ? `minion/${id}/${tag}` : tag, data: { id, tag, data } }
  })
  await emit(deps, tenant.id, ...relayed.map((event) => ({ ...event, categories: [category] })))
}
