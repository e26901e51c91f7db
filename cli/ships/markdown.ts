/** A plan for a pull request. All that a minion said stands in code blocks, where it stays text. */
import type { PlanDetail } from '../../shared/ships/schemas.ts'
import { grantText, groupTitle } from '../../shared/ships/wording.ts'
import { changeLines } from '../project/report.ts'
import { groupBody, planFooter } from './text.ts'

/** GitHub takes a comment of up to 65,536 characters. */
const MAX_LENGTH = 60_000
const MAX_BLOCK = 20_000
const FILES_SHOWN = 50

function block(lines: string[]): string {
  const whole = lines.join('\n')
  const text = whole.length > MAX_BLOCK ? `${whole.slice(0, MAX_BLOCK)}\n…` : whole
  const fence = '`'.repeat(Math.max(3, ...Array.from(text.matchAll(/`+/g), ([run]) => run.length + 1)))
  return `${fence}text\n${text}\n${fence}`
}

export function planMarkdown(plan: PlanDetail): string {
  const { environment, verdict, grants, groups, changes, apply } = plan
  const access = grants.map(grantText)
  const sections = [
    ...(access.length ? [`**This grants access**\n\n${block(access)}`] : []),
    ...groups.map((group) => {
      const body = groupBody(group)
      return `**\`${groupTitle(group, apply)}\`**${body.length ? `\n\n${block(body)}` : ''}`
    }),
    ...(changes.length
      ? [`**Files**\n\n${block(changeLines(changes, FILES_SHOWN).map((line) => line.trimStart()))}`]
      : []),
  ]
  let room = MAX_LENGTH
  const fitting = sections.filter((section) => {
    room -= section.length
    return room >= 0
  })
  const cut = fitting.length < sections.length ? ['The rest is too long for a comment; `mother plan` shows it.'] : []
  return [`### Plan for \`${environment}\`: ${verdict}`, ...fitting, ...cut, planFooter(plan)].join('\n\n')
}
