import type { MinionBrief, Occurrence } from '../occurrences/catalogue.ts'
import type { NewEvent } from './feed.ts'

type Returned = Extract<Occurrence, { type: 'job.returned' }>
type AlertChange = Extract<Occurrence, { type: 'alert.changed' }>

/** The name of a change in an alert's life, for webhooks and the feed alike. */
export function alertEventType({ alert, change, recovered }: AlertChange) {
  return recovered ? 'minion.recovered' : change === 'resolved' ? 'alert.resolved' : alert.kind
}

/** The event that a master's bus would carry for this occurrence, or Mother's own for an alert or a release. Most have none. */
export function saltEventOf(occurrence: Occurrence): NewEvent | undefined {
  switch (occurrence.type) {
    case 'event.sent':
      return occurrence.event
    case 'job.run': {
      const { subject, load, categories, fun } = occurrence
      return { tag: `salt/job/${subject}/new`, data: load, categories, fun }
    }
    case 'job.returned':
      return returnEvent(occurrence.minion, occurrence.run)
    case 'key.enrol':
      return keyEvent('auth', occurrence.minion, occurrence.detail.status === 'pending' ? 'pend' : 'accept')
    case 'key.deny':
      return keyEvent('auth', occurrence.minion, 'denied')
    case 'key.accept':
      return keyEvent('key', occurrence.minion, 'accept')
    case 'key.reject':
      return keyEvent('key', occurrence.minion, 'reject')
    case 'key.delete':
      return keyEvent('key', occurrence.minion, 'delete')
    case 'gateway.front':
      return occurrence.isNew ? keyEvent('auth', occurrence.minion, 'accept') : undefined
    case 'gateway.drop':
      return occurrence.detail.removed ? keyEvent('key', occurrence.minion, 'delete') : undefined
    case 'minion.started':
      return about(occurrence.minion, `salt/minion/${occurrence.minion.id}/start`, { id: occurrence.minion.id })
    case 'minion.presence': {
      const { minion, connected } = occurrence
      const data = connected ? { new: [minion.id], lost: [] } : { new: [], lost: [minion.id] }
      return about(minion, 'salt/presence/change', data)
    }
    case 'alert.changed': {
      const { id, minion, kind, summary, category } = occurrence.alert
      const data = { id: minion, alert: id, kind, change: occurrence.change, summary }
      return { tag: `mother/alert/${minion}/${alertEventType(occurrence)}`, data, categories: [category] }
    }
    case 'release.push':
    case 'release.promote':
    case 'release.rollback': {
      const { type, detail, by } = occurrence
      const tag = `mother/release/${detail.environment}/${type.slice('release.'.length)}`
      return { tag, data: { ...detail, by: by.key.name }, categories: [null] }
    }
    case 'ship.finish': {
      const { subject: id, detail, by } = occurrence
      return {
        tag: `mother/ship/${detail.environment}/finish`,
        data: { id, ...detail, by: by.key.name },
        categories: [null],
      }
    }
    default:
      return undefined
  }
}

/** The returned value may be a secret, so the event only says where to read it. */
export function returnEvent(minion: Pick<MinionBrief, 'id' | 'category'>, run: Returned['run']): NewEvent {
  return { ...about(minion, `salt/job/${run.jid}/ret/${minion.id}`, { id: minion.id, ...run }), fun: run.fun }
}

function about({ category }: Pick<MinionBrief, 'category'>, tag: string, data: NewEvent['data']): NewEvent {
  return { tag, data, categories: [category ?? null] }
}

function keyEvent(topic: 'auth' | 'key', minion: MinionBrief, act: string): NewEvent {
  return about(minion, `salt/${topic}`, { id: minion.id, result: act !== 'denied', act })
}
