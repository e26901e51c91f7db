/** Finds an item's kind from its key, and brings an item that an earlier release stored up to date. */
import { KINDS, type Kind, SYSTEM_KINDS } from '../kinds.ts'
import type { Fields } from '../upgrades.ts'
import type { ItemKey } from './items.ts'

function byPartition(kinds: Kind[]): Map<string, Kind[]> {
  const found = new Map<string, Kind[]>()
  for (const kind of kinds) found.set(kind.partition, [...(found.get(kind.partition) ?? []), kind])
  return found
}

const OF_TENANTS = byPartition(Object.values(KINDS))
const OF_SYSTEM = byPartition(Object.values(SYSTEM_KINDS))

/** The partition's name in `system#NAME` or `t#TENANT#NAME#SHARD`. */
const PARTITION = /^(?:system|[^#]*#[^#]*)#([^#]*)/

export function kindOf({ pk, sk }: ItemKey): Kind | undefined {
  const kinds = (pk.startsWith('system#') ? OF_SYSTEM : OF_TENANTS).get(PARTITION.exec(pk)?.[1] ?? '')
  return kinds?.find(({ keys }) => keys?.test(sk)) ?? kinds?.find(({ keys }) => !keys)
}

/** The version in which this release writes the item. */
export const currentVersion = (key: ItemKey): number => 1 + (kindOf(key)?.upgrades?.length ?? 0)

/** Refuses a version that is newer than this release knows. */
export function upgraded(key: ItemKey, version: number, fields: Fields): Fields {
  const steps = kindOf(key)?.upgrades ?? []
  if (version > steps.length + 1) {
    throw new Error(
      `the table holds format ${version}, and this Mother reads up to ${steps.length + 1}; upgrade Mother`,
    )
  }
  return steps.slice(version - 1).reduce((item, step) => step(item), fields)
}
