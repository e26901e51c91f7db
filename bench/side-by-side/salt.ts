/** A stock salt-master with salt-api, on the fastest settings that give the same answers. */

import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { get } from 'node:http'
import { type AddressInfo, createServer } from 'node:net'
import { availableParallelism, userInfo } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { stringify } from 'yaml'
import { runProcess, saltBin } from '../../test/support/salt.ts'
import { Daemon } from './processes.ts'
import { REACTOR } from './project.ts'
import { minionRoot, post, type Returns, type Setting, type Side, startMinion } from './side.ts'

const HOST = '127.0.0.1'

/** None of these can make an answer stale. Stock minions do not check a job's signature. */
const FASTEST = {
  sign_pub_messages: false,
  minion_data_cache_events: false,
  enable_zip_modules: false,
  cython_enable: false,
}

export async function configure(root: string, name: string, settings: object, etc = 'etc/salt'): Promise<string> {
  const folder = join(root, etc)
  const confined = { root_dir: root, sock_dir: 'run', user: userInfo().username, enable_fqdns_grains: false }
  await mkdir(folder, { recursive: true })
  await writeFile(join(folder, name), stringify({ ...confined, ...settings }))
  return folder
}

export const rootsOf = (project: string): object => ({
  file_roots: { base: [join(project, 'salt')] },
  pillar_roots: { base: [join(project, 'pillar')] },
})

/** What salt-api gives for a minion that did not return: 3006 the first, 3008 the second. */
const isSilence = (value: unknown): boolean =>
  value === false || (typeof value === 'string' && value.startsWith('Minion did not return'))

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => (server.address() as AddressInfo).port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

interface Api {
  url: string
  token: string
  /** How many it has not yet answered. */
  calls: number
}

export async function startSalt(setting: Setting): Promise<Side> {
  const { dir, project } = setting
  const bin = saltBin(setting.salt)
  const [publish_port, ret_port] = await freePorts(2)
  const login = { username: 'bench', password: randomUUID(), eauth: 'sharedsecret' }
  const settings = {
    ...rootsOf(project),
    ...(setting.reactor && { reactor: REACTOR }),
    ...FASTEST,
    id: 'master',
    interface: HOST,
    publish_port,
    ret_port,
    auto_accept: true,
    netapi_enable_clients: ['local', 'local_async'],
    sharedsecret: login.password,
    external_auth: { sharedsecret: { bench: ['.*'] } },
  }
  const config = await configure(join(dir, 'service'), 'master', settings)
  const master = new Daemon(join(bin, 'salt-master'), ['-c', config])
  await master.until(async () => existsSync(join(dir, 'service/run/workers.ipc')))

  async function startApi(): Promise<Api> {
    const [port] = await freePorts(1)
    const own = { rest_cherrypy: { host: HOST, port, disable_ssl: true }, api_pidfile: `run/api-${port}.pid` }
    const folder = await configure(join(dir, 'service'), 'master', { ...settings, ...own }, `etc/api-${port}`)
    const api = { url: `http://${HOST}:${port}`, token: '', calls: 0 }
    await new Daemon(join(bin, 'salt-api'), ['-c', folder]).until(async () => {
      const answer = await post<{ return: [{ token: string }] }>(`${api.url}/login`, {}, login).catch(() => undefined)
      api.token = answer?.return[0].token ?? ''
      return api.token !== ''
    })
    return api
  }
  const first = await startApi()
  const { url, token } = first
  const apis = [first]

  async function run(tgt: string[] | '*', fun: string, more = {}): Promise<Returns> {
    const call = { client: 'local', tgt, tgt_type: tgt === '*' ? 'glob' : 'list', fun, ...more }
    const api = apis.reduce((idlest, other) => (other.calls < idlest.calls ? other : idlest))
    api.calls++
    const answer = post<{ return: [Returns] }>(api.url, { 'x-auth-token': api.token }, [call])
    const [returns] = (await answer.finally(() => api.calls--)).return
    return Object.fromEntries(Object.entries(returns).map(([id, value]) => [id, isSilence(value) ? undefined : value]))
  }

  let stream: AsyncIterator<string> | undefined
  async function react(tgt: string, word: string): Promise<void> {
    if (!stream) {
      const [response] = await once(get(`${url}/events`, { headers: { 'x-auth-token': token } }), 'response')
      stream = createInterface(response)[Symbol.asyncIterator]()
      // salt-api joins the bus only after its first line.
      await sleep(2000)
    }
    const call = { client: 'local_async', tgt, fun: 'event.send', arg: ['bench/ask', { word }] }
    await post(url, { 'x-auth-token': token }, [call])
    for (;;) {
      const { done, value } = await stream.next()
      if (done) throw new Error("salt-api's event stream has ended")
      if (value.startsWith('data: ') && JSON.parse(value.slice('data: '.length)).data.return === word) return
    }
  }

  return {
    name: 'Salt',
    dir,
    run,
    react,
    // The master would keep its list of files for 20 s.
    publish: () => rm(join(dir, 'service/var/cache/salt/master/file_lists/roots/base.p'), { force: true }),
    // salt-api builds Salt's loaders for each request, and Python lets one process use one core.
    async expectCallers() {
      while (apis.length < availableParallelism()) apis.push(await startApi())
    },
    async join(id) {
      await configure(minionRoot(dir, id), 'minion', { id, master: HOST, master_port: ret_port, publish_port })
      const minion = startMinion(setting, id)
      // A ping before its pillar is cached would only be waited out.
      const cached = ['minions', 'grains'].map((bank) => join(dir, 'service/var/cache/salt/master', bank))
      await minion.until(async () =>
        cached.some((bank) => [id, `${id}.p`].some((name) => existsSync(join(bank, name)))),
      )
      await minion.until(async () => (await run([id], 'test.ping', { timeout: 1, gather_job_timeout: 1 }))[id] === true)
      return minion
    },
    pingByCli: (id) => runProcess(join(bin, 'salt'), ['-c', config, '--static', '--out=json', '-L', id, 'test.ping']),
  }
}
