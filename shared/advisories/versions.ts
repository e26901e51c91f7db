/** Negative if `a` is the older, positive if it is the newer. */
export type Order = (a: string, b: string) => number

const [TILDE, CARET, ZERO] = [126, 94, 48]

// Past the end of a text `charCodeAt` gives NaN, which is neither a digit nor a letter.
const isDigit = (code: number): boolean => code >= 48 && code <= 57
const isLetter = (code: number): boolean => (code >= 65 && code <= 90) || (code >= 97 && code <= 122)
const isZero = (code: number): boolean => code === ZERO
const isSeparator = (code: number): boolean =>
  code >= 0 && !isDigit(code) && !isLetter(code) && code !== TILDE && code !== CARET

function skip(text: string, from: number, passes: (code: number) => boolean): number {
  let at = from
  while (passes(text.charCodeAt(at))) at++
  return at
}

export const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)

/** Runs of digits may be longer than a double holds. */
export function byNumber(a: string, b: string): number {
  const [x, y] = [a.slice(skip(a, 0, isZero)), b.slice(skip(b, 0, isZero))]
  return x.length - y.length || byText(x, y)
}

function split(version: string): { epoch: string; upstream: string; revision: string | undefined } {
  const digits = skip(version, 0, isDigit)
  const start = version[digits] === ':' ? digits + 1 : 0
  const dash = version.lastIndexOf('-')
  return {
    epoch: start ? version.slice(0, digits) : '',
    upstream: version.slice(start, dash < 0 ? undefined : dash),
    revision: dash < 0 ? undefined : version.slice(dash + 1),
  }
}

export const withoutEpoch = (version: string): string => version.replace(/^\d+:/, '')

/** A tilde sorts before the end, and letters before all other signs. */
function dpkgWeight(code: number): number {
  if (Number.isNaN(code) || isDigit(code)) return 0
  return code === TILDE ? -1 : isLetter(code) ? code : code + 256
}

function dpkgPart(a: string, b: string): number {
  let [i, j] = [0, 0]
  while (i < a.length || j < b.length) {
    for (; ; i++, j++) {
      const [x, y] = [dpkgWeight(a.charCodeAt(i)), dpkgWeight(b.charCodeAt(j))]
      if (x !== y) return x - y
      if (x === 0) break
    }
    const [endA, endB] = [skip(a, i, isDigit), skip(b, j, isDigit)]
    const order = byNumber(a.slice(i, endA), b.slice(j, endB))
    if (order) return order
    i = endA
    j = endB
  }
  return 0
}

/** As `dpkg --compare-versions`. */
export const compareDpkg: Order = (a, b) => {
  const [x, y] = [split(a), split(b)]
  return byNumber(x.epoch, y.epoch) || dpkgPart(x.upstream, y.upstream) || dpkgPart(x.revision ?? '', y.revision ?? '')
}

/** A tilde sorts before the end, a caret just after it, then letters, then digits. */
function rpmWeight(code: number): number {
  return code === TILDE ? -1 : code === CARET ? 1 : isLetter(code) ? 2 : isDigit(code) ? 3 : 0
}

function rpmPart(a: string, b: string): number {
  let [i, j] = [0, 0]
  for (;;) {
    i = skip(a, i, isSeparator)
    j = skip(b, j, isSeparator)
    const code = a.charCodeAt(i)
    const kinds = rpmWeight(code) - rpmWeight(b.charCodeAt(j))
    if (kinds || i >= a.length) return kinds
    const run = isDigit(code) ? isDigit : isLetter(code) ? isLetter : undefined
    const [endA, endB] = run ? [skip(a, i, run), skip(b, j, run)] : [i + 1, j + 1]
    const order = (run === isDigit ? byNumber : byText)(a.slice(i, endA), b.slice(j, endB))
    if (order) return order
    i = endA
    j = endB
  }
}

/** As rpm orders `epoch:version-release`. */
export const compareRpm: Order = (a, b) => {
  const [x, y] = [split(a), split(b)]
  return (
    byNumber(x.epoch, y.epoch) ||
    rpmPart(x.upstream, y.upstream) ||
    Number(x.revision !== undefined) - Number(y.revision !== undefined) ||
    rpmPart(x.revision ?? '', y.revision ?? '')
  )
}

export const ORDERS = { dpkg: compareDpkg, rpm: compareRpm }
export type Packager = keyof typeof ORDERS
