/**
 * The logins that this browser has been given, by name: a login's text up to its secret, which is enough to end it and
 * opens nothing. Logging out thus reaches a tenant's logins in every tab, and can be finished later if it fails.
 */
import { createClient } from '../../functions/api/client.ts'
import { DAY } from '../../shared/time.ts'

const NOTED = 'mother.noted.'
const ENDING = 'mother.ending.'

const nameOf = (login: string): string => login.replace(/_[^_]*$/, '')
const tenantPartOf = (login: string): string => login.slice(0, 'mother_login_'.length + 12)
const names = (prefix: string): string[] =>
  Object.keys(localStorage).flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : []))

export function noteLogin(login: string): void {
  // No login lasts longer than a month.
  for (const name of names(NOTED)) {
    if (Number(localStorage.getItem(NOTED + name)) < Date.now() - 31 * DAY) localStorage.removeItem(NOTED + name)
  }
  localStorage.setItem(NOTED + nameOf(login), `${Date.now()}`)
}

/** Marks every login of this login's tenant as one to end. */
export function giveUpLogins(login: string): void {
  for (const name of [nameOf(login), ...names(NOTED).filter((each) => each.startsWith(tenantPartOf(login)))]) {
    localStorage.setItem(ENDING + name, `${Date.now()}`)
    localStorage.removeItem(NOTED + name)
  }
}

export const isGivenUp = (login: string): boolean => localStorage.getItem(ENDING + nameOf(login)) !== null

/** Whether another tab's change to the storage gave this login up. */
export const givesUp = ({ key }: StorageEvent, login: string): boolean => key === ENDING + nameOf(login)

/** Has the service end the logins that were given up. Says whether it ended them all. */
export async function endLogins(): Promise<boolean> {
  const outcomes = await Promise.allSettled(
    names(ENDING).map(async (name) => {
      await createClient({ url: location.origin, key: name, patienceMs: 0 }).call('DELETE /v1/logins/current')
      localStorage.removeItem(ENDING + name)
    }),
  )
  return outcomes.every(({ status }) => status === 'fulfilled')
}
