import * as z from 'zod'
import { createApiKey, listApiKeys } from '../../../shared/access/api-keys.ts'
import { getMember } from '../../../shared/access/members/member.ts'
import {
  ApiKeyView,
  CreatedApiKey,
  MadeView,
  NewApiKey,
  Revoked,
  RevokeQuery,
  Scope,
} from '../../../shared/access/schemas.ts'
import { shortName } from '../../../shared/access/scope.ts'
import { AuditEntry, AuditQuery, readAudit } from '../../../shared/audit/audit.ts'
import { Id, Name, pageOf, Time } from '../../../shared/schemas.ts'
import { quotasOf } from '../../../shared/tenants/quotas.ts'
import { Quotas } from '../../../shared/tenants/schemas.ts'
import { iso } from '../../../shared/time.ts'
import { listMadeBy } from '../../../shared/workflows/revocation/made-by.ts'
import { revoke } from '../../../shared/workflows/revocation/revoke.ts'
import { RetryHeaders, retryOf } from '../retry.ts'
import { route } from '../route.ts'

const Me = z.object({
  tenant: Name,
  key: z.object({ id: Id, name: Name.describe("A member's is made from their address") }),
  member: z.object({ address: z.string(), alerts: z.boolean(), loginEndsAt: Time }).optional(),
  ...Scope.shape,
  expiresAt: Time.nullable(),
  quotas: Quotas,
})

export const accessRoutes = {
  'GET /v1/me': route(
    { permission: 'read', summary: 'Show the tenant and scope of the key in hand', response: Me },
    async ({ deps, caller: { tenant, key, scope, endsAt, session } }) => ({
      tenant: tenant.name,
      key: { id: key.id, name: key.kind === 'members' ? shortName(key) : key.name },
      member: session && {
        address: key.name,
        alerts: (await getMember(deps, tenant.id, key.name))?.alerts ?? false,
        loginEndsAt: iso(session.endsAt),
      },
      ...scope,
      expiresAt: iso(endsAt),
      quotas: quotasOf(tenant),
    }),
  ),
  'POST /v1/apikeys': route(
    {
      permission: 'admin',
      summary: 'Create an API key, shown once',
      headers: RetryHeaders,
      body: NewApiKey,
      response: CreatedApiKey,
      status: 201,
    },
    ({ deps, caller, body, ...input }) => createApiKey(deps, caller, body, retryOf(input)),
  ),
  'GET /v1/apikeys': route(
    {
      permission: 'admin',
      summary: 'List the API keys that are no broader than this one, newest first',
      response: pageOf(ApiKeyView),
    },
    async ({ deps, caller }) => ({ items: await listApiKeys(deps, caller) }),
  ),
  'GET /v1/apikeys/{id}/made': route(
    {
      permission: 'admin',
      summary:
        'List the keys, tokens, OIDC rules, webhooks and members that a key made, directly or not, and that still work',
      description: 'The key in hand, and what it made, count only for its own id.',
      params: z.object({ id: Id }),
      response: pageOf(MadeView),
    },
    async ({ deps, caller, params }) => ({ items: await listMadeBy(deps, caller, params.id) }),
  ),
  'DELETE /v1/apikeys/{id}': route(
    {
      permission: 'admin',
      summary: 'Revoke an API key and its logins, and on request all that it made',
      params: z.object({ id: Id }),
      query: RevokeQuery,
      response: Revoked,
    },
    ({ deps, caller, params, query }) => revoke(deps, caller, { kind: 'apikey', id: params.id }, query),
  ),
  'GET /v1/audit': route(
    {
      permission: 'owner',
      summary: 'Read the audit log, newest first',
      query: AuditQuery,
      response: pageOf(AuditEntry),
    },
    ({ deps, caller, query }) => readAudit(deps, caller.tenant.id, query),
  ),
}
