import type { Command } from 'commander'
import type { RecipientView } from '../../shared/alert-mail/schemas.ts'
import { command, type JsonOption } from '../command.ts'
import { api, operatorApi } from '../connection.ts'
import { note, print, table, when } from '../print.ts'

const ADDRESS = 'ada@example.com'

const asTable = (addresses: RecipientView[]): string =>
  table(
    addresses,
    {
      ADDRESS: ({ address }) => address,
      STATUS: ({ status }) => status,
      SINCE: ({ since }) => when(since),
      'LAST SENT': ({ deliveries }) => when(deliveries.find(({ status }) => status === 'sent')?.at ?? null),
      NEXT: ({ nextAttemptAt }) => when(nextAttemptAt),
      PROBLEM: ({ problem }) => problem,
    },
    'No addresses. Give a minion one with `mother minion set ID --contact ADDRESS`.',
  )

const deliveriesTable = ({ deliveries }: RecipientView): string =>
  table(
    deliveries,
    {
      TIME: ({ at }) => when(at),
      SUBJECT: ({ subject }) => subject,
      STATUS: ({ status }) => status,
      ERROR: ({ error }) => error,
    },
    'Nothing has been sent to it.',
  )

export function register(program: Command): void {
  const mail = program.command('mail').description('See who is sent alerts by mail')

  command(
    mail,
    'list',
    'List the addresses of contacts and members, and whether each has confirmed',
    'mother mail list',
  ).action(async (options: JsonOption) => {
    const [{ on }, addresses] = await Promise.all([api().call('GET /v1/mail'), api().all('GET /v1/mail/addresses')])
    if (!on) note('This Mother sends no mail. Its operator can give --mail-from to `mother deploy` or `mother up`.')
    print(options, addresses, () => asTable(addresses))
  })

  command(mail, 'show <address>', 'Show an address and its last deliveries', `mother mail show ${ADDRESS}`).action(
    async (address: string, options: JsonOption) => {
      const found = await api().call('GET /v1/mail/addresses/{address}', { params: { address } })
      print(options, found, () => `${asTable([found])}\n\n${deliveriesTable(found)}`)
    },
  )

  command(
    mail,
    'ask <address>',
    'Ask an address again to confirm, at most once a day',
    `mother mail ask ${ADDRESS}`,
  ).action(async (address: string, options: JsonOption) => {
    const asked = await api().call('POST /v1/mail/addresses/{address}/ask', { params: { address } })
    print(options, asked, () => `${asked.address} will be asked again.`)
  })

  command(
    mail,
    'unblock <address>',
    'As the operator, mail an address again after a bounce or a complaint',
    `mother mail unblock ${ADDRESS}`,
  ).action(async (address: string, options: JsonOption) => {
    await operatorApi().call('DELETE /v1/mail/blocks/{address}', { params: { address } })
    print(options, { address }, () => `Mail to ${address} is no longer blocked.`)
  })
}
