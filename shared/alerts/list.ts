/** The tenant's list of alerts: a copy of each, newest first, and an index of the unresolved ones. */

import { type Caller, sawCategory, seesCategory } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { isKnown, minionKey } from '../minions/minion.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, itemsUnder } from '../platform/layout.ts'
import type { Page } from '../platform/table.ts'
import { DAY, iso } from '../time.ts'
import type { AlertQuery, AlertView } from './schemas.ts'
import { type Alert, type WatchedAlert, watchKey } from './watch.ts'

export interface ListedAlert extends Item {
  alert: Alert
}

export interface Unresolved extends Item, Pick<AlertView, 'kind' | 'minion' | 'status'> {
  category?: string | undefined
}

const KEPT = 90 * DAY
/** Pages are short, because one alert about advisories takes several kilobytes. */
const MAX_PAGE = 100

const alertKey = (tenant: string, id: string): Key<ListedAlert> => itemKey(tenant, 'alerts', 'all', id)

export function alertView(alert: Alert): AlertView {
  const { id, kind, severity, minion, contact, category, summary, detail, reminders, handled, resolved } = alert
  return {
    id,
    kind,
    status: resolved ? 'resolved' : (handled?.as ?? 'open'),
    severity,
    minion,
    contact,
    category,
    summary,
    detail,
    openedAt: iso(alert.openedAt),
    reminders,
    handledBy: handled?.by ?? null,
    snoozedUntil: resolved ? null : iso(handled?.until),
    resolvedAt: iso(resolved?.at),
    resolution: resolved?.how ?? null,
  }
}

/** Copies an alert to the tenant's list. Calls may repeat and overtake each other, as the newest revision wins. */
export async function putOnList(deps: Deps, tenant: string, watched: WatchedAlert): Promise<void> {
  const { marks: _marks, unlisted: _unlisted, untold: _untold, ...alert } = watched
  const [key, unresolved] = [alertKey(tenant, alert.id), itemKey(tenant, 'unresolvedAlerts', 'unresolved', alert.id)]
  const { kind, minion, status } = alertView(alert)
  if (!alert.resolved)
    await deps.table.put<Unresolved>({ ...unresolved, kind, minion, status, category: alert.category ?? undefined })
  const expiresAt = alert.resolved && alert.resolved.at + KEPT
  const listed = await deps.table.mutate(key, (before) =>
    before && before.alert.revision >= alert.revision ? undefined : { ...key, alert, expiresAt },
  )
  if (listed?.alert.resolved) await deps.table.delete(unresolved)
}

/** Gives just enough of each unresolved alert to count it. The caller must apply the key's scope. */
export function unresolvedAlerts(deps: Deps, tenant: string): Promise<Unresolved[]> {
  const { pk, prefix } = itemsUnder(tenant, 'unresolvedAlerts', 'unresolved')
  return deps.table.all(pk, { prefix })
}

export const idOf = ({ sk }: Unresolved): string => sk.slice('unresolved#'.length)

/** A scope goes by the category that a minion has now, which its alerts may not show yet. */
export async function visible(deps: Deps, caller: Caller, alerts: Alert[]): Promise<Alert[]> {
  const { tenant, scope } = caller
  if (!scope.categories) return alerts
  const minions = await deps.table.getMany(alerts.map(({ minion }) => minionKey(tenant.id, minion)))
  return alerts.filter((alert, at) => {
    const minion = minions[at]
    const own = isKnown(minion) && minion.enrolledAt <= alert.openedAt
    return own ? seesCategory(scope, minion.category) : sawCategory(caller, alert.category, alert.openedAt)
  })
}

export async function readAlerts(deps: Deps, tenant: string, ids: string[]): Promise<Alert[]> {
  const found = await deps.table.getMany(ids.map((id) => alertKey(tenant, id)))
  return found.flatMap((item) => item?.alert ?? [])
}

export async function getAlerts(deps: Deps, caller: Caller, ids: string[]): Promise<Alert[]> {
  const alerts = await visible(deps, caller, await readAlerts(deps, caller.tenant.id, ids))
  const missing = ids.find((id) => !alerts.some((alert) => alert.id === id))
  if (missing) throw new MotherError(404, 'alert_unknown', `there is no alert ${missing}; see \`mother alert list\``)
  return alerts
}

export async function getAlert(deps: Deps, caller: Caller, id: string): Promise<Alert> {
  return (await getAlerts(deps, caller, [id]))[0] as Alert
}

async function readPage(
  deps: Deps,
  tenant: string,
  { status, minion, after, limit }: AlertQuery,
): Promise<Page<Alert>> {
  const history = status === 'all' || status === 'resolved'
  if (minion && !history) {
    const { alerts = [] } = (await deps.table.get(watchKey(tenant, minion))) ?? {}
    const ids = alerts.map(({ id }) => id).sort()
    return { items: await readAlerts(deps, tenant, ids.reverse()) }
  }
  const { pk, prefix } = itemsUnder(tenant, 'alerts', history ? 'all' : 'unresolved')
  const range = { prefix, after, limit: Math.min(limit, MAX_PAGE), descending: true }
  const { items, next } = await deps.table.page(pk, range)
  const ids = items.map(({ sk }) => sk.slice(prefix.length))
  return { items: history ? items.map(({ alert }) => alert) : await readAlerts(deps, tenant, ids), next }
}

/**
 * Gives a page of the alerts that the key may see, newest first.
 *
 * @example await listAlerts(deps, caller, { status: 'unresolved', category: 'production', limit: 100 })
 */
export async function listAlerts(deps: Deps, caller: Caller, query: AlertQuery): Promise<Page<AlertView>> {
  const { items, next } = await readPage(deps, caller.tenant.id, query)
  const wanted = (alert: AlertView): boolean =>
    (query.status === 'unresolved' ? alert.status !== 'resolved' : ['all', alert.status].includes(query.status)) &&
    (['kind', 'minion', 'category'] as const).every((field) => !query[field] || query[field] === alert[field])
  return { items: (await visible(deps, caller, items)).map(alertView).filter(wanted), next }
}
