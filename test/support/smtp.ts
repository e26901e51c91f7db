import { once } from 'node:events'
import { createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { simpleParser } from 'mailparser'
import { SMTPServer } from 'smtp-server'

/** A port on loopback that was ours a moment ago, and on which nothing listens. */
export async function closedPort(): Promise<number> {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** A real SMTP server on loopback. `refusals` has, by recipient, the reply to give in place of 250. */
export async function startSmtp({ login, ...options } = {}) {
  const inbox = []
  const refusals: Record<string, string> = {}
  const server = new SMTPServer({
    disableReverseLookup: true,
    disabledCommands: ['STARTTLS'],
    authOptional: !login,
    allowInsecureAuth: true,
    closeTimeout: 100,
    onAuth: ({ username, password }, _, done) =>
      username === login?.user && password === login?.pass
        ? done(null, { user: username })
        : done(new Error(`${password} is wrong`)),
    onRcptTo({ address }, _, done) {
      const reply = refusals[address]
      done(reply && Object.assign(new Error(reply.slice(4)), { responseCode: Number(reply.slice(0, 3)) }))
    },
    async onData(stream, { envelope }, done) {
      const raw = await buffer(stream)
      const to = envelope.rcptTo.map(({ address }) => address)
      inbox.push({ raw: `${raw}`, parsed: await simpleParser(raw), from: envelope.mailFrom.address, to })
      done()
    },
    ...options,
  })
  // A client that refuses the certificate hangs up, which the server reports.
  server.on('error', () => {})
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.server.address()
  return {
    server: { host: '127.0.0.1', port, tls: 'none', login },
    port,
    inbox,
    refusals,
    to: (address: string) => inbox.filter(({ to }) => to.includes(address)),
    stop: () => new Promise((resolve) => server.close(resolve)),
  }
}
