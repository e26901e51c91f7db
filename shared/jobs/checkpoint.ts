/**
 * A job's checkpoint, stored as `settled`, marks the targets whose runs have ended and holds their counts. Only the
 * other targets, the open ones, are read again, so the reads of a wide job grow with its width and no faster.
 */
import type { Deps } from '../deps.ts'
import { SECOND } from '../time.ts'
import { isEnd, type Job, type Run, type Target } from './job.ts'
import { packMarks, unpackMarks } from './marks.ts'
import { freeAt } from './rollout.ts'
import { countRuns, type Runs } from './runs.ts'
import { unstash } from './stash.ts'

const RUNS_READ_A_SECOND = 1000

/** Gives the number of runs that one pass over the job reads. */
export function openCount({ verdict, released, settled }: Job): number {
  return verdict === 'running' ? released - (settled?.size ?? 0) : 0
}

/** Gives the milliseconds to leave between two passes over a wide job. A narrow one needs no pause. */
export function readPause(job: Job): number {
  const open = openCount(job)
  return open > RUNS_READ_A_SECOND ? (SECOND * open) / RUNS_READ_A_SECOND : 0
}

/** Gives the open targets among the first `count`, by their positions in the job. */
export async function openTargets(deps: Deps, job: Job, count: number): Promise<Map<number, Target>> {
  const marks = unpackMarks(job.settled?.marks, job.total)
  const targets = await unstash(deps, job.tenant, job.targets)
  const open = new Map<number, Target>()
  targets.forEach((target, at) => {
    if (at < count && !marks[at]) open.set(at, target)
  })
  return open
}

/** Gives the runs that may join the checkpoint: they have ended, and no longer hold up a rollout's next batch. */
export function closableRuns({ rollout }: Job, open: Map<number, Target>, runs: Runs, now: number): Map<number, Run> {
  return new Map(
    [...open].flatMap(([at, [id]]) => {
      const run = runs.get(id)
      return run && isEnd(run.status) && freeAt(rollout, run) <= now ? [[at, run] as const] : []
    }),
  )
}

export function nextCheckpoint({ settled, total }: Job, closable: Map<number, Run>): Job['settled'] {
  const marks = unpackMarks(settled?.marks, total)
  for (const at of closable.keys()) marks[at] = 1
  const counts = countRuns(settled?.counts ?? {}, [...closable.values()])
  const at = [...closable.values()].reduce((last, run) => Math.max(last, run.endedAt ?? 0), settled?.at ?? 0)
  return { marks: packMarks(marks), size: (settled?.size ?? 0) + closable.size, counts, at }
}
