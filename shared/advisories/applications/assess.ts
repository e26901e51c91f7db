/** Which advisories and rules affect the applications that a minion has reported. */
import type { Deps } from '../../deps.ts'
import { rank } from '../../severity.ts'
import { type Coverage, openFeed, readRows, type Verdict } from '../coverage.ts'
import { advisoryOfRule, affecting, MAX_BUILDS_OF_A_KIND, type Match } from '../match.ts'
import type { Advisory, Application, Applications, RuleView } from '../schemas.ts'
import { FLAWS, MALWARE, type Row } from '../store.ts'
import { ECOSYSTEMS, type Ecosystem, indexedName, packageOf } from './ecosystems.ts'
import { VERSIONS } from './versions.ts'
import { outdatedCore } from './wordpress.ts'

type Gaps = Set<string | undefined>

const NAMED_GAPS = 3
const NOT_SCANNED = 'it has not looked for applications, which takes a minion of its own with the current extension'

/** Gives matches with their paths. Whatever could not be judged is a reason to call the minion unknown. */
export async function assessApplications(
  deps: Deps,
  applications: Applications | undefined,
  rules: RuleView[],
): Promise<Verdict> {
  if (!applications) return { matches: [], unknownBecause: NOT_SCANNED }
  const { found, problems } = applications
  const gaps: Gaps = new Set([...problems, ...found.map(({ path, problem }) => problem && `in ${path}, ${problem}`)])
  let [matches, waiting]: [Match[], boolean] = [[], false]
  for (const ecosystem of ECOSYSTEMS) {
    const own = found.filter((each) => each.ecosystem === ecosystem && each.packages.length > 0)
    if (own.length === 0) continue
    const coverage = await coverageOf(deps, ecosystem, own)
    gaps.add(coverage.unknownBecause)
    waiting ||= !!coverage.waiting
    matches = matches.concat(matchAll(ecosystem, own, { ...coverage, rules, now: deps.now() }, gaps))
  }
  const reasons = [...gaps].filter(Boolean)
  const more = reasons.length > NAMED_GAPS ? [`and ${reasons.length - NAMED_GAPS} more`] : []
  return { matches, waiting, unknownBecause: [...reasons.slice(0, NAMED_GAPS), ...more].join('; ') || undefined }
}

async function coverageOf(deps: Deps, ecosystem: Ecosystem, applications: Application[]): Promise<Coverage> {
  if (ecosystem === 'WordPress') {
    return { unknownBecause: `no advisories are published for WordPress, which is in ${applications[0]?.path}` }
  }
  const { index, unknownBecause, waiting, failing } = await openFeed(deps, ecosystem)
  // A source that lacks this feed must not keep the system's alerts from resolving.
  if (!index) return { unknownBecause, waiting: waiting && !failing }
  if (index.releases.length === 0) return { unknownBecause: `the feed has nothing on ${ecosystem}` }

  const names = applications.flatMap(({ packages }) => packages.map(({ name }) => indexedName(ecosystem, name)))
  const [flaws, malware] = await Promise.all([
    readRows(deps, ecosystem, index, FLAWS, names),
    readRows(deps, ecosystem, index, MALWARE, names),
  ])
  const rowsOf = (name: string): Row[] => (malware(name).length ? [...malware(name), ...flaws(name)] : flaws(name))
  return { rowsOf, unknownBecause }
}

function matchAll(
  ecosystem: Ecosystem,
  applications: Application[],
  { rowsOf = () => [], rules, now }: Coverage & { rules: RuleView[]; now: number },
  gaps: Gaps,
): Match[] {
  const { order, isVersion } = VERSIONS[ecosystem]
  // A rule for the system's `wordpress` is about the same software, wherever that was unpacked.
  const ownRules = rules.filter((rule) =>
    rule.ecosystem ? rule.ecosystem === ecosystem : ecosystem === 'WordPress' && /^wordpress$/i.test(rule.package),
  )
  const judged = new Map<string, Map<string, Advisory[]>>()

  function judge(path: string, name: string, version: string | null): Advisory[] {
    const rows = rowsOf(indexedName(ecosystem, name))
    const named = ownRules.filter((rule) => isNamed(ecosystem, name, rule))
    const isCore = ecosystem === 'WordPress' && name === 'wordpress'
    if (rows.length === 0 && named.length === 0 && !isCore) return []
    if (version === null || !isVersion(version)) {
      gaps.add(`in ${path}, ${name} has advisories and is not at a numbered release`)
      return []
    }
    const versions = judged.get(name.toLowerCase()) ?? new Map<string, Advisory[]>()
    const known = versions.get(`${name} ${version}`)
    if (known) return known
    if (versions.size >= MAX_BUILDS_OF_A_KIND) {
      gaps.add(`it has over ${MAX_BUILDS_OF_A_KIND} versions of ${name}`)
      return []
    }
    const advisories = [
      ...distinct(affecting(rows, version, order)),
      ...named.filter(({ below }) => order(version, below) < 0).map(advisoryOfRule),
      ...(isCore ? outdatedCore(version, now) : []),
    ]
    judged.set(name.toLowerCase(), versions.set(`${name} ${version}`, advisories))
    return advisories
  }

  return applications.flatMap(({ path, packages, problem }) =>
    packages.flatMap(({ name, version }) => {
      const advisories = judge(path, name, version)
      if (version === null || advisories.length === 0) return []
      const installed = { name, version, source: name, sourceVersion: version }
      return [{ source: name, version, packages: [installed], advisories, application: { path, ecosystem }, problem }]
    }),
  )
}

/** A rule may name a plugin or a theme with or without its folder. */
function isNamed(ecosystem: Ecosystem, name: string, rule: RuleView): boolean {
  const [own, wanted] = [name.toLowerCase(), packageOf(rule).toLowerCase()]
  return own === wanted || (ecosystem === 'WordPress' && own.endsWith(`/${wanted}`))
}

/** Several databases may have a record of one flaw. The one with the worst rating stands for them. */
function distinct(rows: Row[]): Row[] {
  const merit = ({ severity }: Row): number => (severity === 'unknown' ? -1 : rank(severity))
  const seen = new Set<string>()
  return rows
    .toSorted((a, b) => merit(b) - merit(a) || (a.id < b.id ? -1 : 1))
    .filter(({ id, aliases = [], cves, fixed }) => {
      const names = [id, ...aliases, ...(cves.length ? [cves.join()] : [])].map((name) => `${name} ${fixed}`)
      if (seen.has(id) || names.some((name) => seen.has(name))) return false
      for (const name of [id, ...names]) seen.add(name)
      return true
    })
}
