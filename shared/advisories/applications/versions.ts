/** Each ecosystem's own order of versions. An order takes any text, as records have bounds such as `6.5` for npm. */
import { LRUCache } from 'lru-cache'
import type { SemVer } from 'semver'
import coerce from 'semver/functions/coerce.js'
import parse from 'semver/functions/parse.js'
import { byNumber, byText, type Order } from '../versions.ts'
import type { Ecosystem } from './ecosystems.ts'

interface Versions {
  order: Order
  /** Whether the ecosystem's own tool would take it for a release. */
  isVersion(text: string): boolean
}

function orderBy<T extends object>(read: (text: string) => T, compare: (a: T, b: T) => number): Order {
  const known = new LRUCache<string, T>({ max: 20_000, memoMethod: read })
  return (a, b) => compare(known.memo(a), known.memo(b))
}

function inTurn(a: string[], b: string[], compare: Order): number {
  for (let at = 0; at < Math.max(a.length, b.length); at++) {
    const order = compare(a[at] ?? '0', b[at] ?? '0')
    if (order) return order
  }
  return 0
}

const LOOSE = { loose: true, includePrerelease: true }

const npm: Versions = {
  order: orderBy(
    (text) => (parse(text, LOOSE) ?? coerce(text, LOOSE) ?? parse('0.0.0-0')) as SemVer,
    (a, b) => a.compare(b),
  ),
  isVersion: (text) => parse(text, LOOSE) !== null,
}

const isNumber = (segment: string): boolean => /^\d/.test(segment)

/** Zeros at the end, or just before the first word, do not count. */
function gemSegments(text: string): string[] {
  const segments = text.replaceAll('-', '.pre.').match(/\d+|[a-z]+/gi) ?? ([] as string[])
  let word = segments.findIndex((segment) => !isNumber(segment))
  while (word > 0 && /^0+$/.test(segments[word - 1] ?? '')) segments.splice(--word, 1)
  return segments
}

/** As `Gem::Version`, where a word makes a prerelease. */
const RubyGems: Versions = {
  order: orderBy(gemSegments, (a, b) =>
    inTurn(a, b, (x, y) => Number(isNumber(x)) - Number(isNumber(y)) || (isNumber(x) ? byNumber : byText)(x, y)),
  ),
  isVersion: (text) => /^\d+(\.[\da-z]+)*(-[\da-z-]+(\.[\da-z-]+)*)?$/i.test(text),
}

const COMPOSER = /^v?(\d+(?:\.\d+)*)[._-]?(?:(stable|beta|b|rc|alpha|a|patch|pl|p)((?:[.-]\d+|\d)*))?([.-]?dev)?/i
const STAGES: Record<string, number> = { alpha: 1, a: 1, beta: 2, b: 2, rc: 3, stable: 4, patch: 5, pl: 5, p: 5 }

function composerParts(text: string): { release: string[]; stage: number; serial: string[] } {
  const [, release = '0', word, serial = '', dev] = COMPOSER.exec(text) ?? []
  const stage = word ? (STAGES[word.toLowerCase()] ?? 0) : dev ? 0 : 4
  return { release: release.split('.'), stage, serial: serial.match(/\d+/g) ?? [] }
}

/** As Composer orders what it has normalised: dev, alpha, beta, RC, the release, and then its patches. */
const Packagist: Versions = {
  order: orderBy(
    composerParts,
    (a, b) =>
      inTurn(a.release, b.release, byNumber) ||
      a.stage - b.stage ||
      inTurn(a.serial, b.serial, byNumber) ||
      a.serial.length - b.serial.length,
  ),
  isVersion: (text) => COMPOSER.exec(text)?.[0] === text.split('+')[0],
}

/** WordPress orders versions with PHP's function, as Composer does, and lets them end in anything. */
const WordPress: Versions = { order: Packagist.order, isVersion: isNumber }

export const VERSIONS: Record<Ecosystem, Versions> = { npm, Packagist, RubyGems, WordPress }
