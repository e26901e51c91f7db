/** A real OpenID Connect provider on loopback. Whoever `signedIn` names is logged in there, and consents. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import { exportJWK, generateKeyPair } from 'jose'
import Provider from 'oidc-provider'

export const CLIENT = { clientId: 'mother', clientSecret: 'the-client-secret' }

export async function startProvider(mother, tenants: string[]) {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const issuer = `http://127.0.0.1:${server.address().port}`
  const { privateKey } = await generateKeyPair('RS256', { extractable: true })
  const own = { issuer, signedIn: {}, stop: () => void server.close().closeAllConnections() }
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT.clientId,
        client_secret: CLIENT.clientSecret,
        redirect_uris: tenants.map((name) => `${mother.url}/console/signed-in/${name}`),
      },
    ],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ['for tests'] },
    claims: { email: ['email', 'email_verified'] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, accountId) => ({ accountId, claims: () => own.signedIn }),
  })
  const handle = provider.callback()
  server.on('request', async (request, response) => {
    if (!request.url.startsWith('/interaction/')) return handle(request, response)
    const accountId = own.signedIn.sub
    const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId })
    grant.addOIDCScope('openid email')
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    })
  })

  /** Follows redirects as a fresh browser would, and gives the URL of Mother's that it is sent back to. */
  async function visit(url: string, account): Promise<string> {
    own.signedIn = account
    const cookies = new Map()
    while (url.startsWith(`${issuer}/`)) {
      const response = await fetch(url, { redirect: 'manual', headers: { cookie: [...cookies.values()].join('; ') } })
      for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0])
      if (!response.headers.has('location')) throw new Error(await response.text())
      url = new URL(response.headers.get('location'), issuer).href
    }
    return url
  }
  return Object.assign(own, { visit })
}
