import type { Deps } from '../deps.ts'
import { grainsKey } from '../minions/grains.ts'
import { assessApplications } from './applications/assess.ts'
import { affectedApplications } from './applications/remedy.ts'
import { type Coverage, openFeed, readRows, type Verdict } from './coverage.ts'
import { describeOs, endsAt, isDistribution, type Os, osOf } from './distributions.ts'
import { findingsOf } from './findings.ts'
import { type Build, buildsOf, MAX_BUILDS_OF_A_KIND, matchBuilds, namesOf } from './match.ts'
import { readPackages } from './packages.ts'
import { listRules } from './rules.ts'
import type { AssessmentView, Package, RuleView } from './schemas.ts'

export interface Assessment extends Verdict {
  os: Os
  rebootRequired: boolean
  /** Those that it has applications of. */
  ecosystems?: string[]
  /** `unknownBecause` is of the system's packages. */
  applicationsUnknownBecause?: string | undefined
}

const NO_PACKAGES = 'the minion has not reported any packages'

async function readOs(deps: Deps, tenant: string, id: string): Promise<Os> {
  return osOf((await deps.table.get(grainsKey(tenant, id)))?.grains ?? {})
}

/**
 * Matches a minion's packages and applications to advisories and the tenant's rules. Pass what is already read.
 *
 * @example assessmentView(await assess(deps, tenant.id, 'web1')).status // 'vulnerable'
 */
export async function assess(
  deps: Deps,
  tenant: string,
  id: string,
  known: { os?: Os | undefined; rules?: RuleView[] } = {},
): Promise<Assessment> {
  const [os, report] = await Promise.all([known.os ?? readOs(deps, tenant, id), readPackages(deps, tenant, id)])
  if (!report) return { os, rebootRequired: false, matches: [], unknownBecause: NO_PACKAGES }
  const rules = known.rules ?? (await listRules(deps, tenant))
  const [system, applications] = await Promise.all([
    assessSystem(deps, os, report.packages, rules),
    assessApplications(deps, report.applications, rules),
  ])
  return {
    os,
    rebootRequired: report.rebootRequired,
    matches: [...system.matches, ...applications.matches],
    unknownBecause: system.unknownBecause,
    applicationsUnknownBecause: applications.unknownBecause,
    ecosystems: [...new Set(report.applications?.found.map(({ ecosystem }) => ecosystem))],
    waiting: system.waiting || applications.waiting,
  }
}

async function assessSystem(deps: Deps, os: Os, packages: Package[], rules: RuleView[]): Promise<Verdict> {
  if (!packages.length) return { matches: [], unknownBecause: NO_PACKAGES }
  const { builds, passedOver } = buildsOf(packages, os)
  const { rowsOf = () => [], waiting, unknownBecause } = await coverageOf(deps, os, builds)
  const tooMany = passedOver && `it has over ${MAX_BUILDS_OF_A_KIND} versions of ${passedOver}; remove the old ones`
  return { matches: matchBuilds(builds, os, rowsOf, rules), waiting, unknownBecause: unknownBecause ?? tooMany }
}

async function coverageOf(deps: Deps, os: Os, builds: Build[]): Promise<Coverage> {
  const { name: distribution, release } = os
  if (!isDistribution(distribution)) return { unknownBecause: `there is no advisory feed for ${distribution}` }
  const { index, unknownBecause, waiting } = await openFeed(deps, distribution)
  if (!index) return { unknownBecause, waiting }
  if (!index.releases.includes(release)) return { unknownBecause: `the feed has nothing on ${describeOs(os)}` }

  const names = builds.flatMap((build) => namesOf(build, os))
  const ended = endsAt(os) <= deps.now()
  return {
    rowsOf: await readRows(deps, distribution, index, release, names),
    unknownBecause:
      unknownBecause ?? (ended ? `${describeOs(os)} is past its end of life, and advisories leave it out` : undefined),
  }
}

export function assessmentView({ os, matches, ...assessment }: Assessment): AssessmentView {
  // That the feed is off is a reason of both.
  const { unknownBecause: ofSystem = '', applicationsUnknownBecause: ofApplications = '' } = assessment
  const unknownBecause = [ofApplications.includes(ofSystem) ? '' : ofSystem, ofApplications].filter(Boolean).join('; ')
  return {
    status: matches.length ? 'vulnerable' : unknownBecause ? 'unknown' : 'clear',
    unknownBecause: unknownBecause || null,
    release: os.release ? `${os.name}:${os.release}` : null,
    findings: findingsOf(matches, os, { findings: 500, packages: 100, advisories: 100, cves: 20 }),
    applications: affectedApplications(matches),
  }
}
