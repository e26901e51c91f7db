/** What an admin or the operator does about mail: see each address, ask one again, or lift a suppression. */

import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { requireMail, suppressed } from '../mail/send.ts'
import { type Suppression, suppressionKey } from '../mail/suppression.ts'
import { mutateWith } from '../occurrences/record.ts'
import { partitionKey, shardsOf } from '../platform/layout.ts'
import type { Page } from '../platform/table.ts'
import { queueTask } from '../platform/tasks.ts'
import { DAY, iso, MINUTE } from '../time.ts'
import { contactsOf, isStillNamed } from './audience.ts'
import { type Recipient, recipientKey, woken } from './recipient.ts'
import type { RecipientView } from './schemas.ts'

const REPEAT = 5 * MINUTE

function viewOf(recipient: Recipient, suppression: Suppression | undefined): RecipientView {
  const { address, status, since, due, problem = null, deliveries } = recipient
  return {
    address,
    status: suppression && status !== 'unsubscribed' ? suppression.reason : status,
    since: iso(suppression && status !== 'unsubscribed' ? suppression.at : since),
    nextAttemptAt: iso(due?.at),
    problem,
    deliveries: deliveries.map((each) => ({ ...each, at: iso(each.at) })),
  }
}

export async function listRecipients(
  deps: Deps,
  { tenant }: Caller,
  range: { after?: string | undefined; limit: number },
): Promise<Page<RecipientView>> {
  const { items, next } = await deps.table.page(partitionKey(tenant.id, 'recipients'), range)
  const suppressions = await deps.table.getMany(items.map(({ address }) => suppressionKey(address)))
  return { items: items.map((each, at) => viewOf(each, suppressions[at])), next }
}

async function readRecipient(
  deps: Deps,
  tenant: string,
  address: string,
): Promise<[Recipient, Suppression | undefined]> {
  const [recipient, suppression] = await deps.table.getMany([recipientKey(tenant, address), suppressionKey(address)])
  if (recipient) return [recipient, suppression]
  requireMail(deps)
  throw notNamed(address)
}

const notNamed = (address: string): MotherError =>
  new MotherError(
    404,
    'address_unknown',
    `${address} is no accepted minion's contact, and no member's who wants alerts; see \`mother mail list\``,
  )

export async function getRecipient(deps: Deps, { tenant }: Caller, address: string): Promise<RecipientView> {
  return viewOf(...(await readRecipient(deps, tenant.id, address)))
}

function refuseAsking({ address, status, since }: Recipient, now: number): void {
  const reason = {
    new: undefined,
    asked: now - since < DAY ? `was asked less than a day ago; ask again after ${iso(since + DAY)}` : undefined,
    confirmed: 'has confirmed already',
    unsubscribed: 'has unsubscribed; only its owner can undo that, by the link in any mail',
  }[status]
  if (reason) throw new MotherError(409, 'not_to_be_asked', `${address} ${reason}`)
}

/** Sends the question again, for when it was lost. An address that has answered is not asked. */
export async function askAgain(deps: Deps, caller: Caller, address: string): Promise<RecipientView> {
  const { tenant } = caller
  const [recipient, suppression] = await readRecipient(deps, tenant.id, address)
  requireMail(deps)
  if (suppression) throw suppressed(address, suppression.reason)
  const minions = await deps.table.all(shardsOf(tenant.id, 'minions'))
  const namedBy = minions.find((minion) => contactsOf(minion).includes(address))?.id
  if (!(await isStillNamed(deps, tenant, { ...recipient, namedBy }))) throw notNamed(address)
  const stored = await mutateWith(deps, recipient, (fresh, tell) => {
    if (!fresh) throw notNamed(address)
    // This is a repeat of a request whose answer was lost, or a second admin's.
    if (deps.now() - (fresh.askedAgainAt ?? 0) < REPEAT) return undefined
    refuseAsking(fresh, deps.now())
    tell({ type: 'mail.ask', by: caller, subject: address })
    return woken({ ...fresh, status: 'new', since: deps.now(), askedAgainAt: deps.now(), namedBy }, deps.now())
  })
  await queueTask(deps, stored)
  return viewOf(stored ?? recipient, undefined)
}

/** What the address has missed is sent with its next alert, or within a day. */
export async function unblock(deps: Deps, address: string): Promise<void> {
  const suppression = await deps.table.get(suppressionKey(address))
  if (!suppression)
    throw new MotherError(404, 'not_suppressed', `mail to ${address} is not blocked; check its spelling`)
  await deps.table.remove(suppression)
}
