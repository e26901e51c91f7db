import * as z from 'zod'
import { getCategory } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { sha256 } from '../hash.ts'
import { doorbellTopic } from '../platform/layout.ts'
import { Labels, MinionId, Name } from '../schemas.ts'
import { type Minion, type MinionCaller, placementOf } from './minion.ts'
import { isMinion } from './routes/route.ts'
import { thingKey } from './things.ts'

const Doorbell = z.object({
  id: z.string(),
  host: z.string().optional(),
  ports: z.array(z.object({ port: z.number(), alpn: z.string().optional() })),
  ca: z.string(),
  certificate: z.string(),
  clientId: z.string(),
  topic: z.string(),
})

export const Self = z.object({
  tenant: Name,
  id: MinionId,
  category: Name.nullable(),
  labels: Labels,
  contact: z.string().nullable(),
  environments: z.array(z.string()),
  defaultEnvironment: z.string(),
  placement: z.string().describe('When it changes, the minion purges its cached pillar and files'),
  nodegroups: z.array(z.string()),
  gateway: z.boolean(),
  broker: Doorbell.nullable(),
})

export async function describeSelf(
  deps: Deps,
  { tenant, minion }: MinionCaller,
  nodegroups: string[],
): Promise<z.infer<typeof Self>> {
  const { id, category = null, labels, contact = null } = minion
  const { environments, defaultEnvironment } = await getCategory(deps, tenant.id, minion.category)
  const broker = await doorbellOf(deps, tenant.id, minion)
  return {
    tenant: tenant.name,
    id,
    category,
    labels,
    contact,
    environments,
    defaultEnvironment,
    placement: placementOf(minion, { environments }),
    nodegroups,
    gateway: !isMinion(minion),
    broker,
  }
}

/** Changes when the minion must connect anew: for another certificate, or because the broker has another port or root. */
export async function doorbellId(deps: Deps, minion: Minion): Promise<string | null> {
  if (!minion.brokerId) return null
  const { host, ports, ca } = await deps.broker.endpoint()
  // AWS's roots come with Node, so instances may differ in them, and the whole fleet would dial again and again.
  const root = host ? '' : `:${sha256(ca).slice(0, 8)}`
  return `${minion.brokerId}:${ports[0]?.port}${root}`
}

async function doorbellOf(deps: Deps, tenant: string, minion: Minion): Promise<z.infer<typeof Doorbell> | null> {
  const id = await doorbellId(deps, minion)
  const thing = id ? await deps.table.get(thingKey(tenant, minion.thing)) : undefined
  if (!id || !thing) return null
  return {
    id,
    ...(await deps.broker.endpoint()),
    certificate: thing.certificate.pem,
    clientId: thing.name,
    topic: doorbellTopic(thing.name),
  }
}
