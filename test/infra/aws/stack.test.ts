import { execFile } from 'node:child_process'
import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { describe, expect, it } from 'vitest'
import { minionPolicy } from '../../../shared/platform/iot-policy.ts'
import { BLOB_AREAS, SYSTEM_AREAS } from '../../../shared/platform/layout.ts'
import { grantsOf, statementsOf } from '../../support/aws/iam.ts'
import { ACCOUNT, REGION, tool } from '../../support/aws/moto.ts'
import { KMS_KEY, resolved, synthesized } from '../../support/aws/template.ts'

const stack = await synthesized('Mother')
const options = await synthesized('Options')
const mailing = await synthesized('Mailing')
const restored = await synthesized('Restored')

const FUNCTIONS = ['Api', 'Worker', 'Sweeper', 'Render']
const functionOf = (from, name) => from.one('AWS::Lambda::Function', `Mother${name}`)
const variablesOf = (from, name) => functionOf(from, name).Properties.Environment.Variables
const actionsOf = (from, name) => statementsOf(from, name).flatMap(({ Action }) => Action)

describe('the stack', () => {
  it('passes cfn-lint', async () => {
    // W3005 is the CDK's habit of stating a dependency that a reference already implies.
    const args = [
      '--ignore-checks',
      'W3005',
      '--format',
      'json',
      '--',
      stack.file,
      options.file,
      mailing.file,
      restored.file,
    ]

    const { stdout } = await promisify(execFile)(tool('cfn-lint'), args).catch((error) => error)

    expect(JSON.parse(stdout).map(({ Rule, Message }) => `${Rule.Id} ${Message}`)).toEqual([])
  })

  it('keeps the ids of what holds data or an address, since a new id is a new resource', () => {
    const kept = stack.resources.filter(({ DeletionPolicy }) => DeletionPolicy?.startsWith('Retain'))

    expect(kept.map(({ id }) => id).sort()).toEqual([
      'MotherIotMinionPolicyCC5101CD',
      'MotherStorageBucketFDB5160E',
      'MotherStorageBucketPolicy8CDC1581',
      'MotherStorageOperatorKey64EBD9BD',
      'MotherStorageTableB2CAD5A2',
    ])
    expect(kept.filter(({ UpdateReplacePolicy }) => UpdateReplacePolicy !== 'Retain')).toEqual([])
    expect([...stack.all('AWS::ApiGatewayV2::Api'), ...stack.all('AWS::SQS::Queue')].map(({ id }) => id)).toEqual([
      'MotherGatewayApi645E25A9',
      'MotherQueuesDeadLetters3DB1262F',
      'MotherQueuesWork1F1D5301',
    ])
    expect(variablesOf(stack, 'Api').MOTHER_THING_PREFIX).toBe('mother-00d963f957')
  })

  it("updates the released stack's stateful resources in place", async () => {
    const released = JSON.parse(await readFile(new URL('../../release/v1/stack.json', import.meta.url), 'utf8'))
    // CloudFormation changes these with no interruption. Look a property up in its reference before adding it here.
    const inPlace = { 'AWS::S3::Bucket': { LifecycleConfiguration: expect.anything() } }

    expect(Object.keys(released)).toContain('MotherStorageTableB2CAD5A2')
    for (const [id, { Type, Properties }] of Object.entries(released)) {
      const now = stack.template.Resources[id]
      expect({ id, Type: now?.Type, Properties: now?.Properties ?? {} }).toEqual({
        id,
        Type,
        Properties: { ...Properties, ...inPlace[Type] },
      })
    }
  })

  it('leaves only the table and the bucket behind when its creation fails', () => {
    expect(
      stack.resources
        .filter(({ DeletionPolicy }) => DeletionPolicy === 'Retain')
        .map(({ Type }) => Type)
        .sort(),
    ).toEqual(['AWS::DynamoDB::Table', 'AWS::S3::Bucket', 'AWS::S3::BucketPolicy'])
  })

  it('has only resources that cost nothing by the hour', () => {
    expect([...new Set(stack.resources.map(({ Type }) => Type.split('::')[1]))].sort()).toEqual([
      'ApiGatewayV2',
      'CloudWatch',
      'DynamoDB',
      'Events',
      'IAM',
      'IoT',
      'IotEndpoint',
      'Lambda',
      'Logs',
      'S3',
      'SNS',
      'SQS',
      'SecretsManager',
    ])
    expect(JSON.stringify(stack.template)).not.toMatch(/Provisioned|VpcConfig/)
  })

  it('can share an account: it fixes no name, and each stack has its own things', () => {
    const named = /^(Table|Bucket|Queue|Function|Role|LogGroup|Rule|Topic|Alarm)Name$/
    const fixed = stack.resources.filter(({ Properties }) =>
      Object.entries(Properties ?? {}).some(([key, value]) => named.test(key) && typeof value === 'string'),
    )

    expect(fixed.map(({ id }) => id)).toEqual([])
    expect(stack.one('AWS::IoT::Policy').Properties.PolicyName).toBeUndefined()
    expect(stack.one('AWS::SecretsManager::Secret').Properties.Name).toBeUndefined()
    expect(variablesOf(stack, 'Api').MOTHER_THING_PREFIX).not.toBe(variablesOf(options, 'Api').MOTHER_THING_PREFIX)
  })

  it('has the operator key made in the account, and names only its secret', () => {
    const { Properties } = stack.one('AWS::SecretsManager::Secret')

    expect(Properties.GenerateSecretString).toEqual({ ExcludePunctuation: true, PasswordLength: 48 })
    expect(Properties.SecretString).toBeUndefined()
    expect(JSON.stringify(stack.template)).not.toContain('{{resolve:')
    expect(FUNCTIONS.filter((name) => actionsOf(stack, name).includes('secretsmanager:GetSecretValue'))).toEqual([
      'Api',
    ])
  })

  it('throttles the API, and logs no query string or header', () => {
    const { StageName, DefaultRouteSettings, AccessLogSettings } = stack.one('AWS::ApiGatewayV2::Stage').Properties

    expect(StageName).toBe('$default')
    expect(DefaultRouteSettings).toEqual({ ThrottlingRateLimit: 2000, ThrottlingBurstLimit: 1250 })
    expect(AccessLogSettings.Format).toContain('$context.requestId')
    expect(AccessLogSettings.Format).not.toMatch(/query|header|authorizer/i)
    const integrations = stack.all('AWS::ApiGatewayV2::Integration')
    expect(integrations.map(({ Properties }) => Properties.PayloadFormatVersion)).toEqual(['2.0', '2.0', '2.0'])
  })

  it('lets every log expire, and sends every alarm to a topic that alarms may publish to', () => {
    const topic = { Ref: stack.one('AWS::SNS::Topic').id }

    expect(new Set(stack.all('AWS::Logs::LogGroup').map(({ Properties }) => Properties.RetentionInDays))).toEqual(
      new Set([30]),
    )
    expect(stack.all('AWS::Lambda::Function').filter(({ Properties }) => !Properties.LoggingConfig?.LogGroup)).toEqual(
      [],
    )
    expect(stack.all('AWS::CloudWatch::Alarm').map(({ Properties }) => Properties.AlarmActions)).toEqual(
      Array(5).fill([topic]),
    )
    expect(stack.one('AWS::SNS::TopicPolicy').Properties.PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    )
  })
})

describe('its alarms', () => {
  it('do not ring for the time before the stack existed', () => {
    const onSilence = stack
      .all('AWS::CloudWatch::Alarm')
      .filter(({ Properties }) => Properties.TreatMissingData === 'breaching')

    expect(onSilence).toMatchObject([{ Properties: { WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 30 } } }])
  })

  it("watch this stack's own resources, never the whole account", () => {
    const metrics = stack
      .all('AWS::CloudWatch::Alarm')
      .flatMap(
        ({ Properties }) => Properties.Metrics?.flatMap(({ MetricStat }) => MetricStat?.Metric ?? []) ?? Properties,
      )

    expect(metrics.map(({ MetricName, Dimensions }) => `${MetricName} by ${Dimensions?.[0].Name}`)).toEqual([
      '5xx by ApiId',
      'ApproximateNumberOfMessagesVisible by QueueName',
      'ApproximateAgeOfOldestMessage by QueueName',
      'IncomingLogEvents by LogGroupName',
      'Invocations by FunctionName',
      'Errors by FunctionName',
    ])
  })
})

describe('its data', () => {
  it('has the table that the adapter expects', () => {
    const keys = (hash, range) => [
      { AttributeName: hash, KeyType: 'HASH' },
      { AttributeName: range, KeyType: 'RANGE' },
    ]
    expect(stack.one('AWS::DynamoDB::Table').Properties).toMatchObject({
      AttributeDefinitions: Object.entries({ pk: 'S', sk: 'S', due: 'S', dueAt: 'N' }).map(
        ([AttributeName, AttributeType]) => ({ AttributeName, AttributeType }),
      ),
      KeySchema: keys('pk', 'sk'),
      GlobalSecondaryIndexes: [
        { IndexName: 'due', KeySchema: keys('due', 'dueAt'), Projection: { ProjectionType: 'KEYS_ONLY' } },
      ],
      BillingMode: 'PAY_PER_REQUEST',
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      TimeToLiveSpecification: { AttributeName: 'ttl', Enabled: true },
    })
  })

  it('has a private, TLS-only bucket in which only job history expires', () => {
    const { PublicAccessBlockConfiguration, LifecycleConfiguration } = stack.one('AWS::S3::Bucket').Properties
    const expiring = LifecycleConfiguration.Rules.filter(({ ExpirationInDays }) => ExpirationInDays)

    expect(Object.values(PublicAccessBlockConfiguration)).toEqual([true, true, true, true])
    expect(stack.one('AWS::S3::BucketPolicy').Properties.PolicyDocument.Statement).toMatchObject([
      { Effect: 'Deny', Action: 's3:*', Condition: { Bool: { 'aws:SecureTransport': 'false' } } },
    ])
    expect(expiring.map(({ Prefix, ExpirationInDays }) => [Prefix, ExpirationInDays])).toEqual([
      ['jobs/', 38],
      ['returns/', 38],
    ])
  })

  it('lets old versions expire in every area, by prefixes that do not overlap', () => {
    const { Rules } = stack.one('AWS::S3::Bucket').Properties.LifecycleConfiguration
    const days = Object.fromEntries(Rules.map((rule) => [rule.Prefix, rule.NoncurrentVersionExpiration.NoncurrentDays]))

    expect(Rules.map(({ Prefix }) => Prefix)).toEqual([
      ...BLOB_AREAS.map((area) => `${area}/`),
      ...SYSTEM_AREAS.map((area) => `system/${area}/`),
    ])
    expect(days).toMatchObject({ 'files/': 35, 'manifests/': 35, 'pillar/': 35, 'returns/': 1 })
  })

  it("gives the worker a quarter of Lambda's quota", () => {
    expect(options.one('AWS::Lambda::EventSourceMapping').Properties.ScalingConfig).toEqual({ MaximumConcurrency: 250 })
  })

  it('retries single messages, then keeps them as dead letters', () => {
    const { VisibilityTimeout, RedrivePolicy } = stack.one('AWS::SQS::Queue', 'Work').Properties
    const worker = functionOf(stack, 'Worker')

    expect(VisibilityTimeout).toBe(6 * worker.Properties.Timeout)
    expect(RedrivePolicy.deadLetterTargetArn['Fn::GetAtt'][0]).toBe(stack.one('AWS::SQS::Queue', 'DeadLetters').id)
    expect(stack.one('AWS::Lambda::EventSourceMapping').Properties).toEqual({
      BatchSize: 10,
      EventSourceArn: { 'Fn::GetAtt': [stack.one('AWS::SQS::Queue', 'Work').id, 'Arn'] },
      FunctionName: { Ref: worker.id },
      FunctionResponseTypes: ['ReportBatchItemFailures'],
      ScalingConfig: { MaximumConcurrency: 2 },
    })
    expect(worker.Properties.RecursiveLoop).toBe('Allow')
  })
})

describe('its functions', () => {
  it('run Node 24 on arm64, each in its own role', () => {
    const all = FUNCTIONS.map((name) => functionOf(stack, name).Properties)

    expect(all).toMatchObject(Array(4).fill({ Runtime: 'nodejs24.x', Architectures: ['arm64'] }))
    expect(new Set(all.map(({ Role }) => Role['Fn::GetAtt'][0])).size).toBe(4)
  })

  it.each([stack, options])('give render its log and nothing else (%#)', (from) => {
    expect(grantsOf(statementsOf(from, 'Render'))).toEqual(
      ['logs:CreateLogStream', 'logs:PutLogEvents'].map((action) => ({
        action,
        resource: { 'Fn::GetAtt': [from.one('AWS::Logs::LogGroup', 'Render').id, 'Arn'] },
      })),
    )
    expect(Object.keys(variablesOf(from, 'Render'))).toEqual(['MOTHER_ASSETS', 'POWERTOOLS_SERVICE_NAME'])
  })

  it('give the sandbox to render alone', async () => {
    const holds = async (name) => {
      const folder = `asset.${functionOf(stack, name).Properties.Code.S3Key.replace('.zip', '')}`
      return (await readdir(join(stack.assembly, folder), { recursive: true })).includes('assets/sandbox')
    }

    expect(await Promise.all(FUNCTIONS.map(holds))).toEqual([false, false, false, true])
  })

  it.each([
    ['GET /v1/jobs/{jid}/wait', 'Waiter', 'WaitRoute', 512],
    ['GET /v1/small-jobs/{jid}/wait', 'SmallWaiter', 'SmallWait', 256],
  ])('serve %s from a smaller copy of the API', (routeKey, copy, routeId, memory) => {
    const [api, waiter] = ['Api', copy].map((name) => functionOf(stack, name))
    const route = stack.one('AWS::ApiGatewayV2::Route', routeId).Properties
    const integration = stack.one('AWS::ApiGatewayV2::Integration', routeId)

    expect(waiter.Properties).toEqual({
      ...api.Properties,
      MemorySize: memory,
      Description: expect.any(String),
    })
    expect(route.RouteKey).toBe(routeKey)
    expect(JSON.stringify(route.Target)).toContain(integration.id)
    expect(integration.Properties.IntegrationUri).toEqual({ 'Fn::GetAtt': [waiter.id, 'Arn'] })
  })

  it('keep tenants apart in render', () => {
    expect(functionOf(stack, 'Render').Properties.TenancyConfig).toEqual({ TenantIsolationMode: 'PER_TENANT' })
  })
})

describe('its part of IoT', () => {
  it('deploys the policy that the embedded broker enforces, within the size that IoT allows', () => {
    const deployed = resolved(stack.one('AWS::IoT::Policy').Properties.PolicyDocument, {})

    expect(deployed).toEqual(minionPolicy({ partition: 'aws', region: REGION, account: ACCOUNT }))
    expect(JSON.stringify(deployed).length).toBeLessThan(2048)
  })

  // No tool here can judge a rule's SQL, so a change to it must be read against the IoT SQL reference.
  it("queues this stack's presence events, and logs those that it cannot", () => {
    const { Sql, AwsIotSqlVersion, Actions, ErrorAction } = stack.one('AWS::IoT::TopicRule').Properties.TopicRulePayload

    expect(Sql).toBe(
      "SELECT 'presence' AS type, clientId, eventType, timestamp, versionNumber FROM '$aws/events/presence/+/+' " +
        `WHERE startswith(clientId, '${variablesOf(stack, 'Worker').MOTHER_THING_PREFIX}_') ` +
        "AND (eventType = 'connected' OR eventType = 'disconnected')",
    )
    expect(AwsIotSqlVersion).toBe('2016-03-23')
    expect(Actions).toMatchObject([{ Sqs: { QueueUrl: { Ref: stack.one('AWS::SQS::Queue', 'Work').id } } }])
    expect(ErrorAction.CloudwatchLogs.LogGroupName).toEqual({ Ref: stack.one('AWS::Logs::LogGroup', 'RuleErrors').id })
  })
})

describe('its options', () => {
  it('serve a custom domain, and put it in install lines', () => {
    expect(options.one('AWS::ApiGatewayV2::DomainName').Properties.DomainName).toBe('salt.example.com')
    expect(options.one('AWS::ApiGatewayV2::ApiMapping').Properties.Stage).toBe('$default')
    expect(options.one('AWS::Route53::RecordSet').Properties).toMatchObject({
      Name: 'salt.example.com.',
      HostedZoneId: 'Z0123456789',
    })
    expect(variablesOf(options, 'Api').MOTHER_PUBLIC_URL).toBe('https://salt.example.com')
  })

  it('encrypt the data with a KMS key, which every role that touches the data may use', () => {
    const stores = ['DynamoDB::Table', 'S3::Bucket', 'SQS::Queue', 'SecretsManager::Secret']
    const policies = options.all('AWS::IAM::Policy').filter((policy) => JSON.stringify(policy).includes(KMS_KEY))

    for (const store of stores.flatMap((type) => options.all(`AWS::${type}`))) {
      expect(JSON.stringify(store)).toContain(KMS_KEY)
    }
    expect(policies.map(({ id }) => /^Mother(.*?)Role/.exec(id)[1]).sort()).toEqual([
      'Api',
      'IotRule',
      'Sweeper',
      'Worker',
    ])
  })

  it('set sign-up, retention, the advisory feed, the rate and the alarm address', () => {
    expect(variablesOf(stack, 'Worker')).toMatchObject({
      MOTHER_OPEN_SIGN_UP: 'false',
      MOTHER_ADVISORIES: 'https://storage.googleapis.com/osv-vulnerabilities',
    })
    expect(variablesOf(options, 'Worker')).toMatchObject({ MOTHER_OPEN_SIGN_UP: 'true', MOTHER_HISTORY_DAYS: '90' })
    expect(variablesOf(options, 'Worker').MOTHER_ADVISORIES).toBeUndefined()
    expect(options.one('AWS::Logs::LogGroup', 'AccessLogs').Properties.RetentionInDays).toBe(7)
    expect(options.one('AWS::ApiGatewayV2::Stage').Properties.DefaultRouteSettings.ThrottlingRateLimit).toBe(500)
    expect(options.one('AWS::SNS::Subscription').Properties.Endpoint).toBe('ops@example.com')
  })

  it("send mail as one address, and bring this stack's bounces and complaints to the worker", () => {
    const set = { Ref: mailing.one('AWS::SES::ConfigurationSet').id }
    const { EventPattern, Targets } = mailing.one('AWS::Events::Rule', 'Mail').Properties

    expect(mailing.one('AWS::SES::ConfigurationSetEventDestination').Properties).toMatchObject({
      ConfigurationSetName: set,
      EventDestination: { Enabled: true, MatchingEventTypes: ['bounce', 'complaint'] },
    })
    expect(EventPattern).toEqual({
      source: ['aws.ses'],
      'detail-type': ['Email Bounced', 'Email Complaint Received'],
      detail: { mail: { tags: { 'ses:configuration-set': [set] } } },
    })
    expect(Targets[0].Arn['Fn::GetAtt'][0]).toBe(functionOf(mailing, 'Worker').id)
    const sending = grantsOf(statementsOf(mailing, 'Worker')).filter(({ action }) => action.startsWith('ses:'))
    expect(sending.map(({ from }) => from[0])).toEqual(['mother@mail.example.com', 'mother@mail.example.com'])
    expect(FUNCTIONS.flatMap((name) => actionsOf(stack, name)).filter((action) => /^ses:/.test(action))).toEqual([])
    const retained = ({ resources }) => resources.filter(({ DeletionPolicy }) => DeletionPolicy?.startsWith('Retain'))
    expect(retained(mailing).map(({ id }) => id)).toEqual(retained(stack).map(({ id }) => id))
  })

  it('take over a restored table and a retained bucket', () => {
    expect([...restored.all('AWS::DynamoDB::Table'), ...restored.all('AWS::S3::Bucket')]).toEqual([])
    expect(variablesOf(restored, 'Api')).toMatchObject({ MOTHER_TABLE: 'restored-table', MOTHER_BUCKET: 'kept-bucket' })
    expect(JSON.stringify(statementsOf(restored, 'Sweeper'))).toContain('table/restored-table/index/due')
  })
})
