import { lookAgain } from '../alerts/watch.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import type { Item, ItemKey } from '../platform/items.ts'
import { itemKey, ownerOf } from '../platform/layout.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { isKnown, type Minion, motherGrain } from './minion.ts'

export type Grains = Record<string, unknown>

export interface ReportedGrains extends Item {
  hash: string
  /** Of the minion that reported them: its id may since have passed to another machine. */
  enrolledAt?: number
  /** Tagged JSON, without `id` and `mother`. */
  grains: Grains
  extension?: string | undefined
}

const MAX_GRAINS_BYTES = 256 * 1024

export const grainsKey = (tenant: string, id: string): ItemKey => itemKey(tenant, 'grains', id)

/** A tag at the top would make the whole dict read as another, with an `id` and `mother` of the minion's choosing. */
export function withoutAssigned({ id: _id, mother: _mother, __mother__: _tag, ...reported }: Grains): Grains {
  if (Buffer.byteLength(JSON.stringify(reported)) > MAX_GRAINS_BYTES) {
    throw new MotherError(
      413,
      'grains_too_large',
      `grains may take ${MAX_GRAINS_BYTES / 1024} KB as JSON; remove some custom ones`,
    )
  }
  return reported
}

/** What targeting and rendering see. */
export function withAssigned(tenant: Tenant, minion: Minion, reported: Grains = {}): Grains {
  return { ...reported, id: minion.id, mother: motherGrain(tenant, minion) }
}

export async function grainsOf(deps: Deps, tenant: Tenant, minion: Minion): Promise<Grains> {
  return withAssigned(tenant, minion, (await deps.table.get<ReportedGrains>(grainsKey(tenant.id, minion.id)))?.grains)
}

/** The grains go first and their hash second, so the inventory never names grains that are not there. */
export async function reportGrains(
  deps: Deps,
  tenant: Tenant,
  minion: Minion,
  report: { grains: Grains; extension?: string | undefined },
): Promise<void> {
  const grains = withoutAssigned(report.grains)
  const hash = sha256(JSON.stringify([grains, report.extension])).slice(0, 32)
  const key = grainsKey(tenant.id, minion.id)
  const { enrolledAt } = minion
  for (;;) {
    const before = await deps.table.get<ReportedGrains>(key)
    if (before?.hash === hash && before.enrolledAt === enrolledAt) break
    // Asked between the read and the conditional write, so a successor's grains are never overwritten.
    if ((await deps.table.get<Minion>(minion))?.enrolledAt !== enrolledAt) return
    const item: ReportedGrains = { ...key, rev: before?.rev, hash, enrolledAt, grains, extension: report.extension }
    if (await (before ? deps.table.replace(item) : deps.table.create(item))) break
  }
  if (hash === minion.grainsHash) return
  await deps.table.mutate<Minion>(minion, (fresh) =>
    fresh?.enrolledAt === enrolledAt ? { ...fresh, grainsHash: hash } : undefined,
  )
  await lookAgain(deps, tenant.id, minion.id)
}

/** Deletes the grains under this minion's id, unless a machine that has taken the id since reported them. */
export async function forgetGrains(deps: Deps, minion: Minion): Promise<void> {
  const item = await deps.table.get<ReportedGrains>(grainsKey(ownerOf(minion), minion.id))
  if (!item) return
  const holder = await deps.table.get<Minion>(minion)
  const successor = isKnown(holder) && holder.enrolledAt !== minion.enrolledAt
  if (!successor || item.enrolledAt !== holder.enrolledAt) await deps.table.remove(item)
}
