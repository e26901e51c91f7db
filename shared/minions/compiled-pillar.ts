import { chunks, inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { sha256 } from '../hash.ts'
import type { Item } from '../platform/items.ts'
import { blobKey, blobPrefix, itemKey, itemsUnder } from '../platform/layout.ts'
import { layOver } from '../rendering/lay-over.ts'
import { fromTagged, type Json, type SaltDict } from '../salt/values.ts'
import { DAY } from '../time.ts'
import type { Minion } from './minion.ts'

/** A minion's pillar as it was last compiled: both the cache and what `I@` targets read. */
export interface Compilation {
  format: 1
  /**
   * The minion's `placement` at the time. The compilation counts for no other machine, nor for this one in another
   * category.
   */
  placement?: string | undefined
  /** A hash of all that `files` depends on; absent when it also depends on the time. */
  inputs?: string | undefined
  /** What else `inputs` covers, to be read again: questions for the mine, the gpg keys, and the run's `saltenv`. */
  reads?: { mine: string[]; gpgKeys: boolean; saltenv?: boolean | undefined } | undefined
  files: Json
  /** The stored values that went on top, lowest first. */
  values: Json[]
}

/** `other` names the environment when it is not the minion's default. */
interface Place {
  tenant: string
  minion: Pick<Minion, 'id' | 'placement'>
  other?: string | undefined
  expiresAt?: number
}

/** Where the pillar is kept that a minion compiled for this plan. */
export function trialPlace(deps: Deps, tenant: string, minion: Place['minion'], plan: string): Place {
  return { tenant, minion, other: `+${plan}`, expiresAt: deps.now() + 2 * DAY }
}

export async function forgetCompilation(deps: Deps, place: Place): Promise<void> {
  const item = await deps.table.get(keyAt(place))
  if (item && !item.compilation) await deps.blobs.delete([blobAt(place)])
  if (item) await deps.table.delete(item)
}

export interface CompiledItem extends Item {
  /** Absent when it is in a blob. */
  compilation?: Compilation | undefined
}

const MAX_INLINE_BYTES = 64_000

const keyAt = ({ tenant, minion, other }: Place) =>
  itemKey(tenant, 'pillarCompiled', minion.id, ...(other ? [other] : []))
// A blob is overwritten in place and names its own inputs, so racing writers leave neither garbage nor a wrong hit.
// The id is hashed because a laptop's file names may ignore case.
const blobAt = ({ tenant, minion, other }: Place) =>
  blobKey(tenant, 'pillar', sha256(minion.id), other ? `in-${other}` : 'default')

function pillarOf({ files, values }: Pick<Compilation, 'files' | 'values'>): SaltDict {
  return [files, ...values]
    .map((layer) => fromTagged(layer) as SaltDict)
    .reduce((base, over) => layOver(base, over).dict)
}

export async function readCompilation(deps: Deps, place: Place): Promise<Compilation | undefined> {
  return open(deps, place, await deps.table.get(keyAt(place)))
}

async function open(deps: Deps, place: Place, item: CompiledItem | undefined): Promise<Compilation | undefined> {
  const bytes = item && !item.compilation ? await deps.blobs.get(blobAt(place)) : undefined
  const compilation: Compilation | undefined = bytes ? JSON.parse(Buffer.from(bytes).toString()) : item?.compilation
  return compilation?.placement === place.minion.placement ? compilation : undefined
}

export async function saveCompilation(deps: Deps, place: Place, compilation: Compilation): Promise<void> {
  const bytes = Buffer.from(JSON.stringify(compilation))
  const inline = bytes.length <= MAX_INLINE_BYTES
  const before = await deps.table.get(keyAt(place))
  if (!inline) await deps.blobs.put(blobAt(place), bytes)
  await deps.table.put<CompiledItem>({
    ...keyAt(place),
    compilation: inline ? compilation : undefined,
    expiresAt: place.expiresAt,
  })
  if (inline && before && !before.compilation) await deps.blobs.delete([blobAt(place)])
}

/**
 * Gives pillars in the order asked. A minion that has not fetched its pillar since it enrolled or was moved has none.
 */
export async function lastCompiledPillars(
  deps: Deps,
  tenant: string,
  fleet: Place['minion'][],
): Promise<(SaltDict | undefined)[]> {
  const read = async (minions: Place['minion'][]): Promise<(SaltDict | undefined)[]> => {
    const items = await deps.table.getMany(minions.map((minion) => keyAt({ tenant, minion })))
    return inParallel([...minions.entries()], async ([at, minion]) => {
      const compilation = await open(deps, { tenant, minion }, items[at])
      return compilation && pillarOf(compilation)
    })
  }
  return (await inParallel(chunks(fleet, 100), read, 8)).flat()
}

/** Deletes a removed minion's pillar, so that the next holder of its id does not match targets by it. */
export async function forgetPillar(deps: Deps, tenant: string, minion: string): Promise<void> {
  const { pk, prefix } = itemsUnder(tenant, 'pillarCompiled', minion)
  await deps.table.deleteMany([keyAt({ tenant, minion: { id: minion } }), ...(await deps.table.all(pk, { prefix }))])
  const blobs: string[] = []
  for await (const { key } of deps.blobs.list(`${blobPrefix(tenant, 'pillar')}${sha256(minion)}/`)) blobs.push(key)
  if (blobs.length) await deps.blobs.delete(blobs)
}

/** Deletes the pillar that a minion had before it was moved. What it has fetched since then stays. */
export async function forgetFormerPillar(deps: Deps, tenant: string, minion: Minion): Promise<void> {
  const { pk, prefix } = itemsUnder(tenant, 'pillarCompiled', minion.id)
  const others = await deps.table.all(pk, { prefix })
  for (const other of [undefined, ...others.map(({ sk }) => sk.slice(prefix.length))]) {
    const place = { tenant, minion, other }
    const item = await deps.table.get(keyAt(place))
    if (!item || (await open(deps, place, item))) continue
    // The blob goes first, so that a crash leaves the item by which to find it.
    if (!item.compilation) await deps.blobs.delete([blobAt(place)])
    await deps.table.remove(item)
  }
}
