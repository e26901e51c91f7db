import { ACCOUNT, IOT_ARN, REGION } from './moto.ts'

export interface WireRequest {
  method: string
  url: URL
  headers: Record<string, string>
  body: Buffer
}

export interface Call {
  /** The access key's id, which in these tests names the function. */
  caller: string
  service: string
  /** What IAM must allow for this request, after AWS's Service Authorization Reference. */
  needs: { action: string; resource: string; from?: string }[]
}

const arn = (service: string, name: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${name}`

function dynamodb(operation: string, input) {
  if (operation === 'TransactWriteItems') {
    return input.TransactItems.flatMap(Object.entries).flatMap(([action, part]) => dynamodb(`${action}Item`, part))
  }
  const tables = input.RequestItems ? Object.keys(input.RequestItems) : [input.TableName]
  const index = input.IndexName ? `/index/${input.IndexName}` : ''
  return tables.map((table) => [`dynamodb:${operation}`, arn('dynamodb', `table/${table}${index}`)])
}

function s3({ method, url, body }: WireRequest) {
  const [, name, ...key] = decodeURIComponent(url.pathname).split('/')
  const bucket = `arn:aws:s3:::${name}`
  const object = `${bucket}/${key.join('/')}`
  if (url.searchParams.has('list-type')) return [['s3:ListBucket', bucket]]
  if (url.searchParams.has('delete')) {
    return [...body.toString().matchAll(/<Key>(.*?)<\/Key>/g)].map(([, each]) => [
      's3:DeleteObject',
      `${bucket}/${each}`,
    ])
  }
  if (!key.join('')) return undefined
  if (method === 'PUT') return [['s3:PutObject', object]]
  if (method !== 'GET' && method !== 'HEAD') return undefined
  // Without ListBucket a missing object is a 403.
  return [
    ['s3:GetObject', object],
    ['s3:ListBucket', bucket],
  ]
}

function iot({ method, url, headers, body }: WireRequest) {
  const [, collection, id = '', part] = url.pathname.split('/').map(decodeURIComponent)
  const [action, resource] =
    {
      'POST certificates': ['CreateCertificateFromCsr', '*'],
      'PUT certificates': ['UpdateCertificate', `${IOT_ARN}:cert/${id}`],
      'DELETE certificates': ['DeleteCertificate', `${IOT_ARN}:cert/${id}`],
      'POST things': ['CreateThing', `${IOT_ARN}:thing/${id}`],
      'DELETE things': ['DeleteThing', `${IOT_ARN}:thing/${id}`],
      'GET things/principals': ['ListThingPrincipals', `${IOT_ARN}:thing/${id}`],
      'PUT things/principals': ['AttachThingPrincipal', headers['x-amzn-principal']],
      'DELETE things/principals': ['DetachThingPrincipal', headers['x-amzn-principal']],
      'PUT target-policies': ['AttachPolicy', collection === 'target-policies' && JSON.parse(`${body}`).target],
      'POST topics': ['Publish', `${IOT_ARN}:topic/${id}`],
      'DELETE connections': ['DeleteConnection', `${IOT_ARN}:client/${id}`],
    }[`${method} ${collection}${part ? `/${part}` : ''}`] ?? []
  return action ? [[`iot:${action}`, resource]] : undefined
}

/** IAM checks the sender's identity, the configuration set and, in the sandbox, the recipient's identity. */
function ses({ method, url, body }: WireRequest) {
  const [, , , collection, id] = url.pathname.split('/').map(decodeURIComponent)
  if (method === 'GET' && collection === 'account') return [['ses:GetAccount', '*']]
  if (method === 'GET' && collection === 'identities') return [['ses:GetEmailIdentity', arn('ses', `identity/${id}`)]]
  if (collection !== 'outbound-emails') return undefined
  const { FromEmailAddress: from, Destination, ConfigurationSetName, Content } = JSON.parse(`${body}`)
  const identities = [/[^<]+@[^>]+/.exec(from)[0], ...Destination.ToAddresses].map((each) => `identity/${each}`)
  const action = Content.Raw ? 'ses:SendRawEmail' : 'ses:SendEmail'
  return [...identities, `configuration-set/${ConfigurationSetName}`].map((name) => [action, arn('ses', name), from])
}

function needsOf(service: string, request: WireRequest) {
  const operation = request.headers['x-amz-target']?.split('.')[1]
  const input = operation && JSON.parse(`${request.body}`)
  switch (service) {
    case 'dynamodb':
      return dynamodb(operation, input)
    case 'sqs':
      return [[`sqs:${operation.replace(/Batch$/, '')}`, arn('sqs', input.QueueUrl.split('/').at(-1))]]
    case 'secretsmanager':
      return [[`secretsmanager:${operation}`, input.SecretId]]
    case 'lambda': {
      if (request.url.pathname.includes('/account-settings')) return [['lambda:GetAccountSettings', '*']]
      const name = /\/functions\/([^/]+)\/invocations$/.exec(request.url.pathname)?.[1]
      return name && [['lambda:InvokeFunction', arn('lambda', `function:${name}`)]]
    }
    case 'ses':
      return ses(request)
    case 's3':
      return s3(request)
    case 'iot':
    case 'iotdata':
      return iot(request)
  }
}

/** Reads a request as it went over the wire. One that it does not know is an error, so that none passes unchecked. */
export function callOf(request: WireRequest): Call {
  const credential =
    request.url.searchParams.get('X-Amz-Credential') ?? /Credential=([^,]+)/.exec(request.headers.authorization)?.[1]
  const [caller, , , service] = credential?.split('/') ?? []
  const needs = needsOf(service, request)
  if (!needs) throw new Error(`no IAM action is known for ${service} ${request.method} ${request.url.pathname}`)
  return {
    caller,
    service,
    needs: needs.map(([action, resource, from]) => ({ action, resource, ...(from && { from }) })),
  }
}
