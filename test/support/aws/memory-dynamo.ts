/*
 * Answers the commands that `DynamoStore` sends, at once and from memory, for the simulation and the cost model: moto
 * takes a thousand times as long, and ignores a transaction's token. `test/contract` holds it to the table's contract.
 */
import type {
  BatchGetItemInput,
  BatchWriteItemInput,
  DynamoDBClient,
  QueryInput,
  TransactWriteItemsInput,
} from '@aws-sdk/client-dynamodb'
import type { Attributes } from '../../../shared/platform/aws/attributes.ts'
import { type Expressions, holds, updated } from './expressions.ts'

const PAGE_BYTES = 2 ** 20

/** The input of a plain write, or of one part of a transaction. */
type Write = Expressions & { Key?: Attributes; Item?: Attributes; ConditionExpression?: string }

export const operationOf = (command: object): string => command.constructor.name.replace(/^_|Command\d*$/g, '')

/** A client that gives each command to `answer`. */
export function clientOf(answer: (operation: string, input: never) => unknown): Pick<DynamoDBClient, 'send'> {
  const send = async (command: { input: never }) => answer(operationOf(command), command.input)
  return { send } as unknown as DynamoDBClient
}

/** Made without a stack, which would be the slowest step of a simulation. */
export const dynamoError = (name: string, more = {}): Error =>
  Object.assign(Object.create(Error.prototype), { name, message: name }, more)

export class MemoryDynamo {
  /** Items by partition key, then by sort key. */
  readonly partitions = new Map<string | undefined, Map<string | undefined, Attributes>>()
  /** Each partition in order, until it gains or loses an item. */
  private readonly orders = new Map<string | undefined, Entry[]>()
  private readonly due = new Set<Attributes>()
  private readonly succeeded = new Set<string | undefined>()

  apply(operation: string, input: object): object {
    switch (operation) {
      case 'GetItem':
        return { Item: this.get((input as Write).Key) }
      case 'BatchGetItem': {
        const tables = Object.entries((input as BatchGetItemInput).RequestItems ?? {})
        const found = tables.map(([table, { Keys = [] }]) => [table, Keys.map((key) => this.get(key)).filter(Boolean)])
        return { Responses: Object.fromEntries(found) }
      }
      case 'Query':
        return this.query(input as QueryInput)
      case 'PutItem':
      case 'DeleteItem':
      case 'UpdateItem':
        if (!this.allows(input)) throw dynamoError('ConditionalCheckFailedException')
        return { Attributes: this.write(input) }
      case 'BatchWriteItem':
        for (const request of Object.values((input as BatchWriteItemInput).RequestItems ?? {}).flat()) {
          this.write(request.PutRequest ?? request.DeleteRequest ?? {})
        }
        return {}
      case 'TransactWriteItems':
        return this.transact(input as TransactWriteItemsInput)
      default:
        throw new Error(`the stand-in for DynamoDB does not know ${operation}; teach it`)
    }
  }

  get({ pk, sk }: Attributes = {}): Attributes | undefined {
    return this.partitions.get(pk?.S)?.get(sk?.S)
  }

  private allows(write: Write): boolean {
    return !write.ConditionExpression || holds(write.ConditionExpression, this.get(write.Item ?? write.Key), write)
  }

  private write(write: Write): Attributes | undefined {
    const key = write.Item ?? write.Key ?? {}
    const before = this.get(key)
    const after = write.UpdateExpression ? updated(before ?? key, write) : write.Item
    const partition = this.partitions.get(key.pk?.S) ?? new Map()
    this.partitions.set(key.pk?.S, partition)
    if (after) partition.set(key.sk?.S, after)
    else partition.delete(key.sk?.S)
    if (!before !== !after) this.orders.delete(key.pk?.S)
    if (before) this.due.delete(before)
    if (after?.due) this.due.add(after)
    return after
  }

  private transact({ TransactItems = [], ClientRequestToken }: TransactWriteItemsInput): object {
    if (ClientRequestToken && this.succeeded.has(ClientRequestToken)) return {}
    const parts = TransactItems.map((item): Write => Object.values(item)[0])
    const CancellationReasons = parts.map((part) => ({ Code: this.allows(part) ? 'None' : 'ConditionalCheckFailed' }))
    if (CancellationReasons.some(({ Code }) => Code !== 'None')) {
      throw dynamoError('TransactionCanceledException', { CancellationReasons })
    }
    for (const [at, part] of parts.entries()) if (!TransactItems[at]?.ConditionCheck) this.write(part)
    this.succeeded.add(ClientRequestToken)
    return {}
  }

  private query(input: QueryInput): object {
    const { IndexName, ExclusiveStartKey: start, KeyConditionExpression = '', ScanIndexForward = true } = input
    const pk = input.ExpressionAttributeValues?.[':pk']?.S
    const placeOf = (item: Attributes): Buffer => (IndexName ? indexPlace(item) : sortPlace(item.sk?.S))
    const ascending = IndexName
      ? [...this.due].map((item) => ({ place: placeOf(item), item: () => item })).sort(byPlace)
      : this.inOrder(pk)
    const entries = ScanIndexForward ? ascending : ascending.toReversed()
    const from = start && placeOf(start)
    const isPast = (place: Buffer): boolean => !from || place.compare(from) === (ScanIndexForward ? 1 : -1)

    const Items = []
    let bytes = 0
    for (let at = firstThat(entries, ({ place }) => isPast(place)); at < entries.length; at++) {
      const item = entries[at]?.item()
      if (!item || !holds(KeyConditionExpression, item, input)) continue
      bytes += item.data?.S?.length ?? 0
      if (Items.push(item) === input.Limit || bytes > PAGE_BYTES) return { Items, LastEvaluatedKey: item }
    }
    return { Items }
  }

  private inOrder(pk: string | undefined): Entry[] {
    const partition = this.partitions.get(pk) ?? new Map()
    const entries =
      this.orders.get(pk) ??
      [...partition.keys()].map((sk) => ({ place: sortPlace(sk), item: () => partition.get(sk) })).sort(byPlace)
    this.orders.set(pk, entries)
    return entries
  }
}

interface Entry {
  place: Buffer
  item(): Attributes | undefined
}

/** DynamoDB sorts by UTF-8 bytes. */
const sortPlace = (sk: string | undefined): Buffer => Buffer.from(`${sk}`)
const indexPlace = ({ pk, sk, dueAt }: Attributes): Buffer =>
  Buffer.from(`${dueAt?.N?.padStart(16, '0')}${pk?.S}\n${sk?.S}`)
const byPlace = (a: Entry, b: Entry): number => a.place.compare(b.place)

/** Finds by halving the first entry that passes a test which all later ones pass too. */
function firstThat(entries: Entry[], passes: (entry: Entry) => boolean): number {
  let [low, high] = [0, entries.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (passes(entries[middle] as Entry)) high = middle
    else low = middle + 1
  }
  return low
}
