import { LRUCache } from 'lru-cache'
import { chunks } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { lastCompiledPillars } from '../minions/compiled-pillar.ts'
import { ASSIGNED, type Grains, grainsKey, onlyNamed, requireGrains, withAssigned } from '../minions/grains.ts'
import type { Minion } from '../minions/minion.ts'
import { parseArgument } from '../salt/args.ts'
import type { SaltDict } from '../salt/values.ts'
import { type Expression, termsOf } from '../targeting/expression.ts'
import { grainDict } from '../targeting/grain-dict.ts'
import type { ReadData } from '../targeting/match.ts'
import type { Tenant } from '../tenants/tenant.ts'

/** JSON text by tenant and hash. Parsed grains would take several times the memory. */
const grainTexts = new LRUCache<string, string>({ maxSize: 100_000_000, sizeCalculation: (text) => text.length + 200 })

/** A few grains as JSON text, with the hash of all the grains that they were taken from. */
interface Excerpt {
  hash: string
  text: string
}

interface Excerpts {
  byMinion: Map<string, Excerpt>
  size: number
}

/** By tenant and grains' names. A fleet too large for `grainTexts` still fits here, at about 200 bytes a minion. */
const excerpts = new LRUCache<string, Excerpts>({ maxSize: 100_000_000, sizeCalculation: ({ size }) => size })
const ENTRY_BYTES = 150

/** Hands over each minion's reported grains, a few at a time so that a large fleet's are never all parsed at once. */
export async function eachReported(
  deps: Deps,
  tenant: string,
  minions: Minion[],
  use: (minion: Minion, reported: Grains, hash: string | undefined) => void,
): Promise<void> {
  for (const batch of chunks(minions, 1000)) {
    const unread: Minion[] = []
    for (const minion of batch) {
      const text = minion.grainsHash ? grainTexts.get(`${tenant}/${minion.grainsHash}`) : '{}'
      if (text) use(minion, JSON.parse(text), minion.grainsHash)
      else unread.push(minion)
    }
    const items = await deps.table.getMany(unread.map(({ id }) => grainsKey(tenant, id)))
    for (const [at, minion] of unread.entries()) {
      const item = items[at]
      // The item may be newer than the inventory said, so it goes under its own hash.
      if (item && !deps.settings.rereadsGrains) grainTexts.set(`${tenant}/${item.hash}`, JSON.stringify(item.grains))
      use(minion, item?.grains ?? {}, item?.hash)
    }
  }
}

/** Hands over only the named grains of each minion, as JSON text. */
async function eachExcerpt(
  deps: Deps,
  tenant: string,
  minions: Minion[],
  names: string[],
  use: (minion: Minion, text: string) => void,
): Promise<void> {
  const key = JSON.stringify([tenant, ...names.toSorted()])
  const cached = excerpts.get(key)?.byMinion
  const unread: Minion[] = []
  for (const minion of minions) {
    const excerpt = cached?.get(minion.id)
    if (!minion.grainsHash) use(minion, '{}')
    else if (excerpt?.hash === minion.grainsHash) use(minion, excerpt.text)
    else unread.push(minion)
  }
  const found = new Map<string, Excerpt>()
  await eachReported(deps, tenant, unread, (minion, reported, hash) => {
    const text = JSON.stringify(onlyNamed(reported, names))
    if (hash) found.set(minion.id, { hash, text })
    use(minion, text)
  })
  if (found.size === 0) return
  // Another request may have added to the entry meanwhile.
  let { byMinion, size } = excerpts.get(key) ?? { byMinion: new Map<string, Excerpt>(), size: key.length + ENTRY_BYTES }
  for (const [id, excerpt] of found) {
    const replaced = byMinion.get(id)
    size += excerpt.text.length + (replaced ? -replaced.text.length : ENTRY_BYTES)
    byMinion.set(id, excerpt)
  }
  excerpts.set(key, { byMinion, size })
}

function eachGrainDict(
  deps: Deps,
  tenant: Tenant,
  minions: Minion[],
  names: string[] | undefined,
  use: (minion: Minion, dict: SaltDict) => void,
): Promise<void> {
  const dictOf = (minion: Minion, reported: Grains): SaltDict => {
    requireGrains(minion.id, reported, names)
    return grainDict(withAssigned(tenant, minion, reported), names)
  }
  if (!names) return eachReported(deps, tenant.id, minions, (minion, all) => use(minion, dictOf(minion, all)))
  // Minions that report the same share one dict, unless it holds a grain that the service assigns.
  const shared = names.some((name) => ASSIGNED.includes(name)) ? undefined : new Map<string, SaltDict>()
  return eachExcerpt(deps, tenant.id, minions, names, (minion, text) => {
    const dict = shared?.get(text) ?? dictOf(minion, JSON.parse(text))
    shared?.set(text, dict)
    use(minion, dict)
  })
}

/** Reads, at most once each, the grains and the last compiled pillar that these expressions need. */
export function fleetReader(deps: Deps, tenant: Tenant, expressions: Expression[]): ReadData<Minion> {
  const names = grainNames(expressions)
  const known = { grain: new Map<string, SaltDict | undefined>(), pillar: new Map<string, SaltDict | undefined>() }
  return async (kind, minions) => {
    const unread = minions.filter(({ id }) => !known[kind].has(id))
    if (kind === 'grain') {
      await eachGrainDict(deps, tenant, unread, names, ({ id }, dict) => known.grain.set(id, dict))
    } else if (unread.length) {
      const pillars = await lastCompiledPillars(deps, tenant.id, unread)
      for (const [at, { id }] of unread.entries()) known.pillar.set(id, pillars[at])
    }
    return minions.map(({ id }) => known[kind].get(id))
  }
}

/** The top-level grains that can decide a match; nothing when a `*` may reach any. */
function grainNames(expressions: Expression[]): string[] | undefined {
  const names = expressions.flatMap(termsOf).flatMap((term) => {
    if (term.kind !== 'grain') return term.kind === 'ipcidr' ? [term.network.grain] : []
    const [name = ''] = term.path.split(term.delimiter, 1)
    const unquoted = parseArgument(name)
    return typeof unquoted === 'string' ? [name, unquoted] : [name]
  })
  return names.includes('*') ? undefined : [...new Set(names)]
}
