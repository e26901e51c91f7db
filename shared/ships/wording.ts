/** Phrases that the service, the CLI and the console share. */
import { counted, firstFew } from '../wording.ts'
import type { Grant, Group, PlanView, ShipStep } from './schemas.ts'

const MAX_NAMED = 5

export const named = (ids: string[]): string => firstFew(ids, MAX_NAMED)

export const grantText = ({ text, minions }: Grant): string => `${text}, on ${named(minions)}`

export function groupTitle({ status, minions, states, moreStates }: Group, applied: boolean): string {
  const changes = counted(states.length + moreStates, 'state')
  const what = {
    failed: 'failed',
    absent: 'did not run',
    changed: applied ? `${changes} changed` : `${changes} would change`,
    unchanged: 'no changes',
  }
  return `${named(minions)}: ${what[status]}`
}

export function planSummary({ counts, total, apply }: PlanView): string {
  const words = {
    failed: 'failed',
    absent: 'did not run',
    changed: apply ? 'changed' : 'would change',
    unchanged: 'unchanged',
  }
  const parts = Object.entries(words).flatMap(([status, text]) => {
    const count = counts[status as Group['status']]
    return count ? [`${count} ${text}`] : []
  })
  return `${counted(total, 'minion')}${parts.length ? `: ${parts.join(', ')}` : ''}`
}

export function stepTitle({ kind, total, batch }: ShipStep): string {
  const minions = counted(total, 'minion')
  const which = batch ? `batch ${batch} (${minions})` : 'the canary'
  return {
    'check-before': `Checking ${minions} before the change`,
    apply: `Applying to ${which}`,
    check: `Checking ${which}`,
    restore: `Going back on ${minions}`,
    'check-restored': `Checking ${minions} after going back`,
  }[kind]
}
