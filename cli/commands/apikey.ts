import { type Command, Option } from 'commander'
import type { Scope } from '../../shared/access/schemas.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { duration, filledList } from '../parsers.ts'
import { note, print, table, when } from '../print.ts'
import { type RevokeOptions, revoke, withRevokeOptions } from '../revoke.ts'

export interface ScopeOptions extends JsonOption {
  role: Scope['role']
  category?: string[]
  function?: string[]
  returns?: boolean
}

export function withScope(on: Command): Command {
  return on
    .addOption(new Option('--role <role>', 'what it may do').choices(['read', 'run', 'admin']).default('read'))
    .option('--category <names>', 'only minions of these categories', filledList)
    .option('--function <globs>', 'only these functions', filledList)
    .option(
      '--returns',
      "let the read role see jobs' arguments and returns, and minions' events; they may hold secrets",
    )
}

export const scopeIn = (options: ScopeOptions): Scope => ({
  role: options.role,
  categories: options.category,
  functions: options.function,
  returns: options.returns,
})

export const SCOPE_COLUMNS = {
  ROLE: ({ role, returns }: Scope) => (role === 'read' && returns ? 'read+returns' : role),
  CATEGORIES: (each: Scope) => each.categories ?? 'all',
  FUNCTIONS: (each: Scope) => each.functions ?? 'all',
}

/** For a list's column. Names need not be unique, so the id goes with it. */
export const makerOf = ({ createdBy, createdById }: { createdBy: string | null; createdById: string | null }) =>
  createdById ? `${createdBy} (${createdById})` : createdBy

export function register(program: Command): void {
  const apikey = program.command('apikey').description('Make and revoke the keys of scripts and pipelines')

  withScope(
    command(
      apikey,
      'create <name>',
      'Make an API key',
      "mother apikey create deploy --role run --category staging --function 'state.*' --expires 90d",
    ),
  )
    .alias('add')
    .option('--expires <time>', 'stop working after this long (default: never)', duration)
    .action(async (name: string, options: ScopeOptions & { expires?: number }) => {
      const created = await api().call('POST /v1/apikeys', {
        headers: { 'idempotency-key': crypto.randomUUID() },
        body: { name, ...scopeIn(options), expiresIn: options.expires },
      })
      const end = when(created.expiresAt)
      if (created.shortened) note(`warning: it expires at ${end}, sooner than you asked, as no key outlasts its maker`)
      const about = `${created.id}, role ${created.role}, ${end ? `good until ${end}` : 'no expiry'}`
      print(options, created, () => `API key ${name} (${about}) is shown only now:\n\n  ${created.key}\n`)
    })

  command(apikey, 'list', 'List API keys', 'mother apikey list').action(async (options: JsonOption) => {
    const keys = (await api().all('GET /v1/apikeys')).reverse()
    print(options, keys, () =>
      table(
        keys,
        {
          ID: (each) => each.id,
          NAME: (each) => each.name,
          ...SCOPE_COLUMNS,
          'MADE BY': makerOf,
          CREATED: (each) => when(each.createdAt),
          EXPIRES: (each) => when(each.expiresAt),
          'LAST USED': (each) => when(each.lastUsedAt),
        },
        'No API keys.',
      ),
    )
  })

  withRevokeOptions(
    command(
      apikey,
      'revoke <name-or-id>',
      'Revoke an API key, its logins, and its jobs that are still queued; offers to revoke what it made',
      'mother apikey revoke deploy',
      'mother apikey revoke stolen --with-made',
    ),
  )
    .alias('delete')
    .action((wanted: string, options: RevokeOptions) => revoke('apikey', wanted, options))
}
