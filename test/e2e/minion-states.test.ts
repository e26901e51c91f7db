import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { createServer, request } from 'node:http'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { sha256 } from '../../shared/hash.ts'
import { scratchFolders } from '../support/folders.ts'
import { inThisLane } from '../support/lanes.ts'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { installMinion, type SaltMinion } from '../support/salt.ts'

const folder = scratchFolders()
let mother: Mother
let requests: string[] = []

/** Stands before the service, to count what minions ask of it. */
const tap = createServer((incoming, outgoing) => {
  const { method, headers, url } = incoming
  requests.push(url.replace('/minion/v1/', '').split(/[/?]/)[0])
  const onward = request(`${mother.url}${url}`, { method, headers, agent: false }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers))
  })
  incoming.pipe(onward.on('error', () => outgoing.destroy()))
})

beforeAll(async () => {
  mother = await startMother()
  await once(tap.listen(0, '127.0.0.1'), 'listening')
})

afterAll(async () => {
  tap.closeAllConnections()
  tap.close()
  await mother.stop()
})

describe.each(inThisLane(['3008', '3006']))('Salt %s', (salt) => {
  const out = folder()
  const written = (name: string) => readFileSync(join(out, name), 'utf8').trim()
  const write = (name: string, contents: string) => `${out}/${name}:\n  file.managed:\n    - contents: "${contents}"\n`
  let tenant: TestTenant
  let minion: SaltMinion

  const push = (files, env = 'base') => pushProject(tenant.api, folder(files), { env })
  const run = async (fun, arg = [], kwarg = {}) => (await tenant.run('web-1', fun, { arg, kwarg })).minions['web-1']
  const release = (word: string, before = '') => ({
    'salt/top.sls': "base: {'*': [site]}",
    'salt/site.sls': `${before}${out}/file:\n  file.managed:\n    - source: salt://file\n${write('pillar', '{{ pillar.word }}')}`,
    'salt/file': word,
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': `word: ${word}`,
  })

  beforeAll(async () => {
    tenant = await mother.tenant()
    const url = `http://127.0.0.1:${tap.address().port}`
    minion = await installMinion({ url, token: await tenant.token(), id: 'web-1', dir: join(mother.dir, salt), salt })
    await minion.start()
    // The minion's start-up is over, and will not be counted.
    const settled = async () =>
      existsSync(join(minion.root, 'run/mother-taken')) && (await minion.log()).includes('Listening for')
    await vi.waitUntil(settled, { timeout: 60_000 })
    await run('test.ping')
  })

  it('copies files and folders to the minion and back, and keeps what cp.push sends', async () => {
    const cli = async (...args) => {
      const ran = await tenant.cli(args)
      expect(ran.code, ran.stdout + ran.stderr).toBe(0)
    }
    const [here, there] = [
      folder({ 'site/empty': '', 'site/sub/é b.txt': 'text', motd: 'new' }),
      folder({ motd: 'old' }),
    ]
    const large = randomBytes(20 * 2 ** 20)
    writeFileSync(join(here, 'site/large'), large, { mode: 0o700 })
    chmodSync(join(there, 'motd'), 0o640)
    await cli('cp', 'web-1', join(here, 'site'), join(here, 'motd'), there)
    const modeOf = (...path) => statSync(join(...path)).mode & 0o777
    expect([readFileSync(join(there, 'motd'), 'utf8'), modeOf(there, 'motd'), modeOf(there, 'site/large')]).toEqual([
      'new',
      0o640,
      0o700,
    ])

    await cli('cp', '--from', 'web-1', join(there, 'site'), join(here, 'back'))
    const back = join(here, 'back/web-1/site')
    expect(readdirSync(back, { recursive: true }).sort()).toEqual(['empty', 'large', 'sub', 'sub/é b.txt'])
    expect([sha256(readFileSync(join(back, 'large'))), modeOf(back, 'large')]).toEqual([sha256(large), 0o600])
    expect(await run('cp.send_files', [join(there, 'none')])).toMatchObject({
      status: 'failed',
      return: expect.stringContaining('is missing'),
    })

    expect(
      (await run('cp.push', [join(there, 'motd')], { upload_path: '/kept/motd', remove_source: true })).return,
    ).toBe(true)
    expect((await run('cp.push_dir', [join(there, 'site')], { glob: '*.txt', upload_path: '/kept' })).return).toBe(true)
    expect(readdirSync(there)).toEqual(['site'])
    const paths = (await tenant.api.all('GET /v1/files')).map(({ path }) => path)
    expect(paths.sort()).toEqual(['/kept/motd', '/kept/sub/é b.txt'])
    await cli('file', 'get', 'web-1', '/kept/motd', join(here, 'got'))
    expect(readFileSync(join(here, 'got'), 'utf8')).toBe('new')
    await cli('file', 'delete', 'web-1', '/kept', '--yes')
    expect(await tenant.api.all('GET /v1/files')).toEqual([])
  })

  afterAll(() => minion?.stop())

  it('takes at most 8 requests for a first highstate over 50 files, and 4 when nothing has changed', async () => {
    const names = Array.from({ length: 25 }, (_, n) => `s${n}`)
    const project = folder({
      'salt/top.sls': `base: {'*': [${names}]}`,
      ...Object.fromEntries(
        names.flatMap((name) => [
          [`salt/${name}.sls`, `${out}/${name}:\n  file.managed:\n    - source: salt://${name}.txt\n`],
          [`salt/${name}.txt`, name],
        ]),
      ),
    })
    await pushProject(tenant.api, project)
    const highstate = async () => {
      requests = []
      expect((await run('state.apply')).status).toBe('succeeded')
      // On a slow machine a run also sends heartbeats, which go by time and not by files.
      const counted = requests.filter((route, at) => route !== 'sync' || at === requests.indexOf('sync'))
      await run('test.ping') // Waits for any reload that the run caused.
      return counted
    }
    const first = await highstate()
    expect(written('s24')).toBe('s24')
    expect(first.length, `${first}`).toBeLessThanOrEqual(8)
    expect(await highstate()).toEqual(['sync', 'files', 'pillar', 'returns'])
  })

  it('is in line after that, drifted by a test run once a file is edited, and changed by the repair', async () => {
    const conformity = async () =>
      (await tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web-1' } })).conformity.status
    await expect.poll(conformity).toBe('in-line')
    writeFileSync(join(out, 's3'), 'edited')
    await run('state.apply', [], { test: true })
    await expect.poll(conformity).toBe('drifted')
    expect(written('s3')).toBe('edited')
    await run('state.apply')
    await expect.poll(conformity).toBe('changed')
  })

  it('syncs modules in a highstate only when there is one to add, to change, to mend or to remove', async () => {
    const seen = "{{ salt['early.answer']() if 'early.answer' in salt else 'none' }}"
    const module = (answer) => ({ 'salt/_modules/early.py': `def answer():\n    return '${answer}'\n` })
    const synced = join(minion.root, 'var/cache/salt/minion/extmods/modules')
    // Salt's sync deletes whatever the release does not have, bytecode included.
    const witness = join(synced, '__pycache__/witness')
    const highstate = async (more = {}) => {
      await push({ 'salt/top.sls': "base: {'*': [site]}", 'salt/site.sls': write('synced', seen), ...more })
      mkdirSync(dirname(witness), { recursive: true })
      writeFileSync(witness, '')
      expect(await run('state.apply')).toMatchObject({ status: 'succeeded' })
      return [written('synced'), existsSync(witness) ? 'left' : 'synced']
    }
    expect(await highstate()).toEqual(['none', 'left'])
    expect(await highstate(module('one'))).toEqual(['one', 'synced'])
    expect(await highstate({ ...module('one'), 'salt/_runners/other.py': '' })).toEqual(['one', 'left'])
    expect(await highstate(module('two'))).toEqual(['two', 'synced'])
    writeFileSync(join(synced, 'early.py'), "def answer():\n    return 'old'\n")
    expect(await highstate(module('two'))).toEqual(['two', 'synced'])
    expect(await highstate()).toEqual(['none', 'synced'])
  })

  it('runs a job even if the process that was forked for it has died', async () => {
    const { return: runner } = await run('cmd.run', ['ps -o ppid= -p $PPID'], { python_shell: true })
    const children = () => readFileSync(`/proc/${runner.trim()}/task/${runner.trim()}/children`, 'utf8').trim()
    // Chores and ended jobs are its children too, but they do not stay.
    const seen = []
    await expect.poll(() => seen.push(children()) && seen.slice(-2).join(), { interval: 1500 }).toMatch(/^(\d+),\1$/)
    const spare = seen.at(-1)
    process.kill(Number(spare), 'SIGKILL')
    await expect.poll(() => readFileSync(`/proc/${spare}/stat`, 'utf8')).toContain(') Z')
    expect(await run('test.echo', ['still here'])).toMatchObject({ status: 'succeeded', return: 'still here' })
  })

  it('keeps modes, links and empty folders, syncs modules, and fetches a large file only when it is used', async () => {
    const large = randomBytes(3_000_000)
    const project = folder({
      'salt/tree.sls': `${out}/tree:\n  file.recurse:\n    - source: salt://tree\n    - file_mode: keep\n    - keep_symlinks: true\n    - include_empty: true\n`,
      'salt/tree/é run.sh': 'true',
      'salt/tree/link': { link: 'é run.sh' },
      'salt/tree/empty/': '',
      'salt/_modules/ours.py': 'def answer():\n    return 42\n',
      'salt/large': large,
    })
    chmodSync(join(project, 'salt/tree/é run.sh'), 0o755)
    await pushProject(tenant.api, project)

    expect(await run('state.apply', ['tree'])).toMatchObject({ status: 'succeeded' })
    expect(statSync(join(out, 'tree/é run.sh')).mode & 0o777).toBe(0o755)
    expect(readlinkSync(join(out, 'tree/link'))).toBe('é run.sh')
    expect(readdirSync(join(out, 'tree/empty'))).toEqual([])
    expect(readdirSync(join(minion.root, 'var/lib/mother/blobs'))).not.toContain(sha256(large))

    await run('cp.get_file', ['salt://large', join(out, 'large')])
    expect(readFileSync(join(out, 'large')).equals(large)).toBe(true)
    expect((await run('saltutil.sync_all')).status).toBe('succeeded')
    expect((await run('ours.answer')).return).toBe(42)
  })

  it('does not mix releases when a push lands in the middle of a run', async () => {
    const wait = `gate:\n  cmd.run:\n    - name: touch ${out}/waiting; until [ -e ${out}/open ]; do sleep 0.2; done\n`
    await push(release('one', wait))
    const job = await tenant.start('web-1', 'state.apply')
    await expect.poll(() => existsSync(join(out, 'waiting'))).toBe(true)
    await push(release('two'))
    writeFileSync(join(out, 'open'), '')
    expect((await tenant.wait(job.jid)).minions['web-1'].releases).toEqual(job.releases)
    expect([written('file'), written('pillar')]).toEqual(['one', 'one'])

    await run('state.apply')
    expect([written('file'), written('pillar')]).toEqual(['two', 'two'])
    await tenant.api.call('POST /v1/environments/{name}/rollback', { params: { name: 'base' }, body: {} })
    await run('state.apply')
    expect([written('file'), written('pillar')]).toEqual(['one', 'one'])
  })

  it('shows a changed nodegroup and category to the very next job, its pillar and its top file', async () => {
    const group = (name: string, definition: string) =>
      tenant.api.call('PUT /v1/nodegroups/{name}', { params: { name }, body: { definition } })
    await group('db', 'db*')
    await group('web', 'none')
    await push({
      'salt/top.sls':
        "base:\n  web: [{match: nodegroup}, a]\n  'N@web and not N@db and G@mother:category:vagrant': [b]\n  N@db: [missing]\n",
      'salt/a.sls': write('a', '{{ pillar.group }}'),
      'salt/b.sls': write('b', '{{ grains.mother.category }}'),
      'pillar/top.sls': 'base: {web: [{match: nodegroup}, web]}',
      'pillar/web.sls': 'group: web',
    })
    await group('web', 'web*')
    await tenant.api.call('PATCH /v1/minions/{id}', { params: { id: 'web-1' }, body: { category: 'vagrant' } })
    expect(await run('state.apply')).toMatchObject({ status: 'succeeded' })
    expect([written('a'), written('b')]).toEqual(['web', 'vagrant'])
    expect((await run('mother.whoami')).return).toMatchObject({ id: 'web-1', category: 'vagrant', nodegroups: ['web'] })
  })

  it('stops a run at a pillar error, with the file and line', async () => {
    await push({ ...release('three'), 'pillar/site.sls': 'word: x\nother: {{ nothing.here }}' })
    const result = await run('state.apply')
    expect(result).toMatchObject({ status: 'failed', retcode: 5 })
    expect(result.return[1]).toMatch(/site\.sls\D+2/)
    expect(written('file')).toBe('one')
  })

  it("uses the category's default environment unless the run names one that it may read", async () => {
    for (const env of ['base', 'staging', 'secret']) await push(release(env), env)
    const body = { environments: ['staging', 'base'], defaultEnvironment: 'staging' }
    await tenant.api.call('PUT /v1/categories/{name}', { params: { name: 'vagrant' }, body })

    expect(await run('state.apply')).toMatchObject({ status: 'succeeded' })
    expect([written('file'), written('pillar')]).toEqual(['staging', 'staging'])
    await run('state.apply', ['site'], { saltenv: 'base', pillarenv: 'base' })
    expect([written('file'), written('pillar')]).toEqual(['base', 'base'])
    expect((await run('state.apply', ['site'], { saltenv: 'secret' })).status).toBe('failed')
    expect(written('file')).toBe('base')
    const configured = join(minion.root, 'etc/salt/minion.d/saltenv.conf')
    writeFileSync(configured, 'saltenv: base')
    const called = await minion.call('cp.get_file_str', 'salt://file').finally(() => rmSync(configured))
    expect(called.value).toBe('base')
    const [noTop] = Object.values((await run('state.apply', [], { saltenv: 'secret' })).return)
    expect(noTop.comment).toMatch(/^No Top file.* may read are: base, staging\.$/)
    const [noSection] = Object.values((await run('state.apply', [], { saltenv: 'staging' })).return)
    expect(noSection.comment).toContain('under `staging:` or `{{ saltenv }}:`')
  })

  it('runs with the settings of the release that it reads, and takes no states from one that has others', async () => {
    const states = `fails: test.fail_without_changes\n${write('after', 'ran')}`
    const more = { 'salt/stop.sls': states, 'salt/mixed.sls': 'include: [{staging: site}]' }
    await push({ ...release('base'), ...more, 'mother.yaml': 'settings: {failhard: true}' })
    expect(Object.keys((await run('state.apply', ['stop'], { saltenv: 'base' })).return)).toHaveLength(1)
    const mixed = await run('state.apply', ['mixed'], { saltenv: 'base' })
    expect([mixed.status, JSON.stringify(mixed.return)]).toEqual([
      'failed',
      expect.stringContaining('the release in staging has other settings than this run (failhard)'),
    ])
    expect(existsSync(join(out, 'after'))).toBe(false)
    expect((await run('state.apply')).status).toBe('succeeded')
  })

  it('applies the last good pair with the service down and says so, but refuses once revoked', async () => {
    await minion.stop()
    await push(release('never fetched'), 'staging')
    await mother.pause()
    const offline = await minion.call('state.apply', 'site').finally(() => mother.resume())
    expect(offline.code, offline.stderr).toBe(0)
    expect(offline.stderr).toContain('Using the last good release')
    expect([written('file'), written('pillar')]).toEqual(['staging', 'staging'])

    await tenant.api.call('DELETE /v1/keys/{id}', { params: { id: 'web-1' } })
    const revoked = await minion.call('state.apply')
    expect(revoked.code).not.toBe(0)
    expect(revoked.stdout + revoked.stderr).toContain('Mother refused (key_unknown)')
    expect(written('file')).toBe('staging')
    // Salt only logs a sync that fails.
    const synced = await minion.call('saltutil.sync_modules', 'saltenv=staging')
    expect([synced.code, synced.value]).toEqual([1, expect.stringMatching(/went on without files.*key_unknown/)])
  })
})
