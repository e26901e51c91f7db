import { boundsOf } from '../access/confine.ts'
import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { commitWith } from '../occurrences/record.ts'
import { type Access, accessOf } from './access.ts'
import { refuseWrongCase } from './environment-names.ts'
import {
  type Environment,
  environmentMoved,
  getEnvironment,
  listEnvironments,
  movePointer,
  releaseBefore,
  remembers,
  requireRoom,
  unknownEnvironment,
  withArrival,
} from './environments.ts'
import { GRACE } from './limits.ts'
import { takeOverReactor } from './reactor-key.ts'
import { updateReaders } from './readers.ts'
import { keepRelease, unknownRelease } from './releases.ts'
import type { Move, PromoteRequest, PushResult, RollbackRequest } from './schemas.ts'
import { requireNoShip, shipLockKey } from './shipping.ts'
import { requireSoundTops } from './top-files.ts'

/** A release's pillar comes along, so the caller must be one who could read that where it is. */
export function requirePromotable(access: Access, environments: Environment[], release: string): void {
  const [first, ...others] = environments.filter((found) => access.sees(found.name) && remembers(found, release))
  if (!first) throw unknownRelease(release)
  if (!others.some(({ name }) => access.controls(name))) access.requireControl(first.name)
}

/** Makes a release of another environment, with its pillar, the current one here. */
export async function promote(
  deps: Deps,
  caller: Caller,
  environment: string,
  { release, replaces }: PromoteRequest,
): Promise<PushResult> {
  const tenant = caller.tenant.id
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, tenant)])
  access.requireControl(environment)
  requireRoom(environments, environment)
  await refuseWrongCase(deps, tenant, environment)
  requirePromotable(access, environments, release)

  const before = environments.find(({ name }) => name === environment)
  const move = { environment, release, previous: before?.release ?? null }
  const changed = before?.release !== release
  if (changed) {
    requireCurrent(environment, before, replaces)
    await requireSoundTops(deps, tenant, release)
    const history = withArrival(before, {
      release,
      at: deps.now(),
      by: caller.key.name,
      key: caller.key,
      bounds: boundsOf(caller),
      how: 'promote',
    })
    await movePointer(deps, caller, 'promote', before, { name: environment, release, history })
  } else await takeOverReactor(deps, caller, environment, release)
  return { ...move, changed, warnings: await updateReaders(deps, caller, environment) }
}

async function controlled(deps: Deps, caller: Caller, name: string): Promise<Environment> {
  const access = await accessOf(deps, caller)
  access.requireControl(name)
  const environment = await getEnvironment(deps, caller.tenant.id, name)
  if (!environment) throw unknownEnvironment(name)
  return environment
}

/** The caller decided while looking at `replaces`. A push or rollback by somebody else since then wins. */
function requireCurrent(name: string, found: Environment | undefined, replaces: string | null | undefined): void {
  if (replaces !== undefined && replaces !== (found?.release ?? null)) throw environmentMoved(name)
}

/** Goes to the release named, or one step back in the environment's history; so a second rollback goes further back. */
export async function rollBack(
  deps: Deps,
  caller: Caller,
  environment: string,
  { release: to, replaces }: RollbackRequest,
): Promise<Move> {
  const before = await controlled(deps, caller, environment)
  if (to !== before.release) requireCurrent(environment, before, replaces)
  const ids = before.history.map(({ release }) => release)
  const release = to ?? releaseBefore(before)
  if (!release || !ids.includes(release)) {
    const cause = to ? `release ${to} is not in the history of` : `nothing came before ${before.release} in`
    throw new MotherError(409, 'no_earlier_release', `${cause} ${environment}; see \`mother release list\``)
  }

  const move = { environment, release, previous: before.release }
  if (release === before.release) return { ...move, changed: false }
  await requireSoundTops(deps, caller.tenant.id, release)
  await movePointer(deps, caller, 'rollback', before, { ...before, release })

  return { ...move, changed: true }
}

/** Forgets all but the current release and the `keep - 1` newest others; with 0, the environment. Gives their ids. */
export async function prune(deps: Deps, caller: Caller, environment: string, keep: number): Promise<string[]> {
  const before = await controlled(deps, caller, environment)
  const others = before.history.map(({ release }) => release).filter((id) => id !== before.release)
  const forgotten = keep ? others.slice(keep - 1) : [before.release, ...others]
  if (!forgotten.length) return []

  if (!keep) await keepRelease(deps, caller.tenant.id, before.release, deps.now() + GRACE)
  const history = before.history.filter(({ release }) => !forgotten.includes(release))
  const noShip = { absent: shipLockKey(caller.tenant.id, environment) }
  const { ok } = await commitWith(deps, [keep ? { replace: { ...before, history } } : { remove: before }, noShip], {
    type: 'release.prune',
    by: caller,
    subject: environment,
    detail: { forgotten },
    removed: !keep,
  })
  if (ok) return forgotten
  await requireNoShip(deps, caller.tenant.id, environment)
  throw environmentMoved(environment)
}
