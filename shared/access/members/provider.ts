import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { randomId } from '../../hash.ts'
import { commitWith } from '../../occurrences/record.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import type { Item } from '../../platform/items.ts'
import { serviceUrl } from '../../platform/service-url.ts'
import type { Tenant } from '../../tenants/tenant.ts'
import { iso } from '../../time.ts'
import { keepAnAdmin } from '../last-admin.ts'
import { type Made, madeBy } from '../maker.ts'
import { type Caller, notAllowed } from '../scope.ts'
import { providerKey } from './member.ts'
import { discover } from './openid.ts'
import type { NewProvider, ProviderView } from './schemas.ts'

/** The OpenID Connect provider through which a tenant's members may sign in. */
export interface Provider extends Item, Made, NewProvider {
  /** Changes with the issuer or the client, which ends the logins and forgets the accounts of the one before. */
  id: string
  createdAt: number
  createdBy: string
}

/** Each tenant has its own. With one for all, a tenant's provider could be sent the code that another's has issued. */
export const redirectUrl = (deps: Deps, tenant: Tenant): string =>
  `${serviceUrl(deps)}/console/signed-in/${tenant.name}`

export async function showProvider(deps: Deps, { tenant }: Caller): Promise<ProviderView> {
  const found = await deps.table.get(providerKey(tenant.id))
  const provider = found && {
    issuer: found.issuer,
    clientId: found.clientId,
    createdAt: iso(found.createdAt),
    createdBy: found.createdBy,
  }
  return { provider: provider ?? null, redirectUrl: redirectUrl(deps, tenant) }
}

export async function setProvider(deps: Deps, caller: Caller, request: NewProvider): Promise<ProviderView> {
  // Whoever runs the provider can sign in as any member, for ever.
  if (caller.endsAt !== undefined) throw notAllowed(caller, 'set a provider, which would outlast it')
  const issuer = (await discover(deps, request)).serverMetadata().issuer
  const { clientId, clientSecret } = request
  const key = providerKey(caller.tenant.id)
  await despiteContention(async () => {
    const before = await deps.table.get(key)
    const same = before?.issuer === issuer && before.clientId === clientId
    const admin = before && !same ? await keepAnAdmin(deps, caller.tenant.id, [before.id]) : []
    const after: Provider = same
      ? { ...before, clientSecret }
      : { ...key, id: randomId(), issuer, clientId, clientSecret, createdAt: deps.now(), ...madeBy(caller) }
    const { ok } = await commitWith(
      deps,
      [
        before ? { replace: { ...after, rev: before.rev } } : { create: after },
        ...admin.map((unchanged) => ({ unchanged })),
      ],
      { type: 'provider.set', by: caller, subject: issuer, detail: { clientId } },
    )
    return ok ? undefined : AGAIN
  })
  return showProvider(deps, caller)
}

export function deleteProvider(deps: Deps, caller: Caller): Promise<void> {
  return despiteContention(async () => {
    const provider = await deps.table.get(providerKey(caller.tenant.id))
    if (!provider) throw new MotherError(404, 'no_provider', 'this tenant has no provider, so there is none to delete')
    const admin = await keepAnAdmin(deps, caller.tenant.id, [provider.id])
    const { ok } = await commitWith(deps, [{ remove: provider }, ...admin.map((unchanged) => ({ unchanged }))], {
      type: 'provider.delete',
      by: caller,
      subject: provider.issuer,
    })
    return ok ? undefined : AGAIN
  })
}
