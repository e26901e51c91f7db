/** `npm run bench`: a real salt-master and salt-api beside embedded Mother. The method is in docs/performance.md. */
import { mkdtemp, rm } from 'node:fs/promises'
import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { Command, InvalidArgumentError, Option } from 'commander'
import { ensureVirtualenv } from '../../cli/up/virtualenv.ts'
import { messageOf } from '../../shared/errors.ts'
import { runProcess, type SaltVersion } from '../../test/support/salt.ts'
import { CHECKOUT, Fleet } from './fleet.ts'
import { type Line, table } from './measure.ts'
import { killAll } from './processes.ts'
import { ROWS, type Row } from './rows.ts'

/** Small fleets first, as minions are only ever added. */
const DEFAULT_ROWS = ['ping:1', 'cli', 'highstate', 'modules', 'memory', 'ping:10', 'callers:10', 'gone:10', 'ping:50']
const MAX_COUNT = 200

function count(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_COUNT) return Number(text)
  throw new InvalidArgumentError(`Give a number from 1 to ${MAX_COUNT}.`)
}

interface Wanted {
  name: string
  row: Row
  size: number
}

function addRow(text: string, before: Wanted[] = []): Wanted[] {
  const [name = '', size] = text.split(':')
  const found = Object.hasOwn(ROWS, name) && ROWS[name]
  if (!found) throw new InvalidArgumentError(`The rows are ${Object.keys(ROWS).join(', ')}.`)
  return [...before, { name, row: found.row, size: size === undefined ? found.size : count(size) }]
}

const program = new Command('npm run bench --')
  .argument('[row:minions...]', `default: ${DEFAULT_ROWS.join(' ')}`, addRow)
  .addOption(new Option('--salt <series>', 'the Salt on both sides').choices(['3008', '3006']).default('3008'))
  .option('--samples <n>', "instead of each row's own number", count)
  .option('--released <dir>', 'a built checkout of another version, as a third side', (dir) => resolve(dir))
  .parse()
const { salt, samples, released } = program.opts<{ salt: SaltVersion; samples?: number; released?: string }>()
const wanted: Wanted[] = program.args.length ? program.processedArgs[0] : DEFAULT_ROWS.flatMap((row) => addRow(row))
if (process.platform !== 'linux') program.error("error: the benchmark reads Linux's /proc; run it on Linux")

const bin = await ensureVirtualenv(CHECKOUT, `salt-${salt}`, { progress: console.error })
const version = (await runProcess(join(bin, 'salt'), ['--version'])).stdout.trim()
const machine = `${availableParallelism()} × ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)} at the start`
const began = performance.now()
const seconds = (): string => `${((performance.now() - began) / 1000).toFixed(0)} s`
const dir = await mkdtemp(join(tmpdir(), 'bench-'))
const lines: Line[] = []

async function measure(): Promise<void> {
  const fleet = await Fleet.start(
    dir,
    salt,
    wanted.some(({ name }) => name === 'reactor'),
    released,
  )
  // Now, so that its minute passes during the other rows.
  if (wanted.some(({ name }) => name === 'gone')) await fleet.loseOne()
  for (const { name, row, size } of wanted) {
    console.error(`${seconds()}: ${name}:${size}`)
    lines.push(...(await row(fleet, size, samples)))
  }
}

const interrupted = new Promise<never>((_, reject) => {
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => reject(new Error('interrupted')))
})
try {
  await Promise.race([measure(), interrupted])
} catch (error) {
  console.error(`error: ${messageOf(error)}`)
  process.exitCode = 1
}
console.log(`${version}, Node ${process.version}, ${machine}; the run took ${seconds()}.`)
console.log("Times are median / p95. CPU is the service's + the minions' milliseconds for each job.\n")
console.log(table(lines))
await killAll()
await rm(dir, { recursive: true, force: true, maxRetries: 5 })
process.exit()
