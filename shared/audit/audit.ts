import * as z from 'zod'
import type { Deps } from '../deps.ts'
import type { Actor } from '../occurrences/actor.ts'
import type { Item } from '../platform/items.ts'
import { itemKey, shardsOf } from '../platform/layout.ts'
import type { Page } from '../platform/table.ts'
import { PageQuery, Time } from '../schemas.ts'
import { DAY, iso, sortable } from '../time.ts'

export const AuditEntry = z
  .object({
    time: Time,
    actor: z.string(),
    actorId: z.string().optional(),
    login: z.string().optional().describe('The subject of an OIDC login, or how a member signed in'),
    action: z.string().meta({ example: 'token.create' }),
    subject: z.string(),
    detail: z.record(z.string(), z.unknown()),
  })
  .meta({ id: 'AuditEntry' })
export type AuditEntry = z.infer<typeof AuditEntry>

export const AuditQuery = PageQuery.extend({
  action: z.string().max(100).optional().describe('The start of an action or of its verb, such as `token` or `revoke`'),
  actor: z.string().max(300).optional().describe("A key's whole name, a member's address, or the id of either"),
  search: z.string().max(300).optional().describe("Words that must all be in the entry, such as a minion's id"),
})

export interface StoredEntry extends Item {
  entry: AuditEntry
}

const KEPT = 400 * DAY
const MAX_DETAIL = 8000

export function auditItem(
  { tenant, key, subject: login }: Actor,
  action: string,
  subject: string,
  detail: Record<string, unknown>,
  once: { at: number; id: string },
): StoredEntry {
  const text = JSON.stringify(detail)
  const entry: AuditEntry = {
    time: iso(once.at),
    actor: key.name,
    actorId: key.id,
    login,
    action,
    subject: subject.slice(0, 1000),
    detail: text.length > MAX_DETAIL ? { cut: text.slice(0, MAX_DETAIL) } : detail,
  }
  return { ...itemKey(tenant.id, 'audit', sortable(once.at), once.id), entry, expiresAt: once.at + KEPT }
}

/**
 * Gives a page of the audit log, newest first.
 *
 * @example await readAudit(deps, tenant.id, { action: 'token', limit: 100 })
 */
export async function readAudit(
  deps: Deps,
  tenant: string,
  query: z.infer<typeof AuditQuery>,
): Promise<Page<AuditEntry>> {
  const { after, limit } = query
  const page = await deps.table.page(shardsOf(tenant, 'audit'), { after, limit, descending: true })
  const entries = page.items.map(({ entry }) => entry)
  return { items: entries.filter((entry) => matches(entry, query)), next: page.next }
}

/** Disregards case and stray spaces. */
function matches(entry: AuditEntry, query: z.infer<typeof AuditQuery>): boolean {
  const tidy = (text = ''): string => text.trim().toLowerCase()
  const { actor, actorId, login, action, subject, detail } = entry
  const text = tidy([actor, actorId, login, action, subject, JSON.stringify(Object.values(detail))].join(' '))
  return (
    `.${action}`.includes(`.${tidy(query.action)}`) &&
    ['', tidy(actor), actorId].includes(tidy(query.actor)) &&
    tidy(query.search)
      .split(/\s+/)
      .every((word) => text.includes(word))
  )
}

/** Who made the item with this id, if the log still has the entry, which was written just after `createdAt`. */
export async function actorOf(
  deps: Deps,
  tenant: string,
  action: string,
  { id, createdAt }: { id: string; createdAt: number },
): Promise<Actor['key'] | undefined> {
  const range = { after: sortable(createdAt), limit: 50 }
  const { items } = await deps.table.page(shardsOf(tenant, 'audit'), range)
  const made = items.find(({ entry }) => entry.action === action && [entry.subject, entry.detail.id].includes(id))
  return made && { name: made.entry.actor, id: made.entry.actorId }
}
