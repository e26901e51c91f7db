import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { beforeAll, expect, it } from 'vitest'
import { scratch } from '../infra/local/support.ts'

const root = fileURLToPath(new URL('../..', import.meta.url))
let graph = {}
const eagerImports = (file) =>
  (graph[file]?.imports ?? []).filter(({ kind }) => kind !== 'dynamic-import').map(({ path }) => path)

beforeAll(async () => {
  const entryPoints = readdirSync(join(root, 'cli'), { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `cli/${name}`)
  const options = {
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    outdir: 'unused',
  }
  graph = (await build({ ...options, absWorkingDir: root, entryPoints, write: false, metafile: true })).metafile.inputs
})

// Biome's rule cannot tell a lazy import from another.
it('imports infra/ from cli/ only lazily', () => {
  const files = Object.keys(graph).filter((file) => file.startsWith('cli/'))
  expect(files).toContain('cli/up/up.ts')
  expect(files.filter((file) => eagerImports(file).some((path) => path.startsWith('infra/')))).toEqual([])
})

it('loads no heavy package for `mother --help`', () => {
  const loaded = new Set(['cli/mother.ts'])
  for (const file of loaded) for (const path of eagerImports(file)) loaded.add(path)
  expect(loaded).toContain('commander')
  expect(
    [...loaded].filter((path) =>
      /^(@aws-|aws-|@?hono|zod|aedes|nodemailer|libsql|undici|yaml|jose|tar$|node:crypto)/.test(path),
    ),
  ).toEqual([])
})

it("has Biome refuse each import that goes against the folders' order", () => {
  const folder = scratch()
  const pairs = [
    'shared functions',
    'shared infra',
    'shared cli',
    'functions infra',
    'functions cli',
    'infra cli',
    'console infra',
    'cli test',
  ]
  const allowed = ['functions shared', 'infra functions', 'cli shared']
  cpSync(join(root, 'biome.json'), join(folder, 'biome.json'))
  cpSync(join(root, 'scripts/lint'), join(folder, 'scripts/lint'), { recursive: true })
  for (const [from, to] of [...pairs, ...allowed].map((pair) => pair.split(' '))) {
    mkdirSync(join(folder, from), { recursive: true })
    writeFileSync(join(folder, from, `${to}.ts`), `export { thing } from '../${to}/thing.ts'\n`)
  }
  const biome = join(root, 'node_modules/.bin/biome')
  const { stdout } = spawnSync(biome, ['lint', '--vcs-enabled=false', '--reporter=github', '.'], {
    cwd: folder,
    encoding: 'utf8',
  })
  const refused = [...stdout.matchAll(/noRestrictedImports,file=.*?(\w+)\/(\w+)\.ts/g)].map(
    ([, from, to]) => `${from} ${to}`,
  )
  expect(refused.sort()).toEqual(pairs.sort())
})
