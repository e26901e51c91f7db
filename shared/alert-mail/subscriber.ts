import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { sha256 } from '../hash.ts'
import type { Recorded } from '../occurrences/catalogue.ts'
import type { Consequence, Subscriber } from '../occurrences/subscriber.ts'
import type { Item } from '../platform/items.ts'
import { itemKey, ownerOf } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { membersFor, membersWhoAsk } from './audience.ts'
import { addressesIn } from './contact.ts'
import { addNews, NEWS_KEPT, type News, newRecipient, type Recipient, recipientKey, woken } from './recipient.ts'

/** A change in an alert, and the addresses that it concerns. */
export interface MailNotice extends Item {
  news: Omit<News, keyof Item>
  minion: string
  addresses: string[]
}

/** Has each new address asked, and leaves a notice of each change in an alert that concerns somebody. */
export const mailSubscriber: Subscriber = (deps, occurrence) => {
  if (!deps.mail) return []
  const tenant = occurrence.tenant.id
  switch (occurrence.type) {
    case 'alert.changed':
      return noticeOf(deps, occurrence)
    case 'key.enrol':
    case 'key.accept':
    case 'gateway.front': {
      const { id, contact, status } = occurrence.minion
      return status === 'accepted' ? toAsk(deps, tenant, addressesIn(contact), id) : []
    }
    case 'minion.set': {
      const { contact } = occurrence.detail as { contact?: string | null }
      return toAsk(deps, tenant, addressesIn(contact), occurrence.subject)
    }
    case 'member.invite':
    case 'member.set':
      return occurrence.detail.alerts ? [afterWish(deps, tenant, occurrence.subject, occurrence.by.key.name)] : []
    default:
      return []
  }
}

function toAsk(deps: Deps, tenant: string, addresses: string[], namedBy?: string): Consequence[] {
  return addresses.map((address) => ({
    update: recipientKey(tenant, address),
    change: (known: Recipient | undefined) => (known ? undefined : newRecipient(deps, tenant, address, namedBy)),
  }))
}

/** A member who has unsubscribed is asked anew only if it is they themselves who want alerts again. */
function afterWish(deps: Deps, tenant: string, address: string, by: string): Consequence {
  return {
    update: recipientKey(tenant, address),
    change(known: Recipient | undefined) {
      if (!known) return newRecipient(deps, tenant, address, undefined)
      const isAsked = known.status === 'unsubscribed' && by === address
      return isAsked ? woken({ ...known, status: 'new', since: deps.now() }, deps.now()) : undefined
    },
  }
}

async function noticeOf(deps: Deps, occurrence: Extract<Recorded, { type: 'alert.changed' }>): Promise<Consequence[]> {
  const { tenant, id, alert, change, added } = occurrence
  const members = membersFor(await membersWhoAsk(deps, tenant.id), alert.category)
  const addresses = [...new Set([...addressesIn(alert.contact), ...members])]
  if (addresses.length === 0) return []
  const at = deps.now()
  const notice: MailNotice = {
    ...itemKey(tenant.id, 'mailNotices', sha256(id).slice(0, 32)),
    news: { alerts: [alert.id], change, added },
    minion: alert.minion,
    addresses,
    due: { task: 'mail-notice', at },
    expiresAt: at + NEWS_KEPT,
  }
  return [{ create: notice }]
}

/** An address that has not confirmed gets no news. If it confirms later, it is told of all that is open then. */
export const mailNoticeTask: Task<MailNotice> = async (deps, notice) => {
  const tenant = ownerOf(notice)
  await inParallel(notice.addresses, async (address) => {
    const recipient = await deps.table.get(recipientKey(tenant, address))
    if (!recipient) await queueTask(deps, await deps.table.create(newRecipient(deps, tenant, address, notice.minion)))
    else if (recipient.status === 'confirmed') await addNews(deps, recipient, notice.sk, notice.news)
  })
  // The notice stays, so that recording the same occurrence again sends nothing.
  await deps.table.replace({ ...notice, due: undefined })
}
