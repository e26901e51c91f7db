import { setTimeout as sleep } from 'node:timers/promises'
import {
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  type TransactionCanceledException,
  TransactWriteItemsCommand,
  UpdateItemCommand,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb'
import { chunks, inParallel } from '../../batches.ts'
import { randomId } from '../../hash.ts'
import { AGAIN, despiteContention } from '../contention.ts'
import { type ItemKey, keyOf, type Row, TABLE_SCHEMA } from '../items.ts'
import type { Add, Change, Delete, Put, Query, RowPage, TableStore } from '../table-store.ts'
import {
  type Attributes,
  actionOf,
  conditionOf,
  fromAttributes,
  keyAttributes,
  toAttributes,
  updateOf,
} from './attributes.ts'
import { AnswerLost, neverResent, wasResent } from './resending.ts'

const REFUSED = 'ConditionalCheckFailedException'
/** A plain write met a transaction on the same item, and did nothing. The SDK does not try it again. */
const CONFLICT = 'TransactionConflictException'
/** The reasons for cancelling a transaction that may be gone at the next try. The SDK tries none of them again. */
const PASSING_REASONS = ['TransactionConflict', 'ThrottlingError', 'ProvisionedThroughputExceeded']

/** A key takes 3,000 read units a second. One caller's bulk read leaves two thirds of them to everyone else. */
const BULK_UNITS_A_SECOND = 1000
const PAGE_UNITS = 256

const named = (error: unknown, name: string): boolean => error instanceof Error && error.name === name

/** The only code that speaks to DynamoDB. */
export class DynamoStore implements TableStore {
  constructor(
    private readonly client: Pick<DynamoDBClient, 'send'>,
    private readonly name: string,
  ) {}

  async get(keys: ItemKey[]): Promise<Row[]> {
    // A batch of one costs twice the CPU of a plain read.
    if (keys[0] && keys.length === 1) {
      const { Item } = await this.client.send(
        new GetItemCommand({ TableName: this.name, Key: keyAttributes(keys[0]), ConsistentRead: true }),
      )
      return Item ? [fromAttributes(Item)] : []
    }
    const rows: Row[] = []
    const partitions = keys.length > BULK_UNITS_A_SECOND ? new Set(keys.map(({ pk }) => pk)).size : 1
    let next = 0
    for (const round of chunks(keys, partitions * BULK_UNITS_A_SECOND)) {
      await until(next)
      next = performance.now() + 1000
      await this.getBatches(round, rows)
    }
    return rows
  }

  private getBatches(keys: ItemKey[], rows: Row[]): Promise<void> {
    return inBatches(keys.map(keyAttributes), 100, async (Keys) => {
      const reply = await this.client.send(
        new BatchGetItemCommand({ RequestItems: { [this.name]: { Keys, ConsistentRead: true } } }),
      )
      rows.push(...(reply.Responses?.[this.name] ?? []).map(fromAttributes))
      return reply.UnprocessedKeys?.[this.name]?.Keys
    })
  }

  async query(pk: string, { prefix, after, descending, limit }: Query): Promise<RowPage> {
    const began = performance.now()
    const { Items = [], LastEvaluatedKey } = await this.client.send(
      new QueryCommand({
        TableName: this.name,
        ConsistentRead: true,
        KeyConditionExpression: prefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
        ExpressionAttributeValues: toAttributes({ ':pk': pk, ':prefix': prefix || undefined }),
        ExclusiveStartKey: after ? keyAttributes({ pk, sk: after }) : undefined,
        ScanIndexForward: !descending,
        Limit: limit,
      }),
    )
    const endedBySize = LastEvaluatedKey && Items.length > PAGE_UNITS && Items.length !== limit
    if (endedBySize) await until(began + (1000 * PAGE_UNITS) / BULK_UNITS_A_SECOND)
    return { rows: Items.map(fromAttributes), next: LastEvaluatedKey?.sk?.S }
  }

  async *due(shard: number, now: number): AsyncGenerator<ItemKey[]> {
    let start: Attributes | undefined
    do {
      const reply = await this.client.send(
        new QueryCommand({
          TableName: this.name,
          IndexName: TABLE_SCHEMA.dueIndex.name,
          KeyConditionExpression: 'due = :shard AND dueAt <= :now',
          ExpressionAttributeValues: toAttributes({ ':shard': `${shard}`, ':now': now }),
          ExclusiveStartKey: start,
          Limit: 100,
        }),
      )
      if (reply.Items?.length) yield reply.Items.map(fromAttributes).map(keyOf)
      start = reply.LastEvaluatedKey
    } while (start)
  }

  async lease(key: ItemKey, now: number, until: number): Promise<boolean> {
    const input = {
      TableName: this.name,
      Key: keyAttributes(key),
      UpdateExpression: 'SET dueAt = :until',
      ConditionExpression: 'dueAt <= :now',
      ExpressionAttributeValues: toAttributes({ ':until': until, ':now': now }),
    }
    return (await conditionally(() => this.client.send(new UpdateItemCommand(input)))).reply !== undefined
  }

  async write(change: Put | Delete): Promise<boolean> {
    const common = { TableName: this.name, ...(change.condition && conditionOf(change.condition)) }
    const { reply, resent } = await conditionally(() =>
      change.type === 'put'
        ? this.client.send(new PutItemCommand({ ...common, Item: toAttributes(change.row) }))
        : this.client.send(new DeleteItemCommand({ ...common, Key: keyAttributes(change.row) })),
    )
    if (reply) return true
    // The write that won may be this call's own first try, whose answer was lost.
    return resent && change.type === 'put' && (await this.get([change.row]))[0]?.rev === change.row.rev
  }

  writeMany(changes: (Put | Delete)[]): Promise<void> {
    const requests = changes.map(
      ({ type, row }): WriteRequest =>
        type === 'put' ? { PutRequest: { Item: toAttributes(row) } } : { DeleteRequest: { Key: keyAttributes(row) } },
    )
    return inBatches(requests, 25, async (batch) => {
      const command = new BatchWriteItemCommand({ RequestItems: { [this.name]: batch } })
      const { reply } = await conditionally(() => this.client.send(command))
      return reply?.UnprocessedItems?.[this.name]
    })
  }

  /**
   * An update that is sent again after a lost answer counts twice, so a lasting counter goes through a transaction,
   * which has a token. A counter that expires is a rate, and is added to too often for that: transactions cost double
   * and conflict. Its update is never sent again, so a lost answer may leave that one use uncounted.
   */
  async add(change: Add): Promise<number | undefined> {
    const count = async (): Promise<number> => (await this.get([change.row]))[0]?.n ?? 0
    if (change.ttl === undefined) return (await this.commit([change])).length === 0 ? count() : undefined

    const input = { ...updateOf(this.name, change), ReturnValues: 'ALL_NEW' as const }
    try {
      const { reply } = await conditionally(() => this.client.send(neverResent(new UpdateItemCommand(input))))
      return reply && Number(reply.Attributes?.n?.N)
    } catch (error) {
      if (!(error instanceof AnswerLost)) throw error
      const counted = await count()
      return change.limit !== undefined && counted + change.amount > change.limit ? undefined : counted
    }
  }

  commit(changes: Change[]): Promise<number[]> {
    const TransactItems = changes.map((change) => actionOf(this.name, change))
    // For ten minutes DynamoDB answers a repeat of a token that has succeeded with success, and does nothing.
    let ClientRequestToken = randomId(32)
    let resent = false
    return despiteContention<number[]>(async () => {
      try {
        await this.client.send(new TransactWriteItemsCommand({ TransactItems, ClientRequestToken }))
        return []
      } catch (error) {
        resent ||= wasResent(error)
        if (named(error, 'TransactionInProgressException')) return AGAIN
        if (!named(error, 'TransactionCanceledException')) throw error
        const reasons = ((error as TransactionCanceledException).CancellationReasons ?? []).map(({ Code = '' }) => Code)
        const refused = reasons.flatMap((reason, at) => (reason === 'ConditionalCheckFailed' ? [at] : []))
        if (refused.length > 0) return refused
        if (!reasons.some((reason) => PASSING_REASONS.includes(reason))) throw error
        // A cancelled try did nothing. But an earlier copy may still be on its way, and only its own token stops it.
        if (!resent) ClientRequestToken = randomId(32)
        return AGAIN
      }
    })
  }
}

async function until(time: number): Promise<void> {
  if (time > performance.now()) await sleep(time - performance.now())
}

/** Sends a plain write until no transaction is in its way. Gives no reply if its condition does not hold. */
function conditionally<T>(send: () => Promise<T>): Promise<{ reply?: T; resent: boolean }> {
  let resent = false
  return despiteContention<{ reply?: T; resent: boolean }>(async () => {
    try {
      return { reply: await send(), resent }
    } catch (error) {
      resent ||= wasResent(error)
      if (named(error, CONFLICT)) return AGAIN
      if (named(error, REFUSED)) return { resent }
      throw error
    }
  })
}

/** A batch call can succeed and still leave part of its work undone, which `send` gives back. */
async function inBatches<T>(work: T[], size: number, send: (batch: T[]) => Promise<T[] | undefined>): Promise<void> {
  await inParallel(chunks(work, size), (batch) => {
    let left = batch
    return despiteContention(async () => {
      left = (await send(left)) ?? []
      return left.length > 0 ? AGAIN : undefined
    })
  })
}
