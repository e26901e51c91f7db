/** Speaks OpenID Connect to a tenant's provider. The library is loaded on first use, as few requests need it. */
import type { Configuration, CustomFetch } from 'openid-client'
import type { Deps } from '../../deps.ts'
import { MotherError, messageOf, quoted } from '../../errors.ts'
import { checkUrl } from '../../platform/outbound.ts'
import { SECOND } from '../../time.ts'
import type { NewProvider } from './schemas.ts'

/** What ties an answer of the provider to the browser that asked. */
export interface Checks {
  state: string
  nonce: string
  verifier: string
}

/** The provider chooses its endpoints, so each request passes the same guard as a webhook's. */
function guardedFetch({ http }: Deps): CustomFetch {
  return async (url, { method, headers, body }) => {
    const answer = await http.callOut(url, {
      method: method === 'POST' ? 'POST' : 'GET',
      headers,
      body: body?.toString(),
      // A sign-in makes up to four requests, within the API's 30 s.
      timeoutMs: 6 * SECOND,
      maxBytes: 256 * 1024,
    })
    const type = `${answer.headers['content-type']}`
    return new Response(answer.body || null, { status: answer.status, headers: { 'content-type': type } })
  }
}

/** The library wraps what went wrong, and gives the provider's own code for it as `error`. */
function reasonOf(error: unknown): string {
  const { error: code, cause } = error as { error?: unknown; cause?: unknown }
  if (typeof code === 'string') return `it answered ${quoted(code)}`
  if (cause instanceof Response) return `it answered ${cause.status}`
  return messageOf(cause instanceof Error ? cause : error)
}

export async function discover(deps: Deps, { issuer, clientId, clientSecret }: NewProvider): Promise<Configuration> {
  const url = checkUrl(deps.settings, issuer)
  const client = await import('openid-client')
  const authenticate: ReturnType<typeof client.ClientSecretBasic> = (server, ...rest) => {
    const inBody = server.token_endpoint_auth_methods_supported?.includes('client_secret_basic') === false
    return (inBody ? client.ClientSecretPost : client.ClientSecretBasic)(clientSecret)(server, ...rest)
  }
  const plainHttp = deps.settings.allowPrivateWebhooks ? [client.allowInsecureRequests] : []
  const options = {
    [client.customFetch]: guardedFetch(deps),
    execute: [client.enableNonRepudiationChecks, ...plainHttp],
  }
  const config = await client.discovery(url, clientId, undefined, authenticate, options).catch((error: unknown) => {
    const message = `cannot read the settings of ${issuer} (${reasonOf(error)}); check the issuer's URL, or try again`
    throw new MotherError(422, 'provider_unreachable', message)
  })
  // A browser is sent there.
  checkUrl(deps.settings, config.serverMetadata().authorization_endpoint ?? '')
  return config
}

export async function authorizationUrl(
  deps: Deps,
  provider: NewProvider,
  redirectUrl: string,
  { state, nonce, verifier }: Checks,
): Promise<string> {
  const client = await import('openid-client')
  return client.buildAuthorizationUrl(await discover(deps, provider), {
    redirect_uri: redirectUrl,
    scope: 'openid email',
    state,
    nonce,
    code_challenge: await client.calculatePKCECodeChallenge(verifier),
    code_challenge_method: 'S256',
  }).href
}

/** Exchanges the code in the URL that the provider sent the browser to, and gives who it says has signed in. */
export async function identify(
  deps: Deps,
  provider: NewProvider,
  answer: URL,
  { state, nonce, verifier }: Checks,
): Promise<{ subject: string; email: unknown; verified: boolean }> {
  const client = await import('openid-client')
  const config = await discover(deps, provider)
  try {
    const expected = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier }
    const tokens = await client.authorizationCodeGrant(config, answer, expected)
    const claims = tokens.claims()
    if (!claims) throw new Error('it sent no ID token')
    if (claims.sub.length > 255) throw new Error('its subject is over 255 characters')
    const about =
      'email_verified' in claims ? claims : await client.fetchUserInfo(config, tokens.access_token, claims.sub)
    return { subject: claims.sub, email: about.email, verified: about.email_verified === true }
  } catch (error) {
    const remedy = "try again, or have an admin check the provider's client id and secret"
    throw new MotherError(401, 'provider_refused', `the provider did not sign you in (${reasonOf(error)}); ${remedy}`)
  }
}
