/** What Mother reads of an OSV record, and a distribution's as rows of the index. */
import * as z from 'zod'
import { DISTRIBUTIONS, type Distribution } from '../distributions.ts'
import type { Row, Span } from '../store.ts'
import { moduleBuild, streamOf } from '../streams.ts'
import { ORDERS, type Order } from '../versions.ts'
import { severityOf } from './severity.ts'

export const list = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? [])

export const Version = z.string().trim().max(200)
const Scores = list(z.object({ type: z.string(), score: z.string() }))
const Event = z.object({ introduced: Version, fixed: Version, last_affected: Version, limit: Version }).partial()

const Affected = z.object({
  package: z
    .object({
      ecosystem: z.string(),
      name: z
        .string()
        .trim()
        .regex(/^\P{Cc}{1,300}$/u),
    })
    .nullish(),
  ranges: list(
    z.object({
      type: z
        .string()
        .trim()
        .toUpperCase()
        .pipe(z.enum(['ECOSYSTEM', 'SEMVER', 'GIT'])),
      events: list(Event),
    }),
  ),
  // There are often hundreds of versions, so they are parsed only where there is no range.
  versions: z.unknown().optional(),
  severity: Scores,
  ecosystem_specific: z.object({ urgency: z.string(), ubuntu_priority: z.string() }).partial().nullish().catch(null),
  database_specific: z
    .object({
      cves_map: z.object({ cves: list(z.object({ severity: Scores })) }),
      last_known_affected_version_range: Version,
    })
    .partial()
    .nullish()
    .catch(null),
})
export type Affected = z.infer<typeof Affected>

export const OsvRecord = z.object({
  id: z.string().regex(/^[\w:.+-]{1,100}$/),
  withdrawn: z.string().nullish(),
  summary: z.string().nullish(),
  upstream: list(z.string()),
  aliases: list(z.string()),
  related: list(z.string()),
  severity: Scores,
  affected: list(Affected),
  database_specific: z
    .object({ severity: z.string().nullish(), cwe_ids: list(z.string()) })
    .nullish()
    .catch(null),
})
export type OsvRecord = z.infer<typeof OsvRecord>

export interface Parsed {
  /** The releases that it names, even if it is withdrawn. */
  releases: string[]
  rows: { release: string; name: string; row: Row }[]
}

const MAX_CVES = 100
const MAX_VERSIONS = 500
/** Livepatch notices count in versions of their own, and RXSA is for Rocky's special builds. */
const OTHER_PRODUCTS = /^(LSN|RXSA)-/
const BUG_FIX = /^[AR]L[BE]A-/

/** FIPS, real-time and vendors' editions of Ubuntu have packages of their own, and are left out. */
function releaseOf(ecosystem: string, distribution: Distribution): string | undefined {
  const [, name, release] = /^([\w ]+)(?::Pro)?:(\d+(?:\.\d+)?)(?::LTS)?$/i.exec(ecosystem.trim()) ?? []
  if (name?.toLowerCase() !== distribution.toLowerCase()) return undefined
  return distribution === 'Ubuntu' ? release : release?.split('.')[0]
}

function spansOf({ ranges, versions }: Affected, order: Order): Span[] {
  const known = ranges.filter(({ type }) => type === 'ECOSYSTEM')
  if (!known.length) {
    const listed = list(Version).parse(versions).slice(0, MAX_VERSIONS)
    return listed.map((version) => ({ introduced: version, lastAffected: version, fixed: null }))
  }
  return known.flatMap(({ events }) => {
    const at = (event: z.infer<typeof Event>): string => event.introduced ?? event.fixed ?? event.last_affected ?? ''
    // Debian writes "fixed in 0" for a release that was never affected.
    if (events.some(({ fixed }) => fixed === '0')) return []
    const sorted = events.toSorted((a, b) => Number(at(b) === '0') - Number(at(a) === '0') || order(at(a), at(b)))
    const spans: Span[] = []
    let open: Span | undefined
    for (const { introduced, fixed, last_affected: lastAffected } of sorted) {
      if (introduced !== undefined && !open) {
        open = { introduced: introduced === '0' ? undefined : introduced, fixed: null }
        spans.push(open)
      }
      if (open && (fixed ?? lastAffected) !== undefined) {
        Object.assign(open, { fixed: fixed ?? null, lastAffected })
        open = undefined
      }
    }
    return spans
  })
}

export const titleOf = ({ summary }: OsvRecord): string | undefined =>
  summary?.replace(/\p{Cc}+/gu, ' ').slice(0, 120) || undefined

export function cvesOf({ id, upstream, aliases, related }: OsvRecord): string[] {
  const ids = id.includes('CVE-') ? [id] : [...upstream, ...aliases, ...related]
  return [...new Set(ids.flatMap((each) => /CVE-\d{4}-\d{1,10}/.exec(each)?.[0] ?? []))].slice(0, MAX_CVES)
}

/** Throws if the record is malformed. */
export function parseRecord(json: unknown, distribution: Distribution): Parsed {
  const record = OsvRecord.parse(json)
  const entries = record.affected.flatMap((affected) => {
    const { ecosystem = '', name = '' } = affected.package ?? {}
    const release = releaseOf(ecosystem, distribution)
    if (!release) return []
    const spans = spansOf(affected, ORDERS[DISTRIBUTIONS[distribution]])
    return [{ affected, release, name, spans, pro: ecosystem.includes(':Pro:') }]
  })
  const releases = [...new Set(entries.map(({ release }) => release))]
  const { id, withdrawn } = record
  const cves = cvesOf(record)
  if (withdrawn || OTHER_PRODUCTS.test(id) || (BUG_FIX.test(id) && !cves.length)) return { releases, rows: [] }

  // Where Ubuntu Pro has an entry beside the free archive's, a free fix counts first, and else Pro's.
  const merit = ({ spans, pro }: (typeof entries)[number]): number =>
    (spans.some(({ fixed }) => fixed !== null) ? 2 : 0) + Number(!pro)
  const best = new Map<string, number>()
  const streams = new Map<string | undefined, string>()
  for (const entry of entries) {
    const key = `${entry.release} ${entry.name}`
    if (distribution === 'Ubuntu') best.set(key, Math.max(best.get(key) ?? 0, merit(entry)))
    for (const { fixed } of entry.spans) {
      const stream = fixed && streamOf(entry.name, fixed)
      if (stream) streams.set(moduleBuild(fixed), stream)
    }
  }

  // A rebuild may lack the package that names the stream.
  const [sole, another] = new Set(streams.values())
  const title = titleOf(record)
  const rows = entries.flatMap((entry) => {
    const { affected, release, name, spans, pro } = entry
    if (merit(entry) < (best.get(`${release} ${name}`) ?? 0)) return []
    const severity = severityOf(record, affected)
    return spans.map((span) => {
      const summary = pro && span.fixed ? 'the fix needs Ubuntu Pro' : title
      const build = moduleBuild(span.fixed ?? '')
      const stream = build && (another ? streams.get(build) : sole)
      return { release, name, row: { id, severity, ...span, cves, summary, stream } }
    })
  })
  return { releases, rows: DISTRIBUTIONS[distribution] === 'rpm' ? firstFixes(rows) : rows }
}

/** AlmaLinux lists every later rebuild of a module's package too, and the first already has the fix. */
function firstFixes(rows: Parsed['rows']): Parsed['rows'] {
  const first = new Map<string, Parsed['rows'][number]>()
  for (const each of rows) {
    const { fixed, introduced, lastAffected, stream } = each.row
    const key = [each.release, each.name, introduced, lastAffected, stream, !fixed, !moduleBuild(fixed ?? '')].join(' ')
    const other = first.get(key)?.row.fixed
    if (!other || ORDERS.rpm(fixed ?? '', other) < 0) first.set(key, each)
  }
  return [...first.values()]
}
