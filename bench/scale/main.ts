/**
 * `npm run bench:scale -- [--sizes 100,1000,10000] [--tenants 1,100] [--released DIR | --units] [--profile DIR]`
 * prints Markdown.
 */
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { CHECKOUT } from '../faults/up.ts'
import { builtHost, meteredHost } from './hosts.ts'
import { runSteps } from './run.ts'
import { besideRelease, judge } from './targets.ts'

const { values } = parseArgs({
  options: {
    sizes: { type: 'string', default: '100,1000,10000' },
    tenants: { type: 'string', default: '1,100' },
    released: { type: 'string' },
    units: { type: 'boolean' },
    profile: { type: 'string' },
  },
})

function refuse(problem: string): never {
  console.error(problem)
  process.exit(64)
}

const numbers = (list: string): number[] => list.split(',').map(Number)
const [sizes, layouts] = [numbers(values.sizes).toSorted((a, b) => a - b), numbers(values.tenants)]
if (!layouts.every((tenants) => sizes.every((size) => size > 0 && tenants > 0 && size % tenants === 0))) {
  refuse('--sizes and --tenants take numbers with commas, and each size must be a multiple of each of --tenants')
}
const released = values.released && resolve(values.released)
if (released && !existsSync(join(released, 'dist/cli/mother.js'))) {
  refuse('--released takes a checkout in which `npm ci` and `npm run build` have been run')
}
if (values.units && (released || values.profile))
  refuse('--units slows the service; leave out --released and --profile')

const root = mkdtempSync(join(tmpdir(), 'mother-scale-'))
process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130))

const profiling = values.profile ? ['--cpu-prof', `--cpu-prof-dir=${resolve(values.profile)}`] : []
const met: boolean[] = []
for (const tenants of layouts) {
  const title = tenants === 1 ? 'One tenant' : `Across ${tenants} tenants`
  const dir = join(root, `${tenants}`)
  console.log(`\n### ${title}`)
  const ours = await runSteps(values.units ? meteredHost(dir) : builtHost(dir, CHECKOUT, profiling), tenants, sizes)
  met.push(...judge(ours))
  if (!released) continue
  console.log(`\n### ${title}, as released`)
  met.push(...besideRelease(ours, await runSteps(builtHost(`${dir}-released`, released, []), tenants, sizes)))
}
process.exit(met.every(Boolean) ? 0 : 1)
