import { alertEventType } from '../events/salt-event.ts'
import { sha256 } from '../hash.ts'
import type { Recorded } from '../occurrences/catalogue.ts'
import type { Subscriber } from '../occurrences/subscriber.ts'
import { itemKey } from '../platform/layout.ts'
import { DAY } from '../time.ts'
import type { Notice } from './delivery.ts'
import type { EventType } from './event-types.ts'
import { listWebhooks, wants } from './webhooks.ts'

/** Leaves one notice for all the webhooks that want to hear of the occurrence. Its task makes their deliveries. */
export const webhookSubscriber: Subscriber = async (deps, occurrence) => {
  const message = messageOf(occurrence)
  if (!message) return []
  const { type, data, id = occurrence.id } = message
  const tenant = occurrence.tenant.id
  const webhooks = (await listWebhooks(deps, tenant)).filter((each) => wants(each, type)).map((each) => each.id)
  if (webhooks.length === 0) return []
  const at = deps.now()
  const key = itemKey(tenant, 'notices', sha256(`${type}\n${id}`).slice(0, 32))
  const notice: Notice = { ...key, type, at, data, webhooks, due: { task: 'notice', at }, expiresAt: at + 7 * DAY }
  return [{ create: notice }]
}

/** Messages of one type and `id` are told once in a week. */
function messageOf(occurrence: Recorded): { type: EventType; data: Notice['data']; id?: string } | undefined {
  switch (occurrence.type) {
    case 'alert.changed': {
      const { alert, change, added } = occurrence
      return { type: alertEventType(occurrence), data: { ...alert, change, added } }
    }
    case 'job.finished':
      return { type: 'job.finished', data: occurrence.job }
    case 'key.enrol':
    case 'key.accept':
    case 'gateway.front':
    case 'key.deny': {
      const { id, contact = null, category = null, fingerprint, thing } = occurrence.minion
      const data = { minion: id, contact, category, fingerprint }
      if (occurrence.type === 'key.deny') return { type: 'key.denied', data, id: `${id} ${fingerprint}` }
      if (occurrence.type === 'gateway.front' && !occurrence.isNew) return undefined
      const isPending = occurrence.type === 'key.enrol' && occurrence.detail.status === 'pending'
      return isPending ? { type: 'key.pending', data, id: thing } : { type: 'minion.enrolled', data }
    }
    case 'release.push':
    case 'release.promote':
    case 'release.rollback': {
      const how = occurrence.type.slice('release.'.length)
      return { type: 'release.pushed', data: { ...occurrence.detail, how, by: occurrence.by.key.name } }
    }
    case 'ship.finish':
      return {
        type: 'ship.finished',
        data: { id: occurrence.subject, ...occurrence.detail, by: occurrence.by.key.name },
      }
    default:
      return undefined
  }
}
