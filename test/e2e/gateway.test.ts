import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest'
import { parse, stringify } from 'yaml'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { installMinion, runInstallScript, saltBin } from '../support/salt.ts'
import { saltApi } from '../support/salt-api.ts'
import { daemon, engineOf, MASTER_KEY, startStockMinion, stockMaster, writeUnder } from '../support/salt-master.ts'
import { runInScratchRoot } from '../support/scratch-root/index.ts'
import { freePort, type Sshd, startSshd } from '../support/sshd.ts'

const AWKWARD = ['007', `it's "a" # b\n\\n é😀`, '', { none: null, list: [1.5, true] }]

let mother: Mother
let tenant: TestTenant

beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother?.stop())

const at = (...names: string[]) => join(mother.dir, ...names)
const lines = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : [])
const byMinion = (minions, pick) => Object.fromEntries(Object.entries(minions).map(([id, run]) => [id, pick(run)]))
const runOne = async (id: string, fun: string, more = {}) => (await tenant.run(id, fun, more)).minions[id]
const shell = (command: string) => ({ arg: [command], kwarg: { python_shell: true } })
const gatewayNamed = (id: string) => tenant.api.call('GET /v1/gateways/{id}', { params: { id } })

/** Each minion's route, once its grains are in. */
async function routes() {
  const minions = await tenant.api.all('GET /v1/minions', { query: { grains: 'kernel' } })
  return Object.fromEntries(minions.map(({ id, route, grains }) => [id, grains.kernel ? route : `${route}?`]))
}

const routesBecome = (wanted) =>
  vi.waitFor(async () => expect(await routes()).toEqual(wanted), { timeout: 150_000, interval: 500 })

function install(kind: string, root: string, salt, ...args: string[]) {
  return runInstallScript(mother.url, ['--gateway', kind, '--root', root, '--salt-bin', saltBin(salt), ...args])
}

async function push(files: Record<string, string>) {
  writeUnder(at(tenant.name), files)
  expect(await tenant.cli(['push', at(tenant.name)])).toMatchObject({ code: 0 })
}

/** It says that it has started, and ends when it is told to. */
function gatedJob(name: string) {
  const [log, gate] = [at(`${name}.log`), at(`${name}.gate`)]
  return {
    request: shell(`echo started >> ${log}; until [ -e ${gate} ]; do sleep 0.3; done; echo ended >> ${log}; echo done`),
    log: () => lines(log),
    release: () => writeFileSync(gate, ''),
  }
}

async function killedRun(id: string) {
  const job = gatedJob(`killed-${id}`)
  const { jid } = await tenant.start(id, 'cmd.run', job.request)
  await expect.poll(job.log).toEqual(['started'])
  await tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid }, body: { kill: true } })
  const { minions } = await tenant.wait(jid)
  job.release()
  return minions[id]
}

describe('two masters, a shared minion and a direct one', () => {
  const ALL = ['a1', 'b1', 'direct', 'shared']
  const running = {}
  let dc1
  let dc2

  beforeAll(async () => {
    tenant = await mother.tenant('masters')
    const token = await tenant.token({ gateway: true })
    await push({ 'salt/top.sls': "base:\n  '*': [mine]\n", 'salt/mine.sls': 'from-mother:\n  test.nop\n' })
    running.direct = await installMinion({ url: mother.url, token: await tenant.token(), id: 'direct', dir: at() })
    dc1 = await stockMaster(at('dc1'), '3008', { order_masters: true })
    dc2 = await stockMaster(at('dc2'), '3006')
    writeUnder(dc2.root, { 'etc/salt/pki/master/minions/direct': MASTER_KEY.publicKey })
    for (const [id, master] of Object.entries({ dc1, dc2 })) {
      writeUnder(master.root, { 'srv/salt/top.sls': "base:\n  '*': [own]\n", 'srv/salt/own.sls': `${id}: test.nop\n` })
      expect(await install('master', master.root, master.salt, '--token', token, '--id', id)).toMatchObject({ code: 0 })
      running[id] = master.start()
    }
    await running.direct.start()
    running.a1 = startStockMinion(at('a1'), 'a1', '3008', [dc1])
    running.b1 = startStockMinion(at('b1'), 'b1', '3006', [dc2])
    running.shared = startStockMinion(at('shared'), 'shared', '3006', [dc1, dc2])
    await routesBecome({ a1: 'master:dc1', b1: 'master:dc2', direct: 'direct', shared: 'master:dc1,dc2' })
  }, 400_000)
  afterAll(() => Promise.all(Object.values(running).map((each) => each.kill())))

  it('runs one job once on each of the four', async () => {
    const command = `echo {{ grains.id }} | tee -a ${at('ran')}`
    const ran = await tenant.cli(['run', '--json', '-G', 'kernel:Linux', 'cmd.run', command, 'template=jinja'])

    expect(ran.code, ran.stdout).toBe(0)
    expect(byMinion(ran.json().minions, (run) => run.return)).toEqual(Object.fromEntries(ALL.map((id) => [id, id])))
    expect(lines(at('ran')).sort()).toEqual(ALL)
  })

  it("lists the same four in keys, in an async job and in the highstate's history, each with its own master's states", async () => {
    const login = await saltApi(mother.url).send('/login', { username: 'masters', password: tenant.key, eauth: 'pam' })
    const api = saltApi(mother.url, login.json.return[0].token)
    expect((await api.wheel('key.list_all')).return).toMatchObject({ minions: ALL, minions_denied: [] })

    const { jid, minions } = await api.call({ client: 'local_async', tgt: '*', fun: 'state.highstate' })
    expect(minions.toSorted()).toEqual(ALL)
    await tenant.wait(jid)
    expect(Object.keys(await api.runner('jobs.list_jobs', { search_function: 'state.highstate' }))).toEqual([jid])
    const { Result } = await api.runner('jobs.list_job', { jid })
    expect(byMinion(Result, (result) => Object.values(result.return)[0].__id__)).toEqual({
      a1: 'dc1',
      b1: 'dc2',
      direct: 'from-mother',
      shared: expect.stringMatching(/^dc[12]$/),
    })
    const listed = await tenant.api.all('GET /v1/minions')
    expect(listed.filter(({ conformity }) => conformity?.jid === jid).map(({ id }) => id)).toEqual(ALL)
  })

  it('passes arguments intact, even one that looks like a keyword', async () => {
    const { return: got } = await runOne('a1', 'test.arg_clean', { arg: AWKWARD, kwarg: { all: AWKWARD } })
    expect(got).toEqual({ args: AWKWARD, kwargs: { all: AWKWARD } })
    expect(await runOne('b1', 'test.echo', { arg: ['LANG=C ls'] })).toMatchObject({ return: 'LANG=C ls' })
  })

  it("has a master's minion call the job's returner", async () => {
    await runOne('b1', 'test.echo', { arg: ['kept'], ret: 'rawfile_json', retKwargs: { filename: at('returned') } })
    await expect.poll(() => lines(at('returned')).map((line) => JSON.parse(line).return)).toEqual(['kept'])
  })

  it("carries the mine of a 3006 master's minion", async () => {
    await runOne('b1', 'mine.send', { arg: ['test.ping'] })
    expect((await runOne('direct', 'mine.get', { arg: ['b*', 'test.ping'] })).return).toEqual({ b1: true })
  })

  it("refuses a gateway that claims a direct minion's id", async () => {
    expect(await gatewayNamed('dc2')).toMatchObject({ minions: ['b1', 'shared'] })
    expect((await tenant.cli(['gateway', 'show', 'dc2'])).stdout).toMatch(/Refused:\n +direct is enrolled directly/)
  })

  it('loses no return and repeats no job when the engine dies in the middle of one', async () => {
    const job = gatedJob('engine')
    const { jid } = await tenant.start('b1', 'cmd.run', job.request)
    await expect.poll(job.log).toEqual(['started'])

    // Frozen first, so that the return certainly comes while no engine listens.
    const engine = engineOf(running.dc2.pid)
    process.kill(engine, 'SIGSTOP')
    job.release()
    const cached = () => readdirSync(join(dc2.root, 'var/cache/salt/master/jobs'), { recursive: true })
    const holdsReturn = (name) =>
      name.endsWith('b1/return.p') && readFileSync(join(dc2.root, 'var/cache/salt/master/jobs', name)).includes('done')
    await expect.poll(() => cached().some(holdsReturn)).toBe(true)
    process.kill(engine, 'SIGKILL')

    expect((await tenant.wait(jid)).minions.b1).toMatchObject({ status: 'succeeded', return: 'done' })
    expect(await runOne('b1', 'test.ping')).toMatchObject({ return: true })
    expect(job.log()).toEqual(['started', 'ended'])
  })

  it('kills a job', async () => {
    expect(await killedRun('b1')).toMatchObject({ status: 'failed', return: 'The job was killed by signal 9.' })
  })

  it('gives a minion its master back when its adoption fails', async () => {
    const obstacle = 'etc/salt/minion.d/obstacle.conf'
    writeUnder(running.a1.root, { [obstacle]: { disable_engines: ['mother'] } })
    const ran = await tenant.cli(['minion', 'adopt', 'a1', 'b1', '--no-compare', '--timeout', '5s', '--json'])
    rmSync(join(running.a1.root, obstacle))

    expect(ran.json().minions).toEqual({
      a1: {
        status: 'failed',
        reason: expect.stringMatching(/^it is back with its master: it did not report within 5 s/),
      },
      b1: { status: 'skipped' },
    })
    expect(ran.code).toBe(1)
    expect(await routes()).toMatchObject({ a1: 'master:dc1', b1: 'master:dc2' })
    await Promise.all([running.a1.kill(), running.direct.kill()])
  }, 300_000)

  it('reaches the minions behind a syndic, which is not a minion itself', async () => {
    running.syndic = dc2.startSyndic('syndic', dc1)
    await routesBecome({ a1: 'master:dc1', b1: 'master:dc1,dc2', direct: 'direct', shared: 'master:dc1,dc2' })

    const engine = engineOf(running.dc2.pid)
    process.kill(engine, 'SIGSTOP') // So that the syndic is the only way.
    expect(await runOne('b1', 'test.echo', { arg: ['below'] })).toMatchObject({ status: 'succeeded', return: 'below' })
    process.kill(engine, 'SIGCONT')
  })

  it('reaches the shared minion while one of its masters is down', async () => {
    await Promise.all([running.syndic?.kill(), running.dc1.kill()])
    expect(await runOne('shared', 'cmd.run', shell(`echo once >> ${at('alone')}`))).toMatchObject({
      status: 'succeeded',
    })
    expect(lines(at('alone'))).toEqual(['once'])
  })
})

describe('an SSH gateway', () => {
  let sshd: Sshd
  let gateway
  let roster
  const start = () => daemon(at('bastion/opt/mother-ssh-gateway/run'))
  const saveRoster = (text: string) => writeUnder(at('bastion'), { 'etc/salt/roster': text })

  beforeAll(async () => {
    tenant = await mother.tenant('ssh')
    sshd = await startSshd()
    // salt-ssh splits each option into words, which lets `-F` keep the real ~/.ssh out.
    const options = (first: string[]) => [...first, ...sshd.sshOptions, 'LogLevel=ERROR -F /dev/null']
    const web = { host: sshd.host, port: sshd.port, user: sshd.user, priv: sshd.key, thin_dir: join(sshd.dir, 'thin') }
    roster = {
      web: { ...web, ssh_options: options([]), grains: { role: 'front' } },
      down: { ...web, ssh_options: options([]), port: await freePort() },
      stranger: { ...web, ssh_options: options(['UserKnownHostsFile=/dev/null']) },
    }
    const enrol = ['--id', 'bastion', '--token', await tenant.token({ gateway: true, uses: 1, category: 'production' })]

    writeUnder(at('bastion'), {
      'etc/salt/master': { ssh_max_procs: 1, ssh_minion_opts: { enable_fqdns_grains: false } },
    })
    saveRoster('web:\n  user: me\n  passwd: !hunter2\n')
    const refused = await install('ssh', at('bastion'), '3008', ...enrol)
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/cannot read the roster .*line 3/) })
    expect(refused.stderr).not.toContain('hunter2')

    saveRoster(`\ufeff${stringify(roster).replaceAll('\n', '\r\n')}`)
    expect(await install('ssh', at('bastion'), '3008', ...enrol)).toMatchObject({ code: 0, stderr: '' })
    gateway = start()
    await routesBecome({ web: 'ssh:bastion', down: 'ssh:bastion?', stranger: 'ssh:bastion?' })
  }, 300_000)
  afterAll(() => Promise.all([gateway?.kill(), sshd?.stop()]))

  it('passes quotes and keywords intact', async () => {
    const { return: got } = await runOne('web', 'test.arg_clean', { arg: AWKWARD, kwarg: { all: AWKWARD } })
    expect(got).toEqual({ args: AWKWARD, kwargs: { all: AWKWARD } })

    const request = {
      arg: [`A=1 printf '%s|' "$B" "it's"; exit 255`],
      kwarg: { env: { B: 'a b' }, python_shell: true },
    }
    expect(await runOne('web', 'cmd.run', request)).toMatchObject({
      status: 'failed',
      retcode: 255,
      return: "a b|it's|",
    })
  })

  it("applies the tenant's release with the host's own pillar, and keeps none of it", async () => {
    expect(await tenant.cli(['nodegroup', 'set', 'front', 'G@role:front'])).toMatchObject({ code: 0 })
    await push({
      'salt/site.sls': "base:\n  'N@front': [motd]\n",
      'salt/motd.sls': `${at('motd')}:\n  file.managed: [{source: 'salt://motd.j2'}, {template: jinja}]\n`,
      'salt/motd.j2': "<< pillar.secrets | join >> << grains.mother.category >> << salt['own.word']() >>\n",
      'mother.yaml': `settings:
        jinja_env: {variable_start_string: '<<', variable_end_string: '>>'}
        state_top: site.sls`,
      'salt/_modules/own.py': 'def word():\n    return "custom"\n',
      'pillar/site.sls': 'base:\n  web: [web]\n  down: [down]\n',
      'pillar/web.sls': 'secrets: {of-web-{{ grains.kernel }}: 1}\n',
      'pillar/down.sls': 'secrets: {of-down: 1}\n',
    })
    const run = await runOne('web', 'state.apply')

    expect(run, JSON.stringify(run)).toMatchObject({ status: 'succeeded', releases: { base: expect.any(String) } })
    expect(lines(at('motd'))).toEqual(['of-web-Linux production custom'])
    const withSecret = () =>
      readdirSync(at('bastion'), { recursive: true, withFileTypes: true }).filter(
        (each) => each.isFile() && readFileSync(join(each.parentPath, each.name)).includes('of-web-Linux'),
      )
    // The caller may have the return before the gateway has cleared its journal.
    await expect.poll(withSecret).toEqual([])
  })

  it('runs no state when the pillar does not render', async () => {
    await push({ 'pillar/web.sls': 'secrets: {{ missing.name }}\n', 'salt/motd.sls': 'harmless: test.nop\n' })
    const run = await runOne('web', 'state.apply')
    expect(run.status).toBe('failed')
    expect(run.return.join()).toMatch(/^Pillar failed to render/)
  })

  it("names SSH's reason for a host that it cannot reach, and Salt's for a missing function", async () => {
    const { minions } = await tenant.run('*', 'test.nothing')
    expect(minions).toMatchObject({
      down: { status: 'unreachable', reason: expect.stringMatching(/^ssh: .*Connection refused/) },
      stranger: { status: 'unreachable', reason: expect.stringMatching(/host key is not known/) },
      web: { status: 'failed', return: "'test.nothing' is not available." },
    })
  })

  it('waits for a slow job, through a restart, runs no more at once than ssh_max_procs, and cancels one that waits', async () => {
    const job = gatedJob('ssh')
    const { jid } = await tenant.start('web', 'cmd.run', job.request)
    await expect.poll(job.log).toEqual(['started'])
    await gateway.kill()
    gateway = start()
    const next = await tenant.start('down', 'test.ping')
    await expect.poll(() => tenant.statuses(next.jid)).toEqual({ down: 'running' })
    await sleep(3000) // Time in which a gateway with no bound would find the host down.
    expect(await tenant.statuses(next.jid)).toEqual({ down: 'running' })
    const unwanted = await tenant.start('web', 'cmd.run', shell(`echo unwanted >> ${at('ssh.log')}`))
    await expect.poll(() => tenant.statuses(unwanted.jid)).toEqual({ web: 'running' })
    await tenant.api.call('POST /v1/jobs/{jid}/cancel', { params: { jid: unwanted.jid }, body: {} })
    expect((await tenant.wait(unwanted.jid)).minions.web.status).toBe('cancelled')
    job.release()

    expect((await tenant.wait(jid)).minions.web).toMatchObject({ status: 'succeeded', return: 'done' })
    expect((await tenant.wait(next.jid)).minions.down.status).toBe('unreachable')
    expect(job.log()).toEqual(['started', 'ended'])
  })

  it('kills a job', async () => {
    expect(await killedRun('web')).toMatchObject({ status: 'failed', return: expect.stringContaining('was cancelled') })
    const scratch = () => readdirSync(at('bastion/var/lib/mother-ssh-gateway/hosts'))
    await expect.poll(() => scratch().filter((name) => !name.endsWith('.lock'))).toEqual([])
  })

  it('follows the roster, but keeps its hosts while the file is broken', async () => {
    saveRoster('web: [')
    await expect.poll(gateway.log).toMatch(/The hosts stay as they were: cannot read the roster/)
    expect((await gatewayNamed('bastion')).minions).toEqual(['down', 'stranger', 'web'])

    saveRoster(stringify({ web: roster.web }))
    await expect.poll(routes).toEqual({ web: 'ssh:bastion' })
  })

  it('leaves nothing of its own when removed', async () => {
    expect(await install('ssh', at('bastion'), '3008', '--uninstall')).toMatchObject({ code: 0 })
    const left = readdirSync(at('bastion'), { recursive: true })
    expect(left.filter((name) => name.includes('mother'))).toEqual([])
    expect(left).toContain('etc/salt/roster')
  })
})

it('restarts the master only for a new configuration, and gives the SSH gateway a unit, through a stand-in for systemctl', async () => {
  tenant = await mother.tenant('systemd')
  writeUnder(at('system'), {
    'etc/salt/master': { engines: [{ test: {} }] },
    'etc/salt/roster': 'web: 127.0.0.1\n',
    'opt/salt-bin/systemctl': '#!/bin/sh\necho "$*" >>/tmp/calls\n',
  })
  const script = `
    chmod +x /opt/salt-bin/systemctl; mkdir -p /run/systemd/system
    install() { curl -fsS ${mother.url}/install.sh | sh -s -- --salt-bin "$SALT_BIN" --gateway "$@"; }
    install master; install master; install ssh`
  const env = { MOTHER_TOKEN: await tenant.token({ gateway: true }) }
  const { code, stdout, stderr } = await runInScratchRoot(at('system'), script, env)

  expect(code, stderr).toBe(0)
  expect(stdout.match(/Nothing changed/g)).toHaveLength(1)
  expect(lines(at('system/tmp/calls'))).toEqual(
    [
      'try-restart salt-master',
      'daemon-reload',
      ...['enable', 'restart'].map((verb) => `${verb} mother-ssh-gateway.service`),
    ].map((call) => `--quiet ${call}`),
  )
  expect(lines(at('system/etc/systemd/system/mother-ssh-gateway.service'))).toContain(
    'ExecStart=/opt/mother-ssh-gateway/run',
  )
  const { engines } = parse(readFileSync(at('system/etc/salt/master.d/zz-mother.conf'), 'utf8'))
  expect(engines).toEqual([{ test: {} }, { mother_gateway: {} }])
})
