import type { Scope } from '../access/schemas.ts'
import { lostRights, type Principal } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { jobKey } from '../jobs/job.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { orchestrationKey } from '../orchestration/orchestration.ts'
import type { NewOrchestration } from '../orchestration/schemas.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, ownerOf } from '../platform/layout.ts'
import type { Timing } from './cron.ts'
import type { ScheduledJob, TurnView } from './schemas.ts'

export type Work = { job: ScheduledJob } | { orchestration: NewOrchestration }

export interface Turn extends Pick<TurnView, 'kind' | 'outcome' | 'reason'> {
  dueAt?: number | undefined
  startedAt: number
  jid?: string
  /** For a turn that was asked for: the hash of the request's `Idempotency-Key`. */
  once?: string | undefined
}

export interface Schedule extends Item, Timing {
  name: string
  /** Counts users' changes, and not turns. */
  version: number
  work: Work
  /** Each turn acts as this key, with the rights that it has then. */
  key: Principal
  login?: string | undefined
  /** The key's scope when it set the schedule, which decides who may see and change it. */
  scope: Scope
  setAt: number
  paused: boolean
  /** The earliest turn that has not been taken. */
  nextAt?: number | undefined
  /** Newest first. Only the first can be running. */
  turns: Turn[]
  /** Why its last turn could not start, or its next cannot. */
  problem?: string | undefined
  /** The last turn to end, if that failed. */
  failed?: Turn | undefined
}

export const scheduleKey = (tenant: string, name: string): Key<Schedule> => itemKey(tenant, 'schedules', name)

export const isRunning = ({ turns }: Schedule): boolean => turns[0]?.outcome === 'running'

export const keyIsGone = ({ key }: Schedule): string =>
  `${lostRights(key, 'set it')}; set the schedule again with another key`

/** Brings the outcome of the last turn up to date. A job that is gone, as after a tenant's move, did not finish. */
export async function withOutcome(deps: Deps, schedule: Schedule): Promise<Schedule> {
  const [last, ...earlier] = schedule.turns
  if (last?.outcome !== 'running' || !last.jid) return schedule
  const tenant = ownerOf(schedule)
  const found = await (last.kind === 'job'
    ? deps.table.get(jobKey(tenant, last.jid))
    : deps.table.get(orchestrationKey(tenant, last.jid)))
  const turn = { ...last, outcome: found?.verdict ?? 'incomplete' }
  if (turn.outcome === 'running') return schedule
  return { ...schedule, turns: [turn, ...earlier], failed: turn.outcome === 'failed' ? turn : undefined }
}

/** Opens or resolves its two alerts, as it now stands. Saying the same again changes nothing. */
export function troublesOf(schedule: Schedule, { deleted = false } = {}): Occurrence[] {
  const { name, problem, failed, paused, scope } = schedule
  const about = { tenant: { id: ownerOf(schedule) }, name }
  const category = scope.categories?.length === 1 ? scope.categories[0] : undefined
  const off = deleted ? 'the schedule was deleted' : paused ? 'the schedule was paused' : undefined
  return [
    problem && !off
      ? { type: 'trouble.found', kind: 'schedule.stopped', ...about, category, summary: problem }
      : { type: 'trouble.ended', kind: 'schedule.stopped', ...about, resolution: off ?? 'it can run again' },
    failed && !off
      ? {
          type: 'trouble.found',
          kind: 'schedule.failing',
          ...about,
          category,
          summary: `its last turn failed: ${failed.kind} ${failed.jid}`,
          jid: failed.kind === 'job' ? failed.jid : undefined,
        }
      : { type: 'trouble.ended', kind: 'schedule.failing', ...about, resolution: off ?? 'its last turn did not fail' },
  ]
}
