import { join } from 'node:path'
import { profilePath } from '../profile.ts'
import type { Login } from './profile.ts'

interface Started {
  url: string
  publicUrl: string | undefined
  /** The lines for a colleague, if the service can be reached from another machine. */
  others: { download: string; login: string } | undefined
  dataDir: string
  tenant: string
  login: Login
  minions: string[]
  /** Into the console: it logs in once, or for a suspended tenant not at all. */
  link: string
}

export const staysElsewhere = (where: string): string =>
  `The CLI stays logged in to ${where}. To point it here, start again with --login.`

/** What a person reads once the service is ready. It often ends up in a log, so it holds no key, and its link soon dies. */
export function welcome({ url, publicUrl, others, dataDir, tenant, login, minions, link }: Started): string {
  const mother = process.env.npm_command ? 'npx mother' : 'mother'
  const commands = minions.length
    ? [
        ["run '*' test.ping", 'run a function'],
        [`run ${minions[0]} grains.item os osrelease`, 'ask one minion'],
        ["run '*' state.apply test=True", 'see what a highstate would change'],
        ['job list', 'what has run'],
        ['init node shop', 'start a project for a site'],
      ]
    : [
        ['token create', 'the line that enrols a machine'],
        ['init node shop', 'start a project for a site'],
        ["run '*' test.ping", 'run a function'],
      ]
  const width = Math.max(...commands.map(([line = '']) => line.length))
  const saved = login.at === 'here'
  const overridden = process.env.MOTHER_URL || process.env.MOTHER_KEY
  const invitation = [
    `In another terminal${saved && overridden ? ', with MOTHER_URL and MOTHER_KEY unset' : ''}, try:`,
    ...commands.map(([line = '', purpose]) => `  ${mother} ${line.padEnd(width)}  # ${purpose}`),
  ]

  return [
    ...(minions.length ? [''] : []),
    `Mother is serving ${url}${publicUrl ? ` as ${publicUrl}` : ''}, with the tenant "${tenant}".`,
    `  Data  ${dataDir}`,
    saved ? `  Keys  ${profilePath()}` : `  Keys  ${join(dataDir, 'secrets')} (set MOTHER_URL and MOTHER_KEY)`,
    '',
    `Open the console${link.includes('#') ? ` (this link logs in once; \`${mother} console\` prints another)` : ''}:`,
    `  ${link}`,
    '',
    ...(others
      ? [
          `On another machine, get the CLI, and log in with a key from \`${mother} apikey create\`:`,
          `  ${others.download}`,
          `  ${others.login}`,
          '',
        ]
      : []),
    // Commands to try would run on other machines than the reader thinks.
    ...(login.at === 'elsewhere' ? [staysElsewhere(login.where)] : invitation),
    '',
    'Ctrl-C stops it. The next start finds everything as it was.',
  ].join('\n')
}
