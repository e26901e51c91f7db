/** Deletes the personal groups of a key, OIDC rule or member that is gone. */
import type { Deps } from '../deps.ts'
import type { Subscriber } from '../occurrences/subscriber.ts'
import type { Item } from '../platform/items.ts'
import { itemKey, ownerOf, partitionKey } from '../platform/layout.ts'
import type { Task } from '../platform/tasks.ts'
import { DAY, MINUTE } from '../time.ts'
import { storedNodegroups } from './store.ts'

export interface RevokedOwner extends Item {
  id: string
}

/** The minute lets the key's last requests end, as one of them may be making a group. */
export const nodegroupSubscriber: Subscriber = (deps, occurrence) => {
  const { type } = occurrence
  if (type !== 'apikey.revoke' && type !== 'oidc.delete' && type !== 'member.remove') return []
  const { id } = occurrence.detail
  const revoked: RevokedOwner = {
    ...itemKey(occurrence.tenant.id, 'revokedOwners', 'revoked', id),
    id,
    due: { task: 'revoked-owner', at: deps.now() + MINUTE },
  }
  return [{ create: revoked }]
}

export const revokedOwnerTask: Task<RevokedOwner> = async (deps, owner) => {
  const groups = await storedNodegroups(deps, ownerOf(owner), owner)
  if (groups.length > 0 && (await hasHandedOver(deps, owner))) {
    await deps.table.replace({ ...owner, due: { task: 'revoked-owner', at: deps.now() + DAY } })
    return
  }
  await deps.table.deleteMany(groups)
  await deps.table.delete(owner)
}

/** A schedule or a reactor that was handed over may target them still. */
async function hasHandedOver({ table }: Deps, owner: RevokedOwner): Promise<boolean> {
  const [schedules, environments] = await Promise.all([
    table.all(partitionKey(ownerOf(owner), 'schedules')),
    table.all(partitionKey(ownerOf(owner), 'environments')),
  ])
  // A ship's lock lies among the environments, and has no history.
  return [...schedules, ...environments.flatMap(({ history = [] }) => history)].some(
    ({ key }) => key?.groupsOf?.id === owner.id,
  )
}
