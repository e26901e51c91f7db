import * as z from 'zod'
import { commitPush } from '../../../shared/releases/commit.ts'
import { withEffect } from '../../../shared/releases/effect.ts'
import { diffFile, FileDiff } from '../../../shared/releases/file-diff.ts'
import { promote, prune, rollBack } from '../../../shared/releases/history.ts'
import { KB, MAX_MANIFEST_BYTES, MAX_PATH_BYTES } from '../../../shared/releases/limits.ts'
import { beginPush, signUploads } from '../../../shared/releases/push.ts'
import {
  CommitRequest,
  Effect,
  Move,
  PromoteRequest,
  PruneRequest,
  PushPlan,
  PushRequest,
  PushResult,
  ReleaseDetail,
  ReleaseDiff,
  ReleaseRow,
  RollbackRequest,
  releaseId,
  UploadsRequest,
  UploadView,
} from '../../../shared/releases/schemas.ts'
import { diffReleases, listReleases, showRelease } from '../../../shared/releases/views.ts'
import { environmentName, pageOf } from '../../../shared/schemas.ts'
import { route } from '../route.ts'

const byId = z.object({ id: releaseId })
const byName = z.object({ name: environmentName })

export const releaseRoutes = {
  'POST /v1/pushes': route(
    {
      permission: 'run',
      summary: 'Start a push',
      description: 'Then upload what is `missing`, and commit. A key with a limit on functions needs `release.push`.',
      body: PushRequest,
      maxBody: MAX_MANIFEST_BYTES + KB,
      response: PushPlan,
    },
    ({ deps, caller, body }) => beginPush(deps, caller, body),
  ),
  'POST /v1/pushes/{id}/uploads': route(
    {
      permission: 'run',
      summary: "Get URLs to PUT a push's files to",
      params: byId,
      body: UploadsRequest,
      response: z.object({ uploads: z.array(UploadView) }),
    },
    async ({ deps, caller, params, body }) => ({ uploads: await signUploads(deps, caller, params.id, body.hashes) }),
  ),
  'POST /v1/pushes/{id}/commit': route(
    {
      permission: 'run',
      summary: 'Finish a push',
      params: byId,
      body: CommitRequest,
      response: PushResult.extend(Effect.shape),
    },
    async ({ deps, caller, params, body }) =>
      withEffect(deps, caller.tenant.id, await commitPush(deps, caller, params.id, body)),
  ),
  'GET /v1/releases': route(
    {
      permission: 'read',
      summary: "List each environment's releases",
      query: z.object({ environment: environmentName.optional() }),
      response: pageOf(ReleaseRow),
    },
    async ({ deps, caller, query }) => ({ items: await listReleases(deps, caller, query.environment) }),
  ),
  'GET /v1/releases/{id}': route(
    { permission: 'read', summary: 'Show a release', params: byId, response: ReleaseDetail },
    ({ deps, caller, params }) => showRelease(deps, caller, params.id),
  ),
  'GET /v1/releases/{id}/diff/{to}': route(
    {
      permission: 'read',
      summary: 'Compare two releases',
      params: byId.extend({ to: releaseId }),
      response: ReleaseDiff,
    },
    ({ deps, caller, params }) => diffReleases(deps, caller, params.id, params.to),
  ),
  'GET /v1/releases/{id}/diff/{to}/file': route(
    {
      permission: 'run',
      summary: 'Compare one file of the states, line by line',
      description: 'For a key that may push there. A file past 256 KB, or 2,000 changed lines, is omitted.',
      params: byId.extend({ to: releaseId }),
      query: z.object({ path: z.string().min(1).max(MAX_PATH_BYTES) }),
      response: FileDiff,
    },
    ({ deps, caller, params, query }) => diffFile(deps, caller, params.id, params.to, query.path),
  ),
  'POST /v1/environments/{name}/promote': route(
    {
      permission: 'run',
      summary: "Make another environment's release current here",
      params: byName,
      body: PromoteRequest,
      response: PushResult.extend(Effect.shape),
    },
    async ({ deps, caller, params, body }) =>
      withEffect(deps, caller.tenant.id, await promote(deps, caller, params.name, body)),
  ),
  'POST /v1/environments/{name}/rollback': route(
    {
      permission: 'run',
      summary: 'Go back to an earlier release',
      params: byName,
      body: RollbackRequest,
      response: Move.extend(Effect.shape),
    },
    async ({ deps, caller, params, body }) =>
      withEffect(deps, caller.tenant.id, await rollBack(deps, caller, params.name, body)),
  ),
  'POST /v1/environments/{name}/prune': route(
    {
      permission: 'run',
      summary: "Forget an environment's earlier releases, or with `keep: 0` the environment",
      params: byName,
      body: PruneRequest,
      response: z.object({ forgotten: z.array(releaseId) }),
    },
    async ({ deps, caller, params, body }) => ({ forgotten: await prune(deps, caller, params.name, body.keep) }),
  ),
}
