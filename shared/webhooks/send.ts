import { audit, service } from '../audit/audit.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { ownerOf } from '../platform/layout.ts'
import { callOut } from '../platform/outbound.ts'
import { DAY, iso, SECOND } from '../time.ts'
import type { Attempt, Delivery } from './delivery.ts'
import { slackMessage } from './slack.ts'
import type { Webhook } from './webhooks.ts'

export const TIMEOUT = 15 * SECOND

export interface Outcome extends Attempt {
  /** How long the receiver asked to be left alone. */
  pause?: number
}

/** By the Standard Webhooks specification. The timestamp is the attempt's, as receivers refuse an old one. */
async function signed(webhook: Webhook, id: string, body: string, now: number): Promise<Record<string, string>> {
  const { Webhook: Signer } = await import('standardwebhooks')
  const secrets = [webhook.secret, ...(webhook.former && webhook.former.until > now ? [webhook.former.secret] : [])]
  return {
    'content-type': 'application/json',
    'user-agent': 'Mother',
    'webhook-id': id,
    'webhook-timestamp': `${Math.floor(now / SECOND)}`,
    'webhook-signature': secrets.map((secret) => new Signer(secret).sign(id, new Date(now), body)).join(' '),
  }
}

/** Other errors' messages may quote the URL, whose path can be a secret. */
function reasonOf(error: unknown): string {
  if (error instanceof MotherError) return error.message
  const { name, code } = error as { name?: string; code?: unknown }
  if (name === 'TimeoutError') return `no answer within ${TIMEOUT / SECOND} s`
  return `the connection failed (${typeof code === 'string' ? code : name})`
}

function refusalOf(status: number): string | null {
  if (status >= 200 && status < 300) return null
  return `the receiver answered ${status}${status < 400 ? '; redirects are not followed, so add the final URL' : ''}`
}

function pauseOf(header: unknown, now: number): number {
  const asked = /^\d+$/.test(`${header}`) ? Number(header) * SECOND : Date.parse(`${header}`) - now
  return Math.min(asked || 0, DAY)
}

/** One attempt. Only the answer's status is kept. A 410 disables the webhook. */
export async function send(deps: Deps, webhook: Webhook, { id, type, at: time, data }: Delivery): Promise<Outcome> {
  const at = deps.now()
  const body = JSON.stringify(
    webhook.format === 'slack' ? slackMessage(type, data) : { type, timestamp: iso(time), data },
  )
  const headers = await signed(webhook, id, body, at)
  const outcome = await callOut(deps.settings, webhook.url, {
    method: 'POST',
    headers,
    body,
    timeoutMs: TIMEOUT,
    maxBytes: 1,
  }).then(
    ({ status, headers }) => ({ at, status, error: refusalOf(status), pause: pauseOf(headers['retry-after'], at) }),
    (error: unknown) => ({ at, status: null, error: reasonOf(error) }),
  )
  if (outcome.status === 410) {
    const disabledBecause = 'the receiver answered 410 Gone'
    if (!webhook.disabledBecause && (await deps.table.replace({ ...webhook, disabledBecause }))) {
      await audit(deps, service({ id: ownerOf(webhook) }), 'webhook.disable', webhook.id, { disabledBecause })
    }
  }
  return outcome
}
