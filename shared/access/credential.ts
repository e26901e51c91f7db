import { randomId, sameSecret, sha256 } from '../hash.ts'

type CredentialKind = 'key' | 'token' | 'login' | 'link' | 'invite' | 'attempt'

interface Credential {
  kind: CredentialKind
  tenant: string
  id: string
  hash: string
}

const FORMAT = /^mother_(key|token|login|link|invite|attempt)_([a-z2-7]{12})([a-z2-7]{12})_[a-z2-7]{40}$/

/** The text names its own item, so it is found by key; only its hash is stored. 200 random bits need no slow hash. */
export function mint(
  kind: CredentialKind,
  tenant: string,
  { id, secret } = { id: randomId(), secret: randomId(40) },
): Credential & { text: string } {
  const text = `mother_${kind}_${tenant}${id}_${secret}`
  return { kind, tenant, id, hash: sha256(text), text }
}

export function parseCredential(text: string): Credential | undefined {
  const clean = text.trim()
  const [, kind, tenant, id] = FORMAT.exec(clean) ?? []
  return kind && tenant && id ? { kind: kind as CredentialKind, tenant, id, hash: sha256(clean) } : undefined
}

/**
 * A login's name is its text up to the secret, and is shown nowhere. It is enough to end the login and good for nothing
 * else, so a browser that logs out while offline can keep it until the service answers.
 */
export function parseLoginName(text: string): Pick<Credential, 'tenant' | 'id'> | undefined {
  const [, tenant, id] = /^mother_login_([a-z2-7]{12})([a-z2-7]{12})(_[a-z2-7]{40})?$/.exec(text) ?? []
  return tenant && id ? { tenant, id } : undefined
}

export function proves<T extends { hash: string }>(credential: Credential, item: T | undefined): item is T {
  return item !== undefined && sameSecret(item.hash, credential.hash)
}
