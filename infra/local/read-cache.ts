import { LRUCache } from 'lru-cache'
import { type ItemKey, keyText, parseOnce, type Row } from '../../shared/platform/items.ts'
import type { Query, RowPage } from '../../shared/platform/table-store.ts'

/** Jobs, minions' requests and the overview read these partitions again and again. */
const OFTEN_READ = /^t#\w+#(replicas|minions|seen|conformity|inbox|runs|deferrals|nodegroups)#/
/** A target reads every minion of its tenant, so these are kept parsed as well, which about doubles their size. */
const INVENTORY = /^t#\w+#minions#/
/** These gain rows with each job, and pages with each look at the event feed, however small the fleet is. */
const OF_JOBS = /^t#\w+#(inbox|runs|deferrals)#/
const JOBS_KEPT_MS = 30_000
/** For pages, and as many for rows. A character takes one byte, or two in a text that is not all Latin-1. */
const MAX_CHARACTERS = 24 * 2 ** 20
const MAX_ROW_CHARACTERS = 8000
const ROW_OVERHEAD = 200

const sizeOf = ({ sk, data = '' }: Row): number => sk.length + data.length + ROW_OVERHEAD
/** To `LRUCache`, 0 means for ever. */
const ttlOf = (pk: string): number => (OF_JOBS.test(pk) ? JOBS_KEPT_MS : 0)
/** Reading the clock costs less than the timer with which `LRUCache` would remember it. */
const CACHE = { maxSize: MAX_CHARACTERS, ttlResolution: 0 }

/**
 * Keeps an often read partition's pages until it is next written, and its rows as last read or written. This process
 * alone writes the table, and nothing is kept that a write under way may change. So what is kept is what SQLite would give.
 */
export class ReadCache {
  private readonly partitions = new LRUCache<string, { pages: Map<string, RowPage>; size: number }>({
    ...CACHE,
    sizeCalculation: ({ size }) => size,
    // Adding a page must not give the older ones a longer life.
    noUpdateTTL: true,
  })
  private readonly rows = new LRUCache<string, Row>({
    ...CACHE,
    maxEntrySize: MAX_ROW_CHARACTERS,
    sizeCalculation: sizeOf,
  })
  private purgedAt = performance.now()
  /** How many writes are under way, by partition, by key and for `all`. */
  private readonly writing = new Map<string, number>()

  row(key: ItemKey, load: () => Row | undefined): Row | undefined {
    if (!OFTEN_READ.test(key.pk)) return load()
    const kept = this.rows.get(keyText(key))
    if (kept) return kept
    const row = load()
    if (row) this.keep(row)
    return row
  }

  page(pk: string, { prefix, after, descending, limit }: Query, load: () => RowPage): RowPage {
    if (!OFTEN_READ.test(pk)) return load()
    const key = JSON.stringify([prefix, after, descending, limit])
    const { pages = new Map<string, RowPage>(), size = 0 } = this.partitions.get(pk) ?? {}
    const kept = pages.get(key)
    if (kept) return kept
    const loaded = load()
    if (!this.isSettled(pk)) return loaded
    // A row that is kept already is not held twice.
    const page = { ...loaded, rows: loaded.rows.map((row) => this.rows.peek(keyText(row)) ?? row) }
    if (INVENTORY.test(pk)) page.rows.forEach(parseOnce)
    const total = page.rows.reduce((sum, row) => sum + sizeOf(row), size + key.length + ROW_OVERHEAD)
    this.partitions.set(pk, { pages: pages.set(key, page), size: total }, { ttl: ttlOf(pk) })
    return page
  }

  /** Makes a write that may change these rows. `stored` gives those that it is known to have put. */
  async during<T>(changed: ItemKey[] | 'all', write: () => Promise<T>, stored?: (result: T) => Row[]): Promise<T> {
    const names = changed === 'all' ? [changed] : changed.flatMap((key) => [key.pk, keyText(key)])
    this.forget(changed)
    this.count(names, 1)
    let rows: Row[] = []
    try {
      const result = await write()
      rows = stored?.(result) ?? []
      return result
    } finally {
      this.count(names, -1)
      for (const row of rows) if (OFTEN_READ.test(row.pk)) this.keep(row)
    }
  }

  private forget(changed: ItemKey[] | 'all'): void {
    if (changed === 'all') {
      this.partitions.clear()
      this.rows.clear()
      return
    }
    for (const key of changed) {
      this.partitions.delete(key.pk)
      this.rows.delete(keyText(key))
    }
  }

  private keep(row: Row): void {
    const name = keyText(row)
    if (this.isSettled(name)) this.rows.set(name, row, { ttl: ttlOf(row.pk) })
    // What has expired would stay for as long as nobody asks for it.
    if (performance.now() - this.purgedAt < JOBS_KEPT_MS) return
    this.purgedAt = performance.now()
    this.rows.purgeStale()
    this.partitions.purgeStale()
  }

  private isSettled(name: string): boolean {
    return !this.writing.has(name) && !this.writing.has('all')
  }

  private count(names: string[], by: number): void {
    for (const name of names) {
      const count = (this.writing.get(name) ?? 0) + by
      if (count > 0) this.writing.set(name, count)
      else this.writing.delete(name)
    }
  }
}
