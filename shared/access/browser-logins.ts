import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sameSecret, sha256 } from '../hash.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { limitKey } from '../tenants/rates.ts'
import { exists, requireActive, tenantKey } from '../tenants/tenant.ts'
import { HOUR, MINUTE } from '../time.ts'
import { currentCaller, type Login, memberCaller, startLogin } from './authenticate.ts'
import { mint, parseCredential, proves } from './credential.ts'
import type { Caller } from './scope.ts'

const LOGIN_LASTS = 12 * HOUR
const LINK_LASTS = 15 * MINUTE

export interface Link extends Item, Pick<Login, 'key' | 'session' | 'subject'> {
  hash: string
  /** For the code that `mother login` asks for: the hash of a secret that only that command has. */
  challenge?: string | undefined
}

const linkKey = (tenant: string, id: string): Key<Link> => itemKey(tenant, 'loginLinks', id, 'link')

const spent = (): MotherError =>
  new MotherError(401, 'link_invalid', 'this link was used or has expired; `mother console` prints another')

/** Only an API key may start a login, as a login could otherwise renew itself for ever. */
export function requireApiKey(credential: string): void {
  if (parseCredential(credential)?.kind === 'key') return
  throw new MotherError(403, 'not_an_api_key', 'a login cannot make another; use an API key')
}

/** Starts the login that a browser keeps in place of the key. */
export function logInBrowser(deps: Deps, caller: Caller, link?: Link): Promise<{ login: string; endsAt: number }> {
  const about = {
    by: caller,
    subject: caller.key.name,
    detail: { by: link?.challenge ? 'terminal' : link ? 'link' : 'key' },
  }
  // A member's further logins end with their session, so none renews it.
  return startLogin(deps, caller, caller.session ? Infinity : LOGIN_LASTS, {
    standsForKey: true,
    occurrence: { type: caller.session ? 'member.login' : 'apikey.login', ...about },
    spends: link && { item: link, refusal: spent() },
  })
}

export async function createLink(
  deps: Deps,
  caller: Caller,
  challenge?: string,
): Promise<{ code: string; endsAt: number }> {
  await limitKey(deps, caller, 'logins')
  const { tenant, key, session, subject } = caller
  const { id, hash, text } = mint('link', tenant.id)
  const expiresAt = deps.now() + LINK_LASTS
  await deps.table.put<Link>({ ...linkKey(tenant.id, id), hash, key, session, subject, challenge, expiresAt })
  return { code: text, endsAt: expiresAt }
}

export async function redeemLink(deps: Deps, code: string, verifier = ''): Promise<{ login: string; endsAt: number }> {
  const credential = parseCredential(code)
  if (credential?.kind !== 'link') throw spent()
  const [tenant, link] = await deps.table.getMany([
    tenantKey(credential.tenant),
    linkKey(credential.tenant, credential.id),
  ])
  if (!exists(tenant) || !proves(credential, link)) throw spent()
  requireActive(tenant)
  if (link.challenge && !sameSecret(link.challenge, sha256(verifier))) {
    throw new MotherError(
      401,
      'link_invalid',
      'this code is for another run of `mother login`; open the URL that this one prints',
    )
  }
  const caller = await (link.session ? memberCaller(deps, tenant, link) : currentCaller(deps, tenant, link.key))
  if (!caller) throw spent()
  return logInBrowser(deps, caller, link)
}
