/** The engine: each run of this task takes an orchestration as far as it can go, and says when to look again. */
import { currentCaller } from '../../access/authenticate.ts'
import { type Caller, lostRights } from '../../access/scope.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { unstash } from '../../jobs/stash.ts'
import { commitWith } from '../../occurrences/record.ts'
import { passOnCancel } from '../../orchestration/cancel.ts'
import {
  hasEnded,
  MAX_LIFE,
  type Orchestration,
  orchestrationKey,
  planOf,
  runnerEvent,
  type StepState,
} from '../../orchestration/orchestration.ts'
import { heldBack } from '../../orchestration/requisites.ts'
import { withPlan } from '../../orchestration/start.ts'
import { queueTask, type Task } from '../../platform/tasks.ts'
import { Overtaken } from '../../platform/writes.ts'
import { exists, getTenant, type Tenant } from '../../tenants/tenant.ts'
import { DAY, MINUTE, SECOND } from '../../time.ts'
import { compileOrchestration } from './compile.ts'
import { Progress } from './progress.ts'
import { startStep } from './start-step.ts'
import { watchStep } from './watch-step.ts'

/** No step starts later in one run of the task. */
const WORK_FOR = 15 * SECOND

export const orchestrationTask: Task<Orchestration> = async (deps, found) => {
  const tenant = await getTenant(deps, found.tenant)
  if (!exists(tenant)) return
  try {
    const item = found.plan || tenant.status !== 'active' ? found : await rendered(deps, tenant, found)
    const progress = new Progress(deps, item, await planOf(deps, item))
    if (tenant.status !== 'active') return await putOff(progress, deps.now() + MINUTE)
    await advance(progress, tenant).catch((error: unknown) => {
      if (!(error instanceof MotherError) || error.status < 429) throw error
      progress.wake(deps.now() + Number(error.extra.retryAfter ?? 5) * SECOND)
    })
    await (progress.item.steps.every(hasEnded) ? finish(progress) : putOff(progress, progress.wakeAt))
  } catch (error) {
    // Whoever wrote first goes on with it, or has left it due.
    if (!(error instanceof Overtaken)) throw error
  }
}

const revoked = ({ key }: Orchestration) => ({
  status: 401,
  code: 'key_invalid',
  message: lostRights(key, 'started it'),
})

async function makerOf(deps: Deps, tenant: Tenant, { key, login }: Orchestration): Promise<Caller | undefined> {
  const caller = await currentCaller(deps, tenant, key)
  return caller && { ...caller, subject: login }
}

/** With its plan or, if it can have none, with the reason and no steps. */
async function rendered(deps: Deps, tenant: Tenant, found: Orchestration): Promise<Orchestration> {
  if (found.halted) return found
  const caller = await makerOf(deps, tenant, found)
  if (!caller) return { ...found, error: revoked(found) }
  const { sls, saltenv, pillarenv, test, release } = found
  const pillar = found.pillar ? await unstash(deps, tenant.id, found.pillar) : {}
  try {
    const origin = { release, nested: found.parent !== undefined }
    const steps = await compileOrchestration(deps, caller, { sls, saltenv, pillarenv, test, pillar }, origin)
    return { ...found, ...(await withPlan(deps, tenant.id, steps)) }
  } catch (error) {
    if (!(error instanceof MotherError) || error.status >= 429) throw error
    return { ...found, error: { status: error.status, code: error.code, message: error.message.slice(0, 4000) } }
  }
}

/** A step that only waits for its job or its orchestration can end without the key. */
const needsKey = (step: StepState): boolean => !hasEnded(step) && (!!step.againAt || !(step.jid ?? step.child))

/** The key as it is now. Once it is gone, no further step starts. */
async function recheck(progress: Progress, tenant: Tenant): Promise<Caller | undefined> {
  const caller = await makerOf(progress.deps, tenant, progress.item)
  if (!caller) progress.halt(revoked(progress.item).message, revoked(progress.item))
  return caller
}

async function advance(progress: Progress, tenant: Tenant): Promise<void> {
  const { deps, plan } = progress
  const began = deps.now()
  if (began - progress.item.createdAt > MAX_LIFE) progress.halt(`an orchestration may take ${MAX_LIFE / DAY} days`)
  await passOnCancel(deps, progress.item)
  const caller = progress.item.steps.some(needsKey) ? await recheck(progress, tenant) : undefined
  for (const at of plan.keys()) if (progress.state(at).status === 'running') await watchStep(progress, caller, at)

  for (let at = nextStep(progress); at !== undefined; at = nextStep(progress)) {
    if (deps.now() - began > WORK_FOR) return progress.wake(deps.now())
    const step = plan[at]
    const held = step && heldBack(step, plan, progress.item.steps)
    if (held) await progress.end(at, held)
    else {
      const maker = (step?.action.fun.startsWith('test.') && caller) || (await recheck(progress, tenant))
      if (maker) await startStep(progress, maker, at)
    }
    if (!hasEnded(progress.state(at))) progress.wake(progress.state(at).againAt ?? deps.now() + SECOND)
  }
  if (!progress.item.halted) return
  for (const at of plan.keys()) {
    if (progress.state(at).status === 'waiting') progress.set(at, { status: 'skipped', result: null, ran: false })
    if (progress.state(at).againAt) progress.wake(deps.now())
  }
}

/**
 * The first step that may start now. As in Salt, an ordinary step holds up all that follow it, also while it waits for
 * its requisites, and a `parallel` one holds up only those that need it.
 */
function nextStep(progress: Progress): number | undefined {
  if (progress.item.halted) return undefined
  for (const [at, { needs, parallel }] of progress.plan.entries()) {
    const state = progress.state(at)
    if (hasEnded(state)) continue
    const isReady = state.status === 'waiting' && needs.every(([, other]) => hasEnded(progress.state(other)))
    if (isReady || (state.againAt ?? Infinity) <= progress.deps.now()) return at
    if (!parallel) return undefined
  }
  return undefined
}

async function putOff(progress: Progress, at: number): Promise<void> {
  // Another worker may have started a step that this one has not looked at.
  const due = { task: 'orchestration' as const, at: Number.isFinite(at) ? at : progress.deps.now() + SECOND }
  progress.item = { ...progress.item, due }
  await progress.save()
  await queueTask(progress.deps, progress.item)
}

async function finish({ deps, item }: Progress): Promise<void> {
  const failed = item.error || item.steps.some(({ result }) => result === false)
  const whole = item.plan && item.steps.every(({ result, status }) => result !== null || status === 'succeeded')
  const verdict = failed ? 'failed' : whole ? 'succeeded' : 'incomplete'
  const ended: Orchestration = { ...item, verdict, pillar: undefined, finishedAt: deps.now(), due: undefined }
  const { ok } = await commitWith(deps, [{ replace: ended }], runnerEvent(ended, 'ret'))
  if (ok && item.parent)
    await deps.queue.send([{ type: 'task', key: orchestrationKey(item.tenant, item.parent), now: true }])
}
