import type { Command } from 'commander'
import { command } from '../command.ts'
import { filled, upTo } from '../parsers.ts'
import type { UpOptions } from '../up/up.ts'

/** Each is a Salt process tree of its own. */
const MAX_DEMO_MINIONS = 20

export function register(program: Command): void {
  command(
    program,
    'up',
    'Run the whole service on this machine, until Ctrl-C',
    'mother up --demo 2',
    'mother up --data /tmp/scratch --port 0 --json',
    'mother up --listen 0.0.0.0',
    'mother up --public-url https://mother.example.com',
  )
    .option('--data <dir>', 'where everything is kept', filled, '.mother')
    .option('--port <n>', "0 picks a free one (default: the data folder's last, at first 4507)", upTo(65_535))
    .option('--demo <n>', `also run this many real Salt minions, up to ${MAX_DEMO_MINIONS}`, upTo(MAX_DEMO_MINIONS), 0)
    .option('--salt-bin <dir>', 'use this Salt for the demo, and install none', filled)
    .option('--listen <addr>', 'an IP address of this machine, or 0.0.0.0; served over TLS only (default: loopback)')
    .option('--public-url <url>', 'the https URL at which minions and people reach it', filled)
    .option('--no-public-url', "give up the last start's public URL")
    .option('--behind-proxy', 'a reverse proxy serves that URL, with its own certificate (assumed on loopback)')
    .option('--tls-cert <file>', 'serve that URL with this PEM chain, and not one from the local CA', filled)
    .option('--tls-key <file>', "the certificate's key", filled)
    .option('--advisories <url|file>', 'the OSV feed of vulnerabilities (default: none)', filled)
    .option(
      '--smtp <url>',
      'mail through smtp://[USER@]HOST[:PORT] or smtps://…; MOTHER_SMTP_PASSWORD has the password',
    )
    .option('--no-smtp', 'send no mail, though the last start did')
    .option('--mail-from <address>', 'the address that mail comes from')
    .option('--allow-private-webhooks', 'let webhooks reach private and loopback addresses')
    .option('--open-sign-up', 'let anyone who can reach the service create a tenant')
    .option('--login', "log the CLI in to this service's own tenant, as the first start does")
    .action(async (options: UpOptions) => (await import('../up/up.ts')).up(options))
}
