/** Plans and ships as a key is shown them. */
import { setTimeout as sleep } from 'node:timers/promises'
import { type Caller, sawCategory } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import { unstash } from '../jobs/stash.ts'
import { type Key, keyOf, type PartitionKey } from '../platform/items.ts'
import { partitionKey } from '../platform/layout.ts'
import type { Page } from '../platform/table.ts'
import { type Access, accessOf } from '../releases/access.ts'
import { iso, SECOND } from '../time.ts'
import { stillRunning } from './jobs.ts'
import { type Plan, planKey, type Undertaking } from './plan.ts'
import { emptyReport } from './report.ts'
import type { PlanDetail, PlanView, ShipDetail, ShipsQuery, ShipView } from './schemas.ts'
import { type Fleet, type Ship, shipKey } from './ship.ts'

const MAX_PAGE = 100
/** A page that is filtered reads at most so many of this size. */
const MAX_READS = 10

/** A key sees what went to none but its own categories. */
const sees = (caller: Caller, access: Access, { environment, categories, createdAt }: Undertaking): boolean =>
  access.sees(environment) && categories.every((category) => sawCategory(caller, category, createdAt))

async function find<T extends Undertaking>(deps: Deps, caller: Caller, key: Key<T>, noun: 'plan' | 'ship'): Promise<T> {
  const [access, found] = await Promise.all([accessOf(deps, caller), deps.table.get(key)])
  if (found && sees(caller, access, found)) return found
  throw new MotherError(
    404,
    `${noun}_unknown`,
    `there is no ${noun} ${key.sk}; history is kept ${deps.settings.historyDays} days`,
  )
}

export const findPlan = (deps: Deps, caller: Caller, id: string): Promise<Plan> =>
  find(deps, caller, planKey(caller.tenant.id, id), 'plan')
export const findShip = (deps: Deps, caller: Caller, id: string): Promise<Ship> =>
  find(deps, caller, shipKey(caller.tenant.id, id), 'ship')

/** Newest first. */
async function list<T extends Undertaking>(
  deps: Deps,
  caller: Caller,
  partition: PartitionKey<T>,
  { after, limit, environment }: ShipsQuery,
): Promise<Page<T>> {
  const access = await accessOf(deps, caller)
  const items: T[] = []
  let next = after
  for (let reads = 0; reads < MAX_READS && !items.length && (reads === 0 || next); reads++) {
    const page = await deps.table.page(partition, { after: next, limit: Math.min(limit, MAX_PAGE), descending: true })
    items.push(
      ...page.items.filter(
        (each) => sees(caller, access, each) && each.environment === (environment ?? each.environment),
      ),
    )
    next = page.next
  }
  return { items, next }
}

export async function listPlans(deps: Deps, caller: Caller, query: ShipsQuery): Promise<Page<PlanView>> {
  const { items, next } = await list(deps, caller, partitionKey(caller.tenant.id, 'plans'), query)
  return { items: items.map(planView), next }
}

export async function listShips(deps: Deps, caller: Caller, query: ShipsQuery): Promise<Page<ShipView>> {
  const { items, next } = await list(deps, caller, partitionKey(caller.tenant.id, 'ships'), query)
  return { items: items.map(shipView), next }
}

function commonView({ id, environment, release, previous, message, key, verdict, createdAt, finishedAt }: Undertaking) {
  const times = { createdAt: iso(createdAt), finishedAt: iso(finishedAt) }
  return { id, environment, release, previous, message: message ?? null, user: key.name, verdict, ...times }
}

function planView(plan: Plan): PlanView {
  const { apply, targeted, total, counts } = plan
  return { ...commonView(plan), apply, targeted, total, counts }
}

export function shipView(ship: Ship): ShipView {
  return { ...commonView(ship), counts: ship.counts, cause: ship.stop ?? null, summary: ship.summary ?? null }
}

/** States' names and changes may hold what a read key is not shown of a job, so they are for a key that may push there. */
const mayRead = async (deps: Deps, caller: Caller, { environment }: Undertaking): Promise<boolean> =>
  (await accessOf(deps, caller)).controls(environment)

export async function planDetail(deps: Deps, caller: Caller, plan: Plan): Promise<PlanDetail> {
  const [open, ship] = await Promise.all([mayRead(deps, caller, plan), deps.table.get(shipKey(plan.tenant, plan.id))])
  const about = open ? await unstash(deps, plan.tenant, plan.about) : { changes: [], warnings: [] }
  const report = open ? await unstash(deps, plan.tenant, plan.report) : emptyReport()
  return {
    ...planView(plan),
    ...report,
    ...about,
    shipped: ship !== undefined,
    withheld: !open,
    cursor: cursorOf(plan),
  }
}

export async function shipDetail(deps: Deps, caller: Caller, ship: Ship): Promise<ShipDetail> {
  const open = await mayRead(deps, caller, ship)
  const nothing: Fleet = { members: [], failures: [], restoreFailures: [], grants: [], warnings: [] }
  const { members, ...fleet } = open ? await unstash(deps, ship.tenant, ship.fleet) : nothing
  return {
    ...shipView(ship),
    ...fleet,
    steps: ship.steps.map((step) => ({ ...step, startedAt: iso(step.startedAt) })),
    minions: members.map(({ id, status, note }) => ({ id, status, note })),
    withheld: !open,
    cursor: cursorOf(ship),
  }
}

const jobOf = (item: Plan | Ship): string | undefined =>
  'steps' in item ? item.steps[item.judged]?.jid : (item.checks ?? item.id)

const cursorOf = (item: Plan | Ship): string =>
  sha256(JSON.stringify([item.verdict, jobOf(item), 'stop' in item && item.stop])).slice(0, 16)

/** Waits up to `ms` for the verdict or, given a cursor, for any change since. Gives the item as it then stands. */
export async function waitFor<T extends Plan | Ship>(deps: Deps, found: T, ms: number, cursor?: string): Promise<T> {
  const began = performance.now()
  let current = found
  let ended: string | undefined
  while (current.verdict === 'running' && (cursor === undefined || cursor === cursorOf(current))) {
    const waited = performance.now() - began
    const pause = Math.min(SECOND / 2, 25 + waited / 5)
    if (waited + pause > ms) break
    // The task looks at a long job seldom. While somebody waits, it is told as soon as the job has ended.
    const jid = jobOf(current)
    if (jid && jid !== ended && !(await stillRunning(deps, current.tenant, jid))) {
      ended = jid
      await deps.queue.send([{ type: 'task', key: keyOf(current), now: true }])
    }
    await sleep(pause)
    current = (await deps.table.get<T>(current)) ?? current
  }
  return current
}
