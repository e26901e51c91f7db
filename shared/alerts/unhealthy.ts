import type { CheckView } from '../minions/checks.ts'
import type { Diagnosis } from './lifecycle.ts'
import type { Watch } from './watch.ts'

const IN_SUMMARY = 3

/** One alert names all the failing checks, and is told again when another joins them. */
export function judgeChecks(checks: CheckView[], watch: Watch): Diagnosis {
  const failing = checks.filter(({ status }) => status === 'failing')
  if (failing.length === 0) {
    const named = watch.alerts.find(({ kind }) => kind === 'minion.unhealthy')?.detail.checks ?? []
    const passes = named.every(({ name }) => checks.some((each) => each.name === name && each.status === 'passing'))
    return { resolution: passes ? 'its checks pass again' : 'a failing check was removed' }
  }
  const shown = failing.slice(0, IN_SUMMARY).map(({ name, reason }) => `${name} ${reason ?? 'failed'}`)
  const others = failing.length > IN_SUMMARY ? `; and ${failing.length - IN_SUMMARY} more` : ''
  return {
    severity: 'high',
    summary: `${failing.length === 1 ? 'the check' : `${failing.length} checks fail:`} ${shown.join('; ')}${others}`,
    detail: { checks: failing.map(({ name, kind, reason, since }) => ({ name, kind, reason, since })) },
    notable: failing.map(({ name }) => ({ id: name, fixed: null })),
  }
}
