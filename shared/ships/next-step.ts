/** Decides a ship's next job from its members alone. */
import type { Minion } from '../minions/minion.ts'
import { isDirect } from '../minions/routes/route.ts'
import type { ShipStatus, ShipStep } from './schemas.ts'
import type { Member, Ship } from './ship.ts'

/** After the canary, a batch is at most this share of the minions. */
const BATCH_SHARE = 0.25
/** Minions that are away or keep joining must not make a ship endless. Those still waiting then are reported. */
const MAX_BATCHES = 12

export interface NextStep extends Pick<ShipStep, 'kind' | 'batch'> {
  members: Member[]
}

const having = (members: Member[], ...statuses: ShipStatus[]): Member[] =>
  members.filter(({ status }) => statuses.includes(status))

export const passedIn = (members: Member[]): Member[] => having(members, 'shipped', 'unchecked', 'unhealthy')

/** Adds the minions that have come to read the environment, and marks those that no longer do. */
export function reconciled(members: Member[], readers: Minion[]): Member[] {
  const nameOf = ({ id, enrolment }: Member | Minion) => `${id} ${enrolment}`
  const [known, reading] = [new Set(members.map(nameOf)), new Set(readers.map(nameOf))]
  const kept = members.flatMap((member): Member[] => {
    if (reading.has(nameOf(member))) return [member]
    return member.batch === undefined
      ? []
      : [{ ...member, status: 'gone', note: 'it was removed or moved during the ship' }]
  })
  const joined = readers.filter((minion) => !known.has(nameOf(minion)))
  return [
    ...kept,
    ...joined.map(
      (minion): Member => ({
        id: minion.id,
        enrolment: minion.enrolment,
        status: 'waiting',
        fronted: !isDirect(minion) || undefined,
      }),
    ),
  ]
}

/** Gives nothing once there is no minion left to ship to. */
export function stepForward({ steps }: Ship, members: Member[]): NextStep | undefined {
  const waiting = having(members, 'waiting')
  if (!steps.length) return waiting.length ? { kind: 'check-before', members: waiting } : undefined
  const applied = having(members, 'checking')
  if (applied.length) return { kind: 'check', batch: steps.at(-1)?.batch, members: applied }
  if (!waiting.length || steps.filter(({ kind }) => kind === 'apply').length >= MAX_BATCHES) return undefined

  // Only a minion that changes, and whose checks pass, can show that the release breaks them.
  const rank = ({ failedBefore }: Member) => (failedBefore ? Math.min(failedBefore.length, 1) : 2)
  const changing = waiting.filter(({ unchanged }) => !unchanged)
  const inTurn = (changing.length ? changing : waiting).toSorted((a, b) => rank(a) - rank(b))
  if (!passedIn(members).length) return { kind: 'apply', batch: 0, members: inTurn.slice(0, 1) }
  const batch = Math.max(...steps.map((step) => step.batch ?? 0)) + 1
  // A quarter of the whole fleet could be every server that the release changes.
  const alike = changing.length ? members.filter(({ unchanged }) => !unchanged) : members
  return { kind: 'apply', batch, members: inTurn.slice(0, Math.ceil(alike.length * BATCH_SHARE)) }
}

/** Goes back a batch at a time, the latest first, so that the servers that still work do not all restart at once. */
export function stepBack({ steps }: Ship, members: Member[]): NextStep | undefined {
  const restored = steps.at(-1)?.kind === 'restore' ? having(members, 'checking') : []
  if (restored.length) return { kind: 'check-restored', members: restored }
  const changed = having(members, 'checking', 'failed', 'shipped', 'unchecked', 'unhealthy')
  const last = changed.reduce((latest, { batch = 0 }) => Math.max(latest, batch), 0)
  return changed.length ? { kind: 'restore', members: changed.filter(({ batch }) => batch === last) } : undefined
}
