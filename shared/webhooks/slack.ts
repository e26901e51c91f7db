import { alertPath, consoleLink } from '../alerts/page.ts'
import type { AlertView } from '../alerts/schemas.ts'
import { CHANGE_PREFIXES, explain, headlineOf, ratingOf } from '../alerts/wording.ts'
import { oneLine } from '../mail/text.ts'

type Data = Record<string, unknown>

/** `path` is a page of the console. */
interface Told {
  lines: string[]
  path: string
}

/** Slack refuses a section of more than 3,000 characters, and escaping can make a text five times as long. */
const MAX_LINE = 550

const by = ({ contact }: Data): string => (contact ? ` (contact: ${contact})` : '')

function alertTold(type: string, data: Data): Told {
  const alert = data as AlertView
  const path = alertPath(alert)
  if (type === 'minion.recovered') return { lines: [`${alert.minion} has recovered${by(data)}`], path }
  if (type === 'alert.resolved')
    return { lines: [`Resolved: ${headlineOf(alert)}${by(data)}`, `${alert.resolution}`], path }
  const { headline, facts, remedies } = explain(alert)
  const lines = [
    `${CHANGE_PREFIXES[`${data.change}`] ?? ''}${headline}${ratingOf(alert)}${by(data)}`,
    ...facts,
    ...(Array.isArray(data.added) ? [`New: ${data.added.join(', ')}`] : []),
    ...remedies.map(({ path, text }, at) => `${at === 0 ? 'What to do: ' : ''}${path ? `For ${path}: ` : ''}${text}`),
  ]
  return { lines, path }
}

function toldOf(type: string, data: Data): Told {
  const key = (news: string): Told => ({
    lines: [`${news}${by(data)}`, `Fingerprint ${data.fingerprint}`],
    path: '/keys',
  })
  switch (type) {
    case 'job.finished': {
      const counts = Object.entries(data.counts ?? {}).map(([status, count]) => `${count} ${status}`)
      const verdict = `Job ${data.jid} by ${data.user}: ${data.verdict} (${counts.join(', ')})`
      return { lines: [verdict, `${data.fun} on ${data.tgt}`], path: `/jobs/${data.jid}` }
    }
    case 'minion.enrolled':
      return key(`${data.minion} has enrolled`)
    case 'key.pending':
      return key(`${data.minion} awaits acceptance`)
    case 'key.denied':
      return key(`Another key was denied the id ${data.minion}`)
    case 'release.pushed':
      return {
        lines: [`${data.environment} is now release ${data.release} (${data.how} by ${data.by})`],
        path: '/releases',
      }
    case 'ship.finished': {
      const verdict = `Ship of ${data.release} to ${data.environment} by ${data.by}: ${data.verdict}`
      return { lines: [verdict, `${data.summary}`], path: `/ships/${data.id}` }
    }
    case 'webhook.test':
      return { lines: ['This webhook works.'], path: '/webhooks' }
    default:
      return alertTold(type, data)
  }
}

/** Slack's three escapes end its links and mentions. Services that take Slack's format also read a bare URL or `@all`. */
function harmless(line: string): string {
  return oneLine(line, MAX_LINE)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(/(?<![a-z\d])@|@(?=(channel|here|everyone|all)\b)|:\/(?=\/)/gi, '$&\u200b')
}

/** All but Mother's own link is plain text, as much of it may be a minion's own. */
export function slackMessage(type: string, data: Data, serviceUrl: string): Data {
  const told = toldOf(type, data)
  const lines = told.lines.map((line, at) => harmless(at === 0 ? `[${data.tenant}] ${line}` : line))
  const link = consoleLink(serviceUrl, `${data.tenant}`, told.path)
  return {
    text: [...lines, link].join('\n'),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      ...lines.map((text) => ({ type: 'section', text: { type: 'plain_text', text, emoji: false } })),
      { type: 'section', text: { type: 'mrkdwn', text: `<${link}|Open in Mother>`, verbatim: true } },
    ],
  }
}
