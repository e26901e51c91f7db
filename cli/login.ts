import { readFile } from 'node:fs/promises'
import { text } from 'node:stream/consumers'
import { ApiError } from '../functions/api/client.ts'
import { randomId, sha256 } from '../shared/hash.ts'
import { decodeText } from '../shared/salt/text.ts'
import type { JsonOption } from './command.ts'
import { connect, currentProfile, serviceUrl } from './connection.ts'
import { CliError, EXIT } from './errors.ts'
import { fetchPinnedCa } from './pinned-ca.ts'
import { note, print } from './print.ts'
import { type Profile, profileFor } from './profile.ts'
import { savedKeyOf } from './project-tenant.ts'
import { askUnseen } from './prompt.ts'
import { saveProfile, withTenant } from './save-profile.ts'

interface LoginOptions extends JsonOption {
  key?: string
  ca?: string
  caSha256?: string
  browser?: boolean
  oidc?: boolean
  tenant?: string
  audience?: string
  rule?: string
  aws?: boolean
  stack?: string
  region?: string
  profile?: string
}

export async function login(given: string | undefined, options: LoginOptions): Promise<void> {
  if (options.aws) return logInWith(await (await import('./aws/operator.ts')).operatorLogin(options), options)
  const url = given ? serviceUrl(given) : currentProfile().url
  const ca = await chooseCa(url, options)
  const key = options.oidc
    ? await exchangeIdToken({ url, ca }, options)
    : (options.key ?? ((await keyAtHand({ url, ca }, options)) || (await askForKey({ url, ca }, options))))
  await logInWith({ url, key, ca }, options)
}

/** A member's saved login ends by itself, and they are then asked again. */
async function keyAtHand(service: Profile, { browser, tenant }: LoginOptions): Promise<string | undefined> {
  if (browser) return undefined
  if (process.env.MOTHER_KEY) return process.env.MOTHER_KEY
  const key = savedKeyOf(profileFor(service.url), tenant)
  if (!key?.startsWith('mother_login_')) return key
  const client = connect({ ...service, key })
  try {
    await client.call('GET /v1/me')
  } catch (error) {
    // Any other error is met again, and reported, when the key is used.
    if (error instanceof ApiError && error.status === 401) return undefined
  }
  return key
}

async function chooseCa(url: string, { ca, caSha256 }: LoginOptions): Promise<string | undefined> {
  if (caSha256 !== undefined) return fetchPinnedCa(url, caSha256)
  return ca === undefined ? profileFor(url).ca : readCa(ca)
}

async function readCa(file: string): Promise<string> {
  const pem = decodeText(await readFile(file).catch(() => Buffer.alloc(0)))
  if (pem?.includes('-----BEGIN CERTIFICATE-----')) return pem
  throw new CliError(`${file} is not a readable certificate in PEM; correct --ca`, EXIT.usage)
}

async function exchangeIdToken(
  service: Profile,
  { tenant, rule, audience = service.url }: LoginOptions,
): Promise<string> {
  if (!tenant) throw new CliError('--oidc needs --tenant NAME', EXIT.usage)
  const token = process.env.MOTHER_ID_TOKEN || (await githubIdToken(audience))
  return (await connect(service).call('POST /v1/oidc/login', { body: { tenant, token, rule }, retry: true })).key
}

async function githubIdToken(audience: string): Promise<string> {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: endpoint, ACTIONS_ID_TOKEN_REQUEST_TOKEN: bearer } = process.env
  if (!endpoint || !bearer) {
    throw new CliError(
      'no ID token is at hand; on GitHub give the job `permissions: id-token: write`, on GitLab declare MOTHER_ID_TOKEN under `id_tokens`',
      EXIT.usage,
    )
  }
  const url = new URL(endpoint)
  url.searchParams.set('audience', audience)
  const response = await fetch(url, { headers: { authorization: `Bearer ${bearer}` } })
  if (!response.ok)
    throw new CliError(`GitHub answered ${response.status} to the request for an ID token; run the job again`)
  return ((await response.json()) as { value: string }).value
}

/** Tries the key, then saves it beside what the profile already holds for that URL. */
async function logInWith({ url, key = '', ca }: Profile, options: LoginOptions): Promise<void> {
  const saved = profileFor(url)
  const profile = { ...saved, ca: ca ?? saved.ca }
  const me = await connect({ ...profile, key: key.trim() })
    .call('GET /v1/me')
    .catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === 'operator_key')) throw error
    })
  if (options.tenant && me?.tenant !== options.tenant) {
    throw new CliError(
      `that is not a key of tenant ${options.tenant}; give one, or leave --tenant out`,
      EXIT.notAllowed,
    )
  }
  const next = { ...profile, [me ? 'key' : 'operatorKey']: key.trim() }
  saveProfile(me && !options.oidc ? withTenant(next, me.tenant, key.trim()) : next)
  if (process.env.MOTHER_KEY?.trim() && process.env.MOTHER_KEY.trim() !== key.trim()) {
    note('warning: MOTHER_KEY holds another key, which commands use until you unset it')
  }
  print(options, { url, ...(me ?? { operator: true }) }, () =>
    me
      ? `Logged in to tenant ${me.tenant} at ${url} as ${me.member?.address ?? me.key.name} (${me.role}).`
      : `Logged in to ${url} as its operator. Next: mother tenant create NAME`,
  )
}

/**
 * A member carries a code from the browser to here, which works over SSH too. Were the browser only to approve, a
 * stranger could send them the URL and be logged in by one click.
 */
async function askForKey(service: Profile, { tenant, browser }: LoginOptions): Promise<string> {
  if (tenant && !browser) note(`No key of tenant ${tenant} is saved for this service.`)
  const verifier = randomId(40)
  if (browser || process.stdin.isTTY) {
    const query = new URLSearchParams({ challenge: sha256(verifier), ...(tenant && { tenant }) })
    note(
      `If you are a member, open this in a browser and paste the code that it shows:\n\n  ${service.url}/console/terminal?${query}\n`,
    )
  }
  const key = process.stdin.isTTY ? await askUnseen('Code or API key: ') : await text(process.stdin)
  if (key.trim().startsWith('mother_link_')) {
    return (await connect(service).call('POST /v1/login-links/redeem', { body: { code: key.trim(), verifier } })).key
  }
  if (!key.trim()) throw new CliError('no key was given; set MOTHER_KEY, or send the key on standard input', EXIT.usage)
  return key
}
