import { currentCaller } from '../../access/authenticate.ts'
import { type Caller, lostRights, type Principal } from '../../access/scope.ts'
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { accessOf } from '../../releases/access.ts'
import { listEnvironments } from '../../releases/environments.ts'
import { readPillarSettings } from '../../releases/pillar-sources.ts'
import { reactorKeyOf } from '../../releases/reactor-key.ts'
import { type ReactorRule, tagsOf } from '../../releases/reactor-rules.ts'
import { globMatcher } from '../../salt/glob.ts'
import type { Tenant } from '../../tenants/tenant.ts'
import type { ReactorView } from './schemas.ts'

export async function rulesIn(deps: Deps, tenant: string, release: string): Promise<ReactorRule[]> {
  return (await readPillarSettings(deps, tenant, release)).reactor ?? []
}

export const tagsIn = async (deps: Deps, tenant: string, release: string): Promise<string[]> =>
  tagsOf(await rulesIn(deps, tenant, release))

export const filesFor = (rules: ReactorRule[], tag: string): string[] => [
  ...new Set(rules.flatMap((rule) => (globMatcher(rule.tag)(tag) ? rule.files : []))),
]

/** What the tenant's item should hold, for one whose environments came by an import. */
export async function reactorTagsOf(deps: Deps, tenant: string): Promise<Tenant['reactorTags']> {
  const all = await inParallel(
    await listEnvironments(deps, tenant),
    async ({ name, release }) => [name, await tagsIn(deps, tenant, release)] as const,
  )
  return Object.fromEntries(all.filter(([, tags]) => tags.length > 0))
}

/** The key whose rights an environment's reactor has, as they are now and not yet confined; or why there is none. */
export async function pusherOf(deps: Deps, tenant: Tenant, key: Principal | undefined): Promise<Caller | string> {
  const caller = key && (await currentCaller(deps, tenant, key))
  return (
    caller ??
    `${key ? lostRights(key, 'pushed these rules') : 'no key is known to have pushed these rules'}; push again with another key`
  )
}

/** The reactors of the environments that the caller sees. */
export async function listReactors(deps: Deps, caller: Caller): Promise<ReactorView[]> {
  const { tenant } = caller
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, tenant.id)])
  const reacting = environments.filter(({ name }) => access.sees(name) && Object.hasOwn(tenant.reactorTags ?? {}, name))
  return inParallel(reacting, async (environment) => {
    const { name, release } = environment
    const key = reactorKeyOf(environment)
    const [rules, pusher] = await Promise.all([rulesIn(deps, tenant.id, release), pusherOf(deps, tenant, key)])
    return {
      environment: name,
      release,
      key: key?.name ?? null,
      problem: typeof pusher === 'string' ? pusher : null,
      rules,
    }
  })
}
