/** A release that was pushed and then shipped must be able to go back, as one that was only shipped can. */
import type { Deps } from '../deps.ts'
import { conformityKey } from '../minions/conformity.ts'
import type { Minion } from '../minions/minion.ts'
import { type Environment, releaseBefore } from '../releases/environments.ts'

/**
 * If a push or a promotion has just made `release` current, and no highstate has applied it yet, gives the release
 * that a rollback would return to.
 */
export async function formerOfUnapplied(
  deps: Deps,
  tenant: string,
  environment: Environment | undefined,
  release: string,
  minions: Minion[],
): Promise<string | undefined> {
  const latest = environment?.history[0]
  if (environment?.release !== release || latest?.release !== release) return undefined
  if ((environment.shippedAt ?? 0) >= latest.at) return undefined
  const conformities = await deps.table.getMany(minions.map(({ id }) => conformityKey(tenant, id)))
  const isApplied = conformities.some(
    (each) => ((each?.status === 'failing' ? each.at : each?.goodAt) ?? 0) >= latest.at,
  )
  return isApplied ? undefined : releaseBefore(environment)
}
