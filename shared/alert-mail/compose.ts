/** The text of each mail. A subject holds Mother's words and the tenant's name, and all other text passes `inert`. */

import { alertPath, consoleLink } from '../alerts/page.ts'
import {
  CHANGE_PREFIXES,
  type Explanation,
  explain,
  headlineOf,
  namelessHeadline,
  ratingOf,
} from '../alerts/wording.ts'
import { inert, oneLine } from '../mail/text.ts'
import type { MailMessage } from '../platform/ports.ts'
import { counted } from '../wording.ts'
import type { Gathered, Told } from './gather.ts'

export interface Envelope {
  to: string
  tenant: string
  serviceUrl: string
  confirmUrl: string
  unsubscribeUrl: string
}

/** How many alerts a mail tells in full, and how many more in a line each. */
const IN_FULL = 10
const IN_BRIEF = 200
const ADDED_SHOWN = 10

function message({ to, tenant, unsubscribeUrl }: Envelope, subject: string, paragraphs: string[]): MailMessage {
  return { to, subject: `[${tenant}] ${subject}`, text: `${paragraphs.join('\n\n')}\n`, unsubscribeUrl }
}

/** Anybody's address may be named, so this tells nothing of any server, and repeats nothing that one has said. */
export function question(envelope: Envelope): MailMessage {
  return message(envelope, 'Do you want alerts about your servers?', [
    `Mother looks after servers for ${envelope.tenant}, where your address was given for alerts. It can tell you when a server goes quiet, fails, or runs software with known vulnerabilities.`,
    `To get these alerts, open this page and confirm:\n${envelope.confirmUrl}`,
    'If you do not want them, do nothing. You will get no alerts.',
  ])
}

/** A command is left as it is, as it would not work if it were copied with invisible spaces in it. */
function remedyLine({ path, text }: Explanation['remedies'][number]): string {
  const parts = text.split('`').map((part, at) => (at % 2 ? oneLine(part, 600) : inert(part, 600)))
  return `${path ? `For ${inert(path)}: ` : ''}${parts.join('`')}`
}

function inFull(envelope: Envelope, { alert, change, added }: Told): string {
  const { headline, facts, remedies } = explain(alert)
  const news = change === 'updated' && added.length ? [`New: ${added.slice(0, ADDED_SHOWN).join(', ')}`] : []
  return [
    `${CHANGE_PREFIXES[change] ?? ''}${inert(headline, 400)}${ratingOf(alert)}`,
    [...facts, ...news].map((fact) => `  ${inert(fact, 600)}`).join('\n'),
    `  What to do: ${remedies.map(remedyLine).join('\n  ')}`,
    `  Details: ${consoleLink(envelope.serviceUrl, envelope.tenant, alertPath(alert))}`,
  ].join('\n\n')
}

function inBrief(envelope: Envelope, title: string, told: Told[]): string[] {
  if (told.length === 0) return []
  const lines = told.slice(0, IN_BRIEF).map(({ alert }) => {
    const ending = alert.resolution ? `. Now over: ${alert.resolution}` : ''
    return `  - ${inert(`${headlineOf(alert)}${ending}`, 500)}`
  })
  const rest = told.length > IN_BRIEF ? [`  - and ${told.length - IN_BRIEF} more`] : []
  return [
    [title, ...lines, ...rest, `  All alerts: ${consoleLink(envelope.serviceUrl, envelope.tenant, '/alerts')}`].join(
      '\n',
    ),
  ]
}

function subjectOf(kind: Gathered['kind'], open: Told[], resolved: Told[]): string {
  const [first] = open
  if (!first) return `${counted(resolved.length, 'alert')} resolved`
  if (kind === 'digest') {
    const servers = new Set(open.map(({ alert }) => alert.minion)).size
    return `Weekly digest: ${counted(servers, 'server')} to look at`
  }
  if (open.length > 1) return `${open.length} alerts about your servers`
  return `${CHANGE_PREFIXES[first.change] ?? ''}${namelessHeadline(first.alert.kind)}`
}

export function alertMail(envelope: Envelope, { kind, told }: Pick<Gathered, 'kind' | 'told'>): MailMessage {
  const open = told.filter(({ change }) => change !== 'resolved')
  const resolved = told.filter(({ change }) => change === 'resolved')
  return message(envelope, subjectOf(kind, open, resolved), [
    ...(kind === 'digest' ? ['These servers are stale, vulnerable or past their end of life.'] : []),
    ...open.slice(0, IN_FULL).map((each) => inFull(envelope, each)),
    ...inBrief(envelope, 'Also:', open.slice(IN_FULL)),
    ...inBrief(envelope, 'Resolved:', resolved),
    [
      '-- ',
      `You agreed to these alerts from Mother, which looks after servers for ${envelope.tenant}.`,
      'If somebody else runs the server for you, pass this on to them.',
      `Unsubscribe: ${envelope.unsubscribeUrl}`,
    ].join('\n'),
  ])
}
