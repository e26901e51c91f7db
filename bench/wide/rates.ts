import type {
  BatchGetItemInput,
  BatchWriteItemInput,
  QueryInput,
  TransactWriteItemsInput,
} from '@aws-sdk/client-dynamodb'
import type { Attributes } from '../../shared/platform/aws/attributes.ts'
import { Capacity, type Exchange } from '../cost/capacity.ts'

type Unit = 'readUnits' | 'writeUnits'
type Part = [pk: string | undefined, operation: string, input: object]

const pkOf = ({ Item, Key }: { Item?: Attributes; Key?: Attributes }): string | undefined => (Item ?? Key)?.pk?.S

/** A call's parts, each of which is charged to one partition key. */
function partsOf(operation: string, input: object): Part[] {
  switch (operation) {
    case 'BatchGetItem':
      return Object.values((input as BatchGetItemInput).RequestItems ?? {})
        .flatMap(({ Keys = [] }) => Keys)
        .map((Key) => [pkOf({ Key }), 'GetItem', { Key }])
    case 'BatchWriteItem':
      return Object.values((input as BatchWriteItemInput).RequestItems ?? {})
        .flat()
        .map(({ PutRequest, DeleteRequest }) => PutRequest ?? DeleteRequest ?? {})
        .map((write) => [pkOf(write), 'PutItem', write])
    case 'TransactWriteItems':
      return ((input as TransactWriteItemsInput).TransactItems ?? []).map((part) => [
        pkOf(Object.values(part)[0]),
        operation,
        { TransactItems: [part] },
      ])
    case 'Query':
      return [[(input as QueryInput).ExpressionAttributeValues?.[':pk']?.S, operation, input]]
    default:
      return [[pkOf(input), operation, input]]
  }
}

/** Counts by name within each second of the clock, and keeps the highest count. */
export class Peaks {
  readonly highest = new Map<string, number>()
  readonly totals = new Map<string, number>()
  private second = 0
  private readonly counts = new Map<string, number>()

  constructor(private readonly now: () => number) {}

  add(name: string, amount = 1): void {
    const second = Math.floor(this.now() / 1000)
    if (second !== this.second) this.counts.clear()
    this.second = second
    const count = (this.counts.get(name) ?? 0) + amount
    this.counts.set(name, count)
    this.totals.set(name, (this.totals.get(name) ?? 0) + amount)
    if (count > (this.highest.get(name) ?? 0)) this.highest.set(name, count)
  }

  /** The name whose count was highest in any one second. */
  busiest(): [name: string, count: number] {
    return [...this.highest].reduce((most, each) => (each[1] > most[1] ? each : most), ['', 0])
  }
}

/** DynamoDB's units, for each partition key and for the whole table. */
export class TableRates {
  readonly keys: Record<Unit, Peaks>
  readonly table: Peaks
  /** While it is false, calls are followed but not counted. */
  counting = false
  private readonly capacity = new Capacity()

  constructor(now: () => number) {
    this.keys = { readUnits: new Peaks(now), writeUnits: new Peaks(now) }
    this.table = new Peaks(now)
  }

  note(operation: string, { input, output }: Exchange): void {
    for (const [pk = '', part, partInput] of partsOf(operation, input)) {
      const used = this.capacity.of(part, { input: partInput, output })
      const [unit, units] = Object.entries(used)[0] as [Unit, number]
      if (!this.counting) continue
      this.keys[unit].add(pk, units)
      this.table.add(unit, units)
    }
  }
}
