/** `npm run record-release -- NAME` writes test/release/NAME: what this version stores, serves and speaks. */

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { gzipSync } from 'node:zlib'
import { generateKey } from 'openpgp'
import { create } from 'tar'
import { EXIT } from '../../cli/errors.ts'
import { startEmbedded } from '../../infra/local/stack.ts'
import { sha256 } from '../../shared/hash.ts'
import { readLibrary } from '../../shared/releases/library.ts'
import { runCli } from '../support/cli.ts'
import { fakeGateway } from '../support/fake-gateway.ts'
import { FakeMinion } from '../support/fake-minion.ts'
import { writeTree } from '../support/folders.ts'
import { fakeMail } from '../support/mail.ts'
import { installMinion } from '../support/salt.ts'
import { commandLine } from './command-line.ts'
import { exportedNames } from './exported-names.ts'
import { adopt, compare, compileOnGateway, visitByMaster, visitBySsh } from './gateways.ts'
import { storePeople } from './people.ts'
import { recordingProxy } from './proxy.ts'
import {
  APPLICATION,
  CONTACT,
  JOBS,
  LISTS,
  PROJECT,
  QUEUED_JOB,
  READS,
  SET_UP,
  VAULT_PROJECT,
  WORK,
} from './scenario.ts'
import { ringWithTicket } from './ticket.ts'
import { webhookBodies } from './webhook-bodies.ts'

const name = process.argv[2] ?? ''
const out = fileURLToPath(new URL(name, import.meta.url))
if (!/^v\d+$/.test(name) || existsSync(out)) throw new Error('give a new name, such as v2: a recording never changes')

const dir = await mkdtemp(join(tmpdir(), 'record-'))
const dataDir = join(dir, 'data')
const save = (file: string, value: unknown) => writeFile(join(out, file), `${JSON.stringify(value, null, 1)}\n`)
const receiver = createServer((_, response) => response.end()).listen(0, '127.0.0.1')
await once(receiver, 'listening')
const mail = fakeMail()
const start = () => startEmbedded({ dataDir, port: 0, mail, settings: { allowPrivateWebhooks: true } })
let service = await start()
let key = service.operatorKey

async function mother(...args: string[]) {
  const env = { MOTHER_URL: service.url, MOTHER_KEY: key, XDG_CONFIG_HOME: dir, XDG_CACHE_HOME: dir }
  const ran = await runCli([...args, '--json'], { env, cwd: dir })
  // One job is for a host that is down.
  if (ran.code !== 0 && ran.code !== EXIT.incomplete)
    throw new Error(`mother ${args.join(' ')}: ${ran.stdout}${ran.stderr}`)
  return ran.json()
}

async function request(url: string, path: string, body?: unknown, method = body ? 'POST' : 'GET') {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' }
  const response = await fetch(url + path, {
    method,
    headers,
    body: body && JSON.stringify(body),
  })
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`)
  return response.json()
}

async function until(what: string, holds: () => Promise<unknown>) {
  for (let tries = 0; !(await holds()); tries++) {
    if (tries === 180) throw new Error(`gave up waiting for ${what}`)
    await sleep(1000)
  }
}

async function runJobs(url: string, id: string, jobs: object[]) {
  await until(
    `the grains of ${id}`,
    async () => (await request(service.url, `/v1/minions?tgt=${id}&grains=os`)).items[0]?.grains.os,
  )
  for (const job of jobs) await mother('job', 'wait', (await request(url, '/v1/jobs', { tgt: id, ...job })).jid)
}

/** A real minion enrols at `url`, runs these jobs, does `more` and stops. Gives its keys, the first and the last. */
async function visit(url: string, token: string, id: string, jobs: object[], more: () => Promise<unknown>) {
  const minion = await installMinion({ url, token, id, dir, config: { grains: { role: 'web' } } })
  const pem = () => readFile(join(minion.root, 'etc/salt/pki/mother/key.pem'), 'utf8')
  const first = await pem()
  writeTree(minion.root, APPLICATION)
  try {
    await minion.start()
    await runJobs(url, id, jobs)
    await more()
    await minion.call('test.echo', 'local')
    const read = (what: string) => request(service.url, `/v1/minions/${id}/${what}`)
    await until(`the checks of ${id}`, async () => (await read('checks')).items[0]?.status === 'passing')
    await until(`the application of ${id}`, async () => (await read('advisories')).applications.length)
  } finally {
    await minion.stop()
  }
  return [first, await pem()]
}

/** Later builds carry these, for the lock files that name them. */
async function keepFormulas() {
  const { index, bundles } = await readLibrary(service.deps)
  const formulas = Object.fromEntries(index.formulas.map(({ hash }) => [hash, bundles[hash]]))
  await writeFile(
    new URL(`../../formulas/released/${name}.json.gz`, import.meta.url),
    gzipSync(JSON.stringify(formulas)),
  )
}

async function work() {
  writeTree(join(dir, 'project'), { 'salt/note.txt': 'Shipped\n' })
  for (const args of WORK) await mother(...args.map((arg) => arg.replace('{dir}', dir)))
}

/** Copies a file to `web2` and back. The CLI is not used, as its waits cannot be replayed. */
async function copyBothWays(url: string) {
  const [text, path] = ['Copied\n', join(dir, 'there.txt')]
  const content = { size: text.length, sha256: sha256(text) }
  const { id, upload } = await request(url, '/v1/copies', content)
  await fetch(new URL(upload.url, url), { method: 'PUT', headers: upload.headers, body: text })
  const files = [{ id, name: 'there.txt', mode: 0o644, sha256: content.sha256 }]
  await runJobs(url, 'web2', [
    { fun: 'cp.receive_files', kwarg: { dest: path, files } },
    { fun: 'cp.push', arg: [path] },
  ])
}

try {
  await mkdir(out)
  key = (await mother('tenant', 'create', 'acme')).key
  writeTree(join(dir, 'project'), PROJECT)
  writeTree(join(dir, 'vault'), VAULT_PROJECT)
  for (const args of SET_UP) await mother(...args)
  const gpgKey = (await generateKey({ userIDs: { name: 'pillar' } })).privateKey
  await request(service.url, '/v1/pillar/gpg-keys', { key: gpgKey, environments: ['live'] }, 'PUT')
  const webhook = await mother('webhook', 'add', `http://127.0.0.1:${receiver.address().port}`, '--events', 'minion.*')
  const deliveries = `/v1/webhooks/${webhook.id}/deliveries`
  const { token } = await mother(
    'token',
    'create',
    '--category',
    'production',
    '--label',
    'team=shop',
    '--contact',
    CONTACT,
  )

  const first = await recordingProxy(service.url)
  const [, minionKey] = await visit(first.url, token, 'web1', JOBS.slice(0, 3), work).finally(first.stop)
  await cp(join(dir, 'project'), join(out, 'project'), { recursive: true })
  await until(
    "an alert's webhook",
    async () => (await request(service.url, deliveries)).items[0]?.status === 'delivered',
  )
  const { token: gatewayToken } = await mother('token', 'create', '--gateway', '--category', 'production')
  await (await fakeGateway(service, { token: () => gatewayToken }, 'dc0')).report(['old1'])
  const twin = await FakeMinion.create({ url: service.url, id: 'web1' })
  await assert.rejects(twin.enrol(token), { code: 'key_denied' })
  const vault = {}
  for (const [kind, flags] of Object.entries({ minion: [], gateway: ['--gateway'] }))
    vault[kind] = (await mother('token', 'create', '--category', 'vault', ...flags)).token
  await compare({ url: service.url, post: request.bind(null, service.url) }, 'old1')
  const login = await storePeople({ url: service.url, mail, until, request: request.bind(null, service.url) })
  const enrolment = first.exchanges.find(({ path }) => path.endsWith('/enrol')).answer
  const { jid } = await request(service.url, '/v1/jobs', QUEUED_JOB)
  const tenantKey = key
  key = service.operatorKey
  await mother('tenant', 'suspend', 'acme')
  await mother('tenant', 'export', 'acme', join(out, 'export.tar.gz'))
  await mother('tenant', 'resume', 'acme')
  key = tenantKey
  const paths = [...READS, deliveries]
  for (const [list, id] of Object.entries(LISTS))
    paths.push(...(await request(service.url, list)).items.map((item) => `${list}/${item[id]}`))
  const answers = Object.fromEntries(
    await Promise.all(paths.map(async (path) => [path, await request(service.url, path)])),
  )
  await save('openapi.json', await request(service.url, '/v1/openapi.json'))
  await save('commands.json', commandLine())
  await save('exports.json', { names: exportedNames(), exitCodes: EXIT })
  await save('webhooks.json', await webhookBodies(join(out, 'project')))
  const ticket = await ringWithTicket(service)

  await service.stop()
  const at = Date.now()
  await create({ file: join(out, 'data.tar.gz'), cwd: dataDir, gzip: true, portable: true }, ['.'])
  await save('data.json', { at, key, login, minionKey, enrolment, queued: jid, ticket, answers })

  service = await start()
  const second = await recordingProxy(service.url)
  const { url } = second
  const stage = {
    url,
    dir,
    token: gatewayToken,
    vault,
    until,
    exchanges: second.exchanges,
    post: request.bind(null, url),
    run: runJobs.bind(null, url),
  }
  const keys = {}
  try {
    keys.web2 = await visit(url, token, 'web2', JOBS, () => copyBothWays(url))
    for (const step of [visitByMaster, adopt, visitBySsh, compileOnGateway]) Object.assign(keys, await step(stage))
  } finally {
    second.stop()
  }
  await save('minion-protocol.json', { keys, exchanges: second.exchanges })
  await keepFormulas()
} catch (error) {
  await rm(out, { recursive: true, force: true })
  throw error
} finally {
  receiver.close().closeAllConnections()
  await service.stop()
  await rm(dir, { recursive: true, force: true })
}
