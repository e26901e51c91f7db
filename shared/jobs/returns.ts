import * as z from 'zod'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { StateSummary } from '../minions/conformity.ts'
import { filingFor } from '../minions/filing.ts'
import type { MinionCaller } from '../minions/minion.ts'
import { isRelayed, isSameRoute, senderOf } from '../minions/routes/route.ts'
import { record } from '../occurrences/record.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { queueTask } from '../platform/tasks.ts'
import { fieldsOf } from '../salt/tags.ts'
import { MadeUnder } from '../schemas.ts'
import { chargeJob } from '../tenants/quotas.ts'
import { DAY } from '../time.ts'
import { returnOf } from './announce.ts'
import { isDeferred } from './deferred-events.ts'
import { noteRun } from './highstate.ts'
import { newJid, timeOfJid } from './jid.ts'
import { inboxKey, isMeantFor, type Job, jobKey, type Run, runKey } from './job.ts'
import { maskCall } from './mask.ts'
import { storeReturn, Upload } from './return-store.ts'
import { wakeWaiters } from './runs.ts'
import { type End, FunctionName, Jid, Origin } from './schemas.ts'

export const Result = z.object({
  retcode: z.number().int(),
  success: z.boolean(),
  return: z.unknown().optional(),
  upload: Upload.nullish(),
  out: z.string().max(40).nullish(),
  releases: z
    .record(z.string().max(64), z.string().max(64))
    .refine((releases) => Object.keys(releases).length <= 100)
    .nullish(),
  states: StateSummary.nullish(),
  ended: z
    .object({ as: z.enum(['cancelled', 'unreachable', 'lost']), reason: z.string().max(1000) })
    .nullish()
    .describe('There is no return: the job never started or, if `lost`, its outcome is unknown'),
})
type Result = z.infer<typeof Result>
type Ended = NonNullable<Result['ended']>

export const ScheduledResult = Result.omit({ ended: true }).extend({
  jid: Jid,
  fun: FunctionName,
  arg: z.array(z.unknown()).nullish(),
  kwarg: z.record(z.string(), z.unknown()).nullish(),
  schedule: z.string().max(200).nullish(),
  origin: Origin.nullish(),
  placement: MadeUnder,
})

/** Only a claimed run takes a return, and only its first; the return of a lost run is kept. */
export async function recordReturn(deps: Deps, caller: MinionCaller, jid: string, result: Result): Promise<void> {
  const tenant = caller.tenant.id
  const key = runKey(tenant, caller.minion.id, jid)
  let run = caller.run?.sk === key.sk ? caller.run : await deps.table.get(key)
  const own = run && isSameRoute(run, caller) && (isRelayed(caller) || isMeantFor(caller.minion, run))
  if (own && result.ended && run?.instance) return endWithoutReturn(deps, caller, run, result.ended)
  if (!own || run?.startedAt === undefined)
    throw new MotherError(404, 'run_unknown', `this minion has not claimed job ${jid}; drop the return`)

  if (!run.value) {
    const outcome = await outcomeOf(deps, caller, result)
    const ended = (before: Run): Run => ({
      ...before,
      ...outcome,
      reason: undefined,
      stop: undefined,
      kill: undefined,
      late: before.status === 'lost' || undefined,
    })
    run =
      (await deps.table.replace(ended(run))) ??
      (await deps.table.mutate(key, (fresh) => (fresh && !fresh.value ? ended(fresh) : undefined))) ??
      run
  }
  // The minion repeats the request until all of this has been done.
  await Promise.all([
    run.byTicket || deps.table.delete(inboxKey(tenant, caller.minion.id, jid)),
    afterReturn(deps, caller, run, result),
    run.late && judgeAgain(deps, tenant, jid),
    Math.random() < (run.wakes ?? 0) && deps.queue.send([{ type: 'task', key: jobKey(tenant, jid), now: true }]),
  ])
}

/**
 * Says why a minion did not start a run. It is also told not to start one that was counted as lost, and that is no
 * cancellation.
 */
function whyCancelled({ stop, status }: Run, ended: Ended): { as: End; reason: string } {
  if (stop || status !== 'lost') return stop ?? ended
  return { as: 'unreachable', reason: 'the minion fell silent before it started the job' }
}

/** Ends a run that has no return. A report that it never started also corrects a run that was counted as lost. */
async function endWithoutReturn(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  claimed: Run,
  ended: Ended,
): Promise<void> {
  const run = await deps.table.mutate(claimed, (found) => {
    const corrects = found?.status === 'lost' && ended.as !== 'lost'
    if (!found || (found.status !== 'running' && !corrects)) return undefined
    const { as: status, reason } = ended.as === 'cancelled' ? whyCancelled(found, ended) : ended
    const startedAt = status === 'lost' ? found.startedAt : undefined
    const late = corrects || undefined
    return { ...found, status, reason, startedAt, late, stop: undefined, kill: undefined, endedAt: deps.now() }
  })
  await Promise.all([
    deps.table.delete(inboxKey(tenant.id, minion.id, claimed.jid)),
    run?.status === 'lost' && noteRun(deps, tenant.id, minion.id, run),
    run?.late && judgeAgain(deps, tenant.id, run.jid),
    run?.wakes && deps.queue.send([{ type: 'task', key: jobKey(tenant.id, run.jid), now: true }]),
  ])
  wakeWaiters(deps, tenant.id, minion.id, run)
}

/** Puts a run that the minion started by itself into the history, as a job of one. */
export async function recordScheduled(
  deps: Deps,
  caller: MinionCaller,
  result: z.infer<typeof ScheduledResult>,
): Promise<void> {
  const { tenant, minion } = caller
  const { fun, schedule } = result
  const origin = result.origin ?? 'schedule'
  const enrolment = minion.enrolment
  const category = (await filingFor(deps, caller))(result.placement)
  const now = deps.now()
  const expiresAt = now + deps.settings.historyDays * DAY
  const jid = await scheduledJid(deps, caller, result.jid)
  await chargeJob(deps, tenant)

  const outcome = await outcomeOf(deps, caller, result)
  const createdAt = timeOfJid(jid)
  const call = maskCall({
    fun,
    arg: result.arg ?? [],
    kwarg: fieldsOf(result.kwarg) ?? {},
    metadata: schedule ? { schedule } : undefined,
  })
  const request = `${minion.id} ${result.jid}`
  const job = await deps.table.mutate<Job>(
    jobKey(tenant.id, jid),
    (found) =>
      found ?? {
        ...jobKey(tenant.id, jid),
        tenant: tenant.id,
        jid,
        request,
        createdAt,
        expiresAt,
        shown: {
          ...call,
          tgt: minion.id,
          tgtType: 'glob',
          user: `mother:${origin}`,
          origin,
          releases: result.releases ?? {},
        },
        targets: { value: [[minion.id, category, false, enrolment]] },
        total: 1,
        categories: [category],
        released: 1,
        releasedAt: createdAt,
        verdict: outcome.status,
        counts: { [outcome.status]: 1 },
        finishedAt: now,
      },
  )
  if (job?.request !== request) {
    await deps.table.delete(scheduledKey(caller, result.jid))
    throw new MotherError(503, 'jid_taken', 'another job was made in the same microsecond; send the result again', {
      retryAfter: 1,
    })
  }
  const run: Run = {
    ...runKey(tenant.id, minion.id, jid),
    jid,
    fun,
    enrolment,
    startedAt: createdAt,
    expiresAt,
    ...outcome,
  }
  await afterReturn(deps, caller, (await deps.table.create(run)) ?? (await deps.table.get(run)) ?? run, result)
}

export interface ScheduledJid extends Item {
  jid: string
}

const scheduledKey = ({ tenant, minion }: MinionCaller, jid: string): Key<ScheduledJid> =>
  itemKey(tenant.id, 'scheduledJids', `${minion.id} ${jid}`)

/** A minion's own jids are in its time zone and by its clock, so the service gives its own, once for each. */
async function scheduledJid(deps: Deps, caller: MinionCaller, theirs: string): Promise<string> {
  const key = scheduledKey(caller, theirs)
  const fresh = { ...key, jid: newJid(deps.now()), expiresAt: deps.now() + 7 * DAY }
  return ((await deps.table.mutate(key, (found) => found ?? fresh)) ?? fresh).jid
}

async function outcomeOf(deps: Deps, caller: MinionCaller, result: Result) {
  return {
    status: result.success && result.retcode === 0 ? ('succeeded' as const) : ('failed' as const),
    retcode: result.retcode,
    out: result.out ?? undefined,
    releases: result.releases ?? undefined,
    test: result.states?.test || undefined,
    value: await storeReturn(deps, caller.tenant.id, senderOf(caller), result),
    endedAt: deps.now(),
  }
}

async function afterReturn(deps: Deps, { tenant, minion }: MinionCaller, run: Run, { states }: Result): Promise<void> {
  await noteRun(deps, tenant.id, minion.id, run, states)
  wakeWaiters(deps, tenant.id, minion.id, run)
  const deferred = await isDeferred(deps, tenant.id, run)
  await record(deps, { ...returnOf(deps, minion.id, run), tenant, minion, deferred })
}

async function judgeAgain(deps: Deps, tenant: string, jid: string): Promise<void> {
  const due = { task: 'job' as const, at: deps.now() }
  await queueTask(
    deps,
    await deps.table.mutate<Job>(
      jobKey(tenant, jid),
      (job) => job && { ...job, verdict: 'running', settled: undefined, due },
    ),
  )
}
