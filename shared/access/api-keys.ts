import type * as z from 'zod'
import { requireCategories } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Actor } from '../occurrences/actor.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, partitionKey } from '../platform/layout.ts'
import { iso } from '../time.ts'
import { createOnce, type Retry } from './create-once.ts'
import { mint } from './credential.ts'
import { type Made, madeBy } from './maker.ts'
import type { ApiKeyView, CreatedApiKey, NewApiKey, Scope } from './schemas.ts'
import { type Caller, type CategoriesSince, isWithin, notAllowed } from './scope.ts'

/** What API keys, OIDC rules and members have in common. */
export interface Grant extends Item, Made {
  id: string
  name: string
  scope: Scope
  categoriesSince?: CategoriesSince | undefined
  createdAt: number
  /** When it stops working. This is not `expiresAt`, because an expired key stays listed and is told why it fails. */
  endsAt?: number | undefined
  lastUsedAt?: number
}

export interface ApiKey extends Grant {
  hash: string
  createdBy: string
}

const MAX_KEYS = 500

function view({ id, name, scope, createdAt, createdBy, makers, endsAt, lastUsedAt }: ApiKey): ApiKeyView {
  return {
    id,
    name,
    ...scope,
    createdAt: iso(createdAt),
    createdBy,
    createdById: makers?.[0] ?? null,
    expiresAt: iso(endsAt),
    lastUsedAt: iso(lastUsedAt),
  }
}

/** Makes the key and its audit entry. `fields` checks the request; a repeat of one that has succeeded skips that. */
export async function storeApiKey(
  deps: Deps,
  actor: Actor,
  { request, retry }: { request: unknown; retry: Retry | undefined },
  fields: () => Promise<Pick<ApiKey, 'name' | 'scope' | 'endsAt' | 'categoriesSince'>>,
): Promise<ApiKeyView & { key: string }> {
  const tenant = actor.tenant.id
  const keyOf = (id: string): Key<ApiKey> => itemKey(tenant, 'apikeys', id)
  const { item, secret } = await createOnce<ApiKey>(deps, tenant, retry, {
    request: ['apikey', request],
    keyOf,
    build: async (fresh) => {
      const { id, hash } = mint('key', tenant, fresh)
      return { ...keyOf(id), ...(await fields()), id, hash, createdAt: deps.now(), ...madeBy(actor) }
    },
    occurrence: ({ id, name, scope }) => ({
      type: 'apikey.create',
      by: actor,
      subject: name,
      detail: { id, ...scope },
    }),
  })
  return { ...view(item), key: mint('key', tenant, { id: item.id, secret }).text }
}

export const apiKeys = (deps: Deps, tenant: string): Promise<ApiKey[]> =>
  deps.table.all(partitionKey(tenant, 'apikeys'))

export async function createApiKey(
  deps: Deps,
  caller: Caller,
  request: z.infer<typeof NewApiKey>,
  retry?: Retry,
): Promise<CreatedApiKey> {
  const { name, expiresIn, ...scope } = request
  const created = await storeApiKey(deps, caller, { request, retry }, async () => {
    if (!isWithin(scope, caller.scope)) throw notAllowed(caller, 'make a key broader than itself')
    const categoriesSince = await requireCategories(deps, caller.tenant.id, scope.categories ?? [])
    if ((await apiKeys(deps, caller.tenant.id)).length >= MAX_KEYS) {
      throw new MotherError(409, 'too_many_keys', `a tenant holds at most ${MAX_KEYS} API keys; revoke some`)
    }
    // A key may not outlive the key that made it.
    const endsAt = Math.min(expiresIn ? deps.now() + expiresIn * 1000 : Infinity, caller.endsAt ?? Infinity)
    return { name, scope, categoriesSince, endsAt: Number.isFinite(endsAt) ? endsAt : undefined }
  })
  return { ...created, shortened: caller.endsAt !== undefined && created.expiresAt === iso(caller.endsAt) }
}

/** Newest first. */
export async function listApiKeys(deps: Deps, caller: Caller): Promise<ApiKeyView[]> {
  const keys = (await apiKeys(deps, caller.tenant.id)).filter((key) => isWithin(key.scope, caller.scope))
  return keys.sort((a, b) => b.createdAt - a.createdAt).map(view)
}
