/** A wait's cursor has a mark for each target. One that would not fit in a URL is kept in a blob, and named by its hash. */
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import { blobKey } from '../platform/layout.ts'
import type { Job } from './job.ts'
import { packMarks, unpackMarks } from './marks.ts'
import { MAX_CURSOR_LENGTH } from './schemas.ts'

const keyOf = (tenant: string, hash: string): string => blobKey(tenant, 'jobs', `cursor-${hash}`)

export async function writeCursor(deps: Deps, { tenant }: Job, marks: Uint8Array): Promise<string> {
  const text = packMarks(marks)
  if (text.length <= MAX_CURSOR_LENGTH) return text
  await deps.blobs.put(keyOf(tenant, sha256(text)), Buffer.from(text))
  return `~${sha256(text)}`
}

export async function readCursor(deps: Deps, { tenant, total }: Job, cursor: string | undefined): Promise<Uint8Array> {
  const hash = /^~([0-9a-f]{64})$/.exec(cursor ?? '')?.[1]
  const stored = hash && (await deps.blobs.get(keyOf(tenant, hash)))
  try {
    return unpackMarks(stored ? Buffer.from(stored).toString() : cursor, total)
  } catch {
    throw new MotherError(400, 'bad_cursor', 'this cursor belongs to another job; start again without it')
  }
}
