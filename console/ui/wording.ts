/** The service words its messages for a terminal. This puts them in the console's words. */

/** The commands whose work a page does. */
const PAGES: [command: RegExp, page: string][] = [
  [/^run\b/, 'the Run page'],
  [/^job\b/, 'the Jobs page'],
  [/^(key|token|gateway (list|show))\b/, 'the Keys and tokens page'],
  [/^minion (list|show|set|upgrade)\b/, 'the Minions page'],
  [/^nodegroup (?!import)/, 'the Nodegroups page'],
  [/^category\b/, 'the Categories page'],
  [/^release (?!prune)/, 'the Releases page'],
  [/^alert\b/, 'the Alerts page'],
  [/^webhook\b/, 'the Webhooks page'],
  [/^member (list|link|set|invite)\b/, 'the Members page'],
  [/^apikey\b/, 'the API keys page'],
  [/^tenant (list|create|set|delete)\b/, 'the Tenants page'],
  [/^pillar list\b/, 'the Pillar values page'],
  [/^pillar show .*--reveal/, 'Reveal'],
]

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with the escape character
export const withoutColours = (text: string): string => text.replace(/\x1b\[[\d;]*[mK]/g, '')

/** @example inConsoleWords('see `mother key list`') // 'see the Keys and tokens page' */
export function inConsoleWords(text: string): string {
  return withoutColours(text)
    .replace(/; see `mother [^`]*--help`/, '')
    .replace(/run `mother key delete ([^`]+)`/, 'delete the key of $1')
    .replace(/(\brun )?`mother ([^`]+)`/g, (whole, run: string | undefined, command: string) => {
      const page = PAGES.find(([pattern]) => pattern.test(command))?.[1]
      return page ? `${run ? 'use ' : ''}${page}` : whole
    })
}
