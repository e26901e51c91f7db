/** Waits for a plan's job, and writes its report a slice of minions at a time. */
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { jobKey, type Run } from '../jobs/job.ts'
import { stash, unstash } from '../jobs/stash.ts'
import { forgetCompilation, trialPlace } from '../minions/compiled-pillar.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { Overtaken } from '../platform/writes.ts'
import { exists, getTenant, type Tenant } from '../tenants/tenant.ts'
import { MINUTE, SECOND } from '../time.ts'
import { CHECKS_AFTER_CHANGE, checkedBy } from './checks.ts'
import { type Machine, nextLook, runsOf, sendJob, stillRunning } from './jobs.ts'
import type { Masking } from './mask.ts'
import { checkErrors, type Outcome, outcomeOf, plainOutcome, whyNotApplied } from './outcome.ts'
import { INLINE_BYTES, type Plan } from './plan.ts'
import { masksFor, withOutcomes } from './report.ts'

const SLICE = 100

export const planTask: Task<Plan> = async (deps, plan) => {
  const tenant = await getTenant(deps, plan.tenant)
  if (!exists(tenant)) return
  const at = (time: number): Plan => ({ ...plan, due: { task: 'plan', at: time } })
  if (tenant.status !== 'active') return save(deps, at(deps.now() + MINUTE))
  const running = await stillRunning(deps, plan.tenant, plan.checks ?? plan.id)
  if (running) return save(deps, at(nextLook(deps, running)))
  try {
    await goOn(deps, tenant, at(deps.now()))
  } catch (error) {
    if (error instanceof MotherError && error.status === 429) await save(deps, at(deps.now() + 10 * SECOND))
    // Whoever wrote first goes on with it.
    else if (!(error instanceof Overtaken)) throw error
  }
}

async function save(deps: Deps, plan: Plan): Promise<void> {
  await queueTask(deps, await deps.table.replace(plan))
}

/** Stores the plan with a further job. Gives false, and stores nothing, if none of the machines is left. */
async function saveWithJob(
  deps: Deps,
  tenant: Tenant,
  machines: Machine[],
  call: { fun: string; kwarg: Record<string, unknown> },
  next: (jid: string) => Plan,
): Promise<boolean> {
  if (!machines.length) return false
  const plan = next('')
  const { environment, release } = plan
  const staged = { environment, ...(plan.apply && { release, trial: true as const }) }
  try {
    await sendJob(deps, tenant, plan, machines, { ...call, staged, alongside: (jid) => ({ replace: next(jid) }) })
  } catch (error) {
    if (error instanceof MotherError && error.code === 'no_match') return false
    throw error
  }
  await queueTask(deps, plan)
  return true
}

async function goOn(deps: Deps, tenant: Tenant, plan: Plan): Promise<void> {
  const job = await deps.table.get(jobKey(tenant.id, plan.id))
  const targets = job ? await unstash(deps, tenant.id, job.targets) : []
  const ids = targets.map(([id]) => id)
  const machinesWhere = async (holds: (run: Run | undefined) => boolean): Promise<Machine[]> => {
    const runs = await runsOf(deps, tenant.id, plan.id, ids)
    return targets.flatMap(([id, , , enrolment = ''], at) => (holds(runs[at]) ? [{ id, enrolment }] : []))
  }

  if (plan.apply && !plan.checks && !plan.reported) {
    const applied = await machinesWhere((run) => run?.status === 'succeeded')
    if (await saveWithJob(deps, tenant, applied, CHECKS_AFTER_CHANGE, (checks) => ({ ...plan, checks }))) return
  }

  const slice = ids.slice(plan.reported, plan.reported + SLICE)
  const next = await withSlice(deps, plan, slice)
  const isWhole = next.reported >= ids.length
  const { failed, changed = 0, unchanged = 0 } = next.counts
  const verdict = failed ? 'failed' : changed + unchanged === plan.total ? 'succeeded' : 'incomplete'
  const after: Plan = isWhole ? { ...next, verdict, finishedAt: deps.now(), due: undefined } : next

  // Even a test run syncs the draft's modules, which the minion's next job would then use.
  const { changes } = await unstash(deps, tenant.id, plan.about)
  const hasSynced =
    isWhole && !plan.apply && changes.some(({ tree, path }) => tree === 'states' && path.startsWith('_'))
  const synced = hasSynced ? await machinesWhere((run) => run?.startedAt !== undefined) : []
  if (!(await saveWithJob(deps, tenant, synced, { fun: 'saltutil.sync_all', kwarg: {} }, () => after))) {
    if (!(await deps.table.replace(after))) return
    await queueTask(deps, after)
  }
  await inParallel(slice, (id) => forgetCompilation(deps, trialPlace(deps, tenant.id, { id }, plan.id)))
}

async function withSlice(deps: Deps, plan: Plan, ids: string[]): Promise<Plan> {
  const { tenant, id: jid } = plan
  const [maskOf, runs, checks] = await Promise.all([
    masksFor(deps, tenant, plan.release, jid),
    runsOf(deps, tenant, jid, ids),
    plan.checks ? runsOf(deps, tenant, plan.checks, ids) : [],
  ])
  const outcomes = await inParallel(
    [...ids.entries()],
    async ([at, id]): Promise<[string, Outcome]> => {
      const [run, masking] = [runs[at], await maskOf(id)]
      const outcome = await outcomeOf(deps, tenant, run, masking)
      if (run?.status !== 'succeeded') return [id, outcome]
      const amiss = whyNotApplied(run, plan, plan.apply)
      if (amiss) return [id, plainOutcome('failed', amiss)]
      return [id, plan.apply ? await withChecks(deps, tenant, outcome, checks[at], masking) : outcome]
    },
    8,
  )

  const counts = { ...plan.counts }
  for (const [, { status }] of outcomes) counts[status] = (counts[status] ?? 0) + 1
  const report = withOutcomes(await unstash(deps, tenant, plan.report), outcomes)
  return {
    ...plan,
    counts,
    reported: plan.reported + ids.length,
    report: await stash(deps, tenant, report, INLINE_BYTES),
  }
}

async function withChecks(
  deps: Deps,
  tenant: string,
  outcome: Outcome,
  run: Run | undefined,
  masking: Masking,
): Promise<Outcome> {
  const checked = await checkedBy(deps, tenant, run)
  const errors = 'error' in checked ? [checked.error] : checkErrors(checked.failed, masking)
  return errors.length ? { ...outcome, status: 'failed', errors } : outcome
}
