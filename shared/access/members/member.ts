import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { sha256 } from '../../hash.ts'
import type { Key } from '../../platform/items.ts'
import { itemKey, itemsUnder } from '../../platform/layout.ts'
import { iso } from '../../time.ts'
import type { Grant } from '../api-keys.ts'
import { type Caller, isWithin, notAllowed, type Principal, type Session } from '../scope.ts'
import type { Provider } from './provider.ts'
import type { MemberView } from './schemas.ts'

/** A person in one tenant. `name` is their address. The id is random, so a later member of that address inherits nothing. */
export interface Member extends Grant {
  /** Whether they have asked for alerts and the digest by mail. */
  alerts: boolean
  /** When they first signed in. */
  joinedAt?: number | undefined
  /** Set once they have used a link that Mother mailed. */
  addressProven?: boolean | undefined
  /** Who they are at the tenant's provider, from their first sign-in there. */
  account?: { provider: string; subject?: string | undefined } | undefined
  /** The id of their latest link. No earlier one works. */
  link?: string | undefined
  /** The ids of those who were handed a link of theirs, and so could have signed in as them. */
  linkedBy?: string[] | undefined
  /** Raising it ends all their sessions but `keptSession`. */
  generation: number
  keptSession?: string | undefined
  /** The hash of the request that invited them, by which a repeat knows its member. */
  invitedWith?: string | undefined
}

export const memberKey = (tenant: string, address: string): Key<Member> =>
  itemKey(tenant, 'members', 'member', sha256(address))

export const providerKey = (tenant: string): Key<Provider> => itemKey(tenant, 'providers', 'provider')

export const getMember = (deps: Deps, tenant: string, address: string): Promise<Member | undefined> =>
  deps.table.get(memberKey(tenant, address))

/** In order of address. */
export async function listMembers(deps: Deps, tenant: string): Promise<Member[]> {
  const { pk, prefix } = itemsUnder(tenant, 'members', 'member')
  return (await deps.table.all(pk, { prefix })).sort((a, b) => a.name.localeCompare(b.name))
}

/** A member who is broader than the caller is unknown to it, as such a key is. */
export async function requireMember(deps: Deps, { tenant, scope }: Caller, id: string): Promise<Member> {
  const member = (await listMembers(deps, tenant.id)).find((each) => each.id === id)
  if (member && isWithin(member.scope, scope)) return member
  throw new MotherError(404, 'member_unknown', `there is no member ${id}; see \`mother member list\``)
}

/** Work that they order keeps today's scope as its limit, or a promotion would widen their schedules unasked. */
export function principalOf({ id, name, scope, categoriesSince }: Member): Principal {
  return { kind: 'members', id, name, atMost: scope, categoriesSince }
}

/** A caller that expires must not gain, through a member, rights that last longer than it does. */
export function requireOutlasts(caller: Caller, member: Member, what: string): void {
  if ((member.endsAt ?? Infinity) <= (caller.endsAt ?? Infinity)) return
  throw notAllowed(caller, `${what} ${member.name}, who outlasts it`)
}

export function memberView(deps: Deps, member: Member): MemberView {
  const { id, name, scope, alerts, joinedAt, endsAt, createdBy = '' } = member
  return {
    id,
    address: name,
    ...scope,
    alerts,
    status: (endsAt ?? Infinity) <= deps.now() ? 'expired' : joinedAt ? 'active' : 'invited',
    createdAt: iso(member.createdAt),
    createdBy,
    createdById: member.makers?.[0] ?? null,
    expiresAt: iso(endsAt),
    lastUsedAt: iso(member.lastUsedAt),
  }
}

export async function membersWithin(deps: Deps, { tenant, scope }: Caller): Promise<MemberView[]> {
  const members = await listMembers(deps, tenant.id)
  return members.filter((member) => isWithin(member.scope, scope)).map((member) => memberView(deps, member))
}

/** Whether a session that began earlier still stands for this member. */
export async function sessionHolds(deps: Deps, tenant: string, member: Member, session: Session): Promise<boolean> {
  if (session.generation !== member.generation && session.id !== member.keptSession) return false
  if (session.within && !isWithin(member.scope, session.within)) return false
  if (!session.provider) return true
  return (await deps.table.get(providerKey(tenant)))?.id === session.provider
}
