import type { Principal } from '../access/scope.ts'
import type { Minion } from '../minions/minion.ts'
import type { ClaimRoute } from '../minions/routes/route.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import type { Releases } from '../releases/pins.ts'
import type { Pinned } from '../releases/reading.ts'
import { timeOfJid } from './jid.ts'
import {
  type Counts,
  ENDS,
  type End,
  type JobView,
  type NewJob,
  type Rollout,
  type RunStatus,
  type Verdict,
} from './schemas.ts'
import type { Stash } from './stash.ts'

/** A minion as it was when the job was authorised. A `missing` one was named in a list and has no key. */
export type Target = [id: string, category: string | null, missing?: boolean, enrolment?: string]

/** Why the runs of a job that have not started never will. */
interface Stop {
  as: 'cancelled' | 'skipped'
  reason: string
}

/** What a minion is told to do. It never changes. */
export interface Order
  extends Pick<NewJob, 'fun' | 'arg' | 'kwarg' | 'metadata' | 'tgt' | 'tgtType'>,
    Returners,
    Pinned {
  key: Principal
  /** By minion, keyword arguments that replace the common ones. Only the service's own jobs have them. */
  each?: Record<string, Record<string, unknown>> | undefined
}

export type Returners = Pick<NewJob, 'ret' | 'retConfig' | 'retKwargs'>

/** Settings alone count too, as they apply to the returners in the minion's own configuration. */
export const usesReturners = ({ ret, retConfig, retKwargs = {} }: Returners): boolean =>
  Boolean(ret || retConfig || Object.keys(retKwargs).length)

export interface Job extends Item {
  tenant: string
  jid: string
  /** Identifies the request that made the job, so that a retry can tell its own job from another with the same jid. */
  request: string
  createdAt: number
  expiresAt: number
  /** Absent for a run that a minion started by itself. */
  order?: Stash<Order>
  /** The call as lists show it, masked and cut short. */
  shown: Pick<
    JobView,
    'fun' | 'arg' | 'kwarg' | 'metadata' | 'tgt' | 'tgtType' | 'user' | 'releases' | 'origin' | 'ret'
  >
  key?: Principal
  /** The subject of the OIDC login that ordered it. */
  login?: string | undefined
  /** Set once `job.run` is known to be recorded. Only a job of an earlier release can lack it. */
  audited?: boolean
  release?: string | undefined
  delimiter?: string | undefined
  subset?: number | undefined
  targets: Stash<Target[]>
  total: number
  categories: (string | null)[]
  queueFor?: number | undefined
  rollout?: Rollout | undefined
  /** The number of targets, from the first, that have been dispatched. */
  released: number
  releasedAt: number
  /** When the queue will have sent the last of them, if that takes a while; see `pace.ts`. */
  sentBy?: number | undefined
  /** The checkpoint. The marked targets, `size` of them, had ended by `at`; see `checkpoint.ts`. */
  settled?: { marks: string; size: number; counts: Counts; at: number } | undefined
  /** What becomes of the targets that are not yet started. */
  stopped?: Stop & { kill?: boolean | undefined }
  verdict: Verdict
  counts: Counts
  finishedAt?: number | undefined
}

/**
 * One target's part in a job. A target is pending for as long as it has no run. A claim, a cancellation and an expiry
 * each try to create it, and the first wins, so what is reported as not run never runs:
 *
 *   minion   reads its inbox ──────────────────────────── is refused the run ── starts nothing
 *   cancel   ─────────────── creates the run as `cancelled`
 */
export interface Run extends Item, ClaimRoute {
  jid: string
  status: 'running' | End
  expiresAt: number
  reason?: string | undefined
  fun?: string | string[]
  enrolment?: string | undefined
  /** It applies the highstate for real, so it sets conformity even if it ends with no summary of states. */
  highstate?: true | undefined
  /** It is a plan's, and sets no conformity. */
  trial?: true | undefined
  /** Its states ran as a test. */
  test?: true | undefined
  /** The engine that claimed it. */
  instance?: string
  startedAt?: number
  heartbeatAt?: number
  /** It was claimed by ticket, so it has no inbox entry to delete. */
  byTicket?: true | undefined
  /** Its job may have a deferral; see `deferred-events.ts`. */
  defersEvent?: true | undefined
  /** The minion is told not to start it. Only the minion knows whether it already has. */
  stop?: Stop | undefined
  kill?: boolean
  /** The chance that its return wakes the job's rollout; see `InboxEntry`. */
  wakes?: number | undefined
  endedAt?: number
  retcode?: number
  out?: string | undefined
  releases?: Releases | undefined
  late?: boolean | undefined
  value?: StoredReturn
}

/** JSON text, the same gzipped in Base64, or a blob's name; `size` is the text's in bytes. */
export type StoredReturn = { size: number } & ({ json: string } | { gzip: string } | { blob: string })

/**
 * A dispatched job in a minion's inbox. It holds all that a claim needs, so thousands of claims read no shared item.
 */
export interface InboxEntry extends Item {
  jid: string
  claimBy: number
  category: string | null
  enrolment?: string | undefined
  order: Stash<Order>
  /** Set if it may be claimed long after it was ordered. The key that ordered it is then checked again. */
  deferred: boolean
  /** Set if the job waits for a minion that is away. */
  queued?: true | undefined
  /** In a rollout, the chance that the return wakes the job's task. In a wide batch, not every return needs to. */
  wakes?: number | undefined
  runExpiresAt: number
  defersEvent?: true | undefined
  /** It came in a ticket, and is not stored. */
  byTicket?: true
}

export const jobKey = (tenant: string, jid: string): Key<Job> => itemKey(tenant, 'jobs', jid)
export const runKey = (tenant: string, minion: string, jid: string): Key<Run> => itemKey(tenant, 'runs', minion, jid)
export const inboxKey = (tenant: string, minion: string, jid: string): Key<InboxEntry> =>
  itemKey(tenant, 'inbox', minion, jid)

/** Whether this is the machine that a job was sent to, and not a later holder of its id. */
export function isMeantFor(minion: Minion, { jid, enrolment }: Pick<Run, 'jid' | 'enrolment'>): boolean {
  if (enrolment !== undefined) return enrolment === minion.enrolment
  // A job of the first release names no enrolment, so it is for a machine that was enrolled before it.
  return minion.enrolment === `${minion.enrolledAt}` && minion.enrolledAt <= timeOfJid(jid)
}

export const isEnd = (status: RunStatus | undefined): status is End => ENDS.some((end) => end === status)

export function verdictOf({ failed = 0, succeeded = 0 }: Counts, total: number): Verdict {
  return failed > 0 ? 'failed' : succeeded === total ? 'succeeded' : 'incomplete'
}
