import { KINDS } from '../alerts/kinds.ts'

/** What a webhook can ask for. `subscriber.ts` says which occurrence becomes which. */
export const EVENT_TYPES = [
  ...KINDS,
  'minion.enrolled',
  'minion.recovered',
  'alert.resolved',
  'job.finished',
  'key.pending',
  'key.denied',
  'release.pushed',
  'ship.finished',
] as const
export type EventType = (typeof EVENT_TYPES)[number]
