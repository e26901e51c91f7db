export const codeIn = (text: string): string => /mother_(invite|signin)_\w+/.exec(text)[0]

export const redeem = async (mother, link: string) =>
  (await mother.client().call('POST /v1/sign-in/redeem', { body: { code: codeIn(link) } })).logins

/** Has `admin` invite a member and pass the link on, and gives a client with the member's login. */
export async function joined(mother, admin, address: string, scope = { role: 'admin' }) {
  const { id, link } = await admin.call('POST /v1/members', { body: { address, mail: false, ...scope } })
  const [{ key }] = await redeem(mother, link.url)
  return { ...mother.client(key), id, key, address }
}

export const works = (client): Promise<boolean> =>
  client.call('GET /v1/me').then(Boolean, (error) => (error.status === 401 ? false : Promise.reject(error)))
