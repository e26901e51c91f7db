import { once } from 'node:events'
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { createServer, request } from 'node:http'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { createApp } from '../../functions/api/app.ts'
import { extensionFiles, packExtension } from '../../scripts/build/minion.ts'
import { sha256 } from '../../shared/hash.ts'
import { scratchFolders } from '../support/folders.ts'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { installMinion, minionAt, runInstallScript, runProcess, saltBin, saltEnv } from '../support/salt.ts'

const folder = scratchFolders()
let mother: Mother
let tenant: TestTenant

const install = (root: string, args: string[], env = {}) =>
  runInstallScript(mother.url, ['--root', root, '--salt-bin', saltBin(), ...args], env)
const keyOf = async (id: string, of = tenant) => (await of.api.all('GET /v1/keys')).find((key) => key.id === id)

/** Each file's size and time of change. */
const snapshot = (root: string) =>
  readdirSync(root, { recursive: true })
    .map((path) => [path, statSync(join(root, path))] as const)
    .filter(([, stat]) => stat.isFile())
    .map(([path, stat]) => `${path} ${stat.size} ${stat.mtimeMs}`)

/** The files under `root` that hold this text. */
const holding = (root: string, text: string) =>
  readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path).includes(text))

beforeAll(async () => {
  mother = await startMother()
  tenant = await mother.tenant()
})

afterAll(() => mother.stop())

it('serves the same archive from the same files, in any order', async () => {
  const served = Buffer.from(await (await fetch(`${mother.url}/minion/v1/extension.tar.gz`)).arrayBuffer())
  expect(sha256(packExtension(new Map([...(await extensionFiles())].reverse())))).toBe(sha256(served))
})

it('puts no odd host into the script', async () => {
  const response = await createApp(mother.deps).request("http://a'$(id)'.example/install.sh")
  expect([response.status, (await response.json()).code]).toEqual([400, 'bad_host'])
})

it.each([
  [[], 'no token; pass --token'],
  [['--token'], '--token needs a value'],
  [['--tokn=secret'], 'unknown option --tokn;'],
  [['secret'], 'an argument has no option before it'],
  [['--open', '--token', 'secret'], '--open takes no token'],
  [['--token', 'secret', '--salt-version', '3005'], 'Mother needs Salt 3006 or later'],
  [['--token', 'secret', '--salt-bin', '/nowhere'], 'there is no salt-call in /nowhere'],
])('refuses the arguments %j', async (args, message) => {
  const { code, stderr } = await install(folder(), args)
  expect([code, stderr]).toEqual([64, expect.stringContaining(message)])
  expect(stderr).not.toContain('secret')
})

it('installs nothing from an archive with the wrong checksum', async () => {
  const root = folder()
  const script = (await (await fetch(`${mother.url}/install.sh`)).text()).replace(/^sha256='./m, "sha256='x")
  const args = ['-s', '--', '--token', await tenant.token(), '--root', root, '--salt-bin', saltBin()]
  const { code, stderr } = await runProcess('sh', args, saltEnv(), script)
  expect([code, stderr]).toEqual([1, expect.stringContaining('checksum is wrong')])
  expect(readdirSync(root)).toEqual([])
})

it('refuses a Salt that is too old', async () => {
  const old = folder({ 'salt/__init__.py': '', 'salt/version.py': '__version_info__ = (3004, 1)\n' })
  const root = folder()
  const { code, stderr } = await install(root, ['--token', await tenant.token()], { PYTHONPATH: old })
  expect([code, stderr]).toEqual([1, expect.stringContaining('is 3004, and Mother needs 3006 or later')])
  expect(readdirSync(root)).toEqual([])
})

it('enrols and applies though the first try of each request gets a 503', async () => {
  const tried = new Set(['/install.sh'])
  const flaky = createServer((incoming, response) => {
    const { url, method, headers } = incoming
    if (!tried.has(url) && tried.add(url)) return response.writeHead(503).end()
    const forward = request(mother.url + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    )
    incoming.pipe(forward)
  })
  await once(flaky.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void flaky.close())
  const own = await mother.tenant()
  await pushProject(own.api, folder({ 'salt/top.sls': "base: {'*': [a]}", 'salt/a.sls': 'a: test.nop' }))
  const url = `http://127.0.0.1:${flaky.address().port}`
  const script = (await (await fetch(`${url}/install.sh`)).text()).replace(/^url=.*/m, `url=${url}`)
  const args = ['-s', '--', '--token', await own.token(), '--root', folder(), '--salt-bin', saltBin(), '--apply']

  const { code, stdout, stderr } = await runProcess('sh', args, saltEnv(), script)
  expect([code, stdout], stderr).toEqual([0, expect.stringMatching(/Succeeded: 1/)])
  expect([...tried]).toEqual(expect.arrayContaining(['/minion/v1/extension.tar.gz', '/minion/v1/enrol']))
})

it('gives the reason for a refused enrolment, and leaves Salt unconfigured', async () => {
  const root = folder()
  const { code, stderr } = await install(root, ['--token', await tenant.token({ ids: 'db*' }), '--id', 'web-9'])
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^install\.sh: Mother refused .*db\*.*\n$/)])
  expect(existsSync(join(root, 'etc/salt/minion.d'))).toBe(false)
})

it('enrols with a token that no child sees, and changes nothing the second time', async () => {
  const root = join(folder(), 'my root')
  const token = await tenant.token({ uses: 1 })
  // A stand-in for Salt's Python that takes down its arguments and environment.
  const bin = folder({
    'salt-call': '#!/bin/sh\n',
    python3: `#!/bin/sh\n{ echo "$*"; env; } >>"$0.seen"\nexec ${saltBin()}/python "$@"\n`,
  })
  for (const name of ['salt-call', 'python3']) chmodSync(join(bin, name), 0o755)
  const contact = `Ann O'Neil <ann@example.com> $(id)`
  const args = ['--id', 'web-1', '--contact', contact, '--category', 'vagrant', '--salt-bin', bin]

  const first = await install(root, args, { MOTHER_TOKEN: `${token}\r` })
  expect(first.code, first.stderr).toBe(0)
  expect(await tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web-1' } })).toMatchObject({
    contact,
    category: 'vagrant',
  })
  const seen = readFileSync(join(bin, 'python3.seen'), 'utf8')
  expect([seen.includes('mother_minion.install'), seen.includes(token)]).toEqual([true, false])
  expect(statSync(join(root, 'etc/salt/pki/mother/key.pem')).mode & 0o777).toBe(0o600)

  const before = snapshot(root)
  const second = await install(root, [...args, '--token', token])
  expect([second.code, second.stdout]).toEqual([0, expect.stringContaining('Nothing changed')])
  expect(snapshot(root)).toEqual(before)
})

it('takes over from another master or tenant only with --force, and keeps a backup', async () => {
  const main = '\ufeffmaster: old.example\r\nid: legacy-1\r\npillarenv: prod\r\ndefault_include: own.d/*.conf\r\n'
  const root = folder({ 'etc/salt/minion': main, 'etc/salt/own.d/a.conf': 'startup_states: highstate\n' })
  const named = expect.stringMatching(/`pillarenv` in \S+\/minion names.*\n.*`startup_states` in \S+a\.conf will run/)
  const other = await mother.tenant()
  const [ours, theirs] = [await tenant.token(), await other.token()]

  expect(await install(root, ['--token', ours])).toMatchObject({
    code: 1,
    stdout: named,
    stderr: expect.stringContaining('has the master old.example'),
  })
  expect(await keyOf('legacy-1')).toBeUndefined()
  const forced = await install(root, ['--token', ours, '--force'])
  expect(forced.stdout.split('kept in')[0]).toEqual(named)
  expect(readFileSync(join(/kept in (.*)/.exec(forced.stdout)[1], 'minion'), 'utf8')).toBe(main)
  expect((await minionAt(root, { id: 'legacy-1' }).call('grains.get', 'master')).value).toBe('127.0.0.1')

  expect(await install(root, ['--token', theirs])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`the tenant ${tenant.name}`),
  })
  expect(await keyOf('legacy-1', other)).toBeUndefined()
  expect((await install(root, ['--token', theirs, '--force'])).code).toBe(0)
  expect((await keyOf('legacy-1', other)).fingerprint).not.toBe((await keyOf('legacy-1')).fingerprint)

  expect(holding(root, 'PRIVATE KEY-----')).toContainEqual(expect.stringContaining('var/backups'))
  expect((await install(root, ['--uninstall'])).code).toBe(0)
  expect(holding(root, 'PRIVATE KEY-----')).toEqual([])
  expect(readFileSync(join(root, 'etc/salt/minion'), 'utf8')).toBe(main)
  expect(readdirSync(join(root, 'etc/salt/minion.d'))).toEqual([])
  expect((await install(root, ['--uninstall'])).stdout).toContain('Nothing changed')
})

it('ends a running job when it uninstalls, and leaves no pillar', async () => {
  const [own, out] = [await mother.tenant(), folder()]
  const project = {
    'pillar/top.sls': "base: {'*': [db]}",
    'pillar/db.sls': 'password: swordfish',
    'salt/quick.sls': 'quick:\n  test.nop:\n    - name: {{ pillar.password }}',
    'salt/slow.sls': `'echo $$ >${out}/pid; exec sleep 300': cmd.run\n${out}/after: file.touch`,
  }
  await pushProject(own.api, folder(project))
  const minion = await installMinion({ url: mother.url, token: await own.token(), id: 'web-1', dir: folder() })
  onTestFinished(() => minion.kill())
  await minion.start()
  expect((await own.run('web-1', 'state.apply', { arg: ['quick'] })).verdict).toBe('succeeded')
  await own.start('web-1', 'state.apply', { arg: ['slow'] })
  await own.start('web-1', 'state.single', { arg: ['file.touch', `${out}/queued`] })
  await expect.poll(() => readFileSync(join(out, 'pid'), 'utf8')).toMatch(/\d\n/)
  const sleeper = readFileSync(join(out, 'pid'), 'utf8').trim()
  expect(holding(minion.root, 'swordfish')).not.toEqual([])

  expect(await install(minion.root, ['--uninstall'])).toMatchObject({ code: 0, stderr: '' })
  const left = async () => (await runProcess('ps', ['-A', '-ww', '-o', 'pid=,args='])).stdout.split('\n')
  const isOurs = (line: string) => line.includes(minion.root) || line.trim() === `${sleeper} sleep 300`
  await expect.poll(async () => (await left()).filter(isOurs)).toEqual([])
  expect(readdirSync(out)).toEqual(['pid'])
  // The log is the machine's own record, and at this test's level it names each state.
  expect(holding(minion.root, 'swordfish')).toEqual([join(minion.root, 'var/log/salt/minion')])
  expect(holding(minion.root, 'PRIVATE KEY-----')).toEqual([])
  expect(existsSync(join(minion.root, 'var/lib/mother'))).toBe(false)
})

it('applies local states with the open library, then enrols and ends with the status of its highstate', async () => {
  const out = folder()
  const root = folder({
    'srv/salt/top.sls': "base: {'*': [mine]}",
    'srv/salt/mine.sls': `${out}/{{ pillar.name }}:\n  file.managed:\n    - source: salt://nginx/init.sls\n`,
    'srv/pillar/top.sls': "base: {'*': [mine]}",
    'srv/pillar/mine.sls': 'name: copied',
  })
  const open = await install(root, ['--open', '--id', 'open-1', '--apply'])
  expect(open.code, open.stdout + open.stderr).toBe(0)
  expect(readFileSync(join(out, 'copied'))).toEqual(
    readFileSync(new URL('../../formulas/nginx/nginx/init.sls', import.meta.url)),
  )
  expect(existsSync(join(root, 'etc/salt/pki/mother/key.pem'))).toBe(false)

  await pushProject(
    tenant.api,
    folder({ 'salt/top.sls': "base: {'*': [a]}", 'salt/a.sls': 'a: test.fail_without_changes' }),
  )
  const enrolled = await install(root, ['--token', await tenant.token(), '--apply'])
  expect([enrolled.code, enrolled.stdout]).toEqual([
    2,
    expect.stringMatching(/^Failed: a .*Succeeded: 0 .*Failed: 1/ms),
  ])
  const minion = minionAt(root, { id: 'open-1' })
  try {
    await minion.start()
    await expect
      .poll(() => tenant.api.call('GET /v1/minions/{id}', { params: { id: 'open-1' } }))
      .toMatchObject({ conformity: { status: 'failing' } })
  } finally {
    await minion.stop()
  }
})
