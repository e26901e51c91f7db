import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { runCli } from '../../support/cli.ts'
import { FakeMinion } from '../../support/fake-minion.ts'
import { scratchFolders } from '../../support/folders.ts'
import { gpgKeydir } from '../../support/gpg.ts'
import { type Mother, startMother, type TestTenant } from '../../support/mother.ts'

const folder = scratchFolders()
const gpg = gpgKeydir()
let mother: Mother
let tenant: TestTenant
beforeAll(async () => {
  mother = await startMother()
  tenant = await mother.tenant()
})
afterAll(() => mother.stop())

const pillar = (args: string[], input = '') => tenant.cli(['pillar', ...args], { input })
const render = (...args: string[]) => runCli(['pillar', 'render', ...args], { env: { XDG_CONFIG_HOME: folder() } })

it('stores values as they were typed, and shows them masked with their source', async () => {
  const web = await tenant.enrol('web1')
  const files = folder({ key: '\uFEFFline 1\nline 2\n', keytab: Uint8Array.of(5, 2, 0, 255) })
  const sets = await Promise.all([
    pillar(['set', 'pin', '0123']),
    pillar(['set', 'port', '8080']),
    pillar(['set', 'code', '8080', '--text']),
    pillar(['set', 'list', '[a, 1]', '--yaml']),
    pillar(['set', 'db:password', '--minion', 'web1'], 'no # really\r\n'),
    pillar(['set', 'key', '--file', join(files, 'key')]),
    pillar(['set', 'keytab', '--file', join(files, 'keytab')]),
  ])
  for (const { code, stderr } of sets) expect([code, stderr]).toEqual([0, `Tenant ${tenant.name} at ${mother.url}\n`])
  const { pin } = await web.call('POST', 'files', { have: [] })
  expect((await web.call('POST', 'pillar', { pin })).pillar).toEqual({
    pin: '0123',
    port: 8080,
    code: '8080',
    list: ['a', 1],
    db: { password: 'no # really' },
    key: 'line 1\nline 2\n',
    keytab: { __mother__: 'bytes', value: 'BQIA/w==' },
  })
  expect((await pillar(['show', 'web1'])).stdout).toMatch(/^db:password +minion:web1 +\*{10}$/m)
  expect((await pillar(['list', '--minion', 'web1', '--reveal'])).stdout).toContain('"no # really"')
  expect((await pillar(['unset', 'db', '--minion', 'web1'])).code).toBe(0)
  expect((await pillar(['show', 'web1', '--reveal', '--json'])).json().pillar).not.toHaveProperty('db')
})

it.each([
  ['an empty pipe', ['set', 'a'], /the value is empty/],
  ['an empty gpg key', ['gpg-key', 'set', '--env', 'base'], /this key is empty; export it/],
  ['an empty minion id', ['set', 'a', '1', '--minion', ''], /a scope is/],
  ['two scopes', ['set', 'a', '1', '--minion', 'a', '--category', 'b'], /cannot be used with/],
])('stores nothing for %s', async (_, args, message) => {
  expect(await pillar(args)).toMatchObject({ code: 64, stderr: expect.stringMatching(message) })
})

it('renders a project or a pillar folder with no service', async () => {
  const dir = folder({
    'salt/top.sls': 'base: {}',
    'pillar/top.sls': "base: {'N@web and G@mother:category:staging': [main]}",
    'pillar/main.sls': 'host: {{ grains.id }}\ncpus: {{ grains.num_cpus * grains.factor }}',
    'grains.json': '{"local": {"id": "web1", "num_cpus": 4}}',
    master: 'nodegroups:\n  web: web*',
  })
  const flags = ['--grains', join(dir, 'grains.json'), '--nodegroups', join(dir, 'master'), '--category', 'staging']
  for (const path of [dir, join(dir, 'pillar')]) {
    expect((await render(path, ...flags, '--grain', 'factor=2', '--json')).json().pillar).toEqual({
      host: 'web1',
      cpus: 8,
    })
  }
  expect(await render(dir, ...flags)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining("pillar/main.sls:2: 'factor' is undefined"),
  })
})

it('refuses in render and in push what cannot render here', async () => {
  const dir = folder({ 'salt/top.sls': 'base: {}', 'pillar/top.sls': 'base: {}', 'pillar/old.sls': '#!py\n' })
  for (const result of [await render(dir), await tenant.cli(['push', dir])]) {
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/pillar\/old.sls:1: .*write it in Jinja/) })
  }
})

it('says that a deletion detached values, and hands them on or discards them only when told to', async () => {
  const own = await mother.tenant()
  const run = (line: string) => own.cli(line.split(' '), { input: '' })
  const token = await own.token()
  expect((await run('pillar set password hunter2 --minion db1')).stderr).toContain('there is no minion db1')
  expect((await run(`pillar set password hunter2 --minion db1 --token ${token}`)).code).toBe(0)
  await (await FakeMinion.create({ url: mother.url, id: 'db1' })).enrol(token)
  expect((await run('key delete db1')).stderr).toContain('minion:db1 now apply to nobody')
  expect((await run('pillar list --detached')).stdout).toMatch(/^minion:db1 +password +detached/m)

  await own.enrol('db1')
  expect((await run('pillar hand-on minion:db1')).stderr).toContain('Give password to minion:db1? Pass --yes')
  expect((await run('pillar hand-on minion:db1 --yes')).code).toBe(0)
  expect((await run('pillar show db1 --reveal')).stdout).toMatch(/^password +minion:db1 +hunter2$/m)
  await run('key delete db1')
  expect((await run('pillar discard minion:db1 --yes')).stdout).toContain('Removed password.')
  expect(await own.api.all('GET /v1/pillar/values')).toEqual([])
})

it('says how many refusals it does not show', async () => {
  const files = Array.from({ length: 53 }, (_, at) => [`pillar/old${at}.sls`, '#!py\n'])
  const dir = folder({ 'salt/top.sls': 'base: {}', ...Object.fromEntries(files) })
  for (const { stderr } of [await render(dir), await tenant.cli(['push', dir])]) expect(stderr).toContain('and 3 more')
})

it("renders with the project's states in sight, and not without the nodegroups that it needs", async () => {
  const top = "base: {'*': [salt.main]}"
  const dir = folder({
    'salt/web/init.sls': '',
    'pillar/top.sls': top,
    'pillar/salt/main.sls': "web: {{ salt['slsutil.file_exists']('web/init.sls') }}",
  })
  expect((await render(dir, '--json')).json().pillar).toEqual({ web: true })
  expect((await render(folder({ 'top.sls': top, 'salt/main.sls': 'a: 1' }), '--json')).json().pillar).toEqual({ a: 1 })
  expect(await render(folder({ 'top.sls': "base: {'N@web': [a]}" }))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--nodegroups'),
  })
})

it('stores, lists and removes a gpg key, and renders offline with a folder of keys', async () => {
  const environments = async () =>
    JSON.parse((await pillar(['gpg-key', 'list', '--json'])).stdout).map((key) => key.environments)
  expect((await pillar(['gpg-key', 'set', '--env', 'base'], gpg.privateKey)).stdout).toContain(gpg.fingerprint)
  await pillar(['gpg-key', 'set', '--keydir', gpg.home, '--env', 'dev,qa'])
  expect((await pillar(['gpg-key', 'remove', gpg.fingerprint])).stderr).toContain('--yes')
  await pillar(['gpg-key', 'remove', gpg.fingerprint.toLowerCase(), '--env', 'dev', '--yes'])
  expect(await environments()).toEqual([['base', 'qa']])

  const dir = folder({ 'top.sls': "base: {'*': [a]}", 'a.sls': gpg.encryptIn('#!yaml|gpg\nword: |\n  @GPG(opened)@') })
  expect((await render(dir)).stderr).toContain('--gpg-keydir')
  expect((await render(dir, '--gpg-keydir', gpg.home)).stdout).toMatch(/word +pillar\/a.sls +opened/)
})
