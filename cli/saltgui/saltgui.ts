import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { createAdaptorServer } from '@hono/node-server'
import { Hono } from 'hono'
import { messageOf } from '../../shared/errors.ts'
import type { JsonOption } from '../command.ts'
import { currentProfile, fetchFor, publicApi } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { interruption } from '../interruption.ts'
import { guiFiles } from './files.ts'
import { relay } from './relay.ts'
import { readSettings } from './settings.ts'

export interface SaltGuiOptions extends JsonOption {
  port: number
  settings?: string
}

/** It holds no key: the user logs in, as on salt-api. */
export async function saltGui(dir: string, options: SaltGuiOptions): Promise<void> {
  const files = guiFiles(dir)
  const settings = options.settings === undefined ? undefined : await readSettings(options.settings)
  const profile = currentProfile()
  // So that a wrong URL is told here, and not as a failed login.
  await publicApi().call('GET /login')

  const app = new Hono()
    .use(async (c, next) => {
      // Any other name is a web page that has pointed its own DNS here.
      if (['127.0.0.1', 'localhost'].includes(new URL(c.req.url).hostname)) return next()
      return c.text('Open this page at 127.0.0.1 or localhost.', 403)
    })
    .route('/', files)
    .route('/', relay({ url: profile.url, send: fetchFor(profile) ?? fetch, settings }))
  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server
  await once(server.listen(options.port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    throw new CliError(`cannot listen on port ${options.port}: ${messageOf(error)}; give another --port`, EXIT.usage)
  })

  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const welcome = `SaltGUI for ${profile.url} is at ${url}
Log in with the tenant's name and an API key (\`mother apikey create\`), under any type. Ctrl-C stops it.`
  process.stdout.write(`${options.json ? JSON.stringify({ url, service: profile.url }) : welcome}\n`)
  await once(interruption(), 'abort')
  server.close().closeAllConnections()
}
