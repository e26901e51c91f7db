/** An alert in plain words, for mail and Slack. Its reader may never have used Salt. */

import type { Finding } from '../advisories/schemas.ts'
import { wayOut } from './digest.ts'
import { isAutomation } from './kinds.ts'
import type { AlertView, Kind } from './schemas.ts'

interface Words {
  /** Follows the name of what the alert is about. */
  wrong: string
  remedy: string
}

const WORDS: Record<Kind, Words> = {
  'minion.stale': {
    wrong: 'has stopped checking in',
    remedy:
      'Check that the server is on, can reach the network, and runs its salt-minion service. If it was retired, delete its key.',
  },
  'minion.unconfigured': {
    wrong: 'is not being kept configured',
    remedy: 'Apply its configuration with `state.apply`, and schedule that to be repeated.',
  },
  'minion.drifted': {
    wrong: 'no longer matches its configuration',
    remedy: 'If the change on the server was meant, put it in the states. Otherwise undo it with `state.apply`.',
  },
  'minion.failing': {
    wrong: 'could not be configured',
    remedy: 'Read the first error in the job, mend its cause, and run `state.apply` again.',
  },
  'minion.unhealthy': {
    wrong: 'fails a health check',
    remedy: 'Look at the site or service that the check names, and at its log. The alert ends once the check passes.',
  },
  'minion.os_eol': {
    wrong: 'runs a system that gets no more security updates',
    remedy: 'Upgrade the operating system, or move what it serves to a new server.',
  },
  'minion.reboot_required': { wrong: 'needs a restart', remedy: 'Restart the server at a quiet time.' },
  'minion.vulnerable': {
    wrong: 'runs software with known vulnerabilities',
    remedy: 'Where there is no fix yet, remove the software or limit who can reach it.',
  },
  'gateway.away': {
    wrong: 'is out of reach, with the servers behind it',
    remedy: 'Check that its machine is on, can reach the network, and runs the gateway.',
  },
  'schedule.stopped': { wrong: 'has stopped', remedy: 'Mend the cause, then set the schedule again.' },
  'schedule.failing': { wrong: 'failed on its last turn', remedy: 'Read the error of that turn, and mend its cause.' },
  'reactor.stopped': {
    wrong: 'went past a limit, and skipped events',
    remedy: 'Look for rules that set each other off, or a server that sends too many events.',
  },
  'reactor.failing': { wrong: 'had an error', remedy: 'Mend the reactor file, and push it again.' },
}

const FINDINGS_SHOWN = 10

/** Any of it may hold a minion's own text. */
export interface Explanation {
  /** What is wrong, and where. */
  headline: string
  facts: string[]
  /** `path` is an application's. The commands in `text` are in backticks, and name only what an advisory does. */
  remedies: { path?: string; text: string }[]
}

export const CHANGE_PREFIXES: Record<string, string> = { reminder: 'Still open: ', updated: 'Updated: ' }

export const ratingOf = ({ severity }: AlertView): string => (severity === 'unknown' ? '' : ` (${severity})`)

/** What is wrong, with no name in it, for a subject line. */
export function namelessHeadline(kind: Kind): string {
  const [thing] = kind.split('.')
  return `A ${thing === 'minion' ? 'server' : thing} ${WORDS[kind].wrong}`
}

export function headlineOf({ kind, minion }: Pick<AlertView, 'kind' | 'minion'>): string {
  const [thing, name] = minion.split(':')
  const subject = isAutomation(minion) ? `The ${thing === 'reactor' ? 'reactor of' : thing} ${name}` : minion
  return `${subject} ${WORDS[kind].wrong}`
}

const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.?$/, '.')}`

function findingLine(finding: Finding): string {
  const { source, installed, severity, application } = finding
  const place = application ? ` in ${application.path}` : ''
  return `- ${source} ${installed}${place} (${severity === 'unknown' ? 'not rated' : severity}, ${wayOut(finding)})`
}

function vulnerabilities({ id, detail }: AlertView, findings: Finding[]): Omit<Explanation, 'headline'> {
  const shown = findings.slice(0, FINDINGS_SHOWN)
  const others = (detail.packages ?? 0) - shown.length
  const forSystem = [
    ...(detail.fixable ? [`Upgrade the system's packages, on the server or with \`mother alert fix ${id}\`.`] : []),
    ...(findings.some(({ fixed, application }) => !fixed && !application) ? [WORDS['minion.vulnerable'].remedy] : []),
  ]
  const remedies = [
    ...(detail.applications ?? []).map(({ path, remedy }) => ({ path, text: remedy })),
    ...forSystem.map((text) => ({ text })),
  ]
  return {
    facts: [...shown.map(findingLine), ...(others > 0 ? [`- and ${others} more`] : [])],
    remedies: remedies.length ? remedies : [{ text: 'Release the hold on these packages, and upgrade them.' }],
  }
}

/**
 * Says what is wrong, on which server, and what to do.
 *
 * @example const { headline, facts, remedies } = explain(alert)
 */
export function explain(alert: AlertView): Explanation {
  const { kind, summary, detail } = alert
  const headline = headlineOf(alert)
  if (detail.findings?.length) return { headline, ...vulnerabilities(alert, detail.findings) }
  return { headline, facts: [sentence(summary)], remedies: [{ text: WORDS[kind].remedy }] }
}
