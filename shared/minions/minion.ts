import type { Deps } from '../deps.ts'
import { randomId, sha256 } from '../hash.ts'
import type { Run } from '../jobs/job.ts'
import type { Due, Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import type { Tenant } from '../tenants/tenant.ts'

/**
 * A minion checks in once an hour by default. On AWS, check-ins are most of what an idle minion costs beyond its
 * connection.
 */
export const MAX_CHECK_IN_SECONDS = 59 * 60

export interface MinionKey {
  fingerprint: string
  /** Base64 DER. */
  publicKey: string
  /** Base64 DER, kept because a certificate may have to be issued again. */
  csr: string
}

export const GATEWAY_KINDS = ['master', 'ssh', 'pillar'] as const
export type GatewayKind = (typeof GATEWAY_KINDS)[number]

/** How a fronted minion is reached. It has no key of its own and no IoT identity. */
interface Via {
  kind: GatewayKind
  gateways: string[]
  /** The key that has been offered adoption, and until when. The field keeps the name under which it is stored. */
  heir?: (MinionKey & { until: number; onlyToCompare?: true }) | undefined
  /** The verdict of its last comparison, which holds for that placement alone. */
  compared?: { status: 'same' | 'differing'; at: number; placement?: string | undefined } | undefined
}

/** A minion's key and what the service has assigned it. All of a tenant's together are its inventory, so keep it slim. */
export interface Minion extends Item, MinionKey {
  id: string
  /** A `deleted` item only waits for the worker to clean up after it. */
  status: 'accepted' | 'pending' | 'rejected' | 'deleted'
  category?: string | undefined
  categorySource?: 'token' | 'admin' | 'claim' | 'rule' | 'gateway' | undefined
  labels: Record<string, string>
  contact?: string | undefined
  /** Seconds away after which it is removed. */
  ephemeral?: number | undefined
  /** Set if this is no minion but a gateway. */
  gateway?: GatewayKind | undefined
  /** The glob of a gateway's token, which holds for the ids that it fronts too. */
  fronts?: string | undefined
  via?: Via | undefined
  /** The gateways that fronted it until its adoption. */
  movedFrom?: string[] | undefined
  /** On a master's gateway: counts the changes in the mines of the minions that have left it. */
  movedMines?: number | undefined
  enrolledAt: number
  /** Tells apart the machines that have held one id. It survives key rotation, adoption and rejection. */
  enrolment: string
  /** Its stored pillar values are kept under this id, which only a `--replace` token hands to the next machine. */
  valuesId?: string | undefined
  /** Cached pillar and mine count only if they carry the same; see `withCachesVoid`. */
  placement?: string | undefined
  /** Its task has yet to purge its caches, and to ring it. */
  moved?: true | undefined
  /** When its category, labels or contact last changed. */
  changedAt?: number | undefined
  /** Only the first release set this: the status that it enrolled with, until its task has made the audit entry. */
  unannounced?: 'accepted' | 'pending' | undefined
  /** `use` goes with `unannounced`, and names that audit entry. */
  admittedBy: { token: string; use?: string }
  /** Its IoT identity. A new key gets a new one. */
  thing: string
  /** The id of the thing's certificate, once it can connect. */
  brokerId?: string | undefined
  /** Former things that the worker has yet to revoke. */
  retired?: string[] | undefined
  grainsHash?: string | undefined
}

/** The authenticated sender of a request under `/minion/v1`. */
export interface MinionCaller {
  tenant: Tenant
  minion: Minion
  seen: Seen | undefined
  /** The run that a return is for. It is read together with the minion's key, in place of `seen`. */
  run?: Run | undefined
  /** Set when this gateway speaks for the minion. */
  gateway?: string | undefined
}

/** Contact and presence: written often, so kept apart from the minion and its grains. */
export interface Seen extends Item {
  lastSeen: number
  /** The seconds that it was told to leave between check-ins. */
  checkIn?: number
  /** Set while it polls instead of listening for the doorbell. */
  interval?: number | undefined
  connected?: boolean
  /** When `connected` was last confirmed, and by which of IoT's connections. */
  presenceAt?: number
  connection?: number | undefined
  /** Set if that engine takes a job from a ticket in its ring. */
  tickets?: true | undefined
  /** The engine that last synced, and the one before. */
  instance?: string
  formerInstance?: string | undefined
  clonedAt?: number
  /** The gateways that reach a fronted minion. */
  heardBy?: string[]
}

export const minionKey = (tenant: string, id: string): Key<Minion> => itemKey(tenant, 'minions', id)
export const seenKey = (tenant: string, id: string): Key<Seen> => itemKey(tenant, 'seen', id)

export function isKnown(minion: Minion | undefined): minion is Minion {
  return minion !== undefined && minion.status !== 'deleted'
}

/** The fields that make a record another machine's than any that had its id before. */
export function newEnrolment(now: number): Pick<Minion, 'enrolledAt' | 'enrolment' | 'valuesId' | 'placement'> {
  return { enrolledAt: now, enrolment: randomId(), valuesId: randomId(), placement: randomId() }
}

/**
 * A version is a time rather than a count, so that the next holder of the id does not start at a version that the last
 * one had.
 */
export const versionOf = ({ changedAt, enrolledAt }: Minion): number => changedAt ?? enrolledAt

export const withNextVersion = (minion: Minion, now: number): Minion => ({
  ...minion,
  changedAt: Math.max(now, versionOf(minion) + 1),
})

/** Makes the minion's cached pillar and mine void, and makes its task due to delete them and to ring it. */
export function withCachesVoid(minion: Minion, now: number): Minion {
  return { ...minion, placement: randomId(), moved: true, due: { task: 'minion', at: now } }
}

/**
 * This is the one way to change a minion's category. Pass the stored record to `queueTask`, as its task purges the
 * caches.
 */
export function movedTo(minion: Minion, place: Pick<Minion, 'category' | 'categorySource'>, now: number): Minion {
  const { category, categorySource } = place
  if (category === minion.category && categorySource === minion.categorySource) return minion
  const placed = { ...withNextVersion(minion, now), category, categorySource }
  return category === minion.category ? placed : withCachesVoid(placed, now)
}

/** A minion purges its own caches when this changes. */
export function placementOf(minion: Minion, { environments }: { environments: string[] }): string {
  return sha256(JSON.stringify([minion.enrolment, minion.placement, environments.toSorted()])).slice(0, 16)
}

/** The `mother` grain. */
export function motherGrain(
  tenant: Tenant,
  minion: Minion,
): { tenant: string; category: string | null; labels: Record<string, string> } {
  return { tenant: tenant.name, category: minion.category ?? null, labels: minion.labels }
}

export const dueNow = (deps: Deps): Due => ({ task: 'minion', at: deps.now() })
