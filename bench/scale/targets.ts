/** Prints each target as met or missed, and gives the same as booleans. */
import { head, line, megabytes, mostUnits, number, time } from './report.ts'
import type { AtSize, Results } from './run.ts'

/** What `mother deploy` lets through by default, in requests a second. */
const API_RATE = 2000

function target(met: boolean, ...cells: string[]): boolean {
  line(...cells, met ? 'met' : '**missed**')
  return met
}

export function judge(results: Results): boolean[] {
  const { sizes, largest, worst } = results
  head('Target', 'Seen', '')
  const answered = sizes.map(({ all }) => all.answered).join(', ')
  const slowest = `${time(worst.ms)}, ${Math.ceil(worst.bytes / 1024)} KB, ${worst.failures} failed`
  return [
    target(
      sizes.every(({ size, all }) => all.answered === size),
      'Every minion answers',
      answered,
    ),
    target(worst.failures === 0 && worst.ms < 29_000, 'No request passes 29 s or 6 MB', slowest),
    ...(largest.all.units ? judgeUnits(results) : judgeTimes(results)),
  ]
}

function judgeUnits({ sizes, largest }: Results): boolean[] {
  const [before = 0, after = 0] = [sizes[0], largest].map((at) => at?.one.units?.writeUnits)
  const perRequest = mostUnits(largest.all.units?.writes ?? {}) / largest.all.requests
  const bound = `in a fan-out, up to ${number(1000 / perRequest)} requests a second`
  const costs = `${number(before)} and ${number(after)} write units`
  const met = [target(perRequest * API_RATE <= 1000, 'No key passes 1,000 writes a second', bound)]
  if (sizes.length > 1)
    met.push(target(after <= 1.1 * before, 'A job for one minion costs the same, within a tenth', costs))
  return met
}

function judgeTimes({ sizes, largest, flood: { alone, beside, perSecond } }: Results): boolean[] {
  const slowed = `${time(alone)}, then ${time(beside)} beside ${Math.round(perSecond)} jobs a second`
  const met = [target(beside <= 2 * alone, "A flood at most doubles another tenant's median", slowed)]
  const { warm } = largest
  if (warm) met.push(target(warm.ms <= 2000, 'A warm grain target takes 2 s at most', time(warm.ms)))
  const [before = 0, after] = sizes.slice(-2).map(({ size, all }) => all.ms / size)
  if (after) {
    const each = `${time(before)} and ${time(after)} a minion`
    met.push(target(after <= 1.25 * before, 'Fan-out is linear, within a quarter', each))
  }
  return met
}

const mostMemory = ({ connect, one, all, warm }: AtSize): number =>
  Math.max(connect.mib, one.mib, all.mib, warm?.mib ?? 0)

export function besideRelease({ largest: ours }: Results, { largest: theirs }: Results): boolean[] {
  head(`With ${number(ours.size)} minions`, 'Released', 'Now', 'Better by', 'Target', '')
  const row = (name: string, times: number, of: (at: AtSize) => number, show = time): boolean => {
    const ratio = of(theirs) / of(ours)
    return target(ratio >= times, name, show(of(theirs)), show(of(ours)), `${ratio.toFixed(1)}×`, `${times}×`)
  }
  return [
    row('All connect at once', 4, ({ connect }) => connect.ms),
    row('`test.ping` on all', 5, ({ all }) => all.ms),
    row('Memory', 2, mostMemory, megabytes),
    ...(ours.warm ? [row('Grain target, warm', 5, ({ warm }) => warm?.ms ?? 0)] : []),
  ]
}
