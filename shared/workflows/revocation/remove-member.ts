/** Removes a member: ends their logins, revokes what they made, and hands over what the fleet depends on. */
import { hasEnded, readGrant } from '../../access/authenticate.ts'
import { keepAnAdmin } from '../../access/last-admin.ts'
import { logOutLinkedBy, membersLinkedBy } from '../../access/members/log-out.ts'
import { type Member, requireMember } from '../../access/members/member.ts'
import type { Removal } from '../../access/members/schemas.ts'
import { revokeGrants } from '../../access/revoke-grants.ts'
import type { Scope } from '../../access/schemas.ts'
import { type Caller, notAllowed } from '../../access/scope.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import type { Item } from '../../platform/items.ts'
import { itemKey, ownerOf } from '../../platform/layout.ts'
import { queueTask, type Task } from '../../platform/tasks.ts'
import type { Write } from '../../platform/writes.ts'
import { exists, getTenant } from '../../tenants/tenant.ts'
import { MINUTE } from '../../time.ts'
import { handOver, leaversIn, listDuties } from './duties.ts'
import { madeByAny, madeByMember, madeView } from './made-by.ts'
import { revokeMade } from './revoke.ts'

/** What is left to do of a removal. It is stored with it, so a crash cannot leave a removed person's keys working. */
export interface Departure extends Item {
  id: string
  /** Absent if they had expired, as their work had stopped then. */
  scope: Scope | undefined
  withMade: boolean
  by: Omit<Caller, 'tenant'>
}

type Leaver = Pick<Departure, 'id' | 'scope' | 'withMade'>

const leaverOf = (deps: Deps, member: Member, withMade: boolean): Leaver => ({
  id: member.id,
  scope: hasEnded(deps, member) ? undefined : member.scope,
  withMade,
})

async function plan(deps: Deps, caller: Caller, leaver: Leaver) {
  const { own, shared } = await madeByMember(deps, caller, leaver.id)
  const [going, kept] = leaver.withMade ? [own, shared] : [[], [...own, ...shared]]
  return { going, kept, leavers: leaversIn([leaver, ...going]), ids: [leaver.id, ...going.map(({ id }) => id)] }
}

/** Refuses as the removal itself would. */
async function check(deps: Deps, caller: Caller, id: string, withMade: boolean) {
  const member = await requireMember(deps, caller, id)
  if (member.id === caller.key.id) {
    throw new MotherError(
      409,
      'self_removal',
      'you cannot remove yourself; ask another admin, who takes over your work',
    )
  }
  const leaver = leaverOf(deps, member, withMade)
  const { going, kept, leavers, ids } = await plan(deps, caller, leaver)
  if (!going.every((each) => each.isWithin(caller.scope))) {
    throw notAllowed(caller, `remove ${member.name}, as it could not revoke all that they made`)
  }
  await keepAnAdmin(deps, caller.tenant.id, ids)
  const linked = await membersLinkedBy(deps, caller, ids)
  // Nobody can tell whether these were made by those members, or by the leaver with their links.
  const listed = new Set([...ids, ...kept.map((each) => each.id)])
  const doubtful = (await madeByAny(deps, caller, linked)).filter((each) => !listed.has(each.id))
  const removal: Removal = {
    revoked: going.map(madeView),
    kept: [...kept, ...doubtful].filter((each) => each.isWithin(caller.scope)).map(madeView),
    handedOver: await listDuties(deps, caller, leavers),
    loggedOut: linked.map(({ name }) => name),
  }
  return { leaver, leavers, ids, removal }
}

export const previewRemoval = async (deps: Deps, caller: Caller, id: string, withMade: boolean): Promise<Removal> =>
  (await check(deps, caller, id, withMade)).removal

export async function removeMember(deps: Deps, caller: Caller, id: string, withMade: boolean): Promise<Removal> {
  const { leaver, leavers, ids, removal } = await check(deps, caller, id, withMade)
  // The work moves first, so that no turn of a schedule finds its owner gone.
  await handOver(deps, caller, leavers)

  const { tenant, ...by } = caller
  // The minute lets their last requests end, as one of them may be making a key.
  const due = { task: 'departure', at: deps.now() + MINUTE } as const
  const departure: Departure = { ...itemKey(tenant.id, 'departures', 'gone', id), ...leaver, by, due }
  // Of two admins who remove each other at once, the second is refused, as the first has removed them.
  async function alongside(): Promise<Write[]> {
    const heir = await readGrant(deps, tenant.id, caller.key)
    if (!heir) throw new MotherError(401, 'key_invalid', 'your own access has just ended, so nobody was removed')
    return [{ put: departure }, { unchanged: heir }]
  }
  await revokeGrants(deps, caller, ids, { force: false, alongside })
  await finish(deps, caller, leaver)
  await queueTask(deps, departure)
  return removal
}

async function finish(deps: Deps, caller: Caller, leaver: Leaver): Promise<void> {
  const { going, leavers, ids } = await plan(deps, caller, leaver)
  await handOver(deps, caller, leavers)
  await revokeMade(deps, caller, going, false)
  await logOutLinkedBy(deps, caller, ids)
}

export const departureTask: Task<Departure> = async (deps, departure) => {
  const tenant = await getTenant(deps, ownerOf(departure))
  if (exists(tenant)) await finish(deps, { ...departure.by, tenant }, departure)
  await deps.table.remove(departure)
}
