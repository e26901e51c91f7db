import { codeIn } from '../support/members.ts'
import { CLIENT, startProvider } from '../support/provider.ts'
import { CONTACT } from './scenario.ts'

/** Stores a confirmed contact, a provider, an open invitation and a member who has signed in. Gives that login. */
export async function storePeople({ url, mail, request, until }) {
  await until("the contact's question", () => mail.to(CONTACT).length)
  await fetch(/http\S+\/mail\/confirm\S+/.exec(mail.to(CONTACT)[0].text)[0], { method: 'POST' })

  const provider = await startProvider({ url }, ['acme'])
  await request('/v1/provider', { issuer: provider.issuer, ...CLIENT }, 'PUT').finally(provider.stop)
  await request('/v1/members', { address: 'bob@example.com', role: 'run', categories: ['production'], alerts: true })
  await request('/v1/members', { address: 'eve@example.com', role: 'read' })
  const { logins } = await request('/v1/sign-in/redeem', { code: codeIn(mail.to('bob@example.com')[0].text) })
  return logins[0].key
}
