/** Tells minions that they have work, each by its own route. */

import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { messageOf } from '../../errors.ts'
import { getDense } from '../../platform/dense-reads.ts'
import { type Minion, minionKey } from '../minion.ts'
import { forwardToGateways } from './gateway-inbox.ts'

/** A ring that fails loses nothing: the job's task rings again for what is still pending. `tickets` is by IoT thing. */
export async function ring(
  deps: Deps,
  tenant: string,
  minions: (Minion | undefined)[],
  tickets?: Map<string, string>,
): Promise<void> {
  const direct = minions.flatMap((minion) => (minion?.brokerId ? [minion.thing] : []))
  const things = [...direct, ...(await forwardToGateways(deps, tenant, minions))]
  await inParallel(things, (thing) =>
    deps.broker
      .ring(thing, tickets?.get(thing))
      .catch((error) => deps.log.warn('a ring failed', { error: messageOf(error) })),
  )
}

export async function ringIds(deps: Deps, tenant: string, ids: string[]): Promise<void> {
  await ring(
    deps,
    tenant,
    await getDense(
      deps.table,
      ids.map((id) => minionKey(tenant, id)),
    ),
  )
}
