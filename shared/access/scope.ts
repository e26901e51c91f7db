import { MotherError } from '../errors.ts'
import { globMatcher } from '../salt/glob.ts'
import type { Tenant } from '../tenants/tenant.ts'
import type { Scope } from './schemas.ts'

/** What a caller's rights come from: an API key, an OIDC rule or a member. Deferred work keeps it, and reads the scope again. */
export interface Principal {
  kind: 'apikeys' | 'oidc' | 'members'
  id: string
  name: string
  /** Set when the key acts for an environment's reactor. `depth` is 1, or one more than that of the reaction's cause. */
  reaction?: { environment: string; depth: number } | undefined
  /** Set when the key runs pushed files while nobody watches. It then has no more rights than their pusher had. */
  bounds?: Bounds | undefined
  /** The scope under which the work was ordered. Neither a member's promotion nor a hand-over takes it past that. */
  atMost?: Scope | undefined
  /** Which categories `atMost` means, as its holder may reach a later one of the same name. */
  categoriesSince?: CategoriesSince | undefined
  /** For work that was handed over: its first owner, whose personal nodegroups it may target. */
  groupsOf?: Pick<Principal, 'id' | 'name'> | undefined
}

/** One sign-in of a member. The logins that are made from it share it, so they end when it does. */
export interface Session {
  id: string
  endsAt: number
  /** The member's, when it began. */
  generation: number
  /** The scope of the admin who was handed its link. They may have kept it, so it ends if the member outgrows them. */
  within?: Scope | undefined
  /** The id of the provider that vouched for it. */
  provider?: string | undefined
}

export type Bounds = Pick<Scope, 'role' | 'categories'>

export interface Caller {
  tenant: Tenant
  key: Principal
  scope: Scope
  /** When the credential in hand stops working or, for a browser's login, its key. */
  endsAt?: number | undefined
  /** The subject of the ID token, if the caller logged in under an OIDC rule; for a member, how they signed in. */
  subject?: string | undefined
  session?: Session | undefined
  /** The ids of the keys and rules that its key or rule descends from. */
  makers?: string[] | undefined
  categoriesSince?: CategoriesSince | undefined
}

/** When each category in a scope was created. What is older was an earlier category's, of the same name. */
export type CategoriesSince = [name: string, createdAt: number][]

const RANK = { read: 0, run: 1, admin: 2 }

export const hasRole = (scope: Scope, role: Scope['role']): boolean => RANK[scope.role] >= RANK[role]

/** An admin with no limit on categories or functions. */
export const isOwner = (scope: Scope): boolean => scope.role === 'admin' && !scope.categories && !scope.functions

/** A minion with no category is outside every limited key's scope. */
export function seesCategory(scope: Scope, category: string | undefined): boolean {
  return !scope.categories || (category === undefined ? !!scope.uncategorised : scope.categories.includes(category))
}

/** For history, which outlasts a category: whether the caller sees what happened in this category at that time. */
export function sawCategory({ scope, categoriesSince }: Caller, category: string | null, at: number): boolean {
  const earlier = categoriesSince?.some(([name, createdAt]) => name === category && at < createdAt)
  return !earlier && seesCategory(scope, category ?? undefined)
}

export function allowsFunction(scope: Scope, fun: string | string[]): boolean {
  const { functions } = scope
  return !functions || [fun].flat().every((name) => functions.some((glob) => globMatcher(glob)(name)))
}

/**
 * Whether a scope shows what may hold secrets: the arguments and returns of `fun` or, with no `fun`, what a minion
 * sends of its own accord. Which minions it shows is for `seesCategory`.
 */
export function readsReturns(scope: Scope, fun?: string | string[]): boolean {
  return (hasRole(scope, 'run') || scope.returns === true) && allowsFunction(scope, fun ?? '*')
}

export const mayRun = (scope: Scope, fun: string): boolean => hasRole(scope, 'run') && allowsFunction(scope, fun)

/** Whether work that is stored as `a` would run as it would if `b` ordered it now. */
export const actsAlike = (a: Principal | undefined, b: Principal): boolean =>
  a?.id === b.id &&
  !a.groupsOf &&
  JSON.stringify([a.atMost, a.categoriesSince]) === JSON.stringify([b.atMost, b.categoriesSince])

/** The scope under which work was ordered, less each category whose name has passed to one of those in `present`. */
export function limitOf({ atMost, categoriesSince }: Principal, present: CategoriesSince): Scope | undefined {
  if (!atMost?.categories || !categoriesSince) return atMost
  const meant = new Map(categoriesSince)
  const later = present.filter(([name, createdAt]) => meant.get(name) !== createdAt).map(([name]) => name)
  return { ...atMost, categories: atMost.categories.filter((name) => !later.includes(name)) }
}

/** For messages: `key deploy`, or `member ann@example.com`. */
export const whoIs = ({ kind, name }: Principal): string => `${kind === 'members' ? 'member' : 'key'} ${name}`

/** Says why deferred work has no caller. */
export const lostRights = (key: Principal, did: string): string =>
  key.kind === 'members'
    ? `${whoIs(key)}, who ${did}, is gone or may no longer do that`
    : `${whoIs(key)}, which ${did}, is revoked or expired`

/** What starts the names of its personal nodegroups. An address cannot, so a member's is made from its first part. */
export const shortName = ({ name }: Pick<Principal, 'name'>): string =>
  name
    .replace(/@.*/, '')
    .replace(/[^a-z0-9_-]/g, '-')
    .replace(/^[_-]+/, '')
    .slice(0, 63) || 'me'

export function notAllowed({ key }: Caller, what: string): MotherError {
  const wider = key.kind === 'members' ? 'ask an admin for a wider scope' : 'use a key with a wider scope'
  const remedy = `${wider}${key.bounds ? ', also to push the orchestration' : ''}`
  return new MotherError(403, 'not_allowed', `${whoIs(key)} may not ${what}; ${remedy}`)
}

export function requireCategory(caller: Caller, category: string | undefined): void {
  if (seesCategory(caller.scope, category)) return
  throw notAllowed(
    caller,
    category ? `act on category ${category}` : `act outside ${caller.scope.categories?.join(', ')}`,
  )
}

/**
 * Whether `inner` allows nothing that `outer` does not. These globs have only `*`, so a glob that matches another's
 * text also matches all that the other does.
 */
export function isWithin(inner: Scope, outer: Scope): boolean {
  return (
    hasRole(outer, inner.role) &&
    (inner.categories ?? [undefined]).every((category) => seesCategory(outer, category)) &&
    (!inner.uncategorised || seesCategory(outer, undefined)) &&
    allowsFunction(outer, inner.functions ?? '*') &&
    (!inner.returns || readsReturns(outer, inner.functions))
  )
}
