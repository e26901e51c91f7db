import { shardOf } from '../hash.ts'
import type { ItemKey } from './items.ts'

/**
 * Every partition that a tenant has, with its number of shards. The list is closed, so deleting or exporting a tenant
 * needs no scan. Stored keys depend on these counts.
 */
export const PARTITIONS = {
  tenant: 1,
  apikeys: 1,
  logins: 1,
  oidc: 1,
  audit: 4,
  tokens: 1,
  minions: 4,
  denied: 1,
  things: 8,
  grains: 16,
  seen: 16,
  conformity: 16,
  mine: 16,
  nodegroups: 1,
  categories: 1,
  environments: 1,
  releases: 1,
  uploads: 1,
  pillarValues: 1,
  pillarCompiled: 16,
  jobs: 8,
  requests: 4,
  inbox: 32,
  runs: 32,
  events: 4,
  counters: 8,
  alerts: 1,
  alertRules: 1,
  watches: 16,
  packages: 16,
  webhooks: 1,
  notices: 4,
  deliveries: 4,
  gateways: 1,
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

type Unsharded = { [P in Partition]: (typeof PARTITIONS)[P] extends 1 ? P : never }[Partition]

/** To read a sharded partition, pass `shardsOf` to the table instead. */
export function partitionKey(tenant: string, partition: Unsharded): string
export function partitionKey(tenant: string, partition: Partition, shard: number): string
export function partitionKey(tenant: string, partition: Partition, shard?: number): string {
  if (shard === undefined && PARTITIONS[partition] > 1) throw new Error(`${partition} is sharded; use shardsOf`)
  return `t#${tenantId(tenant)}#${partition}#${shard ?? 0}`
}

export function shardsOf(tenant: string, partition: Partition): string[] {
  return Array.from({ length: PARTITIONS[partition] }, (_, shard) => partitionKey(tenant, partition, shard))
}

/**
 * The first part picks the shard, so items that share it can be read with one query.
 *
 * @example itemKey(tenant.id, 'runs', minionId, jid)
 */
export function itemKey(tenant: string, partition: Partition, first: string, ...rest: string[]): ItemKey {
  const shards = PARTITIONS[partition]
  return {
    pk: partitionKey(tenant, partition, shards > 1 ? shardOf(first, shards) : 0),
    sk: [first, ...rest].map((part) => checked(part, '#')).join('#'),
  }
}

/** The partition and prefix of the items whose keys start with these parts. */
export function itemsUnder(
  tenant: string,
  partition: Partition,
  first: string,
  ...rest: string[]
): { pk: string; prefix: string } {
  const { pk, sk } = itemKey(tenant, partition, first, ...rest)
  return { pk, prefix: `${sk}#` }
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
export function systemKey(partition: string, ...parts: [string, ...string[]]): ItemKey {
  return { pk: systemPartition(partition), sk: parts.map((part) => checked(part, '#')).join('#') }
}

export function systemPartition(partition: string): string {
  return `system#${partition}`
}

/** Blobs under `returns` and `jobs` expire with job history; the bucket's lifecycle rules go by these prefixes. */
export const BLOB_AREAS = ['files', 'manifests', 'pillar', 'packages', 'jobs', 'returns'] as const
export type BlobArea = (typeof BLOB_AREAS)[number]

export function blobPrefix(tenant: string, area: BlobArea): string {
  return `${area}/${tenantId(tenant)}/`
}

export function blobKey(tenant: string, area: BlobArea, ...parts: [string, ...string[]]): string {
  return blobPrefix(tenant, area) + parts.map((part) => checked(part, '/')).join('/')
}

export function systemBlobKey(...parts: [string, ...string[]]): string {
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
