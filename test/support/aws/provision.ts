import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { CreatePolicyCommand, IoTClient } from '@aws-sdk/client-iot'
import { CreateBucketCommand, PutBucketVersioningCommand, S3Client } from '@aws-sdk/client-s3'
import { CreateSecretCommand, GetRandomPasswordCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager'
import { CreateEmailIdentityCommand, SESv2Client } from '@aws-sdk/client-sesv2'
import { CreateQueueCommand, SQSClient } from '@aws-sdk/client-sqs'
import { ACCOUNT, clientConfig, REGION } from './moto.ts'
import { resolved } from './template.ts'

const arn = (service: string, name: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${name}`

/**
 * Creates the template's data resources in moto, from the template's own properties; moto's CloudFormation would skip
 * some in silence. Gives what each `Ref` and `Fn::GetAtt` stands for.
 */
export async function provision(stack, motoUrl: string) {
  const config = clientConfig(motoUrl)
  const known: Record<string, string> = {}
  const name = (id: string, ref: string, attributes = {}) => {
    known[id] = ref
    for (const [attribute, value] of Object.entries(attributes)) known[`${id}.${attribute}`] = value
  }

  const table = stack.one('AWS::DynamoDB::Table')
  const { AttributeDefinitions, KeySchema, GlobalSecondaryIndexes, BillingMode } = table.Properties
  const definition = { AttributeDefinitions, KeySchema, GlobalSecondaryIndexes, BillingMode }
  await new DynamoDBClient(config).send(new CreateTableCommand({ TableName: table.id, ...definition }))
  name(table.id, table.id, { Arn: arn('dynamodb', `table/${table.id}`) })

  const bucket = stack.one('AWS::S3::Bucket')
  const Bucket = bucket.id.toLowerCase()
  const s3 = new S3Client(config)
  await s3.send(new CreateBucketCommand({ Bucket }))
  const { VersioningConfiguration } = bucket.Properties
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration }))
  name(bucket.id, Bucket, { Arn: `arn:aws:s3:::${Bucket}` })

  const queue = stack.one('AWS::SQS::Queue', 'Work')
  const Attributes = { VisibilityTimeout: `${queue.Properties.VisibilityTimeout}` }
  const { QueueUrl } = await new SQSClient(config).send(new CreateQueueCommand({ QueueName: queue.id, Attributes }))
  name(queue.id, QueueUrl, { Arn: arn('sqs', queue.id) })

  const policy = stack.one('AWS::IoT::Policy')
  const policyDocument = JSON.stringify(resolved(policy.Properties.PolicyDocument, known))
  await new IoTClient(config).send(new CreatePolicyCommand({ policyName: policy.id, policyDocument }))
  name(policy.id, policy.id)

  const secret = stack.one('AWS::SecretsManager::Secret')
  const secrets = new SecretsManagerClient(config)
  const { RandomPassword } = await secrets.send(new GetRandomPasswordCommand(secret.Properties.GenerateSecretString))
  const { ARN } = await secrets.send(new CreateSecretCommand({ Name: secret.id, SecretString: RandomPassword }))
  name(secret.id, ARN)

  for (const { id, Properties } of stack.all('AWS::SES::ConfigurationSet')) {
    name(id, Properties.Name)
    // The owner of the account verifies the sender. moto knows nothing of a domain above the sender's own.
    await new SESv2Client(config).send(new CreateEmailIdentityCommand({ EmailIdentity: 'mail.example.com' }))
  }

  for (const { id } of stack.all('AWS::Lambda::Function')) name(id, id, { Arn: arn('lambda', `function:${id}`) })
  for (const { id } of stack.all('AWS::Logs::LogGroup')) name(id, id, { Arn: arn('logs', `log-group:${id}:*`) })

  return { known, table: table.id, bucket: Bucket, queueUrl: QueueUrl, policyName: policy.id, secretArn: ARN }
}
