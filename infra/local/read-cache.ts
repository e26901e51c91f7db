import { LRUCache } from 'lru-cache'
import type { ItemKey, Row } from '../../shared/platform/items.ts'
import type { Query, RowPage } from '../../shared/platform/table-store.ts'

/** SQLite gives a shorter page quickly enough. */
const FEWEST_ROWS = 100
/** Every request of a minion reads from these partitions, and few write to them. */
const OFTEN_READ = /^t#\w+#(replicas|minions)#/
/** A character takes one byte, or two in a text that is not all Latin-1. */
const MAX_CHARACTERS = 32 * 2 ** 20
const ROW_OVERHEAD = 200

interface Partition {
  pages: Map<string, RowPage>
  rows: Map<string, Row>
  size: number
}

/**
 * Keeps a partition's long pages and often read rows until it is next written. This process alone writes the table, and
 * nothing is kept while a write is under way. So what is kept is what SQLite would give.
 */
export class ReadCache {
  private readonly partitions = new LRUCache<string, Partition>({
    maxSize: MAX_CHARACTERS,
    sizeCalculation: ({ size }) => size,
  })
  private readonly writes = new Set<{ changed: string[] | 'all' }>()

  row({ pk, sk }: ItemKey, load: () => Row | undefined): Row | undefined {
    if (!OFTEN_READ.test(pk)) return load()
    const kept = this.partitions.get(pk)?.rows.get(sk)
    if (kept) return kept
    const row = load()
    if (row) this.makeRoom(pk, [row])?.rows.set(sk, row)
    return row
  }

  page(pk: string, { prefix, after, descending, limit }: Query, load: () => RowPage): RowPage {
    const key = JSON.stringify([prefix, after, descending, limit])
    const kept = this.partitions.get(pk)?.pages.get(key)
    if (kept) return kept
    const page = load()
    if (page.rows.length >= FEWEST_ROWS) this.makeRoom(pk, page.rows)?.pages.set(key, page)
    return page
  }

  /** Makes a write that may change these partitions. */
  async during<T>(changed: string[] | 'all', write: () => Promise<T>): Promise<T> {
    if (changed === 'all') this.partitions.clear()
    else for (const pk of changed) this.partitions.delete(pk)
    const entry = { changed }
    this.writes.add(entry)
    try {
      return await write()
    } finally {
      this.writes.delete(entry)
    }
  }

  /** Gives the place to keep these rows, or nothing while their partition is being written. */
  private makeRoom(pk: string, added: readonly Row[]): Partition | undefined {
    for (const { changed } of this.writes) if (changed === 'all' || changed.includes(pk)) return undefined
    const { pages = new Map(), rows = new Map(), size = 0 } = this.partitions.get(pk) ?? {}
    const total = added.reduce((sum, { sk, data = '' }) => sum + sk.length + data.length + ROW_OVERHEAD, size)
    const partition = { pages, rows, size: total }
    this.partitions.set(pk, partition)
    return partition
  }
}
