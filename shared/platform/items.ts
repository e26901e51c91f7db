import { shardOf } from '../hash.ts'
import { copyOfJson } from '../json.ts'
import type { TaskName } from './tasks.ts'
import { currentVersion, upgraded } from './versions.ts'

/** A counter is a bare number, and has had one version. */
export const COUNTER_VERSION = 1
/** DynamoDB's 400 KB, less room for keys and attribute names. */
export const MAX_ITEM_BYTES = 390_000
export const DUE_SHARDS = 8

/** DynamoDB's table, for the CDK and for the adapter. Keys are strings, but for `dueAt`. */
export const TABLE_SCHEMA = {
  partitionKey: 'pk',
  sortKey: 'sk',
  ttl: 'ttl',
  dueIndex: { name: 'due', partitionKey: 'due', sortKey: 'dueAt' },
} as const

export interface ItemKey {
  pk: string
  sk: string
}

declare const HOLDS: unique symbol

/** A key that `layout.ts` has built for a kind, so that reading it gives a `T`. The mark exists only in the types. */
export type Key<T> = ItemKey & { readonly [HOLDS]: T }
/** The same for a partition's key. */
export type PartitionKey<T> = string & { readonly [HOLDS]: T }

/** An obligation: `task` names the handler that the worker runs on this item once `at` has passed. */
export interface Due {
  task: TaskName
  at: number
}

/** What every item may carry beside its own fields. Times are epoch milliseconds. */
export interface Item extends ItemKey {
  /** Set by the table on each write, and compared by conditional ones. */
  rev?: string
  /** From then on the item reads as absent, though DynamoDB may take days to delete it. */
  expiresAt?: number | undefined
  due?: Due | undefined
}

/** An item as it is stored. These are the attributes in DynamoDB, and the columns in SQLite. */
export interface Row extends ItemKey {
  /** The version of its kind that it was written in. */
  v: number
  rev?: string | undefined
  /** The item's own fields, as JSON. Users' data then meets none of DynamoDB's rules on names and depth. */
  data?: string | undefined
  /** A counter has this, and neither `rev` nor `data`. */
  n?: number | undefined
  /** `expiresAt` in epoch seconds. */
  ttl?: number | undefined
  /** The shard of the index of due items. */
  due?: string | undefined
  dueAt?: number | undefined
}

export function keyOf({ pk, sk }: ItemKey): ItemKey {
  return { pk, sk }
}

/** One text for each key, to look items up in a map. */
export const keyText = ({ pk, sk }: ItemKey): string => `${pk}\n${sk}`

export function ttlOf(expiresAt: number | undefined): number | undefined {
  return expiresAt === undefined ? undefined : Math.ceil(expiresAt / 1000)
}

export function toRow({ pk, sk, rev, ...fields }: Item): Row {
  const data = JSON.stringify(fields)
  const bytes = Buffer.byteLength(data)
  if (bytes > MAX_ITEM_BYTES) throw new Error(`an item in ${pk} is ${bytes} bytes; the limit is ${MAX_ITEM_BYTES}`)
  return {
    pk,
    sk,
    v: currentVersion({ pk, sk }),
    rev,
    data,
    ttl: ttlOf(fields.expiresAt),
    ...(fields.due && { due: `${shardOf(pk + sk, DUE_SHARDS)}`, dueAt: Math.floor(fields.due.at) }),
  }
}

const parsed = new WeakMap<Row, Item | null>()

/** A store calls this for a row that it will give again and again. A copy costs a fraction of parsing it anew. */
export function parseOnce(row: Row): void {
  if (!parsed.has(row)) parsed.set(row, null)
}

export function fromRow<T extends Item>(row: Row): T {
  const known = parsed.get(row)
  if (known) return copyOfJson(known) as T
  const { pk, sk, v, rev, data = '{}' } = row
  const item = Object.assign(upgraded({ pk, sk }, v, JSON.parse(data)), { pk, sk, rev }) as T
  if (known === null) parsed.set(row, copyOfJson(item))
  return item
}
