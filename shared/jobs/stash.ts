import { LRUCache } from 'lru-cache'
import type { Deps } from '../deps.ts'
import { sha256 } from '../hash.ts'
import { blobKey } from '../platform/layout.ts'

/** Immutable data of a job: in the item while small, else in a blob named by its hash. */
export type Stash<T> = { value: T } | { blob: string }

/** Only the jobs under way are read often, so a count keeps ended ones from filling it. */
const cache = new LRUCache<string, { value: unknown }>({ max: 256, maxSize: 32 * 2 ** 20 })

export async function stash<T>(deps: Deps, tenant: string, value: T, inlineBytes: number): Promise<Stash<T>> {
  const bytes = Buffer.from(JSON.stringify(value))
  if (bytes.length <= inlineBytes) return { value }
  const blob = sha256(bytes)
  await deps.blobs.put(blobKey(tenant, 'jobs', blob), bytes)
  return { blob }
}

export async function unstash<T>(deps: Deps, tenant: string, stashed: Stash<T>): Promise<T> {
  if ('value' in stashed) return stashed.value
  const key = blobKey(tenant, 'jobs', stashed.blob)
  let entry = cache.get(key)
  if (!entry) {
    const bytes = await deps.blobs.get(key)
    if (!bytes) throw new Error(`the blob ${key} of a job is gone`)
    entry = { value: JSON.parse(Buffer.from(bytes).toString()) }
    cache.set(key, entry, { size: bytes.length })
  }
  return entry.value as T
}
