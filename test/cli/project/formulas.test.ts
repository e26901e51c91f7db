import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, expect, it, vi } from 'vitest'
import { addFormulas, listFormulas, removeFormulas, updateFormulas } from '../../../cli/project/formulas/manage.ts'
import { openProject, readProject } from '../../../cli/project/project.ts'
import { packLibrary } from '../../../scripts/build/library.ts'
import { sha256 } from '../../../shared/hash.ts'
import { scratchFolders, writeTree } from '../../support/folders.ts'

const folder = scratchFolders()
const forgetCache = () => vi.stubEnv('XDG_CACHE_HOME', folder())
beforeEach(() => void forgetCache())

const formula = (name, dependencies = '', version = '1.10') => ({
  [`${name}/FORMULA`]: `name: ${name}\nversion: ${version}\ndependencies: ${dependencies}\n`,
  [`${name}/README.md`]: '',
  [`${name}/pillar.example`]: '',
  [`${name}/${name}/init.sls`]: `# ${name}`,
})
const asset = await packLibrary(folder({ ...formula('site', 'nginx'), ...formula('nginx') }))
const library = { index: async () => asset.index, bundle: async (hash) => JSON.stringify(asset.bundles[hash]) }

function commit(repository, entries, tag?) {
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
      cwd: repository,
      encoding: 'utf8',
      stdio: 'pipe',
    })
  writeTree(repository, entries)
  git('init', '-q', '-b', 'main')
  git('add', '-A')
  git('commit', '-qm', 'change')
  if (tag) git('tag', '-am', tag, tag)
  return git('rev-parse', 'HEAD').trim()
}

function repository(name, entries = {}, parent = folder()) {
  const path = join(parent, `${name}-formula`)
  commit(path, { [`${name}/init.sls`]: 'one', ...entries }, 'v1')
  return path
}

const project = (entries = {}) => ({ dir: folder({ 'salt/top.sls': '', ...entries }), library })
const read = async ({ dir }) => readProject(await openProject(dir), library)
const states = async (origins) => (await read(origins)).manifests.states.files
const text = ({ dir }, name) => readFileSync(join(dir, name), 'utf8')

it('adds a library formula with what it depends on, and keeps comments', async () => {
  const origins = project({ 'mother.yaml': '# Ours\nenvironment: staging # for now\n' })
  await addFormulas(origins, ['site'])

  expect(text(origins, 'mother.yaml')).toBe('# Ours\nenvironment: staging # for now\nformulas:\n  site: library\n')
  expect(await listFormulas(origins.dir)).toMatchObject([
    { name: 'nginx', version: '1.10', direct: false, neededBy: ['site'] },
    { name: 'site', direct: true },
  ])
  expect(Object.keys(await states(origins)).sort()).toEqual(['nginx/init.sls', 'site/init.sls', 'top.sls'])

  await expect(removeFormulas(origins, ['nginx'])).rejects.toThrow('is needed by site')
  expect(await removeFormulas(origins, ['site'])).toMatchObject([{ change: 'removed' }, { change: 'removed' }])
  expect(Object.keys(await states(origins))).toEqual(['top.sls'])
})

it('takes states and custom modules from a repository, byte for byte, and nothing else', async () => {
  const url = repository('ntp', {
    '.gitattributes': '* text eol=crlf',
    'ntp/map.jinja': 'a\nb\n',
    '_modules/ntp.py': '',
    'test/salt.sls': '',
    'pillar.example': '',
  })
  const origins = project()
  await addFormulas(origins, [url])
  const files = await states(origins)
  expect(Object.keys(files).sort()).toEqual(['_modules/ntp.py', 'ntp/init.sls', 'ntp/map.jinja', 'top.sls'])
  expect(files['ntp/map.jinja'].sha256).toBe(sha256('a\nb\n'))
})

it('stays at the locked commit on a fresh machine until it is updated', async () => {
  const url = repository('ntp')
  const origins = project()
  await addFormulas(origins, [`${url}#main`])
  const head = commit(url, { 'ntp/init.sls': 'two' })

  forgetCache()
  expect((await states(origins))['ntp/init.sls'].sha256).toBe(sha256('one'))
  expect(await updateFormulas(origins, [])).toMatchObject([{ change: 'updated', commit: head }])
  expect((await states(origins))['ntp/init.sls'].sha256).toBe(sha256('two'))

  const second = commit(url, { 'ntp/init.sls': 'three' })
  commit(url, { 'ntp/init.sls': 'four' })
  for (const [ref, content] of [
    ['v1', 'one'],
    [second.slice(0, 9), 'three'],
  ]) {
    await addFormulas(origins, [url], { ref })
    expect((await states(origins))['ntp/init.sls'].sha256).toBe(sha256(content))
  }
})

it('refuses content that is not what was locked, and mends a damaged cache', async () => {
  const origins = project()
  const [{ hash }] = await addFormulas(origins, [repository('ntp')])
  const cache = join(process.env.XDG_CACHE_HOME, 'mother/formulas')
  const cached = join(cache, readdirSync(cache)[0])
  writeFileSync(cached, readFileSync(cached, 'utf8').replace(btoa('one'), btoa('bad')))
  expect(Buffer.from((await read(origins)).contents.get(sha256('one'))).toString()).toBe('one')

  writeTree(origins.dir, { 'mother.lock': text(origins, 'mother.lock').replace(hash, sha256('other')) })
  await expect(read(origins)).rejects.toThrow('does not have the content that mother.lock names')
})

it("refuses to mix two versions of the library's formulas, and updates them together", async () => {
  const origins = project()
  await addFormulas(origins, ['site'])
  const next = await packLibrary(folder({ ...formula('site', 'nginx', '2.0'), ...formula('nginx', '', '2.0') }))
  const later = { ...origins, library: { ...library, index: async () => next.index } }

  await expect(updateFormulas(later, ['site'])).rejects.toThrow('site 2.0 does not work with nginx 1.10; update them')
  expect(text(origins, 'mother.lock')).not.toContain('2.0')
  expect(await updateFormulas(later, [])).toMatchObject([{ version: '2.0' }, { version: '2.0' }])
})

it('looks for a dependency beside its formula, then in the library', async () => {
  const parent = folder()
  const sibling = repository('db', { FORMULA: 'dependencies: app' }, parent)
  const origins = project()
  const rows = await addFormulas(origins, [repository('app', { FORMULA: 'dependencies: db, nginx' }, parent)])
  expect(rows).toMatchObject([{ name: 'app' }, { name: 'db', source: sibling }, { name: 'nginx', source: 'library' }])
})

it('explains a clash of sources, writes nothing, and lets the user choose', async () => {
  const nginx = repository('nginx')
  const app = repository('app', { FORMULA: `dependencies:\n  - ${nginx}#v1` })
  const origins = project()
  await expect(addFormulas(origins, ['site', app])).rejects.toThrow(
    `site needs nginx from library, but app needs it from ${nginx}#v1`,
  )
  expect(readdirSync(origins.dir)).toEqual(['salt'])

  await addFormulas(origins, ['site', app, nginx])
  expect((await states(origins))['nginx/init.sls'].sha256).toBe(sha256('one'))
})

it("explains a clash of files, but lets the project's own file win", async () => {
  const origins = project({ 'salt/nginx/init.sls': 'mine' })
  const [a, b] = ['a', 'b'].map((name) => repository(name, { '_modules/util.py': name }))
  await expect(addFormulas(origins, [a, b])).rejects.toThrow('the formulas a and b both have "_modules/util.py"')

  await addFormulas(origins, ['nginx'])
  const { manifests, overridden } = await read(origins)
  expect(manifests.states.files['nginx/init.sls'].sha256).toBe(sha256('mine'))
  expect(overridden).toEqual(['nginx/init.sls'])
})

it('resolves a project with no lock file, but not one whose lock file is out of date or too new', async () => {
  const origins = project({ 'mother.yaml': 'formulas: {nginx: library}' })
  expect([...(await read(origins)).newLock.keys()]).toEqual(['nginx'])

  await updateFormulas(origins, [])
  writeTree(origins.dir, { 'mother.yaml': 'formulas: {nginx: library, site: library}' })
  await expect(read(origins)).rejects.toThrow('run `mother formula update site`')
  writeTree(origins.dir, { 'mother.lock': 'format: 3' })
  await expect(read(origins)).rejects.toThrow('upgrade Mother')
})

it('refuses bad sources by name, and never runs one', async () => {
  const origins = project()
  const marker = join(folder(), 'ran')
  const refusal = (source, options?) => addFormulas(origins, [source], options).catch((error) => error.message)

  expect(await refusal('apache')).toContain(
    'the library has no formula apache; add it by its git URL, or pick one of: nginx, site',
  )
  expect(await refusal(`${repository('ntp')}#v9`)).toContain("couldn't find remote ref v9")
  expect(await refusal(repository('ntp', { 'ntp/key.sls': { link: '/etc/passwd' } }))).toContain('outside the tree')
  expect(await refusal(`ext::touch ${marker}`)).toContain('cannot fetch')
  expect(await refusal(`--upload-pack=touch ${marker}`)).toContain('not the URL or path')
  expect(await refusal('http://me:hunter2@127.0.0.1:1/a.git')).toMatch(/^this URL holds a credential(?!.*hunter2)/)
  expect(existsSync(marker)).toBe(false)
})
