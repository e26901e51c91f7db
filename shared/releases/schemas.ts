import * as z from 'zod'
import { environmentName, line, Sha256, Time } from '../schemas.ts'
import { HISTORY_LENGTH, UPLOAD_BATCH } from './limits.ts'
import { emptyManifest, TREES } from './manifest.ts'
import { PillarSettings, StateSettings } from './settings.ts'

export const releaseId = z
  .string()
  .regex(/^[a-z2-7]{12}$/, 'a release id is 12 characters; see `mother release list`')
  .meta({ example: 'k3j5x7qa2mzd' })

export const manifestSchema = z
  .object({
    format: z.literal([1, 2]).describe('2 if it has `settings`'),
    files: z.record(z.string(), z.object({ sha256: Sha256, size: z.int().min(0), mode: z.int().min(0).max(0o7777) })),
    dirs: z.array(z.string()).describe('The empty folders'),
    links: z.record(z.string(), z.string()).describe('`files` also lists what is reached through these'),
    settings: StateSettings.extend(PillarSettings.shape).optional().describe("A master's, under Salt's names"),
  })
  .meta({ id: 'Manifest' })

export const Change = z
  .object({
    tree: z.enum(TREES),
    path: z.string(),
    change: z.enum(['added', 'removed', 'changed', 'mode']),
    setting: z.literal(true).optional().describe('`path` is the name of a setting, not of a file'),
  })
  .meta({ id: 'ReleaseChange' })

export const PushRequest = z
  .strictObject({
    environment: environmentName,
    states: manifestSchema,
    pillar: manifestSchema,
    dryRun: z.boolean().optional(),
    draft: z
      .boolean()
      .optional()
      .describe('It is for a plan, so it leaves the reactor with its key even if nothing differs'),
  })
  .meta({ example: { environment: 'base', states: { ...emptyManifest(), dirs: ['web'] }, pillar: emptyManifest() } })
export type PushRequest = z.infer<typeof PushRequest>

export const PushPlan = z.object({
  changed: z.boolean(),
  push: releaseId.nullable().describe('The id of the push and of its release; null if nothing is to be done'),
  current: releaseId.nullable(),
  changes: z.array(Change),
  missing: z.array(Sha256).describe('What to upload'),
})
export type PushPlan = z.infer<typeof PushPlan>

export const UploadsRequest = z
  .strictObject({ hashes: z.array(Sha256).max(UPLOAD_BATCH) })
  .meta({ example: { hashes: [] } })

export const UploadView = z.object({ sha256: Sha256, url: z.string(), headers: z.record(z.string(), z.string()) })
export type UploadView = z.infer<typeof UploadView>

export const releaseMessage = line(200)

export const CommitRequest = z
  .strictObject({
    replaces: releaseId
      .nullable()
      .describe("The plan's `current`. If the environment has moved since, nothing changes"),
    message: releaseMessage.optional(),
  })
  .meta({ example: { replaces: null, message: 'new site' } })
export type CommitRequest = z.infer<typeof CommitRequest>

const replaces = releaseId
  .nullable()
  .optional()
  .describe(
    'The release that was seen as current, or null for none. If the environment has moved since, nothing changes',
  )

export const PromoteRequest = z
  .strictObject({ release: releaseId, replaces })
  .meta({ example: { release: 'k3j5x7qa2mzd' } })
export type PromoteRequest = z.infer<typeof PromoteRequest>

export const RollbackRequest = z
  .strictObject({ release: releaseId.optional().describe('The one before the current one, if absent'), replaces })
  .meta({ example: {} })
export type RollbackRequest = z.infer<typeof RollbackRequest>

export const Move = z
  .object({ environment: z.string(), release: releaseId, previous: releaseId.nullable(), changed: z.boolean() })
  .meta({ id: 'ReleaseMove' })
export type Move = z.infer<typeof Move>

export const PushResult = Move.extend({ warnings: z.array(z.string()) })
export type PushResult = z.infer<typeof PushResult>

export const Effect = z.object({
  readers: z.int().describe('How many minions read the environment. None of them has applied the move'),
  changes: z.array(Change),
})
export type Effect = z.infer<typeof Effect>

export const PruneRequest = z.strictObject({ keep: z.int().min(0).max(HISTORY_LENGTH) }).meta({ example: { keep: 3 } })

const TreeSize = z.object({ files: z.int(), bytes: z.int() })
const Summary = z.object({
  id: releaseId,
  message: z.string().nullable(),
  time: Time,
  by: z.string(),
  states: TreeSize,
  pillar: TreeSize,
  needsPillarGateway: z.boolean().describe('Its pillar is compiled by stock Salt, on a pillar gateway'),
})

export const ReleaseRow = Summary.extend({
  environment: z.string(),
  current: z.boolean(),
  previous: z.boolean().describe('A rollback that names no release goes to this one'),
  how: z.enum(['push', 'promote']),
  mayChange: z.boolean().describe('Whether this key may push, promote and roll back in the environment'),
}).meta({ id: 'Release' })
export type ReleaseRow = z.infer<typeof ReleaseRow>

export const ReleaseDetail = Summary.extend({
  environments: z.array(z.object({ name: z.string(), current: z.boolean() })),
  manifest: manifestSchema.describe('Of the states'),
  pillarFiles: z.array(z.string()).nullable().describe('Null unless the key may push there'),
  pillarSettings: PillarSettings.nullable().describe('Null unless the key may push there. `opts` has no values'),
})
export type ReleaseDetail = z.infer<typeof ReleaseDetail>

export const ReleaseDiff = z.object({
  from: releaseId,
  to: releaseId,
  changes: z.array(Change),
  pillarHidden: z.boolean().describe('Pillar differs too, in files that this key may not see'),
})
export type ReleaseDiff = z.infer<typeof ReleaseDiff>

const Pin = z.string().max(16_000)

export const FilesRequest = z
  .object({
    pin: Pin.nullish(),
    have: z.array(Sha256).max(1000).default([]),
    features: z
      .array(z.string().max(64))
      .max(100)
      .optional()
      .describe('What it follows: `merge` for `mergeEnvironments`, and `settings` for those of a manifest'),
  })
  .meta({ example: { have: [] } })

export const FilesAnswer = z.object({
  pin: z.string(),
  defaultEnvironment: z.string(),
  mergeEnvironments: z.boolean().describe("Whether a highstate reads every environment's top file"),
  placement: z.string().describe('When it changes, the minion purges its cached pillar and files'),
  environments: z.record(
    z.string(),
    z.object({ release: releaseId, hash: Sha256, manifest: manifestSchema.optional(), url: z.string().optional() }),
  ),
})
export type FilesAnswer = z.infer<typeof FilesAnswer>

export const BlobsRequest = z
  .object({ pin: Pin, hashes: z.array(Sha256).max(1000) })
  .meta({ example: { pin: 'from files', hashes: [] } })

export const BlobsAnswer = z.object({
  blobs: z.record(z.string(), z.object({ data: z.string().optional(), url: z.string().optional() })),
})
export type BlobsAnswer = z.infer<typeof BlobsAnswer>
