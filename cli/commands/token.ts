import type { Command } from 'commander'
import { durationInWords } from '../../shared/time.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { duration, pairs, wholeNumber } from '../parsers.ts'
import { note, print, table, when } from '../print.ts'
import { makerOf } from './apikey.ts'

interface CreateOptions extends JsonOption {
  category?: string
  label?: Record<string, string>
  contact?: string
  ids?: string
  uses?: number
  expires?: number
  ephemeral?: number | true
  replace?: boolean
  manual?: boolean
  gateway?: boolean
}

const DEFAULT_EPHEMERAL_SECONDS = 3600

export function register(program: Command): void {
  const token = program.command('token').description('Make and revoke the tokens that minions enrol with')

  command(
    token,
    'create',
    'Make a token, and print the line that installs a minion with it',
    "mother token create --category staging --ids 'web*' --uses 5",
  )
    .option('--category <name>', 'put its minions in this category')
    .option('--label <name=value>', 'give its minions this label; may be repeated', pairs)
    .option(
      '--contact <text>',
      "whom its minions' alerts name; an address in it is asked whether it wants them by mail",
    )
    .option('--ids <glob>', 'admit only ids that match')
    .option('--uses <n>', 'admit only so many minions', wholeNumber)
    .option('--expires <time>', 'stop admitting after this long (default: 24h)', duration)
    .option('--ephemeral [time]', 'remove its minions once they have been away this long (1h if not given)', duration)
    .option('--replace', 'let a new key take over an id, within the category and ids')
    .option('--manual', 'leave keys pending until `mother key accept`')
    .option('--gateway', 'enrol gateways, which front the minions of a salt-master or the hosts of a roster')
    .action(async ({ json, label: labels, expires: expiresIn, ephemeral, ...rest }: CreateOptions) => {
      const body = { ...rest, labels, expiresIn, ephemeral: ephemeral === true ? DEFAULT_EPHEMERAL_SECONDS : ephemeral }
      const created = await api().call('POST /v1/tokens', { headers: { 'idempotency-key': crypto.randomUUID() }, body })
      if (created.shortened)
        note(`warning: it expires at ${when(created.expiresAt)}, sooner than you asked, as no token outlasts its maker`)
      if (created.ephemeral)
        note(`Its minions are deleted after ${durationInWords(created.ephemeral)} without contact.`)
      const where = created.gateway
        ? 'On the salt-master (for a roster, end it with `--gateway ssh`; to compile pillar alone, `--gateway pillar`)'
        : 'On each server'
      print(
        { json },
        created,
        () =>
          `Token ${created.id}, good until ${when(created.expiresAt)}, is shown only now. ${where}, as root:\n\n  ${created.install}\n`,
      )
    })

  command(token, 'list', 'List tokens', 'mother token list').action(async (options: JsonOption) => {
    const tokens = (await api().all('GET /v1/tokens', { query: { limit: 1000 } })).reverse()
    print(options, tokens, () =>
      table(
        tokens,
        {
          ID: (each) => each.id,
          STATUS: (each) => each.status,
          CATEGORY: (each) => each.category,
          IDS: (each) => each.ids,
          USED: (each) => each.uses && `${each.used}/${each.uses}`,
          OPTIONS: (each) => (['ephemeral', 'replace', 'manual', 'gateway'] as const).filter((name) => each[name]),
          'MADE BY': makerOf,
          EXPIRES: (each) => when(each.expiresAt),
        },
        'No tokens. Make one with `mother token create`.',
      ),
    )
  })

  command(token, 'revoke <id>', 'Revoke a token; minions that it admitted stay', 'mother token revoke 4kq7mzt2xw5d')
    .alias('delete')
    .action(async (id: string, options: JsonOption) => {
      await api().call('DELETE /v1/tokens/{id}', { params: { id } })
      print(options, { id, status: 'revoked' }, () => `Revoked token ${id}.`)
    })
}
