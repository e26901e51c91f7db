import { setTimeout as sleep } from 'node:timers/promises'
import { begin } from '../releases/support.ts'

/** How many servers have answered each job. */
const answers = new Map<string, number>()

/**
 * A simulated minion with one file, `version`, and one check, `site`. The version `broken` fails its state, and `502`
 * fails the check. `log` has what it really ran.
 */
export class Server {
  version = 'none'
  log: string[] = []
  away = false
  /** Gives an answer in place of the usual one. */
  instead = (_job) => undefined

  static async enrol(tenant, id: string, options?) {
    return Object.assign(new Server(), { id, minion: await tenant.enrol(id, options) })
  }

  /** What a run with this pin reads; with none, a run that the minion starts by itself. */
  async read(pin?: string) {
    const files = await this.minion.call('POST', 'files', { pin })
    const name = files.defaultEnvironment
    const { manifest, release } = files.environments[name] ?? {}
    if (!manifest) return {}
    const { sha256 } = manifest.files.version
    const { blobs } = await this.minion.call('POST', 'blobs', { pin: files.pin, hashes: [sha256] })
    const { pillar } = await this.minion.call('POST', 'pillar', { pin: files.pin })
    return { version: atob(blobs[sha256].data), releases: { [name]: release }, pillar }
  }

  async answer(job) {
    answers.set(job.jid, (answers.get(job.jid) ?? 0) + 1)
    const other = await this.instead(job)
    if (other) return other
    if (job.fun === 'mother.checks') {
      this.log.push('check')
      const ok = this.version !== '502'
      return {
        retcode: Number(!ok),
        return: { ok, checks: { site: { ok, reason: ok ? 'answered 200' : 'answered 502' } } },
      }
    }
    if (job.fun !== 'state.apply') return void this.log.push(job.fun)
    const { version, releases } = await this.read(job.pin)
    const test = job.kwarg.test === true
    const changed = version !== this.version
    const changes = changed ? { diff: `--- \n+++ \n@@ -1 +1 @@\n-${this.version}\n+${version}\n` } : {}
    const failed = !test && version === 'broken'
    if (!test) this.log.push(`apply ${version}`)
    if (!test) this.version = version
    const state = { result: test && changed ? null : !failed, changes, comment: failed ? 'It will not start' : '' }
    const states = {
      highstate: true,
      test,
      succeeded: Number(!failed),
      changed: Number(changed),
      failed: Number(failed),
    }
    return { retcode: failed ? 2 : 0, return: { 'file_|-site_|-/srv/site_|-managed': state }, releases, states }
  }

  work = () => this.away || this.minion.work((job) => this.answer(job))
}

export async function draft(api, version: string, { files = {}, ...options } = {}): Promise<string> {
  const started = await begin(api, { version, ...files }, options)
  if (started.push) await started.upload()
  return started.push ?? started.current
}

/** Has the servers work until the plan or ship is as wanted. */
export async function until({ api }, servers: Server[], noun: string, id: string, wanted = (_item) => false) {
  for (;;) {
    const item = await api.call(`GET /v1/${noun}/{id}`, { params: { id }, query: { wait: 0.04 } })
    if (item.verdict !== 'running' || wanted(item)) return item
    // Once a step is answered the servers wait, or they could take the next one before `wanted` has seen it.
    const step = item.steps?.at(-1)
    const working = step && answers.get(step.jid) === step.total ? [] : servers
    await Promise.all([sleep(5), ...working.map((server) => server.work())])
  }
}

export async function planned(tenant, servers: Server[], version: string, { target, apply, ...options } = {}) {
  const { environment = 'base' } = options
  const body = { environment, release: await draft(tenant.api, version, options), target, apply }
  return until(tenant, servers, 'plans', (await tenant.api.call('POST /v1/plans', { body })).id)
}
