/* The promises that are checked once the weather has calmed and the service has had time to finish. */

import { isDeepStrictEqual } from 'node:util'
import { ENDS } from '../../shared/jobs/schemas.ts'
import { isKnown } from '../../shared/minions/minion.ts'
import { shardsOf } from '../../shared/platform/layout.ts'
import { counterKeysOf } from '../../shared/tenants/allowances.ts'
import { counterKey } from '../../shared/tenants/quotas.ts'
import { checkOrchestrations } from './orchestrations.ts'
import { checkReactions } from './reactions.ts'
import { checkSchedule } from './schedules.ts'
import { checkShips } from './ships.ts'

const NOT_RUN = ['unreachable', 'cancelled', 'skipped']

export async function checkTenant(tenant) {
  const log = (await tenant.call('GET /v1/audit?limit=1000')).body.items
  checkOrchestrations(tenant, log)
  await checkShips(tenant, log)
  checkReactions(tenant)
  await checkJobs(tenant, log)
  checkSchedule(tenant)
  await checkAlerts(tenant)
  await checkKeys(tenant, log)
  checkCounts(tenant, log)
}

function checkCounts({ id, world, cloud: { ports } }, log) {
  const stored = (kind) => ports.peekAll(shardsOf(id, kind))
  const same = (what, counted, actual) =>
    world.check(counted === actual, 'a count equals what it counts', `${what}: ${counted}, not ${actual}`)
  const taken = (name) => counterKeysOf({ tenant: id, name }).reduce((sum, key) => sum + ports.peekCount(key), 0)
  same('minions', taken('minions'), stored('minions').filter(isKnown).length)
  const charged = stored('releases').reduce((sum, release) => sum + release.charged, 0)
  same('bytes', ports.peekCount(counterKey(id, 'bytes')), charged)
  for (const token of stored('tokens').filter(({ uses }) => uses !== undefined)) {
    const enrolments = log.filter(({ action, detail }) => action === 'key.enrol' && detail.token === token.id)
    same(`uses of ${token.id}`, taken(`uses:${token.id}`), enrolments.length)
  }
}

async function checkAlerts(tenant) {
  const { world, books, cloud, machines } = tenant
  const alerts = (await tenant.call('GET /v1/alerts?status=all')).body.items
  const open = (await tenant.call('GET /v1/alerts')).body.items
  const minions = cloud.ports.peekAll(shardsOf(tenant.id, 'minions')).filter(({ status }) => status === 'accepted')
  for (const { id, minion, kind, status } of alerts) {
    world.count(`alert: ${kind} ${status}`)
    const changes = status === 'resolved' ? ['opened', 'resolved'] : ['opened']
    for (const change of changes)
      world.check(books.messages.has(`${id} ${change}`), 'no alert is lost', `${id} ${change} was never told`)
    if (status === 'resolved') continue
    const same = open.filter((other) => other.minion === minion && other.kind === kind)
    world.check(same.length === 1, 'a trouble has one open alert', `${minion} ${kind} has ${same.length}`)
    world.check(
      minions.some((each) => each.id === minion),
      "a revoked minion's alerts are resolved",
      `${minion} ${kind}`,
    )
  }
  for (const { id, fingerprint } of minions) {
    const machine = machines.find(({ key }) => key.fingerprint === fingerprint)
    // A key that was revoked and came back has lost what it reported, as it should.
    if (machine.revocationAsked) continue
    const expected = { 'minion.vulnerable': machine.packagesStored, 'minion.failing': machine.failureStored }
    for (const [kind, due] of Object.entries(expected)) {
      world.check(
        !due || open.some((alert) => alert.minion === id && alert.kind === kind),
        'no alert is lost',
        `${id} ${kind}`,
      )
    }
  }
}

async function checkJobs(tenant, log) {
  const { world, books } = tenant
  // Read from the table: a reader would settle what the service should have settled by itself.
  const jobs = tenant.cloud.ports.peekAll(shardsOf(tenant.id, 'jobs'))
  for (const [marker, order] of books.orders) {
    const jids = jobs.filter(({ shown }) => shown.arg[0] === marker).map(({ jid }) => jid)
    world.check(jids.length <= 1 || order.repeats, 'nothing starts twice', `${marker} became ${jids}`)
    world.check(!order.jid || jids.includes(order.jid), 'no acknowledged job is lost', marker)
  }
  for (const { jid, verdict, shown } of jobs) {
    world.check(verdict !== 'running', 'every target reaches one end', `job ${jid} still runs`)
    world.check(
      log.filter(({ action, subject }) => action === 'job.run' && subject === jid).length === 1,
      'a change is audited',
      jid,
    )
    const job = (await tenant.call(`GET /v1/jobs/${jid}`)).body
    checkRuns(tenant, job)

    const order = books.orders.get(shown.arg[0])
    if (!order?.heard) continue
    await tenant.wait(order, 0)
    const statuses = Object.fromEntries(Object.entries(job.minions).map(([id, run]) => [id, run.status]))
    world.check(
      isDeepStrictEqual(order.heard, statuses),
      'a wait gives each end once',
      `${jid} ${JSON.stringify(order.heard)}`,
    )
  }
}

function checkRuns({ world, books }, { jid, minions, counts, verdict, total, rollout }) {
  const tally = {}
  for (const [id, run] of Object.entries(minions)) {
    const name = `${jid} ${id}`
    const [started, returned] = [books.starts.has(name), books.returns.get(name)]
    tally[run.status] = (tally[run.status] ?? 0) + 1
    world.count(`run: ${run.late ? 'returned late' : run.status}`)
    world.check(ENDS.includes(run.status), 'every target reaches one end', `${name} is ${run.status}`)
    world.check(!started || !NOT_RUN.includes(run.status), 'what is reported as not run has not run', name)
    world.check(started || run.retcode === null, 'what is reported as run has run', name)
    const kept = isDeepStrictEqual(run.return, returned?.return) && run.retcode === returned?.retcode
    world.check(!returned || kept, 'no acknowledged return is lost', `${name} is ${run.status}`)
  }
  // A minion that is revoked while it sends a late return is not told that it was stored, and cannot send it again.
  if (Object.entries(minions).some(([id, run]) => run.late && !books.returns.has(`${jid} ${id}`))) return
  const expected = tally.failed ? 'failed' : tally.succeeded === total ? 'succeeded' : 'incomplete'
  world.check(isDeepStrictEqual(counts, tally) && verdict === expected, 'the verdict is that of the runs', jid)

  const [canary, ...rest] = Object.keys(minions)
  const passed = !rollout?.canary || minions[canary].status === 'succeeded'
  world.check(passed || !rest.some((id) => books.starts.has(`${jid} ${id}`)), 'a failed canary stops the rest', jid)
}

async function checkKeys(tenant, log) {
  const { world, books, cloud } = tenant
  const minions = cloud.ports.peekAll(shardsOf(tenant.id, 'minions'))
  const accepted = minions.filter(({ status }) => status === 'accepted')
  const live = [...cloud.ports.certificates].filter(([, thing]) => thing?.includes(tenant.id))
  const wanted = accepted.map(({ brokerId, thing }) => [brokerId, thing])
  world.check(
    isDeepStrictEqual(live.sort(), wanted.sort()),
    'accepted keys, and no others, can connect',
    `${live} against ${wanted}`,
  )

  const logged = (actions: string[], id: string, fingerprint: string) =>
    log.some(
      ({ action, subject, detail }) => actions.includes(action) && subject === id && detail.fingerprint === fingerprint,
    )
  for (const { id, fingerprint } of minions)
    world.check(logged(['key.enrol'], id, fingerprint), 'a change is audited', `enrolling ${id}`)
  for (const { machine, route } of books.revocations) {
    const replaced = log.some(
      ({ action, subject, detail }) =>
        action === 'key.enrol' && subject === machine.id && detail.token === tenant.tokens[1].id,
    )
    world.count('key: revoked')
    world.check(
      replaced || logged(['key.delete', 'key.reject'], machine.id, machine.key.fingerprint),
      'a change is audited',
      route,
    )
  }

  for (const { id, fingerprint } of accepted) {
    const machine = tenant.machines.find(({ key }) => key.fingerprint === fingerprint)
    if (!machine.enrolment || machine.retired) continue
    await machine.reportGrains()
    const { grains } = (await tenant.call(`GET /v1/minions/${id}`)).body
    const stored = cloud.ports.peekAll(shardsOf(tenant.id, 'grains')).find(({ sk }) => sk === id)?.grains
    const right = [grains, stored].every((found) => found?.machine === machine.name && found.engine === machine.engines)
    world.check(right, 'acknowledged grains are stored', `${machine.name} has ${JSON.stringify(stored)}`)
  }
}

/** For when the collector has had its turn. */
export async function checkReleases(tenant) {
  const { world, books, cloud } = tenant
  const releases = (await tenant.call('GET /v1/releases')).body.items
  for (const id of books.pushes) {
    world.count('release: pushed')
    world.check(
      releases.some((release) => release.id === id),
      'no acknowledged push is lost',
      id,
    )
  }
  for (const { id, current } of releases) {
    const { manifest } = (await tenant.call(`GET /v1/releases/${id}`)).body
    const stored = ({ sha256 }) => [...cloud.ports.blobs.keys()].some((key) => key.endsWith(sha256))
    world.check(manifest && Object.values(manifest.files).every(stored), 'a pinned release is whole', id)
    // Only a push that went on top of it can have been rolled back to it.
    world.check(!current || !books.rolledBack.has(id) || releases[0].id !== id, 'a rollback stands', id)
  }
}
