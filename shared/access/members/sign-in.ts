/** What the three ways to sign in share: a member's link, a link that was asked for by mail, and the provider. */
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { randomId, sha256 } from '../../hash.ts'
import { commitWith } from '../../occurrences/record.ts'
import type { Item } from '../../platform/items.ts'
import { systemKey } from '../../platform/layout.ts'
import { windowOf } from '../../tenants/quotas.ts'
import type { Tenant } from '../../tenants/tenant.ts'
import { DAY, iso } from '../../time.ts'
import { newLogin } from '../authenticate.ts'
import type { Caller, Session } from '../scope.ts'
import { type Member, principalOf } from './member.ts'
import { membershipOf } from './memberships.ts'
import type { MemberLogin } from './schemas.ts'

/** With no mail, the next link has to come from an admin. */
export const LINK_SESSION_LASTS = 30 * DAY

interface SignIn extends Pick<Session, 'within' | 'provider'> {
  /** For the audit log. */
  how: string
  lasts: number
  /** An item that is good for one sign-in. */
  spends?: Item
}

export const linkSpent = (): MotherError =>
  new MotherError(
    401,
    'link_invalid',
    'this link was used, was replaced by a later one or has expired; ask for another',
  )

/** Stores the member as given, with a login. Gives nothing if the member has been written since they were read. */
export async function signIn(
  deps: Deps,
  tenant: Tenant,
  member: Member,
  { how, lasts, spends, ...limits }: SignIn,
): Promise<MemberLogin | undefined> {
  const { scope, generation, endsAt } = member
  const session: Session = { id: randomId(), endsAt: deps.now() + lasts, generation, ...limits }
  const caller: Caller = { tenant, key: principalOf(member), scope, endsAt, subject: how, session }
  const { item, text } = newLogin(deps, caller, lasts)
  const joined: Member = { ...member, joinedAt: member.joinedAt ?? deps.now() }
  const { ok } = await commitWith(
    deps,
    [{ replace: joined }, { put: item }, { put: membershipOf(joined) }, ...(spends ? [{ remove: spends }] : [])],
    { type: 'member.login', by: caller, subject: member.name },
  )
  return ok ? { tenant: tenant.name, address: member.name, key: text, expiresAt: iso(item.expiresAt) } : undefined
}

/** Counts a request that anybody can make. It reads no member, so a refusal says nothing of who is one. */
export async function limitSignIns(deps: Deps, who: string, limit: number, per: number): Promise<void> {
  const { name, expiresAt, retryAfter } = windowOf(deps, per)
  const key = systemKey('signInRates', 'rate', name, sha256(who))
  if ((await deps.table.add(key, 1, { limit, expiresAt })) !== undefined) return
  const message = `too many requests to sign in; use a link that has come, or wait ${retryAfter} s`
  throw new MotherError(429, 'sign_in_rate', message, { retryAfter })
}
