type Data = Record<string, unknown>

/** Slack refuses a section of more than 3,000 characters, and escaping can make a text five times as long. */
const MAX_LINE = 550

const by = ({ contact }: Data): string => (contact ? ` (contact: ${contact})` : '')

function alertLines(type: string, data: Data): string[] {
  const { id, kind, change, minion, severity, summary, resolution, added, detail } = data
  if (type === 'minion.recovered') return [`${minion} has recovered${by(data)}`]
  if (type === 'alert.resolved') return [`Resolved: ${kind} on ${minion}${by(data)}`, `${resolution}`]
  const prefix = change === 'reminder' ? 'Still open: ' : change === 'updated' ? 'Updated: ' : ''
  return [
    `${prefix}${kind} on ${minion}, ${severity}${by(data)}`,
    `${summary}`,
    ...(Array.isArray(added) ? [`New: ${added.join(', ')}`] : []),
    `mother alert ${(detail as Data | undefined)?.fixable ? 'fix' : 'show'} ${id}`,
  ]
}

function linesOf(type: string, data: Data): string[] {
  switch (type) {
    case 'job.finished': {
      const counts = Object.entries(data.counts ?? {}).map(([status, count]) => `${count} ${status}`)
      return [`Job ${data.jid} by ${data.user}: ${data.verdict} (${counts.join(', ')})`, `${data.fun} on ${data.tgt}`]
    }
    case 'minion.enrolled':
      return [`${data.minion} has enrolled${by(data)}`, `Fingerprint ${data.fingerprint}`]
    case 'key.pending':
      return [`${data.minion} awaits acceptance${by(data)}`, `Fingerprint ${data.fingerprint}`]
    case 'key.denied':
      return [`Another key was denied the id ${data.minion}${by(data)}`, `Fingerprint ${data.fingerprint}`]
    case 'release.pushed':
      return [`${data.environment} is now release ${data.release} (${data.how} by ${data.by})`]
    case 'ship.finished':
      return [`Ship of ${data.release} to ${data.environment} by ${data.by}: ${data.verdict}`, `${data.summary}`]
    case 'webhook.test':
      return ['This webhook works.']
    default:
      return alertLines(type, data)
  }
}

/** Slack's three escapes end its links and mentions. Services that take Slack's format also read a bare `@all`. */
function harmless(line: string): string {
  return [...line.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')]
    .slice(0, MAX_LINE)
    .join('')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(/(?<![a-z\d])@|@(?=(channel|here|everyone|all)\b)/gi, '@\u200b')
}

/** All of it is plain text, as much of it may be a minion's own. */
export function slackMessage(type: string, data: Data): Data {
  const lines = linesOf(type, data).map((line, at) => harmless(at === 0 ? `[${data.tenant}] ${line}` : line))
  return {
    text: lines.join('\n'),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: lines.map((text) => ({ type: 'section', text: { type: 'plain_text', text, emoji: false } })),
  }
}
