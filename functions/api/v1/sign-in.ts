import * as z from 'zod'
import { openInvitation, redeemInvitation } from '../../../shared/access/members/invitations.ts'
import {
  askForLink,
  isMailedLink,
  openMailedLink,
  redeemMailedLink,
} from '../../../shared/access/members/mailed-links.ts'
import { beginSignIn, finishSignIn } from '../../../shared/access/members/provider-sign-in.ts'
import { MemberLogin } from '../../../shared/access/members/schemas.ts'
import { Address } from '../../../shared/mail/address.ts'
import { Empty, Name } from '../../../shared/schemas.ts'
import { type ApiContext, done, route } from '../route.ts'

const Code = z
  .strictObject({ code: z.string().trim().max(200).describe("What follows the link's #") })
  .meta({ example: { code: 'mother_invite_…' } })

const sourceOf = (c: ApiContext): string => c.env?.sourceIp ?? 'unknown'

export const signInRoutes = {
  'GET /v1/sign-in': route(
    {
      permission: 'public',
      summary: 'Say whether this Mother can mail a link',
      response: z.object({ mail: z.boolean() }),
    },
    async ({ deps }) => ({ mail: deps.mail !== undefined }),
  ),
  'POST /v1/sign-in/mail': route(
    {
      permission: 'public',
      summary: 'Ask for a link by mail; the answer is the same for any address',
      body: z.strictObject({ address: Address }).meta({ example: { address: 'ada@example.com' } }),
      response: Empty,
      status: 202,
    },
    ({ deps, body, c }) => done(askForLink(deps, body.address, sourceOf(c))),
  ),
  'POST /v1/sign-in/preview': route(
    {
      permission: 'public',
      summary: "Say whom a member's link signs in, without spending it",
      body: Code,
      response: z.object({ address: z.string(), tenant: Name.nullable().describe('Null if it opens all of theirs') }),
    },
    async ({ deps, body: { code } }) => {
      if (isMailedLink(code)) return { address: (await openMailedLink(deps, code)).address, tenant: null }
      const { member, tenant } = await openInvitation(deps, code)
      return { address: member.name, tenant: tenant.name }
    },
  ),
  'POST /v1/sign-in/redeem': route(
    {
      permission: 'public',
      summary: "Exchange a member's link for a login to each tenant that it opens",
      body: Code,
      response: z.object({ logins: z.array(MemberLogin) }),
    },
    async ({ deps, body: { code } }) => ({
      logins: isMailedLink(code) ? await redeemMailedLink(deps, code) : [await redeemInvitation(deps, code)],
    }),
  ),
  'POST /v1/sign-in/provider': route(
    {
      permission: 'public',
      summary: "Begin to sign in through a tenant's provider",
      body: z.strictObject({ tenant: Name }).meta({ example: { tenant: 'acme' } }),
      response: z.object({
        url: z.string().describe('Where to send the browser'),
        attempt: z.string().describe('A secret to keep until it is back'),
      }),
    },
    ({ deps, body, c }) => beginSignIn(deps, body.tenant, sourceOf(c)),
  ),
  'POST /v1/sign-in/provider/finish': route(
    {
      permission: 'public',
      summary: "Exchange the provider's answer for a login",
      body: z
        .strictObject({
          attempt: z.string().max(200),
          url: z.url().max(8000).describe('Where the provider sent the browser'),
        })
        .meta({ example: { attempt: 'mother_attempt_…', url: 'https://mother.example.com/console/signed-in/acme' } }),
      response: MemberLogin,
    },
    ({ deps, body }) => finishSignIn(deps, body),
  ),
}
