/**
 * Each run of this task takes a ship one step on. It works on a copy, which it stores in one commit with the next job,
 * the move of the pointer, or the end:
 *
 *   worker A   reads ── commits the next batch with its job
 *   worker B   reads ─────────── commits it with another job, is refused, and gives up
 *
 * A cancel writes the item too, so either it comes first and there is no such job, or the next run sees both.
 */
import { currentCaller } from '../access/authenticate.ts'
import { boundsOf } from '../access/confine.ts'
import { type Caller, whoIs } from '../access/scope.ts'
import { awaitingEnvironment } from '../categories/own-environment.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { cancelJob } from '../jobs/control.ts'
import { stash, unstash } from '../jobs/stash.ts'
import { service } from '../occurrences/actor.ts'
import { commitWith } from '../occurrences/record.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { Overtaken } from '../platform/writes.ts'
import { accessOf } from '../releases/access.ts'
import { getEnvironment, movePointer, remembers, unknownEnvironment, withArrival } from '../releases/environments.ts'
import { GRACE } from '../releases/limits.ts'
import { minionsReading } from '../releases/minions-reading.ts'
import { takeOverReactor } from '../releases/reactor-key.ts'
import { updateReaders } from '../releases/readers.ts'
import { getRelease, keepRelease } from '../releases/releases.ts'
import { shipLockKey } from '../releases/shipping.ts'
import { exists, getTenant, type Tenant } from '../tenants/tenant.ts'
import { DAY, MINUTE, SECOND } from '../time.ts'
import { CHECKS_AFTER_CHANGE, CHECKS_BEFORE_CHANGE } from './checks.ts'
import { nextLook, sendJob, stillRunning } from './jobs.ts'
import { AWAITING, judge } from './judge.ts'
import { type NextStep, passedIn, reconciled, stepBack, stepForward } from './next-step.ts'
import { INLINE_BYTES } from './plan.ts'
import type { Fleet, Member, Ship } from './ship.ts'
import { endingOf } from './summary.ts'

/** A minion that the release has cut off, or has made restart, has this many seconds to come back for the former one. */
const RESTORE_WAITS = 300

const CALLS = {
  'check-before': CHECKS_BEFORE_CHANGE,
  apply: { fun: 'state.apply', kwarg: {} },
  check: CHECKS_AFTER_CHANGE,
  restore: { fun: 'state.apply', kwarg: {}, queueFor: RESTORE_WAITS },
  'check-restored': CHECKS_AFTER_CHANGE,
}

const dueAt = (ship: Ship, at: number): Ship => ({ ...ship, due: { task: 'ship', at } })

async function putOff(deps: Deps, ship: Ship, at: number): Promise<void> {
  await queueTask(deps, await deps.table.replace(dueAt(ship, at)))
}

export const shipTask: Task<Ship> = async (deps, ship) => {
  const tenant = await getTenant(deps, ship.tenant)
  if (!exists(tenant)) return
  if (tenant.status !== 'active') return putOff(deps, ship, deps.now() + MINUTE)
  const step = ship.steps[ship.judged]
  const running = step && (await stillRunning(deps, tenant.id, step.jid))
  if (step && running) {
    const goesForward = step.kind !== 'restore' && step.kind !== 'check-restored'
    if (ship.stop && goesForward && !running.stopped) await cancelJob(deps, service(tenant), running, false)
    return putOff(deps, ship, nextLook(deps, running))
  }
  try {
    await goOn(deps, tenant, ship)
  } catch (error) {
    const passes = error instanceof MotherError && (error.status === 429 || error.code === 'no_match')
    if (passes) await putOff(deps, ship, deps.now() + 5 * SECOND)
    // Whoever wrote first goes on with it.
    else if (!(error instanceof Overtaken)) throw error
  }
}

/** The key as it is now, if it may still push there. */
async function shipperOf(deps: Deps, tenant: Tenant, { key, login, environment }: Ship): Promise<Caller | undefined> {
  const caller = await currentCaller(deps, tenant, key)
  return caller && (await accessOf(deps, caller)).controls(environment) ? { ...caller, subject: login } : undefined
}

async function goOn(deps: Deps, tenant: Tenant, found: Ship): Promise<void> {
  const judged = await judge(deps, found, await unstash(deps, tenant.id, found.fleet))
  const ship: Ship = { ...found, judged: found.steps.length, stop: found.stop ?? judged.stop }
  if (ship.moved) return finish(deps, tenant, ship, judged.fleet)
  const { minions } = await minionsReading(deps, tenant.id, ship.environment)
  const fleet = { ...judged.fleet, members: reconciled(judged.fleet.members, minions) }
  ship.stop ??= await goForward(deps, tenant, ship, fleet)
  if (!ship.stop) return

  const back = (await hasFormer(deps, ship)) && stepBack(ship, fleet.members)
  await (back ? startStep(deps, tenant, ship, fleet, back) : finish(deps, tenant, ship, fleet))
}

/** Starts the next step, or moves the pointer after the last. Gives the reason if it can do neither. */
async function goForward(deps: Deps, tenant: Tenant, ship: Ship, fleet: Fleet): Promise<string | undefined> {
  const caller = await shipperOf(deps, tenant, ship)
  if (!caller) return `${whoIs(ship.key)} started the ship, and may no longer push to ${ship.environment}`
  const next = stepForward(ship, fleet.members)
  if (!next && !passedIn(fleet.members).length) return 'no minion could be reached'
  try {
    await keepRelease(deps, tenant.id, ship.release, deps.now() + GRACE)
    if (ship.former && ship.former !== ship.previous) await holdAt(deps, caller, ship, ship.former)
    else await (next ? startStep(deps, tenant, ship, fleet, next) : arrive(deps, caller, ship, fleet))
    return undefined
  } catch (error) {
    if (!(error instanceof MotherError) || error.status >= 429 || error.code === 'no_match') throw error
    if (error.code === 'environment_moved') throw new Overtaken()
    return error.message
  }
}

/** Until their first release, `staging` and `production` read `base`, so that is what they go back to. */
async function hasFormer(deps: Deps, { tenant, environment, release, previous }: Ship): Promise<boolean> {
  if (previous) return previous !== release
  const readsBase = (await awaitingEnvironment(deps, tenant)).includes(environment)
  return readsBase && (await getEnvironment(deps, tenant, 'base')) !== undefined
}

async function withFleet(deps: Deps, ship: Ship, fleet: Fleet): Promise<Ship> {
  const counts: Ship['counts'] = {}
  for (const { status } of fleet.members) counts[status] = (counts[status] ?? 0) + 1
  return { ...ship, counts, fleet: await stash(deps, ship.tenant, fleet, INLINE_BYTES) }
}

async function startStep(
  deps: Deps,
  tenant: Tenant,
  ship: Ship,
  fleet: Fleet,
  { kind, batch, members }: NextStep,
): Promise<void> {
  const sent = new Set(members)
  const marked = fleet.members.map((member) =>
    sent.has(member) ? { ...member, status: AWAITING[kind], note: undefined } : member,
  )
  const startedAt = deps.now()
  const next = dueAt(await withFleet(deps, ship, { ...fleet, members: marked }), startedAt + SECOND)
  const isNew = kind === 'apply' || kind === 'check'
  await sendJob(deps, tenant, ship, members, {
    ...CALLS[kind],
    staged: { environment: ship.environment, release: isNew ? ship.release : undefined },
    alongside: (jid) => ({
      replace: { ...next, steps: [...next.steps, { kind, batch, jid, total: members.length, startedAt }] },
    }),
  })
  await queueTask(deps, next)
}

/** Takes back the push of a release that no minion has applied, or a nightly run would spread it unchecked. */
async function holdAt(deps: Deps, caller: Caller, ship: Ship, former: string): Promise<void> {
  const before = await getEnvironment(deps, ship.tenant, ship.environment)
  if (!before) throw unknownEnvironment(ship.environment)
  const held = dueAt({ ...ship, previous: former }, deps.now())
  await movePointer(deps, caller, 'rollback', before, { ...before, release: former }, { replace: held })
  await queueTask(deps, held)
}

/** Points the environment to the release, as a push, a promotion or a rollback would. */
async function arrive(deps: Deps, caller: Caller, ship: Ship, fleet: Fleet): Promise<void> {
  const { tenant, environment: name, release } = ship
  const moved = dueAt(await withFleet(deps, { ...ship, moved: true }, fleet), deps.now())
  const before = await getEnvironment(deps, tenant, name)
  if (before?.release === release) {
    if (!(await deps.table.replace(moved))) throw new Overtaken()
  } else if (before && remembers(before, release) && !ship.former) {
    await movePointer(deps, caller, 'rollback', before, { ...before, release }, { replace: moved })
  } else {
    const how = (await getRelease(deps, tenant, release)).environment === name ? 'push' : 'promote'
    const arrival = {
      release,
      at: deps.now(),
      by: caller.key.name,
      key: caller.key,
      bounds: boundsOf(caller),
      how,
    } as const
    await movePointer(
      deps,
      caller,
      how,
      before,
      { name, release, history: withArrival(before, arrival) },
      { replace: moved },
    )
  }
  await queueTask(deps, moved)
}

async function finish(deps: Deps, tenant: Tenant, ship: Ship, fleet: Fleet): Promise<void> {
  const { id, environment, release, previous, key, login } = ship
  const by: Caller = { tenant, key, subject: login, scope: { role: 'run' } }
  // The lock outlasts this, so the category reads the release before the ship stops telling its minions to.
  const notes = ship.moved ? await updateReaders(deps, by, environment) : []
  const caller = ship.moved && release === previous && (await shipperOf(deps, tenant, ship))
  if (caller) await takeOverReactor(deps, caller, environment, release)

  const { verdict, summary } = endingOf(ship, fleet.members)
  const members = fleet.members.map(
    (each): Member => (each.status === 'waiting' ? { ...each, status: 'untouched' } : each),
  )
  const now = deps.now()
  const ended: Ship = {
    ...(await withFleet(deps, ship, { ...fleet, members, warnings: [...fleet.warnings, ...notes] })),
    ...{ verdict, summary, finishedAt: now, due: undefined },
    expiresAt: ship.createdAt + deps.settings.historyDays * DAY,
  }
  const told = ship.stop ? `Stopped: ${ship.stop}. ${summary}` : summary
  await commitWith(deps, [{ replace: ended }, { delete: shipLockKey(tenant.id, environment) }], {
    type: 'ship.finish',
    by,
    subject: id,
    detail: { environment, release, previous, verdict, summary: told },
  })
}
