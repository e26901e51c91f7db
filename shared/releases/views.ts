import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { iso } from '../time.ts'
import { accessOf } from './access.ts'
import { readDocument, readManifests } from './contents.ts'
import { diffManifests } from './diff.ts'
import { listEnvironments, releaseBefore, remembers } from './environments.ts'
import { getRelease, type Release, releaseKey, unknownRelease } from './releases.ts'
import type { ReleaseDetail, ReleaseDiff, ReleaseRow } from './schemas.ts'
import type { PillarSettings } from './settings.ts'

/** No hash of a pillar source leaves the service: a short secret could be guessed from it. */
function summaryOf({ id, message, states, pillar, gatewayNeeds }: Release) {
  return {
    id,
    message: message ?? null,
    states: { files: states.files, bytes: states.bytes },
    pillar: { files: pillar.files, bytes: pillar.bytes },
    needsPillarGateway: gatewayNeeds !== undefined,
  }
}

/** A row for each release in each environment that the caller sees, newest first within each. */
export async function listReleases(deps: Deps, caller: Caller, only?: string): Promise<ReleaseRow[]> {
  const tenant = caller.tenant.id
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, tenant)])
  const rows = environments
    .filter(({ name }) => access.sees(name) && (only === undefined || name === only))
    .flatMap((environment) => environment.history.map((arrival) => ({ environment, ...arrival })))
  const releases = await deps.table.getMany(rows.map(({ release }) => releaseKey(tenant, release)))
  return rows.flatMap(({ environment, at, by, how }, index) => {
    const release = releases[index]
    if (!release) return []
    const current = environment.release === release.id
    const mayChange = access.controls(environment.name)
    const previous = releaseBefore(environment) === release.id
    return [
      { ...summaryOf(release), environment: environment.name, current, previous, time: iso(at), by, how, mayChange },
    ]
  })
}

export async function visible(deps: Deps, caller: Caller, id: string) {
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, caller.tenant.id)])
  const holders = environments.filter((found) => access.sees(found.name) && remembers(found, id))
  if (!holders.length) throw unknownRelease(id)
  return { holders, withPillar: holders.some(({ name }) => access.controls(name)) }
}

/** The user's own keys may feed pillar, whose values take a further right to see. No file's text is shown. */
function withoutOwnValues({ opts, reactor_files: _, ...settings }: PillarSettings): PillarSettings {
  return opts ? { ...settings, opts: Object.fromEntries(Object.keys(opts).map((name) => [name, null])) } : settings
}

export async function showRelease(deps: Deps, caller: Caller, id: string): Promise<ReleaseDetail> {
  const tenant = caller.tenant.id
  const { holders, withPillar } = await visible(deps, caller, id)
  const release = await getRelease(deps, tenant, id)
  const pillar = withPillar ? await readDocument(deps, tenant, id, 'pillar') : null
  return {
    ...summaryOf(release),
    time: iso(release.createdAt),
    by: release.by,
    environments: holders.map(({ name, release: current }) => ({ name, current: current === id })),
    manifest: await readDocument(deps, tenant, id, 'states'),
    pillarFiles: pillar && Object.keys(pillar.files),
    pillarSettings: pillar && withoutOwnValues(pillar.settings ?? {}),
  }
}

export async function diffReleases(deps: Deps, caller: Caller, from: string, to: string): Promise<ReleaseDiff> {
  const sides = await Promise.all([visible(deps, caller, from), visible(deps, caller, to)])
  const read = (id: string) => readManifests(deps, caller.tenant.id, id)
  const all = diffManifests(await read(from), await read(to))
  const changes = sides.every(({ withPillar }) => withPillar) ? all : all.filter(({ tree }) => tree === 'states')
  return { from, to, changes, pillarHidden: changes.length < all.length }
}
