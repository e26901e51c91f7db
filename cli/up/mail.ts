import { isIP } from 'node:net'
import { join } from 'node:path'
import type { SmtpServer } from '../../infra/local/smtp.ts'
import { quoted } from '../../shared/errors.ts'
import { Address } from '../../shared/mail/address.ts'
import type { Mail } from '../../shared/platform/ports.ts'
import { CliError, EXIT } from '../errors.ts'

export interface MailOptions {
  /** False for `--no-smtp`. */
  smtp?: string | false
  mailFrom?: string
}

const fileIn = (dataDir: string): string => join(dataDir, 'secrets', 'mail.json')
const usage = (message: string): CliError => new CliError(message, EXIT.usage)

/** No refusal repeats the URL, which may hold a password. */
export function smtpServer(text: string, password: string | undefined): SmtpServer {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url?.hostname || !/^smtps?:$/.test(url.protocol) || url.pathname.length > 1 || url.search || url.hash) {
    throw usage('--smtp must be smtp://[USER@]HOST[:PORT] or smtps://…, with the password in MOTHER_SMTP_PASSWORD')
  }
  const [user, inUrl] = [url.username, url.password].map((part) => {
    try {
      return decodeURIComponent(part)
    } catch {
      throw usage('--smtp has a % in its user or password; write it as %25')
    }
  })
  if (inUrl && password) throw usage('--smtp has a password, and so has MOTHER_SMTP_PASSWORD; leave it out of --smtp')
  const pass = inUrl || password
  if (user && !pass) throw usage('--smtp names a user; put the password in MOTHER_SMTP_PASSWORD')
  if (pass && !user) throw usage('there is an SMTP password but no user; give --smtp as smtp://USER@HOST')

  const host = url.hostname.toLowerCase().replace(/^\[|\]$/g, '')
  // Mail holds sign-in links, so it leaves this machine only over TLS.
  const isLocal = host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'))
  const tls = url.protocol === 'smtps:' ? 'implicit' : isLocal ? 'none' : 'starttls'
  const port = Number(url.port) || { implicit: 465, starttls: 587, none: 25 }[tls]
  return { host, port, tls, login: user && pass ? { user, pass } : undefined }
}

/** Gives nothing if mail is off. A start that forgets it is refused, as nobody notices the alerts that do not come. */
export async function mailOf(dataDir: string, { smtp, mailFrom }: MailOptions): Promise<Mail | undefined> {
  const password = process.env.MOTHER_SMTP_PASSWORD || undefined
  // The demo's minions inherit the environment, and any job could read it there.
  delete process.env.MOTHER_SMTP_PASSWORD
  if (smtp === undefined && mailFrom === undefined) {
    const { readJson } = await import('../../infra/local/files.ts')
    const last = await readJson<MailOptions>(fileIn(dataDir))
    if (!last?.smtp) return undefined
    throw usage(
      `${dataDir} was last served with --smtp ${last.smtp} --mail-from ${last.mailFrom}, by which its alerts are mailed; give that again, or start once with --no-smtp`,
    )
  }
  if (smtp === false && mailFrom === undefined) return undefined
  if (smtp === undefined || smtp === false) throw usage('--mail-from needs --smtp too: the URL of a mail server')
  if (mailFrom === undefined) throw usage('--smtp needs --mail-from too: the address that mail comes from')
  const from = Address.safeParse(mailFrom).data
  if (!from) throw usage(`--mail-from must be one address, such as mother@example.com, not ${quoted(mailFrom)}`)
  const server = smtpServer(smtp, password)
  return (await import('../../infra/local/smtp.ts')).smtpMail(server, from)
}

export async function rememberMail(dataDir: string, { smtp, mailFrom }: MailOptions): Promise<void> {
  const { writeJson } = await import('../../infra/local/files.ts')
  const url = smtp ? new URL(smtp) : undefined
  if (url) url.password = ''
  await writeJson(fileIn(dataDir), { smtp: url?.href, mailFrom })
}
