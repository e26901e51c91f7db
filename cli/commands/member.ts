import { type Command, Option } from 'commander'
import { command } from '../command.ts'
import { filledList } from '../parsers.ts'
import { YES } from '../prompt.ts'
import { withScope } from './apikey.ts'

const members = () => import('../members.ts')

const NO_MAIL = ['--no-mail', 'print the link to pass on, and mail nothing'] as const

export function register(program: Command): void {
  const member = program.command('member').description('Let people sign in as themselves')

  withScope(
    command(
      member,
      'invite <address>',
      'Invite a person; with no mail, it prints a link to pass on',
      'mother member invite ada@example.com --role run --category staging',
    ),
  )
    .option('--alerts', 'mail them alerts and the weekly digest')
    .option('--allow-expiry', 'go ahead though your own access expires; theirs ends with it')
    .option(...NO_MAIL)
    .action(async (address: string, options) => (await members()).invite(address, options))

  command(member, 'list', 'List members', 'mother member list').action(async (options) =>
    (await members()).list(options),
  )

  command(
    member,
    'set <address>',
    'Change a member; what you do not give stays. Anyone may set their own --alerts',
    'mother member set ada@example.com --role admin --all-categories',
    'mother member set ada@example.com --no-alerts',
  )
    .addOption(new Option('--role <role>', 'what they may do').choices(['read', 'run', 'admin']))
    .option('--category <names>', 'only minions of these categories', filledList)
    .addOption(new Option('--all-categories', 'lift the limit on categories').conflicts('category'))
    .option('--function <globs>', 'only these functions', filledList)
    .addOption(new Option('--all-functions', 'lift the limit on functions').conflicts('function'))
    .option('--returns', "let the read role see jobs' arguments and returns")
    .option('--no-returns', 'do not')
    .option('--alerts', 'mail them alerts and the weekly digest')
    .option('--no-alerts', 'do not')
    .option('--no-expiry', 'let them stay for as long as you do; they may have to sign in again')
    .option('--reset', 'end their logins and their link, and forget their account at the provider')
    .option('--with-made', 'revoke what they made and could no longer make, and logins by links that they were handed')
    .addOption(new Option('--keep-made', 'leave that working').conflicts('withMade'))
    .action(async (address: string, options) => (await members()).set(address, options))

  command(member, 'link <address>', 'Make a member a new link to sign in with', 'mother member link ada@example.com')
    .option(...NO_MAIL)
    .action(async (address: string, options) => (await members()).link(address, options))

  command(
    member,
    'remove <address>',
    'Remove a member: list and revoke what they made, and take over their schedules, reactors and unattended fixes',
    'mother member remove ada@example.com',
  )
    .alias('delete')
    .option('--keep-made', 'leave their keys, tokens, OIDC rules and webhooks working')
    .option(...YES)
    .action(async (address: string, options) => (await members()).remove(address, options))

  const provider = member
    .command('provider')
    .description("Let members sign in through the tenant's OpenID Connect provider")
  command(
    provider,
    'show',
    'Show the provider, and the redirect URL to register there',
    'mother member provider show',
  ).action(async (options) => (await members()).showProvider(options))
  command(
    provider,
    'set <issuer>',
    'Set the provider; the client secret is asked for, or read from standard input',
    'mother member provider set https://accounts.google.com --client-id 1234.apps.googleusercontent.com',
  )
    .requiredOption('--client-id <id>', 'the id that the provider gave Mother')
    .action(async (issuer: string, options) => (await members()).setProvider(issuer, options))
  command(provider, 'delete', 'Delete the provider, and end the logins that it gave', 'mother member provider delete')
    .option(...YES)
    .action(async (options) => (await members()).deleteProvider(options))
}
