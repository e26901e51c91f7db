import { createTransport } from 'nodemailer'
import { headersOf, namedSender } from '../../shared/platform/mail-headers.ts'
import type { Mail, MailOutcome } from '../../shared/platform/ports.ts'

export interface SmtpServer {
  host: string
  port: number
  /** `implicit` is TLS from the start. `starttls` refuses a server that does not offer it. */
  tls: 'implicit' | 'starttls' | 'none'
  login?: { user: string; pass: string } | undefined
}

interface SmtpError {
  code?: string
  command?: string
  message?: string
  response?: string
  responseCode?: number
}

const TIMEOUT_MS = 10_000

/** Other refusals of a recipient, such as "relaying denied", are the sender's fault, and must suppress nobody. */
function isBounce({ command, response = '', responseCode = 0 }: SmtpError): boolean {
  if (command !== 'RCPT TO' || responseCode < 500 || /\bsender\b/i.test(response)) return false
  const status = /^\d+[ -](5\.\d+\.\d+)/.exec(response)?.[1]
  if (status) return /^5\.(1\.(1|2|3|6|10)|2\.1)$/.test(status)
  return /unknown (user|recipient)|(user|recipient) unknown|no such (user|mailbox)|unrouteable|does not exist/i.test(
    response,
  )
}

/** Tenants read this. A server's own words may quote the password or the mail, so only their codes are passed on. */
function reasonOf({ code = 'unknown', command, message = '', response = '', responseCode }: SmtpError): string {
  const answer = /^\d{3}([ -]\d\.\d+\.\d+)?/.exec(response)?.[0].replace('-', ' ') ?? code
  if (code === 'EAUTH' || code === 'ENOAUTH') return `the SMTP server refused the login (${answer})`
  if (code === 'ETLS') return `the SMTP server did not start TLS (${answer})`
  if (responseCode) {
    const what = { 'MAIL FROM': 'the sender', 'RCPT TO': 'the address', DATA: 'the message' }[command ?? '']
    return `the SMTP server refused ${what ?? 'to talk'} (${answer})`
  }
  if (/certificate|\bSSL\b|\bTLS\b/i.test(message)) return "the SMTP server's TLS or certificate was not accepted"
  if (code === 'ETIMEDOUT') return `the SMTP server did not answer within ${TIMEOUT_MS / 1000} s`
  return `the SMTP server could not be reached (${/\bE[A-Z_]{4,}\b/.exec(message)?.[0] ?? code})`
}

/** Sends each mail over a connection of its own. */
export function smtpMail({ host, port, tls, login }: SmtpServer, from: string): Mail {
  const transport = createTransport({
    host,
    port,
    secure: tls === 'implicit',
    requireTLS: tls === 'starttls',
    ignoreTLS: tls === 'none',
    auth: login,
    dnsTimeout: TIMEOUT_MS,
    connectionTimeout: TIMEOUT_MS,
    greetingTimeout: TIMEOUT_MS,
    socketTimeout: TIMEOUT_MS,
    disableFileAccess: true,
    disableUrlAccess: true,
  })
  return {
    send(message) {
      const { to, subject, text } = message
      // A link that is folded or encoded is of no use to a mail program.
      const headers = Object.entries(headersOf(message)).map(([name, value]) => [name, { prepared: true, value }])
      return transport
        .sendMail({ from: namedSender(from), to, subject, text, headers: Object.fromEntries(headers) })
        .then(
          (): MailOutcome => ({ status: 'sent' }),
          (error: SmtpError) => ({ status: isBounce(error) ? 'bounced' : 'failed', error: reasonOf(error) }),
        )
    },
    problems: () =>
      transport.verify().then(
        () => [],
        (error: SmtpError) => [`${reasonOf(error)}; check --smtp and MOTHER_SMTP_PASSWORD`],
      ),
  }
}
