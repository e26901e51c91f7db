import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { mutateWith } from '../../occurrences/record.ts'
import { getDense } from '../../platform/dense-reads.ts'
import type { Tenant } from '../../tenants/tenant.ts'
import { type Minion, minionKey, type Seen, seenKey } from '../minion.ts'
import { awaySince } from '../presence.ts'
import { speaksFor } from './authority.ts'

interface Route {
  gateway: Minion
  seen: Seen | undefined
}

/** Gives, for any of these minions, the gateways that speak for it. It reads nothing if all are direct. */
export async function readRoutes(
  deps: Deps,
  tenant: string,
  minions: (Minion | undefined)[],
): Promise<(minion: Minion | undefined) => Route[]> {
  const ids = [...new Set(minions.flatMap((minion) => minion?.via?.gateways ?? []))]
  const found = await inParallel(ids, (id) => deps.table.getMany([minionKey(tenant, id), seenKey(tenant, id)]))
  const routes = found.flatMap(([gateway, seen]) => (gateway ? [{ gateway, seen }] : []))
  return (minion) => routes.filter(({ gateway }) => speaksFor(gateway, minion))
}

export async function readSeen(deps: Deps, tenant: string, minions: Minion[]): Promise<(Seen | undefined)[]> {
  const stored = await getDense(
    deps.table,
    minions.map(({ id }) => seenKey(tenant, id)),
  )
  return effectiveSeen(deps, tenant, minions, stored)
}

/** A fronted minion is present only while a gateway that hears it is. */
export async function effectiveSeen(
  deps: Deps,
  tenant: string,
  minions: Minion[],
  stored: (Seen | undefined)[],
): Promise<(Seen | undefined)[]> {
  const routesOf = await readRoutes(deps, tenant, minions)
  return minions.map((minion, at) =>
    minion.via ? throughRoutes(stored[at], routesOf(minion), deps.now()) : stored[at],
  )
}

/** Gives the presence by which to decide whether to send a job. An SSH host is tried whenever its gateway is there. */
export async function seenForJobs(
  deps: Deps,
  tenant: string,
  minions: (Minion | undefined)[],
  stored: (Seen | undefined)[],
): Promise<(Seen | undefined)[]> {
  const routesOf = await readRoutes(deps, tenant, minions)
  return minions.map((minion, at) => {
    if (!minion?.via) return stored[at]
    const routes = routesOf(minion)
    if (minion.via.kind === 'ssh') return routes[0]?.seen
    const seen = throughRoutes(stored[at], routes, deps.now())
    // A gateway that polls claims only at its next poll, so the job must wait that long.
    const slowest = routes.toSorted((a, b) => (b.seen?.interval ?? 0) - (a.seen?.interval ?? 0))[0]?.seen
    return seen?.connected && slowest?.interval ? { ...seen, interval: slowest.interval, lastSeen: deps.now() } : seen
  })
}

function throughRoutes(seen: Seen | undefined, routes: Route[], now: number): Seen | undefined {
  if (!seen) return undefined
  const away = routes
    .filter(({ gateway }) => seen.heardBy?.includes(gateway.id))
    .map((route) => awaySince(route.gateway, route.seen, now))
  if (away.includes(undefined)) return seen
  return { ...seen, connected: false, presenceAt: Math.max(seen.presenceAt ?? 0, ...away.map((since) => since ?? 0)) }
}

/** Records a gateway's report of whether it reaches a minion. `checkIn` is how often it reports. */
export async function recordFrontedPresence(
  deps: Deps,
  tenant: Tenant,
  gateway: string,
  minion: Minion,
  { present, checkIn }: { present: boolean; checkIn: number },
): Promise<void> {
  const key = seenKey(tenant.id, minion.id)
  const now = deps.now()
  await mutateWith(deps, key, (seen, tell) => {
    if (!present && !seen?.heardBy?.includes(gateway)) return undefined
    const others = (seen?.heardBy ?? []).filter((id) => id !== gateway && minion.via?.gateways.includes(id))
    const connected = present || others.length > 0
    if (present) tell({ type: 'minion.contact', tenant, minion, before: seen, checkIn })
    if (connected !== (seen?.connected ?? false)) tell({ type: 'minion.presence', tenant, minion, connected })
    if (present) return { ...key, lastSeen: now, presenceAt: now, connected, checkIn, heardBy: [...others, gateway] }
    return seen && { ...seen, presenceAt: now, connected, heardBy: others }
  })
}
