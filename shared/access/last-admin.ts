/** The rule that a tenant always keeps a full admin: a key, or a member who needs nobody's help to sign in. */
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Item } from '../platform/items.ts'
import { partitionKey } from '../platform/layout.ts'
import { iso } from '../time.ts'
import type { Grant } from './api-keys.ts'
import { listMembers, providerKey } from './members/member.ts'
import { isOwner } from './scope.ts'

/** One way in for one admin. */
interface Way {
  admin: Grant
  /** All that it depends on. */
  items: (Item & { id: string })[]
  isKey?: true
}

const end = ({ admin }: Way): number => admin.endsAt ?? Number.MAX_SAFE_INTEGER

/** The longest-lasting first. */
async function waysIn(deps: Deps, tenant: string): Promise<Way[]> {
  const [keys, members, provider] = await Promise.all([
    deps.table.all(partitionKey(tenant, 'apikeys')),
    listMembers(deps, tenant),
    deps.table.get(providerKey(tenant)),
  ])
  const working = (ways: Way[]): Way[] =>
    ways.filter((way) => isOwner(way.admin.scope) && end(way) > deps.now()).sort((a, b) => end(b) - end(a))
  const unaided = working([
    ...keys.map((admin): Way => ({ admin, items: [admin], isKey: true })),
    ...members.flatMap((admin) => [
      ...(deps.mail && admin.addressProven ? [{ admin, items: [admin] }] : []),
      ...(provider && admin.account?.provider === provider.id ? [{ admin, items: [admin, provider] }] : []),
    ]),
  ])
  // Once the keys have expired, members who sign in by each other's links are all that is left.
  if (unaided.length > 0) return unaided
  return working(members.flatMap((admin) => (admin.joinedAt ? [{ admin, items: [admin] }] : [])))
}

/**
 * Refuses to part with these keys, members or provider if no admin would be left. Nobody makes what outlasts them, so
 * it also refuses, unless forced, to bring forward the day on which the last admin expires.
 *
 * Gives the items that the tenant then relies on. The commit must require them unchanged, as two admins may remove
 * each other at once:
 *
 *   admin A   relies on A ── removes B
 *   admin B   relies on B ─────────── is refused ── reads again
 */
export async function keepAnAdmin(deps: Deps, tenant: string, going: string[], force = false): Promise<Item[]> {
  const ways = await waysIn(deps, tenant)
  const stays = ({ items }: Way): boolean => !items.some(({ id }) => going.includes(id))
  const [longest] = ways
  if (!longest || ways.every(stays)) return []
  const { name, id } = longest.admin
  const successor = ways.find(stays)
  if (!successor) {
    const members = 'a member counts once they have signed in by a mailed link or through the provider'
    throw longest.isKey
      ? new MotherError(409, 'last_admin_key', `${name} is the last full admin key; create another first (${members})`)
      : new MotherError(
          409,
          'last_admin',
          `no full admin could sign in but ${name}; first add another, or an admin key`,
        )
  }
  if (force || end(successor) === end(longest)) return successor.items
  throw new MotherError(
    409,
    'lockout',
    `without ${name} (${id}), every full admin key expires by ${iso(end(successor)).slice(0, 10)}, and only the operator could make a later one; first use it to create an admin key with no expiry`,
    { lockedOutAt: iso(successor.admin.endsAt) },
  )
}
