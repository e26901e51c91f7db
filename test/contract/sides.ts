import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import {
  DescribeCertificateCommand,
  IoTClient,
  ListAttachedPoliciesCommand,
  ListPrincipalThingsCommand,
} from '@aws-sdk/client-iot'
import { DeleteMessageCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs'
import mqtt from 'mqtt'
import { openPlatform } from '../../infra/local/platform.ts'
import { smtpMail } from '../../infra/local/smtp.ts'
import { s3Blobs } from '../../shared/platform/aws/blobs.ts'
import { iotBroker } from '../../shared/platform/aws/broker.ts'
import { iotIdentities } from '../../shared/platform/aws/identities.ts'
import { sesMail } from '../../shared/platform/aws/mail.ts'
import { sqsQueue } from '../../shared/platform/aws/queue.ts'
import { ignoring } from '../../shared/platform/aws/sdk.ts'
import { DynamoStore } from '../../shared/platform/aws/table.ts'
import { doorbellTopic } from '../../shared/platform/layout.ts'
import { Table } from '../../shared/platform/table.ts'
import { awsError, startFront } from '../support/aws/front.ts'
import { clientConfig, IOT_ARN, startMoto } from '../support/aws/moto.ts'
import { provision } from '../support/aws/provision.ts'
import { CONTEXTS, synthesized } from '../support/aws/template.ts'
import { startSmtp } from '../support/smtp.ts'

/*
 * A side is the ports, and the means to see what they did:
 *   clock.ahead                      moves the table's and the signed URLs' clock
 *   received()                       the messages that the queue has delivered so far
 *   mailed()                         the mails that the service has taken, as { from, to, subject, text, headers }
 *   refuseMail(on)                   has that service refuse, or take, what follows
 *   mayConnect(thing, certificate)   whether the broker would let that certificate in as that thing
 *   listen(thing, certificate)       { rings(), close() } for that thing's doorbell
 */

const MAIL_FROM = CONTEXTS.Mailing.mailFrom

export async function embeddedSide() {
  const dataDir = await mkdtemp(join(tmpdir(), 'mother-contract-'))
  const clock = { ahead: 0, now: () => Date.now() + clock.ahead }
  const platform = await openPlatform({ dataDir, now: clock.now })
  const smtp = await startSmtp({ login: { user: 'mother', pass: 'smtp-secret' } })
  const messages = []
  platform.queue.consume(async (message) => messages.push(message))

  async function connect(thing: string, { pem, key }) {
    const { ports, ca } = await platform.broker.endpoint()
    const options = { clientId: thing, cert: pem, key, ca, reconnectPeriod: 0 }
    return mqtt.connectAsync(`mqtts://127.0.0.1:${ports[0].port}`, options, false)
  }

  return {
    ...platform,
    clock,
    prefix: 'mother',
    mail: smtpMail(smtp.server, MAIL_FROM),
    mailed: () =>
      smtp.inbox.map(({ parsed: { subject, text, headerLines }, from, to }) => {
        const headers = Object.fromEntries(headerLines.map(({ line }) => line.split(/: (.*)/s)))
        return { from, to, subject, text, headers }
      }),
    refuseMail: (on) => Object.assign(smtp.refusals, { 'ada@example.com': on ? '451 4.3.0 not now' : undefined }),
    received: async () => messages,
    mayConnect: (thing, certificate) =>
      connect(thing, certificate).then(
        (client) => client.endAsync().then(() => true),
        () => false,
      ),
    async listen(thing, certificate) {
      const client = await connect(thing, certificate)
      let rings = 0
      client.on('message', () => rings++)
      await client.subscribeAsync(doorbellTopic(thing), { qos: 1 })
      return { rings: () => rings, close: () => client.endAsync(true) }
    },
    async close() {
      await Promise.all([platform.close(), smtp.stop()])
      await rm(dataDir, { recursive: true })
    },
  }
}

/** moto has no broker, so this side reads the registry and the recorded calls where the other connects. */
export async function awsSide() {
  const [stack, moto] = await Promise.all([synthesized('Mailing'), startMoto()])
  const { known, table, bucket, queueUrl: QueueUrl, policyName } = await provision(stack, moto.url)
  const front = await startFront(moto.url)
  const clock = { ahead: 0, now: () => Date.now() + clock.ahead }
  front.now = clock.now
  const config = clientConfig(front.url)
  const sqs = new SQSClient(clientConfig(moto.url))
  const iot = new IoTClient(clientConfig(moto.url))
  const messages = []

  return {
    stack,
    known,
    front,
    iot,
    clock,
    url: front.url,
    prefix: stack.one('AWS::Lambda::Function', 'Worker').Properties.Environment.Variables.MOTHER_THING_PREFIX,
    table: new Table(new DynamoStore(new DynamoDBClient(config), table), clock.now),
    blobs: s3Blobs(bucket, config),
    queue: sqsQueue(QueueUrl, config),
    broker: iotBroker('example-ats.iot.invalid', config),
    identities: iotIdentities({ arn: IOT_ARN, policyName }, config),
    mail: sesMail({ from: MAIL_FROM, configurationSet: known[stack.one('AWS::SES::ConfigurationSet').id] }, config),
    mailed: () =>
      front.mails.map(({ FromEmailAddress, Destination, Content: { Simple } }) => ({
        from: /<(.*)>/.exec(FromEmailAddress)[1],
        to: Destination.ToAddresses,
        subject: Simple.Subject.Data,
        text: Simple.Body.Text.Data,
        headers: Object.fromEntries(Simple.Headers.map(({ Name, Value }) => [Name, Value])),
      })),
    refuseMail(on) {
      front.intercept = () => (on ? awsError(400, 'MessageRejected', 'Email address is not verified.') : undefined)
    },
    async received() {
      const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }))
      for (const { Body, ReceiptHandle } of Messages) {
        messages.push(JSON.parse(Body))
        await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }))
      }
      return messages
    },
    async mayConnect(thing, { id }) {
      const found = await iot
        .send(new DescribeCertificateCommand({ certificateId: id }))
        .catch(ignoring('ResourceNotFoundException'))
      if (found?.certificateDescription.status !== 'ACTIVE') return false
      const principal = found.certificateDescription.certificateArn
      const { things } = await iot.send(new ListPrincipalThingsCommand({ principal }))
      const { policies } = await iot.send(new ListAttachedPoliciesCommand({ target: principal }))
      return things.includes(thing) && policies.some((policy) => policy.policyName === policyName)
    },
    async listen(thing) {
      const topic = `${IOT_ARN}:topic/${doorbellTopic(thing)}`
      const rings = () => front.calls.filter(({ needs }) => needs[0].resource === topic).length
      return { rings, close: async () => {} }
    },
    async close() {
      front.stop()
      await moto.stop()
    },
  }
}
