import type { MigrationReport } from './migrate.ts'
import type { Fate } from './verdict.ts'

const HEADINGS: Record<Fate, string> = { kept: 'Kept', 'not needed': 'Not needed', replaced: 'Replaced', lost: 'Lost' }

/** Settings that share a note share a line. */
function fateLines(settings: MigrationReport['settings'], fate: string): string[] {
  const keys = new Map<string, string[]>()
  for (const { key, note } of settings.filter((setting) => setting.fate === fate))
    keys.set(note, [...(keys.get(note) ?? []), key])
  return [...keys].map(([note, names]) => `  ${names.join(', ')}: ${note.replaceAll('\n', '\n    ')}`)
}

export function migrationText(report: MigrationReport): string {
  const { settings, environments, file, changed, releases, category } = report
  const lines = Object.entries(HEADINGS).flatMap(([fate, heading]) => {
    const found = fateLines(settings, fate)
    return found.length ? [`${heading}:`, ...found, ''] : []
  })
  lines.push(
    `${file} describes the ${environments.length > 1 ? 'environments' : 'environment'} ${environments.join(', ')}.`,
  )
  for (const { environment, release, changed } of releases ?? []) {
    lines.push(
      changed
        ? `Pushed release ${release} to ${environment}.`
        : `${environment} already has this, as release ${release}.`,
    )
  }
  if (!changed) lines.push('Nothing was changed.')
  if (releases) {
    lines.push(
      `Next, put a gateway on the master with \`mother token create --gateway --category ${category}\`.`,
      "Then `mother minion compare '*'` shows what would differ, and `mother minion adopt ID` moves a minion.",
    )
  } else if (!obstacleText(report)) lines.push('Next, run this again with --push.')
  return lines.join('\n')
}

/** Why nothing can be pushed yet, if that is so. */
export function obstacleText({ blocking, problems, file }: MigrationReport): string | undefined {
  const lost = `what is lost could change a result, so nothing was pushed; deal with it on the master, or add to ${file}:\n  waive: [${blocking.join(', ')}]`
  return [...problems, ...(blocking.length ? [lost] : [])].join('\n') || undefined
}
