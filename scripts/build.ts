/** Builds dist/: the CLI, then one step for each file in scripts/build/. `--no-lambda` leaves out what only a deployment needs. */
import { chmod, mkdir, readdir, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import { messageOf } from '../shared/errors.ts'
import { spreadsSecond } from './spreads.ts'

const root = fileURLToPath(new URL('..', import.meta.url))
const stepsDir = join(root, 'scripts', 'build')
const assetsDir = join(root, 'dist', 'assets')
/** It packs the other steps' assets. */
const LAST_STEP = 'lambda.ts'

async function buildCli(): Promise<void> {
  const outdir = join(root, 'dist', 'cli')
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ['cli/mother.ts'],
    outdir,
    bundle: true,
    // What a command imports lazily is a chunk of its own, which `mother --help` never reads.
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.20',
    plugins: [spreadsSecond],
    mainFields: ['module', 'main'],
    // V8 keeps the source in memory. Names stay, for stack traces.
    minifyWhitespace: true,
    lineLimit: 160,
    // These load files from beside themselves, but for undici: a lazy chunk of CommonJS has no named exports.
    external: ['libsql', 'level', 'esbuild', 'undici'],
    banner: {
      js: "#!/usr/bin/env node\nimport { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
    metafile: true,
    logLevel: 'warning',
  })
  await chmod(join(outdir, 'mother.js'), 0o755)
  const built = new Set(Object.keys(metafile.outputs).map((path) => join(root, path)))
  for (const name of await readdir(outdir)) {
    if (!built.has(join(outdir, name))) await rm(join(outdir, name), { recursive: true, force: true })
  }
}

async function runStep(name: string): Promise<void> {
  const step: { default: (assetsDir: string) => Promise<void> } = await import(pathToFileURL(join(stepsDir, name)).href)
  const slow = setTimeout(() => console.error(`Building the ${basename(name, '.ts')} (slow the first time)`), 5000)
  await step.default(assetsDir).finally(() => clearTimeout(slow))
}

// Neither a step nor a tool that it runs may write outside the checkout.
const scratch = join(root, '.cache', 'tmp')
Object.assign(process.env, { TMPDIR: scratch, PIP_NO_CACHE_DIR: '1', PIP_DISABLE_PIP_VERSION_CHECK: '1' })

try {
  for (const folder of [assetsDir, scratch]) await mkdir(folder, { recursive: true })
  const steps = (await readdir(stepsDir)).filter((name) => name.endsWith('.ts') && name !== LAST_STEP)
  await Promise.all([buildCli(), ...steps.map(runStep)])
  if (!process.argv.includes('--no-lambda')) await runStep(LAST_STEP)
} catch (error) {
  console.error(process.env.MOTHER_DEBUG ? error : `error: the build failed: ${messageOf(error)}`)
  process.exitCode = 1
}
