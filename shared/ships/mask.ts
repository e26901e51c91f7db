/** Keeps a minion's secrets out of a report, which may be posted on a pull request. */
import type { Deps } from '../deps.ts'
import type { Compilation } from '../minions/compiled-pillar.ts'
import { MASK } from '../pillar/schemas.ts'
import { readPillarSources } from '../releases/pillar-sources.ts'
import { decoded, fromTagged, isDict, pythonStr, type SaltValue } from '../salt/values.ts'

export type Mask = (text: string) => string

/** `isKnown` is false if the pillar that the run had is not at hand, so that `mask` may miss some of its secrets. */
export interface Masking {
  mask: Mask
  isKnown: boolean
}

const SECRET_NAME = /passw|passphrase|(\b|_)pass(\b|_)|pwd|secret|token|credential|private|apikey|[_-](key|salt)\b/i
/** A name, and what is assigned to it on the rest of the line. */
const ASSIGNMENT = /([\w.-]{1,64})(['"]?(?:[ \t]{0,20}(?:=>|=|:)|(?<=['"]),)[ \t]{0,20})(?=\S)/g
const URL_PASSWORD = /(:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,200}@/g
/** A line of a PEM key. */
const KEY_LINE = /^([-+ ]?[ \t]*)[A-Za-z0-9+/]{60,76}={0,2}$/gm
/** Quoting changes these, so the pieces between them are masked as well as the whole. */
const ESCAPED = /[\\'"`$%&<>\n\r\t]|[^ -~]/
/** A shorter value is masked only where it is a whole word. */
const SHORT = 4

function* leavesOf(value: SaltValue, isNamed = false): Generator<{ text: string; isNamed: boolean }> {
  if (isDict(value)) {
    for (const [key, member] of value) yield* leavesOf(member, isNamed || SECRET_NAME.test(pythonStr(key)))
  } else if (Array.isArray(value)) {
    for (const member of value) yield* leavesOf(member, isNamed)
  } else if (value !== null && typeof value !== 'boolean') yield { text: pythonStr(decoded(value)), isNamed }
}

/** Gives the test of whether a release's pillar files hold a text as it stands. */
export async function writtenIn(deps: Deps, tenant: string, release: string): Promise<(text: string) => boolean> {
  const sources = [...(await readPillarSources(deps, tenant, release)).values()].map((bytes) => Buffer.from(bytes))
  const known = new Map<string, boolean>()
  return (text) => {
    if (!known.has(text))
      known.set(
        text,
        sources.some((source) => source.includes(text)),
      )
    return known.get(text) === true
  }
}

/** Every stored value, what files put under a secret's name, and what gpg or a pillar gateway may have given. */
export function secretsIn(
  { files, values, inputs, reads }: Compilation,
  isWritten: (text: string) => boolean,
): string[] {
  const hasOtherSources = inputs === undefined || reads?.gpgKeys
  const fromFiles = [...leavesOf(fromTagged(files))].filter(
    ({ text, isNamed }) => isNamed || (hasOtherSources && !isWritten(text)),
  )
  return [...values.flatMap((scope) => [...leavesOf(fromTagged(scope))]), ...fromFiles].map(({ text }) => text)
}

function formsOf(secret: string): string[] {
  const whole = secret.trim()
  if (whole.length < SHORT) return whole ? [whole] : []
  const bytes = Buffer.from(secret)
  const encoded = [encodeURIComponent(bytes.toString()), bytes.toString('base64').replace(/=+$/, '')]
  const pieces = secret.split(ESCAPED).map((piece) => piece.trim())
  return [whole, JSON.stringify(whole).slice(1, -1), ...encoded, ...pieces.filter((piece) => piece.length >= SHORT)]
}

/** A secret that was never in pillar, such as one made on the minion, is known only by its name. */
function maskAssignment(line: string): string {
  const found = [...line.matchAll(ASSIGNMENT)].find(([, name = '']) => SECRET_NAME.test(name))
  if (!found) return line
  const end = found.index + found[0].length
  return /^(yes|no|true|false)\W*$/i.test(line.slice(end)) ? line : line.slice(0, end) + MASK
}

/** Masks these values wherever they stand. */
export function valueMask(secrets: string[]): Mask {
  const forms = [...new Set(secrets.flatMap(formsOf))].sort((a, b) => b.length - a.length)
  const patterns = forms.map((form) => (form.length < SHORT ? wholeWord(form) : form))
  return (text) => patterns.reduce<string>((masked, pattern) => masked.replaceAll(pattern, MASK), text)
}

const wholeWord = (text: string): RegExp => new RegExp(`(?<![\\w*])${text.replace(/\W/g, '\\$&')}(?![\\w*])`, 'g')

/** For the content of files and the output of commands. */
export function maskContent(text: string, mask: Mask): string {
  const masked = mask(text).replace(URL_PASSWORD, `$1${MASK}@`).replace(KEY_LINE, `$1${MASK}`)
  return masked.split('\n').map(maskAssignment).join('\n')
}

/** A secret's former value is in no pillar any more. So where a diff adds a secret, all that it removes is masked. */
export function maskDiff(diff: string, mask: Mask): string {
  const lines = maskContent(diff, mask)
    .split('\n')
    .filter((line, at) => at > 1 || !/^(---|\+\+\+) /.test(line))
  const addsSecret = lines.some((line) => line.startsWith('+') && line.includes(MASK))
  return lines.map((line) => (addsSecret && line.startsWith('-') ? `-${MASK}` : line)).join('\n')
}
