import { forgetPackages } from '../../advisories/packages.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { followGateway } from '../../gateways/follow.ts'
import { tellFormerGateways } from '../../gateways/mine.ts'
import { endFormerRuns } from '../../jobs/dispatch.ts'
import { announceEnrolment } from '../../minions/announce.ts'
import { forgetFormerPillar, forgetPillar } from '../../minions/compiled-pillar.ts'
import { keyFromCsr } from '../../minions/csr.ts'
import { removalTime } from '../../minions/ephemeral.ts'
import { forgetGrains } from '../../minions/grains.ts'
import { dueNow, isKnown, type Minion, type MinionCaller } from '../../minions/minion.ts'
import { minionCharge, minionRefund } from '../../minions/quota.ts'
import { ring } from '../../minions/routes/ring.ts'
import { isDirect } from '../../minions/routes/route.ts'
import { dropThing, newThingName, provideThing, thingKey } from '../../minions/things.ts'
import { minionActor, service } from '../../occurrences/actor.ts'
import type { Occurrence } from '../../occurrences/catalogue.ts'
import { commitWith, mutateWith, record } from '../../occurrences/record.ts'
import { stopAwaiting } from '../../pillar/awaited.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import { itemKey, ownerOf } from '../../platform/layout.ts'
import { queueTask, type Task } from '../../platform/tasks.ts'
import type { Write } from '../../platform/writes.ts'
import { overCountedQuota } from '../../tenants/quotas.ts'
import { limitRate } from '../../tenants/rates.ts'
import type { Tenant } from '../../tenants/tenant.ts'
import { HOUR } from '../../time.ts'

/** These hold one item about each machine, under its id. A machine soon writes them again if they are lost. */
const MACHINE_DATA = ['seen', 'conformity', 'checks', 'comparisons', 'mine', 'denied'] as const

/** Each new key costs a certificate, and all tenants share IoT's rate of issuing them. */
const ROTATION_RATE = {
  limit: 10,
  per: HOUR,
  code: 'rotation_rate',
  rule: 'a minion may change its key 10 times an hour',
}

/** Prepares `after` to overwrite `before`, and notes the old IoT identity for the minion's task to revoke. */
function supersede(before: Minion, after: Minion): Minion {
  // What is stored about a machine names it by this time, so the next machine's must differ.
  const enrolledAt =
    after.enrolment === before.enrolment ? after.enrolledAt : Math.max(after.enrolledAt, before.enrolledAt + 1)
  return {
    ...after,
    enrolledAt,
    rev: before.rev,
    brokerId: undefined,
    retired: [...(before.retired ?? []), before.thing],
  }
}

/** Gives the minion a new IoT identity, and notes the old one to be revoked. */
export function withNewThing(deps: Deps, minion: Minion): Minion {
  return supersede(minion, { ...minion, thing: newThingName(deps, ownerOf(minion)), due: dueNow(deps) })
}

/** A newcomer under a deleted gateway's id would inherit the minions that are still to be removed. */
export function refuseWhileLeaving(holder: Minion | undefined): void {
  if (!holder?.gateway || holder.status !== 'deleted') return
  const message = `the gateway ${holder.id} is still being removed; try again`
  throw new MotherError(503, 'gateway_leaving', message, { retryAfter: 2 })
}

export async function forgetMinion(deps: Deps, minion: Minion): Promise<void> {
  await stopAwaiting(deps, minion)
  await forgetGrains(deps, minion)
  await forgetPackages(deps, ownerOf(minion), minion.id)
  await forgetPillar(deps, ownerOf(minion), minion.id)
  await deps.table.deleteMany(MACHINE_DATA.map((partition) => itemKey(ownerOf(minion), partition, minion.id)))
}

/**
 * Gives an id to a new machine. One commit stores it, counts it against the quota, deletes what was known of the id's
 * `former` holder, and makes the writes in `also`. Gives nothing if the id or one of those items has changed meanwhile.
 */
export async function admitMinion(
  deps: Deps,
  tenant: Tenant,
  { newcomer, former, also = [] }: { newcomer: Minion; former: Minion | undefined; also?: Write[] },
  occurrence: Occurrence,
): Promise<Minion | undefined> {
  if (former) await announceEnrolment(deps, former)
  // `moved` has its task delete the pillar that was compiled for the former holder.
  const minion: Minion = former ? { ...supersede(former, newcomer), moved: true } : newcomer
  const isNew = !former || former.status === 'deleted'
  const charge = isNew ? await minionCharge(deps, tenant) : undefined
  if (isNew && !charge) {
    // The last place may have just gone to this very machine.
    if ((await deps.table.get(minion))?.rev !== former?.rev) return undefined
    throw await overCountedQuota(deps, tenant, 'minions', 'delete keys that are no longer used')
  }
  const leftovers = former ? [...MACHINE_DATA, 'grains' as const, 'packages' as const] : []
  const outcome = await commitWith(
    deps,
    [
      former ? { replace: minion } : { create: minion },
      ...(charge ? [charge] : []),
      ...leftovers.map((kind) => ({ delete: itemKey(tenant.id, kind, minion.id) })),
      ...also,
    ],
    occurrence,
  )
  if (!outcome.ok) return undefined
  await queueTask(deps, minion)
  return outcome.stored[0]
}

/** Removes this machine, but not another that has taken its id since. Its next request is refused. */
export function removeMinion(deps: Deps, minion: Minion, occurrence: Occurrence): Promise<void> {
  return despiteContention<void>(async () => {
    const fresh = await deps.table.get(minion)
    if (!isKnown(fresh) || fresh.enrolledAt !== minion.enrolledAt) return undefined
    const deleted: Minion = { ...withNewThing(deps, fresh), status: 'deleted' }
    const { ok } = await commitWith(deps, [{ replace: deleted }, minionRefund(ownerOf(minion))], occurrence)
    if (!ok) return AGAIN
    await Promise.all([endFormerRuns(deps, minion), queueTask(deps, deleted)])
  })
}

export async function rotateKey(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  csr: string,
): Promise<{ fingerprint: string }> {
  const key = await keyFromCsr(csr)
  if (key.fingerprint !== minion.fingerprint) {
    await limitRate(deps, tenant.id, `rotations:${minion.id}`, ROTATION_RATE)
    const after = await mutateWith(deps, minion, (fresh, tell) => {
      if (fresh?.status !== 'accepted' || fresh.fingerprint !== minion.fingerprint) return undefined
      tell({
        type: 'key.rotate',
        by: minionActor(tenant, minion.id),
        subject: minion.id,
        detail: { fingerprint: key.fingerprint },
      })
      return { ...withNewThing(deps, fresh), ...key }
    })
    if (after?.fingerprint !== key.fingerprint) {
      throw new MotherError(401, 'key_unknown', 'the key was revoked or replaced during the rotation; enrol again')
    }

    await queueTask(deps, after)
  }
  return { fingerprint: key.fingerprint }
}

/** Brings IoT in line with the minion's record, and removes an ephemeral minion that has stayed away. */
export const minionTask: Task<Minion> = async (deps, minion) => {
  const tenant = ownerOf(minion)
  await announceEnrolment(deps, minion)
  await Promise.all([
    record(deps, { type: 'minion.changed', tenant: { id: tenant }, minionId: minion.id }),
    endFormerRuns(deps, minion),
    // A former master has a copy of its mine, which a deletion, a rejection or a move makes void.
    minion.movedFrom && tellFormerGateways(deps, minion),
  ])
  const retired = await deps.table.getMany((minion.retired ?? []).map((name) => thingKey(tenant, name)))
  for (const thing of retired) if (thing) await dropThing(deps, thing)
  // A key that was replaced may have been a gateway's.
  if ((minion.gateway || retired.length > 0) && !(await followGateway(deps, minion))) return queueTask(deps, minion)

  if (minion.status === 'deleted') {
    if ((await deps.table.get(minion))?.rev !== minion.rev) return
    await forgetMinion(deps, minion)
    await deps.table.remove(minion)
    return
  }

  if (minion.moved) await finishMove(deps, minion)
  const removeAt = await removalTime(deps, minion)
  if (removeAt !== undefined && removeAt <= deps.now()) {
    const detail = { reason: 'ephemeral' } as const
    return removeMinion(deps, minion, {
      type: 'key.delete',
      by: service({ id: tenant }),
      subject: minion.id,
      minion,
      detail,
    })
  }
  const brokerId =
    minion.status === 'accepted' && isDirect(minion)
      ? (minion.brokerId ?? (await provideThing(deps, tenant, minion)))
      : undefined
  const due = removeAt === undefined ? undefined : { task: 'minion' as const, at: removeAt }
  await deps.table.mutate<Minion>(minion, (fresh) =>
    fresh?.thing === minion.thing &&
    fresh.status === minion.status &&
    fresh.placement === minion.placement &&
    fresh.due?.at === minion.due?.at
      ? { ...fresh, brokerId, retired: undefined, unannounced: undefined, moved: undefined, due }
      : undefined,
  )
}

/** Nothing reads the former category's pillar and mine any more. This deletes them, and has the minion do the same. */
async function finishMove(deps: Deps, minion: Minion): Promise<void> {
  const tenant = ownerOf(minion)
  await forgetFormerPillar(deps, tenant, minion)
  const mine = await deps.table.get(itemKey(tenant, 'mine', minion.id))
  if (mine && mine.placement !== minion.placement) await deps.table.remove(mine)
  await ring(deps, tenant, [minion])
}
