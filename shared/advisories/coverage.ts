/** Reads the part of a feed that a minion needs, and says how far it can be trusted. */
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { DAY, iso } from '../time.ts'
import { type FeedName, needFeed } from './feed.ts'
import type { Match } from './match.ts'
import { type Bucket, bucketOf, type Index, MALWARE, readBucket, readIndex, readNames } from './store.ts'

interface Doubt {
  /** Says why the matches may be incomplete. */
  unknownBecause?: string | undefined
  /** A feed has yet to be imported, so having no match says nothing at all. */
  waiting?: boolean | undefined
}

export type Verdict = Doubt & { matches: Match[] }
export type Coverage = Doubt & { rowsOf?: Bucket }

const MAX_FEED_AGE = 3 * DAY

/** The advisories of a feed that has stopped still count, but the lack of a match no longer proves a minion clear. */
export async function openFeed(deps: Deps, name: FeedName): Promise<Doubt & { index?: Index; failing?: boolean }> {
  const off = deps.settings.advisories ? undefined : 'the advisory feed is off; `--advisories` turns it on'
  const feed = await needFeed(deps, name)
  if (!feed?.index) {
    const state = feed?.error ? `cannot be imported: ${feed.error}` : 'is being imported'
    return { unknownBecause: off ?? `the feed of ${name} ${state}`, waiting: !off, failing: !!feed?.error }
  }
  const old = deps.now() - (feed.checkedAt ?? 0) > MAX_FEED_AGE
  return {
    index: await readIndex(deps, name, feed.index),
    unknownBecause: off ?? (old ? `the feed of ${name} was last read at ${iso(feed.checkedAt)}` : undefined),
  }
}

/** Reads only the buckets that these packages are in. */
export async function readRows(
  deps: Deps,
  feed: FeedName,
  index: Index,
  release: string,
  names: string[],
): Promise<Bucket> {
  const wanted = new Map<string, string[]>()
  for (const name of new Set(names)) {
    const bucket = bucketOf(release, name)
    wanted.get(bucket)?.push(name) ?? wanted.set(bucket, [name])
  }
  const buckets = new Map<string, Bucket>()
  await inParallel([...wanted], async ([bucket, own]) => {
    const hash = index.buckets[bucket]
    if (!hash || (release === MALWARE && !own.some(await readNames(deps, feed, hash)))) return
    buckets.set(bucket, await readBucket(deps, feed, hash))
  })
  return (name) => buckets.get(bucketOf(release, name))?.(name) ?? []
}
