import { randomBytes } from 'node:crypto'
import {
  appendFileSync,
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, it } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { sha256 } from '../../shared/hash.ts'
import { letRead } from '../shared/releases/support.ts'
import { scratchFolders } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'
import { installMinion } from '../support/salt.ts'

const mother = await startMother()
const folder = scratchFolders()
const tenant = await mother.tenant()
const web = await installMinion({ url: mother.url, token: await tenant.token(), id: 'web', dir: mother.dir })
afterAll(async () => {
  await web.stop()
  await mother.stop()
})
await web.start()

const push = async (entries, options?) => (await pushProject(tenant.api, folder(entries), options)).release

async function succeed(jid: string) {
  const { web: run } = (await tenant.wait(jid)).minions
  expect(run.status, JSON.stringify(run.return)).toBe('succeeded')
  return run
}
const run = async (fun, arg = [], more = {}) => succeed((await tenant.start('web', fun, { arg, ...more })).jid)

it('does not mix releases in a run; the next run sees a push, and a rollback restores', async () => {
  const out = folder()
  // The second file is too large to be fetched ahead, so it is asked for only after the push.
  const project = (version) => ({
    'salt/site.sls': `
wait:
  cmd.run:
    - name: touch ${out}/started; until [ -e ${out}/go ]; do sleep 0.1; done
${out}/page:
  file.managed:
    - source: salt://page.jinja
    - template: jinja
${out}/large:
  file.managed:
    - source: salt://large
    - show_changes: false
`,
    'salt/page.jinja': `states ${version}, pillar {{ pillar['version'] }}`,
    'salt/large': version.repeat(200_000),
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': `version: ${version}`,
  })
  const applied = () => [
    readFileSync(join(out, 'page'), 'utf8').trim(),
    readFileSync(join(out, 'large'), 'utf8').slice(0, 3),
  ]

  const old = await push(project('old'))
  const { jid } = await tenant.start('web', 'state.apply', { arg: ['site'] })
  await expect.poll(() => existsSync(join(out, 'started')), { timeout: 60_000 }).toBe(true)
  const next = await push(project('new'))
  writeFileSync(join(out, 'go'), '')
  expect((await succeed(jid)).releases).toEqual({ base: old })
  expect(applied()).toEqual(['states old, pillar old', 'old'])

  expect((await run('state.apply', ['site'])).releases).toEqual({ base: next })
  expect(applied()).toEqual(['states new, pillar new', 'new'])

  await tenant.api.call('POST /v1/environments/{name}/rollback', { params: { name: 'base' } })
  await run('state.apply', ['site'])
  expect(applied()).toEqual(['states old, pillar old', 'old'])

  expect((await tenant.cli(['run', '--release', next, 'web', 'state.apply', 'site'])).code).toBe(0)
  expect(applied()).toEqual(['states new, pillar new', 'new'])
})

it('brings modes, empty folders, links and non-ASCII names to the minion, and a large file only when used', async () => {
  const out = join(folder(), 'copy')
  const unused = randomBytes(2 ** 20)
  const dir = folder({
    'salt/copy.sls': `${out}: {file.recurse: [{source: 'salt://tree'}, {file_mode: keep}, {keep_symlinks: true}, {include_empty: true}]}`,
    'salt/tree/run.sh': 'echo',
    'salt/tree/été/日本語 🙂.txt': 'bonjour',
    'salt/tree/empty/': '',
    'salt/tree/alias': { link: 'run.sh' },
    'salt/unused': unused,
  })
  chmodSync(join(dir, 'salt/tree/run.sh'), 0o750)
  await pushProject(tenant.api, dir, { pillar: false })
  await run('state.apply', ['copy'])

  expect(statSync(join(out, 'run.sh')).mode & 0o777).toBe(0o750)
  expect(readlinkSync(join(out, 'alias'))).toBe('run.sh')
  expect(readdirSync(join(out, 'empty'))).toEqual([])
  expect(readFileSync(join(out, 'été/日本語 🙂.txt'), 'utf8')).toBe('bonjour')

  const held = () => readdirSync(web.root, { recursive: true }).some((path) => path.endsWith(sha256(unused)))
  expect(held()).toBe(false)
  await run('cp.cache_file', ['salt://unused'])
  expect(held()).toBe(true)
})

it("cannot reach another environment's files or any pillar source", async () => {
  await letRead(tenant, 'production', 'prod')
  await push({ 'salt/key': 'prod secret', 'pillar/p.sls': 'k: prod secret' }, { env: 'prod' })
  await push({ 'salt/key': 'for all', 'pillar/p.sls': 'k: unassigned secret' })

  const paths = ['salt://key', 'salt://key?saltenv=prod', 'salt://p.sls', 'salt://../pillar/p.sls']
  const read = []
  for (const path of paths) read.push((await tenant.run('web', 'cp.get_file_str', { arg: [path] })).minions.web.return)
  expect(read[0]).toBe('for all')
  expect(JSON.stringify(read)).not.toContain('secret')
})

it('plans a change, ships it, and goes back from one that fails', async () => {
  const out = folder()
  await tenant.api.call('PUT /v1/pillar/values', { body: { scope: 'minion:web', key: 'dsn', value: 'stored-hush' } })
  const project = (page: string, setting = 'domains') =>
    folder({
      'salt/top.sls': "base: {'*': [site]}",
      'salt/site.sls': `
{% if 'domain' in pillar %}{{ raise('there is no setting domain; did you mean domains?') }}{% endif %}
page:
  file.managed:
    - name: ${out}/page
    - contents: ['${page}', 'at {{ pillar.dsn }}']
answers:
  test.nop:
    - mother_check: {command: 'grep -q ^good ${out}/page || { echo cannot reach {{ pillar.dsn }}; false; }'}
`,
      'pillar/top.sls': "base: {'*': [site]}",
      'pillar/site.sls': `${setting}: [example.com]`,
    })
  const page = () => readFileSync(join(out, 'page'), 'utf8').split('\n')[0]
  const lastGood = () =>
    readFileSync(
      join(
        web.root,
        readdirSync(web.root, { recursive: true }).find((path) => path.endsWith('last-good.json')),
      ),
      'utf8',
    )
  const mother = async (...args) => {
    const ran = await tenant.cli(args)
    if (process.env.SHOW)
      console.log(`$ mother ${args.join(' ')}\n${ran.stderr}--- stdout\n${ran.stdout}exit ${ran.code}`)
    expect(ran.stdout + ran.stderr).not.toMatch(/stored-hush|Traceback/)
    return ran
  }

  const first = await mother('ship', project('good 1'), '--yes', '--json')
  const { release, verdict } = JSON.parse(first.stdout)
  expect([first.code, verdict, page()]).toEqual([0, 'succeeded', 'good 1'])

  const plan = await mother('plan', project('good 2'))
  expect(plan).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^web: 1 state would change\n.*-good 1\n +\+good 2/s),
  })
  expect(page()).toBe('good 1')
  expect(lastGood()).toContain(release)
  expect(readFileSync(join(web.root, 'var/cache/salt/minion/highstate.cache.p'), 'latin1')).toContain('good 1')

  const unparsed = await mother('plan', project('good 2', '{{ 1 / 0 }}'))
  expect(unparsed).toMatchObject({ code: 1, stdout: expect.stringContaining('`mother pillar render` says more') })

  const mistyped = await mother('plan', project('good 2', 'domain'))
  expect(mistyped).toMatchObject({ code: 1, stdout: expect.stringMatching(/^web: failed\n.*did you mean domains\?/) })
  expect(mistyped.stdout.split('\n').length).toBeLessThan(8)

  // A failing check is tried for a minute. The state fails at once, and takes the same way back.
  const broken = project('bad')
  appendFileSync(
    join(broken, 'salt/site.sls'),
    `start:\n  cmd.run:\n    - name: echo no route to {{ pillar.dsn }} >&2; false\n`,
  )
  const failed = await mother('ship', broken, '--yes')
  expect(failed.stdout).toMatch(
    /^Stopped: the highstate failed on web\.\n.*no route to \*+\n\nWent back to release \w+ on web, and the checks pass/s,
  )
  expect([failed.code, page()]).toEqual([1, 'good 1'])
  expect(lastGood()).toContain(release)
})
