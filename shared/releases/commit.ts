import { boundsOf } from '../access/confine.ts'
import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sharedNodegroups } from '../nodegroups/store.ts'
import type { Inspect } from '../rendering/check.ts'
import { withRenderTime } from '../tenants/quotas.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { checkRelease } from './check.ts'
import { uploadedBy } from './contents.ts'
import {
  environmentMoved,
  getEnvironment,
  listEnvironments,
  movePointer,
  remembers,
  requireRoom,
  withArrival,
} from './environments.ts'
import { bundlePillarSources, readPillarSettings, readPillarSources } from './pillar-sources.ts'
import { expectedBlobs, openPush, unfinishedKey } from './push.ts'
import { updateReaders } from './readers.ts'
import { getRelease, type Release, sameContent, unknownRelease } from './releases.ts'
import type { CommitRequest, PushResult } from './schemas.ts'
import { topsOf } from './top-files.ts'

/** A tenant whose templates have used up its render time must still be able to push the fix. */
function inspector(deps: Deps, tenant: Tenant, environment: string): Inspect {
  return async (templates, settings) => {
    try {
      const inspect = () => deps.renderer.inspectTemplates(tenant.id, { environment, templates, settings })
      const outcome = await withRenderTime(deps, tenant, inspect)
      return 'result' in outcome ? outcome.result : []
    } catch (error) {
      if (error instanceof MotherError && error.code === 'quota_exceeded') return []
      throw error
    }
  }
}

/** Makes sure that a release is whole and sound before anything can point to it. Gives the warnings. */
export async function completeRelease(
  deps: Deps,
  owner: Tenant,
  release: Release,
  message: string | undefined,
): Promise<string[]> {
  const [tenant, id] = [owner.id, release.id]
  const [expected, stored] = await Promise.all([expectedBlobs(deps, tenant, id), uploadedBy(deps, tenant, id)])
  const missing = [...expected].filter(([hash, size]) => stored.get(hash) !== size)
  if (missing.length) {
    const cause = `${missing.length} of the files of push ${id} have not been uploaded`
    throw new MotherError(409, 'push_incomplete', `${cause}; push again to go on with it`)
  }
  await bundlePillarSources(deps, tenant, id)
  const [pillar, settings, tops, nodegroups] = await Promise.all([
    readPillarSources(deps, tenant, id),
    readPillarSettings(deps, tenant, id),
    topsOf(deps, tenant, id),
    sharedNodegroups(deps, tenant),
  ])
  const { warnings, gatewayNeeds } = await checkRelease(
    { pillar, settings, tops, nodegroups },
    inspector(deps, owner, release.environment),
  )

  const ready = await deps.table.mutate<Release>(release, (found) =>
    found?.status === 'pushing' ? { ...found, status: 'ready', message, gatewayNeeds } : undefined,
  )
  if (ready?.status !== 'ready') throw unknownRelease(id)
  return warnings
}

/** Points the environment to a pushed release, if it still points where the pusher saw it point. Safe to repeat. */
export async function commitPush(deps: Deps, caller: Caller, id: string, request: CommitRequest): Promise<PushResult> {
  const tenant = caller.tenant.id
  const release = await openPush(deps, caller, id)
  const { environment } = release
  const warnings = await completeRelease(deps, caller.tenant, release, request.message)

  const environments = await listEnvironments(deps, tenant)
  requireRoom(environments, environment)
  let found = environments.find(({ name }) => name === environment)
  // A late copy of this request must not undo a rollback.
  if (!(found && remembers(found, id)) && (found?.release ?? null) === request.replaces) {
    const history = withArrival(found, {
      release: id,
      at: deps.now(),
      by: caller.key.name,
      key: caller.key,
      bounds: boundsOf(caller),
      how: 'push',
    })
    await movePointer(deps, caller, 'push', found, { name: environment, release: id, history }).catch((error) => {
      // Whoever won may have brought the same content, which is no conflict.
      if (error?.code !== 'environment_moved') throw error
    })
    found = await getEnvironment(deps, tenant, environment)
  }

  if (found) warnings.push(...(await updateReaders(deps, caller, environment)))
  const result = { environment, previous: request.replaces, warnings }
  if (found?.history.some((entry) => entry.release === id && entry.how === 'push')) {
    await deps.table.delete(unfinishedKey(caller, release))
    return { ...result, release: id, changed: true }
  }
  if (found && sameContent(await getRelease(deps, tenant, found.release), release)) {
    return { ...result, release: found.release, changed: false }
  }
  throw environmentMoved(environment)
}
