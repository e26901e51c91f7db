import { MotherError, quoted } from './errors.ts'
import { counted } from './wording.ts'

export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR

/** Largest first. Each may be written as its first letter, its short name or its name, in the plural too. */
const UNITS = [
  { name: 'week', short: 'wk', seconds: 604_800 },
  { name: 'day', short: 'day', seconds: 86_400 },
  { name: 'hour', short: 'hr', seconds: 3600 },
  { name: 'minute', short: 'min', seconds: 60 },
  { name: 'second', short: 'sec', seconds: 1 },
]

const BARE_NUMBER = /^\d+(\.\d+)?$/

/** Reads `90`, `90s`, `1h30m` or `7d` as seconds. A bare number is seconds, as it is in Salt's options. */
export function parseDuration(text: string): number {
  return BARE_NUMBER.test(text.trim()) ? Number(text) : parseDurationWithUnit(text)
}

/** Reads `90s`, `1h30m` or `7 days` as seconds, and refuses what could be meant in two ways: `30`, `6M`. */
export function parseDurationWithUnit(text: string): number {
  const clean = text.trim()
  const refusal = (why: string): MotherError => new MotherError(400, 'bad_duration', `${quoted(text)} ${why}`)
  if (clean === '0') return 0
  if (BARE_NUMBER.test(clean)) throw refusal(`needs a unit; write ${clean}s, ${clean}m, ${clean}h or ${clean}d`)
  // After hours, a capital M can only be minutes.
  const [, months] = /^(?![^M]*[hH])(?:.*[^\d.])?([\d.]+) *M(?![a-zA-Z])/.exec(clean.slice(0, 100)) ?? []
  if (months)
    throw refusal(`could be minutes or months; write ${months}m for minutes, or a number of days such as 180d`)

  const notADuration = refusal('is not a duration; write one like 90s, 15m, 12h or 7d')
  if (!/^(\d+(\.\d+)? *[a-z]+ *)+$/i.test(clean)) throw notADuration
  let total = 0
  for (const [, amount, word = ''] of clean.toLowerCase().matchAll(/([\d.]+) *([a-z]+)/g)) {
    const unit = UNITS.find(({ name, short }) => [name[0], short, `${short}s`, name, `${name}s`].includes(word))
    if (!unit) throw notADuration
    total += Number(amount) * unit.seconds
  }
  return total
}

/** Seconds in the largest unit, up to days, that holds them whole: `90 seconds`, `366 days`. */
export function durationInWords(seconds: number): string {
  const unit = UNITS.slice(1).find((each) => seconds >= each.seconds && seconds % each.seconds === 0)
  const count = seconds / (unit?.seconds ?? 1)
  return counted(count, unit?.name ?? 'second')
}

export function iso(time: number): string
export function iso(time: number | undefined): string | null
export function iso(time: number | undefined): string | null {
  return time === undefined ? null : new Date(time).toISOString()
}

/** A time that sorts as text. */
export function sortable(time: number): string {
  return `${Math.floor(time)}`.padStart(14, '0')
}
