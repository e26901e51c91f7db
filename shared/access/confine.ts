import { listCategories, UNCATEGORISED } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import type { Scope } from './schemas.ts'
import { allowsFunction, type Bounds, type Caller, hasRole, type Principal, seesCategory } from './scope.ts'

/**
 * Gives a reaction its rights: those of the key, over the minions that read its environment. Its principal remembers
 * that, so the jobs and orchestrations that it starts are held to the same.
 */
export async function confinedTo(
  deps: Deps,
  caller: Caller,
  reaction: NonNullable<Principal['reaction']>,
): Promise<Caller> {
  const { tenant, key, scope } = caller
  const confined = { ...caller, key: { ...key, reaction }, subject: `reactor:${reaction.environment}` }
  const all = [{ ...UNCATEGORISED, name: undefined }, ...(await listCategories(deps, tenant.id))]
  const readers = all
    .filter(({ name, environments }) => environments.includes(reaction.environment) && seesCategory(scope, name))
    .map(({ name }) => name)
  if (readers.length === all.length) return confined
  const categories = readers.filter((name) => name !== undefined)
  return { ...confined, scope: { ...scope, categories, ...(readers.includes(undefined) && { uncategorised: true }) } }
}

/** What files that this key pushes may be trusted with. They run as root, so a limit on functions only caps the role. */
export const boundsOf = ({ scope }: Caller): Bounds => ({
  role: scope.functions ? 'run' : scope.role,
  categories: scope.categories,
})

/** Leaves a caller the rights that are within the bounds too. Its principal remembers them, for its deferred work. */
export function boundedBy(caller: Caller, bounds: Bounds): Caller {
  const { key, scope } = caller
  const both = narrower(key.bounds ?? bounds, bounds)
  const uncategorised = both.categories ? undefined : scope.uncategorised
  return { ...caller, key: { ...key, bounds: both }, scope: { ...scope, ...narrower(scope, both), uncategorised } }
}

function narrower(a: Bounds, b: Bounds): Bounds {
  const categories = a.categories?.filter((name) => seesCategory(b, name)) ?? b.categories
  return { role: hasRole(a, b.role) ? b.role : a.role, categories }
}

/** What both scopes allow. A pattern of `b` that `a` allows only in part is dropped. */
export function commonScope(a: Scope, b: Scope): Scope {
  const functions = b.functions?.filter((glob) => allowsFunction(a, glob)) ?? a.functions
  const returns = [a, b].every((scope) => scope.returns || hasRole(scope, 'run'))
  const { role, categories } = narrower(a, b)
  return { role, categories, functions, returns: (role === 'read' && returns) || undefined }
}
