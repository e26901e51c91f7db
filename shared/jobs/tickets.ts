/**
 * A ticket is an inbox entry that travels in the ring, sealed, and comes back in the minion's sync. That spares a wide
 * job two writes for each target. It holds nothing secret, and losing it loses nothing: the job's task writes an inbox
 * entry for each target that is still pending.
 */
import type { Deps } from '../deps.ts'
import type { MinionCaller } from '../minions/minion.ts'
import { seal, unseal } from '../platform/seal.ts'
import { type InboxEntry, inboxKey, type Job } from './job.ts'
import { unstash } from './stash.ts'

/** A sync answers all of its tickets, so their number and their orders must be small. */
export const MAX_TICKETS = 20
const MAX_ORDER_CHARACTERS = 16_000

type Ticket = [
  tenant: string,
  minion: string,
  jid: string,
  claimBy: number,
  category: string | null,
  enrolment: string | undefined,
  orderBlob: string,
  runExpiresAt: number,
  defersEvent: boolean,
]

/** A job that may be claimed long after it was sent needs its inbox entries. */
export async function takesTickets(deps: Deps, { tenant, order, queueFor, rollout }: Job): Promise<boolean> {
  if (!order || !('blob' in order) || queueFor || rollout) return false
  return JSON.stringify(await unstash(deps, tenant, order)).length <= MAX_ORDER_CHARACTERS
}

export function ticketFor(deps: Deps, tenant: string, minion: string, entry: InboxEntry): Promise<string> {
  const { jid, claimBy, category, enrolment, order, runExpiresAt, defersEvent } = entry
  if (!('blob' in order)) throw new Error("a ticket may not hold a job's arguments")
  const ticket: Ticket = [tenant, minion, jid, claimBy, category, enrolment, order.blob, runExpiresAt, !!defersEvent]
  // It outlasts `claimBy`, so that a late claim is answered as one from the inbox is.
  return seal(deps, 'ticket', ticket, entry.expiresAt ?? claimBy)
}

/** Passes over a ticket that was altered, has expired or is another minion's. */
export async function openTickets(deps: Deps, caller: MinionCaller, texts: string[]): Promise<InboxEntry[]> {
  const opened = await Promise.all(texts.map((text) => unseal<Ticket>(deps, 'ticket', text)))
  return opened.flatMap((ticket) => {
    if (ticket?.[0] !== caller.tenant.id || ticket[1] !== caller.minion.id) return []
    const [tenant, minion, jid, claimBy, category, enrolment, blob, runExpiresAt, defers] = ticket
    const entry = { jid, claimBy, category, enrolment: enrolment ?? undefined, order: { blob }, runExpiresAt }
    const marks = { deferred: false, byTicket: true as const, defersEvent: defers || undefined }
    return [{ ...inboxKey(tenant, minion, jid), ...entry, ...marks }]
  })
}
