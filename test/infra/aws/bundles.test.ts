import { randomBytes } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { pushProject } from '../../../cli/project/push.ts'
import { type Client, createClient } from '../../../functions/api/client.ts'
import { sha256 } from '../../../shared/hash.ts'
import { DEBIAN, debianRecord, pkg, zipOf } from '../../support/advisories.ts'
import { FUNCTIONS, startDeployment } from '../../support/aws/deployment.ts'
import { awsError } from '../../support/aws/front.ts'
import { covers } from '../../support/aws/iam.ts'
import { runCli } from '../../support/cli.ts'
import { FakeMinion } from '../../support/fake-minion.ts'
import { scratchFolders } from '../../support/folders.ts'
import { installMinion, type SaltMinion } from '../../support/salt.ts'
import { saltApi } from '../../support/salt-api.ts'

const folder = scratchFolders()
const PASSWORD = 'a-secret-from-pillar'
let aws: Awaited<ReturnType<typeof startDeployment>>
let dir: string
let api: Client
let key: string
let token: string
let salt: SaltMinion

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), 'mother-aws-'))
  aws = await startDeployment(zipOf([debianRecord(1, 'openssl', '3.5-2')]))
  const operator = createClient({ url: aws.url, key: aws.operatorKey })
  ;({ key } = await operator.call('POST /v1/tenants', { body: { name: 'acme' } }))
  api = createClient({ url: aws.url, key })
  ;({ token } = await api.call('POST /v1/tokens', { body: {} }))
})

afterAll(async () => {
  await salt?.kill()
  await aws?.stop()
  await rm(dir, { recursive: true, force: true })
})

const mother = (args: string[], withKey = key) =>
  runCli([...args, '--json'], { env: { MOTHER_URL: aws.url, MOTHER_KEY: withKey, XDG_CONFIG_HOME: dir } })

// One story, in order: the last tests judge the calls and logs of those before.
describe('the synthesized bundles, against moto', () => {
  it('enrol a real Salt minion, which applies a pushed release with Jinja pillar and returns the job', async () => {
    // One is small enough to come through the API and one is not.
    const [small, large] = [randomBytes(3000), randomBytes(4_000_000)]
    const managed = (name, source) => `${join(dir, name)}:\n  file.managed:\n    - ${source}\n`
    await pushProject(
      api,
      folder({
        'salt/top.sls': "base:\n  '*': [site]\n",
        'salt/site.sls':
          managed('greeting', 'contents_pillar: greeting') +
          managed('small', 'source: salt://small.bin') +
          managed('large', 'source: salt://large.bin'),
        'salt/small.bin': small,
        'salt/large.bin': large,
        'pillar/top.sls': "base:\n  '*': [site]\n",
        'pillar/site.sls': `greeting: {{ grains['id'] | upper }} ${PASSWORD}\n`,
      }),
    )
    salt = await installMinion({ url: aws.url, token, id: 'web-1', dir })
    await salt.start()
    const presence = async () => (await api.call('GET /v1/minions/{id}', { params: { id: 'web-1' } })).presence
    await expect.poll(presence, { interval: 1000, timeout: 150_000 }).toBe('connected')

    const applied = await mother(['run', '--timeout', '150', 'web-1', 'state.apply'])

    expect(applied.json(), applied.stdout).toMatchObject({ verdict: 'succeeded' })
    expect(await readFile(join(dir, 'greeting'), 'utf8')).toBe(`WEB-1 ${PASSWORD}\n`)
    expect(sha256(await readFile(join(dir, 'small')))).toBe(sha256(small))
    expect(sha256(await readFile(join(dir, 'large')))).toBe(sha256(large))
    expect(aws.brokersNamed[0].ports).toEqual([{ port: 8883 }, { port: 443, alpn: 'x-amzn-mqtt-ca' }])
  }, 400_000)

  it('find that minion healthy', async () => {
    const { checks } = (await mother(['doctor', '--timeout', '150', 'web-1'])).json()

    expect(
      checks.map(({ status }) => status),
      JSON.stringify(checks),
    ).toEqual(Array(5).fill('passed'))
  })

  it("take that minion's large return by a signed upload", async () => {
    const args = ['run', '--timeout', '150', 'web-1', 'hashutil.base64_encodefile', join(dir, 'large')]

    const { minions } = (await mother(args)).json()
    await salt.stop()

    expect(sha256(Buffer.from(minions['web-1'].return, 'base64'))).toBe(sha256(await readFile(join(dir, 'large'))))
  })

  it("serve a minion over HTTPS while IoT's registry is throttled, and bring its certificate later", async () => {
    aws.fault = ({ action }) =>
      action === 'iot:CreateCertificateFromCsr' ? awsError(429, 'ThrottlingException') : undefined
    const minion = await FakeMinion.create({ url: aws.url, id: 'db-1' })
    await minion.enrol(token)

    const { jid } = await api.call('POST /v1/jobs', { body: { tgt: 'db-1', fun: 'test.ping' } })
    expect(await minion.work()).toMatchObject([{ jid }])
    await expect
      .poll(() => aws.batches.flatMap(({ failed }) => failed.map(({ Body }) => Body)).join())
      .toContain('db-1')
    expect((await minion.call('GET', 'self')).broker).toBeNull()
    const { Body: body } = aws.batches.flatMap(({ failed }) => failed).find(({ Body }) => Body.includes('db-1'))
    const lastTry = { messageId: 'last', receiptHandle: 'unknown', body, attributes: { ApproximateReceiveCount: '10' } }
    expect(await aws.functions.Worker.invoke({ Records: [lastTry] }), 'no dead letter').toEqual({
      batchItemFailures: [],
    })
    aws.fault = () => undefined

    await expect.poll(async () => (await minion.call('GET', 'self')).broker, { interval: 1000 }).not.toBeNull()
  })

  it('enrol and highstate 20 minions at once on the 10 Lambda instances of a new account', async ({
    onTestFinished,
  }) => {
    const ended = new AbortController()
    setMaxListeners(0, ended.signal)
    const pause = (ms) => sleep(ms, undefined, { signal: ended.signal })
    aws.lambda.throttles = true
    onTestFinished(() => {
      aws.lambda.throttles = false
      ended.abort()
    })
    const ids = Array.from({ length: 20 }, (_, at) => `bulk-${at}`)
    const minions = await Promise.all(ids.map((id) => FakeMinion.create({ url: aws.url, id })))
    // These minions are simulated. They wait as long, and give up as soon, as the extension's `patiently` does.
    async function patiently(send) {
      const deadline = Date.now() + 120_000
      for (let ceiling = 500; ; ceiling = Math.min(5000, ceiling * 2)) {
        try {
          return await send()
        } catch (error) {
          if (error.status !== 503 || Date.now() > deadline) throw error
          await pause(Math.max((ceiling * (1 + Math.random())) / 2, 1000 * (error.problem.retryAfter ?? 0)))
        }
      }
    }
    const atOnce = (step) => Promise.all(minions.map((minion) => patiently(() => step(minion))))
    async function claim(minion) {
      while (!minion.started.length && !(await minion.sync()).jobs.length) await pause(1000)
    }

    await atOnce((minion) => minion.enrol(token))
    // Its caller waits, and so holds an instance.
    const waited = createClient({ url: aws.url, key, patienceMs: 400_000 }).call('POST /v1/jobs', {
      query: { wait: 20 },
      headers: { 'idempotency-key': 'bulk-apply' },
      body: { tgt: 'bulk-*', fun: 'state.apply' },
      signal: ended.signal,
    })
    const claimed = patiently(() => claim(minions[0]))
    await Promise.race([claimed, waited.then(() => claimed)])
    await atOnce(claim)
    await atOnce(async (minion) => Object.assign(minion, { files: await minion.call('POST', 'files', {}) }))
    await atOnce(async (minion) => {
      const { pillar } = await minion.call('POST', 'pillar', { pin: minion.files.pin })
      minion.state = { result: true, changes: {}, comment: pillar.greeting.split(' ')[0] }
    })
    await atOnce((minion) => minion.finish(minion.started[0].jid, { return: { 'test_|-a_|-a_|-nop': minion.state } }))
    for (const minion of minions) while (!(await patiently(() => minion.call('GET', 'self'))).broker) await pause(1000)

    const job = (await mother(['job', 'show', (await waited).jid])).json()
    expect(job.verdict).toBe('succeeded')
    expect(ids.map((id) => Object.values(job.minions[id].return)[0].comment)).toEqual(ids.map((id) => id.toUpperCase()))
    expect(aws.lambda.throttled).toContain('Api')
  }, 400_000)

  it("serve the CLI from the bucket, as it is larger than Lambda's answers", async () => {
    const download = await fetch(`${aws.url}/cli/mother.tar.gz`)
    const archive = Buffer.from(await download.arrayBuffer())

    expect(archive.length).toBeGreaterThan(6 * 2 ** 20)
    expect(await (await fetch(`${aws.url}/cli/SHA256SUMS`)).text()).toBe(`${sha256(archive)}  mother.tar.gz\n`)
  })

  it('serve the console, whose policy admits the bucket', async () => {
    const page = await fetch(aws.url, { headers: { accept: 'text/html' } })
    const [script] = (await page.text()).match(/\/console\/assets\/[^"]+\.js/)

    expect(page.headers.get('content-security-policy')).toMatch(/connect-src 'self' https?:\/\/[^ ;*]+;/)
    expect(await (await fetch(aws.url + script)).text()).toContain('Log in to Mother')
  })

  it('import an advisory feed, raise an alert, and take its webhook as far as the address guard', async () => {
    const body = { url: 'https://hooks.test/', events: ['minion.vulnerable'] }
    const params = await api.call('POST /v1/webhooks', { body })
    const minion = await FakeMinion.create({ url: aws.url, id: 'old-1' })
    await minion.enrol(token, { grains: DEBIAN })

    await minion.call('PUT', 'packages', { packages: [pkg('openssl', '3.5-1')] })

    const deliveries = async () => JSON.stringify(await api.all('GET /v1/webhooks/{id}/deliveries', { params }))
    await expect.poll(deliveries, { interval: 1000, timeout: 150_000 }).toContain('"error":"')
    expect(await deliveries()).toContain('hooks.test is not a public address')
  }, 200_000)

  it('serve the library, the API reference and salt-api', async () => {
    const get = async (path) => {
      const answer = await fetch(aws.url + path)
      expect(answer.status, path).toBe(200)
      return answer.text()
    }

    expect(await get('/library/v1/formulas/nginx/pillar.example')).toContain('nginx:')
    expect(JSON.parse(await get('/v1/openapi.json')).paths).toHaveProperty(['/v1/jobs'])
    expect(await get('/v1/docs')).toContain('/v1/jobs')

    const form = new URLSearchParams({ username: 'acme', password: key, eauth: 'pam' })
    const login = await fetch(`${aws.url}/login`, { method: 'POST', body: form })
    const session = saltApi(aws.url, (await login.json()).return[0].token)
    expect((await session.wheel('key.list_all')).return.minions).toContain('old-1')
    expect(login.headers.getSetCookie()).toHaveLength(1)
  })

  it('take a name in a path whole, though the gateway unescapes it', async () => {
    const params = { name: 'café' }
    await api.call('PUT /v1/nodegroups/{name}', { params, body: { definition: 'web*' } })

    for (const name of ['café#1', 'café?', 'café ', 'caf\né', 'x\\..\\café', 'café%']) {
      await expect(api.call('DELETE /v1/nodegroups/{name}', { params: { name } })).rejects.toMatchObject({
        status: 400,
      })
    }

    expect(await api.call('GET /v1/nodegroups/{name}', { params })).toMatchObject(params)
  })

  it('fail only the bad message of a batch, and have it delivered again soon', async () => {
    const good = JSON.stringify({ type: 'task', key: { pk: 'gone', sk: 'gone' } })
    const records = [good, 'not JSON'].map((body) => ({
      messageId: body,
      receiptHandle: 'unknown',
      body,
      attributes: { ApproximateReceiveCount: '1' },
    }))
    expect(await aws.functions.Worker.invoke({ Records: records })).toEqual({
      batchItemFailures: [{ itemIdentifier: 'not JSON' }],
    })

    await aws.enqueue('not JSON')

    const failures = () => aws.batches.flatMap(({ failed }) => failed).filter(({ Body }) => Body === 'not JSON')
    await expect.poll(() => failures().length).toBeGreaterThan(1)
  })

  it('ask a contact by SES, and suppress the address when SES reports a bounce', async () => {
    const address = 'ada@example.com'
    const status = async () => (await api.call('GET /v1/mail/addresses/{address}', { params: { address } })).status
    await (await FakeMinion.create({ url: aws.url, id: 'owned' })).enrol(token, { contact: address })
    await expect.poll(status).toBe('asked')
    const [{ Destination, Content }] = aws.mails
    expect(Destination).toEqual({ ToAddresses: [address] })
    const confirmed = await fetch(/^http\S+/m.exec(Content.Simple.Body.Text.Data)[0], { method: 'POST' })
    expect([confirmed.status, await status()]).toEqual([200, 'confirmed'])

    const detail = { eventType: 'Bounce', mail: { destination: [address] }, bounce: { bounceType: 'Permanent' } }
    await aws.functions.Worker.invoke({ source: 'aws.ses', 'detail-type': 'Email Bounced', detail })

    expect(await status()).toBe('bounced')
  })

  it('pass mother doctor', async () => {
    const doctor = await mother(['doctor', '--timeout', '120'], aws.operatorKey)

    expect(doctor.json().checks.filter(({ status }) => status !== 'passed')).toEqual([])
    expect(doctor.json().checks[1].detail).toMatch(/up to 2 of 10 Lambda instances.*--quota-code L-B99A9384/)
    // Its tenant is purged by the worker.
    await expect
      .poll(() => usedBy('Worker').map(({ action }) => action), { timeout: 240_000 })
      .toContain('s3:DeleteObject')
  }, 400_000)

  const usedBy = (name) => aws.calls.filter(({ caller }) => caller === name).flatMap(({ needs }) => needs)

  it("make no call that the function's role denies, and never crash", () => {
    expect(aws.denied).toEqual([])
    expect(aws.faults()).toEqual([])
    expect(usedBy('Render')).toEqual([])
  })

  it('use every right that they are granted, but for these', async ({ annotate }) => {
    const unused = FUNCTIONS.flatMap((name) => {
      const used = usedBy(name)
      const idle = aws.grants[name].filter((grant) => !used.some((need) => covers(grant, need)))
      return idle.map(({ action }) => `${name} ${action}`)
    })
    // Lambda itself makes these calls, in the function's role.
    const byLambda = /logs:|Worker sqs:(ReceiveMessage|DeleteMessage|GetQueueAttributes)/
    // Parts of ports that both functions have, which this story does not reach. test/contract proves each is needed.
    const ofThePorts = [
      'Api dynamodb:ConditionCheckItem',
      'Api iot:DeleteConnection',
      'Api s3:DeleteObject',
      'Api ses:SendEmail',
      'Worker dynamodb:ConditionCheckItem',
      'Worker dynamodb:UpdateItem',
      'Worker iot:Publish',
      'Worker lambda:InvokeFunction',
    ]
    const reported = unused.filter((grant) => !byLambda.test(grant))
    await annotate(`granted, and not used in this run: ${reported.join(', ')}`)

    expect(reported.filter((grant) => !ofThePorts.includes(grant))).toEqual([])
  })

  it('log JSON and metrics, and no secret', () => {
    const output = FUNCTIONS.map((name) => aws.functions[name].output()).join('')
    const lines = output
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))

    expect(lines).toContainEqual(expect.objectContaining({ level: 'WARN', function_request_id: expect.any(String) }))
    expect(lines).toContainEqual(expect.objectContaining({ MessagesRetried: 1, _aws: expect.any(Object) }))
    expect(lines.filter(({ level }) => level === 'ERROR')).toEqual([])
    expect([aws.operatorKey, key, token, PASSWORD].filter((secret) => output.includes(secret))).toEqual([])
  })
})
