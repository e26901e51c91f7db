import { own } from '../../../shared/releases/manifest.ts'
import { readConfig, writeFormulas } from '../config.ts'
import { badProject } from '../disk.ts'
import type { Origins } from './fetch.ts'
import { type Lock, readLock, writeLock } from './lock.ts'
import { resolveFormulas } from './resolve.ts'
import { formulaName, looksLikeGit, nameInUrl, type Source, sourceSchema, sourceText, splitRef } from './source.ts'
import { mainSlsOf } from './steps.ts'

export interface FormulaRow {
  name: string
  source: string
  version: string | null
  commit: string | null
  /** Null until it is locked. */
  hash: string | null
  /** Whether `mother.yaml` names it. */
  direct: boolean
  neededBy: string[]
}

export interface FormulaChange extends FormulaRow {
  change: 'added' | 'updated' | 'removed' | 'unchanged'
  /** The states at the top of its tree, for a top file to name. */
  sls: string[]
}

function rowsOf(wanted: Record<string, Source>, lock: Lock = new Map()): FormulaRow[] {
  return [...new Set([...Object.keys(wanted), ...lock.keys()])].sort().map((name) => {
    const source = own(wanted, name) ?? lock.get(name)?.source ?? 'library'
    const entry = lock.get(name)
    const locked = entry && sourceText(entry.source) === sourceText(source) ? entry : undefined
    const needers = [...lock].filter(([, { dependencies }]) => dependencies.some((needed) => needed.name === name))
    return {
      name,
      source: sourceText(source),
      version: locked?.version || null,
      commit: locked?.commit ?? null,
      hash: locked?.hash ?? null,
      direct: Object.hasOwn(wanted, name),
      neededBy: needers.map(([needer]) => needer),
    }
  })
}

export async function listFormulas(dir: string): Promise<FormulaRow[]> {
  return rowsOf((await readConfig(dir)).formulas, await readLock(dir))
}

/** The library's formulas use each other's macros, so they fit together only within one version. */
function refuseMixedLibrary(lock: Lock): void {
  const fromLibrary = [...lock].filter(([, { source }]) => source === 'library')
  for (const [name, { version, dependencies }] of fromLibrary) {
    for (const [other, locked] of fromLibrary) {
      if (locked.version === version || !dependencies.some((needed) => needed.name === other)) continue
      throw badProject(
        `${name} ${version} does not work with ${other} ${locked.version}; update them all with \`mother formula update\``,
      )
    }
  }
}

/** Writes nothing until everything has been fetched and fits together. */
async function change(
  origins: Origins,
  edit: (wanted: Record<string, Source>, lock: Lock) => Record<string, Source>,
  refresh?: (name: string) => boolean,
): Promise<FormulaChange[]> {
  const config = await readConfig(origins.dir)
  const before = (await readLock(origins.dir)) ?? new Map()
  const wanted = edit(config.formulas, before)
  const { lock, trees } = await resolveFormulas(origins, wanted, before, { refresh })
  refuseMixedLibrary(lock)
  if (wanted !== config.formulas) await writeFormulas(config, wanted)
  await writeLock(origins.dir, { formulas: lock })

  const old = rowsOf(config.formulas, before)
  const now = rowsOf(wanted, lock).map((row): FormulaChange => {
    const was = before.get(row.name)
    const same = was?.hash === row.hash && (was.commit ?? null) === row.commit
    const tree = trees.get(row.name)
    return { ...row, change: !was ? 'added' : same ? 'unchanged' : 'updated', sls: tree ? mainSlsOf(tree) : [] }
  })
  const gone = old.filter(({ name }) => !lock.has(name))
  return [...now, ...gone.map((row): FormulaChange => ({ ...row, change: 'removed', sls: [] }))]
}

function parseWanted(text: string, options: { ref?: string | undefined; name?: string | undefined }): [string, Source] {
  const git = looksLikeGit(text) ? splitRef(text) : undefined
  if (!git && (options.ref || options.name)) throw badProject('--ref and --name go with a git URL, not a library name')
  const source = sourceSchema.safeParse(git ? { ...git, ref: options.ref ?? git.ref } : 'library')
  if (!source.success) throw badProject(source.error.issues[0]?.message ?? '')
  const name = formulaName.safeParse(git ? (options.name ?? nameInUrl(git.git)) : text.toLowerCase())
  if (!name.success) throw badProject(`${name.error.issues[0]?.message}${git ? '; give one with --name' : ''}`)
  return [name.data, source.data]
}

/** Each of `texts` is a library name, or a git URL with an optional `#REF`. */
export async function addFormulas(
  origins: Origins,
  texts: string[],
  options: { ref?: string | undefined; name?: string | undefined } = {},
): Promise<FormulaChange[]> {
  if (texts.length > 1 && (options.ref || options.name)) throw badProject('--ref and --name go with one URL at a time')
  const added = texts.map((text) => parseWanted(text, options))
  const twice = added.find(([name], at) => added.findIndex(([other]) => other === name) !== at)
  if (twice) throw badProject(`two of these are called ${twice[0]}; add one at a time, with --name`)
  return change(origins, (wanted) => ({ ...wanted, ...Object.fromEntries(added) }))
}

function unknownFormula(name: string): Error {
  return badProject(`this project has no formula ${name}; see \`mother formula list\``)
}

/** With no names, all of them. */
export function updateFormulas(origins: Origins, names: string[]): Promise<FormulaChange[]> {
  const check = (wanted: Record<string, Source>, lock: Lock) => {
    for (const name of names) if (!own(wanted, name) && !lock.has(name)) throw unknownFormula(name)
    return wanted
  }
  return change(origins, check, (name) => !names.length || names.includes(name))
}

export function removeFormulas(origins: Origins, names: string[]): Promise<FormulaChange[]> {
  return change(origins, (wanted, lock) => {
    for (const name of names.filter((name) => !own(wanted, name))) {
      const needers = rowsOf(wanted, lock).find((row) => row.name === name)?.neededBy
      throw needers?.length
        ? badProject(`${name} is needed by ${needers.join(' and ')}; remove what needs it instead`)
        : unknownFormula(name)
    }
    return Object.fromEntries(Object.entries(wanted).filter(([name]) => !names.includes(name)))
  })
}
