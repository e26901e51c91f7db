/** A member's login to each of their tenants. Only this browser knows that they are one person's. */
import { useSyncExternalStore } from 'react'
import type { ResponseOf } from '../../functions/api/client.ts'

export type Held = ResponseOf<'POST /v1/sign-in/provider/finish'>

const HELD = 'mother.tenants'

const stored = (): string => localStorage.getItem(HELD) ?? '[]'

/** In order of tenant. One that has ended stays, or its tenant would drop off the page of all alerts unnoticed. */
export const heldLogins = (): Held[] => JSON.parse(stored())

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

export const useHeld = (): Held[] => JSON.parse(useSyncExternalStore(subscribe, stored))
