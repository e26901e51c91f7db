/** Pure functions that change a watch, so that an alert is opened once, repeated at intervals and resolved once. */

import type { Advisory } from '../advisories/schemas.ts'
import { randomId, sha256 } from '../hash.ts'
import type { Minion } from '../minions/minion.ts'
import { SECOND } from '../time.ts'
import { KINDS } from './kinds.ts'
import type { AlertAction, Kind } from './schemas.ts'
import type { Alert, Trouble, Watch, WatchedAlert } from './watch.ts'

/** An advisory or a check. An open alert is told again when it gains one. */
type Notable = Pick<Advisory, 'id' | 'fixed'>

/** What an evaluation found for one kind of alert: a trouble, a reason to resolve it, or nothing new. */
export type Diagnosis = (Trouble & { notable?: Notable[] }) | { resolution: string; recovered?: boolean } | undefined

export interface Evaluation {
  now: number
  diagnoses: Partial<Record<Kind, Diagnosis>>
  /** Absent once the minion is gone. */
  owner?: Pick<Alert, 'contact' | 'category'>
  /** Seconds. */
  remindEvery: number | null
}

const MARK = 4
const MAX_ADDED = 20

/** An id starts with the time, so that alerts are stored in order. */
function newAlertId(now: number): string {
  const digits = Math.floor(now / SECOND).toString(32)
  const sorted = (digit: string): string => '234567abcdefghijklmnopqrstuvwxyz'.charAt(Number.parseInt(digit, 32))
  return digits.padStart(7, '0').replace(/./g, sorted) + randomId(9)
}

/** Gives a short hash that changes when the advisory gets a fix, so that it is announced again then. */
const markOf = ({ id, fixed }: Notable): string =>
  Buffer.from(sha256(`${id} ${fixed === null}`).slice(0, 6), 'hex').toString('base64')

function changed(alert: WatchedAlert, change: Partial<WatchedAlert>): WatchedAlert {
  const same = Object.entries(change).every(
    ([name, value]) => JSON.stringify(value) === JSON.stringify(alert[name as keyof Alert]),
  )
  return same ? alert : { ...alert, ...change, revision: alert.revision + 1, unlisted: true }
}

function told(alert: WatchedAlert, now: number, untold: Omit<NonNullable<WatchedAlert['untold']>, 'id'>): WatchedAlert {
  if (alert.handled?.as === 'muted') return alert
  return changed(alert, { toldAt: now, untold: { ...untold, id: `${alert.id} ${alert.revision}` } })
}

export function remindAt({ handled, toldAt, resolved }: Alert, remindEvery: number | null): number {
  if (resolved) return Infinity
  return handled ? (handled.until ?? Infinity) : toldAt + (remindEvery ?? Infinity) * SECOND
}

function opened(
  watch: Watch,
  kind: Kind,
  found: Extract<Diagnosis, Trouble>,
  { now, owner }: Evaluation,
): WatchedAlert {
  const { notable, ...trouble } = found
  const by = watch.muted?.[kind]
  const alert: WatchedAlert = {
    id: newAlertId(now),
    kind,
    minion: watch.sk,
    contact: null,
    category: null,
    ...owner,
    ...trouble,
    marks: notable?.map(markOf).join(''),
    openedAt: now,
    toldAt: now,
    reminders: 0,
    handled: by === undefined ? undefined : { as: 'muted', by },
    revision: 1,
    unlisted: true,
  }
  return told(alert, now, { change: 'opened' })
}

function continued(before: WatchedAlert, diagnosis: Diagnosis, { now, owner, remindEvery }: Evaluation): WatchedAlert {
  let alert = changed(before, { ...owner })
  if (diagnosis && 'resolution' in diagnosis) {
    const resolved = { at: now, how: diagnosis.resolution, recovered: diagnosis.recovered }
    return told(changed(alert, { resolved, marks: undefined }), now, { change: 'resolved' })
  }
  if (diagnosis) {
    const { notable, ...trouble } = diagnosis
    const known = new Set(alert.marks?.match(new RegExp(`.{${MARK}}`, 'g')))
    const marks = notable?.map(markOf)
    const added = new Set(notable?.filter((_, at) => !known.has(marks?.[at] ?? '')).map(({ id }) => id))
    alert = changed(alert, { ...trouble, marks: marks?.join('') })
    // A new advisory or check reopens an acknowledged alert, but not a snoozed or muted one.
    if (added.size && (!alert.handled || alert.handled.as === 'acknowledged')) {
      return told(changed(alert, { handled: undefined }), now, {
        change: 'updated',
        added: [...added].slice(0, MAX_ADDED),
      })
    }
  }
  if (remindAt(alert, remindEvery) > now) return alert
  return told(changed(alert, { handled: undefined, reminders: alert.reminders + 1 }), now, { change: 'reminder' })
}

/** The watch must have nothing left to publish. */
export function afterEvaluation(watch: Watch, evaluation: Evaluation): Watch {
  const alerts = KINDS.flatMap((kind) => {
    const [alert, diagnosis] = [watch.alerts.find((each) => each.kind === kind), evaluation.diagnoses[kind]]
    if (alert) return [continued(alert, diagnosis, evaluation)]
    return diagnosis && 'summary' in diagnosis ? [opened(watch, kind, diagnosis, evaluation)] : []
  })
  return { ...watch, alerts }
}

export const hasUnpublished = ({ alerts }: Watch): boolean => alerts.some(({ unlisted }) => unlisted)

export function afterPublishing(watch: Watch): Watch {
  const alerts = watch.alerts.filter(({ resolved }) => !resolved)
  return { ...watch, alerts: alerts.map((alert) => ({ ...alert, unlisted: undefined, untold: undefined })) }
}

/** Muting and resuming apply to a kind of alert, so they hold for the open one and for later ones. */
export function afterAction(watch: Watch, kind: Kind, request: AlertAction, by: string, now: number): Watch {
  const handled = {
    acknowledge: { as: 'acknowledged', by },
    snooze: { as: 'snoozed', by, until: now + ('seconds' in request ? request.seconds : 0) * SECOND },
    mute: { as: 'muted', by },
    resume: undefined,
  } as const
  return {
    ...watch,
    muted: { ...watch.muted, [kind]: request.action === 'mute' ? by : undefined },
    mutedAt: { ...watch.mutedAt, [kind]: request.action === 'mute' ? now : undefined },
    alerts: watch.alerts.map((alert) =>
      alert.kind === kind && !alert.resolved ? changed(alert, { handled: handled[request.action] }) : alert,
    ),
    due: { task: 'watch', at: now },
  }
}

/**
 * A mute was meant for one machine, and must not silence the next to have its id. One without a time is from the first
 * release, as is a minion without an `enrolment`.
 */
export function withoutFormerMutes(watch: Watch, { enrolment, enrolledAt }: Minion): Watch {
  const isFormer = (kind: Kind): boolean => (watch.mutedAt?.[kind] ?? (enrolment ? 0 : enrolledAt)) < enrolledAt
  return KINDS.filter((kind) => watch.muted?.[kind] && isFormer(kind)).reduce(
    (left, kind) => afterAction(left, kind, { action: 'resume' }, '', enrolledAt),
    watch,
  )
}
