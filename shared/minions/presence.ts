import type { Category } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { minionActor } from '../occurrences/actor.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { commitWith, mutateWith } from '../occurrences/record.ts'
import { tenantOfThing } from '../platform/layout.ts'
import type { QueueMessage } from '../platform/ports.ts'
import { DAY, MINUTE, SECOND } from '../time.ts'
import { MAX_CHECK_IN_SECONDS, type Minion, type MinionCaller, minionKey, type Seen, seenKey } from './minion.ts'
import { thingKey } from './things.ts'

const DEFAULT_INTERVAL_SECONDS = 30
/** IoT stamps its lifecycle events only this exactly. */
const IOT_CLOCK_ERROR = 2 * MINUTE

/**
 * A fleet that runs a job every half hour then writes once an hour, as an idle one does. With the check-in that follows,
 * last-seen stays younger than the two check-ins after which a minion counts as away.
 */
const WIDE_JOB_PRECISION = 35 * MINUTE

interface SyncReport {
  instance: string
  transport: 'mqtt' | 'poll'
  interval?: number | undefined
  leaving?: boolean | undefined
  features?: string[] | undefined
}

/** Gives the seconds between check-ins. Three fit in any span after which silence has a consequence. */
export function checkInFor(minion: Minion, category: Category): number {
  return Math.min(MAX_CHECK_IN_SECONDS, (category.staleAfter ?? Infinity) / 3, (minion.ephemeral ?? Infinity) / 3)
}

/** Last-seen is written no more often than its readers need. */
export async function recordContact(
  deps: Deps,
  { tenant, minion, seen }: MinionCaller,
  { inWideJob = false } = {},
): Promise<Seen | undefined> {
  const now = deps.now()
  const precision =
    inWideJob && seen?.connected && seen.checkIn === MAX_CHECK_IN_SECONDS && !minion.ephemeral
      ? WIDE_JOB_PRECISION
      : Math.min(60, seen?.checkIn ?? 60, seen?.interval ?? 60, minion.ephemeral ?? 60) * (SECOND / 2)
  if (seen && now - seen.lastSeen < precision) return seen
  const contact: Occurrence = { type: 'minion.contact', tenant, minion, before: seen }
  const outcome = seen && (await commitWith(deps, [{ replace: { ...seen, lastSeen: now } }], contact))
  if (outcome?.ok) return outcome.stored[0]
  const key = seenKey(tenant.id, minion.id)
  return mutateWith(deps, key, (fresh, tell) => {
    tell(contact)
    return { ...key, ...fresh, lastSeen: now }
  })
}

/** Gives false if the sync has nothing new to say. Otherwise it has recorded the contact too. */
export async function recordSync(
  deps: Deps,
  { tenant, minion, seen }: MinionCaller,
  report: SyncReport,
  checkIn: number,
): Promise<boolean> {
  const { instance, leaving } = report
  const connected = report.transport === 'mqtt' && !leaving
  const interval = report.transport === 'poll' && !leaving ? (report.interval ?? DEFAULT_INTERVAL_SECONDS) : undefined
  const sameEngine = seen?.instance === instance
  const tickets = report.features?.includes('tickets') || undefined
  const sameWay = sameEngine && seen.connected === connected && seen.interval === interval && seen.tickets === tickets
  if (sameWay && seen.checkIn === checkIn) return false
  // The last sync of an engine that is stopping can arrive after the first of the next engine.
  if (leaving && !sameEngine) return false

  const now = deps.now()
  // An engine never comes back once another has followed it, unless two machines hold the key.
  const cloned = seen?.formerInstance === instance
  const key = seenKey(tenant.id, minion.id)
  await mutateWith(deps, key, (fresh, tell) => {
    tell({ type: 'minion.contact', tenant, minion, before: seen, checkIn })
    if (cloned && !isCloned(fresh, now))
      tell({ type: 'key.cloned', by: minionActor(tenant, minion.id), subject: minion.id })
    if (fresh?.instance !== instance && !cloned) tell({ type: 'minion.started', tenant, minion })
    return {
      ...key,
      ...fresh,
      lastSeen: now,
      presenceAt: now,
      connected,
      interval,
      checkIn,
      instance,
      tickets,
      formerInstance: fresh?.instance === instance ? fresh.formerInstance : fresh?.instance,
      ...(cloned ? { clonedAt: now } : {}),
    }
  })
  return true
}

export async function recordPresence(deps: Deps, event: Extract<QueueMessage, { type: 'presence' }>): Promise<void> {
  const tenant = tenantOfThing(deps.settings.thingPrefix, event.clientId)
  const thing = tenant && (await deps.table.get(thingKey(tenant, event.clientId)))
  const minion = thing && (await deps.table.get(minionKey(tenant, thing.minion)))
  if (!minion || minion.thing !== event.clientId) return

  const connected = event.eventType === 'connected'
  await mutateWith(deps, seenKey(tenant, minion.id), (seen, tell) => {
    if (!seen || !supersedes(event, seen)) return undefined
    tell({ type: 'minion.presence', tenant: { id: tenant }, minion, connected })
    return { ...seen, connected, connection: event.versionNumber, presenceAt: Math.min(event.timestamp, deps.now()) }
  })
}

/** Events repeat and overtake each other. Connection numbers order them, but start again after an hour offline. */
function supersedes(
  event: Extract<QueueMessage, { type: 'presence' }>,
  { presenceAt = 0, connection = -1 }: Seen,
): boolean {
  if (Math.abs(event.timestamp - presenceAt) > IOT_CLOCK_ERROR) return event.timestamp > presenceAt
  return event.versionNumber > connection || (event.versionNumber === connection && event.eventType === 'disconnected')
}

/** Since when a minion has been out of reach, or nothing while it is connected or polling on time. */
export function awaySince(minion: Minion, seen: Seen | undefined, now: number): number | undefined {
  if (!seen) return minion.enrolledAt
  const { lastSeen, interval, connected, presenceAt = 0, checkIn = MAX_CHECK_IN_SECONDS } = seen
  if (interval !== undefined) return now - lastSeen > 2 * interval * SECOND + 5 * SECOND ? lastSeen : undefined
  // A disconnection can go unreported, but then check-ins stop too.
  if (connected) return now - Math.max(lastSeen, presenceAt) > 2 * checkIn * SECOND + MINUTE ? lastSeen : undefined
  return Math.max(lastSeen, presenceAt)
}

export function presenceOf(minion: Minion, seen: Seen | undefined, now: number): 'connected' | 'polling' | 'away' {
  if (awaySince(minion, seen, now) !== undefined) return 'away'
  return seen?.interval === undefined ? 'connected' : 'polling'
}

export function isCloned(seen: Seen | undefined, now: number): boolean {
  return seen?.clonedAt !== undefined && now - seen.clonedAt < DAY
}
