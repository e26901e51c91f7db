/** A ship rolls a planned release out in batches, each followed by its checks, and goes back if one fails. */
import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { type Stash, stash, unstash } from '../jobs/stash.ts'
import { commitWith, mutateWith } from '../occurrences/record.ts'
import type { Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { queueTask } from '../platform/tasks.ts'
import { accessOf } from '../releases/access.ts'
import {
  environmentKey,
  environmentMoved,
  listEnvironments,
  requireGatewayAllowed,
  requireRoom,
} from '../releases/environments.ts'
import { GRACE } from '../releases/limits.ts'
import { minionsReading } from '../releases/minions-reading.ts'
import { keepRelease } from '../releases/releases.ts'
import { requireNoShip, type ShipLock, shipLockKey } from '../releases/shipping.ts'
import { requireSoundTops } from '../releases/top-files.ts'
import { DAY } from '../time.ts'
import { formerOfUnapplied } from './former.ts'
import type { Machine } from './jobs.ts'
import { reconciled } from './next-step.ts'
import { INLINE_BYTES, noReaders, type Plan, type Undertaking } from './plan.ts'
import type { Grant, Group, ShipStatus, ShipStep, ShipView } from './schemas.ts'

/** One minion's part in a ship. */
export interface Member extends Machine {
  status: ShipStatus
  /** The batch in which it started to apply the release. */
  batch?: number | undefined
  /** The checks that failed before the ship. Absent if its checks did not run then. */
  failedBefore?: string[] | undefined
  /** The checks that the release made fail. After going back, those of them that the former release does not have. */
  broken?: string[] | undefined
  /** The plan found nothing to change on it. */
  unchanged?: true | undefined
  /** A gateway fronts it, so it has no extension to run checks. */
  fronted?: true | undefined
  /** How many checks it ran after the change. */
  checks?: number | undefined
  note?: string | undefined
}

/** What grows with the fleet, and so is kept beside the item. */
export interface Fleet {
  members: Member[]
  failures: Group[]
  restoreFailures: Group[]
  grants: Grant[]
  warnings: string[]
}

export interface Ship extends Undertaking {
  /** Its jobs, oldest first. Each is stored in one commit with the entry here, so none starts twice. */
  steps: (Omit<ShipStep, 'startedAt'> & { startedAt: number })[]
  /** How many of the steps have had their results taken into `fleet`. */
  judged: number
  fleet: Stash<Fleet>
  counts: ShipView['counts']
  /** Why it turned back. It holds no secret. */
  stop?: string | undefined
  cancelled?: true | undefined
  /** Every batch has passed and the environment points to the release, so there is no going back. */
  moved?: true | undefined
  summary?: string | undefined
}

/** An older plan says too little of the minions as they are. */
const PLAN_LIFE = DAY

export const shipKey = (tenant: string, id: string): Key<Ship> => itemKey(tenant, 'ships', id)

function whyNotShippable(deps: Deps, plan: Plan, force: boolean): string | undefined {
  if (plan.targeted) return 'has a target, and a ship goes to the whole environment; plan again without one'
  if (plan.verdict === 'running') return 'is still running; wait for it'
  if (deps.now() - plan.createdAt > PLAN_LIFE) return 'is over a day old; plan again'
  if (plan.counts.absent === plan.total) return 'reached no minion; see `mother minion list`, and plan again'
  if (plan.verdict === 'failed' && !force) return 'has failed; mend that, or pass --force if only a test run fails so'
  return undefined
}

/**
 * Safe to repeat. The ship and its lock are stored only if the environment is as the plan saw it:
 *
 *   ship A   reads the environment ── stores its lock
 *   ship B   reads the environment ─────────── is refused with `ship_under_way`, as a push would be
 */
export async function startShip(deps: Deps, caller: Caller, plan: Plan, force: boolean): Promise<Ship> {
  const { tenant, id, environment, release, previous, message, categories } = plan
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, tenant)])
  access.requireControl(environment)
  const started = await deps.table.get(shipKey(tenant, id))
  if (started) return started
  const why = whyNotShippable(deps, plan, force)
  if (why) throw new MotherError(409, 'plan_not_shippable', `plan ${id} ${why}`)

  const before = environments.find(({ name }) => name === environment)
  if ((before?.release ?? null) !== previous) throw environmentMoved(environment)
  requireRoom(environments, environment)
  await requireGatewayAllowed(deps, caller, before, { name: environment, release })
  const now = deps.now()
  await keepRelease(deps, tenant, release, now + GRACE)
  await requireSoundTops(deps, tenant, release)
  const { minions, warnings } = await minionsReading(deps, tenant, environment)
  if (!minions.length) throw noReaders(environment, warnings)
  // A highstate may have applied the release since the plan.
  const former = plan.former && (await formerOfUnapplied(deps, tenant, before, release, minions))
  const { groups } = await unstash(deps, tenant, plan.report)
  const unchanged = new Set(groups.flatMap((group) => (group.status === 'unchanged' ? group.minions : [])))
  const members = reconciled([], minions).map((each) => ({ ...each, unchanged: unchanged.has(each.id) || undefined }))

  const ship: Ship = {
    ...shipKey(tenant, id),
    ...{ tenant, id, environment, release, previous, message, categories, key: caller.key, login: caller.subject },
    former,
    steps: [],
    judged: 0,
    fleet: await stash(
      deps,
      tenant,
      { members, failures: [], restoreFailures: [], grants: [], warnings },
      INLINE_BYTES,
    ),
    counts: { waiting: minions.length },
    verdict: 'running',
    createdAt: now,
    // An item that expired under way would leave its lock for ever.
    expiresAt: now + 365 * DAY,
    due: { task: 'ship', at: now },
  }
  const lock: ShipLock = { ...shipLockKey(tenant, environment), environment, ship: id }
  const outcome = await commitWith(
    deps,
    [
      { create: ship },
      { create: lock },
      before ? { unchanged: before } : { absent: environmentKey(tenant, environment) },
    ],
    { type: 'ship.start', by: caller, subject: id, detail: { environment, release, previous, force } },
  )
  const stored = outcome.ok ? outcome.stored[0] : await deps.table.get(shipKey(tenant, id))
  if (!stored) {
    await requireNoShip(deps, tenant, environment)
    throw environmentMoved(environment)
  }
  await queueTask(deps, stored)
  return stored
}

/** No further batch starts. State runs that are under way end by themselves, and then the ship goes back. */
export async function cancelShip(deps: Deps, caller: Caller, found: Ship): Promise<Ship> {
  const access = await accessOf(deps, caller)
  access.requireControl(found.environment)
  const after = await mutateWith<Ship>(deps, found, (ship, tell) => {
    if (ship?.verdict !== 'running' || ship.stop || ship.moved) return undefined
    tell({ type: 'ship.cancel', by: caller, subject: ship.id, detail: { environment: ship.environment } })
    return { ...ship, stop: `cancelled by ${caller.key.name}`, cancelled: true, due: { task: 'ship', at: deps.now() } }
  })
  if (after && !after.stop) {
    const remedy = after.previous ? `; to go back, ship the release ${after.previous}` : ''
    throw new MotherError(
      409,
      'ship_ended',
      `ship ${after.id} has passed every batch, and cannot be cancelled${remedy}`,
    )
  }
  if (after?.rev !== found.rev) await queueTask(deps, after)
  return after ?? found
}
