import { randomBytes } from 'node:crypto'
import { audit } from '../audit/audit.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { randomId } from '../hash.ts'
import type { Caller } from '../keys/scope.ts'
import type { Item, ItemKey } from '../platform/items.ts'
import { itemKey, partitionKey } from '../platform/layout.ts'
import { checkUrl } from '../platform/outbound.ts'
import { iso, SECOND } from '../time.ts'
import type { NewWebhook, WebhookChange, WebhookView } from './schemas.ts'

export interface Webhook extends Item, NewWebhook {
  id: string
  secret: string
  /** Signs too, for as long as a receiver needs to take up the new one. */
  former?: { secret: string; until: number }
  disabledBecause?: string | undefined
  createdAt: number
}

const MAX_WEBHOOKS = 20

export const webhookKey = (tenant: string, id: string): ItemKey => itemKey(tenant, 'webhooks', id)

const newSecret = (): string => `whsec_${randomBytes(32).toString('base64')}`

const unknown = (id: string): MotherError =>
  new MotherError(404, 'webhook_unknown', `there is no webhook ${id}; see \`mother webhook list\``)

export function webhookView({ id, url, events, format, disabledBecause, createdAt }: Webhook): WebhookView {
  const { origin, pathname, search } = new URL(url)
  return {
    id,
    url: pathname === '/' && !search ? origin : `${origin}/…`,
    events,
    format,
    enabled: disabledBecause === undefined,
    disabledBecause: disabledBecause ?? null,
    createdAt: iso(createdAt),
  }
}

export async function listWebhooks(deps: Deps, tenant: string): Promise<Webhook[]> {
  return (await deps.table.all<Webhook>(partitionKey(tenant, 'webhooks'))).sort((a, b) => a.createdAt - b.createdAt)
}

export async function getWebhook(deps: Deps, tenant: string, id: string): Promise<Webhook> {
  const webhook = await deps.table.get<Webhook>(webhookKey(tenant, id))
  if (!webhook) throw unknown(id)
  return webhook
}

export async function addWebhook(deps: Deps, caller: Caller, request: NewWebhook): Promise<Webhook> {
  const url = checkUrl(deps.settings, request.url).href
  if ((await listWebhooks(deps, caller.tenant.id)).length >= MAX_WEBHOOKS) {
    throw new MotherError(409, 'too_many_webhooks', `a tenant has up to ${MAX_WEBHOOKS} webhooks; delete one`)
  }
  const id = randomId()
  const key = webhookKey(caller.tenant.id, id)
  const webhook = await deps.table.put<Webhook>({
    ...key,
    ...request,
    url,
    id,
    secret: newSecret(),
    createdAt: deps.now(),
  })
  await audit(deps, caller, 'webhook.add', id, { ...request, url: webhookView(webhook).url })
  return webhook
}

async function edit(deps: Deps, caller: Caller, id: string, change: (before: Webhook) => Webhook): Promise<Webhook> {
  const webhook = await deps.table.mutate<Webhook>(
    webhookKey(caller.tenant.id, id),
    (before) => before && change(before),
  )
  if (!webhook) throw unknown(id)
  return webhook
}

export async function changeWebhook(deps: Deps, caller: Caller, id: string, change: WebhookChange): Promise<Webhook> {
  const { enabled, ...fields } = change
  const state = enabled === undefined ? {} : { disabledBecause: enabled ? undefined : `disabled by ${caller.key.name}` }
  const webhook = await edit(deps, caller, id, (before) => ({ ...before, ...fields, ...state }))
  await audit(deps, caller, 'webhook.set', id, change)
  return webhook
}

export async function rotateSecret(deps: Deps, caller: Caller, id: string, overlap: number): Promise<Webhook> {
  const [secret, until] = [newSecret(), deps.now() + overlap * SECOND]
  const webhook = await edit(deps, caller, id, (before) => ({
    ...before,
    secret,
    former: { secret: before.secret, until },
  }))
  await audit(deps, caller, 'webhook.rotate', id, { overlap })
  return webhook
}

export async function deleteWebhook(deps: Deps, caller: Caller, id: string): Promise<void> {
  const webhook = await getWebhook(deps, caller.tenant.id, id)
  await deps.table.delete(webhook)
  await audit(deps, caller, 'webhook.delete', id, { url: webhookView(webhook).url })
}
