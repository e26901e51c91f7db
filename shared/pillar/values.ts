import type { Deps } from '../deps.ts'
import { MotherError, quoted } from '../errors.ts'
import type { Item, ItemKey } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import {
  fromTagged,
  isDict,
  type Json,
  type SaltDict,
  type SaltScalar,
  type SaltValue,
  toTagged,
} from '../salt/values.ts'
import { MAX_SCOPE_BYTES } from './limits.ts'
import { leaves, merge, nest } from './merge.ts'
import { keyText } from './view.ts'

/** What `mother pillar set` has stored for one scope: `tenant`, `category:…`, `nodegroup:…` or `minion:…`. */
export interface ScopeValues extends Item {
  scope: string
  /** A dict, as tagged JSON. */
  values: Json
  updatedAt: number
  updatedBy: string
}

const valuesKey = (tenant: string, scope: string): ItemKey => itemKey(tenant, 'pillarValues', scope)

export async function readValues(deps: Deps, tenant: string, scopes: string[]): Promise<ScopeValues[]> {
  const found = await deps.table.getMany<ScopeValues>(scopes.map((scope) => valuesKey(tenant, scope)))
  return found.filter((item) => item !== undefined)
}

/** Whether anything changed. `change` may run more than once. */
export async function changeValues(
  deps: Deps,
  { tenant, scope, by }: { tenant: string; scope: string; by: string },
  change: (values: SaltDict) => SaltDict,
): Promise<boolean> {
  const key = valuesKey(tenant, scope)
  let changed = false
  await deps.table.mutate<ScopeValues>(key, (item) => {
    const after = change(fromTagged(item?.values ?? {}) as SaltDict)
    const values = toTagged(after)
    const text = JSON.stringify(values)
    changed = text !== JSON.stringify(item?.values ?? {})
    if (changed && Buffer.byteLength(text) > MAX_SCOPE_BYTES) {
      const message = `the values of ${scope} would pass ${MAX_SCOPE_BYTES / 1024} KB; unset some, or move data to pillar/`
      throw new MotherError(413, 'pillar_too_large', message)
    }
    if (!changed) return undefined
    return after.size ? { ...key, scope, values, updatedAt: deps.now(), updatedBy: by } : null
  })
  return changed
}

/** Merges the value in. A stored secret has no other copy, so only a value of its very key may replace it. */
export function withValue(values: SaltDict, key: string, value: SaltValue): SaltDict {
  const after = merge(values, nest(key.split(':'), value))
  const place = ({ path }: { path: SaltScalar[] }): string => JSON.stringify(path.map(String))
  const kept = new Set(Array.from(leaves(after), place))
  const lost = [...leaves(values)].find((leaf) => !kept.has(place(leaf)) && !isDict(leaf.value))
  if (!lost) return after
  const message = `setting ${quoted(key)} would drop ${quoted(keyText(lost.path))}; unset that first`
  throw new MotherError(409, 'pillar_key_conflict', message)
}

/** Also drops the dicts that this leaves empty. */
export function withoutValue(values: SaltDict, key: string): SaltDict {
  const left: SaltDict = new Map()
  for (const [name, value] of values) {
    // A dict that was set whole may have keys that are numbers, or hold colons.
    const text = keyText([name])
    if (text === key) continue
    const inside = isDict(value) && value.size && key.startsWith(`${text}:`)
    const rest = inside ? withoutValue(value, key.slice(text.length + 1)) : undefined
    if (rest?.size !== 0) left.set(name, rest ?? value)
  }
  return left
}
