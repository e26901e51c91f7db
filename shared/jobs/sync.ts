import * as z from 'zod'
import { currentCaller } from '../access/authenticate.ts'
import { allowsFunction, type Caller, lostRights, seesCategory } from '../access/scope.ts'
import { inParallel } from '../batches.ts'
import { type Category, categoryOfCaller } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { type MinionCaller, placementOf } from '../minions/minion.ts'
import { checkInFor, recordContact, recordSync } from '../minions/presence.ts'
import { claimRouteOf, isSameRoute, whyNoReturners } from '../minions/routes/route.ts'
import { doorbellId } from '../minions/self.ts'
import { itemsUnder } from '../platform/layout.ts'
import { pinForJob } from '../releases/reading.ts'
import { SECOND } from '../time.ts'
import { endUnclaimed, NOT_CLAIMED, REPLACED } from './dispatch.ts'
import { appliesHighstate } from './highstate.ts'
import { timeOfJid } from './jid.ts'
import { type InboxEntry, isMeantFor, type Order, type Run, runKey, usesReturners } from './job.ts'
import { type End, Jid } from './schemas.ts'
import { unstash } from './stash.ts'
import { MAX_TICKETS, openTickets } from './tickets.ts'

const Held = z.object({ jid: Jid })

export const SyncRequest = z.object({
  instance: z.string().min(1).max(64),
  transport: z.enum(['mqtt', 'poll']),
  interval: z
    .number()
    .min(0.1)
    .max(3600)
    .nullish()
    .transform((value) => value ?? undefined),
  holding: z.array(Held).max(1000).default([]),
  leaving: z.boolean().optional(),
  features: z
    .array(z.string().max(64))
    .max(100)
    .optional()
    .describe("With `ret`, it calls a job's returners. With `tickets`, it sends those of its rings"),
  tickets: z.array(z.string().max(2000)).max(MAX_TICKETS).optional(),
})
export type Claimant = Pick<z.infer<typeof SyncRequest>, 'instance' | 'features'>

export const ClaimedJob = z.object({
  jid: Jid,
  fun: z.union([z.string(), z.array(z.string())]),
  arg: z.array(z.unknown()),
  kwarg: z.record(z.string(), z.unknown()),
  tgt: z.union([z.string(), z.array(z.string())]),
  tgt_type: z.string(),
  user: z.string(),
  metadata: z.record(z.string(), z.unknown()).optional(),
  ret: z.string().optional(),
  ret_config: z.string().optional(),
  ret_kwargs: z.record(z.string(), z.unknown()).optional(),
  pin: z.string(),
})
type ClaimedJob = z.infer<typeof ClaimedJob>

export const HeldAnswer = z.object({
  cancel: z.array(Held).describe('These must not start; one that has started goes on'),
  kill: z.array(Held),
})

export const SyncAnswer = HeldAnswer.extend({
  jobs: z.array(ClaimedJob),
  more: z.boolean(),
  checkIn: z.number(),
  brokerId: z.string().nullable(),
  placement: z.string().describe('When it changes, the minion purges its cached pillar and files'),
})

/** What one answer holds. */
const MAX_JOBS = 25
const MAX_BYTES = 3 * 2 ** 20
/** A minion that holds this many is given no more until it has returned some. */
const MAX_HELD = 500
const HEARTBEAT_PRECISION = 10 * SECOND

/** Checks a minion in, takes its heartbeats and claims its jobs, oldest first. */
export async function sync(
  deps: Deps,
  caller: MinionCaller,
  request: z.infer<typeof SyncRequest>,
): Promise<z.infer<typeof SyncAnswer>> {
  const { tenant, minion } = caller
  const held = new Set(request.holding.map(({ jid }) => jid))
  const takesJobs = !request.leaving && held.size < MAX_HELD
  const tickets = takesJobs ? await openTickets(deps, caller, request.tickets ?? []) : []
  const { pk, prefix } = itemsUnder(tenant.id, 'inbox', minion.id)
  const [category, inbox, stops] = await Promise.all([
    categoryOfCaller(deps, caller),
    takesJobs ? deps.table.page(pk, { prefix, limit: held.size + MAX_JOBS }) : { items: [] },
    heartbeat(deps, caller, request.holding),
  ])
  const checkIn = checkInFor(minion, category)
  const recorded = await recordSync(deps, caller, request, checkIn)
  if (!recorded) await recordContact(deps, caller, { inWideJob: tickets.length > 0 })

  const fresh = inbox.items.filter(({ jid }) => !held.has(jid))
  const jobs: ClaimedJob[] = []
  let bytes = 0
  let looked = 0
  // A stored entry comes last, and so takes the place of its ticket.
  const byJid = new Map([...tickets, ...fresh].map((entry) => [entry.jid, entry]))
  for (const inboxEntry of [...byJid.values()].sort((a, b) => (a.jid < b.jid ? -1 : 1))) {
    // The minion drops its tickets once it has an answer, so none may be left for the next.
    if (held.has(inboxEntry.jid) || (!inboxEntry.byTicket && (looked >= MAX_JOBS || bytes > MAX_BYTES))) continue
    if (!inboxEntry.byTicket) looked++
    const order = await unstash(deps, tenant.id, inboxEntry.order)
    if (!(await claim(deps, caller, inboxEntry, order, request))) continue
    jobs.push(await describe(deps, caller, category, inboxEntry.jid, order))
    bytes += JSON.stringify(order).length
  }
  const more = looked < fresh.length || ('next' in inbox && inbox.next !== undefined && fresh.length > 0)
  const brokerId = await doorbellId(deps, minion)
  return { jobs, ...stops, more, checkIn, brokerId, placement: placementOf(minion, category) }
}

/** True if this engine holds the run: by this claim, or by one whose answer it never got. */
export async function claim(
  deps: Deps,
  caller: MinionCaller,
  inboxEntry: InboxEntry,
  order: Order,
  { instance, features }: Claimant,
): Promise<boolean> {
  const { jid, runExpiresAt: expiresAt, wakes } = inboxEntry
  const { tenant, minion } = caller
  const key = runKey(tenant.id, minion.id, jid)
  const refusal = await reasonNotToRun(deps, caller, inboxEntry, order, features)
  const now = deps.now()
  const run = refusal
    ? await endUnclaimed(deps, { tenant: tenant.id, jid, expiresAt }, minion.id, ...refusal)
    : ((await deps.table.create<Run>({
        ...key,
        jid,
        fun: order.fun,
        enrolment: minion.enrolment,
        highstate: appliesHighstate(order) || undefined,
        trial: order.staged?.trial,
        status: 'running',
        instance,
        ...claimRouteOf(caller),
        startedAt: now,
        heartbeatAt: now,
        wakes,
        byTicket: inboxEntry.byTicket,
        defersEvent: inboxEntry.defersEvent,
        expiresAt,
      })) ?? (await deps.table.get(key)))
  // It was claimed by another route, which needs the inbox entry if its answer was lost.
  if (run?.status === 'running' && !isSameRoute(run, caller)) return false
  if (run?.instance === instance && isMeantFor(minion, run) && !mustNotStart(run)) return true
  await deps.table.delete(inboxEntry)
  return false
}

/** A key's scope never changes, but a member's can have been narrowed since they sent the job. */
function stillMay(sender: Caller | undefined, order: Order, category: string | undefined): boolean {
  if (!sender || !order.key.atMost) return sender !== undefined
  const { scope } = sender
  return seesCategory(scope, category) && allowsFunction(scope, order.fun) && !(scope.functions && usesReturners(order))
}

async function reasonNotToRun(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  inboxEntry: InboxEntry,
  order: Order,
  features: string[] | undefined,
): Promise<[End, string] | undefined> {
  if (!isMeantFor(minion, inboxEntry)) return ['skipped', REPLACED]
  if (inboxEntry.claimBy < deps.now()) return ['unreachable', NOT_CLAIMED]
  if (inboxEntry.category !== (minion.category ?? null))
    return ['skipped', 'its category changed after the job was sent']
  // A ship looks at its key itself, and must be able to go back without it.
  if (
    inboxEntry.deferred &&
    !order.staged &&
    !stillMay(await currentCaller(deps, tenant, order.key), order, minion.category)
  ) {
    return ['skipped', lostRights(order.key, 'sent the job')]
  }
  if (usesReturners(order) && !features?.includes('ret')) return ['skipped', whyNoReturners(minion)]
  return undefined
}

export async function describe(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  category: Category,
  jid: string,
  order: Order,
): Promise<ClaimedJob> {
  const { fun, arg, tgtType, key, metadata, ret, retConfig, retKwargs } = order
  const kwarg = { ...order.kwarg, ...order.each?.[minion.id] }
  const pin = await pinForJob(deps, tenant.id, minion, category, { ...order, jid, createdAt: timeOfJid(jid) })
  const returners = { ret, ret_config: retConfig, ret_kwargs: retKwargs }
  return { jid, fun, arg, kwarg, tgt: order.tgt, tgt_type: tgtType, user: key.name, metadata, ...returners, pin }
}

/** A run that was counted as lost must not start either: its job has a verdict, and may have been retried. */
export const mustNotStart = (run: Run | undefined): boolean => run?.status !== 'running' || !!run.stop || !!run.kill

/** Gives the held jobs that are not to start, and those to be killed. */
export async function heartbeat(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  holding: { jid: string }[],
): Promise<z.infer<typeof HeldAnswer>> {
  const found = await deps.table.getMany(holding.map(({ jid }) => runKey(tenant.id, minion.id, jid)))
  const runs = found.map((run) => (run && isMeantFor(minion, run) ? run : undefined))
  const now = deps.now()
  const quiet = runs.filter(
    (run): run is Run => run?.status === 'running' && now - (run.heartbeatAt ?? 0) > HEARTBEAT_PRECISION,
  )
  await inParallel(quiet, (run) => deps.table.replace({ ...run, heartbeatAt: now }))
  return {
    cancel: holding.filter((_, at) => mustNotStart(runs[at])),
    kill: holding.filter((_, at) => runs[at]?.kill),
  }
}
