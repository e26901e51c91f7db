/** Each row's work and target. Every answer is checked, so that a failure cannot pass for speed. */
import { deepStrictEqual, ok } from 'node:assert'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { saltBin } from '../../test/support/salt.ts'
import { type Fleet, GONE } from './fleet.ts'
import { inTurn, type Line, median, meterCpu, staggered, times } from './measure.ts'
import { Daemon, pssMiB, sum } from './processes.ts'
import { addModules, FILES } from './project.ts'
import { configure, rootsOf } from './salt.ts'
import { minionRoot, Refused, type Returns, type Side } from './side.ts'

/** `size` is a count of minions. */
export type Row = (fleet: Fleet, size: number, samples?: number) => Promise<Line[]>

const WARM_UPS = 2
const CALLING_MS = 4000
/** Time for the live minions to answer, so that only Salt's waiting overlaps. */
const GONE_APART_MS = 1500
/** Long enough for Mother to end its idle render threads, and for Node to give their memory back. */
const IDLE_MS = 45_000

const allTrue = (ids: string[]): Returns => Object.fromEntries(ids.map((id) => [id, true]))
const minions = (count: number): string => `${count} minion${count === 1 ? '' : 's'}`

async function ping(side: Side, ids: string[]): Promise<void> {
  deepStrictEqual(await side.run(ids, 'test.ping'), allTrue(ids), `${side.name} did not answer a ping in full`)
}

function faster(work: string, [salt = [], mother = [], released]: number[][], target: number, cpu?: string[]): Line {
  const ratio = median(salt) / median(mother)
  return {
    work: `${work} (n = ${salt.length})`,
    other: times(salt),
    mother: times(mother),
    released: released && `${times(released)}, ${(median(salt) / median(released)).toFixed(1)}×`,
    result: `${ratio.toFixed(1)}× faster`,
    target: `${target}×`,
    met: ratio >= target,
    cpu,
  }
}

async function compare(
  { sides }: Fleet,
  ids: string[],
  works: (() => Promise<unknown>)[],
  samples: number,
): Promise<{ ms: number[][]; cpu: string[] }> {
  await inTurn(works, WARM_UPS, ids.length)
  const cpu = meterCpu(sides, ids)
  return { ms: await inTurn(works, samples, ids.length), cpu: cpu(sides.map(() => samples)) }
}

const pingRow: Row = async (fleet, size, samples = Math.max(5, Math.min(50, Math.ceil(200 / size)))) => {
  const ids = await fleet.take(size)
  const works = fleet.sides.map((side) => () => ping(side, ids))
  const { ms, cpu } = await compare(fleet, ids, works, samples)
  return [faster(`\`test.ping\` by API, ${minions(size)}`, ms, size === 1 ? 8 : 5, cpu)]
}

const cliRow: Row = async (fleet, size, samples = 9) => {
  const ids = await fleet.take(size)
  const works = fleet.sides.map((side) => async () => {
    const { code, stdout, stderr } = await side.pingByCli(ids.join(','))
    ok(code === 0, `${side.name}'s CLI exited with ${code}: ${stderr}`)
    deepStrictEqual(JSON.parse(stdout), allTrue(ids))
  })
  const { ms } = await compare(fleet, ids, works, samples)
  return [faster(`\`test.ping\` by CLI, ${minions(size)}`, ms, 3)]
}

const reactorRow: Row = async (fleet, size, samples = 30) => {
  const [id = ''] = await fleet.take(size)
  let sent = 0
  const works = fleet.sides.map((side) => () => side.react(id, `word-${++sent}`))
  const { ms, cpu } = await compare(fleet, [id], works, samples)
  return [faster("From `event.send` to the reaction's return", ms, 1, cpu)]
}

/** Gives how many states changed something. */
function checkHighstate(value: unknown): number {
  const states = Object.values(value ?? {})
  ok(states.length === FILES && states.every(({ result }) => result), `a highstate failed: ${JSON.stringify(value)}`)
  return states.filter(({ changes }) => Object.keys(changes).length > 0).length
}

type Apply = () => Promise<unknown[]>

const appliesOf = ({ sides }: Fleet, ids: string[]): Apply[] =>
  sides.map((side) => async () => {
    const returns = await side.run(ids, 'state.apply')
    return ids.map((id) => returns[id])
  })

/** Applies once on each side, and gives work that fails if it changes anything more. */
async function settled(applies: Apply[]): Promise<(() => Promise<void>)[]> {
  for (const apply of applies) (await apply()).forEach(checkHighstate)
  return applies.map((apply) => async () => {
    for (const value of await apply()) ok(checkHighstate(value) === 0, 'a highstate changed something')
  })
}

const modulesRow: Row = async (fleet, size, samples = 11) => {
  const ids = await fleet.take(size)
  await addModules(fleet.setting.project)
  for (const side of fleet.sides) await side.publish()
  const { ms, cpu } = await compare(fleet, ids, await settled(appliesOf(fleet, ids)), samples)
  return [faster(`No-change highstate with a \`_modules\` folder, ${minions(size)}`, ms, 5, cpu)]
}

const highstateRow: Row = async (fleet, size, samples = 11) => {
  const ids = await fleet.take(size)
  const { dir, project, salt } = fleet.setting
  const config = await configure(join(dir, 'local'), 'minion', {
    id: 'local',
    file_client: 'local',
    ...rootsOf(project),
  })
  const script = fileURLToPath(new URL('local_states.py', import.meta.url))
  const local = new Daemon(join(saltBin(salt), 'python'), [script, join(config, 'minion')])
  const works = await settled([...appliesOf(fleet, ids), async () => [JSON.parse(await local.line('\n'))]])
  const { ms, cpu } = await compare(fleet, ids, works, samples)
  await local.kill()

  const [, mother = []] = ms
  const alone = ms.pop() ?? []
  const ratio = median(mother) / median(alone)
  const besideLocal = {
    work: 'The same, against local files in a warm Salt process',
    other: times(alone),
    mother: times(mother),
    result: `${ratio.toFixed(2)}× the time`,
    target: 'at most 1.15×',
    met: ratio <= 1.15,
  }
  const besideMaster = faster(`No-change highstate, ${FILES} files, ${minions(size)}`, ms, 2, cpu)
  return size === 1 ? [besideMaster, besideLocal] : [besideMaster]
}

const callersRow: Row = async (fleet, size, samples = 2) => {
  const ids = await fleet.take(size)
  for (const side of fleet.sides) await side.expectCallers?.()
  await inTurn(
    fleet.sides.map((side) => () => ping(side, ids)),
    WARM_UPS,
    size,
  )
  const meter = meterCpu(fleet.sides, ids)
  const jobs = fleet.sides.map(() => 0)
  let saltErrors = 0
  const works = fleet.sides.map((side, at) => async () => {
    const until = performance.now() + CALLING_MS
    await Promise.all(
      ids.map(async (id) => {
        while (performance.now() < until) {
          try {
            await ping(side, [id])
            jobs[at] = (jobs[at] ?? 0) + 1
          } catch (error) {
            // salt-api 3006 answers some concurrent calls with 500. An error of Mother's ends the run.
            if (side.name !== 'Salt' || !(error instanceof Refused)) throw error
            saltErrors++
          }
        }
      }),
    )
  })
  const spent = await inTurn(works, samples, size)
  const [salt = 0, mother = 0, released] = spent.map((ms, at) => (1000 * (jobs[at] ?? 0)) / ms.reduce((a, b) => a + b))
  return [
    {
      work: `${size} callers at once, each pinging its own minion`,
      other: `${salt.toFixed(1)} jobs/s${saltErrors ? `, and ${saltErrors} failed` : ''}`,
      mother: `${mother.toFixed(1)} jobs/s`,
      released: released === undefined ? undefined : `${released.toFixed(1)} jobs/s`,
      result: `${(mother / salt).toFixed(1)}× as many`,
      target: '2×',
      met: mother / salt >= 2,
      cpu: meter(jobs),
    },
  ]
}

const goneRow: Row = async (fleet, size, samples = 3) => {
  await fleet.take(size)
  await fleet.untilLongGone()
  const pingAll = (side: Side) => async () => {
    const { [GONE]: gone, ...returns } = await side.run('*', 'test.ping')
    deepStrictEqual([gone, returns], [undefined, allTrue(fleet.ids)])
  }
  const ms: number[][] = []
  for (const side of fleet.sides) ms.push(await staggered(pingAll(side), samples, GONE_APART_MS))
  return [faster(`\`*\` with ${minions(fleet.ids.length)} and one long gone`, ms, 50)]
}

const memoryRow: Row = async (fleet, size) => {
  const [id = ''] = await fleet.take(size)
  await sleep(IDLE_MS)
  const line = (work: string, folder: (dir: string) => string, target: number): Line => {
    const [salt = [], mother = [], released] = fleet.sides.map(({ dir }) => pssMiB(folder(dir)))
    const ratio = sum(mother) / sum(salt)
    return {
      work,
      other: memory(salt),
      mother: memory(mother),
      released: released && memory(released),
      result: `${ratio.toFixed(2)}× the memory`,
      target: `at most ${target}×`,
      met: ratio <= target,
    }
  }
  return [
    line(`Idle memory of the service, ${minions(fleet.ids.length)}`, (dir) => join(dir, 'service'), 0.5),
    line('Idle memory of a minion', (dir) => join(minionRoot(dir, id), 'etc'), 1.6),
  ]
}

function memory(each: number[]): string {
  const parts = each.length > 5 ? `${each.length} processes` : each.map(Math.round).join(' + ')
  return `${sum(each).toFixed(0)} MiB${each.length > 1 ? ` (${parts})` : ''}`
}

export const ROWS: Record<string, { row: Row; size: number }> = {
  ping: { row: pingRow, size: 1 },
  cli: { row: cliRow, size: 1 },
  highstate: { row: highstateRow, size: 1 },
  modules: { row: modulesRow, size: 1 },
  reactor: { row: reactorRow, size: 1 },
  callers: { row: callersRow, size: 10 },
  gone: { row: goneRow, size: 10 },
  memory: { row: memoryRow, size: 1 },
}
