import type { Deps } from '../deps.ts'
import type { Update } from '../occurrences/subscriber.ts'
import type { Item } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'

/** A pass over a tenant's minions, after a change to something that the alerts of many go by. */
export interface Review extends Item {
  /** Every minion of these categories is evaluated again. */
  categories: string[]
  /** Set to match every minion's packages again. Only those whose digest then differs are written. */
  packages: boolean
  /** Without `packages`, only the minions with applications of these are matched again. */
  registries?: string[]
  after?: string | undefined
}

/**
 * Asks for a review after a change to a category or a registry's feed or, with neither, to advisories or rules.
 * A review that is under way starts over.
 */
export function newReview(
  deps: Deps,
  tenant: string,
  { category, registry }: { category?: string; registry?: string | undefined } = {},
): Update<Review> {
  const key = itemKey(tenant, 'reviews', 'review')
  return {
    update: key,
    change: (before) => ({
      ...key,
      categories: [...new Set([...(before?.categories ?? []), ...(category ? [category] : [])])],
      packages: before?.packages || !(category || registry),
      registries: [...new Set([...(before?.registries ?? []), ...(registry ? [registry] : [])])],
      due: { task: 'review', at: deps.now() },
    }),
  }
}
