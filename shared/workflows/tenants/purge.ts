import { membershipsIn } from '../../access/members/memberships.ts'
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { dropThing, type Thing } from '../../minions/things.ts'
import type { PartitionKey } from '../../platform/items.ts'
import { allShards, BLOB_AREAS, blobPrefix, PARTITIONS, type Partition, shardsOf } from '../../platform/layout.ts'
import { queueTask, type Task } from '../../platform/tasks.ts'
import { type Tenant, tenantNameKey } from '../../tenants/tenant.ts'
import { HOUR, MINUTE } from '../../time.ts'

/** One step stays well inside the worker's timeout; the next is queued. */
const STEP_MS = 20_000

/** Removes a tenant that was deleted, or that never got its name. */
export const tenantTask: Task<Tenant> = async (deps, tenant) => {
  const name = await deps.table.get(tenantNameKey(tenant.name))
  const named = name?.id === tenant.id ? name : undefined
  if (named && tenant.status !== 'deleting') {
    await deps.table.replace({ ...tenant, due: undefined })
    return
  }
  await deps.table.deleteMany(await membershipsIn(deps, tenant.id))
  if (!(await purge(deps, tenant.id, performance.now() + STEP_MS))) return queueTask(deps, tenant)
  if (named) await deps.table.remove(named)
  if (tenant.purged) await deps.table.remove(tenant)
  // Requests under way, and upload URLs signed before the deletion, can still write. A second purge follows once they
  // cannot.
  else
    await deps.table.replace({ ...tenant, purged: true, due: { task: 'tenant', at: deps.now() + HOUR + 5 * MINUTE } })
}

/**
 * False if time ran out first. Each call starts from the first partition, so it does not stop before it has removed
 * something: on a slow table, reading the empty ones could otherwise use up every call.
 */
export async function purge(deps: Deps, tenant: string, deadline: number): Promise<boolean> {
  let removedAny = false
  const drain = async (step: () => Promise<number>): Promise<boolean> => {
    while (!removedAny || performance.now() < deadline) {
      if ((await step()) === 0) return true
      removedAny = true
    }
    return false
  }
  const dropThings = (pk: PartitionKey<Thing>) => async () => {
    const { items } = await deps.table.page(pk, { limit: 10 })
    await inParallel(items, (thing) => dropThing(deps, thing), 2)
    return items.length
  }
  const dropItems = (pk: string) => async () => {
    const keys = await deps.table.keys(pk, 1000)
    await deps.table.deleteMany(keys)
    return keys.length
  }
  const dropBlobs = (prefix: string) => async () => {
    const keys: string[] = []
    for await (const { key } of deps.blobs.list(prefix)) if (keys.push(key) === 1000) break
    if (keys.length) await deps.blobs.delete(keys)
    return keys.length
  }

  const partitions = (Object.keys(PARTITIONS) as Partition[]).filter((name) => name !== 'tenant' && name !== 'things')
  for (const steps of [
    partitions.flatMap((name) => allShards(tenant, name)).map(dropItems),
    shardsOf(tenant, 'things').map(dropThings),
    BLOB_AREAS.map((area) => dropBlobs(blobPrefix(tenant, area))),
  ]) {
    if ((await inParallel(steps, drain, 4)).includes(false)) return false
  }
  return true
}
