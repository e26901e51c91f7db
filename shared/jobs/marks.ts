import { deflateRawSync, inflateRawSync } from 'node:zlib'

/** A mark is 0, 1 or 2. Five fit in a byte, so those of 25,000 targets fit in a URL even if they do not compress. */
const PER_BYTE = 5

/** One mark for each of a job's targets, in their order, as text. */
export function packMarks(marks: Uint8Array): string {
  const bytes = new Uint8Array(Math.ceil(marks.length / PER_BYTE))
  for (let at = marks.length - 1; at >= 0; at--) {
    const place = Math.floor(at / PER_BYTE)
    bytes[place] = (bytes[place] ?? 0) * 3 + (marks[at] ?? 0)
  }
  return deflateRawSync(bytes).toString('base64url')
}

/** No text means all zeros. Throws unless the text holds marks for `total` targets. */
export function unpackMarks(text: string | undefined, total: number): Uint8Array {
  if (!text) return new Uint8Array(total)
  const length = Math.ceil(total / PER_BYTE)
  const bytes = inflateRawSync(Buffer.from(text, 'base64url'), { maxOutputLength: length })
  if (bytes.length !== length) throw new Error(`these are not the marks of ${total} targets`)
  const marks = new Uint8Array(total)
  for (let at = 0, rest = 0; at < total; at++) {
    rest = at % PER_BYTE === 0 ? bytes.readUInt8(at / PER_BYTE) : Math.floor(rest / 3)
    marks[at] = rest % 3
  }
  return marks
}
