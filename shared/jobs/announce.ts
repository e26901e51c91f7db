import type { Deps } from '../deps.ts'
import type { Actor } from '../occurrences/actor.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { record } from '../occurrences/record.ts'
import type { Job, Run, Target } from './job.ts'
import { maskTarget } from './mask.ts'

const MAX_NAMED = 500

/** The first release stored a pillar target with its value. */
export const shownTarget = ({ shown, delimiter }: Job): string | string[] => maskTarget({ ...shown, delimiter })

/** It is committed with the job, so no minion gets a job that the audit log lacks. */
export function runOccurrence(job: Job, targets: Target[], by: Actor): Occurrence {
  const { fun, arg, kwarg, tgt, tgtType, user, ret } = job.shown
  const named = (missing: boolean): string[] =>
    targets
      .filter((target) => !!target[2] === missing)
      .slice(0, MAX_NAMED)
      .map(([id]) => id)
  const load = {
    jid: job.jid,
    tgt,
    tgt_type: tgtType,
    user,
    fun,
    arg,
    kwarg,
    minions: named(false),
    missing: named(true),
  }
  return {
    type: 'job.run',
    by,
    subject: job.jid,
    detail: { fun, arg, kwarg, tgt: shownTarget(job), tgtType, ret, total: job.total },
    load,
    categories: job.categories,
    fun,
  }
}

/** Earlier releases stored a job first, and left it to its task to record it if the request died. */
export async function recordRun(deps: Deps, job: Job, targets: Target[]): Promise<void> {
  if (!job.key) return
  const by = { tenant: { id: job.tenant }, key: job.key, subject: job.login }
  await record(deps, { ...runOccurrence(job, targets, by), once: { id: job.jid, at: job.createdAt } })
}

/** What the run alone tells of its return's occurrence. */
export function returnOf(deps: Deps, id: string, run: Run) {
  const { jid, fun, retcode } = run
  return {
    type: 'job.returned' as const,
    once: { id: `${jid} ${id}`, at: run.endedAt ?? deps.now() },
    run: { jid, fun, retcode, success: run.status === 'succeeded' },
  }
}

/** A job that is judged again, after a late return, is announced again only if its verdict has changed. */
export function verdictOccurrence(job: Job): Occurrence {
  const { tenant, jid, verdict, counts, total } = job
  const { fun, tgtType, user } = job.shown
  return {
    type: 'job.finished',
    once: { id: `${jid} ${verdict}`, at: job.finishedAt ?? job.createdAt },
    tenant: { id: tenant },
    job: { jid, verdict, counts, total, fun, tgt: shownTarget(job), tgtType, user },
  }
}
