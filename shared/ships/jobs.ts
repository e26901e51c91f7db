/** The jobs that plans and ships send. */
import type { Caller, Principal } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { advanceJob } from '../jobs/advance.ts'
import { cancelJob } from '../jobs/control.ts'
import { createJob, type JobRequest } from '../jobs/create.ts'
import { type Job, jobKey, type Run, runKey } from '../jobs/job.ts'
import type { Minion } from '../minions/minion.ts'
import { service } from '../occurrences/actor.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { HOUR, SECOND } from '../time.ts'

/** A job that lasts longer is killed, or a state that hangs would hold its environment for ever. */
const MAX_STEP = HOUR
/** A job that is wider is left to its own task. */
const NARROW = 100

export type Machine = Pick<Minion, 'id' | 'enrolment'>

/** What a plan and a ship both store of who started them. */
export interface Sender {
  key: Principal
  login?: string | undefined
}

type Call = Pick<JobRequest, 'fun' | 'kwarg' | 'staged' | 'queueFor' | 'alongside' | 'purpose'>

/**
 * The right to push is the right to run anything on an environment's minions, so the key's own limits do not apply
 * here. The job goes to these machines, and to no later holder of their ids.
 */
export function sendJob(
  deps: Deps,
  tenant: Tenant,
  { key, login }: Sender,
  machines: Machine[],
  call: Call,
  idempotencyKey?: string,
): Promise<Job> {
  const caller: Caller = { tenant, key, subject: login, scope: { role: 'run' } }
  const repeats = {
    jid: '',
    targets: machines.map(({ id, enrolment }): [string, null, false, string] => [id, null, false, enrolment]),
  }
  const request = { tgt: machines.map(({ id }) => id), tgtType: 'list' as const, arg: [], repeats, ...call }
  return createJob(deps, caller, request, idempotencyKey)
}

/** Gives the job if it is still running, and kills it once it is past its time. */
export async function stillRunning(deps: Deps, tenant: string, jid: string): Promise<Job | undefined> {
  const found = await deps.table.get(jobKey(tenant, jid))
  const job = found && found.total <= NARROW ? (await advanceJob(deps, found)).job : found
  if (job?.verdict !== 'running') return undefined
  if (deps.now() - job.createdAt > MAX_STEP && !job.stopped?.kill)
    await cancelJob(deps, service({ id: tenant }), job, true)
  return job
}

/** A young job is looked at often, and an old one seldom. */
export function nextLook(deps: Deps, { createdAt }: Pick<Job, 'createdAt'>): number {
  return deps.now() + Math.min(Math.max(SECOND, (deps.now() - createdAt) / 10), 15 * SECOND)
}

export function runsOf(deps: Deps, tenant: string, jid: string, ids: string[]): Promise<(Run | undefined)[]> {
  return deps.table.getMany(ids.map((id) => runKey(tenant, id, jid)))
}
