import { join, resolve } from 'node:path'
import { messageOf } from '../../shared/errors.ts'
import { MAX_PILLAR_BYTES, sizeText } from '../../shared/files/limits.ts'
import { totalSize } from '../../shared/files/manifest.ts'
import { readNodegroups } from '../../shared/nodegroups/master-config.ts'
import { checkPillar } from '../../shared/pillar/check.ts'
import { describeProblem } from '../../shared/pillar/problem.ts'
import { localRenderer } from '../../shared/pillar/sandbox/local.ts'
import type { PillarView } from '../../shared/pillar/schemas.ts'
import { sourceFiles } from '../../shared/pillar/sources.ts'
import { entriesOf, shown } from '../../shared/pillar/view.ts'
import { parseArgument } from '../../shared/salt/args.ts'
import { fromTagged, isDict, pythonStr, type SaltDict, toTagged } from '../../shared/salt/values.ts'
import { parseYaml } from '../../shared/salt/yaml.ts'
import { CliError, EXIT } from '../errors.ts'
import { ASSETS } from '../package-paths.ts'
import { readConfig } from '../project/config.ts'
import { findEntry, isFolder, readText } from '../project/disk.ts'
import { openProject, readPillar } from '../project/project.ts'
import { type LocalTree, readFiles, scanTree } from '../project/scan.ts'

export interface RenderOptions {
  id?: string
  grains?: string
  grain?: Record<string, string>
  category?: string
  label?: Record<string, string>
  nodegroups?: string
  env?: string
}

/** The same check as a push, then the same compiler as the service. Stored values are the service's, so none apply. */
export async function renderFolder(path: string, options: RenderOptions): Promise<PillarView> {
  const { tree, environment } = await findPillar(resolve(path), options.env)
  const files = await contentsOf(tree)
  const groups = options.nodegroups ? await readWith(options.nodegroups, readNodegroups) : []
  const nodegroups = new Map(groups.map(({ name, definition }) => [name, definition]))
  const { errors, warnings } = checkPillar(files, nodegroups)
  if (errors.length) throw new CliError(errors.join('\n'))

  const grains = await grainsFrom(options)
  const id = pythonStr(grains.get('id') ?? '')
  const renderer = localRenderer(ASSETS)
  const request = {
    files: sourceFiles(Object.entries(files)),
    environment,
    id,
    grains: toTagged(grains),
    nodegroups: [...nodegroups],
    now: Date.now(),
    explain: true,
  }
  const outcome = await renderer.compilePillar('local', request).finally(renderer.close)
  if ('problem' in outcome) {
    const problem = describeProblem(outcome.problem, { reveal: true })
    const lacksGrains = !options.grains && outcome.problem.summary.includes('undefined')
    throw new CliError(
      `pillar/${problem}${lacksGrains ? '\nGive any grains that it needs with --grains or --grain.' : ''}`,
    )
  }
  warnings.push(...outcome.result.warnings.map((warning) => `pillar/${warning}`))
  if (!options.nodegroups && warnings.some((warning) => warning.includes('there is no nodegroup'))) {
    warnings.push("the tenant's nodegroups are not read offline; name a file that holds them with --nodegroups")
  }
  const pillar = fromTagged(outcome.result.pillar) as SaltDict
  return {
    minion: id,
    environment,
    release: null,
    revealed: true,
    pillar: shown(pillar, true) as PillarView['pillar'],
    entries: entriesOf(pillar, [{ dict: pillar, sources: outcome.result.origins ?? [] }], true),
    warnings: [...new Set(warnings)],
  }
}

/** `dir` is a project, with or without states, or a pillar folder itself. */
async function findPillar(dir: string, env: string | undefined): Promise<{ tree: LocalTree; environment: string }> {
  const config = await readConfig(dir)
  const pillar = await findEntry(dir, 'pillar')
  if (config.states || (await findEntry(dir, 'salt')) || (await findEntry(join(dir, 'srv'), 'salt'))) {
    const project = await openProject(dir, { env })
    if (project.layout.pillar) return { tree: await readPillar(project), environment: project.environment }
  } else if (config.pillar || pillar || (await findEntry(dir, 'top.sls'))) {
    const folder = config.pillar ? resolve(dir, config.pillar) : (pillar ?? dir)
    if (await isFolder(folder))
      return { tree: await scanTree(folder), environment: env ?? config.environment ?? 'base' }
  }
  throw new CliError(
    `${dir} has no pillar/ folder; give a project, or the folder that holds pillar's top.sls`,
    EXIT.usage,
  )
}

async function contentsOf(tree: LocalTree): Promise<Record<string, Uint8Array>> {
  if (totalSize(Object.values(tree.manifest.files)) > MAX_PILLAR_BYTES) {
    throw new CliError(`pillar's files pass ${sizeText(MAX_PILLAR_BYTES)}; move large data to salt/`)
  }
  return Object.fromEntries(await readFiles(tree))
}

async function readWith<T>(file: string, parse: (text: string) => T): Promise<T> {
  try {
    return parse(await readText(file))
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT'
    throw new CliError(`${file}: ${missing ? 'there is no such file; check the path' : messageOf(error)}`, EXIT.usage)
  }
}

async function grainsFrom({ id, grains: file, grain = {}, category, label = {} }: RenderOptions): Promise<SaltDict> {
  const read = file ? await readWith(file, parseYaml) : new Map()
  if (!isDict(read)) throw new CliError(`${file} must map grains' names to their values`, EXIT.usage)
  // Salt prints grains.items under the minion's id, or under `local`.
  const [[name, inner] = []] = read
  const grains = read.size === 1 && isDict(inner) && (name === 'local' || inner.get('id') === name) ? inner : read
  for (const [each, text] of Object.entries(grain)) grains.set(each, parseArgument(text))
  return grains
    .set('id', id ?? pythonStr(grains.get('id') ?? 'minion'))
    .set('mother', fromTagged({ tenant: 'local', category: category ?? null, labels: label }))
}
