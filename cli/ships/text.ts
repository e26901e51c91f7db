import type { Group, PlanDetail, ShipDetail, StateChange } from '../../shared/ships/schemas.ts'
import { grantText, groupTitle, named, planSummary } from '../../shared/ships/wording.ts'
import { changeLines } from '../project/report.ts'

const FILES_SHOWN = 10

const indented = (lines: string[]): string[] => lines.flatMap((line) => line.split('\n')).map((line) => `  ${line}`)

function stateLines({ id, function: fun, name, failed, detail }: StateChange, most: number): string[] {
  const lines = detail ? detail.split('\n') : []
  const shown = failed || lines.length <= most + 1 ? lines : [...lines.slice(0, most), '…']
  return [`${failed ? '!' : '~'} ${fun} ${id}${name === id ? '' : ` (${name})`}`, ...indented(indented(shown))]
}

export function groupBody({ errors, states, moreStates }: Group, most = Infinity): string[] {
  const more = moreStates ? [`and ${moreStates} more`] : []
  return [...errors, ...states.flatMap((state) => stateLines(state, most)), ...more]
}

const groupLines = (group: Group, applied: boolean, most?: number): string[] => [
  groupTitle(group, applied),
  ...indented(groupBody(group, most)),
]

export function planFooter(plan: PlanDetail): string {
  const { apply, environment, release } = plan
  if (!apply) return `Plan of release ${release} for ${environment}, on ${planSummary(plan)}. Nothing was applied.`
  return `Applied release ${release} to ${planSummary(plan)}. The environment ${environment} has not moved, so their next highstate applies its current release again. What only this one adds stays.`
}

export const accessLines = ({ grants }: PlanDetail): string[] =>
  grants.length ? ['This grants access:', ...indented(grants.map(grantText))] : []

/** Access that it grants comes first, and then what failed. */
export function planText(plan: PlanDetail, most?: number): string {
  const { groups, changes, apply, verdict } = plan
  const sections = [
    accessLines(plan),
    ...groups.map((group) => groupLines(group, apply, most)),
    verdict === 'failed' || !changes.length ? [] : ['Files:', ...changeLines(changes, FILES_SHOWN)],
    [planFooter(plan)],
  ]
  return sections.flatMap((lines) => (lines.length ? [lines.join('\n')] : [])).join('\n\n')
}

export function shipText({
  verdict,
  cause,
  summary,
  failures,
  restoreFailures,
  grants,
  minions,
  environment,
}: ShipDetail): string {
  if (verdict === 'running') {
    return `The ship goes on in the service. Follow it with \`mother ship --watch --env ${environment}\`, or stop it with --cancel.`
  }
  const notes = [...new Set(minions.flatMap(({ note }) => note ?? []))].slice(0, FILES_SHOWN)
  const remarks = notes.map(
    (text) => `${named(minions.filter(({ note }) => note === text).map(({ id }) => id))}: ${text}`,
  )
  const bodies = (groups: Group[]) =>
    groups.flatMap((group) => (groups.length > 1 ? groupLines(group, true) : groupBody(group)))
  return [
    ...(cause ? [`Stopped: ${cause}.`, ...indented(bodies(failures)), ''] : []),
    ...(grants.length ? ['Going back granted access again:', ...indented(grants.map(grantText)), ''] : []),
    summary,
    ...indented(remarks),
    ...indented(restoreFailures.flatMap((group) => groupLines(group, true))),
  ].join('\n')
}
