import { randomBytes } from 'node:crypto'
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { enrolStandIn } from '../../cli/doctor/stand-in.ts'
import { pushProject } from '../../cli/project/push.ts'
import { follow } from '../../cli/run/results.ts'
import { type Client, createClient } from '../../functions/api/client.ts'
import { sweep } from '../../functions/sweeper/sweep.ts'
import { handleMessage } from '../../functions/worker/handle.ts'
import { startEmbedded } from '../../infra/local/stack.ts'
import { inParallel } from '../../shared/batches.ts'
import type { JobView } from '../../shared/jobs/schemas.ts'
import { record } from '../../shared/occurrences/record.ts'
import { tenantOfThing } from '../../shared/platform/layout.ts'
import type { Queue } from '../../shared/platform/ports.ts'
import { MINUTE, SECOND } from '../../shared/time.ts'
import { AWS_SETTINGS } from './aws-settings.ts'
import { measureAlerts, measurePackages, measureTurn } from './beside.ts'
import { Meter } from './meter.ts'
import { CountedMinion } from './minion.ts'
import { sumOf, type Usage } from './prices.ts'
import { Timeline } from './timeline.ts'

const PROJECT = {
  'salt/top.sls': "base:\n  '*': [site]\n",
  'salt/site.sls': 'nothing:\n  test.nop\n',
  'pillar/top.sls': "base:\n  '*': [site]\n",
  'pillar/site.sls': "name: {{ grains['id'] }}\n",
}

type Operation =
  | 'sweep'
  | 'enrolment'
  | 'reconnection'
  | 'checkIn'
  | 'fleetCommand'
  | 'alertsLook'
  | 'fleetHighstate'
  | 'bunchedCommand'
  | 'singleCommand'
  | 'unwaitedCommand'
  | 'scheduleTurn'
  | keyof Awaited<ReturnType<typeof measureAlerts>>
  | keyof Awaited<ReturnType<typeof measurePackages>>

export interface Measured {
  /** For one minion, but for the sweep, a turn and a message. */
  used: Record<Operation, Usage>
  /** How long a minion with no job waits between check-ins. */
  checkInSeconds: number
}

async function pushSample(api: Client, dir: string): Promise<void> {
  for (const [path, text] of Object.entries(PROJECT)) {
    await mkdir(dirname(join(dir, path)), { recursive: true })
    await writeFile(join(dir, path), text)
  }
  await pushProject(api, dir)
}

/** Runs each operation on the embedded service with simulated minions, and gives what one of it uses. */
export async function measureOperations(size: number): Promise<Measured> {
  const meter = new Meter()
  const timeline = new Timeline()
  const dir = await mkdtemp(join(tmpdir(), 'mother-cost-'))
  const things = new Map<string, CountedMinion>()

  // Minions sign their requests by this clock too.
  const realNow = Date.now
  Date.now = timeline.now
  const queue: Queue = {
    async send(messages, delay = 0) {
      for (const message of messages) timeline.after(delay * SECOND, () => handleMessage(service.deps, message))
    },
  }
  const ring = async (thing: string, ticket?: string) => things.get(thing)?.ring(ticket)
  // Only a waiting caller sleeps, and one waits at a time, so its sleep is what moves the clock.
  const sleep = (ms: number): Promise<void> => {
    meter.wait(ms / SECOND)
    return timeline.pass(Math.ceil(ms))
  }
  const feedFile = join(dir, 'advisories.json')
  const service = await startEmbedded({
    dataDir: join(dir, 'data'),
    now: timeline.now,
    settings: { ...AWS_SETTINGS, sweepSeconds: 86_400, advisories: feedFile },
    wrap: (deps) => meter.wrap({ ...deps, queue, sleep, broker: { ...deps.broker, ring } }),
  })
  meter.listen(Number(new URL(service.url).port))

  /** Each operation meets a fleet that has been idle, and is charged for what it sets off in the next minutes. */
  async function measure(times: number, work: () => Promise<unknown>): Promise<Usage> {
    meter.take()
    const began = timeline.now()
    const stored = meter.capacity.byteMonths(began)
    await work()
    await timeline.pass(10 * MINUTE)
    // What an operation stores is billed for the month of history.
    meter.add('tableGbMonths', Math.max(0, meter.capacity.byteMonths(began) - stored) / 1e9)
    return sumOf([1 / times, meter.take()])
  }

  try {
    const { url } = service
    const operator = createClient({ url, key: service.operatorKey })
    const api = createClient({ url, key: (await operator.call('POST /v1/tenants', { body: { name: 'cost' } })).key })
    const { token } = await api.call('POST /v1/tokens', { body: {} })
    await pushSample(api, join(dir, 'project'))

    const start = (tgt: string, fun: string) =>
      api.call('POST /v1/jobs', { body: { tgt, fun }, headers: { 'idempotency-key': randomBytes(16).toString('hex') } })

    /** As `mother run` does, which waits for every return. */
    async function run(tgt: string, fun: string): Promise<void> {
      let job: JobView = await start(tgt, fun)
      for await (const results of follow(api, job.jid, { total: job.total })) job = results.job
      if (job.verdict !== 'succeeded') throw new Error(`${fun} was ${job.verdict}`)
    }

    const ids = Array.from({ length: size }, (_, at) => `web-${at}`)
    let minions: CountedMinion[] = []
    const enrolment = await measure(size, async () => {
      minions = await inParallel(ids, async (id) => new CountedMinion(await enrolStandIn({ url }, id, token), timeline))
    })
    const checkIns = await inParallel(minions, async (minion) => {
      const { broker } = await minion.standIn.call('GET /minion/v1/self', {})
      if (!broker) throw new Error('a minion got no certificate')
      things.set(broker.clientId, minion)
      return minion.sync()
    })
    await timeline.pass(10 * MINUTE)

    const checkIn = await measure(size, () => inParallel(minions, (minion) => minion.sync()))
    if (Math.round(checkIn.httpRequests ?? 0) !== 1)
      throw new Error('the meter does not see one request for a check-in')
    const bunchedCommand = await measure(size, () => run('*', 'cmd.run'))
    /** Every other one of these writes the minions' last-seen. */
    const halfHourly = (fun: string): Promise<Usage> =>
      measure(2 * size, async () => {
        for (const minutes of [20, 30]) {
          await timeline.pass(minutes * MINUTE)
          await run('*', fun)
        }
      })
    const fleetCommand = await halfHourly('cmd.run')
    // The first compiles every pillar, which later ones need not.
    await measure(size, () => run('*', 'state.apply'))
    const fleetHighstate = await halfHourly('state.apply')
    // A million a month are one every few seconds, so they share the write of their key's last use.
    const oneByOne = (start: (id: string) => Promise<unknown>): Promise<Usage> =>
      measure(5, async () => {
        for (const id of ids.slice(0, 5)) await start(id)
      })
    const singleCommand = await oneByOne((id) => run(id, 'cmd.run'))
    const unwaitedCommand = await oneByOne((id) => start(id, 'cmd.run'))
    const reconnection = await measure(size, () =>
      inParallel([...things], async ([clientId, minion]) => {
        const event = { type: 'presence', clientId, timestamp: timeline.now() } as const
        await service.deps.queue.send([{ ...event, eventType: 'disconnected', versionNumber: 0 }])
        await service.deps.queue.send([{ ...event, eventType: 'connected', versionNumber: 1 }], 1)
        timeline.after(2 * SECOND, () => minion.sync())
        // The CONNECT and the SUBSCRIBE; then the two events, each through the rule.
        meter.add('iotMessages', 4)
        meter.add('iotRules', 2)
      }),
    )
    const tenant = tenantOfThing(service.deps.settings.thingPrefix, [...things.keys()][0] ?? '') ?? ''
    const alertsLook = await measure(size, () =>
      inParallel(ids, (id) => record(service.deps, { type: 'minion.packages', tenant: { id: tenant }, minionId: id })),
    )
    // The first finds whatever has fallen due.
    await measure(1, () => sweep(service.deps))
    const idleSweep = await measure(1, () => sweep(service.deps).then(() => meter.invocation()))
    const rig = { api, deps: service.deps, tenant, meter, minions, feedFile, measure }
    const scheduleTurn = await measureTurn(rig)
    const beside = { scheduleTurn, ...(await measureAlerts(rig)), ...(await measurePackages(rig)) }
    return {
      used: {
        sweep: idleSweep,
        enrolment,
        reconnection,
        checkIn,
        fleetCommand,
        bunchedCommand,
        alertsLook,
        fleetHighstate,
        singleCommand,
        unwaitedCommand,
        ...beside,
      },
      checkInSeconds: Math.min(...checkIns),
    }
  } finally {
    await service.stop()
    await rm(dir, { recursive: true })
    Date.now = realNow
  }
}
