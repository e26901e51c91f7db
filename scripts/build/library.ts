/** Packs `formulas/` into the one file from which the service serves the open library. */
import { existsSync } from 'node:fs'
import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { gunzipSync } from 'node:zlib'
import { writeWhole } from '../../cli/project/disk.ts'
import { packBundle } from '../../cli/project/formulas/bundle.ts'
import { readFormulaFolder } from '../../cli/project/formulas/folder.ts'
import { formulaSteps, mainSlsOf } from '../../cli/project/formulas/steps.ts'
import { mergeFormulas } from '../../cli/project/merge.ts'
import type { LocalTree } from '../../cli/project/scan.ts'
import { LIBRARY_ASSET, LIBRARY_PATH, type LibraryAsset, type LibraryFormula } from '../../shared/releases/library.ts'
import { MB, sizeText } from '../../shared/releases/limits.ts'
import { summarise } from '../../shared/releases/manifest.ts'

/** The bundle of all the formulas is one of Lambda's answers. */
const MAX_BUNDLE_BYTES = 5 * MB

/** A lock file may name any released formula, even one that no deployment has served: `mother init` asks none. */
async function releasedBundles(formulasDir: string): Promise<LibraryAsset['bundles']> {
  const dir = join(formulasDir, 'released')
  const names = existsSync(dir) ? (await readdir(dir)).sort() : []
  const files = await Promise.all(names.map((name) => readFile(join(dir, name))))
  return Object.assign({}, ...files.map((file) => JSON.parse(gunzipSync(file).toString())))
}

export async function packLibrary(formulasDir: string): Promise<LibraryAsset> {
  const bundles = await releasedBundles(formulasDir)
  const documents: LibraryAsset['documents'] = {}
  async function addBundle(name: string, tree: LocalTree): Promise<{ hash: string; bundle: string }> {
    const text = await packBundle(name, tree)
    if (text.length > MAX_BUNDLE_BYTES) throw new Error(`${name} is over ${sizeText(MAX_BUNDLE_BYTES)} when packed`)
    const { hash } = summarise(tree.manifest)
    bundles[hash] = JSON.parse(text)
    return { hash, bundle: `${LIBRARY_PATH}/bundles/${hash}` }
  }
  async function addDocument(name: string, file: string): Promise<string> {
    documents[`${name}/${file}`] = await readFile(join(formulasDir, name, file), 'utf8')
    return `${LIBRARY_PATH}/formulas/${name}/${file}`
  }

  const folders = existsSync(formulasDir) ? await readdir(formulasDir) : []
  const names = folders.filter((name) => existsSync(join(formulasDir, name, 'FORMULA'))).sort()
  const trees: { name: string; tree: LocalTree }[] = []
  const formulas: LibraryFormula[] = []
  for (const name of names) {
    const { about, tree } = await readFormulaFolder(join(formulasDir, name), name)
    const dependencies = about.dependencies.map((needed) => needed.name)
    const stranger = dependencies.find((needed) => !names.includes(needed))
    if (stranger) throw new Error(`the formula ${name} depends on ${stranger}, which is not in the library`)
    trees.push({ name, tree })
    formulas.push({
      name,
      version: about.version,
      summary: about.summary,
      keywords: about.keywords.split(/\s*,\s*/).filter(Boolean),
      steps: mainSlsOf(tree).length ? formulaSteps(name) : [],
      os: about.os,
      dependencies,
      ...(await addBundle(name, tree)),
      readme: await addDocument(name, 'README.md'),
      pillarExample: await addDocument(name, 'pillar.example'),
    })
  }

  const { hash: version, bundle } = await addBundle('the library', mergeFormulas(trees))
  const manifest = `${LIBRARY_PATH}/manifests/${version}`
  return { index: { format: 1, version, manifest, bundle, formulas }, bundles, documents }
}

export default async function buildLibrary(assetsDir: string): Promise<void> {
  const text = JSON.stringify(await packLibrary(fileURLToPath(new URL('../../formulas', import.meta.url))))
  const file = join(assetsDir, LIBRARY_ASSET)
  if (text !== (await readFile(file, 'utf8').catch(() => undefined))) await writeWhole(file, text)
}
