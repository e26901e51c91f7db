/** A wide job goes out at a steady pace, so that its minions' requests stay within the rates of the table and the API. */
import type { Deps } from '../deps.ts'
import { SECOND } from '../time.ts'
import type { Job } from './job.ts'

/** A highstate's four requests for each then fit the API's default rate. */
const TARGETS_A_SECOND = 500

const paceOf = (deps: Deps): number => deps.settings.targetsPerSecond ?? TARGETS_A_SECOND

/** Gives the seconds to wait before sending the target at this place in its batch. Two seconds' worth go at once. */
export const delayOf = (deps: Deps, place: number): number => Math.max(0, Math.floor(place / paceOf(deps)) - 1)

/** Gives a job's `sentBy` once it has released so many more targets. */
export function sentByAfter(deps: Deps, count: number, before?: number): number | undefined {
  const delay = delayOf(deps, count - 1)
  return delay > 0 ? Math.max(before ?? 0, deps.now() + delay * SECOND) : before
}

/** When the last of the released targets was, or will be, sent. */
export const sentAt = ({ releasedAt, sentBy = 0 }: Job): number => Math.max(releasedAt, sentBy)

/** The number of targets, from the first, whose turn has come. The others can have no run yet. */
export function sentCount(deps: Deps, { released, sentBy = 0 }: Job): number {
  return Math.max(0, released - Math.max(0, Math.ceil((sentBy - deps.now()) / SECOND)) * paceOf(deps))
}
