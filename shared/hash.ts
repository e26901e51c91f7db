import { createHmac, hash, randomInt, timingSafeEqual } from 'node:crypto'

export function sha256(content: string | Uint8Array): string {
  return hash('sha256', content)
}

export function hmac(secret: string, text: string): string {
  return createHmac('sha256', secret).update(text).digest('base64url')
}

/** Compares in constant time, whatever the lengths. */
export function sameSecret(a: string, b: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)))
}

const LETTERS = 'abcdefghijklmnopqrstuvwxyz234567'

const spelled = (bytes: Uint8Array): string => Array.from(bytes, (byte) => LETTERS[byte & 31]).join('')

/** Lower-case letters and digits, five bits of chance each. */
export function randomId(length = 12): string {
  // Unlike `randomBytes`, `randomInt` draws on a pool, and so is several times faster.
  let id = ''
  while (id.length < length) id += LETTERS[randomInt(LETTERS.length)]
  return id
}

/** Looks like a `randomId` of up to 64 characters, to anyone who lacks the secret or the text. */
export function derivedId(secret: string, text: string, length: number): string {
  return spelled(createHmac('sha512', secret).update(text).digest().subarray(0, length))
}

/** Stored keys depend on this function, so it can never change. */
export function shardOf(text: string, shards: number): number {
  return Number.parseInt(sha256(text).slice(0, 8), 16) % shards
}
