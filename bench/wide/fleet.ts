import crypto from 'node:crypto'
import { syncBuiltinESMExports } from 'node:module'
import { chunks } from '../../shared/batches.ts'
import { recordReturn } from '../../shared/jobs/returns.ts'
import { sync } from '../../shared/jobs/sync.ts'
import { authenticateMinion } from '../../shared/minions/authenticate.ts'
import {
  MAX_CHECK_IN_SECONDS,
  type Minion,
  minionKey,
  newEnrolment,
  type Seen,
  seenKey,
} from '../../shared/minions/minion.ts'
import { deployment } from '../../shared/platform/deployment.ts'
import { HOUR } from '../../shared/time.ts'
import type { Clock } from './clock.ts'
import type { Cloud } from './cloud.ts'

const RING_MS = 100
const HEARTBEAT_MS = 15_000

/** One in ten is of the first release, one in 500 misses its first ring, and one in 1,000 has died unnoticed. */
const takesTickets = (at: number): boolean => at % 10 !== 3
const missesRing = (at: number): boolean => at % 500 === 7
export const isDead = (at: number): boolean => at % 1000 === 11

export const idOf = (at: number): string => `web-${`${at}`.padStart(6, '0')}.example.com`
const base64 = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url')

// Checking signatures would take most of the processor, and touches no table.
const verify = (...[, , , , done]: Parameters<typeof crypto.verify>): void => done(null, true)
Object.assign(crypto, { verify })
Object.assign(crypto.subtle, { verify: async () => true })
syncBuiltinESMExports()

interface Fleet {
  /** How often each minion has started a job so far. */
  starts: Uint8Array
  /** Has these minions sync, and counts those that are not refused with this code. */
  notRefused(code: string, minions: number[]): Promise<number>
}

/** Stores the minions, and has each answer its rings. */
export async function startFleet(
  cloud: Cloud,
  clock: Clock,
  { tenant, size, commandMs }: { tenant: string; size: number; commandMs: number },
): Promise<Fleet> {
  const { deps } = cloud
  const { publicKey } = crypto.generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const key = { publicKey: publicKey.export({ format: 'der', type: 'spki' }).toString('base64'), csr: 'c'.repeat(280) }
  const now = clock.now()
  const minionOf = (at: number): Minion => ({
    ...minionKey(tenant, idOf(at)),
    ...key,
    ...newEnrolment(now - HOUR),
    id: idOf(at),
    status: 'accepted',
    category: 'production',
    categorySource: 'token',
    labels: {},
    fingerprint: 'f'.repeat(64),
    admittedBy: { token: 'a'.repeat(12) },
    thing: `mother_${tenant}_${at}`,
    brokerId: 'b'.repeat(64),
    grainsHash: 'e'.repeat(64),
  })
  // Last-seen is so old that each minion's first sync writes it.
  const seenOf = (at: number): Seen => ({
    ...seenKey(tenant, idOf(at)),
    ...{ lastSeen: now - HOUR, presenceAt: now - HOUR, connected: true, checkIn: MAX_CHECK_IN_SECONDS },
    instance: 'engine',
    tickets: takesTickets(at) || undefined,
  })
  for (const some of chunks([...Array(size).keys()], 2000))
    await deps.table.putMany([...some.map(minionOf), ...some.map(seenOf)])

  const aud = (await deployment(deps)).id
  const header = base64({ alg: 'ES256' })
  function callerFor(at: number, req: string) {
    const iat = Math.floor(clock.now() / 1000)
    const claims = base64({ iss: tenant, sub: idOf(at), aud, req, iat, exp: iat + 60 })
    return authenticateMinion(deps, `${header}.${claims}.${'A'.repeat(86)}`, req)
  }

  const held = new Map<number, string>()
  const syncs = (at: number, ticket?: string) =>
    cloud.request(async () =>
      sync(deps, await callerFor(at, 'POST /minion/v1/sync'), {
        instance: 'engine',
        transport: 'mqtt',
        interval: undefined,
        holding: held.has(at) ? [{ jid: `${held.get(at)}` }] : [],
        features: takesTickets(at) ? ['tickets'] : [],
        tickets: ticket ? [ticket] : [],
      }),
    )

  const starts = new Uint8Array(size)
  async function answer(at: number, ticket?: string): Promise<void> {
    await clock.sleep(RING_MS)
    const [job] = (await syncs(at, ticket)).jobs
    if (!job || held.has(at)) return
    held.set(at, job.jid)
    starts[at] = (starts[at] ?? 0) + 1
    for (let left = commandMs; left > 0; left -= HEARTBEAT_MS) {
      await clock.sleep(Math.min(left, HEARTBEAT_MS))
      if (left > HEARTBEAT_MS) await syncs(at)
    }
    const result = { retcode: 0, success: true, return: idOf(at) }
    await cloud.request(async () =>
      recordReturn(deps, await callerFor(at, `PUT /minion/v1/returns/${job.jid}`), job.jid, result),
    )
    held.delete(at)
  }

  const missed = new Set<number>()
  cloud.onRing = (thing, ticket) => {
    const at = Number(thing.split('_').at(-1))
    if (missesRing(at) && !missed.has(at)) missed.add(at)
    else if (!isDead(at)) cloud.spawn(() => answer(at, ticket))
  }

  async function notRefused(code: string, minions: number[]): Promise<number> {
    let refused = 0
    for (const some of chunks(minions, 2000)) {
      const answers = await Promise.allSettled(some.map((at) => syncs(at)))
      refused += answers.filter((each) => each.status === 'rejected' && each.reason.code === code).length
    }
    return minions.length - refused
  }
  return { starts, notRefused }
}
