/**
 * Every request of a minion reads its tenant, and every sync its category, but one key takes only 3,000 reads a second.
 * So these items have a replica in each shard of `replicas`. `Table` writes an item and its replicas in one commit, so a
 * replica is never behind.
 */
import { shardOf } from '../hash.ts'
import { fromRow, type Item, type ItemKey, type Key, type Row } from './items.ts'
import { allShards, ownerOf, PARTITIONS, shardKey } from './layout.ts'
import type { Table } from './table.ts'
import type { Change } from './table-store.ts'
import { putOf } from './writes.ts'

export interface Replica extends Item {
  /** Absent if there is no such item. */
  row?: Pick<Row, 'v' | 'rev' | 'data'>
}

const REPLICATED = /^t#[a-z2-7]{12}#(tenant|categories)#/

export const isReplicated = ({ pk }: ItemKey): boolean => REPLICATED.test(pk)

const sortKeyOf = ({ pk, sk }: ItemKey): string => `${REPLICATED.exec(pk)?.[1]}#${sk}`

const replicasOf = (key: ItemKey): ItemKey[] =>
  allShards(ownerOf(key), 'replicas').map((pk) => ({ pk, sk: sortKeyOf(key) }))

/** Gives what must be committed with a change. */
export function replicaChanges(change: Change): Change[] {
  if (!isReplicated(change.row)) return []
  if (change.type === 'delete') return replicasOf(change.row).map((row) => ({ type: 'delete', row }))
  if (change.type !== 'put') return []
  const { v, rev, data } = change.row
  return replicasOf(change.row).map((key) => putOf<Replica>({ ...key, row: { v, rev, data } }).change)
}

/** The replica that this reader, such as a minion, reads. */
export function replicaKey(key: ItemKey, reader: string): Key<Replica> {
  const pk = shardKey(ownerOf(key), 'replicas', shardOf(reader, PARTITIONS.replicas))
  return { pk: `${pk}`, sk: sortKeyOf(key) } as Key<Replica>
}

/**
 * Gives the item that a replica stands for. With no replica, it reads the item and makes them. `noteAbsence` makes them
 * for a missing item too, so set it only for a key that no stranger chose.
 */
export async function fromReplica<T extends Item>(
  table: Table,
  key: Key<T>,
  replica: Replica | undefined,
  { noteAbsence = false } = {},
): Promise<T | undefined> {
  if (replica) return replica.row && fromRow<T>({ ...key, ...replica.row })
  const item = await table.get<T>(key)
  // A writer that gets in between makes the replicas itself, and this write is then refused.
  if (item) return (await table.replace(item)) ?? item
  if (noteAbsence) await table.commit([{ absent: key }, ...replicasOf(key).map((create) => ({ create }))])
  return undefined
}
