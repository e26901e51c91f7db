import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { partitionKey } from '../platform/layout.ts'
import { firstFew } from '../wording.ts'
import type { Grant } from './api-keys.ts'
import { hasEnded } from './authenticate.ts'
import { listMembers } from './members/member.ts'
import { liveTokens } from './tokens.ts'

const SHOWN = 5

/** The tokens, API keys, OIDC rules and members that still work and name this category, each in words. */
async function holdersOfCategory(deps: Deps, tenant: string, name: string): Promise<string[]> {
  const grants = async (all: Promise<Grant[]>, noun: string): Promise<string[]> =>
    (await all)
      .filter((grant) => !hasEnded(deps, grant) && grant.scope.categories?.includes(name))
      .map((grant) => `${noun} ${grant.name} (${grant.id})`)
  const [tokens, ...others] = await Promise.all([
    liveTokens(deps, tenant),
    grants(deps.table.all(partitionKey(tenant, 'apikeys')), 'API key'),
    grants(deps.table.all(partitionKey(tenant, 'oidc')), 'OIDC rule'),
    grants(listMembers(deps, tenant), 'member'),
  ])
  return [...tokens.filter(({ category }) => category === name).map(({ id }) => `token ${id}`), ...others.flat()]
}

/**
 * A credential holds a category by its name, and must not pass to a later category of that name. Creating is checked
 * too, for a credential that was made while its category was being deleted.
 */
export async function requireNoHolders(
  deps: Deps,
  tenant: string,
  name: string,
  change: 'delete' | 'create',
): Promise<void> {
  const holders = await holdersOfCategory(deps, tenant, name)
  if (holders.length === 0) return
  const some = firstFew(holders, SHOWN)
  const them = holders.length > 1 ? 'them' : 'it'
  throw new MotherError(
    409,
    'category_in_use',
    change === 'delete'
      ? `category ${name} is named by ${some}; revoke ${them} first`
      : `an earlier category ${name} is still named by ${some}; revoke ${them} first, or choose another name`,
  )
}
