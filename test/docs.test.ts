import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, it } from 'vitest'
import { commandReference } from '../scripts/command-reference.ts'
import { CLI } from './support/cli.ts'
import { usageErrors } from './support/command-lines.ts'
import { writeTree } from './support/folders.ts'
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

it('has the reference of commands that `npm run docs` would write', () => {
  expect(read('docs/commands.md')).toBe(commandReference())
})

it('takes the tour, and then moves a master, as the pages say', async () => {
  const { dir, home, env, mother, up } = workspace()
  await up('--demo', '2', '--data', join(home, 'data'))
  symlinkSync(CLI, join(home, 'mother'))
  async function follow(page: string) {
    const script = `cd "$1"\n${blocks(page, /^sh run$/).join('')}`
    const ran = await runProcess('bash', ['-ec', script, 'bash', dir], { ...env, PATH: `${home}:${env.PATH}` })
    expect(ran.code, ran.stdout + ran.stderr).toBe(0)
    return ran.stdout
  }

  const tour = await follow('docs/getting-started.md')
  expect(readFileSync(join(home, 'data/demo/demo-2/motd'), 'utf8')).toBe('Hello from demo-2\n')
  expect(tour).toMatch(/skipped[\s\S]*base is now at release[\s\S]*db:password/i)
  expect(tour).not.toContain('hunter2')

  const top = 'base:\n  front:\n    - match: nodegroup\n    - role\n'
  writeTree(dir, {
    master: "file_roots:\n  base: [/srv/salt]\nnodegroups:\n  front: 'L@demo-2,web01'\n",
    'srv/salt/top.sls': top,
    'srv/salt/role.sls': '{{ pillar.role }}: test.nop\n',
    'srv/pillar/top.sls': top,
    'srv/pillar/role.sls': 'role: front-{{ grains.id }}\n',
  })
  expect(await follow('docs/coming-from-salt.md')).toContain('front-web01')
  expect((await mother('run', '-N', 'front', 'state.apply')).stdout).toContain('ID: front-demo-2')
}, 400_000)
