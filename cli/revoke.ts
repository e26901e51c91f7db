/** `apikey revoke` and `oidc delete`, which offer to take along all that the key or rule made. */
import type { Command } from 'commander'
import { Option } from 'commander'
import { ApiError } from '../functions/api/client.ts'
import type { MadeView } from '../shared/access/schemas.ts'
import type { JsonOption } from './command.ts'
import { api } from './connection.ts'
import { CliError } from './errors.ts'
import { note, print, table, when } from './print.ts'
import { offer } from './prompt.ts'

export interface RevokeOptions extends JsonOption {
  withMade?: boolean
  keepMade?: boolean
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
      'also revoke the keys, tokens, OIDC rules, webhooks and members that it made, and that those made',
    )
    .addOption(new Option('--keep-made', 'leave those working, and do not ask').conflicts('withMade'))
    .option('--force', 'go ahead even if the full admin keys that are left expire sooner')
}

export async function revoke(kind: keyof typeof KINDS, wanted: string, options: RevokeOptions): Promise<void> {
  const { path, command, status, done } = KINDS[kind]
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
  const { revoked, kept, autoFixStopped } = await client
    .call(`DELETE ${path}/{id}`, { params, query })
    .catch((error: unknown) => {
      if (error instanceof ApiError && error.code === 'lockout') error.message += ', or pass --force'
      throw error
    })
  print(options, { id, name, status, revoked, kept, autoFixStopped }, () =>
    [
      `${done} ${name} (${id}).`,
      ...(revoked.length ? [`Revoked with it:\n${madeTable(revoked)}`] : []),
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
