/** Taking samples in turn, and the lines of the table. */
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { cpuMs } from './processes.ts'
import type { Side } from './side.ts'

export interface Line {
  work: string
  other: string
  mother: string
  /** A released Mother's figure and result, if it was run. */
  released?: string
  result: string
  target: string
  met: boolean
  /** The service's and the minions' CPU time for each job: Salt's, Mother's and the released one's. */
  cpu?: string[]
}

/** So that each job's process has exited, and the next one has been forked, before another side's turn. */
const pauseMs = (minions: number): number => (minions > 1 ? 2000 : 250)

/** By nearest rank. */
export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? Number.NaN
}

export const median = (values: number[]): number => percentile(values, 0.5)

export const times = (ms: number[]): string => `${median(ms).toFixed(0)} / ${percentile(ms, 0.95).toFixed(0)} ms`

async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now()
  await work()
  return performance.now() - began
}

/** Gives each work's times. The order turns round each time, so that none always follows the same one. */
export async function inTurn(works: (() => Promise<unknown>)[], samples: number, minions = 1): Promise<number[][]> {
  const all = works.map((work) => ({ work, ms: [] as number[] }))
  for (let sample = 0; sample < samples; sample++) {
    for (const { work, ms } of sample % 2 ? all.toReversed() : all) {
      ms.push(await timed(work))
      await sleep(pauseMs(minions))
    }
  }
  return all.map(({ ms }) => ms)
}

/** For work that is nearly all waiting: its samples start `apartMs` apart, and overlap. */
export function staggered(work: () => Promise<unknown>, samples: number, apartMs: number): Promise<number[]> {
  return Promise.all(Array.from({ length: samples }, (_, at) => sleep(at * apartMs).then(() => timed(work))))
}

/** Call the result with each side's count of jobs. Only the minions named are charged, with their idling meanwhile. */
export function meterCpu(sides: Side[], ids: string[]): (jobs: number[]) => string[] {
  const read = ({ dir }: Side): [number, number] => [
    cpuMs(join(dir, 'service')),
    ids.reduce((total, id) => total + cpuMs(join(dir, 'minions', id, 'etc')), 0),
  ]
  const before = sides.map(read)
  return (jobs) =>
    sides.map((side, at) =>
      read(side)
        .map((ms, part) => ((ms - (before[at]?.[part] ?? 0)) / (jobs[at] ?? 0)).toFixed(0))
        .join(' + '),
    )
}

export function table(lines: Line[]): string {
  const rows = [
    ['Work', 'Salt', 'Released', 'Mother', 'Result', 'Target', '', 'CPU, Salt', 'CPU, Mother', 'CPU, released'],
    Array(10).fill('---'),
    ...lines.map(({ work, other, released = '', mother, result, target, met, cpu = [] }) => {
      const used = [0, 1, 2].map((at) => cpu[at] ?? '')
      return [work, other, released, mother, result, target, met ? 'met' : '**missed**', ...used]
    }),
  ]
  return rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}
