import { LRUCache } from 'lru-cache'
import type { Query, RowPage } from '../../shared/platform/table-store.ts'

/** SQLite gives a shorter page quickly enough. */
const FEWEST_ROWS = 100
const MAX_BYTES = 32 * 2 ** 20
const ROW_BYTES = 200

interface Partition {
  pages: Map<string, RowPage>
  bytes: number
}

/**
 * Keeps the long pages of a partition until it is next written, as every wide target reads the whole inventory. This
 * process alone writes the table, and nothing is kept while a write is under way. So a kept page is what SQLite would give.
 */
export class PageCache {
  private readonly partitions = new LRUCache<string, Partition>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ bytes }) => bytes,
  })
  private readonly writes = new Set<{ touches(pk: string): boolean }>()

  read(pk: string, { prefix, after, descending, limit }: Query, load: () => RowPage): RowPage {
    const key = JSON.stringify([prefix, after, descending, limit])
    const { pages = new Map<string, RowPage>(), bytes = 0 } = this.partitions.get(pk) ?? {}
    const kept = pages.get(key)
    if (kept) return kept
    const page = load()
    if (page.rows.length < FEWEST_ROWS || [...this.writes].some(({ touches }) => touches(pk))) return page
    const added = page.rows.reduce((sum, { sk, data = '' }) => sum + sk.length + data.length + ROW_BYTES, 0)
    this.partitions.set(pk, { pages: pages.set(key, page), bytes: bytes + added })
    return page
  }

  /** Makes a write that may change these partitions. */
  async during<T>(changed: string[] | 'all', write: () => Promise<T>): Promise<T> {
    if (changed === 'all') this.partitions.clear()
    else for (const pk of changed) this.partitions.delete(pk)
    const entry = { touches: (pk: string) => changed === 'all' || changed.includes(pk) }
    this.writes.add(entry)
    try {
      return await write()
    } finally {
      this.writes.delete(entry)
    }
  }
}
