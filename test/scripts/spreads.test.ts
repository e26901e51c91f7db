import { expect, it } from 'vitest'
import { withSpreadsSecond } from '../../scripts/spreads.ts'

it('moves each leading spread of an object to second place, also after text that is not ASCII', () => {
  expect(withSpreadsSecond('a.ts', "f('é😀', { ...a, b: { ...(c as D), e } })")).toBe(
    "f('é😀', { ...null, ...a, b: { ...null, ...(c as D), e } })",
  )
})

it.each(['const { ...rest } = a', "f('{ ...a, b }')", 'f({ ...a }, { b, ...a }, [...a, b])'])('leaves %s', (source) => {
  expect(withSpreadsSecond('a.ts', source)).toBe(source)
})
