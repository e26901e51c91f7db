/** A member's ways in: a link, or a visit to their tenant's provider. */
import { clientFor, enter, refuseLink } from './credential.ts'
import { addHeld, type Held } from './held.ts'
import { noteLogin } from './logins.ts'

/** Kept for this tab alone, so that an answer which somebody else's visit has brought signs nobody in. */
const VISIT = 'mother.provider'

function take(logins: Held[], path?: string): void {
  for (const login of logins) {
    noteLogin(login.key)
    addHeld(login)
  }
  if (logins[0]) enter(logins[0].key, path)
}

export async function acceptLink(code: string): Promise<void> {
  take((await clientFor().call('POST /v1/sign-in/redeem', { body: { code } })).logins)
}

export async function visitProvider(tenant: string): Promise<void> {
  const { url, attempt } = await clientFor().call('POST /v1/sign-in/provider', { body: { tenant } })
  const path = location.pathname.replace(/^\/console/, '') + location.search
  sessionStorage.setItem(VISIT, JSON.stringify({ attempt, path }))
  location.assign(url)
}

/** Finishes the sign-in, if the provider has just sent the browser here. */
export async function returnFromProvider(): Promise<void> {
  if (!location.pathname.startsWith('/console/signed-in/')) return
  const url = location.origin + location.pathname + location.search
  const { attempt = '', path = '/' } = JSON.parse(sessionStorage.getItem(VISIT) ?? '{}')
  sessionStorage.removeItem(VISIT)
  history.replaceState(null, '', `/console${path}`)
  try {
    take([await clientFor().call('POST /v1/sign-in/provider/finish', { body: { attempt, url } })])
  } catch (error) {
    refuseLink(error as Error)
  }
}
