/**
 * The daily round finds the addresses that no occurrence has announced, such as contacts from before mail was set up,
 * takes up mail that was given up, and leaves the weekly digest.
 */

import type { Member } from '../access/members/member.ts'
import { idOf, type Unresolved, unresolvedAlerts } from '../alerts/list.ts'
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import type { Minion } from '../minions/minion.ts'
import type { Item } from '../platform/items.ts'
import { ownerOf, partitionKey, shardsOf } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { getTenant } from '../tenants/tenant.ts'
import { DAY, SECOND } from '../time.ts'
import { contactsOf, membersFor, membersWhoAsk } from './audience.ts'
import { addNews, newRecipient, type Recipient, woken } from './recipient.ts'
import { WEEK } from './start-rounds.ts'

export interface MailRound extends Item {
  digestAt: number
}

const DIGEST_KINDS: Unresolved['kind'][] = ['minion.stale', 'minion.vulnerable', 'minion.os_eol']
/** Far more than may be asked in a day. The rest are found in later rounds. */
const NEW_IN_A_ROUND = 1000
/** As many ids as an item holds. */
const ALERTS_IN_A_DIGEST = 18_000

export const mailRoundTask: Task<MailRound> = async (deps, found) => {
  const tenant = await getTenant(deps, ownerOf(found))
  if (tenant?.status !== 'active' || !deps.mail) return void (await deps.table.replace({ ...found, due: undefined }))
  const [members, minions, recipients] = await Promise.all([
    membersWhoAsk(deps, tenant.id),
    deps.table.all(shardsOf(tenant.id, 'minions')),
    deps.table.all(partitionKey(tenant.id, 'recipients')),
  ])
  const named = new Map<string, string | undefined>(
    minions.flatMap((minion) => contactsOf(minion).map((address) => [address, minion.id])),
  )
  for (const { name } of members) named.set(name, named.get(name))
  await askAndResume(deps, tenant.id, named, recipients)

  // Rounds are a little over a day apart, or a little under.
  const isDigestDay = deps.now() > found.digestAt - DAY / 2
  if (isDigestDay) await leaveDigests(deps, tenant.id, members, minions, recipients)
  await deps.table.replace({ ...found, digestAt: isDigestDay ? deps.now() + WEEK : found.digestAt, due: undefined })
}

const wasGivenUp = ({ status, behindSince, due }: Recipient): boolean =>
  !due && (status === 'new' || behindSince !== undefined)

/** `named` gives, for each address that should hear of alerts, a minion that names it. */
async function askAndResume(
  deps: Deps,
  tenant: string,
  named: Map<string, string | undefined>,
  recipients: Recipient[],
): Promise<void> {
  const known = new Set(recipients.map(({ address }) => address))
  await inParallel(
    [...named].filter(([address]) => !known.has(address)).slice(0, NEW_IN_A_ROUND),
    async ([address, by]) => queueTask(deps, await deps.table.create(newRecipient(deps, tenant, address, by))),
  )
  await inParallel(
    recipients.filter((each) => named.has(each.address) && wasGivenUp(each)),
    async (each) =>
      queueTask(deps, await deps.table.replace(woken({ ...each, namedBy: named.get(each.address) }, deps.now()))),
  )
}

async function leaveDigests(
  deps: Deps,
  tenant: string,
  members: Member[],
  minions: Minion[],
  recipients: Recipient[],
): Promise<void> {
  const alerts = (await unresolvedAlerts(deps, tenant)).filter(({ kind }) => DIGEST_KINDS.includes(kind))
  const byId = new Map(minions.map((minion) => [minion.id, minion]))
  const digests = new Map<string, string[]>(
    recipients.flatMap(({ address, status }) => (status === 'confirmed' ? [[address, []]] : [])),
  )
  for (const alert of alerts) {
    const minion = byId.get(alert.minion)
    const addresses = new Set([...contactsOf(minion), ...membersFor(members, minion?.category)])
    for (const address of addresses) digests.get(address)?.push(idOf(alert))
  }
  // They go a second apart, to stay within the mail service's rate.
  await inParallel([...recipients.entries()], async ([place, recipient]) => {
    const ids = digests.get(recipient.address)?.slice(0, ALERTS_IN_A_DIGEST)
    if (ids?.length) await addNews(deps, recipient, 'digest', { change: 'digest', alerts: ids }, place * SECOND)
  })
}
