import { keepMailRounds } from '../../shared/alert-mail/start-rounds.ts'
import { inParallel } from '../../shared/batches.ts'
import type { Deps } from '../../shared/deps.ts'
import { DUE_SHARDS } from '../../shared/platform/items.ts'
import { recordSweep } from '../../shared/platform/uptime.ts'
import { SECOND } from '../../shared/time.ts'

/** What is left after this long is for the next sweep. */
const SWEEP_MS = 40 * SECOND

/** Queues whatever is due. The lease keeps a slow worker's items from being queued again at every sweep. */
export async function sweep(deps: Deps): Promise<{ queued: number }> {
  await recordSweep(deps)
  await keepMailRounds(deps)
  const deadline = performance.now() + SWEEP_MS
  const leaseUntil = deps.now() + Math.max(15, 1.5 * deps.settings.sweepSeconds) * SECOND
  let queued = 0
  await inParallel([...Array(DUE_SHARDS).keys()], async (shard) => {
    for await (const keys of deps.table.dueKeys(shard)) {
      const leased = await inParallel(keys, (key) => deps.table.lease(key, leaseUntil), 4)
      const due = keys.filter((_, at) => leased[at])
      if (due.length) await deps.queue.send(due.map((key) => ({ type: 'task', key })))
      queued += due.length
      if (performance.now() > deadline) break
    }
  })
  return { queued }
}
