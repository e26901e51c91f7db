/**
 * Checks that `shared/` keeps the order of its layers. Biome cannot restrict an import of values while it allows one of
 * types.
 *
 * Usage: tsx scripts/layers.ts [ROOT]
 */
import { readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { build } from 'esbuild'

/** Lowest first. A folder imports values only from itself and from those before it. `.` is the files of `shared/` itself. */
const LAYERS = {
  base: ['.', 'salt', 'platform', 'stack', 'occurrences'],
  languages: ['targeting', 'rendering', 'top-files'],
  identity: ['tenants', 'mail', 'audit', 'categories', 'access', 'events'],
  fleet: ['nodegroups', 'minions', 'inventory'],
  content: ['releases', 'pillar'],
  work: ['jobs', 'orchestration', 'gateways', 'schedules', 'copies', 'ships'],
  watching: ['advisories', 'alerts', 'webhooks', 'alert-mail', 'doctor'],
  workflows: ['workflows'],
}
const ORDER = Object.values(LAYERS).flat()

const folderOf = (file: string): string => /^shared\/([^/]+)\//.exec(file)?.[1] ?? '.'

async function upwardImports(root: string): Promise<string[]> {
  const names = readdirSync(join(root, 'shared'), { recursive: true, encoding: 'utf8' })
  const files = names.filter((name) => name.endsWith('.ts')).map((name) => `shared/${name}`)
  const unplaced = [...new Set(files.map(folderOf))].filter((folder) => !ORDER.includes(folder))
  if (unplaced.length) return unplaced.map((folder) => `shared/${folder} has no layer; add it to scripts/layers.ts`)

  // esbuild erases `import type`, so what it records are the imports of values, lazy ones included.
  const options = { bundle: true, packages: 'external', platform: 'node', format: 'esm', splitting: true } as const
  const output = { metafile: true, write: false, outdir: 'unused', logLevel: 'error' } as const
  const { metafile } = await build({ absWorkingDir: root, entryPoints: files, ...options, ...output })
  const rank = (file: string): number => ORDER.indexOf(folderOf(file))
  return Object.entries(metafile.inputs).flatMap(([file, { imports }]) =>
    imports
      .filter(({ path, external }) => !external && rank(path) > rank(file))
      .map(({ path }) => `${file} imports ${path}, which is above it; move what needs both to shared/workflows`),
  )
}

const root = resolve(process.argv[2] ?? '.')
const problems = await upwardImports(root)
for (const problem of problems) console.error(problem)
process.exitCode = problems.length ? 1 : 0
