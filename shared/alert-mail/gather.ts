/** Decides what a recipient's next mail tells. */

import { alertView, idOf, readAlerts, unresolvedAlerts } from '../alerts/list.ts'
import type { AlertView } from '../alerts/schemas.ts'
import type { Deps } from '../deps.ts'
import { itemsUnder } from '../platform/layout.ts'
import { rank } from '../severity.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { alertsFor, likelyFor } from './audience.ts'
import type { News, Recipient } from './recipient.ts'

/** One change of an alert, as a mail tells it. */
export interface Told {
  alert: AlertView
  change: News['change']
  added: string[]
}

export interface Gathered {
  kind: 'alerts' | 'digest'
  /** Worst first. */
  told: Told[]
  /** The news that this mail uses up, and whether any is left. */
  used: News[]
  more: boolean
}

/** Further news waits for the next mail. */
const NEWS_IN_A_MAIL = 1000

/** Nothing is told of an alert that opened and ended between two mails, or that somebody has silenced since. */
function changeToTell({ status }: AlertView, changes: News['change'][]): News['change'] | undefined {
  if (status === 'resolved') return changes.includes('resolved') && !changes.includes('opened') ? 'resolved' : undefined
  if (status === 'muted' || status === 'snoozed') return undefined
  const wanted: News['change'][] = ['digest', 'opened', 'updated', ...(status === 'open' ? ['reminder' as const] : [])]
  return wanted.find((change) => changes.includes(change))
}

async function backlog(deps: Deps, tenant: Tenant, address: string): Promise<Pick<News, 'alerts' | 'change'>> {
  const found = await likelyFor(deps, tenant, address, await unresolvedAlerts(deps, tenant.id))
  return { change: 'opened', alerts: found.map(idOf) }
}

/** Alerts go first, and a digest that waits with them has the next mail. */
export async function gather(deps: Deps, tenant: Tenant, { address, behindSince }: Recipient): Promise<Gathered> {
  const { pk, prefix } = itemsUnder(tenant.id, 'mailNews', address, 'news')
  const { items, next } = await deps.table.page(pk, { prefix, limit: NEWS_IN_A_MAIL })
  const changes = items.filter(({ change }) => change !== 'digest')
  const kind = changes.length || behindSince ? 'alerts' : 'digest'
  const used = kind === 'alerts' ? changes : items

  const byAlert = new Map<string, Pick<News, 'change' | 'added'>[]>()
  for (const news of [...used, ...(behindSince ? [await backlog(deps, tenant, address)] : [])]) {
    for (const id of news.alerts) byAlert.set(id, [...(byAlert.get(id) ?? []), news])
  }
  const alerts = await alertsFor(deps, tenant, address, await readAlerts(deps, tenant.id, [...byAlert.keys()]))
  const told = alerts.map(alertView).flatMap((alert): Told[] => {
    const news = byAlert.get(alert.id) ?? []
    const change = changeToTell(
      alert,
      news.map((each) => each.change),
    )
    return change ? [{ alert, change, added: [...new Set(news.flatMap(({ added }) => added ?? []))] }] : []
  })
  told.sort((a, b) => rank(b.alert.severity) - rank(a.alert.severity) || a.alert.minion.localeCompare(b.alert.minion))
  return { kind, told, used, more: next !== undefined || used.length < items.length }
}
