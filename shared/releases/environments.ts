import { type Bounds, type Caller, hasRole, type Principal, whoIs } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { commitWith } from '../occurrences/record.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, partitionKey } from '../platform/layout.ts'
import type { Write } from '../platform/writes.ts'
import { GRACE, HISTORY_LENGTH, MAX_ENVIRONMENTS } from './limits.ts'
import { getRelease, keepRelease } from './releases.ts'
import { isShipLock, requireNoShip, type ShipLock, shipLockKey } from './shipping.ts'

/** How a release came to an environment. */
interface Arrival {
  release: string
  at: number
  by: string
  /** Its reactor acts as this key. The first release stored none, and had no reactor. */
  key?: Principal | undefined
  /** That key's rights at the time, to which its unattended orchestrations are held. */
  bounds?: Bounds | undefined
  how: 'push' | 'promote'
  /** Set once a later release has come in its place after a rollback. Another rollback then steps over it. */
  rolledBack?: true | undefined
}

export interface Environment extends Item {
  name: string
  /** The pointer. */
  release: string
  /** Newest first, each release once. A rollback moves the pointer along it and leaves it as it is. */
  history: Arrival[]
  /** When a ship last moved the pointer. */
  shippedAt?: number | undefined
}

export function environmentKey(tenant: string, name: string): Key<Environment> {
  return itemKey(tenant, 'environments', name)
}

/** Where a rollback that names no release goes. It steps over the releases that were rolled back before. */
export function releaseBefore({ release, history }: Environment): string | undefined {
  const earlier = history.slice(history.findIndex((entry) => entry.release === release) + 1)
  return earlier.find(({ rolledBack }) => !rolledBack)?.release
}

export function getEnvironment(deps: Deps, tenant: string, name: string): Promise<Environment | undefined> {
  return deps.table.get(environmentKey(tenant, name))
}

export async function readEnvironments(
  deps: Deps,
  tenant: string,
): Promise<{ environments: Environment[]; locks: ShipLock[] }> {
  const items: (Environment | ShipLock)[] = await deps.table.all(partitionKey(tenant, 'environments'))
  return {
    environments: items.filter((item): item is Environment => !isShipLock(item)),
    locks: items.filter(isShipLock),
  }
}

export async function listEnvironments(deps: Deps, tenant: string): Promise<Environment[]> {
  return (await readEnvironments(deps, tenant)).environments
}

export function remembers(environment: Environment, release: string): boolean {
  return environment.history.some((arrival) => arrival.release === release)
}

export function unknownEnvironment(name: string): MotherError {
  return new MotherError(
    404,
    'environment_unknown',
    `nothing has been pushed to the environment ${name}; see \`mother release list\``,
  )
}

export function environmentMoved(name: string): MotherError {
  return new MotherError(
    409,
    'environment_moved',
    `somebody else changed the environment ${name} meanwhile, and their change stands; see \`mother release list\`, then try again`,
  )
}

export function requireRoom(environments: Environment[], name: string): void {
  if (environments.length < MAX_ENVIRONMENTS || environments.some((found) => found.name === name)) return
  throw new MotherError(
    409,
    'too_many_environments',
    `a tenant has at most ${MAX_ENVIRONMENTS} environments; remove one with \`mother release prune --env NAME --keep 0\``,
  )
}

/** The history with this arrival on top. The outgoing release stays in it, so that a rollback can return there. */
export function withArrival(before: Environment | undefined, arrival: Arrival): Arrival[] {
  const history = before?.history ?? []
  const outgoing = history.findIndex(({ release }) => release === before?.release)
  const earlier = history
    .map((entry, at) => (at > outgoing ? entry : { ...entry, rolledBack: at < outgoing || undefined }))
    .filter(({ release }) => release !== arrival.release)
  const oldest = earlier.findLast(({ release }) => release !== before?.release)
  return [arrival, ...earlier.filter((entry) => earlier.length < HISTORY_LENGTH || entry !== oldest)]
}

/**
 * Pillar that a gateway compiles runs as code there, perhaps on a master, which a key that may push does not otherwise
 * reach. So an admin decides which environments have it.
 */
export async function requireGatewayAllowed(
  deps: Deps,
  { tenant, key, scope }: Caller,
  before: Environment | undefined,
  { name, release }: Pick<Environment, 'name' | 'release'>,
): Promise<void> {
  const needsGateway = async (id: string) => (await getRelease(deps, tenant.id, id)).gatewayNeeds !== undefined
  if (hasRole(scope, 'admin') || !(await needsGateway(release))) return
  if (before && (remembers(before, release) || (await needsGateway(before.release)))) return
  const message = `${whoIs(key)} may not turn on pillar_gateway in ${name}, as that runs the pillar's code on gateways; have an admin push it once`
  throw new MotherError(403, 'not_allowed', message)
}

/**
 * Points the environment to another release, and records that. Of two callers that saw the same state, the first wins:
 *
 *   push A   reads the environment ── points it to A
 *   push B   reads the environment ─────────────── is refused with `environment_moved`
 *
 * While a ship is under way, only that ship moves it. It passes the write of its own item as `ship`.
 */
export async function movePointer(
  deps: Deps,
  caller: Caller,
  how: Arrival['how'] | 'rollback',
  before: Environment | undefined,
  after: Pick<Environment, 'name' | 'release' | 'history'>,
  ship?: Write,
): Promise<void> {
  const tenant = caller.tenant.id
  await requireGatewayAllowed(deps, caller, before, after)
  // Runs may have pinned the outgoing release, and the collector may not yet see the incoming one as remembered.
  for (const id of new Set([after.release, before?.release ?? after.release])) {
    await keepRelease(deps, tenant, id, deps.now() + GRACE)
  }
  const moved: Environment = {
    ...before,
    ...environmentKey(tenant, after.name),
    ...after,
    ...(ship && { shippedAt: deps.now() }),
  }
  const guard = ship ?? { absent: shipLockKey(tenant, after.name) }
  const { ok } = await commitWith(deps, [before ? { replace: moved } : { create: moved }, guard], {
    type: `release.${how}`,
    by: caller,
    subject: after.release,
    detail: { environment: after.name, release: after.release, previous: before?.release ?? null },
  })
  if (ok) return
  if (!ship) await requireNoShip(deps, tenant, after.name)
  throw environmentMoved(after.name)
}
