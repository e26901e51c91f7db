/** One story: the real 0.1.0, with its minion, gateways and CLI, is taken to this version and loses nothing. */
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { Webhook } from 'standardwebhooks'
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { CLI, runCli } from '../support/cli.ts'
import { scratchFolders, writeTree } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'
import { releasedDist, VERSION_0_1_0 } from '../support/released-build.ts'
import { installMinion, runInstallScript, saltBin, saltEnv } from '../support/salt.ts'
import { daemon, startStockMinion, stockMaster } from '../support/salt-master.ts'
import { startSshd } from '../support/sshd.ts'
import { answerBreaks, inOrder } from './answer-breaks.ts'
import { writeRoster } from './gateways.ts'

const dir = scratchFolders()()
const env = saltEnv({ HOME: join(dir, 'home'), XDG_CONFIG_HOME: '', XDG_CACHE_HOME: '' })
const stops: (() => unknown)[] = []
const until = (holds: () => unknown) => vi.waitUntil(holds, { timeout: 200_000, interval: 300 })

/** Both versions' CLIs read the profile that the first `mother up` saved. */
function cliAt(path: () => string) {
  const attempt = (...args: string[]) =>
    new Promise((resolve) => {
      execFile(process.execPath, [path(), ...args], { env, cwd: dir }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      )
    })
  async function succeed(...args: string[]) {
    const { code, stdout, stderr } = await attempt(...args, '--json')
    expect(code, `mother ${args.join(' ')}: ${stdout}${stderr}`).toBe(0)
    return JSON.parse(stdout)
  }
  return Object.assign(succeed, { attempt })
}

let oldPath: string
const oldCli = cliAt(() => oldPath)
const newCli = cliAt(() => CLI)

async function up(path: string, port: string) {
  const args = [path, 'up', '--port', port, '--json', '--allow-private-webhooks']
  const child = spawn(process.execPath, args, { env, cwd: dir })
  const [exited, stderr] = [once(child, 'close'), text(child.stderr)]
  function stop() {
    child.kill('SIGINT')
    return exited
  }
  stops.push(stop)
  for await (const line of createInterface(child.stdout)) return { ...JSON.parse(line), stop }
  throw new Error(`mother up failed: ${await stderr}`)
}

let service
let key: string
let web
let sshGateway
let webhook
let before
let extension: string
const heard = []
const held = {}

async function get(path: string) {
  const response = await fetch(service.url + path, { headers: { authorization: `Bearer ${key}` } })
  expect(response.status, path).toBe(200)
  return response.json()
}

const allConnected = async () => (await get('/v1/minions')).items.every(({ presence }) => presence === 'connected')
const returnsOf = ({ minions }) => Object.fromEntries(Object.entries(minions).map(([id, run]) => [id, run.return]))
const extensionIn = (root: string, name: string) => readlinkSync(join(dir, root, 'opt', name, 'current'))
const daemonPid = () => readFileSync(join(web.root, 'var/run/salt-minion.pid'), 'utf8')
const page = (id: string) => readFileSync(join(dir, `${id}.txt`), 'utf8').trim()

/** Only this version's minion and gateway call returners, so this shows which code is running. */
async function withReturner() {
  const { stdout } = await newCli.attempt('run', '-L', 'web1,db1', 'test.ping', '--return', 'local', '--json')
  return Object.fromEntries(Object.entries(JSON.parse(stdout).minions).map(([id, run]) => [id, run.status]))
}

function writeProject(greeting: string, more = '') {
  writeTree(join(dir, 'project'), {
    'salt/top.sls': 'base:\n  web:\n    - match: nodegroup\n    - site\n',
    'salt/site.sls': `${dir}/{{ grains.id }}.txt:
  file.managed:
    - contents: ${greeting} {{ pillar.name }} {{ pillar.db.password }}
${more}`,
    'pillar/top.sls': "base:\n  '*': [site]\n",
    'pillar/site.sls': `name: {{ grains.id | upper }}\ngreeting: ${greeting}\n`,
  })
}

async function installGateway(kind: string, id: string, ...args: string[]) {
  const where = ['--gateway', kind, '--id', id, '--root', join(dir, id), '--salt-bin', saltBin()]
  const { code, stderr } = await runInstallScript(service.url, [...where, ...args])
  expect(code, stderr).toBe(0)
}

function startSshGateway() {
  sshGateway = daemon(join(dir, 'bastion/opt/mother-ssh-gateway/run'))
  stops.push(sshGateway.kill)
}

async function listenForWebhooks() {
  const receiver = createServer(async (request, response) => {
    heard.push({ body: await text(request), headers: request.headers })
    response.end()
  })
  await once(receiver.listen(0, '127.0.0.1'), 'listening')
  stops.push(() => receiver.close().closeAllConnections())
  return `http://127.0.0.1:${receiver.address().port}`
}

/** Gives the types of the webhooks whose signatures hold under the secret that 0.1.0 gave. */
const typesHeard = () => heard.map(({ body, headers }) => new Webhook(webhook.secret).verify(body, headers).type)

async function startFleet() {
  const { token } = await oldCli('token', 'create', '--category', 'production', '--label', 'team=shop')
  const { token: gatewayToken } = await oldCli('token', 'create', '--gateway', '--category', 'production')
  web = await installMinion({ url: service.url, token, id: 'web1', dir, config: { grains: { role: 'web' } } })
  stops.push(web.stop)
  await web.start({ wait: false })

  const sshd = await startSshd()
  stops.push(sshd.stop)
  writeRoster(join(dir, 'bastion'), sshd)
  await installGateway('ssh', 'bastion', '--token', gatewayToken)
  startSshGateway()

  const master = await stockMaster(join(dir, 'dc1'), '3008')
  await installGateway('master', 'dc1', '--token', gatewayToken)
  stops.push(master.start().kill, startStockMinion(join(dir, 'db1'), 'db1', '3008', [master]).kill)
  await until(async () => (await get('/v1/minions?grains=os')).items.filter(({ grains }) => grains.os).length === 3)
  await until(allConnected)
}

/** Starts a job that notes each start, and ends only when `finish` is called. */
async function holdJob(name: string) {
  const [started, gate] = [join(dir, `${name}.started`), join(dir, `${name}.go`)]
  const script = `echo once >> ${started}; until [ -e ${gate} ]; do sleep 0.2; done; cat ${started}`
  const { jid } = await oldCli('run', 'web1', 'cmd.run', script, '--async')
  await until(() => existsSync(started))
  return { jid, finish: () => writeFileSync(gate, '') }
}

/** All that the API shows, but for the jobs that are meant to end meanwhile. */
async function everything() {
  const settled = (job) => !Object.values(held).some(({ jid }) => jid === job.jid)
  const jobs = (await get('/v1/jobs')).items.filter(settled)
  const paths = [
    ...['alert-rules', 'alerts', 'apikeys', 'audit', 'categories', 'gateways', 'keys', 'nodegroups', 'oidc/rules'],
    ...['pillar/values', 'releases', 'tokens', 'webhooks', `webhooks/${webhook.id}/deliveries`],
    ...['web1', 'web3', 'db1'].map((id) => `minions/${id}`),
    ...jobs.map(({ jid }) => `jobs/${jid}`),
  ].map((path) => `/v1/${path}`)
  const answers = await Promise.all(paths.map(async (path) => [path, inOrder(path, await get(path))]))
  return { ...Object.fromEntries(answers), jobs: { items: jobs } }
}

beforeAll(async () => {
  oldPath = join(await releasedDist(VERSION_0_1_0), 'cli/mother.js')
}, 900_000)

beforeAll(async () => {
  service = await up(oldPath, '0')
  key = service.key
  writeProject('Hello', 'broken: test.fail_without_changes\n')
  for (const args of [
    ['category', 'set', 'production', '--environments', 'live', '--stale-after', '12h'],
    ['nodegroup', 'set', 'web', 'web* and G@role:web'],
    ['pillar', 'set', 'db:password', 'hunter2', '--category', 'production'],
    ['apikey', 'create', 'deploy', '--role', 'run', '--category', 'production', '--function', 'state.*'],
    ['oidc', 'add', 'deploy', '--issuer', 'github', '--subject', 'repo:acme/site:*', '--role', 'run'],
    ['alert', 'rule', 'set', 'old-shop', '--package', 'shop', '--below', '2'],
    ['push', 'project', '--env', 'live', '-m', 'First'],
  ])
    await oldCli(...args)
  webhook = await oldCli('webhook', 'add', await listenForWebhooks(), '--events', 'minion.failing,alert.resolved')
  await startFleet()
  await oldCli('pillar', 'set', 'own', 'only-for-web1', '--minion', 'web1')
  expect((await oldCli.attempt('run', 'web1', 'state.apply')).code).toBe(1)
  await until(async () => (await get(`/v1/webhooks/${webhook.id}/deliveries`)).items[0]?.status === 'delivered')
  await oldCli('tenant', 'export', service.tenant, 'export.tar.gz')
  held.running = await holdJob('running')
  held.waiting = await holdJob('waiting')
  extension = extensionIn('web1', 'mother')
  before = { answers: await everything(), pid: daemonPid() }

  expect(await service.stop()).toEqual([0, null])
  held.waiting.finish()
  const journal = join(web.root, 'var/lib/mother/journal/held')
  await until(() => existsSync(join(journal, `${held.waiting.jid}.result`)))
  service = await up(CLI, new URL(service.url).port)
}, 900_000)

afterAll(async () => {
  for (const job of Object.values(held)) job.finish()
  for (const stop of stops.reverse()) await stop()
})

describe('once the service is upgraded', () => {
  it('has all that 0.1.0 had', async () => {
    expect((await oldCli.attempt('--version')).stdout).toBe('0.1.0\n')
    expect((await newCli.attempt('--version')).stdout).toBe(`${manifest.version}\n`)
    expect(before.answers['/v1/alerts'].items).toContainEqual(expect.objectContaining({ kind: 'minion.failing' }))
    expect(answerBreaks(before.answers, await everything(), '')).toEqual([])
  })

  it('takes the return that was waiting, and that of the job that was running, and starts neither again', async () => {
    expect(returnsOf(await oldCli('job', 'wait', held.waiting.jid))).toEqual({ web1: 'once' })
    held.running.finish()
    expect(returnsOf(await oldCli('job', 'wait', held.running.jid))).toEqual({ web1: 'once' })
  })

  it('lets the old CLI reach the old minion and both old gateways', async () => {
    await until(allConnected)
    expect(returnsOf(await oldCli('run', '*', 'test.ping'))).toEqual({ db1: true, web1: true, web3: true })
  })

  it('applies a push of the old CLI with the old secrets, and tells the old webhook that the alert is over', async () => {
    writeProject('Welcome')
    await oldCli('push', 'project', '--env', 'live')
    await oldCli('run', '-N', 'web', 'state.apply')
    expect([page('web1'), page('web3')]).toEqual(['Welcome WEB1 hunter2', 'Welcome WEB3 hunter2'])
    expect(JSON.stringify(await newCli('pillar', 'show', 'web1', '--reveal'))).toContain('only-for-web1')
    await expect.poll(typesHeard).toEqual(['minion.failing', 'alert.resolved'])
  })

  it('plans rightly on the old minion and the old SSH gateway, and leaves no draft in force there', async () => {
    writeProject('Draft')
    const plan = JSON.stringify(await newCli('plan', 'project', '--env', 'live'))
    for (const id of ['WEB1', 'WEB3']) expect(plan).toContain(`+Draft ${id}`)
    expect(plan).not.toContain('hunter2')
    expect([page('web1'), page('web3')]).toEqual(['Welcome WEB1 hunter2', 'Welcome WEB3 hunter2'])

    await service.stop()
    const offline = await web.call('state.apply')
    service = await up(CLI, new URL(service.url).port)
    expect([offline.code, page('web1')], offline.stderr).toEqual([0, 'Welcome WEB1 hunter2'])
  })

  it('refuses to ship to the old minion, and changes nothing', async () => {
    await until(allConnected)
    const shipped = await newCli.attempt('ship', 'project', '--env', 'live', '--yes')
    expect([shipped.code, shipped.stdout + shipped.stderr]).toEqual([
      1,
      expect.stringContaining('mother minion upgrade'),
    ])
    expect([page('web1'), page('web3')]).toEqual(['Welcome WEB1 hunter2', 'Welcome WEB3 hunter2'])
  })

  it("skips the old minion and the old gateway's in a job with a returner", async () => {
    expect(await withReturner()).toEqual({ db1: 'skipped', web1: 'skipped' })
  })

  it('has done all that with the minion as it was', () => {
    expect([daemonPid(), extensionIn('web1', 'mother')]).toEqual([before.pid, extension])
  })
})

describe('the rest of the upgrade', () => {
  it('brings the minion and both gateways to this version, under the keys that they had', async () => {
    await newCli('minion', 'upgrade')
    await expect.poll(async () => (await get('/v1/minions/web1')).extension?.status).toBe('current')
    await installGateway('master', 'dc1')
    await installGateway('ssh', 'bastion')
    await sshGateway.kill()
    startSshGateway()

    const current = extensionIn('web1', 'mother')
    expect(current).not.toBe(extension)
    expect(extensionIn('dc1', 'mother-master-gateway')).toBe(current)
    expect(extensionIn('bastion', 'mother-ssh-gateway')).toBe(current)
    const pinged = await newCli('run', '*', 'test.ping', '--queue-for', '3m', '-t', '180')
    expect(returnsOf(pinged)).toEqual({ db1: true, web1: true, web3: true })
    await expect.poll(withReturner).toEqual({ db1: 'succeeded', web1: 'succeeded' })
    expect(answerBreaks(before.answers['/v1/keys'], await get('/v1/keys'), 'keys')).toEqual([])
  })

  it('then ships', async () => {
    const shipped = await newCli.attempt('ship', 'project', '--env', 'live', '--yes')
    // An SSH host runs no checks, which leaves a ship incomplete.
    expect(shipped.code, shipped.stdout + shipped.stderr).toBe(3)
    expect([page('web1'), page('web3')]).toEqual(['Draft WEB1 hunter2', 'Draft WEB3 hunter2'])
  })
})

it("imports 0.1.0's export into another service, with its keys, releases and secrets", async () => {
  const other = await startMother()
  onTestFinished(() => other.stop())
  const cli = async (credential: string, ...args: string[]) => {
    const ran = await runCli([...args, '--json'], { env: { ...env, MOTHER_URL: other.url, MOTHER_KEY: credential } })
    expect(ran.code, ran.stderr).toBe(0)
    return ran.json()
  }
  await cli(other.operatorKey, 'tenant', 'import', join(dir, 'export.tar.gz'))
  for (const path of ['keys', 'nodegroups', 'categories', 'releases', 'alert-rules', 'oidc/rules', 'pillar/values']) {
    const response = await fetch(`${other.url}/v1/${path}`, { headers: { authorization: `Bearer ${key}` } })
    expect(answerBreaks(before.answers[`/v1/${path}`], await response.json(), path)).toEqual([])
  }
  expect((await cli(key, 'pillar', 'show', 'web1', '--reveal')).pillar).toEqual({
    name: 'WEB1',
    greeting: 'Hello',
    db: { password: 'hunter2' },
    own: 'only-for-web1',
  })
})
