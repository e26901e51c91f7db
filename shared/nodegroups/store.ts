import { type Principal, shortName } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, itemsUnder } from '../platform/layout.ts'
import type { Definition, Nodegroups } from '../targeting/expression.ts'
import { MAX_NESTING } from '../targeting/parse.ts'
import { groupsNamed, wordsOfGroup } from '../targeting/words.ts'
import { iso } from '../time.ts'
import { MAX_GROUPS, NodegroupName, type NodegroupView } from './schemas.ts'

export interface Nodegroup extends Item {
  name: string
  definition: Definition
  description?: string | undefined
  /** Its stored pillar values are kept under this id, so a later group of the same name does not get them. */
  valuesId?: string | undefined
  version: number
  updatedAt: number
  updatedBy: string
}

/** Gives the name of the key that owns a personal group, or nothing for a shared one. */
export const ownerOfGroup = (name: string): string | undefined => (name.includes(':') ? name.split(':')[0] : undefined)

/**
 * Shared and personal groups lie under different prefixes, so reading the first can never yield the second.
 * Personal ones go by the key's id, as two keys may have one name.
 */
const prefixOf = (owner?: Pick<Principal, 'id'>): [string, ...string[]] => (owner ? ['personal', owner.id] : ['shared'])

/** Gives the item's key for this caller, or nothing if the group is another key's. */
export function nodegroupKey(tenant: string, name: string, key?: Principal): Key<Nodegroup> | undefined {
  const owner = ownerOfGroup(name)
  const holder = key?.groupsOf ?? key
  if (!NodegroupName.safeParse(name).success || (owner && (!holder || owner !== shortName(holder)))) return undefined
  return owner && holder
    ? itemKey(tenant, 'nodegroups', 'personal', holder.id, name)
    : itemKey(tenant, 'nodegroups', 'shared', name)
}

export const definitionsOf = (groups: Pick<Nodegroup, 'name' | 'definition'>[]): Map<string, Definition> =>
  new Map(groups.map(({ name, definition }) => [name, definition]))

export const referencesOf = (definition: Definition): string[] => groupsNamed(wordsOfGroup(definition))

/** Reads the shared groups or, given an owner, that key's personal ones. */
export function storedNodegroups(deps: Deps, tenant: string, owner?: Pick<Principal, 'id'>): Promise<Nodegroup[]> {
  const { pk, prefix } = itemsUnder(tenant, 'nodegroups', ...prefixOf(owner))
  return deps.table.all(pk, { prefix })
}

/** Reads the shared groups, which alone may steer pillar and states. */
export async function sharedNodegroups(deps: Deps, tenant: string): Promise<Nodegroups> {
  return definitionsOf(await storedNodegroups(deps, tenant))
}

/**
 * Reads, by key, these groups and those that they nest. With no key, only shared groups exist.
 *
 * @example parseTarget(target, await nodegroupsNamed(deps, tenant.id, groupsIn(target), caller.key))
 */
export async function nodegroupsNamed(
  deps: Deps,
  tenant: string,
  names: string[],
  key?: Principal,
): Promise<Nodegroups> {
  const found = new Map<string, Definition>()
  let wanted = names
  for (let depth = 0; wanted.length && depth <= MAX_NESTING; depth++) {
    const keys = [...new Set(wanted)]
      .flatMap((name) => (found.has(name) ? [] : (nodegroupKey(tenant, name, key) ?? [])))
      .slice(0, MAX_GROUPS)
    const groups = (await deps.table.getMany(keys)).filter((group) => group !== undefined)
    for (const { name, definition } of groups) found.set(name, definition)
    wanted = groups.flatMap(({ definition }) => referencesOf(definition))
  }
  return found
}

export function viewOfNodegroup({
  name,
  definition,
  description,
  version,
  updatedAt,
  updatedBy,
}: Nodegroup): NodegroupView {
  const personal = ownerOfGroup(name) !== undefined
  return { name, definition, description: description ?? null, personal, version, updatedAt: iso(updatedAt), updatedBy }
}
