import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { isKnown, type Minion, minionKey, type Seen, seenKey } from '../minions/minion.ts'
import { awaySince } from '../minions/presence.ts'
import { seenForJobs } from '../minions/routes/presence.ts'
import { ring } from '../minions/routes/ring.ts'
import { isAccepted } from '../minions/routes/route.ts'
import { getDense } from '../platform/dense-reads.ts'
import { itemsUnder, ownerOf } from '../platform/layout.ts'
import type { QueueMessage } from '../platform/ports.ts'
import { upSince } from '../platform/uptime.ts'
import { DAY, iso, MINUTE, SECOND } from '../time.ts'
import { deferEvents, defersEvents } from './deferred-events.ts'
import { type InboxEntry, inboxKey, isMeantFor, type Job, jobKey, type Run, runKey, type Target } from './job.ts'
import { delayOf, sentAt } from './pace.ts'
import { sizeOf } from './rollout.ts'
import { type Runs, wakeWaiters } from './runs.ts'
import type { End } from './schemas.ts'
import { unstash } from './stash.ts'
import { takesTickets, ticketFor } from './tickets.ts'

const CLAIM_WITHIN = MINUTE
/** A job that could not be dispatched in this time is called off, as nobody expects it to start any more. */
const RELEASE_WITHIN = 5 * MINUTE
/** More targets than this go through the queue, in slices of this size. */
export const SLICE = 100

export const NOT_CLAIMED = 'it did not take the job in time'
export const REPLACED = 'another machine has taken its id since the job was sent'

/** What the request that made a job has read of its targets, in their order, which saves reading it again. */
export interface Known {
  minions: Minion[]
  seen?: (Seen | undefined)[] | undefined
}

/** With `tickets`, a minion that takes them gets one in place of an inbox entry. */
type Options = Partial<Known> & { tickets?: boolean }

/** What sending a job to some of its targets takes. */
export interface Delivery {
  inboxEntries: InboxEntry[]
  called: Minion[]
  /** By IoT thing. */
  tickets: Map<string, string>
  /** The targets that it cannot be sent to. */
  ends: [id: string, as: End, reason: string][]
}

/** Sends the job to the targets from `from` up to `to`. Gives the runs that it has ended on the spot. */
export async function dispatch(deps: Deps, job: Job, from: number, to: number, known?: Known): Promise<Runs> {
  if (to - from <= SLICE)
    return deliver(deps, job, (await unstash(deps, job.tenant, job.targets)).slice(from, to), known)
  if (defersEvents(deps, job)) await deferEvents(deps, job)
  const byDelay = new Map<number, QueueMessage[]>()
  for (let at = from; at < to; at += SLICE) {
    const delay = delayOf(deps, at - from)
    const slice = { type: 'fan-out', tenant: job.tenant, jid: job.jid, from: at, to: Math.min(to, at + SLICE) } as const
    byDelay.set(delay, [...(byDelay.get(delay) ?? []), slice])
  }
  await inParallel([...byDelay], ([delay, messages]) => deps.queue.send(messages, delay))
  return new Map()
}

export async function fanOut(
  deps: Deps,
  { tenant, jid, from, to }: Extract<QueueMessage, { type: 'fan-out' }>,
): Promise<void> {
  const job = await deps.table.get(jobKey(tenant, jid))
  if (job?.verdict !== 'running' || job.stopped) return
  const targets = (await unstash(deps, tenant, job.targets)).slice(from, to)
  await deliver(deps, job, targets, { tickets: await takesTickets(deps, job) })
}

/**
 * Puts the job in each target's inbox and rings. It is safe to repeat, as an entry gives a minion nothing once its run
 * exists.
 */
export async function deliver(deps: Deps, job: Job, targets: Target[], options?: Options): Promise<Runs> {
  const delivery = await planDelivery(deps, job, targets, options)
  await deps.table.putMany(delivery.inboxEntries)
  return completeDelivery(deps, job, delivery)
}

/** Call it once the inbox entries are stored. */
export async function completeDelivery(deps: Deps, job: Job, { called, tickets, ends }: Delivery): Promise<Runs> {
  const runs: Runs = new Map()
  await Promise.all([
    ring(deps, job.tenant, called, tickets),
    inParallel(ends, async ([id, as, reason]) => {
      const run = await endUnclaimed(deps, job, id, as, reason)
      if (run) runs.set(id, run)
    }),
  ])
  return runs
}

export async function planDelivery(deps: Deps, job: Job, targets: Target[], options: Options = {}): Promise<Delivery> {
  const { tenant, jid, order, rollout } = job
  const delivery: Delivery = { inboxEntries: [], called: [], tickets: new Map(), ends: [] }
  if (!order) return delivery
  const [minions, stored] = await Promise.all([
    options.minions?.slice(0, targets.length) ??
      getDense(
        deps.table,
        targets.map(([id]) => minionKey(tenant, id)),
      ),
    options.seen ??
      getDense(
        deps.table,
        targets.map(([id]) => seenKey(tenant, id)),
      ),
  ])
  const seen = await seenForJobs(deps, tenant, minions, stored)
  const now = deps.now()
  const queueFor = (job.queueFor ?? 0) * SECOND
  const longGone = (since: number | undefined): since is number =>
    !queueFor && since !== undefined && now - since > MINUTE
  const away = minions.map((minion, at) => minion && awaySince(minion, seen[at], now))
  // Just after an outage of ours, minions are still finding their way back.
  const trustPresence = away.some(longGone) && longGone(await upSince(deps))

  const { inboxEntries, called, tickets, ends } = delivery
  for (const [at, [id, category, missing, enrolment]] of targets.entries()) {
    const minion = minions[at]
    if (missing || !isAccepted(minion)) ends.push([id, 'unreachable', 'it has no accepted key'])
    else if (!isMeantFor(minion, { jid, enrolment })) ends.push([id, 'skipped', REPLACED])
    else if (now - sentAt(job) > Math.max(RELEASE_WITHIN, queueFor))
      ends.push([id, 'unreachable', 'the service could not send the job in time'])
    else if (trustPresence && longGone(away[at]))
      ends.push([id, 'unreachable', `it has been away since ${iso(away[at])}`])
    else {
      // A target whose turn came late still gets time to claim.
      const claimBy = queueFor
        ? Math.max(
            job.releasedAt + queueFor,
            job.sentBy ? Math.min(now, job.sentBy) + Math.min(queueFor, CLAIM_WITHIN) : 0,
          )
        : now + Math.max(CLAIM_WITHIN, 2 * (seen[at]?.interval ?? 0) * SECOND)
      const wakes = rollout && Math.min(1, 10 / sizeOf(rollout.batch ?? job.total, job.total))
      const deferred = queueFor > 0 || rollout !== undefined
      const entry: InboxEntry = {
        ...inboxKey(tenant, id, jid),
        jid,
        claimBy,
        category,
        enrolment,
        order,
        deferred,
        queued: queueFor > 0 || undefined,
        wakes,
        defersEvent: (job.total > SLICE && defersEvents(deps, job)) || undefined,
        runExpiresAt: job.expiresAt,
        expiresAt: claimBy + DAY,
      }
      const listens = minion.brokerId && seen[at]?.tickets && seen[at].connected
      if (options.tickets && listens) tickets.set(minion.thing, await ticketFor(deps, tenant, id, entry))
      else inboxEntries.push(entry)
      called.push(minion)
    }
  }
  return delivery
}

/** Ends the jobs that wait for a machine that has been deleted or replaced under this id. It is safe to repeat. */
export async function endFormerRuns(deps: Deps, minion: Minion): Promise<void> {
  const tenant = ownerOf(minion)
  const { pk, prefix } = itemsUnder(tenant, 'inbox', minion.id)
  const inboxEntries = await deps.table.all(pk, { prefix })
  if (inboxEntries.length === 0) return
  // The record is read after the inbox, so that a newcomer's jobs are never judged by an older record.
  const holder = await deps.table.get(minion)
  const [status, reason] = isKnown(holder)
    ? (['skipped', REPLACED] as const)
    : (['unreachable', 'its key was deleted'] as const)
  await inParallel(
    inboxEntries.filter((inboxEntry) => !isKnown(holder) || !isMeantFor(holder, inboxEntry)),
    async (inboxEntry) => {
      const { jid, runExpiresAt: expiresAt } = inboxEntry
      await endUnclaimed(deps, { tenant, jid, expiresAt }, minion.id, status, reason)
      await deps.table.delete(inboxEntry)
    },
  )
}

/** Ends a target that has not claimed the job. It races the claim (see `Run`), and gives the run whoever won. */
export async function endUnclaimed(
  deps: Deps,
  job: Pick<Job, 'tenant' | 'jid' | 'expiresAt'>,
  id: string,
  status: End,
  reason: string,
): Promise<Run | undefined> {
  const { tenant, jid, expiresAt } = job
  const key = runKey(tenant, id, jid)
  const ended = await deps.table.create<Run>({ ...key, jid, status, reason, endedAt: deps.now(), expiresAt })
  if (!ended) return deps.table.get(key)
  wakeWaiters(deps, tenant, id, ended)
  await deps.table.delete(inboxKey(tenant, id, jid))
  return ended
}
