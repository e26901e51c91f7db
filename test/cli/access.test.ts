import { execFile } from 'node:child_process'
import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { CLI, runCli } from '../support/cli.ts'
import { writeTree } from '../support/folders.ts'
import { joined } from '../support/members.ts'
import { type Mother, startMother } from '../support/mother.ts'
import { spawnCli } from './run/support.ts'

let mother: Mother
beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother.stop())

it('takes an operator from login to a first token, keeping keys from other users and URLs', async () => {
  const env = { XDG_CONFIG_HOME: join(mother.dir, 'operator') }
  const cli = (...args) => runCli(args, { env })
  expect(await cli('key', 'list')).toMatchObject({ code: 64, stderr: expect.stringContaining('mother login') })
  expect((await runCli(['login', mother.url], { env, input: 'wrong' })).code).toBe(77)
  expect((await runCli(['login', mother.url], { env, input: `${mother.operatorKey}\r\n` })).stdout).toContain(
    'as its operator',
  )
  expect(statSync(join(env.XDG_CONFIG_HOME, 'mother/profile.json')).mode & 0o077).toBe(0)

  expect((await cli('tenant', 'create', 'acme', '--stored-bytes', '1GB', '--json')).json()).toEqual({
    tenant: 'acme',
    key: expect.stringMatching(/^mother_key_/),
  })
  expect((await cli('tenant', 'list', '--json')).json()).toMatchObject([
    { name: 'acme', quotas: { storedBytes: 2 ** 30 } },
  ])
  const made = (
    await cli(
      'token',
      'create',
      '--category',
      'staging',
      '--uses',
      '2',
      '--expires',
      '1h',
      '--label',
      'team=shop',
      '--ephemeral',
      '--json',
    )
  ).json()
  expect(made).toMatchObject({ uses: 2, ephemeral: 3600, labels: { team: 'shop' } })
  expect(made.install).toBe(`curl -fsS ${mother.url}/install.sh | sh -s -- --token ${made.token}`)
  expect((await cli('audit', '--action', 'token', '--json')).json()).toMatchObject([
    { action: 'token.create', subject: made.id },
  ])

  const elsewhere = await runCli(['key', 'list'], { env: { ...env, MOTHER_URL: `${mother.url}/other` } })
  expect(elsewhere).toMatchObject({ code: 77, stderr: expect.stringContaining('no key for') })
})

it('lists and changes keys as salt-key does', async () => {
  const tenant = await mother.tenant()
  await Promise.all([tenant.enrol('db1'), ...['web1', 'web2', 'web3'].map((id) => tenant.enrol(id, { manual: true }))])
  await tenant.enrol('db1').catch(() => {})
  expect((await tenant.cli(['key', 'accept', 'web1'])).stdout).toBe('Key for minion web1 accepted.\n')
  await tenant.cli(['key', 'reject', 'web2'])
  expect((await tenant.cli(['key', 'accept', 'db1'])).stderr).toContain('add --include-denied')
  expect((await tenant.cli(['key', 'list'])).stdout).toBe(
    'Accepted Keys:\ndb1\nweb1\nDenied Keys:\ndb1\nUnaccepted Keys:\nweb3\nRejected Keys:\nweb2\n',
  )
  expect((await tenant.cli(['key', 'finger', 'web1'])).stdout).toMatch(
    /^Accepted Keys:\nweb1: {2}([0-9a-f]{2}:){31}[0-9a-f]{2}\n$/,
  )

  expect(await tenant.cli(['key', 'delete', 'web*'])).toMatchObject({
    code: 64,
    stderr: expect.stringContaining('--yes'),
  })
  await tenant.cli(['key', 'delete', 'web*', '--yes'])
  await tenant.cli(['key', 'delete', 'db1', '--denied'])
  expect((await tenant.cli(['key', 'list', '--json'])).json()).toEqual({
    accepted: ['db1'],
    pending: [],
    rejected: [],
    denied: [],
  })
})

it('says why it waits when a quota is spent, and then sends the job', async () => {
  const tenant = await mother.tenant('thrifty', { jobsPerMinute: 1 })
  await tenant.enrol('web1')
  const { now } = mother.deps
  // The clock stands two seconds before the quota's minute ends, until the CLI has been refused.
  const end = Math.ceil(now() / 60_000) * 60_000
  const clock = vi.spyOn(mother.deps, 'now').mockReturnValue(end - 2000)
  const counted = vi.spyOn(mother.deps.table, 'add')
  onTestFinished(() => vi.restoreAllMocks())
  await tenant.start('web1', 'test.ping')
  const ran = tenant.cli(['run', 'web1', 'test.ping', '--async'])
  await expect
    .poll(() => counted.mock.settledResults.some(({ type, value }) => type === 'fulfilled' && !value))
    .toBe(true)
  clock.mockReturnValue(end)
  expect(await ran).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Trying again in 2 s: .*jobsPerMinute/) })
})

it('changes between tenants without losing a key, and keeps a project out of the wrong one', async () => {
  const dir = join(mother.dir, 'agency')
  writeTree(dir, { 'site/mother.yaml': 'tenant: bakery\n', 'site/salt/top.sls': '' })
  const cli = (...args) => runCli(args, { env: { XDG_CONFIG_HOME: dir }, cwd: dir, input: '' })
  await cli('login', mother.url, '--key', mother.operatorKey)
  const { key } = (await cli('tenant', 'create', 'florist', '--json')).json()
  expect((await cli('tenant', 'create', 'bakery')).stdout).toContain('mother login --tenant bakery')

  expect(await cli('push', 'site')).toMatchObject({ code: 0, stderr: expect.stringContaining('Tenant bakery') })
  expect((await cli('release', 'list', '--json')).json()).toEqual([])
  expect((await cli('login', '--tenant', 'bakery', '--key', key)).code).toBe(77)
  expect((await cli('login', '--tenant', 'bakery')).stdout).toContain('tenant bakery')
  expect((await cli('release', 'list', '--json')).json()).toHaveLength(1)
  expect((await cli('login', '--tenant', 'florist')).stdout).toContain('tenant florist')

  const elsewhere = await cli('login', mother.url.replace('127.0.0.1', 'localhost'), '--key', mother.operatorKey)
  expect(readFileSync(/kept as (.*)/.exec(elsewhere.stderr)[1], 'utf8')).toContain(key)
})

it("uses a member's saved login until it has ended, and then asks for another", async () => {
  const { api: admin } = await mother.tenant('studio')
  const ada = await joined(mother, admin, 'ada@example.com', { role: 'read' })
  const env = { XDG_CONFIG_HOME: join(mother.dir, 'member') }
  await runCli(['login', mother.url], { env, input: ada.key })
  expect((await runCli(['login', '--tenant', 'studio'], { env })).stdout).toContain('as ada@example.com')

  await admin.call('DELETE /v1/members/{id}', { params: { id: ada.id } })
  expect(await runCli(['login', '--tenant', 'studio'], { env })).toMatchObject({
    code: 64,
    stderr: expect.stringContaining('no key was given'),
  })
})

it("shows a new tenant's key when the profile cannot be saved, and needs no home", async () => {
  const dir = join(mother.dir, 'unsaved')
  writeTree(dir, { 'mother/profile.json': JSON.stringify({ url: mother.url, operatorKey: mother.operatorKey }) })
  // In the way of the profile's draft, which even root cannot then write.
  const script = 'mkdir "$XDG_CONFIG_HOME/mother/profile.json.$$" && exec "$@" tenant create unsaved --json'
  const env = { XDG_CONFIG_HOME: dir, PATH: process.env.PATH }
  const ran = await promisify(execFile)('sh', ['-c', script, 'sh', process.execPath, CLI], { env })
  expect(ran.stderr).toContain('profile was not saved')

  const homeless = { XDG_CONFIG_HOME: '/dev/null', MOTHER_URL: mother.url, MOTHER_KEY: JSON.parse(ran.stdout).key }
  expect((await runCli(['key', 'list'], { env: homeless })).code).toBe(0)
})

it('leaves no secret behind when an export is interrupted', async () => {
  const { name } = await mother.tenant()
  await mother.operator.call('PATCH /v1/tenants/{name}', { params: { name }, body: { suspended: true } })
  await mother.advance(30_000)
  const dir = join(mother.dir, 'interrupted')
  mkdirSync(dir)
  const stalled = vi.spyOn(mother.deps.blobs, 'list').mockImplementation(async function* () {
    yield* await running.code.then(() => [])
  })
  onTestFinished(() => vi.restoreAllMocks())
  const running = spawnCli(mother, { key: mother.operatorKey }, ['tenant', 'export', name, join(dir, 'out.tar.gz')])
  await expect.poll(() => stalled.mock.calls.length).toBe(1)
  expect(readdirSync(dir)).toHaveLength(1)
  running.child.kill('SIGINT')
  expect(await running.code).toBe(1)
  expect(readdirSync(dir)).toEqual([])
})

it("gives a minion's grain no control over the terminal, even in JSON", async () => {
  const tenant = await mother.tenant()
  const grains = { motd: '\x9b2J\x1b[2J' }
  await (await tenant.enrol('web1')).call('PUT', 'grains', { grains })
  const ran = await tenant.cli(['minion', 'show', 'web1', '--json'])
  expect(ran.stdout).not.toMatch(/[^\P{Cc}\n]/u)
  expect(ran.json().grains).toMatchObject(grains)
})

it.each([
  [['push', '--states', ''], 'cannot be empty'],
  [['saltify', 'roster', '--category', ''], 'cannot be empty'],
  [['apikey', 'create', 'ci', '--category', ' ,'], 'cannot be empty'],
  [['audit', 'token'], 'choices are list'],
  [['login', '--ca', 'missing.pem'], 'correct --ca'],
  [['tenant', 'export', 'NAME', 'missing/out.tar.gz'], 'cannot write in'],
])('refuses %j as usage', async (words, why) => {
  const { name } = await mother.tenant()
  const args = words.map((word) => word.replace('NAME', name))
  const env = { XDG_CONFIG_HOME: mother.dir, MOTHER_URL: mother.url, MOTHER_KEY: mother.operatorKey }
  expect(await runCli(args, { env, cwd: mother.dir })).toMatchObject({ code: 64, stderr: expect.stringContaining(why) })
})
