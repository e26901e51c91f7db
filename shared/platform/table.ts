import { inParallel } from '../batches.ts'
import { AGAIN, despiteContention } from './contention.ts'
import { fromRow, type Item, type ItemKey, type Key, keyOf, keyText, type PartitionKey, type Row } from './items.ts'
import { mergePages } from './merge-pages.ts'
import { isReplicated, replicaChanges } from './replicas.ts'
import { checkChanges, checkCommit, checkKey, checkQuery } from './table-limits.ts'
import type { Condition, Delete, Put, Query, TableStore } from './table-store.ts'
import {
  addOf,
  type Committed,
  type CounterOptions,
  changeOf,
  ifAbsent,
  ifUnchanged,
  putOf,
  type Write,
} from './writes.ts'

/** A partition's key, or what `shardsOf` gives. */
type Partitions<T> = PartitionKey<T> | readonly PartitionKey<T>[]

type Range = Omit<Query, 'limit'>

export interface Page<T> {
  items: T[]
  /** Pass as `after` for the next page. A page may be short, or empty, and still not be the last. */
  next?: string | undefined
}

/** The table as the domain uses it, on either store. Reads are strongly consistent, and expired items read as absent. */
export class Table {
  constructor(
    private readonly store: TableStore,
    private readonly now: () => number = Date.now,
  ) {}

  /** Takes a key, or an item to read again. */
  async get<T extends Item>(key: Key<T> | T): Promise<T | undefined> {
    return this.live<T>(await this.rows([key]))[0]
  }

  /** Answers in the order asked. */
  getMany<K extends readonly Key<Item>[]>(
    keys: readonly [...K],
  ): Promise<{ -readonly [At in keyof K]: (K[At] extends Key<infer T> ? T : never) | undefined }>
  getMany<T extends Item>(keys: readonly (Key<T> | T)[]): Promise<(T | undefined)[]>
  async getMany(keys: readonly ItemKey[]): Promise<(Item | undefined)[]> {
    const distinct = [...new Map(keys.map((key) => [keyText(key), key])).values()]
    const found = new Map(this.live(await this.rows(distinct)).map((item) => [keyText(item), item]))
    return keys.map((key) => found.get(keyText(key)))
  }

  /** Of one partition, or of several shards as one. */
  async page<T extends Item>(pk: Partitions<T>, query: Query = {}): Promise<Page<T>> {
    checkQuery(query)
    const { rows, next } = await (typeof pk === 'string'
      ? this.store.query(pk, query)
      : mergePages(pk, query, (shard, after, limit) => this.store.query(shard, { ...query, after, limit })))
    return { items: this.live<T>(rows), next }
  }

  /** Keys alone, expired items included, for deleting a partition. */
  async keys(pk: string, limit: number): Promise<ItemKey[]> {
    checkQuery({ limit })
    return (await this.store.query(pk, { limit })).rows.map(keyOf)
  }

  /** Every item in the range. For ranges that a stated limit keeps small; page the others. */
  async all<T extends Item>(pk: Partitions<T>, range: Range = {}): Promise<T[]> {
    if (typeof pk !== 'string') {
      const items = (await inParallel(pk, (shard) => this.all<T>(shard, range))).flat()
      return items.sort((a, b) => (a.sk < b.sk !== !!range.descending ? -1 : 1))
    }
    const pages: T[][] = []
    let after = range.after
    do {
      const page: Page<T> = await this.page<T>(pk, { ...range, after })
      pages.push(page.items)
      after = page.next
    } while (after)
    return pages.flat()
  }

  /** Keys that the index believes are due, oldest first. The index lags: read the item before acting. */
  dueKeys(shard: number): AsyncGenerator<ItemKey[]> {
    return this.store.due(shard, this.now())
  }

  /** Hides a due item from `dueKeys` until then, or until it is next written. False if it is no longer due. */
  lease(key: ItemKey, until: number): Promise<boolean> {
    return this.store.lease(keyOf(key), this.now(), until)
  }

  async put<T extends Item>(item: T): Promise<T> {
    const { change, stored } = putOf(item)
    await this.write(change)
    return stored
  }

  /** Not atomic. Keys must be distinct. */
  async putMany<T extends Item>(items: T[]): Promise<void> {
    await this.writeMany(items.map((item) => putOf(item).change))
  }

  async delete(key: ItemKey): Promise<void> {
    await this.write({ type: 'delete', row: keyOf(key) })
  }

  /** Not atomic. Keys must be distinct. */
  deleteMany(keys: ItemKey[]): Promise<void> {
    return this.writeMany(keys.map((key) => ({ type: 'delete', row: keyOf(key) })))
  }

  /** Writes the item unless one is there. Gives what was stored, or nothing if another writer won. */
  create<T extends Item>(item: T): Promise<T | undefined> {
    return this.putIf(item, ifAbsent(this.now()))
  }

  /** Writes a changed copy of an item that was read, unless it has been written since. */
  replace<T extends Item>(item: T): Promise<T | undefined> {
    return this.putIf(item, ifUnchanged(item))
  }

  /** Deletes an item that was read, unless it has been written since. */
  remove(item: Item): Promise<boolean> {
    return this.write({ type: 'delete', row: keyOf(item), condition: ifUnchanged(item) })
  }

  /**
   * Reads, changes and writes an item, again if another writer got in between; so `change` must do nothing else.
   * It returns the new item, `null` to delete, or `undefined` to write nothing. Gives the item as it then stands.
   *
   * @example await table.mutate(key, (token) => token && { ...token, revoked: true })
   */
  mutate<T extends Item>(
    key: Key<T> | T,
    change: (item: T | undefined) => T | null | undefined,
  ): Promise<T | undefined> {
    return despiteContention<T | undefined>(async () => {
      const before = await this.get<T>(key)
      const after = change(before)
      if (after === undefined || after === before) return before
      if (after === null) return !before || (await this.remove(before)) ? undefined : AGAIN
      return (await (before ? this.replace<T>({ ...after, rev: before.rev }) : this.create<T>(after))) ?? AGAIN
    })
  }

  /**
   * Adds to a counter, unless that would take it past `limit`. Gives the count as it then stands, which may include
   * what others have added since. Adding 0 reads it.
   */
  async add(key: ItemKey, amount: number, options: CounterOptions = {}): Promise<number | undefined> {
    const change = addOf(key, amount, options)
    checkChanges([change])
    if (amount !== 0) return this.store.add(change)
    const count = (await this.rows([key]))[0]?.n ?? 0
    return count > (options.limit ?? count) ? undefined : count
  }

  /** The counters whose sort keys start with `prefix`, by sort key. */
  async counts(pk: string, prefix: string): Promise<Map<string, number>> {
    const counts = new Map<string, number>()
    let after: string | undefined
    do {
      const { rows, next } = await this.store.query(pk, { prefix, after })
      for (const { sk, n = 0 } of rows) counts.set(sk, n)
      after = next
    } while (after)
    return counts
  }

  /**
   * Makes all of up to 100 writes to distinct keys, or none. If it throws, it has also made either all or none. On AWS
   * each write costs double, and a read of several items that overlaps the commit may see only some of them changed.
   *
   * @example
   * const { ok } = await table.commit([{ create: minion }, { remove: denied }])
   */
  async commit<W extends readonly Write[]>(writes: readonly [...W]): Promise<Committed<W>> {
    const now = this.now()
    const parts = writes.map((write) => changeOf(write, now))
    const own = parts.map(({ change }) => change)
    const changes = [...own, ...own.flatMap(replicaChanges)]
    checkCommit(changes)
    const refused = changes.length > 0 ? await this.store.commit(changes) : []
    if (refused.length > 0) return { ok: false, refused: writes.filter((_, at) => refused.includes(at)) }
    return { ok: true, stored: parts.map(({ stored }) => stored) } as Committed<W>
  }

  private async rows(keys: ItemKey[]): Promise<Row[]> {
    keys.forEach(checkKey)
    return keys.length === 0 ? [] : this.store.get(keys.map(keyOf))
  }

  private async putIf<T extends Item>(item: T, condition: Condition): Promise<T | undefined> {
    const { change, stored } = putOf(item, condition)
    return (await this.write(change)) ? stored : undefined
  }

  private async write(change: Put | Delete): Promise<boolean> {
    checkChanges([change])
    if (!isReplicated(change.row)) return this.store.write(change)
    return (await this.store.commit([change, ...replicaChanges(change)])).length === 0
  }

  private async writeMany(changes: (Put | Delete)[]): Promise<void> {
    checkChanges(changes)
    if (changes.some(({ row }) => isReplicated(row))) await inParallel(changes, (change) => this.write(change))
    else if (changes.length > 0) await this.store.writeMany(changes)
  }

  /** Goes by `ttl`, as `create` does, so that the two never disagree. */
  private live<T extends Item>(rows: readonly Row[]): T[] {
    const now = this.now() / 1000
    return rows.filter(({ ttl }) => ttl === undefined || ttl > now).map((row) => fromRow<T>(row))
  }
}
