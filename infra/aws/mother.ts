import { CfnOutput, Duration, Stack, Token } from 'aws-cdk-lib'
import type { HttpApi } from 'aws-cdk-lib/aws-apigatewayv2'
import type { ITable } from 'aws-cdk-lib/aws-dynamodb'
import { Rule, Schedule } from 'aws-cdk-lib/aws-events'
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets'
import { RecursiveLoop, TenancyConfig } from 'aws-cdk-lib/aws-lambda'
import { RetentionDays } from 'aws-cdk-lib/aws-logs'
import type { IBucket } from 'aws-cdk-lib/aws-s3'
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager'
import type { ITopic } from 'aws-cdk-lib/aws-sns'
import { Construct } from 'constructs'
import { sha256 } from '../../shared/hash.ts'
import { NEW_ACCOUNT_QUOTA, SMALL_WAIT_MEMORY_MB, WAIT_MEMORY_MB, workersFor } from '../../shared/stack/concurrency.ts'
import { OUTPUTS } from '../../shared/stack/outputs.ts'
import { Alarms } from './alarms.ts'
import { ApiGateway } from './api-gateway.ts'
import { Iot } from './iot.ts'
import { Mail } from './mail.ts'
import { grantPermissions } from './permissions.ts'
import type { MotherProps } from './props.ts'
import { Queues } from './queues.ts'
import { ServiceFunction } from './service-function.ts'
import { Storage } from './storage.ts'

export type { MotherDomain, MotherProps } from './props.ts'

const OSV_EXPORT = 'https://storage.googleapis.com/osv-vulnerabilities'
const SWEEP = Duration.minutes(1)
/** Twice the longest step that a task takes. */
const WORKER_TIMEOUT = Duration.minutes(2)

/**
 * A whole Mother service. Nothing in it runs, or is billed, by the hour.
 *
 * @example new Mother(stack, 'Mother', { alarmEmail: 'ops@example.com' })
 */
export class Mother extends Construct {
  readonly url: string
  readonly api: HttpApi
  readonly table: ITable
  readonly bucket: IBucket
  readonly operatorKey: ISecret
  readonly alarmTopic: ITopic

  constructor(scope: Construct, id: string, props: MotherProps = {}) {
    super(scope, id)
    const { domain, encryptionKey, logRetention = RetentionDays.ONE_MONTH, advisories = OSV_EXPORT } = props
    const historyDays = whole('historyDays', props.historyDays ?? 30, 3650)
    const requestsPerSecond = whole('requestsPerSecond', props.requestsPerSecond ?? 2000, 1_000_000)
    const workers = workersFor(whole('lambdaConcurrency', props.lambdaConcurrency ?? NEW_ACCOUNT_QUOTA, 1_000_000))
    const thingPrefix = thingPrefixOf(this)

    const storage = new Storage(this, 'Storage', { ...props, historyDays })
    const queues = new Queues(this, 'Queues', { workerTimeout: WORKER_TIMEOUT, encryptionKey })
    const iot = new Iot(this, 'Iot', { thingPrefix, queue: queues.work, logRetention })
    const gateway = new ApiGateway(this, 'Gateway', { name: thingPrefix, domain, requestsPerSecond, logRetention })
    const mail = props.mailFrom ? new Mail(this, 'Mail', { from: props.mailFrom, name: thingPrefix }) : undefined

    const common = { service: thingPrefix, logRetention }
    const render = new ServiceFunction(this, 'Render', {
      ...common,
      bundle: 'render',
      memorySize: 1769,
      // Lambda then never gives one tenant a virtual machine that has run another's Jinja.
      tenancyConfig: TenancyConfig.PER_TENANT,
      timeout: Duration.seconds(25),
      environment: {},
    })
    const settings = {
      MOTHER_TABLE: storage.table.tableName,
      MOTHER_QUEUE: queues.work.queueUrl,
      MOTHER_THING_PREFIX: thingPrefix,
      MOTHER_PUBLIC_URL: gateway.url,
      MOTHER_OPEN_SIGN_UP: `${props.openSignUp ?? false}`,
      MOTHER_HISTORY_DAYS: `${historyDays}`,
      MOTHER_SWEEP_SECONDS: `${SWEEP.toSeconds()}`,
      ...(advisories && { MOTHER_ADVISORIES: advisories }),
      ...(mail && { MOTHER_MAIL_FROM: mail.from, MOTHER_MAIL_SET: mail.configurationSet }),
    }
    const ports = {
      MOTHER_BUCKET: storage.bucket.bucketName,
      MOTHER_IOT_ENDPOINT: iot.endpoint,
      MOTHER_RENDER_FUNCTION: render.function.functionName,
    }
    const api = new ServiceFunction(this, 'Api', {
      ...common,
      bundle: 'api',
      memorySize: 1024,
      timeout: Duration.seconds(29),
      environment: {
        ...settings,
        ...ports,
        MOTHER_OPERATOR_SECRET: storage.operatorKey.secretArn,
        MOTHER_WORKERS: `${workers}`,
      },
    })
    const worker = new ServiceFunction(this, 'Worker', {
      ...common,
      bundle: 'worker',
      memorySize: 1024,
      timeout: WORKER_TIMEOUT,
      // It queues its own next step, and Lambda would stop that chain at the sixteenth.
      recursiveLoop: RecursiveLoop.ALLOW,
      environment: { ...settings, ...ports, MOTHER_IOT_ARN: iot.arn, MOTHER_IOT_POLICY: iot.policyName },
    })
    const sweeper = new ServiceFunction(this, 'Sweeper', {
      ...common,
      bundle: 'sweeper',
      memorySize: 512,
      timeout: SWEEP,
      environment: settings,
    })
    grantPermissions({ storage, queues, iot, mail, thingPrefix, encryptionKey, api, worker, sweeper, render })

    mail?.reportTo(worker.function)
    const waiter = api.create(this, 'Waiter', { memorySize: WAIT_MEMORY_MB, description: "Mother's api, for waits" })
    const smallWaiter = api.create(this, 'SmallWaiter', {
      memorySize: SMALL_WAIT_MEMORY_MB,
      description: "Mother's api, for small jobs' waits",
    })
    gateway.serve(api.function, waiter, smallWaiter)
    // No batching window: on a quiet queue any window can add 20 s.
    worker.function.addEventSourceMapping('Work', {
      eventSourceArn: queues.work.queueArn,
      batchSize: 10,
      // Not reserved concurrency, which a new account cannot set, and which would throttle deliveries.
      maxConcurrency: workers,
      reportBatchItemFailures: true,
    })
    new Rule(this, 'Timer', { schedule: Schedule.rate(SWEEP), targets: [new LambdaFunction(sweeper.function)] })
    // The next sweep does whatever a failed one left.
    sweeper.function.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: SWEEP })

    const alarms = new Alarms(this, 'Alarms', {
      api: gateway.api,
      queues,
      sweeper: sweeper.function,
      ruleErrors: iot.ruleErrors,
      email: props.alarmEmail,
    })

    this.url = gateway.url
    this.api = gateway.api
    this.table = storage.table
    this.bucket = storage.bucket
    this.operatorKey = storage.operatorKey
    this.alarmTopic = alarms.topic

    const outputs = {
      Url: this.url,
      OperatorSecret: this.operatorKey.secretArn,
      Table: this.table.tableName,
      Bucket: this.bucket.bucketName,
      ThingPrefix: thingPrefix,
      DomainTarget: gateway.domainTarget,
    }
    for (const name of Object.keys(outputs) as (keyof typeof outputs)[]) {
      const value = outputs[name]
      if (value) new CfnOutput(this, name, { value, description: OUTPUTS[name] })
    }
  }
}

/** Things, topics and events are shared by an account's stacks. Stored names depend on this, so it cannot change. */
function thingPrefixOf(scope: Construct): string {
  let stack = Stack.of(scope)
  while (stack.nestedStackParent) stack = stack.nestedStackParent
  const within = scope.node.path.slice(stack.node.path.length)
  return `mother-${sha256(stack.stackName + within).slice(0, 10)}`
}

function whole(name: string, value: number, max: number): number {
  if (Token.isUnresolved(value) || !Number.isInteger(value) || value < 1 || value > max) {
    throw new Error(`${name} must be a whole number from 1 to ${max}, not ${value}`)
  }
  return value
}
