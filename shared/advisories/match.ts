/** Which advisories affect which installed packages. It reads nothing: the caller brings the rows. */
import type { Os } from './distributions.ts'
import type { Advisory, Application, Package, RuleView } from './schemas.ts'
import type { Row, Span } from './store.ts'
import { isOtherStream, streamOf } from './streams.ts'
import { ORDERS, type Order, withoutEpoch } from './versions.ts'

/** The installed packages that were built from one version of one source. */
export interface Build {
  source: string
  version: string
  packages: Package[]
}

export interface Match extends Build {
  advisories: Advisory[]
  /** Absent for the system's own packages. */
  application?: Pick<Application, 'path' | 'ecosystem'>
  /** Why the application cannot be read now. It is then matched as it was last read. */
  problem?: string | undefined
}

/** Salt lifts a hold to upgrade a package, and its siblings would drag it along, so a fix leaves the whole source out. */
export const isHeld = ({ packages }: Build): boolean => packages.some(({ held }) => held)

/** Whether the package manager can mend it. An application's package may share its name with one of the system's. */
export const isUpgradable = (match: Match): boolean => !match.application && !isHeld(match)

const ABI = /\d+\.\d+\.\d+(-\d+|\+deb\d+(\.\d+)?)?/

/** Signed kernels have source packages of their own, which no advisory names. */
function sourceOf({ source, version, sourceVersion }: Package): Omit<Build, 'packages'> {
  if (!source.startsWith('linux-signed')) return { source, version: sourceVersion }
  return { source: source.replace(/-signed(-(amd64|arm64|i386)$)?/, ''), version }
}

/** Old kernels stay installed beside the new one. Only the newest counts; `minion.reboot_required` covers the rest. */
function newestOfEach(packages: Package[], order: Order): Package[] {
  const newest = new Map<string, Package>()
  for (const each of packages) {
    const key = `${each.source} ${each.source.startsWith('linux') ? each.name.replace(ABI, '') : each.name}`
    const other = newest.get(key)
    if (each.version && (!other || order(each.version, other.version) > 0)) newest.set(key, each)
  }
  return [...newest.values()]
}

/**
 * Each build is compared with every row of its source, and a kernel has thousands, so a made-up report could exhaust the
 * service. No real machine comes near this many builds of one source, or of all that are named after Linux together.
 */
export const MAX_BUILDS_OF_A_KIND = 64

/** `passedOver` names a source that has more builds than are matched. */
export function buildsOf(packages: Package[], { packager }: Os): { builds: Build[]; passedOver: string | undefined } {
  let passedOver: string | undefined
  const builds = new Map<string, Build>()
  const counts = new Map<string, number>()
  for (const each of newestOfEach(packages, ORDERS[packager])) {
    const { source, version } = sourceOf(each)
    const key = `${source} ${packager === 'rpm' ? withoutEpoch(version) : version}`
    const kind = source.startsWith('linux') ? 'linux' : source
    const count = counts.get(kind) ?? 0
    if (builds.has(key)) builds.get(key)?.packages.push(each)
    else if (count < MAX_BUILDS_OF_A_KIND) {
      builds.set(key, { source, version, packages: [each] })
      counts.set(kind, count + 1)
    } else passedOver = kind
  }
  // On Ubuntu, a newer kernel comes by upgrading its metapackage.
  const metas = [...builds.values()].filter(({ source }) => source.startsWith('linux-meta'))
  const whole = Array.from(builds.values(), (build) => {
    const own = metas.filter(({ source }) => source.replace('-meta', '') === build.source)
    return { ...build, packages: [build, ...own].flatMap(({ packages }) => packages) }
  })
  return { builds: whole, passedOver }
}

/** Debian and Ubuntu name sources. AlmaLinux names binary packages and Rocky sources, so with rpm both are looked up. */
export function namesOf({ source, packages }: Build, { packager }: Os): string[] {
  return packager === 'dpkg' ? [source] : [...new Set([source, ...packages.map(({ name }) => name)])]
}

export function affects(
  { introduced, fixed, lastAffected, limit, versions }: Span,
  version: string,
  order: Order,
): boolean {
  if (versions) return versions.some((each) => order(version, each) === 0)
  if (limit && order(version, limit) >= 0) return false
  if (fixed !== null && order(version, fixed) >= 0) return false
  return !(introduced && order(version, introduced) < 0) && !(lastAffected && order(version, lastAffected) > 0)
}

/** A fleet has few distinct versions of a package, so answers are kept for as long as the rows are. */
const answers = new WeakMap<Row[], Map<string, Row[]>>()
const MAX_ANSWERS = 32

export function affecting(rows: Row[], version: string, order: Order, epochs = true): Row[] {
  if (!rows.length) return rows
  const known = answers.get(rows) ?? new Map<string, Row[]>()
  const key = `${epochs} ${version}`
  let found = known.get(key)
  if (!found) {
    const by: Order = epochs ? order : (a, b) => order(withoutEpoch(a), withoutEpoch(b))
    found = rows.filter((row) => affects(row, version, by))
    if (known.size >= MAX_ANSWERS) known.clear()
    answers.set(rows, known.set(key, found))
  }
  return found
}

function rpmRows(build: Build, rowsOf: (name: string) => Row[], streams: string[]): Row[] {
  const rows = build.packages.flatMap(({ name, version }) => affecting(rowsOf(name), version, ORDERS.rpm))
  // Only a package's own epoch is reported, and its source's may differ.
  const bySource = build.packages.some(({ name }) => name === build.source)
    ? []
    : affecting(rowsOf(build.source), build.version, ORDERS.rpm, false)
  return [...bySource, ...rows].filter((row) => !isOtherStream(row, build.version, streams))
}

/**
 * "Below 6.5" means the software's own version, so an epoch counts only if the rule has one. Names match in any case, as
 * a rule may be written before any minion has shown how the package is spelt.
 */
function breaks({ source, version, packages }: Build, rule: RuleView, order: Order): boolean {
  const isNamed = (name: string): boolean =>
    name.length === rule.package.length && name.toLowerCase() === rule.package.toLowerCase()
  const installed = isNamed(source) ? version : packages.find(({ name }) => isNamed(name))?.version
  return (
    installed !== undefined && order(/^\d+:/.test(rule.below) ? installed : withoutEpoch(installed), rule.below) < 0
  )
}

export function advisoryOfRule({ name, severity, below, note }: RuleView): Advisory {
  return { id: `rule:${name}`, severity, fixed: below, cves: [], summary: note }
}

export function matchBuilds(builds: Build[], os: Os, rowsOf: (name: string) => Row[], rules: RuleView[]): Match[] {
  const order = ORDERS[os.packager]
  const streams = builds.flatMap(({ source, version }) => streamOf(source, version) ?? [])
  return builds.flatMap((build) => {
    const rows =
      os.packager === 'rpm' ? rpmRows(build, rowsOf, streams) : affecting(rowsOf(build.source), build.version, order)
    const advisories = new Map<string, Advisory>()
    for (const row of rows) if (!advisories.has(row.id)) advisories.set(row.id, row)
    for (const rule of rules) {
      if (rule.ecosystem || !breaks(build, rule, order)) continue
      const advisory = advisoryOfRule(rule)
      advisories.set(advisory.id, advisory)
    }
    return advisories.size ? [{ ...build, advisories: [...advisories.values()] }] : []
  })
}
