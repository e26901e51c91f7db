import { useSyncExternalStore } from 'react'
import { ApiError, type Client, createClient } from '../../functions/api/client.ts'
import { dropHeld, heldLogins } from './held.ts'
import { endLogins, givesUp, giveUpLogins, isGivenUp, noteLogin } from './logins.ts'

/**
 * Each tab keeps its own credential, so nothing that happens in another can change its tenant. It is empty once the
 * tab has logged out. The operator key has no login to stand for it, so it is kept here alone and dies with its tab.
 */
const OWN = 'mother.tab'
/** The login of the tab that was last in use, which a new tab starts with. */
const LATEST = 'mother.login'

const RETRY_MS = 15_000
const NOT_YET_ENDED =
  'This browser has dropped your login, but Mother could not be reached to end it. That is tried again while this page is open, and whenever you come back.'

export interface Session {
  key: string | undefined
  operator: boolean
  /** Whether the key was typed into this page, whose address may be left over from another key. */
  typed?: boolean
  /** Why there is no key, or why a link did not change it. */
  notice?: string | undefined
  /** The code of a member's link, which waits for their word. */
  link?: string
}

const listeners = new Set<() => void>()
let session: Session

function hold(key: string | undefined, more: Pick<Session, 'typed' | 'notice' | 'link'> = {}): void {
  session = { key, operator: key !== undefined && !key.startsWith('mother_login_'), ...more }
  if (key) sessionStorage.setItem(OWN, key)
  for (const listener of listeners) listener()
}

function offerToNewTabs(): void {
  if (session.key && !session.operator) localStorage.setItem(LATEST, session.key)
}

/** Takes up this tab's credential, and follows the link that it was opened with. */
export async function startSession(): Promise<void> {
  // A link in a mail names its tenant, as a member may hold several.
  const named = heldLogins().find(({ tenant }) => tenant === new URLSearchParams(location.search).get('tenant'))
  const key = (named?.key ?? sessionStorage.getItem(OWN) ?? localStorage.getItem(LATEST)) || undefined
  hold(key && !isGivenUp(key) ? key : undefined)
  addEventListener('storage', (event) => {
    if (session.key && givesUp(event, session.key)) forget(session.key, 'You logged out in another tab.')
  })
  // A link that is opened in a new tab must show the tenant of the tab that it was clicked in.
  for (const event of ['focus', 'pointerdown', 'keydown']) addEventListener(event, offerToNewTabs)
  // A link pasted into a tab that is already here changes only the fragment.
  addEventListener('hashchange', followLink)
  addEventListener('online', finishLogOut)
  setInterval(finishLogOut, RETRY_MS)
  void finishLogOut()
  await followLink()
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

export const useSession = (): Session => useSyncExternalStore(subscribe, () => session)

export const clientFor = (key?: string): Client => createClient({ url: location.origin, key, patienceMs: 4000 })

function keep(login: string, typed: boolean): void {
  noteLogin(login)
  hold(login, { typed })
  offerToNewTabs()
}

/** Goes on with a member's login, at `path` if one is given. */
export function enter(login: string, path?: string): void {
  if (path) history.replaceState(null, '', `/console${path}`)
  // With the login in use nothing would be drawn again, so the router is told.
  if (path) dispatchEvent(new PopStateEvent('popstate'))
  keep(login, false)
}

/** The API key itself is never stored. */
export async function logIn(typed: string): Promise<void> {
  const key = typed.trim()
  if (!/^[!-~]+$/.test(key)) throw new Error('The key holds spaces or other stray characters. Copy it again.')
  try {
    keep((await clientFor(key).call('POST /v1/logins')).key, true)
  } catch (error) {
    const code = error instanceof ApiError && error.code
    if (code === 'not_an_api_key') return keep(key, true)
    if (code === 'key_invalid') throw new Error('This key is wrong, or was revoked. Copy it again, whole.')
    if (code !== 'operator_key') throw error
    hold(key, { typed: true })
  }
}

/** Drops a credential, unless another has taken its place since. */
export function forget(key: string | undefined, notice?: string): void {
  if (key !== session.key) return
  sessionStorage.setItem(OWN, '')
  dropHeld((held) => held === key || isGivenUp(held))
  const latest = localStorage.getItem(LATEST)
  if (latest && (latest === key || isGivenUp(latest))) localStorage.removeItem(LATEST)
  hold(undefined, { notice })
}

export async function logOut(): Promise<void> {
  const { key, operator } = session
  // A person who logs out leaves all their tenants, or the next at this browser could switch to one.
  const held = heldLogins().map((each) => each.key)
  for (const login of key && !operator ? [key, ...held] : held) giveUpLogins(login)
  history.replaceState(null, '', '/console/')
  forget(key)
  await finishLogOut()
}

async function finishLogOut(): Promise<void> {
  const ended = await endLogins()
  if (session.key || ended === (session.notice !== NOT_YET_ENDED)) return
  hold(undefined, { notice: ended ? undefined : NOT_YET_ENDED })
}

/** Goes on with the login that a refused link left as it was. */
export const dismissNotice = (): void => hold(session.key)

export const refuseLink = ({ message }: Error): void => hold(session.key, { notice: message })

/** Spends the code of a link from `mother console`. A member's waits. */
async function followLink(): Promise<void> {
  const code = location.hash.slice(1)
  if (!/^mother_(link|invite|signin)_/.test(code)) return
  history.replaceState(history.state, '', location.pathname + location.search)
  if (!code.startsWith('mother_link_')) return hold(session.key, { link: code })
  try {
    keep((await clientFor().call('POST /v1/login-links/redeem', { body: { code } })).key, false)
  } catch (error) {
    refuseLink(error as Error)
  }
}
