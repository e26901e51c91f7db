import { setTimeout as sleep } from 'node:timers/promises'
import {
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  UpdateItemCommand,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb'
import { chunks, inParallel } from '../batches.ts'
import { MotherError } from '../errors.ts'
import { randomId } from '../hash.ts'
import {
  type Attributes,
  decodeItem,
  decodeKey,
  encodeItem,
  encodeKey,
  ITEM_FORMAT,
  type Item,
  type ItemKey,
  TABLE_SCHEMA,
} from './items.ts'
import { mergePages, type RawPage } from './merge-pages.ts'

/** A partition's key, or what `shardsOf` gives. */
type Partitions = string | readonly string[]

export interface Range {
  prefix?: string | undefined
  /** Start past this sort key, in the direction of travel. */
  after?: string | undefined
  descending?: boolean
}

export interface Page<T> {
  items: T[]
  /** Pass as `after` for the next page. A page may be short, or empty, and still not be the last. */
  next?: string | undefined
}

interface Condition {
  ConditionExpression: string
  ExpressionAttributeNames?: Record<string, string>
  ExpressionAttributeValues: Attributes
}

const MAX_ATTEMPTS = 30

/** The only code that speaks to DynamoDB. Reads are strongly consistent, and expired items read as absent. */
export class Table {
  constructor(
    private readonly client: DynamoDBClient,
    private readonly name: string,
    private readonly now: () => number = Date.now,
  ) {}

  async get<T extends Item>(key: ItemKey): Promise<T | undefined> {
    const { Item } = await this.client.send(
      new GetItemCommand({ TableName: this.name, Key: encodeKey(key), ConsistentRead: true }),
    )
    return Item && this.live<T>([Item])[0]
  }

  /** Answers in the order asked. */
  async getMany<T extends Item>(keys: ItemKey[]): Promise<(T | undefined)[]> {
    // A batch of one costs twice the CPU of a plain read.
    if (keys.length === 1) return Promise.all(keys.map((key) => this.get<T>(key)))
    const found = new Map<string, T>()
    const distinct = [...new Map(keys.map((key) => [flat(key), key])).values()]
    await inParallel(chunks(distinct, 100), (chunk) =>
      untilProcessed(chunk.map(encodeKey), async (Keys) => {
        const reply = await this.client.send(
          new BatchGetItemCommand({ RequestItems: { [this.name]: { Keys, ConsistentRead: true } } }),
        )
        for (const item of this.live<T>(reply.Responses?.[this.name])) found.set(flat(item), item)
        return reply.UnprocessedKeys?.[this.name]?.Keys
      }),
    )
    return keys.map((key) => found.get(flat(key)))
  }

  /** Of one partition, or of several shards as one. */
  async page<T extends Item>(pk: Partitions, range: Range & { limit?: number | undefined } = {}): Promise<Page<T>> {
    const { prefix, after, descending, limit } = range
    if (after && prefix && !after.startsWith(prefix)) {
      throw new MotherError(400, 'bad_cursor', 'this cursor belongs to another list; start again without it')
    }
    const read = async (pk: string, after: string | undefined, limit: number | undefined): Promise<RawPage> => {
      const reply = await this.client.send(
        new QueryCommand({
          TableName: this.name,
          ConsistentRead: true,
          KeyConditionExpression: prefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
          ExpressionAttributeValues: { ':pk': { S: pk }, ...(prefix ? { ':prefix': { S: prefix } } : {}) },
          ExclusiveStartKey: after ? encodeKey({ pk, sk: after }) : undefined,
          ScanIndexForward: !descending,
          Limit: limit,
        }),
      )
      return { items: reply.Items ?? [], next: reply.LastEvaluatedKey?.sk?.S }
    }
    const { items, next } = await (typeof pk === 'string' ? read(pk, after, limit) : mergePages(pk, range, read))
    return { items: this.live<T>(items), next }
  }

  /** Keys alone, expired items included, for deleting a partition. */
  async keys(pk: string, limit: number): Promise<ItemKey[]> {
    const reply = await this.client.send(
      new QueryCommand({
        TableName: this.name,
        ConsistentRead: true,
        KeyConditionExpression: 'pk = :pk',
        ExpressionAttributeValues: { ':pk': { S: pk } },
        ProjectionExpression: 'pk, sk',
        Limit: limit,
      }),
    )
    return (reply.Items ?? []).map(decodeKey)
  }

  /** Every item in the range. For ranges that a stated limit keeps small; page the others. */
  async all<T extends Item>(pk: Partitions, range: Range = {}): Promise<T[]> {
    if (typeof pk !== 'string') {
      const items = (await inParallel(pk, (shard) => this.all<T>(shard, range))).flat()
      return items.sort((a, b) => (a.sk < b.sk !== !!range.descending ? -1 : 1))
    }
    const pages: T[][] = []
    let after = range.after
    do {
      const page: Page<T> = await this.page<T>(pk, { ...range, after })
      pages.push(page.items)
      after = page.next
    } while (after)
    return pages.flat()
  }

  /** Keys that the index believes are due, oldest first. The index lags: read the item before acting. */
  async *dueKeys(shard: number): AsyncGenerator<ItemKey[]> {
    let start: Attributes | undefined
    const now = this.now()
    do {
      const reply = await this.client.send(
        new QueryCommand({
          TableName: this.name,
          IndexName: TABLE_SCHEMA.dueIndex.name,
          KeyConditionExpression: 'due = :shard AND dueAt <= :now',
          ExpressionAttributeValues: { ':shard': { S: `${shard}` }, ':now': { N: `${now}` } },
          ExclusiveStartKey: start,
          Limit: 100,
        }),
      )
      if (reply.Items?.length) yield reply.Items.map(decodeKey)
      start = reply.LastEvaluatedKey
    } while (start)
  }

  /** Hides a due item from `dueKeys` until then, or until it is next written. False if it is no longer due. */
  lease(key: ItemKey, until: number): Promise<boolean> {
    const command = new UpdateItemCommand({
      TableName: this.name,
      Key: encodeKey(key),
      UpdateExpression: 'SET dueAt = :until',
      ConditionExpression: 'dueAt <= :now',
      ExpressionAttributeValues: { ':until': { N: `${until}` }, ':now': { N: `${this.now()}` } },
    })
    return this.client.send(command).then(() => true, refused)
  }

  async put<T extends Item>(item: T): Promise<T> {
    const stored = { ...item, rev: randomId() }
    await this.client.send(new PutItemCommand({ TableName: this.name, Item: encodeItem(stored) }))
    return stored
  }

  /** Not atomic. Keys must be distinct. */
  async putMany<T extends Item>(items: T[]): Promise<void> {
    await this.writeMany(items.map((item) => ({ PutRequest: { Item: encodeItem({ ...item, rev: randomId() }) } })))
  }

  async delete(key: ItemKey): Promise<void> {
    await this.client.send(new DeleteItemCommand({ TableName: this.name, Key: encodeKey(key) }))
  }

  deleteMany(keys: ItemKey[]): Promise<void> {
    return this.writeMany(keys.map((key) => ({ DeleteRequest: { Key: encodeKey(key) } })))
  }

  /** Writes the item unless one is there. Gives what was stored, or nothing if another writer won. */
  create<T extends Item>(item: T): Promise<T | undefined> {
    return this.putIf(item, {
      ConditionExpression: 'attribute_not_exists(pk) OR #ttl <= :now',
      ExpressionAttributeNames: { '#ttl': TABLE_SCHEMA.ttl },
      ExpressionAttributeValues: { ':now': { N: `${Math.floor(this.now() / 1000)}` } },
    })
  }

  /** Writes a changed copy of an item that was read, unless it has been written since. */
  replace<T extends Item>(item: T): Promise<T | undefined> {
    return this.putIf(item, unchanged(item))
  }

  /** Deletes an item that was read, unless it has been written since. */
  async remove(item: Item): Promise<boolean> {
    const command = new DeleteItemCommand({ TableName: this.name, Key: encodeKey(item), ...unchanged(item) })
    return this.client.send(command).then(() => true, refused)
  }

  /**
   * Reads, changes and writes an item, again if another writer got in between; so `change` must do nothing else.
   * It returns the new item, `null` to delete, or `undefined` to write nothing. Gives the item as it then stands.
   *
   * @example await table.mutate<Token>(key, (token) => token && { ...token, revoked: true })
   */
  async mutate<T extends Item>(
    key: ItemKey,
    change: (item: T | undefined) => T | null | undefined,
  ): Promise<T | undefined> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const before = await this.get<T>(key)
      const after = change(before)
      if (after === undefined || after === before) return before
      if (after === null) {
        if (!before || (await this.remove(before))) return undefined
      } else {
        const stored = await (before ? this.replace<T>({ ...after, rev: before.rev }) : this.create(after))
        if (stored) return stored
      }
      await backOff(attempt)
    }
    throw busy()
  }

  /** Adds to a counter, unless that would take it past `limit`. Gives the new count. Adding 0 reads it. */
  async add(
    key: ItemKey,
    amount: number,
    options: { limit?: number; expiresAt?: number } = {},
  ): Promise<number | undefined> {
    const { limit, expiresAt } = options
    if (limit !== undefined && amount > limit) return undefined
    const command = new UpdateItemCommand({
      TableName: this.name,
      Key: encodeKey(key),
      UpdateExpression: `ADD n :amount SET v = :format${expiresAt ? ', #ttl = :ttl' : ''}`,
      ConditionExpression: limit === undefined ? undefined : 'attribute_not_exists(n) OR n <= :room',
      ExpressionAttributeNames: expiresAt ? { '#ttl': TABLE_SCHEMA.ttl } : undefined,
      ExpressionAttributeValues: {
        ':amount': { N: `${amount}` },
        ':format': { N: `${ITEM_FORMAT}` },
        ...(expiresAt ? { ':ttl': { N: `${Math.ceil(expiresAt / 1000)}` } } : {}),
        ...(limit === undefined ? {} : { ':room': { N: `${limit - amount}` } }),
      },
      ReturnValues: 'ALL_NEW',
    })
    const reply = await this.client.send(command).catch(refused)
    return reply ? Number(reply.Attributes?.n?.N) : undefined
  }

  private async putIf<T extends Item>(item: T, condition: Condition): Promise<T | undefined> {
    const stored = { ...item, rev: randomId() }
    try {
      await this.client.send(new PutItemCommand({ TableName: this.name, Item: encodeItem(stored), ...condition }))
      return stored
    } catch (error) {
      refused(error)
      // When the SDK retried, the write that beat us may be our own first try.
      const retried = ((error as { $metadata?: { attempts?: number } }).$metadata?.attempts ?? 1) > 1
      return retried && (await this.get(item))?.rev === stored.rev ? stored : undefined
    }
  }

  private async writeMany(requests: WriteRequest[]): Promise<void> {
    await inParallel(chunks(requests, 25), (chunk) =>
      untilProcessed(chunk, async (batch) => {
        const reply = await this.client.send(new BatchWriteItemCommand({ RequestItems: { [this.name]: batch } }))
        return reply.UnprocessedItems?.[this.name]
      }),
    )
  }

  /** Goes by the `ttl` attribute, as `create` does, so that the two never disagree. */
  private live<T extends Item>(items: Attributes[] = []): T[] {
    const now = this.now() / 1000
    return items.filter(({ ttl }) => !ttl || Number(ttl.N) > now).map((item) => decodeItem<T>(item))
  }
}

const flat = ({ pk, sk }: ItemKey): string => `${pk}\n${sk}`

function unchanged({ rev = '' }: Item): Condition {
  return { ConditionExpression: 'rev = :rev', ExpressionAttributeValues: { ':rev': { S: rev } } }
}

function refused(error: unknown): false {
  if (error instanceof Error && error.name === 'ConditionalCheckFailedException') return false
  throw error
}

function backOff(attempt: number): Promise<void> {
  return sleep(Math.random() * Math.min(2 ** attempt * 2, 250))
}

function busy(): MotherError {
  return new MotherError(503, 'table_busy', 'the table is too busy to finish this request; try again', {
    retryAfter: 1,
  })
}

/** A batch call can succeed and still leave part of its work undone. */
async function untilProcessed<T>(work: T[], send: (work: T[]) => Promise<T[] | undefined>): Promise<void> {
  let left: T[] | undefined = work
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    left = await send(left)
    if (!left?.length) return
    await backOff(attempt)
  }
  throw busy()
}
