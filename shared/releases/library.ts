import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Deps } from '../deps.ts'
import { systemBlobKey } from '../platform/layout.ts'
import { type Manifest, own } from './manifest.ts'

export const LIBRARY_PATH = '/library/v1'
export const LIBRARY_ASSET = 'library.json'

export interface FormulaStep {
  title: string
  code: string
}

export interface LibraryFormula {
  name: string
  version: string
  summary: string
  /** Other words that people search for it by. */
  keywords: string[]
  /** The steps from adding the formula to applying it. A formula that has no states of its own has none. */
  steps: FormulaStep[]
  os: string
  dependencies: string[]
  /** The hash of the formula's own manifest. */
  hash: string
  /** These three are URLs. */
  bundle: string
  readme: string
  pillarExample: string
}

export interface LibraryIndex {
  format: 1
  /** The hash of the manifest of all the formulas as one states tree. */
  version: string
  manifest: string
  bundle: string
  formulas: LibraryFormula[]
}

/** A tree with all its contents, in Base64. */
export interface Bundle {
  manifest: Manifest
  blobs: Record<string, { data: string }>
}

/** What the build makes of `formulas/`. */
export interface LibraryAsset {
  index: LibraryIndex
  /** By the hash of their manifests: one for each formula and each released version of it, and one for them all. */
  bundles: Record<string, Bundle>
  /** By `NAME/README.md` and `NAME/pillar.example`. */
  documents: Record<string, string>
}

const loaded = new WeakMap<Deps['settings'], { asset: LibraryAsset; archived: Set<string> }>()

async function load({ settings }: Deps) {
  const library = loaded.get(settings) ?? {
    asset: JSON.parse(await readFile(join(settings.assetsDir, LIBRARY_ASSET), 'utf8')) as LibraryAsset,
    archived: new Set<string>(),
  }
  loaded.set(settings, library)
  return library
}

export async function readLibrary(deps: Deps): Promise<LibraryAsset> {
  return (await load(deps)).asset
}

/** A bundle is archived when it is first served, so a lock file that names it still works after an upgrade. */
export async function findBundle(deps: Deps, hash: string): Promise<Bundle | undefined> {
  const { asset, archived } = await load(deps)
  const key = systemBlobKey('library', hash)
  const bundle = own(asset.bundles, hash)
  if (!bundle) {
    const stored = await deps.blobs.get(key)
    return stored && JSON.parse(new TextDecoder().decode(stored))
  }
  if (!archived.has(hash) && !(await deps.blobs.stat(key)))
    await deps.blobs.put(key, Buffer.from(JSON.stringify(bundle)))
  archived.add(hash)
  return bundle
}
