import { expect, it, onTestFinished } from 'vitest'
import { smtpServer } from '../../../cli/up/mail.ts'
import { smtpMail } from '../../../infra/local/smtp.ts'
import { FakeMinion } from '../../support/fake-minion.ts'
import { startSmtp } from '../../support/smtp.ts'
import { workspace } from '../../support/up.ts'

const message = { to: 'ada@example.com', subject: 'A subject', text: 'Hello' }
const login = { user: 'mother@example.com', pass: 'smtp-secret' }

async function started(options?) {
  const smtp = await startSmtp(options)
  onTestFinished(smtp.stop)
  return { ...smtp, send: (server = {}) => smtpMail({ ...smtp.server, ...server }, 'mother@example.com').send(message) }
}

it('takes only a missing mailbox for a bounce', async () => {
  const smtp = await started()
  const replies = {
    '550 5.1.1 User unknown': 'bounced',
    '550 Unrouteable address': 'bounced',
    '550 5.7.1 Relaying denied': 'failed',
    '550 relay not permitted': 'failed',
    '550 5.1.1 Sender address rejected: User unknown': 'failed',
    '552 5.2.2 Mailbox full': 'failed',
    '450 4.1.1 User unknown': 'failed',
  }
  for (const [reply, status] of Object.entries(replies)) {
    smtp.refusals[message.to] = reply
    expect((await smtp.send()).status, reply).toBe(status)
  }
})

it('says that the login was refused, without the password that the server quotes', async () => {
  const smtp = await started({ login })
  expect(await smtp.send({ login: { ...login, pass: 'mistyped' } })).toEqual({
    status: 'failed',
    error: 'the SMTP server refused the login (535)',
  })
})

it.each([
  ['offers no STARTTLS', {}, 'starttls'],
  ['has a certificate that nobody vouches for', { disabledCommands: [] }, 'starttls'],
  ['has such a certificate from the start', { secure: true }, 'implicit'],
])('gives neither the password nor the mail to a server that %s', async (_, options, tls) => {
  const logins = []
  const smtp = await started({ login, onAuth: (auth, _, done) => done(null, { user: logins.push(auth) }), ...options })

  expect(await smtp.send({ tls })).toEqual({ status: 'failed', error: expect.stringContaining('TLS') })
  expect([logins, smtp.inbox]).toEqual([[], []])
})

it.each([
  ['smtp://mail.example.com', undefined, { host: 'mail.example.com', port: 587, tls: 'starttls' }],
  ['smtp://127.evil.example:25', undefined, { host: '127.evil.example', port: 25, tls: 'starttls' }],
  ['SMTP://LocalHost/', undefined, { host: 'localhost', port: 25, tls: 'none' }],
  ['smtp://[::1]:1025', undefined, { host: '::1', port: 1025, tls: 'none' }],
  ['smtps://mother@example.com@a.example', 'smtp-secret', { host: 'a.example', port: 465, tls: 'implicit', login }],
  [
    'smtps://mother%40example.com:smtp-secret@a.example',
    undefined,
    { host: 'a.example', port: 465, tls: 'implicit', login },
  ],
])('reads --smtp %s', (url, password, server) => expect(smtpServer(url, password)).toEqual(server))

it.each([
  ['mail.example.com:587', 'must be smtp://'],
  ['smtp://me:sec/ret@mail.example.com', 'must be smtp://'],
  ['smtp://me:secret@mail.example.com?debug=true', 'must be smtp://'],
  ['smtp://me:secret%@mail.example.com', 'write it as %25'],
  ['smtp://me@mail.example.com', 'put the password in MOTHER_SMTP_PASSWORD'],
])('refuses --smtp %s, and does not repeat it', (url, remedy) => {
  expect(() => smtpServer(url, undefined)).toThrow(remedy)
  expect(() => smtpServer(url, undefined)).not.toThrow(/sec.?ret/)
})

it('has `mother up` mail through a server whose password is in the environment, and print it nowhere', async () => {
  const smtp = await started({ login })
  const { env, mother, up } = workspace()
  const url = `smtp://${login.user}@127.0.0.1:${smtp.port}`
  env.MOTHER_SMTP_PASSWORD = login.pass
  expect(await mother('up', '--smtp', url)).toMatchObject({ code: 64, stderr: expect.stringContaining('--mail-from') })

  const service = await up('--json', '--smtp', url, '--mail-from', 'mother@example.com')
  const minion = await FakeMinion.create({ url: service.json().url, id: 'web1' })
  await minion.enrol((await mother('token', 'create', '--contact', message.to, '--json')).json().token)

  await expect.poll(() => smtp.to(message.to)).toHaveLength(1)
  expect(smtp.inbox[0].parsed.text).toContain(`${service.json().url}/mail/confirm?code=`)
  await service.stop()
  expect(JSON.stringify(service.output)).not.toContain(login.pass)
})

it('refuses a start of `mother up` that forgets mail, until it is turned off', async () => {
  const { mother, up } = workspace()
  await (await up('--json', '--smtp', 'smtp://me:secret@127.0.0.1:1', '--mail-from', 'mother@example.com')).stop()
  const stderr = expect.stringMatching(/--smtp smtp:\/\/me@127.0.0.1:1 --mail-from mother@example.com.*--no-smtp/)
  expect(await mother('up')).toMatchObject({ code: 64, stderr })
  await (await up('--json', '--no-smtp')).stop()
  await (await up('--json')).stop()
})
