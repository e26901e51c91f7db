import type { Deps } from '../deps.ts'
import { MotherError, quoted } from '../errors.ts'
import { sha256 } from '../hash.ts'
import { mutateWith } from '../occurrences/record.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, ownerOf } from '../platform/layout.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { isKnown, type Minion, motherGrain } from './minion.ts'

export type Grains = Record<string, unknown>

export interface ReportedGrains extends Item {
  hash: string
  /** Identifies the machine that reported them, as its id may since have passed to another. */
  enrolledAt?: number
  /** Tagged JSON, without `id` and `mother`. */
  grains: Grains
  extension?: string | undefined
}

const MAX_GRAINS_BYTES = 256 * 1024

export const grainsKey = (tenant: string, id: string): Key<ReportedGrains> => itemKey(tenant, 'grains', id)

/** Names the grains that did not fit, or holds `*` for too many to name. The minion adds those that it did not send. */
const OMITTED = 'mother_omitted_grains'
const MAX_NAMED = 20

const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? '')

const omittedFrom = (grains: Grains): string[] => [grains[OMITTED] ?? []].flat().map(String)

/** A tag at the top would make the whole dict read as another, with an `id` and `mother` of the minion's choosing. */
const ownGrains = ({ id: _id, mother: _mother, __mother__: _tag, ...reported }: Grains): Grains => reported

function tooLarge(omitted: string[], whose: string): MotherError {
  const names = omitted.map((name) => quoted(name)).join(', ')
  const message = `the grains of ${whose} pass ${MAX_GRAINS_BYTES / 1024} KB as JSON, so Mother lacks ${names}; make them smaller, or name them in the minion's grains_blacklist`
  return new MotherError(413, 'grains_too_large', message)
}

/** Leaves out the largest grains until the rest fit. Keeping the last report instead would freeze every grain. */
function fitted(reported: Grains): Grains {
  let excess = sizeOf(reported) - MAX_GRAINS_BYTES
  if (excess <= 0) return reported
  const omitted = new Set(omittedFrom(reported))
  const { [OMITTED]: _omitted, ...kept } = reported
  const sizes = Object.entries(kept).map(([name, value]) => ({ name, size: sizeOf(name) + sizeOf(value) }))
  for (const { name, size } of sizes.sort((a, b) => b.size - a.size)) {
    if (excess <= 0) break
    delete kept[name]
    omitted.add(name)
    excess -= size
  }
  const names = [...omitted]
  return { ...kept, [OMITTED]: names.length > MAX_NAMED || sizeOf(names) > 4096 ? ['*'] : names }
}

/** Gives those of the named grains that a minion has, with its note of what was left out. */
export function onlyNamed(reported: Grains, names: string[]): Grains {
  return Object.fromEntries(
    [...names, OMITTED].filter((name) => Object.hasOwn(reported, name)).map((name) => [name, reported[name]]),
  )
}

/** Refuses to answer from a minion's grains if one of these names was left out of them, or with no names, if any was. */
export function requireGrains(id: string, reported: Grains, names?: string[]): void {
  const omitted = omittedFrom(reported).filter((name) => !names || name === '*' || names.includes(name))
  if (omitted.length) throw tooLarge(omitted.slice(0, MAX_NAMED), id)
}

/**
 * Gives the grains of a machine that enrols. If any do not fit it is refused, since its grains may choose its category.
 */
export function withoutAssigned(grains: Grains): Grains {
  const reported = fitted(ownGrains(grains))
  requireGrains('this machine', reported)
  return reported
}

export const ASSIGNED = ['id', 'mother']

/** Adds the grains that the service assigns. Targeting and rendering see the result. */
export function withAssigned(tenant: Tenant, minion: Minion, reported: Grains = {}): Grains {
  return { ...reported, id: minion.id, mother: motherGrain(tenant, minion) }
}

/** All of a minion's grains, for compiling its pillar. */
export async function grainsOf(deps: Deps, tenant: Tenant, minion: Minion): Promise<Grains> {
  const item = await deps.table.get(grainsKey(tenant.id, minion.id))
  const reported = item && (item.enrolledAt ?? minion.enrolledAt) === minion.enrolledAt ? item.grains : {}
  requireGrains(minion.id, reported)
  return withAssigned(tenant, minion, reported)
}

/** Stores the grains that fit, and then refuses if any did not. */
export async function reportGrains(
  deps: Deps,
  tenant: Tenant,
  minion: Minion,
  report: { grains: Grains; extension?: string | undefined },
): Promise<void> {
  const grains = fitted(ownGrains(report.grains))
  await storeGrains(deps, tenant, minion, grains, report.extension)
  requireGrains(minion.id, grains)
}

/** The grains go first and their hash second, so the inventory never names grains that are not there. */
async function storeGrains(
  deps: Deps,
  tenant: Tenant,
  minion: Minion,
  grains: Grains,
  extension: string | undefined,
): Promise<void> {
  const hash = sha256(JSON.stringify([grains, extension])).slice(0, 32)
  const key = grainsKey(tenant.id, minion.id)
  const { enrolledAt } = minion
  for (;;) {
    const before = await deps.table.get(key)
    if (before?.hash === hash && before.enrolledAt === enrolledAt) break
    // The minion is checked between the read and the conditional write, so a newer machine's grains are never
    // overwritten:
    //
    //   old machine   reads grains ── still holds the id ─────────────────────────── is refused the write
    //   new machine   ──────────────────────────────── enrols ── stores its grains
    if ((await deps.table.get(minion))?.enrolledAt !== enrolledAt) return
    const item: ReportedGrains = { ...key, rev: before?.rev, hash, enrolledAt, grains, extension }
    if (await (before ? deps.table.replace(item) : deps.table.create(item))) break
  }
  if (hash === minion.grainsHash) return
  await mutateWith(deps, minion, (fresh, tell) => {
    if (fresh?.enrolledAt !== enrolledAt) return undefined
    tell({ type: 'minion.changed', tenant, minionId: minion.id })
    return { ...fresh, grainsHash: hash }
  })
}

/** Deletes the grains under this minion's id, unless a machine that has taken the id since reported them. */
export async function forgetGrains(deps: Deps, minion: Minion): Promise<void> {
  const item = await deps.table.get(grainsKey(ownerOf(minion), minion.id))
  if (!item) return
  const holder = await deps.table.get(minion)
  const successor = isKnown(holder) && holder.enrolledAt !== minion.enrolledAt
  if (!successor || item.enrolledAt !== holder.enrolledAt) await deps.table.remove(item)
}
