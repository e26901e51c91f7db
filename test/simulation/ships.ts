/* Ships, with books of what each machine really applied and checked, and the promises that they must keep. */
import { shardsOf } from '../../shared/platform/layout.ts'
import { SECOND } from '../../shared/time.ts'
import { ok } from './cloud.ts'

const stored = ({ cloud, id }, kind: string) => cloud.ports.peekAll(shardsOf(id, kind))
/** Only plans and ships send jobs with no marker. */
export const isOfShips = ({ arg }) => arg.length === 0

/** Plans a draft, which may break the checks of one id, ships it, and sometimes cancels that. */
export async function ship(tenant) {
  const { world, books } = tenant
  const draft = await tenant.upload({ tries: 40 }, true)
  if (!draft) return
  books.breaks.set(draft.push, world.pick([undefined, undefined, 'db1', 'web1', 'web2']))
  const headers = { 'idempotency-key': draft.push }
  let plan = await tenant.call('POST /v1/plans', { environment: 'base', release: draft.push }, { headers })
  while (plan.body.verdict === 'running') {
    await world.sleep(10 * SECOND)
    plan = await tenant.call(`GET /v1/plans/${plan.body.id}`)
  }
  if (!ok(plan)) return
  const { id } = plan.body
  if (!ok(await tenant.call('POST /v1/ships', { plan: id, force: true }, tenant.patience()))) return
  books.ships.push(id)
  if (!world.chance(0.15)) return
  await world.sleep(world.pick([0, 5, 20]) * SECOND)
  await tenant.call(`POST /v1/ships/${id}/cancel`, undefined, tenant.patience())
}

/** What a machine does with a job of a plan or a ship. Gives the function that makes its result. */
export function startShipJob(machine, job) {
  const { tenant, world, books } = machine
  const all = stored(tenant, 'ships')
  const ship = all.find(({ steps }) => steps.some(({ jid }) => jid === job.jid))
  const step = ship?.steps.find(({ jid }) => jid === job.jid)
  const entry = { ship: ship?.id, kind: step?.kind, jid: job.jid, machine }
  world.check(step || job.kwarg.test, 'no batch starts twice', `${job.jid} is the job of no step`)
  world.check(all.filter(({ verdict }) => verdict === 'running').length <= 1, 'ships do not overlap', job.jid)

  const own = books.shipRuns.filter((run) => run.ship === ship?.id)
  if (step?.kind === 'apply') {
    const applied = own.filter(({ kind }) => kind === 'apply')
    world.check(!applied.some((run) => run.machine === machine), 'no batch starts twice', `${ship.id} ${machine.name}`)
    // One that has lost its key, or its id to another, is no longer waited for.
    const earlier = applied.filter(
      (run) =>
        run.jid < job.jid &&
        tenant.machines.filter(({ id }) => id === run.machine.id).length === 1 &&
        !run.machine.revocationAsked,
    )
    for (const { machine: other } of earlier) {
      const runs = own.filter((run) => run.machine === other)
      const excused = runs.some(({ kind, passed }) => kind === 'check-before' && passed === false)
      const passed = runs.some(({ kind, passed }) => kind === 'check' && (passed || (excused && passed === false)))
      world.check(passed, 'a batch waits for the checks of the one before', `${ship.id} ${other.name}`)
    }
  }
  books.shipRuns.push(entry)

  return (release: string | undefined, retcode: number) => {
    if (job.fun === 'mother.checks') {
      entry.passed = retcode === 0 && books.breaks.get(machine.applied) !== machine.id
      return {
        retcode: Number(!entry.passed),
        success: entry.passed,
        return: { ok: entry.passed, checks: { site: { ok: entry.passed } } },
      }
    }
    if (!job.kwarg.test) entry.release = machine.applied = release
    const state = { result: retcode === 0, changes: {} }
    const releases = release ? { base: release } : undefined
    return { retcode, success: retcode === 0, return: { 'test_|-site_|-site_|-nop': state }, releases }
  }
}

export async function checkShips(tenant, log) {
  const { world, books, cloud } = tenant
  const ships = stored(tenant, 'ships')
  for (const id of books.ships)
    world.check(
      ships.some((ship) => ship.id === id),
      'no acknowledged ship is lost',
      id,
    )
  world.check(
    stored(tenant, 'plans').every(({ verdict }) => verdict !== 'running'),
    'every ship ends',
    'a plan',
  )
  world.check(!stored(tenant, 'environments').some((item) => item.ship), 'every ship ends', 'its lock stays')

  const spans = ships
    .filter(({ steps }) => steps.length)
    .map(({ steps }) => [steps[0], steps.at(-1)].map(({ jid }) => cloud.ports.jobTimes.get(jid).stored))
  for (const a of spans)
    for (const b of spans) world.check(a === b || a[1] <= b[0] || b[1] <= a[0], 'ships do not overlap', `${a} and ${b}`)

  for (const { id, verdict, stop, release, previous } of ships) {
    world.count(`ship: ${stop ? 'stopped' : verdict}`)
    const entries = (action: string, subject: string) =>
      log.filter((each) => each.action === action && each.subject === subject).length
    world.check(verdict !== 'running', 'every ship ends', id)
    world.check(entries('ship.start', id) === 1 && entries('ship.finish', id) === 1, 'a change is audited', id)
    world.check(
      entries('release.push', release) === (stop ? 0 : 1),
      'only a ship that passed moves the environment',
      id,
    )

    const { minions } = (await tenant.call(`GET /v1/ships/${id}`)).body
    const runs = books.shipRuns.filter((run) => run.ship === id)
    for (const { machine, release: applied } of runs.filter(({ kind }) => kind === 'apply')) {
      world.check((applied ?? release) === release, 'a ship applies its release', `${id} ${machine.name}`)
      if (!stop || !previous) continue
      const isRestored = runs.some(
        (run) => run.machine === machine && run.kind === 'restore' && run.release === previous,
      )
      const isTold = minions.some(
        (minion) => minion.id === machine.id && ['not-restored', 'gone'].includes(minion.status),
      )
      world.count(`ship: a minion ${isRestored ? 'restored' : 'told as not restored'}`)
      world.check(isRestored || isTold, 'every changed minion is restored', `${id} ${machine.name}`)
    }
    for (const minion of minions.filter(({ status }) => status === 'shipped')) {
      const passed = runs.some((run) => run.machine.id === minion.id && run.kind === 'check' && run.passed)
      world.check(passed, 'what is reported as checked was checked', `${id} ${minion.id}`)
    }
  }
}
