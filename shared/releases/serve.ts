import { inParallel } from '../batches.ts'
import type { Category } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Minion } from '../minions/minion.ts'
import { documentKey, fileKey, readDocument, readUploaders } from './contents.ts'
import { KB, MB } from './limits.ts'
import { openPin, type Pin, signPin } from './pins.ts'
import { currentPin } from './reading.ts'
import { getRelease } from './releases.ts'
import type { BlobsAnswer, FilesAnswer } from './schemas.ts'

const MAX_INLINE_FILE = 256 * KB
const MAX_INLINE_MANIFEST = MB
/** Base64 makes it 4 MB, which leaves room for URLs under Lambda's 6 MB. */
const MAX_INLINE = 3 * MB
const MAX_URLS = 200

/** A minion, with its category as it is at this moment. */
interface Reader {
  tenant: string
  minion: Minion
  category: Category
}

function open(deps: Deps, pin: string, { tenant, minion, category: { environments } }: Reader): Promise<Pin> {
  return openPin(deps, pin, { tenant, minion: minion.id, category: minion.category, environments })
}

/** The states manifests of a run's pin, or of the current releases, which it then pins. */
export async function serveManifests(
  deps: Deps,
  reader: Reader,
  request: { pin?: string | null | undefined; have: string[]; features?: string[] | undefined },
): Promise<Omit<FilesAnswer, 'mergeEnvironments' | 'placement'>> {
  const { tenant, minion, category } = reader
  const pinned = await (request.pin ? open(deps, request.pin, reader) : currentPin(deps, tenant, minion, category))

  let room = MAX_INLINE
  const environments = await inParallel(Object.entries(pinned.releases), async ([name, release]) => {
    const { hash, manifestBytes, hasSettings } = (await getRelease(deps, tenant, release)).states
    // An extension that was put back after an upgrade has the manifest, and refuses its format only when it is sent.
    const mayUse = !hasSettings || request.features?.includes('settings')
    if (mayUse && request.have.includes(hash)) return [name, { release, hash }]
    if (manifestBytes > Math.min(room, MAX_INLINE_MANIFEST)) {
      return [name, { release, hash, url: (await deps.blobs.signDownload(documentKey(tenant, release, 'states'))).url }]
    }
    room -= manifestBytes
    return [name, { release, hash, manifest: await readDocument(deps, tenant, release, 'states') }]
  })
  return {
    pin: request.pin || (await signPin(deps, pinned)),
    defaultEnvironment: pinned.own ?? category.defaultEnvironment,
    environments: Object.fromEntries(environments),
  }
}

/** Only what the pinned states manifests name can be found here, which keeps out pillar and other environments. */
async function locate(deps: Deps, reader: Reader, pin: string, hashes: string[]) {
  const wanted = new Set(hashes)
  const found: { hash: string; key: string; size: number }[] = []
  for (const release of new Set(Object.values((await open(deps, pin, reader)).releases))) {
    if (!wanted.size) break
    const [{ files }, uploaders] = await Promise.all([
      readDocument(deps, reader.tenant, release, 'states'),
      readUploaders(deps, reader.tenant, release),
    ])
    for (const { sha256: hash, size } of Object.values(files)) {
      const uploader = uploaders.states[hash]
      if (uploader && wanted.delete(hash)) found.push({ hash, size, key: fileKey(reader.tenant, uploader, hash) })
    }
  }
  const [unknown] = wanted
  if (unknown) {
    throw new MotherError(404, 'blob_unknown', `no release that this minion may read has ${unknown}; run it again`)
  }
  return found
}

/** Small files inline and large ones by URL, as many as fit in one answer. */
export async function serveBlobs(deps: Deps, reader: Reader, pin: string, hashes: string[]): Promise<BlobsAnswer> {
  const found = await locate(deps, reader, pin, hashes)
  const large = found.filter(({ size }) => size > MAX_INLINE_FILE).slice(0, MAX_URLS)
  let room = MAX_INLINE
  const small = found.filter(({ size }) => {
    if (size > Math.min(room, MAX_INLINE_FILE)) return false
    room -= size
    return true
  })

  const blobs = await inParallel(
    [...small, ...large],
    async ({ hash, key, size }) => {
      if (size > MAX_INLINE_FILE) return [hash, { url: (await deps.blobs.signDownload(key)).url }]
      const content = await deps.blobs.get(key)
      if (!content) throw new Error(`the blob store has lost ${key}`)
      return [hash, { data: Buffer.from(content).toString('base64') }]
    },
    32,
  )
  return { blobs: Object.fromEntries(blobs) }
}
