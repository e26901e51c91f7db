import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Mail, MailMessage, MailOutcome } from '../platform/ports.ts'
import { chargeMail } from './rates.ts'
import { type Suppression, suppress, suppressionKey } from './suppression.ts'

export function requireMail({ mail }: Deps): Mail {
  if (mail) return mail
  const remedy = 'its operator can give --mail-from to `mother deploy`, or --smtp and --mail-from to `mother up`'
  throw new MotherError(409, 'mail_off', `this Mother sends no mail; ${remedy}`)
}

export function suppressed(address: string, reason: Suppression['reason']): MotherError {
  const cause = reason === 'bounced' ? 'has bounced' : 'was reported as spam'
  const remedy = `check the address, or ask the operator to run \`mother mail unblock ${address}\``
  return new MotherError(409, 'mail_suppressed', `mail to ${address} ${cause}; ${remedy}`)
}

/** Hands a message over, and suppresses its address if it bounces. The caller has checked the suppressions and the rate. */
export async function handOver(deps: Deps, message: MailMessage): Promise<MailOutcome> {
  const outcome = await requireMail(deps).send(message)
  if (outcome.status === 'bounced') await suppress(deps, message.to, 'bounced')
  if (outcome.status === 'failed') deps.log.warn('a mail was not sent', { error: outcome.error })
  return outcome
}

/**
 * Sends within the request and stores nothing of the message, so it may hold a one-use link. With `tenant`, it counts
 * towards that tenant's rate as well as the address's. `opens` names the tenants that its link opens.
 *
 * @example await mailNow(deps, { tenant: tenant.id, to: 'ada@example.com', subject: 'Your invitation', text })
 */
export async function mailNow(
  deps: Deps,
  { tenant, opens = tenant ? [tenant] : [], ...message }: MailMessage & { tenant?: string; opens?: string[] },
): Promise<void> {
  requireMail(deps)
  const suppression = await deps.table.get(suppressionKey(message.to))
  if (suppression) throw suppressed(message.to, suppression.reason)
  await chargeMail(deps, tenant ? 'invitations' : 'links', message.to, tenant, opens)
  const outcome = await handOver(deps, message)
  if (outcome.status === 'bounced') throw suppressed(message.to, 'bounced')
  if (outcome.status === 'failed') {
    throw new MotherError(
      503,
      'mail_failed',
      `the mail was not sent: ${outcome.error}; try again, or run \`mother doctor\``,
    )
  }
}
