import * as z from 'zod'
import { endLogin } from '../../../shared/access/authenticate.ts'
import { createLink, logInBrowser, redeemLink, requireApiKey } from '../../../shared/access/browser-logins.ts'
import { MotherError } from '../../../shared/errors.ts'
import { Empty, Sha256, Time } from '../../../shared/schemas.ts'
import { iso } from '../../../shared/time.ts'
import { bearer } from '../permissions.ts'
import { done, route } from '../route.ts'

const Login = z.object({ key: z.string().describe('Send it as an API key is sent'), expiresAt: Time })

const view = ({ login, endsAt }: { login: string; endsAt: number }) => ({ key: login, expiresAt: iso(endsAt) })

export const loginRoutes = {
  'POST /v1/logins': route(
    {
      permission: 'read',
      summary: 'Exchange an API key for a login that lasts 12 hours',
      response: Login,
      status: 201,
    },
    async ({ deps, caller, c }) => {
      requireApiKey(bearer(c))
      return view(await logInBrowser(deps, caller))
    },
  ),
  'DELETE /v1/logins/current': route(
    {
      permission: 'log-out',
      summary: 'End the login in hand; an API key stays as it is',
      description: "It works while the tenant is suspended. The login's text up to its last `_` is enough.",
      response: Empty,
    },
    ({ deps, c }) => done(endLogin(deps, bearer(c))),
  ),
  'POST /v1/login-links': route(
    {
      permission: 'read',
      summary: 'Make a link that opens the console as this API key or member, once, within 15 minutes',
      response: z.object({ url: z.string(), expiresAt: Time }),
      status: 201,
    },
    async ({ deps, caller, baseUrl, c }) => {
      if (!caller.session) requireApiKey(bearer(c))
      const { code, endsAt } = await createLink(deps, caller)
      // A browser sends no fragment, so the code reaches no access log, and a link preview does not spend it.
      return { url: `${baseUrl}/console/#${code}`, expiresAt: iso(endsAt) }
    },
  ),
  'POST /v1/login-codes': route(
    {
      permission: 'read',
      summary: "Make the code that a member pastes into `mother login`; it is redeemed as a link's is",
      body: z
        .strictObject({ challenge: Sha256.describe('The hash of the `verifier` that must come with the code') })
        .meta({ example: { challenge: '9f86d081'.repeat(8) } }),
      response: z.object({ code: z.string(), expiresAt: Time }),
      status: 201,
    },
    async ({ deps, caller, body }) => {
      if (!caller.session)
        throw new MotherError(403, 'not_a_member', 'this is for members; give `mother login` your API key')
      const { code, endsAt } = await createLink(deps, caller, body.challenge)
      return { code, expiresAt: iso(endsAt) }
    },
  ),
  'POST /v1/login-links/redeem': route(
    {
      permission: 'public',
      summary: "Exchange a link's code for a login",
      body: z
        .strictObject({
          code: z.string().max(200).describe("What follows the link's #"),
          verifier: z.string().max(200).optional(),
        })
        .meta({ example: { code: 'mother_link_…' } }),
      response: Login,
    },
    async ({ deps, body }) => view(await redeemLink(deps, body.code, body.verifier)),
  ),
}
