import './host.ts'
import { parseArgs } from 'node:util'
import * as dispatch from '../../shared/jobs/dispatch.ts'
import { shardsOf } from '../../shared/platform/layout.ts'
import { DAY, MINUTE, SECOND } from '../../shared/time.ts'
import { TENANTS } from './books.ts'
import { checkReleases, checkTenant } from './checks.ts'
import { Cloud } from './cloud.ts'
import { makeKeys } from './csr.ts'
import { takeOverHost } from './host.ts'
import { PLANTS } from './plants.ts'
import { Tenant } from './tenant.ts'
import { World } from './world.ts'

/** The longest that the service may take to finish everything once faults have stopped. */
const RECOVERY = 30 * MINUTE

async function story(world: World, keys, plant) {
  const cloud = new Cloud(world, plant)
  const tenants = TENANTS.map((name) => new Tenant(cloud, name, keys))
  for (const tenant of tenants) await tenant.found()
  world.spawn(() => cloud.sweepOnTime())

  world.stormy = true
  await Promise.all(tenants.map((tenant, at) => tenant.act(at ? 1 : 8)))
  await world.sleep(MINUTE)
  world.stormy = false

  const unfinished = ({ id, busy, machines }) =>
    busy > 0 ||
    // One that was cut off has yet to sync and report when it comes back.
    machines.some(({ holding, offlineUntil }) => holding.size || offlineUntil + MINUTE > world.now) ||
    cloud.ports.peekAll(shardsOf(id, 'watches')).some(({ due }) => due.at < world.now + MINUTE) ||
    cloud.ports.peekAll(shardsOf(id, 'reactions')).length > 0 ||
    ['jobs', 'orchestrations', 'plans', 'ships', 'minions', 'things', 'notices', 'deliveries'].some((partition) =>
      cloud.ports.peekAll(shardsOf(id, partition)).some(({ due }) => due),
    )
  const deadline = world.now + RECOVERY
  // By then no late copy of a request is still on its way, and the audit log shows those that were cut short.
  await world.sleep(70 * SECOND)
  while (tenants.some(unfinished) && world.now < deadline) await world.sleep(20 * SECOND)
  for (const tenant of tenants) await checkTenant(tenant)

  cloud.closed = true
  for (const machine of tenants.flatMap(({ machines }) => machines)) machine.retired = true
  await world.sleep(4 * DAY)
  await cloud.sweep()
  await world.sleep(MINUTE)
  for (const tenant of tenants) await checkReleases(tenant)
}

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '1' },
    seeds: { type: 'string', default: '10000' },
    seed: { type: 'string' },
    plant: { type: 'string' },
    json: { type: 'boolean' },
  },
})
const [from, seeds] = (values.seed ? [values.seed, 1] : [values.from, values.seeds]).map(Number)
if (!Number.isInteger(from) || !(seeds >= 1) || (values.plant && !PLANTS[values.plant])) {
  console.error(`Use --seeds N [--from N], or --seed N to replay one; --plant takes ${Object.keys(PLANTS).join(', ')}`)
  process.exit(64)
}

const { SLICE } = dispatch
const keys = await makeKeys(10)
let world: World
takeOverHost(() => world)
const report = { seeds: 0, counts: {}, digests: {}, failures: {} }
const planted = PLANTS[values.plant]
for (let seed = from; seed < from + seeds; seed++) {
  world = new World(seed, values.seed && !values.json ? (line) => console.log(line.slice(0, 600)) : undefined)
  dispatch.setSlice(seed % 3 ? SLICE : 1)
  await world.run(() => story(world, keys, planted?.plant))
  report.seeds++
  report.digests[seed] = world.digest()
  for (const [name, count] of Object.entries(world.counts)) report.counts[name] = (report.counts[name] ?? 0) + count
  if (!world.violations.length) continue
  report.failures[seed] = world.violations
  if (!values.json) console.log(`seed ${seed}: ${world.violations[0].slice(0, 600)}`)
  if (planted && world.violations.some((violation) => violation.startsWith(planted.breaks))) break
}

const failed = Object.keys(report.failures).length
if (values.json) console.log(JSON.stringify(report))
else {
  for (const name of Object.keys(report.counts).sort()) console.log(`${`${report.counts[name]}`.padStart(9)}  ${name}`)
  const { user, system } = process.cpuUsage()
  console.log(`${report.seeds} seeds, ${failed} failed, in ${Math.round((user + system) / 1e6)} s of processor time`)
}
process.exitCode = failed ? 1 : 0
