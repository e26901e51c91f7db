/**
 * What alerts cost and how soon they come, on the embedded service.
 *
 *   npm run bench:alerts -- [sweep|match|large|npm|stale] [--minions N] [--packages N] [--advisories N] [--npm N]
 */
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, openSync, rmSync, statSync, writeFileSync, writeSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { Zip, ZipPassThrough } from 'fflate'
import { Webhook } from 'standardwebhooks'
import { createClient } from '../functions/api/client.ts'
import { sweep } from '../functions/sweeper/sweep.ts'
import { startEmbedded } from '../infra/local/stack.ts'
import { assessApplications } from '../shared/advisories/applications/assess.ts'
import { assess } from '../shared/advisories/assess.ts'
import { type Feed, type FeedName, feedKey, listFeeds } from '../shared/advisories/feed.ts'
import { advanceFeed } from '../shared/advisories/import/task.ts'
import { reportPackages } from '../shared/advisories/packages.ts'
import { unresolvedAlerts } from '../shared/alerts/list.ts'
import { type Watch, watchKey } from '../shared/alerts/watch.ts'
import { inParallel } from '../shared/batches.ts'
import type { Settings } from '../shared/deps.ts'
import { grainsKey, reportGrains } from '../shared/minions/grains.ts'
import { type Minion, minionKey } from '../shared/minions/minion.ts'
import type { Item } from '../shared/platform/items.ts'
import { shardsOf } from '../shared/platform/layout.ts'
import { findTenant, type Tenant } from '../shared/tenants/tenant.ts'
import { DAY } from '../shared/time.ts'
import { affected, DEBIAN, debianRecord, pkg, record, zipOf } from '../test/support/advisories.ts'
import { installMinion } from '../test/support/salt.ts'

const option = (value: string) => ({ type: 'string', default: value }) as const
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    minions: option('1000'),
    packages: option('800'),
    advisories: option('50000'),
    npm: option('230000'),
    dir: option(''),
  },
})
const dir = values.dir || mkdtempSync(join(tmpdir(), 'mother-bench-'))
const feed = join(dir, 'all.zip')
const range = (length: number | string) => [...Array(Number(length)).keys()]
const idsOf = (count: number | string) => range(count).map((n) => `web${n}`)
const peak = (usage = process.resourceUsage()) =>
  `process so far: ${Math.round(usage.userCPUTime / 1e6)} s of CPU, ${Math.round(usage.maxRSS / 1024)} MB at most`

type Stack = Awaited<ReturnType<typeof start>>

async function start(name: string, settings: Partial<Settings> = {}) {
  const stack = await startEmbedded({ dataDir: join(dir, name), port: 0, settings })
  const operator = createClient({ url: stack.url, key: stack.operatorKey })
  const known = await findTenant(stack.deps, 'bench')
  const made = known ? undefined : await operator.call('POST /v1/tenants', { body: { name: 'bench' } })
  const api = createClient({ url: stack.url, key: made?.key })
  return { ...stack, api, tenant: (await findTenant(stack.deps, 'bench')) as Tenant }
}

async function secondsUntil(done: () => unknown, every = 500): Promise<string> {
  const began = performance.now()
  while (!(await done())) await sleep(every)
  return `${((performance.now() - began) / 1000).toFixed(1)} s`
}

/** Stores one minion with no key, has the service look at it, and copies the result. */
async function populate({ deps, tenant }: Stack, count: number | string): Promise<Minion> {
  const keyless = { fingerprint: '', publicKey: '', csr: '', thing: '', enrolment: 'bench', admittedBy: { token: '' } }
  const own = { id: 'web0', status: 'accepted', category: 'production', labels: {}, enrolledAt: deps.now() } as const
  const first = await deps.table.put<Minion>({ ...minionKey(tenant.id, 'web0'), ...keyless, ...own })
  await reportGrains(deps, tenant, first, { grains: DEBIAN })
  await secondsUntil(async () => (await deps.table.get<Watch>(watchKey(tenant.id, 'web0')))?.assessed)
  for (const keyOf of [minionKey, grainsKey, watchKey]) {
    const item = await deps.table.get<Item>(keyOf(tenant.id, 'web0'))
    const copy = (id: string) => ({ ...item, ...keyOf(tenant.id, id), ...(keyOf === minionKey && { id }) })
    await deps.table.putMany(idsOf(count).map(copy))
  }
  return first
}

async function sweeps() {
  for (const count of [100, 10_000]) {
    const stack = await start(`sweep-${count}`, { sweepSeconds: 3600 })
    await populate(stack, count)
    const read = { requests: 0, items: 0 }
    const { store } = stack
    const [get, due] = [store.get.bind(store), store.due.bind(store)]
    store.get = async (keys) => {
      const rows = await get(keys)
      read.requests++
      read.items += rows.length
      return rows
    }
    store.due = async function* (shard, now) {
      read.requests++
      for await (const keys of due(shard, now)) {
        read.items += keys.length
        yield keys
      }
    }
    const { queued } = await sweep(stack.deps)
    console.log(`sweep, ${count} minions: ${read.requests} reads, ${read.items} items read, ${queued} queued`)
    await stack.stop()
  }
}

/** A fifth of the advisories are the kernel's, and half of the rest are for installed sources. One in 20 has no fix. */
async function prepare() {
  const sources = Math.ceil(Number(values.packages) / 2)
  const records = range(values.advisories).map((n) => {
    const name = n % 5 ? `source${(n * 7919) % (2 * sources + 1)}` : 'linux'
    const fixed = n % 21 ? `1:2.${n % 199}-1+deb13u${n % 3}` : undefined
    return { ...debianRecord(n, name, fixed, ['low', 'medium', 'high'][n % 3]), details: 'Invented. '.repeat(100) }
  })
  writeFileSync(feed, zipOf(records))

  const stack = await start('match')
  const { deps, tenant } = stack
  const minion = await populate(stack, values.minions)
  await inParallel(range(values.minions), (m) => {
    // No two minions are alike, and each is a few fixes behind on most packages.
    const packages = range(values.packages).map((p) => {
      const source = p >> 1
      const version = `1:2.${185 + ((m * (source + 1) + (m >> 4)) % 17)}-1+deb13u${(m + source) % 3}`
      return pkg(`package${p}`, version, source ? `source${source}` : 'linux')
    })
    return reportPackages(deps, { tenant, minion: { ...minion, id: `web${m}` } }, { packages, rebootRequired: false })
  })
  await secondsUntil(
    async () => (await deps.table.all<Watch>(shardsOf(tenant.id, 'watches'))).every((w) => !w.reassess),
    2000,
  )
  await stack.stop()
}

async function turnOn() {
  const { deps, tenant, stop } = await start('match', { advisories: feed })
  await deps.queue.send([{ type: 'task', key: feedKey('Debian'), now: true }])
  const imported = await secondsUntil(async () => (await listFeeds(deps))[0]?.status === 'current')
  console.log(`import of ${values.advisories} advisories: ${imported}, ${peak()}`)
  const all = async () => (await unresolvedAlerts(deps, tenant.id)).length >= Number(values.minions)
  console.log(`then, until all ${values.minions} minions have their alert: ${await secondsUntil(all, 2000)}, ${peak()}`)
  await stop()
}

async function matchAll() {
  const { deps, tenant, stop } = await start('match', { advisories: feed })
  let found = 0
  const work = async (id: string) => {
    const { matches } = await assess(deps, tenant.id, id)
    for (const { advisories } of matches) found += advisories.length
  }
  const took = await secondsUntil(() => inParallel(idsOf(values.minions), work, 8))
  console.log(`matching ${values.minions} minions of ${values.packages} packages: ${took}, ${peak()}, ${found} matches`)
  await stop()
}

/** As Ubuntu's is: most of it is records that each name a hundred kernels. */
function writeLarge() {
  const file = openSync(feed, 'w')
  const zip = new Zip((_, part) => writeSync(file, part))
  for (const n of range(values.advisories)) {
    const names = n % 4 ? [`source${n % 5000}`] : range(34).map((flavour) => `linux-flavour${flavour}`)
    const entries = ['20.04', '22.04', '24.04'].flatMap((release) =>
      names.map((name, at) =>
        affected(`Ubuntu:${release}:LTS`, name, `5.15.0-${n % 997}.${at}`, {
          versions: range(9).map((v) => `5.15.0-${v}`),
        }),
      ),
    )
    const entry = new ZipPassThrough(`${n}.json`)
    zip.add(entry)
    entry.push(Buffer.from(JSON.stringify(record(`UBUNTU-CVE-2099-${n}`, entries))), true)
  }
  zip.end()
}

/** As npm's is: one record in 50 is a flaw, and the rest are malware. Python writes it, as it needs ZIP64. */
function writeNpm() {
  const script = `
import json, os, sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as export:
    for n in range(int(sys.argv[2])):
        id, name, end = f"MAL-2099-{n}", "invented-" + os.urandom(8).hex(), []
        if n % 50 == 0:
            id, name, end = f"GHSA-{n}", f"package{n // 50 % 3000}", [{"fixed": f"1.{n % 7}.0"}]
        ranges = [{"type": "SEMVER", "events": [{"introduced": "0"}, *end]}]
        affected = [{"package": {"ecosystem": "npm", "name": name}, "ranges": ranges}]
        export.writestr(f"{id}.json", json.dumps({"id": id, "details": os.urandom(600).hex(), "affected": affected}))`
  execFileSync('python3', ['-c', script, feed, values.npm])
}

async function matchNpm() {
  const { deps, stop } = await start('large', { advisories: feed })
  const packages = range(values.packages).map((n) => ({ name: `package${n}`, version: '1.5.0' }))
  for (const cache of ['cold', 'warm']) {
    const began = performance.now()
    const found = [{ path: '/srv/app', ecosystem: 'npm' as const, packages }]
    const { matches } = await assessApplications(deps, { found, problems: [] }, [])
    console.log(`${cache}: ${matches.length} matches in ${Math.round(performance.now() - began)} ms, ${peak()}`)
  }
  await stop()
}

/** Takes the steps by hand, on a clock that keeps the service's own worker away. */
async function importLarge(name: FeedName) {
  const stack = await start('large', { advisories: feed })
  const deps = { ...stack.deps, now: () => Date.now() + DAY }
  let state = await deps.table.put<Feed>({ ...feedKey(name), distribution: name })
  const steps: number[] = []
  while (!state.index && !state.error) {
    const began = performance.now()
    await advanceFeed({ ...deps, queue: { send: async () => {} } }, state)
    steps.push(Math.round((performance.now() - began) / 1000))
    state = (await deps.table.get<Feed>(state)) ?? state
  }
  const size = Math.round(statSync(feed).size / 2 ** 20)
  console.log(
    `import of ${size} MB: ${state.error ?? state.records} records in steps of ${steps.join(', ')} s, ${peak()}`,
  )
  await stack.stop()
}

/** Each step has a process of its own, so that caches start cold and memory is that step's. */
function apart(...steps: string[]) {
  const flags = Object.entries({ ...values, dir }).map(([name, value]) => `--${name}=${value}`)
  for (const step of steps) {
    execFileSync(process.execPath, [...process.execArgv, fileURLToPath(import.meta.url), step, ...flags], {
      stdio: 'inherit',
    })
  }
}

async function stale() {
  const { url, api, stop } = await start('stale', { allowPrivateWebhooks: true })
  const heard: string[] = []
  const server = createServer(async (request, response) => {
    const event = new Webhook(secret).verify(await text(request), request.headers as Record<string, string>)
    heard.push((event as { type: string }).type)
    response.end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { secret } = await api.call('POST /v1/webhooks', {
    body: { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` },
  })
  await api.call('PUT /v1/categories/{name}', { params: { name: 'production' }, body: { staleAfter: 5 } })
  const { token } = await api.call('POST /v1/tokens', { body: { category: 'production' } })
  const minion = await installMinion({ url, token, id: 'web1', dir })
  try {
    await minion.start()
    for (const how of ['stop', 'kill'] as const) {
      await sleep(3000)
      heard.length = 0
      const [gone] = await Promise.all([secondsUntil(() => heard.includes('minion.stale'), 50), minion[how]()])
      const [back] = await Promise.all([secondsUntil(() => heard.includes('minion.recovered'), 50), minion.start()])
      console.log(
        `real minion, 5 s threshold: minion.stale ${gone} after a ${how}, minion.recovered ${back} after a start`,
      )
    }
  } finally {
    await minion.stop()
    server.close()
    await stop()
  }
}

const STEPS: Record<string, () => unknown> = {
  sweep: sweeps,
  match: () => apart('prepare', 'turn-on', 'match-all'),
  large: () => apart('write-large', 'import-large'),
  'write-large': writeLarge,
  'import-large': () => importLarge('Ubuntu'),
  npm: () => apart('write-npm', 'import-npm', 'match-npm'),
  'write-npm': writeNpm,
  'import-npm': () => importLarge('npm'),
  'match-npm': matchNpm,
  stale,
  prepare,
  'turn-on': turnOn,
  'match-all': matchAll,
}
try {
  for (const name of positionals.length ? positionals : ['sweep', 'match', 'large', 'npm', 'stale']) {
    const step = STEPS[name]
    if (!step) throw new Error(`there is no benchmark ${name}; give sweep, match, large, npm or stale`)
    await step()
  }
} finally {
  if (!values.dir) rmSync(dir, { recursive: true, force: true })
}
