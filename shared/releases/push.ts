import type { Caller } from '../access/scope.ts'
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { accessOf } from './access.ts'
import { fileKey, readManifests, readUploaders, type Uploaders, uploadedBy } from './contents.ts'
import { diffManifests } from './diff.ts'
import { draftRelease, ownBlobs, planUploaders } from './drafts.ts'
import { refuseWrongCase } from './environment-names.ts'
import { listEnvironments, remembers, requireRoom } from './environments.ts'
import { PUSH_LIFE } from './limits.ts'
import { type Manifests, summarise } from './manifest.ts'
import { takeOverReactor } from './reactor-key.ts'
import { updateReaders } from './readers.ts'
import { getRelease, isLive, keepRelease, type Release, releaseKey, sameContent } from './releases.ts'
import type { PushPlan, PushRequest, UploadView } from './schemas.ts'
import { requireNoShip } from './shipping.ts'
import { validateManifests } from './validate.ts'

/** Lets a key that pushes the same tree again go on with the push that it left. */
export interface Unfinished extends Item {
  release: string
}

export function unfinishedKey(
  { tenant, key }: Caller,
  push: Pick<Release, 'environment' | 'states' | 'pillar'>,
): Key<Unfinished> {
  return itemKey(
    tenant.id,
    'uploads',
    sha256([key.id, push.environment, push.states.hash, push.pillar.hash].join('\n')),
  )
}

/**
 * Says what a push changes and which content it must upload. Nothing that a minion sees changes until its commit.
 *
 * @example const { push, missing } = await beginPush(deps, caller, request) // then signUploads and commitPush
 */
export async function beginPush(deps: Deps, caller: Caller, request: PushRequest): Promise<PushPlan> {
  const { environment, dryRun, draft } = request
  const tenant = caller.tenant.id
  const manifests: Manifests = { states: request.states, pillar: request.pillar }
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, tenant)])
  access.requireControl(environment)
  if (!dryRun && !draft) await requireNoShip(deps, tenant, environment)
  requireRoom(environments, environment)
  await refuseWrongCase(deps, tenant, environment)
  validateManifests(manifests)

  const current = environments.find(({ name }) => name === environment)?.release
  const push = { environment, states: summarise(manifests.states), pillar: summarise(manifests.pillar) }
  const plan = { push: null, current: current ?? null, changes: [], missing: [] }
  if (current && sameContent(await getRelease(deps, tenant, current), push)) {
    // The push that brought this release may have been cut short before this step.
    if (!dryRun && !draft) await updateReaders(deps, caller, environment)
    if (!dryRun && !draft) await takeOverReactor(deps, caller, environment, current)
    return { ...plan, changed: false }
  }

  const changes = diffManifests(current ? await readManifests(deps, tenant, current) : undefined, manifests)
  const answer = async (id: string | null, uploaders: Uploaders): Promise<PushPlan> => {
    const stored = id ? await uploadedBy(deps, tenant, id) : new Map()
    const missing = [...ownBlobs(id ?? '', manifests, uploaders).keys()].filter((hash) => !stored.has(hash))
    return { ...plan, changed: true, changes, push: id, missing }
  }

  const key = unfinishedKey(caller, push)
  const left = dryRun ? undefined : (await deps.table.get(key))?.release
  if (
    left &&
    !environments.some((found) => remembers(found, left)) &&
    isLive(await deps.table.get(releaseKey(tenant, left)))
  ) {
    await keepRelease(deps, tenant, left, deps.now() + PUSH_LIFE)
    return answer(left, await readUploaders(deps, tenant, left))
  }

  // Content is borrowed only from where the caller could read it anyway.
  const others = environments.filter(({ name }) => access.controls(name)).map(({ release }) => release)
  const lenders = [...new Set(current ? [current, ...others] : others)]
  if (dryRun) return answer(null, await planUploaders(deps, tenant, '', manifests, lenders))

  const { id, uploaders } = await draftRelease(deps, caller, push, manifests, lenders)
  await deps.table.put<Unfinished>({ ...key, release: id, expiresAt: deps.now() + PUSH_LIFE })
  return answer(id, uploaders)
}

/** Gives a push that the caller may go on with, and keeps it from collection meanwhile. */
export async function openPush(deps: Deps, caller: Caller, id: string): Promise<Release> {
  const [access, release] = await Promise.all([
    accessOf(deps, caller),
    deps.table.get(releaseKey(caller.tenant.id, id)),
  ])
  if (!isLive(release) || release.keyId !== caller.key.id) {
    throw new MotherError(404, 'push_unknown', `push ${id} has expired or is another key's; push again`)
  }
  access.requireControl(release.environment)
  return keepRelease(deps, caller.tenant.id, id, deps.now() + PUSH_LIFE)
}

/** The size of each blob that a push has to upload, by hash. */
export async function expectedBlobs(deps: Deps, tenant: string, id: string): Promise<Map<string, number>> {
  return ownBlobs(id, await readManifests(deps, tenant, id), await readUploaders(deps, tenant, id))
}

export async function signUploads(deps: Deps, caller: Caller, id: string, hashes: string[]): Promise<UploadView[]> {
  await openPush(deps, caller, id)
  const expected = await expectedBlobs(deps, caller.tenant.id, id)
  return inParallel(hashes, async (hash) => {
    const size = expected.get(hash)
    if (size === undefined) {
      throw new MotherError(
        404,
        'blob_unknown',
        `push ${id} does not need ${hash}; upload only what it lists as missing`,
      )
    }
    const upload = await deps.blobs.signUpload(fileKey(caller.tenant.id, id, hash), { size, sha256: hash })
    return { sha256: hash, ...upload }
  })
}
