/** `apikey revoke` and `oidc delete`, which offer to take along all that the key or rule made. */
import type { Command } from 'commander'
import { Option } from 'commander'
import { ApiError } from '../functions/api/client.ts'
import type { DutyView, MadeView } from '../shared/access/schemas.ts'
import type { JsonOption } from './command.ts'
import { api } from './connection.ts'
import { CliError, EXIT, withFlags } from './errors.ts'
import { note, print, table, when } from './print.ts'
import { offer } from './prompt.ts'

export interface RevokeOptions extends JsonOption {
  withMade?: boolean
  keepMade?: boolean
  members?: 'keep' | 'remove'
  force?: boolean
}

const NOUNS = {
  apikey: 'API key',
  token: 'token',
  oidc: 'OIDC rule',
  webhook: 'webhook',
  member: 'member',
  provider: 'provider',
}

const KINDS = {
  apikey: { path: '/v1/apikeys', command: 'apikey revoke', status: 'revoked', done: 'Revoked API key' },
  oidc: { path: '/v1/oidc/rules', command: 'oidc delete', status: 'deleted', done: 'Deleted rule' },
} as const

export function withRevokeOptions(on: Command): Command {
  return on
    .option(
      '--with-made',
      'also revoke the keys, tokens, OIDC rules, webhooks and invitations that it made, and that those made',
    )
    .addOption(
      new Option('--members <choice>', 'with --with-made: what becomes of the members who joined through it')
        .choices(['keep', 'remove'])
        .conflicts('keepMade'),
    )
    .addOption(new Option('--keep-made', 'leave those working, and do not ask').conflicts('withMade'))
    .option('--force', 'go ahead even if the full admin keys that are left expire sooner')
}

export async function revoke(kind: keyof typeof KINDS, wanted: string, options: RevokeOptions): Promise<void> {
  const { path, command, status, done } = KINDS[kind]
  if (options.members && !options.withMade) throw new CliError('--members needs --with-made', EXIT.usage)
  const client = api()
  const { id, name } = pick(await client.all(`GET ${path}`), wanted, kind, options)
  const params = { id }

  let withMade = options.withMade ?? false
  if (!withMade && !options.keepMade && process.stdin.isTTY) {
    const made = await client.all(`GET ${path}/{id}/made`, { params })
    if (made.length) {
      note(`${name} made these, which work without it:\n${madeTable(made)}`)
      withMade = await offer('Revoke them with it?')
    }
  }

  const query = { made: withMade ? 'revoke' : 'keep', force: options.force } as const
  const send = (members = options.members) =>
    client.call(`DELETE ${path}/{id}`, { params, query: { ...query, members } })
  const { revoked, kept, handedOver, loggedOut, autoFixStopped } = await send()
    .catch(async (error: unknown) => send(await askAboutMembers(error)))
    .catch(withFlags({ lockout: ', or pass --force', made_members: ': --members remove or --members keep' }))
  print(options, { id, name, status, revoked, kept, handedOver, loggedOut, autoFixStopped }, () =>
    [
      `${done} ${name} (${id}).`,
      ...(revoked.length ? [`Revoked with it:\n${madeTable(revoked)}`] : []),
      ...(handedOver.length ? [dutyList(handedOver)] : []),
      ...(loggedOut.length ? [`It was handed links for ${loggedOut.join(', ')}, who must sign in again.`] : []),
      ...(kept.length
        ? [
            `It made these, which still work:\n${madeTable(kept)}\nTo revoke them too: mother ${command} ${id} --with-made`,
          ]
        : []),
      ...autoFixStopped.map(
        (category) =>
          `Unattended fixes ran as it in ${category}, and have stopped; run \`mother category set ${category} --auto-fix SEVERITY\` again.`,
      ),
    ].join('\n\n'),
  )
}

async function askAboutMembers(error: unknown): Promise<'keep' | 'remove'> {
  if (!(error instanceof ApiError && error.code === 'made_members' && process.stdin.isTTY)) throw error
  const { members, handedOver } = error.problem as { members: MadeView[]; handedOver: DutyView[] }
  note(`These members joined through it:\n${madeTable(members)}`)
  if (handedOver.length) note(`If they are removed:\n${dutyList(handedOver)}`)
  return (await offer('Remove them too, and revoke what they made?')) ? 'remove' : 'keep'
}

const DUTIES = { schedule: 'the schedule', 'auto-fix': 'unattended fixes in', reactor: 'the reactor of' }

export const dutyList = (duties: DutyView[]): string =>
  [
    'Handed over to you, with no more rights than they had:',
    ...duties.map(({ kind, name }) => `  ${DUTIES[kind]} ${name}`),
  ].join('\n')

/** Names need not be unique, so that a key can be replaced without a gap. */
function pick(
  all: { id: string; name: string }[],
  wanted: string,
  noun: string,
  { withMade }: RevokeOptions,
): { id: string; name: string } {
  const byId = all.filter(({ id }) => id === wanted)
  const found = byId.length ? byId : all.filter(({ name }) => name === wanted)
  if (found.length > 1)
    throw new CliError(`several are named ${wanted}; give one of these ids: ${found.map(({ id }) => id).join(', ')}`)
  if (found[0]) return found[0]
  // What a key made can still be revoked by its id once the key itself is gone.
  if (withMade && /^[a-z2-7]{12}$/.test(wanted)) return { id: wanted, name: wanted }
  throw new CliError(`none has the name or id ${wanted}; see \`mother ${noun} list\``)
}

export const madeTable = (made: MadeView[]): string =>
  table(
    made,
    {
      KIND: (each) => NOUNS[each.kind],
      ID: (each) => each.id,
      NAME: (each) => each.name,
      'MADE BY': (each) => each.createdBy,
      CREATED: (each) => when(each.createdAt),
    },
    '',
  )
