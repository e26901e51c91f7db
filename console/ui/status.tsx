import { number } from './text.tsx'

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'plain'

const WORDS: Record<Exclude<Tone, 'plain'>, string> = {
  good: 'shipped restored succeeded passing connected polling in-line accepted active current added delivered resolved',
  bad: 'not-restored failed failing lost denied cloned removed suspended critical high vulnerable',
  warn: 'unchecked incomplete unfinished unreachable away drifted pending would-change medium open',
  info: 'applying checking restoring running changed mode importing acknowledged',
}
const TONES = new Map(
  Object.entries(WORDS).flatMap(([tone, words]) => words.split(' ').map((word) => [word, tone as Tone])),
)

export const toneOf = (status: string): Tone => TONES.get(status) ?? 'plain'
export const statusText = (status: string): string => status.replace('-', ' ')

export function Badge({ status, tone = toneOf(status) }: { status: string; tone?: Tone }) {
  return (
    <span className={`badge ${tone}`} data-live={status === 'running'}>
      {statusText(status)}
    </span>
  )
}

type Counts = Partial<Record<string, number>>

const partsOf = (counts: Counts, order: readonly string[]) =>
  order.flatMap((status) => (counts[status] ? [{ status, count: counts[status] }] : []))

export const countsText = (counts: Counts, order: readonly string[]): string =>
  partsOf(counts, order)
    .map(({ status, count }) => `${number(count)} ${statusText(status)}`)
    .join(', ')

/** One bar, shared out among statuses. */
export function Meter({ counts, order }: { counts: Counts; order: readonly string[] }) {
  const text = countsText(counts, order)
  return (
    <div className="meter" role="img" aria-label={text || 'Nothing yet'} title={text}>
      {partsOf(counts, order).map(({ status, count }) => (
        <i key={status} className={status === 'pending' ? 'plain' : toneOf(status)} style={{ flexGrow: count }} />
      ))}
    </div>
  )
}

export function Legend({ counts, order }: { counts: Counts; order: readonly string[] }) {
  return (
    <ul className="legend">
      {partsOf(counts, order).map(({ status, count }) => (
        <li key={status} className={status === 'pending' ? 'plain' : toneOf(status)}>
          <strong>{number(count)}</strong> {statusText(status)}
        </li>
      ))}
    </ul>
  )
}

export function tally(statuses: string[]): Counts {
  const counts: Counts = {}
  for (const status of statuses) counts[status] = (counts[status] ?? 0) + 1
  return counts
}
