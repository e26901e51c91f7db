import type { ItemKey, Row } from './items.ts'

export interface Query {
  prefix?: string | undefined
  /** Start past this sort key, in the direction of travel. */
  after?: string | undefined
  descending?: boolean
  limit?: number | undefined
}

export interface RowPage {
  readonly rows: readonly Readonly<Row>[]
  readonly next?: string | undefined
}

/** The row has this `rev`; or there is no row, or one whose `ttl` is at most `absentAt`. */
export type Condition = { rev: string } | { absentAt: number }

export type Put = { type: 'put'; row: Row; condition?: Condition }
export type Delete = { type: 'delete'; row: ItemKey; condition?: Condition }
type Check = { type: 'check'; row: ItemKey; condition: Condition }
/** Is refused if it would take the counter past `limit`. A counter that is not there counts as 0. */
export type Add = { type: 'add'; row: ItemKey; amount: number; limit?: number | undefined; ttl?: number | undefined }
export type Change = Put | Delete | Check | Add

/**
 * The port beneath `Table`: DynamoDB, or SQLite. Reads are strongly consistent and include expired rows. A write is
 * durable once it has been answered, and no read sees it before it is durable.
 */
export interface TableStore {
  /** Takes distinct keys, and gives the rows that exist, in any order. */
  get(keys: ItemKey[]): Promise<Readonly<Row>[]>
  /** In the order of the sort keys' UTF-8 bytes. A page ends once it holds `MAX_PAGE_BYTES`. */
  query(pk: string, query: Query): Promise<RowPage>
  /** Oldest first. The index may lag. */
  due(shard: number, now: number): AsyncGenerator<ItemKey[]>
  /** Sets `dueAt` to `until`, if it is at most `now`. */
  lease(key: ItemKey, now: number, until: number): Promise<boolean>
  /** False if the condition does not hold. */
  write(change: Put | Delete): Promise<boolean>
  /** Takes distinct keys and no conditions. Some may be written although it throws. */
  writeMany(changes: (Put | Delete)[]): Promise<void>
  /** Gives the count as it then stands, or nothing if it was refused. It never counts twice. */
  add(change: Add): Promise<number | undefined>
  /** Makes all the changes, once, or else gives the positions of those that were refused and makes none. */
  commit(changes: Change[]): Promise<number[]>
}
