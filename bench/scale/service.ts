import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { Pool } from 'undici'
import { type Client, createClient } from '../../functions/api/client.ts'
import { Fleet } from './fleet.ts'
import type { Host, Used } from './hosts.ts'

/** The minions' requests take turns on this many connections, as they would on a limited number of Lambdas. */
const CONNECTIONS = 64

export interface Measured extends Used {
  ms: number
  requests: number
}

/** The service under test, and what is seen of its requests from outside. */
export class Service {
  readonly worst = { ms: 0, bytes: 0, failures: 0 }
  private requests = 0
  private tenants = 0
  private readonly operator: Client
  private readonly pool: Pool

  private constructor(
    private readonly host: Host,
    private readonly url: string,
    operatorKey: string,
  ) {
    this.operator = createClient({ url, key: operatorKey })
    this.pool = new Pool(url, { connections: CONNECTIONS })
  }

  static async start(host: Host): Promise<Service> {
    const { url, operatorKey } = await host.start()
    return new Service(host, url, operatorKey)
  }

  /** Each checkout fills its own data folder, as only it knows that format. */
  async restartWith(fleets: Fleet[], each: number): Promise<void> {
    const { host } = this
    const seeder: typeof import('./seed.ts') = await import(
      pathToFileURL(join(host.checkout, 'bench/scale/seed.ts')).href
    )
    await host.stop()
    await seeder.seed(host.dataDir, fleets, each)
    await host.start()
  }

  async tenant(): Promise<Fleet> {
    const { key } = await this.operator.call('POST /v1/tenants', { body: { name: `tenant-${++this.tenants}` } })
    const watched: typeof fetch = async (...request) => {
      const began = performance.now()
      const response = await fetch(...request)
      this.saw(response.status, Number(response.headers.get('content-length')), performance.now() - began)
      return response
    }
    return Fleet.of(createClient({ url: this.url, key, fetch: watched }), {
      request: async (options) => {
        const response = await this.pool.request(options)
        this.saw(response.statusCode, Number(response.headers['content-length']), 0)
        return response
      },
    })
  }

  /** The time is that of `work`. The counts include what the worker does afterwards, for at least `tailMs`. */
  async measure(work: () => Promise<unknown>, tailMs = 0): Promise<Measured> {
    await this.host.take()
    const [began, before] = [performance.now(), this.requests]
    await work()
    const ms = performance.now() - began
    await sleep(tailMs)
    return { ...(await this.host.take()), ms, requests: this.requests - before }
  }

  private saw(status: number, bytes: number, ms: number): void {
    const { worst } = this
    this.requests++
    if (status >= 500) worst.failures++
    worst.bytes = Math.max(worst.bytes, bytes)
    worst.ms = Math.max(worst.ms, ms)
  }
}
