import { currentCaller } from '../access/authenticate.ts'
import { actsAlike, allowsFunction, type Caller, isWithin, readsReturns, sawCategory } from '../access/scope.ts'
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { cutTarget, maskCall, maskTarget } from '../jobs/mask.ts'
import { partitionKey } from '../platform/layout.ts'
import { iso } from '../time.ts'
import { keyIsGone, type Schedule, scheduleKey, type Turn, type Work, withOutcome } from './schedule.ts'
import type { ScheduleView, TurnView } from './schemas.ts'

/** Its target may match anything in its setter's categories, so a key must have them all to see it. */
function sees(caller: Caller, { key, scope, work, setAt }: Schedule): boolean {
  if (actsAlike(key, caller.key)) return true
  const fun = 'job' in work ? work.job.fun : 'state.orchestrate'
  const categories = scope.categories ?? [null]
  return allowsFunction(caller.scope, fun) && categories.every((name) => sawCategory(caller, name, setAt))
}

/** A schedule acts with its setter's rights, so only a key with no fewer may change or run it. */
export const mayChange = (caller: Caller, schedule: Schedule): boolean =>
  sees(caller, schedule) && isWithin(schedule.scope, caller.scope)

export function requireSeen(caller: Caller, name: string, schedule: Schedule | undefined): Schedule {
  if (schedule && sees(caller, schedule)) return schedule
  throw new MotherError(404, 'schedule_unknown', `there is no schedule ${name}; see \`mother schedule list\``)
}

export function turnView({ dueAt, startedAt, kind, jid, outcome, reason }: Turn): TurnView {
  return { dueAt: iso(dueAt), startedAt: iso(startedAt), kind, jid: jid ?? null, outcome, reason }
}

/** With secrets masked, as in a job's listing. An orchestration's pillar is left out. */
export function workView(work: Work, readsArguments: boolean): Pick<ScheduleView, 'job' | 'orchestration'> {
  if ('orchestration' in work) {
    const { pillar: _, ...orchestration } = work.orchestration
    return { orchestration }
  }
  const { fun, tgtType, rollout, queueFor, subset, release, ret } = work.job
  const { arg, kwarg } = maskCall(work.job)
  const call = readsArguments ? { arg, kwarg } : { arg: [], kwarg: {}, withheld: true }
  const tgt = cutTarget(maskTarget(work.job))
  return { job: { tgt, tgtType, fun, ...call, rollout, queueFor, subset, release, ret } }
}

export async function scheduleView(deps: Deps, caller: Caller, stored: Schedule): Promise<ScheduleView> {
  const [{ turns }, setter] = await Promise.all([
    withOutcome(deps, stored),
    currentCaller(deps, caller.tenant, stored.key),
  ])
  const { name, version, cron, timezone, paused, work } = stored
  const problem = setter ? (stored.problem ?? null) : keyIsGone(stored)
  return {
    name,
    version,
    cron,
    timezone,
    status: paused ? 'paused' : problem ? 'stopped' : 'active',
    problem,
    nextAt: paused || !setter ? null : iso(stored.nextAt),
    ...workView(work, 'job' in work && readsReturns(caller.scope, work.job.fun)),
    setBy: stored.key.name,
    setAt: iso(stored.setAt),
    mayChange: mayChange(caller, stored),
    turns: turns.map(turnView),
  }
}

export async function showSchedule(deps: Deps, caller: Caller, name: string): Promise<ScheduleView> {
  const found = await deps.table.get(scheduleKey(caller.tenant.id, name))
  return scheduleView(deps, caller, requireSeen(caller, name, found))
}

export async function listSchedules(deps: Deps, caller: Caller): Promise<ScheduleView[]> {
  const all = await deps.table.all(partitionKey(caller.tenant.id, 'schedules'))
  const seen = all.filter((schedule) => sees(caller, schedule))
  return inParallel(seen, (each) => scheduleView(deps, caller, { ...each, turns: each.turns.slice(0, 1) }))
}
