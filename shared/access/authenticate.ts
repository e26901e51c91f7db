import { creationTimes } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sameSecret } from '../hash.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { commitWith } from '../occurrences/record.ts'
import type { Item } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { limitKey } from '../tenants/rates.ts'
import { exists, requireActive, type Tenant, tenantKey } from '../tenants/tenant.ts'
import { iso, MINUTE } from '../time.ts'
import type { Grant } from './api-keys.ts'
import { boundedBy, commonScope, confinedTo } from './confine.ts'
import { mint, parseCredential, parseLoginName, proves } from './credential.ts'
import { getMember, principalOf, sessionHolds } from './members/member.ts'
import { type Caller, hasRole, limitOf, type Principal, type Session } from './scope.ts'

/** A short-lived credential that holds no rights of its own: its key or rule is read on each request. */
export interface Login extends Item {
  hash: string
  key: Principal
  subject?: string | undefined
  /** Set for a person's login in a browser. A key made under it may outlast the login, but not the login's key. */
  standsForKey?: boolean | undefined
  /** Set for a member's login. */
  session?: Session | undefined
}

const invalid = (): MotherError =>
  new MotherError(401, 'key_invalid', 'the API key is wrong, or was revoked; set MOTHER_KEY or run `mother login`')

/**
 * Gives the caller that an API key or a login stands for, with the rights that it has at this moment.
 *
 * @example const { tenant, scope } = await authenticate(deps, bearer)
 */
export async function authenticate(deps: Deps, text: string): Promise<Caller> {
  const credential = parseCredential(text)
  if (credential?.kind !== 'key' && credential?.kind !== 'login') throw invalid()
  const { kind, id } = credential
  const [tenant, item] = await deps.table.getMany([
    tenantKey(credential.tenant),
    itemKey(credential.tenant, kind === 'key' ? 'apikeys' : 'logins', id),
  ])
  if (!exists(tenant) || !proves(credential, item)) throw invalid()

  const login = 'key' in item ? item : undefined
  if (login?.key.kind === 'members') return memberCaller(deps, tenant, login)
  const grant = 'key' in item ? await readGrant(deps, tenant.id, item.key) : item
  if (!grant) throw invalid()
  if (hasEnded(deps, grant)) {
    throw new MotherError(401, 'key_expired', `API key ${grant.name} expired at ${iso(grant.endsAt)}; create another`)
  }
  requireActive(tenant)
  await noteUse(deps, grant)
  const key: Principal = login?.key ?? { kind: 'apikeys', id, name: grant.name }
  const endsAt = login && !login.standsForKey ? login.expiresAt : grant.endsAt
  return { ...callerOf(tenant, key, grant), endsAt, subject: login?.subject }
}

/** Gives the member that a login or a link of theirs stands for, with the rights that they have at this moment. */
export async function memberCaller(
  deps: Deps,
  tenant: Tenant,
  { key, session, subject }: Pick<Login, 'key' | 'session' | 'subject'>,
): Promise<Caller> {
  const member = await getMember(deps, tenant.id, key.name)
  const stays = member?.id === key.id && !hasEnded(deps, member)
  if (!stays || !session || session.endsAt <= deps.now() || !(await sessionHolds(deps, tenant.id, member, session))) {
    throw new MotherError(401, 'key_invalid', 'your login has ended; sign in again, as with `mother login`')
  }
  requireActive(tenant)
  await noteUse(deps, member)
  return { ...callerOf(tenant, principalOf(member), member), subject, session }
}

/** Losing this write to another request, or to a revocation, is fine. */
async function noteUse(deps: Deps, grant: Grant): Promise<void> {
  if (deps.now() - (grant.lastUsedAt ?? 0) > MINUTE) await deps.table.replace({ ...grant, lastUsedAt: deps.now() })
}

export async function isOperatorKey(deps: Deps, text: string): Promise<boolean> {
  return !parseCredential(text) && sameSecret(text.trim(), await deps.operatorKey())
}

export async function authenticateOperator(deps: Deps, text: string): Promise<void> {
  if (await isOperatorKey(deps, text)) return
  await authenticate(deps, text)
  throw new MotherError(
    403,
    'not_operator',
    "this needs the operator key, and that is a tenant's; set MOTHER_KEY to the operator key",
  )
}

/**
 * Gives the rights that a key, rule or member has now, for work that it ordered earlier. A revoked or expired one has
 * none, and nor has a member who may now only read.
 */
export async function currentCaller(deps: Deps, tenant: Tenant, key: Principal): Promise<Caller | undefined> {
  const grant = await readGrant(deps, tenant.id, key)
  if (!grant || hasEnded(deps, grant)) return undefined
  const limit = limitOf(key, await creationTimes(deps, tenant.id, key.atMost?.categories))
  const whole = callerOf(tenant, key, limit ? { ...grant, scope: commonScope(grant.scope, limit) } : grant)
  if (limit && !hasRole(whole.scope, 'run')) return undefined
  const caller = key.bounds ? boundedBy(whole, key.bounds) : whole
  return key.reaction ? confinedTo(deps, caller, key.reaction) : caller
}

function callerOf(tenant: Tenant, key: Principal, { scope, endsAt, makers, categoriesSince }: Grant): Caller {
  return { tenant, key, scope, endsAt, makers, categoriesSince }
}

interface LoginOptions extends Pick<Login, 'standsForKey'> {
  occurrence?: Occurrence
  /** An item that is good for one login, and what to throw if another login has had it. */
  spends?: { item: Item; refusal: Error } | undefined
}

export async function startLogin(
  deps: Deps,
  caller: Caller,
  lasts: number,
  { standsForKey, occurrence, spends }: LoginOptions = {},
): Promise<{ login: string; endsAt: number }> {
  await limitKey(deps, caller, 'logins')
  const { item, text } = newLogin(deps, caller, lasts)
  const login: Login = { ...item, standsForKey }
  const writes = [{ put: login }, ...(spends ? [{ remove: spends.item }] : [])]
  const { ok } = await commitWith(deps, writes, ...(occurrence ? [occurrence] : []))
  if (!ok) throw spends?.refusal
  return { login: text, endsAt: item.expiresAt }
}

/** It ends, at the latest, with the caller's key or session. */
export function newLogin(
  deps: Deps,
  caller: Caller,
  lasts: number,
): { item: Login & { expiresAt: number }; text: string } {
  const { tenant, key, subject, session } = caller
  const { id, hash, text } = mint('login', tenant.id)
  const expiresAt = Math.min(deps.now() + lasts, caller.endsAt ?? Infinity, session?.endsAt ?? Infinity)
  return { item: { ...itemKey(tenant.id, 'logins', id), hash, key, subject, session, expiresAt }, text }
}

/** Takes a login or its name, whatever has become of its key or tenant. Does nothing to an API key. */
export async function endLogin(deps: Deps, text: string): Promise<void> {
  const login = parseLoginName(text)
  if (login) await deps.table.delete(itemKey(login.tenant, 'logins', login.id))
}

export async function readGrant(deps: Deps, tenant: string, { kind, id, name }: Principal): Promise<Grant | undefined> {
  const grant = await (kind === 'members' ? getMember(deps, tenant, name) : deps.table.get(itemKey(tenant, kind, id)))
  return grant?.id === id ? grant : undefined
}

export const hasEnded = (deps: Deps, { endsAt = Infinity }: Grant): boolean => endsAt <= deps.now()
