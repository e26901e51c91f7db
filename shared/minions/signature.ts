import { createPublicKey, verify } from 'node:crypto'
import { joseToDer } from 'ecdsa-sig-formatter'
import { decodeProtectedHeader } from 'jose/decode/protected_header'
import { LRUCache } from 'lru-cache'
import type { Deps } from '../deps.ts'

/** Parsed keys, by their own bytes; which key a minion has is still read on each request. Each takes about 5 KB. */
const parsedKeys = new LRUCache({
  max: 12_000,
  memoMethod: (der: string) => createPublicKey({ key: Buffer.from(der, 'base64'), format: 'der', type: 'spki' }),
})

const SIGNED_JWT = /^([\w-]+\.[\w-]+)\.([\w-]{86})$/

/**
 * Tells whether a JWT was signed by ES256 with this P-256 key, given as Base64 DER. `jose` would check it through Web
 * Crypto, which takes four times the processor. With a callback, Node checks it on another thread.
 */
export async function isSignedBy(publicKey: string, jwt: string, gather?: Deps['gather']): Promise<boolean> {
  const [, signed, signature] = SIGNED_JWT.exec(jwt) ?? []
  if (!signed || !signature) return false
  const key = parsedKeys.memo(publicKey)
  // Node could read a JWT's form of signature, but would keep a second copy of each key to do so.
  const der = joseToDer(signature, 'ES256')
  // Waking the other thread costs as much as a check, so the checks of one turn are handed over together.
  await gather?.()
  const verified = await new Promise<boolean>((resolve, reject) =>
    verify('sha256', Buffer.from(signed), key, der, (error, result) => (error ? reject(error) : resolve(result))),
  )
  return verified && namesEs256(jwt)
}

function namesEs256(jwt: string): boolean {
  try {
    const { alg, crit } = decodeProtectedHeader(jwt)
    return alg === 'ES256' && crit === undefined
  } catch {
    return false
  }
}
