import { listCategories, UNCATEGORISED } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import type { Minion } from '../minions/minion.ts'
import { isAccepted, usesOurPillar } from '../minions/routes/route.ts'
import { shardsOf } from '../platform/layout.ts'

/**
 * The minions whose highstate applies an environment, or will once it has a release, in id order. The warnings tell of
 * those that one might take for such.
 */
export async function minionsReading(
  deps: Deps,
  tenant: string,
  environment: string,
): Promise<{ minions: Minion[]; warnings: string[] }> {
  const [categories, all] = await Promise.all([
    listCategories(deps, tenant),
    deps.table.all(shardsOf(tenant, 'minions')),
  ])
  const applies = new Map<string | undefined, boolean>()
  if (UNCATEGORISED.defaultEnvironment === environment) applies.set(undefined, true)
  for (const { name, environments, defaultEnvironment, mergeEnvironments, awaitsEnvironment } of categories) {
    if (awaitsEnvironment && name === environment) applies.set(name, true)
    else if (environments.includes(environment))
      applies.set(name, mergeEnvironments || defaultEnvironment === environment)
  }

  const related = all.filter(isAccepted).filter(({ category }) => applies.has(category))
  const ours = related.filter(usesOurPillar)
  const minions = ours.filter(({ category }) => applies.get(category)).sort((a, b) => (a.id < b.id ? -1 : 1))
  const leftOut = (count: number, why: string) =>
    count ? [`${count} ${count === 1 ? 'minion is' : 'minions are'} left out: ${why}`] : []
  const warnings = [
    ...leftOut(ours.length - minions.length, `their highstate reads ${environment} only when a run names it`),
    ...leftOut(related.length - ours.length, 'they still take their states from a Salt master'),
  ]
  return { minions, warnings }
}
