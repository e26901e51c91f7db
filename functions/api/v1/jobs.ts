import * as z from 'zod'
import type { Caller } from '../../../shared/access/scope.ts'
import type { Deps } from '../../../shared/deps.ts'
import { cancelJob, requestOf, retryRequest } from '../../../shared/jobs/control.ts'
import { createJob, type JobRequest, startJob } from '../../../shared/jobs/create.ts'
import { findJob, jobView, listJobs, showJob } from '../../../shared/jobs/read.ts'
import {
  DetailQuery,
  HistoryQuery,
  Jid,
  JobDetail,
  JobProgress,
  JobView,
  NewJob,
  SMALL_JOB,
  StartedJob,
  StartQuery,
  WaitQuery,
} from '../../../shared/jobs/schemas.ts'
import { namedTargets } from '../../../shared/jobs/targets.ts'
import { waitForJob, waitForNewJob, waitForSmallJob } from '../../../shared/jobs/wait.ts'
import { line, pageOf } from '../../../shared/schemas.ts'
import { route } from '../route.ts'

const params = z.object({ jid: Jid })

const starting = {
  permission: 'run',
  query: StartQuery,
  headers: z.object({
    'idempotency-key': line(255).optional().describe('For a day, the same request with this key gets the same job'),
  }),
  response: StartedJob,
  status: 201,
} as const

async function start(deps: Deps, caller: Caller, request: JobRequest, wait: number, key?: string): Promise<StartedJob> {
  const started =
    wait === 0 ? { job: await createJob(deps, caller, request, key) } : await startJob(deps, caller, request, key)
  const { job } = started
  // The wait comes first, or it would not hear of a run that ends meanwhile.
  const progress =
    wait === 0
      ? { ...jobView(job), minions: {}, cursor: '', done: false }
      : await waitForNewJob(deps, caller.scope, started, wait)
  return { ...progress, targets: await namedTargets(deps, job) }
}

export const jobRoutes = {
  'POST /v1/jobs': route(
    {
      ...starting,
      summary: 'Run a function on the minions that a target matches',
      description: 'When none match, the answer is 422 `no_match`.',
      body: NewJob,
    },
    async ({ deps, caller, body, query, headers }) => start(deps, caller, body, query.wait, headers['idempotency-key']),
  ),
  'GET /v1/jobs': route(
    {
      permission: 'read',
      summary: 'List jobs, newest first',
      description: 'Follow `next`, even after a short page. A `partial` job is listed only with `minion`.',
      query: HistoryQuery,
      response: pageOf(JobView),
    },
    ({ deps, caller, query }) => listJobs(deps, caller, query),
  ),
  'GET /v1/jobs/{jid}': route(
    {
      permission: 'read',
      summary: 'Show a job and a page of its runs',
      params,
      query: DetailQuery,
      response: JobDetail,
    },
    ({ deps, caller, params, query }) => showJob(deps, caller, params.jid, query),
  ),
  'GET /v1/jobs/{jid}/wait': route(
    {
      permission: 'read',
      summary: 'Wait for results; repeat with the cursor until done',
      params,
      query: WaitQuery,
      response: JobProgress,
    },
    async ({ deps, caller, params, query }) =>
      waitForJob(deps, caller.scope, await findJob(deps, caller, params.jid), query),
  ),
  'GET /v1/small-jobs/{jid}/wait': route(
    {
      permission: 'read',
      summary: `Wait for the results of a job of at most ${SMALL_JOB} targets, at less cost on AWS`,
      description: 'A wider job, or a key that may not read its returns, gets 409 `job_not_small`.',
      params,
      query: WaitQuery,
      response: JobProgress,
    },
    async ({ deps, caller, params, query }) =>
      waitForSmallJob(deps, caller.scope, await findJob(deps, caller, params.jid), query),
  ),
  'GET /v1/jobs/{jid}/request': route(
    {
      permission: 'run',
      summary: 'Give the request that makes this job again, with its arguments whole',
      params,
      response: NewJob,
    },
    async ({ deps, caller, params }) => requestOf(deps, caller, await findJob(deps, caller, params.jid)),
  ),
  'POST /v1/jobs/{jid}/cancel': route(
    {
      permission: 'run',
      summary: 'Cancel what has not started',
      params,
      body: z.strictObject({ kill: z.boolean().default(false).describe('Also kill what is running') }),
      response: JobView,
    },
    async ({ deps, caller, params, body }) =>
      cancelJob(deps, caller, await findJob(deps, caller, params.jid), body.kill),
  ),
  'POST /v1/jobs/{jid}/retry': route(
    { ...starting, summary: 'Run a finished job again where it did not succeed', params },
    async ({ deps, caller, params, query, headers }) =>
      start(
        deps,
        caller,
        await retryRequest(deps, await findJob(deps, caller, params.jid)),
        query.wait,
        headers['idempotency-key'],
      ),
  ),
}
