import { X509Certificate } from 'node:crypto'
import { DescribeThingCommand } from '@aws-sdk/client-iot'
import { afterEach, describe, expect, it } from 'vitest'
import { awsError } from '../support/aws/front.ts'
import { covers, grantsOf, statementsOf } from '../support/aws/iam.ts'
import { resolved } from '../support/aws/template.ts'
import { issued, newThing } from './devices.ts'
import { awsSide } from './sides.ts'
import { portContracts } from './suite.ts'

const side = portContracts(awsSide)

describe('what AWS does and moto does not', () => {
  afterEach(() => {
    side.front.intercept = () => undefined
  })

  /** Answers the next `count` calls that need `action`. */
  function answer(action: string, reply, count = 1) {
    let left = count
    side.front.intercept = ({ needs }, request) =>
      needs[0].action === action && left-- > 0 ? reply(request) : undefined
  }
  const failedEntry = (SenderFault: boolean) => () => ({
    status: 200,
    body: JSON.stringify({ Successful: [], Failed: [{ Id: '0', SenderFault, Code: 'Refused' }] }),
  })
  const message = (sk: string) => ({ type: 'task', key: { pk: 'failed', sk } })

  it('sends again a message that SQS failed within a successful call', async () => {
    answer('sqs:SendMessage', failedEntry(false))

    await side.queue.send([message('again')])

    await expect.poll(side.received).toContainEqual(message('again'))
  })

  it.each([true, false])('throws when SQS will not take a message (our fault: %s)', async (ours) => {
    answer('sqs:SendMessage', failedEntry(ours), 99)

    await expect(side.queue.send([message('never')])).rejects.toThrow('SQS refused 1 of 1 messages: Refused')
  })

  it('throws when S3 keeps an object within a successful deletion', async () => {
    const body = '<DeleteResult><Error><Key>a</Key><Code>InternalError</Code></Error></DeleteResult>'
    answer('s3:DeleteObject', () => ({ status: 200, body }))

    await expect(side.blobs.delete(['a'])).rejects.toThrow('S3 did not delete a: InternalError')
  })

  it("follows S3's pages", async () => {
    const keys = ['paged/a', 'paged/b', 'paged/c']
    for (const key of keys) await side.blobs.put(key, Buffer.from(key))
    answer('s3:ListBucket', ({ url }) => url.searchParams.set('max-keys', '1'), 99)

    const listed = []
    for await (const { key } of side.blobs.list('paged/', 'paged/a')) listed.push(key)

    expect(listed).toEqual(keys.slice(1))
  })

  it('does not take a refusal for a missing blob', async () => {
    answer('s3:GetObject', () => ({ status: 403 }), 2)

    await expect(side.blobs.get('a')).rejects.toThrow()
    await expect(side.blobs.stat('a')).rejects.toThrow()
  })

  it('shuts a certificate out at once, and finishes revoking it once the detachment has settled', async () => {
    const thingName = newThing(side)
    const certificate = await issued(side, thingName)
    answer('iot:DeleteCertificate', () => awsError(409, 'DeleteConflictException'))

    await expect(side.identities.revoke(thingName, certificate.id)).rejects.toThrow('DeleteConflict')
    expect(await side.mayConnect(thingName, certificate)).toBe(false)
    await side.identities.revoke(thingName, certificate.id)

    await expect(side.iot.send(new DescribeThingCommand({ thingName }))).rejects.toMatchObject({
      name: 'ResourceNotFoundException',
    })
  })

  it("names SES's sandbox, a pause, a spent quota and a sender that is not verified", async () => {
    const account = {
      ProductionAccessEnabled: false,
      SendingEnabled: false,
      SendQuota: { Max24HourSend: 200, SentLast24Hours: 200 },
    }
    side.front.intercept = ({ needs }) =>
      needs[0].action === 'ses:GetAccount'
        ? { status: 200, body: JSON.stringify(account) }
        : awsError(404, 'NotFoundException')

    expect(await side.mail.problems()).toEqual([
      expect.stringContaining('has not verified mother@mail.example.com'),
      expect.stringMatching(/is in the sandbox.*request production access/),
      expect.stringContaining('paused'),
      expect.stringContaining('quota of 200'),
    ])
  })

  it('takes a domain above the sender as verifying it, but not one that is still pending', async () => {
    for (const verified of [true, false]) {
      answer(
        'ses:GetEmailIdentity',
        ({ url }) =>
          url.pathname.endsWith('/example.com')
            ? { status: 200, body: JSON.stringify({ VerifiedForSendingStatus: verified }) }
            : awsError(404, 'NotFoundException'),
        3,
      )
      expect(await side.mail.problems()).toHaveLength(verified ? 0 : 1)
    }
  })

  it('sends a mail again when SES throttles it', async () => {
    answer('ses:SendEmail', () => awsError(429, 'TooManyRequestsException'))

    expect(await side.mail.send({ to: 'ada@example.com', subject: 'Again', text: 'Hello' })).toEqual({ status: 'sent' })
  })

  it('asks for an exclusive attachment', async () => {
    const types = []
    answer('iot:AttachThingPrincipal', ({ url }) => void types.push(url.searchParams.get('thingPrincipalType')))

    await issued(side, newThing(side))

    expect(types).toEqual(['EXCLUSIVE_THING'])
  })

  it("sends minions to 8883, then to 443 with ALPN, trusting Amazon's roots", async () => {
    const { host, ports, ca } = await side.broker.endpoint()

    expect({ host, ports }).toEqual({
      host: 'example-ats.iot.invalid',
      ports: [{ port: 8883 }, { port: 443, alpn: 'x-amzn-mqtt-ca' }],
    })
    const names = ca.split(/(?=-----BEGIN)/).map((pem) => new X509Certificate(pem).subject.split('CN=')[1])
    expect(names).toEqual(expect.arrayContaining(['Amazon Root CA 1', 'Amazon Root CA 3']))
    expect(names.filter((name) => !/^(Amazon|Starfield Services) /.test(name))).toEqual([])
  })
})

// Last, because it reads the calls of every test above. It is why a new route or task needs no change to a role.
describe.each([
  [
    'Api',
    /^(dynamodb|s3|sqs|iotdata|ses)$/,
    ['lambda:GetAccountSettings', 'lambda:InvokeFunction', 'secretsmanager:GetSecretValue'],
  ],
  [
    'Worker',
    /./,
    [
      'lambda:InvokeFunction',
      'sqs:ChangeMessageVisibility',
      'sqs:DeleteMessage',
      'sqs:GetQueueAttributes',
      'sqs:ReceiveMessage',
    ],
  ],
])("the %s function's role", (name, services, beyondThePorts) => {
  const grants = () => grantsOf(resolved(statementsOf(side.stack, name), side.known))
  const needs = () =>
    side.front.calls
      .filter(({ service }) => services.test(service))
      .flatMap((call) => call.needs)
      .filter(({ resource }) => !resource.endsWith('/index/due'))
      // Only the API checks mail.
      .filter(({ action }) => name === 'Api' || !action.startsWith('ses:Get'))

  it('allows every call of every port that it is given', () => {
    const granted = grants()

    expect(side.front.faults).toEqual([])
    expect(needs().filter((need) => !granted.some((grant) => covers(grant, need)))).toEqual([])
  })

  it('allows nothing else, but for logs and the calls listed here', () => {
    const needed = needs()
    const unused = grants().filter((grant) => !needed.some((need) => covers(grant, need)))

    expect(unused.map(({ action }) => action).sort()).toEqual(
      [...beyondThePorts, 'logs:CreateLogStream', 'logs:PutLogEvents'].sort(),
    )
  })
})
