/** A minion that the first release installed is upgraded, and no managed /etc/salt can then cut it off. */
import { generateKeyPairSync } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { extensionFiles, packExtension } from '../../scripts/build/minion.ts'
import { scratchFolders } from '../support/folders.ts'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { releasedDist, VERSION_0_1_0 } from '../support/released-build.ts'
import { installMinion, runProcess, type SaltMinion, saltBin } from '../support/salt.ts'

const folder = scratchFolders()
let mother: Mother
let tenant: TestTenant
let minion: SaltMinion
let assets: string

const run = async (fun: string, arg = [], kwarg = {}) =>
  (await tenant.run('web-1', fun, { arg, kwarg })).minions['web-1']
const etc = (path = '') => join(minion.root, 'etc/salt', path)
const ourFile = () => readFileSync(etc('minion.d/zz-mother.conf'), 'utf8')
const daemonPid = () => readFileSync(join(minion.root, 'var/run/salt-minion.pid'), 'utf8')

beforeAll(async () => {
  mother = await startMother()
  tenant = await mother.tenant()
  assets = mother.deps.settings.assetsDir
  mother.deps.settings.assetsDir = join(await releasedDist(VERSION_0_1_0), 'assets')
  minion = await installMinion({ url: mother.url, token: await tenant.token(), id: 'web-1', dir: folder() })
  await minion.start()
})

afterAll(async () => {
  await minion?.stop()
  await mother.stop()
})

describe('an upgrade from version 1', () => {
  const listed = async () => (await tenant.cli(['minion', 'list', 'web-1'])).stdout

  it('puts the former settings back with the former extension, if the new one fails under its own', async () => {
    const [before, version] = [ourFile(), readlinkSync(join(minion.root, 'opt/mother/current'))]
    const files = await extensionFiles()
    const path = 'lib/mother_minion/engine.py'
    files.set(path, Buffer.concat([files.get(path), Buffer.from('Link = None\n')]))
    mother.deps.settings.assetsDir = folder({ 'minion/extension.tar.gz': packExtension(files) })

    expect(await run('mother.upgrade')).toMatchObject({ status: 'failed', return: expect.stringContaining('is back') })
    expect(await minion.log()).toContain("Restarting salt-minion, as Mother's settings have changed")
    await expect.poll(ourFile).toBe(before)
    await expect.poll(async () => (await run('config.get', ['master'])).return).toBe('localhost')
    expect(readlinkSync(join(minion.root, 'opt/mother/current'))).toBe(version)
  })

  // That release is still current in the next test, so it must not stand in the way of the upgrade.
  it('is needed for a release that has settings', async () => {
    await pushProject(tenant.api, folder({ 'salt/a.sls': 'a: test.nop', 'mother.yaml': 'settings: {failhard: true}' }))
    const refused = await run('state.apply', ['a'])
    expect([refused.status, JSON.stringify(refused.return)]).toEqual([
      'failed',
      expect.stringContaining('mother.upgrade'),
    ])
  })

  it('is one command, which brings the settings up to date and leaves out a minion that is away', async () => {
    mother.deps.settings.assetsDir = assets
    const away = await tenant.enrol('away-1')
    await away.call('PUT', 'grains', { grains: {}, extension: '0123456789ab' })
    await expect.poll(listed).toMatch(/EXTENSION.*\nweb-1 .* old /)
    const pid = daemonPid()

    const upgraded = await tenant.cli(['minion', 'upgrade', '--json'])
    expect([upgraded.code, upgraded.stderr]).toEqual([3, expect.stringContaining('old extension: away-1.')])
    expect(upgraded.json().minions).toEqual({ 'web-1': expect.objectContaining({ status: 'succeeded' }) })
    const job = await tenant.api.call('GET /v1/jobs/{jid}', { params: { jid: upgraded.json().jid } })
    expect(job.rollout).toMatchObject({ canary: expect.anything(), batch: '25%', maxFailures: 0 })
    expect(daemonPid()).not.toBe(pid)
    expect((await run('state.apply', ['a'])).status).toBe('succeeded')
    expect((await run('grains.get', ['master'])).return).toBe('127.0.0.1')

    await expect.poll(listed).toMatch(/web-1 .* current /)
    expect(await tenant.cli(['minion', 'upgrade', 'web-*'])).toMatchObject({
      code: 0,
      stdout: 'No minion has an old extension.\n',
    })
    expect((await tenant.cli(['minion', 'upgrade', 'db-*'])).code).toBe(2)
  })
})

/** What the next start of the daemon would read, by Salt's own code. */
const NEXT_START = `
import json, sys, salt.config
opts = salt.config.minion_config(sys.argv[1], ignore_config_errors=False)
print(json.dumps({name: opts.get(name) for name in sys.argv[2:]}))`

describe('a managed /etc/salt', () => {
  const managed = (path: string, contents: string) => ({ [etc(path)]: { file: ['managed', { contents }] } })
  const cleaned = (path: string, more = []) => ({
    [etc(path)]: { file: ['recurse', { source: 'salt://minion.d' }, { clean: true }, ...more] },
  })
  const otherKey = () =>
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' })
  const SOUND = {
    id: 'web-1',
    master: '127.0.0.1',
    master_type: 'disable',
    engines: expect.arrayContaining([{ mother: {} }]),
    fileserver_backend: ['mother'],
  }

  async function nextStart(...more: string[]) {
    const ran = await runProcess(join(saltBin(), 'python'), [
      '-c',
      NEXT_START,
      etc('minion'),
      ...Object.keys(SOUND),
      ...more,
    ])
    expect(ran.code, ran.stderr).toBe(0)
    return JSON.parse(ran.stdout)
  }

  async function expectCaught(states: object, said: string) {
    const ran = await run('state.high', [states])
    const failed = Object.values(ran.return).filter((state) => state.result !== true)
    expect([ran.status, failed], JSON.stringify(ran.return)).toEqual([
      'failed',
      [expect.objectContaining({ comment: expect.stringContaining(said) })],
    ])
  }

  function tidy() {
    rmSync(etc('minion.d/zzz.conf'), { force: true })
    writeFileSync(etc('minion'), '')
  }

  beforeAll(async () => {
    const clean = JSON.stringify(cleaned('minion.d', [{ exclude_pat: '_*' }]))
    await pushProject(
      tenant.api,
      folder({ 'salt/minion.d/f_defaults.conf': 'master: salt\n', 'salt/clean.sls': clean }),
    )
  })

  it.each([
    [
      "minion.d cleaned but for '_*'",
      () => cleaned('minion.d', [{ exclude_pat: '_*' }]),
      'zz-mother.conf had been removed',
    ],
    ['all of it cleaned', () => cleaned(''), 'had lost key.pem, enrolment.json'],
    [
      "Mother's file replaced",
      () => managed('minion.d/zz-mother.conf', 'master: a'),
      'zz-mother.conf had been changed',
    ],
    ['another default_include', () => managed('minion', 'default_include: own.d/*.conf'), "without Mother's `id`"],
    [
      'a later list of masters',
      () => managed('minion.d/zzz.conf', 'master: [a, b]'),
      "zzz.conf left Salt without Mother's `master`",
    ],
    [
      'engines in an included file',
      () => ({ ...managed('minion', '{"include": ["own"]}'), ...managed('own', 'engines: []\nmaster_type: str') }),
      "own left Salt without Mother's `master_type`, `engines`",
    ],
    [
      'a file that Salt cannot read',
      () => managed('minion.d/zzz.conf', 'a: 1\na: 2'),
      'zzz.conf is not valid YAML at line 2',
    ],
    [
      'a value that Salt refuses',
      () => managed('minion.d/zzz.conf', 'signing_algorithm: no'),
      'sets `signing_algorithm`',
    ],
    ['another key', () => managed('pki/mother/key.pem', otherKey()), 'had been replaced, and are back'],
  ])('fails the run, and mends it: %s', async (_, states, said) => {
    tidy()
    await expectCaught(states(), said)
    expect(await nextStart()).toEqual(SOUND)
    expect((await run('mother.whoami')).status).toBe('succeeded')
  })

  it('does not take a proxy that does not work', async () => {
    const refusing = createServer((socket) => socket.destroy())
    await once(refusing.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void refusing.close())
    tidy()
    await expectCaught(
      managed('minion.d/zzz.conf', `mother_proxy: http://127.0.0.1:${refusing.address().port}`),
      'cannot be reached that way',
    )
    expect(await nextStart('mother_proxy')).toEqual({ ...SOUND, mother_proxy: null })
  })

  it("passes a run that does no harm, and keeps the user's engines beside Mother's", async () => {
    tidy()
    const states = {
      ...cleaned('minion.d', [{ exclude_pat: 'zz-mother.conf' }]),
      ...managed('minion', 'engines: [reactor]'),
    }
    expect((await run('state.high', [states])).status).toBe('succeeded')
    expect(await nextStart()).toEqual({ ...SOUND, engines: ['reactor', { mother: {} }] })
  })

  it('puts back the newest key', async () => {
    tidy()
    const { fingerprint } = (await run('mother.rotate_key')).return
    await expectCaught({ [etc('pki')]: { file: ['absent'] } }, 'had lost key.pem')
    expect((await run('mother.whoami')).return).toMatchObject({ fingerprint })
  })

  it('fails a run of salt-call, and a scheduled one', async () => {
    const called = await minion.call('state.apply', 'clean')
    expect([called.code, called.stdout]).toEqual([2, expect.stringContaining('zz-mother.conf had been removed')])

    const job = { function: 'state.apply', job_args: ['clean'], seconds: 3600, run_on_start: true, persist: false }
    const known = (await tenant.api.all('GET /v1/jobs')).map(({ jid }) => jid)
    expect((await run('schedule.add', ['clean'], job)).status).toBe('succeeded')
    const scheduled = async () =>
      (await tenant.api.all('GET /v1/jobs')).filter(({ jid, fun }) => fun === 'state.apply' && !known.includes(jid))
    await expect
      .poll(async () => (await scheduled()).filter(({ user }) => user !== 'salt-call'))
      .toContainEqual(expect.objectContaining({ verdict: 'failed' }))
    await expect.poll(ourFile).toContain('master_type')
  })

  it('leaves a minion that comes back after a restart', async () => {
    // Without Mother's file, a daemon would not even stay under its root.
    expect(await nextStart()).toEqual(SOUND)
    await minion.stop()
    await minion.start()
    expect((await run('state.high', [{ a: { test: ['nop'] } }])).status).toBe('succeeded')
  })
})
