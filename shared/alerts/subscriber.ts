import { getCategory } from '../categories/categories.ts'
import { ALERT_FIELDS } from '../categories/schemas.ts'
import type { Deps } from '../deps.ts'
import { isMinion } from '../minions/routes/route.ts'
import type { Recorded } from '../occurrences/catalogue.ts'
import type { Consequence, Subscriber } from '../occurrences/subscriber.ts'
import { autoFixRound } from './auto-fix-request.ts'
import { afterReport } from './automation.ts'
import { GATEWAY_GRACE } from './gateway-away.ts'
import { newReview } from './review-request.ts'
import type { Kind } from './schemas.ts'
import { endsSilence } from './staleness.ts'
import { newLook, watchKey } from './watch.ts'

const OF_HIGHSTATES: Kind[] = ['minion.unconfigured', 'minion.drifted', 'minion.failing']

/** Has a minion's alerts, or those of many, evaluated again when something that they depend on has changed. */
export const alertSubscriber: Subscriber = async (deps, occurrence) => {
  const tenant = occurrence.tenant.id
  switch (occurrence.type) {
    case 'minion.set':
      return [newLook(deps, tenant, occurrence.subject)]
    case 'minion.changed':
    case 'minion.checks':
      return [newLook(deps, tenant, occurrence.minionId)]
    case 'minion.packages':
      return [newLook(deps, tenant, occurrence.minionId, { reassess: true })]
    case 'minion.contact':
      return afterContact(deps, occurrence)
    case 'minion.presence':
      return isMinion(occurrence.minion) ? [] : [newLook(deps, tenant, occurrence.minion.id)]
    case 'minion.highstate':
      return afterHighstate(deps, occurrence)
    case 'trouble.found':
    case 'trouble.ended':
      return [afterReport(deps, occurrence)]
    case 'advisories.changed':
      return [newReview(deps, tenant, { registry: occurrence.registry })]
    case 'alert-rule.set':
    case 'alert-rule.delete':
      return [newReview(deps, tenant)]
    case 'category.create':
    case 'category.update': {
      const { subject, detail } = occurrence
      const retuned = detail.was && Object.keys(detail).some((field) => field in ALERT_FIELDS)
      return [
        ...(retuned ? [newReview(deps, tenant, { category: subject })] : []),
        ...(detail.autoFix ? [autoFixRound(deps, tenant, subject, { endsRest: true })] : []),
      ]
    }
    case 'alert.changed': {
      const { category, detail } = occurrence.alert
      if (!category || !detail.fixable || occurrence.change === 'resolved') return []
      return (await getCategory(deps, tenant, category)).autoFix ? [autoFixRound(deps, tenant, category)] : []
    }
    default:
      return []
  }
}

/** Most contacts change nothing. A new `checkIn` means a new threshold, by which the minion may be stale already. */
function afterContact(deps: Deps, contact: Extract<Recorded, { type: 'minion.contact' }>): Consequence[] {
  const { tenant, minion, before, checkIn, at } = contact
  const retimed = checkIn !== undefined && (before?.checkIn ?? checkIn) !== checkIn
  // A sync that gives `checkIn` has changed how the gateway is reached.
  const gatewayChanged = !isMinion(minion) && (checkIn !== undefined || at - (before?.lastSeen ?? 0) > GATEWAY_GRACE)
  if (!retimed && !gatewayChanged && !endsSilence(before, minion.enrolledAt, at)) return []
  return [newLook(deps, tenant.id, minion.id, { contactAt: at })]
}

/** A good highstate costs one read, unless it ends an alert or an evaluation is under way. */
async function afterHighstate(
  deps: Deps,
  { tenant, minionId, good }: Extract<Recorded, { type: 'minion.highstate' }>,
): Promise<Consequence[]> {
  const watch = good ? await deps.table.get(watchKey(tenant.id, minionId)) : undefined
  const resting = (watch?.due?.at ?? 0) > deps.now()
  const endsAlert = watch?.alerts.some(({ kind }) => OF_HIGHSTATES.includes(kind))
  return !resting || endsAlert ? [newLook(deps, tenant.id, minionId)] : []
}
