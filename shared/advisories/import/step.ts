/** One bounded step from what has been imported towards what the source now holds. */
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { SECOND } from '../../time.ts'
import { isRegistry } from '../applications/ecosystems.ts'
import type { FeedName } from '../feed.ts'
import { bucketOf, compress, expand, getBytes, type Index, lineOf, putBytes, tagOf, tagOfLine } from '../store.ts'
import { MB, Replaced } from './bytes.ts'
import { type Parsed, parseRecord } from './osv.ts'
import { parseRegistryRecord } from './registry-record.ts'
import { type Entry, recordsOf } from './source.ts'

/** `buckets` are places in `Progress.names`. */
type Imported = [name: string, stamp: string, records: number, unreadable: number, buckets: number[]]

export interface Progress extends Index {
  /** The name of every bucket that there has been. */
  names: string[]
  entries: Imported[]
}

export interface Budget {
  ms: number
  characters: number
}

/** A step and the merge that follows it stay well inside the worker's two minutes and 1 GB. */
export const BUDGET: Budget = { ms: 25 * SECOND, characters: 16 * MB }

function parseAll(json: unknown, feed: FeedName): (Parsed | undefined)[] {
  return recordsOf(json).map((record) => {
    try {
      return isRegistry(feed) ? parseRegistryRecord(record, feed) : parseRecord(record, feed)
    } catch {
      return undefined
    }
  })
}

/** It goes by each entry's stamp alone, so it loses nothing if the source was replaced since the last step. */
export async function importStep(
  deps: Deps,
  feed: FeedName,
  before: Progress,
  entries: Entry[],
  budget: Budget,
): Promise<{ progress: Progress; done: boolean }> {
  const imported = new Map(before.entries.map((entry) => [entry[0], entry]))
  const places = new Map(before.names.map((name, at) => [name, at]))
  const releases = new Set(before.releases)
  const [added, dropped, thinned] = [new Map<string, string[]>(), new Set<string>(), new Set<string | undefined>()]
  const drop = (name: string): void => {
    dropped.add(tagOf(name))
    for (const at of imported.get(name)?.[4] ?? []) thinned.add(before.names[at])
    imported.delete(name)
  }
  const current = new Map(entries.map((entry) => [entry.name, entry]))
  for (const name of imported.keys()) if (!current.has(name)) drop(name)

  const deadline = performance.now() + budget.ms
  let characters = 0
  let done = true
  for (const { name, stamp, read } of current.values()) {
    const former = imported.get(name)
    if (former?.[1] === stamp) continue
    const json = await read().catch((error) => (error instanceof Replaced ? error : Promise.reject(error)))
    done = !(json instanceof Replaced)
    if (!done) break
    const all = parseAll(json, feed)
    const parsed = all.filter((each) => each !== undefined)
    if (former && all.length > 0 && parsed.length === 0) {
      // A damaged entry must not resolve alerts, so its last readable version still counts.
      imported.set(name, [name, stamp, former[2], all.length, former[4]])
      continue
    }
    if (former) drop(name)
    const buckets = new Set<number>()
    for (const release of parsed.flatMap((each) => each.releases)) releases.add(release)
    for (const { release, name: source, row } of parsed.flatMap(({ rows }) => rows)) {
      const [bucket, line] = [bucketOf(release, source), lineOf(tagOf(name), source, row)]
      if (!places.has(bucket)) places.set(bucket, places.size)
      buckets.add(places.get(bucket) ?? 0)
      added.get(bucket)?.push(line) ?? added.set(bucket, [line])
      characters += line.length
    }
    const records = parsed.filter((each) => each.releases.length).length
    imported.set(name, [name, stamp, records, all.length - parsed.length, [...buckets]])
    done = characters < budget.characters && performance.now() < deadline
    if (!done) break
  }

  const buckets = { ...before.buckets }
  const changed = [...places.keys()].filter((bucket) => added.has(bucket) || thinned.has(bucket))
  await inParallel(
    changed,
    async (bucket) => {
      const hash = buckets[bucket]
      let kept = hash ? await getBytes(deps, feed, hash) : Buffer.alloc(0)
      let lines = added.get(bucket) ?? []
      added.delete(bucket)
      // Gzip files can be joined, so a bucket that only grows is not unpacked.
      if (thinned.has(bucket)) {
        const old = (await expand(kept)).split('\n').filter((line) => line && !dropped.has(tagOfLine(line)))
        ;[kept, lines] = [Buffer.alloc(0), old.concat(lines)]
      }
      const fresh = await compress(`${lines.join('\n')}\n`)
      buckets[bucket] = await putBytes(deps, feed, Buffer.concat([kept, fresh]))
    },
    8,
  )
  const progress = {
    releases: [...releases].sort(),
    buckets,
    names: [...places.keys()],
    entries: [...imported.values()],
  }
  return { progress, done }
}
