import { expect, it } from 'vitest'
import { counted, firstFew } from '../../shared/wording.ts'

it('counts one thing in the singular, and any other number in the plural', () => {
  expect([0, 1, 1200].map((count) => counted(count, 'minion'))).toEqual(['0 minions', '1 minion', '1200 minions'])
})

it.each([
  [[], ''],
  [['a', 'b'], 'a, b'],
  [['a', 'b', 'c'], 'a, b and 1 more'],
])('names two of %j, and counts the rest', (names, text) => {
  expect(firstFew(names, 2)).toBe(text)
})
