import * as z from 'zod'
import { membershipsIn } from '../../access/members/memberships.ts'
import { type Token, withUses } from '../../access/tokens.ts'
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { dueNow } from '../../minions/minion.ts'
import { newThingName } from '../../minions/things.ts'
import { operator } from '../../occurrences/actor.ts'
import { mutateWith, record } from '../../occurrences/record.ts'
import type { Item } from '../../platform/items.ts'
import { BLOB_AREAS, blobPrefix, PARTITIONS, type Partition, shardKey } from '../../platform/layout.ts'
import type { SignedRequest } from '../../platform/ports.ts'
import { currentVersion, upgraded } from '../../platform/versions.ts'
import { Id, Name, Sha256 } from '../../schemas.ts'
import { storedBytes } from '../../tenants/quotas.ts'
import { Quotas } from '../../tenants/schemas.ts'
import { findTenant, type Tenant, tenantKey } from '../../tenants/tenant.ts'
import { HOUR, SECOND } from '../../time.ts'
import { reactorTagsOf } from '../reactor/rules.ts'
import { addTenant } from './manage.ts'
import { recount } from './recount.ts'

/** These partitions are not exported, as they belong to one deployment or are short-lived. */
const STAYS: Partition[] = [
  'tenant',
  'replicas',
  'things',
  'seen',
  'inbox',
  'events',
  'deferrals',
  'counters',
  'logins',
  'requests',
  'notices',
  'deliveries',
  'mail',
]
const MOVES = (Object.keys(PARTITIONS) as Partition[]).filter((name) => !STAYS.includes(name))
const SHARDS = MOVES.flatMap((partition) =>
  Array.from({ length: PARTITIONS[partition] }, (_, shard) => ({ partition, shard })),
)
/** From format 2 on, each item states its version. */
const EXPORT_FORMAT = 2
const PAGE_BYTES = 2 ** 20
/** No request to the API lasts longer. */
const LONGEST_REQUEST = 30 * SECOND

export const ExportHeader = z.object({
  format: z.number().int(),
  id: Id,
  name: Name,
  quotas: Quotas.partial(),
  storedBytes: z.number().int(),
})
export type ExportHeader = z.infer<typeof ExportHeader>

export const ExportedItem = z
  .object({
    partition: z.enum(MOVES),
    shard: z.number().int().min(0),
    sk: z.string().min(1).max(1000),
    version: z.number().int().min(1).optional().describe('1 if absent'),
    fields: z.record(z.string(), z.unknown()),
  })
  .refine(({ partition, shard }) => shard < PARTITIONS[partition], 'no such shard')
  .meta({ example: { partition: MOVES[0], shard: 0, sk: 'web', fields: {} } })
export type ExportedItem = z.infer<typeof ExportedItem>

export const BlobName = z.object({
  area: z.enum(BLOB_AREAS),
  name: z
    .string()
    .max(700)
    .regex(/^[\w@~-][\w.@~-]*(\/[\w@~-][\w.@~-]*)*$/),
})
export const ImportedBlob = BlobName.extend({ size: z.number().int().min(0), sha256: Sha256 })

/** An export is read page by page, so it is whole only if the tenant's keys and minions change nothing meanwhile. */
function requireAtRest(deps: Deps, { name, status, suspendedAt = 0 }: Tenant): void {
  if (status !== 'suspended') {
    const remedy =
      status === 'active'
        ? `run \`mother tenant suspend ${name}\` first, and \`mother tenant resume ${name}\` afterwards`
        : 'only a suspended tenant can be exported'
    throw new MotherError(
      409,
      'tenant_busy',
      `tenant ${name} is ${status}, and would change during its export; ${remedy}`,
    )
  }
  const retryAfter = Math.ceil((suspendedAt + LONGEST_REQUEST - deps.now()) / SECOND)
  if (retryAfter <= 0) return
  const message = `requests from before the suspension of ${name} may still be running; wait ${retryAfter} s`
  throw new MotherError(429, 'just_suspended', message, { retryAfter })
}

export async function exportHeader(deps: Deps, tenant: Tenant): Promise<ExportHeader> {
  requireAtRest(deps, tenant)
  const { id, name, quotas } = tenant
  await record(deps, { type: 'tenant.export', by: operator(tenant), subject: name })
  return {
    format: EXPORT_FORMAT,
    id,
    name,
    quotas,
    storedBytes: await storedBytes(deps, id),
  }
}

/** The cursor is a shard's place in `SHARDS` and the last sort key read in it. */
export async function exportItems(
  deps: Deps,
  tenant: Tenant,
  cursor = '0:',
): Promise<{ items: ExportedItem[]; next?: string }> {
  requireAtRest(deps, tenant)
  let at = Number.parseInt(cursor, 10)
  let after: string | undefined = cursor.slice(cursor.indexOf(':') + 1)
  const items: ExportedItem[] = []
  let bytes = 0
  for (let place = SHARDS[at]; place && bytes < PAGE_BYTES; place = SHARDS[at]) {
    const page: { items: Item[]; next?: string | undefined } = await deps.table.page(
      shardKey(tenant.id, place.partition, place.shard),
      { after },
    )
    // A token's uses are kept in counters, which stay.
    const found: Item[] =
      place.partition === 'tokens'
        ? await inParallel(page.items as Token[], (token) => withUses(deps, token))
        : page.items
    for (const { pk, sk, rev: _rev, ...fields } of found) {
      // Work that is under way belongs to the deployment that runs it; a copy would run it again.
      const isWork = ['jobs', 'orchestrations', 'plans', 'ships'].includes(place.partition)
      if (isWork && 'verdict' in fields && fields.verdict === 'running') continue
      if (place.partition === 'environments' && 'ship' in fields) continue
      items.push({ ...place, sk, version: currentVersion({ pk, sk }), fields })
      bytes += JSON.stringify(fields).length + 100
    }
    after = page.next
    if (!after) at++
  }
  return { items, next: SHARDS[at] && `${at}:${after ?? ''}` }
}

export async function exportBlobs(
  deps: Deps,
  tenant: Tenant,
  area: (typeof BLOB_AREAS)[number],
  after?: string,
): Promise<{ items: { name: string; size: number; url: string }[]; next?: string }> {
  requireAtRest(deps, tenant)
  const prefix = blobPrefix(tenant.id, area)
  const found: { key: string; size: number }[] = []
  // A page is short enough to be fetched before its URLs expire.
  for await (const blob of deps.blobs.list(prefix, after && prefix + after)) if (found.push(blob) === 50) break
  const items = await inParallel(found, async ({ key, size }) => ({
    name: key.slice(prefix.length),
    size,
    url: (await deps.blobs.signDownload(key)).url,
  }))
  return { items, next: found.length === 50 ? items.at(-1)?.name : undefined }
}

/** The tenant keeps its id, which its API keys, tokens and minions name. An import that was cut short can be run again. */
export async function beginImport(deps: Deps, { format, id, name, quotas }: ExportHeader): Promise<Tenant> {
  if (format > EXPORT_FORMAT) throw tooNew('the export has', format, EXPORT_FORMAT)
  await deps.table.mutate<Tenant>(tenantKey(id), (remains) => (remains?.purged ? null : undefined))
  const begun = await findTenant(deps, name)
  if (begun?.id === id && begun.status === 'importing') return begun
  return addTenant(deps, { id, name, quotas, status: 'importing' })
}

export async function importItems(deps: Deps, tenant: Tenant, items: ExportedItem[]): Promise<void> {
  requireImporting(tenant)
  await inParallel(items, async ({ partition, shard, sk, version = 1, fields }) => {
    const key = { pk: shardKey(tenant.id, partition, shard), sk }
    if (version > currentVersion(key)) throw tooNew(`the export's ${partition} have`, version, currentVersion(key))
    const item: Item = { ...upgraded(key, version, fields), ...key }
    // No task may judge the tenant's data while only part of it is here.
    if (item.due) item.due = { ...item.due, at: Math.max(item.due.at, deps.now() + HOUR) }
    // Mail that was waiting stays behind, so all that is open is told instead.
    if (partition === 'recipients' && item.due && fields.status === 'confirmed')
      Object.assign(item, { behindSince: deps.now() })
    // IoT identities do not move, so each minion is given one here.
    if (partition === 'minions' || partition === 'denied') {
      Object.assign(item, { thing: newThingName(deps, tenant.id), brokerId: undefined, retired: undefined })
      if (partition === 'minions') item.due = dueNow(deps)
    }
    // The task of a minion that came earlier may have begun a watch, which lacks its open alerts and mutes.
    await (partition === 'watches' ? deps.table.put(item) : deps.table.create(item))
  })
}

export function importBlob(
  deps: Deps,
  tenant: Tenant,
  { area, name, size, sha256 }: z.infer<typeof ImportedBlob>,
): Promise<SignedRequest> {
  requireImporting(tenant)
  return deps.blobs.signUpload(blobPrefix(tenant.id, area) + name, { size, sha256 })
}

export async function finishImport(deps: Deps, tenant: Tenant): Promise<Tenant> {
  requireImporting(tenant)
  await recount(deps, tenant.id)
  await deps.table.putMany(await membershipsIn(deps, tenant.id))
  const reactorTags = await reactorTagsOf(deps, tenant.id)
  const active = await mutateWith<Tenant>(deps, tenant, (fresh, tell) => {
    if (fresh?.status !== 'importing') return undefined
    tell({ type: 'tenant.import', by: operator(fresh), subject: fresh.name })
    return { ...fresh, status: 'active', resumedAt: deps.now(), reactorTags }
  })
  return active ?? tenant
}

const tooNew = (what: string, format: number, known: number): MotherError =>
  new MotherError(
    422,
    'format_too_new',
    `${what} format ${format}, and this Mother reads up to ${known}; upgrade it first`,
  )

function requireImporting({ name, status }: Tenant): void {
  if (status !== 'importing')
    throw new MotherError(409, 'tenant_busy', `tenant ${name} is ${status}; only one that is being imported takes data`)
}
