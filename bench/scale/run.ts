import { setTimeout as sleep } from 'node:timers/promises'
import { inParallel } from '../../shared/batches.ts'
import type { Host } from './hosts.ts'
import { measuredLine } from './report.ts'
import { type Measured, Service } from './service.ts'
import { fanOut, flood, grainTarget, grow, oneMinion, stampede } from './steps.ts'

/** A first size up to this enrols through the API. */
const MOST_ENROLLED = 100
/** The service notes a minion's contact only if the last was this long ago, as it is before nearly every real job. */
const IDLE_MS = 30_000

export interface AtSize {
  size: number
  connect: Measured
  one: Measured
  all: Measured & { answered: number }
  warm: Measured | undefined
}

export interface Results {
  sizes: AtSize[]
  largest: AtSize
  worst: Service['worst']
  flood: Awaited<ReturnType<typeof flood>>
}

/** Takes one service through every size, and prints a table as it goes. */
export async function runSteps(host: Host, tenants: number, sizes: number[]): Promise<Results> {
  const service = await Service.start(host)
  const first = await service.tenant()
  const fleets = [first, ...(await inParallel(Array(tenants - 1).fill(0), () => service.tenant(), 4))]

  const seen: AtSize[] = []
  for (const size of sizes) {
    const enrols = seen.length === 0 && size <= MOST_ENROLLED
    if (seen.length === 0 && !enrols) await grow(service, fleets, 1)
    const connect = await (enrols ? grow : stampede)(service, fleets, size / tenants)
    const idle = sleep(IDLE_MS)
    measuredLine(enrols ? 'Enrol and connect' : 'All connect at once', size, connect, { head: seen.length === 0 })
    const [cold, warm] = tenants === 1 ? await grainTarget(service, first) : []
    if (cold) measuredLine('Grain target, cold', size, cold)
    if (warm) measuredLine('Grain target, warm', size, warm)
    const one = await oneMinion(service, first)
    measuredLine('`test.ping` on one', size, one)
    await idle
    const all = await fanOut(service, fleets)
    measuredLine('`test.ping` on all', size, all)
    seen.push({ size, connect, one, all, warm })
  }

  const quiet = await service.tenant()
  await grow(service, [quiet], 1)
  const results = {
    sizes: seen,
    largest: seen.at(-1) as AtSize,
    worst: service.worst,
    flood: await flood(quiet, first),
  }
  for (const fleet of [...fleets, quiet]) fleet.stop()
  await host.stop()
  return results
}
