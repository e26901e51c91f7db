import type { AlertAction, AlertQuery, AlertView, Kind } from '../../shared/alerts/schemas.ts'
import type { JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { cut, print, table, when } from '../print.ts'
import { findingsText } from './advisories.ts'
import { alertsOfAllTenants } from './all-tenants.ts'

type Listed = AlertView & { tenant?: string }

export async function listAlerts(options: JsonOption & Partial<AlertQuery> & { allTenants?: boolean }): Promise<void> {
  const { json, limit, allTenants, ...query } = options
  const alerts: Listed[] = allTenants ? await alertsOfAllTenants(query, limit) : []
  if (!allTenants) {
    for await (const alert of api().items('GET /v1/alerts', { query })) if (alerts.push(alert) === limit) break
  }
  const columns: Record<string, (alert: Listed) => string | null | undefined> = {
    ...(allTenants && { TENANT: ({ tenant }: Listed) => tenant }),
    ID: ({ id }) => id,
    KIND: ({ kind }) => kind,
    MINION: ({ minion }) => minion,
    SEVERITY: ({ severity }) => severity,
    STATUS: ({ status }) => status,
    OPENED: ({ openedAt }) => when(openedAt),
    CONTACT: ({ contact }) => contact,
    SUMMARY: ({ summary }) => cut(summary, 80),
  }
  print({ json }, alerts, () => table(alerts, columns, 'No alerts.'))
}

function statusOf({ status, handledBy, snoozedUntil, resolvedAt, resolution }: AlertView): string {
  if (status === 'resolved') return `resolved at ${when(resolvedAt)}: ${resolution}`
  return [status, handledBy && `by ${handledBy}`, snoozedUntil && `until ${when(snoozedUntil)}`]
    .filter(Boolean)
    .join(' ')
}

function inFull(alert: AlertView): string {
  const { id, minion, detail, status } = alert
  const rows = {
    Alert: `${id} ${alert.kind} (${alert.severity})`,
    Minion: minion,
    Category: alert.category,
    Contact: alert.contact,
    Summary: alert.summary,
    Opened: when(alert.openedAt),
    Status: statusOf(alert),
    Job: detail.jid,
  }
  const parts = [
    Object.entries(rows)
      .flatMap(([label, value]) => (value ? `${label}:`.padEnd(10) + value : []))
      .join('\n'),
  ]
  if (detail.states) parts.push(['States that drifted:', ...detail.states].join('\n  '))
  if (detail.findings)
    parts.push(findingsText(detail.findings, detail.applications), `\`mother alert check ${minion}\` shows them all.`)
  if (detail.fixable && status !== 'resolved')
    parts.push(`\`mother alert fix ${id}\` upgrades the system's packages that have a fix.`)
  return parts.join('\n\n')
}

export async function showAlert(id: string, options: JsonOption): Promise<void> {
  const alert = await api().call('GET /v1/alerts/{id}', { params: { id } })
  print(options, alert, () => inFull(alert))
}

export async function handleAlert(id: string, body: AlertAction, options: JsonOption): Promise<void> {
  const alert = await api().call('PATCH /v1/alerts/{id}', { params: { id }, body, retry: true })
  const later = `Later ones will ${body.action === 'mute' ? 'be muted' : 'not be muted'}.`
  print(options, alert, () =>
    alert.status === 'resolved'
      ? `${alert.kind} on ${alert.minion} is resolved. ${later}`
      : `${alert.kind} on ${alert.minion} is ${statusOf(alert)}.`,
  )
}

export async function listMutes(options: JsonOption): Promise<void> {
  const mutes = await api().all('GET /v1/mutes')
  print(options, mutes, () =>
    table(
      mutes,
      { MINION: ({ minion }) => minion, KIND: ({ kind }) => kind, BY: ({ by }) => by, SINCE: ({ at }) => when(at) },
      'Nothing is muted.',
    ),
  )
}

export async function liftMute(id: string, kind: Kind, options: JsonOption): Promise<void> {
  await api().call('DELETE /v1/minions/{id}/mutes/{kind}', { params: { id, kind } })
  print(options, { minion: id, kind, muted: false }, () => `${kind} on ${id} is no longer muted.`)
}
