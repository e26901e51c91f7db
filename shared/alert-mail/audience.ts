/** Who may hear of which alert. It is asked again as each mail is written, so a change holds for what was waiting. */

import { currentCaller, hasEnded } from '../access/authenticate.ts'
import { getMember, listMembers, type Member } from '../access/members/member.ts'
import { type Caller, seesCategory } from '../access/scope.ts'
import { type Unresolved, visible } from '../alerts/list.ts'
import type { Alert } from '../alerts/watch.ts'
import type { Deps } from '../deps.ts'
import { type Minion, minionKey } from '../minions/minion.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { addressesIn } from './contact.ts'
import type { Recipient } from './recipient.ts'

/** A pending key is anybody's until an admin accepts it, so its contact does not count. */
export const contactsOf = (minion: Minion | undefined): string[] =>
  minion?.status === 'accepted' ? addressesIn(minion.contact) : []

export async function membersWhoAsk(deps: Deps, tenant: string): Promise<Member[]> {
  return (await listMembers(deps, tenant)).filter((member) => member.alerts && !hasEnded(deps, member))
}

export const membersFor = (members: Member[], category: string | null | undefined): string[] =>
  members.filter(({ scope }) => seesCategory(scope, category ?? undefined)).map(({ name }) => name)

/** The present rights of the member of this address, if they ask for alerts. */
async function asMember(deps: Deps, tenant: Tenant, address: string): Promise<Caller | undefined> {
  const member = await getMember(deps, tenant.id, address)
  return member?.alerts ? currentCaller(deps, tenant, { kind: 'members', id: member.id, name: address }) : undefined
}

export async function isStillNamed(deps: Deps, tenant: Tenant, { address, namedBy }: Recipient): Promise<boolean> {
  const minion = namedBy ? await deps.table.get(minionKey(tenant.id, namedBy)) : undefined
  return contactsOf(minion).includes(address) || (await asMember(deps, tenant, address)) !== undefined
}

/** For each of the things, its minion if that has this contact. */
async function minionsOf(
  deps: Deps,
  tenant: Tenant,
  address: string,
  things: { minion: string }[],
): Promise<(Minion | undefined)[]> {
  const minions = await deps.table.getMany(things.map(({ minion }) => minionKey(tenant.id, minion)))
  return minions.map((minion) => (contactsOf(minion).includes(address) ? minion : undefined))
}

/** Picks the alerts that are worth reading for an address. `alertsFor` has the last word. */
export async function likelyFor(deps: Deps, tenant: Tenant, address: string, all: Unresolved[]): Promise<Unresolved[]> {
  const [member, minions] = await Promise.all([asMember(deps, tenant, address), minionsOf(deps, tenant, address, all)])
  return all.filter(({ category }, at) => minions[at] || (member && seesCategory(member.scope, category)))
}

/** A contact hears of its own servers, and a member of what the console would show them. */
export async function alertsFor(deps: Deps, tenant: Tenant, address: string, alerts: Alert[]): Promise<Alert[]> {
  const [member, minions] = await Promise.all([
    asMember(deps, tenant, address),
    minionsOf(deps, tenant, address, alerts),
  ])
  const shown = new Set(member ? await visible(deps, member, alerts) : [])
  return alerts.filter((alert, at) => {
    const minion = minions[at]
    // An alert that is older than the minion may be about an earlier machine of that id, with another owner.
    const isOwn = minion && (minion.enrolledAt <= alert.openedAt || addressesIn(alert.contact).includes(address))
    return isOwn || shown.has(alert)
  })
}
