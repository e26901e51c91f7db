/** With no records of WordPress to go by, its core is judged by the age of its release. */
import { DAY } from '../../time.ts'
import type { Advisory } from '../schemas.ts'

/** When each branch came out. Those before the first get no security updates at all. */
const RELEASED: Record<string, string> = {
  '4.7': '2016-12-06',
  '4.8': '2017-06-08',
  '4.9': '2017-11-16',
  '5.0': '2018-12-06',
  '5.1': '2019-02-21',
  '5.2': '2019-05-07',
  '5.3': '2019-11-12',
  '5.4': '2020-03-31',
  '5.5': '2020-08-11',
  '5.6': '2020-12-08',
  '5.7': '2021-03-09',
  '5.8': '2021-07-20',
  '5.9': '2022-01-25',
  '6.0': '2022-05-24',
  '6.1': '2022-11-02',
  '6.2': '2023-03-29',
  '6.3': '2023-08-08',
  '6.4': '2023-11-07',
  '6.5': '2024-04-02',
  '6.6': '2024-07-16',
  '6.7': '2024-11-12',
  '6.8': '2025-04-15',
  '6.9': '2025-12-02',
}

const BRANCHES = Object.keys(RELEASED).map(Number)
const [OLDEST, NEWEST] = [Math.min(...BRANCHES), Math.max(...BRANCHES)]
const YEAR = 365 * DAY
const [OUTDATED, FORGOTTEN] = [1.5 * YEAR, 3 * YEAR]

/** WordPress supports only its newest branch, and brings out two or three a year. */
export function outdatedCore(version: string, now: number): Advisory[] {
  const branch = /^\d+\.\d+/.exec(version)?.[0] ?? ''
  const released = RELEASED[branch]
  // Branches count in tenths, so 7.0 follows 6.9.
  const current = BRANCHES.find((each) => now - Date.parse(RELEASED[each.toFixed(1)] ?? '') < OUTDATED) ?? NEWEST + 0.1
  const advisory = { id: 'wordpress:outdated', fixed: Math.max(current, NEWEST).toFixed(1), cves: [] }
  if (branch && Number(branch) < OLDEST) {
    return [{ ...advisory, severity: 'critical', summary: `WordPress ${branch} gets no security updates` }]
  }
  const age = released ? now - Date.parse(released) : 0
  if (age < OUTDATED) return []
  const summary = `WordPress ${branch} came out on ${released}, and only the newest release is supported`
  return [{ ...advisory, severity: age < FORGOTTEN ? 'medium' : 'high', summary }]
}
