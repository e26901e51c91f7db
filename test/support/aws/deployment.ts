import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager'
import { DeleteMessageCommand, ReceiveMessageCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs'
import { gatewayAnswer, gatewayEvent, queueEvent, timerEvent } from './events.ts'
import { awsError, serve, startFront } from './front.ts'
import { covers, grantsOf, statementsOf } from './iam.ts'
import { startIot } from './iot.ts'
import { startFunction } from './lambda.ts'
import { clientConfig, startMoto } from './moto.ts'
import { provision } from './provision.ts'
import { resolved, synthesized } from './template.ts'

export const FUNCTIONS = ['Api', 'Worker', 'Sweeper', 'Render']
const THROTTLED = Symbol('throttled')
const JSON_TYPE = { 'content-type': 'application/json' }

/**
 * The synthesized stack, as nearly as it can run without AWS: its bundles, fed the events of API Gateway, SQS and the
 * timer, calling moto. A call that the function's role does not allow is refused, and kept in `denied`.
 * `feed` is served on loopback as every distribution's advisories.
 */
export async function startDeployment(feed = Buffer.from('[]')) {
  const [{ assembly }, moto] = await Promise.all([synthesized(), startMoto()])
  // The bundles are the same whatever the options, and only the first stack's are staged.
  const stack = { ...(await synthesized('Mailing')), assembly }
  const folder = await mkdtemp(join(tmpdir(), 'mother-lambda-'))
  const closers = [() => rm(folder, { recursive: true }), moto.stop]
  async function stop() {
    for (const close of closers.splice(0).reverse()) await close()
  }

  try {
    const { known, queueUrl: QueueUrl, secretArn } = await provision(stack, moto.url)
    const sqs = new SQSClient(clientConfig(moto.url))
    const enqueue = (MessageBody) => sqs.send(new SendMessageCommand({ QueueUrl, MessageBody }))
    const iot = await startIot(folder, moto.url, (message) => enqueue(JSON.stringify(message)))
    const front = await startFront(moto.url)
    const functions = {}
    const brokersNamed = []
    const lambda = { quota: 10, throttles: false, running: 0, throttled: [] }
    /** All functions share the account's quota, which holds while `throttles` is set. */
    async function withinQuota(name, event) {
      if (lambda.throttles && lambda.running >= lambda.quota) {
        lambda.throttled.push(name)
        return THROTTLED
      }
      lambda.running++
      return functions[name].invoke(event).finally(() => lambda.running--)
    }

    const gateway = await serve(async (request) => {
      const result = await withinQuota('Api', gatewayEvent(request))
      if (result === THROTTLED) return { status: 503, headers: JSON_TYPE, body: '{"message":"Service Unavailable"}' }
      const answer = gatewayAnswer(result)
      const self = request.url.pathname === '/minion/v1/self' && JSON.parse(answer.body)
      if (!self?.broker) return answer
      brokersNamed.push(self.broker)
      return { ...answer, body: JSON.stringify({ ...self, broker: { ...self.broker, ...iot.endpoint } }) }
    })
    const osv = await serve(async () => ({ status: 200, body: feed }))
    closers.push(front.stop, iot.stop, gateway.stop, osv.stop)
    known[`${stack.one('AWS::ApiGatewayV2::Api').id}.ApiEndpoint`] = gateway.url
    known[`${stack.one('Custom::IotEndpoint').id}.endpointAddress`] = '127.0.0.1'

    const grants = Object.fromEntries(
      FUNCTIONS.map((name) => [name, grantsOf(resolved(statementsOf(stack, name), known))]),
    )
    const denied = []
    const deployment = { fault: (_need) => undefined }
    front.intercept = async ({ caller, needs }, request) => {
      const refused = needs.filter((need) => !grants[caller].some((grant) => covers(grant, need)))
      denied.push(...refused.map((need) => ({ caller, ...need })))
      if (refused.length) return awsError(403, 'AccessDeniedException')
      if (needs[0].action === 'lambda:GetAccountSettings') {
        return { status: 200, body: JSON.stringify({ AccountLimit: { UnreservedConcurrentExecutions: lambda.quota } }) }
      }
      if (needs[0].action !== 'lambda:InvokeFunction')
        return deployment.fault(needs[0]) ?? iot.intercept(needs[0], request)
      if (!request.headers['x-amz-tenant-id']) return awsError(400, 'InvalidParameterValueException')
      const result = await withinQuota('Render', JSON.parse(request.body))
      return result === THROTTLED
        ? awsError(429, 'TooManyRequestsException')
        : { status: 200, body: JSON.stringify(result) }
    }

    for (const name of FUNCTIONS) {
      functions[name] = await startFunction(name, { stack, known, folder, endpoint: front.url, advisories: osv.url })
      closers.push(functions[name].stop)
    }

    const { BatchSize, EventSourceArn, ScalingConfig } = stack.one('AWS::Lambda::EventSourceMapping').Properties
    const batches = []
    async function deliver() {
      const input = { QueueUrl, MaxNumberOfMessages: BatchSize, MessageSystemAttributeNames: ['All'] }
      const { Messages = [] } = await sqs.send(new ReceiveMessageCommand(input))
      if (!Messages.length) return
      const invoke = () => withinQuota('Worker', queueEvent(Messages, resolved(EventSourceArn, known)))
      let result = await invoke()
      // Lambda backs off, and tries a throttled batch again for as long as the queue hides it.
      while (result === THROTTLED) result = await sleep(2000).then(invoke)
      const { batchItemFailures } = result
      const failed = Messages.filter(({ MessageId }) =>
        batchItemFailures.some((item) => item.itemIdentifier === MessageId),
      )
      batches.push({ messages: Messages, failed })
      for (const { ReceiptHandle } of Messages.filter((message) => !failed.includes(message))) {
        await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }))
      }
    }
    const faults = []
    let running = true
    const every = async (pause, work) => {
      for (; running; await sleep(pause)) await work().catch((error) => faults.push(error))
    }
    const loops = [
      ...Array.from({ length: ScalingConfig.MaximumConcurrency }, () => every(500, deliver)),
      every(3000, () => withinQuota('Sweeper', timerEvent())),
    ]
    closers.push(async () => {
      running = false
      await Promise.all(loops)
    })

    const secrets = new SecretsManagerClient(clientConfig(moto.url))
    const { SecretString: operatorKey } = await secrets.send(new GetSecretValueCommand({ SecretId: secretArn }))
    return Object.assign(deployment, {
      url: gateway.url,
      motoUrl: moto.url,
      operatorKey,
      functions,
      lambda,
      grants,
      calls: front.calls,
      mails: front.mails,
      denied,
      batches,
      brokersNamed,
      enqueue,
      faults: () => [...faults, ...front.faults, ...gateway.faults],
      stop,
    })
  } catch (error) {
    await stop()
    throw error
  }
}
