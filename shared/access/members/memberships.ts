/** Finds the tenants of an address without a scan. An entry is only a hint: the tenant's own member decides. */
import type { Deps } from '../../deps.ts'
import { sha256 } from '../../hash.ts'
import type { Item } from '../../platform/items.ts'
import { ownerOf, systemKey, systemPartition } from '../../platform/layout.ts'
import { exists, type Tenant, tenantKey } from '../../tenants/tenant.ts'
import { listMembers, type Member, memberKey } from './member.ts'

export interface Membership extends Item {
  tenant: string
}

const MAX_TENANTS = 100

export function membershipOf(member: Member): Membership {
  const tenant = ownerOf(member)
  return { ...systemKey('memberships', sha256(member.name), tenant), tenant }
}

/** The entries that a tenant's import must add, and its deletion remove. */
export async function membershipsIn(deps: Deps, tenant: string): Promise<Membership[]> {
  return (await listMembers(deps, tenant)).filter(({ joinedAt }) => joinedAt).map(membershipOf)
}

/** The tenants that this address has joined, oldest first. An invitation that nobody has accepted does not count. */
export async function tenantsOf(deps: Deps, address: string): Promise<Tenant[]> {
  const entries = await deps.table.all(systemPartition('memberships'), { prefix: `${sha256(address)}#` })
  const [tenants, members] = await Promise.all([
    deps.table.getMany(entries.map(({ tenant }) => tenantKey(tenant))),
    deps.table.getMany(entries.map(({ tenant }) => memberKey(tenant, address))),
  ])
  return tenants
    .flatMap((tenant, at) => {
      const { joinedAt, endsAt = Infinity } = members[at] ?? {}
      return exists(tenant) && joinedAt && endsAt > deps.now() ? [{ tenant, joinedAt }] : []
    })
    .sort((a, b) => a.joinedAt - b.joinedAt)
    .slice(0, MAX_TENANTS)
    .map(({ tenant }) => tenant)
}
