/** What `--advisories` names, as a list of entries that can each be told from its former self without being read. */

import { existsSync } from 'node:fs'
import { readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32, inflateRawSync } from 'node:zlib'
import yauzl from 'yauzl'
import { inParallel } from '../../batches.ts'
import { sha256 } from '../../hash.ts'
import type { Http } from '../../platform/ports.ts'
import { decodeText } from '../../salt/text.ts'
import type { FeedName } from '../feed.ts'
import { type Bytes, FeedError, fileBytes, MAX_WHOLE, MB, urlBytes } from './bytes.ts'

export interface Entry {
  name: string
  stamp: string
  /** Its JSON, or nothing if it is damaged or too large. Throws if the source cannot be reached. */
  read(): Promise<unknown>
}

export interface Source {
  version: string | undefined
  entries(): Promise<Entry[]>
  close(): Promise<void>
}

/** npm's export has about 230,000, and grows in bursts. This many still fit in the worker's memory. */
const MAX_ENTRIES = 500_000
const MAX_ENTRY = 32 * MB

const isRecordFile = (name: string): boolean => /\.json$/i.test(name) && !/(^|\/)\.[^/.]/.test(name)
const tooMany = (): FeedError => new FeedError(`it has more than ${MAX_ENTRIES} records; give one feed's`)

function jsonOf(bytes: () => Uint8Array): unknown {
  try {
    return JSON.parse(decodeText(bytes()) ?? '')
  } catch {
    return undefined
  }
}

/** A file holds one record, a list of them, or an answer of OSV's API. */
export function recordsOf(json: unknown): unknown[] {
  return [(json as { vulns?: unknown } | null)?.vulns ?? json].flat()
}

class Reader extends yauzl.RandomAccessReader {
  constructor(private readonly bytes: Bytes) {
    super()
  }

  override read(into: Buffer, offset: number, length: number, at: number, done: (error: Error | null) => void): void {
    this.bytes.read(at, at + length).then((part) => {
      part.copy(into, offset)
      done(null)
    }, done)
  }
}

/** A zip's directory has each entry's checksum, so an update fetches the directory and the changed entries alone. */
async function zipEntries(bytes: Bytes): Promise<Entry[]> {
  const zip = await yauzl.fromRandomAccessReaderPromise(new Reader(bytes), bytes.size, { autoClose: false })
  if (zip.entryCount > MAX_ENTRIES) throw tooMany()
  const entries: Entry[] = []
  for await (const entry of zip.eachEntry()) {
    const { fileName: name, crc32: checksum, compressedSize, uncompressedSize, compressionMethod } = entry
    const { relativeOffsetOfLocalHeader } = entry
    const read = async (): Promise<unknown> => {
      if (Math.max(compressedSize, uncompressedSize) > MAX_ENTRY) return undefined
      const place = { relativeOffsetOfLocalHeader, compressedSize } as yauzl.Entry
      const { fileDataStart } = await zip.readLocalFileHeaderPromise(place, { minimal: true })
      const packed = await bytes.read(fileDataStart, fileDataStart + compressedSize)
      return jsonOf(() => {
        const content = compressionMethod ? inflateRawSync(packed, { maxOutputLength: MAX_ENTRY }) : packed
        return crc32(content) === checksum ? content : Buffer.alloc(0)
      })
    }
    if (isRecordFile(name)) entries.push({ name, stamp: `${checksum} ${uncompressedSize}`, read })
  }
  return entries
}

async function jsonEntries(bytes: Bytes): Promise<Entry[]> {
  if (bytes.size > MAX_WHOLE) throw new FeedError(`it is JSON of more than ${MAX_WHOLE / MB} MB; zip its records`)
  const content = await bytes.read(0, bytes.size)
  const json = jsonOf(() => content)
  if (json === undefined) throw new FeedError('it is neither a zip nor JSON; give OSV records to --advisories')
  const records = recordsOf(json)
  if (records.length > MAX_ENTRIES) throw tooMany()
  return records.map((record) => {
    const stamp = sha256(JSON.stringify(record)).slice(0, 16)
    return { name: stamp, stamp, read: async () => record }
  })
}

function ofBytes(bytes: Bytes): Source {
  const isZip = async (): Promise<boolean> => bytes.size > 2 && `${await bytes.read(0, 2)}` === 'PK'
  return { ...bytes, entries: async () => ((await isZip()) ? zipEntries(bytes) : jsonEntries(bytes)) }
}

async function ofFolder(folder: string): Promise<Source> {
  const names = (await readdir(folder, { recursive: true })).filter(isRecordFile).sort()
  if (names.length > MAX_ENTRIES) throw tooMany()
  const entries = await inParallel(names, async (name): Promise<Entry> => {
    const found = await stat(join(folder, name))
    const read = async (): Promise<unknown> => {
      const content = found.isFile() && found.size <= MAX_ENTRY && (await readFile(join(folder, name)))
      return content ? jsonOf(() => content) : undefined
    }
    return { name, stamp: `${found.size} ${found.mtimeMs}`, read }
  })
  return { version: sha256(JSON.stringify(entries)), entries: async () => entries, close: async () => {} }
}

export const isUrl = (setting: string): boolean => /^https?:\/\//.test(setting)

/** A URL or folder may be the root of an export, which has `NAME/all.zip`. */
export async function openSource(http: Http, setting: string, feed: FeedName): Promise<Source> {
  if (isUrl(setting)) {
    const url = new URL(setting)
    if (!/\.(zip|json)$/i.test(url.pathname)) url.pathname = url.pathname.replace(/\/*$/, `/${feed}/all.zip`)
    return ofBytes(await urlBytes(http, url.href))
  }
  if (!(await stat(setting)).isDirectory()) return ofBytes(await fileBytes(setting))
  const zip = [join(setting, feed, 'all.zip'), join(setting, 'all.zip')].find((path) => existsSync(path))
  return zip ? ofBytes(await fileBytes(zip)) : ofFolder(setting)
}
