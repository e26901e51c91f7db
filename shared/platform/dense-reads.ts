import { inParallel } from '../batches.ts'
import { type Item, type Key, keyText, type PartitionKey } from './items.ts'
import type { Table } from './table.ts'

/** Fewer keys of one partition than this are not worth a query. */
const WORTH_A_QUERY = 4
/** It stops reading ranges once less than this share of a page is wanted. */
const DENSE = 1 / 3

/**
 * Does what `table.getMany` does, for ASCII keys that probably lie side by side, such as a slice of a job's targets.
 * A query is billed by the 4 KB and a get by the item, so a range of small items costs a fraction as much.
 */
export async function getDense<T extends Item>(table: Table, keys: Key<T>[]): Promise<(T | undefined)[]> {
  const byPartition = new Map<string, string[]>()
  for (const { pk, sk } of keys) byPartition.get(pk)?.push(sk) ?? byPartition.set(pk, [sk])

  const found = new Map<string, T>()
  const left = await inParallel([...byPartition], async ([pk, sortKeys]) => {
    let wanted = sortKeys.sort()
    while (wanted[0] && wanted.length >= WORTH_A_QUERY) {
      const query = { after: justBefore(wanted[0]), limit: wanted.length }
      const { items, next } = await table.page(pk as PartitionKey<T>, query)
      for (const item of items) found.set(keyText(item), item)
      const before = wanted.length
      wanted = next === undefined ? [] : wanted.filter((sk) => sk > next)
      if (before - wanted.length <= DENSE * items.length) break
    }
    return wanted.map((sk) => ({ pk, sk }) as Key<T>)
  })
  for (const item of await table.getMany<T>(left.flat())) if (item) found.set(keyText(item), item)
  return keys.map((key) => found.get(keyText(key)))
}

const justBefore = (text: string): string =>
  `${text.slice(0, -1)}${String.fromCharCode(text.charCodeAt(text.length - 1) - 1)}\x7f`
