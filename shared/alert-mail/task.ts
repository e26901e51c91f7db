/** A recipient's turn: it sends one mail at most, and says when the next turn may be. */

import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { chargeMail } from '../mail/rates.ts'
import { handOver } from '../mail/send.ts'
import { suppressionKey } from '../mail/suppression.ts'
import { itemsUnder, ownerOf } from '../platform/layout.ts'
import type { MailMessage } from '../platform/ports.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { exists, getTenant, type Tenant } from '../tenants/tenant.ts'
import { DAY, HOUR, MINUTE, SECOND } from '../time.ts'
import { retryAt } from '../webhooks/back-off.ts'
import { isStillNamed } from './audience.ts'
import { alertMail, question } from './compose.ts'
import { envelopeFor } from './consent.ts'
import { gather } from './gather.ts'
import { GATHER, type MailDelivery, type Recipient } from './recipient.ts'

/** Longer than a worker lives, so that two turns never overlap. */
export const TURN = 3 * MINUTE
/** The pause after a mail. It is longer for an address that has had many in the last day. */
const PAUSE = { usual: 10 * MINUTE, long: HOUR, longAfter: 10 }
const DELIVERIES_KEPT = 20

/** What came of a turn. */
interface Turn {
  /** `done`: sent, or nothing to send. `waits`: to be tried again. `dropped`: given up. */
  end: 'done' | 'waits' | 'dropped'
  delivery?: MailDelivery
  problem?: string | undefined
  notBefore?: number | undefined
  /** News is left for another turn. */
  more?: boolean
}

export const recipientTask: Task<Recipient> = async (deps, found) => {
  const tenant = await getTenant(deps, ownerOf(found))
  if (!exists(tenant)) return void (await deps.table.remove(found))
  if (!deps.mail || tenant.status !== 'active') {
    // Its news may expire before mail can be sent again, so it is then told all that is open.
    const behindSince = found.status === 'confirmed' ? (found.behindSince ?? deps.now()) : undefined
    const due = { task: 'recipient' as const, at: deps.now() + HOUR }
    return void (await deps.table.replace({ ...found, behindSince, due }))
  }
  if (found.status === 'new' && found.deliveries.length === 0 && !(await isStillNamed(deps, tenant, found))) {
    return void (await deps.table.remove(found))
  }

  const at = deps.now() + TURN
  const due = { task: 'recipient' as const, at }
  const recipient = await deps.table.replace<Recipient>({ ...found, expectsNews: undefined, notBefore: at, due })
  if (!recipient) return
  const turn = await takeTurn(deps, tenant, recipient)
  await queueTask(deps, await deps.table.mutate(recipient, (fresh) => fresh && afterTurn(deps, fresh, recipient, turn)))
}

async function takeTurn(deps: Deps, tenant: Tenant, recipient: Recipient): Promise<Turn> {
  const { address, status } = recipient
  const isSuppressed = await deps.table.get(suppressionKey(address))
  if (status === 'new' && !isSuppressed) {
    if (!(await isStillNamed(deps, tenant, recipient))) return { end: 'dropped' }
    return attempt(deps, recipient, 'question', question(await envelopeFor(deps, tenant, address)))
  }
  if (status !== 'confirmed' || isSuppressed) {
    const { pk, prefix } = itemsUnder(tenant.id, 'mailNews', address, 'news')
    await deps.table.deleteMany(await deps.table.all(pk, { prefix }))
    return { end: 'dropped' }
  }

  const gathered = await gather(deps, tenant, recipient)
  const turn: Turn = gathered.told.length
    ? await attempt(deps, recipient, gathered.kind, alertMail(await envelopeFor(deps, tenant, address), gathered))
    : { end: 'done' }
  if (turn.end !== 'waits') await deps.table.deleteMany(gathered.used)
  return { ...turn, more: gathered.more }
}

async function attempt(
  deps: Deps,
  recipient: Recipient,
  kind: MailDelivery['kind'],
  message: MailMessage,
): Promise<Turn> {
  const at = deps.now()
  try {
    // A retry was counted with its first attempt.
    if (recipient.failures === 0) {
      await chargeMail(deps, kind === 'question' ? 'questions' : 'alerts', message.to, ownerOf(recipient))
    }
  } catch (error) {
    if (!(error instanceof MotherError && error.code === 'mail_rate')) throw error
    const [rule] = error.message.split(';')
    return { end: 'waits', problem: rule, notBefore: at + Number(error.extra.retryAfter) * SECOND }
  }

  const { status, error = null } = { error: undefined, ...(await handOver(deps, message)) }
  const delivery = { at, kind, subject: message.subject, status, error }
  if (!error)
    return { end: 'done', delivery, notBefore: kind === 'question' ? undefined : at + pauseFor(recipient, at) }
  const notBefore = status === 'failed' ? retryAt(recipient.failures, deps.now()) : undefined
  return { end: notBefore ? 'waits' : 'dropped', delivery, problem: error, notBefore }
}

function pauseFor({ deliveries }: Recipient, now: number): number {
  const today = deliveries.filter(({ at, status }) => status === 'sent' && now - at < DAY)
  return today.length >= PAUSE.longAfter ? PAUSE.long : PAUSE.usual
}

/** `fresh` differs from `began` by what happened during the turn: more news, or an answer from the address. */
function afterTurn(deps: Deps, fresh: Recipient, began: Recipient, turn: Turn): Recipient {
  const { end, delivery, problem, notBefore, more } = turn
  const now = deps.now()
  const next: Recipient = { ...fresh, problem, notBefore, due: undefined }
  if (delivery) next.deliveries = [delivery, ...fresh.deliveries].slice(0, DELIVERIES_KEPT)
  next.failures = end === 'waits' ? fresh.failures + (delivery ? 1 : 0) : 0
  if (end === 'done' && fresh.status === 'new' && delivery?.kind === 'question')
    Object.assign(next, { status: 'asked', since: now })
  if (end === 'done' && fresh.behindSince === began.behindSince) next.behindSince = undefined
  if (end === 'dropped' && fresh.status === 'confirmed') next.behindSince ??= now
  if (end === 'waits' || more || fresh.expectsNews) next.due = { task: 'recipient', at: notBefore ?? now + GATHER }
  return next
}
