/** Turns a minion's state run into the few masked lines that a report shows. */
import type { Deps } from '../deps.ts'
import type { Run } from '../jobs/job.ts'
import { loadReturn } from '../jobs/return-store.ts'
import { type State, statesOf } from '../salt/state-run.ts'
import { fromReturn } from '../salt/tags.ts'
import { decoded, isDict, pythonStr, type SaltValue } from '../salt/values.ts'
import type { FailedCheck } from './checks.ts'
import { type Mask, type Masking, maskContent, maskDiff } from './mask.ts'
import type { Group, StateChange } from './schemas.ts'

export interface Outcome extends Omit<Group, 'minions'> {
  grants: string[]
}

/** A state whose name starts so gives somebody access whenever it changes anything. */
const GRANTS = 'Grants access: '
/** With this code a minion passes on the service's own words, which hold no value. */
const PILLAR_FAILURE = 5
const MAX_RETURN_BYTES = 16 * 2 ** 20
/** A longer text is left out, since it must be masked whole before it is cut. */
const MAX_TEXT = 200_000
const MAX_WIDTH = 300
const MAX_LINES = 40
const MAX_ERROR_LINES = 8
const MAX_ERRORS = 5
const MAX_STATES = 100
/** The details of one minion's states. Those that come after it are only named. */
const MAX_DETAILS = 30_000

export const plainOutcome = (status: Outcome['status'], ...errors: string[]): Outcome => ({
  status,
  errors,
  states: [],
  moreStates: 0,
  grants: [],
})

const textOf = (value: SaltValue): string => {
  const text = Array.isArray(value) ? value.map(textOf).join('\n') : pythonStr(decoded(value))
  return text.length > MAX_TEXT ? '(too long to show)' : text
}

const narrow = (line: string): string => (line.length > MAX_WIDTH ? `${line.slice(0, MAX_WIDTH)}…` : line)

function cut(text: string, most: number, keep: 'first' | 'last' = 'first'): string {
  const lines = text.trimEnd().split('\n').map(narrow)
  if (lines.length <= most) return lines.join('\n')
  const note = `(${lines.length - most} more lines)`
  return (keep === 'first' ? [...lines.slice(0, most), note] : [note, ...lines.slice(-most)]).join('\n')
}

/** Drops Python's frames, and Jinja's excerpt of the template, in which values stand rendered. */
export function withoutTraceback(text: string): string {
  const lines = text
    .replace(/\n---\n[\s\S]*?\n---(?=\n|$)/g, '')
    .replace('Problem running salt function in Jinja template: ', '')
    .replace(/^.*\/libmother\/fail\.jinja\(\d+\):$/gm, '')
    .replace(/Traceback \(most recent call last\):\n( .*\n)*/g, '\n')
    .split('\n')
    .map((line) => line.replace(/^[\w.]+\.\w+(Error|Exception): /, '').trimEnd())
    .filter((line) => line && !/^(During handling of the above|The above exception was)/.test(line))
  // Each exception of a chain repeats the message of the one before.
  const once = lines.filter(
    (line, at) => !lines.slice(Math.max(0, at - MAX_LINES), at).some((earlier) => earlier.endsWith(line)),
  )
  return once.join('\n').replace(/\n; (line \d+)$/, '; $1')
}

function changeLines(value: SaltValue, mask: Mask, path: string[] = []): string[] {
  if (isDict(value)) {
    const isShown = (key: SaltValue) => path.length > 0 || key !== 'pid'
    return [...value].flatMap(([key, member]) =>
      isShown(key) ? changeLines(member, mask, [...path, textOf(key)]) : [],
    )
  }
  const text = textOf(value).trimEnd()
  const label = (parts: string[]) => (parts.length ? [mask(`${parts.join(' ')}:`)] : [])
  if (!text) return []
  if (!text.includes('\n')) return [maskContent(`${path.join(' ')}: ${text}`, mask)]
  if (path.at(-1) === 'diff') return [...label(path.slice(0, -1)), maskDiff(text, mask)]
  return [...label(path), cut(maskContent(text, mask), MAX_LINES / 2, 'last')]
}

function detailOf({ result, fields }: State, mask: Mask): string {
  const comment = textOf(fields.get('comment') ?? '')
  const changes = fields.get('changes') ?? null
  if (result !== false)
    return cut((isDict(changes) && changeLines(changes, mask).join('\n')) || maskContent(comment, mask), MAX_LINES)
  const output = isDict(changes) ? textOf(changes.get('stderr') || changes.get('stdout') || '') : ''
  const parts = [
    cut(withoutTraceback(maskContent(comment, mask)), MAX_LINES),
    cut(maskContent(output, mask), MAX_LINES, 'last'),
  ]
  return parts.filter(Boolean).join('\n')
}

const followsAnother = ({ fields }: State): boolean =>
  textOf(fields.get('comment') ?? '').startsWith('One or more requisite failed')

const isGrant = ({ name }: State): boolean => name.startsWith(GRANTS)

function outcomeOfStates(all: State[], failed: boolean, mask: Mask | undefined): Outcome {
  const failures = all.filter(({ result }) => result === false)
  const causes = failures.filter((state) => !followsAnother(state))
  const changes = all.filter(({ result, changed }) => result === null || (result && changed))
  // A failure's report holds its cause and nothing else.
  const wanted = failed && failures.length ? (causes.length ? causes : failures) : changes
  let room = MAX_DETAILS
  const states = (mask ? wanted.slice(0, MAX_STATES) : []).map((state): StateChange => {
    const detail = mask && room > 0 && !(isGrant(state) && state.result !== false) ? detailOf(state, mask) : ''
    room -= detail.length
    const [id = '', name = ''] = [state.id, state.name].map((text) => cut(mask?.(textOf(text)) ?? '', 1))
    return { id, function: narrow(state.fun), name, failed: state.result === false, detail }
  })
  return {
    status: failed ? 'failed' : changes.length ? 'changed' : 'unchanged',
    errors:
      mask || !wanted.length ? [] : ['its states are not shown, as its secrets are not known and cannot be masked'],
    states,
    moreStates: wanted.length - states.length,
    grants: changes
      .filter(isGrant)
      .map(({ name }) => (mask ? cut(mask(textOf(name.slice(GRANTS.length))), 1) : 'a state gives access')),
  }
}

/** If the minion's secrets are not known, its states are only counted. */
export async function outcomeOf(
  deps: Deps,
  tenant: string,
  run: Run | undefined,
  { mask, isKnown }: Masking,
): Promise<Outcome> {
  if (!run?.value)
    return plainOutcome(run?.status === 'lost' ? 'failed' : 'absent', run?.reason ?? 'it did not take the job')
  const failed = run.status !== 'succeeded'
  if (run.value.size > MAX_RETURN_BYTES) {
    return plainOutcome('failed', `its return is too large to sum up; see \`mother job show ${run.jid}\``)
  }
  const returned = fromReturn(await loadReturn(deps, tenant, run.value))
  const states = statesOf(returned)
  if (states) return outcomeOfStates(states, failed, isKnown ? mask : undefined)
  if (!isKnown && run.retcode !== PILLAR_FAILURE) return plainOutcome('failed', `see \`mother job show ${run.jid}\``)
  const errors = [returned]
    .flat()
    .map((error) => cut(withoutTraceback(mask(textOf(error))), MAX_ERROR_LINES))
    // `pillar show` compiles the current release, which is not the one that failed.
    .map((error) => error.replace(/`mother pillar show \S+ --reveal`/, '`mother pillar render`'))
  return plainOutcome('failed', ...[...new Set(errors)].slice(0, MAX_ERRORS))
}

export function checkErrors(failed: FailedCheck[], { mask, isKnown }: Masking): string[] {
  return failed.slice(0, MAX_ERRORS).map(({ name, reason, output }) => {
    const lines = isKnown ? cut(maskContent(textOf(output), mask), MAX_ERROR_LINES, 'last') : ''
    return `check ${name} failed: ${reason}${lines && `\n${lines}`}`
  })
}

/** Salt reports a disabled highstate as a success. A gateway does not say what its minions read. */
export const whyNothingRead = ({ releases, gateway }: Run): string | undefined =>
  releases || gateway ? undefined : 'its highstate read no states; see `state.list_disabled` on it'

/** A minion's own configuration can make a highstate succeed without doing what it was sent for. */
export function whyNotApplied(
  run: Run,
  { environment, release }: { environment: string; release: string },
  isForReal: boolean,
): string | undefined {
  const { test, releases } = run
  if (isForReal && test) return 'it only made a test run; remove `test: True` from its configuration'
  if (!releases) return isForReal ? whyNothingRead(run) : undefined
  if (releases[environment] === release) return undefined
  return `its highstate did not read ${environment}; remove \`saltenv\` from its configuration`
}
