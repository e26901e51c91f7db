import { rank, worst } from '../severity.ts'
import { VERSIONS } from './applications/versions.ts'
import type { Os } from './distributions.ts'
import type { Match } from './match.ts'
import type { Advisory, Finding } from './schemas.ts'
import { byText, ORDERS, withoutEpoch } from './versions.ts'

/** Keeps only the advisories that pass, and the matches that still have one. */
export function only(matches: Match[], passes: (advisory: Advisory) => boolean): Match[] {
  return matches
    .map((match) => ({ ...match, advisories: match.advisories.filter(passes) }))
    .filter(({ advisories }) => advisories.length > 0)
}

const worstFirst = (a: Pick<Advisory, 'severity' | 'fixed'>, b: typeof a): number =>
  rank(b.severity) - rank(a.severity) || Number(a.fixed === null) - Number(b.fixed === null)

/** Gives the findings worst first, with each list cut to its length in `most`. */
export function findingsOf(
  matches: Match[],
  os: Os,
  most: { findings: number; packages: number; advisories: number; cves: number },
): Finding[] {
  const newest = ({ advisories, application }: Match): string | null => {
    const order = application ? VERSIONS[application.ecosystem].order : ORDERS[os.packager]
    return advisories
      .map(({ fixed }) => fixed)
      .reduce((a, b) => (a === null || (b !== null && order(withoutEpoch(b), withoutEpoch(a)) > 0) ? b : a))
  }
  return matches
    .map((match) => ({
      match,
      severity: worst(match.advisories.map(({ severity }) => severity)),
      fixed: match.advisories.find(({ fixed }) => fixed !== null)?.fixed ?? null,
    }))
    .sort((a, b) => worstFirst(a, b) || byText(a.match.source, b.match.source))
    .slice(0, most.findings)
    .map(({ match, severity }) => ({
      source: match.source,
      application: match.application,
      installed: match.version,
      packages: match.packages.slice(0, most.packages).map(({ name }) => name),
      severity,
      fixed: newest(match),
      total: match.advisories.length,
      advisories: match.advisories
        .toSorted((a, b) => worstFirst(a, b) || (a.id < b.id ? 1 : -1))
        .slice(0, most.advisories)
        .map(({ id, severity, fixed, cves, summary, malicious }) => ({
          id,
          severity,
          fixed,
          cves: cves.slice(0, most.cves),
          summary,
          malicious,
        })),
    }))
}
