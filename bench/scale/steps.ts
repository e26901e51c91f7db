/** What is measured at each size. */
import { setTimeout as sleep } from 'node:timers/promises'
import { inParallel } from '../../shared/batches.ts'
import { median } from '../side-by-side/measure.ts'
import { type Fleet, until } from './fleet.ts'
import type { Measured, Service } from './service.ts'

/** A job's task comes 5 s after it. */
const TASK_MS = 6000
const ONE_MINION_JOBS = 20
const WARM_TARGETS = 7
const TENANTS_AT_ONCE = 4
const FLOODING_CALLERS = 16

async function pingOne(fleet: Fleet, number = 0): Promise<void> {
  if ((await fleet.ping(`web${number}`)) !== 1) throw new Error(`web${number} did not answer`)
}

async function medianMs(samples: number, work: () => Promise<unknown>, pauseMs = 0): Promise<number> {
  const times = []
  while (times.length < samples) {
    const began = performance.now()
    await work()
    times.push(performance.now() - began)
    await sleep(pauseMs)
  }
  return median(times)
}

/** Enrols and connects minions until each tenant has `each`. */
export function grow(service: Service, fleets: Fleet[], each: number): Promise<Measured> {
  const places = fleets.flatMap((fleet) => Array<Fleet>(each - fleet.minions.length).fill(fleet))
  const join = async (fleet: Fleet): Promise<void> => {
    const minion = await fleet.join()
    await until(`${minion.id} listens`, () => minion.listening)
  }
  return service.measure(() => inParallel(places, join, 25), 1000)
}

/** Its time is the median, and its counts are those of one time. */
async function typical(service: Service, times: number, work: () => Promise<unknown>, tailMs = 0): Promise<Measured> {
  let ms = 0
  const { units, requests, cpuMs, mib } = await service.measure(async () => {
    ms = await medianMs(times, work)
  }, tailMs)
  if (units) {
    for (const name of ['readUnits', 'writeUnits', 'tableCalls', 'queued', 'rings'] as const) units[name] /= times
    for (const byKey of [units.reads, units.writes])
      for (const [pk, sum] of Object.entries(byKey)) byKey[pk] = sum / times
  }
  return { units, requests: requests / times, cpuMs: cpuMs / times, mib, ms }
}

export function oneMinion(service: Service, fleet: Fleet): Promise<Measured> {
  return typical(service, ONE_MINION_JOBS, () => pingOne(fleet), TASK_MS)
}

export async function fanOut(service: Service, fleets: Fleet[]): Promise<Measured & { answered: number }> {
  let answers: number[] = []
  const used = await service.measure(async () => {
    answers = await inParallel(fleets, (fleet) => fleet.ping('*'), TENANTS_AT_ONCE)
  }, TASK_MS)
  return { ...used, answered: answers.reduce((sum, count) => sum + count) }
}

/** Cold, then warm. */
export async function grainTarget(service: Service, { api, minions }: Fleet): Promise<[Measured, Measured]> {
  const resolve = async (): Promise<void> => {
    const { ids } = await api.call('POST /v1/targets/preview', { body: { tgt: 'os:Rocky', tgtType: 'grain' } })
    if (ids.length !== Math.ceil(minions.length / 10)) throw new Error(`the grain matched ${ids.length} minions`)
  }
  return [await service.measure(resolve), await typical(service, WARM_TARGETS, resolve)]
}

/** Stops the service, seeds it up to `each`, and starts it with every minion coming at it in the same instant. */
export async function stampede(service: Service, fleets: Fleet[], each: number): Promise<Measured> {
  await service.restartWith(fleets, each)
  for (const { minions } of fleets) for (const minion of minions) minion.loadKey(minions[0]?.ca ?? '')
  return service.measure(async () => {
    for (const { minions } of fleets) {
      const enrolment = minions[0]?.enrolment
      for (const minion of minions) {
        if (minion.enrolment) minion.retryNow()
        else if (enrolment) minion.start(enrolment)
      }
    }
    await until('every minion listens', () => fleets.every(({ minions }) => minions.every((one) => one.listening)))
  }, 1000)
}

/** A quiet tenant's median for a one-minion job: alone, then while another sends jobs as fast as they end. */
export async function flood(quiet: Fleet, loud: Fleet): Promise<{ alone: number; beside: number; perSecond: number }> {
  const sample = (): Promise<number> => medianMs(40, () => pingOne(quiet), 100)
  const alone = await sample()
  let [flooding, jobs] = [true, 0]
  const began = performance.now()
  const callers = Array.from({ length: FLOODING_CALLERS }, async (_, caller) => {
    for (; flooding; jobs++) await pingOne(loud, caller % loud.minions.length)
  })
  await sleep(1000)
  const beside = await sample()
  const perSecond = (1000 * jobs) / (performance.now() - began)
  flooding = false
  await Promise.all(callers)
  return { alone, beside, perSecond }
}
