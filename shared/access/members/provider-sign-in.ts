/** Signs a member in through their tenant's provider. Its word counts in that tenant alone. */
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { hmac } from '../../hash.ts'
import { Address } from '../../mail/address.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import type { Item, Key } from '../../platform/items.ts'
import { itemKey } from '../../platform/layout.ts'
import { exists, findTenant, requireActive, tenantKey } from '../../tenants/tenant.ts'
import { HOUR, MINUTE } from '../../time.ts'
import { hasEnded } from '../authenticate.ts'
import { mint, parseCredential, proves } from '../credential.ts'
import { getMember, providerKey } from './member.ts'
import { authorizationUrl, type Checks, identify } from './openid.ts'
import { redirectUrl } from './provider.ts'
import type { MemberLogin } from './schemas.ts'
import { limitSignIns, signIn } from './sign-in.ts'

/** A browser's visit to the provider. The browser keeps the secret, from which the checks are derived. */
export interface Attempt extends Item {
  hash: string
  provider: string
}

const ATTEMPT_LASTS = 15 * MINUTE
/** It is short, so that an account that the provider closes soon ends here too. */
const SESSION_LASTS = 12 * HOUR
const PER_SOURCE_AND_MINUTE = 30

const attemptKey = (tenant: string, id: string): Key<Attempt> => itemKey(tenant, 'signInAttempts', id, 'attempt')

const checksOf = (attempt: string): Checks => ({
  state: hmac(attempt, 'state'),
  nonce: hmac(attempt, 'nonce'),
  verifier: hmac(attempt, 'verifier'),
})

const refused = (why: string): MotherError => new MotherError(401, 'provider_refused', why)

export async function beginSignIn(deps: Deps, name: string, source: string): Promise<{ url: string; attempt: string }> {
  await limitSignIns(deps, `provider from ${source}`, PER_SOURCE_AND_MINUTE, MINUTE)
  const tenant = await findTenant(deps, name)
  const provider = exists(tenant) && (await deps.table.get(providerKey(tenant.id)))
  if (!tenant || !provider) {
    throw new MotherError(404, 'no_provider', `no tenant ${name} has a provider; check the name, or use a link`)
  }
  requireActive(tenant)
  const { id, hash, text } = mint('attempt', tenant.id)
  const url = await authorizationUrl(deps, provider, redirectUrl(deps, tenant), checksOf(text))
  const expiresAt = deps.now() + ATTEMPT_LASTS
  await deps.table.put<Attempt>({ ...attemptKey(tenant.id, id), hash, provider: provider.id, expiresAt })
  return { url, attempt: text }
}

export async function finishSignIn(deps: Deps, request: { attempt: string; url: string }): Promise<MemberLogin> {
  const stale = refused('this sign-in was begun elsewhere, or has expired; start again from the login page')
  const credential = parseCredential(request.attempt)
  if (credential?.kind !== 'attempt') throw stale
  const [tenant, provider, attempt] = await deps.table.getMany([
    tenantKey(credential.tenant),
    providerKey(credential.tenant),
    attemptKey(credential.tenant, credential.id),
  ])
  if (!exists(tenant) || !proves(credential, attempt) || provider?.id !== attempt.provider) throw stale
  requireActive(tenant)
  const answer = new URL(request.url)
  if (answer.origin + answer.pathname !== redirectUrl(deps, tenant) || !(await deps.table.remove(attempt))) throw stale

  const { subject, email, verified } = await identify(deps, provider, answer, checksOf(request.attempt))
  const address = Address.safeParse(email).data
  if (!address || !verified)
    throw refused('the provider gave no verified address for you; verify it there, or use a link')
  return despiteContention(async () => {
    const member = await getMember(deps, tenant.id, address)
    if (!member || hasEnded(deps, member)) {
      throw refused(`${address} is not a member of ${tenant.name}; ask one of its admins to invite you`)
    }
    // A provider may give an address to somebody else, but never a subject.
    const known = member.account?.provider === provider.id ? member.account.subject : undefined
    if (known !== undefined && known !== subject) {
      const remedy = `if it is yours, ask an admin to run \`mother member set ${address} --reset\``
      throw refused(`${address} has signed in with another account of this provider; ${remedy}`)
    }
    const session = { how: `${provider.issuer} ${subject}`, lasts: SESSION_LASTS, provider: provider.id }
    return (await signIn(deps, tenant, { ...member, account: { provider: provider.id, subject } }, session)) ?? AGAIN
  })
}
