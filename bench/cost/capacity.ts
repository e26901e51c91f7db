import type { BatchGetItemInput, BatchWriteItemInput, TransactWriteItemsInput } from '@aws-sdk/client-dynamodb'
import { type Attributes, fromAttributes } from '../../shared/platform/aws/attributes.ts'
import { type ItemKey, keyText, type Row } from '../../shared/platform/items.ts'
import { DAY } from '../../shared/time.ts'

/** The members of DynamoDB's inputs and outputs that decide what a call costs. */
export interface Exchange {
  input: { Key?: Attributes; Item?: Attributes; ConsistentRead?: boolean }
  /** Absent when a condition failed, which is billed like a write. */
  output?: { Items?: Attributes[] } | undefined
}

function sizeOf(row: Row): number {
  let bytes = 0
  for (const [name, value] of Object.entries(row)) {
    if (value === undefined) continue
    bytes += name.length + (typeof value === 'string' ? Buffer.byteLength(value) : 1 + Math.ceil(`${value}`.length / 2))
  }
  return bytes
}

const units = (bytes: number, each: number): number => Math.max(1, Math.ceil(bytes / each))
const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0)

/** Of one strongly consistent read: a query, or a get of one key. */
export const readUnits = (rows: readonly Row[]): number => units(sum(rows.map(sizeOf)), 4096)

/** DynamoDB's on-demand request units, by its published rules. It follows what is stored, as a write's cost does. */
export class Capacity {
  private readonly stored = new Map<string, { bytes: number; dueAt: number | undefined; ttl: number | undefined }>()

  /**
   * With the 100 bytes that DynamoDB adds to each item. One that expires within the month counts for its share of it,
   * and for the two days that DynamoDB may take to delete it.
   */
  byteMonths(now: number): number {
    const share = (ttl = Infinity): number => Math.min(1, (Math.max(0, ttl * 1000 - now) + 2 * DAY) / (30 * DAY))
    return sum([...this.stored.values()].map(({ bytes, ttl }) => (bytes + 100) * share(ttl)))
  }

  of(operation: string, { input, output }: Exchange): { readUnits: number } | { writeUnits: number } {
    const get = (key: Attributes = {}): number => units(this.stored.get(keyText(fromAttributes(key)))?.bytes ?? 0, 4096)
    const write = ({ Item, Key }: Exchange['input'], applied: boolean, times = 1): number =>
      this.write(fromAttributes(Item ?? Key ?? {}), Item && fromAttributes(Item), applied, times)

    switch (operation) {
      case 'GetItem':
        return { readUnits: get(input.Key) }
      case 'Query':
        return { readUnits: readUnits((output?.Items ?? []).map(fromAttributes)) * (input.ConsistentRead ? 1 : 0.5) }
      case 'BatchGetItem': {
        const tables = Object.values((input as BatchGetItemInput).RequestItems ?? {})
        return { readUnits: sum(tables.flatMap(({ Keys = [] }) => Keys.map((key) => get(key)))) }
      }
      case 'BatchWriteItem': {
        const requests = Object.values((input as BatchWriteItemInput).RequestItems ?? {}).flat()
        return { writeUnits: sum(requests.map((each) => write(each.PutRequest ?? each.DeleteRequest ?? {}, true))) }
      }
      case 'PutItem':
      case 'DeleteItem':
        return { writeUnits: write(input, output !== undefined) }
      case 'UpdateItem':
        // Only counters are updated.
        return { writeUnits: 1 }
      case 'TransactWriteItems': {
        // Each part is billed twice, to prepare it and to commit it, even if the transaction is cancelled.
        const each = ((input as TransactWriteItemsInput).TransactItems ?? []).map(({ Put, Delete, ...rest }) =>
          write(Put ?? Delete ?? rest.Update ?? rest.ConditionCheck ?? {}, !!output && !!(Put ?? Delete), 2),
        )
        return { writeUnits: sum(each) }
      }
      default:
        throw new Error(`no cost is known for ${operation}`)
    }
  }

  /** The units of storing `row`, or of deleting `key` if there is none. `times` is 2 in a transaction. */
  write(key: ItemKey, row: Row | undefined, applied: boolean, times = 1): number {
    const before = this.stored.get(keyText(key))
    const after = row && { bytes: sizeOf(row), dueAt: row.dueAt, ttl: row.ttl }
    const table = times * units(Math.max(before?.bytes ?? 0, after?.bytes ?? 0), 1024)
    if (!applied) return table
    if (after) this.stored.set(keyText(key), after)
    else this.stored.delete(keyText(key))
    // A changed index key is one deletion and one insertion.
    return table + (before?.dueAt === after?.dueAt ? 0 : [before?.dueAt, after?.dueAt].filter(Boolean).length)
  }
}
