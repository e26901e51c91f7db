import { createHmac, generateKeyPairSync, sign } from 'node:crypto'
import { SignJWT } from 'jose'
import { expect, it } from 'vitest'
import { isSignedBy } from '../../../shared/minions/signature.ts'

const [own, other] = [1, 2].map(() => generateKeyPairSync('ec', { namedCurve: 'P-256' }))
const publicKey = own.publicKey.export({ format: 'der', type: 'spki' }).toString('base64')
const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url')

function jwt(header, key = own.privateKey, dsaEncoding = 'ieee-p1363') {
  const signed = `${part(header)}.${part({ sub: 'web1' })}`
  return `${signed}.${sign('sha256', Buffer.from(signed), { key, dsaEncoding }).toString('base64url')}`
}

const good = jwt({ alg: 'ES256' })
const unsigned = (alg) => `${part({ alg })}.${part({ sub: 'web1' })}`

it('accepts what a JWT library signs with the key', async () => {
  const signed = await new SignJWT({ sub: 'web1' }).setProtectedHeader({ alg: 'ES256' }).sign(own.privateKey)
  expect([await isSignedBy(publicKey, signed), await isSignedBy(publicKey, good)]).toEqual([true, true])
})

it.each([
  ['first', 0],
  ['second', 32],
])('accepts a signature whose %s number starts with any byte', async (_, at) => {
  // DER drops a leading zero, and adds one before a high bit.
  const byByte = new Map()
  while (![0, 1, 127, 128, 255].every((byte) => byByte.has(byte))) {
    const text = jwt({ alg: 'ES256' })
    byByte.set(Buffer.from(text.split('.')[2], 'base64url')[at], text)
  }
  expect(await Promise.all([...byByte.values()].map((text) => isSignedBy(publicKey, text)))).not.toContain(false)
})

it.each([
  ["another key's signature", jwt({ alg: 'ES256' }, other.privateKey)],
  ['changed claims', good.replace(part({ sub: 'web1' }), part({ sub: 'web2' }))],
  ['no signature', `${unsigned('none')}.`],
  ['a signature of zeros', `${unsigned('ES256')}.${'A'.repeat(86)}`],
  [
    'an HMAC under the public key',
    `${unsigned('HS512')}.${createHmac('sha512', publicKey).update(unsigned('HS512')).digest('base64url')}`,
  ],
  ['a signature of ones', `${unsigned('ES256')}.${'_'.repeat(86)}`],
  ['a signature in DER', jwt({ alg: 'ES256' }, own.privateKey, 'der')],
  ['a header that names another algorithm', jwt({ alg: 'ES384' })],
  ['a header with an extension that must be understood', jwt({ alg: 'ES256', crit: ['b64'], b64: false })],
  ['a header that is no object', jwt('ES256')],
  ['a fourth part', `${good}.${good.split('.')[2]}`],
])('refuses %s', async (_, text) => {
  expect(await isSignedBy(publicKey, text)).toBe(false)
})
