/** What a fleet uses beside its jobs: package reports, the advisory feed, checks, schedules, webhooks and mail. */
import { writeFile } from 'node:fs/promises'
import type { Client } from '../../functions/api/client.ts'
import { handleMessage } from '../../functions/worker/handle.ts'
import { feedKey } from '../../shared/advisories/feed.ts'
import { inParallel } from '../../shared/batches.ts'
import type { Deps } from '../../shared/deps.ts'
import { sha256 } from '../../shared/hash.ts'
import { itemKey } from '../../shared/platform/layout.ts'
import type { MailMessage } from '../../shared/platform/ports.ts'
import type { Meter } from './meter.ts'
import type { CountedMinion } from './minion.ts'
import { sumOf, type Usage } from './prices.ts'

export interface Rig {
  api: Client
  deps: Deps
  tenant: string
  meter: Meter
  minions: CountedMinion[]
  feedFile: string
  /** Gives what the work, and all that it sets off, uses, divided by `times`. */
  measure(times: number, work: () => Promise<unknown>): Promise<Usage>
}

const PACKAGES = 800
const ADVISORIES = 2000
/** These operations cost the same for each minion, so a few show it. */
const FEW = 25

/** Names and versions come from a hash, so that a report compresses no better than a real one. */
const nameOf = (at: number): string => `lib${sha256(`${at}`).slice(0, 10)}`

const packagesOf = (machine: number, revision: number) =>
  Array.from({ length: PACKAGES }, (_, at) => {
    const version = at === 0 ? `2.${machine}-${revision}` : `2.${sha256(nameOf(at)).slice(0, 6)}-1`
    return { name: nameOf(at), version, source: nameOf(at), sourceVersion: version }
  })

/** The minions have every fix, so no alert opens. */
const advisories = (count: number) =>
  Array.from({ length: count }, (_, at) => ({
    id: `DEBIAN-CVE-2099-${at}`,
    modified: '2099-01-01T00:00:00Z',
    affected: [
      {
        package: { ecosystem: 'Debian:13', name: nameOf(at % (2 * PACKAGES)) },
        ranges: [{ type: 'ECOSYSTEM', events: [{ introduced: '0' }, { fixed: '1.0-1' }] }],
      },
    ],
  }))

const less = (more: Usage, base: Usage): Usage => sumOf([1, more], [-1, base])

export async function measurePackages({ deps, minions, feedFile, measure }: Rig) {
  const few = minions.slice(0, FEW)
  const report = (among: CountedMinion[], revision: number) =>
    inParallel([...among.entries()], ([at, { standIn }]) =>
      standIn.call('PUT /minion/v1/packages', { body: { packages: packagesOf(at % FEW, revision) } }),
    )
  const checkFeed = () => handleMessage(deps, { type: 'task', key: feedKey('Debian'), now: true })
  const grains = { os: 'Debian', os_family: 'Debian', osrelease: '13.1' }

  await writeFile(feedFile, JSON.stringify(advisories(ADVISORIES)))
  await measure(1, async () => {
    await inParallel(minions, ({ standIn }) => standIn.call('PUT /minion/v1/grains', { body: { grains } }))
    await report(minions, 1)
  })
  const samePackages = await measure(few.length, () => report(few, 1))
  const changedPackages = await measure(few.length, () => report(few, 2))
  await writeFile(feedFile, JSON.stringify(advisories(ADVISORIES + 10)))
  const feedChange = await measure(minions.length, checkFeed)
  if ((await deps.table.get(feedKey('Debian')))?.records !== ADVISORIES + 10)
    throw new Error('the feed was not imported')
  return { samePackages, changedPackages, feedChange }
}

/** A trouble is a check that fails and then recovers, so it opens an alert and resolves it. */
export async function measureAlerts({ api, meter, minions, measure }: Rig) {
  const report = (status: 'passing' | 'failing') =>
    measure(1, async () => {
      const check = {
        name: 'site',
        kind: 'http',
        status,
        reason: status === 'failing' ? 'answered 502' : null,
      } as const
      await minions[0]?.standIn.call('PUT /minion/v1/checks', { body: { checks: [check] } })
    })
  const trouble = async (): Promise<Usage> => sumOf([1, await report('failing')], [1, await report('passing')])

  await report('passing')
  const checkTrouble = await trouble()
  const { id } = await api.call('POST /v1/webhooks', { body: { url: 'https://hooks.example.com/mother' } })
  await trouble()
  const webhookMessage = sumOf([1 / 2, less(await trouble(), checkTrouble)])
  if (webhookMessage.callsOut !== 1) throw new Error('a trouble did not send two messages to the webhook')
  await api.call('DELETE /v1/webhooks/{id}', { params: { id } })

  const mailbox: MailMessage[] = []
  meter.mailbox = mailbox
  const body = { contact: 'ops@example.com' }
  await measure(1, () => api.call('PATCH /v1/minions/{id}', { params: { id: 'web-0' }, body }))
  const link = /http\S+\/mail\/confirm\S+/.exec(mailbox[0]?.text ?? '')?.[0]
  if (!link) throw new Error('the contact was not asked to confirm')
  await measure(1, () => fetch(link, { method: 'POST' }))
  const mailedTrouble = less(await trouble(), checkTrouble)
  if (!mailedTrouble.mails) throw new Error('a trouble sent no mail')
  meter.mailbox = undefined
  return { checkTrouble, webhookMessage, mailedTrouble }
}

/** A turn of a schedule, with its job for one minion. */
export async function measureTurn({ api, deps, tenant, measure }: Rig): Promise<Usage> {
  const name = 'counted'
  const job = { tgt: 'web-0', fun: 'cmd.run' }
  // Each measure lasts ten minutes, and so holds one turn.
  await measure(1, () =>
    api.call('PUT /v1/schedules/{name}', { params: { name }, body: { cron: '*/10 * * * *', job } }),
  )
  const turn = await measure(1, async () => {})
  if (Math.round(turn.iotMessages ?? 0) !== 2) throw new Error('the schedule did not take one turn')
  await deps.table.delete(itemKey(tenant, 'schedules', name))
  return turn
}
