import type { Deps } from '../../deps.ts'
import { type Tenant, tenantKey } from '../../tenants/tenant.ts'
import type { Application } from '../schemas.ts'

/** Notes the ecosystems that are new to the tenant, so that it hears when their feeds change. */
export async function noteEcosystems(deps: Deps, tenant: Tenant, applications: Application[]): Promise<void> {
  const used = applications.map(({ ecosystem }) => ecosystem)
  const hasAll = ({ ecosystems = [] }: Tenant): boolean => used.every((each) => ecosystems.includes(each))
  if (hasAll(tenant)) return
  await deps.table.mutate(tenantKey(tenant.id), (found) =>
    !found || hasAll(found)
      ? undefined
      : { ...found, ecosystems: [...new Set([...(found.ecosystems ?? []), ...used])] },
  )
}
