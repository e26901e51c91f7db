/** An application is mended in its project and deployed again, which only its owner can do. */

import { rank, worst } from '../../severity.ts'
import { firstFew } from '../../wording.ts'
import type { Match } from '../match.ts'
import type { AffectedApplication } from '../schemas.ts'
import { byText } from '../versions.ts'
import type { Ecosystem } from './ecosystems.ts'

const NAMED = 5
const COMMANDS = { npm: 'npm update', Packagist: 'composer update -W', RubyGems: 'bundle update' }

const severityOf = (matches: Match[]): AffectedApplication['severity'] =>
  worst(matches.flatMap(({ advisories }) => advisories.map(({ severity }) => severity)))

/** Sums the matches up by application, worst first. */
export function affectedApplications(matches: Match[]): AffectedApplication[] {
  const groups = new Map<string, NonNullable<Match['application']> & { own: Match[] }>()
  for (const match of matches) {
    if (!match.application) continue
    const key = `${match.application.ecosystem} ${match.application.path}`
    groups.get(key)?.own.push(match) ?? groups.set(key, { ...match.application, own: [match] })
  }
  return Array.from(groups.values(), ({ path, ecosystem, own }) => ({
    path,
    ecosystem,
    severity: severityOf(own),
    packages: own.length,
    remedy: `${remedyOf(ecosystem, own)}${doubtOf(own[0]?.problem)}`,
  })).sort((a, b) => rank(b.severity) - rank(a.severity) || byText(a.path, b.path))
}

/** Backticks mark a command, which a minion's own text must not pass for. */
const doubtOf = (problem: string | undefined): string =>
  problem
    ? ` These versions are from an earlier scan, as ${problem.replaceAll('`', "'")}. Mend that, or leave the site out with mother_application_skip.`
    : ''

function remedyOf(ecosystem: Ecosystem, matches: Match[]): string {
  const worstFirst = matches.toSorted((a, b) => rank(severityOf([b])) - rank(severityOf([a])))
  const namesOf = (passes: (advisory: Match['advisories'][number]) => unknown): string[] => [
    ...new Set(worstFirst.filter(({ advisories }) => advisories.some(passes)).map(({ source }) => source)),
  ]
  const listed = (names: string[]): string => firstFew(names, NAMED)

  const malware = namesOf(({ malicious }) => malicious)
  if (malware.length) {
    return `Remove the malware (${listed(malware)}), deploy again, and change every secret that this server holds.`
  }
  const fixable = namesOf(({ fixed }) => fixed)
  if (fixable.length === 0) return `No fix is published for ${listed(namesOf(() => true))}; look for a replacement.`
  if (ecosystem === 'WordPress') {
    const names = fixable.map((name) => (name === 'wordpress' ? 'WordPress itself' : name))
    return `In the site's dashboard, open Updates and update ${listed(names)}.`
  }
  // A command is mailed as it is, so a name that could pass for a host must come from a published advisory.
  const published = namesOf(({ id }) => !id.startsWith('rule:'))
  if (fixable.some((name) => name.includes('.') && !published.includes(name))) {
    return `In its project, update ${listed(fixable)}, and deploy it again.`
  }
  const rest = fixable.length > NAMED ? `, do the same for ${fixable.length - NAMED} more` : ''
  const command = `${COMMANDS[ecosystem]} ${fixable.slice(0, NAMED).join(' ')}`
  return `In its project, allow the fixed versions, run \`${command}\`${rest}, and deploy it again.`
}
