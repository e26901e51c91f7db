import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { systemKey } from '../platform/layout.ts'
import { counterKey, windowOf } from '../tenants/quotas.ts'
import { DAY, HOUR } from '../time.ts'
import { addressId } from './address.ts'

/**
 * Each kind of mail has its own counts, so that a flood of questions keeps back no alert and no sign-in link.
 */
const RATES = {
  links: { address: 10, per: HOUR, tenantPerDay: 200, period: 'an hour' },
  invitations: { address: 10, per: HOUR, tenantPerDay: 200, period: 'an hour' },
  questions: { address: 5, per: DAY, tenantPerDay: 50, period: 'a day' },
  alerts: { address: Infinity, per: DAY, tenantPerDay: 2000, period: 'a day' },
}

export type MailKind = keyof typeof RATES

/** `ada+1@example.com` and `ada+2@example.com` reach one person. */
const mailboxOf = (address: string): string => address.replace(/\+[^@]*/, '')

/**
 * Counts one message, or refuses and counts nothing. An address has one count across tenants, except that mail which
 * opens some tenants is counted apart, so that another tenant cannot keep a person out of them.
 */
export async function chargeMail(
  deps: Deps,
  kind: MailKind,
  to: string,
  tenant: string | undefined,
  opens: string[] = [],
): Promise<void> {
  const { address, per, tenantPerDay, period } = RATES[kind]
  const [own, day] = [windowOf(deps, per), windowOf(deps, DAY)]
  const counters = [
    {
      key: address < Infinity && systemKey('mailRates', kind, addressId([mailboxOf(to), ...opens].join(' ')), own.name),
      ...own,
      limit: address,
      rule: `an address may be mailed ${address} ${kind} in ${period}`,
    },
    {
      key: tenant && counterKey(tenant, `mail ${kind}:${day.name}`),
      ...day,
      limit: tenantPerDay,
      rule: `a tenant may send ${tenantPerDay} mails with ${kind} in a day`,
    },
  ]
  // Both are read first, so that a mail which waits for one does not use up the other.
  for (const amount of [0, 1]) {
    for (const { key, limit, expiresAt, retryAfter, rule } of counters) {
      if (!key || (await deps.table.add(key, amount, { limit: limit - 1 + amount, expiresAt })) !== undefined) continue
      throw new MotherError(429, 'mail_rate', `${rule}; wait ${retryAfter} s`, { retryAfter })
    }
  }
}
