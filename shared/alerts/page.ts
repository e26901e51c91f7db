import { isAutomation } from './kinds.ts'
import type { AlertView } from './schemas.ts'

/** The page of the console that shows an alert's cause. */
export function alertPath({ kind, minion, detail }: Pick<AlertView, 'kind' | 'minion' | 'detail'>): string {
  if (detail.jid) return `/jobs/${detail.jid}`
  if (isAutomation(minion)) return kind.startsWith('schedule.') ? `/schedules/${minion.split(':')[1]}` : '/reactor'
  return `/minions/${encodeURIComponent(minion)}${kind === 'minion.vulnerable' ? '/packages' : ''}`
}

/** The link names its tenant, as its reader may belong to several. */
export const consoleLink = (serviceUrl: string, tenant: string, path: string): string =>
  `${serviceUrl}/console${path}?tenant=${tenant}`
