import { expect, it } from 'vitest'
import { maskContent, secretsIn, valueMask } from '../../../shared/ships/mask.ts'
import { withoutTraceback } from '../../../shared/ships/outcome.ts'

const X = '**********'

it.each([
  ['a"b\\c-d', '{"x": "a\\"b\\\\c-d"}', `{"x": "${X}"}`],
  ['p@ss word', 'to p%40ss%20word', `to ${X}`],
  ['first line\nsecond line', '+  first line\n+  second line', `+  ${X}\n+  ${X}`],
  ['42', 'pin 42, port 4242', `pin ${X}, port 4242`],
  ['', "define('DB_PASSWORD', 'made-here');", `define('DB_PASSWORD', ${X}`],
  ['', 'Environment=API_TOKEN=made-here', `Environment=API_TOKEN=${X}`],
  ['', 'mysql://app:made-here@db/app', `mysql://app:${X}@db/app`],
  ['', `-${'MIIEvQIB'.repeat(8)}`, `-${X}`],
  ['', 'proxy_pass http://127.0.0.1:3000;\nPasswordAuthentication: no', undefined],
])('with the secret %j, masks %j', (secret, text, masked = text) => {
  expect(maskContent(text, valueMask([secret]))).toBe(masked)
})

it('counts what gpg or a gateway gave as secret, and what the files spell out as not', () => {
  const compiled = { files: { site: 'example.com', dsn: 'decrypted' }, values: [] }
  const isWritten = (text) => text === 'example.com'
  expect(secretsIn({ ...compiled, inputs: 'x' }, isWritten)).toEqual([])
  expect(secretsIn({ ...compiled, inputs: 'x', reads: { gpgKeys: true } }, isWritten)).toEqual(['decrypted'])
  expect(secretsIn(compiled, isWritten)).toEqual(['decrypted'])
})

it('keeps the message of a traceback, and no frame', () => {
  const text =
    'An exception occurred in this state: Traceback (most recent call last):\n  File "state.py", line 1\n    call()\nKeyError: \'domains\'\n'
  expect(withoutTraceback(text)).toBe("An exception occurred in this state:\nKeyError: 'domains'")
})
