import type { Deps } from '../deps.ts'
import { messageOf } from '../errors.ts'
import type { ItemOf } from '../kinds.ts'
import { type Item, keyOf } from './items.ts'

/**
 * Does what an item's `due` asks, then clears or moves `due` with a conditional write. It may run twice, even at once,
 * and runs again for as long as it throws or leaves `due` in the past.
 */
export type Task<T extends Item = never> = (deps: Deps, item: T) => Promise<void>

/** The kind of item that each task works on. Stored items name their task, so a name can never be dropped. */
interface TaskKinds {
  'auto-fix': 'autoFixes'
  'collect-release': 'releases'
  copy: 'copies'
  delivery: 'deliveries'
  departure: 'departures'
  feed: 'feeds'
  job: 'jobs'
  'mail-notice': 'mailNotices'
  'mail-round': 'mailRound'
  'mail-rounds': 'mailRounds'
  minion: 'minions'
  narrowing: 'narrowings'
  notice: 'notices'
  orchestration: 'orchestrations'
  'pillar-order': 'pillarOrders'
  plan: 'plans'
  probe: 'probes'
  reaction: 'reactions'
  'reactor-trouble': 'reactorTroubles'
  recipient: 'recipients'
  recount: 'recounts'
  review: 'reviews'
  'revoked-owner': 'revokedOwners'
  rules: 'rulePasses'
  schedule: 'schedules'
  sender: 'senders'
  ship: 'ships'
  'sign-in-link': 'linkRequests'
  tenant: 'tenant'
  thing: 'things'
  watch: 'watches'
}

export type TaskName = keyof TaskKinds
export type Tasks = { [Name in TaskName]: Task<ItemOf<TaskKinds[Name]>> }

const MAX_DELAY_SECONDS = 900

/** Asks the worker to take up a due item without waiting for the sweeper, which covers a failure here. */
export async function queueTask(deps: Deps, item: Item | undefined): Promise<void> {
  if (!item?.due) return
  const delay = Math.max(0, Math.ceil((item.due.at - deps.now()) / 1000))
  if (delay > MAX_DELAY_SECONDS) return
  await deps.queue
    .send([{ type: 'task', key: keyOf(item) }], delay)
    .catch((error) => deps.log.warn('left a task to the sweeper', { task: item.due?.task, error: messageOf(error) }))
}
