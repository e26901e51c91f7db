/** The advisory index: immutable blobs named by their hashes, which every tenant shares. */
import { promisify } from 'node:util'
import { crc32, gunzip, gzip } from 'node:zlib'
import { LRUCache } from 'lru-cache'
import type { Deps } from '../deps.ts'
import { sha256, shardOf } from '../hash.ts'
import { systemBlobKey } from '../platform/layout.ts'
import type { FeedName } from './feed.ts'
import type { Advisory } from './schemas.ts'

/** One range of affected versions. */
export interface Row extends Advisory {
  introduced?: string | undefined
  lastAffected?: string | undefined
  stream?: string | undefined
  /** Versions from this one on are not affected, though no fix is published. */
  limit?: string | undefined
  /** In place of a range, these versions alone. */
  versions?: string[] | undefined
  /** Other records of the same flaw. */
  aliases?: string[] | undefined
}

/** A registry has no releases. Its rows are filed under these two in their place. */
export const [FLAWS, MALWARE] = ['flaws', 'malware']

export type Span = Pick<Row, 'introduced' | 'fixed' | 'lastAffected' | 'limit' | 'versions'>

export interface Index {
  /** The releases that any record has ever named. */
  releases: string[]
  /** The hash of each bucket's blob. */
  buckets: Record<string, string>
}

/** The rows of the packages that share a blob. Each package's are parsed when first asked for. */
export type Bucket = (name: string) => Row[]

export const compress = promisify(gzip)
export const expand = async (bytes: Uint8Array): Promise<string> => (await promisify(gunzip)(bytes)).toString()

/** The key states the format, because the blobs are bare lines of text. */
export const storeKey = (feed: FeedName, hash: string): string =>
  systemBlobKey('advisories', 'v1', feed.replace(' ', '-'), hash)

/** Most of a feed is about dozens of kernels, of which a minion has one, so each has a bucket of its own. */
export function bucketOf(release: string, name: string): string {
  const isKernel = /^(linux|kernel)(-|$)/.test(name) && release !== FLAWS && release !== MALWARE
  return `${release}/${isKernel ? name : shards.memo(name)}`
}

const shards = new LRUCache({ max: 50_000, memoMethod: (name: string) => shardOf(name, 16) })

/** A bucket is lines of text, so that an import can drop an entry's rows without parsing the others. */
export const tagOf = (entry: string): string => JSON.stringify(entry)
export const lineOf = (tag: string, name: string, row: Row): string => `${tag}\t${name}\t${JSON.stringify(row)}`
export const tagOfLine = (line: string): string => line.slice(0, line.indexOf('\t'))

export async function putBytes(deps: Deps, feed: FeedName, bytes: Uint8Array): Promise<string> {
  const hash = sha256(bytes).slice(0, 32)
  await deps.blobs.put(storeKey(feed, hash), bytes)
  return hash
}

export async function putText(deps: Deps, feed: FeedName, text: string): Promise<string> {
  return putBytes(deps, feed, await compress(text))
}

export async function getBytes(deps: Deps, feed: FeedName, hash: string): Promise<Uint8Array> {
  const bytes = await deps.blobs.get(storeKey(feed, hash))
  if (!bytes) throw new Error(`a part of ${feed}'s advisory index is gone`)
  return bytes
}

export async function getText(deps: Deps, feed: FeedName, hash: string): Promise<string> {
  return expand(await getBytes(deps, feed, hash))
}

/** The cache is sized in characters. Readers that arrive together share one read. */
const cache = new LRUCache<string, { value: unknown; size: number }, () => Promise<{ value: unknown; size: number }>>({
  maxSize: 48 * 2 ** 20,
  sizeCalculation: ({ size }) => size + 1,
  ignoreFetchAbort: true,
  fetchMethod: (_hash, _stale, { context }) => context(),
})

async function cached<T>(deps: Deps, feed: FeedName, hash: string, parse: (text: string) => T): Promise<T> {
  const context = async () => {
    const text = await getText(deps, feed, hash)
    return { value: parse(text), size: text.length }
  }
  return (await cache.forceFetch(hash, { context })).value as T
}

export function readIndex(deps: Deps, feed: FeedName, hash: string): Promise<Index> {
  return cached<Index>(deps, feed, hash, JSON.parse)
}

/**
 * Tells whether a bucket may have rows of a package, from four bytes a row. npm has hundreds of thousands of malicious
 * packages, of which hardly a minion has one, and whole they would push all else out of the cache.
 */
export async function readNames(deps: Deps, feed: FeedName, hash: string): Promise<(name: string) => boolean> {
  const context = async () => {
    const lines = (await getText(deps, feed, hash)).split('\n')
    const value = Uint32Array.from(lines, (line) => crc32(line.split('\t', 2)[1] ?? ''))
    return { value, size: value.byteLength }
  }
  const sums = (await cache.forceFetch(`names ${hash}`, { context })).value as Uint32Array
  return (name) => sums.includes(crc32(name))
}

export function readBucket(deps: Deps, feed: FeedName, hash: string): Promise<Bucket> {
  return cached(deps, feed, hash, (text) => {
    const packages = new Map<string, { json: string[]; rows?: Row[] }>()
    for (const line of text.split('\n').filter(Boolean)) {
      const [, name = '', json = ''] = line.split('\t')
      packages.get(name)?.json.push(json) ?? packages.set(name, { json: [json] })
    }
    return (name) => {
      const found = packages.get(name)
      if (found) found.rows ??= JSON.parse(`[${found.json.splice(0).join()}]`)
      return found?.rows ?? []
    }
  })
}
