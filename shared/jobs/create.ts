import { allowsFunction, type Caller, notAllowed } from '../access/scope.ts'
import { getCategory } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { randomId, sha256 } from '../hash.ts'
import type { Occurrence } from '../occurrences/catalogue.ts'
import { commitWith } from '../occurrences/record.ts'
import type { Item } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { queueTask } from '../platform/tasks.ts'
import { type Alongside, Overtaken } from '../platform/writes.ts'
import { releasesForJob } from '../releases/pins.ts'
import type { Pinned } from '../releases/reading.ts'
import { chargeJob } from '../tenants/quotas.ts'
import { DAY, SECOND } from '../time.ts'
import { runOccurrence } from './announce.ts'
import { completeDelivery, dispatch, planDelivery, SLICE } from './dispatch.ts'
import { newJid } from './jid.ts'
import { type Job, jobKey, type Order, type Returners, type Target, usesReturners } from './job.ts'
import { cutTarget, maskCall, maskTarget } from './mask.ts'
import { sentByAfter } from './pace.ts'
import { firstBatch } from './rollout.ts'
import type { Runs } from './runs.ts'
import type { NewJob } from './schemas.ts'
import { stash } from './stash.ts'
import { chooseTargets, type Repeats } from './targets.ts'

export type JobRequest = NewJob &
  Pick<Order, 'each' | 'staged'> & {
    repeats?: Repeats
    /** If this write is refused, no job is made and `Overtaken` is thrown. */
    alongside?: Alongside | undefined
    /** For a job that is part of something else, such as an alert's fix. That is committed with the job. */
    purpose?: ((jid: string) => Occurrence) | undefined
  }

/** Binds an `Idempotency-Key` to one request and its jid. */
export interface Reservation extends Item {
  request: string
  jid: string
}

/** Each target's inbox holds a copy of the order, so only a small one is kept inline. */
const INLINE_ORDER_BYTES = 2000
const INLINE_TARGETS_BYTES = 3000

/** Throws unless the key may send this call to the minions in its scope. */
export function authoriseCall(caller: Caller, call: Pick<NewJob, 'fun'> & Returners): void {
  const { fun } = call
  if (!allowsFunction(caller.scope, fun)) throw notAllowed(caller, `run ${fun}`)
  // A returner is more code on the minion: `rawfile_json` writes any file as root.
  if (usesReturners(call) && caller.scope.functions)
    throw notAllowed(caller, 'use a returner, being limited to some functions')
}

export function requireArgumentLists({ fun, arg }: Pick<NewJob, 'fun' | 'arg'>): void {
  if (!Array.isArray(fun) || arg.length === 0 || (arg.length === fun.length && arg.every(Array.isArray))) return
  throw new MotherError(400, 'bad_request', 'with several functions, `arg` must hold one list of arguments for each')
}

/**
 * Resolves and authorises the target, stores the job, and rings its first minions.
 *
 * @example const job = await createJob(deps, caller, NewJob.parse({ tgt: 'web*', fun: 'state.apply' }))
 */
export async function createJob(
  deps: Deps,
  caller: Caller,
  request: JobRequest,
  idempotencyKey?: string,
): Promise<Job> {
  const { job, runs } = await startJob(deps, caller, request, idempotencyKey)
  if (runs) await queueTask(deps, job)
  return job
}

/**
 * Does the same, but leaves it to the caller to queue the job's task, which a job that ends soon never needs. `runs` has
 * those that ended on the spot, and is absent if an earlier request made the job.
 */
export async function startJob(
  deps: Deps,
  caller: Caller,
  request: JobRequest,
  idempotencyKey?: string,
): Promise<{ job: Job; runs?: Runs }> {
  authoriseCall(caller, request)
  requireArgumentLists(request)
  const tenant = caller.tenant.id
  const reserved = idempotencyKey === undefined ? undefined : await reserve(deps, caller, idempotencyKey, request)
  if (reserved?.job) return { job: reserved.job }
  let reservation = reserved?.reservation

  const { targets, ...known } = await chooseTargets(deps, caller, request)
  const [draft] = await Promise.all([draftJob(deps, caller, request, targets), chargeJob(deps, caller.tenant)])
  const id = reservation?.sk ?? randomId()
  for (;;) {
    const jid = reservation?.jid ?? newJid(deps.now())
    const create: Job = { ...draft, ...jobKey(tenant, jid), jid, request: id }
    const others = request.alongside ? [request.alongside(jid)] : []
    // A commit costs double, so only a lone target's inbox entry goes in it.
    const delivery = targets.length === 1 ? await planDelivery(deps, create, targets, known) : undefined
    const outcome = await commitWith(
      deps,
      [{ create }, ...others, ...(delivery?.inboxEntries ?? []).map((put) => ({ put }))],
      ...(request.purpose ? [request.purpose(jid)] : []),
      runOccurrence(create, targets, caller),
    )
    if (outcome.ok) {
      const [job] = outcome.stored
      const runs = await (delivery
        ? completeDelivery(deps, job, delivery)
        : dispatch(deps, job, 0, job.released, known))
      return { job, runs }
    }
    const holder = await deps.table.get(jobKey(tenant, jid))
    if (holder?.request === id) return { job: holder }
    if (others.some((write) => outcome.refused.includes(write))) throw new Overtaken()
    // Another job was made in the same microsecond.
    reservation &&= await deps.table.mutate(reservation, (fresh) =>
      fresh?.jid === jid ? { ...fresh, jid: newJid(deps.now()) } : undefined,
    )
  }
}

async function reserve(
  deps: Deps,
  caller: Caller,
  idempotencyKey: string,
  // A preview is a condition and no part of the job, so a repeat may come with a newer one.
  { previewed: _, ...body }: NewJob,
): Promise<{ reservation: Reservation; job?: Job }> {
  const key = itemKey(caller.tenant.id, 'jobReservations', sha256(`${caller.key.id}\n${idempotencyKey}`))
  const request = sha256(JSON.stringify(body))
  const fresh = { ...key, request, jid: newJid(deps.now()), expiresAt: deps.now() + DAY }
  const created = await deps.table.create<Reservation>(fresh)
  if (created) return { reservation: created }

  const reservation = (await deps.table.mutate(key, (found) => found ?? fresh)) ?? fresh
  if (reservation.request !== request) {
    throw new MotherError(
      422,
      'idempotency_key_reused',
      'this Idempotency-Key was used for another job; send a new one',
    )
  }
  const job = await deps.table.get(jobKey(caller.tenant.id, reservation.jid))
  return { reservation, job: job?.request === key.sk ? job : undefined }
}

async function draftJob(
  deps: Deps,
  caller: Caller,
  request: JobRequest,
  targets: Target[],
): Promise<Omit<Job, 'pk' | 'sk' | 'jid' | 'request'>> {
  const { fun, arg, kwarg, metadata, tgtType, queueFor, rollout, each, ret, retConfig, retKwargs } = request
  const tenant = caller.tenant.id
  const now = deps.now()
  const expiresAt = now + deps.settings.historyDays * DAY + (queueFor ?? 0) * SECOND
  const categories = [...new Set(targets.flatMap(([, category, missing]) => (missing ? [] : [category])))]
  const pinned = await pinReleases(deps, tenant, request, categories, rollout || queueFor ? expiresAt : now + DAY)
  const tgt = cutTarget(maskTarget(request))
  const call = { fun, arg, kwarg, metadata, each, ret, retConfig, retKwargs }
  const order: Order = { ...call, tgt, tgtType, key: caller.key, ...pinned }
  const released = firstBatch(rollout, targets.length)
  return {
    tenant,
    createdAt: now,
    expiresAt,
    // A ticket names its order by the blob.
    order: await stash(deps, tenant, order, released > SLICE ? 0 : INLINE_ORDER_BYTES),
    shown: { ...maskCall(request), tgt, tgtType, user: caller.key.name, releases: pinned.releases, ret },
    key: caller.key,
    login: caller.subject,
    audited: true,
    release: request.release,
    delimiter: request.delimiter,
    subset: request.subset,
    targets: await stash(deps, tenant, targets, INLINE_TARGETS_BYTES),
    total: targets.length,
    categories,
    queueFor,
    rollout,
    released,
    releasedAt: now,
    sentBy: sentByAfter(deps, released),
    verdict: 'running',
    counts: { pending: released, ...(released < targets.length ? { waiting: targets.length - released } : {}) },
    due: { task: 'job', at: now + 5 * SECOND },
  }
}

async function pinReleases(
  deps: Deps,
  tenant: string,
  { release, kwarg, rollout, queueFor, staged }: JobRequest,
  categories: (string | null)[],
  until: number,
): Promise<Pinned> {
  const saltenv = typeof kwarg.saltenv === 'string' ? kwarg.saltenv : undefined
  const { releases, isShipping } = await releasesForJob(deps, tenant, { release, saltenv }, until)
  for (const name of release ? categories : []) {
    const environment = saltenv ?? (await getCategory(deps, tenant, name ?? undefined)).defaultEnvironment
    if (releases[environment] !== release) {
      throw new MotherError(
        409,
        'release_elsewhere',
        `some targets use environment ${environment}, where release ${release} has never been; promote it there, or pass saltenv=`,
      )
    }
  }
  if (staged?.release) releases[staged.environment] = staged.release
  const mayMeetShip = isShipping || rollout !== undefined || queueFor !== undefined
  return { releases, staged, followsShips: (mayMeetShip && !release) || undefined }
}
