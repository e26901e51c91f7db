import { allowsFunction, type Caller, hasRole, seesCategory, whoIs } from '../access/scope.ts'
import { listCategories, UNCATEGORISED } from '../categories/categories.ts'
import { awaitingEnvironment } from '../categories/own-environment.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'

/**
 * A release runs as root wherever it is read, which would undo any limit on functions. So a key that has such a limit
 * may push only if this name is among them.
 */
const PUSH_FUNCTION = 'release.push'

export interface Access {
  /** Whether the key may see an environment's releases and the names of their states. */
  sees(environment: string): boolean
  /**
   * Whether the key may change an environment. Whoever can push Jinja can read pillar, so this also lets it see
   * pillar's files.
   */
  controls(environment: string): boolean
  requireControl(environment: string): void
}

export async function accessOf(deps: Deps, { tenant, key, scope }: Caller): Promise<Access> {
  const readers = scope.categories
    ? [{ ...UNCATEGORISED, name: undefined }, ...(await listCategories(deps, tenant.id))]
    : []
  const awaiting = scope.categories ? await awaitingEnvironment(deps, tenant.id) : []
  const readersOf = (environment: string) => [
    ...readers.filter(({ environments }) => environments.includes(environment)).map(({ name }) => name),
    ...awaiting.filter((name) => name === environment),
  ]
  const sees = (environment: string) =>
    !scope.categories || readersOf(environment).some((category) => seesCategory(scope, category))

  function obstacle(environment: string): string | undefined {
    if (!hasRole(scope, 'run')) return 'its role is read; use a key with the role run or admin'
    if (!allowsFunction(scope, PUSH_FUNCTION)) {
      return `its functions are limited, and states can do anything; use a key whose functions include ${PUSH_FUNCTION}`
    }
    if (!sees(environment)) return 'none of its categories reads it; give one of them that environment'
    if (readersOf(environment).some((category) => !seesCategory(scope, category))) {
      return 'minions outside its categories may read it; give its categories an environment of their own, or use a wider key'
    }
    return undefined
  }

  return {
    sees,
    controls: (environment) => !obstacle(environment),
    requireControl(environment) {
      const why = obstacle(environment)
      if (why) throw new MotherError(403, 'not_allowed', `${whoIs(key)} may not change ${environment}: ${why}`)
    },
  }
}
