import type { Deps } from '../deps.ts'
import { limitRate } from '../tenants/rates.ts'
import { MINUTE } from '../time.ts'

/** Each check logs in to the operator's mail server, or calls SES. */
const RATE = { limit: 10, per: MINUTE, code: 'rate', rule: 'a tenant may check mail 10 times a minute' }

export async function checkMail(deps: Deps, tenant: string): Promise<{ on: boolean; problems: string[] }> {
  if (!deps.mail) return { on: false, problems: [] }
  await limitRate(deps, tenant, 'mail-checks', RATE)
  return { on: true, problems: await deps.mail.problems() }
}
