import { currentCaller } from '../access/authenticate.ts'
import { actsAlike, type Caller, notAllowed, whoIs } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import { requireVersion } from '../if-version.ts'
import { mutateWith } from '../occurrences/record.ts'
import { AGAIN, despiteContention } from '../platform/contention.ts'
import { partitionKey } from '../platform/layout.ts'
import { queueTask } from '../platform/tasks.ts'
import { Overtaken } from '../platform/writes.ts'
import { checkTiming, checkWork, workOf } from './check.ts'
import { nextTurn, type Timing } from './cron.ts'
import { mayChange, requireSeen, scheduleView, turnView, workView } from './read.ts'
import { isRunning, keyIsGone, type Schedule, scheduleKey, type Turn, troublesOf, withOutcome } from './schedule.ts'
import { MAX_SCHEDULES, type NewSchedule, type ScheduleChange, type ScheduleView, type TurnView } from './schemas.ts'
import { startTurn } from './turn.ts'

function requireChangeable(caller: Caller, name: string, found: Schedule | undefined): Schedule {
  const schedule = requireSeen(caller, name, found)
  if (mayChange(caller, schedule)) return schedule
  throw notAllowed(caller, `change or run schedule ${name}, which has the rights of ${whoIs(schedule.key)}`)
}

const sameTiming = (a: Timing, b: Timing): boolean => a.cron === b.cron && a.timezone === b.timezone

/** A change leaves a turn that is due in place, unless the times change. Turns that were paused are not made up. */
function revised(deps: Deps, before: Schedule | undefined, after: Omit<Schedule, 'version'>): Schedule {
  const keepsTurn = before && !before.paused && sameTiming(before, after)
  const nextAt = keepsTurn ? before.nextAt : nextTurn(after, deps.now())
  return { ...after, nextAt, version: (before?.version ?? 0) + 1, due: { task: 'schedule', at: deps.now() } }
}

/**
 * Creates or replaces a schedule, which from then on runs as the caller's key. A paused one stays paused.
 *
 * @example await setSchedule(deps, caller, 'nightly', NewSchedule.parse({ cron: '@daily', job: { tgt: '*', fun } }))
 */
export async function setSchedule(
  deps: Deps,
  caller: Caller,
  name: string,
  request: NewSchedule,
): Promise<ScheduleView & { matches?: number | undefined }> {
  const { cron, timezone, ifVersion } = request
  const work = workOf(request)
  checkTiming(request, work, deps.now())
  const matches = await checkWork(deps, caller, work)
  const key = scheduleKey(caller.tenant.id, name)
  if (!(await deps.table.get(key))) await requireRoom(deps, caller)

  const stored = await mutateWith(deps, key, (before, tell) => {
    if (before && !mayChange(caller, before)) throw notAllowed(caller, `replace ${name}, another key's schedule`)
    const same =
      before !== undefined &&
      actsAlike(before.key, caller.key) &&
      sameTiming(before, request) &&
      JSON.stringify(before.work) === JSON.stringify(work)
    requireVersion(`schedule ${name}`, before?.version ?? 0, ifVersion, !same)
    if (same) return undefined
    const setter = { key: caller.key, login: caller.subject, scope: caller.scope, setAt: deps.now() }
    const { paused = false, turns = [], failed } = before ?? {}
    const after = revised(deps, before, { ...key, name, cron, timezone, work, ...setter, paused, turns, failed })
    tell({ type: 'schedule.set', by: caller, subject: name, detail: { cron, timezone, ...workView(work, false) } })
    troublesOf(after).forEach(tell)
    return after
  })
  await queueTask(deps, stored)
  return { ...(await scheduleView(deps, caller, requireSeen(caller, name, stored))), matches }
}

async function requireRoom(deps: Deps, { tenant }: Caller): Promise<void> {
  if ((await deps.table.all(partitionKey(tenant.id, 'schedules'))).length < MAX_SCHEDULES) return
  throw new MotherError(409, 'too_many_schedules', `a tenant may have ${MAX_SCHEDULES} schedules; delete one first`)
}

/** Pauses, resumes or retimes. The schedule keeps its setter. */
export async function changeSchedule(
  deps: Deps,
  caller: Caller,
  name: string,
  { ifVersion, ...change }: ScheduleChange,
): Promise<ScheduleView> {
  const stored = await mutateWith(deps, scheduleKey(caller.tenant.id, name), (found, tell) => {
    const before = requireChangeable(caller, name, found)
    const { cron = before.cron, timezone = before.timezone, paused = before.paused } = change
    const retimed = !sameTiming(before, { cron, timezone })
    const same = !retimed && paused === before.paused
    requireVersion(`schedule ${name}`, before.version, ifVersion, !same)
    if (same) return undefined
    if (retimed) checkTiming({ cron, timezone }, before.work, deps.now())
    const after = revised(deps, before, { ...before, cron, timezone, paused })
    if (retimed) tell({ type: 'schedule.set', by: caller, subject: name, detail: change })
    else tell({ type: paused ? 'schedule.pause' : 'schedule.resume', by: caller, subject: name })
    troublesOf(after).forEach(tell)
    return after
  })
  await queueTask(deps, stored)
  return scheduleView(deps, caller, requireSeen(caller, name, stored))
}

/** A turn that is running goes on. */
export async function deleteSchedule(deps: Deps, caller: Caller, name: string, ifVersion?: number): Promise<void> {
  await mutateWith(deps, scheduleKey(caller.tenant.id, name), (found, tell) => {
    const before = requireChangeable(caller, name, found)
    requireVersion(`schedule ${name}`, before.version, ifVersion)
    tell({ type: 'schedule.delete', by: caller, subject: name })
    troublesOf(before, { deleted: true }).forEach(tell)
    return null
  })
}

/** Takes an extra turn now, even of a paused schedule. The next one stays where it is. */
export function runSchedule(deps: Deps, caller: Caller, name: string, idempotencyKey?: string): Promise<TurnView> {
  const once = idempotencyKey && sha256(`${caller.key.id}\n${idempotencyKey}`).slice(0, 32)
  return despiteContention<TurnView>(async () => {
    const found = await deps.table.get(scheduleKey(caller.tenant.id, name))
    const schedule = await withOutcome(deps, requireChangeable(caller, name, found))
    const repeated = once && schedule.turns.find((turn) => turn.once === once)
    if (repeated) return turnView(repeated)
    if (isRunning(schedule)) {
      const [{ kind, jid } = {}] = schedule.turns
      const message = `schedule ${name} is still running ${kind} ${jid}; wait for it, or cancel it`
      throw new MotherError(409, 'schedule_running', message)
    }
    const setter = await currentCaller(deps, caller.tenant, schedule.key)
    if (!setter) throw new MotherError(409, 'schedule_stopped', `schedule ${name} cannot run: ${keyIsGone(schedule)}`)
    try {
      const { turns } = await startTurn(deps, setter, schedule, { once }, (jid) => ({
        type: 'schedule.run',
        by: caller,
        subject: name,
        detail: { jid },
      }))
      return turnView(turns[0] as Turn)
    } catch (error) {
      if (error instanceof Overtaken) return AGAIN
      throw error
    }
  })
}
