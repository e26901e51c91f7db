const ZERO_WIDTH_SPACE = '\u200b'
const HAIR_SPACE = '\u200a'

/** Somebody's text as one line of at most `max` characters, with nothing in it that could turn its direction. */
export function oneLine(text: string, max: number): string {
  const characters = [...text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ').replace(/\p{Cf}/gu, '')]
  return characters.length > max ? `${characters.slice(0, max - 1).join('')}…` : characters.join('')
}

/**
 * Makes somebody's text safe for the body of a mail. Mail programs turn whatever looks like a URL, a host name or an
 * address into a link, so an invisible space goes into each. A plain path is left as it is, to be copied.
 *
 * @example `${inert(caller.key.name)} invites you`
 */
export function inert(text: string, max = 300): string {
  return oneLine(text, max).replace(/\S+/g, (word) => (/^(\/[\w.-]+)+[:,]?$/.test(word) ? word : unlinked(word)))
}

function unlinked(word: string): string {
  return (
    word
      // Whatever follows these is taken for a host, invisible spaces and all.
      .replace(/(?<=.)@|\bwww\./gi, `$&${HAIR_SPACE}`)
      .replace(/\.(?=\p{L}{2})|:(?=\D)|[/\\](?=[/\\])/gu, `$&${ZERO_WIDTH_SPACE}`)
  )
}
