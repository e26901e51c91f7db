import * as z from 'zod'
import { chunks } from '../batches.ts'
import { getCategory } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Item, ItemKey } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { TARGET_TYPES } from '../targeting/expression.ts'
import { resolveTarget } from '../targeting/resolve.ts'
import type { MinionCaller } from './minion.ts'

interface Mine extends Item {
  /** Where the minion lived when it wrote this. Its data does not follow it to another environment. */
  environment: string
  data: Record<string, unknown>
}

const MineName = z.string().min(1).max(200)

export const MineChange = z.object({
  set: z.record(MineName, z.unknown()).optional(),
  delete: z.array(MineName).max(1000).optional(),
  clear: z.boolean().optional(),
})

export const MineQuery = z.object({
  tgt: z.union([z.string().min(1), z.array(z.string()).min(1)]),
  tgt_type: z.enum(TARGET_TYPES).default('glob'),
  names: z.array(MineName).min(1).max(100),
})

const MAX_MINE_BYTES = 128 * 1024
const MAX_ANSWER_BYTES = 4 * 2 ** 20
/** A large fleet's mines do not fit in memory together. */
const READ_AT_ONCE = 200

const mineKey = (tenant: string, id: string): ItemKey => itemKey(tenant, 'mine', id)

export async function changeMine(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  change: z.infer<typeof MineChange>,
): Promise<void> {
  const key = mineKey(tenant.id, minion.id)
  const environment = (await getCategory(deps, tenant.id, minion.category)).defaultEnvironment
  await deps.table.mutate<Mine>(key, (before) => {
    const data = { ...(change.clear || before?.environment !== environment ? {} : before.data), ...change.set }
    for (const name of change.delete ?? []) delete data[name]
    const text = JSON.stringify(data)
    if (Buffer.byteLength(text) > MAX_MINE_BYTES) {
      throw new MotherError(
        413,
        'mine_too_large',
        `a minion's mine may take ${MAX_MINE_BYTES / 1024} KB as JSON; send less`,
      )
    }
    return before?.environment === environment && JSON.stringify(before.data) === text
      ? undefined
      : { ...key, environment, data }
  })
}

/** A minion reads the mine of those whose default environment it may read. */
export async function readMine(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  query: z.infer<typeof MineQuery>,
): Promise<Record<string, Record<string, unknown>>> {
  const { environments } = await getCategory(deps, tenant.id, minion.category)
  const { minions } = await resolveTarget(deps, { tenant }, { tgt: query.tgt, tgtType: query.tgt_type })
  const answer = new Map(query.names.map((name): [string, Record<string, unknown>] => [name, {}]))
  let bytes = 0
  for (const batch of chunks(minions, READ_AT_ONCE)) {
    for (const mine of await deps.table.getMany<Mine>(batch.map(({ id }) => mineKey(tenant.id, id)))) {
      if (!mine || !environments.includes(mine.environment)) continue
      for (const [name, byMinion] of answer) {
        if (!Object.hasOwn(mine.data, name)) continue
        byMinion[mine.sk] = mine.data[name]
        bytes += Buffer.byteLength(JSON.stringify([mine.sk, mine.data[name]]))
      }
    }
    if (bytes > MAX_ANSWER_BYTES) {
      const message = `the answer would pass ${MAX_ANSWER_BYTES / 2 ** 20} MB; narrow the target`
      throw new MotherError(413, 'mine_too_large', message)
    }
  }
  return Object.fromEntries(answer)
}
