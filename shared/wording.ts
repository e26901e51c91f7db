/** Counts and lists, as messages put them. */

/** @example counted(2, 'minion') // '2 minions' */
export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`

/** @example firstFew(['web1', 'web2', 'web3'], 2) // 'web1, web2 and 1 more' */
export function firstFew(names: string[], most: number): string {
  const more = names.length > most ? ` and ${names.length - most} more` : ''
  return names.slice(0, most).join(', ') + more
}
