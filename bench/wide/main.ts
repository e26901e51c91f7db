/**
 * `npm run bench:wide [-- --minions N] [--seconds N] [--pace N]`: sends one job to a whole fleet through DynamoDB's
 * adapter, on a simulated clock, and holds what it counts to AWS's limits.
 */
import { parseArgs } from 'node:util'
import { table } from '../../cli/print.ts'
import { authenticate } from '../../shared/access/authenticate.ts'
import { createJob } from '../../shared/jobs/create.ts'
import { readEvents } from '../../shared/jobs/deferred-events.ts'
import { findJob } from '../../shared/jobs/read.ts'
import { type JobProgress, MAX_CURSOR_LENGTH, MAX_TARGETS, NewJob } from '../../shared/jobs/schemas.ts'
import { namedTargets } from '../../shared/jobs/targets.ts'
import { waitForJob } from '../../shared/jobs/wait.ts'
import { shardsOf } from '../../shared/platform/layout.ts'
import { deleteKey } from '../../shared/workflows/minions/key-changes.ts'
import { changeTenant, createTenant } from '../../shared/workflows/tenants/manage.ts'
import { Clock } from './clock.ts'
import { Cloud } from './cloud.ts'
import { idOf, isDead, startFleet } from './fleet.ts'

const text = { type: 'string' } as const
const { values } = parseArgs({ options: { minions: text, seconds: text, pace: text } })
const size = Number(values.minions ?? MAX_TARGETS)
const commandMs = Number(values.seconds ?? 1) * 1000
if (!Number.isInteger(size) || size < 1 || size > MAX_TARGETS) throw new Error(`--minions takes 1 to ${MAX_TARGETS}`)

const clock = new Clock()
const cloud = new Cloud(clock, values.pace ? Number(values.pace) : undefined)
const { deps, rates } = cloud

/** Does what `mother run '*'` does, and notes each end that it is given. */
async function runOnAll(key: string) {
  const began = clock.now()
  const { jid } = await cloud.request(async () => {
    const job = await createJob(deps, await authenticate(deps, key), NewJob.parse({ tgt: '*', fun: 'test.ping' }))
    return { jid: job.jid, targets: await namedTargets(deps, job) }
  })
  const given = new Map<string, number>()
  let longestCursor = 0
  let progress: JobProgress | undefined
  while (!progress?.done) {
    const query = { cursor: progress?.cursor, timeout: 20, until: 'result' } as const
    progress = await cloud.request(async () => {
      const caller = await authenticate(deps, key)
      return waitForJob(deps, caller.scope, await findJob(deps, caller, jid), query)
    })
    longestCursor = Math.max(longestCursor, progress.cursor.length)
    for (const [id, run] of Object.entries(progress.minions))
      if (run.status !== 'succeeded' || run.return === id) given.set(id, (given.get(id) ?? 0) + 1)
  }
  return { counts: progress.counts, given, longestCursor, seconds: (clock.now() - began) / 1000 }
}

function peakLines(): string[] {
  return [cloud.requests, rates.table].flatMap(({ totals, highest }) =>
    [...totals].map(
      ([name, total]) => `${name}: ${(total / size).toFixed(2)} a minion, and at most ${highest.get(name)} a second`,
    ),
  )
}

async function measure() {
  const { key } = await createTenant(deps, { name: 'wide', quotas: { minions: size } })
  const caller = await authenticate(deps, key)
  const tenant = caller.tenant.id
  const { starts, notRefused } = await startFleet(cloud, clock, { tenant, size, commandMs })
  const { cursor } = await readEvents(deps, caller, undefined, 0)
  rates.counting = true
  const outcome = await runOnAll(key)
  await cloud.idle()
  rates.counting = false
  const peaks = peakLines()
  // A narrower job leaves its events to the feed's first reader.
  await readEvents(deps, caller, cursor, 0)
  const events = (await deps.table.all(shardsOf(tenant, 'events'))).filter(({ tag }) => tag.includes('/ret/')).length

  await deleteKey(deps, caller, idOf(0), {})
  const pastRevocation = await notRefused('key_unknown', [0])
  await changeTenant(deps, 'wide', { suspended: true })
  const pastSuspension = await notRefused('tenant_suspended', [...starts.keys()].slice(1))
  await cloud.idle()
  return { ...outcome, starts, events, peaks, served: pastRevocation + pastSuspension }
}

const { counts, given, longestCursor, seconds, starts, events, peaks, served } = await clock.run(measure())
const started = starts.filter(Boolean).length
const busiest = (unit: 'readUnits' | 'writeUnits', limit: number): Row => {
  const [pk, units] = rates.keys[unit].busiest()
  return [`${unit} a second on one key (${pk.split('#').at(-2)})`, units, limit]
}
type Row = [what: string, counted: number, limit: number]
const rows: Row[] = [
  busiest('readUnits', 3000),
  busiest('writeUnits', 1000),
  ['Longest request, in seconds', cloud.longestMs.request / 1000, 29],
  ['Longest task, in seconds', cloud.longestMs.task / 1000, 120],
  ['Largest answer, in bytes', cloud.largestAnswer, 4_500_000],
  ['Longest cursor', longestCursor, MAX_CURSOR_LENGTH],
  ['Targets not given to the caller exactly once', size - [...given.values()].filter((times) => times === 1).length, 0],
  ['Minions that started it twice', starts.filter((times) => times > 1).length, 0],
  ['Living minions that did not start it', starts.filter((times, at) => !times && !isDead(at)).length, 0],
  ['Starts with no success counted', Math.abs(started - (counts.succeeded ?? 0)), 0],
  ['Starts with no event of their return', Math.abs(started - events), 0],
  ['Served just after a revocation or a suspension', served, 0],
]

console.log(`${size} minions: ${JSON.stringify(counts)} after ${seconds} simulated seconds.\n`)
console.log(
  table<Row>(
    rows,
    {
      what: ([what]) => what,
      counted: ([, counted]) => `${counted}`,
      limit: ([, , limit]) => `${limit}`,
      result: ([, counted, limit]) => (counted > limit ? 'MISSED' : 'met'),
    },
    '',
  ),
)
console.log(peaks.join('\n'))
process.exit(rows.some(([, counted, limit]) => counted > limit) ? 1 : 0)
