import type { Client } from '../../functions/api/client.ts'
import type { Change } from '../../shared/releases/diff.ts'
import { TREES, totalSize } from '../../shared/releases/manifest.ts'
import { releaseMessage } from '../../shared/releases/schemas.ts'
import { quotedPath } from '../../shared/releases/validate.ts'
import type { Nodegroups } from '../../shared/targeting/expression.ts'
import { requireMasterHeeded } from '../migrate/notice.ts'
import { checkTrees } from './check.ts'
import { badProject } from './disk.ts'
import { writeLock } from './formulas/lock.ts'
import { serviceLibrary } from './library.ts'
import { openProject, type Project, type ProjectContents, type ProjectOptions, readProject } from './project.ts'
import { rootText } from './roots.ts'
import { type Progress, type Upload, uploadAll } from './upload.ts'

export interface PushOptions extends ProjectOptions {
  dryRun?: boolean | undefined
  /** Uploads it, and leaves the environment as it is. */
  draft?: boolean | undefined
  message?: string | undefined
  onProgress?: (progress: Progress) => void
}

export interface PushReport {
  environment: string
  /** Null after a dry run that found changes. */
  release: string | null
  previous: string | null
  changed: boolean
  dryRun: boolean
  folders: { states: string[]; pillar: string[] }
  /** What the default rules left out. A folder's path ends in a slash. */
  leftOut: string[]
  changes: Change[]
  /** How many minions read the environment. Only a push that has moved it tells. */
  readers?: number | undefined
  /** What was uploaded, or would be. */
  uploaded: { files: number; bytes: number }
  warnings: string[]
}

/** States that lose their pillar fall back on their defaults, as root. A mistyped or empty folder must not cause that. */
async function requirePillarKept(client: Client, { environment, layout }: Project): Promise<void> {
  const rows = await client.all('GET /v1/releases', { query: { environment } })
  if (!rows.some(({ current, pillar }) => current && pillar.files)) return
  const cause = layout.pillar.length
    ? `${layout.pillar.map(rootText).join(' and ')} gave no files`
    : 'no pillar folder was found'
  throw badProject(
    `${cause}, and the environment ${environment} has pillar; name its folder with --pillar, or pass --no-pillar to push without`,
  )
}

export async function sharedNodegroups(client: Client): Promise<Nodegroups> {
  const groups = (await client.all('GET /v1/nodegroups')).filter(({ personal }) => !personal)
  return new Map(groups.map(({ name, definition }) => [name, definition]))
}

function notesOn({ overridden, unnamed, withheld, notes }: ProjectContents): string[] {
  return [
    ...notes,
    ...overridden.map((path) => `the project's ${quotedPath(path)} takes the place of a formula's`),
    ...unnamed.map((name) => `nothing names the formula ${name}, so no highstate applies it; add it to salt/top.sls`),
    ...(withheld
      ? [
          `${withheld} is left out of the states, as it may hold secrets; if it is a state, name the real pillar folder with \`pillar:\` in mother.yaml`,
        ]
      : []),
  ]
}

function uploadsOf({ manifests, contents }: ProjectContents, missing: string[]): Upload[] {
  const files = TREES.flatMap((tree) => Object.values(manifests[tree].files))
  const sizes = new Map(files.map(({ sha256, size }) => [sha256, size]))
  return missing.map((sha256) => {
    const [size, content] = [sizes.get(sha256), contents.get(sha256)]
    if (size === undefined || content === undefined)
      throw new Error(`the service asked for ${sha256}, which is not here`)
    return { sha256, size, content }
  })
}

/** @example await pushProject(api(), 'formulas/demo', { env: 'base' }) */
export async function pushProject(client: Client, dir: string, options: PushOptions = {}): Promise<PushReport> {
  const project = await openProject(dir, options)
  const read = await readProject(project, serviceLibrary(client))
  const notices = await requireMasterHeeded(project, read)
  // The service checks again; this spares an upload, and serves a dry run.
  const warnings = await checkContents(read, await sharedNodegroups(client))
  if (options.pillar !== false && !Object.keys(read.manifests.pillar.files).length) {
    await requirePillarKept(client, project)
  }
  return pushContents(client, project, { ...read, notes: [...notices, ...read.notes] }, { ...options, warnings })
}

export function checkContents({ manifests, contents }: ProjectContents, nodegroups: Nodegroups): Promise<string[]> {
  const trees = { salt: { manifest: manifests.states, contents }, pillar: { manifest: manifests.pillar, contents } }
  return checkTrees(trees, nodegroups)
}

/** Pipelines pass a commit's whole message. */
export function messageLine(text: string | undefined): string | undefined {
  const [first = ''] = text?.trim().split(/[\r\n]/) ?? []
  return first.replace(/\p{Cc}/gu, ' ').slice(0, releaseMessage.maxLength ?? 0) || undefined
}

/** Pushes what has been read and checked. `warnings` are that check's, and give way to the service's. */
export async function pushContents(
  client: Client,
  project: Project,
  read: ProjectContents,
  { warnings = [], ...options }: PushOptions & { warnings?: string[] },
): Promise<PushReport> {
  const { dryRun = false, draft } = options
  const { environment, layout, remotes } = project
  const { manifests } = read

  const plan = await client.call('POST /v1/pushes', { body: { environment, ...manifests, dryRun, draft }, retry: true })
  const uploads = uploadsOf(read, plan.missing)
  const notes = notesOn(read)
  for (const name of await remotes.behind()) {
    notes.push(`${name} has newer commits than the one in mother.lock; push with --update to take them`)
  }
  const lock = { formulas: read.newLock, remotes: remotes.newLock() }
  if ((lock.formulas || lock.remotes) && !dryRun) {
    await writeLock(project.dir, lock)
    notes.push(
      `${lock.formulas ? 'there was no mother.lock, so one was written' : 'mother.lock has changed'}; commit it`,
    )
  }

  let outcome: Pick<PushReport, 'release' | 'changed' | 'readers'> = {
    release: plan.changed ? plan.push : plan.current,
    changed: plan.changed,
  }
  if (plan.push) await uploadAll(client, plan.push, uploads, options.onProgress)
  if (plan.push && !draft) {
    const body = { replaces: plan.current, message: messageLine(options.message) }
    const result = await client.call('POST /v1/pushes/{id}/commit', { params: { id: plan.push }, body, retry: true })
    outcome = { release: result.release, changed: result.changed, readers: result.readers }
    warnings = result.warnings
  }
  return {
    environment,
    ...outcome,
    previous: plan.current,
    dryRun,
    folders: { states: [...layout.states, ...layout.checkouts].map(rootText), pillar: layout.pillar.map(rootText) },
    leftOut: read.leftOut,
    changes: plan.changes,
    uploaded: { files: uploads.length, bytes: totalSize(uploads) },
    warnings: [...warnings, ...notes],
  }
}
