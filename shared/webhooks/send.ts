import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { service } from '../occurrences/actor.ts'
import { mutateWith } from '../occurrences/record.ts'
import { ownerOf } from '../platform/layout.ts'
import { serviceUrl } from '../platform/service-url.ts'
import { DAY, iso, SECOND } from '../time.ts'
import type { Attempt, Delivery } from './delivery.ts'
import { slackMessage } from './slack.ts'
import { GONE, recordAttempt, versionOf, type Webhook, withNextVersion } from './webhooks.ts'

export const TIMEOUT = 15 * SECOND

export interface Outcome extends Attempt {
  /** How long the receiver asked to be left alone. */
  pause?: number
}

/** Signs by the Standard Webhooks specification. The timestamp is the attempt's, as receivers refuse an old one. */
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

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'nothing listens at that address',
  ENOTFOUND: 'there is no host of that name',
}

/** Other errors' messages may quote the URL, whose path can be a secret. */
function reasonOf(error: unknown): string {
  if (error instanceof MotherError) return error.message
  const { name, code } = error as { name?: string; code?: unknown }
  if (name === 'TimeoutError') return `no answer within ${TIMEOUT / SECOND} s`
  if (typeof code !== 'string') return 'the connection failed'
  const cause = /CERT|TLS|SSL|SIGNATURE/.test(code) ? "the receiver's TLS was not accepted" : CAUSES[code]
  return `${cause ?? 'the connection failed'} (${code})`
}

function refusalOf(status: number): string | null {
  if (status >= 200 && status < 300) return null
  return `the receiver answered ${status}${status < 400 ? '; redirects are not followed, so add the final URL' : ''}`
}

function pauseOf(header: unknown, now: number): number {
  const asked = /^\d+$/.test(`${header}`) ? Number(header) * SECOND : Date.parse(`${header}`) - now
  return Math.min(asked || 0, DAY)
}

/** Makes one attempt, and keeps only the answer's status. A 410 disables the webhook. */
export async function send(deps: Deps, webhook: Webhook, { id, type, at: time, data }: Delivery): Promise<Outcome> {
  const at = deps.now()
  const body = JSON.stringify(
    webhook.format === 'slack' ? slackMessage(type, data, serviceUrl(deps)) : { type, timestamp: iso(time), data },
  )
  const headers = await signed(webhook, id, body, at)
  const outcome = await deps.http
    .callOut(webhook.url, {
      method: 'POST',
      headers,
      body,
      timeoutMs: TIMEOUT,
      maxBytes: 1,
    })
    .then(
      ({ status, headers }) => ({ at, status, error: refusalOf(status), pause: pauseOf(headers['retry-after'], at) }),
      (error: unknown) => ({ at, status: null, error: reasonOf(error) }),
    )
  await recordAttempt(deps, webhook, outcome.error)
  if (outcome.status === 410) await disable(deps, webhook, GONE)
  return outcome
}

async function disable(deps: Deps, webhook: Webhook, disabledBecause: string): Promise<void> {
  await mutateWith(deps, webhook, (fresh, tell) => {
    // An admin's change since the attempt began wins.
    if (!fresh || fresh.disabledBecause || versionOf(fresh) !== versionOf(webhook)) return undefined
    tell({
      type: 'webhook.disable',
      by: service({ id: ownerOf(fresh) }),
      subject: fresh.id,
      detail: { disabledBecause },
    })
    return withNextVersion({ ...fresh, disabledBecause })
  })
}
