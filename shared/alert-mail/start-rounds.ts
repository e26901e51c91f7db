import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import type { Item } from '../platform/items.ts'
import { itemKey, systemKey } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { listTenants } from '../tenants/tenant.ts'
import { DAY } from '../time.ts'

/** Starts each tenant's round, a page of tenants at a time. */
export interface MailRounds extends Item {
  after?: string | undefined
}

export const WEEK = 7 * DAY
const TENANTS_AT_ONCE = 100

const ROUNDS = systemKey('mailRounds', 'rounds')

/** The sweeper calls this, so that the rounds begin when mail is turned on. */
export async function keepMailRounds(deps: Deps): Promise<void> {
  if (!deps.mail || (await deps.table.get(ROUNDS))) return
  await deps.table.create<MailRounds>({ ...ROUNDS, due: { task: 'mail-rounds', at: deps.now() } })
}

export const mailRoundsTask: Task<MailRounds> = async (deps, rounds) => {
  if (!deps.mail) return void (await deps.table.remove(rounds))
  const now = deps.now()
  const { items, next } = await listTenants(deps, { after: rounds.after, limit: TENANTS_AT_ONCE })
  await inParallel(
    items.filter(({ status }) => status === 'active'),
    async ({ id }) => {
      const key = itemKey(id, 'mailRound', 'round')
      const due = { task: 'mail-round' as const, at: now }
      await queueTask(deps, await deps.table.mutate(key, (round) => ({ ...key, digestAt: now + WEEK, ...round, due })))
    },
  )
  const due = { task: 'mail-rounds' as const, at: next ? now : now + DAY }
  await queueTask(deps, await deps.table.replace({ ...rounds, after: next, due }))
}
