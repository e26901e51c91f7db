import type { Measured } from './service.ts'

export const number = (value: number): string =>
  value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 })
export const time = (ms: number): string => (ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`)
export const megabytes = (mib: number): string => `${number(mib)} MB`
export const line = (...cells: string[]): void => console.log(`| ${cells.join(' | ')} |`)

export function head(...cells: string[]): void {
  console.log()
  line(...cells)
  line(...cells.map(() => '---'))
}

/** Counting slows the service, so a row has either units or times. */
export function measuredLine(work: string, minions: number, used: Measured, first?: { head: boolean }): void {
  const { units } = used
  const cells = {
    Work: work,
    Minions: number(minions),
    Requests: number(used.requests),
    ...(units
      ? {
          'Read units': number(units.readUnits),
          'Write units': number(units.writeUnits),
          Queued: number(units.queued),
          Rings: number(units.rings),
          'Most read of one key': hottest(units.reads),
          'Most written': hottest(units.writes),
        }
      : { Time: time(used.ms), CPU: time(used.cpuMs), Memory: megabytes(used.mib) }),
  }
  if (first?.head) head(...Object.keys(cells))
  line(...Object.values(cells))
}

export const mostUnits = (byKey: Record<string, number>): number => Math.max(0, ...Object.values(byKey))

function hottest(byKey: Record<string, number>): string {
  const most = mostUnits(byKey)
  const pk = Object.keys(byKey).find((key) => byKey[key] === most)
  return pk ? `${number(most)} (${pk.split('#')[2] ?? pk})` : ''
}
