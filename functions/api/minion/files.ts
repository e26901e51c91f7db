import type * as z from 'zod'
import { categoryOfCaller } from '../../../shared/categories/categories.ts'
import type { Deps } from '../../../shared/deps.ts'
import { MotherError } from '../../../shared/errors.ts'
import { type MinionCaller, placementOf } from '../../../shared/minions/minion.ts'
import { BlobsAnswer, BlobsRequest, FilesAnswer, FilesRequest } from '../../../shared/releases/schemas.ts'
import { serveBlobs, serveManifests } from '../../../shared/releases/serve.ts'
import { route } from '../route.ts'

async function readerOf(deps: Deps, { tenant, minion }: MinionCaller) {
  return { tenant: tenant.id, minion, category: await categoryOfCaller(deps, { tenant, minion }) }
}

export async function filesFor(deps: Deps, caller: MinionCaller, body: z.infer<typeof FilesRequest>) {
  const reader = await readerOf(deps, caller)
  const { mergeEnvironments = false } = reader.category
  if (mergeEnvironments && !body.features?.includes('merge')) {
    const cause = `the category of ${reader.minion.id} merges its environments, and its extension is too old for that`
    throw new MotherError(409, 'extension_too_old', `${cause}; run mother.upgrade on it`)
  }
  const placed = { mergeEnvironments, placement: placementOf(caller.minion, reader.category) }
  return { ...(await serveManifests(deps, reader, body)), ...placed }
}

export async function blobsFor(deps: Deps, caller: MinionCaller, { pin, hashes }: z.infer<typeof BlobsRequest>) {
  return serveBlobs(deps, await readerOf(deps, caller), pin, hashes)
}

export const minionFileRoutes = {
  'POST /minion/v1/files': route(
    { permission: 'minion', summary: "Get a run's manifests, and pin them", body: FilesRequest, response: FilesAnswer },
    ({ deps, caller, body }) => filesFor(deps, caller, body),
  ),
  'POST /minion/v1/blobs': route(
    { permission: 'minion', summary: 'Get files of the pinned releases', body: BlobsRequest, response: BlobsAnswer },
    ({ deps, caller, body }) => blobsFor(deps, caller, body),
  ),
}
