import { watchKey } from '../alerts/watch.ts'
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

type ContactChange = { contact?: string | null; was: { contact: string | null } }

/** Has each new address asked, and leaves a notice of each change in an alert that concerns somebody. */
export const mailSubscriber: Subscriber = (deps, occurrence) => {
  if (occurrence.type === 'alert.changed') return afterAlert(deps, occurrence)
  if (!deps.mail) return []
  const tenant = occurrence.tenant.id
  switch (occurrence.type) {
    case 'key.enrol':
    case 'key.accept':
    case 'gateway.front': {
      const { id, contact, status } = occurrence.minion
      return status === 'accepted' ? toAsk(deps, tenant, addressesIn(contact), id) : []
    }
    case 'minion.set':
      return afterContact(deps, occurrence, occurrence.subject, occurrence.detail as ContactChange)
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

/** A new contact may have confirmed long ago, for another server, and is told what is open on this one. */
async function afterContact(
  deps: Deps,
  occurrence: Recorded,
  minion: string,
  { contact, was }: ContactChange,
): Promise<Consequence[]> {
  const tenant = occurrence.tenant.id
  const added = addressesIn(contact).filter((address) => !addressesIn(was.contact).includes(address))
  const watch = added.length ? await deps.table.get(watchKey(tenant, minion)) : undefined
  const alerts = watch?.alerts.map(({ id }) => id) ?? []
  return [
    ...toAsk(deps, tenant, addressesIn(contact), minion),
    ...(alerts.length ? await notify(deps, occurrence, minion, added, { alerts, change: 'opened' }) : []),
  ]
}

/**
 * A member who has confirmed before is told what is open. One who has unsubscribed is asked anew only if it is they
 * themselves who want alerts again.
 */
function afterWish(deps: Deps, tenant: string, address: string, by: string): Consequence {
  return {
    update: recipientKey(tenant, address),
    change(known: Recipient | undefined) {
      if (!known) return newRecipient(deps, tenant, address, undefined)
      if (known.status === 'confirmed') return woken({ ...known, behindSince: deps.now() }, deps.now())
      const isAsked = known.status === 'unsubscribed' && by === address
      return isAsked ? woken({ ...known, status: 'new', since: deps.now() }, deps.now()) : undefined
    },
  }
}

async function afterAlert(
  deps: Deps,
  occurrence: Extract<Recorded, { type: 'alert.changed' }>,
): Promise<Consequence[]> {
  const { tenant, alert, change, added } = occurrence
  const members = membersFor(await membersWhoAsk(deps, tenant.id), alert.category)
  const addresses = [...new Set([...addressesIn(alert.contact), ...members])]
  return notify(deps, occurrence, alert.minion, addresses, { alerts: [alert.id], change, added })
}

async function notify(
  deps: Deps,
  { tenant, id }: Recorded,
  minion: string,
  named: string[],
  news: MailNotice['news'],
): Promise<Consequence[]> {
  // While mail is off, news is kept only for those who confirmed while it was on.
  const known = deps.mail ? [] : await deps.table.getMany(named.map((address) => recipientKey(tenant.id, address)))
  const addresses = named.filter((_, at) => deps.mail || known[at]?.status === 'confirmed')
  if (addresses.length === 0) return []
  const at = deps.now()
  const notice: MailNotice = {
    ...itemKey(tenant.id, 'mailNotices', sha256(id).slice(0, 32)),
    news,
    minion,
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
