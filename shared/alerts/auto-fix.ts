import { currentCaller } from '../access/authenticate.ts'
import { type Caller, lostRights } from '../access/scope.ts'
import { getCategory } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import { jobKey } from '../jobs/job.ts'
import { service } from '../occurrences/actor.ts'
import { record } from '../occurrences/record.ts'
import { ownerOf } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { exists, tenantKey } from '../tenants/tenant.ts'
import { DAY, HOUR, MINUTE, SECOND } from '../time.ts'
import { type AutoFix, gatherUntil } from './auto-fix-request.ts'
import { applyFix, testFix } from './fix.ts'
import { isFixable } from './fixable.ts'
import { listAlerts } from './list.ts'
import { MAX_FIX_MINIONS, type NewFix } from './schemas.ts'

/** The round's next state and its time, or nothing once there is no more to do. */
type Step = (Pick<AutoFix, 'running' | 'resting'> & { at: number }) | undefined

/** Takes a category's round one step on: a test run, the rollout, then a pause. It acts as the key that opted in. */
export const autoFixTask: Task<AutoFix> = async (deps, found) => {
  // Of two workers only one goes on, so a category never has two rollouts at once.
  const round = await deps.table.replace<AutoFix>({
    ...found,
    again: found.running && found.again,
    due: { task: 'auto-fix', at: deps.now() + 3 * MINUTE },
  })
  if (!round) return
  const step = await advance(deps, round)
  const stored = await deps.table.mutate(round, (fresh) => {
    if (!fresh || fresh.running?.jid !== round.running?.jid) return undefined
    const sooner = (fresh.again || fresh.due?.at !== round.due?.at) && !step?.running && !step?.resting
    const at = sooner ? gatherUntil(deps) : step?.at
    if (at === undefined) return null
    return { ...fresh, running: step?.running, resting: step?.resting, due: { task: 'auto-fix', at } }
  })
  await queueTask(deps, stored)
}

async function advance(deps: Deps, { category, running, ...key }: AutoFix): Promise<Step> {
  const [id, now] = [ownerOf(key), deps.now()]
  const soon = now + deps.settings.sweepSeconds * SECOND
  const job = running && (await deps.table.get(jobKey(id, running.jid)))
  if (job?.verdict === 'running') return { running, at: soon }
  // What is left has no fix in the minion's repositories yet, or failed; either may be different tomorrow.
  if (running?.step === 'rollout') return { resting: job?.verdict !== 'succeeded', at: now + DAY }

  const [tenant, { autoFix, autoFixBy }] = await Promise.all([
    deps.table.get(tenantKey(id)),
    getCategory(deps, id, category),
  ])
  if (!exists(tenant) || !autoFix || !autoFixBy) return undefined
  if (tenant.status !== 'active') return { at: now + HOUR }
  const skip = async (reason: string): Promise<Step> => {
    await record(deps, { type: 'alert.fix-skipped', by: service(tenant), subject: category, detail: { reason } })
    return { at: now + DAY }
  }
  const caller = await currentCaller(deps, tenant, autoFixBy)
  if (!caller) return skip(`${lostRights(autoFixBy, 'opted in')}; set --auto-fix again`)
  try {
    if (job) return { running: { step: 'rollout', jid: (await applyFix(deps, caller, job)).jid }, at: soon }
    const alerts = await candidates(deps, caller, category)
    if (!alerts.length) return undefined
    const test = await testFix(deps, caller, { alerts, severity: autoFix })
    return { running: { step: 'test', jid: test.job.jid }, at: soon }
  } catch (error) {
    if (!(error instanceof MotherError) || error.status === 429 || error.status === 503) throw error
    return skip(error.message)
  }
}

async function candidates(deps: Deps, caller: Caller, category: string): Promise<NewFix['alerts']> {
  const ids: string[] = []
  let after: string | undefined
  do {
    const page = await listAlerts(deps, caller, { status: 'unresolved', category, after, limit: 1000 })
    ids.push(...page.items.filter(isFixable).map(({ id }) => id))
    after = page.next
  } while (after)
  // Each round takes a new random sample, so that minions that cannot be fixed do not keep the others waiting.
  const seed = deps.now()
  const drawn = ids.map((id) => `${sha256(`${seed} ${id}`)} ${id}`).sort()
  return drawn.slice(0, MAX_FIX_MINIONS).map((lot) => lot.slice(lot.indexOf(' ') + 1))
}
