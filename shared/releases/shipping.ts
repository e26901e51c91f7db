/**
 * What a ship does to its environment while it is under way. The pointer stays on the former release until every batch
 * has passed, and only the minions that have taken the ship's job read the new one. So any other highstate, such as a
 * schedule's, neither spreads the new release nor undoes it.
 */
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'

/** It exists from a ship's start to its end. No other ship starts meanwhile, and nothing else moves the pointer. */
export interface ShipLock extends Item {
  environment: string
  ship: string
}

/** It lies among the environments, so the query that reads those finds it too. */
export const shipLockKey = (tenant: string, environment: string): Key<ShipLock> =>
  itemKey(tenant, 'shipLocks', `ship:${environment}`)

export const isShipLock = (item: Item): item is ShipLock => 'ship' in item

function shipUnderWay(environment: string): MotherError {
  const remedy = `follow it with \`mother ship --watch --env ${environment}\`, or stop it with --cancel`
  return new MotherError(
    409,
    'ship_under_way',
    `a ship is under way in ${environment}, so nothing was changed; ${remedy}`,
  )
}

export async function requireNoShip(deps: Deps, tenant: string, environment: string): Promise<void> {
  if (await deps.table.get(shipLockKey(tenant, environment))) throw shipUnderWay(environment)
}

/** Gives the ship's release if this minion has taken one of the jobs that apply it, and the ship has not turned back. */
export async function releaseShippedTo(
  deps: Deps,
  tenant: string,
  { ship: id }: ShipLock,
  minion: { id: string; enrolment: string },
): Promise<string | undefined> {
  const ship = await deps.table.get(itemKey(tenant, 'ships', id))
  if (!ship || ship.stop) return undefined
  const batches = ship.steps.filter(({ kind }) => kind === 'apply')
  const runs = await deps.table.getMany(batches.map(({ jid }) => itemKey(tenant, 'runs', minion.id, jid)))
  return runs.some((run) => run?.startedAt !== undefined && run.enrolment === minion.enrolment)
    ? ship.release
    : undefined
}
