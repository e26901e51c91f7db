import { randomInt } from 'node:crypto'
import { type Caller, notAllowed, seesCategory } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { resolveTarget } from '../inventory/resolve.ts'
import type { Minion } from '../minions/minion.ts'
import { awaySince } from '../minions/presence.ts'
import { readSeen } from '../minions/routes/presence.ts'
import { type Known, SLICE } from './dispatch.ts'
import { isMeantFor, type Job, type Target } from './job.ts'
import { MAX_NAMED_TARGETS, MAX_TARGETS, type NewJob } from './schemas.ts'
import { unstash } from './stash.ts'

/** The job that a retry repeats. */
export interface Repeats {
  jid: string
  targets: Target[]
}

const MAX_NAMED = 100
/** No machine has this enrolment, so a target that is given it is skipped. */
const GONE = 'gone'

/** A pattern matches only among the minions that the key may see; naming another outright is refused. */
export async function chooseTargets(
  deps: Deps,
  caller: Caller,
  request: NewJob & { repeats?: Repeats },
): Promise<Known & { targets: Target[] }> {
  const resolved = await resolveTarget(deps, caller, request, SLICE)
  const visible = (minion: Minion): boolean => seesCategory(caller.scope, minion.category)
  const forbidden = resolved.minions.find(
    (minion) => !visible(minion) && (resolved.listed || request.tgt === minion.id),
  )
  if (forbidden) throw notAllowed(caller, `run jobs on ${forbidden.id}`)

  let minions = resolved.minions.filter(visible)
  if (request.previewed !== undefined)
    requirePreviewed(
      request.previewed,
      minions.map(({ id }) => id),
    )
  if (minions.length === 0) {
    throw new MotherError(422, 'no_match', 'no minions matched the target, so no job was made; see `mother key list`')
  }
  if (request.subset) minions = await pickSubset(deps, caller.tenant.id, minions, request.subset)
  // A mistyped id in a list must spoil the verdict. Those go last, so that none is ever the canary.
  const missing = request.subset ? [] : resolved.missing
  const enrolmentFor = enrolmentsFor(request.repeats)
  const targets = [
    ...minions.map((minion): Target => [minion.id, minion.category ?? null, false, enrolmentFor(minion)]),
    ...missing.map((id): Target => [id, null, true]),
  ]
  if (targets.length > MAX_TARGETS) {
    throw new MotherError(
      413,
      'too_many_targets',
      `the target matches ${targets.length} minions and a job takes ${MAX_TARGETS}; narrow it`,
    )
  }
  const { seen } = resolved
  const allSeen = minions.every(({ id }) => seen.has(id))
  return { minions, seen: allSeen ? minions.map(({ id }) => seen.get(id)) : undefined, targets }
}

export async function namedTargets(deps: Deps, { tenant, targets }: Job): Promise<string[]> {
  return (await unstash(deps, tenant, targets)).slice(0, MAX_NAMED_TARGETS).map(([id]) => id)
}

/** Picks at random, but takes minions that are present before any that are away. */
async function pickSubset(deps: Deps, tenant: string, minions: Minion[], size: number): Promise<Minion[]> {
  const seen = await readSeen(deps, tenant, minions)
  const drawn = minions.map((minion, at) => ({
    minion,
    at,
    lot: randomInt(2 ** 40) + (awaySince(minion, seen[at], deps.now()) === undefined ? 0 : 2 ** 40),
  }))
  const picked = drawn.sort((a, b) => a.lot - b.lot).slice(0, size)
  return picked.sort((a, b) => a.at - b.at).map(({ minion }) => minion)
}

function requirePreviewed(previewed: string[] | number, ids: string[]): void {
  const refuse = (how: string, extra = {}): MotherError =>
    new MotherError(409, 'target_changed', `the target ${how} since its preview, so nothing ran; preview it again`, {
      total: ids.length,
      ...extra,
    })
  if (typeof previewed === 'number') {
    if (previewed !== ids.length) throw refuse(`has gone from ${previewed} to ${ids.length} minions`)
    return
  }
  const [before, now] = [new Set(previewed), new Set(ids)]
  const added = ids.filter((id) => !before.has(id))
  const removed = [...before].filter((id) => !now.has(id))
  if (added.length + removed.length === 0) return
  throw refuse(`has gained ${added.length} and lost ${removed.length} of its minions`, {
    added: added.slice(0, MAX_NAMED),
    removed: removed.slice(0, MAX_NAMED),
  })
}

/** A retry's arguments were meant for the machines of the first job, and for none that has taken an id since. */
function enrolmentsFor(repeats: Repeats | undefined): (minion: Minion) => string {
  const before = new Map(repeats?.targets.map((target) => [target[0], target]))
  return (minion) => {
    const [id, , missing, enrolment] = before.get(minion.id) ?? []
    const replaced = repeats && id && !missing && !isMeantFor(minion, { jid: repeats.jid, enrolment })
    return replaced ? GONE : minion.enrolment
  }
}
