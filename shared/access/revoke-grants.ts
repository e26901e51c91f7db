import type { Deps } from '../deps.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { commitWith } from '../occurrences/record.ts'
import { type Item, keyText } from '../platform/items.ts'
import type { Write } from '../platform/writes.ts'
import { apiKeys } from './api-keys.ts'
import { keepAnAdmin } from './last-admin.ts'
import { listMembers, providerKey } from './members/member.ts'
import { membershipOf } from './members/memberships.ts'
import type { Scope } from './schemas.ts'
import { type Caller, isOwner, isWithin } from './scope.ts'

interface Revocation {
  item: Item & { id: string }
  scope: Scope
  occurrence: Occurrence
  also?: Write
}

/** A commit takes 100 writes: up to two for each, and one for each thing that follows from its revocation. */
const REVOKED_AT_ONCE = 15

/**
 * Revokes those of these keys, members and provider that exist and are no broader than the caller, unless that would
 * leave no admin. The first commit has the first id and then the full admins. `alongside` adds to it, and may refuse.
 */
export async function revokeGrants(
  deps: Deps,
  caller: Caller,
  ids: string[],
  { force, alongside }: { force: boolean; alongside?: () => Promise<Write[]> },
): Promise<void> {
  const rank = ({ item, scope }: Revocation): number => (item.id === ids[0] ? 0 : isOwner(scope) ? 1 : 2)
  for (let first = true; ; ) {
    const going = (await revocations(deps, caller))
      .filter(({ item, scope }) => ids.includes(item.id) && isWithin(scope, caller.scope))
      .sort((a, b) => rank(a) - rank(b))
    if (going.length === 0) return
    const extra = (first && (await alongside?.())) || []
    const required = new Set(extra.flatMap((write) => ('unchanged' in write ? [keyText(write.unchanged)] : [])))
    const admin = await keepAnAdmin(
      deps,
      caller.tenant.id,
      going.map(({ item }) => item.id),
      force,
    )
    const batch = going.slice(0, REVOKED_AT_ONCE)
    const writes = [
      ...batch.flatMap(({ item, also }) => [{ remove: item }, ...(also ? [also] : [])]),
      ...admin.filter((item) => !required.has(keyText(item))).map((unchanged) => ({ unchanged })),
      ...extra,
    ]
    if ((await commitWith(deps, writes, ...batch.map(({ occurrence }) => occurrence))).ok) first = false
  }
}

async function revocations(deps: Deps, by: Caller): Promise<Revocation[]> {
  const [keys, members, provider] = await Promise.all([
    apiKeys(deps, by.tenant.id),
    listMembers(deps, by.tenant.id),
    deps.table.get(providerKey(by.tenant.id)),
  ])
  const all: Revocation[] = []
  for (const item of [...keys, ...members]) {
    const { id, name, scope } = item
    const isKey = 'hash' in item
    const occurrence = { type: isKey ? 'apikey.revoke' : 'member.remove', by, subject: name, detail: { id } } as const
    all.push({ item, scope, occurrence, ...(!isKey && { also: { delete: membershipOf(item) } }) })
  }
  if (!provider) return all
  const occurrence = { type: 'provider.delete', by, subject: provider.issuer } as const
  return [...all, { item: provider, scope: { role: 'admin' }, occurrence }]
}
