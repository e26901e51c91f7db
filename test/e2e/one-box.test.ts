/** `mother up` as people run it for real: reached from other machines, behind a proxy, and backed up. */
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { connect } from 'node:tls'
import { expect, it, onTestFinished } from 'vitest'
import { parse } from 'yaml'
import { pushProject } from '../../cli/project/push.ts'
import { rememberAddress, requireAddress } from '../../cli/up/address.ts'
import { signalGroup } from '../../cli/up/process.ts'
import { createClient } from '../../functions/api/client.ts'
import { openAuthority } from '../../infra/local/authority.ts'
import { backUp } from '../../infra/local/backup.ts'
import { stderrLog } from '../../infra/local/log.ts'
import { ownCertificate } from '../../infra/local/own-certificate.ts'
import { packedDownload } from '../support/aws/template.ts'
import { runCli } from '../support/cli.ts'
import { FakeMinion } from '../support/fake-minion.ts'
import { scratchFolders, writeTree } from '../support/folders.ts'
import { runProcess, saltBin, saltEnv } from '../support/salt.ts'
import { workspace } from '../support/up.ts'

const folder = scratchFolders()
const colleague = () => {
  const env = { XDG_CONFIG_HOME: folder() }
  return (args: string[], input = '') => runCli(args, { env, input })
}

/** Stands for a public CA, and its certificate for `host`. */
async function certificateFor(host: string) {
  const authority = await openAuthority(join(folder(), 'authority.json'))
  const pems = { ...(await authority.serverCredentials([host])), ca: authority.ca }
  const dir = folder(pems)
  return { pems, cert: join(dir, 'cert'), key: join(dir, 'key'), ca: join(dir, 'ca') }
}

it("with --listen, prints lines that download the CLI and log in by a pin, and serves cloud-init's download", async () => {
  const { dir, up, mother } = workspace()
  const [service] = await Promise.all([up('--listen', '127.0.0.2', '--json'), packedDownload()])
  const { url, key, download, login } = service.json()
  const other = colleague()
  const fetched = (line) =>
    runProcess('sh', ['-c', `cd ${folder()} && ${line} && command -v mother`], { PATH: process.env.PATH })

  expect((await fetched(download)).stdout).toMatch(/mother\/bin\/mother\n$/)
  expect((await fetched(download.replace(/sha256\/\/[^']+/, `sha256//${'A'.repeat(43)}=`))).stderr).toContain(
    'curl: (90)',
  )
  expect((await other(['login', url], key)).stderr).toMatch(/unknown CA.*--ca-sha256/)
  expect(await other(['login', url, '--ca-sha256', 'a'.repeat(64)], key)).toMatchObject({ code: 77 })
  expect(await other(login.split(' ').slice(1), key)).toMatchObject({ code: 0 })
  const { token, install } = (await other(['token', 'create', '--json'])).json()

  await mother('init', 'static')
  const run = folder()
  const text = readFileSync(join(dir, 'cloud-init.yaml'), 'utf8').replaceAll('/run/', `${run}/`)
  const userData = parse(text.replace(/\$\{MOTHER_INSTALL\}/, () => install))
  for (const { path, content } of userData.write_files) writeFileSync(path, content)
  // The script is shown and not run, since it would install Salt on this machine.
  const ran = await runProcess('sh', ['-c', `sh() { echo "$MOTHER_TOKEN $2"; cat "$1"; }\n${userData.runcmd[0]}`])
  expect(ran.stdout.split('\n').slice(0, 2), ran.stderr).toEqual([`${token} --apply`, '#!/bin/sh'])
  expect(existsSync(userData.write_files[0].path)).toBe(false)
})

it('behind a reverse proxy, runs jobs on a real minion that cannot reach the broker', async () => {
  const { dir, up, mother } = workspace()
  const { pems, ca } = await certificateFor('127.0.0.3')
  let upstream: string
  const proxy = createServer(pems, (incoming, outgoing) => {
    const headers = { ...incoming.headers, host: new URL(upstream).host }
    const sent = request(upstream + incoming.url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    )
    incoming.pipe(sent.on('error', () => outgoing.destroy()))
  }).listen(0, '127.0.0.3')
  await once(proxy, 'listening')
  onTestFinished(() => proxy.close().closeAllConnections())
  const url = `https://127.0.0.3:${proxy.address().port}`
  const service = await up('--public-url', `${url}/`, '--json')
  upstream = service.json().url

  const api = createClient(service.json())
  const { token, install } = await api.call('POST /v1/tokens', { body: {} })
  expect(install).toBe(`curl -fsS ${url}/install.sh | sh -s -- --token ${token}`)
  expect(service.json().login).toBe(`mother login ${url}`)
  const root = join(dir, 'web-1')
  writeTree(root, { 'etc/salt/minion.d/test.conf': 'mother_poll_interval: 1' })
  // In a mount namespace of its own, where the proxy's CA is the system's.
  const script = `mount --bind ${ca} /etc/ssl/certs/ca-certificates.crt &&
    ${install} --id web-1 --root ${root} --salt-bin ${saltBin()} && exec ${saltBin()}/salt-minion -c ${root}/etc/salt`
  const env = saltEnv({ CURL_CA_BUNDLE: ca })
  const minion = spawn('unshare', ['-rm', 'sh', '-c', script], {
    env,
    detached: true,
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  onTestFinished(() => void signalGroup(minion.pid, 'SIGKILL'))
  await expect
    .poll(() => api.all('GET /v1/minions'), { interval: 1000, timeout: 150_000 })
    .toMatchObject([{ presence: 'polling' }])

  // This return is large enough to go by a signed URL.
  const file = join(folder({ large: randomBytes(1_000_000) }), 'large')
  const { minions } = (
    await mother('run', '--timeout', '100', '--json', 'web-1', 'hashutil.base64_encodefile', file)
  ).json()
  expect(Buffer.from(minions['web-1'].return, 'base64').equals(readFileSync(file))).toBe(true)

  await service.stop()
  expect(await mother('up', '--port', '0')).toMatchObject({
    code: 64,
    stderr: expect.stringContaining(`--public-url ${url}`),
  })
  await (await up('--no-public-url', '--json')).stop()
})

it('serves your own certificate under its name, and pins none', async () => {
  const { up, mother } = workspace()
  const { pems, cert, key } = await certificateFor('localhost')
  // The service probes its public URL, which must lead to a socket of this test.
  const probed = createServer(pems, (_, answer) => answer.end()).listen(0, '127.0.0.1')
  await once(probed, 'listening')
  onTestFinished(() => probed.close().closeAllConnections())
  const name = `localhost:${probed.address().port}`
  const flags = (host: string) => [
    '--listen',
    '127.0.0.2',
    '--public-url',
    `https://${host}`,
    '--tls-cert',
    cert,
    '--tls-key',
    key,
  ]
  expect((await mother('up', '--port', '0', ...flags('other.test'))).stderr).toContain('it is not for other.test')
  const service = await up(...flags(name), '--json')

  const socket = connect({
    host: '127.0.0.2',
    port: Number(new URL(service.json().url).port),
    servername: 'localhost',
    ca: pems.ca,
  })
  await once(socket, 'secureConnect')
  socket.destroy()
  expect((await mother('token', 'create', '--json')).json().install).toContain(`curl -fsS https://${name}/install.sh `)

  await service.stop()
  expect((await mother('up', '--port', '0', ...flags(name).slice(0, 4))).stderr).toContain(
    '--tls-cert, which its minions',
  )
})

it('refuses a start that changes whom its minions must trust at their URL', async () => {
  const publicUrl = 'https://mother.test'
  const [proxied, ownCa] = [{ publicUrl }, { publicUrl, listen: '0.0.0.0' }]
  const [certified, behindProxy] = [
    { ...ownCa, tlsCert: 'cert', tlsKey: 'key' },
    { ...ownCa, behindProxy: true },
  ]
  async function restart(before, after) {
    const data = folder({ 'secrets/listen.json': '{}' })
    await rememberAddress(data, await requireAddress(data, before))
    return requireAddress(data, after)
  }

  for (const after of [certified, behindProxy, { publicUrl, listen: '127.0.0.1' }]) {
    await expect(restart(ownCa, after)).rejects.toThrow('its own CA, and its minions trust no other')
  }
  await expect(restart(proxied, ownCa)).rejects.toThrow('add --behind-proxy')
  await expect(restart(proxied, certified)).resolves.toMatchObject({ publicUrl })
  await expect(restart(ownCa, ownCa)).resolves.toMatchObject({ publicUrl })
})

it('takes up a renewed certificate with no restart, and keeps the last good one', async () => {
  const [first, second] = [await certificateFor('mother.test'), await certificateFor('mother.test')]
  let now = Date.now()
  const choose = ownCertificate('mother.test', first, () => now, { ...stderrLog, warn() {} })
  const later = () => {
    now += 61_000
    return new Promise((resolve) => choose('mother.test', (_, context) => resolve(context)))
  }
  const before = await later()

  writeFileSync(first.cert, second.pems.cert)
  expect(await later()).toBe(before)
  writeFileSync(first.key, second.pems.key)
  expect(await later()).not.toBe(before)
})

it('is backed up while it is written to, and the backup serves the same minions, keys and files', async () => {
  const { dir, up, mother } = workspace()
  const service = await up('--json')
  const { url, key } = service.json()
  const api = createClient({ url, key })
  const minion = await FakeMinion.create({ url, id: 'web-1' })
  await minion.enrol((await api.call('POST /v1/tokens', { body: {} })).token)
  await minion.broker()
  const { jid } = await api.call('POST /v1/jobs', { body: { tgt: 'web-1', fun: 'test.ping' } })
  const large = randomBytes(200_000).toString('hex')
  await minion.work(() => ({ return: large }))
  const push = (at: number) => pushProject(api, folder({ 'salt/top.sls': `# ${at}\n` }))
  await push(0)

  let backedUp: unknown
  const backup = mother('backup', 'copy').then((ran) => (backedUp = ran))
  for (let at = 1; !backedUp && at < 4; at++) await push(at)
  expect(await backup).toMatchObject({ code: 0 })
  await api.call('PUT /v1/nodegroups/{name}', { params: { name: 'later' }, body: { definition: 'web*' } })
  const data = join(dir, '.mother')
  await expect(backUp(data, join(dir, 'copy'))).rejects.toThrow('exists already')
  await expect(backUp(data, join(data, 'copy'))).rejects.toThrow('inside the data folder')
  await expect(backUp(join(dir, 'typo'), join(dir, 'other'))).rejects.toThrow('not a Mother data folder')
  await service.stop()

  expect(statSync(join(dir, 'copy')).mode & 0o777).toBe(0o700)
  expect((await up('--data', 'copy', '--json')).json()).toEqual(service.json())
  expect(await api.all('GET /v1/nodegroups')).toEqual([])
  expect((await mother('job', 'show', jid, '--json')).stdout).toContain(large)
  const files = await minion.call('POST', 'files', {})
  expect(JSON.stringify(files)).toContain('base')
  await minion.serve()
  expect((await mother('run', 'web-1', 'test.ping')).code).toBe(0)
  await minion.disconnect()
})

it('has a unit in the manual that systemd accepts', async () => {
  const [, unit] = /```ini\n(.*?)```/s.exec(
    readFileSync(new URL('../../docs/running-mother.md', import.meta.url), 'utf8'),
  )
  const file = join(folder({ 'mother.service': unit }), 'mother.service')

  const { code, stderr } = await runProcess('systemd-analyze', ['verify', '--man=no', file])

  expect([code, stderr.split('\n').filter((line) => line.includes('mother.service'))]).toEqual([0, []])
})
