import { shardOf } from '../hash.ts'
import { type ItemOf, KINDS, type Kind, type KindName, SYSTEM_KINDS, type SystemKindName } from '../kinds.ts'
import type { Item, ItemKey, Key, PartitionKey } from './items.ts'
import { kindOf } from './versions.ts'

/**
 * Every partition that a tenant has, with its number of shards. The list is closed, so deleting or exporting a tenant
 * needs no scan. Stored keys depend on these counts.
 */
export const PARTITIONS = {
  tenant: 1,
  replicas: 8,
  apikeys: 1,
  logins: 1,
  oidc: 1,
  members: 1,
  audit: 4,
  tokens: 1,
  minions: 4,
  denied: 1,
  things: 8,
  grains: 16,
  seen: 16,
  conformity: 16,
  checks: 4,
  comparisons: 1,
  mine: 16,
  nodegroups: 1,
  categories: 1,
  environments: 1,
  releases: 1,
  uploads: 1,
  pillarValues: 1,
  pillarCompiled: 16,
  gpgKeys: 1,
  jobs: 8,
  orchestrations: 4,
  plans: 1,
  ships: 1,
  requests: 4,
  inbox: 32,
  runs: 32,
  schedules: 1,
  copies: 4,
  events: 4,
  deferrals: 1,
  counters: 8,
  alerts: 1,
  alertRules: 1,
  watches: 16,
  packages: 16,
  webhooks: 1,
  notices: 4,
  deliveries: 4,
  recipients: 1,
  mail: 4,
  gateways: 1,
  reactions: 8,
  pastReactions: 4,
} as const

export type Partition = keyof typeof PARTITIONS

function checked(part: string, separator: string): string {
  if (part === '' || part.includes(separator)) throw new Error('an id reached the layout without being validated')
  return part
}

function tenantId(tenant: string): string {
  if (!/^[a-z2-7]{12}$/.test(tenant)) throw new Error('a tenant id reached the layout without being validated')
  return tenant
}

/** One shard of a partition, whatever kinds it holds. It is for work on a whole tenant. */
export function shardKey<T = Item>(tenant: string, partition: Partition, shard: number): PartitionKey<T> {
  return `t#${tenantId(tenant)}#${partition}#${shard}` as PartitionKey<T>
}

export function allShards<T = Item>(tenant: string, partition: Partition): PartitionKey<T>[] {
  return Array.from({ length: PARTITIONS[partition] }, (_, shard) => shardKey(tenant, partition, shard))
}

/** To read a sharded partition, pass `shardsOf` to the table instead. */
export function partitionKey<K extends KindName>(tenant: string, kind: K): PartitionKey<ItemOf<K>> {
  const { partition } = KINDS[kind]
  if (PARTITIONS[partition] > 1) throw new Error(`${partition} is sharded; use shardsOf`)
  return shardKey(tenant, partition, 0)
}

export function shardsOf<K extends KindName>(tenant: string, kind: K): PartitionKey<ItemOf<K>>[] {
  return allShards(tenant, KINDS[kind].partition)
}

type Parts = [first: string, ...rest: string[]]

const sortKey = (parts: Parts): string => parts.map((part) => checked(part, '#')).join('#')

function shardFor<K extends KindName>(tenant: string, kind: K, first: string): PartitionKey<ItemOf<K>> {
  const { partition } = KINDS[kind]
  const shards = PARTITIONS[partition]
  return shardKey(tenant, partition, shards > 1 ? shardOf(first, shards) : 0)
}

/** A key that the table took for another kind's would get that kind's version and upgrades. */
function keyOfKind<T>(kind: Kind, key: ItemKey): Key<T> {
  if (kindOf(key) !== kind) throw new Error(`a key in ${kind.partition} does not have the form that its kind declares`)
  return key as Key<T>
}

/**
 * The first part picks the shard, so items that share it can be read with one query.
 *
 * @example const run = await table.get(itemKey(tenant.id, 'runs', minionId, jid))
 */
export function itemKey<K extends KindName>(tenant: string, kind: K, ...parts: Parts): Key<ItemOf<K>> {
  return keyOfKind(KINDS[kind], { pk: shardFor(tenant, kind, parts[0]), sk: sortKey(parts) })
}

/** The partition and prefix of the items whose keys start with these parts. */
export function itemsUnder<K extends KindName>(
  tenant: string,
  kind: K,
  ...parts: Parts
): { pk: PartitionKey<ItemOf<K>>; prefix: string } {
  return { pk: shardFor(tenant, kind, parts[0]), prefix: `${sortKey(parts)}#` }
}

/** The tenant that an item belongs to, if it is not the deployment's own. */
export function tenantOf({ pk }: ItemKey): string | undefined {
  return pk.startsWith('t#') ? pk.split('#')[1] : undefined
}

/** The tenant of an item that must have one. */
export function ownerOf(key: ItemKey): string {
  const tenant = tenantOf(key)
  if (tenant === undefined) throw new Error(`${key.pk} is no tenant's partition`)
  return tenant
}

/** An item of the deployment itself, such as the index of tenants' names. */
export function systemKey<K extends SystemKindName>(kind: K, ...parts: Parts): Key<ItemOf<K>> {
  return keyOfKind(SYSTEM_KINDS[kind], { pk: systemPartition(kind), sk: sortKey(parts) })
}

export function systemPartition<K extends SystemKindName>(kind: K): PartitionKey<ItemOf<K>> {
  return `system#${SYSTEM_KINDS[kind].partition}` as PartitionKey<ItemOf<K>>
}

/** Blobs under `returns` and `jobs` expire with job history; the bucket's lifecycle rules go by these prefixes. */
export const BLOB_AREAS = ['files', 'manifests', 'pillar', 'packages', 'jobs', 'returns', 'copies'] as const
export type BlobArea = (typeof BLOB_AREAS)[number]

export function blobPrefix(tenant: string, area: BlobArea): string {
  return `${area}/${tenantId(tenant)}/`
}

export function blobKey(tenant: string, area: BlobArea, ...parts: [string, ...string[]]): string {
  return blobPrefix(tenant, area) + parts.map((part) => checked(part, '/')).join('/')
}

/** What all tenants share. Each area has a lifecycle rule in the bucket. */
export const SYSTEM_AREAS = ['advisories', 'library', 'console', 'cli'] as const

export function systemBlobKey(...parts: [(typeof SYSTEM_AREAS)[number], ...string[]]): string {
  return `system/${parts.map((part) => checked(part, '/')).join('/')}`
}

/** IoT allows no dots in a thing's name, so it is opaque. `prefix` keeps two deployments in one account apart. */
export function thingName(prefix: string, tenant: string, random: string): string {
  return `${prefix}_${tenantId(tenant)}_${random}`
}

export function tenantOfThing(prefix: string, thing: string): string | undefined {
  return thing.startsWith(`${prefix}_`)
    ? /^([a-z2-7]{12})_[a-z2-7]+$/.exec(thing.slice(prefix.length + 1))?.[1]
    : undefined
}

export function doorbellTopic(thing: string): string {
  return `mother/${thing}/ring`
}
