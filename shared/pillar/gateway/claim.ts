/** A gateway's side of a compile: it claims an order, reads what that needs, and returns the result. */
import type * as z from 'zod'
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { MotherError, quoted } from '../../errors.ts'
import { type Minion, type MinionCaller, minionKey } from '../../minions/minion.ts'
import { compilesFor, mayCompile } from '../../minions/routes/authority.ts'
import { documentKey, readDocument } from '../../releases/contents.ts'
import { own } from '../../releases/manifest.ts'
import { signPin } from '../../releases/pins.ts'
import { getRelease } from '../../releases/releases.ts'
import { MAX_PILLAR_BYTES } from '../../rendering/limits.ts'
import { fromTagged, isDict, type Json, toTagged } from '../../salt/values.ts'
import { SECOND } from '../../time.ts'
import { factsOf } from '../facts.ts'
import { releasesOf } from '../source.ts'
import type { ScopeValues } from '../values.ts'
import { noteCompiler } from './compilers.ts'
import { CLAIM_LASTS, isUnclaimed, MAX_CLAIMS, type Order, orderKey, ordersOf, resultKey } from './orders.ts'
import type { ClaimedCompile, CompileResult, Compiling, SourcesAnswer } from './schemas.ts'

const READ_AT_ONCE = 25
/** A sync takes no more compiles past this. One may take 1.5 MB, and the answer also holds jobs. */
const MAX_CLAIMED_BYTES = 2 ** 20
const MAX_INLINE_BYTES = 64_000

const isHeldBy = (gateway: Minion, order: Order | undefined): order is Order =>
  order?.claim?.gateway === gateway.id && order.claim.enrolment === gateway.enrolment && !order.result

/** Renews a gateway's claims, and makes new ones. `compiling` is absent if it does not offer to compile. */
export async function claimCompiles(
  deps: Deps,
  caller: MinionCaller,
  compiling: Compiling | undefined,
): Promise<ClaimedCompile[]> {
  const { tenant, minion: gateway } = caller
  if (!mayCompile(gateway)) return []
  const [claimed = []] = await Promise.all([
    compiling && claimSome(deps, caller, compiling),
    inParallel(compiling?.holding ?? [], (id) => renew(deps, caller, id)),
    noteCompiler(deps, tenant.id, gateway, !compiling ? 'off' : compiling.holding.length ? 'busy' : 'idle'),
  ])
  return claimed
}

function claimedBy({ id, enrolment }: Minion, order: Order, now: number): Order {
  return { ...order, claim: { gateway: id, enrolment, until: now + CLAIM_LASTS } }
}

async function renew(deps: Deps, { tenant, minion: gateway }: MinionCaller, id: string): Promise<void> {
  const now = deps.now()
  await deps.table.mutate(orderKey(tenant.id, gateway.category, id), (order) =>
    isHeldBy(gateway, order) && (order.claim?.until ?? 0) < now + CLAIM_LASTS - SECOND
      ? claimedBy(gateway, order, now)
      : undefined,
  )
}

async function claimSome(deps: Deps, caller: MinionCaller, { room, holding }: Compiling): Promise<ClaimedCompile[]> {
  const { tenant, minion: gateway } = caller
  const { pk, prefix } = ordersOf(tenant.id, gateway.category)
  const claimed: ClaimedCompile[] = []
  const isFull = () => claimed.length >= room || Buffer.byteLength(JSON.stringify(claimed)) > MAX_CLAIMED_BYTES
  let after: string | undefined
  while (!isFull()) {
    const page = await deps.table.page(pk, { prefix, after, limit: READ_AT_ONCE })
    for (const order of page.items.toSorted((a, b) => a.orderedAt - b.orderedAt)) {
      if (!isUnclaimed(order, deps.now()) || order.claims >= MAX_CLAIMS || holding.includes(order.id)) continue
      if (isFull()) break
      const minion = await minionOf(deps, caller, order)
      const taken = { ...claimedBy(gateway, order, deps.now()), claims: order.claims + 1 }
      if (minion && (await deps.table.replace(taken))) claimed.push(await describe(deps, caller, minion, order))
    }
    after = page.next
    if (!after) break
  }
  return claimed
}

/** Gives nothing if the minion has been moved or replaced since the order, or is not this gateway's to serve. */
async function minionOf(deps: Deps, caller: MinionCaller, order: Order): Promise<Minion | undefined> {
  const minion = await deps.table.get(minionKey(caller.tenant.id, order.minion))
  return compilesFor(caller.minion, minion) && minion.placement === order.placement ? minion : undefined
}

async function describe(deps: Deps, { tenant }: MinionCaller, minion: Minion, order: Order): Promise<ClaimedCompile> {
  const { environment, merged } = order.source
  const rank = (name: string) => ['base', ...(merged?.order ?? [])].indexOf(name)
  const [{ grains, nodegroups, environments }, stored, trees] = await Promise.all([
    factsOf(deps, tenant, minion),
    deps.table.getMany(order.stored as ScopeValues[]),
    inParallel(Object.entries(releasesOf(order.source)), async ([name, release]) => ({
      environment: name,
      hash: (await getRelease(deps, tenant.id, release)).pillar.hash,
    })),
  ])
  const own = environments.includes(environment) ? undefined : environment
  return {
    id: order.id,
    minion: minion.id,
    grains: toTagged(grains),
    nodegroups: [...nodegroups],
    memberOf: order.memberOf,
    stored: stored.flatMap((scope) => (scope ? [scope.values] : [])),
    trees: trees.sort((a, b) => rank(a.environment) - rank(b.environment)),
    environment,
    merged: merged !== undefined,
    pillarenv: merged ? (merged.pillarenv ?? null) : environment,
    saltenv: merged ? (merged.saltenv ?? null) : environment,
    pin: await signPin(deps, { tenant: tenant.id, minion: minion.id, releases: order.releases, own }),
  }
}

/** A gateway may read in a minion's name only while it compiles that minion's pillar. */
export async function heldOrder(
  deps: Deps,
  caller: MinionCaller,
  id: string,
): Promise<{ order: Order; reader: MinionCaller }> {
  const { tenant, minion: gateway } = caller
  const order = await deps.table.get(orderKey(tenant.id, gateway.category, id))
  const minion = isHeldBy(gateway, order) && (await minionOf(deps, caller, order))
  if (order && minion) return { order, reader: { tenant, minion, seen: undefined, gateway: gateway.id } }
  throw new MotherError(404, 'compile_unknown', `nobody waits for this compile from ${gateway.id}; drop it`)
}

export async function serveSources(
  deps: Deps,
  caller: MinionCaller,
  id: string,
  environment: string,
): Promise<z.infer<typeof SourcesAnswer>> {
  const tenant = caller.tenant.id
  const release = own(releasesOf((await heldOrder(deps, caller, id)).order.source), environment)
  if (!release) throw new MotherError(403, 'not_allowed', `this compile does not read ${quoted(environment)}`)
  const { url } = await deps.blobs.signDownload(documentKey(tenant, release, 'sources'))
  return { manifest: await readDocument(deps, tenant, release, 'pillar'), url }
}

export async function storeResult(deps: Deps, caller: MinionCaller, id: string, result: CompileResult): Promise<void> {
  const { order } = await heldOrder(deps, caller, id)
  const bytes = Buffer.from(JSON.stringify(result))
  if (bytes.length > MAX_PILLAR_BYTES) {
    throw new MotherError(413, 'pillar_too_large', `a pillar holds up to ${MAX_PILLAR_BYTES} bytes; move data to salt/`)
  }
  if (result.pillar && !isDict(fromTagged(result.pillar as Json))) {
    throw new MotherError(400, 'bad_pillar', 'a pillar is a dict; send one')
  }
  const inline = bytes.length <= MAX_INLINE_BYTES
  if (!inline) await deps.blobs.put(resultKey(order), bytes)
  const after = await deps.table.mutate(order, (fresh) =>
    isHeldBy(caller.minion, fresh) ? ({ ...fresh, result: inline ? result : 'in a blob' } satisfies Order) : undefined,
  )
  // The order was dropped meanwhile, so no task would find the blob.
  if (!inline && !after) await deps.blobs.delete([resultKey(order)])
}
