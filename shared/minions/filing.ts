import { categoryOfCaller } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { type MinionCaller, placementOf } from './minion.ts'

/**
 * Gives the category under which to file what a minion sends, by the placement that it had when it made it.
 * What it made before a move may hold the former category's secrets. That goes under none, which no limited key sees.
 */
export async function filingFor(
  deps: Deps,
  { tenant, minion }: MinionCaller,
): Promise<(placement: string | null | undefined) => string | null> {
  const now = placementOf(minion, await categoryOfCaller(deps, { tenant, minion }))
  return (placement) => ((placement ?? now) === now ? (minion.category ?? null) : null)
}
