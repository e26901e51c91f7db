import { affectedApplications } from '../advisories/applications/remedy.ts'
import type { Assessment } from '../advisories/assess.ts'
import { findingsOf, only } from '../advisories/findings.ts'
import { isUpgradable, type Match } from '../advisories/match.ts'
import type { Finding } from '../advisories/schemas.ts'
import type { Category } from '../categories/categories.ts'
import { sha256 } from '../hash.ts'
import { rank } from '../severity.ts'
import type { Diagnosis } from './lifecycle.ts'

const SHOWN = { findings: 25, packages: 5, advisories: 5, cves: 3 }
const NAMED = 3
const MAX_APPLICATIONS = 10
const MAX_NOTABLE = 5000

/** Keeps the advisories that the category wants alerts for. Malware, and one that nobody has rated, always count. */
export function counted(matches: Match[], { minSeverity, ignoreUnfixed }: Category): Match[] {
  return only(
    matches,
    ({ severity, fixed, malicious = false }) =>
      malicious ||
      ((severity === 'unknown' || rank(severity) >= rank(minSeverity)) && !(ignoreUnfixed && fixed === null)),
  )
}

export function wayOut({ fixed, advisories }: Finding): string {
  if (advisories.some(({ malicious }) => malicious)) return 'malware'
  return fixed ? `fixed in ${fixed}` : 'no fix yet'
}

/** Sums up a minion's advisories as one alert. */
export function digestOf(assessment: Assessment, category: Category): Diagnosis {
  const { os, matches: all, unknownBecause, applicationsUnknownBecause: gap, waiting } = assessment
  const matches = counted(all, category)
  const findings = findingsOf(matches, os, SHOWN)
  const [first] = findings
  if (!first) {
    if (waiting) return undefined
    if (unknownBecause) return { resolution: `no longer known: ${unknownBecause}` }
    return { resolution: `no advisory that counts matches now${gap ? `, but ${gap}` : ''}` }
  }

  const advisories = matches.flatMap((match) => match.advisories)
  const total = new Set(advisories.map(({ id }) => id)).size
  const named = findings.slice(0, NAMED).map((finding) => {
    const { source, application, severity } = finding
    return `${source}${application ? ` in ${application.path}` : ''} (${severity}, ${wayOut(finding)})`
  })
  const applications = affectedApplications(matches).slice(0, MAX_APPLICATIONS)
  const more = matches.length > NAMED ? ` and ${matches.length - NAMED} more` : ''
  return {
    severity: first.severity,
    summary: `${total === 1 ? '1 advisory affects' : `${total} advisories affect`} ${named.join(', ')}${more}`,
    detail: {
      packages: matches.length,
      advisories: total,
      fixable: matches.filter((match) => isUpgradable(match) && match.advisories.some(({ fixed }) => fixed !== null))
        .length,
      findings,
      ...(applications.length > 0 && { applications }),
    },
    // Minor advisories with no fix come by the dozen, so they wait for the next reminder.
    notable: [...new Map(advisories.map((each) => [`${each.id} ${each.fixed === null}`, each])).values()]
      .filter(({ fixed, severity }) => fixed !== null || rank(severity) >= rank('high'))
      .sort((a, b) => rank(b.severity) - rank(a.severity) || (a.id < b.id ? 1 : -1))
      .slice(0, MAX_NOTABLE),
  }
}

export function fingerprintOf(digest: Diagnosis): string {
  const { notable = [], ...rest } = { notable: undefined, ...digest }
  return sha256(JSON.stringify([rest, notable.map(({ id, fixed }) => [id, fixed])])).slice(0, 16)
}
