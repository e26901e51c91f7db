import { Stack } from 'aws-cdk-lib'
import { PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam'
import type { IKey } from 'aws-cdk-lib/aws-kms'
import { TABLE_SCHEMA } from '../../shared/platform/items.ts'
import { doorbellTopic } from '../../shared/platform/layout.ts'
import { namedSender } from '../../shared/platform/mail-headers.ts'
import { except } from './exceptions.ts'
import type { Iot } from './iot.ts'
import type { Mail } from './mail.ts'
import type { Queues } from './queues.ts'
import type { ServiceFunction } from './service-function.ts'
import type { Storage } from './storage.ts'

interface Parts {
  storage: Storage
  queues: Queues
  iot: Iot
  mail: Mail | undefined
  thingPrefix: string
  encryptionKey: IKey | undefined
  api: ServiceFunction
  worker: ServiceFunction
  sweeper: ServiceFunction
  render: ServiceFunction
}

function allow(role: Role, service: string, actions: string[], ...resources: string[]): void {
  role.addToPolicy(new PolicyStatement({ actions: actions.map((action) => `${service}:${action}`), resources }))
}

/**
 * Each function gets the calls that its ports' adapters make and no others; the CDK's own grants are far wider
 * (they include Scan). `render` gets nothing.
 */
export function grantPermissions(parts: Parts): void {
  const { storage, queues, iot, mail, thingPrefix, encryptionKey, api, worker, sweeper, render } = parts
  const { tableArn } = storage.table
  const { bucketArn } = storage.bucket
  const things = `${thingPrefix}_*`

  for (const { role } of [api, worker]) {
    allow(role, 'dynamodb', ['GetItem', 'BatchGetItem', 'Query'], tableArn)
    // A transaction has no action of its own: IAM checks each of its parts.
    allow(role, 'dynamodb', ['PutItem', 'UpdateItem', 'DeleteItem', 'ConditionCheckItem', 'BatchWriteItem'], tableArn)
    allow(role, 's3', ['GetObject', 'PutObject', 'DeleteObject'], `${bucketArn}/*`)
    // Also what makes S3 answer 404, not 403, for a blob that is not there.
    allow(role, 's3', ['ListBucket'], bucketArn)
    allow(role, 'iot', ['Publish'], `${iot.arn}:topic/${doorbellTopic(things)}`)
    allow(role, 'iot', ['DeleteConnection'], `${iot.arn}:client/${things}`)
    allow(role, 'lambda', ['InvokeFunction'], render.function.functionArn)
    if (mail) allowSending(role, mail)
  }
  except(
    api.role,
    'IAM5',
    "The wildcards are this bucket's objects, topics and clients under this stack's prefix, SES's identities, and GetAccountSettings and GetAccount, which take no resource.",
  )
  except(
    worker.role,
    'IAM5',
    'As for the API; also certificates, whose ids IoT chooses, and CreateCertificateFromCsr, which takes no resource.',
  )

  allow(api.role, 'secretsmanager', ['GetSecretValue'], storage.operatorKey.secretArn)
  allow(api.role, 'lambda', ['GetAccountSettings'], '*')
  if (mail) {
    allow(api.role, 'ses', ['GetAccount'], '*')
    allow(api.role, 'ses', ['GetEmailIdentity'], `${mail.arn}:identity/*`)
  }

  const certificates = `${iot.arn}:cert/*`
  allow(worker.role, 'iot', ['CreateCertificateFromCsr'], '*')
  allow(worker.role, 'iot', ['AttachPolicy', 'UpdateCertificate', 'DeleteCertificate'], certificates)
  allow(worker.role, 'iot', ['AttachThingPrincipal', 'DetachThingPrincipal'], certificates)
  allow(worker.role, 'iot', ['CreateThing', 'ListThingPrincipals', 'DeleteThing'], `${iot.arn}:thing/${things}`)
  const consume = ['ReceiveMessage', 'DeleteMessage', 'GetQueueAttributes', 'ChangeMessageVisibility']
  allow(worker.role, 'sqs', consume, queues.work.queueArn)

  allow(sweeper.role, 'dynamodb', ['Query'], `${tableArn}/index/${TABLE_SCHEMA.dueIndex.name}`)
  allow(sweeper.role, 'dynamodb', ['GetItem', 'PutItem', 'UpdateItem'], tableArn)

  for (const { role } of [api, worker, sweeper]) {
    allow(role, 'sqs', ['SendMessage'], queues.work.queueArn)
    if (encryptionKey) allowKey(role, encryptionKey)
  }
}

/** The sender may be verified as a domain, and in the sandbox IAM checks each recipient's identity too. */
function allowSending(role: Role, { arn, from, configurationSet }: Mail): void {
  role.addToPolicy(
    new PolicyStatement({
      actions: ['ses:SendEmail'],
      resources: [`${arn}:identity/*`, `${arn}:configuration-set/${configurationSet}`],
      // Both forms are allowed, so that it does not matter whether SES takes the display name off first.
      conditions: { StringEquals: { 'ses:FromAddress': [from, namedSender(from)] } },
    }),
  )
}

/** Only through the services that hold Mother's data, never directly. */
function allowKey(role: Role, key: IKey): void {
  const { region } = Stack.of(role)
  const services = ['dynamodb', 's3', 'sqs', 'secretsmanager'].map((service) => `${service}.${region}.amazonaws.com`)
  role.addToPolicy(
    new PolicyStatement({
      actions: ['kms:Decrypt', 'kms:GenerateDataKey'],
      resources: [key.keyArn],
      conditions: { StringEquals: { 'kms:ViaService': services } },
    }),
  )
}
