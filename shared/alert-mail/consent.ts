/** The links by which an address agrees to alerts, or ends them. They need no login: holding one shows whose mail it is. */

import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { mutateWith } from '../occurrences/record.ts'
import { seal, unseal } from '../platform/seal.ts'
import { serviceUrl } from '../platform/service-url.ts'
import { queueTask } from '../platform/tasks.ts'
import { exists, getTenant, type Tenant } from '../tenants/tenant.ts'
import { DAY } from '../time.ts'
import type { Envelope } from './compose.ts'
import { type Recipient, recipientKey, woken } from './recipient.ts'

const PURPOSE = 'mail consent'
const LINK_HOLDS = 365 * DAY

export async function envelopeFor(deps: Deps, tenant: Tenant, to: string): Promise<Envelope> {
  const url = serviceUrl(deps)
  const code = await seal(deps, PURPOSE, [tenant.id, to], deps.now() + LINK_HOLDS)
  return {
    to,
    tenant: tenant.name,
    serviceUrl: url,
    confirmUrl: `${url}/mail/confirm?code=${code}`,
    unsubscribeUrl: `${url}/mail/unsubscribe?code=${code}`,
  }
}

/** Says whose link this is, and changes nothing. */
export async function openLink(deps: Deps, code: string): Promise<{ tenant: Tenant; recipient: Recipient }> {
  const [id, address] = (await unseal<[string, string]>(deps, PURPOSE, code)) ?? []
  const tenant = id ? await getTenant(deps, id) : undefined
  const recipient = exists(tenant) && address && (await deps.table.get(recipientKey(tenant.id, address)))
  if (tenant && recipient) return { tenant, recipient }
  const message = 'This link is incomplete, or no longer works. Copy the whole of it, from the newest mail.'
  throw new MotherError(404, 'link_invalid', message)
}

/** An address that confirms is told of its open alerts at once. Repeating an answer changes nothing. */
export async function answer(
  deps: Deps,
  tenant: Tenant,
  recipient: Recipient,
  status: 'confirmed' | 'unsubscribed',
): Promise<void> {
  const stored = await mutateWith(deps, recipient, (fresh, tell) => {
    if (!fresh || fresh.status === status) return undefined
    const by = { tenant, key: { name: `mail:${fresh.address}` } }
    tell({ type: status === 'confirmed' ? 'mail.confirm' : 'mail.unsubscribe', by, subject: fresh.address })
    const since = deps.now()
    return woken({ ...fresh, status, since, behindSince: status === 'confirmed' ? since : undefined }, since)
  })
  await queueTask(deps, stored)
}
