import { setTimeout as sleep } from 'node:timers/promises'
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { TABLE_SCHEMA } from '../../shared/platform/items.ts'
import { tenantOf } from '../../shared/platform/layout.ts'
import { openDynalite } from './dynalite-store.ts'
import { Turns } from './turns.ts'
import type { WriteGuard } from './write-guard.ts'

export const TABLE_NAME = 'mother'

export interface Database {
  client: DynamoDBClient
  close(): Promise<void>
}

interface SdkRequest {
  headers: Record<string, string>
  body: string | Uint8Array
}

interface SdkResponse {
  statusCode: number
  headers: Record<string, string>
  body: Uint8Array
}

const PARTITION_KEY = /":?pk":\{"S":"([^"]+)/

/** The steps that get a request across a network to AWS. Together they cost more than most reads. */
const NETWORK_MIDDLEWARE = [
  'contentLengthMiddleware',
  'getUserAgentMiddleware',
  'hostHeaderMiddleware',
  'recursionDetectionMiddleware',
  'retryMiddleware',
  'httpSigningMiddleware',
]

/** dynalite on disk, behind DynamoDB's own client. */
export async function openDatabase(path: string, guard?: WriteGuard): Promise<Database> {
  const store = await openDynalite(path, guard)
  const utf8 = new TextDecoder()
  const turns = new Turns()

  async function handle({ headers, body }: SdkRequest): Promise<{ response: SdkResponse }> {
    const operation = headers['x-amz-target']?.split('.')[1] ?? ''
    const text = typeof body === 'string' ? body : utf8.decode(body)
    const tenant = tenantOf({ pk: PARTITION_KEY.exec(text)?.[1] ?? '', sk: '' })
    if (tenant) await turns.wait(tenant)
    const answer = await store.answer(operation, JSON.parse(text))
    const json = { 'content-type': 'application/x-amz-json-1.0' }
    return { response: { ...answer, headers: json, body: Buffer.from(JSON.stringify(answer.body)) } }
  }

  // The SDK warns about Node 20 once a process; our lock file pins releases that support it.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'
  const client = new DynamoDBClient({
    // Each is stated so that nothing in the user's own AWS configuration applies.
    region: 'local',
    endpoint: 'http://127.0.0.1',
    credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
    defaultsMode: 'standard',
    retryMode: 'standard',
    maxAttempts: 1,
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    accountIdEndpointMode: 'disabled',
    requestHandler: { handle },
    cacheMiddleware: true,
  })
  const { middlewareStack } = client
  for (const name of NETWORK_MIDDLEWARE) middlewareStack.remove(name)
  // The cache would silently leave out whatever is added later, to count calls or to inject faults.
  middlewareStack.add = new Proxy(middlewareStack.add, {
    apply(add, self, args) {
      client.config.cacheMiddleware = false
      return Reflect.apply(add, self, args)
    },
  })

  await createTable(client)
  return { client, close: store.close }
}

async function createTable(client: DynamoDBClient): Promise<void> {
  const { partitionKey, sortKey, dueIndex } = TABLE_SCHEMA
  const keySchema = (keys: { partitionKey: string; sortKey: string }) => [
    { AttributeName: keys.partitionKey, KeyType: 'HASH' as const },
    { AttributeName: keys.sortKey, KeyType: 'RANGE' as const },
  ]
  const create = new CreateTableCommand({
    TableName: TABLE_NAME,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: [
      { AttributeName: partitionKey, AttributeType: 'S' },
      { AttributeName: sortKey, AttributeType: 'S' },
      { AttributeName: dueIndex.partitionKey, AttributeType: 'S' },
      { AttributeName: dueIndex.sortKey, AttributeType: 'N' },
    ],
    KeySchema: keySchema(TABLE_SCHEMA),
    GlobalSecondaryIndexes: [
      { IndexName: dueIndex.name, KeySchema: keySchema(dueIndex), Projection: { ProjectionType: 'KEYS_ONLY' } },
    ],
  })
  await client.send(create).catch((error) => {
    if (error.name !== 'ResourceInUseException') throw error
  })
  for (let attempt = 0; attempt < 500; attempt++) {
    const { Table } = await client.send(new DescribeTableCommand({ TableName: TABLE_NAME }))
    if (Table?.TableStatus === 'ACTIVE') return
    await sleep(10)
  }
  throw new Error('the first start in this data folder was cut short; delete the folder and start again')
}
