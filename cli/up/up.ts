import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import type { JsonOption } from '../command.ts'
import { connect } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { interruption } from '../interruption.ts'
import { requireWholePackage } from '../package-paths.ts'
import { downloadLine, loginLine } from '../pinned-ca.ts'
import { note } from '../print.ts'
import { type AddressOptions, rememberAddress, requireAddress } from './address.ts'
import type { Demo } from './demo.ts'
import { type MailOptions, mailOf, rememberMail } from './mail.ts'
import { keepProfile } from './profile.ts'
import { ensureTenant } from './tenant.ts'
import { staysElsewhere, welcome } from './welcome.ts'

export interface UpOptions extends JsonOption, AddressOptions, MailOptions {
  data: string
  port?: number
  demo: number
  saltBin?: string
  advisories?: string
  allowPrivateWebhooks?: boolean
  openSignUp?: boolean
  login?: boolean
}

export async function up(options: UpOptions): Promise<void> {
  requireWholePackage('up')
  const saltBin = options.saltBin && saltFolder(options.saltBin)
  const settings = {
    advisories: options.advisories && feed(options.advisories),
    allowPrivateWebhooks: options.allowPrivateWebhooks ?? false,
    openSignUp: options.openSignUp ?? false,
  }
  const mail = await mailOf(options.data, options)
  const address = await requireAddress(options.data, options)
  const { publicUrl } = address
  if (publicUrl && options.demo > 0) {
    throw new CliError('the demo runs on this machine alone; leave out --public-url, or give --demo 0', EXIT.usage)
  }
  const signal = interruption('SIGHUP')
  const interrupted = once(signal, 'abort')

  // On a large machine V8 would let garbage grow to four times the live heap before it collects.
  setFlagsFromString('--heap-growing-percent=30')
  const { startEmbedded } = await import('../../infra/local/stack.ts')
  const service = await startEmbedded({
    dataDir: options.data,
    port: options.port ?? 'usual',
    ...address,
    mail,
    settings: { ...settings, publicUrl },
  })
  let demo: Demo | undefined
  try {
    const { url, ca, dataDir, operatorKey } = service
    await rememberAddress(dataDir, address)
    await rememberMail(dataDir, options)
    const { tenant, key, suspended, firstStart } = await ensureTenant(dataDir, { url, key: operatorKey, ca })
    const login = await keepProfile({ url, key, operatorKey, ca }, tenant, firstStart || Boolean(options.login))
    if (login.at === 'elsewhere' && options.json) note(staysElsewhere(login.where))

    if (suspended) note(`The tenant ${tenant} is suspended${options.demo ? ', so the demo is left out' : ''}.`)
    else if (options.demo > 0) {
      const { Demo } = await import('./demo.ts')
      demo = new Demo({
        api: connect({ url, key, ca }),
        dataDir,
        signal,
        out: options.json ? process.stderr : process.stdout,
      })
      await demo.start(options.demo, saltBin)
    }

    const consoleLink = async (): Promise<string> =>
      suspended ? `${url}/console` : (await connect({ url, key, ca }).call('POST /v1/login-links')).url
    const { localTls } = service.deps.settings
    const othersUrl = publicUrl ?? (ca && url)
    const others = othersUrl
      ? { download: downloadLine(othersUrl, localTls?.publicKeyPin), login: loginLine(othersUrl, localTls?.ca) }
      : undefined
    const ready = options.json
      ? JSON.stringify({ url, operatorKey, tenant, key, ...others })
      : welcome({
          url,
          publicUrl,
          others,
          dataDir,
          tenant,
          login,
          minions: demo?.ids ?? [],
          link: await consoleLink(),
        })
    process.stdout.write(`${ready}\n`)
    await Promise.race([interrupted, service.failed.then((error) => Promise.reject(error))])
  } catch (error) {
    if (!signal.aborted) throw error
  } finally {
    // Minions first, so that they can say that they are leaving.
    await demo?.stop()
    await service.stop()
    // A request that the stop cut short may still be waiting on a timer.
    setTimeout(() => process.exit(), 200).unref()
  }
}

function saltFolder(path: string): string {
  const missing = ['salt-minion', 'salt-call'].find((name) => !existsSync(resolve(path, name)))
  if (missing)
    throw new CliError(`there is no ${missing} in ${path}; give --salt-bin the folder that has it`, EXIT.usage)
  return resolve(path)
}

function feed(source: string): string {
  if (/^https?:\/\//i.test(source) && URL.canParse(source)) return new URL(source).href
  if (existsSync(source)) return resolve(source)
  throw new CliError('--advisories is neither an http(s) URL nor a file that exists; check it', EXIT.usage)
}
