/** Builds a released version from the repository's own history, once, under `.cache/released/`. */
import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { extract } from 'tar'

export const VERSION_0_1_0 = 'bc8d2b6'

const checkout = fileURLToPath(new URL('../..', import.meta.url))
const cache = join(checkout, '.cache')
const SOURCES = ['cli', 'console', 'formulas', 'functions', 'infra', 'minion', 'requirements', 'scripts', 'shared']
const FILES = ['LICENSE', 'package.json', 'package-lock.json', 'tsconfig.json']

const run = (cwd: string, program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd })
const readJson = async (...path: string[]) => JSON.parse(await readFile(join(...path), 'utf8'))

async function unpack(commit: string, home: string, tree: string) {
  const file = join(home, 'source.tar')
  await run(checkout, 'git', 'archive', '--output', file, commit, ...SOURCES, ...FILES).catch((error) => {
    throw new Error(
      `this test builds commit ${commit}, which git cannot find here; run it in a full clone, or run \`git fetch --unshallow\`\n${error.stderr || error.message}`,
    )
  })
  await extract({ file, cwd: tree })
  await rm(file)
}

/** Node looks for a package in each folder above, so only those that this checkout lacks in that version are installed. */
async function installWhatDiffers(home: string, tree: string) {
  const [lock, today] = await Promise.all([tree, checkout].map((dir) => readJson(dir, 'package-lock.json')))
  const versionIn = ({ packages }, name: string) => packages[`node_modules/${name}`]?.version
  const { dependencies, devDependencies } = lock.packages['']
  const differing = Object.keys({ ...dependencies, ...devDependencies })
    .filter((name) => versionIn(lock, name) !== versionIn(today, name))
    .map((name) => [name, versionIn(lock, name)])
  await writeFile(join(home, 'package.json'), JSON.stringify({ dependencies: Object.fromEntries(differing) }))
  await writeFile(join(home, 'package-lock.json'), JSON.stringify(lock))
  await run(home, 'npm', 'install', '--ignore-scripts', '--no-audit', '--no-fund', '--cache', join(cache, 'npm'))
}

/** Gives the `dist` folder of that commit's build, which has no Lambda functions. */
export async function releasedDist(commit: string): Promise<string> {
  const home = join(cache, 'released', commit)
  if (!existsSync(home)) {
    const draft = `${home}.${process.pid}`
    const tree = join(draft, 'mother')
    try {
      await mkdir(tree, { recursive: true })
      await unpack(commit, draft, tree)
      await installWhatDiffers(draft, tree)
      // The build keeps its downloads and its sandbox there, under the hash of what they are made from.
      await symlink(cache, join(tree, '.cache'))
      await run(tree, process.execPath, '--import', 'tsx', 'scripts/build.ts', '--no-lambda')
      await rm(join(tree, '.cache'))
      await rename(draft, home)
    } finally {
      await rm(draft, { recursive: true, force: true })
    }
  }
  return join(home, 'mother/dist')
}
