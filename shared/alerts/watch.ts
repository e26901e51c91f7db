import type { Os } from '../advisories/distributions.ts'
import type { Deps } from '../deps.ts'
import type { Update } from '../occurrences/subscriber.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import type { Severity } from '../severity.ts'
import { SECOND } from '../time.ts'
import type { AlertDetail, Kind } from './schemas.ts'

/** Something that is wrong with a minion. */
export interface Trouble {
  severity: Severity
  summary: string
  detail: AlertDetail
}

export interface Alert extends Trouble {
  id: string
  kind: Kind
  minion: string
  contact: string | null
  category: string | null
  openedAt: number
  toldAt: number
  reminders: number
  handled?: { as: 'acknowledged' | 'snoozed' | 'muted'; by: string; until?: number } | undefined
  resolved?: { at: number; how: string; recovered?: boolean | undefined }
  /** Counts its changes, so that a late copy never overwrites a newer one. */
  revision: number
}

export interface WatchedAlert extends Alert {
  /** Short hashes of the advisories that have been announced, by which a new one is recognised. */
  marks?: string | undefined
  /** The list of alerts has yet to get this revision. */
  unlisted?: boolean | undefined
  /** What webhooks have yet to be told. */
  untold?: { id: string; change: 'opened' | 'updated' | 'reminder' | 'resolved'; added?: string[] } | undefined
}

/**
 * A minion's unresolved alerts. Each change in their lives is one conditional write of this item, which also records
 * what is yet to be told; so none is lost, or opened twice. It is due when something could next change by the clock.
 */
export interface Watch extends Item {
  /** When the minion began to be watched. Silence before then opens no alert. */
  since: number
  alerts: WatchedAlert[]
  /** Who muted each kind. It outlasts the alert. */
  muted?: Partial<Record<Kind, string>>
  mutedAt?: Partial<Record<Kind, number>>
  /** The time of a contact that ended a silence, which the minion's `Seen` may not show yet. */
  contactAt?: number | undefined
  /** Keeps what the grains and packages showed, so that a check for silence need not read them. */
  assessed?:
    | { at: number; of: string; os: Os; rebootRequired: boolean; digest: string; ecosystems?: string[] | undefined }
    | undefined
  reassess?: boolean | undefined
  /** For a schedule or a reactor: what it last reported of each kind, and the category whose keys may see that. */
  reported?: Partial<Record<Kind, Trouble | { resolution: string }>>
  category?: string | undefined
}

export const watchKey = (tenant: string, id: string): Key<Watch> => itemKey(tenant, 'watches', id)

/** Changes that come together, as a new minion's do, share one evaluation. */
const GATHER = SECOND

/**
 * Makes the watch due. It always writes, so that an evaluation which read the old facts cannot be stored:
 *
 *   worker    reads the facts ─────────────────────────── is refused the write ── evaluates again
 *   request   ─────────────── changes a fact, and writes the watch
 */
export function newLook(
  deps: Deps,
  tenant: string,
  id: string,
  news: Pick<Watch, 'contactAt' | 'reassess'> = {},
): Update<Watch> {
  const key = watchKey(tenant, id)
  const at = deps.now() + GATHER
  return {
    update: key,
    change: (before) => ({
      ...(before ?? { ...key, since: deps.now(), alerts: [] }),
      ...news,
      due: { task: 'watch', at: Math.min(before?.due?.at ?? at, at) },
    }),
  }
}
