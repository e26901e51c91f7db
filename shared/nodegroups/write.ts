import { type Caller, isOwner, shortName, whoIs } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { randomId } from '../hash.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { commitWith } from '../occurrences/record.ts'
import { AGAIN, despiteContention } from '../platform/contention.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import type { Definition } from '../targeting/expression.ts'
import { MINUTE } from '../time.ts'
import { definitionsOf, type Nodegroup, nodegroupKey, ownerOfGroup, storedNodegroups } from './store.ts'

/** Every edit replaces this item. It only has to outlast the requests that read it. */
export interface Revision extends Item {
  /** The names of the groups that the last commit wrote, each with its new version, or 0 if it was deleted. */
  wrote: [name: string, version: number][]
}

/** The groups that an edit is checked against: the shared ones, and the caller's own if it edits one of those. */
export interface Snapshot {
  stored: Map<string, Nodegroup>
  definitions: Map<string, Definition>
  /** Stores the changes and their occurrences. False if another edit has been made since the groups were read. */
  commit(changes: ({ put: Nodegroup } | { delete: Nodegroup })[], ...occurrences: Occurrence[]): Promise<boolean>
}

/**
 * Runs `edit` on the groups around `name`, and again whenever it gives `AGAIN`. Two edits that are each sound could
 * together make a cycle or leave a group missing, so every commit also replaces one revision item:
 *
 *   A  reads revision 1, and the groups ── checks ── commits, revision 2
 *   B     reads revision 1, and the groups ── checks ── is refused ── reads A's group ── checks again
 *
 * Each key's personal groups have a revision of their own, as they cannot hold up a change to a shared one.
 */
export function editNodegroups<T>(
  deps: Deps,
  caller: Caller,
  name: string,
  edit: (snapshot: Snapshot) => Promise<T | typeof AGAIN>,
): Promise<T> {
  editableKey(caller, name)
  const tenant = caller.tenant.id
  const owner = ownerOfGroup(name) ? caller.key : undefined
  const key = itemKey(tenant, 'nodegroupRevisions', `nodegroups:${owner?.id ?? 'shared'}`)
  return despiteContention(async () => {
    let revision = await deps.table.get(key)
    const found = await Promise.all([
      storedNodegroups(deps, tenant),
      owner ? storedNodegroups(deps, tenant, owner) : [],
    ])
    const groups = found.flat()
    const stored = new Map(groups.map((group) => [group.name, group]))
    // On DynamoDB a read can see a commit's revision a moment before it sees that commit's groups.
    if (revision?.wrote.some(([group, version]) => (stored.get(group)?.version ?? 0) !== version)) return AGAIN
    return edit({
      stored,
      definitions: definitionsOf(groups),
      async commit(changes, ...occurrences) {
        const wrote: Revision['wrote'] = changes.map((change) =>
          'put' in change ? [change.put.name, change.put.version] : [change.delete.name, 0],
        )
        const next: Revision = { ...key, rev: revision?.rev, wrote, expiresAt: deps.now() + 15 * MINUTE }
        const outcome = await commitWith(
          deps,
          [revision ? { replace: next } : { create: next }, ...changes],
          ...occurrences,
        )
        if (outcome.ok) revision = outcome.stored[0]
        return outcome.ok
      },
    })
  })
}

/** The group as it is to be stored after an edit. It is `before` itself if the edit changes nothing. */
export function editedGroup(
  deps: Deps,
  caller: Caller,
  before: Nodegroup | undefined,
  { name, definition, description }: Pick<Nodegroup, 'name' | 'definition' | 'description'>,
): Nodegroup {
  if (before && sameDefinition(before.definition, definition) && before.description === description) return before
  return {
    ...editableKey(caller, name),
    name,
    definition,
    description,
    valuesId: before ? before.valuesId : randomId(),
    version: (before?.version ?? 0) + 1,
    updatedAt: deps.now(),
    updatedBy: caller.key.name,
  }
}

/** A shared group steers pillar and states in every category, so a limited admin may not edit one. */
export function editableKey({ tenant, key, scope }: Caller, name: string): Key<Nodegroup> {
  const groupKey = nodegroupKey(tenant.id, name, key)
  if (groupKey && (ownerOfGroup(name) || isOwner(scope))) return groupKey
  const cause = ownerOfGroup(name)
    ? "another key's personal nodegroups"
    : 'shared nodegroups, which take an admin with no limits'
  const own = `${shortName(key)}:${name.split(':').at(-1)}`
  throw new MotherError(403, 'not_allowed', `${whoIs(key)} may not change ${cause}; keep a personal one, named ${own}`)
}

export const sameDefinition = (a: Definition | undefined, b: Definition): boolean =>
  JSON.stringify(a) === JSON.stringify(b)
