import { setTimeout as sleep } from 'node:timers/promises'
import { ApiError, type Client } from '../../functions/api/client.ts'
import { type JobProgress, type JobView, type RunView, SMALL_JOB } from '../../shared/jobs/schemas.ts'

export type Runs = Map<string, RunView>

export interface Results {
  job: JobView
  runs: Runs
}

export const hasEnded = ({ status }: RunView): boolean => !['waiting', 'pending', 'running'].includes(status)
export const hasReturned = ({ status }: RunView): boolean => status === 'succeeded' || status === 'failed'

/** Long-polls a job to its end, giving each run as it ends or returns late, and the counts every `timeout` seconds. */
export async function* follow(
  api: Client,
  jid: string,
  { signal, timeout, total = Infinity }: { signal?: AbortSignal; timeout?: number; total?: number },
): AsyncGenerator<Results> {
  let cursor: string | undefined
  let isSmall = total <= SMALL_JOB
  async function wait(): Promise<JobProgress> {
    const request = { params: { jid }, query: { cursor, timeout, tags: 'all' as const }, signal }
    try {
      if (isSmall) return await api.call('GET /v1/small-jobs/{jid}/wait', request)
    } catch (error) {
      // The other route serves every key, and gives any refusal that matters again.
      if (!(error instanceof ApiError && error.status >= 400 && error.status < 500)) throw error
      isSmall = false
    }
    return api.call('GET /v1/jobs/{jid}/wait', request)
  }

  for (let done = false; !done; ) {
    const answer = await wait()
    const { minions, cursor: next, done: last, ...job } = answer
    yield { job, runs: await withReturns(api, Object.entries(minions), signal) }
    cursor = next
    done = last
  }
}

/** Pages through every run of a job as it stands, except those that `skip` picks. */
export async function* snapshot(
  api: Client,
  jid: string,
  { minion, skip, signal }: { minion?: string; skip?: (id: string) => boolean; signal?: AbortSignal } = {},
): AsyncGenerator<Results> {
  let after: string | undefined
  do {
    const query = { after, minion, limit: 1000, tags: 'all' as const }
    const { minions, next, ...job } = await api.call('GET /v1/jobs/{jid}', { params: { jid }, query, signal })
    const wanted = Object.entries(minions).filter(([id]) => !skip?.(id))
    yield { job, runs: await withReturns(api, wanted, signal) }
    after = next
  } while (after)
}

async function withReturns(api: Client, entries: [string, RunView][], signal?: AbortSignal): Promise<Runs> {
  const runs: Runs = new Map()
  for (const [id, { returnUrl, ...run }] of entries) {
    runs.set(id, returnUrl ? { ...run, return: await download(api, id, returnUrl, signal) } : run)
  }
  return runs
}

async function download(api: Client, id: string, url: string, signal?: AbortSignal): Promise<unknown> {
  for (let tries = 1; ; tries++) {
    try {
      const response = await api.fetchSigned(url, { signal })
      if (!response.ok) throw new Error(`status ${response.status}`)
      return await response.json()
    } catch {
      // The cause may quote the URL, which is a credential.
      if (tries === 4) throw new ApiError(0, 'unreachable', `cannot download the return of ${id}; try again`)
      await sleep(250 * 2 ** tries, undefined, { signal })
    }
  }
}
