import * as z from 'zod'
import { inviteMember, linkMember } from '../../../shared/access/members/invitations.ts'
import { membersWithin } from '../../../shared/access/members/member.ts'
import { deleteProvider, setProvider, showProvider } from '../../../shared/access/members/provider.ts'
import {
  LinkedMember,
  MemberChange,
  MemberView,
  NewMember,
  NewMemberLink,
  NewProvider,
  OwnChange,
  ProviderView,
  Removal,
  RemovalQuery,
} from '../../../shared/access/members/schemas.ts'
import { Empty, Id, pageOf } from '../../../shared/schemas.ts'
import { changeMember, changeOwnMail } from '../../../shared/workflows/revocation/change-member.ts'
import { previewRemoval, removeMember } from '../../../shared/workflows/revocation/remove-member.ts'
import { RetryHeaders, retryOf } from '../retry.ts'
import { done, route } from '../route.ts'

const params = z.object({ id: Id })

export const memberRoutes = {
  'POST /v1/members': route(
    {
      permission: 'admin',
      summary: 'Invite a member, by mail or by a link to pass on',
      description: 'A repeat gets the same member and a new link, which replaces the first.',
      headers: RetryHeaders,
      body: NewMember,
      response: LinkedMember,
      status: 201,
    },
    ({ deps, caller, body, ...input }) => inviteMember(deps, caller, body, retryOf(input)),
  ),
  'GET /v1/members': route(
    { permission: 'admin', summary: 'List the members who are no broader than you', response: pageOf(MemberView) },
    async ({ deps, caller }) => ({ items: await membersWithin(deps, caller) }),
  ),
  'PATCH /v1/members/{id}': route(
    { permission: 'admin', summary: 'Change a member', params, body: MemberChange, response: MemberView },
    ({ deps, caller, params, body }) => changeMember(deps, caller, params.id, body),
  ),
  'PATCH /v1/me': route(
    { permission: 'read', summary: 'Choose whether alerts are mailed to you', body: OwnChange, response: MemberView },
    ({ deps, caller, body }) => changeOwnMail(deps, caller, body.alerts),
  ),
  'POST /v1/members/{id}/link': route(
    {
      permission: 'admin',
      summary: 'Make a member a new link to sign in with, which replaces the last',
      params,
      body: NewMemberLink,
      response: LinkedMember,
      status: 201,
    },
    ({ deps, caller, params, body }) => linkMember(deps, caller, params.id, body.mail),
  ),
  'GET /v1/members/{id}/removal': route(
    {
      permission: 'admin',
      summary: 'Show what removing a member would do',
      params,
      query: RemovalQuery,
      response: Removal,
    },
    ({ deps, caller, params, query }) => previewRemoval(deps, caller, params.id, query.made === 'revoke'),
  ),
  'DELETE /v1/members/{id}': route(
    {
      permission: 'admin',
      summary: 'Remove a member, revoke what they made, and take over what ran as them',
      params,
      query: RemovalQuery,
      response: Removal,
    },
    ({ deps, caller, params, query }) => removeMember(deps, caller, params.id, query.made === 'revoke'),
  ),
  'GET /v1/provider': route(
    {
      permission: 'owner',
      summary: 'Show the OpenID Connect provider that members sign in with',
      response: ProviderView,
    },
    ({ deps, caller }) => showProvider(deps, caller),
  ),
  'PUT /v1/provider': route(
    {
      permission: 'owner',
      summary: 'Set the provider; its client secret is never shown again',
      body: NewProvider,
      response: ProviderView,
    },
    ({ deps, caller, body }) => setProvider(deps, caller, body),
  ),
  'DELETE /v1/provider': route(
    { permission: 'owner', summary: 'Delete the provider, and end the logins that it gave', response: Empty },
    ({ deps, caller }) => done(deleteProvider(deps, caller)),
  ),
}
