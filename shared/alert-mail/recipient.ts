import type { Deps } from '../deps.ts'
import type { Item, ItemKey, Key } from '../platform/items.ts'
import { itemKey, ownerOf } from '../platform/layout.ts'
import { queueTask } from '../platform/tasks.ts'
import { DAY, MINUTE } from '../time.ts'
import type { MailDeliveryView } from './schemas.ts'

export interface MailDelivery extends Omit<MailDeliveryView, 'at'> {
  at: number
}

/** What one tenant knows of one address. Its task is the only sender of that address's questions, alerts and digests. */
export interface Recipient extends Item {
  address: string
  status: 'new' | 'asked' | 'confirmed' | 'unsubscribed'
  since: number
  /** A minion whose contact it is. It is not asked once neither that minion nor a member has it. */
  namedBy?: string | undefined
  /** When an admin last had the question sent again. */
  askedAgainAt?: number | undefined
  /** Since when it has been owed all its open alerts: it has confirmed, or mail to it was given up. */
  behindSince?: number | undefined
  /** Its task is due and has yet to read the news, so more news need not write this item. */
  expectsNews?: true | undefined
  /** The end of a turn that is under way, of the pause after a mail, or of the wait after a failure. */
  notBefore?: number | undefined
  /** The failed attempts in a row. */
  failures: number
  problem?: string | undefined
  deliveries: MailDelivery[]
}

/** Something that a recipient has yet to be told. It names alerts, which are read as they stand when it is sent. */
export interface News extends Item {
  alerts: string[]
  change: 'opened' | 'updated' | 'reminder' | 'resolved' | 'digest'
  /** The advisories that an update has added. */
  added?: string[] | undefined
}

/** Alerts that open within this time of the first are one message. */
export const GATHER = MINUTE
export const NEWS_KEPT = 7 * DAY

export const recipientKey = (tenant: string, address: string): Key<Recipient> => itemKey(tenant, 'recipients', address)

/** Recognises a recipient's task, which spends most of its time waiting for a mail server. */
export const isRecipientKey = ({ pk }: ItemKey): boolean => pk.includes('#recipients#')

/** An address that is due to be asked. */
export function newRecipient(deps: Deps, tenant: string, address: string, namedBy: string | undefined): Recipient {
  const at = deps.now()
  const due = { task: 'recipient' as const, at }
  return {
    ...recipientKey(tenant, address),
    address,
    status: 'new',
    since: at,
    namedBy,
    failures: 0,
    deliveries: [],
    due,
  }
}

/** The recipient with its task due at `at`, or as soon afterwards as its last turn allows. */
export function woken(recipient: Recipient, at: number): Recipient {
  const time = Math.max(recipient.notBefore ?? 0, Math.min(recipient.due?.at ?? at, at))
  return { ...recipient, expectsNews: true, due: { task: 'recipient', at: time } }
}

/**
 * Leaves news for a recipient. The news is stored first, and the task clears `expectsNews` before it reads, so news is
 * either read in that turn or causes another:
 *
 *   task   ──────────── clears `expectsNews` ── reads the news ── sends ─────────── finds it set, and stays due
 *   news   ──────────────────────────────────────────────── is stored ── sets it
 */
export async function addNews(
  deps: Deps,
  to: Recipient,
  id: string,
  news: Omit<News, keyof Item>,
  wait = GATHER,
): Promise<void> {
  const key = itemKey(ownerOf(to), 'mailNews', to.address, 'news', id)
  await deps.table.put<News>({ ...key, ...news, expiresAt: deps.now() + NEWS_KEPT })
  let changed = false
  const stored = await deps.table.mutate(to, (fresh) => {
    changed = fresh !== undefined && !fresh.expectsNews
    return fresh && changed ? woken(fresh, deps.now() + wait) : undefined
  })
  if (changed) await queueTask(deps, stored)
}
