/** What gateways say, for a recording. Each function gives the private key of every id that signed a request. */
import { KeyObject } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { FakeMinion } from '../support/fake-minion.ts'
import { runInstallScript, saltBin } from '../support/salt.ts'
import { daemon, startStockMinion, stockMaster, writeUnder } from '../support/salt-master.ts'
import { freePort, startSshd } from '../support/sshd.ts'
import { FRONTED_JOBS, SSH_JOBS } from './scenario.ts'

interface Stage {
  url: string
  dir: string
  token: string
  /** Tokens of the category whose pillar a gateway compiles. */
  vault: { minion: string; gateway: string }
  /** What has been recorded so far. */
  exchanges: { path: string; signer?: string }[]
  until(what: string, holds: () => unknown): Promise<void>
  /** Sends a recorded request, with the tenant's key. */
  post(path: string, body: unknown): Promise<unknown>
  /** Waits until the minion has grains, then runs the jobs in turn. */
  run(id: string, jobs: object[]): Promise<void>
}

export const pemOf = ({ privateKey }: FakeMinion) => KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' })

async function install({ url, token }: Stage, kind: string, id: string, root: string) {
  const args = ['--gateway', kind, '--id', id, '--token', token, '--root', root, '--salt-bin', saltBin()]
  const { code, stderr } = await runInstallScript(url, args)
  if (code !== 0) throw new Error(`install.sh exited with ${code}: ${stderr}`)
  return { [id]: [await readFile(join(root, `etc/salt/pki/mother-${kind}-gateway/key.pem`), 'utf8')] }
}

/** A real salt-master, with a stock minion. */
export async function visitByMaster(stage: Stage) {
  const master = await stockMaster(join(stage.dir, 'dc1'), '3008')
  const keys = await install(stage, 'master', 'dc1', master.root)
  const running = [master.start(), startStockMinion(join(stage.dir, 'db1'), 'db1', '3008', [master])]
  await stage.run('db1', FRONTED_JOBS).finally(() => Promise.all(running.map((each) => each.kill())))
  return keys
}

/** Gives an SSH gateway the host `web3`, and one more for each of these ports. */
export function writeRoster(root: string, sshd, ports: Record<string, number> = {}) {
  const web3 = {
    ...{ host: sshd.host, port: sshd.port, user: sshd.user, priv: sshd.key, thin_dir: join(sshd.dir, 'thin') },
    // salt-ssh splits each option into words, which lets `-F` keep the real ~/.ssh out.
    ssh_options: [...sshd.sshOptions, 'LogLevel=ERROR -F /dev/null'],
    grains: { role: 'web' },
  }
  const others = Object.entries(ports).map(([id, port]) => [id, { ...web3, port }])
  writeUnder(root, {
    'etc/salt/master': { ssh_minion_opts: { enable_fqdns_grains: false } },
    'etc/salt/roster': { web3, ...Object.fromEntries(others) },
  })
}

/** A real SSH gateway, with a host that answers and one that does not. */
export async function visitBySsh(stage: Stage) {
  const root = join(stage.dir, 'bastion')
  const sshd = await startSshd()
  let gateway
  try {
    writeRoster(root, sshd, { down: await freePort() })
    const keys = await install(stage, 'ssh', 'bastion', root)
    gateway = daemon(join(root, 'opt/mother-ssh-gateway/run'))
    await stage.run('web3', SSH_JOBS)
    return keys
  } finally {
    await Promise.all([gateway?.kill(), sshd.stop()])
  }
}

/** A real pillar gateway, which compiles for a simulated minion. */
export async function compileOnGateway(stage: Stage) {
  const root = join(stage.dir, 'compiler')
  writeUnder(root, { 'etc/salt/master': { enable_fqdns_grains: false } })
  const keys = await install({ ...stage, token: stage.vault.gateway }, 'pillar', 'compiler', root)
  const gateway = daemon(join(root, 'opt/mother-pillar-gateway/run'))
  try {
    const isSync = ({ path, signer }) => signer === 'compiler' && path.endsWith('/sync')
    await stage.until('the pillar gateway', () => stage.exchanges.some(isSync))
    const machine = await FakeMinion.create({ url: stage.url, id: 'vault1' })
    await machine.enrol(stage.vault.minion)
    const { pin } = await machine.call('POST', 'files', { have: [], features: ['settings'] })
    const ask = () =>
      machine.call('POST', 'pillar', { pin }).catch((error) => error.code !== 'pillar_pending' && Promise.reject(error))
    await stage.until('a compile', ask)
    return { ...keys, vault1: [pemOf(machine)] }
  } finally {
    await gateway.kill()
  }
}

/** A master's minion, simulated, reports what would differ under Mother. Gives the machine, which keeps its key. */
export async function compare({ url, post }: Pick<Stage, 'url' | 'post'>, id: string) {
  const machine = await FakeMinion.create({ url, id })
  machine.enrolment = await post(`/v1/minions/${id}/comparison`, { csr: machine.csr })
  const differences = [{ part: 'pillar', key: 'db:port', master: '5432' }]
  await machine.call('PUT', 'comparison', { count: 1, differences })
  await machine.call('DELETE', 'adoption')
  return machine
}

/**
 * The master's minion is compared, gives an adoption up, then completes one. It is simulated: a real one's jobs would hold the whole
 * install script and the paths of the machine that recorded them.
 */
export async function adopt({ url, post }: Stage) {
  const machine = await compare({ url, post }, 'db1')
  for (const completes of [false, true]) {
    machine.enrolment = await post('/v1/minions/db1/adopt', { csr: machine.csr })
    await machine.call('GET', 'adoption')
    if (completes) await machine.sync()
    await machine.call(completes ? 'GET' : 'DELETE', 'adoption')
  }
  return { db1: [pemOf(machine)] }
}
