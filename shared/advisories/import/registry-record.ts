/** An OSV record of npm, Packagist or RubyGems, as rows of the index. */
import { indexedName, type Registry } from '../applications/ecosystems.ts'
import { VERSIONS } from '../applications/versions.ts'
import { affects } from '../match.ts'
import { FLAWS, MALWARE, type Span } from '../store.ts'
import type { Order } from '../versions.ts'
import { type Affected, cvesOf, list, OsvRecord, type Parsed, titleOf, Version } from './osv.ts'
import { severityOf } from './severity.ts'

type Event = Affected['ranges'][number]['events'][number]

const Versions = list(Version)
const MAX_ALIASES = 10
const EMBEDDED_MALWARE = 'CWE-506'

/** Drupal's modules come from a Composer repository of its own. Any other repository has other code under the name. */
const isOf = (ecosystem: string, registry: Registry): boolean =>
  ecosystem
    .trim()
    .toLowerCase()
    .replace(/:https:\/\/packages\.drupal\.org\/8$/, '') === registry.toLowerCase()

/** Throws if the record is malformed. */
export function parseRegistryRecord(json: unknown, registry: Registry): Parsed {
  const record = OsvRecord.parse(json)
  const own = record.affected.filter((affected) => isOf(affected.package?.ecosystem ?? '', registry))
  const releases = own.length ? [FLAWS] : []
  if (record.withdrawn) return { releases, rows: [] }

  const { id } = record
  const isListedMalware = id.startsWith('MAL-')
  const malicious = isListedMalware || record.database_specific?.cwe_ids.includes(EMBEDDED_MALWARE) || undefined
  const aliases = record.aliases.filter((alias) => !alias.startsWith('CVE-')).slice(0, MAX_ALIASES)
  // A related CVE is another flaw.
  const cves = cvesOf({ ...record, related: [] })
  const summary = isListedMalware ? undefined : titleOf(record)
  const rows = own.flatMap((affected) => {
    const severity = isListedMalware ? 'critical' : severityOf(record, affected)
    return spansOf(affected, VERSIONS[registry].order).map((span) => ({
      release: isListedMalware ? MALWARE : FLAWS,
      name: indexedName(registry, affected.package?.name ?? ''),
      row: { id, severity, ...span, cves, summary, malicious, aliases: aliases.length ? aliases : undefined },
    }))
  })
  return { releases, rows }
}

/** A version is affected if it is in any range, or is listed. */
function spansOf(affected: Affected, order: Order): Span[] {
  const ranges = affected.ranges.filter(({ type }) => type !== 'GIT')
  const spans = ranges.flatMap(({ events }) => spansOfRange(events, order))
  // GitHub says here where a range ends if the registry itself has no fixed version.
  const [, orEqual, bound] =
    /^<(=?) *(\S+)$/.exec(affected.database_specific?.last_known_affected_version_range ?? '') ?? []
  for (const span of spans) {
    if (bound && !span.fixed && !span.lastAffected && !span.limit) span[orEqual ? 'lastAffected' : 'limit'] = bound
  }
  const inRange = (version: string): boolean => spans.some((span) => affects(span, version, order))
  const versions = Versions.parse(affected.versions).filter((version) => /^v?\d/i.test(version) && !inRange(version))
  return versions.length ? [...spans, { fixed: null, versions }] : spans
}

function spansOfRange(events: Event[], order: Order): Span[] {
  const at = (event: Event): string => event.introduced ?? event.fixed ?? event.last_affected ?? ''
  const limits = events.flatMap(({ limit }) => limit ?? [])
  const limit = limits.some((each) => each.includes('*')) ? undefined : limits.sort(order).at(-1)
  const bounds = events.filter(at)
  if (bounds.some((event) => !/^v?\d/i.test(at(event)))) throw new Error('a bound of a range is no version')
  // Pairs stand as they are written, as sorting would mix up two ranges that meet at one version.
  if (!bounds.every(({ introduced }, place) => (introduced !== undefined) === (place % 2 === 0))) {
    bounds.sort((a, b) => Number(b.introduced === '0') - Number(a.introduced === '0') || order(at(a), at(b)))
  }
  const spans: Span[] = []
  let open: Span | undefined
  for (const { introduced, fixed, last_affected: lastAffected } of bounds) {
    if (introduced !== undefined && !open) {
      open = { introduced: introduced === '0' ? undefined : introduced, fixed: null, limit }
      spans.push(open)
    }
    if (open && (fixed ?? lastAffected) !== undefined) {
      Object.assign(open, { fixed: fixed ?? null, lastAffected })
      open = undefined
    }
  }
  return spans
}
