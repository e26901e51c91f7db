import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Actor } from '../occurrences/actor.ts'
import { mutateWith } from '../occurrences/record.ts'
import { queueTask } from '../platform/tasks.ts'
import { advanceJob } from './advance.ts'
import { shownTarget } from './announce.ts'
import { authoriseCall, type JobRequest } from './create.ts'
import type { Job } from './job.ts'
import { isWholeTarget } from './mask.ts'
import { type Runs, readRuns } from './runs.ts'
import type { JobView, NewJob } from './schemas.ts'
import { unstash } from './stash.ts'
import { stopClaimed } from './stop.ts'
import { jobView } from './views.ts'

/** What has not started will not run. What is running goes on, unless `kill` is set. */
export async function cancelJob(deps: Deps, caller: Actor, found: Job, kill: boolean): Promise<JobView> {
  const stopped = { as: 'cancelled' as const, reason: `cancelled by ${caller.key.name}` }
  const after = await mutateWith(deps, found, (job, tell) => {
    if (!job || (job.verdict !== 'running' && !job.counts.lost)) return undefined
    tell({ type: 'job.cancel', by: caller, subject: job.jid, detail: { kill } })
    return {
      ...job,
      stopped: { ...stopped, ...job.stopped, kill: kill || job.stopped?.kill },
      due: { task: 'job', at: deps.now() },
    }
  })
  const runs: Runs = new Map()
  const { job, counts } = await advanceJob(deps, after ?? found, runs)
  if (counts.lost) await readRuns(deps, job, await unstash(deps, job.tenant, job.targets), runs)
  await stopClaimed(deps, job, runs)
  if (after?.verdict === 'running' || after?.counts.lost) await queueTask(deps, job)
  return jobView(job, counts)
}

/** The request for the same call, on the targets that did not succeed. It takes the current release unless one was named. */
export async function retryRequest(deps: Deps, found: Job): Promise<JobRequest> {
  const runs: Runs = new Map()
  const { job } = await advanceJob(deps, found, runs)
  const refuse = (why: string): MotherError => new MotherError(409, 'nothing_to_retry', `job ${job.jid} ${why}`)
  if (!job.order) throw refuse('was started by the minion itself; send it with `mother run`')
  if (job.verdict === 'running') throw refuse('is still running; wait for it or cancel it first')
  if (job.verdict === 'succeeded') throw refuse('succeeded on every minion; to repeat it, use `mother run`')

  const targets = await unstash(deps, job.tenant, job.targets)
  await readRuns(deps, job, targets, runs)
  const tgt = targets.map(([id]) => id).filter((id) => runs.get(id)?.status !== 'succeeded')
  const { fun, arg, kwarg, metadata, each, ret, retConfig, retKwargs } = await unstash(deps, job.tenant, job.order)
  const { queueFor, rollout, release } = job
  const call = { fun, arg, kwarg, metadata, each, ret, retConfig, retKwargs }
  const repeats = { jid: job.jid, targets }
  return { tgt, tgtType: 'list', ...call, queueFor, rollout, release, repeats }
}

/** The request that makes this job again. A target that was not kept whole gives way to the ids that it matched. */
export async function requestOf(deps: Deps, caller: Caller, job: Job): Promise<NewJob> {
  const refuse = (why: string): MotherError => new MotherError(409, 'no_request', `job ${job.jid} ${why}`)
  if (!job.order) throw refuse('was started by the minion itself, so its arguments were not kept whole')
  const { fun, arg, kwarg, metadata, each, tgtType, ret, retConfig, retKwargs } = await unstash(
    deps,
    job.tenant,
    job.order,
  )
  authoriseCall(caller, { fun, ret, retConfig, retKwargs })
  if (each) throw refuse("gave each minion its own arguments; start the alert's fix again")
  const { delimiter, subset, queueFor, rollout, release } = job
  const tgt = shownTarget(job)
  const target = isWholeTarget(tgt)
    ? { tgt, tgtType, delimiter, subset }
    : { tgt: (await unstash(deps, job.tenant, job.targets)).map(([id]) => id), tgtType: 'list' as const }
  return { ...target, fun, arg, kwarg, metadata, queueFor, rollout, release, ret, retConfig, retKwargs }
}
