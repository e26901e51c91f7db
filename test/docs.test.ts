import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, it } from 'vitest'
import { commandReference } from '../scripts/command-reference.ts'
import { CLI } from './support/cli.ts'
import { usageErrors } from './support/command-lines.ts'
import { writeTree } from './support/folders.ts'
import { expectShown, stepsOf } from './support/guides.ts'
import { runProcess } from './support/salt.ts'
import { workspace } from './support/up.ts'

const root = fileURLToPath(new URL('..', import.meta.url))
const pagesIn = (folder: string) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`)
const read = (page: string) => readFileSync(join(root, page), 'utf8')
const blocks = (page: string, kind: RegExp) =>
  [...read(page).matchAll(/^```(.*)\n([\s\S]*?)^```/gm)].filter(([, info]) => kind.test(info)).map(([, , text]) => text)
const anchors = (page: string) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

describe.each(['README.md', ...pagesIn('docs'), ...pagesIn('formulas')])('%s', (page) => {
  it('has commands that parse, and links that lead somewhere', () => {
    expect(blocks(page, /^sh\b/).flatMap(usageErrors)).toEqual([])

    const prose = read(page).replace(/`[^`\n]+`/g, 'code')
    const links = [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
    const broken = links.filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page
      return !existsSync(join(root, target)) || (anchor && !anchors(target).includes(anchor))
    })
    expect(broken.map(([link]) => link)).toEqual([])
  })
})

it('lists every page in the README', () => {
  expect(pagesIn('docs').filter((page) => !read('README.md').includes(`(${page})`))).toEqual([])
})

it('keeps the manual to 35,000 words', () => {
  const words = pagesIn('docs').flatMap((page) => read(page).trim().split(/\s+/))
  expect(words.length).toBeLessThanOrEqual(35_000)
})

it('has the reference of commands that `npm run docs` would write', () => {
  expect(read('docs/commands.md')).toBe(commandReference())
})

/** The library's formulas would change this machine, so these stand in for them. They write in the minion's own folder. */
const STAND_IN = {
  'shop/salt/top.sls': "{{ saltenv }}: {'mother:category:production': [{match: grain}, app]}\n",
  'shop/salt/app.sls': `web-code:
  file.managed:
    - name: {{ opts.mother_root }}/server.mjs
    - source: salt://app/server.js
web-env:
  file.managed:
    - name: {{ opts.mother_root }}/env
    - contents: SECRET={{ salt['pillar.get']('node-app:apps:web:env:SECRET') }}
web-starts:
  cmd.run:
    - name: '! grep throw {{ opts.mother_root }}/server.mjs'
    - onchanges: [web-code]
node-app-web-answers:
  test.nop:
    - mother_check: {command: 'test ! -e {{ opts.mother_root }}/down', every: 1, alert_after: 1}
`,
}

/** The lines of a ship's output that tell of single states, which the stand-in does not have. */
const OF_THE_FORMULAS = /^( {2}~| {6}).*|\d+(?= states)/gm

const TOP = 'base:\n  front:\n    - match: nodegroup\n    - role\n'
const MASTER = {
  master:
    "file_roots: {base: [/srv/salt]}\nnodegroups: {front: 'L@demo-2,web01'}\nworker_threads: 8\nauto_accept: true\n",
  'srv/salt/top.sls': TOP,
  'srv/salt/role.sls': '{{ pillar.role }}: test.nop\n',
  'srv/pillar/top.sls': TOP,
  'srv/pillar/role.sls': 'role: front-{{ grains.id }}\n',
}

it('follows the guides, and prints what they show', async () => {
  const { dir, home, env, mother, up } = workspace()
  await up('--demo', '2')
  symlinkSync(CLI, join(home, 'mother'))
  const server = join(dir, '.mother/demo/demo-1')

  /** `before` has what happens elsewhere, by the command that it comes before. */
  async function follow(page: string, before: Record<string, () => unknown> = {}) {
    let folder = dir
    let all = ''
    for (const { script, shown, code } of stepsOf(read(page).replaceAll('web1', 'demo-1'))) {
      await before[script.trim()]?.()
      delete before[script.trim()]
      const args = ['-ec', `exec 2>&1; cd "$1"\n${script}pwd > ~/folder`, 'bash', folder]
      const ran = await runProcess('bash', args, { ...env, PATH: `${home}:${env.PATH}` }, 'hunter2\n')
      expect(ran.code, script + ran.stdout).toBe(code)
      expectShown(ran.stdout, script.includes('mother ship') ? shown.replace(OF_THE_FORMULAS, '…') : shown)
      folder = readFileSync(join(home, 'folder'), 'utf8').trim()
      all += ran.stdout
    }
    expect(before).toEqual({})
    return all
  }

  await follow('docs/running-mother.md')

  const site = await follow('docs/first-site.md', {
    'mother token create --category production --uses 1': async () => {
      writeTree(dir, STAND_IN)
      await mother('minion', 'set', 'demo-1', '--category', 'production')
    },
    'mother alert list': async () => {
      writeTree(server, { down: '' })
      const alerts = async () => (await mother('alert', 'list')).stdout
      await expect.poll(alerts, { timeout: 60_000, interval: 1000 }).toContain('unhealthy')
    },
  })
  expect(readFileSync(join(server, 'server.mjs'), 'utf8')).toMatch(/Welcome[\s\S]*127.0.0.1'\)\n$/)
  expect(readFileSync(join(server, 'env'), 'utf8')).toBe('SECRET=hunter2\n')
  expect(site).not.toContain('hunter2')

  writeTree(dir, MASTER)
  expect(await follow('docs/leaving-your-master.md')).toContain('ID: front-demo-2')
}, 400_000)
