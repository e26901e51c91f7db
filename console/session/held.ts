/** A member's login to each of their tenants. Only this browser knows that they are one person's. */
import { useSyncExternalStore } from 'react'
import type { ResponseOf } from '../../functions/api/client.ts'

export type Held = ResponseOf<'POST /v1/sign-in/provider/finish'>

const HELD = 'mother.tenants'

const stored = (): string => localStorage.getItem(HELD) ?? '[]'
const working = (text: string): Held[] =>
  (JSON.parse(text) as Held[]).filter(({ expiresAt }) => Date.parse(expiresAt) > Date.now())

/** In order of tenant. */
export const heldLogins = (): Held[] => working(stored())

function store(logins: Held[]): void {
  localStorage.setItem(HELD, JSON.stringify(logins.toSorted((a, b) => a.tenant.localeCompare(b.tenant))))
  // The browser tells only the other tabs.
  dispatchEvent(new Event(HELD))
}

export const addHeld = (login: Held): void =>
  store([...heldLogins().filter(({ tenant }) => tenant !== login.tenant), login])

export const dropHeld = (isGone: (key: string) => boolean): void =>
  store(heldLogins().filter(({ key }) => !isGone(key)))

function subscribe(listener: () => void): () => void {
  for (const event of ['storage', HELD]) addEventListener(event, listener)
  return () => {
    for (const event of ['storage', HELD]) removeEventListener(event, listener)
  }
}

export const useHeld = (): Held[] => working(useSyncExternalStore(subscribe, stored))
