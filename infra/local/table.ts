import { COUNTER_VERSION, type ItemKey, type Row } from '../../shared/platform/items.ts'
import { tenantOf } from '../../shared/platform/layout.ts'
import { MAX_PAGE_BYTES } from '../../shared/platform/table-limits.ts'
import type { Add, Change, Delete, Put, Query, RowPage, TableStore } from '../../shared/platform/table-store.ts'
import type { Database, Statement } from './database.ts'
import { ReadCache } from './read-cache.ts'
import { Turns } from './turns.ts'

const WRITES = {
  find: 'SELECT rev, n, ttl FROM items WHERE pk = ? AND sk = ?',
  put: 'REPLACE INTO items (pk, sk, v, rev, n, ttl, due, dueAt, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)',
  delete: 'DELETE FROM items WHERE pk = ? AND sk = ?',
  add: `INSERT INTO items (pk, sk, v, n, ttl) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET v = excluded.v, n = coalesce(n, 0) + excluded.n, ttl = coalesce(excluded.ttl, ttl)`,
  lease: 'UPDATE items SET dueAt = ? WHERE pk = ? AND sk = ? AND dueAt <= ?',
  expire: 'DELETE FROM items WHERE rowid IN (SELECT rowid FROM items WHERE ttl <= ? LIMIT 500)',
}

/** All of a row but its partition and its data. */
const HEAD = 'json_array(sk, v, rev, n, ttl, due, dueAt)'
type Head = [string, number, string | null, number | null, number | null, string | null, number | null]

const GET = `SELECT ${HEAD}, data FROM items WHERE pk = ? AND sk = ?`
const DUE_PAGE_ROWS = 100
const DUE = `SELECT json_group_array(json_array(dueAt, pk, sk)) FROM (SELECT dueAt, pk, sk FROM items
  WHERE due = ? AND dueAt <= ? AND (dueAt, pk, sk) > (?, ?, ?) ORDER BY dueAt, pk, sk LIMIT ${DUE_PAGE_ROWS})`

type DuePlace = [dueAt: number, pk: string, sk: string]

/** About as many minions as fill a page. Reading more at once would keep every other request waiting. */
const MAX_PAGE_ROWS = 1200

function rowOf(pk: string, [sk, v, rev, n, ttl, due, dueAt]: Head, data: string | null | undefined): Row {
  return {
    pk,
    sk,
    v,
    rev: rev ?? undefined,
    n: n ?? undefined,
    ttl: ttl ?? undefined,
    due: due ?? undefined,
    dueAt: dueAt ?? undefined,
    data: data || undefined,
  }
}

/** One bound on each side, so that SQLite reads only that part of its index. No UTF-8 text has the byte FF. */
function rangeOf(pk: string, { prefix = '', after, descending }: Query): { sql: string; values: string[] } {
  const [low, from] = after && !descending ? ['sk > ?', after] : ['sk >= ?', prefix]
  const [high, to] = after && descending ? ['sk < ?', after] : ["sk < ? || x'ff'", prefix]
  const sql = `FROM items WHERE pk = ? AND ${low} AND ${high} ORDER BY sk ${descending ? 'DESC' : 'ASC'} LIMIT ?`
  return { sql, values: [pk, from, to] }
}

/** The table in SQLite. */
export class SqliteStore implements TableStore {
  private readonly turns = new Turns()
  private readonly cache = new ReadCache()

  private constructor(
    private readonly database: Database,
    private readonly statements: Record<keyof typeof WRITES, Statement>,
  ) {}

  static async open(database: Database): Promise<SqliteStore> {
    return new SqliteStore(database, await database.prepare(WRITES))
  }

  async get(keys: ItemKey[]): Promise<Row[]> {
    const rows: Row[] = []
    for (const [at, key] of keys.entries()) {
      if (at % 100 === 0) await this.turn(key.pk)
      const row = this.cache.row(key, () => this.readRow(key))
      if (row) rows.push(row)
    }
    return rows
  }

  async query(pk: string, query: Query): Promise<RowPage> {
    await this.turn(pk)
    return this.cache.page(pk, query, () => this.readPage(pk, query))
  }

  async *due(shard: number, now: number): AsyncGenerator<ItemKey[]> {
    let after: DuePlace | undefined = [-Number.MAX_VALUE, '', '']
    while (after) {
      const page: DuePlace[] = this.database.readJson(DUE, [`${shard}`, now, ...after])
      if (page.length > 0) yield page.map(([, pk, sk]) => ({ pk, sk }))
      after = page[DUE_PAGE_ROWS - 1]
    }
  }

  lease({ pk, sk }: ItemKey, now: number, until: number): Promise<boolean> {
    return this.change([{ pk, sk }], () => this.statements.lease.run([until, pk, sk, now]).changes > 0)
  }

  async write(change: Put | Delete): Promise<boolean> {
    return (await this.together([change])).length === 0
  }

  async writeMany(changes: (Put | Delete)[]): Promise<void> {
    await this.together(changes)
  }

  async add(change: Add): Promise<number | undefined> {
    await this.turn(change.row.pk)
    return this.change([change.row], () => {
      if (!this.allows(change)) return undefined
      this.apply(change)
      return this.find(change.row)?.n ?? 0
    })
  }

  commit(changes: Change[]): Promise<number[]> {
    return this.together(changes)
  }

  /** DynamoDB's time to live. It works in small steps, so that other writes get in between. */
  async deleteExpired(now: number): Promise<void> {
    const step = (): number => this.statements.expire.run([Math.floor(now / 1000)]).changes
    while ((await this.change('all', step)) > 0);
  }

  private readRow({ pk, sk }: ItemKey): Row | undefined {
    const found = this.database.read<[string, string | null]>(GET, [pk, sk])
    return found && rowOf(pk, JSON.parse(found[0]), found[1])
  }

  private readPage(pk: string, query: Query): RowPage {
    const { sql, values } = rangeOf(pk, query)
    let limit = Math.min(query.limit ?? MAX_PAGE_ROWS, MAX_PAGE_ROWS)
    // The sizes come first, so that no more is read than the page holds.
    const sizes = `SELECT json_group_array(size) FROM (SELECT octet_length(sk) + coalesce(octet_length(data), 0) AS size ${sql})`
    const found = this.database.readJson<number[]>(sizes, [...values, limit])
    if (found.length === 0) return { rows: [] }
    let bytes = 0
    for (const [at, size] of found.entries()) {
      bytes += size
      if (bytes < MAX_PAGE_BYTES) continue
      limit = at + 1
      break
    }
    // JSON has no raw line break, and libsql hands over bytes faster than text.
    const joined = `SELECT json_group_array(${HEAD}), CAST(group_concat(coalesce(data, ''), char(10)) AS BLOB) FROM (SELECT * ${sql})`
    const [heads = '[]', data] = this.database.read<[string, Buffer | null]>(joined, [...values, limit]) ?? []
    const texts = data?.toString().split('\n') ?? []
    const rows = (JSON.parse(heads) as Head[]).map((head, at) => rowOf(pk, head, texts[at]))
    // As in DynamoDB, a full page names a next one, which may be empty.
    return { rows, next: rows.length === limit ? rows.at(-1)?.sk : undefined }
  }

  private change<T>(keys: ItemKey[] | 'all', work: () => T, stored?: (result: T) => Row[]): Promise<T> {
    return this.cache.during(keys, () => this.database.write(work), stored)
  }

  private async together(changes: Change[]): Promise<number[]> {
    await this.turn(changes[0]?.row.pk)
    const work = (): number[] => {
      const refused = changes.flatMap((change, at) => (this.allows(change) ? [] : [at]))
      if (refused.length === 0) for (const change of changes) this.apply(change)
      return refused
    }
    const stored = (refused: number[]): Row[] =>
      refused.length > 0 ? [] : changes.flatMap((change) => (change.type === 'put' ? [change.row] : []))
    const keys = changes.map(({ row }) => row)
    return this.change(keys, work, stored)
  }

  private turn(pk = ''): Promise<void> | undefined {
    const tenant = tenantOf({ pk, sk: '' })
    return tenant ? this.turns.wait(tenant) : undefined
  }

  private find({ pk, sk }: ItemKey): { rev: string | null; n: number | null; ttl: number | null } | undefined {
    return this.statements.find.get([pk, sk]) as ReturnType<SqliteStore['find']>
  }

  private allows(change: Change): boolean {
    if (change.type === 'add') {
      return change.limit === undefined || (this.find(change.row)?.n ?? 0) + change.amount <= change.limit
    }
    const { row, condition } = change
    if (!condition) return true
    const found = this.find(row)
    if ('rev' in condition) return found?.rev === condition.rev
    return !found || (found.ttl !== null && found.ttl <= condition.absentAt)
  }

  private apply(change: Change): void {
    const { pk, sk } = change.row
    if (change.type === 'delete') this.statements.delete.run([pk, sk])
    if (change.type === 'add') this.statements.add.run([pk, sk, COUNTER_VERSION, change.amount, change.ttl ?? null])
    if (change.type === 'put') {
      const { v, rev, n, ttl, due, dueAt, data } = change.row
      this.statements.put.run([pk, sk, v, rev, n, ttl, due, dueAt, data].map((value) => value ?? null))
    }
  }
}
