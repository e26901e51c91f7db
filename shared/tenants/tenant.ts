import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, systemKey, systemPartition } from '../platform/layout.ts'
import type { Page } from '../platform/table.ts'
import type { Quotas, TenantView } from './schemas.ts'

export interface Tenant extends Item {
  /** Random, and part of every key: a later tenant of the same name inherits nothing. */
  id: string
  name: string
  status: TenantView['status']
  /** Only the quotas that the operator has set. */
  quotas: Partial<Quotas>
  createdAt: number
  /** The hash of the `Idempotency-Key` that made it, by which a repeat of that request knows it. */
  createdWith?: string | undefined
  /** When its latest suspension began. */
  suspendedAt?: number | undefined
  /** When a suspension or an import last ended. */
  resumedAt?: number | undefined
  /** By environment, the tags that its reactor has rules for. They are here so that any other event costs no read. */
  reactorTags?: Record<string, string[]> | undefined
  /** The ecosystems that its minions have reported applications of. News of any other costs the tenant nothing. */
  ecosystems?: string[] | undefined
  /** Set once a deleted tenant has been emptied for the first time. */
  purged?: boolean
}

/** Gives a name to one tenant, and lists tenants without a scan. */
export interface TenantName extends Item {
  id: string
}

export const tenantKey = (id: string): Key<Tenant> => itemKey(id, 'tenant', 'tenant')
export const tenantNameKey = (name: string): Key<TenantName> => systemKey('tenantNames', name)

export const getTenant = (deps: Deps, id: string): Promise<Tenant | undefined> => deps.table.get(tenantKey(id))

export async function findTenant(deps: Deps, name: string): Promise<Tenant | undefined> {
  const entry = await deps.table.get(tenantNameKey(name))
  return entry && deps.table.get(tenantKey(entry.id))
}

/**
 * Gives the tenant that has this name now, or refuses with a 404.
 *
 * @example const { id } = await tenantNamed(deps, 'acme')
 */
export async function tenantNamed(deps: Deps, name: string): Promise<Tenant> {
  const tenant = await findTenant(deps, name)
  if (!tenant) throw new MotherError(404, 'tenant_unknown', `there is no tenant ${name}; see \`mother tenant list\``)
  return tenant
}

/** A tenant that is being deleted is already gone for its own credentials. */
export function exists(tenant: Tenant | undefined): tenant is Tenant {
  return tenant !== undefined && tenant.status !== 'deleting'
}

export function requireActive(tenant: Tenant): void {
  if (tenant.status === 'active') return
  throw new MotherError(
    403,
    'tenant_suspended',
    `tenant ${tenant.name} is ${tenant.status}; ask the operator of this Mother`,
  )
}

export async function listTenants(deps: Deps, range: { after?: string; limit?: number }): Promise<Page<Tenant>> {
  const { items, next } = await deps.table.page(systemPartition('tenantNames'), range)
  const tenants = await deps.table.getMany(items.map(({ id }) => tenantKey(id)))
  return { items: tenants.filter((tenant) => tenant !== undefined), next }
}
