/** A notice becomes a delivery for each webhook; a due delivery joins its webhook's line; a sender works the line off. */
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { sha256 } from '../hash.ts'
import type { Due } from '../platform/items.ts'
import { itemsUnder, ownerOf } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { tenantKey } from '../tenants/tenant.ts'
import { SECOND } from '../time.ts'
import { retryAt } from './back-off.ts'
import type { Notice } from './delivery.ts'
import {
  type Delivery,
  deliveryKey,
  newDelivery,
  queueDelivery,
  REQUEUE_AFTER,
  type Sender,
  wakeSender,
} from './delivery.ts'
import { type Outcome, send, TIMEOUT } from './send.ts'
import { listWebhooks, type Webhook, wants, webhookKey } from './webhooks.ts'

const AT_ONCE = 8
const MAX_ATTEMPTS_KEPT = 30

export const requeueLater = (deps: Deps): Due => ({ task: 'delivery', at: deps.now() + REQUEUE_AFTER })

export const noticeTask: Task<Notice> = async (deps, notice) => {
  const tenant = ownerOf(notice)
  const webhooks = (await listWebhooks(deps, tenant)).filter(
    (webhook) => notice.webhooks.includes(webhook.id) && wants(webhook, notice.type),
  )
  // One receiver may hear of several tenants.
  const owner = webhooks.length ? await deps.table.get(tenantKey(tenant)) : undefined
  const message = { ...notice, data: { tenant: owner?.name, ...notice.data } }
  await inParallel(webhooks, async ({ id }) => {
    const delivery = newDelivery(tenant, id, sha256(`${id} ${notice.sk}`), message)
    await deps.table.create({ ...delivery, due: requeueLater(deps) })
    await queueDelivery(deps, delivery)
  })
  // The notice stays, so that recording the same occurrence again sends nothing.
  await deps.table.replace({ ...notice, due: undefined })
}

export const deliveryTask: Task<Delivery> = async (deps, delivery) => {
  await queueDelivery(deps, delivery)
  await deps.table.replace({ ...delivery, due: requeueLater(deps) })
}

export const senderTask: Task<Sender> = async (deps, found) => {
  const sender = await deps.table.replace({ ...found, due: { task: 'sender', at: deps.now() + 2 * TIMEOUT } })
  if (!sender) return
  const tenant = ownerOf(sender)
  const { pk, prefix } = itemsUnder(tenant, 'waitingDeliveries', sender.webhook, 'line')
  const [webhook, line] = await Promise.all([
    deps.table.get(webhookKey(tenant, sender.webhook)),
    deps.table.page(pk, { prefix, limit: AT_ONCE }),
  ])
  await inParallel(line.items, async (place) => {
    const delivery = await deps.table.get(deliveryKey(tenant, sender.webhook, place.id))
    if (delivery?.status === 'pending' && (delivery.nextAt ?? 0) <= deps.now() + SECOND) {
      await attempt(deps, webhook, delivery)
    }
    await deps.table.remove(place)
  })
  // The queue is read once more after the sender is removed, or a late delivery would wait unseen:
  //
  //   sender     reads the queue ── sends ───────────────────────── is removed ── reads again ── starts anew
  //   delivery   ───────────────────────── is queued ── finds a sender
  await deps.table.remove(sender)
  if ((await deps.table.page(pk, { prefix, limit: 1 })).items.length) await wakeSender(deps, tenant, sender.webhook)
}

async function attempt(deps: Deps, webhook: Webhook | undefined, delivery: Delivery): Promise<void> {
  const stopped = webhook ? webhook.disabledBecause : 'deleted'
  const outcome =
    webhook && !stopped
      ? await send(deps, webhook, delivery)
      : { at: deps.now(), status: null, error: `not sent, as the webhook is off: ${stopped}` }
  const stored = await deps.table.mutate(delivery, (fresh) =>
    fresh?.status === 'pending'
      ? afterAttempt(fresh, outcome, !stopped && outcome.status !== 410, deps.now())
      : undefined,
  )
  await queueTask(deps, stored)
}

export function afterAttempt(delivery: Delivery, outcome: Outcome, retry: boolean, now: number): Delivery {
  const { pause = 0, ...made } = outcome
  const attempts = [...delivery.attempts, made].slice(-MAX_ATTEMPTS_KEPT)
  const nextAt = made.error && retry ? retryAt(delivery.failures, now, pause) : undefined
  if (nextAt === undefined) {
    return { ...delivery, attempts, status: made.error ? 'failed' : 'delivered', nextAt: undefined, due: undefined }
  }
  return { ...delivery, attempts, failures: delivery.failures + 1, nextAt, due: { task: 'delivery', at: nextAt } }
}
