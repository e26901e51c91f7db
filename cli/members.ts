/** The work of `mother member`. */
import { text } from 'node:stream/consumers'
import type { Client } from '../functions/api/client.ts'
import type { LinkedMember, MemberView, ProviderView, Removal } from '../shared/access/members/schemas.ts'
import type { JsonOption } from './command.ts'
import { makerOf, SCOPE_COLUMNS, type ScopeOptions, scopeIn } from './commands/apikey.ts'
import { api } from './connection.ts'
import { CliError, EXIT, withFlags } from './errors.ts'
import { note, print, table, when } from './print.ts'
import { askUnseen, confirm, confirmDeletion } from './prompt.ts'
import { dutyList, madeTable } from './revoke.ts'

interface SetOptions extends Partial<ScopeOptions> {
  allCategories?: boolean
  allFunctions?: boolean
  alerts?: boolean
  expiry: boolean
  reset?: boolean
  withMade?: boolean
  keepMade?: boolean
}

const tidy = (address: string): string => address.trim().toLowerCase()

async function find(client: Client, wanted: string): Promise<MemberView> {
  const found = (await client.all('GET /v1/members')).find(({ id, address }) => [id, address].includes(tidy(wanted)))
  if (!found) throw new CliError(`there is no member ${wanted}; see \`mother member list\``)
  return found
}

function printLink(options: JsonOption, member: LinkedMember, done: string): void {
  const { url, expiresAt, mailProblem } = member.link
  if (mailProblem) note(`warning: ${mailProblem}`)
  if (member.expiresAt)
    note(`warning: their access ends at ${when(member.expiresAt)}, with that of whoever invited them`)
  const lasts = `works once, until ${when(expiresAt)}`
  print(options, member, () =>
    url
      ? `${done} Pass this link to them alone. It ${lasts}:\n\n  ${url}\n`
      : `${done} The link was mailed, and ${lasts}.`,
  )
}

export async function invite(
  address: string,
  options: ScopeOptions & { alerts?: boolean; mail: boolean; allowExpiry?: boolean },
): Promise<void> {
  const { alerts, mail, allowExpiry } = options
  const member = await api()
    .call('POST /v1/members', {
      headers: { 'idempotency-key': crypto.randomUUID() },
      body: { address, ...scopeIn(options), alerts, mail, allowExpiry },
    })
    .catch(withFlags({ member_would_expire: ': --allow-expiry' }))
  printLink(options, member, `Invited ${member.address}, with the ${member.role} role.`)
}

export async function link(wanted: string, options: JsonOption & { mail: boolean }): Promise<void> {
  const client = api()
  const { id, address } = await find(client, wanted)
  const member = await client.call('POST /v1/members/{id}/link', { params: { id }, body: { mail: options.mail } })
  printLink(options, member, `Made ${address} a new link.`)
}

const memberTable = (members: MemberView[]): string =>
  table(
    members,
    {
      ADDRESS: (each) => each.address,
      STATUS: (each) => each.status,
      ...SCOPE_COLUMNS,
      ALERTS: (each) => (each.alerts ? 'asked for' : 'no'),
      'INVITED BY': makerOf,
      EXPIRES: (each) => when(each.expiresAt),
      'LAST SEEN': (each) => when(each.lastUsedAt),
    },
    'No members. Invite one: mother member invite ADDRESS --role run',
  )

export async function list(options: JsonOption): Promise<void> {
  const members = await api().all('GET /v1/members')
  print(options, members, () => memberTable(members))
}

export async function set(wanted: string, options: SetOptions): Promise<void> {
  const { role, returns, alerts, reset } = options
  const rights = {
    role,
    categories: options.allCategories ? null : options.category,
    functions: options.allFunctions ? null : options.function,
    returns,
    expiresAt: options.expiry ? undefined : null,
    reset,
    made: options.withMade ? ('revoke' as const) : options.keepMade ? ('keep' as const) : undefined,
  }
  const onlyMail = Object.values(rights).every((value) => value === undefined)
  if (onlyMail && alerts === undefined)
    throw new CliError('give something to change; see `mother member set --help`', EXIT.usage)
  const client = api()
  const own = onlyMail && (await client.call('GET /v1/me')).member?.address === tidy(wanted)
  const member = own
    ? await client.call('PATCH /v1/me', { body: { alerts: alerts === true } })
    : await client
        .call('PATCH /v1/members/{id}', {
          params: { id: (await find(client, wanted)).id },
          body: { ...rights, alerts },
        })
        .catch(withFlags({ made_too_wide: ': --with-made or --keep-made' }))
  print(options, member, () => memberTable([member]))
}

function consequences({ revoked, kept, handedOver, loggedOut }: Removal): string[] {
  return [
    revoked.length > 0 && `Revoked with them:\n${madeTable(revoked)}`,
    handedOver.length > 0 && dutyList(handedOver),
    kept.length > 0 && `These stay; check that you know them:\n${madeTable(kept)}`,
    loggedOut.length > 0 && `They were handed links for ${loggedOut.join(', ')}, who must sign in again.`,
  ].filter((part) => part !== false)
}

export async function remove(
  wanted: string,
  options: JsonOption & { keepMade?: boolean; yes?: boolean },
): Promise<void> {
  const client = api()
  const { id, address } = await find(client, wanted)
  const request = { params: { id }, query: { made: options.keepMade ? 'keep' : 'revoke' } } as const
  if (!options.yes) {
    const planned = consequences(await client.call('GET /v1/members/{id}/removal', request))
    if (planned.length > 0) note(`If ${address} is removed:\n\n${planned.join('\n\n')}\n`)
    await confirm(`Remove ${address}?`, options)
  }
  const removal = await client.call('DELETE /v1/members/{id}', request)
  print(options, { id, address, ...removal }, () => [`Removed ${address}.`, ...consequences(removal)].join('\n\n'))
}

function printProvider(options: JsonOption, view: ProviderView): void {
  const { provider, redirectUrl } = view
  const set = provider ? `Members sign in through ${provider.issuer}, as client ${provider.clientId}.` : 'No provider.'
  print(options, view, () => `${set}\nThe redirect URL to register there: ${redirectUrl}`)
}

export async function showProvider(options: JsonOption): Promise<void> {
  printProvider(options, await api().call('GET /v1/provider'))
}

export async function setProvider(issuer: string, options: JsonOption & { clientId: string }): Promise<void> {
  const clientSecret = (process.stdin.isTTY ? await askUnseen('Client secret: ') : await text(process.stdin)).trim()
  if (!clientSecret) throw new CliError('no client secret was given; send it on standard input', EXIT.usage)
  const body = { issuer, clientId: options.clientId, clientSecret }
  printProvider(options, await api().call('PUT /v1/provider', { body }))
}

export async function deleteProvider(options: JsonOption & { yes?: boolean }): Promise<void> {
  const client = api()
  await confirmDeletion('the provider, and the logins that it gave', options)
  await client.call('DELETE /v1/provider')
  print(options, { status: 'deleted' }, () => 'Deleted the provider.')
}
